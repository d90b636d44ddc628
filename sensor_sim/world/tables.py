"""Numbers over time, from a CSV file as a spreadsheet saves it or from a plain list such as a TUM file."""

import csv
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensor_sim.errors import ConfigError
from sensor_sim.spatial import Array

_log = logging.getLogger(__name__)

_SI_UNIT = re.compile(r"\s*[(\[](s|sec|secs|seconds|m|rad)[)\]]$")
_TIME_HEADING = re.compile(r"#?\s*(time|timestamp)", re.IGNORECASE)
_NOTES_HEADING = re.compile(r"(comment|note|remark)s?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # a spreadsheet's errors, such as #REF!, start alike
_DELIMITERS = ",;\t|"
_LARGEST = 1e10  # beyond any date in seconds, and short of a date in milliseconds

_Rows = list[tuple[int, list[str]]]
"""Line numbers and cells."""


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
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        if found := _find_header(lines):
            header, rows, delimiter = found
        elif bare_names:
            header, delimiter = ["time", *bare_names], ","
            rows = [(number, line.replace(",", " ").split()) for number, line in enumerate(lines, 1)]
        else:
            raise ConfigError(f"{path} needs a header row with a `time` column [s] and the other columns' names")
    except (OSError, UnicodeError, csv.Error) as error:
        raise ConfigError(f"cannot read {path} as UTF-8 text: {error}") from None
    for number, (first, *rest) in (row for row in rows if row[1] and _COMMENT.match(row[1][0])):
        if not _is_number(first[1:]) and len(rest) == len(header) - 1 and rest and all(map(_is_number, rest)):
            _log.warning("%s, line %d: this row is left out as a comment, since it starts with %r", path, number, first)
    rows = [(number, cells) for number, cells in rows if _is_data(cells)]
    names = list(filter(_holds_numbers, header))
    if len(set(names)) < len(names):
        raise ConfigError(f"{path}: two columns are named {next(name for name in names if names.count(name) > 1)!r}")
    if not rows:
        raise ConfigError(f"{path} has no rows of numbers")
    table = np.array([_numbers(f"{path}, line {number}", cells, header, delimiter) for number, cells in rows])
    times = table[:, names.index("time")].copy()
    for row, column in np.argwhere(np.abs(table) > _LARGEST):
        units = "seconds" if names[column] == "time" else "metres or radians"
        raise ConfigError(
            f"{path}, line {rows[row][0]}: {names[column]} is {table[row, column]:g}, but must be in {units}"
        )
    for row in np.flatnonzero(np.diff(times) <= 0) + 1:
        raise ConfigError(
            f"{path}, line {rows[row][0]}: time is {times[row]}, but must be later than on the row before"
        )
    return Table([name for name in names if name != "time"], times, np.delete(table, names.index("time"), axis=1))


def _find_header(lines: list[str]) -> tuple[list[str], _Rows, str] | None:
    """The header, which may stand under a title, the rows below it, and what separates their cells."""
    for index, line in enumerate(lines):
        for delimiter in (each for each in _DELIMITERS if each in line and "time" in line.lower()):
            rows = (
                [cell.strip() for cell in cells]
                for cells in csv.reader(lines[index:], delimiter=delimiter, skipinitialspace=True)
            )
            if "time" not in (header := _headings(next(rows))):
                continue
            below = list(enumerate(rows, index + 2))
            first = next((cells for _, cells in below if _is_data(cells)), header[:1])
            if line.lstrip().startswith("#") and (len(first) == 1 or "time" in _headings(first)):
                continue  # a comment about the columns, above a bare list or the real header
            header[0] = header[0] or "notes"  # pandas and R number the rows under an empty heading
            return header, below, delimiter
    return None


def _headings(cells: list[str]) -> list[str]:
    headings = (_SI_UNIT.sub("", cell) for cell in cells)
    return ["time" if _TIME_HEADING.fullmatch(heading) else heading for heading in headings]


def _is_data(cells: list[str]) -> bool:
    return any(cells) and not _COMMENT.match(cells[0])


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?", cell) is not None


def _holds_numbers(heading: str) -> bool:
    return bool(heading) and not _NOTES_HEADING.fullmatch(heading)


def _numbers(where: str, cells: list[str], header: list[str], delimiter: str) -> list[float]:
    padded = cells + [""] * len(header)
    if any(cell and (column >= len(header) or not header[column]) for column, cell in enumerate(cells)):
        raise ConfigError(f"{where}: there are more values than the columns {', '.join(filter(None, header))}")
    numbers = []
    for name, cell in zip(header, padded, strict=False):
        if _holds_numbers(name):
            try:  # a spreadsheet that keeps the comma for decimals separates cells with something else
                number = float((cell if delimiter == "," else cell.replace(",", ".")).replace("−", "-"))
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                raise ConfigError(f"{where}: {name} is {cell!r}, but must be a number such as 0.25")
            numbers.append(number)
    return numbers
