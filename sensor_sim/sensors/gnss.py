"""A satellite receiver's position fix."""

import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from sensor_sim import messages
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import markers
from sensor_sim.plugin import Branch, Change, Outgoing, SensorModel, SensorOptions, State

_EQUATORIAL_RADIUS = 6_378_137.0  # WGS 84
_ECCENTRICITY_SQUARED = (2 - 1 / 298.257223563) / 298.257223563
_SERVICE_GPS, _COVARIANCE_UNKNOWN, _COVARIANCE_DIAGONAL = 1, 0, 2


class GnssOptions(SensorOptions):
    """The error keys are in metres east, north and up."""

    latitude_deg: Annotated[float, Field(ge=-90, le=90)] = 0.0
    """Of the world's origin [°]."""
    longitude_deg: Annotated[float, Field(ge=-180, le=180)] = 0.0
    """Of the world's origin [°]."""
    altitude: Annotated[float, Field(ge=-1e5, le=1e8)] = 0.0
    """Of the world's origin, above the WGS 84 ellipsoid [m]."""
    heading_deg: float = 0.0
    """From east to the world's x axis, anticlockwise [°]."""


class Gnss(SensorModel[GnssOptions], name="gnss"):
    """The antenna's place on the WGS 84 ellipsoid. The world's xy plane is tangent to it at the origin."""

    dtype = torch.float64
    concerns = Change.POSE
    checks_every_capture = False

    @classmethod
    def shape(cls, options: GnssOptions) -> Any:
        return {"latitude_deg": (), "longitude_deg": (), "altitude": (), "east_north_up": (3,)}

    @classmethod
    def internal_shape(cls, options: GnssOptions) -> Any:
        return {"east_north_up": (3,)}

    def build(self) -> None:
        headings = np.radians([options.heading_deg for options in self.options])
        self._cosines, self._sines = np.cos(headings), np.sin(headings)
        self._origins = np.array(
            [(*np.radians([options.latitude_deg, options.longitude_deg]), options.altitude) for options in self.options]
        )

    def measure(self, state: State, out: Any) -> None:
        (x, y, z), local = np.moveaxis(state.mounts[..., :3], -1, 0), out.numpy().east_north_up
        local[..., 0], local[..., 1] = self._cosines * x - self._sines * y, self._sines * x + self._cosines * y
        local[..., 2] = z

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        out = out.numpy()
        _to_geodetic(out.east_north_up, self._origins, out.latitude_deg, out.longitude_deg, out.altitude)

    @classmethod
    def topics(cls, options: GnssOptions) -> dict[str, str]:
        return {"fix": "sensor_msgs/msg/NavSatFix"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        covariance = self.errors.covariance("east_north_up", sample.options) * (not sample.is_truth)
        return messages.build(
            "sensor_msgs/msg/NavSatFix",
            header=sample.header(),
            status=messages.build("sensor_msgs/msg/NavSatStatus", service=_SERVICE_GPS),
            latitude=float(sample.data.latitude_deg),
            longitude=float(sample.data.longitude_deg),
            altitude=float(sample.data.altitude),
            position_covariance=covariance,
            position_covariance_type=_COVARIANCE_DIAGONAL if covariance.any() else _COVARIANCE_UNKNOWN,
        )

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
