"""A camera's topics of vision_msgs, and the boxes in them."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from sensor_sim.analysis.export.source import ExportedBag, is_truth
from sensor_sim.base.errors import ConfigError, did_you_mean, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message

_log = logging.getLogger(__name__)

BOXES, BOXES_3D = "vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray"


def companion(source: ExportedBag, camera: str, message_type: str, output: str) -> str | None:
    """A simulated camera's topic of that output. In another bag, the only topic of that type in the camera's frame."""
    found = [each for each in source.topics(message_type) if source.frame(each) == source.frame(camera)]
    if named := [each for each in found if each.endswith(f"/{output}")]:
        return min(named, key=lambda each: is_truth(each) != is_truth(camera))
    if renamed := source.sensor(camera).get("topics", {}).get(output):
        return next((each for each in found if each.endswith("/" + renamed.lstrip("/~"))), None)
    return found[0] if len(found) == 1 and message_type in (BOXES, BOXES_3D) else None


def best_guess(detection: Message) -> Message:
    """Its likeliest hypothesis, with `class_id` and `score`."""
    if not detection.results or not hasattr(detection.results[0], "hypothesis"):
        raise ConfigError("a detection has no class: it needs results[].hypothesis, as in vision_msgs 4")
    return max((result.hypothesis for result in detection.results), key=lambda hypothesis: hypothesis.score)


def pixel_box(detection: Message) -> Array:
    """Its leftmost column, top row, rightmost column and bottom row."""
    middle = np.array([detection.bbox.center.position.x, detection.bbox.center.position.y])
    half = np.array([detection.bbox.size_x - 1, detection.bbox.size_y - 1]) / 2
    return np.concatenate([middle - half, middle + half])


def check_labels(wanted: Sequence[str], seen: Collection[str]) -> None:
    """A label that is in no image may be meant, to keep the numbers of several data sets alike."""
    for label in wanted:
        if label not in seen:
            if not set(wanted) & set(seen):
                raise ConfigError(f"--label: {unknown_name('label', label, seen)}")
            _log.warning("--label: no image shows a %r.%s", label, did_you_mean(label, seen))
