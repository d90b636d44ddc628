"""nav2's TurtleBot 3 in its sandbox, alone or as a fleet, with this simulator in place of Gazebo.

It stands for nav2_bringup's tb3_simulation_launch.py and, given `robots`, for cloned_multi_tb3_simulation_launch.py.
`_simulator` replaces their Gazebo, spawner and bridge. `_stack` starts what they start beside those.
"""

from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from sensor_sim.base.launch_arguments import unused_arguments

# The argument that gives each part of a lone robot's pose.
_POSE_ARGUMENTS = {"x": "x_pose", "y": "y_pose", "z": "z_pose", "roll": "roll", "pitch": "pitch", "yaw": "yaw"}
_BRINGUP_ARGUMENTS = ("slam", "map", "autostart", "use_composition", "use_respawn")


def generate_launch_description():
    bringup, models = map(get_package_share_path, ("nav2_bringup", "nav2_minimal_tb3_sim"))
    arguments = {
        "sim_params": ("", "A parameter file for the simulator, with delays and noise for example"),
        "robots": ("", "A fleet, as in 'robot1={x: 0.5, y: 0.5}; robot2={x: -0.5, y: -0.5, yaw: 1.57}'"),
        "world": (models / "worlds/tb3_sandbox.sdf.xacro", "The world's file"),
        "robot_sdf": (models / "urdf/gz_waffle.sdf.xacro", "The robot's file for the simulator"),
        "robot_urdf": (models / "urdf/turtlebot3_waffle.urdf", "The robot's URDF for robot_state_publisher"),
        "bridge": (models / "configs/turtlebot3_waffle_bridge.yaml", "The robot's ros_gz_bridge file"),
        "robot_name": ("turtlebot3_waffle", "A lone robot's name"),
        "namespace": ("", "A lone robot's namespace"),
        **dict.fromkeys(_POSE_ARGUMENTS.values(), ("0.0", "Where a lone robot starts")),
        "x_pose": ("-2.0", "Where a lone robot starts"),
        "y_pose": ("-0.5", "Where a lone robot starts"),
        "z_pose": ("0.01", "Where a lone robot starts"),
        "map": (bringup / "maps/tb3_sandbox.yaml", "The map to localise in"),
        "params_file": ("", "nav2's parameter file; by default its own for one robot, or for a fleet"),
        "slam": ("False", "Whether slam_toolbox runs in place of AMCL: True or False"),
        "autostart": ("True", "Whether nav2 starts by itself"),
        "use_composition": ("True", "Whether nav2's nodes share a process: True or False"),
        "use_respawn": ("False", "Whether a nav2 node that crashes is started again"),
        "use_rviz": ("True", "Whether each robot gets an rviz2"),
    }
    declarations = [
        DeclareLaunchArgument(name, default_value=str(default), description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start, args=[arguments])])


def _start(context, declared):
    for warning in unused_arguments(__file__, declared, context.argv):
        get_logger("sensor_sim").warning(warning)
    given = dict(context.launch_configurations)
    if given["robots"].strip():
        pairs = (each.partition("=") for each in given["robots"].split(";") if each.strip())
        robots = [(name.strip(), name.strip(), yaml.safe_load(pose)) for name, _, pose in pairs]
    else:
        pose = {part: given[argument] for part, argument in _POSE_ARGUMENTS.items()}
        robots = [(given["robot_name"], given["namespace"].strip("/"), pose)]
    # The simulator comes last, since launch leaves a process behind if a later action fails while it is starting.
    return [*(_stack(given, namespace) for _, namespace, _ in robots), _simulator(given, robots)]


def _simulator(given, robots):
    """One node for the world and all the robots, each of which is a name, a namespace and a pose."""
    models = get_package_share_path("nav2_minimal_tb3_sim")
    parameters = {
        "world.file": _path(given["world"]),
        "world.model_paths": [str(models / "models"), str(models.parent)],
        # AMCL places `odom` in the map, and robot_state_publisher places the links.
        "tf": {"base": "odometry", "links": False, "per_robot": True},
    }
    remappings = []
    for name, namespace, pose in robots:
        if not isinstance(pose, dict) or pose.keys() - _POSE_ARGUMENTS.keys():
            raise ValueError(f"robots: {name!r} needs a pose of x, y, z, roll, pitch and yaw, as in {name}={{x: 1.0}}")
        values = [float(pose.get(part, 0)) for part in _POSE_ARGUMENTS]
        parameters[f"robots.{name}"] = {
            "file": _path(given["robot_sdf"]),
            "bridge": _path(given["bridge"]),
            "namespace": f"/{namespace}",
            "xyz": values[:3],
            "rpy": values[3:],
        }
        # rviz2 is to draw robot_state_publisher's URDF, whose frames are those on TF.
        description = f"{namespace}/robot_description".lstrip("/")
        remappings.append((description, f"sensor_sim/{description}"))
    return Node(
        package="sensor_sim",
        executable="sim_node",
        arguments=[str(Path(given["sim_params"]).expanduser().absolute())] if given["sim_params"] else [],
        parameters=[parameters],
        remappings=remappings,
        output="screen",
        # A second shutdown, after Ctrl-C, would end in an error if the launch has lifecycle nodes.
        on_exit=lambda _, context: None if context.is_shutdown else Shutdown(),
    )


def _stack(given, namespace):
    """robot_state_publisher, rviz2 and nav2 for one robot."""
    bringup = get_package_share_path("nav2_bringup")
    layout = bringup / "rviz" / ("nav2_namespaced_view.rviz" if namespace else "nav2_default_view.rviz")
    parameters = bringup / "params" / ("nav2_multirobot_params_all.yaml" if namespace else "nav2_params.yaml")
    shared = {"namespace": namespace, "use_namespace": str(bool(namespace)), "use_sim_time": "True"}
    own = {name: given[name] for name in _BRINGUP_ARGUMENTS} | {"params_file": given["params_file"] or str(parameters)}
    urdf = ParameterValue(Path(given["robot_urdf"]).expanduser().read_text(encoding="utf-8"), value_type=str)
    return GroupAction(
        [
            Node(
                package="robot_state_publisher",
                executable="robot_state_publisher",
                namespace=namespace,
                parameters=[{"use_sim_time": True, "robot_description": urdf}],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                output="screen",
            ),
            IncludeLaunchDescription(
                str(bringup / "launch/rviz_launch.py"),
                launch_arguments=(shared | {"rviz_config": str(layout)}).items(),
                condition=IfCondition(given["use_rviz"]),
            ),
            IncludeLaunchDescription(
                str(bringup / "launch/bringup_launch.py"), launch_arguments=(shared | own).items()
            ),
        ]
    )


def _path(text):
    return ParameterValue(str(Path(text).expanduser().absolute()), value_type=str)
