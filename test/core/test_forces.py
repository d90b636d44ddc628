import mujoco
import numpy as np
import pytest
from core_models import ARM, CUBE, FLOOR, ROTOR, mjcf, series, swing
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, messages

WEIGHT = '<body name="tool" pos="0 0 -0.2">{joint}<geom size="0.02" pos="0.1 0 -0.1" mass="2"/></body>'


@pytest.mark.parametrize("parent_joint", ["", '<joint axis="0 0 1"/>'])
def test_hanging_mass_reads_its_weight_and_moment_about_the_mount(simulate, parent_joint):
    model = mjcf(f'<body pos="1 0 1">{parent_joint}<geom size="0.05"/>{WEIGHT.format(joint="")}</body>')
    xyz, rpy = [0.03, 0.05, 0.0], [0.3, -0.4, 1.0]
    sim = simulate(model, {"ft": {"type": "force_torque", "link": "tool", "xyz": xyz, "rpy": rpy}})
    sample, weight, to_mount = sim.step()[0], [0, 0, -2 * 9.81], Rotation.from_euler("xyz", rpy).inv()
    assert_allclose(sample.data.force[0], to_mount.apply(weight), atol=1e-5)
    assert_allclose(
        sample.data.torque[0], to_mount.apply(np.cross(np.subtract([0.1, 0, -0.1], xyz), weight)), atol=1e-5
    )
    ((topic, payload),) = sim.sensors["ft"].encode(sample)
    assert messages.deserialize(payload, topic.type).wrench.torque.y == sample.data.torque[0, 1]


@pytest.mark.parametrize("substeps", [1, 4])
def test_swinging_pendulum_pulls_with_weight_and_centripetal_force(simulate, substeps):
    bob = '<body name="bob"><joint name="j" axis="0 1 0"/><geom size="0.001" pos="0 0 -0.5" mass="1"/></body>'
    sim = simulate(mjcf(bob), {"ft": {"type": "force_torque", "link": "bob"}}, world={"substeps": substeps})
    sim.set_joint_state(position={"j": 1.0})
    for _ in range(20):
        data, (angle, speed) = sim.step(20)[-1].data, sim.joint_state("j")[0].tolist()
        # A step's forces act on the state at its start, one substep ago.
        angle -= speed * 0.002 / substeps
        speed += 9.81 / 0.5 * np.sin(angle) * 0.002 / substeps
        assert data.force[0, 2] == pytest.approx(-9.81 * np.cos(angle) - 0.5 * speed**2, abs=1e-4)
        assert_allclose(data.torque[0], 0, atol=1e-4)


def test_wrist_force_integrates_to_the_hand_momentum_under_stiff_servos(simulate):
    sim = simulate(ARM, {"ft": {"type": "force_torque", "link": "hand"}})
    samples = swing(sim, 700)[1:]
    forces = Rotation.from_quat([sample.pose[0, 3:] for sample in samples]).apply(series(samples, "force")[:, 0])
    hand = sim.link_state("hand")[0].numpy()
    momentum = hand[7:10] + np.cross(hand[10:], Rotation.from_quat(hand[3:7]).apply([0, 0, 0.16]))
    assert_allclose(((0, 0, -9.81) - forces).sum(axis=0) * 0.002, momentum, atol=0.04)


def test_force_torque_needs_a_link(simulate):
    with pytest.raises(ConfigError, match=r"sensors\.ft\.link"):
        simulate(mjcf(""), {"ft": {"type": "force_torque"}})


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.parametrize("geom", ['condim="1" priority="1"', 'condim="3"', 'condim="6" adhesion="2"'])
def test_contacts_equal_those_of_a_plain_mujoco_run(simulate, cone, geom):
    boxes = "".join(
        f'<body pos="{i} 0 0.049" euler="0 0 0.3"><freejoint/><geom type="box" size="0.05 0.05 0.05" {geom}/></body>'
        for i in range(6)
    )
    text = mjcf(FLOOR + boxes, f'cone="{cone}" gravity="2 1 -9"')
    sim, model = simulate(text, {"touch": {"type": "contact"}}), mujoco.MjModel.from_xml_string(text)
    data, wrench = mujoco.MjData(model), np.zeros(6)
    sim.step(5)
    mujoco.mj_step(model, data, 5)
    contacts = sim.world.forces_at(sim.time_ns).contacts
    assert contacts.count[0] == data.ncon > 16
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, wrench)
        expected = wrench.reshape(2, 3) @ contact.frame.reshape(3, 3)
        assert_allclose([contacts.force[0, index], contacts.torque[0, index]], expected, atol=1e-9)
        assert_allclose(contacts.position[0, index], contact.pos)


