"""The messages that the relay changes on their way to rviz2, and the goals on their way from it."""

import numpy as np
import pytest
from rviz_kit import Layout, layout_of, remaps_in, root_of, start_viewer, surveyed
from stream_kit import ROVER, by_topic, run_out, stamp_ns, write_parameters

from sensor_sim import messages
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.plugin import image_message
from sensor_sim.recording import recorder
from sensor_sim.viewing.frame_tree import TF_MESSAGE, HeardFrames
from sensor_sim.viewing.rewrites import GOAL, planners_goal, shown_message
from sensor_sim.viewing.rviz import layout, relayed_topics
from sensor_sim.viewing.survey import survey_bag

PLAIN = ROVER | {"gazebo_sensors": False}
LIDAR = {"type": "lidar", "rings": 1, "columns": 8, "rate": 50.0, "xyz": [0.1, 0, 0.3]}
# The second robot stands 2 m to the left of the first, and faces away from it.
FLEET = {
    "world": {"file": "ground"},
    "robots": {"a": PLAIN, "b": PLAIN | {"xyz": [0, 2, 0], "rpy": [0, 0, np.pi / 2]}},
    "sensors": {f"{name}_lidar": LIDAR | {"link": f"{name}/base_link"} for name in "ab"},
    "tf": {"base": "odometry", "per_robot": True},
}


def test_robots_with_trees_of_their_own_are_shown_whole_by_the_relay_alone(open_stream, tmp_path):
    recorder.record(open_stream(0.05, **FLEET), tmp_path / "bag")
    own = {"/a/odom", "/a/a_lidar/scan", "/b/odom", "/b/b_lidar/scan"}
    for survey in (surveyed(open_stream(**FLEET)), survey_bag(tmp_path / "bag")):
        shown = Layout(layout(survey, has_relay=True))
        assert shown.fixed_frame == "world" and shown.view["Target Frame"] == "a/base_link"
        assert own <= shown.enabled & {topic.name for topic in relayed_topics(survey)}
        assert survey.anchors["b/odom"][:2, 3] == pytest.approx((0, 2), abs=0.01)
        assert own.isdisjoint(Layout(layout(survey)).displays)


def test_markers_are_never_ahead_of_tf_and_otherwise_keep_their_stamps(open_stream):
    imu = {"type": "imu", "link": "rim", "rate": 27.0, "draw_debug": True}
    sensors = {"prompt": imu, "late": imu | {"delay": 0.1}}
    survey, tree, tf_ns, moved = surveyed(open_stream(sensors=sensors)), HeardFrames(), 0, set()
    relayed = {topic.name: topic for topic in relayed_topics(survey)}
    assert relayed.keys() == {"/prompt/markers", "/late/markers"}
    for _, topic, data in run_out(open_stream(0.3, sensors=sensors)):
        if topic.type == TF_MESSAGE:
            tree.hear(data, topic.is_latched)
            tf_ns = tf_ns if topic.is_latched else stamp_ns(messages.deserialize(data, TF_MESSAGE).transforms[0])
        elif topic.name in relayed:
            sent_ns = stamp_ns(messages.deserialize(data, MARKER_ARRAY).markers[0])
            shown = messages.deserialize(shown_message(data, relayed[topic.name], survey, tree), MARKER_ARRAY)
            assert {stamp_ns(each) for each in shown.markers} == {min(sent_ns, tf_ns)}
            moved |= {topic.name} if sent_ns > tf_ns else set()
    assert moved == {"/prompt/markers"}


def test_a_height_map_is_white_at_the_depth_of_its_gel(open_stream, tmp_path):
    name = "/gel/height_map/image_raw"
    sensors = {"gel": {"type": "optical_tactile", "link": "rim", "width": 8, "height": 6, "max_depth": 0.002}}
    recorder.record(open_stream(0.05, sensors=sensors), tmp_path / "bag")
    for survey, depth in ((surveyed(open_stream(sensors=sensors)), 0.002), (survey_bag(tmp_path / "bag"), 0.003)):
        (topic,) = relayed_topics(survey)
        assert topic.name == name and name in Layout(layout(survey, has_relay=True)).enabled
        heights = depth * np.array([(-0.1, 0, 0.2), (1, 2, np.nan)], np.float32)
        data = messages.serialize(image_message(messages.header(5, "gel"), heights, "32FC1"))
        shown = messages.deserialize(shown_message(data, topic, survey, HeardFrames()), topic.type)
        assert (shown.encoding, shown.step, shown.data.tolist()) == ("mono8", 3, [0, 0, 51, 255, 255, 0])
    assert name not in layout_of(open_stream(sensors=sensors)).displays
    cameras = {f"eye{n}": {"type": "camera", "width": 8, "height": 6, "channels": ["color"]} for n in range(4)}
    crowded = layout_of(open_stream(sensors=sensors | cameras), has_relay=True)
    assert "/eye3/color/image_raw" in crowded.enabled and name in crowded.displays.keys() - crowded.enabled


