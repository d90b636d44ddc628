"""What nav2.launch.py starts. Packages that note their arguments stand in for nav2's, and the simulator is real."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from sensor_sim.base.share import SHARE_DIRECTORY

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="`ros2 launch` comes with a full ROS install")

BRINGUP = """
import json, pathlib
from launch import LaunchDescription
from launch.actions import OpaqueFunction

def note(context):
    given = {name: value for name, value in context.launch_configurations.items() if isinstance(value, str)}
    pathlib.Path(f"{__file__}.{given['namespace']}.json").write_text(json.dumps(given))

def generate_launch_description():
    return LaunchDescription([OpaqueFunction(function=note)])
"""
FILES = {
    "share/nav2_bringup/launch/bringup_launch.py": BRINGUP,
    "share/nav2_bringup/launch/rviz_launch.py": BRINGUP,
    "share/nav2_minimal_tb3_sim/models/none": "",
    "share/nav2_minimal_tb3_sim/urdf/turtlebot3_waffle.urdf": '<robot name="r"><!-- a: b --><link name="l"/></robot>',
    "share/nav2_minimal_tb3_sim/configs/turtlebot3_waffle_bridge.yaml": (
        "- {gz_topic_name: odom, ros_topic_name: wheels, ros_type_name: nav_msgs/msg/Odometry}"
    ),
    "lib/robot_state_publisher/robot_state_publisher": f"#!{sys.executable}\n",
}


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    packages = ("nav2_bringup", "nav2_minimal_tb3_sim", "robot_state_publisher")
    for name, text in (FILES | {f"share/ament_index/resource_index/packages/{each}": "" for each in packages}).items():
        (path := tmp_path / "prefix" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "prefix"), prepend=os.pathsep)
    return tmp_path / "prefix"


@pytest.mark.parametrize(
    ("arguments", "name", "namespace", "xyz"),
    [
        (["x_pose:=1"], "turtlebot3_waffle", "", [1, -0.5, 0.01]),
        (["robots:=a={x: 1}; b={y: 1, z: 0.06};"], "b", "b", [0, 1, 0.06]),
    ],
)
def test_each_robot_gets_a_stack_and_its_own_frames(peer, prefix, tmp_path, arguments, name, namespace, xyz):
    (tmp_path / "own.yaml").write_text("/**: {ros__parameters: {seed: 7}}")
    models = SHARE_DIRECTORY / "config/models"
    files = [f"world:={models}/ground.xml", f"robot_sdf:={models}/rover.urdf.xacro", f"sim_params:={tmp_path}/own.yaml"]
    config = peer.collect("/sensor_sim/config", "std_msgs/msg/String", durability="transient_local")
    odometry = peer.collect(f"{namespace}/wheels".lstrip("/"), "nav_msgs/msg/Odometry")
    tf = peer.collect(f"{namespace}/tf".lstrip("/"), "tf2_msgs/msg/TFMessage")
    with (tmp_path / "output.txt").open("w") as output:
        command = ["ros2", "launch", SHARE_DIRECTORY / "launch/nav2.launch.py", *files, *arguments]
        peer.program = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)
    try:
        peer.wait_until(lambda: config and odometry and tf)
    finally:
        peer.stop(peer.program)
    settings = yaml.safe_load(config[0].data)["/**"]["ros__parameters"]
    assert (settings["seed"], settings["robots"][name]["xyz"]) == (7, xyz)
    placed = {(each.header.frame_id, each.child_frame_id) for message in tf for each in message.transforms}
    assert placed == {(odometry[0].header.frame_id, odometry[0].child_frame_id)} == {("odom", "base_link")}
    for file in ("bringup_launch.py", "rviz_launch.py"):
        given = json.loads((prefix / f"share/nav2_bringup/launch/{file}.{namespace}.json").read_text())
        assert (given["use_sim_time"], given["use_namespace"]) == ("True", str(bool(namespace)))
