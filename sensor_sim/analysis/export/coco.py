"""COCO's images and instance annotations."""

import contextlib
import dataclasses
import functools
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sensor_sim.analysis.export.cameras import photograph_topics
from sensor_sim.analysis.export.detections import BOXES, best_guess, check_labels, companion, pixel_box
from sensor_sim.analysis.export.files import write_png
from sensor_sim.analysis.export.source import ExportedBag
from sensor_sim.analysis.pictures import pixels
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message

_log = logging.getLogger(__name__)

_NAMES_TYPE = "sensor_sim/msg/SegmentationLabels"
_WHAT_TO_RECORD = "record a camera with `channels: [color, segmentation, detections]` and `segmentation_level: entity`"


@dataclasses.dataclass
class _LabelledCamera:
    """One camera of one bag."""

    topics: list[str]
    """Of the images, the boxes and, if there is one, the segmentation."""
    stamps: set[int] = dataclasses.field(default_factory=set)
    """Those that all the topics have."""
    ids: dict[str, int] = dataclasses.field(default_factory=dict)
    """What stands for each entity in the segmentation."""

    def learn_names(self, message: Message) -> None:
        self.ids |= {name: number for number, name in enumerate(message.names)}


def write_coco(
    bags: Sequence[Path],
    opened: Callable[[Path], contextlib.AbstractContextManager[ExportedBag]],
    wanted: Sequence[str],
    output: Path,
) -> str:
    labels, views = set[str](), {}
    for bag in bags:
        with opened(bag) as source:
            views[bag] = _survey(source, labels)
    check_labels(wanted, labels)
    categories = {label: number for number, label in enumerate(dict.fromkeys(wanted) or sorted(labels), 1)}
    images, count = list[dict[str, Any]](), 0
    with (output / "annotations.json").open("w", encoding="utf-8") as file:
        file.write('{"annotations": [')
        for bag in bags:
            with opened(bag) as source:
                for view, stamp, (image, boxes, *segmentation) in _frames(source, views[bag]):
                    levels, number = pixels(image), len(images) + 1
                    write_png(output / f"images/{number:012d}.png", levels)
                    entry = {
                        "id": number,
                        "file_name": f"{number:012d}.png",
                        "width": levels.shape[1],
                        "height": len(levels),
                    }
                    images.append(entry | {"bag": bag.name, "topic": view.topics[0], "stamp_ns": stamp})
                    ids = _ids(segmentation[0]) if segmentation else None
                    for detection in boxes.detections:
                        if category := categories.get(best_guess(detection).class_id):
                            count += 1
                            keys = {"id": count, "image_id": number, "category_id": category}
                            keys |= _annotation(detection, view, ids, bool(source.parameters))
                            file.write(("," if count > 1 else "") + "\n" + json.dumps(keys))
        rest = {
            "images": images,
            "categories": [{"id": number, "name": name, "supercategory": name} for name, number in categories.items()],
            "info": {"description": "Exported by sensor_sim"},
            "licenses": [],
        }
        file.write("\n],\n" + json.dumps(rest).removeprefix("{") + "\n")
    return f"{len(images)} images with {count} annotations in {len(categories)} categories"


def _survey(source: ExportedBag, labels: set[str]) -> list[_LabelledCamera]:
    """Also adds the labels that are seen."""
    views, listeners = [], dict[str, Callable[[Message], None]]()
    for topic in photograph_topics(source):
        if (boxes := companion(source, topic, BOXES, "detections/boxes")) is None:
            _log.warning("%s is left out, since it has no detections", topic)
            continue
        views.append(view := _LabelledCamera([topic, boxes]))
        listeners[boxes] = functools.partial(_add_labels, labels)
        masks = companion(source, topic, "sensor_msgs/msg/Image", "segmentation/image_raw")
        names = f"{str(masks).replace('/truth/', '/').rpartition('/')[0]}/labels"
        if masks and source.types.get(names) == _NAMES_TYPE and source.first(names).level == "entity":
            view.topics.append(masks)
            listeners[names] = view.learn_names
        else:
            _log.warning("%s gets boxes and no masks. For those, %s", topic, _WHAT_TO_RECORD)
    if not views:
        raise ConfigError(f"it has no images with a vision_msgs/Detection2DArray in their frame: {_WHAT_TO_RECORD}")
    source.survey([topic for view in views for topic in view.topics], listeners)
    for view in views:
        view.stamps = set.intersection(*(set(source.stamps[topic].tolist()) for topic in view.topics))
        if not view.stamps:
            raise ConfigError(f"{' and '.join(view.topics)} share no stamp, and labels must have that of their image")
        if missing := len(source.stamps[view.topics[0]]) - len(view.stamps):
            _log.warning("%d images of %s are left out, since no labels have their stamps", missing, view.topics[0])
    return views


def _add_labels(labels: set[str], boxes: Message) -> None:
    labels.update(best_guess(detection).class_id for detection in boxes.detections)


def _frames(source: ExportedBag, views: list[_LabelledCamera]) -> Iterator[tuple[_LabelledCamera, int, list[Message]]]:
    """A view's messages of one stamp, as soon as the last of them has come."""
    waiting: dict[tuple[str, int], dict[str, Message]] = {}
    for topic, stamp, message in source.messages(topic for view in views for topic in view.topics):
        for view in views:
            if topic in view.topics and stamp in view.stamps:
                parts = waiting.setdefault((view.topics[0], stamp), {})
                parts[topic] = message
                if len(parts) == len(view.topics):
                    del waiting[view.topics[0], stamp]
                    yield view, stamp, [parts[each] for each in view.topics]


def _ids(image: Message) -> Array:
    """(width, height), which is the order of COCO's masks."""
    return np.ascontiguousarray(
        image.data.view(">u2" if image.is_bigendian else "<u2").reshape(image.height, -1)[:, : image.width].T
    )


def _annotation(
    detection: Message, view: _LabelledCamera, ids_by_column: Array | None, is_simulated: bool
) -> dict[str, Any]:
    """COCO counts from the image's corner, so a pixel's own box starts at its column and row."""
    box = [*pixel_box(detection)[:2].tolist(), detection.bbox.size_x, detection.bbox.size_y]
    keys = {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "entity": detection.id}
    keys["visible_share" if is_simulated else "score"] = best_guess(detection).score
    if ids_by_column is not None:
        mask = ids_by_column.ravel() == view.ids.get(detection.id, -1)
        if not mask.any():
            raise ConfigError(f"{view.topics[2]} lacks {detection.id!r}, which {view.topics[1]} has at the same stamp")
        edges = np.flatnonzero(np.diff(mask, prepend=False))  # The runs go down the columns, and start with zeros.
        counts = np.diff(edges, prepend=0, append=len(mask)).tolist()
        keys |= {"area": int(mask.sum()), "segmentation": {"size": ids_by_column.shape[::-1], "counts": counts}}
    return keys
