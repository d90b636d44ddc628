"""The CPU time to load a mesh world or a map, and to step the rover in it, by their size.

    python benchmarks/mesh_world.py

On rough terrain each triangle is a convex piece of its own, until they are too many and it becomes a height field.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw

from sensor_sim import Simulation

CASES = [("rough", 25), ("rough", 50), ("rough", 99), ("rough", 160), ("rough", 320), ("flat", 320)]
MAPS = [(1000, 1, 0.0), (4000, 1, 0.0), (4000, 1, 0.001), (4000, 17, 0.0)]
ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": False, "xyz": (2, 2, 0.12)}
STEPS = 500


def terrain(cells: int, roughness: float) -> trimesh.Trimesh:
    """A square of `cells` by `cells` squares, each 0.2 m wide."""
    x, y = np.mgrid[: cells + 1, : cells + 1].reshape(2, -1)
    heights = np.random.default_rng(0).uniform(0, roughness, len(x))
    corners = np.flatnonzero((x < cells) & (y < cells))[:, None, None]
    faces = corners + np.array([(0, cells + 1, cells + 2), (0, cells + 2, 1)])
    return trimesh.Trimesh(np.column_stack([0.2 * x, 0.2 * y, heights]), faces.reshape(-1, 3), process=False)


def save_map(folder: Path, side: int, slant_deg: float, specks: float) -> Path:
    """Rooms of 10 m with slanted walls, as SLAM leaves them, and that share of the cells as noise."""
    draw = ImageDraw.Draw(image := Image.new("L", (side, side), 254))
    lean = round(side * np.tan(np.radians(slant_deg)))
    for start in range(-lean // 200 * 200, side, 200):
        draw.line([(start, 0), (start + lean, side)], 0, 2)
        draw.line([(0, start + lean), (side, start)], 0, 2)
    pixels = np.array(image)
    pixels[np.random.default_rng(0).random(pixels.shape) < specks] = 0
    pixels[-60:-20, 20:60] = 254  # The rover stands here.
    Image.fromarray(pixels).save(folder / "map.pgm")
    keys = "image: map.pgm, resolution: 0.05, origin: [0, 0, 0], negate: 0, occupied_thresh: 0.65, free_thresh: 0.2"
    (folder / "map.yaml").write_text(f"{{{keys}}}")
    return folder / "map.yaml"


def measure(file: Path) -> str:
    start = time.process_time()
    with Simulation.from_parameters({"world": {"file": file}, "robots": {"rover": ROVER}}) as sim:
        loading = time.process_time() - start
        sim.step(STEPS)
        start = time.process_time()
        sim.step(STEPS)
        step_us = (time.process_time() - start) / STEPS * 1e6
        return f"{len(sim.world.blueprint.geoms):6} shapes, loaded in {loading:5.2f} s, {step_us:4.0f} µs a step"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        terrain(2, 0.05).export(file := Path(folder, "terrain.stl"))
        measure(file)  # for the imports
        for kind, cells in CASES:
            (mesh := terrain(cells, 0.05 if kind == "rough" else 0.0)).export(file)
            print(f"{kind:5} {len(mesh.faces):7} triangles: {measure(file)}")
        for side, slant_deg, specks in MAPS:
            file = save_map(Path(folder), side, slant_deg, specks)
            print(f"map of {side}², walls at {slant_deg}°, {specks:.1%} specks: {measure(file)}")


if __name__ == "__main__":
    main()
