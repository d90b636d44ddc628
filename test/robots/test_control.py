import numpy as np
import pytest
from robot_kit import FIRST, ROVER, inertial, joint, link, make_world, pendulum, position_of, run, write_urdf

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.share import SHARE_DIRECTORY

INERTIA = 2 * 0.5**2 + 0.01  # of the default pendulum
WEIGHT_TORQUE = 2 * 9.81 * 0.5


def turntable(folder, n_envs=1, **limits):
    return make_world({"file": pendulum(folder, axis="0 0 1", **limits)}, n_envs)


@pytest.mark.parametrize(("mass", "reach", "effort"), [(0.002, 0.01, 10), (2, 0.5, 30), (300, 1.5, 2e4), (2, 0.5, 0)])
def test_default_gains_reach_a_position_with_no_overshoot_or_chatter(tmp_path, mass, reach, effort):
    file = pendulum(tmp_path, effort=effort, velocity=2, mass=mass, reach=reach, moment=mass * reach**2 / 50)
    world = make_world({"file": file})
    world.actuation.command(FIRST, position={"swing": -1.0})
    positions, velocities = run(world, 1.5)
    assert positions[-1] == pytest.approx([-1], abs=3e-3)
    assert positions.min() > -1.01
    assert 1.9 < np.abs(velocities).max() < 2.3
    assert np.abs(velocities[-100:]).max() < 1e-4


def test_gains_can_be_set(tmp_path):
    world = make_world(arm={"file": pendulum(tmp_path), "joints": {"swing": {"stiffness": 200, "damping": 20}}})
    sag = run(world, 2)[0][-1, 0]
    assert 200 * sag == pytest.approx(WEIGHT_TORQUE * np.cos(sag), rel=1e-4)


def test_a_velocity_is_kept_under_a_changing_load(tmp_path):
    world = make_world({"file": pendulum(tmp_path)})
    world.actuation.command(FIRST, velocity={"swing": -1.0})
    positions, velocities = run(world, 4)
    assert velocities[200:1400] == pytest.approx(-1, abs=3e-3)
    assert positions[-1] == pytest.approx([-3], abs=3e-3)


def test_an_effort_gives_newtons_acceleration_from_the_first_step_and_only_in_its_environment(tmp_path):
    world = turntable(tmp_path, n_envs=2)
    run(world, 0.01)
    world.actuation.command(FIRST, effort={"swing": 2.0})
    velocities = run(world, 0.2)[1][:, 0]
    assert velocities == pytest.approx(2 / INERTIA * 0.002 * np.arange(1, 101))
    assert world.qpos[1] == pytest.approx([0])
    world.actuation.command(FIRST, position={"swing": 0.5})
    assert run(world, 1)[0][-1] == pytest.approx([0.5], abs=1e-4)


@pytest.mark.parametrize("command", [{"effort": {"swing": 99}}, {"velocity": {"swing": 3}}])
def test_the_effort_limit_holds(tmp_path, command):
    world = turntable(tmp_path, effort=1)
    world.actuation.command(FIRST, **command)
    accelerations = np.diff(run(world, 0.5)[1][:, 0]) / 0.002
    assert accelerations.max() < 1.001 / INERTIA
    assert accelerations[20:] == pytest.approx(1 / INERTIA, rel=0.02)


def test_a_caster_swivels_freely_while_controlled_joints_hold(tmp_path):
    names = ["wheel", "caster"]
    joints = [joint(name, "base", name, "continuous", '<limit effort="5" velocity="9"/>') for name in names]
    control = '<ros2_control><joint name="wheel"><command_interface name="velocity"/></joint></ros2_control>'
    file = write_urdf(tmp_path / "a.urdf", link("base"), *(link(name, inertial()) for name in names), *joints, control)
    world = make_world({"file": file})
    world.set_joint_state({}, dict.fromkeys(names, 1.0), FIRST)
    assert run(world, 0.5)[1][-1] == pytest.approx([0, 1], abs=1e-4)


@pytest.mark.parametrize(
    "actuator",
    ['<position joint="j" kp="50" kv="5" gear="2"/>', '<pid joint="j" kp="200" kv="20"/>', ""],
)
def test_an_mjcf_joint_takes_all_three_modes(tmp_path, actuator):
    (file := tmp_path / "a.xml").write_text(
        '<mujoco><option integrator="implicitfast"/><worldbody><body name="disc"><joint name="j"/>'
        '<inertial pos="0 0 0" mass="1" diaginertia="0.5 0.5 0.5"/></body></worldbody>'
        f"<actuator>{actuator}</actuator></mujoco>"
    )
    world = make_world({"file": file}, table={"root": "disc", "joints": {} if actuator else {"j": {}}})
    world.actuation.command(FIRST, position={"j": 0.7})
    assert run(world, 1.5)[0][-1] == pytest.approx([0.7], abs=1e-4)
    world.actuation.command(FIRST, velocity={"j": -2})
    assert run(world, 1.5)[1][-1] == pytest.approx([-2], abs=1e-4)
    world.actuation.command(FIRST, effort={"j": 3})
    assert run(world, 0.5)[1][-1] == pytest.approx([-2 + 3 / 0.5 * 0.5], abs=1e-3)


