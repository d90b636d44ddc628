"""The manual's recipe, with six images in place of a thousand."""

import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sensor_sim import Simulation
from sensor_sim.analysis.export import Choices, export_bag

ROOT = Path(__file__).parents[2]


def test_the_recipe_gives_a_coco_data_set_whose_masks_lie_where_the_draws_put_the_ball(tmp_path, monkeypatch):
    coco = pytest.importorskip("pycocotools.coco")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "randomization.md").read_text(encoding="utf-8").splitlines()
    recording, export = [shlex.split(line)[2:] for line in page if line.startswith("$ ")][:2]
    monkeypatch.setattr(sys, "argv", [*recording[:-1], "6"])
    runpy.run_path(str(ROOT / recording[0]))
    assert export[:6] == ["export", "bag", "--format", "coco", "--output", "coco"]
    export_bag(Path("bag"), "coco", Path("coco"), Choices(label=export[7::2]))

    dataset = coco.COCO("coco/annotations.json")
    assert len(dataset.imgs) == 6 and {each["name"] for each in dataset.cats.values()} == {"crate", "ball", "can"}
    with Simulation.from_file(ROOT / "examples" / "dataset.yaml") as simulation:
        for image in dataset.imgs.values():
            draws = simulation.draws()
            (file,) = Path("coco").rglob(Path(image["file_name"]).name)
            assert Image.open(file).size == (640, 480)
            (ball,) = dataset.loadAnns(dataset.getAnnIds(image["id"], dataset.getCatIds(["ball"])))
            rows, columns = np.nonzero(dataset.annToMask(ball))
            ahead = np.subtract(draws["sensors.cam.look_at"], draws["sensors.cam.xyz"])
            axes = np.array([right := np.cross(ahead, [0, 0, 1]), np.cross(ahead, right), ahead])
            way = np.subtract(draws["objects.ball.xyz"], draws["sensors.cam.xyz"])
            x, y, z = axes @ way / np.linalg.norm(axes, axis=1)
            focal_length = 240 / np.tan(np.radians(draws["sensors.cam.vertical_fov_deg"]) / 2)
            expected = 319.5 + focal_length * x / z, 239.5 + focal_length * y / z
            assert (columns.mean(), rows.mean()) == pytest.approx(expected, abs=1.5)
            simulation.reset()
