"""Our side of `worlds.py`, with default settings. Every sample is encoded as a message, as Gazebo's are."""

import math
import resource
import time
from collections import Counter
from pathlib import Path
from typing import Any

import harness
import numpy as np
import world_rig as rig

from sensor_sim import Simulation, messages
from sensor_sim.stream import Stream

_ELEVATION_DEG = harness.LIDAR_FOV_Y_DEG / 2
_KINDS = {
    "/camera/color/image_raw": "color",
    "/camera/depth/image_raw": "depth",
    "/imu/data": "imu",
    "/lidar/points": "lidar",
}


def camera(job: rig.Job) -> dict[str, Any]:
    lens = {"width": rig.WIDTH, "height": rig.HEIGHT, "vertical_fov_deg": harness.CAMERA_FOV_Y_DEG}
    return lens | {
        "type": "camera",
        "rate": harness.CAMERA_HZ,
        "near": rig.NEAR,
        "far": rig.FAR,
        "shadows": job.has_shadows,
    }


def rig_parameters(job: rig.Job) -> dict[str, Any]:
    times = np.linspace(0, 3 * job.seconds, 97)
    rows = [
        (each, *job.xyz, 0, 0, math.sin(math.pi * each / job.seconds), math.cos(math.pi * each / job.seconds))
        for each in times
    ]
    np.savetxt(path := Path(job.world).with_suffix(".turn.tum"), rows)
    beams = {"rings": rig.RINGS, "columns": rig.COLUMNS, "elevation_deg": [-_ELEVATION_DEG, _ELEVATION_DEG]}
    lidar = beams | {"type": "lidar", "rate": harness.LIDAR_HZ, "min_range": rig.NEAR, "max_range": rig.FAR}
    sensors = {"color": camera(job), "lidar": lidar, "imu": {"type": "imu", "rate": rig.IMU_HZ}}
    return {
        "robots": {"rig": {"trajectory": {"file": path}}},
        "sensors": {keys["type"]: keys | {"link": "rig"} for kind, keys in sensors.items() if kind in job.rates},
    }


def measure(job: rig.Job, simulation: Simulation) -> None:
    stream, counts, pictures = Stream(simulation), Counter[str](), {}
    stream.select([topic for topic in stream.topics if topic.name in _KINDS])
    timed, warm_up, turn = job.timing

    def run(count: int) -> tuple[float, float]:
        counts.clear()
        while counts[timed] < count:
            for time_ns, topic, data in stream.step():
                if kind := _KINDS.get(topic.name):
                    counts[kind] += 1
                if kind == "color" and (number := job.picture_at(time_ns / 1e9)) is not None:
                    pictures[number] = data
        return simulation.time_ns / 1e9, time.process_time()

    (start, cpu_before), (end, cpu) = run(warm_up), run(turn)
    harness.emit(
        peer="sensor_sim",
        cores=(cpu - cpu_before) / (end - start),
        peak_rss_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        rates={kind: count / (end - start) for kind, count in counts.items()},
    )
    for number, data in pictures.items():
        job.save(
            "sensor_sim", number, messages.typestore().deserialize_cdr(data, "sensor_msgs/msg/Image").data.tobytes()
        )


def main() -> None:
    job = rig.Job.given()
    world = {"world": {"file": job.world, "model_paths": job.model_paths, "skip_missing": True}}
    views = {
        f"view_{number}": camera(job) | {"xyz": pose[:3], "rpy": pose[3:]} for number, pose in enumerate(job.views)
    }
    with Simulation.from_parameters(world | ({"sensors": views} if views else rig_parameters(job))) as simulation:
        if not views:
            return measure(job, simulation)
        for number, name in enumerate(views):
            frame = simulation.sensors[name].capture().data.numpy()
            job.save("sensor_sim", number, frame.color.tobytes())
            frame.depth.astype(np.float32).tofile(job.depth_file("sensor_sim", number))
        harness.emit(peer="sensor_sim")


if __name__ == "__main__":
    main()
