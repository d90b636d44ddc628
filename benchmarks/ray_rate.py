"""The floor under cameras and LiDARs: `python ray_rate.py` prints how many rays one core casts in a second.

The rays are only cast: nothing is posed, shaded or stored. They start where the benchmark's camera and LiDAR are.
"""

import time
from pathlib import Path

import harness
import mujoco
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, Vector
from sensor_sim.geometry.rays.casting import cast
from sensor_sim.geometry.rays.packet import LANES, new_packet, set_ray
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry, default_engine
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.sensors.lidar.patterns import PatternOptions, make_pattern

_HERE = Path(__file__).resolve().parent
_TILE, _REPEATS = 4, 9


@kernel
def count_hits(scene: Scene, origin: Vector, packets: Array) -> int:
    hits, packet = 0, new_packet()
    for directions in packets:
        for lane in range(LANES):
            set_ray(packet, lane, origin, (directions[lane, 0], directions[lane, 1], directions[lane, 2]), 0, 100, 0)
        cast(scene, packet)
        for lane in range(LANES):
            hits += packet.primitive[lane] != MISS
    return hits


def in_packets(directions: Array) -> Array:
    """(rows, columns, 3) directions, as square tiles."""
    tiles = directions.reshape(len(directions) // _TILE, _TILE, -1, _TILE, 3).swapaxes(1, 2)
    return np.ascontiguousarray(tiles.reshape(-1, LANES, 3), np.float32)


def views(data: mujoco.MjData) -> dict[str, tuple[Array, Array]]:
    """Each sensor's origin and directions, in the world frame."""
    half = harness.LIDAR_FOV_Y_DEG / 2
    beams = make_pattern(PatternOptions(rings=64, columns=1024, elevation_deg=(-half, half))).directions
    lens = PatternOptions(pattern="camera", rings=480, columns=640, vertical_fov_deg=harness.CAMERA_FOV_Y_DEG)
    ahead = np.subtract(harness.CAMERA_LOOKAT, harness.CAMERA_POS)
    left = np.cross((0, 0, 1), ahead)
    axes = np.array([axis / np.linalg.norm(axis) for axis in (ahead, left, np.cross(ahead, left))])
    return {
        "LiDAR, 64×1024": (data.body("link1").xpos + harness.LIDAR_OFFSET, beams),
        "camera, 640×480": (np.array(harness.CAMERA_POS), make_pattern(lens).directions @ axes),
    }


def million_rays_a_second(scene: Scene, origin: Array, packets: Array) -> float:
    """By the thread's CPU time, in the best of several runs."""
    seconds = []
    for _ in range(_REPEATS):
        started = time.thread_time()
        count_hits(scene, tuple(origin), packets)
        seconds.append(time.thread_time() - started)
    return len(packets) * LANES / min(seconds) / 1e6


def main() -> None:
    engines = list(dict.fromkeys([default_engine(), "numba"]))
    print("| Scene | Rays |", " | ".join(f"{engine.capitalize()} [million/s]" for engine in engines), "|")
    print("| --- " * (2 + len(engines)) + "|")
    for name in ["room.xml", "room_panda.xml"] if (_HERE / "panda_assets").is_dir() else ["room.xml"]:
        model = mujoco.MjModel.from_xml_path(str(_HERE / name))
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        geometry, poses = SceneGeometry(Blueprint(model)), np.hstack([data.xpos, np.roll(data.xquat, -1, axis=1)])
        ray_scenes = [RayScene(geometry, engine=engine) for engine in engines]
        for label, (origin, directions) in views(data).items():
            packets = in_packets(directions)
            rates = [million_rays_a_second(ray_scene.pose(poses[None]), origin, packets) for ray_scene in ray_scenes]
            print(f"| {name} | {label} |", " | ".join(f"{rate:.3g}" for rate in rates), "|")


if __name__ == "__main__":
    main()
