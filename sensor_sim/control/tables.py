"""Numbers over time, from a CSV file as a spreadsheet saves it or from a plain list such as a TUM file."""

import csv
import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_SI_PER_UNIT = {
    **dict.fromkeys(("", "s", "sec", "secs", "seconds", "m", "rad"), 1.0),
    **dict.fromkeys(("deg", "degrees", "°"), math.pi / 180),
    **{"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "cm": 1e-2, "mm": 1e-3},
}
_UNIT = re.compile(rf"(.*?)\s*[(\[]({'|'.join(_SI_PER_UNIT)})[)\]]")
_TIME_HEADING = re.compile(r"[#%]?\s*(time|timestamp)", re.IGNORECASE)
_NOTES_HEADING = re.compile(r"(comment|note|remark)s?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # a spreadsheet's errors, such as #REF!, start alike
_DELIMITERS = ",;\t|"
_LARGEST = 1e10  # beyond any date in seconds, and short of a date in milliseconds
EARLIEST_DATE = 9e8  # s, in 1998
_LATEST_DATE = 4e9  # s, in 2096

_Rows = list[tuple[int, list[str]]]
"""Line numbers and cells."""

BareHeadings = Callable[[list[str], int], Sequence[str]]
"""Gives the headings of a plain list, from the lines above its first row and the number of values in that row."""


class Table(NamedTuple):
    names: list[str]
    times: Array
    """(rows,) seconds, rising."""
    values: Array
    """(rows, names)"""


def read_table(path: Path, bare_names: Sequence[str] = ()) -> Table:
    """The rows under a header with a `time` column.

    With `bare_names`, a file with no such header holds the time and then those columns, between spaces.
    """
    sheet = Sheet(path, (lambda above, width: ["time", *bare_names]) if bare_names else None)
    start, elapsed = sheet.times()
    return Table(sheet.names, start + elapsed, sheet.numbers(sheet.names))


class Sheet:
    """A file's cells under their headings. Only the columns that are asked for need hold numbers."""

    def __init__(self, path: Path, bare_headings: BareHeadings | None = None) -> None:
        self._path = path
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
            if found := _find_header(path, lines):
                headings, rows, self._delimiter = found
            elif bare_headings:
                (headings, rows), self._delimiter = _plain_list(lines, bare_headings), ","
            else:
                raise ConfigError(f"{path} needs a header row with a `time` column [s] and the other columns' names")
        except (OSError, UnicodeError, csv.Error) as error:
            raise ConfigError(f"cannot read {path} as UTF-8 text: {error}") from None
        self._header = [split_unit(heading)[0] for heading in headings]
        self._scales = dict(map(split_unit, headings))
        self._has_time_unit = bool(_UNIT.fullmatch(headings[self._header.index("time")]))
        self._rows = self._data_rows(rows)
        names = list(filter(_holds_numbers, self._header))
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ConfigError(f"{path}: two columns are named {repeated[0]!r}")
        if not self._rows:
            raise ConfigError(f"{path} has no rows of numbers")
        self.names = [name for name in names if name != "time"]

    def where(self, row: int) -> str:
        return f"{self._path}, line {self._rows[row][0]}"

    def numbers(self, names: Sequence[str]) -> Array:
        """(rows, names), in metres or radians."""
        values = np.empty((len(self._rows), len(names)))
        for column, name in enumerate(names):
            values[:, column] = self._parse(name) * self._scales[name]
            self._check_size(name, values[:, column], "metres or radians")
        return values

    def times(self, *, is_recording: bool = False) -> tuple[float, Array]:
        """The first row's time and each row's time since then, in seconds.

        A recording may repeat a stamp, and may give dates in milli-, micro- or nanoseconds without saying so.
        """
        stamps, scale = self._parse("time"), self._scales["time"]
        if EARLIEST_DATE < stamps[0] < _LATEST_DATE and (stamps % 1).any():
            scale = 1.0  # a file that was converted to seconds often keeps its old heading
        elif is_recording and not self._has_time_unit:
            scale = next((each for each in (1e-3, 1e-6, 1e-9) if EARLIEST_DATE < stamps[0] * each < _LATEST_DATE), 1.0)
        self._check_size("time", stamps * scale, "seconds, or its heading must give its unit, as in `time (ns)`")
        # A float holds a date only to 0.2 µs, which an IMU would feel, so the subtraction is done on the digits.
        exact = [Decimal(self._plain(cell)) for cell in self._cells("time")]
        elapsed = np.array([float(stamp - exact[0]) for stamp in exact]) / round(1 / scale)
        is_early = np.diff(elapsed) < 0 if is_recording else np.diff(elapsed) <= 0
        if is_early.any():
            row = int(is_early.argmax()) + 1
            raise ConfigError(f"{self.where(row)}: time is {stamps[row]}, but must be later than on the row before")
        return stamps[0] * scale, elapsed

    def _data_rows(self, rows: _Rows) -> _Rows:
        header, kept = self._header, []
        unnamed = [column for column, name in enumerate(header) if not name]
        for number, cells in rows:
            if _is_data(cells):
                padded = cells + [""] * (len(header) - len(cells))
                if any(cells[len(header) :]) or any(padded[column] for column in unnamed):
                    columns = ", ".join(filter(None, header))
                    raise ConfigError(f"{self._path}, line {number}: there are more values than the columns {columns}")
                kept.append((number, padded))
            elif len(cells) == len(header) > 1 and not _is_number(cells[0][1:]) and all(map(_is_number, cells[1:])):
                message = "%s, line %d: this row is left out as a comment, since it starts with %r"
                _log.warning(message, self._path, number, cells[0])
        return kept

    def _cells(self, name: str) -> list[str]:
        column = self._header.index(name)
        return [cells[column] for _, cells in self._rows]

    def _plain(self, cell: str) -> str:
        """A spreadsheet that keeps the comma for decimals separates cells with something else."""
        return (cell if self._delimiter == "," else cell.replace(",", ".")).replace("−", "-")

    def _parse(self, name: str) -> Array:
        numbers = []
        for row, cell in enumerate(self._cells(name)):
            try:
                number = float(self._plain(cell))
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                raise ConfigError(f"{self.where(row)}: {name} is {cell!r}, but must be a number such as 0.25")
            numbers.append(number)
        return np.array(numbers)

    def _check_size(self, name: str, values: Array, units: str) -> None:
        if (is_large := np.abs(values) > _LARGEST).any():
            row = int(is_large.argmax())
            raise ConfigError(f"{self.where(row)}: {name} is {values[row]:g}, but must be in {units}")


def split_unit(heading: str) -> tuple[str, float]:
    """A column's name, and the factor that takes its values to SI units."""
    name, unit = match.groups() if (match := _UNIT.fullmatch(heading)) else (heading, "")
    return "time" if _TIME_HEADING.fullmatch(name) else name, _SI_PER_UNIT[unit]


def _plain_list(lines: list[str], bare_headings: BareHeadings) -> tuple[list[str], _Rows]:
    rows = [(number, line.replace(",", " ").split()) for number, line in enumerate(lines, 1)]
    first = next((index for index, (_, cells) in enumerate(rows) if _starts_a_list(cells)), len(rows))
    width = len(rows[first][1]) if first < len(rows) else 0
    # The comments above the first row stay, since one of them may be a row with a damaged time.
    above = [(number, cells) for number, cells in rows[:first] if not _is_data(cells)]
    return list(bare_headings(lines[:first], width)), above + rows[first:]


def _starts_a_list(cells: list[str]) -> bool:
    """Whether these are a row, though perhaps a damaged one, and not a title or a header."""
    return _is_data(cells) and (_is_number(cells[0]) or 2 * sum(map(_is_number, cells)) > len(cells))


def _find_header(path: Path, lines: list[str]) -> tuple[list[str], _Rows, str] | None:
    """The header, which may stand under a title, the rows below it, and what separates their cells."""
    for index, line in enumerate(lines):
        for delimiter in (each for each in _DELIMITERS if each in line and "time" in line.lower()):
            headings = _split(line, delimiter)
            if "time" not in (names := _names(headings)):
                continue
            first = next(filter(_is_data, (_split(each, delimiter) for each in lines[index + 1 :])), headings[:1])
            if line.lstrip().startswith("#") and (len(first) == 1 or "time" in _names(first)):
                continue  # a comment about the columns, above a bare list or the real header
            (_, headings), *below = _records(path, lines, index, delimiter, names)
            headings[0] = headings[0] or "notes"  # pandas and R number the rows under an empty heading
            if "time" in _names(headings):  # unless a quote that it opens changes the heading
                return headings, below, delimiter
    return None


def _records(
    path: Path, lines: list[str], index: int, delimiter: str, names: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows from line `index` on. A quoted cell may run over several lines, but never swallows a row."""
    time_column, least_width = names.index("time"), max(sum(map(_holds_numbers, names)), names.index("time") + 1)

    def is_text(line: str) -> bool:
        cells = line.split(delimiter)
        ends_a_quote = cells[0].count('"') % 2 == 1 and cells[0][0] != '"'
        return ends_a_quote or len(cells) < least_width or not _is_number(cells[time_column].strip('" '))

    while index < len(lines):
        line, count = lines[index], 1
        cells = _split(line, delimiter)
        if '"' in line:
            following = list(takewhile(is_text, (lines[later] for later in range(index + 1, len(lines)))))
            # The reader takes the empty line at the end only if the quote is still open there.
            reader = csv.reader(chain([line], following, [""]), delimiter=delimiter, skipinitialspace=True)
            cells, count = [cell.strip() for cell in next(reader)], reader.line_num
            if count > len(following) + 1:
                cells, count = _split(line.replace('"', ""), delimiter), 1
                if _is_data(cells):
                    _log.warning("%s, line %d: a quote is never closed, and is ignored", path, index + 1)
        yield index + 1, cells
        index += count


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _names(headings: list[str]) -> list[str]:
    return [split_unit(heading)[0] for heading in headings]


def _is_data(cells: list[str]) -> bool:
    return any(cells) and not _COMMENT.match(cells[0])


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?", cell) is not None


def _holds_numbers(heading: str) -> bool:
    return bool(heading) and not _NOTES_HEADING.fullmatch(heading)
