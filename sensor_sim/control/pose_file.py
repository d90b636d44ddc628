"""Reads a rig's poses, or an object's path, from a TUM, EuRoC or CSV file."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.control.tables import EARLIEST_DATE, Sheet, split_unit

_log = logging.getLogger(__name__)

_POSITION, _QUATERNION, _ANGLES = ("x", "y", "z"), ("qx", "qy", "qz", "qw"), ("roll", "pitch", "yaw")
_TUM = ("time", *_POSITION, *_QUATERNION)
_POSITION_HEADING = re.compile(r"(?:[pt]|pos|p_rs_r|(?:.*\.)?(?:position|translation))[_.]?([xyz])")
_QUATERNION_HEADING = re.compile(r"(?:q|quat|q_rs|(?:.*\.)?(?:quaternion|orientation|rotation))[_.]?([wxyz])")
_HEADING_IN_COMMENT = re.compile(r"[\w.]+(?:\s*[(\[][^\s,)\]]*[)\]])?")
_W_FIRST = re.compile(r"\bq?_?w\W*q?_?x\W*q?_?y\W*q?_?z\b|\b(w|scalar)[ -]first", re.IGNORECASE)
_W_LAST = re.compile(r"\bq?_?x\W*q?_?y\W*q?_?z\W*q?_?w\b(?!\W*q?_?x\b)", re.IGNORECASE)

LEAST_INTERVAL = 1e-6  # s; closer stamps are one
_ROUNDING = 0.01  # rad by which a typed half or whole turn may be off
_LEAST_TYPED_INTERVAL = 0.5  # s; between closer rows, a jump in an angle is a recorder's wrap
_MOST_TYPED_ROWS = 30
_MOST_QUARTER_TURNS = 1000  # between two rows


class Poses(NamedTuple):
    times: Array
    """(poses,) seconds from the first, never falling."""
    positions: Array
    """(poses, 3)"""
    rotations: Rotation
    """Each is reached from the one before by the shortest turn."""


def read_poses(path: Path) -> Poses:
    sheet = Sheet(path, _plain_list_headings)
    columns = _pose_columns(path, sheet.names)
    return _poses(path, sheet, sheet.times(is_recording=True)[1], sheet.numbers(columns))


def read_path(path: Path) -> tuple[Poses, bool]:
    """An object's poses, and whether the file says how it turns. It waits at the first until that row's time."""
    sheet = Sheet(path, _plain_list_headings)
    meanings = list(map(_meaning, sheet.names))
    wanted = _pose_meanings(meanings) or (*_POSITION, *_ANGLES)
    is_whole = set(wanted) <= set(meanings)
    # Where a column may be left out, one that is misspelt must not pass for a missing one.
    if not is_whole and (not {"x", "y"} <= set(meanings) <= set(wanted) or len(set(meanings)) < len(meanings)):
        raise ConfigError(
            f"{path} has the columns {', '.join(['time', *sheet.names])}, but a path has time, x, y and, if wanted, "
            "z, roll, pitch, yaw and notes"
        )
    start, times = sheet.times(is_recording=True)
    values = np.zeros((len(times), len(wanted)))
    for name, meaning in zip(sheet.names, meanings, strict=True):
        if meaning in wanted:
            values[:, wanted.index(meaning)] = sheet.numbers([name])[:, 0]
    poses = _poses(path, sheet, times, values)
    if LEAST_INTERVAL < start < EARLIEST_DATE:
        rows = np.r_[0, : len(poses.times)]
        poses = Poses(np.r_[0, start + poses.times], poses.positions[rows], poses.rotations[rows])
    return poses, not set(meanings).isdisjoint(("yaw", "qw"))


def _poses(path: Path, sheet: Sheet, times: Array, values: Array) -> Poses:
    """From rows of a position and either a quaternion or three angles."""
    if times[-1] < LEAST_INTERVAL:
        raise ConfigError(f"{path} needs at least two poses, at different times")
    positions, orientations = values[:, :3], values[:, 3:]
    if orientations.shape[1] == len(_ANGLES):
        return _with_long_turns(times, positions, orientations, _turns(sheet, times, orientations))
    if (is_faulty := np.abs(np.linalg.norm(orientations, axis=1) - 1) > 0.05).any():
        raise ConfigError(f"{sheet.where(int(is_faulty.argmax()))}: the quaternion is not of unit length")
    return Poses(times, positions, Rotation.from_quat(orientations))


def _meaning(heading: str) -> str:
    """Our name for a column, whichever data set's heading it has."""
    name = split_unit(heading)[0].lower()
    if match := _POSITION_HEADING.fullmatch(name):
        return match[1]
    if match := _QUATERNION_HEADING.fullmatch(name):
        return f"q{match[1]}"
    return {"w": "qw", "t": "time", "stamp": "time"}.get(name, name)


