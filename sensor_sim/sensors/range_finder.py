"""A sonar or an infrared range finder: one distance, to the nearest echo in a cone."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim import messages
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.messages import markers
from sensor_sim.plugin import (
    Branch,
    Change,
    NonNegative,
    OneOrMany,
    Outgoing,
    QueryOptions,
    SceneQuery,
    SensorModel,
    State,
    SurfaceKind,
)

_RANGE = "sensor_msgs/msg/Range"
_RADIATION_TYPES = {"ultrasound": 0, "infrared": 1}
_MOST_GLASS_FACES = 8
_PAST_A_FACE = 1e-4  # m
_RIM_POINTS = 24


class RangeOptions(QueryOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset(
        {"field_of_view_deg", "min_range", "max_range", "max_incidence_deg"}
    )

    radiation: Literal["ultrasound", "infrared"] = "ultrasound"
    """Named in the messages. Infrared passes through glass, and sound does not."""
    field_of_view_deg: OneOrMany[Annotated[float, Field(ge=0, le=360)]] = (30.0,)
    """The whole angle of the cone, or its width and its height [°]; 0 is one ray."""
    min_range: NonNegative = 0.02
    """A nearer echo reads -inf [m]. Equal to `max_range`, it makes a switch that reads only -inf or +inf."""
    max_range: Annotated[float, Field(ge=1e-3, le=1e6)] = 4.0
    """With no echo within this, it reads +inf [m]."""
    max_incidence_deg: Annotated[float, Field(gt=0, le=90)] = 90.0
    """A surface whose normal is further than this from a ray sends that ray's echo away [°]."""
    ray_rings: Annotated[int, Field(ge=1, le=100)] = 6
    """The cone is searched along its axis and on so many rings of rays, of which the nth has 6 n."""
    publish_limits: bool = False
    """Messages hold `max_range` in place of +inf, and `min_range` in place of -inf, as nav2 needs."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.min_range > self.max_range:
            raise ValueError(f"min_range is {self.min_range}: it must not be above max_range, {self.max_range}")
        if self.publish_limits and self.min_range == self.max_range:
            raise ValueError("with publish_limits, a switch would always read the same: its limits are equal")
        if not 1 <= len(self.field_of_view_deg) <= 2:
            raise ValueError("field_of_view_deg takes one angle, or a width and a height")
        return self

    @property
    def half_angles(self) -> Array:
        """To the left and upwards [rad]."""
        return np.radians(np.broadcast_to(self.field_of_view_deg, 2)) / 2


class RangeFinder(SensorModel[RangeOptions], name="range"):
    """The distance to the nearest echo in a cone about +x: -inf if that is too near, and +inf if there is none."""

    default_rate = 20.0
    skippable = True
    concerns = Change.POSE
    uses_numpy = True

    @classmethod
    def shape(cls, options: RangeOptions) -> dict[str, tuple[int, ...]]:
        return {"range": (1,)}

    @classmethod
    def internal_shape(cls, options: RangeOptions) -> dict[str, tuple[int, ...]]:
        return {"ranges": (1,)}  # Under this name, a fault can block it.

    def build(self) -> None:
        self._half_angles = np.array([options.half_angles for options in self.options])[:, None]
        discs = [_disc(options.ray_rings) for options in self.options]
        most = max(map(len, discs))
        self._directions = _along(self._half_angles * [np.resize(disc, (most, 2)) for disc in discs])
        self._query = SceneQuery(self, self._directions)
        self._limits = np.array([[options.min_range, options.max_range] for options in self.options]).T[..., None]
        incidences = np.radians([[options.max_incidence_deg] for options in self.options])
        self._least_cosines = np.cos(incidences) - 1e-6
        self._is_light = np.array([[options.radiation == "infrared"] for options in self.options])
        self._is_glass = np.append(self.world.blueprint.surfaces.kind == SurfaceKind.GLASS, False)  # -1 is no hit.

    def reconfigure(self) -> None:
        self.build()

    def measure(self, state: State, out: Any) -> None:
        echoes, distances, normals = self._echoes(state, self._directions)
        # A flat surface is nearest along its normal, which mostly lies between the rays. So each ray that hit is
        # followed by one in that direction, or as near to it as the cone allows.
        if np.isfinite(distances).any():
            angles = _angles_of(np.where(np.isfinite(normals), -normals, self._directions))
            shares = angles / np.maximum(self._half_angles, 1e-12)
            shares *= self._half_angles > 0
            shares /= np.maximum(np.linalg.norm(shares, axis=-1, keepdims=True), 1)
            echoes = np.minimum(echoes, self._echoes(state, _along(shares * self._half_angles))[0])
        out.ranges[...] = self._limited(echoes.min(axis=-1, keepdims=True))

    def _echoes(self, state: State, directions: Array) -> tuple[Array, Array, Array]:
        """For each ray: the distance of its echo, that of its surface, and the normal in the mount's frame."""
        position, starts = state.mounts[..., None, :3], np.zeros(1)
        for _ in range(_MOST_GLASS_FACES + 1):
            hits = self._query.cast_rays(state, directions, starts[..., None] * directions)
            distances = np.where(hits.geom >= 0, np.linalg.norm(hits.point - position, axis=-1), np.inf)
            if not (passes := self._is_light & self._is_glass[hits.geom]).any():
                break
            starts = np.where(passes, distances + _PAST_A_FACE, starts)
        normals = hits.normal @ rotation_matrices(state.mounts[..., 3:7])
        returns = -(normals * directions).sum(axis=-1) >= self._least_cosines
        return np.where(returns & ~passes, distances, np.inf), distances, normals

    def _limited(self, ranges: Array) -> Array:
        """As REP 117 has it."""
        least, most = self._limits.astype(ranges.dtype)
        return np.where(ranges < least, -np.inf, np.where((ranges > most) | (least == most), np.inf, ranges))

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        out.range[...] = self._limited(value.ranges)  # Errors may have taken it past a limit.

    def ray_directions(self, sensor_index: int, fields: Any) -> Array:
        return self.possible_directions(sensor_index)

    def possible_directions(self, sensor_index: int) -> Array:
        return np.eye(3)[:1]

    @classmethod
    def topics(cls, options: RangeOptions) -> dict[str, str]:
        return {"range": _RANGE}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        options, reading = sample.options, sample.data.range.item()
        if options.publish_limits:
            reading = min(max(reading, options.min_range), options.max_range)
        return messages.build(
            _RANGE,
            header=sample.header(),
            radiation_type=_RADIATION_TYPES[options.radiation],
            field_of_view=2 * options.half_angles.max(),
            min_range=options.min_range,
            max_range=options.max_range,
            range=reading,
            variance=0.0 if sample.is_truth else self.errors.covariance("ranges", options).item(),
        )

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """The cone as far as its echo: yellow, or red if that is too near, or blue if there is none."""
        options, reading = sample.options, sample.data.range.item()
        rim = _along(_ring(_RIM_POINTS) * options.half_angles) * np.clip(reading, options.min_range, options.max_range)
        color = {-np.inf: markers.RED, np.inf: markers.BLUE}.get(reading, markers.YELLOW)
        return markers.lines(rim, np.roll(rim, 1, axis=0), color=color) + markers.lines(
            (0, 0, 0), rim[::3], color=color
        )


def _ring(count: int) -> Array:
    turns = np.arange(count) * 2 * np.pi / count
    return np.column_stack([np.cos(turns), np.sin(turns)])


def _disc(rings: int) -> Array:
    """Points that are spread evenly over the unit disc, from its centre to its rim."""
    return np.concatenate([np.zeros((1, 2)), *(_ring(6 * ring) * ring / rings for ring in range(1, rings + 1))])


def _along(angles: Array) -> Array:
    """The directions that are so far off +x, to the left and upwards."""
    off_axis = np.linalg.norm(angles, axis=-1, keepdims=True)
    return np.concatenate([np.cos(off_axis), angles * np.sinc(off_axis / np.pi)], axis=-1)


def _angles_of(directions: Array) -> Array:
    sideways = np.linalg.norm(directions[..., 1:], axis=-1, keepdims=True)
    return directions[..., 1:] * np.arctan2(sideways, directions[..., :1]) / np.maximum(sideways, 1e-12)
