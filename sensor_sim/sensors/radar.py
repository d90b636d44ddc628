"""A radar that reports detections: range, angles, Doppler velocity and radar cross-section."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim import messages
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.keyed_random import uniform
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.messages import markers
from sensor_sim.messages.point_cloud import point_cloud
from sensor_sim.messages.radar import RADAR_POINT, RADAR_SCAN, radar_scan
from sensor_sim.plugin import (
    Branch,
    ConfigError,
    ErrorOptions,
    NonNegative,
    OneOrMany,
    Outgoing,
    Positive,
    Probability,
    QueryOptions,
    SceneQuery,
    SensorModel,
    State,
    SurfaceKind,
)

# A detection is a row of these. Until it is written out, its cross-section is in m², and not in dBsm.
_FIELDS = ("ranges", "azimuths", "elevations", "velocities", "rcs")
_RANGE, _AZIMUTH, _ELEVATION, _VELOCITY, _RCS = range(len(_FIELDS))
_THRESHOLD = 20.0  # A detection has so many times the power of the receiver's noise: 13 dB.
_USUAL_HEIGHT_DEG = 20.0
_MOST_RAYS = 2**20
_BYTES_A_RAY = 400
_RAIN_DB_PER_M, _RAIN_EXPONENT = 1.13e-3, 0.72  # At 77 GHz, one way and for 1 mm/h.
_Decibels = Annotated[float, Field(ge=-200, le=200)]


class RadarOptions(QueryOptions):
    """The error keys are those of the range [m]."""

    live_keys: ClassVar[frozenset[str]] = frozenset(
        {"min_range", "max_range", "reference_range", "min_rcs", "fluctuation", "false_alarms"}
        | {"reflectivity", "roughness", "backscatter_db"}
    )

    field_of_view_deg: OneOrMany[Annotated[float, Field(gt=0, le=360)]] = (100.0, _USUAL_HEIGHT_DEG)
    """Its whole width in azimuth, and its height in elevation [°]. One number is the width."""
    min_range: NonNegative = 0.2
    """What is nearer gives no detection [m]."""
    max_range: Annotated[float, Field(ge=1e-3, le=1e6)] = 100.0
    """What is further gives no detection [m]."""
    max_velocity: Positive = 50.0
    """A Doppler velocity beyond plus or minus this wraps round [m/s]."""
    range_resolution: Positive = 0.4
    """Echoes merge if they are nearer to each other than this and than each of the next three [m]."""
    azimuth_resolution_deg: Annotated[float, Field(gt=0, le=360)] = 2.0
    """[°]"""
    elevation_resolution_deg: Annotated[float, Field(gt=0, le=180)] = 4.0
    """[°]"""
    velocity_resolution: Positive = 0.1
    """[m/s]"""
    ray_spacing_deg: Annotated[float, Field(ge=1e-3)] = 0.5
    """Between the rays that sample the scene [°]. A target that is narrower than this may be missed."""
    max_detections: Annotated[int, Field(ge=1, le=65536)] = 512
    """The most in a scan. Beyond it the weakest echoes are left out."""
    reference_range: Annotated[float, Field(gt=0, le=1e6)] = 100.0
    """How far it detects a steady target of 1 m² [m]. An echo's power falls with the fourth power of its range."""
    min_rcs: _Decibels = -20.0
    """The least cross-section that it reports, however near [dBsm]."""
    reflectivity: Probability = 0.2
    """The share of the power that a surface reflects as a mirror does. Metal reflects all."""
    metal_links: OneOrMany[str] = ()
    """Links of metal. So is every surface whose `material` is `mirror` or `retroreflective`."""
    roughness: Annotated[float, Field(ge=0.01, le=1)] = 0.2
    """The surfaces' root-mean-square slope, which widens that reflection."""
    backscatter_db: _Decibels = -10.0
    """What a surface scatters back at any angle, for each m² that it turns to the radar [dB]. It sets the clutter."""
    fluctuation: bool = False
    """Echoes fade at random and meet the receiver's noise, so that weak ones come and go and are less accurate."""
    false_alarms: Annotated[float, Field(ge=0, le=65536)] = 0.0
    """The mean number of detections in a scan that are noise alone."""
    azimuth: ErrorOptions = ErrorOptions()
    """[rad]"""
    elevation: ErrorOptions = ErrorOptions()
    """[rad]"""
    velocity: ErrorOptions = ErrorOptions()
    """[m/s]"""
    radar_scan: bool = False
    """Also publish a radar_msgs/RadarScan on `scan`."""

    @model_validator(mode="after")
    def _check_view(self) -> Self:
        if not 1 <= len(self.field_of_view_deg) <= 2 or self.view[1] > math.pi:
            raise ValueError("field_of_view_deg takes a width, or a width and a height of up to 180")
        if (rays := math.prod(self.grid)) > _MOST_RAYS:
            raise ValueError(f"ray_spacing_deg gives {rays} rays, and the limit is {_MOST_RAYS}")
        return self

    @property
    def view(self) -> Array:
        """The field of view in azimuth and elevation [rad]."""
        return np.radians([*self.field_of_view_deg, _USUAL_HEIGHT_DEG][:2])

    @property
    def grid(self) -> list[int]:
        """The columns and rows of rays. Both are odd, so that one ray lies on the axis."""
        return [math.ceil(angle / self.ray_spacing_deg - 1e-9) | 1 for angle in np.degrees(self.view)]

    @property
    def resolutions(self) -> Array:
        angles = np.radians([self.azimuth_resolution_deg, self.elevation_resolution_deg])
        return np.array([self.range_resolution, *angles, self.velocity_resolution])