def _pose_meanings(meanings: list[str]) -> tuple[str, ...]:
    """The columns that make a pose, or none if one of them is missing or repeated."""
    choices = ((*_POSITION, *_QUATERNION), (*_POSITION, *_ANGLES))
    return next((each for each in choices if all(meanings.count(name) == 1 for name in each)), ())


def _pose_columns(path: Path, names: list[str]) -> list[str]:
    meanings = list(map(_meaning, names))
    if not (wanted := _pose_meanings(meanings)):
        raise ConfigError(
            f"{path} has the columns {', '.join(names)}, but needs one each of {', '.join(_POSITION)} "
            f"and either {', '.join(_QUATERNION)} or {', '.join(_ANGLES)}"
        )
    return [names[meanings.index(name)] for name in wanted]


def _plain_list_headings(above: list[str], width: int) -> list[str]:
    """The columns that a line above the rows names, or else TUM's."""
    for line in reversed(above):
        words = _HEADING_IN_COMMENT.findall(line)
        if len(words) != width:  # other words may lead up to the headings, or follow them
            words = words[next((at for at, word in enumerate(words) if _meaning(word) in _TUM), 0) :][:width]
        meanings = list(map(_meaning, words))
        wanted = _pose_meanings(meanings)
        # Eight columns under seven headings were converted to TUM's, and kept their comment.
        if wanted and meanings.count("time") == 1 and not len(words) < width == len(_TUM):
            headings = [
                re.sub(r"^[\w.]+", meaning, word) if meaning in ("time", *wanted) else "notes"
                for word, meaning in zip(words, meanings, strict=True)
            ]
            if _pose_meanings(list(map(_meaning, headings))):
                return headings + ["notes"] * (width - len(headings))
    comments = " ".join(above)
    is_w_first = _W_FIRST.search(comments) and not _W_LAST.search(comments)
    # Unnamed columns with nanoseconds could be in EuRoC's order as well as TUM's, so only seconds will do.
    return ["time (s)", *_POSITION, *(("qw", "qx", "qy", "qz") if is_w_first else _QUATERNION)]


def _turns(sheet: Sheet, times: Array, angles: Array) -> Array:
    """How far each angle turns from each row to the next: as written, or the short way where the angle wraps."""
    written = np.diff(angles, axis=0)
    short = (written + np.pi) % (2 * np.pi) - np.pi
    is_jump = np.abs(written) > np.pi + _ROUNDING
    is_slow = np.diff(times) >= _LEAST_TYPED_INTERVAL
    is_large = np.abs(angles) > 2 * np.pi + _ROUNDING
    if is_large.any() and ((angles % 1 == 0).all() or (np.abs(written[~is_slow]) > 4 * np.pi).any()):
        _log.warning(
            "%s: the angles are read as radians. If they are degrees, say so in the headings, as in `yaw (deg)`",
            sheet.where(int(is_large.any(axis=1).argmax())),
        )
    turns, doubts = np.where(is_jump, short, written), []
    for row, axis in np.argwhere(is_jump & is_slow[:, None]):
        before = turns[:row, axis][turns[:row, axis] != 0]
        is_whole = abs(written[row, axis]) > 2 * np.pi - _ROUNDING
        if not is_whole and len(before) and before[-1] * short[row, axis] > 0:
            continue  # the short way carries on the turn before it
        is_signed = (np.abs(angles[row : row + 2, axis]) < np.pi + _ROUNDING).all()
        is_as_written = not is_signed and (len(times) <= _MOST_TYPED_ROWS or is_large[:, axis].any())
        if is_as_written:
            turns[row, axis] = written[row, axis]
        if not (is_as_written and is_whole):
            doubts.append((sheet.where(row + 1), _ANGLES[axis], *angles[row : row + 2, axis], turns[row, axis]))
    if doubts:
        message = "%s: %s goes from %g to %g, which is read as a turn of %.3g rad. Add a row between to say which way"
        _log.warning(message, *doubts[0])
    return turns


def _with_long_turns(times: Array, positions: Array, angles: Array, turns: Array) -> Poses:
    """Divide each slow turn of about half a circle or more into quarter turns, which cannot be mistaken."""
    largest = np.abs(turns).max(axis=1)
    is_long = (largest > np.pi - _ROUNDING) & (np.diff(times) >= _LEAST_TYPED_INTERVAL)
    parts = np.where(is_long, np.minimum(np.ceil(largest / (np.pi / 2)), _MOST_QUARTER_TURNS), 1).astype(int)
    rows = np.repeat(np.arange(len(parts)), parts)
    fractions = (np.arange(len(rows)) - (np.cumsum(parts) - parts)[rows]) / parts[rows]
    table = np.column_stack([times, positions, angles])
    changes = np.column_stack([np.diff(table[:, :4], axis=0), turns])
    table = np.vstack([table[rows] + fractions[:, None] * changes[rows], table[-1]])
    return Poses(table[:, 0], table[:, 1:4], Rotation.from_euler("xyz", table[:, 4:]))
