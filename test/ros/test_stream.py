import math

import numpy as np
import pytest
import yaml
from stream_kit import MS, ROVER, by_topic, ns, run_out, stamp_ns

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.stream import Stream

IMU = {"type": "imu", "link": "rim", "rate": 30, "delay": 0.05, "jitter": 0.01, "gyroscope": {"noise": 0.1}}
GROUND = {"file": "ground"}


def frames_of(found, topic):
    return {each.child_frame_id: each.header.frame_id for _, message in found[topic] for each in message.transforms}


def test_the_clock_leads_every_message_and_ticks_every_10_ms(open_stream):
    sent = run_out(open_stream(0.3, start_time=5, tf={"rate": 7}, joint_states={"rate": 7}, sensors={"imu": IMU}))
    ticks = []
    for time_ns, topic, data in sent:
        if topic.name == "/clock":
            ticks.append(ns(messages.deserialize(data, topic.type).clock))
        assert time_ns == ticks[-1]
    assert (ticks[0], ticks[-1]) == (5000 * MS, 5300 * MS)
    assert np.diff(ticks).min() > 0 and np.diff(ticks).max() == 10 * MS


@pytest.mark.parametrize(("duration", "count"), [(0.0, 0), (0.129, 2), (0.13, 3), (0.1301, 3)])
def test_the_end_of_the_duration_is_included(open_stream, duration, count):
    sensor = {"type": "imu", "rate": 20, "capture_offset": 0.01, "delay": 0.02}
    found = by_topic(run_out(open_stream(duration, sensors={"imu": sensor})))
    times = [(stamp_ns(message), time_ns) for time_ns, message in found["/imu/data"]]
    assert times == [(10 * MS, 30 * MS), (60 * MS, 80 * MS), (110 * MS, 130 * MS)][:count]


def test_tf_joint_state_and_timing_with_one_stamp_show_one_state(open_stream):
    stream = open_stream(0.3, tf={"rate": 30}, joint_states={"rate": 30}, sensors={"imu": IMU | {"timing": True}})
    found = by_topic(run_out(stream))
    assert len(found["/imu/timing"]) == 8
    for index, (time_ns, timing) in enumerate(found["/imu/timing"]):
        angle, state = stamp_ns(timing) / 1e9, found["/joint_states"][index][1]
        table = next(each for each in found["/tf"][index][1].transforms if each.child_frame_id == "table")
        assert stamp_ns(timing) == stamp_ns(state) == stamp_ns(table) == round(index * 1e9 / 30)
        assert (timing.sequence, ns(timing.available_time)) == (index, time_ns)
        assert (state.name, state.position[0]) == (["spin"], pytest.approx(angle))
        assert table.transform.rotation.z == pytest.approx(math.sin(angle / 2))
        assert (table.header.frame_id, table.transform.translation.z) == ("base", pytest.approx(0.5))
        assert timing.pose.position.y == pytest.approx(0.3 * math.sin(angle), abs=1e-6)
    assert frames_of(found, "/tf_static") == {"base": "world", "rim": "table", "imu": "rim"}
    assert frames_of(found, "/tf") == {"table": "base", "ball": "world"}


def test_truth_comes_at_capture_without_error_and_markers_with_the_sample(open_stream):
    found = by_topic(run_out(open_stream(0.2, sensors={"imu": IMU | {"truth": True, "draw_debug": True}})))
    assert [time_ns for time_ns, _ in found["/imu/truth/data"]] == [round(k * 1e9 / 30) for k in range(7)]
    assert all(stamp_ns(message) == time_ns for time_ns, message in found["/imu/truth/data"])
    assert [message.angular_velocity.z for _, message in found["/imu/truth/data"]] == pytest.approx([1] * 7)
    assert np.std([message.angular_velocity.z for _, message in found["/imu/data"]]) > 0.01
    assert [time_ns for time_ns, _ in found["/imu/markers"]] == [time_ns for time_ns, _ in found["/imu/data"]]
    assert {marker.header.frame_id for marker in found["/imu/markers"][0][1].markers} == {"imu"}


def test_the_scene_is_drawn_in_its_links_frames(open_stream):
    wall, _, capsule, ball = by_topic(run_out(open_stream(0)))["/sensor_sim/scene"][0][1].markers
    assert (wall.type, wall.header.frame_id, wall.pose.position.x, wall.scale.y) == (wall.CUBE, "world", 3, 10)
    assert (wall.color.r, wall.color.g, ball.header.frame_id, ball.frame_locked) == (1, 0, "ball", True)
    assert max(point.z for point in capsule.points) == pytest.approx(0.07)


