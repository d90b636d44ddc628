"""A drive comes from a Gazebo plug-in, from a controllers file or, for `init`, from the wheels themselves."""

import numpy as np
import pytest
import yaml
from drive_kit import (
    CORNERS,
    KINDS,
    REAR,
    SIDES,
    base,
    car,
    four_wheels,
    friction,
    plugin,
    start,
    steered,
    three_omni_wheels,
    tricycle,
    twist,
    two_wheels,
    wheel,
)
from robot_kit import write_urdf

from sensor_sim import ConfigError, Simulation
from sensor_sim.cli import commands as cli

MECANUM_JOINTS = {
    "front_left_joint": "fl",
    "back_left_joint": "rl",
    "front_right_joint": "fr",
    "back_right_joint": "rr",
}
STEERING_JOINTS = {"left_steering_joint": "fl_steer", "right_steering_joint": "fr_steer"}
GZ_MECANUM = plugin("gz-sim-mecanum-drive-system", **MECANUM_JOINTS, wheelbase=0.4, max_velocity=0.3, topic="go")
GZ_CAR = {"left_joint": ["fl", "rl"], "right_joint": ["fr", "rr"], **STEERING_JOINTS}
CLASSIC_CAR = plugin(
    "libgazebo_ros_ackermann_drive.so", rear_left_joint="rl", rear_right_joint="rr", max_speed=0.3, **STEERING_JOINTS
)
PLANAR = plugin("libgazebo_ros_planar_move.so")


def one_way(name, direction, along=1, across=0, frame=' xmlns:gz="gz" gz:expressed_in="base"'):
    ode = f"<ode><mu>{along}</mu><mu2>{across}</mu2><fdir1{frame}>{direction}</fdir1></ode>"
    return f'<gazebo reference="{name}"><collision><surface><friction>{ode}</friction></surface></collision></gazebo>'


DIAGONALS = "".join(one_way(name, f"1 {-np.sign(x * y)} 0") for name, (x, y) in CORNERS.items())


def controllers(folder, kind, parameters):
    text = {
        "controller_manager": {"ros__parameters": {"base": {"type": kind}}},
        "base": {"ros__parameters": parameters},
    }
    (folder / "controllers.yaml").write_text(yaml.safe_dump(text))
    return plugin("gz_ros2_control-system", parameters="controllers.yaml")


def obeyed(sim, seconds=1.0):
    sim.drive(0.4, 0.4, lateral=0.2 * sim.world.robots["r"].drive.options.is_holonomic)
    return twist(sim, seconds)


PLUGINS = {
    "mecanum": (four_wheels() + GZ_MECANUM + DIAGONALS, [0.3, 0.2, 0.3]),
    "ackermann": (
        car() + plugin("ignition-gazebo-ackermann-steering-system", **GZ_CAR, wheel_base=0.5, steering_limit=0.3),
        [0.4, 0, 0.4 * np.tan(0.3) / 0.5],
    ),
    "planar move on slippery wheels": (four_wheels() + PLANAR + friction(CORNERS, 0.01), [0.4, 0.2, 0.4]),
    "planar move on omni wheels": (three_omni_wheels() + PLANAR, [0.4, 0.2, 0.4]),
    "differential": (
        two_wheels()
        + plugin(
            "gz-sim-diff-drive-system",
            left_joint="rl",
            right_joint="rr",
            max_linear_velocity=0.25,
            max_angular_acceleration=0.3,
        ),
        [0.25 * 0.75, 0, 0.3],
    ),
    "skid steer": (
        two_wheels() + plugin("libgazebo_ros_skid_steer_drive.so", leftRearJoint="rl", rightRearJoint="rr"),
        [0.4, 0, 0.4],
    ),
}


@pytest.mark.parametrize("name", PLUGINS)
def test_a_plug_in_gives_its_drive_and_its_limits(tmp_path, caplog, name):
    with start(tmp_path, PLUGINS[name][0]) as sim:
        assert obeyed(sim) == pytest.approx(PLUGINS[name][1], abs=0.02)
    assert [message for message in caplog.messages if "inertia" not in message] == []


