"""A camera: colour, depth, points, segmentation, normals, detections and flow of one state."""

import logging
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array, rotation_matrices
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.messages import markers
from sensor_sim.plugin import Branch, Change, ConfigError, Outgoing, SensorModel, State
from sensor_sim.plugin.kernels import RayContext
from sensor_sim.sensors.camera import exposure, outputs
from sensor_sim.sensors.camera.cloud import fill_cloud
from sensor_sim.sensors.camera.denoise import Denoiser
from sensor_sim.sensors.camera.depth_errors import add_depth_errors
from sensor_sim.sensors.camera.depth_surfaces import SurfaceFinder
from sensor_sim.sensors.camera.detections import detection_shapes
from sensor_sim.sensors.camera.fog import add_fog
from sensor_sim.sensors.camera.imager import Imager
from sensor_sim.sensors.camera.noise import add_shot_noise
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.camera.rows import empty
from sensor_sim.sensors.camera.stereo import StereoPairs
from sensor_sim.sensors.labels import Labels, Level, make_labels

_log = logging.getLogger(__name__)

_FRUSTUM_LENGTH = 0.2  # m
_MOST_LABELS = 2**16
_INTEGER_FIELDS = ("segmentation", "detection_count", "detection_ids", "detection_labels")


class _Unit(NamedTuple):
    """What makes one camera's true images."""

    imager: Imager
    surfaces: SurfaceFinder | None
    denoiser: Denoiser | None
    is_in_fog: bool
    fog_depth: Any  # room for the colour camera's own depth, if fog needs it and no channel has it


