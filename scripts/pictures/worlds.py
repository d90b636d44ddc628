"""Makes docs/images/worlds_yard.jpg: a small SDF world, in colour and in depth."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]
CAMERA = {
    "type": "camera",
    "xyz": [-3, -4, 2],
    "look_at": [0.2, 0.2, 0.5],
    "width": 640,
    "height": 400,
    "vertical_fov_deg": 38,
    "channels": ["color", "depth"],
    "antialiasing": True,
}
NEAREST, FURTHEST = 3.0, 10.0  # m

if __name__ == "__main__":
    parameters = {"world": {"file": ROOT / "config/models/yard.sdf"}, "sensors": {"eye": CAMERA}}
    with Simulation.from_parameters(parameters) as simulation:
        data = simulation.sensors["eye"].capture(truth=True).data
    shares = ((data.depth[0].numpy() - NEAREST) / (FURTHEST - NEAREST)).clip(0, 1)
    depth = colormaps["viridis_r"](shares, bytes=True)[..., :3]
    Image.fromarray(np.hstack([data.color[0].numpy(), depth])).save(ROOT / "docs/images/worlds_yard.jpg", quality=88)
