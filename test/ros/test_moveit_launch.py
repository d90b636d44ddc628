"""moveit.launch.py, on MoveIt's own launch helpers. A program that notes its parameters stands in for move_group."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from arm_kit import ARM, trajectory_goal, write_arm
from stream_kit import write_parameters

from sensor_sim.base.share import SHARE_DIRECTORY

_SRDF = '<robot name="arm"><virtual_joint name="foot" type="fixed" parent_frame="world" child_link="base"/></robot>'
_MOVE_GROUP = """#!{python}
import os, sys
files = [name for flag, name in zip(sys.argv, sys.argv[1:]) if flag == "--params-file"]
with open(__file__ + ".partial", "w") as note:
    note.write(" ".join([*sys.argv, *(open(name).read() for name in files)]))
os.rename(note.name, __file__ + ".txt")
"""


def write_packages(prefix):
    """Returns the path of the stand-in's note."""
    (index := prefix / "share/ament_index/resource_index/packages").mkdir(parents=True)
    for package in ("arm_moveit_config", "moveit_ros_move_group"):
        (index / package).touch()
    (config := prefix / "share/arm_moveit_config/config").mkdir(parents=True)
    write_arm(config, arm_controller=ARM)
    (config / "controllers.yaml").rename(config / "ros2_controllers.yaml")
    (config / "arm.srdf").write_text(_SRDF)
    for name in ("kinematics", "joint_limits", "moveit_controllers", "pilz_cartesian_limits"):
        (config / f"{name}.yaml").write_text(yaml.safe_dump({"unused": 1}))
    (program := prefix / "lib/moveit_ros_move_group/move_group").parent.mkdir(parents=True)
    program.write_text(_MOVE_GROUP.format(python=sys.executable))
    program.chmod(0o755)
    return Path(f"{program}.txt")


@pytest.mark.skipif(not (shutil.which("ros2") and find_spec("moveit_configs_utils")), reason="MoveIt is not installed")
def test_the_demo_of_a_moveit_package_runs_on_the_simulator(peer, tmp_path, monkeypatch):
    from control_msgs.action import FollowJointTrajectory
    from rclpy.action import ActionClient

    note = write_packages(tmp_path / "install")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"), prepend=os.pathsep)
    file = write_parameters(tmp_path, world={"file": "ground"}, start_time=500)
    arguments = ["package:=arm_moveit_config", "robot:=arm", "use_rviz:=false", f"sim_params:={file}"]
    peer.start("ros2cli.cli", "launch", SHARE_DIRECTORY / "launch/moveit.launch.py", *arguments)
    frames = peer.collect("/tf", "tf2_msgs/msg/TFMessage")
    client = ActionClient(peer.node, FollowJointTrajectory, "/arm_controller/follow_joint_trajectory")
    peer.wait_until(lambda: client.server_is_ready() and frames and note.exists())
    accepted = client.send_goal_async(trajectory_goal((0.3, [0.5, 0.0])))
    peer.wait_until(accepted.done)

    def shoulder():
        return [each for message in frames for each in message.transforms if each.child_frame_id == "upper"][-1]

    # This is robot_state_publisher's work, from the simulator's joint states.
    peer.wait_until(lambda: shoulder().transform.rotation.z == pytest.approx(0.2474, abs=0.001))
    assert 500 <= shoulder().header.stamp.sec < 1000
    assert "use_sim_time:=True" in note.read_text() and "virtual_joint" in note.read_text()
    assert peer.stop(peer.program) == 0
