import pytest
import yaml
from stream_kit import ROVER

from sensor_sim import Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.recording import recorder
from sensor_sim.stream import Stream
from sensor_sim.viewing.rviz import bag_layout, layout


def parsed(text):
    """The fixed frame, and the displays by name."""
    manager = yaml.safe_load(text)["Visualization Manager"]
    return manager["Global Options"]["Fixed Frame"], {display["Name"]: display for display in manager["Displays"]}


def layout_of(stream):
    return parsed(layout(stream.topics, stream.opening()))


def test_every_sensor_is_shown_with_its_qos_and_a_bag_gives_the_same(open_stream, tmp_path):
    overrides = {"/scan": {"publisher": {"reliability": "best_effort"}}}
    stream = open_stream(0.25, world={"file": "room"}, robots={"rover": ROVER}, qos_overrides=overrides)
    fixed_frame, displays = layout_of(stream)
    kinds = {name: display["Class"].removeprefix("rviz_default_plugins/") for name, display in displays.items()}
    expected = {"/scan": "LaserScan", "/odom": "Odometry", "/imu": "Axes", "/robot_description": "RobotModel"}
    assert fixed_frame == "world" and expected.items() <= kinds.items()
    assert displays["/scan"]["Topic"]["Reliability Policy"] == "Best Effort"
    assert displays["/sensor_sim/scene"]["Topic"]["Durability Policy"] == "Transient Local"
    assert [display["Normalize Range"] for display in displays.values() if "Max Value" in display] == [False]
    recorder.record(stream, tmp_path / "bag")
    assert parsed(bag_layout(tmp_path / "bag")) == (fixed_frame, displays)


@pytest.mark.parametrize(("base", "frame"), [("odometry", "odom"), ("none", "base_link")])
def test_the_fixed_frame_is_the_top_of_the_robots_tree(open_stream, base, frame):
    robots = {"rover": ROVER | {"gazebo_sensors": False}}
    assert layout_of(open_stream(world={"file": "ground"}, robots=robots, tf={"base": base}))[0] == frame


def test_a_robot_model_gets_its_frame_prefix_and_not_the_nodes_namespace(open_stream):
    plain = ROVER | {"gazebo_sensors": False}
    for robots, name, prefix in (({"a": plain}, "/lab", ""), ({"a": plain, "b": plain}, "/lab/b", "b")):
        _, displays = layout_of(open_stream(namespace="lab", world={"file": "ground"}, robots=robots))
        assert displays[f"{name}/robot_description"]["TF Prefix"] == prefix


def test_names_stay_text(open_stream):
    name = "a:{b}#'\"é[&*"
    _, displays = layout_of(open_stream(sensors={"imu": {"type": "imu", "frame_id": name}}))
    assert displays["/imu/data"]["Reference Frame"] == name


def test_the_shipped_layout_has_the_demos_displays():
    """`sensor_sim rviz config/demo.yaml --output FILE` writes it anew."""
    with Simulation.from_file(SHARE_DIRECTORY / "config/demo.yaml") as simulation:
        _, displays = layout_of(Stream(simulation))
    assert parsed((SHARE_DIRECTORY / "config/demo.rviz").read_text())[1].keys() == displays.keys()
