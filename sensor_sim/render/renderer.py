"""The interface of the renderers, and the frame that they are asked for."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.lens import Lens

Parallel = Callable[[Callable[[int], object], int], None]


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """How to draw. But for the first four, these are the camera's keys; each renderer reads those that it has."""

    gpu: Gpu | None
    """Where the targets are, if not on the host."""
    labels: Array
    """The segmentation id of each geom and then each flex."""
    is_bgr: bool
    normals_in_world: bool
    near: float
    far: float
    shadows: bool
    reflections: bool
    antialiasing: bool
    exposure_samples: int
    samples: int
    bounces: int
    aperture: float
    focus_distance: float
    indirect_light: bool = False
    indirect_spacing: float = 0.25


class Shot(NamedTuple):
    """One frame in each environment. Its knots are evenly spaced from the first row's opening to the last's closing."""

    lens: Lens
    frames: Array
    """(envs, knots, 4, 3): the optical frame in the world."""
    bodies: Array
    """(envs, knots, bodies, 7 or more) poses."""
    readout_ns: int
    exposure_ns: int
    seeds: Array
    """(envs,)."""
    chosen: Array | None = None
    """(envs, height, width) int32: if given, `raycast` leaves the pixels with 0 as they are. Not with colour."""

    @property
    def exposure_share(self) -> float:
        """The exposure time, as a fraction of the knots' span."""
        return self.exposure_ns / (self.readout_ns + self.exposure_ns or 1)

    @property
    def stamp_knot(self) -> int:
        """The knot nearest to the first row's closing."""
        return round(self.exposure_share * (self.frames.shape[1] - 1))


class Targets(NamedTuple):
    """The (envs, height, width, ...) arrays to fill, each contiguous within an environment; None if not wanted."""

    color: Any = None
    """uint8, with a last axis of 3, or with none for grey."""
    depth: Any = None
    segmentation: Any = None
    normals: Any = None


class Renderer(abc.ABC):
    """Draws a model, without the `hidden` surfaces, one shot at a time."""

    def __init__(self, blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden, settings: Settings) -> None:
        self._blueprint, self._geometry, self._hidden, self._settings = blueprint, geometry, hidden, settings

    @abc.abstractmethod
    def render(self, shot: Shot, out: Targets, parallel: Parallel) -> None:
        """Fill `out`."""
