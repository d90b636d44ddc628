"""What a depth camera's light meets: it passes glass, and little comes back from what is dark or shiny."""

from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import Blueprint, State, SurfaceKind
from sensor_sim.plugin.kernels import RayContext
from sensor_sim.sensors.camera.imager import Imager
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.camera.rows import empty

_DARKEST = 0.01  # Even black paint returns a little.


class SeenSurfaces(NamedTuple):
    geoms: Any
    """(envs, height, width): what each pixel shows past any glass, as a row of `returns`."""
    returns: Array
    """The share of the light that the background, each geom and each flex scatter; 0 for a mirror."""
    depth: Any
    """(envs, height, width) past the glass; None if there is no glass."""


class SurfaceFinder:
    def __init__(self, name: str, options: CameraOptions, context: RayContext, period: float, gpu: Gpu | None) -> None:
        world = context.world
        kinds, shape = world.blueprint.surfaces.kind, (world.n_envs, *options.depth_calibration.lens().shape)
        glass, ids = np.flatnonzero(kinds == SurfaceKind.GLASS), np.arange(1, len(kinds) + 1, dtype=np.int32)
        plain = options.model_copy(update={"channels": ("depth",), "renderer": "raycast", "exposure_samples": 1})
        self._imager = Imager(name, plain, context, ids, period, gpu, unseen=glass)
        past_glass = empty(gpu, shape, np.float32) if len(glass) else None
        self.seen = SeenSurfaces(empty(gpu, shape, np.int32), _scattered_shares(world.blueprint), past_glass)
        """Of the last capture."""
        self.shares_rays = not (gpu or options.depth.is_separate) and options.renderer != "pyrender"
        """Whether the camera's own rays fill `seen.geoms`, in place of `render`. Only glass is then drawn twice."""
        self._is_glass = np.append(False, kinds == SurfaceKind.GLASS)
        self._chosen = np.empty(shape if self.shares_rays and len(glass) else 0, np.int32)

    @staticmethod
    def is_needed(options: CameraOptions, blueprint: Blueprint) -> bool:
        is_special = np.isin(blueprint.surfaces.kind, (SurfaceKind.GLASS, SurfaceKind.MIRROR))
        return options.has_depth and bool(options.depth.signal_range or is_special.any())

    def render(self, state: State, sensor: int, out: dict[str, Any]) -> None:
        """Before the camera fills `out`. The true depth is taken out of that, if the same rays give it."""
        gives_truth = self.seen.depth is None and self._imager.options.depth.is_separate
        self._imager.render_depth(state, sensor, out.pop("depth") if gives_truth else self.seen.depth, self.seen.geoms)

    def look_past_glass(self, state: State, sensor: int, out: dict[str, Any]) -> None:
        """After the camera has filled `out`."""
        if len(self._chosen):
            self.seen.depth[:] = out["depth"]
            if _choose_glass(self._is_glass, self.seen.geoms.ravel(), self.seen.depth.ravel(), self._chosen.ravel()):
                self._imager.render_depth(state, sensor, self.seen.depth, self.seen.geoms, self._chosen)


@kernel(_nrt=False)
def _choose_glass(is_glass: Array, geoms: Array, depth: Array, chosen: Array) -> int:
    """Mark and count the pixels that may show glass, which has no label where it is too near."""
    count = 0
    for pixel in range(len(geoms)):
        chosen[pixel] = is_glass[np.uint32(geoms[pixel])] | (depth[pixel] < 0.0)
        count += chosen[pixel]
    return count


def _scattered_shares(blueprint: Blueprint) -> Array:
    surfaces, looks = blueprint.surfaces, blueprint.materials
    smoothness = np.where(looks.roughness < 0, looks.shininess, 1 - looks.roughness)
    matte = 1 - np.maximum(looks.reflectance, looks.metallic * smoothness).clip(0, 1)
    tints = np.array([blueprint.textures[each].mean_color if each >= 0 else (1, 1, 1) for each in looks.texture])
    factors = np.vstack([matte[:, None] * tints.reshape(-1, 3), (1, 1, 1)])  # The last row is for no material.
    shapes = blueprint.geoms, blueprint.flexes
    brightness = np.concatenate([(each.color[:, :3] * factors[each.material]).mean(axis=1) for each in shapes])
    shares = np.where(np.isnan(surfaces.reflectivity), brightness.clip(_DARKEST, 1), surfaces.reflectivity)
    return np.concatenate([[1.0], np.where(surfaces.kind == SurfaceKind.MIRROR, 0.0, shares)], dtype=np.float32)
