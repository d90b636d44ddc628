"""Each kind of drive moves the robot by friction, as its twist says, and its odometry follows."""

import numpy as np
import pytest
from drive_kit import (
    CORNERS,
    KINDS,
    REAR,
    SIDES,
    STEERING,
    base,
    car,
    four_wheels,
    friction,
    section,
    start,
    steered,
    twist,
    two_wheels,
    wheel,
)
from robot_kit import inertial, joint, link, shape
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, Simulation, Snapshot, messages
from sensor_sim.stream import Stream

MECANUM = KINDS["mecanum"]


def error_of_odometry(sim):
    believed, true = (read().data.numpy() for read in (sim.sensors["odom"].read, sim.sensors["odom"].read_truth))
    turn = Rotation.from_quat(believed.orientation) * Rotation.from_quat(true.orientation).inv()
    return np.column_stack([(believed.position - true.position)[:, :2], turn.as_rotvec()[:, 2]])


@pytest.mark.parametrize("kind", KINDS)
def test_it_keeps_to_its_twist_both_ways_and_its_odometry_follows(tmp_path, kind):
    lateral = 0.3 * (kind in ("mecanum", "omni"))
    told = np.array([[0.5, lateral, 0.6], [-0.4, lateral, 0.5], [0.3, -lateral, -0.4]])
    with start(tmp_path, *KINDS[kind], n_envs=3, rpy=[0, 0, 0.7]) as sim:
        sim.drive(told[:, 0], told[:, 2], lateral=told[:, 1])
        assert twist(sim, 1.6) == pytest.approx(told, abs=0.02)
        believed = sim.sensors["odom"].read().data.numpy()
        assert np.c_[believed.linear_velocity[:, :2], believed.angular_velocity[:, 2]] == pytest.approx(told, abs=5e-3)
        assert 1e-5 < np.abs(error_of_odometry(sim)).max() < 0.03


def test_the_wheels_turn_as_the_textbooks_say(tmp_path):
    with start(tmp_path, *MECANUM) as sim:
        sim.drive(0.3, 0.4, lateral=0.2)
        sim.step(400)
        turning = 0.4 * (0.2 + 0.15)
        rims = {"fl": 0.1 - turning, "fr": 0.5 + turning, "rl": 0.5 - turning, "rr": -(0.1 + turning)}
        assert {name: 0.1 * sim.joint_state(name)[0, 1].item() for name in rims} == pytest.approx(rims, abs=2e-3)
        assert sorted(sim.world.robots["r"].joints) == sorted(CORNERS)
        # The hinge that stands for the rollers never tilts the wheel.
        base_turn, wheel_turn = (Rotation.from_quat(sim.link_state(name)[0, 3:7]) for name in ("base", "fl"))
        assert (base_turn.inv() * wheel_turn).apply([0, 1, 0]) == pytest.approx([0, 1, 0], abs=1e-6)
    with start(tmp_path, *KINDS["car"]) as sim:
        sim.drive(0.5, 0.5)
        sim.step(400)
        angles = [sim.joint_state(name)[0, 0].item() for name in STEERING["steering"]]
        assert angles == pytest.approx([np.arctan(0.5 / (1 - 0.12)), -np.arctan(0.5 / (1 + 0.12))], abs=3e-3)


@pytest.mark.parametrize(("kind", "share"), [("mecanum", 0.5**0.5), ("car with four driven wheels", 1.0)])
def test_on_ice_the_wheels_spin_and_the_odometry_runs_ahead(tmp_path, kind, share):
    """A roller at 45° gives only that part of its grip to going forward."""
    parts, drive = KINDS[kind]
    with start(tmp_path, parts + friction(CORNERS, 0.05), drive) as sim:
        sim.drive(1.5)
        assert twist(sim)[0] == pytest.approx(share * 0.05 * 9.81, rel=0.06)
        assert error_of_odometry(sim)[0, 0] > 0.8


def test_a_mecanum_robot_holds_on_a_slope_and_stops_with_its_wheels_at_a_wall(tmp_path):
    floor = '<geom type="box" size="3 3 .1" pos="0 0 -.1"/><geom type="box" size="3 .1 .5" pos="0 .6 0"/>'
    (tmp_path / "hall.xml").write_text(f"<mujoco><worldbody>{floor}</worldbody></mujoco>")
    world = {"file": str(tmp_path / "hall.xml"), "physics": {"gravity": [1.0, -1.5, -9.6]}, "substeps": 2}
    with start(tmp_path, *MECANUM, world=world) as sim:
        assert twist(sim, 0.5) == pytest.approx([0, 0, 0], abs=1e-3)
        sim.drive(lateral=0.3)
        assert twist(sim, 0.6) == pytest.approx([0, 0.3, 0], abs=0.01)
        sim.step(500)
        assert sim.link_state("base")[0, 1] == pytest.approx(0.5 - 0.15 - 0.02, abs=0.015)
        assert error_of_odometry(sim)[0, 1] > 0.08