def test_classics_steered_plug_ins_take_a_turn_rate_unless_told_otherwise(tmp_path, caplog):
    with start(tmp_path, car() + CLASSIC_CAR) as sim:
        assert obeyed(sim) == pytest.approx([0.3, 0, 0.4], abs=0.02)
    assert "set drive.angular_is_steering_angle" in caplog.text
    caplog.clear()
    tags = {"steering_joint": "front_steer", "actuated_wheel_joint": "front", "actuated_wheel_diameter": 0.2}
    parts = tricycle() + plugin("libgazebo_ros_tricycle_drive.so", **tags, max_wheel_acceleration=3)
    with start(tmp_path, parts, {"angular_is_steering_angle": True}) as sim:
        assert obeyed(sim) == pytest.approx([0.3 * np.cos(0.4), 0, 0.3 * np.sin(0.4) / 0.5], abs=0.02)
    assert not caplog.messages


def test_a_plug_ins_lower_limit_holds_backward(tmp_path):
    limits = {"max_linear_velocity": 0.5, "min_linear_velocity": -0.1}
    with start(
        tmp_path,
        two_wheels() + plugin("gz-sim-diff-drive-system", left_joint="rl", right_joint="rr", **limits),
        n_envs=2,
    ) as sim:
        sim.drive([2.0, -2.0])
        assert twist(sim, 0.5)[:, 0] == pytest.approx([0.5, -0.1], abs=0.01)


AXES = {
    f"{end}_{side}_wheel_command_joint_name": f"pid/{end[0]}{side[0]}"
    for end in ("front", "rear")
    for side in ("left", "right")
}
CONTROLLERS = {
    "diff_drive_controller/DiffDriveController": (
        two_wheels(),
        {
            "left_wheel_names": ["rl"],
            "right_wheel_names": ["rr"],
            "wheel_separation": 0.3,
            "wheel_separation_multiplier": 1.1,
        }
        | {"linear.x.max_velocity": 0.25, "angular": {"z": {"has_velocity_limits": False, "max_velocity": 0.1}}},
        [0.25, 0, 0.44],
    ),
    "mecanum_drive_controller/MecanumDriveController": (
        four_wheels(),
        AXES
        | {
            "kinematics": {"wheels_radius": 0.1, "sum_of_robot_center_projection_on_X_Y_axis": 0.35},
            "linear.y.max_velocity": 0.1,
        },
        [0.4, 0.1, 0.4],
    ),
    "omni_wheel_drive_controller/OmniWheelDriveController": (
        three_omni_wheels(),
        {"wheel_names": ["a", "b", "c"], "robot_radius": 0.2, "wheel_radius": 0.1, "wheel_offset": 1.047},
        [0.4, 0.2, 0.4],
    ),
    "ackermann_steering_controller/AckermannSteeringController": (
        car(),
        {"traction_joints_names": ["rr", "rl"], "steering_joints_names": ["fr_steer", "fl_steer"], "wheelbase": 0.5},
        [0.4, 0, 0.4],
    ),
    "bicycle_steering_controller/BicycleSteeringController": (
        tricycle(),
        {"rear_wheels_names": ["rl"], "front_wheels_names": ["front_steer"], "rear_wheel_radius": 0.1},
        [0.4, 0, 0.4],
    ),
    "tricycle_controller/TricycleController": (
        tricycle(),
        {
            "traction_joint_name": "front",
            "steering_joint_name": "front_steer",
            "wheel_radius": 0.1,
            "steering.max_position": 0.2,
        },
        [0.4, 0, 0.4 * np.tan(0.2) / 0.5],
    ),
}


@pytest.mark.parametrize("kind", CONTROLLERS)
def test_a_controllers_file_gives_its_drive_and_its_limits(tmp_path, caplog, kind):
    parts, parameters, expected = CONTROLLERS[kind]
    with start(
        tmp_path, parts + controllers(tmp_path, kind, parameters | {"publish_rate": 25.0, "odom_frame_id": "o"})
    ) as sim:
        assert obeyed(sim) == pytest.approx(expected, abs=0.02)
        assert (sim.sensors["odom"].rate, sim.sensors["odom"].options.parent_frame_id) == (25, "o")
    assert [message for message in caplog.messages if "inertia" not in message] == []


