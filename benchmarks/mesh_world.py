"""The CPU time to load a mesh world, or to refuse it, by its number of triangles.

    python benchmarks/mesh_world.py

On rough terrain each triangle is a convex piece of its own. The time for each should not grow with their number.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from sensor_sim import ConfigError, Simulation

CASES = [("rough", 25), ("rough", 50), ("rough", 99), ("rough", 160), ("rough", 320), ("flat", 320)]


def terrain(cells: int, roughness: float) -> trimesh.Trimesh:
    """A square of `cells` by `cells` squares, each 0.2 m wide."""
    x, y = np.mgrid[: cells + 1, : cells + 1].reshape(2, -1)
    heights = np.random.default_rng(0).uniform(0, roughness, len(x))
    corners = np.flatnonzero((x < cells) & (y < cells))[:, None, None]
    faces = corners + np.array([(0, cells + 1, cells + 2), (0, cells + 2, 1)])
    return trimesh.Trimesh(np.column_stack([0.2 * x, 0.2 * y, heights]), faces.reshape(-1, 3), process=False)


def load(mesh: trimesh.Trimesh) -> tuple[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        mesh.export(file := Path(folder, "terrain.stl"))
        start = time.process_time()
        try:
            with Simulation.from_parameters({"world": {"file": file}}):
                return "loaded", time.process_time() - start
        except ConfigError:
            return "refused", time.process_time() - start


def main() -> None:
    load(terrain(2, 0.05))  # for the imports
    for kind, cells in CASES:
        mesh = terrain(cells, 0.05 if kind == "rough" else 0.0)
        outcome, seconds = load(mesh)
        count = len(mesh.faces)
        print(f"{kind:5} {count:7} triangles: {outcome:7} in {seconds:5.2f} s, {seconds / count * 1e6:4.0f} µs each")


if __name__ == "__main__":
    main()
