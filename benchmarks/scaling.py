"""What ten times the triangles, sensors, environments, history or duration costs: this prints a table."""

import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import Any

import bench_sensor_sim
import harness
import memory
import numpy as np
import trimesh

import sensor_sim

_ROOM = Path(__file__).with_name("room.xml")


def cost(parameters: dict[str, Any], seconds: float, n_envs: int = 1) -> tuple[float, float]:
    """The wall time [s] that `seconds` of simulated time take, and the memory [MB] in use at their end."""
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        return fresh_process.apply(_cost, (parameters, seconds, n_envs))


def _cost(parameters: dict[str, Any], seconds: float, n_envs: int) -> tuple[float, float]:
    with sensor_sim.Simulation.from_parameters(parameters, n_envs) as sim:
        home = bench_sensor_sim.go_home(sim)
        sim.step(500)  # until the loose objects have landed
        started = time.perf_counter()
        for step in range(0, round(seconds / harness.DT), harness.CONTROL_EVERY):
            sim.command(position=dict(zip(home, harness.joint_targets(list(home.values()), step), strict=True)))
            sim.step(harness.CONTROL_EVERY)
        return time.perf_counter() - started, memory.allocated_mb()


def with_boulder(folder: Path, triangles: int) -> dict[str, Any]:
    """The room, with a rough ball of about that many triangles in the camera's and the LiDAR's view."""
    side = round((triangles / 4) ** 0.5)
    ball = trimesh.creation.uv_sphere(0.5, (side, side))
    ball.vertices *= 1 + 0.05 * np.prod(np.sin(20 * ball.vertices), axis=1, keepdims=True)
    ball.export(folder / f"{triangles}.obj")
    (scene := folder / f"{triangles}.xml").write_text(
        f"""<mujoco><include file="{_ROOM.absolute()}"/><asset><mesh name="boulder" file="{triangles}.obj"/></asset>
        <worldbody><geom type="mesh" mesh="boulder" pos="-1 0 1.2" contype="0" conaffinity="0"/></worldbody></mujoco>"""
    )
    return bench_sensor_sim.parameters(scene, "all_but_pads")


def with_copies(count: int) -> dict[str, Any]:
    parameters = bench_sensor_sim.parameters(_ROOM, "all")
    sensors = {f"{name}_{copy}": sensor for name, sensor in parameters["sensors"].items() for copy in range(count)}
    return parameters | {"sensors": sensors}


def with_history(length: int) -> dict[str, Any]:
    imu = bench_sensor_sim.SENSORS["imu"] | {"history": length, "drop_probability": 0.1}
    return bench_sensor_sim.parameters(_ROOM, "imu") | {"sensors": {"imu": imu}}


def main() -> None:
    everything, batch = (bench_sensor_sim.parameters(_ROOM, workload) for workload in ("all", "batch"))
    with tempfile.TemporaryDirectory() as folder:
        pairs = {
            "duration: `all`, 6 s to 60 s": [cost(everything, seconds) for seconds in (6, 60)],
            "environments: `batch`, 16 to 160": [cost(batch, 2, n_envs) for n_envs in (16, 160)],
            "sensors: `all`, 6 to 60": [cost(with_copies(count), 2) for count in (1, 10)],
            "history: 8 IMUs that drop a tenth, 100 to 1 000": [cost(with_history(n), 6, 8) for n in (100, 1000)],
            "triangles: `all` without pads, 100 000 to 1 000 000": [
                cost(with_boulder(Path(folder), triangles), 4) for triangles in (100_000, 1_000_000)
            ],
        }
    print("| Ten times the | Time | Memory |\n|---|---|---|")
    for label, ((small_time, small_mb), (large_time, large_mb)) in pairs.items():
        print(f"| {label} | {large_time / small_time:.1f}× | {large_mb - small_mb:+.0f} MB |")


if __name__ == "__main__":
    main()
