"""How many of a furnished world's objects a detector that was trained on photographs finds, in our images and Gazebo's.

python benchmarks/detector.py small_house.world out

It needs `transformers` and `timm`, and downloads facebook/detr-resnet-50. Gazebo takes part if GAZEBO_PYTHON names the
interpreter of its environment. Views, images and findings are kept in the folder, and only what is missing there is
made: delete `raycast` in it to judge a changed renderer.
"""

import argparse
import collections
import functools
import json
import re
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import compare
import harness
import numpy as np
import world_rig as rig
import worlds
from PIL import Image

from sensor_sim import Simulation

MODEL, LEAST_SCORE, LEAST_OVERLAP = "facebook/detr-resnet-50", 0.7, 0.5
VIEWS = 50
CLASSES = {
    "chair": "chair",
    "couch": "sofa|couch",
    "bed": "bed",
    "tv": "tv",
    "refrigerator": "refrigerator|fridge",
    "dining table": "[a-z]*table",
    "vase": "vase",
    "sports ball": "ball",
}
"""The detector's classes, and what the labels of their entities start with. A capital letter may follow: `ChairA`."""
RENDERINGS = {
    "raycast": {},
    "antialiasing": {"antialiasing": True},
    "indirect_light": {"antialiasing": True, "indirect_light": True},
}
_LEAST_SIDE, _LEAST_SHARE = 24, 0.3  # pixels, and the visible share, of an object that ought to be found
_VIEWS_AT_ONCE = 17  # in Gazebo, whose every camera takes memory
_LENS = {"width": rig.WIDTH, "height": rig.HEIGHT, "vertical_fov_deg": harness.CAMERA_FOV_Y_DEG}
_CAMERA = {"type": "camera", "rate": 0, "near": rig.NEAR, "far": rig.FAR, **_LENS}


def class_of(label: str) -> str | None:
    return next((name for name, start in CLASSES.items() if re.match(rf"(?i:{start})[A-Z]?(_|$)", label)), None)


def choose_views(world: dict[str, Any]) -> list[dict[str, Any]]:
    """Poses at eye height that look at each object in turn, and the true boxes. Only geometry decides on them."""
    random, views = np.random.default_rng(0), []
    camera = _CAMERA | {"channels": ["depth", "detections"]}
    with Simulation.from_parameters({"world": world, "sensors": {"eye": camera}}) as sim:
        eye, blueprint = sim.sensors["eye"], sim.world.blueprint
        places = {
            link: blueprint.bodies.rest.positions[body]
            for body, link in enumerate(sim.world.names.links)
            if blueprint.bodies.parent[body] == 0 and class_of(link)
        }
        if not places:
            raise SystemExit(f"no entity's name starts with any of {list(CLASSES.values())}")
        for attempt in range(200 * VIEWS):
            target = list(places.values())[attempt % len(places)]
            distance, yaw = random.uniform(1.5, 4), random.uniform(-np.pi, np.pi)
            xyz = [target[0] - distance * np.cos(yaw), target[1] - distance * np.sin(yaw), 1.3]
            rpy = [0.0, np.arctan2(xyz[2] - max(target[2], 0.5), distance), yaw + random.uniform(-0.2, 0.2)]
            eye.configure(xyz=xyz, rpy=rpy)
            frame = eye.capture().data.numpy()
            count, names = int(frame.detection_count[0]), eye.model.label_names("eye", "label")
            objects = [
                {
                    "class": kind,
                    "box": box.tolist(),
                    "counts": bool(min(box[2:] - box[:2]) >= _LEAST_SIDE and share >= _LEAST_SHARE),
                }
                for number, box, share in zip(
                    frame.detection_labels[0, :count],
                    frame.detection_boxes[0],
                    frame.detection_visible_shares[0],
                    strict=False,
                )
                if (kind := class_of(names[number]))
            ]
            is_indoors = np.isfinite(frame.depth).mean() > 0.9 and frame.depth.min() > 0.6
            if is_indoors and any(each["counts"] for each in objects):
                views.append({"pose": list(map(float, (*xyz, *rpy))), "objects": objects})
            if len(views) == VIEWS:
                break
    return views


def draw_ours(world: dict[str, Any], keys: dict[str, Any], poses: list[list[float]], folder: Path) -> None:
    with Simulation.from_parameters({"world": world, "sensors": {"eye": _CAMERA | keys}}) as sim:
        for number, pose in enumerate(poses):
            sim.sensors["eye"].configure(xyz=pose[:3], rpy=pose[3:])
            Image.fromarray(sim.sensors["eye"].capture().data.numpy().color[0]).save(folder / f"{number}.png")