class Radar(SensorModel[RadarOptions], name="radar"):
    """Detections about +x, from right to left. Velocities are positive away. Only `valid` rows are in use."""

    dtype: ClassVar[Any] = {"valid": np.bool_}
    error_sections: ClassVar[dict[str, str]] = {
        "ranges": "",
        "azimuths": "azimuth",
        "elevations": "elevation",
        "velocities": "velocity",
    }
    default_rate = 20.0
    threaded = True
    skippable = True
    uses_numpy = True

    @classmethod
    def shape(cls, options: RadarOptions) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys((*_FIELDS, "valid"), (options.max_detections,))

    @classmethod
    def internal_shape(cls, options: RadarOptions) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(_FIELDS, (options.max_detections,))

    @classmethod
    def working_bytes(cls, options: RadarOptions, n_envs: int) -> int:
        return _BYTES_A_RAY * math.prod(options.grid) * n_envs

    def build(self) -> None:
        self._angles = [_ray_angles(options) for options in self.options]
        most = max(map(len, self._angles))
        self._directions = np.array([_along(*np.resize(angles, (most, 2)).T) for angles in self._angles])
        self._query = SceneQuery(self, self._directions)
        self._is_metal = [self._metal(name, options) for name, options in zip(self.names, self.options, strict=True)]

    def _metal(self, name: str, options: RadarOptions) -> Array:
        """For each geom and flex."""
        blueprint = self.world.blueprint
        is_metal = np.isin(blueprint.surfaces.kind, [SurfaceKind.MIRROR, SurfaceKind.RETROREFLECTIVE])
        try:
            is_metal[: len(blueprint.geoms)] |= self.world.names.body_mask(options.metal_links)[blueprint.geoms.body]
        except ConfigError as error:
            raise ConfigError(f"sensors.{name}.metal_links: {error}") from None
        return is_metal

    def measure_both(self, state: State, truth: Any, measured: Any) -> None:
        hits, rotations = self._query.cast_rays(state), rotation_matrices(state.mounts[..., 3:7])
        in_world = self._directions @ rotations.swapaxes(-1, -2)
        cosines = np.abs((hits.normal * in_world).sum(axis=-1))
        # A flex's velocity is not known, so it counts as standing still.
        velocities = ((np.nan_to_num(hits.velocity) - state.mounts[..., None, 7:10]) * in_world).sum(axis=-1)
        for env, sensor in np.ndindex(state.mounts.shape[:2]):
            options, angles = self.options[sensor], self._angles[sensor]
            rays = np.flatnonzero(np.isfinite(hits.distance[env, sensor, : len(angles)]))
            ranges, is_metal = hits.distance[env, sensor, rays], self._is_metal[sensor][hits.geom[env, sensor, rays]]
            areas = _cross_sections(options, ranges, angles[rays, 1], cosines[env, sensor, rays], is_metal)
            echoes = np.zeros((len(angles), len(_FIELDS)))
            echoes[rays] = np.column_stack([ranges, angles[rays], velocities[env, sensor, rays], areas])
            order = rays[np.argsort(-areas, kind="stable")]
            cells = _resolve(echoes, order, options.grid[1], options.view / options.grid, options.resolutions)
            self._report(options, cells, truth, (env, sensor))
            self._report(options, self._disturbed(state, cells, env, sensor), measured, (env, sensor))

    def _gain(self, options: RadarOptions, ranges: Array) -> Array:
        """The signal-to-noise ratio of 1 m², by the radar equation."""
        rain_db = 2 * ranges * _RAIN_DB_PER_M * self.world.blueprint.weather.rain_rate**_RAIN_EXPONENT
        passed = 10 ** -np.minimum(rain_db / 10, 30)
        return _THRESHOLD * passed * (options.reference_range / np.maximum(ranges, 1e-3)) ** 4

    def _disturbed(self, state: State, cells: Array, env: int, sensor: int) -> Array:
        options = self.options[sensor]
        if options.fluctuation:
            # Swerling's case 1: the power of the echo and the noise together is exponential about its mean.
            draws = _draws(state.random.seeds("fading")[env, sensor], 1 + 2 * _RCS, len(cells))
            cells, gains = cells.copy(), self._gain(options, cells[:, _RANGE])
            powers = (1 + gains * cells[:, _RCS]) * _exponential(draws[_RCS])
            cells[:, _RCS] = powers / gains
            # Box and Muller's transform makes normal numbers of the others.
            normals = (np.sqrt(2 * _exponential(draws[:_RCS])) * np.cos(2 * np.pi * draws[_RCS + 1 :])).T
            cells[:, :_RCS] += normals * options.resolutions / np.sqrt(2 * np.maximum(powers, _THRESHOLD))[:, None]
        if options.false_alarms:
            draws = _draws(state.random.seeds("false alarms")[env, sensor], 2 + _RCS, options.max_detections)
            draws = draws[:, _exponential(draws[-1]).cumsum() < options.false_alarms]  # Their number is Poisson's.
            highs = np.array([options.max_range, *options.view / 2, options.max_velocity])
            lows = np.array([options.min_range, *-highs[1:]])
            places = lows + draws[:_RCS].T * (highs - lows)
            least = np.maximum(_THRESHOLD / self._gain(options, places[:, _RANGE]), 10 ** (options.min_rcs / 10))
            areas = least * (1 + _exponential(draws[_RCS]) / _THRESHOLD)
            cells = np.concatenate([cells, np.column_stack([places, areas])])
        return cells

    def _report(self, options: RadarOptions, cells: Array, out: Any, place: tuple[int, int]) -> None:
        powers = cells[:, _RCS] * self._gain(options, cells[:, _RANGE])
        is_found = (powers >= _THRESHOLD) & (cells[:, _RCS] >= 10 ** (options.min_rcs / 10))
        found = cells[is_found][np.argsort(-powers[is_found], kind="stable")[: options.max_detections]]
        found = found[np.argsort(found[:, _AZIMUTH], kind="stable")]
        found[:, _RCS] = 10 * np.log10(found[:, _RCS])
        found[:, _VELOCITY] -= 2 * options.max_velocity * np.rint(found[:, _VELOCITY] / (2 * options.max_velocity))
        for name, values in zip(_FIELDS, found.T, strict=True):
            getattr(out, name)[place] = np.concatenate([values, np.full(options.max_detections - len(found), np.inf)])

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        out.valid[...] = np.isfinite(value.ranges) & (value.ranges > 0)
        for name in _FIELDS:
            getattr(out, name)[~out.valid] = np.inf if name == "ranges" else 0

    def ray_directions(self, sensor_index: int, fields: Any) -> Array:
        return _along(*(np.nan_to_num(fields[name], posinf=0) for name in ("azimuths", "elevations")))

    @classmethod
    def topics(cls, options: RadarOptions) -> dict[str, str]:
        return {"points": "sensor_msgs/msg/PointCloud2"} | ({"scan": RADAR_SCAN} if options.radar_scan else {})

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        rows, points = _detections(sample.data)
        if output == "scan":
            return radar_scan(sample.header(), rows)
        return point_cloud(sample.header(), np.hstack([points, rows]).view(RADAR_POINT)[:, 0], is_dense=True)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """Each detection, with a line to where its Doppler velocity would take it in a second."""
        rows, points = _detections(sample.data)
        later = points * (1 + rows[:, [_VELOCITY]] / rows[:, [_RANGE]]).clip(0)
        return markers.frame() + markers.spheres(points, 0.04, markers.RED) + markers.lines(points, later, 0.01)


