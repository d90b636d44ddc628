"""What labels add to the CPU time of a camera's frame and of a LiDAR's sweep, with their messages.

python benchmarks/labels.py                           # in our warehouse
python benchmarks/labels.py house.world 0 0 1.2       # in that world, from that point
"""

import argparse
import contextlib
import math
import time
from typing import Any

from scipy.spatial.transform import Rotation

from sensor_sim import Simulation

CAMERA = {"type": "camera", "channels": ["color", "depth"]}
LIDAR = {"type": "lidar", "rings": 32, "columns": 1024}
PLAIN = {"camera": "a VGA frame of colour and depth", "lidar": "a sweep of 32 × 1024 rays"}
SENSORS: dict[str, dict[str, Any]] = {
    PLAIN["camera"]: CAMERA,
    "with detections": CAMERA | {"channels": ["color", "depth", "detections"]},
    "with detections and masks": CAMERA
    | {"channels": ["color", "depth", "segmentation", "detections"], "segmentation_level": "entity"},
    "with flow": CAMERA | {"channels": ["color", "depth", "flow"]},
    "with detections and flow": CAMERA | {"channels": ["color", "depth", "detections", "flow"]},
    PLAIN["lidar"]: LIDAR,
    "with labels": LIDAR | {"labels": True},
}
VIEWS = 96  # evenly spread over a full turn
PERIOD_NS = 100_000_000


def cost(sim: Simulation, xyz: list[float], yaw: float) -> float:
    """Of one period [s]. The coloured view of the segmentation, which is only for people, is left out."""
    sensor = sim.sensors["sensor"]
    sim.set_pose("rig", xyz, Rotation.from_euler("xyz", [0.0, 0.2, yaw]).as_quat())
    sim.set_velocity("rig", [0.1, 0.0, 0.0], [0.0, 0.0, 0.1])
    outputs = [output for output in sensor.topics if output != "segmentation/image_color"]
    start = time.process_time()
    for sample in sim.step(PERIOD_NS // sim.world.step_ns):
        list(sensor.encode(sample, outputs))
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", nargs="?", default="warehouse")
    parser.add_argument("xyz", nargs="*", type=float, default=[-3.0, -1.0, 1.2])
    arguments = parser.parse_args()
    scene = {"world": {"file": arguments.world, "skip_missing": True}}
    scene["objects"] = {"rig": {"shape": "sphere", "radius": 0.02, "xyz": arguments.xyz}}
    common = {"link": "rig", "rate": 1e9 / PERIOD_NS}
    with contextlib.ExitStack() as stack:
        # The first sensor is never due, so its simulation tells the cost of physics.
        sims = [
            stack.enter_context(Simulation.from_parameters(scene | {"sensors": {"sensor": common | keys}}))
            for keys in [LIDAR | {"rate": 0}, *SENSORS.values()]
        ]
        rounds = [[cost(sim, arguments.xyz, 2 * math.pi * view / VIEWS) for sim in sims] for view in range(-2, VIEWS)]
    physics, *means = (sum(costs) / VIEWS for costs in zip(*rounds[2:], strict=True))
    costs = {words: mean - physics for words, mean in zip(SENSORS, means, strict=True)}
    for words, seconds in costs.items():
        added = seconds / costs[PLAIN[SENSORS[words]["type"]]] - 1
        print(f"{words}: {1000 * seconds:.1f} ms" + ("" if words in PLAIN.values() else f", {added:+.0%}"))


if __name__ == "__main__":
    main()
