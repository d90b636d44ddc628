"""Two bags' timing and noise, side by side on one page."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import matplotlib
import numpy as np

from sensor_sim.analysis import report
from sensor_sim.analysis.fit.discovery import RecordedSensor
from sensor_sim.analysis.fit.findings import SIGNIFICANT, Finding, Findings
from sensor_sim.analysis.fit.survey import BagSurvey, survey_bag
from sensor_sim.analysis.report.panel import STYLE, figure_address, new_figure
from sensor_sim.recording.reading import new_file

_SIDES = (("real", "#1c6fd6", "-"), ("simulated", "#e8590c", "--"))
_ALIKE_WITHIN = 0.1  # as a share
_MOST_LISTED = 4
_TIMING_KEYS = ("rate", "delay", "jitter", "drop_probability")


class ComparedFigure(NamedTuple):
    key: str
    cells: list[tuple[str, str]]
    """For each bag: the value, and its margin or why there is none."""
    difference: str
    differs: bool


class ComparedSensor(NamedTuple):
    title: str
    figures: list[ComparedFigure]
    remarks: list[str]
    picture: str


def write_comparison(real: Path, simulated: Path, output: Path, only: Sequence[str] = ()) -> Path:
    """Write the new file `output`, and return where it is."""
    with new_file(output, output) as path:
        surveys = survey_bag(real, only), survey_bag(simulated, only)
        with matplotlib.rc_context(STYLE | {"text.parse_math": True}):  # Logarithmic axes need it; no name is drawn.
            sensors = [_compared(pair) for pair in _pairs(*surveys)]
        loader = jinja2.FileSystemLoader([Path(__file__).parent, Path(report.__file__).parent])
        environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
        page = environment.get_template("comparison.html").render(
            name=" beside ".join(survey.name for survey in surveys), surveys=surveys, sensors=sensors
        )
        path.write_text(page, encoding="utf-8", errors="replace")
    return output.expanduser()


def _pairs(real: BagSurvey, simulated: BagSurvey) -> Iterator[tuple[RecordedSensor | None, RecordedSensor | None]]:
    """By their topics or else, if each bag has one left of its kind, by that."""
    partners = {
        one.topic: other
        for one in real.sensors
        for other in simulated.sensors
        if _kind(one) == _kind(other) and {*one.topics.values()} & {*other.topics.values()}
    }
    lone = [each for each in real.sensors if each.topic not in partners]
    spare = [each for each in simulated.sensors if not any(each is partner for partner in partners.values())]
    for one in lone:
        others = [each for each in spare if _kind(each) == _kind(one)]
        if len(others) == 1 == sum(_kind(each) == _kind(one) for each in lone):
            partners[one.topic] = others[0]
            spare = [each for each in spare if each is not others[0]]
    yield from ((each, partners.get(each.topic)) for each in real.sensors)
    yield from ((None, each) for each in spare)


def _kind(sensor: RecordedSensor) -> tuple[str, str]:
    return sensor.type, sensor.found.value("channels", [""])[0]


def _compared(pair: tuple[RecordedSensor | None, RecordedSensor | None]) -> ComparedSensor:
    sides = [sensor.found if sensor else Findings() for sensor in pair]
    figures = [found.told | found.observed for found in sides]
    keys = dict.fromkeys(
        [*_TIMING_KEYS, *(key for each in figures for key, value in each.items() if value.sigma is not None)]
    )
    rows = []
    for key in keys:
        findings = [each.get(key) for each in figures]
        cells = [
            (_shown(finding.value), finding.margin) if finding else ("", _why_not(key, sensor))
            for finding, sensor in zip(findings, pair, strict=True)
        ]
        rows.append(ComparedFigure(key, cells, *_difference(*findings)))
    remarks = [
        f"{side.capitalize()}: {each}"
        for (side, *_), found in zip(_SIDES, sides, strict=True)
        for each in found.remarks
    ]
    title = " beside ".join(dict.fromkeys(sensor.topic for sensor in pair if sensor))
    return ComparedSensor(title, rows, remarks, _charts(sides))


def _shown(value: object) -> str:
    values = np.ravel(np.array(value, float))
    if len(values) > _MOST_LISTED:
        return f"{len(values)} from {values.min():g} to {values.max():g}"
    return ", ".join(f"{each:g}" for each in values)


def _why_not(key: str, sensor: RecordedSensor | None) -> str:
    if sensor is None:
        return "not in this bag"
    words = {key, key.rpartition(".")[2]}
    for keys, reason in sensor.found.untold.items():
        if words & set(keys.replace(" and ", ", ").split(", ")):
            return f"not told: {reason}"
    return "not found"


def _difference(real: Finding | None, simulated: Finding | None) -> tuple[str, bool]:
    """The largest among the axes, and whether it is both large and beyond chance."""
    if real is None or simulated is None:
        return "", False
    try:
        first, second = np.broadcast_arrays(np.ravel(real.value), np.ravel(simulated.value))
    except ValueError:
        return "another length", True
    sigmas = np.sqrt(sum(np.square(each.sigma) for each in (real, simulated) if each.sigma is not None))
    gaps, scale = second - first, np.abs(first).max()
    differs = bool((np.abs(gaps) > np.maximum(_ALIKE_WITHIN * scale, SIGNIFICANT * sigmas)).any())
    return f"{gaps[np.abs(gaps).argmax()] / scale:+.1%}" if scale else "", differs


def _charts(sides: Sequence[Findings]) -> str:
    if not (titles := list(dict.fromkeys(title for found in sides for title in found.curves))):
        return ""
    titles.sort(key=lambda title: "stamp" not in title.lower())  # Timing comes first.
    columns = max(3, min(len(titles), 4))
    figure = new_figure(2.7 * math.ceil(len(titles) / columns))
    for place, title in enumerate(titles, start=1):
        axes = figure.add_subplot(math.ceil(len(titles) / columns), columns, place, title=title)
        for (label, color, style), found in zip(_SIDES, sides, strict=True):
            if curve := found.curves.get(title):
                marker = "o" if len(curve.x) < 40 else ""
                axes.plot(curve.x, curve.y, style, color=color, label=label, linewidth=1.4, marker=marker, markersize=3)
                scale = "log" if curve.is_logarithmic else "linear"
                axes.set(xlabel=curve.x_label, ylabel=curve.y_label, xscale=scale, yscale=scale)
        if axes.get_xscale() == "linear":
            low, high = axes.get_xlim()
            margin = max(0.01 * abs(high) - (high - low), 0) / 2  # Exact stamps would fill the chart with rounding.
            axes.set(xlim=(low - margin, high + margin), ylim=(min(axes.get_ylim()[0], 0), 1.05 * axes.get_ylim()[1]))
            axes.ticklabel_format(useOffset=False)
            axes.locator_params(axis="x", nbins=5)
        axes.legend()
    return figure_address(figure)
