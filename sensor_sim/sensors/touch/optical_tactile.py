"""A camera behind a gel, as in a GelSight or a DIGIT."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.messages import markers
from sensor_sim.plugin import (
    Change,
    ConfigError,
    ErrorOptions,
    ExistingFile,
    NonNegative,
    Outgoing,
    Positive,
    Probability,
    SensorModel,
    State,
    image_message,
)
from sensor_sim.plugin.kernels import SIGNED, build_solids
from sensor_sim.sensors.touch import gel_image, views
from sensor_sim.sensors.touch.elastomer import Elastomer, ElastomerOptions, Falloff
from sensor_sim.sensors.touch.elastomer_field import field_bytes
from sensor_sim.sensors.touch.gel_background import GLOW_LENGTH, draw_glows, read_background
from sensor_sim.sensors.touch.probes import Flat, Probes, by_probe

ImageSide = Annotated[int, Field(ge=2, le=8192)]
MarkerCount = Annotated[int, Field(ge=1, le=64)]
Level = Annotated[float, Field(ge=0, le=255)]

_NODES_PER_MARKER = 3  # along each side, so that a press between markers moves them too; odd, to put one on each
_BYTES_PER_PIXEL, _BYTES_PER_NODE = 44, 150


class OpticalTactileOptions(ElastomerOptions):
    use_visual_mesh: bool = True
    """Feel the links' visual geoms in place of their colliding ones."""
    lambda_d: Falloff = 40_000.0
    """How quickly a press's effect on the markers falls off, as exp(−λr²) [1/m²]."""
    lambda_s: Falloff = 20_000.0
    """The same for a drag [1/m²]."""
    dilate_scale: NonNegative = 0.1
    """A factor on the markers' displacement from presses."""
    width: ImageSide = 320
    """Along the mount's x axis [pixels]."""
    height: ImageSide = 240
    """Along the mount's y axis [pixels]."""
    gel_size: tuple[Positive, Positive] = (0.02, 0.015)
    """The part of the gel that is in view, along x and y [m]."""
    max_depth: Positive = 0.003
    """How far the gel can be pressed in [m]."""
    smoothing: NonNegative = 0.00012
    """The standard deviation with which the gel's skin rounds an edge [m]."""
    light_colors: Annotated[Flat[Level], Field(min_length=9, max_length=9)] = (115, 8, 8, 8, 115, 8, 8, 8, 125)
    """Red, green and blue that each of the three lights adds to the middle of the untouched gel [8-bit levels]. With a
    background, only each light's share of a channel counts."""
    light_directions_deg: tuple[float, float, float] = (90.0, 210.0, 330.0)
    """Where each light stands, from the mount's x axis toward its y axis: 0 is the image's right, 90 its bottom [°]."""
    light_elevation_deg: Annotated[float, Field(ge=1, le=89)] = 32.735
    """At what angle to the gel the lights reach its middle [°]. A low one makes slopes stand out."""
    light_contrast: Probability = 0.8
    """The share of the light that comes straight from the lights. The rest is scattered, and shows no slopes."""
    press_brightening: NonNegative = 0.0
    """By what share the skin brightens as it is pushed toward the lights, up to a depth of 1 mm."""
    background_image: ExistingFile | None = None
    """A photograph of your own gel with nothing touching it, in the proportions of `width` and `height`."""
    background_glows: Flat[float] = ()
    """The untouched gel, if there is no `background_image`, as a sum of Gaussian pools of light. Each has 7 numbers:
    its centre's x and y and their standard deviations, as shares of the image's sides, and its red, green and blue."""
    marker_rows: MarkerCount = 7
    """Markers along y."""
    marker_columns: MarkerCount = 9
    """Markers along x."""
    marker_radius: NonNegative = 0.0003
    """Of the dots [m]; 0 leaves them out of the picture."""
    color: ErrorOptions = ErrorOptions()
    """[8-bit levels]"""
    height_map: ErrorOptions = ErrorOptions()
    """[m]"""
    displacement: ErrorOptions = ErrorOptions()
    """[m]"""

    @field_validator("background_glows")
    @classmethod
    def _check_glows(cls, glows: tuple[float, ...]) -> tuple[float, ...]:
        if len(glows) % GLOW_LENGTH:
            raise ValueError(f"it has {len(glows)} numbers, and each glow takes {GLOW_LENGTH}")
        rows = np.reshape(glows, (-1, GLOW_LENGTH))
        if (rows[:, 2:4] <= 0).any() or (rows[:, 4:] < 0).any():
            raise ValueError("a glow's standard deviations must be above 0, and its colour not below 0")
        return glows

    def pitch(self) -> tuple[float, float]:
        """A pixel's size along x and y [m]."""
        return self.gel_size[0] / self.width, self.gel_size[1] / self.height

    def marker_grid(self, fineness: int = 1) -> Probes:
        rows, columns = fineness * self.marker_rows, fineness * self.marker_columns
        return Probes.grid((rows, columns), (self.gel_size[0] / columns, self.gel_size[1] / rows))


