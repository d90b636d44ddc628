"""Makes docs/images/demo.png from a recording of the demo, with one more camera that watches the robot."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from sensor_sim import Simulation
from sensor_sim.analysis.pictures import colored, depth_range, pixels
from sensor_sim.analysis.report.lidar_map import OBLIQUE, draw_map
from sensor_sim.analysis.report.page import read_panels
from sensor_sim.analysis.report.touch import draw_heat_map, taxel_values
from sensor_sim.recording.reading import open_reader
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

ROOT = Path(__file__).resolve().parents[2]
MOMENT = 8.0  # s; the pad is on the block
BACKGROUND = "#14171c"
ONCE = {"rate": 0.01, "capture_offset": MOMENT}
OBSERVER = {
    "type": "camera",
    "xyz": [2.85, -0.2, 1.35],
    "look_at": [0.8, 0.85, 0.5],
    "width": 1000,
    "height": 760,
    "vertical_fov_deg": 40,
    "channels": ["color"],
    "antialiasing": True,
}


def record_demo(bag):
    overrides = {"sensors": {"camera": ONCE, "observer": OBSERVER | ONCE}}
    with Simulation.from_file(ROOT / "config/demo.yaml", overrides=overrides) as simulation:
        record(Stream(simulation, MOMENT + 0.05), bag)


def last_message(reader, topic):
    *_, (connection, _, data) = reader.messages(reader.topics[topic].connections)
    return reader.deserialize(data, connection.msgtype)


def draw(reader):
    figure = Figure((20.2, 7.6), dpi=100, facecolor=BACKGROUND)
    panels = figure.subplot_mosaic(
        [["robot", "color", "depth"], ["robot", "lidar", "pad"]],
        width_ratios=(2, 1, 1),
        gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.008, "hspace": 0.014},
    )
    for name, topic in (("robot", "/observer/color"), ("color", "/camera/color"), ("depth", "/camera/depth")):
        image = pixels(last_message(reader, f"{topic}/image_raw"))
        panels[name].imshow(colored(image, depth_range([image])), aspect="auto")

    lidar = next(panel for panel in read_panels(reader)[0] if panel.topic == "/lidar/points")
    points = np.concatenate(lidar.scans)
    # Cut away the ceiling, and most of the two walls that would hide the room.
    points = points[points[:, 2] < np.where((points[:, :2] < (-3.4, -2.6)).any(axis=1), 0.3, 1.9)]
    draw_map(panels["lidar"], points, np.array(lidar.path), OBLIQUE, ScalarMappable(Normalize(-0.3, 1.9), "turbo"))

    pad = last_message(reader, "/pad/taxels")
    forces = taxel_values(pad)
    draw_heat_map(panels["pad"], pad, Normalize(-0.05, 1.1 * forces.max()))
    panels["pad"].collections[0].set(edgecolor=BACKGROUND, linewidth=1.5)
    panels["pad"].set_ylim(-35, 45)

    labels = {"robot": "The demo", "color": "Camera", "depth": "Depth", "lidar": "LiDAR scans, placed by TF"}
    for name, label in (labels | {"pad": f"Tactile pad: {forces.sum():.0f} N"}).items():
        panels[name].set_adjustable("datalim")
        panels[name].set_axis_off()
        plate = {"facecolor": BACKGROUND, "alpha": 0.8, "edgecolor": "none", "boxstyle": "round,pad=0.35"}
        panels[name].annotate(
            label, (0, 1), (12, -12), "axes fraction", "offset points", va="top", color="w", size=17, bbox=plate
        )
    return figure


def main():
    with tempfile.TemporaryDirectory() as folder:
        record_demo(Path(folder, "bag"))
        with open_reader(Path(folder, "bag")) as reader:
            draw(reader).savefig(Path(folder, "demo.png"))
        picture = Image.open(Path(folder, "demo.png")).convert("RGB")
    picture.thumbnail((1600, 1600), Image.Resampling.LANCZOS)
    picture.save(ROOT / "docs/images/demo.png", optimize=True)


if __name__ == "__main__":
    main()