def test_a_set_pose_and_a_new_mount_are_published_without_a_step(open_stream):
    stream = open_stream(sensors={"imu": IMU})
    stream.step()
    stream.simulation.set_pose("ball", (1, 2, 3))
    stream.simulation.sensors["imu"].configure(xyz=(0, 0, 0.25))
    found = by_topic(stream.changes())
    assert found["/tf"][0][1].transforms[-1].transform.translation.z == 3
    assert found["/tf_static"][0][1].transforms[-1].transform.translation.z == 0.25
    assert "0.25" in found["/sensor_sim/config"][0][1].data


def test_a_warm_up_and_an_unread_camera_change_no_later_value(open_stream):
    camera = {"type": "camera", "link": "rim", "width": 16, "height": 12, "color": {"noise": 5}, "delay": 0.04}
    plain, stream = (open_stream(0.3, sensors={"imu": IMU, "camera": camera}) for _ in range(2))
    stream.warm_up()
    stream.select([topic for topic in stream.topics if "camera" not in topic.name])
    for _ in range(51):
        stream.step()
    stream.select(stream.topics)

    def late(sent):
        return [(time_ns, topic.name, data) for time_ns, topic, data in sent if time_ns > 150 * MS]

    assert late(run_out(stream)) == late(run_out(plain))
    assert stream.simulation.sensors["camera"].counts().skipped == 4


def test_the_published_configuration_gives_the_same_run(open_stream, tmp_path):
    sent = run_out(open_stream(seed=12, robots={"rover": ROVER}, world=GROUND, sensors={"extra": {"type": "imu"}}))
    (tmp_path / "elsewhere").mkdir()
    (again := tmp_path / "elsewhere/again.yaml").write_text(by_topic(sent)["/sensor_sim/config"][0][1].data)
    assert yaml.safe_load(again.read_text())["/**"]["ros__parameters"]["seed"] == 12
    with Simulation.from_file(again) as simulation:
        assert [data for _, _, data in run_out(Stream(simulation, 0.1))] == [data for _, _, data in sent]


@pytest.mark.parametrize(("base", "parent"), [("truth", "world"), ("odometry", "odom"), ("none", None)])
def test_what_places_the_base(open_stream, base, parent):
    found = by_topic(run_out(open_stream(world=GROUND, robots={"rover": ROVER}, tf={"base": base})))
    frames = frames_of(found, "/tf") | frames_of(found, "/tf_static")
    assert (frames.get("base_link"), frames["left_wheel_link"], frames["laser"]) == (parent, "base_link", "base_link")


def test_links_and_joint_states_can_be_left_to_robot_state_publisher(open_stream):
    settings = {"tf": {"links": False}, "joint_states": {"enabled": False}}
    found = by_topic(run_out(open_stream(world=GROUND, robots={"rover": ROVER}, **settings)))
    assert frames_of(found, "/tf") == {"base_link": "world"} and "/joint_states" not in found
    assert "laser" not in frames_of(found, "/tf_static") and "camera_optical" in frames_of(found, "/tf_static")


def test_each_robot_has_its_topics_within_the_nodes_namespace(open_stream):
    robots = {"a": ROVER, "b": ROVER | {"xyz": [0, 1, 0.1]}}
    found = by_topic(run_out(open_stream(namespace="lab", world=GROUND, robots=robots)))
    assert {"/clock", "/tf", "/lab/sensor_sim/scene", "/lab/a/imu", "/lab/b/odom"} <= found.keys()
    assert "left_wheel" in found["/lab/b/joint_states"][0][1].name
    assert '<link name="base_link"' in found["/lab/a/robot_description"][0][1].data
    assert frames_of(found, "/tf")["b/left_wheel_link"] == "b/base_link"


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ({"qos_overrides": {"/joint_state": {"publisher": {"depth": 3}}}}, "Did you mean '/joint_states'"),
        ({"sensors": {"imu": IMU | {"topics": {"data": "joint_states"}}}}, "share the topic /joint_states"),
        ({"tf": {"base": "odometry"}}, "no robot has a `drive`"),
        ({"start_time": 2e9, "duration": 2e8}, "where a ROS stamp ends"),
    ],
)
def test_refusals(open_stream, parameters, text):
    with pytest.raises(ConfigError, match=text):
        open_stream(**parameters)
