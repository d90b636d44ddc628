"""The node at a real-time factor of 1, with a subscriber on every topic: `python node.py all` prints one JSON line.

`all` is the workload of that name with its camera and LiDAR delayed by 50 ms; `demo` and `warehouse` are
those files in config/. A message is late by the wall time from its availability to its arrival in the
subscriber's process.
"""

import argparse
import csv
import os
import tempfile
from pathlib import Path

import bench_sensor_sim
import harness
import listener
import numpy as np
import yaml

import sensor_sim
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.config import load_config

_DELAY = 0.05  # s


def write_workload(folder: Path, scene: Path, seconds: float) -> Path:
    """The arm moves as in the other benchmarks, by a script."""
    with sensor_sim.Simulation.from_parameters(bench_sensor_sim.parameters(scene, "physics")) as simulation:
        home = bench_sensor_sim.go_home(simulation)
    with (folder / "motion.csv").open("w", newline="") as file:
        steps = range(0, round(seconds / harness.DT) + 1, harness.CONTROL_EVERY)
        rows = ([step * harness.DT, *harness.joint_targets(list(home.values()), step)] for step in steps)
        csv.writer(file).writerows([["time", *home], *rows])
    parameters = bench_sensor_sim.parameters(scene.absolute(), "all")
    parameters["world"]["script"] = "motion.csv"
    for name in ("camera", "lidar"):
        parameters["sensors"][name] = parameters["sensors"][name] | {"delay": _DELAY}
    (folder / "all.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    return folder / "all.yaml"


def lateness_ms(run: listener.Run, topic: str, delay: float, factor: float) -> np.ndarray:
    """The two clocks are tied by the most punctual tick of /clock. Any jitter of the sensor counts as lateness."""
    clock, arrivals = run.topics["/clock"], run.topics[topic]
    ticks = np.array(clock.stamps_ns)
    origin_ns = (np.array(clock.wall_ns) - ticks / factor)[ticks > ticks[0]].min()
    return (np.array(arrivals.wall_ns) - origin_ns - np.array(arrivals.stamps_ns) / factor) / 1e6 - delay * 1e3 / factor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["all", "demo", "warehouse"])
    parser.add_argument("--scene", type=Path, default=Path(__file__).with_name("room.xml"))
    parser.add_argument("--seconds", type=float, default=10.0, help="simulated time to run for")
    parser.add_argument("--factor", type=float, default=1.0, help="the real-time factor to aim for")
    parser.add_argument("--record", action="store_true", help="write a bag meanwhile, as the demo does")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = SHARE_DIRECTORY / "config" / f"{arguments.workload}.yaml"
        if arguments.workload == "all":
            file = write_workload(Path(folder), arguments.scene, arguments.seconds)
        run = listener.listen(
            [file], arguments.seconds, [f"--record={folder}/bag"] * arguments.record, arguments.factor
        )
        lateness = lateness_ms(run, "/imu/data", load_config(file).sensors["imu"].delay, arguments.factor)
    harness.emit(
        workload=f"node_{arguments.workload}",
        rtf=run.real_time_factor,
        imu_lateness_median_ms=float(np.median(lateness)),
        imu_lateness_p99_ms=float(np.percentile(lateness, 99)),
        imu_lateness_max_ms=float(lateness.max()),
        topics=len(run.topics),
        messages=sum(len(arrivals.stamps_ns) for arrivals in run.topics.values()),
        cores_used=run.cpu_seconds * run.real_time_factor / arguments.seconds,
        cores_for_real_time=run.cpu_seconds / arguments.seconds,
        cores_stolen=run.stolen_seconds * run.real_time_factor / arguments.seconds,
        peak_rss_mb=run.peak_mb,
        loadavg=os.getloadavg()[0],
    )


if __name__ == "__main__":
    main()
