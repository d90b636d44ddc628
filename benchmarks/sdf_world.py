"""The CPU time and the memory that it takes to load an SDF world, and how the time grows with the number of models.

python benchmarks/sdf_world.py                 # 100 to 10 000 shelves
python benchmarks/sdf_world.py --robot         # the same, with the rover among them
python benchmarks/sdf_world.py house.world     # that world, until it is loaded and until it has a picture

Each load has a process of its own, as a user's has. In one process, a small world would reuse a large one's memory.
"""

import argparse
import functools
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import trimesh

from sensor_sim import Simulation

CAMERA = {"type": "camera", "xyz": [0, 0, 1], "width": 160, "height": 120, "channels": ["color", "depth"]}
ROVER = {
    "file": Path(__file__).parents[1] / "config/models/rover.urdf.xacro",
    "xyz": [-2, 0, 0.1],
    "gazebo_sensors": False,
}
SHELF = """<sdf version="1.9"><model name="shelf"><static>true</static><link name="link">
<visual name="visual"><geometry><mesh><uri>shelf.stl</uri></mesh></geometry></visual>
<collision name="collision"><geometry><mesh><uri>shelf.stl</uri></mesh></geometry></collision>
</link></model></sdf>"""
COUNTS = (100, 300, 1000, 3000, 10000)


def shelves(folder: Path, count: int) -> Path:
    """A world with that many includes of one model, whose mesh is four boards."""
    boards = [trimesh.creation.box((1, 0.4, 0.02)).apply_translation((0, 0, 0.5 * level)) for level in range(1, 5)]
    trimesh.util.concatenate(boards).export(folder / "shelf.stl")
    (folder / "shelf.sdf").write_text(SHELF)
    includes = "".join(
        f"<include><uri>shelf.sdf</uri><name>shelf_{index}</name>"
        f"<pose>{index % 50 * 2} {index // 50} 0 0 0 0</pose></include>"
        for index in range(count)
    )
    (world := folder / f"shelves_{count}.sdf").write_text(
        f'<sdf version="1.9"><world name="w">{includes}</world></sdf>'
    )
    return world


def load(world: Path, has_robot: bool = False) -> tuple[float, float]:
    """The CPU time until it is loaded, and until a camera that is then added has its first picture [s]."""
    start, robots = time.process_time(), {"rover": ROVER} if has_robot else {}
    with Simulation.from_parameters({"world": {"file": world, "skip_missing": True}, "robots": robots}) as sim:
        loading = time.process_time() - start
        sim.add_sensor("eye", CAMERA).capture()
        return loading, time.process_time() - start


def measure(world: Path, smallest: Path, has_robot: bool) -> tuple[float, ...]:
    """The CPU time for imports, kernels and the smallest world [s], the two of `load` [s], and peak memory [GB]."""
    load(smallest, has_robot)
    return time.process_time(), *load(world, has_robot), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path, nargs="?")
    parser.add_argument("--robot", action="store_true", help="load the rover too")
    parser.add_argument("--repeats", type=int, default=5, help="the figures are medians")
    arguments, spawning = parser.parse_args(), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool:
        smallest = shelves(Path(folder), 1)
        worlds = [arguments.world.resolve()] if arguments.world else [shelves(Path(folder), each) for each in COUNTS]
        measure_one = functools.partial(measure, smallest=smallest, has_robot=arguments.robot)
        # The sizes take turns, so that a change of load falls on all.
        rounds = [list(pool.map(measure_one, worlds)) for _ in range(arguments.repeats)]
    times = {}
    for world, count, runs in zip(worlds, COUNTS, zip(*rounds, strict=True), strict=False):
        start, loading, times[count], memory = map(statistics.median, zip(*runs, strict=True))
        growth = f", {times[count] / times[count // 10]:.1f}× that of {count // 10}" if count // 10 in times else ""
        print(f"{world.name}, after {start:.1f} s to start: loaded in {loading:.2f} s")
        print(f"  first picture after {times[count]:.2f} s{growth}; {memory:.2f} GB in all")


if __name__ == "__main__":
    main()
