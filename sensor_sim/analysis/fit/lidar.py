"""A LiDAR's keys, from its LaserScans or its clouds."""

import math

import numpy as np

from sensor_sim.analysis.fit.beams import Sweep, beam_table, fit_non_repeating, fit_spinning, is_spinning
from sensor_sim.analysis.fit.findings import Excerpts, Findings
from sensor_sim.analysis.fit.ranges import RangeFit
from sensor_sim.analysis.fit.scans import read_echoes
from sensor_sim.base.errors import ConfigError
from sensor_sim.messages import Message

_LAYOUTS = {"ouster": {"t", "ring", "range"}, "livox": {"tag", "line"}, "velodyne": {"ring", "intensity"}}
_LEAST_DUAL_SHARE = 0.005
_LONGEST_SWEEP = 2.0  # Points' times that span more seconds than this are in a unit that we do not know.


class LidarFit:
    def __init__(self, first: Message) -> None:
        """Raises ConfigError if the messages can be no LiDAR's."""
        self._first, self._is_scan = first, hasattr(first, "ranges")
        self.excerpts = Excerpts(4, 64 if self._is_scan else 8)
        self._fields = {field.name for field in getattr(first, "fields", ())}
        if hasattr(first, "fields") and (not {"x", "y", "z"} <= self._fields or self._fields & {"rgb", "rgba"}):
            raise ConfigError("its points are not a LiDAR's, nor in the frame of a depth image")
        self._ranges = RangeFit()
        self._sweeps: list[Sweep] = []
        self._ticks: list[float] = []
        self._shapes: list[tuple[int, int] | None] = []
        self._second_shares: list[float] = []
        self._is_destaggered = False
        self._is_rolling: bool | None = None

    def add(self, number: int, message: Message) -> None:
        try:
            echoes = read_echoes(message)
        except (ValueError, TypeError, IndexError):  # Its bytes are not what its fields and sizes say.
            return
        self._shapes.append(echoes.shape)
        if len(echoes.ranges) < 2:
            return
        self._ranges.add(number, echoes)
        if self._is_scan:
            return
        if not self._sweeps and echoes.times is not None and np.abs(echoes.times).max() < _LONGEST_SWEEP:
            self._is_rolling = bool(np.ptp(echoes.times))
        if not self._sweeps and echoes.times is not None and echoes.columns is not None:
            self._is_destaggered = len(np.unique(echoes.columns + 1j * echoes.times)) > len(np.unique(echoes.columns))
        self._sweeps.append(Sweep.of(echoes, bool(self._is_rolling)))
        self._second_shares.append(echoes.second_share)
        if self._is_rolling and echoes.times is not None and (ticks := np.diff(echoes.times)).max() > 0:
            least = np.quantile(ticks[ticks > 0], 0.25)
            self._ticks.append(float(ticks[np.abs(ticks / least - 1) < 0.5].mean()))

    def fit(self, found: Findings) -> None:
        """Raises ConfigError if the scans show no pattern."""
        if self._is_scan:
            self._fit_scan(found)
            self._ranges.fit_noise(found)
        else:
            self._fit_cloud(found)
            self._ranges.fit_noise(found)
            self._ranges.fit_limits(found)
        found.untold["dropout_probability, range_at_10_percent"] = "a lost echo looks like a ray that met nothing"

    def _fit_scan(self, found: Findings) -> None:
        scan, source = self._first, "from the LaserScan"
        counts = [shape[1] for shape in self._shapes if shape]
        count, step = len(scan.ranges), math.degrees(scan.angle_increment)
        if count < 2 or not 0 < abs(step) * (count - 2) < 360 or not math.isfinite(scan.angle_min):
            raise ConfigError(f"its first scan has {count} rays that are {step:g}° apart")
        found.state("rings", 1, source)
        if len(set(counts)) > 1:
            found.remarks.append(f"Its scans have {min(counts)} to {max(counts)} rays. The first has set the keys.")
        found.state("columns", count, source)
        first, swept = math.degrees(scan.angle_min), min(abs(step) * (count - 1), 360)
        swept = 360 if swept + abs(step) > 360 - abs(step) / 2 else round(swept, 4)
        low = round(first if step > 0 else first - swept, 4)
        low -= (
            360 * math.ceil((low + swept - 360) / 360)
            if low + swept > 360
            else 360 * math.floor((low + 360) / 360) * (low < -360)
        )
        found.state("azimuth_deg", [low, low + swept], source)
        if step < 0:
            found.state("clockwise", True, "its angles fall")
            found.state("scan_order", "time", "its angles fall")
        else:
            found.untold["clockwise"] = "drivers list the rays by rising angle, whichever way the head spins"
        found.state("rolling", bool(scan.time_increment), "by its time_increment")
        if 0 <= scan.range_min < scan.range_max <= 1e6:
            found.state("min_range", round(float(scan.range_min), 5), source)
            found.state("max_range", round(float(scan.range_max), 5), source)
        else:
            found.untold["min_range, max_range"] = f"the scans give {scan.range_min:g} and {scan.range_max:g}"

    def _fit_cloud(self, found: Findings) -> None:
        if not self._sweeps:
            raise ConfigError("its clouds have no points that can be read")
        table = beam_table(self._sweeps)
        layout = next((name for name, fields in _LAYOUTS.items() if fields <= self._fields), None)
        layout = layout if self._fields else "livox"
        spins = is_spinning(table, layout == "livox")
        if not spins and layout != "livox":
            raise ConfigError(
                "its points lie on no rings, as in a map or in a cloud that was deskewed, moved or merged"
            )
        if layout:
            found.state("layout", layout, f"its fields are {', '.join(sorted(self._fields)) or 'those of CustomMsg'}")
        else:
            found.untold["layout"] = f"no simulated layout has the fields {', '.join(sorted(self._fields))}"
        shapes = [shape for shape in self._shapes if shape]
        shape = sorted(shapes)[len(shapes) // 2] if shapes else None
        found.state("organized", bool(shape), "by the cloud's size")
        if self._is_rolling is None:
            found.untold["rolling, stamp"] = "its points have no times that can be read"
        else:
            found.state("rolling", self._is_rolling, "by its points' times")
        if self._is_rolling and layout != "ouster" and np.median([sum(sweep.ends) for sweep in self._sweeps]) < 0:
            found.state("stamp", "end", "its points' times are negative")
        if (share := float(np.mean(self._second_shares))) > _LEAST_DUAL_SHARE:
            found.state("returns", "dual", f"{share:.1%} of its rays have two points")
        if spins:
            fit_spinning(found, self._sweeps, table, shape)
            if layout == "ouster" and shape and self._is_rolling and "azimuth_offsets_deg" in found.told:
                found.state("destagger", self._is_destaggered, "by whether a column's points have different times")
        else:
            fit_non_repeating(found, self._sweeps, self._ticks)


def sweep_time(found: Findings) -> float:
    """How long after its stamp a simulated scan with these keys ends [s]."""
    is_over_at_stamp = not found.value("rolling", True) or found.value("stamp") == "end"
    return 0.0 if is_over_at_stamp else 1 / found.value("rate", 10.0)
