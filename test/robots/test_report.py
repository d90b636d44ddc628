import base64
import io
import shutil
from html.parser import HTMLParser

import av
import numpy as np
import pytest
from PIL import Image

from sensor_sim import ConfigError, Simulation
from sensor_sim.analysis.pictures import pixels
from sensor_sim.analysis.report.page import read_panels
from sensor_sim.cli import commands as cli
from sensor_sim.recording.reading import open_reader, stamp_ns
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

NAME = "</pre><script>alert($x^$&amp;{{7*7}})</script>"
MODEL = """<mujoco><worldbody><light pos="0 0 3" diffuse="0 0 0" ambient="1 1 1"/>
  <geom type="box" size="0.1 9 2" pos="2.1 0 0" rgba="1 0 0 1"/>
  <body name="table" pos="0 0 1"><joint name="spin" damping="0"/><geom size="0.05"/></body>
  <body name="pad"><geom type="box" size="0.05 0.05 0.01" pos="0 0 -0.01"/></body>
  <body pos="0.02 0 0.01"><freejoint/><geom type="box" size="0.01 0.01 0.01" mass="1"/></body>
</worldbody><keyframe><key name="spinning" qvel="3 0 0 0 0 0 0"/></keyframe></mujoco>"""
CAMERA = {"width": 33, "height": 25, "rate": 25, "delay": 0.05, "drop_probability": 0.2}
SENSORS = {
    "imu": {"type": "imu", "link": "table", "rate": 100, "delay": 0.007, "frame_id": NAME},
    "wrist": {"type": "force_torque", "link": "pad", "rate": 50},
    "lidar": {"type": "lidar", "link": "table", "rings": 4, "columns": 90, "elevation_deg": [0, 10], "max_range": 4},
    "camera": {"type": "camera", "link": "table", **CAMERA},
    "skin": {"type": "tactile_array", "link": "pad", "rows": 8, "columns": 8, "spacing": 0.01, "rate": 200},
}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "model.xml").write_text(MODEL)
    world = {"file": str(folder / "model.xml"), "keyframe": "spinning"}
    with Simulation.from_parameters({"world": world, "sensors": SENSORS, "start_time": 50}) as sim:
        record(Stream(sim, 1.0), folder / "<i>é bag")
    return folder / "<i>é bag"


def images_of(bag, topic):
    with open_reader(bag) as reader:
        messages = reader.messages(reader.topics[topic].connections)
        return [reader.deserialize(data, connection.msgtype) for connection, _, data in messages]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text] if text.strip() else []


@pytest.fixture(scope="module")
def page(bag):
    cli.report(bag)
    return Page(bag / "report.html")


def test_the_page_shows_every_kind_of_sensor_and_needs_no_other_file(bag, page):
    assert {"Cameras", "LiDAR", "Motion and force", "Touch", "Timing"} <= set(page.texts)
    shown = {attributes["alt"] for tag, attributes in page.tags if tag == "img"}
    assert shown >= {"/imu/data", "/wrist/wrench", "/lidar/points", "/camera/depth/image_raw", "/skin/taxels"}
    assert all(attributes["href"].startswith("#") for _, attributes in page.tags if "href" in attributes)
    sources = [attributes["src"].partition(";base64,") for _, attributes in page.tags if "src" in attributes]
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for _, _, data in sources]
    assert np.array_equal(pictures[0], pixels(images_of(bag, "/camera/color/image_raw")[0]))  # small, so lossless


def test_the_table_has_the_configured_rate_and_delay(page):
    row = page.texts[page.texts.index("sensor_msgs/msg/Imu") :][1:6]
    assert row == ["100", "100.0", "7.00", "7.00", "7.00"]


def test_names_stay_text(page):
    assert [tag for tag, _ in page.tags if tag in ("script", "i")] == ["script"]
    assert f"100 samples, in the frame {NAME}" in page.texts
    assert "<i>é bag" in page.texts


def test_the_map_flattens_the_wall_that_a_spinning_lidar_bends_and_the_heat_map_finds_the_weight(bag):
    with open_reader(bag) as reader:
        panels = {panel.topic: panel for panel in read_panels(reader)[0]}
    points = np.concatenate(panels["/lidar/points"].scans)
    assert len(points) > 500
    assert points[:, 0] == pytest.approx(2, abs=0.005)
    pad = panels["/skin/taxels"].shown()[-1]
    forces = pad.forces[2::3]
    assert forces.sum() == pytest.approx(-9.81, rel=0.02)
    assert np.average(pad.positions[::3], weights=forces) == pytest.approx(0.02, abs=0.001)


@pytest.mark.parametrize(("channel", "suffix"), [("color", ".mp4"), ("depth", ".webm")])
def test_a_video_shows_each_frame_at_its_stamp(bag, tmp_path, channel, suffix):
    topic = f"/camera/{channel}/image_raw"
    cli.video(bag, topic, tmp_path / f"film{suffix}")
    images = images_of(bag, topic)
    stamps = np.array([stamp_ns(image) for image in images])
    assert np.diff(stamps).max() > 40_000_000  # some were dropped
    with av.open(str(tmp_path / f"film{suffix}")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx((stamps - stamps[0]) / 1e9, abs=1e-3)
    for frame, image in zip(frames, images, strict=True):
        shown, recorded = frame.to_ndarray(format="rgb24")[:25, :33].astype(int), pixels(image)
        if channel == "color":
            assert np.abs(shown - recorded).mean() < 8
        else:
            assert np.mean((shown.max(axis=2) > 60) == np.isfinite(recorded)) > 0.9


def test_bad_input_is_named_and_no_file_is_lost(bag, tmp_path):
    (kept := tmp_path / "kept.mp4").write_text("mine")
    cut = shutil.copytree(bag, tmp_path / "cut")
    (mcap,) = cut.glob("*.mcap")
    mcap.write_bytes(mcap.read_bytes()[:5000])
    for command, arguments, message in [
        (cli.report, (bag, kept), "exists already"),
        (cli.report, (tmp_path,), "is not a bag"),
        (cli.report, (cut,), "sensor_sim repair"),
        (cli.report, (bag, tmp_path / "no" / "page.html"), "cannot write"),
        (cli.video, (bag, "/camera/color/image_raw", kept), "exists already"),
        (cli.video, (bag, "/camera/colour/image_raw"), "Did you mean '/camera/color/image_raw'"),
        (cli.video, (bag, "/camera/color/image_raw", tmp_path / "film.xyz"), "video format"),
    ]:
        with pytest.raises(ConfigError, match=message):
            command(*arguments)
    assert kept.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut", "kept.mp4"]
