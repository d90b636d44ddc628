"""A satellite receiver's position fix and velocity."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from sensor_sim import messages
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSITION,
    Array,
    rotation_matrices,
)
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.messages import flat, markers
from sensor_sim.plugin import Branch, ErrorOptions, Outgoing, QueryOptions, SceneQuery, SensorModel, State, SurfaceHits
from sensor_sim.sensors.satellites import dilutions, satellite_directions

_EQUATORIAL_RADIUS = 6_378_137.0  # WGS 84
_ECCENTRICITY_SQUARED = (2 - 1 / 298.257223563) / 298.257223563
_SERVICE_GPS, _COVARIANCE_UNKNOWN, _COVARIANCE_DIAGONAL = 1, 0, 2
_NO_FIX, _FIX = -1, 0
_WORST_DILUTION = 25.0  # of the position, beyond which u-blox's receivers give no fix


class GnssOptions(QueryOptions):
    """The error keys are in metres east, north and up."""

    latitude_deg: Annotated[float, Field(ge=-90, le=90)] = 0.0
    """Of the world's origin [°]."""
    longitude_deg: Annotated[float, Field(ge=-180, le=180)] = 0.0
    """Of the world's origin [°]."""
    altitude: Annotated[float, Field(ge=-1e5, le=1e8)] = 0.0
    """Of the world's origin, above the WGS 84 ellipsoid [m]."""
    heading_deg: float = 0.0
    """From east to the world's x axis, anticlockwise [°]."""
    publish_velocity: bool = False
    """Also measure the antenna's velocity, and publish it on `/NAME/fix_velocity`."""
    velocity: ErrorOptions = ErrorOptions()
    """East, north and up [m/s]."""
    occlusion: bool = False
    """Whether the scene hides satellites, which makes all errors larger and, with too few left, loses the fix."""
    satellites: Annotated[int, Field(ge=24, le=200)] = 31
    """How many are in orbit: 31 for GPS alone, about 110 with Galileo, GLONASS and BeiDou."""
    elevation_mask_deg: Annotated[float, Field(ge=0, le=30)] = 10.0
    """Lower satellites are not used [°]."""
    max_range: Annotated[float, Field(ge=1e-3, le=1e6)] = 1e4
    """What is further hides no satellite [m]."""

    def idle_keys(self) -> dict[str, str]:
        sky = ("satellites", "elevation_mask_deg", "min_range", "max_range", "geometry", "ignore_links")
        idle = {} if self.occlusion else dict.fromkeys(sky, "occlusion is off")
        return idle | ({} if self.publish_velocity else {"velocity": "publish_velocity is off"})


class _ArrayQuery(SceneQuery):
    """The receiver's hooks are handed records of tensors, as its subclasses expect, but it imports no torch."""

    def _for_model(self, hits: SurfaceHits) -> SurfaceHits:
        return hits


