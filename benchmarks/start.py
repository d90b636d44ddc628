"""The time from a command to its first samples: `python start.py [FILE...]` prints one JSON line.

It runs `sensor_sim record` for a tenth of a simulated second, by default on the workload `all`. With `--cold`, each run
begins with no compiled kernels.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import node

_DURATION = 0.1  # s


def record(files: list[Path], is_cold: bool) -> tuple[float, float]:
    """Its wall time, and the CPU time of all its processes [s]."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["record", *map(str, files), f"--duration={_DURATION}", f"--output={folder}/bag"]
        environment = os.environ | ({"NUMBA_CACHE_DIR": f"{folder}/kernels"} if is_cold else {})
        started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-m", "sensor_sim", *arguments], env=environment, stdout=sys.stderr, check=True)
        return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--repeats", type=int, help="by default 5, or 1 with --cold")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = arguments.files or [node.write_workload(Path(folder), Path(__file__).with_name("room.xml"), _DURATION)]
        if not arguments.cold:
            record(files, is_cold=False)  # This compiles the kernels, if they are not cached.
        runs = [record(files, arguments.cold) for _ in range(arguments.repeats or (1 if arguments.cold else 5))]
    wall, cpu = map(statistics.median, zip(*runs, strict=True))
    harness.emit(
        workload="cold_start" if arguments.cold else "start", wall_s=wall, cpu_s=cpu, loadavg=os.getloadavg()[0]
    )


if __name__ == "__main__":
    main()