def test_contact_counts_points_against_its_threshold(simulate):
    keys = {"plain": {}, "three": {"threshold": 3.5}, "four": {"threshold": 4}, "blind": {"exclude_links": ["world"]}}
    sim = simulate(mjcf(FLOOR + CUBE), {name: {"type": "contact", "link": "cube", **own} for name, own in keys.items()})
    samples = sim.step(200)[-4:]
    assert [sample.data.in_contact.item() for sample in samples] == [True, True, False, False]
    ((topic, payload),) = sim.sensors["plain"].encode(samples[0])
    assert messages.deserialize(payload, topic.type).count == 4


@pytest.mark.parametrize(
    ("keys", "measured", "truth"),
    [
        ({}, [0, 0, 9.81], [0, 0, 9.81]),
        ({"rpy": [np.pi / 2, 0, 0]}, [0, 9.81, 0], [0, 9.81, 0]),
        ({"limit": [20, 20, 5]}, [0, 0, 5], [0, 0, 9.81]),
        ({"dead_band": 10}, [0, 0, 0], [0, 0, 9.81]),
        ({"link": "world"}, [0, 0, -9.81], [0, 0, -9.81]),
        ({"exclude_links": "world"}, [0, 0, 0], [0, 0, 0]),
    ],
)
def test_contact_force_of_a_resting_cube(simulate, keys, measured, truth):
    sim = simulate(mjcf(FLOOR + CUBE), {"force": {"type": "contact_force", "link": "cube", **keys}})
    assert_allclose(sim.step(500)[-1].data[0], measured, atol=1e-5)
    assert_allclose(sim.sensors["force"].read_truth().data[0], truth, atol=1e-5)


@pytest.mark.parametrize(("applied", "acceleration", "speed"), [(0.65, 0.0, 3.0), (1.65, 1.846291742, 3.384270646)])
def test_joint_torque_is_what_accelerates_the_link(simulate, applied, acceleration, speed):
    sim = simulate(ROTOR, {"joints": {"type": "joint_torque"}}, world={"keyframe": "go"})
    sim.command(effort={"j": applied})
    sample = sim.step(100)[-1]
    assert sample.data.effort.item() == pytest.approx(0.4 * acceleration, abs=1e-6)
    assert sample.data.velocity.item() == pytest.approx(speed, abs=1e-6)
    ((topic, payload),) = sim.sensors["joints"].encode(sample)
    message = messages.deserialize(payload, topic.type)
    assert (message.name, message.position[0]) == (["j"], pytest.approx(sim.joint_state("j")[0, 0].item()))


def test_joint_torque_holds_a_load_and_ignores_the_end_stop(simulate):
    joint = '<joint name="j" axis="0 1 0" range="-0.5 0" damping="1"/>'
    sim = simulate(mjcf(WEIGHT.format(joint=joint)), {"joints": {"type": "joint_torque", "link": "tool"}})
    assert sim.step(500)[-1].data.effort.item() == pytest.approx(0, abs=1e-4)  # it lies on the stop
    sim.command(effort={"j": -2.5})
    assert sim.step(5000)[-1].data.effort.item() == pytest.approx(-2.5, abs=1e-3)


def test_encoders_have_errors_of_their_own(simulate):
    keys = {"type": "joint_torque", "joints": ["joint3", "joint1"], "position": {"quantization": [0.25, 0]}}
    sim = simulate(ARM, {"joints": keys})
    sim.set_joint_state(position={"joint1": 0.3, "joint3": 0.6})
    assert_allclose(sim.step()[0].data.position[0], [0.5, 0.3])
