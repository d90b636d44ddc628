"""Generated layouts, against what the run then publishes."""

import struct

import numpy as np
import pytest
from rviz_kit import Layout, layout_of, root_of, surveyed
from stream_kit import ROVER, by_topic, run_out

from sensor_sim import Simulation, messages
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.recording import recorder
from sensor_sim.stream import Stream, Topic
from sensor_sim.stream.topics import LATCHED
from sensor_sim.viewing.rviz import layout
from sensor_sim.viewing.survey import Survey, survey_bag

PLAIN = ROVER | {"gazebo_sensors": False}
GROUND = {"file": "ground"}
TINY = {"type": "camera", "link": "rim", "width": 8, "height": 6}


def test_every_sensor_is_shown_with_its_qos_and_a_bag_gives_the_same(open_stream, tmp_path):
    overrides = {"/scan": {"publisher": {"reliability": "best_effort"}}}
    settings = {"world": {"file": "room"}, "robots": {"rover": ROVER}, "qos_overrides": overrides}
    live = layout_of(open_stream(**settings), has_relay=True)
    kinds = {name: display["Class"].removeprefix("rviz_default_plugins/") for name, display in live.displays.items()}
    expected = {"/scan": "LaserScan", "/odom": "Odometry", "/imu": "Axes", "/robot_description": "RobotModel"}
    assert live.fixed_frame == "world" and expected.items() <= kinds.items() and "/odom" in live.enabled
    assert live.displays["/scan"]["Topic"]["Reliability Policy"] == "Best Effort"
    assert live.displays["/sensor_sim/scene"]["Topic"]["Durability Policy"] == "Transient Local"
    recorder.record(open_stream(0.15, **settings), tmp_path / "bag")
    played = Layout(layout(survey_bag(tmp_path / "bag"), has_relay=True))
    for display in (*live.displays.values(), *played.displays.values()):
        assert display.pop("Max Value", 1) >= 1  # A bag's is fitted to its first image.
    assert (played.fixed_frame, played.displays, played.view) == (live.fixed_frame, live.displays, live.view)


@pytest.mark.parametrize(("base", "frame"), [("truth", "world"), ("odometry", "a/odom"), ("none", "a/base_link")])
def test_nothing_that_is_on_names_a_frame_that_is_not_connected(open_stream, base, frame):
    lidar = {"type": "lidar", "rings": 1, "columns": 8, "rate": 50.0}
    sensors = {f"{name}_lidar": lidar | {"link": f"{name}/base_link"} for name in "ab"}
    sensors |= {f"{name}_imu": {"type": "imu", "link": f"{name}/base_link"} for name in "ab"}
    robots = {"a": PLAIN, "b": PLAIN | {"xyz": [0, 2, 0]}}
    settings = {"world": GROUND, "robots": robots, "sensors": sensors, "tf": {"base": base}}
    shown, found = layout_of(open_stream(**settings)), by_topic(run_out(open_stream(0.05, **settings)))
    sent = [each for _, message in found["/tf"] + found["/tf_static"] for each in message.transforms]
    parents = {each.child_frame_id: each.header.frame_id for each in sent}
    assert shown.fixed_frame == frame and "/a/a_lidar/scan" in shown.enabled
    for name, display in shown.displays.items():
        if display["Class"].endswith("Axes"):
            assert root_of(display["Reference Frame"], parents) == frame
        elif display["Class"].endswith("MarkerArray"):
            for marker in found[name][0][1].markers:
                assert display["Namespaces"].get(marker.ns, True) == (root_of(marker.header.frame_id, parents) == frame)
        elif "Topic" in display:
            assert display["Enabled"] == (root_of(found[name][0][1].header.frame_id, parents) == frame), name
    joined = layout_of(open_stream(**settings), has_relay=True)
    assert ({"/a/odom", "/b/odom", "/b/b_lidar/scan"} <= joined.enabled) == (base != "none")


def test_the_view_follows_a_base_and_frames_a_fixed_robot_and_not_the_garden(open_stream):
    rover = PLAIN | {"xyz": [1, -1, 0], "rpy": [0, 0, 1.57]}
    shown = layout_of(open_stream(world={"file": "room"}, robots={"rover": rover}), has_relay=True)
    focus, eye = shown.focus_and_eye()
    assert shown.view["Target Frame"] == "base_link" and np.linalg.norm(focus) < 0.3
    assert eye[1] < -2 and np.linalg.norm(eye) < 6
    fixed = layout_of(open_stream(sensors={"imu": {"type": "imu", "link": "rim"}}))
    assert fixed.view["Target Frame"] == "<Fixed Frame>" and fixed.view["Distance"] < 1.5
    assert fixed.focus_and_eye()[0] == pytest.approx((0, 0, (0.99 + 1.57) / 2), abs=0.01)


