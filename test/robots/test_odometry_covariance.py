"""The covariances of Odometry messages, against the errors that a batch really makes."""

import numpy as np
import pytest
from drive_kit import KINDS, REAR, SIDES, four_wheels, start, two_wheels
from scipy.spatial.transform import Rotation

from sensor_sim import messages

PLANAR = np.ix_([0, 1, 5], [0, 1, 5])


def covariances(sim, sample):
    ((topic, data),) = sim.sensors[sample.sensor].encode(sample)
    message = messages.deserialize(data, topic.type)
    return message.pose.covariance.reshape(6, 6), message.twist.covariance.reshape(6, 6)


def last(samples, name="odom"):
    return [sample for sample in samples if sample.sensor == name][-1]


def pose(reading):
    data = reading.data.numpy()
    return np.c_[data.position[:, :2], Rotation.from_quat(data.orientation).as_rotvec()[:, 2]]


def assert_alike(spread, covariance):
    """In units of the stated deviations, so that the correlations count too."""
    deviations = np.sqrt(np.diag(covariance))
    assert spread / np.outer(deviations, deviations) == pytest.approx(
        covariance / np.outer(deviations, deviations), abs=0.3
    )


@pytest.mark.parametrize("kind", ["differential", "mecanum", "omni", "car"])
def test_the_pose_covariance_grows_as_the_spread_of_many_runs_does(tmp_path, kind):
    """Each of the sensors in each environment draws its own slip."""
    keys = {"type": "wheel_odometry", "slip_noise": 0.01, "assumed_slip": 0.0, "rate": 25, "xyz": [0.3, 0.1, 0]}
    sensors = {f"copy{number}": keys for number in range(20)}
    with start(tmp_path, *KINDS[kind], n_envs=12, sensors=sensors) as sim:
        sizes = []
        for told in ((0.8, 0.0, 0.0), (0.8, 0.8, 0.3)):
            sim.drive(*told[:2], lateral=told[2] * (kind in ("mecanum", "omni")))
            stated, stated_twist = covariances(sim, last(sim.step(400), "copy0"))
            readings = [sim.sensors[name].read() for name in sensors]
            assert_alike(np.cov(np.vstack(list(map(pose, readings))).T) + 1e-6 * np.eye(3), stated[PLANAR])
            twists = np.vstack(
                [np.c_[each.data.linear_velocity[:, :2], each.data.angular_velocity[:, 2]] for each in readings]
            )
            assert_alike(np.cov(twists.T) + 1e-6 * np.eye(3), stated_twist[PLANAR])
            sizes.append(np.trace(stated))
        assert sizes[1] > 1.5 * sizes[0]


@pytest.mark.parametrize(
    ("linear", "angular"),
    [
        ({"noise_density": 0.01}, {"noise": [0, 0, 0.1]}),
        ({"bias_sigma": [0.02, 0.01, 0]}, {"bias_sigma": 0.03}),
        ({"random_walk": 0.02}, {"random_walk": [0, 0, 0.02]}),
    ],
    ids=["noise", "bias", "walk"],
)
def test_the_error_keys_of_any_odometry_add_up_in_its_pose_covariance(tmp_path, linear, angular):
    keys = {"type": "odometry", "link": "base", "rate": 25, "linear_velocity": linear, "angular_velocity": angular}
    sensors = {f"copy{number}": keys for number in range(30)}
    with start(tmp_path, two_wheels(), REAR, n_envs=8, sensors=sensors, xyz=[30, -40, 0.1]) as sim:
        sim.drive(1.0, 0.5)
        stated, _ = covariances(sim, last(sim.step(800), "copy0"))
        assert_alike(np.cov(np.vstack([pose(sim.sensors[name].read()) for name in sensors]).T), stated[PLANAR])


def test_a_constant_bias_of_the_wheel_odometry_is_allowed_for(tmp_path):
    with start(tmp_path, two_wheels(), REAR, sensors={"odom": {"angular_velocity": {"bias": [0, 0, -0.1]}}}) as sim:
        stated, stated_twist = covariances(sim, last(sim.step(250)))
        assert pose(sim.sensors["odom"].read())[0, 2] == pytest.approx(-0.05, abs=0.002)
        assert np.sqrt([stated[5, 5], stated_twist[5, 5]]) == pytest.approx([0.05, 0.1], abs=0.002)


@pytest.mark.parametrize("kind", ["differential", "mecanum", "car", "tricycle"])
def test_by_default_they_are_positive_cover_the_slip_of_the_physics_and_start_over_at_a_reset(tmp_path, kind):
    with start(tmp_path, *KINDS[kind]) as sim:
        at_rest = covariances(sim, last(sim.step(50)))
        assert all(np.linalg.eigvalsh(each).min() > 0.9e-6 for each in at_rest)
        sim.drive(0.5, 0.5)
        stated, _ = covariances(sim, last(sim.step(1500)))
        error = pose(sim.sensors["odom"].read()) - pose(sim.sensors["odom"].read_truth())
        deviations = np.sqrt(np.diag(stated[PLANAR]))
        assert (np.abs(error) < 3 * deviations).all() and (deviations > 0.003).all() and (deviations < 0.04).all()
        sim.reset()
        assert covariances(sim, last(sim.step(50)))[0] == pytest.approx(at_rest[0], abs=1e-8)


@pytest.mark.parametrize(
    ("parts", "drive"),
    [(four_wheels(), SIDES), (two_wheels(), REAR | {"wheel_separation": 0.36})],
    ids=["skid", "track"],
)
def test_a_turn_that_the_geometry_makes_wrong_is_allowed_for(tmp_path, parts, drive):
    with start(tmp_path, parts, drive) as sim:
        sim.drive(0.3, 0.8)
        for _ in range(2):
            stated, _ = covariances(sim, last(sim.step(500)))
            error = pose(sim.sensors["odom"].read()) - pose(sim.sensors["odom"].read_truth())
            assert abs(error[0, 2]) == pytest.approx(np.sqrt(stated[5, 5]), rel=0.25)


def test_a_delayed_message_has_the_covariance_of_its_capture(tmp_path):
    with start(
        tmp_path, two_wheels(), REAR, sensors={"late": {"type": "wheel_odometry", "rate": 50, "delay": 0.3}}
    ) as sim:
        sim.drive(0.5, 0.5)
        samples = sim.step(300)
        late = last(samples, "late")
        (prompt,) = (each for each in samples if each.sensor == "odom" and each.capture_ns == late.capture_ns)
        assert (covariances(sim, late)[0] == covariances(sim, prompt)[0]).all()
        assert covariances(sim, late)[0][5, 5] < 0.6 * covariances(sim, last(samples))[0][5, 5]