@pytest.mark.parametrize(
    ("changes", "warning", "timeout"),
    [
        ({"cmd_vel_timeout": 250, "traction.max_jerk": 2.0}, "do nothing: traction.max_jerk", 0.25),
        ({"wheelbase": 0.3}, "wheelbase of 0.3 m, but the model's is 0.5 m", 0.5),
        ({"wheelbase": "long"}, "gives it no drive: wheelbase is 'long'", None),
        ({"traction_joint_name": "frnt"}, "gives it no drive: unknown joint 'frnt'", None),
    ],
)
def test_what_is_wrong_with_a_controller_is_a_warning(tmp_path, caplog, changes, warning, timeout):
    parts, parameters, _ = CONTROLLERS[kind := "tricycle_controller/TricycleController"]
    file = write_urdf(tmp_path / "a.urdf", parts, controllers(tmp_path, kind, parameters | changes))
    with Simulation.from_parameters({"robots": {"r": {"file": str(file)}}}) as sim:
        drive = sim.world.robots["r"].drive
    assert warning in caplog.text and (drive and drive.options.timeout) == timeout


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (four_wheels().replace("collision", "visual") + GZ_MECANUM, "'fl' gets no rollers"),
        (base() + steered("a", 0, 0.2) + steered("b", 0, -0.2) + PLANAR, "there is no swerve drive"),
        (base() + PLANAR, "it has none that turn"),
        (car() + plugin("libgazebo_ros_skid_steer_drive.so", leftJoint="rl", rightJoint="fl"), "must turn about"),
        (four_wheels() + GZ_MECANUM.replace("0.4", "long"), "<wheelbase> is 'long'"),
    ],
    ids=["no tyres", "swerve", "no wheels", "one side", "no number"],
)
def test_robots_whose_own_drives_cannot_work_load_without_them(tmp_path, caplog, parts, cause):
    unfit = {"file": str(write_urdf(tmp_path / "unfit.urdf", parts)), "xyz": [5, 0, 1]}
    sound = {"file": str(write_urdf(tmp_path / "sound.urdf", four_wheels(), GZ_MECANUM))}
    with Simulation.from_parameters({"robots": {"a": unfit, "b": sound, "c": unfit | {"xyz": [9, 0, 1]}}}) as sim:
        sim.step(50)
        assert [bool(robot.drive) for robot in sim.world.robots.values()] == [False, True, False]
        assert list(sim.sensors) == ["b_odom"] and sim.link_state("a/base")[0, 2] == 1
        assert sum(cause in message for message in caplog.messages) == 2
        with Simulation.from_parameters(sim.config.parameters()) as again:
            assert list(again.sensors) == ["b_odom"]


def test_a_fault_that_is_not_the_drives_is_still_refused(tmp_path, caplog):
    robot = {
        "file": str(write_urdf(tmp_path / "a.urdf", four_wheels(), GZ_MECANUM)),
        "joints": {"f": {"passive": True}},
    }
    with pytest.raises(ConfigError, match="unknown independent joint 'f'"):
        Simulation.from_parameters({"robots": {"r": robot}})
    assert "no drive" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"wheel_radius": -0.1}, "is left out: wheel_radius"),
        ({"linear.x.has_velocity_limits": "maybe"}, "neither true nor false"),
        ({"publish_rate": "fast"}, "its odometry is left out: publish_rate is 'fast'"),
        ({"publish_rate": -1.0}, "its odometry is left out: it is -1.0"),
        ({"odom_frame_id": "$(var prefix)odom"}, "has a space in it"),
    ],
)
def test_a_faulty_controller_does_not_stop_the_parameter_files_drive(tmp_path, caplog, changes, warning):
    parts, parameters, _ = CONTROLLERS[kind := "diff_drive_controller/DiffDriveController"]
    with start(tmp_path, parts + controllers(tmp_path, kind, parameters | changes), REAR) as sim:
        sim.drive(0.2)
        assert twist(sim, 0.4) == pytest.approx([0.2, 0, 0], abs=0.01)
        assert (sim.sensors["odom"].rate, sim.sensors["odom"].options.parent_frame_id) == (50, "odom")
    assert warning in caplog.text


