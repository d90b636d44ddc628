"""`sensor_sim play`. A script that notes what it is given stands in for `ros2`, except in the last test."""

import os
import shutil
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest
from stream_kit import read_bag
from typer.testing import CliRunner

from sensor_sim import ConfigError
from sensor_sim.cli.commands import app
from sensor_sim.recording import recorder
from sensor_sim.recording.bag import BagWriter
from sensor_sim.stream.topics import LATCHED, Topic

IMU = {"imu": {"type": "imu", "link": "rim"}}
STAND_IN = """#!/bin/sh
cat "$FASTRTPS_DEFAULT_PROFILES_FILE$FASTDDS_DEFAULT_PROFILES_FILE" > "$0.xml"
printf '%s\\n' "$@" > "$0.txt"
exit 7
"""


@pytest.fixture
def noted(rclpy, tmp_path, monkeypatch):
    """The file in which the player's arguments will be."""
    (tmp_path / "ros2").write_text(STAND_IN)
    (tmp_path / "ros2").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "ros2.txt"


@pytest.fixture
def bag(tmp_path, open_stream):
    recorder.record(open_stream(sensors=IMU), tmp_path / "é 'a';b")
    return tmp_path / "é 'a';b"


def play(*arguments):
    return CliRunner().invoke(app, ["play", *map(str, arguments)], catch_exceptions=False).exit_code


def test_a_bag_keeps_its_own_clock_and_the_player_gets_our_shared_memory(bag, noted):
    assert play(bag, "--rate=0.5", "--", "--loop") == 7
    assert noted.read_text().splitlines() == ["bag", "play", str(bag), "--rate", "0.5", "--delay", "1.0", "--loop"]
    assert int(ElementTree.parse(noted.with_suffix(".xml")).findtext(".//{*}segment_size")) >= 1 << 20


@pytest.mark.parametrize("options", [[], ["--clock", "40"]], ids=str)
def test_only_a_bag_with_no_clock_is_given_one_and_a_delay_of_0_is_left_out(tmp_path, noted, options):
    with BagWriter(tmp_path / "bag", {}) as writer:
        writer.write([(0, Topic("/nothing", "std_msgs/msg/Empty", LATCHED), b"\0\1\0\0\0")])
    play(writer.path, "--delay=0", "--", *options)
    assert noted.read_text().split()[-2:] == (options or ["1.0", "--clock-topics-all"])


@pytest.mark.parametrize(
    ("option", "reason"), [("--rate=0", "above 0"), ("--delay=nan", "give seconds"), ("--rate=1", "is not a bag")]
)
def test_bad_input_is_refused_before_the_player_starts(tmp_path, noted, option, reason):
    with pytest.raises(ConfigError, match=reason):
        play(tmp_path, option)
    assert not noted.exists()


@pytest.mark.parametrize("topic", ["/imu/data", "/_sensor_sim_rviz_1/imu/data"], ids=["itself", "the relay's copy"])
def test_the_bag_starts_only_once_rviz_shows_one_of_its_topics(bag, noted, peer, topic):
    from rclpy.node import Node
    from sensor_msgs.msg import Imu
    from tf2_msgs.msg import TFMessage

    rviz = Node("rviz")
    rviz.create_subscription(TFMessage, "/tf", print, 1)
    peer.collect("/imu/data", "sensor_msgs/msg/Imu")  # This subscriber is not rviz2.
    peer.start("sensor_sim.cli", "play", bag, "--wait-for-rviz")
    peer.wait_until(lambda: "sensor_sim_play" in peer.node.get_node_names())
    peer.listen(1)
    assert not noted.exists()
    rviz.create_subscription(Imu, topic, print, 1)
    peer.wait_until(noted.exists)
    rviz.destroy_node()
    assert "plays without it" not in peer.output


@pytest.mark.skipif(not (find_spec("ros2bag") and shutil.which("ros2")), reason="`ros2 bag` comes with a full ROS")
def test_the_real_player_sends_the_bags_own_ticks(bag, peer):
    ticks = peer.collect_raw("/clock", "rosgraph_msgs/msg/Clock")
    recorded = [data for _, topic, data in read_bag(bag) if topic == "/clock"]
    peer.start("sensor_sim.cli", "play", bag, "--delay=5", "--", "--wait-for-all-acked=5000")
    peer.wait_until(lambda: len(ticks) >= len(recorded))
    assert [data for data, _ in ticks] == recorded
