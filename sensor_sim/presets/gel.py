"""A gel's preset, fitted to the way up and the lights that the user asks for."""

from collections.abc import Mapping
from typing import Any


def fitted_gel(figures: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Turned if the user's image or gel lies the other way up, and without the glows if the lights are the user's."""
    is_upright = figures["width"] < figures["height"]
    sides: Any = given.get("gel_size") or (given.get("width"), given.get("height"))
    try:
        across, down = map(float, sides)
    except (TypeError, ValueError):  # They are not both given, or the keys' own checks report them.
        across = down = 0.0
    fitted = _turned(figures) if across != down and (across < down) != is_upright else dict(figures)
    if "light_colors" in given:
        del fitted["background_glows"]
    return fitted


def _turned(figures: Mapping[str, Any]) -> dict[str, Any]:
    """The same device, with its image a quarter of a turn clockwise."""
    glows = [[1 - y, x, sigma_y, sigma_x, *color] for x, y, sigma_x, sigma_y, *color in figures["background_glows"]]
    return {
        **figures,
        "width": figures["height"],
        "height": figures["width"],
        "gel_size": figures["gel_size"][::-1],
        "marker_rows": figures["marker_columns"],
        "marker_columns": figures["marker_rows"],
        "light_directions_deg": [(direction + 90) % 360 for direction in figures["light_directions_deg"]],
        "background_glows": glows,
    }
