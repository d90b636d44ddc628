"""What 3 000 fixed bodies cost beside one, and one mesh in 500 places beside one place: this prints two tables.

    python benchmarks/fixed_bodies.py

The rover drives in a circle between the bodies. Each time is CPU time, the least of several tries that alternate
between the two worlds.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trimesh

from sensor_sim import Simulation
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream
from sensor_sim.stream.scene import scene_message

_ROVER = "package://sensor_sim/config/models/rover.urdf.xacro"
_MANY_BODIES, _MANY_PLACES, _SECONDS, _TRIES = 3000, 500, 2.0, 5
_IMU = {"type": "imu", "link": "base_link", "rate": 200}
_ABOVE_THE_ROVER = {"link": "base_link", "xyz": [0.0, 0.0, 0.4]}
SENSORS: dict[str, dict[str, Any]] = {
    "an IMU": _IMU,
    "a contact sensor": {"type": "contact", "link": "base_link", "rate": 100},
    "a force-torque sensor": {"type": "force_torque", "link": "base_link", "rate": 100},
    "a LiDAR": {"type": "lidar", "preset": "vlp16", **_ABOVE_THE_ROVER},
    "a camera": {"type": "camera", "width": 320, "height": 240, "rate": 30, **_ABOVE_THE_ROVER},
}


def place(index: int) -> list[float]:
    """On a grid of 1 m, whose two halves leave the rover a lane."""
    column, row = index % 60 - 30, index // 60 - 25
    return [column + (1.5 if column >= 0 else -0.5), row, 0.25]


def with_crates(folder: Path, count: int, sensor: dict[str, Any]) -> Simulation:
    crates = "".join(
        '<body pos="{} {} {}"><geom type="box" size="0.2 0.2 0.25"/></body>'.format(*place(index))
        for index in range(count)
    )
    (file := folder / f"{count}.xml").write_text(
        f'<mujoco><worldbody><light pos="0 0 9"/><geom type="plane" size="0 0 1"/>{crates}</worldbody></mujoco>'
    )
    rover = {"file": _ROVER, "gazebo_sensors": False, "drive": {"timeout": 0}}
    parameters = {"world": {"file": file}, "robots": {"rover": rover}, "sensors": {"sensor": sensor}, "threads": 1}
    return Simulation.from_parameters(parameters)


def step(simulation: Simulation) -> Callable[[], object]:
    return lambda: simulation.step(round(_SECONDS * 1e9 / simulation.step_ns))


def record_a_bag(simulation: Simulation) -> Callable[[], object]:
    """The latched messages, such as the scene, are written once in a run of any length, and so are left out."""
    stream = Stream(simulation, _SECONDS)
    stream.changes()

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            record(stream, Path(folder, "bag"))

    return run


def compare(folder: Path, sensor: dict[str, Any], prepare: Callable[[Simulation], Callable[[], object]]) -> str:
    with with_crates(folder, 1, sensor) as one, with_crates(folder, _MANY_BODIES, sensor) as many:
        times: dict[Simulation, list[float]] = {one: [], many: []}
        for simulation in [one, many] * _TRIES:
            simulation.reset(rewind=True)
            simulation.drive(0.2, 0.8)
            run, start = prepare(simulation), time.process_time()
            run()
            times[simulation].append((time.process_time() - start) * simulation.step_ns / 1e3 / _SECONDS)
    return f"{min(times[one]):.0f} µs | {min(times[many]):.0f} µs | {min(times[many]) / min(times[one]):.2f}"


def sizes_with_boulders(folder: Path, count: int) -> str:
    trimesh.creation.icosphere(3, 0.2).export(folder / "boulder.stl")
    shape = '<geometry><mesh filename="boulder.stl"/></geometry>'
    (file := folder / "boulder.urdf").write_text(
        f'<robot name="boulder"><link name="rock"><visual>{shape}</visual></link></robot>'
    )
    robots = {f"boulder_{index}": {"file": file, "xyz": place(index)} for index in range(count)}
    start = time.process_time()
    with Simulation.from_parameters({"robots": robots}) as simulation:
        seconds, scene = time.process_time() - start, scene_message(simulation.world)
        return f"{seconds:.2f} s | {simulation.world.model.nbuffer / 1e6:.1f} MB | {len(scene) / 1e6:.1f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"| A step of the rover with | 1 fixed body | {_MANY_BODIES} | Ratio |\n|---|---|---|---|")
        print(f"| an IMU, recorded | {compare(folder, _IMU, record_a_bag)} |")
        for label, sensor in SENSORS.items():
            print(f"| {label} | {compare(folder, sensor, step)} |", flush=True)
        print("\n| Places of a mesh of 1 280 triangles | Loading | Model | `~/scene` |\n|---|---|---|---|")
        for count in (1, _MANY_PLACES):
            print(f"| {count} | {sizes_with_boulders(folder, count)} |")


if __name__ == "__main__":
    main()
