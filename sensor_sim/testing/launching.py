"""`python -m sensor_sim.testing.launching FILE NAME:=VALUE...` runs a launch file with every node on simulated time."""

import sys

from launch.actions import IncludeLaunchDescription
from launch.launch_description import LaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch.launch_service import LaunchService
from launch_ros.actions import SetParameter

if __name__ == "__main__":
    file, *words = sys.argv[1:]
    arguments = {"use_sim_time": "true"} | dict(word.split(":=", 1) for word in words)
    included = IncludeLaunchDescription(AnyLaunchDescriptionSource(file), launch_arguments=arguments.items())
    service = LaunchService()
    service.include_launch_description(LaunchDescription([SetParameter("use_sim_time", True), included]))
    sys.exit(service.run())
