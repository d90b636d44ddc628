"""The undocumented parts of rosbags, mcap and rclpy. If a test here fails after an upgrade, mend the adapter."""

import io
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from mcap.records import Channel, Message, Schema
from mcap.writer import CompressionType, Writer

from sensor_sim import messages
from sensor_sim.base import rosbags_internals
from sensor_sim.recording.salvage import has_ending, salvage


@pytest.mark.parametrize(
    "library", ["mcap", "numba", "rosbags", "ros-jazzy-rclpy", "ros-kilted-rclpy", "xacro", "mujoco-core"]
)
def test_a_library_whose_private_parts_are_used_has_an_upper_bound(library):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = [each.partition(";")[0] for each in project["dependencies"] + extras["ros"] + extras["kilted"]]
    (requirement,) = (each for each in requirements if each.startswith(library))
    assert re.search("<|==|~=", requirement)


def test_rosbags_describes_the_fields_of_a_type():
    messages.register("adapter_test/msg/All", "string<=4 a\nfloat64[9] b\nuint8[<=3] c\nstd_msgs/Header[] d\nbool e")
    assert list(rosbags_internals.message_fields(messages.typestore(), "adapter_test/msg/All")) == [
        ("a", "string", None),
        ("b", "float64", 9),
        ("c", "uint8", 0),
        ("d", "std_msgs/msg/Header", 0),
        ("e", "bool", None),
    ]


def test_rosbags_parses_a_profile():
    forever = "{sec: 9223372036, nsec: 854775807}"
    text = f"""[{{history: keep_last, depth: 7, reliability: best_effort, durability: volatile, deadline: {forever},
        lifespan: {forever}, liveliness: automatic, liveliness_lease_duration: {forever},
        avoid_ros_namespace_conventions: false}}]"""
    (profile,) = rosbags_internals.parse_qos(text)
    assert (profile.depth, profile.reliability.name) == (7, "BEST_EFFORT")
    assert rosbags_internals.dump_qos([profile], 9) == yaml.safe_load(text)
    assert rosbags_internals.parse_qos(rosbags_internals.dump_qos([profile], 8)) == [profile]


@pytest.mark.parametrize("in_chunks", [True, False])
def test_mcap_reads_the_records_before_a_cut(in_chunks):
    file = io.BytesIO()
    writer = Writer(file, chunk_size=1, compression=CompressionType.NONE, use_chunking=in_chunks)
    writer.start()
    channel = writer.register_channel("/text", "cdr", writer.register_schema("Text", "ros2msg", b"string data"))
    for payload in (b"first", b"second"):
        writer.add_message(channel, 1, payload, 1)
    writer.finish()
    cut = file.getvalue().partition(b"second")[0]
    assert has_ending(file.getvalue()) and not has_ending(cut)
    *found, damage = salvage(cut)
    records = [each.record for each in found[1:4]]
    assert [type(record) for record in records] == [Schema, Channel, Message] and records[-1].data == b"first"
    assert damage.is_cut


def test_rclpy_shows_the_parameters_that_are_not_declared(rclpy, peer):
    from sensor_sim.ros.rclpy_internals import undeclared_overrides

    node = rclpy.create_node("adapter", cli_args=["--ros-args", "-p", "sensors.imu.rate:=50"])
    try:
        assert undeclared_overrides(node)["sensors.imu.rate"].value == 50
    finally:
        node.destroy_node()
