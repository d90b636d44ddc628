"""Plays a bag on its own clock, into rviz2."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.conditions import IfCondition
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from sensor_sim.base.launch_arguments import unused_arguments

_ARGUMENTS = [
    DeclareLaunchArgument("bag", description="The bag's folder"),
    DeclareLaunchArgument("rate", default_value="1.0", description="Simulated seconds per second"),
    DeclareLaunchArgument("rviz", default_value="true", description="Open rviz2, and wait until it is ready"),
    DeclareLaunchArgument("delay", default_value="3.0", description="Seconds for subscribers to connect in"),
]


def generate_launch_description():
    return LaunchDescription([*_ARGUMENTS, OpaqueFunction(function=_start)])


def _start(context):
    for warning in unused_arguments(__file__, [argument.name for argument in _ARGUMENTS], context.argv):
        get_logger("sensor_sim").warning(warning)
    given = context.launch_configurations
    bag = str(Path(given["bag"]).expanduser().absolute())
    play = [ExecutableInPackage("sensor_sim", "sensor_sim"), "play", bag]
    play += [f"--rate={given['rate']}", f"--delay={given['delay']}"]
    if not IfCondition(LaunchConfiguration("rviz")).evaluate(context):
        return [ExecuteProcess(cmd=play, name="play", output="screen")]
    return [
        Node(package="sensor_sim", executable="sensor_sim", arguments=["rviz", bag], output="screen"),
        ExecuteProcess(cmd=[*play, "--wait-for-rviz"], name="play", output="screen"),
    ]
