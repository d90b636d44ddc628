"""COCO and KITTI's objects, against boxes whose places are known."""

import shutil

import numpy as np
import pytest
from export_kit import CAMERA, export, foreign, read, record, without
from PIL import Image
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pykitti.utils import read_calib_file, roty

from sensor_sim.base.errors import ConfigError

# pycocotools 2.0.11 makes its arrays in a way that NumPy 2 warns of.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

BOX = {"shape": "box", "static": True, "size": [0.6, 0.3, 0.4]}
OBJECTS = {
    "crate1": BOX | {"xyz": [2.5, -0.5, 0.7], "rpy": [0, 0, 0.5], "color": [0, 1, 0, 1]},
    "crate2": BOX | {"xyz": [3.3, -0.93, 0.65], "color": [0, 0, 1, 1]},
    "edge": BOX | {"xyz": [2.0, 1.33, 0.6], "rpy": [0, 0, -2.0], "label": "wooden bench"},
    "leaning": BOX | {"xyz": [3.0, 0.0, 1.8], "rpy": [0.7, 0, 0]},
}
LABELLED = CAMERA | {"channels": ["color", "segmentation", "detections"], "segmentation_level": "entity"}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("labels"), {"camera": LABELLED}, 0.2, is_moving=False, objects=OBJECTS)


def test_pycocotools_finds_masks_that_fit_the_boxes_and_the_pictures(bag, tmp_path):
    coco = COCO(export(bag, "coco", tmp_path / "out") / "annotations.json")
    names = [category["name"] for category in coco.loadCats(coco.getCatIds())]
    assert names == ["ball", "crate", "floor", "leaning", "wall", "wooden bench"] and len(coco.imgs) == 3
    for image in coco.imgs.values():
        levels = np.asarray(Image.open(tmp_path / "out/images" / image["file_name"]), int)
        found = {each["entity"]: each for each in coco.imgToAnns[image["id"]]}
        assert (sum(map(coco.annToMask, found.values())) == 1).all()
        for each in found.values():
            assert masks.toBbox(coco.annToRLE(each)).tolist() == each["bbox"]
            assert masks.area(coco.annToRLE(each)) == each["area"]
        for name, channel in (("crate1", 1), ("crate2", 2)):
            is_colored = levels[..., channel] > np.delete(levels, channel, axis=-1).max(axis=-1) + 20
            assert np.array_equal(coco.annToMask(found[name]), is_colored)
            assert coco.cats[found[name]["category_id"]]["name"] == "crate"
        assert found["crate2"]["visible_share"] < 0.5 and found["crate1"]["visible_share"] == 1
    results = [each | {"segmentation": coco.annToRLE(each), "score": 1.0} for each in coco.anns.values()]
    scoring = COCOeval(coco, coco.loadRes(results), "segm")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_coco_joins_a_folder_of_bags_and_numbers_the_chosen_labels_in_order(bag, tmp_path, caplog):
    for name in ("seed_0", "seed_1"):
        shutil.copytree(bag, tmp_path / "sweep" / name)
    root = export(tmp_path / "sweep", "coco", tmp_path / "out", label=["crate", "cup", "ball"])
    coco = COCO(root / "annotations.json")
    assert {number: each["name"] for number, each in coco.cats.items()} == {1: "crate", 2: "cup", 3: "ball"}
    assert len(coco.imgs) == len(list(root.glob("images/*.png"))) == 6 and len(coco.anns) == 18
    assert "no image shows a 'cup'" in caplog.text
    with pytest.raises(ConfigError, match="Did you mean 'crate'"):
        export(bag, "coco", tmp_path / "other", label=["crates"])
    with pytest.raises(ConfigError, match="holds several bags"):
        export(tmp_path / "sweep", "kitti", tmp_path / "other")


