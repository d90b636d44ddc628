"""Pictures of the world for a sensor type that makes something else of them."""

import math
from typing import Any

import numpy as np
from pydantic import model_validator

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import OneOrMany, Positive, Vector3
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array
from sensor_sim.plugin.calibration import with_calibrated_mount
from sensor_sim.plugin.kernels import MOST_RAYS_TRIED, RayContext, Sight
from sensor_sim.plugin.lens_options import LensOptions
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.state import State
from sensor_sim.render.frames import composed, frames_of
from sensor_sim.render.raycast import RaycastRenderer
from sensor_sim.render.renderer import Renderer, Settings, Shot, Targets

_FIXED: dict[str, Any] = dict(reflections=True, exposure_samples=2, samples=1, bounces=0, aperture=0, focus_distance=1)  # noqa: C408


class SceneCameraOptions(LensOptions, SensorOptions):
    """The keys of a sensor type that uses a `SceneCamera`: a camera's lens keys, and what it sees."""

    calibration_xyz: Vector3 = (0.0, 0.0, 0.0)
    """Where a camchain's IMU is in the link's frame or, if it has no IMU, the mount of its `cam0` [m]."""
    calibration_rpy: Vector3 = (0.0, 0.0, 0.0)
    """The roll, pitch and yaw of that IMU or mount [rad]."""
    near: Positive = 0.05
    """The least depth that is seen [m]."""
    far: Positive = 100.0
    """The greatest depth that is seen [m]."""
    ignore_links: OneOrMany[str] = ()
    """Links that the sensor sees through."""
    shadows: bool = True
    """Whether the model's lights cast shadows."""
    antialiasing: bool = False
    """Whether a pixel on an edge mixes the colours of both sides."""

    @model_validator(mode="before")
    @classmethod
    def _load_mount(cls, values: Any) -> Any:
        return with_calibrated_mount(values)


class SceneCamera:
    """Draws what one of a model's sensors sees, as a camera's default renderer does.

    Make it in `build`, and again in `reconfigure` if the mount or the lens has changed. The model's options must be
    `SceneCameraOptions`.
    """

    def __init__(self, model: SensorModel[Any], sensor_index: int) -> None:
        if not issubclass(model.options_type, SceneCameraOptions):
            raise TypeError(f"a SceneCamera needs {model.options_type.__name__} to derive from SceneCameraOptions")
        name, options, context = model.names[sensor_index], model.options[sensor_index], model.context(RayContext)
        if options.near >= options.far:
            raise ConfigError(f"sensors.{name}.near ({options.near}) must be less than far ({options.far})")
        self._sensor, self._body, self._lens = sensor_index, int(model.bodies[sensor_index]), options.lens()
        self._frame = composed(frames_of(options.mount()), frames_of(OPTICAL_IN_MOUNT))
        optical = self._lens.spread_directions(math.isqrt(MOST_RAYS_TRIED))
        slants = np.ones(len(optical)) if self._lens.model == "equidistant" else 1 / optical[:, 2]
        sights = [Sight(self._body, self._frame[3], optical @ self._frame[:3], options.near * slants)]

        def make_renderer() -> Renderer:
            geometry, blueprint = context.geometry(), context.world.blueprint
            hidden = context.hidden(name, geometry, sights if len(optical) else [], options.ignore_links, options.far)
            labels = np.zeros(len(blueprint.geoms) + len(blueprint.flexes), np.int32)
            keys = {key: getattr(options, key) for key in ("near", "far", "shadows", "antialiasing")}
            settings = Settings(gpu=None, labels=labels, is_bgr=False, normals_in_world=False, **_FIXED, **keys)
            return RaycastRenderer(blueprint, geometry, hidden, settings)

        try:
            self._renderer = context.prepared(name, options.ignore_links, make_renderer)
        except ConfigError as error:
            raise ConfigError(f"sensors.{name}.{error}") from None

    def render(self, state: State, offset_ns: int = 0, grey: bool = False) -> Array:
        """(envs, height, width, 3) RGB levels at that time after the capture time, or (envs, height, width) greys."""
        bodies = state.bodies_at([offset_ns])
        frames = composed(frames_of(bodies[:, :, self._body]), self._frame)
        pixels = np.empty((len(bodies), *self._lens.shape, *(() if grey else (3,))), np.uint8)
        shot = Shot(self._lens, frames, bodies, 0, 0, state.random.seeds("paths")[:, self._sensor].copy())
        self._renderer().render(shot, Targets(color=pixels), state.parallel)
        return pixels
