"""sensor_sim itself: `python bench_sensor_sim.py room.xml WORKLOAD` prints one JSON line.

Every sample is read on the step that delivers it, as the peers' are: all its tensors or, of the IMU's, the two that
they have too. The LiDAR rolls.
"""

import argparse
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import harness

import sensor_sim
from sensor_sim import Record, Simulation

_PAD = {"link": "pad", "xyz": [0, 0, 0.011], "rows": 16, "columns": 16, "spacing": 0.004, "probe_radius": 0.002}
_LIDAR = {
    "type": "lidar",
    "link": "link1",
    "xyz": harness.LIDAR_OFFSET,
    "rate": harness.LIDAR_HZ,
    "elevation_deg": [-harness.LIDAR_FOV_Y_DEG / 2, harness.LIDAR_FOV_Y_DEG / 2],
}
_CAMERA = {
    "type": "camera",
    "rate": harness.CAMERA_HZ,
    "width": 640,
    "height": 480,
    "vertical_fov_deg": harness.CAMERA_FOV_Y_DEG,
    "near": 0.1,
    "far": 20.0,
    "shadows": False,
}
SENSORS: dict[str, dict[str, Any]] = {
    "imu": {"type": "imu", "link": "hand"},
    "force": {"type": "contact_force", "link": "crate"},
    "lidar": _LIDAR | {"rings": 64, "columns": 1024},
    "small_lidar": _LIDAR | {"rings": 16, "columns": 360},
    "camera": _CAMERA | {"xyz": harness.CAMERA_POS, "look_at": harness.CAMERA_LOOKAT},
    # The same view at the home pose, from a mount that turns with the arm.
    "carried_camera": _CAMERA | {"link": "link1", "xyz": [-2.0, -2.0, 1.267], "rpy": [0, 0.371, 0.785]},
    "kinematic": _PAD | {"type": "kinematic_taxel"},
    "elastomer": _PAD | {"type": "elastomer_taxel", "track_links": ["cube"]},
    "optical": {
        "type": "optical_tactile",
        "link": "pad",
        "xyz": [0, 0, 0.011],
        "width": 320,
        "height": 240,
        "rate": 30,
    },
}
WORKLOADS = {
    "physics": [],
    "imu": ["imu", "force"],
    "lidar": ["imu", "force", "lidar"],
    "rgbd": ["imu", "force", "camera"],
    "kinematic": ["imu", "force", "kinematic"],
    "elastomer": ["imu", "force", "elastomer"],
    "optical": ["imu", "force", "optical"],
    "all_but_pads": ["imu", "force", "lidar", "camera"],
    "all_but_pads_carried": ["imu", "force", "lidar", "carried_camera"],
    "all": ["imu", "force", "lidar", "camera", "kinematic", "elastomer"],
    "batch": ["imu", "small_lidar"],
    "batch_physics": [],
}
_IMU_READER = operator.attrgetter("linear_acceleration", "angular_velocity")


def _all_tensors(data: Any) -> Sequence[Any]:
    return list(data._asdict().values()) if isinstance(data, Record) else [data]


def parameters(scene: Path, workload: str) -> dict[str, Any]:
    return {"world": {"file": str(scene)}, "sensors": {name: SENSORS[name] for name in WORKLOADS[workload]}}


def go_home(sim: Simulation) -> dict[str, float]:
    """Put each actuated joint in the middle of its range, as the peers do."""
    model = sim.world.model
    home = {model.joint(joint).name: model.jnt_range[joint].mean() for joint in model.actuator_trnid[:, 0]}
    sim.set_joint_state(position=home)
    return home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=3.0, help="wall time to measure for")
    arguments = parser.parse_args()
    n_envs = 64 if arguments.workload.startswith("batch") else 1
    latest: dict[str, Sequence[Any]] = {}

    with Simulation.from_parameters(parameters(arguments.scene, arguments.workload), n_envs) as sim:
        home = go_home(sim)
        readers = {name: _IMU_READER if name == "imu" else _all_tensors for name in sim.sensors}

        def tick(step: int) -> None:
            if step % harness.CONTROL_EVERY == 0:
                sim.command(position=dict(zip(home, harness.joint_targets(list(home.values()), step), strict=True)))
            for sample in sim.step():
                latest[sample.sensor] = readers[sample.sensor](sample.data)

        timing = harness.measure(tick, arguments.seconds)
    # One figure per sensor, to show that it measured something.
    means = {
        f"mean_{name}": values[0].float().nan_to_num(0, 0, 0).abs().mean().item() for name, values in latest.items()
    }
    harness.emit(
        peer="sensor_sim",
        version=sensor_sim.__version__,
        scene=arguments.scene.name,
        workload=arguments.workload,
        n_envs=n_envs,
        **timing,
        **means,
    )


if __name__ == "__main__":
    main()
