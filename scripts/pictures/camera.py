"""The pictures of docs/camera.md."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from sensor_sim import Simulation

ROOT = Path(__file__).parents[2]
ROOM = {"type": "camera", "width": 320, "height": 240, "xyz": [-0.6, -1.2, 1.1], "look_at": [0.6, 1.5, 0.3]}
SMOOTH = {"antialiasing": True}
TRACED = {"renderer": "pathtrace", "samples": 32, "bounces": 2}
SPINNING = {"link": "head", "xyz": [0.065, 0, 0], "look_at": [1, 0, 0], "capture_offset": 0.03}
STEREO = {"baseline": 0.1, "disparity_noise": 0.08, "disparity_step": 0.25, "min_range": 1.8, "max_incidence_deg": 78}


def frame(keys: dict[str, Any], **world_keys: Any) -> Any:
    """The first frame of a camera in the demo's room, where the robot is set spinning."""
    camera, world = ROOM | keys, {"file": str(ROOT / "config" / "models" / "demo.xml"), **world_keys}
    with Simulation.from_parameters({"world": world, "sensors": {"camera": camera}}) as simulation:
        simulation.set_velocity("base_link", (0, 0, 0), (0, 0, 8))
        return simulation.step(31 if "link" in keys else 1)[0].data.numpy()


def draw(name: str, columns: int, panels: dict[str, Any]) -> None:
    """Each panel is an image, a depth image, or coloured points."""
    rows = len(panels) // columns
    figure, grid = plt.subplots(rows, columns, figsize=(3.6 * columns, 2.95 * rows + 0.1), layout="constrained")
    for axes, (title, panel) in zip(grid.flat, panels.items(), strict=True):
        axes.set(title=title, xticks=[], yticks=[], facecolor="black")
        if isinstance(panel, tuple):
            axes.scatter(*panel[0], c=panel[1], s=1.5, linewidths=0)
        else:
            axes.imshow(panel, **({"cmap": "turbo", "vmin": 1, "vmax": 5.5} if panel.ndim == 2 else {}))
    figure.canvas.draw()
    Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB").save(
        ROOT / "docs/images" / name, quality=85
    )


def draw_renderers() -> None:
    keys = {"raycast": SMOOTH, "pyrender": {"renderer": "pyrender", **SMOOTH}, "pathtrace": TRACED}
    draw("camera_renderers.jpg", 3, {f"renderer: {name}": frame(values).color[0] for name, values in keys.items()})


def draw_channels() -> None:
    data = frame({"channels": ["color", "depth", "points", "normals"], "points_frame": "world"})
    ids = frame({"channels": "segmentation", "segmentation_level": "geom"}).segmentation[0]
    is_indoors = data.depth < 6
    points, colors = data.points[is_indoors], data.point_colors[is_indoors] / 255
    upward = np.argsort(points[:, 2])
    panels = {
        "color": data.color[0],
        "depth": data.depth[0],
        "depth with stereo errors (black: invalid)": frame({"depth": STEREO}).depth[0],
        "normals": (0.5 - 0.5 * np.nan_to_num(data.normals[0])).clip(0, 1),
        "segmentation by geom": plt.get_cmap("tab20")(ids % 20),
        "points in the world, from above": (points[upward, :2].T, colors[upward]),
    }
    draw("camera_channels.jpg", 3, panels)


def draw_effects() -> None:
    effects = {
        "distortion": SMOOTH | {"distortion": [-0.35, 0.12, 0, 0]},
        "equidistant fisheye": SMOOTH | {"distortion_model": "equidistant", "vertical_fov_deg": 160},
        "aperture": TRACED | {"aperture": 0.15, "focus_distance": 1.8},
        "shot and read noise": {"color": {"shot_noise": 20, "noise": 4}},
        "spinning, in an instant": SPINNING | SMOOTH,
        "readout_time": SPINNING | SMOOTH | {"readout_time": 0.03},
        "exposure_time": SPINNING | {"exposure_time": 0.01, "exposure_samples": 16},
        "without antialiasing": SPINNING,
    }
    draw("camera_effects.jpg", 4, {title: frame(keys).color[0] for title, keys in effects.items()})


def draw_finish() -> None:
    grainy = TRACED | {"samples": 4}
    panels = {
        "vignetting: 1": frame(SMOOTH | {"color": {"vignetting": 1}}),
        "visibility: 12": frame(SMOOTH, weather={"visibility": 12}),
        "samples: 4": frame(grainy),
        "samples: 4, denoise": frame(grainy | {"denoise": True}),
    }
    draw("camera_finish.jpg", 4, {title: data.color[0] for title, data in panels.items()})


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"font.size": 10, "figure.dpi": 90})
    draw_channels()
    draw_effects()
    draw_finish()
    draw_renderers()
