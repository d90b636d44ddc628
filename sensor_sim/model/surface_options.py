"""The `materials` section of a parameter file, and `world.weather`."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from sensor_sim.base.options import Options

MaterialName = Literal["diffuse", "glass", "mirror", "retroreflective"]
MOST_REFLECTIVITY = 20.0
"""Gazebo cuts `laser_retro` off at 2000."""

_LEAST_SEEN_CONTRAST = 0.05
_DROP_DENSITY = 8e6  # Marshall and Palmer's intercept [1/m⁴]


class SurfaceOptions(Options):
    material: MaterialName | None = None
    """How the surface treats the light of a LiDAR or a depth camera; by default `diffuse`, or what its file says."""
    reflectivity: Annotated[float, Field(ge=0)] | None = None
    """The share of that light which it reflects, from 0 to 1, or up to 20 if it is `retroreflective`. By default a
    diffuse surface has its brightness, glass 0.08, a mirror 0.9 and a retroreflector 2.55."""

    @pydantic.model_validator(mode="after")
    def _check_reflectivity(self) -> Self:
        if (self.reflectivity or 0) > (MOST_REFLECTIVITY if self.material == "retroreflective" else 1):
            raise ValueError(
                f"reflectivity is {self.reflectivity:g}, but it is a share, as 0.8 for 80%. Only with "
                f"`material: retroreflective` may it be above 1, up to {MOST_REFLECTIVITY:g}"
            )
        return self


def _with_dots_rejoined(entries: Any) -> Any:
    """A parameter file reads a dot as a level, so Blender's name `Glass.001` arrives as `001` under `Glass`."""
    if not isinstance(entries, Mapping):
        return entries
    joined: dict[str, Any] = {}
    for name, keys in entries.items():
        if isinstance(keys, Mapping) and (inner := [key for key in keys if isinstance(keys[key], Mapping)]):
            joined |= _with_dots_rejoined({f"{name}.{key}": keys[key] for key in inner})
            if not (keys := {key: value for key, value in keys.items() if key not in inner}):
                continue
        joined[name] = keys
    return joined


Materials = Annotated[dict[str, SurfaceOptions], pydantic.BeforeValidator(_with_dots_rejoined)]


class WeatherOptions(Options):
    visibility: Annotated[float, Field(ge=0.1)] | None = None
    """How far one sees in the fog, as weather reports give it: light keeps 5% of its strength over this distance [m].
    By default there is no fog."""
    rain_rate: Annotated[float, Field(ge=0, le=500)] = 0.0
    """How much rain falls [mm/h]: 2 is light, and 50 a downpour."""

    @property
    def fog_extinction(self) -> float:
        """By Koschmieder's law, light keeps exp(-this * distance) of its strength in the fog [1/m]."""
        return -math.log(_LEAST_SEEN_CONTRAST) / self.visibility if self.visibility else 0.0

    @property
    def drop_diameter(self) -> float:
        """The mean of Marshall and Palmer's exponential distribution of raindrops [m]."""
        return float(self.rain_rate**0.21 / 4100)

    @property
    def drops_per_cubic_metre(self) -> float:
        return _DROP_DENSITY * self.drop_diameter

    @property
    def rain_extinction(self) -> float:
        """A drop takes twice its cross-section out of a beam [1/m]."""
        return math.pi * self.drops_per_cubic_metre * self.drop_diameter**2

    @property
    def extinction(self) -> float:
        """Of fog and rain together, for visible and near-infrared light; 0 in clear air [1/m]."""
        return self.fog_extinction + self.rain_extinction