class Camera(SensorModel[CameraOptions], name="camera"):
    """Depth is z in the optical frame: -inf where too near, +inf with no hit, and NaN where it was not measured."""

    dtype = TensorDtype({"color": np.uint8, "point_colors": np.uint8, **dict.fromkeys(_INTEGER_FIELDS, np.int32)})
    error_sections = {"color": "color", "depth": "depth"}  # noqa: RUF012
    default_rate = 30.0
    threaded = True
    skippable = True
    concerns = Change.POSE
    checks_every_capture = False
    uses_numpy = True

    @classmethod
    def internal_shape(cls, options: CameraOptions) -> dict[str, tuple[int, ...]]:
        needed = {*options.channels, *(("color", "depth") if "points" in options.channels else ())}
        return _shapes(options, needed - {"points"})

    @classmethod
    def shape(cls, options: CameraOptions) -> dict[str, tuple[int, ...]]:
        shapes = _shapes(options, options.channels)
        return shapes | ({"point_colors": shapes["points"]} if "points" in shapes else {})

    @classmethod
    def span(cls, options: CameraOptions, period: float) -> float:
        # Flow waits until the next frame's time has passed, since a pose that is set at that time shows in that frame.
        return period + 1e-9 if "flow" in options.channels else options.readout_time

    @classmethod
    def lookback(cls, options: CameraOptions, period: float) -> float:
        return options.exposure_time

    @classmethod
    def suits_gpu(cls, options: CameraOptions) -> bool:
        return options.renderer != "pyrender" and not options.debug_view and not options.needs_geoms

    @classmethod
    def working_bytes(cls, options: CameraOptions, n_envs: int) -> int:
        """The lenses' rays, and the scratch images of each environment."""
        return sum(lens.width * lens.height for lens in {options.lens(), options.depth_calibration.lens()}) * (
            16 + ((12 if options.needs_geoms else 4) + (8 if options.depth.signal_range else 0)) * n_envs
        )

    def build(self) -> None:
        self._pairs = StereoPairs(self.world, self.options_by_sensor)
        self._labels = [self._make_labels(options) for options in self.options]
        levels: tuple[Level, ...] = ("entity", "label") if "detections" in self.options[0].channels else ()
        self._detection_names = {level: make_labels(self.world, level).names for level in levels}
        self._units: list[_Unit] = []
        self._extinction, self._exposures = self.world.blueprint.weather.extinction, None
        if any(options.color.auto_exposure for options in self.options):
            self._exposures = self.memory_array("exposure", exposure.MEMORY_SHAPE, np.nan)
            self.skippable = False  # type: ignore[misc]  # Each frame is metered for the next, whoever reads it.
        self.shows_markers = any(options.debug_view for options in self.options)
        self.reconfigure()

    def _make_labels(self, options: CameraOptions) -> Labels:
        labels = make_labels(self.world, options.segmentation_level)
        if "segmentation" in options.channels and len(labels.names) > _MOST_LABELS:
            raise ConfigError(f"segmentation_level gives {len(labels.names)} ids, and a 16UC1 image has {_MOST_LABELS}")
        return labels

    def reconfigure(self) -> None:
        units = []
        for sensor, (name, options) in enumerate(zip(self.names, self.options, strict=True)):
            self._pairs.rectification(name, options)
            if self._units and self._units[sensor].imager.options == options:
                units.append(self._units[sensor])
                continue
            try:
                units.append(self._make_unit(name, options, self._labels[sensor].ids))
            except ConfigError as error:
                raise ConfigError(f"sensors.{name}.{error}") from None
        self._units = units

    def _make_unit(self, name: str, options: CameraOptions, ids: Array) -> _Unit:
        context, denoiser = self.context(RayContext), Denoiser() if options.denoise else None
        surfaces = fog_depth = None
        if SurfaceFinder.is_needed(options, self.world.blueprint):
            surfaces = SurfaceFinder(name, options, context, self.period, self.gpu)
        geoms = surfaces.seen.geoms if surfaces and surfaces.shares_rays else None
        imager = Imager(name, options, context, ids, self.period, self.gpu, geoms=geoms)
        is_in_fog = bool(self._extinction) and "color" in self.internal_shape(options) and not options.debug_view
        if is_in_fog and (options.depth.is_separate or not options.has_depth):
            fog_depth = empty(self.gpu, (self.n_envs, *imager.lens.shape), np.float32)
        if is_in_fog and (imager.lens.rays[..., 2] < 0).any():
            self.world.warn_once(_log, f"sensor {name!r} shows no fog beyond 90° from its axis, where it has no depth")
        return _Unit(imager, surfaces, denoiser, is_in_fog, fog_depth)

    def label_names(self, sensor: str, level: Level | None = None) -> list[str]:
        """What each id in a camera's segmentation image stands for.

        The `level` `entity` gives the names of its `detection_ids` instead, and `label` those of `detection_labels`.
        """
        own = self._labels[self.names.index(sensor)]
        names = {own.level: own.names} | self._detection_names
        if level is not None and level not in names:
            raise ConfigError(f"sensors.{sensor} has no ids at the level {level!r}. Valid choices: {', '.join(names)}")
        return list(names[level or own.level])

    def _wanted(self, state: State) -> list[int]:
        return [sensor for sensor in range(len(self.options)) if not state.wanted or state.wanted[sensor]]

    def measure(self, state: State, out: Any) -> None:
        arrays = vars(out)
        for sensor in self._wanted(state):
            imager, surfaces, denoiser, is_in_fog, fog_depth = self._units[sensor]
            images, color = {name: array[:, sensor] for name, array in arrays.items()}, imager.options.color
            if surfaces and not surfaces.shares_rays:
                surfaces.render(state, sensor, images)
            imager.render(state, sensor, images if fog_depth is None else images | {"color_depth": fog_depth})
            if surfaces:
                surfaces.look_past_glass(state, sensor, images)
            if denoiser:
                denoiser.clean(images["color"], color.encoding == "bgr8")
            if is_in_fog:
                depth = images["depth"] if fog_depth is None else fog_depth
                add_fog(state, self.gpu, out.color, sensor, depth, imager.lens, color, self._extinction)

    def skips(self, stage: str) -> bool:
        is_disturbed = any(unit.surfaces for unit in self._units) or any(
            options.color.shot_noise or options.color.is_rescaled or options.depth.has_stereo_errors
            for options in self.options
        )
        return (stage == "disturb" and not is_disturbed) or (
            stage == "project" and "points" not in self.options[0].channels
        )

    def disturb(self, state: State, value: Any) -> None:
        arrays = vars(value)
        for sensor in self._wanted(state):
            options, (imager, surfaces, *_) = self.options[sensor], self._units[sensor]
            if "color" in arrays and options.color.is_rescaled:
                exposure.expose(state, self.gpu, arrays["color"], sensor, imager.lens, options.color, self._exposures)
            if "color" in arrays and options.color.shot_noise:
                add_shot_noise(state, self.gpu, arrays["color"], sensor, options.color.shot_noise)
            if "depth" in arrays and (options.depth.has_stereo_errors or surfaces):
                scene = surfaces.seen if surfaces else None, self._extinction, self.period
                add_depth_errors(state, self.gpu, arrays["depth"], sensor, imager.depth_lens, options.depth, *scene)

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        for sensor in self._wanted(state):
            fill_cloud(state, sensor, self._units[sensor].imager, value, out, self.gpu)

    @classmethod
    def frames(cls, options: CameraOptions) -> dict[str, Array]:
        depth = {outputs.DEPTH_FRAME: options.depth.optical_pose()} if options.has_depth_frame else {}
        return {outputs.COLOR_FRAME: OPTICAL_IN_MOUNT} | depth

    @classmethod
    def topics(cls, options: CameraOptions) -> dict[str, str]:
        return outputs.topic_types(options)

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        if output.endswith("camera_info"):
            rectification = self._pairs.rectification(self.names[sample.sensor_index], sample.options)
            return outputs.camera_info(output, sample, rectification)
        if output.startswith("detections"):
            return outputs.detections(output, sample, self._detection_names["entity"], self._detection_names["label"])
        return outputs.data_message(output, sample, self._labels[sample.sensor_index])

    def latched(self, sensor_index: int) -> dict[str, messages.Message]:
        options = self.options[sensor_index]
        if "segmentation" not in options.channels:
            return {}
        return {"segmentation/labels": self._labels[sensor_index].message()}

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        corners = sample.options.lens().corner_directions() @ rotation_matrices(OPTICAL_IN_MOUNT[3:]).T
        return markers.frustum(_FRUSTUM_LENGTH * corners[np.isfinite(corners).all(axis=1)])


def _shapes(options: CameraOptions, channels: Collection[str]) -> dict[str, tuple[int, ...]]:
    size, depth_size = options.lens().shape, options.depth_calibration.lens().shape
    images = {
        "color": size if options.color.encoding == "mono8" else (*size, 3),
        "depth": depth_size,
        "points": (*depth_size, 3),
        "segmentation": size,
        "normals": (*size, 3),
        "flow": (*size, 2),
    }
    shapes = {name: shape for name, shape in images.items() if name in channels}
    return shapes | (detection_shapes(options) if "detections" in channels else {})