def test_a_detectors_bag_gives_boxes_for_the_images_that_it_labelled(bag, tmp_path, caplog):
    def change(topic, message):
        if topic == "/camera/detections/boxes":
            return [("/detector/output", message)] * bool(message.header.stamp.nanosec)
        return without("segmentation", "detections", "camera_info")(topic, message)

    coco = COCO(export(foreign(bag, tmp_path / "bag", change), "coco", tmp_path / "out") / "annotations.json")
    assert len(coco.imgs) == 2 and len(coco.anns) == 2 * len(read(bag, "/camera/detections/boxes")[0].detections)
    assert "boxes and no masks" in caplog.text and "1 images of /camera/color/image_raw are left out" in caplog.text


def labels(root):
    """Each line's name and numbers, nearest first."""
    rows = [line.split() for line in (root / "training/label_2/000001.txt").read_text().splitlines()]
    return sorted(((row[0], np.array(row[1:], float)) for row in rows), key=lambda row: row[1][12])


def test_kittis_labels_are_the_boxes_in_its_own_conventions(bag, tmp_path, caplog):
    root = export(bag, "kitti", tmp_path / "out", label=["crate", "wooden bench", "leaning"])
    assert (root / "ImageSets/train.txt").read_text().split() == ["000000", "000001", "000002"]
    assert Image.open(root / "training/image_2/000001.png").mode == "RGB"
    projection = read_calib_file(root / "training/calib/000001.txt")["P2"].reshape(3, 4)
    found = labels(root)
    assert [name for name, _ in found] == ["wooden_bench", "crate", "leaning", "crate"]
    for (_, row), name in zip(found, ("edge", "crate1", "leaning", "crate2"), strict=True):
        truncated, occluded, alpha, box, (height, width, length), bottom, turn = (
            *row[:3],
            row[3:7],
            row[7:10],
            row[10:13],
            row[13],
        )
        (x, y, z), yaw = OBJECTS[name]["xyz"], OBJECTS[name].get("rpy", [0, 0, 0])[2]
        assert np.allclose(bottom, (-y, 1 - z + height / 2, x), atol=1e-3)
        # An object that heads along the camera's x has 0, and one that heads away from the camera has -π/2.
        assert np.exp(1j * turn) == pytest.approx(np.exp(1j * (-yaw - np.pi / 2)), abs=1e-3)
        assert np.exp(1j * alpha) == pytest.approx(np.exp(1j * (turn + np.arctan2(y, x))), abs=1e-3)
        assert (truncated > 0.3, occluded) == (name == "edge", 2 * (name == "crate2"))
        if name == "leaning":
            assert height == pytest.approx(0.4 * np.cos(0.7) + 0.3 * np.sin(0.7), abs=1e-3)
            continue
        assert (height, width, length) == (0.4, 0.3, 0.6)
        corners = np.array(np.meshgrid([-length / 2, length / 2], [0, -height], [-width / 2, width / 2])).reshape(3, -1)
        seen = projection @ np.vstack([roty(turn) @ corners + bottom[:, None], np.ones(8)])
        seen = (seen[:2] / seen[2]).T.clip(0, (159, 119))
        assert np.allclose(box, [*seen.min(axis=0), *seen.max(axis=0)], atol=1.5)
    assert "3 boxes, of leaning, are tilted" in caplog.text
    assert "floor" not in dict(labels(export(bag, "kitti", tmp_path / "all")))


def test_kittis_boxes_follow_the_image_when_it_is_rectified(tmp_path):
    left = LABELLED | {"distortion": [-0.3, 0.08, 0, 0], "rpy": [0, 0, 0.15]}
    sensors = {"left": left, "right": CAMERA | {"xyz": [0, -0.2, 0]}}
    root = export(record(tmp_path, sensors, 0.1, False, objects=OBJECTS), "kitti", tmp_path / "out", label=["crate"])
    red, green, _ = np.asarray(Image.open(root / "training/image_2/000001.png"), int).transpose(2, 0, 1)
    pixels, row = np.argwhere(green > red + 60)[:, ::-1], labels(root)[0][1]
    assert np.allclose(row[3:7], [*pixels.min(axis=0), *pixels.max(axis=0)], atol=1.5)
    assert np.allclose(row[10:], [0.5, 0.5, 2.5, -0.5 - np.pi / 2], atol=1e-3)
