"""A LiDAR: ranges along a pattern of rays, each cast at its own time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.tensors import torch
from sensor_sim.messages import markers
from sensor_sim.plugin import Branch, Change, ConfigError, Outgoing, SensorModel, State
from sensor_sim.plugin.kernels import RayContext, range_finder_sight
from sensor_sim.sensors.labels import make_labels
from sensor_sim.sensors.lidar.cpu_scanner import CpuScanner
from sensor_sim.sensors.lidar.echoes import Losses
from sensor_sim.sensors.lidar.gpu_scanner import GpuScanner
from sensor_sim.sensors.lidar.intensity import reflectivities
from sensor_sim.sensors.lidar.layouts import POINT_TYPES, scan_cloud
from sensor_sim.sensors.lidar.options import LidarOptions
from sensor_sim.sensors.lidar.patterns import Pattern, column_azimuths, make_pattern, scan_shape
from sensor_sim.sensors.lidar.pieces import SweepPieces
from sensor_sim.sensors.lidar.scanner import Scanner, Setup
from sensor_sim.sensors.lidar.sweep import Beams

_PATTERN_BYTES_A_RAY, _FRAME_BYTES = 96, 96  # while a pattern is being made; for each column's pose
_MARKER_POINTS, _MARKER_RAYS = 2000, 64
_RAY_COLOR = (1.0, 0.15, 0.15, 0.3)


class Lidar(SensorModel[LidarOptions], name="lidar"):
    """A range is +inf with no echo and -inf where something is too near; the point of either is NaN."""

    dtype = {"labels": np.int32}  # noqa: RUF012
    error_sections = {"ranges": ""}  # noqa: RUF012
    default_rate = 10.0
    threaded = True
    skippable = True
    concerns = Change.POSE
    checks_every_capture = False
    uses_numpy = True

    @classmethod
    def internal_shape(cls, options: LidarOptions) -> dict[str, tuple[int, ...]]:
        rays = scan_shape(options)
        shapes = {"ranges": rays, "intensities": rays, "times": rays[1:]} | ({"labels": rays} if options.labels else {})
        return shapes | ({"directions": (*rays, 3)} if options.pattern == "non_repeating" else {})

    @classmethod
    def shape(cls, options: LidarOptions) -> dict[str, tuple[int, ...]]:
        points = {} if options.points_frame == "none" else {"points": (*scan_shape(options), 3)}
        return cls.internal_shape(options) | points

    @classmethod
    def working_bytes(cls, options: LidarOptions, n_envs: int) -> int:
        rings, columns = scan_shape(options)
        cloud_and_payload = 2 * POINT_TYPES[options.layout].itemsize
        return rings * columns * (_PATTERN_BYTES_A_RAY + cloud_and_payload) + n_envs * columns * _FRAME_BYTES

    @classmethod
    def span(cls, options: LidarOptions, period: float) -> float:
        return period if options.rolling else 0.0

    @classmethod
    def stamps_at_end(cls, options: LidarOptions) -> bool:
        return options.stamp == "end"

    @classmethod
    def suits_gpu(cls, options: LidarOptions) -> bool:
        return True

    def build(self) -> None:
        self._reflectivities = reflectivities(self.world.blueprint)
        self._labels = [make_labels(self.world, each.segmentation_level) for each in self.options if each.labels]
        self.reconfigure()

    def label_names(self, sensor: str) -> list[str]:
        """What each id in a LiDAR's `labels` stands for."""
        return list(self._labels[self.names.index(sensor)].names) if self._labels else []

    def reconfigure(self) -> None:
        scanners, context = [], self.context(RayContext)
        self._patterns = [make_pattern(options) for options in self.options]
        for sensor, (name, options) in enumerate(zip(self.names, self.options, strict=True)):
            try:
                make = functools.partial(self._make_scanner, sensor, options, context)
                scanners.append(context.prepared(name, options.ignore_links, make))
            except ConfigError as error:
                raise ConfigError(f"sensors.{name}.{error}") from None
        self._scanners = scanners

    def _make_scanner(self, sensor: int, options: LidarOptions, context: RayContext) -> Scanner:
        body, geometry = int(self.bodies[sensor]), context.geometry(options.geometry)
        ids = self._labels[sensor].ids if self._labels else np.empty(0, np.int32)
        beams = Beams(self._patterns[sensor], self._reflectivities, ids, options.min_range, options.max_range)
        sight = range_finder_sight(body, options.mount(), beams.pattern.directions.reshape(-1, 3), options.min_range)
        far = 0.0 if options.pattern == "grid" else options.max_range  # its middle ray says nothing of the others
        hidden = context.hidden(self.names[sensor], geometry, [sight], options.ignore_links, far)
        setup = Setup(sensor, body, options.mount(), beams, geometry, hidden)
        return GpuScanner(setup, self.gpu) if self.gpu else CpuScanner(setup, self.workers)

    def measure(self, state: State, out: Any) -> None:
        pieces = SweepPieces(state, self.world)
        # With no labels, any array of their type and shape lets the same compiled kernel serve.
        labels = out.labels if self._labels else out.ranges.view(torch.int32 if self.gpu else np.int32)

        def scan(sensor: int) -> None:
            options, scanner = self.options[sensor], self._scanners[sensor]()
            if options.pattern == "non_repeating":
                scanner.aim(make_pattern(options, (state.time_ns - self.world.start_ns) / 1e9 / self.period))
                out.directions[:, sensor] = self._placed(scanner.pattern.directions)
            out.times[:, sensor] = self._placed(scanner.pattern.phases * (state.span_ns / 1e9))
            scanner.scan(pieces.of(scanner.pattern.phases), out.ranges, out.intensities, labels)

        self._for_wanted(state, scan)

    def _placed(self, array: Any) -> Any:
        return torch.as_tensor(array, device=self.gpu.device) if self.gpu else array

    def _for_wanted(self, state: State, function: Callable[[int], None]) -> None:
        sensors = [sensor for sensor in range(len(self.options)) if not state.wanted or state.wanted[sensor]]
        state.parallel(lambda index: function(sensors[index]), len(sensors))

    def skips(self, stage: str) -> bool:
        loses_echoes = any(options.dropout_probability or options.range_at_10_percent for options in self.options)
        return stage == "readout" and not loses_echoes

    def readout(self, state: State, value: Any) -> None:
        super().readout(state, value)
        seeds = state.random.seeds("dropout")

        def lose(sensor: int) -> None:
            options = self.options[sensor]
            weakest = 10 / options.range_at_10_percent**2 if options.range_at_10_percent else 0.0
            losses = Losses(options.min_range, options.max_range, weakest, options.dropout_probability)
            self._scanners[sensor]().lose_echoes(losses, seeds, value.ranges, value.intensities)
            if self._labels:
                value.labels[:, sensor] *= abs(value.ranges[:, sensor]) < np.inf

        self._for_wanted(state, lose)

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        def fill(sensor: int) -> None:
            self._scanners[sensor]().fill_points(self.options[sensor].points_frame == "world", out.ranges, out.points)

        if hasattr(out, "points"):
            self._for_wanted(state, fill)

    def ray_directions(self, sensor_index: int, fields: Any) -> Any:
        return fields.get("directions", self._patterns[sensor_index].directions)

    def _pattern(self, sample: Outgoing) -> Pattern:
        pattern = self._patterns[sample.sensor_index]
        return pattern._replace(directions=getattr(sample.data, "directions", pattern.directions))

    @classmethod
    def topics(cls, options: LidarOptions) -> dict[str, str]:
        has_scan = options.has_even_rings and (scan_shape(options)[0] == 1 or options.middle_ring_scan)
        return {"points": "sensor_msgs/msg/PointCloud2"} | ({"scan": "sensor_msgs/msg/LaserScan"} if has_scan else {})

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        options, scan, pattern = sample.options, sample.data, self._pattern(sample)
        times = pattern.phases * (sample.span_ns / 1e9)
        before_stamp_ns = sample.span_ns if options.stamp == "end" else 0
        if output == "points":
            organized = options.layout == "ouster" if options.organized is None else options.organized
            times -= before_stamp_ns / 1e9
            rays = scan.ranges, scan.intensities, times, getattr(scan, "labels", None)
            return scan_cloud(sample.header(), options.layout, organized, pattern, *rays)
        # The drivers of clockwise scanners turn the rays round, and leave the stamp and `time_increment` as they are.
        order = slice(None, None, -1 if options.clockwise and options.scan_order == "angle" else 1)
        azimuths, steps = np.radians(column_azimuths(options))[order], max(1, len(times) - 1)
        ring = len(scan.ranges) // 2
        in_plane = math.cos(math.asin(pattern.directions[ring, 0, 2]))  # a LaserScan cannot say that its ring is a cone
        return messages.build(
            "sensor_msgs/msg/LaserScan",
            header=messages.header(sample.stamp_ns - before_stamp_ns, sample.frame_id),  # when the first ray fired
            angle_min=azimuths[0],
            angle_max=azimuths[-1],
            angle_increment=(azimuths[-1] - azimuths[0]) / steps,
            time_increment=times[-1] / steps,
            scan_time=self.period if options.rate != 0 else 0.0,
            range_min=in_plane * options.min_range,
            range_max=in_plane * options.max_range,
            ranges=in_plane * scan.ranges[ring, order],
            intensities=np.ascontiguousarray(scan.intensities[ring, order]),
        )

    def latched(self, sensor_index: int) -> dict[str, messages.Message]:
        return {"labels": self._labels[sensor_index].message()} if self._labels else {}

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """A thinned scan, and a few of its rays."""
        ranges, pattern = sample.data.ranges, self._pattern(sample)
        echoes = np.flatnonzero(np.isfinite(ranges))
        rays = np.unravel_index(echoes[:: len(echoes) // _MARKER_POINTS | 1], ranges.shape)
        starts = pattern.origins[rays] if len(pattern.origins) else np.zeros((len(rays[0]), 3))
        ends, stride = starts + ranges[rays][:, None] * pattern.directions[rays], len(starts) // _MARKER_RAYS | 1
        lines = markers.lines(starts[::stride], ends[::stride], 0.003, _RAY_COLOR)
        return markers.frame() + markers.points(ends, 0.02, markers.RED) + lines
