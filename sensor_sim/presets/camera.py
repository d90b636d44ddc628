"""A camera's preset, fitted to the channels and the image size that the user asks for."""

from collections.abc import Mapping
from typing import Any

from sensor_sim.base.options import Options

_DEFAULT_CHANNELS = ("color", "depth")


def fitted_camera(figures: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Without the section of a channel that is not in use, whose keys would be refused as idle."""
    figures = _resized(figures, given)
    if "depth" in figures and isinstance(depth := given.get("depth"), Mapping | Options):
        figures["depth"] = _resized(figures["depth"], dict(depth))
    channels = given.get("channels", figures.get("channels", _DEFAULT_CHANNELS))
    channels = channels if isinstance(channels, list | tuple) else [channels]
    unused = [] if "points" in channels else [section for section in _DEFAULT_CHANNELS if section not in channels]
    return {key: value for key, value in figures.items() if key not in unused}


def _resized(lens: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The same view from top to bottom, in square pixels of another size; the width crops or extends it."""
    try:
        width, height = (float(given.get(side) or lens[side]) for side in ("width", "height"))
    except (TypeError, ValueError):
        return dict(lens)  # the key's own check reports it
    if (width, height) == (lens["width"], lens["height"]):
        return dict(lens)
    zoom = height / lens["height"]
    resized = {key: zoom * lens[key] for key in ("fx", "fy") if key in lens}
    for key, old, new in (("cx", lens["width"], width), ("cy", lens["height"], height)):
        if key in lens:
            resized[key] = (new - 1) / 2 + zoom * (lens[key] - (old - 1) / 2)
    return {**lens, **resized}
