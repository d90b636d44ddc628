"""Plots of small sensors against the time of delivery, so that a delay shifts a curve away from its truth."""

import collections
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sensor_sim.analysis.report.plots import VECTORS
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.viewing.browser.displays.display import Display, Easel
from sensor_sim.viewing.browser.displays.pads import PAD_READINGS
from sensor_sim.viewing.browser.inbox import Arrival
from sensor_sim.viewing.browser.source import OfferedTopic

WINDOW_NS = 4_000_000_000
_CELL_NS = 10_000_000  # Of the messages within one such time, the last is plotted.
_COLORS = ("#ff6b6b", "#51cf66", "#4dabf7", "#fcc419", "#cc5de8", "#22b8cf", "#ff922b", "#dee2e6")
_FINEST_LABEL = 0.002  # The axes' labels have three decimals.
_EARTH_RADIUS = 6_371_000.0  # m; taking the Earth for a sphere makes a distance wrong by under 0.6%.
_AXES = (
    {"size": 18, "space": 30, "gap": 0, "ticks": {"size": 4}},
    {"size": 40, "space": 22, "gap": 2, "ticks": {"size": 0}},
)

_Charts = dict[str, Callable[[Message], Any]]
"""By title, what reads a chart's one or several numbers."""


def _vector(field: str) -> Callable[[Message], Any]:
    return operator.attrgetter(*(f"{field}.{axis}" for axis in "xyz"))


def _pad_summary(message: Message) -> float:
    reading = PAD_READINGS[message.__msgtype__]
    return reading.summed_up(reading.values(message))


class _FixOffset:
    """East, north and up from the first fix that it reads. In degrees, an axis' labels would all be the same."""

    _origin: Message | None = None

    def __call__(self, fix: Message) -> tuple[float, ...]:
        if fix.status.status < 0 or not math.isfinite(fix.latitude + fix.longitude):
            return (math.nan,) * 3
        origin = self._origin = self._origin or fix
        east = math.remainder(fix.longitude - origin.longitude, 360) * math.cos(math.radians(origin.latitude))
        north = fix.latitude - origin.latitude
        return _EARTH_RADIUS * math.radians(east), _EARTH_RADIUS * math.radians(north), fix.altitude - origin.altitude


_CHARTS: dict[str, _Charts] = {
    **{kind: {title: _vector(field) for field, title in fields.items()} for kind, fields in VECTORS.items()},
    **{kind: {f"{reading.summary.__name__} [{reading.unit}]": _pad_summary} for kind, reading in PAD_READINGS.items()},
    "sensor_msgs/msg/MagneticField": {"field [µT]": lambda field: 1e6 * np.array(_vector("magnetic_field")(field))},
    "sensor_msgs/msg/JointState": {"effort": operator.attrgetter("effort")},
    "sensor_msgs/msg/Range": {"[m]": operator.attrgetter("range")},
    "sensor_sim/msg/Contact": {"contacts": operator.attrgetter("count")},
}


def _charts_of(message_type: str) -> _Charts:
    if message_type == "sensor_msgs/msg/NavSatFix":
        return {"east, north, up [m]": _FixOffset()}
    return _CHARTS.get(message_type, {"": lambda message: np.hstack([[], *_numbers(message)])})


def _numbers(value: Any) -> Iterator[float | Array]:
    """Of a type that has no chart of its own, as a plug-in's may not."""
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        yield value
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _numbers(getattr(value, field.name))


