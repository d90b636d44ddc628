"""A MoveIt configuration package's demo, with this simulator in place of ros2_control and its mock hardware.

It stands for the demo.launch.py that MoveIt's Setup Assistant writes. `_simulator` replaces that file's
ros2_control_node and spawners. `_stack` starts what it starts beside those, but for the optional database.
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node, SetParameter
from launch_ros.parameter_descriptions import ParameterValue
from moveit_configs_utils import MoveItConfigsBuilder, launches


def generate_launch_description():
    arguments = {
        "package": (None, "The MoveIt configuration package, such as moveit_resources_panda_moveit_config"),
        "robot": (None, "The robot's name in that package, as in config/NAME.urdf.xacro"),
        "controllers": ("config/ros2_controllers.yaml", "The ros2_control parameter file, from that package's folder"),
        "moveit_controllers": ("", "MoveIt's list of controllers, from that folder; by default the one that it finds"),
        "sim_params": ("", "A parameter file for the simulator, with a world, objects and sensors for example"),
        "use_rviz": ("true", "Whether rviz2 opens, with MoveIt's layout or that of rviz_config"),
    }
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start)])


def _start(context):
    given = context.launch_configurations
    builder = MoveItConfigsBuilder(given["robot"], package_name=given["package"])
    moveit = builder.trajectory_execution(given["moveit_controllers"] or None).to_moveit_configs()
    return [_simulator(given, moveit), _stack(given, moveit)]


def _simulator(given, moveit):
    """It takes the robot from robot_state_publisher, publishes joint_states, and serves the controllers' actions."""
    controllers = moveit.package_path / Path(given["controllers"]).expanduser()
    parameters = {
        f"robots.{given['robot']}.controllers": ParameterValue(str(controllers), value_type=str),
        # The SRDF's virtual joint places the base, and robot_state_publisher places the links.
        "tf": {"base": "none", "links": False},
    }
    return Node(
        package="sensor_sim",
        executable="sim_node",
        arguments=[str(Path(given["sim_params"]).expanduser().absolute())] if given["sim_params"] else [],
        parameters=[parameters],
        output="screen",
        on_exit=Shutdown(),
    )


def _stack(given, moveit):
    return GroupAction(
        [
            SetParameter("use_sim_time", True),
            launches.generate_static_virtual_joint_tfs_launch(moveit),
            launches.generate_rsp_launch(moveit),
            launches.generate_move_group_launch(moveit),
            GroupAction([launches.generate_moveit_rviz_launch(moveit)], condition=IfCondition(given["use_rviz"])),
        ]
    )
