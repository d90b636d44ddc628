"""Compiling kernels on all cores: ahead of time, or beside a first run. Numba uses one core in each process."""

import atexit
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.compute import compile_progress

Job = str | list[str]
"""A built-in sensor type, or the parameter files of one run."""
BAD_INPUT = 2
"""The exit status of a process whose parameter files were refused."""
_MOST_PROCESSES = 8  # Each takes half a gigabyte, and with more the camera's kernels alone set the time.
_SLOWEST_TYPES = ("camera", "lidar")


def compile_command(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Compile only for the run that these parameter files describe.")
    ] = None,
) -> None:
    """Compile the kernels of every sensor type and demo now, on all cores, so that no first run has to."""
    from sensor_sim.config import load_config
    from sensor_sim.plugin import registry

    runs = [files] if files else [[path] for path in sorted((SHARE_DIRECTORY / "config").glob("*.yaml"))]
    if files:
        load_config(files)  # This looks up their sensors' types.
    types = _built_in(registry.looked_up() if files else registry.registered())
    print("Compiling kernels, which takes up to a few minutes the first time.", flush=True)
    started = time.monotonic()
    processes = _start([*types, *([str(path) for path in run] for run in runs)], is_quiet=False)
    if statuses := {process.wait() for process in processes} - {0}:
        raise (ConfigError if statuses == {BAD_INPUT} else SimulationError)("some kernels could not be compiled")
    print(f"The kernels are ready, after {time.monotonic() - started:.0f} s.")


def compile_beside_this_program() -> None:
    """If it turns out that this program has to compile, let the other cores take on its sensors' types."""
    failures: list[str] = []
    on_cache_failure(failures.append)

    def start() -> None:
        from sensor_sim.plugin import registry

        if not failures:  # Their work reaches this program only through the cache.
            _start(_built_in(registry.looked_up()), is_quiet=True)

    if len(os.sched_getaffinity(0)) > 1:
        compile_progress.when_slow(start)


def on_cache_failure(callback: Callable[[str], object]) -> None:
    """Have it called with the warning, if this process cannot keep what it has compiled."""

    def note(record: logging.LogRecord) -> bool:
        callback(record.getMessage())
        return True

    logging.getLogger("sensor_sim.compute.kernel_cache").addFilter(note)


def _built_in(names: Iterable[str]) -> list[str]:
    """With the slowest first. A plug-in's code runs only where its user has asked for it."""
    from sensor_sim.plugin import registry

    own = {name for name in names if registry.find_by_name(name).__module__.startswith("sensor_sim.")}
    return sorted(own, key=lambda name: (name not in _SLOWEST_TYPES, name))


def _start(jobs: Sequence[Job], is_quiet: bool) -> list[subprocess.Popen[bytes]]:
    """The processes share one pipe, from which each reads the number of its next job as a byte.

    Each also ends when its standard input does, and so cannot outlive this program even if that is killed.
    """
    queue, filler = os.pipe()
    os.write(filler, bytes(range(len(jobs))))
    os.close(filler)
    command = [sys.executable, "-P", "-m", "sensor_sim.cli.compile_worker", json.dumps(jobs), str(queue)]
    # They must compile this very copy of the package, however the program found it.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.DEVNULL if is_quiet else None
    processes = [
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment, pass_fds=[queue]
        )
        for _ in range(min(len(jobs), len(os.sched_getaffinity(0)), _MOST_PROCESSES))
    ]
    os.close(queue)
    for process in processes:
        atexit.register(process.wait)
        atexit.register(process.kill)  # This is called first.
    return processes