def test_rollers_that_the_file_models_are_used_as_they_are(tmp_path):
    parts, ball = [base()], inertial(0.02, moments=[4e-6] * 3) + shape('<sphere radius="0.03"/>', "collision")
    for name, (x, y) in CORNERS.items():
        hub = f'<origin xyz="{x} {y} 0"/><axis xyz="0 1 0"/>'
        parts += [link(name, inertial(0.3, moments=[1e-3] * 3)), joint(name, "base", name, "continuous", hub)]
        for number, angle in enumerate(np.arange(16) * np.pi / 8 + 0.1):
            placed = f'<origin xyz="{-0.07 * np.sin(angle)} 0 {-0.07 * np.cos(angle)}" rpy="0 {angle} 0"/>'
            placed += f'<axis xyz="1 {-np.sign(x * y)} 0"/>'
            parts += [
                link(f"{name}{number}", ball),
                joint(f"{name}{number}", name, f"{name}{number}", "continuous", placed),
            ]
    with start(tmp_path, "".join(parts), MECANUM[1]) as sim:
        assert sim.world.model.nv == 6 + 4 * 17
        assert sim.world.robots["r"].drive.wheel_radius == pytest.approx(0.1)
        sim.drive(lateral=0.3)
        sim.step(600)
        assert sim.link_state("base")[0, :2].tolist() == pytest.approx([0, 0.3 * 1.15], abs=0.03)


def test_an_mjcf_robot_gets_rollers_too(tmp_path):
    wheels = "".join(
        f'<body name="{name}" pos="{x} {y} 0"><joint name="{name}" axis="0 1 0"/>'
        '<geom type="cylinder" size=".1 .02" zaxis="0 1 0"/></body>'
        for name, (x, y) in CORNERS.items()
    )
    motors = "".join(f'<velocity joint="{name}" kv="5"/>' for name in CORNERS)
    robot = f'<body name="base" pos="0 0 .1"><freejoint/><geom type="box" size=".2 .1 .05"/>{wheels}</body>'
    (file := tmp_path / "all.xml").write_text(
        f'<mujoco><option integrator="implicitfast"/><worldbody><geom type="plane" size="0 0 1"/>{robot}</worldbody>'
        f"<actuator>{motors}</actuator><keyframe><key name='k' qpos='0 0 .1 1 0 0 0 1 2 3 4'/></keyframe></mujoco>"
    )
    robots = {"r": {"root": "base", "drive": MECANUM[1] | {"timeout": 0}}}
    with Simulation.from_parameters({"world": {"file": str(file), "keyframe": "k"}, "robots": robots}) as sim:
        assert [sim.joint_state(name)[0, 0].item() for name in CORNERS] == [1, 2, 3, 4]
        sim.drive(0.2, lateral=-0.3)
        assert twist(sim) == pytest.approx([0.2, -0.3, 0], abs=0.02)


def test_limits_cut_each_velocity_and_the_change_of_the_turn(tmp_path):
    limits = {"max_linear_velocity": 0.5, "max_reverse_velocity": 0.2, "max_lateral_velocity": 0.3}
    limits |= {"max_angular_velocity": 0.8, "max_angular_acceleration": 1.0}
    with start(tmp_path, MECANUM[0], MECANUM[1] | limits, n_envs=2) as sim:
        sim.drive([9, -9], [9, -9], lateral=[9, -9])
        assert twist(sim, 0.4)[:, 2] == pytest.approx([0.4, -0.4], abs=0.02)
        assert twist(sim, 0.6) == pytest.approx(np.array([[0.5, 0.3, 0.8], [-0.2, -0.3, -0.8]]), abs=0.01)


@pytest.mark.parametrize(
    ("keys", "radius"),
    [({}, 0.5 / np.tan(0.7) + 0.12), ({"max_steering_angle": 0.3}, 0.5 / np.tan(0.3))],
)
def test_a_car_keeps_its_speed_on_its_tightest_curve_and_cannot_turn_on_the_spot(tmp_path, keys, radius):
    with start(tmp_path, car(), STEERING | REAR | keys, n_envs=2) as sim:
        sim.drive([0.4, 0.0], 5.0)
        assert twist(sim) == pytest.approx(np.array([[0.4, 0, 0.4 / radius], [0, 0, 0]]), abs=0.02)


