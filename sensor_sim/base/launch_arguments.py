"""Checking what was typed after `ros2 launch`, which takes any NAME:=VALUE in silence.

This runs in launch's own Python, so it imports none of the simulator's dependencies.
"""

import itertools
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from sensor_sim.base.errors import ConfigError, is_misspelling, unknown_name

# launch reads these itself, and the simulator makes the time that the last one asks for.
_ALWAYS_VALID = (
    *("launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout", "ros_namespace"),
    "use_sim_time",
)


def unused_arguments(launch_file: str, declared: Collection[str], typed: Sequence[str]) -> list[str]:
    """A warning for each typed argument that is not declared. One that is nearly a declared one is refused.

    If another launch file has included this one, the arguments are that file's, and none is checked.
    """
    path = Path(launch_file).resolve()
    is_named = ("sensor_sim", path.name) in itertools.pairwise(sys.argv)
    if not is_named and path not in (Path(word).resolve() for word in sys.argv if word.endswith(path.name)):
        return []
    names = dict.fromkeys(argument.partition(":=")[0] for argument in typed)
    unknown = [name for name in names if name not in declared and name not in _ALWAYS_VALID]
    for name in unknown:
        stem = name.removeprefix("use_").removesuffix("_file")
        if is_misspelling(name, declared) or is_misspelling(stem, declared):
            raise ConfigError(unknown_name("launch argument", name, declared))
    return [f"ignored: {unknown_name('launch argument', name, declared)}" for name in unknown]
