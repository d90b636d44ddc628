"""The CPU time of a spawn and of a deletion, until a camera, a LiDAR and the stream all show it.

python benchmarks/spawning.py                  # in our warehouse
python benchmarks/spawning.py house.world      # in that world
"""

import argparse
import statistics
import time
from collections.abc import Callable

from sensor_sim import Simulation
from sensor_sim.stream import Stream

ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": ["imu"]}
SENSORS = {
    "eye": {"type": "camera", "xyz": [0, 0, 1], "width": 160, "height": 120, "channels": ["color", "depth"]},
    "lidar": {"type": "lidar", "xyz": [0, 0, 1], "columns": 360, "rings": 1},
}
REPEATS = 5


def cost(stream: Stream, change: Callable[..., None], *arguments: object) -> tuple[float, float]:
    """Of the call alone, and with a capture of each sensor and the stream's messages [s]."""
    start = time.process_time()
    change(*arguments)
    call = time.process_time() - start
    for name in SENSORS:
        stream.simulation.sensors[name].capture()
    stream.changes()
    return call, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", nargs="?", default="warehouse")
    world = {"file": parser.parse_args().world, "skip_missing": True}
    with Simulation.from_parameters({"world": world, "sensors": SENSORS}) as sim:
        stream = Stream(sim)
        sim.spawn(
            "earlier", {"shape": "sphere", "radius": 0.1, "xyz": [0, 1, 0.2]}
        )  # Else a deletion compiles nothing.
        changes = {
            "spawn a box": (sim.spawn, "new", {"shape": "box", "size": [0.3, 0.3, 0.3], "xyz": [1, 0, 0.2]}),
            "delete it": (sim.delete, "new"),
            "spawn the rover": (sim.spawn_robot, "new", ROVER),
            "delete that": (sim.delete, "new"),
        }
        rounds = [[cost(stream, *change) for change in changes.values()] for _ in range(1 + REPEATS)]
    for words, costs in zip(changes, zip(*rounds[1:], strict=True), strict=True):
        call, whole = map(statistics.mean, zip(*costs, strict=True))
        print(f"{words}: {call:.3f} s for the call, {whole:.3f} s until all shows it")


if __name__ == "__main__":
    main()