def test_a_controllers_numbers_and_flags_may_be_in_quotes(tmp_path):
    parts, parameters, _ = CONTROLLERS[kind := "diff_drive_controller/DiffDriveController"]
    quoted = {"publish_rate": "25.0", "linear.x.has_velocity_limits": "false"}
    with start(tmp_path, parts + controllers(tmp_path, kind, parameters | quoted)) as sim:
        assert (sim.sensors["odom"].rate, sim.world.robots["r"].drive.options.max_linear_velocity) == (25, None)


def test_files_that_swap_left_and_right_get_a_warning_whose_cure_works(tmp_path, caplog):
    parts = two_wheels() + plugin("gz-sim-diff-drive-system", left_joint="rr", right_joint="rl")
    for keys, speed in (({}, -0.2), (REAR, 0.2)):
        with start(tmp_path, parts, keys) as sim:
            sim.drive(0.2)
            assert twist(sim, 0.3)[0] == pytest.approx(speed, abs=0.01)
        assert caplog.text.count("set drive.left to ['rl'] and drive.right to ['rr']") == 1


def test_a_differential_plug_in_comes_before_any_other(tmp_path):
    with start(
        tmp_path, four_wheels() + PLANAR + plugin("libgazebo_ros_diff_drive.so", leftJoint="fl", rightJoint="fr")
    ) as sim:
        assert sim.world.robots["r"].drive.wheels == ("fl", "fr")


@pytest.mark.parametrize(("height", "warnings"), [(0.04, 1), (0.095, 0), (0.5, 0), (-3.0, 0)])
def test_wheels_that_start_in_the_floor_are_a_warning_that_no_spawn_repeats(tmp_path, caplog, height, warnings):
    with start(tmp_path, two_wheels(), REAR, xyz=[1, 2, height]) as sim:
        sim.spawn("crate", {"shape": "box", "size": [0.1] * 3, "xyz": [5, 5, 1]})
    assert caplog.text.count("deep in the floor") == caplog.text.count("0.06 m deep") == warnings


def test_the_parameter_file_has_the_last_word(tmp_path, caplog):
    with start(tmp_path, four_wheels() + GZ_MECANUM, {"type": "none"}) as sim:
        assert sim.world.robots["r"].drive is None and not sim.sensors and not caplog.messages
    with start(tmp_path, four_wheels() + GZ_MECANUM, {"max_linear_velocity": 0.1}) as sim:
        again = Simulation.from_parameters(sim.config.parameters())
        with again:
            assert obeyed(again) == pytest.approx([0.1, 0.1, 0.3], abs=0.01)
            assert again.world.robots["r"].drive.topic == "go"
    with start(tmp_path, four_wheels() + GZ_MECANUM, SIDES) as sim:
        drive = sim.world.robots["r"].drive
        assert (drive.options.type, drive.topic) == ("differential", "cmd_vel")
    assert ["For their mecanum drive" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("parts", "velocities", "expected"),
    [
        (four_wheels() + DIAGONALS, {"fl": -2, "fr": 2, "rl": 2, "rr": 2}, [0, 0.2]),
        (
            three_omni_wheels() + "".join(one_way(name, "0 0 1", 0, 1, "") for name in "abc"),
            {"a": 3**0.5, "b": 0, "c": -(3**0.5)},
            [0.2, 0],
        ),
    ],
    ids=["in the base's frame", "along the axle"],
)
def test_a_wheel_grips_only_along_its_fdir1_with_no_drive_too(tmp_path, caplog, parts, velocities, expected):
    with start(tmp_path, parts, {"type": "none"}, base="floating") as sim:
        sim.command(velocity=velocities)
        sim.step(400)
        assert sim.link_state("base")[0, 7:9].tolist() == pytest.approx(expected, abs=0.005)
    assert not caplog.messages


def test_an_fdir1_that_turns_with_its_wheel_is_a_warning(tmp_path, caplog):
    start(tmp_path, two_wheels() + one_way("rl", "1 1 0", frame=""), REAR).close()
    assert "link 'rl' grips in every direction" in caplog.text


