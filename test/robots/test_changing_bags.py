"""Bags whose topics come and go, as when robots are spawned and deleted, and bags that were logged in wall time."""

import av
import numpy as np
import pytest
from rosbags.interfaces import QosDurability, QosReliability
from rosbags.rosbag2 import Reader

from sensor_sim import messages
from sensor_sim.analysis.report.page import read_panels
from sensor_sim.analysis.report.timing import timing_charts
from sensor_sim.cli import commands as cli
from sensor_sim.config.outputs import Qos
from sensor_sim.messages import flat
from sensor_sim.recording.bag import BagWriter
from sensor_sim.recording.reading import open_reader
from sensor_sim.stream.topics import LATCHED, Topic

MS = 1_000_000
IMU, IMAGE, STRING = "sensor_msgs/msg/Imu", "sensor_msgs/msg/Image", "std_msgs/msg/String"


def stay(name, type_name, times_ms, **fields):
    """The messages of a new Topic object, each 5 ms after its stamp."""
    topic = Topic(name, type_name, Qos(reliability="best_effort"))
    built = {ms: messages.build(type_name, header=messages.header(ms * MS, "link"), **fields) for ms in times_ms}
    return [((ms + 5) * MS, topic, messages.serialize(message)) for ms, message in built.items()]


def white(width, height):
    return {"width": width, "height": height, "step": width, "encoding": "mono8", "data": [255] * (width * height)}


def config(time_ms, text):
    data = messages.serialize(messages.build(STRING, data=text))
    return [(time_ms * MS, Topic("/sensor_sim/config", STRING, LATCHED), data)]


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    sent = config(0, "sensors:\n  back: {}\n") + config(4000, "sensors:\n  back: {}\n  late: {}\n")
    sent += stay("/back/data", IMU, range(0, 1000, 10)) + stay("/back/data", IMU, range(5000, 6000, 10))
    sent += stay("/late/data", IMU, range(4000, 4500, 20))
    sent += stay("/image", IMAGE, range(1000, 1300, 100), **white(32, 16))
    sent += stay("/image", IMU, range(2000, 2100, 10))
    sent += stay("/image", IMAGE, range(3000, 3200, 100), **white(8, 8))
    with BagWriter(tmp_path_factory.mktemp("changing") / "bag", {}) as writer:
        for message in sorted(sent, key=lambda each: each[0]):
            writer.write([message])
    return writer.path


def test_a_topic_that_comes_back_is_one_connection_and_a_late_one_has_its_qos(bag):
    with Reader(bag) as reader:
        found = {(each.topic, each.msgtype): each for each in reader.connections}
        assert len(found) == len(reader.connections) == 5
    assert found["/back/data", IMU].msgcount == 200 and found["/image", IMAGE].msgcount == 5
    (offered,) = found["/late/data", IMU].ext.offered_qos_profiles
    assert (offered.reliability, offered.durability) == (QosReliability.BEST_EFFORT, QosDurability.VOLATILE)


def test_a_name_that_comes_back_with_another_type_is_warned_of(tmp_path, caplog):
    with BagWriter(tmp_path / "bag", {}) as writer:
        writer.write(stay("/a", IMU, [0]) + stay("/a", IMU, [1]) + stay("/a", IMAGE, [2, 3]))
    assert caplog.text.count("has come back") == 1 and f"/a has come back as a {IMAGE}" in caplog.text


def test_the_report_gives_each_topic_its_own_time(bag):
    with open_reader(bag) as reader:
        times = read_panels(reader)[1]
        assert len(list(timing_charts(times, reader.start_time, reader.duration))) == 4  # None overlaps another.
    rows = {(each.name, each.type): (each.rate, each.first_ns / MS, each.last_ns / MS) for each in times}
    assert rows["/back/data", IMU] == pytest.approx((100, 5, 5995))
    assert rows["/late/data", IMU] == pytest.approx((50, 4005, 4485))
    cli.report(bag)
    page = (bag / "report.html").read_text(encoding="utf-8")
    assert "What changed at 4.000 s" in page and "+  late: {}" in page
    assert "32 × 16, mono8, then 8 × 8, mono8" in page


def test_a_video_waits_for_a_camera_to_come_back_and_keeps_its_new_shape(bag, tmp_path):
    cli.video(bag, "/image", tmp_path / "film.mp4")
    with av.open(str(tmp_path / "film.mp4")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 2.0, 2.1])
    is_white = frames[-1].to_ndarray(format="gray") > 128
    assert np.array_equal(np.flatnonzero(is_white.all(axis=0)), range(8, 24))


@pytest.mark.parametrize("has_clock", [True, False])
def test_a_bag_in_wall_time_is_reported_by_its_own_clock_or_with_no_delays(tmp_path, has_clock):
    wall_ns, clock = 1_800_000_000 * 10**9, Topic("/clock", "rosgraph_msgs/msg/Clock", Qos())
    sent = [(ms * MS, clock, flat.clock(ms * MS)) for ms in range(7000, 8000) if has_clock]
    sent = sorted(sent + stay("/imu", IMU, range(7100, 7900, 10)), key=lambda each: each[0])
    with BagWriter(tmp_path / "bag", {}) as writer:  # The run was at half speed.
        writer.write([(wall_ns + 2 * time_ns, topic, data) for time_ns, topic, data in sent])
    with open_reader(writer.path) as reader:
        (plot,), (*_, imu), _ = read_panels(reader)
    assert imu.rate == pytest.approx(100) and imu.delays == ([5, 5, 5] if has_clock else [])
    assert plot.start_ns == (7000 if has_clock else 7100) * MS
    cli.report(writer.path)
    page = (writer.path / "report.html").read_text(encoding="utf-8")
    assert ("recorded in wall time" in page, "stamped by another clock" in page) == (has_clock, not has_clock)
