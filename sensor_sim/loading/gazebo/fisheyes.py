"""The <lens> of Gazebo's wide-angle camera as the keys of ours."""

import logging
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.gazebo.keys import Keys
from sensor_sim.loading.gazebo.tags import Tags

_log = logging.getLogger(__name__)

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {"sin": np.sin, "tan": np.tan, "id": np.positive}
_LARGEST_MISFIT = 0.5  # pixels


class _Mapping(NamedTuple):
    """A ray at θ from the axis lands `gain` · function(θ / `divisor`) half widths from the image's centre."""

    gain: float
    divisor: float
    function: str

    def radius(self, angle: Any) -> Any:
        return self.gain * _FUNCTIONS[self.function](angle / self.divisor)

    @property
    def widest_angle(self) -> float:
        """Beyond which the radius no longer grows."""
        return math.pi if self.function == "id" else self.divisor * math.pi / 2


_MAPPINGS = {
    "gnomonical": _Mapping(1, 1, "tan"),
    "stereographic": _Mapping(2, 2, "tan"),
    "equidistant": _Mapping(1, 1, "id"),
    "equisolid_angle": _Mapping(2, 2, "sin"),
    "orthographic": _Mapping(1, 1, "sin"),
}


def fisheye_keys(name: str, lens: Tags, width: float, height: float, field_of_view: float) -> Keys:
    """CameraInfo has one fisheye model, so its polynomial is fitted to Gazebo's mapping."""
    lens.accept("env_texture_size")  # rays need no cube map
    mapping, cutoff = _mapping(lens, field_of_view), min(lens.number("cutoff_angle", default=math.pi / 2), math.pi)
    angles = np.linspace(0, min(cutoff, mapping.widest_angle * (1 - 1e-6)), 2048)
    radii, corner = mapping.radius(angles) * width / 2, math.hypot(width, height) / 2
    if min(width, height, cutoff) <= 0 or radii[8] > corner:
        raise ConfigError(f"a lens cannot be {width:g} by {height:g} pixels and reach {cutoff:g} rad from its axis")
    focal = mapping.gain / mapping.divisor * width / 2
    keys: Keys = {"fx": focal} | ({"cutoff_angle_deg": math.degrees(angles[-1])} if radii[-1] < corner else {})
    if mapping[1:] == _MAPPINGS["gnomonical"][1:]:
        return keys
    angles, radii = angles[radii <= corner], radii[radii <= corner]
    powers = angles[:, None] ** [3, 5, 7, 9]
    distortion = np.linalg.lstsq(powers, radii / focal - angles, rcond=None)[0].round(12)
    if (misfit := np.abs(focal * (angles + powers @ distortion) - radii).max()) > _LARGEST_MISFIT:
        _log.warning("the <gazebo> sensor %r has a lens that CameraInfo can follow only to %.1f pixels", name, misfit)
    return keys | {"distortion_model": "equidistant", "distortion": distortion.tolist()}


def _mapping(lens: Tags, field_of_view: float) -> _Mapping:
    kind, custom = lens.text("type") or "stereographic", lens.section("custom_function")
    if kind == "custom":
        gain = custom.number("c1", default=1) * custom.number("f", default=1)
        mapping = _Mapping(gain, custom.number("c2", default=1), custom.text("fun") or "tan")
        if mapping.function not in _FUNCTIONS:
            raise ConfigError(unknown_name("lens function", mapping.function, _FUNCTIONS))
        if custom.number("c3") or min(mapping.gain, mapping.divisor) <= 0:
            raise ConfigError("a <custom_function> needs a c3 of 0, and a c1, c2 and f above 0")
    elif kind in _MAPPINGS:
        mapping = _MAPPINGS[kind]
    else:
        raise ConfigError(unknown_name("lens type", kind, [*_MAPPINGS, "custom"]))
    if lens.text("scale_to_hfov").lower() in ("false", "0"):
        return mapping
    if not 0 < field_of_view / 2 < mapping.widest_angle + (0 if mapping.function == "tan" else 1e-2):
        raise ConfigError(f"a {kind} lens cannot be {field_of_view:g} rad wide")
    return mapping._replace(gain=float(mapping.gain / mapping.radius(field_of_view / 2)))
