"""Makes docs/images/labels.jpg: the detections, classes and flow of one frame in the warehouse.

With `WORLD X Y Z YAW OUTPUT` it pictures another world instead.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation, messages
from sensor_sim.analysis import pictures

ROOT = Path(__file__).resolve().parents[2]
SIGNS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
SMALLEST, LARGEST = 20, 420  # pixels; other boxes would crowd the picture


def frame(world, xyz, yaw):
    """The messages of a camera that moves forward, by topic."""
    channels = ["color", "segmentation", "detections", "flow"]
    camera = {"type": "camera", "link": "rig", "rpy": [0, 0.2, yaw], "channels": channels, "antialiasing": True}
    rig = {"shape": "sphere", "radius": 0.02, "xyz": xyz}
    parameters = {"world": {"file": world, "skip_missing": True}, "objects": {"rig": rig}}
    with Simulation.from_parameters(parameters | {"sensors": {"c": camera | {"segmentation_level": "label"}}}) as sim:
        sim.set_velocity("rig", [3 * np.cos(yaw), 3 * np.sin(yaw), 0])
        sample = sim.step(round(0.04e9 / sim.world.step_ns))[0]
        return {topic.name: messages.deserialize(data, topic.type) for topic, data in sim.sensors["c"].encode(sample)}


def corners(box):
    x, y = box.center.position.x, box.center.position.y
    return x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2


def numbers(message, axes="xyz"):
    return np.array([getattr(message, axis) for axis in axes])


if __name__ == "__main__":
    world, *place, output = sys.argv[1:] or ["warehouse", -1.0, -0.3, 1.5, 0.15, ROOT / "docs/images/labels.jpg"]
    sent = frame(world, [float(each) for each in place[:3]], float(place[3]))
    topics = "color/image_raw", "color/image_raw", "segmentation/image_color", "flow/image_raw"
    tiles = [Image.fromarray(pictures.colored(pictures.pixels(sent[f"c/{topic}"]), None).copy()) for topic in topics]
    flat, solid = ImageDraw.Draw(tiles[0]), ImageDraw.Draw(tiles[1])
    arrays = (sent[f"c/detections/{name}"].detections for name in ("boxes", "whole_boxes", "boxes_3d"))
    for tight, whole, box in zip(*arrays, strict=True):
        sides, hypothesis = (tight.bbox.size_x, tight.bbox.size_y), tight.results[0].hypothesis
        if min(sides) < SMALLEST or max(sides) > LARGEST:
            continue
        flat.rectangle(corners(whole.bbox), outline="magenta")
        flat.rectangle(corners(tight.bbox), outline="lime")
        words = f"{hypothesis.class_id[-24:]} {hypothesis.score:.0%}"
        flat.text(np.add(corners(tight.bbox)[:2], 2).tolist(), words, stroke_width=1, stroke_fill="black")
        turn = Rotation.from_quat(numbers(box.bbox.center.orientation, "xyzw"))
        points = numbers(box.bbox.center.position) + turn.apply(SIGNS * numbers(box.bbox.size))
        points = points @ sent["c/detections/camera_info"].k.reshape(3, 3).T
        for edge in EDGES if (points[:, 2] > 0).all() else ():
            solid.line((points[edge, :2] / points[edge, 2:]).ravel().tolist(), fill="cyan")
    Image.fromarray(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])).save(output, quality=80)