class Gnss(SensorModel[GnssOptions], name="gnss"):
    """The antenna's place on the WGS 84 ellipsoid. The world's xy plane is tangent to it at the origin."""

    dtype = TensorDtype(np.float64)
    error_sections: ClassVar[dict[str, str]] = {"east_north_up": "", "velocity": "velocity"}
    checks_every_capture = False

    @classmethod
    def shape(cls, options: GnssOptions) -> Any:
        return {"latitude_deg": (), "longitude_deg": (), "altitude": ()} | cls.internal_shape(options)

    @classmethod
    def internal_shape(cls, options: GnssOptions) -> Any:
        fields: dict[str, tuple[int, ...]] = {"east_north_up": (3,)}
        if options.publish_velocity:
            fields["velocity"] = (3,)
        return fields | ({"satellites": (), "error_growth": (3,)} if options.occlusion else {})

    def build(self) -> None:
        headings = np.radians([options.heading_deg for options in self.options])
        self._cosines, self._sines = np.cos(headings), np.sin(headings)
        self._origins = np.array(
            [(*np.radians([options.latitude_deg, options.longitude_deg]), options.altitude) for options in self.options]
        )
        self._query = _ArrayQuery(self) if self.options[0].occlusion else None

    def skips(self, stage: str) -> bool:
        return stage == "readout" and self._query is None

    def measure(self, state: State, out: Any) -> None:
        out = out.numpy()
        out.east_north_up[...] = self._turned(state.mounts[..., POSITION:ORIENTATION], 1)
        if self.options[0].publish_velocity:
            out.velocity[...] = self._turned(state.mounts[..., LINEAR_VELOCITY:ANGULAR_VELOCITY], 1)
        if self._query:
            out.satellites[...], out.error_growth[...] = self._survey_sky(self._query, state)

    def _turned(self, vectors: Array, sense: int) -> Array:
        """(..., sensors, 3), from the world's axes to east, north and up or, with a `sense` of -1, back."""
        (x, y, z), sines = np.moveaxis(vectors, -1, 0), sense * self._sines
        return np.stack([self._cosines * x - sines * y, sines * x + self._cosines * y, z], axis=-1)

    def _survey_sky(self, query: SceneQuery, state: State) -> tuple[Array, Array]:
        """How many satellites each antenna sees, and its errors over those under the open sky; +inf with no fix."""
        seconds, most = state.time_ns / 1e9, max(options.satellites for options in self.options)
        local, is_up = np.zeros((len(self.options), most, 3)), np.zeros((len(self.options), most), bool)
        local[..., 2] = 1
        for sensor, (options, (latitude, longitude, _)) in enumerate(zip(self.options, self._origins, strict=True)):
            own = local[sensor, : options.satellites]
            own[...] = satellite_directions(options.satellites, seconds, latitude, longitude)
            is_up[sensor, : options.satellites] = own[:, 2] > math.sin(math.radians(options.elevation_mask_deg))
        in_world = self._turned(local.swapaxes(0, 1), -1).swapaxes(0, 1)
        mounts_to_world = rotation_matrices(state.mounts[..., ORIENTATION:LINEAR_VELOCITY])
        hits = query.cast_rays(state, np.einsum("esji,srj->esri", mounts_to_world, in_world))
        is_seen = is_up & (hits.distance == math.inf)
        seen, open_sky = dilutions(local, is_seen), dilutions(local, is_up)
        has_fix = np.linalg.norm(seen, axis=-1, keepdims=True) < _WORST_DILUTION
        return is_seen.sum(axis=-1), np.divide(seen, open_sky, out=np.full_like(seen, math.inf), where=has_fix)

    def readout(self, state: State, value: Any) -> None:
        if self._query is None:
            return self.errors.apply(state, value)
        value = value.numpy()
        is_lost = np.isinf(value.error_growth)
        self.errors.apply(state, value, np.where(is_lost, 1.0, value.error_growth))
        for name in self.error_sections.keys() & vars(value).keys():
            getattr(value, name)[is_lost] = math.nan

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        out = out.numpy()
        _to_geodetic(out.east_north_up, self._origins, out.latitude_deg, out.longitude_deg, out.altitude)

    @classmethod
    def topics(cls, options: GnssOptions) -> dict[str, str]:
        velocity = {"fix_velocity": "geometry_msgs/msg/TwistWithCovarianceStamped"} if options.publish_velocity else {}
        return {"fix": "sensor_msgs/msg/NavSatFix"} | velocity

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes | None:
        has_fix = bool(np.isfinite(sample.data.east_north_up).all())
        covariance = self._covariance("east_north_up" if output == "fix" else "velocity", sample, has_fix)
        if output == "fix_velocity":
            whole = np.diag([*covariance.diagonal(), -1, 0, 0])  # the -1 says that there is no angular velocity
            values = [*sample.data.velocity.tolist(), 0, 0, 0, *whole.ravel().tolist()]
            return flat.stamped_doubles(sample.stamp_ns, sample.frame_id, values) if has_fix else None
        status = _FIX if has_fix else _NO_FIX
        return messages.build(
            "sensor_msgs/msg/NavSatFix",
            header=sample.header(),
            status=messages.build("sensor_msgs/msg/NavSatStatus", status=status, service=_SERVICE_GPS),
            latitude=float(sample.data.latitude_deg),
            longitude=float(sample.data.longitude_deg),
            altitude=float(sample.data.altitude),
            position_covariance=covariance,
            position_covariance_type=_COVARIANCE_DIAGONAL if covariance.any() else _COVARIANCE_UNKNOWN,
        )

    def _covariance(self, field: str, sample: Outgoing, has_fix: bool) -> Array:
        """As a receiver's, it allows for the error that wanders, which is most of it."""
        if sample.is_truth or not has_fix:
            return np.zeros((3, 3))
        errors = sample.options.velocity if field == "velocity" else sample.options
        covariance = self.errors.covariance(field, sample.options) + np.eye(3) * np.square(errors.bias_instability)
        if not sample.options.occlusion:
            return covariance
        rounding = np.eye(3) * np.square(errors.quantization) / 12
        return rounding + (covariance - rounding) * np.square(sample.data.error_growth)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        return markers.spheres((0, 0, 0), 0.03, markers.BLUE)


@kernel
def _normal_radius(latitude: float) -> float:
    return _EQUATORIAL_RADIUS / math.sqrt(1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)


@kernel
def _to_geodetic(local: Array, origins: Array, latitudes_deg: Array, longitudes_deg: Array, altitudes: Array) -> None:
    for env in range(local.shape[0]):
        for sensor in range(local.shape[1]):
            east, north, up = local[env, sensor]
            latitude, longitude, altitude = origins[sensor]
            # Earth-centred, with `outward` in the plane of the origin's meridian.
            sine, cosine, radius = math.sin(latitude), math.cos(latitude), _normal_radius(latitude)
            outward = (radius + altitude + up) * cosine - north * sine
            polar = (radius * (1 - _ECCENTRICITY_SQUARED) + altitude + up) * sine + north * cosine
            from_axis = math.hypot(outward, east)
            for _ in range(8):  # each pass gains two digits
                radius = _normal_radius(latitude)
                latitude = math.atan2(polar + _ECCENTRICITY_SQUARED * radius * math.sin(latitude), from_axis)
            along_normal = from_axis * math.cos(latitude) + polar * math.sin(latitude)
            latitudes_deg[env, sensor] = math.degrees(latitude)
            longitudes_deg[env, sensor] = (math.degrees(longitude + math.atan2(east, outward)) + 180) % 360 - 180
            altitudes[env, sensor] = along_normal - _EQUATORIAL_RADIUS**2 / _normal_radius(latitude)