def test_steering_has_a_rate_and_stays_on_its_curve_when_commands_stop(tmp_path):
    keys = {"max_steering_rate": 0.5, "angular_is_steering_angle": True, "timeout": 1.0}
    with start(tmp_path, KINDS["tricycle"][0], KINDS["tricycle"][1] | keys) as sim:
        sim.drive(0.3, 0.4)
        sim.step(200)
        assert sim.joint_state("front_steer")[0, 0] == pytest.approx(0.2, abs=0.02)
        assert twist(sim, 0.58) == pytest.approx([0.3 * np.cos(0.4), 0, 0.3 * np.sin(0.4) / 0.5], abs=0.01)
        assert twist(sim, 0.4) == pytest.approx([0, 0, 0], abs=2e-3)
        assert sim.joint_state("front_steer")[0, 0] == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("kind", ["tricycle", "tricycle driven at the rear"])
def test_a_tricycle_turns_on_the_spot(tmp_path, kind):
    with start(tmp_path, *KINDS[kind]) as sim:
        sim.drive(0.0, 0.8)
        assert twist(sim, 1.5) == pytest.approx([0, 0, 0.8], abs=0.04)  # The tyres scrub.
        assert sim.link_state("base")[0, :2].norm() < 0.02
        assert (np.abs(error_of_odometry(sim)) < [0.005, 0.005, 0.06]).all()


def test_a_steering_joint_that_another_mimics_steers_for_both(tmp_path):
    parts = car(right='<mimic joint="fl_steer" multiplier="-1"/>')
    with start(tmp_path, parts, STEERING | REAR | {"steering": ["fl_steer"]}) as sim:
        sim.drive(0.5, 0.2)
        assert twist(sim) == pytest.approx([0.5, 0, 0.2], abs=0.015)


def test_the_steering_joint_may_carry_no_wheel_but_those_of_its_followers(tmp_path):
    column = link("column", inertial(0.1, moments=[1e-3] * 3))
    column += joint("column", "base", "column", "continuous", '<axis xyz="0 0 1"/><limit effort="50" velocity="4"/>')
    front = "".join(steered(name, 0.5, y, more='<mimic joint="column"/>') for name, y in (("fl", 0.12), ("fr", -0.12)))
    parts = base(0.25) + wheel("rl", 0, 0.15) + wheel("rr", 0, -0.15) + column + front
    with start(tmp_path, parts, STEERING | REAR | {"steering": "column"}) as sim:
        sim.drive(0.5, 0.2)
        assert twist(sim) == pytest.approx([0.5, 0, 0.2], abs=0.02)


def test_wheels_of_two_sizes_roll_together(tmp_path):
    small = [wheel(name, *CORNERS[name], radius=0.06, z=-0.04) for name in ("rl", "rr")]
    with start(tmp_path, "".join([base(), *(wheel(n, *CORNERS[n]) for n in ("fl", "fr")), *small]), SIDES) as sim:
        sim.drive(0.3)
        assert twist(sim)[0] == pytest.approx(0.3, abs=0.005)
        assert sim.joint_state("rl")[0, 1] == pytest.approx(0.3 / 0.06, abs=0.02)


def test_a_joint_command_ends_the_twist_and_a_twist_takes_over_with_no_jump(tmp_path):
    with start(tmp_path, *KINDS["car"]) as sim:
        sim.drive(0.5, 0.3)
        sim.step(300)
        sim.command(position={"fl_steer": 0.0, "fr_steer": 0.0})
        assert twist(sim, 0.5) == pytest.approx([0, 0, 0], abs=0.01)
        sim.command(velocity={"rl": 3.0, "rr": 3.0})
        sim.step(300)
        sim.drive(0.3)
        assert twist(sim, 0.02) == pytest.approx([0.3, 0, 0], abs=0.01)


def test_a_drive_that_cannot_go_sideways_says_so_once(tmp_path, caplog):
    with start(tmp_path, two_wheels(), REAR) as sim:
        caplog.clear()
        for _ in range(2):
            sim.drive(0.2, lateral=0.3)
        assert twist(sim, 0.4) == pytest.approx([0.2, 0, 0], abs=0.01)
    assert ["cannot move sideways" in message for message in caplog.messages] == [True]


