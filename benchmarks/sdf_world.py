"""The CPU time and the memory that it takes to load an SDF world, and how the time grows with the number of models.

python benchmarks/sdf_world.py                 # 100 and 1 000 shelves, then 300 and 3 000
python benchmarks/sdf_world.py house.world     # that world, with no sensor and then with one camera
"""

import argparse
import gc
import resource
import tempfile
import time
from pathlib import Path

import trimesh

from sensor_sim import Simulation

CAMERA = {"type": "camera", "xyz": [0, 0, 1], "width": 160, "height": 120, "channels": ["color", "depth"]}
SHELF = """<sdf version="1.9"><model name="shelf"><static>true</static><link name="link">
<visual name="visual"><geometry><mesh><uri>shelf.stl</uri></mesh></geometry></visual>
<collision name="collision"><geometry><mesh><uri>shelf.stl</uri></mesh></geometry></collision>
</link></model></sdf>"""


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


def load(world: Path, has_camera: bool = True) -> float:
    """The CPU time until it is ready, and has its first picture if it has a camera [s]."""
    start = time.process_time()
    with Simulation.from_parameters(
        {"world": {"file": world, "skip_missing": True}, "sensors": {"eye": CAMERA} if has_camera else {}}
    ) as sim:
        for sensor in sim.sensors.values():
            sensor.capture()
        return time.process_time() - start


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path, nargs="?")
    world = parser.parse_args().world
    with tempfile.TemporaryDirectory() as folder:
        load(shelves(Path(folder), 1))
        print(f"imports, kernels and a world of one shelf: {time.process_time():.1f} s, {peak_memory()}")
        if world:
            for has_camera, words in ((False, "with no sensor"), (True, "until its first picture")):
                print(f"{world.name} {words}: {load(world.resolve(), has_camera):.1f} s more, {peak_memory()} in all")
                gc.collect()
        else:
            for count in (100, 300):
                few, many = (load(shelves(Path(folder), each)) for each in (count, 10 * count))
                print(f"{count} shelves: {few:.2f} s; {10 * count}: {many:.2f} s, {many / few:.1f}×, {peak_memory()}")


if __name__ == "__main__":
    main()
