import contextlib
import itertools
import re
import shutil
import time
from types import SimpleNamespace

import pytest
import yaml
from rosbags.rosbag2 import Reader
from stream_kit import read_bag

from sensor_sim import ConfigError, messages
from sensor_sim.config.outputs import Qos
from sensor_sim.recording import recorder
from sensor_sim.recording.bag import BagWriter
from sensor_sim.recording.repair import repair
from sensor_sim.stream.topics import LATCHED, Topic
from sensor_sim.viewing.rviz import layout
from sensor_sim.viewing.survey import survey_bag

IMAGE = Topic("/image", "sensor_msgs/msg/Image", Qos(reliability="best_effort"))
SCENE = Topic("/scene", "visualization_msgs/msg/MarkerArray", LATCHED)
PAD = Topic("/pad", "sensor_sim/msg/TactileArray", Qos())
SENT = [
    (0, SCENE, messages.serialize(messages.build(SCENE.type))),
    (0, PAD, messages.serialize(messages.build(PAD.type))),
]
SENT += [(k, IMAGE, messages.serialize(messages.build(IMAGE.type, data=[k] * 300_000))) for k in range(1, 11)]


@pytest.fixture
def bag(tmp_path):
    with BagWriter(tmp_path / "run.1", {"note": "a: b"}) as writer:
        writer.write(SENT)
    return writer.path


def test_another_reader_finds_the_messages(bag):
    assert read_bag(bag) == [(time_ns, topic.name, data) for time_ns, topic, data in SENT]


def test_the_file_has_a_name_that_ros2_bag_reindex_finds(bag):
    assert [path.name for path in bag.iterdir() if re.fullmatch(r".+_\d+\.\w+", path.name)] == ["run.1_0.mcap"]


def test_version_8_has_the_qos_as_humble_reads_it_even_after_a_repair(tmp_path, open_stream):
    recorder.record(open_stream(0.02, bag_version=8), bag := tmp_path / "bag")
    text = (bag / "metadata.yaml").read_text()
    metadata = yaml.safe_load(text)["rosbag2_bagfile_information"]
    offered = {each["topic_metadata"]["name"]: each["topic_metadata"] for each in metadata["topics_with_message_count"]}
    # Humble takes a string, and in it the numbers of rmw's policies: reliable, keep last and transient local are all 1.
    (latched,), (clock,) = (yaml.safe_load(offered[name]["offered_qos_profiles"]) for name in ("/tf_static", "/clock"))
    assert [latched[policy] for policy in ("history", "depth", "reliability", "durability", "liveliness")] == [1] * 5
    assert (metadata["version"], clock["durability"], clock["depth"]) == (8, 2, 1000)
    (bag / "metadata.yaml").unlink()
    assert repair(bag) == metadata["message_count"] and (bag / "metadata.yaml").read_text() == text


def test_an_existing_bag_is_refused(bag):
    with pytest.raises(ConfigError, match="exists already"):
        BagWriter(bag, {})
    assert repair(bag) is None


@pytest.mark.parametrize(("share", "count"), [(0.5, 6), (0.85, 10), (0.9999, 12)])
def test_repair_keeps_the_messages_types_and_qos_before_the_cut(bag, share, count):
    with Reader(bag) as reader:
        described = [(connection.digest, connection.ext) for connection in reader.connections]
    whole = read_bag(bag)
    file = next(bag.glob("*.mcap"))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert repair(bag) == count
    assert read_bag(bag) == whole[:count]
    with Reader(bag) as reader:
        assert [(connection.digest, connection.ext) for connection in reader.connections] == described
    assert not list(bag.glob("*.damaged"))
    assert yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]["custom_data"] == {
        "note": "a: b"
    }


@pytest.mark.parametrize("share", [0, 0.2, 0.5, 0.9])
def test_a_disk_that_fills_at_the_metadata_loses_nothing(bag, share):
    text = (bag / "metadata.yaml").read_text()
    (bag / "metadata.yaml").write_text(text[: int(share * len(text))])
    assert repair(bag) == len(SENT)


def test_a_bag_that_is_being_recorded_is_not_repaired(tmp_path):
    with BagWriter(tmp_path / "live", {}) as writer:
        writer.write(SENT)
        with pytest.raises(ConfigError, match="still being recorded"):
            repair(writer.path)
    assert len(read_bag(writer.path)) == len(SENT)


def test_a_small_message_reaches_the_disk_within_a_second_while_the_writer_is_idle(tmp_path, monkeypatch):
    # The writer's clock stands until the message is given. It then runs for one second, however long that takes.
    readings = itertools.repeat(0.0)
    clock = SimpleNamespace(monotonic=lambda: next(readings, 1.0), sleep=time.sleep)
    monkeypatch.setattr("sensor_sim.recording.bag.time", clock)
    with BagWriter(tmp_path / "live", {}) as writer:
        writer.write(SENT[1:2])
        readings = iter([tenths / 10 for tenths in range(10)])
        recovered, deadline = 0, time.monotonic() + 60
        while not recovered and time.monotonic() < deadline:
            time.sleep(0.05)
            shutil.rmtree(tmp_path / "killed", ignore_errors=True)
            with contextlib.suppress(ConfigError):  # nothing is on the disk yet
                recovered = repair(shutil.copytree(writer.path, tmp_path / "killed"))
    assert recovered == 1


def test_the_layout_subscribes_as_the_bag_offers(bag):
    displays = yaml.safe_load(layout(survey_bag(bag)))["Visualization Manager"]["Displays"]
    found = {d["Topic"]["Value"]: (d["Class"], d["Topic"]) for d in displays if "Topic" in d}
    assert found["/image"][0] == "rviz_default_plugins/Image"
    assert found["/image"][1]["Reliability Policy"] == "Best Effort"
    assert found["/scene"][1]["Durability Policy"] == "Transient Local"


@pytest.mark.parametrize("size", [0, 1, 6, 5000])
@pytest.mark.parametrize(("kind", "fields"), [("Image", {"encoding": "rgb8"}), ("PointCloud2", {"is_dense": True})])
def test_large_messages_are_serialised_as_the_type_store_does_it(kind, fields, size):
    data = [index % 251 for index in range(size)]
    message = messages.build(f"sensor_msgs/msg/{kind}", header=messages.header(7, "odd"), data=data, **fields)
    assert messages.serialize(message) == bytes(messages.typestore().serialize_cdr(message, message.__msgtype__))