@pytest.mark.parametrize(
    ("derivatives", "blend"),
    [(1, lambda s: s), (2, lambda s: 3 * s**2 - 2 * s**3), (3, lambda s: 10 * s**3 - 15 * s**4 + 6 * s**5)],
)
def test_a_trajectory_is_linear_cubic_or_quintic_from_where_the_joint_is(tmp_path, derivatives, blend):
    world = turntable(tmp_path, effort=500)
    given = [[[0.8]], [[0.0]], [[0.0]]][:derivatives] + [None] * (3 - derivatives)
    world.actuation.follow(FIRST, 0, ["swing"], [1.0], given, 0)
    positions = run(world, 1.3)[0][:, 0]
    assert positions == pytest.approx(0.8 * blend(np.minimum(0.002 * np.arange(1, 651), 1)), abs=4e-3)


def test_a_trajectory_gives_way_to_an_empty_one_or_a_command_but_not_to_a_bad_one(tmp_path):
    world = turntable(tmp_path, n_envs=3)
    world.actuation.follow(np.arange(3), 0, ["swing"], [2.0], [[[1.0]], None, None], 0)
    run(world, 1)
    world.actuation.follow(FIRST, world.time_ns, ["swing"], [], [[], None, None], world.time_ns)
    world.actuation.command(np.array([1]), position={"swing": 0.1})
    for times, positions in (([1, 1], [[0], [0]]), ([1], [[np.nan]]), ([1], [[0, 0]]), ([1], None)):
        with pytest.raises(ConfigError):
            world.actuation.follow(np.array([2]), world.time_ns, ["swing"], times, [positions, None, None], 0)
    run(world, 1.5)
    assert world.qpos[:, 0] == pytest.approx([0.5, 0.1, 1.0], abs=1e-3)


@pytest.mark.parametrize(
    "world_and_robot",
    [
        ({}, {"file": ROVER, "drive": {"timeout": 4}}),
        (
            {"file": SHARE_DIRECTORY / "config/models/demo.xml"},
            {"root": "base_link", "drive": {"left": "left_wheel", "right": "right_wheel", "timeout": 4}},
        ),
    ],
)
def test_a_drive_follows_its_twist_until_the_timeout(world_and_robot):
    world = make_world(world_and_robot[0], robot=world_and_robot[1])
    base = world.model.body("base_link").dofadr[0]
    world.actuation.drive(FIRST, 0, 0.4, 0.8, None)
    velocities = run(world, 5)[1][:, base : base + 6]
    assert np.hypot(*velocities[500:2000, :2].T) == pytest.approx(0.4, rel=0.02)
    assert velocities[500:2000, 5] == pytest.approx(0.8, rel=0.03)
    assert velocities[-1] == pytest.approx(0, abs=5e-3)


def test_a_drive_allows_for_a_wheel_whose_axis_is_reversed(tmp_path):
    text = make_world(rover={"file": ROVER}).robots["rover"].description
    (file := tmp_path / "rover.urdf").write_text(text.replace('<axis xyz="0 1 0"', '<axis xyz="0 -1 0"', 1))
    world = make_world(rover={"file": file})
    world.actuation.drive(FIRST, 0, 0.4, 0.0, "rover")
    run(world, 1.5)
    assert position_of(world, "base_link") == pytest.approx([0.4 * 0.5, 0, 0.06], abs=5e-3)


def test_controllers_continue_exactly_from_a_snapshot_and_start_over_on_reset():
    world = make_world(rover={"file": ROVER})

    def start():
        world.actuation.drive(FIRST, world.time_ns, 0.5, 0.3, None)
        world.actuation.follow(FIRST, world.time_ns, ["camera_tilt"], [0.6], [[[0.5]], None, None], world.time_ns)
        return run(world, 0.1)[0]

    beginning, saved = start(), world.snapshot()
    continuation = run(world, 0.8)[0]
    world.actuation.command(FIRST, effort={"camera_tilt": 0.01, "left_wheel": 0.1})
    run(world, 0.1)
    world.restore(saved)
    assert np.array_equal(run(world, 0.8)[0], continuation)
    world.actuation.command(FIRST, effort={"camera_tilt": 0.01})
    run(world, 0.1)
    world.reset(FIRST)
    assert np.array_equal(start(), beginning)
