"""A small arm with a gripper, and its ros2_control files."""

import yaml

# The shoulder turns the hand about z, a metre up. The finger slides outward, and meets any block from 0.03 m on.
_URDF = """
<robot name="arm">
  <link name="base"/>
  <link name="upper">{mass}</link><link name="drum">{mass}</link><link name="thumb">{mass}</link>
  <link name="tip">{mass}<collision><geometry><box size="0.02 0.02 0.02"/></geometry></collision></link>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><origin xyz="0 0 1"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="50" velocity="5"/>
  </joint>
  <joint name="wrist" type="continuous">
    <parent link="upper"/><child link="drum"/><axis xyz="0 0 1"/><limit effort="10" velocity="20"/>
  </joint>
  <joint name="finger" type="prismatic">
    <parent link="upper"/><child link="tip"/><origin xyz="0.3 0 0"/>
    <limit lower="0" upper="0.1" effort="20" velocity="0.2"/>
  </joint>
  <joint name="other_finger" type="prismatic">
    <parent link="upper"/><child link="thumb"/>
    <limit lower="0" upper="0.1" effort="20" velocity="0.2"/><mimic joint="finger"/>
  </joint>
  <ros2_control name="arm" type="system">
    <hardware><plugin>{plugin}</plugin></hardware>
    <joint name="shoulder"><command_interface name="position"/>{states}</joint>
    <joint name="wrist">
      <command_interface name="position"/><command_interface name="velocity"/><command_interface name="effort"/>
      {states}<state_interface name="effort"/>
    </joint>
    <joint name="finger"><command_interface name="position"/><state_interface name="position"/></joint>
  </ros2_control>
</robot>
"""
MOCK, TOPIC_BASED = "mock_components/GenericSystem", "joint_state_topic_hardware_interface/JointStateTopicSystem"
BLOCK = {"block": {"shape": "box", "size": [0.1, 0.1, 0.1], "static": True, "xyz": [0.39, 0.0, 1.0]}}
TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController"
ARM = {"type": TRAJECTORY, "joints": ["shoulder", "wrist"]}
HAND = {"type": "position_controllers/GripperActionController", "joint": "finger", "goal_tolerance": 0.001}
PARALLEL_HAND = HAND | {"type": "parallel_gripper_action_controller/GripperActionController"}


def write_arm(folder, plugin=MOCK, **controllers):
    """The robot's section of a parameter file."""
    mass = '<inertial><mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
    states = '<state_interface name="position"/><state_interface name="velocity"/>'
    (folder / "arm.urdf").write_text(_URDF.format(mass=mass, states=states, plugin=plugin))
    types = {name: {"type": each["type"]} for name, each in controllers.items()}
    sections = {name: {key: each[key] for key in each if key != "type"} for name, each in controllers.items()}
    document = {name: {"ros__parameters": each} for name, each in ({"controller_manager": types} | sections).items()}
    (folder / "controllers.yaml").write_text(yaml.safe_dump(document))
    return {"file": "arm.urdf", "controllers": "controllers.yaml" if controllers else False}


def duration(seconds):
    from builtin_interfaces.msg import Duration

    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Duration(sec=sec, nanosec=nanosec)


def trajectory_goal(*points, names=("shoulder", "wrist"), stamp=0.0, **fields):
    """A point is its time, and its positions or a dictionary of its fields."""
    from control_msgs.action import FollowJointTrajectory
    from trajectory_msgs.msg import JointTrajectoryPoint

    goal = FollowJointTrajectory.Goal(**fields)
    goal.trajectory.joint_names = list(names)
    goal.trajectory.header.stamp.sec, goal.trajectory.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
    for time, values in points:
        given = values if isinstance(values, dict) else {"positions": values}
        given = {field: [float(value) for value in each] for field, each in given.items()}
        goal.trajectory.points.append(JointTrajectoryPoint(time_from_start=duration(time), **given))
    return goal


def gripper_goal(position, max_effort=0.0):
    from control_msgs.action import GripperCommand

    goal = GripperCommand.Goal()
    goal.command.position, goal.command.max_effort = position, max_effort
    return goal


def parallel_goal(**command):
    from control_msgs.action import ParallelGripperCommand
    from sensor_msgs.msg import JointState

    return ParallelGripperCommand.Goal(command=JointState(**command))
