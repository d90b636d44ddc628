"""Motion scripts: joint position targets over time, from a CSV file."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Flags2, Floats1, Floats2, Floats3, Integers1, Pinned, unpinner
from sensor_sim.compute.spatial import Array
from sensor_sim.control.servo_law import POSITION
from sensor_sim.control.servos import Servos
from sensor_sim.control.tables import EARLIEST_DATE, read_table
from sensor_sim.physics.routine import Operation

_log = logging.getLogger(__name__)

_ROUNDING = 0.01  # rad or m by which a target may pass a limit with no warning
_LONGEST_WAIT = 600.0  # s before the first row, with no warning


class Script(NamedTuple):
    joints: list[str]
    times: Array
    targets: Array
    """(times, joints)"""


def read_script(path: Path, servos: Servos) -> Script:
    headings, times, targets = read_table(path)
    if times[0] > EARLIEST_DATE:
        times = times - times[0]
    elif times[0] > _LONGEST_WAIT:
        message = "%s: nothing moves for the first %g s, since a script's times are seconds from the run's start"
        _log.warning(message, path, times[0])
    with errors_about(str(path)):
        channels = _channels(headings, servos)
    for joint, channel, column in zip(headings, channels, targets.T, strict=True):
        low, high = servos.limits(channel)
        if len(beyond := column[(column < low - _ROUNDING) | (column > high + _ROUNDING)]):
            _log.warning(
                "%s: %s stops at its limits, %g to %g rad or m, short of %g", path, joint, low, high, beyond[0]
            )
    return Script([servos.names[channel] for channel in channels], times, targets)


class _Playing(NamedTuple):
    times: Floats1
    targets: Floats2
    channels: Integers1
    is_scripted: Flags2
    start_ns: Integers1
    goals: Floats3


class ScriptPlayer:
    """Interpolates linearly and holds both ends. Each environment's script starts when it was last reset."""

    def __init__(self, script: Script, servos: Servos) -> None:
        """The joints of a deleted robot are passed over."""
        columns = [column for column, joint in enumerate(script.joints) if joint in servos.names]
        channels = np.array([servos.channel("position", script.joints[each]) for each in columns], np.int64)
        self._is_scripted = np.ones(servos.goals.shape[:2], np.bool_)
        self._start_ns = np.zeros(len(servos.goals), np.int64)
        table = script.times, script.targets[:, columns], channels
        self.operation = Operation(_play, Pinned(_Playing(*table, self._is_scripted, self._start_ns, servos.goals)))

    def release(self, envs: Array, channels: Array) -> None:
        self._is_scripted[envs[:, None], channels] = False

    def reset(self, envs: Array, time_ns: int) -> None:
        self._is_scripted[envs], self._start_ns[envs] = True, time_ns

    def snapshot(self) -> dict[str, Array]:
        return {"is_scripted": self._is_scripted.copy(), "start_ns": self._start_ns.copy()}

    def restore(self, saved: dict[str, Array]) -> None:
        self._is_scripted[:], self._start_ns[:] = saved["is_scripted"], saved["start_ns"]


def _channels(headings: list[str], servos: Servos) -> Array:
    """A heading may be in another case than its joint's name, since spreadsheets capitalise words."""
    joints = []
    for heading in headings:
        alike = [name for name in servos.names if name.lower() == heading.lower()]
        joints.append(alike[0] if len(alike) == 1 else heading)
    if not joints or len(set(joints)) < len(joints):
        raise ConfigError(f"it needs one column for each joint that it moves, but has {['time', *headings]}")
    return np.array([servos.channel("position", joint) for joint in joints], np.int64)


_playing_at = unpinner(_Playing)


@kernel
def _play(address: int, time_ns: int, _row: int) -> bool:
    times, targets, channels, is_scripted, start_ns, goals = _playing_at(address)
    for env in range(len(goals)):
        time = (time_ns - start_ns[env]) * 1e-9
        following = np.searchsorted(times, time)
        before, after = max(following - 1, 0), min(following, len(times) - 1)
        fraction = (time - times[before]) / (times[after] - times[before]) if after > before else 0.0
        for column, channel in enumerate(channels):
            if is_scripted[env, channel]:
                first, second = targets[before, column], targets[after, column]
                goals[env, channel, POSITION] = first + fraction * (second - first)
    return False