def draw_gazebos(world: dict[str, Any], poses: list[list[float]], folder: Path) -> None:
    for first in range(0, len(poses), _VIEWS_AT_ONCE):
        some = poses[first : first + _VIEWS_AT_ONCE]
        with tempfile.TemporaryDirectory() as scratch:
            worlds.run("gazebo", rig.Job(world["file"], world["model_paths"], "rig", [0, 0, 0], 1, some, scratch))
            for number in range(len(some)):
                Image.open(Path(scratch, f"gazebo_{number}.ppm")).save(folder / f"{first + number}.png")


@functools.cache
def detector() -> Any:
    import transformers

    return transformers.AutoModelForObjectDetection.from_pretrained(MODEL).eval()


def detect(file: Path) -> list[dict[str, Any]]:
    """At the image's own size, with the mean and deviation of ImageNet, on which the model was trained."""
    import torch

    levels = (np.asarray(Image.open(file)) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        answer = detector()(pixel_values=torch.tensor(levels, dtype=torch.float32).permute(2, 0, 1)[None])
    scores, kinds = answer.logits[0].softmax(-1)[:, :-1].max(-1)
    middles, sizes = np.split(answer.pred_boxes[0].numpy() * (rig.WIDTH, rig.HEIGHT, rig.WIDTH, rig.HEIGHT), 2, axis=1)
    return [
        {"class": detector().config.id2label[kind], "score": score, "box": box}
        for kind, score, box in zip(
            kinds.tolist(), scores.tolist(), np.hstack([middles - sizes / 2, middles + sizes / 2]).tolist(), strict=True
        )
    ]


def overlap(first: list[float], second: list[float]) -> float:
    """The intersection of two boxes over their union."""
    a, b = np.reshape(first, (2, 2)), np.reshape(second, (2, 2))
    shared = (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0])).clip(0).prod()
    return float(shared / ((a[1] - a[0]).prod() + (b[1] - b[0]).prod() - shared))


def judge(objects: list[dict[str, Any]], findings: list[dict[str, Any]]) -> collections.Counter[str]:
    """The objects that are found, by class, and the findings that are `false`. Each object is found at most once."""
    left, tally = list(objects), collections.Counter[str]()
    for finding in sorted(findings, key=lambda each: -each["score"]):
        if finding["score"] >= LEAST_SCORE and finding["class"] in CLASSES:
            alike = [each for each in left if each["class"] == finding["class"]]
            best = max(alike, key=lambda each: overlap(each["box"], finding["box"]), default=None)
            if best and overlap(best["box"], finding["box"]) >= LEAST_OVERLAP:
                left.remove(best)
                tally[best["class"]] += best["counts"]
            else:
                tally["false"] += 1
    return tally


def kept(file: Path, make: Any) -> Any:
    if not file.exists():
        file.write_text(json.dumps(make()))
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only-images", action="store_true", help="do not run the detector")
    arguments = parser.parse_args()
    source, folder = arguments.world.resolve(), arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    has_shadows = ET.parse(source).findtext("world/scene/shadows", "true").strip() in ("true", "1")
    with tempfile.TemporaryDirectory() as scratch:
        nearby = [each / "models" for each in source.parents[:3] if (each / "models").is_dir()][:1]
        file, paths = worlds.copy_world(source, nearby, Path(scratch), has_shadows)
        world = {"file": str(file), "model_paths": list(map(str, paths)), "skip_missing": True}
        views = kept(folder / "views.json", lambda: choose_views(world))
        painters = {name: functools.partial(draw_ours, world, keys) for name, keys in RENDERINGS.items()}
        if compare.interpreter("gazebo") or (folder / "gazebo").is_dir():
            painters["gazebo"] = functools.partial(draw_gazebos, world)
        for name, draw in painters.items():
            if not (folder / name / f"{len(views) - 1}.png").exists():
                (folder / name).mkdir(exist_ok=True)
                draw([view["pose"] for view in views], folder / name)
    if arguments.only_images:
        return
    rows = {
        "true objects": collections.Counter(
            each["class"] for view in views for each in view["objects"] if each["counts"]
        )
    }
    for name in painters:
        rows[name] = collections.Counter()
        for number, view in enumerate(views):
            image = folder / name / f"{number}.png"
            rows[name] += judge(view["objects"], kept(image.with_suffix(".json"), functools.partial(detect, image)))
    print(f"| In {len(views)} views | All | {' | '.join(CLASSES)} | False findings |\n{'|---' * (len(CLASSES) + 3)}|")
    for name, tally in rows.items():
        cells = [name, sum(tally[kind] for kind in CLASSES), *(tally[kind] for kind in CLASSES), tally["false"]]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
