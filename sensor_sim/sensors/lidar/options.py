"""A LiDAR's keys."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pydantic
from pydantic import Field

from sensor_sim.plugin import ExistingFile, NonNegative, OneOrMany, Probability, SensorOptions
from sensor_sim.plugin.kernels import GeomSet
from sensor_sim.sensors.labels import Level
from sensor_sim.sensors.lidar.calibration import read_beam_table
from sensor_sim.sensors.lidar.layouts import MOST_RINGS, Layout
from sensor_sim.sensors.lidar.patterns import PatternOptions, scan_shape
from sensor_sim.sensors.lidar.pulse import Returns

Reach = Annotated[float, Field(ge=1e-3, le=1e6)]
_LONGEST_TIMED_SWEEP = 2**32 / 1e9  # s, where a point's time is 32 bits of nanoseconds
_SCAN_KEYS = ("middle_ring_scan", "scan_order", "scan_intensities")


class LidarOptions(SensorOptions, PatternOptions):
    """The error keys are in metres of range, and move each point along its ray."""

    live_keys: ClassVar[frozenset[str]] = frozenset({"dropout_probability", "range_at_10_percent"})

    calibration_file: ExistingFile | None = None
    """Ouster's metadata (JSON) or Velodyne's calibration (YAML). It gives the beams' angles and offsets, and Ouster's
    also the columns and the rate. Keys that you give come before it, and it comes before a preset."""
    min_range: NonNegative = 0.0
    """What is nearer blocks the ray and gives no point [m]."""
    max_range: Reach = 100.0
    """What is further gives no point [m]."""
    rolling: bool = True
    """Fire the columns one after another across the period, while the sensor and the scene move; else all at once."""
    stamp: Literal["start", "end"] = "start"
    """Which end of a rolling sweep the cloud is stamped with. From the end, the points' times are negative."""
    layout: Layout = "velodyne"
    """Whose driver's fields the cloud has."""
    organized: bool | None = None
    """Keep a point, NaN if need be, for every ray. Default true for the `ouster` layout, else false."""
    destagger: bool = True
    """In an organised `ouster` cloud of a full turn, shift each row so that a column looks one way."""
    custom_message: bool = False
    """Also publish each scan as Livox's CustomMsg, on `custom`."""
    middle_ring_scan: bool = False
    """With several rings, also publish ring `rings // 2` as a LaserScan, as Gazebo's bridge does."""
    scan_order: Literal["angle", "time"] = "angle"
    """A `clockwise` LaserScan's rays: by rising angle, as from real drivers, or in the order in which they fire."""
    scan_intensities: bool = True
    """Whether a LaserScan has intensities."""
    no_echo: Literal["infinity", "not_a_number", "zero"] = "infinity"
    """What a LaserScan has for a ray with no range. With `zero`, clouds too keep that ray, as a point at range 0."""
    dropout_probability: Probability = 0.0
    """The chance that one ray's echo is lost."""
    range_at_10_percent: Reach | None = None
    """How far a 10% reflective surface is seen, square on [m]. Weaker echoes are lost; by default none are."""
    beam_divergence: Annotated[float, Field(ge=0, le=0.2)] = 0.0
    """The whole angle by which a beam widens [rad], often 0.003. A beam that meets an edge then has several echoes."""
    echo_separation: NonNegative = 1.0
    """With `beam_divergence`: echoes that are closer together merge into one, which lies between the surfaces [m]."""
    returns: Returns = "strongest"
    """Which of a beam's echoes is reported. `dual` gives the strongest, and the last or else the next strongest."""
    texel_intensity: bool = False
    """Let intensity follow each texel of a texture, so that lane paint shows. Otherwise it follows the mean."""
    geometry: GeomSet = "visual"
    """Which of the model's geoms the rays hit."""
    ignore_links: OneOrMany[str] = ()
    """Links that the rays pass through."""
    labels: bool = False
    """Give each point the id of what it lies on, in the cloud's field `label`. The topic `labels` names the ids."""
    segmentation_level: Level = "entity"
    """What gets an id of its own, with `labels`. At the same level a camera has the same ids."""
    points_frame: Literal["sensor", "world", "none"] = "sensor"
    """The frame of `data.points` in Python, or `none` for distances only. The cloud is always in the sensor's."""

    @property
    def has_even_rings(self) -> bool:
        """Whether a ring fits a LaserScan."""
        return self.pattern == "spherical" and np.allclose(np.diff(np.sort(self.azimuth_angles_deg), 2), 0, atol=1e-4)

    def idle_keys(self) -> dict[str, str]:
        reason = "only a spherical pattern with evenly spaced columns has a LaserScan"
        idle = {} if self.clockwise else {"scan_order": "both orders are the same unless it is `clockwise`"}
        idle = idle if self.has_even_rings else dict.fromkeys(_SCAN_KEYS, reason)
        if not self.beam_divergence:
            idle["echo_separation"] = "`beam_divergence` is 0"
        if self.layout != "ouster":
            idle["destagger"] = "`layout` is not ouster"
        return super().idle_keys() | idle | ({} if self.labels else {"segmentation_level": "`labels` is false"})

    @pydantic.model_validator(mode="before")
    @classmethod
    def _load_calibration(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("calibration_file") is None:
            return values
        try:
            path = pydantic.TypeAdapter(ExistingFile).validate_python(values["calibration_file"])
        except pydantic.ValidationError:
            return values  # The field's own check reports it.
        table = read_beam_table(path)
        if (rings := values.get("rings")) not in (None, count := len(table["elevation_angles_deg"])):
            raise ValueError(f"rings is {rings!r}, but {path} has {count} beams")
        return table | {key: value for key, value in values.items() if key != "rings"}

    @pydantic.model_validator(mode="after")
    def _check_lidar(self) -> Self:
        if self.min_range >= self.max_range:
            raise ValueError(f"min_range is {self.min_range}: it must be below max_range, {self.max_range}")
        if self.stamp == "end" and (not self.rolling or self.rate == 0):
            raise ValueError("stamp: end does nothing unless the scan is rolling and has a rate")
        if self.stamp == "end" and self.layout == "ouster":
            raise ValueError("stamp: end needs negative times, which the ouster layout lacks: use velodyne or livox")
        is_slow = self.rolling and self.rate and self.rate < 1 / _LONGEST_TIMED_SWEEP
        if is_slow and (self.layout == "ouster" or self.custom_message):
            whose = "the ouster layout's" if self.layout == "ouster" else "a CustomMsg's"
            raise ValueError(f"rate is {self.rate}: {whose} times end at {_LONGEST_TIMED_SWEEP:.2f} s")
        if self.custom_message and scan_shape(self)[0] > MOST_RINGS["livox"]:
            raise ValueError(f"a CustomMsg can number {MOST_RINGS['livox']} rings, not {scan_shape(self)[0]}")
        if (rings := scan_shape(self)[0]) > MOST_RINGS[self.layout]:
            raise ValueError(f"the {self.layout} layout can number {MOST_RINGS[self.layout]} rings, not {rings}")
        return self