class OpticalTactile(SensorModel[OpticalTactileOptions], name="optical_tactile"):
    """The shape pressed into a gel in the mount's xy plane: its picture, its height map and its markers' motion."""

    dtype = TensorDtype({"color": np.uint8})
    error_sections = {name: name for name in ("color", "height_map", "displacement")}  # noqa: RUF012
    default_rate = 30.0
    threaded = True
    uses_numpy = True
    checks_every_capture = False

    @classmethod
    def shape(cls, options: OpticalTactileOptions) -> Any:
        size, marker_grid = (options.height, options.width), (options.marker_rows, options.marker_columns)
        return {"color": (*size, 3), "height_map": size, "displacement": (*marker_grid, 3)}

    @classmethod
    def working_bytes(cls, options: OpticalTactileOptions, n_envs: int) -> int:
        nodes = options.marker_grid(_NODES_PER_MARKER)
        of_nodes = field_bytes(nodes) + _BYTES_PER_NODE * len(nodes.radii) * n_envs
        return _BYTES_PER_PIXEL * options.width * options.height + of_nodes

    def build(self) -> None:
        tracked = np.array([options.tracked_geoms(self.world) for options in self.options])
        self._solids = build_solids(self.world.blueprint, np.flatnonzero(tracked.any(axis=0)))
        self._geoms = [np.flatnonzero(mask) for mask in tracked]
        self._markers = [options.marker_grid() for options in self.options]
        nodes = [options.marker_grid(_NODES_PER_MARKER) for options in self.options]
        self._elastomer = Elastomer(self, nodes, [SIGNED] * len(nodes))
        self._node_moves = np.empty((self.n_envs, len(nodes), *nodes[0].shape, 3), np.float32)
        self._lightings = [_lighting(name, options) for name, options in zip(self.names, self.options, strict=True)]

    def invalidate(self, envs: Array, change: Change) -> None:
        if Change.POSE in change:
            self._elastomer.note_jump(envs)

    def measure(self, state: State, out: Any) -> None:
        bodies, on_markers = state.bodies, slice(_NODES_PER_MARKER // 2, None, _NODES_PER_MARKER)
        self._elastomer.displace(state, by_probe(self._node_moves))
        out.displacement[:] = self._node_moves[:, :, on_markers, on_markers]

        def render(job: int) -> None:
            env, sensor = divmod(job, len(self.options))
            options, heights, image = self.options[sensor], out.height_map[env, sensor], out.color[env, sensor]
            scene, pitch = (self._solids, self._geoms[sensor], bodies[env], state.mounts[env, sensor]), options.pitch()
            gel_image.press(*scene, pitch, options.max_depth, heights)
            gel_image.drape(heights, (options.smoothing / pitch[1], options.smoothing / pitch[0]))
            gel_image.shade(heights, pitch, self._lightings[sensor], image)
            if options.marker_radius:
                centres = self._markers[sensor].positions + out.displacement[env, sensor].reshape(-1, 3)
                gel_image.draw_markers(centres, options.marker_radius, pitch, image)

        state.parallel(render, self.n_envs * len(self.options))

    @classmethod
    def topics(cls, options: OpticalTactileOptions) -> dict[str, str]:
        images = dict.fromkeys(("color/image_raw", "height_map/image_raw"), "sensor_msgs/msg/Image")
        return images | {"displacements": "sensor_sim/msg/MarkerDisplacements"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        if output == "displacements":
            grid = self._markers[sample.sensor_index]
            return views.probe_message("MarkerDisplacements", sample, grid, displacements=sample.data.displacement)
        channel = output.partition("/")[0]
        return image_message(sample.header(), getattr(sample.data, channel), "rgb8" if channel == "color" else "32FC1")

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (*sample.options.gel_size, 0) / 2
        outline = markers.lines(corners, np.roll(corners, 1, axis=0), sample.options.gel_size[0] / 100)
        return outline + views.probe_markers(self._markers[sample.sensor_index], sample.data.displacement, None)


def _lighting(name: str, options: OpticalTactileOptions) -> gel_image.GelLighting:
    lighting = gel_image.GelLighting(
        gel_image.place_lights(options.light_directions_deg, options.light_elevation_deg, options.gel_size),
        np.reshape(options.light_colors, (3, 3)).astype(float),
        options.light_contrast,
        options.press_brightening,
        tints=np.empty((0, 0, 3), np.float32),
    )
    if options.background_image:
        try:
            background = read_background(options.background_image, options.width, options.height)
        except ConfigError as error:
            raise ConfigError(f"sensors.{name}.background_image: {error}") from None
    elif options.background_glows:
        background = draw_glows(options.background_glows, options.width, options.height)
    else:
        return lighting
    return gel_image.matched(lighting, options.pitch(), background)
