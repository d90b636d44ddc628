"""What the report shows of one topic, and the drawing that all panels share."""

import base64
import dataclasses
import io
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns

STYLE: Any = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.size": 9,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
    "lines.linewidth": 0.8,
    "text.parse_math": False,  # Names from a bag stay text.
}
FAULT_COLOR = "#845ef7"
_LONGEST_LOSSLESS_SIDE = 64  # pixels
_AXIS_COLORS = {"x": "#d9480f", "y": "#2b8a3e", "z": "#1c6fd6"}
_SHORTEST_ABSENCE, _FEWEST_PERIODS_ABSENT = 0.25, 20  # seconds, and usual intervals
_WIDTH, _DPI = 11, 150  # inches, and pixels an inch


@dataclasses.dataclass
class Card:
    """A picture on the page or, with `labels`, several behind a slider."""

    title: str
    caption: str
    pictures: list[str]
    """As data addresses."""
    labels: Sequence[str] = ()


class Panel:
    heading: ClassVar[str]
    """The section of the page."""
    most_messages: ClassVar[int]
    """Of a topic with more, it is given an even selection."""

    def __init__(self, topic: str, start_ns: int) -> None:
        self.topic, self.start_ns = topic, start_ns
        self.faults: list[tuple[str, float, float]] = []
        """The name, start and end [s] of each fault that affects the topic."""

    def add(self, message: Message) -> None:
        raise NotImplementedError

    def card(self) -> Card | None:
        raise NotImplementedError

    def seconds(self, message: Message) -> float:
        return (stamp_ns(message) - self.start_ns) / 1e9


def new_figure(height: float) -> Figure:
    return Figure((_WIDTH, height), _DPI, layout="constrained")


def is_absence(intervals: Array) -> Array:
    """Which of the seconds between a topic's messages are too long for dropped samples, as after a deletion."""
    usual = np.median(intervals[intervals > 0]) if (intervals > 0).any() else 0
    return intervals > max(_SHORTEST_ABSENCE, _FEWEST_PERIODS_ABSENT * usual)


def plot_curves(axes: Axes, times: Array, curves: Sequence[Array], label: str) -> None:
    """One curve, or x, y and z. No line crosses a time in which the topic was absent."""
    breaks = 1 + np.flatnonzero(is_absence(np.diff(times)))
    axes.set(xlabel="capture time [s]", ylabel=label)
    for values, (axis, color) in zip(curves, _AXIS_COLORS.items(), strict=False):
        axes.plot(np.insert(times, breaks, np.nan), np.insert(values, breaks, np.nan), color=color, label=axis)
    if len(curves) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def shade_faults(axes: Axes, faults: Sequence[tuple[str, float, float]]) -> None:
    for name, start, end in faults:
        axes.axvspan(start, end, color=FAULT_COLOR, alpha=0.18, linewidth=0)
        axes.text(start, 1, f" {name}", transform=axes.get_xaxis_transform(), va="top", color="#5f3dc4", clip_on=True)


def figure_address(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return _address("png", file)


def photo_address(picture: Array) -> str:
    """JPEG would smear the few cells of a heat map into each other."""
    file, kind = io.BytesIO(), "jpeg" if max(picture.shape[:2]) > _LONGEST_LOSSLESS_SIDE else "png"
    Image.fromarray(picture).save(file, kind, quality=85)
    return _address(kind, file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
