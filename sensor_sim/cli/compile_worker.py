"""One process of `compile_command.py`. It compiles kernels by running the first moments of small simulations."""

import contextlib
import json
import logging
import os
import signal
import sys
import threading
from collections import deque
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.cli.compile_command import BAD_INPUT, Job, on_cache_failure
from sensor_sim.compute import compile_progress
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Stream

_SECONDS_OF_A_RUN = 2.0  # Some kernels are first called at a touch, or when the shadows have settled.


def example(sensor_type: str) -> dict[str, Any]:
    """The parameters of a rover in the room, which carries one sensor of this type."""
    rover = {"file": SHARE_DIRECTORY / "config" / "models" / "rover.urdf.xacro", "gazebo_sensors": []}
    sensor = {"type": sensor_type, "link": "base_link"}
    return {"world": {"file": "room"}, "robots": {"rover": rover}, "sensors": {"sensor": sensor}}


def run_briefly(job: Job) -> None:
    is_type = isinstance(job, str)
    with (
        Simulation.from_parameters(example(str(job))) if is_type else Simulation.from_file(list(map(Path, job)))
    ) as simulation:
        stream = Stream(simulation, _SECONDS_OF_A_RUN)
        deque(stream.opening(), maxlen=0)
        if not is_type:
            with contextlib.suppress(SimulationError):  # As in the opening, the user's own run reports it.
                deque(stream.run(), maxlen=0)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _give_up(reason: str) -> None:
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(1)  # Numba would take an exception for a fault of the kernel that it is compiling.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger().addHandler(logging.NullHandler())  # The user's own run gives the warnings about it.
    compile_progress.keep_quiet()
    on_cache_failure(_give_up)
    jobs, queue = json.loads(sys.argv[1]), int(sys.argv[2])
    while number := os.read(queue, 1):
        job = jobs[number[0]]
        try:
            run_briefly(job)
        except (ConfigError, SimulationError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_INPUT if isinstance(error, ConfigError) else 1)
        print(" ", job if isinstance(job, str) else " ".join(Path(file).name for file in job), flush=True)


if __name__ == "__main__":
    main()
