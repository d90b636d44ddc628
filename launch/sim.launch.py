"""Runs the simulator, and optionally records a bag and opens rviz2 or the browser view."""

from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from sensor_sim.base.launch_arguments import unused_arguments

_ARGUMENTS = {
    "params": (
        str(get_package_share_path("sensor_sim") / "config" / "demo.yaml"),
        "The parameter file, or several with commas between them; later ones override earlier",
    ),
    "seed": ("", "A seed in place of the files' own"),
    "rviz": ("false", "Open rviz2 with a generated layout"),
    "view": ("false", "Serve a live view for a browser"),
    "view_host": ("", "The address that the view listens on"),
    "view_port": ("", "The port that the view listens on"),
    "record": ("", "A new folder to record a bag in"),
    "duration": ("", "Stop after this many simulated seconds"),
    "namespace": ("", "The namespace of the node"),
}


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in _ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start)])


def _start(context):
    for warning in unused_arguments(__file__, _ARGUMENTS, context.argv):
        get_logger("sensor_sim").warning(warning)
    given = dict(context.launch_configurations)
    if given["record"].lower() in ("true", "yes", "on"):
        raise ValueError(f"record:={given['record']} names no folder: write record:=run1, for example")
    if given["record"].lower() in ("false", "no", "off", "none"):
        given["record"] = ""
    shows = {name: evaluate_condition_expression(context, [LaunchConfiguration(name)]) for name in ("rviz", "view")}
    names = [given["params"]] if Path(given["params"]).is_file() else given["params"].split(",")
    files = [str(Path(name).expanduser().absolute()) for name in names]
    valued = ("record", "duration", "view_host", "view_port")
    options = [f"--{name.replace('_', '-')}={given[name]}" for name in valued if given[name]]
    # Both programs get the namespace, remappings and parameters of the groups around this file, so their topics agree.
    shared = {
        "package": "sensor_sim",
        "namespace": given["namespace"],
        "ros_arguments": ["-p", f"seed:={given['seed']}"] if given["seed"] else None,
        "output": "screen",
    }
    simulator = Node(
        executable="sim_node",
        arguments=[*files, *options, *(["--view"] if shows["view"] else [])],
        # A second shutdown, after Ctrl-C, would end in an error if the launch has lifecycle nodes.
        on_exit=lambda _, context: None if context.is_shutdown else Shutdown(),
        sigkill_timeout="60",  # This is the time to finish the bag in.
        **shared,
    )
    return [
        simulator,
        *([Node(executable="sensor_sim", arguments=["rviz", *files], **shared)] if shows["rviz"] else []),
    ]