def test_an_sdf_model_with_a_leaning_root_and_its_own_rollers(tmp_path, caplog):
    inertia = "<inertia><ixx>{0}</ixx><iyy>{0}</iyy><izz>{0}</izz></inertia>"
    parts = [
        f'<link name="base"><pose>0 0 .1 0 .5 0</pose><inertial><mass>10</mass>{inertia.format(0.3)}</inertial></link>'
    ]
    for name, (x, y) in CORNERS.items():
        direction = f'<fdir1 gz:expressed_in="base">{np.cos(0.5)} {-np.sign(x * y)} {np.sin(0.5)}</fdir1>'
        parts.append(
            f'<link name="{name}"><pose>{x} {y} .1 0 0 0</pose><inertial>{inertia.format(0.004)}</inertial>'
            '<collision name="c"><geometry><sphere><radius>.1</radius></sphere></geometry>'
            f"<surface><friction><ode><mu2>0</mu2>{direction}</ode></friction></surface></collision></link>"
            f'<joint name="{name}_joint" type="revolute"><parent>base</parent><child>{name}</child>'
            "<axis><xyz>0 1 0</xyz></axis></joint>"
        )
    joints = {tag: f"{name}_joint" for tag, name in MECANUM_JOINTS.items()}
    parts.append(plugin("gz-sim-mecanum-drive-system", **joints).removeprefix("<gazebo>").removesuffix("</gazebo>"))
    (file := tmp_path / "m.sdf").write_text(
        f'<sdf version="1.9" xmlns:gz="gz"><model name="m">{"".join(parts)}</model></sdf>'
    )
    with Simulation.from_parameters({"robots": {"r": {"file": str(file), "drive": {"timeout": 0}}}}) as sim:
        sim.drive(0.3, lateral=0.2)
        sim.step(400)
        assert sim.link_state("base")[0, 7:10].tolist() == pytest.approx([0.3, 0.2, 0], abs=0.005)
        believed, true = sim.sensors["odom"].read().data, sim.sensors["odom"].read_truth().data
        assert (believed.position - true.position).norm() < 0.01
    assert not caplog.messages


def started_by_init(folder, parts):
    cli.init(write_urdf(folder / "r.urdf", parts), output=folder / "r.yaml")
    return Simulation.from_file(folder / "r.yaml")


@pytest.mark.parametrize(
    "parts",
    [two_wheels(), three_omni_wheels(), car(), tricycle(), four_wheels() + DIAGONALS, four_wheels() + PLANAR],
    ids=["differential", "omni", "car", "tricycle", "mecanum", "plug-in"],
)
def test_init_finds_a_drive_that_turns_as_it_is_told(tmp_path, caplog, parts):
    with started_by_init(tmp_path, parts) as sim:
        sim.drive(0.4, 0.4)
        assert twist(sim, 0.48) == pytest.approx([0.4, 0, 0.4], abs=0.03)
    assert "in a trial" not in caplog.text


@pytest.mark.parametrize(
    ("parts", "warnings", "has_drive"),
    [
        (
            four_wheels(),
            [
                "told to turn at 0.5 rad/s, it did so at 0.1",
                "skid steering needs a wheel_separation",
                "set `type: mecanum`",
            ],
            True,
        ),
        (
            KINDS["car"][0] + plugin("gz-sim-diff-drive-system", left_joint="rl", right_joint="rr"),
            ["told to turn"],
            True,
        ),
        (base() + "".join(steered(name, *at) for name, at in CORNERS.items()), ["there is no swerve drive"], False),
        (base() + wheel("front", 0.3, 0) + wheel("rear", -0.3, 0), ["do not come in pairs"], False),
    ],
    ids=["skid steering", "the wrong plug-in", "swerve", "bicycle"],
)
def test_init_says_when_a_drive_may_be_wrong(tmp_path, caplog, parts, warnings, has_drive):
    with started_by_init(tmp_path, parts) as sim:
        assert bool(sim.world.robots["r"].drive) == has_drive
    comments = " ".join((tmp_path / "r.yaml").read_text().replace("#", "").split())
    assert all(warning in caplog.text and warning in comments for warning in warnings), caplog.text


def test_init_gives_each_warning_once(tmp_path, caplog):
    uneven = "".join(f'<gazebo reference="{name}"><mu1>1</mu1><mu2>0.5</mu2></gazebo>' for name in ("rl", "rr"))
    cli.init(write_urdf(tmp_path / "r.urdf", two_wheels(), uneven), output=tmp_path / "r.yaml", world="room")
    assert [message[-19:] for message in caplog.messages if "averaged" in message] == ["averaged for rl, rr"]
