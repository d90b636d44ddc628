"""Makes docs/images/worlds_warehouse.jpg: the warehouse's demo from under the roof, and from the robot's camera."""

from pathlib import Path

import numpy as np
from PIL import Image

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]
MOMENT = 4.6  # s; the robot has turned towards the middle aisle
OBSERVER = {
    "type": "camera",
    "xyz": [-6.5, -5.0, 4.2],
    "look_at": [0.0, 1.5, 0.6],
    "width": 800,
    "height": 480,
    "vertical_fov_deg": 50,
    "channels": ["color"],
    "antialiasing": True,
}

if __name__ == "__main__":
    sensors = {"observer": OBSERVER, "camera": {"antialiasing": True}}
    overrides = {"sensors": {name: keys | {"rate": 0.01} for name, keys in sensors.items()}}
    with Simulation.from_file(ROOT / "config/warehouse.yaml", overrides=overrides) as simulation:
        simulation.step(round(MOMENT / 0.002))
        views = [simulation.sensors[name].capture(truth=True).data.color[0].numpy() for name in sensors]
    Image.fromarray(np.hstack(views)).save(ROOT / "docs/images/worlds_warehouse.jpg", quality=80)
