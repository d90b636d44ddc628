"""What a stream and a bag show of entities that come and go."""

import collections

import pytest
from mcap.reader import make_reader
from spawn_kit import BALL, ROVER, advance, wall

from sensor_sim import ConfigError, Recording, messages
from sensor_sim.stream import Stream

MS = 1_000_000
CAMERA = {"type": "camera", "xyz": [0, 0, 1], "width": 8, "height": 6, "channels": ["segmentation"], "rate": 20}


def bag_by_topic(bag):
    """Lists of (log time, message), read with a library that the writer does not use."""
    found = collections.defaultdict(list)
    with next(bag.glob("*.mcap")).open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            found[channel.topic].append((message.log_time, messages.deserialize(message.data, schema.name)))
    return found


def frames(message):
    return {each.child_frame_id for each in message.transforms}


def test_a_bag_follows_the_topics_frames_scene_and_labels(make, tmp_path):
    sim = make(robots={"first": ROVER}, sensors={"camera": CAMERA})
    with Recording(sim, tmp_path / "bag"):
        advance(sim, 0.1)
        sim.spawn("screen", wall(3))
        sim.spawn_robot("second", {**ROVER, "xyz": [0, 2, 0.1]})
        advance(sim, 0.1)
        sim.delete("second")
        sim.delete("screen")
        advance(sim, 0.1)
    bag = bag_by_topic(tmp_path / "bag")

    for topic in ("/second/odom", "/second/joint_states", "/second/robot_description"):
        assert all(100 * MS <= time_ns <= 200 * MS for time_ns, _ in bag[topic]) and bag[topic]
    for time_ns, message in bag["/tf"]:
        if time_ns not in (100 * MS, 200 * MS):
            assert ("second/left_wheel_link" in frames(message)) == (100 * MS < time_ns < 200 * MS)
    assert "screen" in frames([each for time_ns, each in bag["/tf_static"] if time_ns == 100 * MS][-1])
    assert frames(bag["/tf_static"][-1][1]) == frames(bag["/tf_static"][0][1])
    shown = [sum(marker.action == marker.ADD for marker in each.markers) for _, each in bag["/sensor_sim/scene"]]
    assert max(shown) > shown[0] == shown[-1]
    names = bag["/camera/segmentation/labels"][-1][1].names
    images = bag[sim.sensors["camera"].topics["segmentation/image_raw"].absolute_name]
    assert [time_ns for time_ns, image in images if names[image.data.view("u2")[20]] == "screen"] == [
        150 * MS,
        200 * MS,
    ]
    assert len(bag["/sensor_sim/config"]) == 1


def test_the_other_robots_messages_are_those_of_a_run_with_no_change(make):
    def run(is_changed):
        sim = make(robots={"first": ROVER})
        stream, sent = Stream(sim), []
        for step in range(150):
            if is_changed and step == 33:
                sim.spawn_robot("second", {**ROVER, "xyz": [0, 2, 0.1]})
            if is_changed and step == 91:
                sim.delete("second")
            sent += stream.step()
        return [(time_ns, topic.name) for time_ns, topic, _ in sent if topic.name in ("/odom", "/joint_states")]

    assert run(True) == run(False) != []


def test_a_recording_refuses_a_robot_whose_topics_clash(make, tmp_path):
    sim = make(robots={"first": ROVER})
    with Recording(sim, tmp_path / "bag"):
        advance(sim, 0.04)
        world, handle = sim.world, sim.sensors["imu"]
        with pytest.raises(ConfigError, match="share the topic /joint_states"):
            sim.spawn_robot("second", ROVER, {"second_imu": {"topics": {"data": "/joint_states"}}})
        assert (sim.world, list(sim.sensors), sim.sensors["imu"]) == (world, ["odom", "imu"], handle)
        advance(sim, 0.04)
        sim.spawn("ball", BALL)
        sim.reset()
    bag = bag_by_topic(tmp_path / "bag")
    assert [time_ns for time_ns, _ in bag["/odom"]] == [0, 20 * MS, 40 * MS, 60 * MS, 80 * MS]
    assert not any("second" in topic for topic in bag)