@pytest.mark.parametrize(
    ("tf", "frame", "place"),
    [
        ({"base": "truth"}, "world", (1, 3)),
        ({"base": "truth", "per_robot": True}, "world", (1, 3)),
        ({"base": "odometry"}, "b/odom", (1, -1)),
        ({"base": "odometry", "per_robot": True}, "odom", (1, -1)),
        ({"base": "none"}, None, None),
    ],
)
def test_the_second_robots_goal_is_in_a_frame_that_its_planner_knows(open_stream, tf, frame, place):
    survey = surveyed(open_stream(**FLEET | {"tf": tf}))
    receiver, clicked = survey.goals["/b/goal_pose"], messages.pose(np.array([1, 3, 0, 0, 0, 0, 1.0]))
    data = messages.serialize(messages.build(GOAL, header=messages.header(5, survey.fixed_frame), pose=clicked))
    own = survey.own_trees.get(receiver.tf_topic, survey.tree)
    if (sent := planners_goal(data, receiver, survey.whole_tree.joined(survey.anchors), own)) is None:
        assert frame is None
        return
    goal = messages.deserialize(sent, GOAL)
    assert (goal.header.frame_id, stamp_ns(goal)) == (frame, 5)
    assert (goal.pose.position.x, goal.pose.position.y) == pytest.approx(place, abs=0.01)
    yaw = 2 * np.arctan(goal.pose.orientation.z / goal.pose.orientation.w)
    assert yaw == pytest.approx(0 if frame == "world" else -np.pi / 2, abs=0.01)
    published = by_topic(run_out(open_stream(0.05, **FLEET | {"tf": tf})))[receiver.tf_topic or "/tf"]
    assert frame in {each.header.frame_id for _, message in published for each in message.transforms}


def test_a_fleet_is_shown_before_it_runs_and_then_its_scans_reach_rviz2_and_goals_its_robots(
    peer, tmp_path, monkeypatch
):
    from geometry_msgs.msg import PoseStamped

    file, scan = write_parameters(tmp_path, **FLEET), "/b/b_lidar/scan"
    remaps = remaps_in(start_viewer(peer, monkeypatch, file))
    scenes = peer.collect(remaps["/sensor_sim/scene"], MARKER_ARRAY)
    moving, goals = peer.collect("/tf", TF_MESSAGE), peer.collect("/b/goal_pose", GOAL)
    static = peer.collect(remaps["/tf_static"], TF_MESSAGE, durability="transient_local")

    def parents():
        return {
            each.child_frame_id: each.header.frame_id for sent in moving[:1] + static[-1:] for each in sent.transforms
        }

    peer.wait_until(lambda: scenes and static)
    assert {each.ns for each in scenes[0].markers} == {"a", "b", "world"} and "b/b_lidar" in parents()
    assert {root_of(each.header.frame_id, parents()) for each in scenes[0].markers} == {"world"}

    peer.start("sensor_sim.cli", "run", file)
    peer.wait_until(lambda: moving and "b/base_link" not in {each.child_frame_id for each in static[-1].transforms})
    assert not peer.node.count_subscribers(scan)  # So a display that is off costs the simulator nothing.
    scans = peer.collect(remaps[scan], "sensor_msgs/msg/LaserScan")
    odometry = peer.collect(remaps["/b/odom"], "nav_msgs/msg/Odometry")
    peer.wait_until(lambda: scans and odometry)
    frames = scans[0].header.frame_id, odometry[0].header.frame_id, odometry[0].child_frame_id
    assert frames == ("b/b_lidar", "b/odom", "b/base_link")
    assert {root_of(frame, parents()) for frame in frames} == {"world"}

    tool, clicked = peer.publisher(remaps["/b/goal_pose"], PoseStamped), PoseStamped()
    clicked.header.frame_id, clicked.pose.position.x, clicked.pose.position.y = "world", 1.0, 3.0
    peer.wait_until(lambda: tool.publish(clicked) or any(each.header.frame_id == "odom" for each in goals))
    assert (goals[-1].pose.position.x, goals[-1].pose.position.y) == pytest.approx((1, -1), abs=0.05)
