"""Makes the picture of docs/objects.md, with one of the simulator's own cameras."""

import tempfile
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]
WALKS = {"ada": ((-0.5, 2.9), (0, -1.3)), "ben": ((2.2, -0.9), (-1.15, 0.45)), "cleo": ((2.6, -0.4), (0.35, 1.1))}
"""Where each walker starts, and their velocity."""
CAMERA = {"type": "camera", "link": "world", "xyz": [-4.6, 0, 1.5], "rpy": [0, 0.14, 0], "rate": 1}
CAMERA |= {"width": 2400, "height": 1200, "vertical_fov_deg": 33}


def scene(folder):
    angles = np.linspace(0.45, np.pi / 2, 6)
    wall = np.column_stack([np.sin(angles), np.cos(angles[0]) - np.cos(angles)]) * 0.26
    outline = [(0, 0), *wall, *(wall[::-1] * (0.93, 0.92) + (0, 0.02)), (0, 0.02)]
    trimesh.creation.revolve(outline, sections=32).export(folder / "bowl.stl")
    crate = {"shape": "box", "size": [0.5, 0.4, 0.36], "color": [0.76, 0.56, 0.32]}
    objects = {
        "crate_1": crate | {"xyz": [0.1, -1.9, 0.18], "rpy": [0, 0, 0.4]},
        "crate_2": crate | {"xyz": [0.1, -1.9, 0.54], "rpy": [0, 0, 0.1]},
        "drum": {
            "shape": "cylinder",
            "radius": 0.28,
            "length": 0.85,
            "xyz": [1.2, 2.4, 0.425],
            "color": [0.2, 0.4, 0.7],
        },
        "bowl": {"file": str(folder / "bowl.stl"), "mass": 1, "xyz": [-0.9, 0.1, 0], "color": [0.92, 0.92, 0.88]},
        "ball": {"shape": "sphere", "radius": 0.14, "mass": 0.3, "xyz": [-0.9, 0.1, 0.2], "color": [0.8, 0.15, 0.12]},
        "guard": {"shape": "person", "xyz": [-0.2, -1.2, 0], "rpy": [0, 0, 2.8], "color": [0.2, 0.52, 0.38]},
    }
    for name, (start, velocity) in WALKS.items():
        x, y = np.add(start, np.multiply(velocity, 5))
        (folder / f"{name}.csv").write_text(f"time,x,y\n0,{start[0]},{start[1]}\n5,{x},{y}\n")
        objects[name] = {"shape": "person", "path": {"file": str(folder / f"{name}.csv")}}
    objects["ada"]["color"] = [0.85, 0.4, 0.12]
    return objects


def main():
    with tempfile.TemporaryDirectory() as folder:
        parameters = {"objects": scene(Path(folder)), "sensors": {"camera": CAMERA}}
        with Simulation.from_parameters(parameters) as sim:
            sim.step(1_120_000_000 // sim.step_ns)
            image = Image.fromarray(sim.sensors["camera"].capture().data.color[0].numpy())
    image.reduce(2).save(ROOT / "docs/images/objects.jpg", quality=88)


if __name__ == "__main__":
    main()