def test_the_layout_takes_no_step_and_has_a_goal_tool_for_each_drive(open_stream):
    stream = open_stream(namespace="lab", world=GROUND, robots={"a": PLAIN, "b": PLAIN})
    stream.simulation.before_step(lambda _: pytest.fail("it took a step"))
    assert layout_of(stream, namespace="lab").goals == ["/lab/a/goal_pose", "/lab/b/goal_pose"]
    assert not layout_of(open_stream()).goals


def test_with_no_relay_only_a_robot_that_knows_the_fixed_frame_has_a_goal_tool(open_stream):
    settings = {"world": GROUND, "robots": {"a": PLAIN, "b": PLAIN}, "tf": {"base": "odometry"}}
    assert layout_of(open_stream(**settings)).goals == ["/a/goal_pose"]
    assert layout_of(open_stream(**settings), has_relay=True).goals == ["/a/goal_pose", "/b/goal_pose"]


def test_labels_add_no_display_that_rviz2_would_refuse(open_stream, tmp_path):
    camera = TINY | {"channels": ["color", "flow", "normals", "segmentation", "detections"], "rate": 50.0}
    sensors = {"eye": camera, "lidar": {"type": "lidar", "link": "rim", "rings": 2, "columns": 8, "rate": 50.0}}
    sensors["lidar"]["labels"] = True
    recorder.record(open_stream(0.05, sensors=sensors), tmp_path / "bag")
    for survey in (surveyed(open_stream(sensors=sensors)), survey_bag(tmp_path / "bag")):
        shown = Layout(layout(survey, has_relay=True))
        assert {name for name in shown.enabled if "Topic" in shown.displays[name]} == {
            "/eye/color/image_raw",
            "/eye/segmentation/image_color",
            "/lidar/points",
            "/sensor_sim/scene",
        }
        assert not [name for name in shown.displays if "flow" in name or "detections" in name]


def test_images_have_whole_scales_and_the_docks_of_those_that_are_off_are_hidden(open_stream):
    late = TINY | {"channels": ["depth", "normals"], "delay": 2.0, "far": 0.6, "near": 0.01, "truth": True}
    sensors = {"late": late, "whole": TINY | {"channels": ["depth"], "depth": {"encoding": "16UC1", "max_range": 4.0}}}
    shown = layout_of(open_stream(sensors=sensors | {"gel": {"preset": "gelsight_mini", "link": "table"}}))
    images = {name: display for name, display in shown.displays.items() if display["Class"].endswith("Image")}
    assert {name: (display["Enabled"], display.get("Max Value")) for name, display in images.items()} == {
        "/late/depth/image_raw": (True, 1),
        "/late/truth/depth/image_raw": (False, 1),
        "/whole/depth/image_raw": (True, 4000),
        "/gel/color/image_raw": (True, None),
    }
    state = bytes.fromhex(shown.window["QMainWindow State"])
    for name, display in images.items():
        assert state.partition(name.encode("utf-16-be"))[2][0] == display["Enabled"]
    view_width, _ = struct.unpack_from(">2i", state, state.rindex(struct.pack(">4i", 1, 2, 8, 8)) - 8)
    assert view_width > shown.window["Width"] / 2


def test_a_force_of_one_newton_is_longer_than_rviz2_hides(open_stream):
    shown = layout_of(open_stream(sensors={"wrist": {"type": "force_torque", "link": "table"}}))
    wrench = shown.displays["/wrist/wrench"]
    assert wrench["Arrow Width"] < 1.0 * wrench["Force Arrow Scale"] < shown.view["Distance"] / 10


def test_a_robot_model_gets_its_frame_prefix_and_not_the_nodes_namespace(open_stream):
    for robots, name, prefix in (({"a": PLAIN}, "/lab", ""), ({"a": PLAIN, "b": PLAIN}, "/lab/b", "b")):
        shown = layout_of(open_stream(namespace="lab", world=GROUND, robots=robots))
        assert shown.displays[f"{name}/robot_description"]["TF Prefix"] == prefix


def test_another_nodes_markers_are_not_taken_for_the_scene():
    topic, ends = Topic("/planner/scene", MARKER_ARRAY, LATCHED), [messages.point((0, 0, z)) for z in (0, 1)]
    line = messages.build("visualization_msgs/msg/Marker", type=5, points=ends)
    survey = Survey([topic])
    survey.read([(0, topic, messages.serialize(messages.build(MARKER_ARRAY, markers=[line])))])
    assert survey.scene_topic is None and "/planner/scene" in Layout(layout(survey, has_relay=True)).enabled


def test_names_stay_text(open_stream):
    name = "a:{b}#'\"é[&*"
    shown = layout_of(open_stream(sensors={"imu": {"type": "imu", "frame_id": name}}))
    assert shown.displays["/imu/data"]["Reference Frame"] == name


def test_the_shipped_layout_is_the_demos():
    """`sensor_sim rviz config/demo.yaml --output FILE` writes it anew."""
    with Simulation.from_file(SHARE_DIRECTORY / "config/demo.yaml") as simulation:
        assert (SHARE_DIRECTORY / "config/demo.rviz").read_text() == layout(surveyed(Stream(simulation)))