def _detections(data: Any) -> tuple[Array, Array]:
    """The valid rows, and their positions."""
    rows = np.column_stack([getattr(data, name)[data.valid] for name in _FIELDS])
    return rows, rows[:, [_RANGE]] * _along(rows[:, _AZIMUTH], rows[:, _ELEVATION])


def _along(azimuths: Array, elevations: Array) -> Array:
    level = np.cos(elevations)
    return np.stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)], axis=-1)


def _ray_angles(options: RadarOptions) -> Array:
    """Azimuths and elevations, column by column."""
    sides = [
        ((np.arange(count) + 0.5) / count - 0.5) * angle
        for count, angle in zip(options.grid, options.view, strict=True)
    ]
    return np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1).reshape(-1, 2)


def _cross_sections(options: RadarOptions, ranges: Array, elevations: Array, cosines: Array, is_metal: Array) -> Array:
    """Of the patch that each ray stands for [m²]: geometric optics for a rough surface, and a constant gamma."""
    steps, cosines, slope_variance = options.view / options.grid, cosines.clip(1e-6, 1), options.roughness**2
    tangents = np.sqrt(1 - cosines**2) / cosines
    glints = np.exp(-(tangents**2) / slope_variance) / (slope_variance * cosines**5)
    scattered = np.where(is_metal, 1, options.reflectivity) * glints + 10 ** (options.backscatter_db / 10)
    # A grazing ray's patch is longer than a cell, and only the part within that cell adds to its echo.
    lengths_in_cells = ranges * steps.max() * tangents / (2 * options.range_resolution)
    return scattered * ranges**2 * steps.prod() * np.cos(elevations) / np.maximum(lengths_in_cells, 1)


