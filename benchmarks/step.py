"""What a step costs beside MuJoCo's own: `python benchmarks/step.py` prints a table of CPU-time ratios.

Each row is run in turn with bare `mj_step` on the same model, so that a busy machine slows both alike. The time of
all threads counts, the bag's writer among them. With `--drake PYTHON` the row of single steps is also run beside Drake.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bench_sensor_sim
import harness
import mujoco

from sensor_sim import Simulation
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

_HERE = Path(__file__).parent
_ROOM = bench_sensor_sim.parameters(_HERE / "room.xml", "imu")
_ROVER = {
    "world": {"file": str(_HERE.parent / "config" / "models" / "ground.xml")},
    "robots": {
        "rover": {
            "file": str(_HERE.parent / "config" / "models" / "rover.urdf.xacro"),
            "gazebo_sensors": False,
        }
    },
    "sensors": {"imu": {"type": "imu", "link": "base_link", "gyroscope": {"noise": 0.01, "random_walk": 0.001}}},
}
_STEPS, _STEPS_A_CALL, _RECORDED_STEPS = 2000, 50, 20_000

Run = Callable[[], int]
"""Takes some steps, and returns how many."""


def swing(sim: Simulation, home: dict[str, float], step: int) -> None:
    sim.command(position=dict(zip(home, harness.joint_targets(list(home.values()), step), strict=True)))


def in_calls(sim: Simulation) -> Run:
    home = bench_sensor_sim.go_home(sim)

    def run() -> int:
        for step in range(0, _STEPS, _STEPS_A_CALL):
            swing(sim, home, step)
            sim.step(_STEPS_A_CALL)
        return _STEPS

    return run


def one_by_one(sim: Simulation) -> Run:
    """As `bench_sensor_sim.py` does, reading every sample."""
    home = bench_sensor_sim.go_home(sim)

    def run() -> int:
        for step in range(_STEPS):
            if step % harness.CONTROL_EVERY == 0:
                swing(sim, home, step)
            for sample in sim.step():
                data = sample.data
                _ = (data.linear_acceleration, data.angular_velocity) if sample.sensor == "imu" else data
        return _STEPS

    return run


def recorded(sim: Simulation) -> Run:
    def run() -> int:
        with tempfile.TemporaryDirectory() as folder:
            record(Stream(sim, (sim.time_ns + _RECORDED_STEPS * sim.step_ns) / 1e9), Path(folder) / "bag")
        return _RECORDED_STEPS

    return run


def driven(sim: Simulation) -> Run:
    def run() -> int:
        for step in range(0, _STEPS, _STEPS_A_CALL):
            sim.drive(0.5, *harness.joint_targets([0.0], 4 * step))
            sim.step(_STEPS_A_CALL)
        return _STEPS

    return run


ROWS: dict[str, tuple[dict[str, Any], Callable[[Simulation], Run]]] = {
    "`imu`, 50 steps a call": (_ROOM, in_calls),
    "`imu` through `record`": (_ROOM, recorded),
    "`imu`, one step a call": (_ROOM, one_by_one),
    "a driven rover with a noisy IMU, 50 steps a call": (_ROVER, driven),
}


def bare(sim: Simulation) -> Run:
    model, data = sim.world.model, mujoco.MjData(sim.world.model)

    def run() -> int:
        mujoco.mj_step(model, data, _STEPS * sim.world.options.substeps)
        return _STEPS

    return run


def step_seconds(run: Run) -> float:
    started = time.process_time()
    steps = run()
    return (time.process_time() - started) / steps


def rounds(ours: Run, theirs: Run, count: int) -> Iterator[tuple[float, float]]:
    ours(), theirs()  # The kernels load, and what was dropped comes to rest.
    for _ in range(count):
        yield step_seconds(ours), step_seconds(theirs)


def beside_drake(python: str, count: int) -> float:
    def factor(interpreter: str, script: str) -> float:
        command = [interpreter, str(_HERE / script), str(_HERE / "room.xml"), "imu"]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        return json.loads(lines[-1])["rtf_cpu"]

    return statistics.median(
        factor(sys.executable, "bench_sensor_sim.py") / factor(python, "bench_drake.py") for _ in range(count)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run only the rows whose name has this text")
    parser.add_argument("--drake", metavar="PYTHON", help="the Python of an environment that has Drake")
    arguments = parser.parse_args()
    print("| Workload | µs a step | Bare `mj_step` | Ratio |\n|---|---|---|---|")
    for name, (parameters, prepare) in ROWS.items():
        if arguments.only in name:
            with contextlib.closing(Simulation.from_parameters(parameters)) as sim:
                times = list(rounds(prepare(sim), bare(sim), arguments.rounds))
            ours, theirs = (1e6 * statistics.median(each) for each in zip(*times, strict=True))
            ratio = statistics.median(own / other for own, other in times)
            print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ratio:.2f}× |", flush=True)
    if arguments.drake:
        print(f"\n`imu`, one step a call: {beside_drake(arguments.drake, arguments.rounds):.2f}× as fast as Drake")


if __name__ == "__main__":
    main()
