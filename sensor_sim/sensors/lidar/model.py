"""A LiDAR: ranges along a pattern of rays, each cast at its own time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.tensors import torch
from sensor_sim.messages import markers
from sensor_sim.plugin import Branch, Change, ConfigError, Outgoing, SensorModel, State, SurfaceKind
from sensor_sim.plugin.kernels import RayContext, range_finder_sight
from sensor_sim.sensors.labels import make_labels
from sensor_sim.sensors.lidar.air import describe_air
from sensor_sim.sensors.lidar.cpu_scanner import CpuScanner
from sensor_sim.sensors.lidar.echoes import Losses
from sensor_sim.sensors.lidar.gpu_scanner import GpuScanner
from sensor_sim.sensors.lidar.intensity import find_coatings
from sensor_sim.sensors.lidar.layouts import POINT_TYPES, CloudStyle, Scan, scan_cloud, scan_points
from sensor_sim.sensors.lidar.livox import CUSTOM_MESSAGE, custom_message
from sensor_sim.sensors.lidar.optics import BeamOptics, Echoes, beam_spread
from sensor_sim.sensors.lidar.options import LidarOptions
from sensor_sim.sensors.lidar.patterns import Pattern, by_ring, column_azimuths, column_shifts, make_pattern, scan_shape
from sensor_sim.sensors.lidar.pieces import SweepPieces
from sensor_sim.sensors.lidar.pulse import RETURNS, Receiver
from sensor_sim.sensors.lidar.scanner import Scanner, Setup
from sensor_sim.sensors.lidar.sweep import Beams

_PATTERN_BYTES_A_RAY, _FRAME_BYTES = 96, 96  # while a pattern is being made; for each column's pose
_MARKER_POINTS, _MARKER_RAYS = 2000, 64
_USUAL_RANGE_AT_10_PERCENT = 30.0  # m; it decides which echoes of fog and rain a LiDAR that gives none sees
_SECOND = "second_"
_RAY_COLOR = (1.0, 0.15, 0.15, 0.3)


class Lidar(SensorModel[LidarOptions], name="lidar"):
    """A range is +inf with no echo and -inf where something is too near; the point of either is NaN."""

    dtype = {"labels": np.int32, "second_labels": np.int32}  # noqa: RUF012
    error_sections = {"ranges": "", "second_ranges": ""}  # noqa: RUF012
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
        if options.returns == "dual":
            shapes |= {_SECOND + name: shape for name, shape in shapes.items() if name != "times"}
        return shapes | ({"directions": (*rays, 3)} if options.pattern == "non_repeating" else {})

    @classmethod
    def shape(cls, options: LidarOptions) -> dict[str, tuple[int, ...]]:
        points = {f"{echo}points": (*scan_shape(options), 3) for echo in _echo_prefixes(options)}
        return cls.internal_shape(options) | ({} if options.points_frame == "none" else points)

    @classmethod
    def working_bytes(cls, options: LidarOptions, n_envs: int) -> int:
        rings, columns = scan_shape(options)
        cloud_and_payload = 2 * POINT_TYPES[options.layout].itemsize * len(_echo_prefixes(options))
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
        blueprint, self._prefixes = self.world.blueprint, _echo_prefixes(self.options[0])
        is_smooth = np.isin(blueprint.surfaces.kind, (SurfaceKind.GLASS, SurfaceKind.MIRROR))
        self._world_has_optics = bool(is_smooth.any() or blueprint.weather.extinction)
        self._coatings = functools.cache(functools.partial(find_coatings, blueprint))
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
        coatings = self._coatings(geometry, options.texel_intensity)
        ids = self._labels[sensor].ids if self._labels else np.empty(0, np.int32)
        beams = Beams(self._patterns[sensor], coatings, ids, options.min_range, options.max_range)
        sight = range_finder_sight(body, options.mount(), beams.pattern.directions.reshape(-1, 3), options.min_range)
        far = 0.0 if options.pattern == "grid" else options.max_range  # its middle ray says nothing of the others
        hidden = context.hidden(self.names[sensor], geometry, [sight], options.ignore_links, far)
        setup = Setup(sensor, body, options.mount(), beams, geometry, hidden, self._optics(options))
        return GpuScanner(setup, self.gpu) if self.gpu else CpuScanner(setup, self.workers)

    def _optics(self, options: LidarOptions) -> BeamOptics | None:
        if not (self._world_has_optics or options.beam_divergence):
            return None
        separation = options.echo_separation if options.beam_divergence else 0.0
        receiver = Receiver(RETURNS.index(options.returns), separation, _weakest(options), options.max_range)
        weakest = _weakest(options) or 10 / _USUAL_RANGE_AT_10_PERCENT**2
        air = describe_air(self.world.blueprint.weather, options.min_range, weakest, options.beam_divergence)
        return BeamOptics(beam_spread(options.beam_divergence), receiver, air)

    def _echoes(self, values: Any, prefix: str) -> Echoes:
        ranges = getattr(values, f"{prefix}ranges")
        # With no labels, any array of their type and shape lets the same compiled kernel serve.
        labels = (
            getattr(values, f"{prefix}labels") if self._labels else ranges.view(torch.int32 if self.gpu else np.int32)
        )
        return Echoes(ranges, getattr(values, f"{prefix}intensities"), labels)

    def _clear_second(self, values: Any, where: Any) -> None:
        ranges, intensities, labels = self._echoes(values, _SECOND)
        labels[where], intensities[where] = 0, 0.0  # The labels come first, since they may be a view of the ranges.
        ranges[where] = math.inf

    def measure(self, state: State, out: Any) -> None:
        pieces, truth = SweepPieces(state, self.world), self._echoes(out, "")
        if _SECOND in self._prefixes:
            self._clear_second(out, ...)

        def scan(sensor: int) -> None:
            options, scanner = self.options[sensor], self._scanners[sensor]()
            if options.pattern == "non_repeating":
                scanner.aim(make_pattern(options, (state.time_ns - self.world.start_ns) / 1e9 / self.period))
                out.directions[:, sensor] = self._placed(scanner.pattern.directions)
            out.times[:, sensor] = self._placed(scanner.pattern.phases * (state.span_ns / 1e9))
            scanner.scan(pieces.of(scanner.pattern.phases), truth)

        self._for_wanted(state, scan)

    def disturb(self, state: State, value: Any) -> None:
        pieces, seeds = SweepPieces(state, self.world), state.random.seeds("air")
        first, second = self._echoes(value, ""), self._echoes(value, self._prefixes[-1])

        def apply(sensor: int) -> None:
            if (scanner := self._scanners[sensor]()).has_optics:
                scanner.apply_optics(pieces.of(scanner.pattern.phases), seeds, first, second)

        self._for_wanted(state, apply)

    def _placed(self, array: Any) -> Any:
        return torch.as_tensor(array, device=self.gpu.device) if self.gpu else array

    def _for_wanted(self, state: State, function: Callable[[int], None]) -> None:
        sensors = [sensor for sensor in range(len(self.options)) if not state.wanted or state.wanted[sensor]]
        state.parallel(lambda index: function(sensors[index]), len(sensors))

    def skips(self, stage: str) -> bool:
        if stage == "disturb":
            return not (self._world_has_optics or any(options.beam_divergence for options in self.options))
        loses_echoes = any(options.dropout_probability or options.range_at_10_percent for options in self.options)
        return stage == "readout" and not loses_echoes

    def readout(self, state: State, value: Any) -> None:
        super().readout(state, value)
        seeds = state.random.seeds("dropout")

        def lose(sensor: int) -> None:
            options = self.options[sensor]
            losses = Losses(options.min_range, options.max_range, _weakest(options), options.dropout_probability)
            for ranges, intensities, _ in (self._echoes(value, prefix) for prefix in self._prefixes):
                self._scanners[sensor]().lose_echoes(losses, seeds, ranges, intensities)

        self._for_wanted(state, lose)

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        def fill(sensor: int) -> None:
            for prefix in self._prefixes:
                ranges, points = getattr(out, f"{prefix}ranges"), getattr(out, f"{prefix}points")
                self._scanners[sensor]().fill_points(self.options[sensor].points_frame == "world", ranges, points)

        if _SECOND in self._prefixes:  # A ray that has been lost or blocked has no second echo either.
            self._clear_second(out, abs(out.ranges) == np.inf)
        if self._labels:  # Errors and faults may have taken a ray's point.
            for ranges, _, labels in (self._echoes(out, prefix) for prefix in self._prefixes):
                labels *= abs(ranges) < np.inf
        if hasattr(out, "points"):
            self._for_wanted(state, fill)

    def ray_directions(self, sensor_index: int, fields: Any) -> Any:
        return fields.get("directions", self._patterns[sensor_index].directions)

    def possible_directions(self, sensor_index: int) -> Any:
        options = self.options[sensor_index]
        if options.pattern == "non_repeating":  # Sooner or later it looks everywhere in its arc.
            azimuths = np.radians(np.linspace(*options.azimuth_deg, 36_001))
            return np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])
        return self._patterns[sensor_index].directions

    def _pattern(self, sample: Outgoing) -> Pattern:
        pattern = self._patterns[sample.sensor_index]
        return pattern._replace(directions=getattr(sample.data, "directions", pattern.directions))

    @classmethod
    def topics(cls, options: LidarOptions) -> dict[str, str]:
        has_scan = options.has_even_rings and (scan_shape(options)[0] == 1 or options.middle_ring_scan)
        outputs = {
            "points": "sensor_msgs/msg/PointCloud2",
            "points2": "sensor_msgs/msg/PointCloud2" if (options.returns, options.layout) == ("dual", "ouster") else "",
            "scan": "sensor_msgs/msg/LaserScan" if has_scan else "",
            "custom": CUSTOM_MESSAGE if options.custom_message else "",
        }
        return {output: message_type for output, message_type in outputs.items() if message_type}

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        options, scan, pattern = sample.options, sample.data, self._pattern(sample)
        times = pattern.phases * (sample.span_ns / 1e9)
        before_stamp_ns = sample.span_ns if options.stamp == "end" else 0
        scans = [Scan._make(getattr(scan, prefix + name, None) for name in Scan._fields) for prefix in self._prefixes]
        if options.no_echo == "zero":
            scans = [each._replace(ranges=_as_published(each.ranges, options)) for each in scans]
        if output == "custom":  # Its times cannot be negative, so it is stamped when the first ray fired.
            style = _cloud_style(options)._replace(layout="velodyne", organized=False)
            points, _ = scan_points(style, pattern, scans, times)
            return custom_message(sample.stamp_ns - before_stamp_ns, sample.frame_id, points)
        if output != "scan":
            if options.layout == "ouster":
                scans = [scans[output == "points2"]]
            return scan_cloud(sample.header(), _cloud_style(options), pattern, scans, times - before_stamp_ns / 1e9)
        # The drivers of clockwise scanners turn the rays round, and leave the stamp and `time_increment` as they are.
        order = slice(None, None, -1 if options.clockwise and options.scan_order == "angle" else 1)
        ring, steps = len(scan.ranges) // 2, max(1, len(times) - 1)
        azimuths = np.radians(column_azimuths(options) + by_ring(options, "azimuth_offsets_deg")[ring])[order]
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
            ranges=in_plane * _as_published(scan.ranges[ring, order], options),
            intensities=np.ascontiguousarray(scan.intensities[ring, order if options.scan_intensities else slice(0)]),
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


def _echo_prefixes(options: LidarOptions) -> tuple[str, ...]:
    """What the names of each echo's fields start with."""
    return ("", _SECOND) if options.returns == "dual" else ("",)


def _as_published(ranges: Any, options: LidarOptions) -> Any:
    if options.no_echo == "infinity":
        return ranges
    return np.where(np.isfinite(ranges), ranges, 0.0 if options.no_echo == "zero" else math.nan)


def _weakest(options: LidarOptions) -> float:
    return 10 / options.range_at_10_percent**2 if options.range_at_10_percent else 0.0


def _cloud_style(options: LidarOptions) -> CloudStyle:
    organized = options.layout == "ouster" if options.organized is None else options.organized
    shifts = column_shifts(options) * options.destagger if options.layout == "ouster" else np.empty(0, np.int64)
    return CloudStyle(options.layout, organized, shifts, math.hypot(*options.beam_origin_offset))