@kernel
def _draws(seed: np.uint64, kinds: int, count: int) -> Array:
    """Uniform numbers, as many as one scan has cells, which `state.random` cannot know."""
    draws = np.empty((kinds, count))
    for index in range(kinds * count):
        draws[index % kinds, index // kinds] = uniform(seed, index)
    return draws


def _exponential(uniforms: Array) -> Array:
    return -np.log1p(-uniforms)


@kernel
def _resolve(echoes: Array, order: Array, rows: int, steps: Array, resolutions: Array) -> Array:
    """The cells that the rays' echoes merge into, each at its centre of power. `echoes` are used up.

    The strongest echo takes in all that the radar cannot tell from it, then the strongest of the rest does, and so on.
    So the answer does not depend on where the borders of a fixed grid of cells would fall.
    """
    cells, count, columns = np.zeros((len(order), _RCS + 1)), 0, len(echoes) // rows
    across, up = int(resolutions[_AZIMUTH] / steps[0]), int(resolutions[_ELEVATION] / steps[1])
    for peak in order:
        if echoes[peak, _RCS] <= 0:
            continue
        column, row = divmod(peak, rows)
        for other_column in range(max(column - across, 0), min(column + across + 1, columns)):
            for ray in range(other_column * rows + max(row - up, 0), other_column * rows + min(row + up + 1, rows)):
                area = echoes[ray, _RCS]
                if (
                    abs(echoes[ray, _RANGE] - echoes[peak, _RANGE]) < resolutions[_RANGE]
                    and abs(echoes[ray, _VELOCITY] - echoes[peak, _VELOCITY]) < resolutions[_VELOCITY]
                ):
                    for field in range(_RCS):
                        cells[count, field] += area * echoes[ray, field]
                    cells[count, _RCS] += area
                    echoes[ray, _RCS] = 0
        for field in range(_RCS):
            cells[count, field] /= cells[count, _RCS]
        count += 1
    return cells[:count]
