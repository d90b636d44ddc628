"""Plots of small sensors against the time of delivery, so that a delay shifts a curve away from its truth."""

import collections
import dataclasses
import functools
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
_COLORS = ("#ff6b6b", "#51cf66", "#4dabf7", "#fcc419", "#cc5de8", "#22b8cf")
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
    return reading.summary(reading.values(message))


_CHARTS: dict[str, _Charts] = {
    **{kind: {title: _vector(field) for field, title in fields.items()} for kind, fields in VECTORS.items()},
    **{kind: {f"{reading.summary.__name__} [{reading.unit}]": _pad_summary} for kind, reading in PAD_READINGS.items()},
    "sensor_msgs/msg/MagneticField": {"field [µT]": lambda field: 1e6 * np.array(_vector("magnetic_field")(field))},
    "sensor_msgs/msg/JointState": {"effort": operator.attrgetter("effort")},
    "sensor_msgs/msg/Range": {"[m]": operator.attrgetter("range")},
    "sensor_msgs/msg/NavSatFix": {name: operator.attrgetter(name) for name in ("latitude", "longitude", "altitude")},
    "sensor_sim/msg/Contact": {"contacts": operator.attrgetter("count")},
}


def _numbers(value: Any) -> Iterator[float]:
    """Of a type that has no chart of its own, as a plug-in's may not."""
    if isinstance(value, float):
        yield value
    elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
        yield from value[: len(_COLORS)].tolist()
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _numbers(getattr(value, field.name))


class CurvePlots(Display):
    """A reading is held until the next, as a program that reads the sensor has it. The truth is the paler line."""

    rank = 2

    def __init__(self, topic: OfferedTopic, easel: Easel, place: int) -> None:
        super().__init__(topic, easel, place)
        self._charts = _CHARTS.get(topic.type, {"": lambda message: list(_numbers(message))})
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
                    values = np.ravel(read(message))[: len(_COLORS)]
                    chart[: len(values)] = values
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
        for index, (title, width) in enumerate(zip(self._charts, self._widths, strict=True)):
            if curves := [values[:, index, column] for values in held for column in range(width)]:
                add = functools.partial(self._add_chart, f"{self._title} · {title}".strip(" ·"), index)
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
    return np.nan_to_num(np.array(values)[chosen], posinf=0.0, neginf=0.0)


def _series(width: int, branches: int) -> tuple[dict[str, Any], ...]:
    styles = [("", 1), ("66", 3)][:branches]  # These are an opacity in hexadecimal, and a width.
    lines = ({"stroke": color + fade, "width": size} for fade, size in styles for color in _COLORS[:width])
    return ({}, *(line | {"points": {"show": False}} for line in lines))