class CurvePlots(Display):
    """A reading is held until the next, as a program that reads the sensor has it. The truth is the paler line."""

    rank = 2

    def __init__(self, topic: OfferedTopic, easel: Easel, place: int) -> None:
        super().__init__(topic, easel, place)
        self._charts = _charts_of(topic.type)
        self._title = self._title.rpartition("/")[0] or self._title
        self._rows = {is_truth: collections.deque[tuple[int, Array]]() for is_truth in (False, True)}
        self._drawn: tuple[int, ...] = ()

    def add(self, arrivals: Sequence[Arrival], is_truth: bool) -> None:
        rows, oldest = self._rows[is_truth], (arrivals[-1][0] - WINDOW_NS) // _CELL_NS
        for cell, data in {time_ns // _CELL_NS: data for time_ns, data in arrivals}.items():
            if cell >= (max(oldest, rows[-1][0]) if rows else oldest):
                message = self._easel.decode(data, self.topic.type)
                row = np.zeros((len(self._charts), len(_COLORS)))
                self._widths = []
                for chart, read in zip(row, self._charts.values(), strict=True):
                    values = np.ravel(read(message))
                    chart[: len(values)] = values[: len(_COLORS)]
                    self._widths.append(len(values))
                rows.append((cell, row))
        while len(rows) > 1 and rows[1][0] <= oldest:
            rows.popleft()
        self._drawn = ()

    def finish_frame(self, now_ns: int) -> None:
        branches, last = [rows for rows in self._rows.values() if rows], now_ns // _CELL_NS
        if not self._rows[False] or self._drawn == (last, len(branches)):
            return
        self._drawn = last, len(branches)
        first = max(last - WINDOW_NS // _CELL_NS, min(rows[0][0] for rows in branches))
        cells = np.arange(min(first, last - 1), last + 1)
        held = [_held(rows, cells) for rows in branches]
        has_begun = np.array([cells >= rows[0][0] for rows in branches])
        for index, (title, count) in enumerate(zip(self._charts, self._widths, strict=True)):
            if width := min(count, len(_COLORS)):
                curves = _for_the_page(np.array([values[:, index, :width].T for values in held]), has_begun)
                words = self._title, f"{width} of {count}" * (width < count), title
                add = functools.partial(self._add_chart, " · ".join(filter(None, words)), index)
                changing: dict[str, Any] = {"data": ((cells - last) * (_CELL_NS / 1e9), *curves)}
                chart = self._handles.get((title, False))
                if chart is None or len(chart.series) != 1 + len(curves):  # Setting them has the page build it anew.
                    changing["series"] = _series(width, len(branches))
                self._put(title, False, add, **changing)

    def _add_chart(self, title: str, index: int, **changing: Any) -> Any:
        axes: Any = tuple(axis | {"font": "10px sans-serif"} for axis in _AXES)
        with self._easel.tiles:
            return self._easel.gui.add_uplot(
                title=title,
                scales={"x": {"time": False, "range": (-WINDOW_NS / 1e9, 0)}},
                axes=axes,
                legend={"show": False},
                cursor={"show": False},
                height=104,
                padding=(6, 8, 0, 0),
                order=self._order + index,
                **changing,
            )

    def forget(self) -> None:
        for rows in self._rows.values():
            rows.clear()

    def hide(self, is_truth: bool) -> None:
        self._rows[is_truth].clear()
        super().hide(is_truth)


def _held(rows: collections.deque[tuple[int, Array]], cells: Array) -> Array:
    """(cells, charts, numbers)."""
    starts, values = zip(*rows, strict=True)
    chosen = (np.searchsorted(starts, cells, "right") - 1).clip(min=0)
    return np.array(values)[chosen]


def _for_the_page(values: Array, has_begun: Array) -> list[Array]:
    """From (branches, numbers, cells), a curve for each number of each branch, and an unseen one that sets the scale.

    The page cannot scale to NaN, and would draw straight across it. So NaN stands only before a branch's first
    message, and a reading that is not finite runs off the chart.
    """
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.any() else (0.0, 1.0)
    if max(-low, high) < _FINEST_LABEL:
        low, high = -_FINEST_LABEL, _FINEST_LABEL
    far = 10 * ((high - low) or abs(high))
    drawn = np.nan_to_num(values, nan=low - far, posinf=high + far, neginf=low - far)
    drawn = np.where(has_begun[:, None], drawn, np.nan)
    return [*drawn.reshape(-1, drawn.shape[2]), np.linspace(low, high, drawn.shape[2])]


def _series(width: int, branches: int) -> tuple[dict[str, Any], ...]:
    styles = [("", 1), ("66", 3)][:branches]  # These are an opacity in hexadecimal, and a width.
    lines = [{"stroke": hue + fade, "width": size, "auto": False} for fade, size in styles for hue in _COLORS[:width]]
    lines.append({"stroke": "transparent"})
    return ({}, *(line | {"points": {"show": False}} for line in lines))