def test_cmd_vel_carries_the_lateral_velocity_and_is_echoed(tmp_path):
    with start(tmp_path, *MECANUM) as sim:
        stream = Stream(sim)
        linear, angular = messages.vector((0.1, -0.3, 0)), messages.vector((0, 0, 0.2))
        stream.commands[0].twist(messages.build("geometry_msgs/msg/Twist", linear=linear, angular=angular))
        sent = [each for _ in range(300) for each in stream.step()]
    last = {
        topic.name: messages.deserialize(data, topic.type)
        for _, topic, data in sent
        if topic.name in ("/odom", "/applied/cmd_vel")
    }
    assert last["/applied/cmd_vel"].twist.linear.y == -0.3
    assert last["/odom"].twist.twist.linear.y == pytest.approx(-0.3, abs=0.01)


def test_a_mixed_fleet_repeats_in_a_batch_after_a_reset_and_from_a_snapshot(tmp_path):
    kinds = ("differential", "mecanum", "car")
    robots = {kind: section(tmp_path, *KINDS[kind], kind, xyz=[0, 2 * n, 0.1]) for n, kind in enumerate(kinds)}
    sensors = {f"{kind}_odom": {"slip_noise": 0.01, "delay": 0.05} for kind in kinds}
    parameters = {"robots": robots, "sensors": sensors, "threads": 1}

    def set_off(sim):
        for kind in kinds:
            sim.drive(0.5, 0.4, kind, lateral=0.2 * (kind == "mecanum"))
        sim.step(40)

    def sent(sim):
        return [data for sample in sim.step(60) for _, data in sim.sensors[sample.sensor].encode(sample)]

    with Simulation.from_parameters(parameters) as lone, Simulation.from_parameters(parameters, 2) as batch:
        set_off(lone), set_off(batch)
        lone.snapshot().save(tmp_path / "saved.npz")
        expected, end = sent(lone), lone.world.qpos.copy()
        assert len(expected) == 18 and sent(batch) == expected
        lone.restore(Snapshot.load(tmp_path / "saved.npz"))
        assert sent(lone) == expected
        lone.reset(), set_off(lone), lone.step(60)
        assert (lone.world.qpos == end).all()


@pytest.mark.parametrize(
    ("parts", "drive", "message"),
    [
        (car(), REAR | {"steering": "fl_steer"}, "set `type: ackermann`"),
        (car(), REAR | {"type": "ackermann"}, "name the joints that steer"),
        (car(), STEERING | REAR | {"steering": "fl_ster"}, "Did you mean 'fl_steer'"),
        (car(), STEERING | REAR | {"steering": "fl"}, "'fl' is no upright hinge that carries a wheel"),
        (car(), STEERING | REAR | {"wheels": "rl"}, "'rl' is named twice"),
        (four_wheels(), {"type": "omni", **SIDES}, "cannot move a robot in every direction"),
        (two_wheels(), {"type": "mecanum", **REAR}, "cannot move a robot in every direction"),
        (base(), {"type": "mecanum"}, "no wheels are named"),
    ],
    ids=lambda value: value if isinstance(value, str) and "<" not in value else "",
)
def test_a_drive_that_cannot_work_is_refused(tmp_path, parts, drive, message):
    with pytest.raises(ConfigError, match=message):
        start(tmp_path, parts, drive)


def test_a_robot_that_is_spawned_disturbs_no_drive_and_has_its_own(tmp_path):
    with start(tmp_path, *MECANUM) as sim, start(tmp_path, *MECANUM) as alone:
        for each in (sim, alone):
            each.drive(0.5, 0.4, lateral=0.4)
            each.step(55)
        sim.spawn_robot("car", section(tmp_path, *KINDS["car"], "car", xyz=[0, -3, 0.1]))
        sim.drive(0.5, 0.4, "car")
        assert twist(sim, 0.7, "car_odom") == pytest.approx([0.5, 0, 0.4], abs=0.02)
        sim.delete("car")
        alone.step(350)
        sent = []
        for each in (sim, alone):
            ((topic, data),) = each.sensors["odom"].encode(each.step(10)[-1])
            sent.append(messages.deserialize(data, topic.type).pose)
        assert sim.link_state("base").numpy() == pytest.approx(alone.link_state("base").numpy(), abs=1e-5)
        assert sent[0].pose.position.y == pytest.approx(sent[1].pose.position.y, abs=1e-5)
        assert sent[0].covariance == pytest.approx(sent[1].covariance, rel=1e-3, abs=1e-10)
