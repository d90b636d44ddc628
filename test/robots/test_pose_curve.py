from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from sensor_sim.control.pose_curve import fit_curve
from sensor_sim.control.pose_file import Poses


def circle(times, jitter=0.0):
    """Round a circle of radius 2 at 2 m/s, facing along it and rocking."""
    noise = np.random.default_rng(0).normal(0, jitter, (len(times), 6))
    positions = np.column_stack([2 * np.cos(times), 2 * np.sin(times), 0 * times]) + noise[:, :3]
    angles = np.column_stack([0.3 * np.sin(times), 0 * times, times]) + noise[:, 3:]
    return Poses(times, positions, Rotation.from_euler("xyz", angles))


def lines(poses, times):
    positions = np.column_stack([np.interp(times, poses.times, column) for column in poses.positions.T])
    return Poses(times, positions, Slerp(poses.times, poses.rotations)(times))


def fit(poses, smoothing=0.0):
    return fit_curve(Path("poses.tum"), poses, smoothing)


def largest_error(curve, poses):
    """In metres or radians."""
    found = curve(poses.times)
    angles = (Rotation.from_quat(found[:, 3:]).inv() * poses.rotations).magnitude()
    return max(np.linalg.norm(found[:, :3] - poses.positions, axis=1).max(), angles.max())


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_gaps_are_crossed_on_the_straight_line(smoothing, jitter):
    times = np.r_[np.arange(0, 1, 0.01), 3, 3.01, np.arange(5, 6, 0.01), np.arange(6.4, 7, 0.01), 1000]
    poses = circle(times, jitter)
    curve = fit(poses, smoothing)
    assert largest_error(curve, lines(poses, np.r_[np.arange(0, 8, 0.001), 8:1000])) < 0.035
    breaks = curve.x[1:-1]
    for order in range(3):
        assert curve(breaks - 1e-11, order) == pytest.approx(curve(breaks + 1e-11, order), abs=1e-3)


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("seed", range(10))
def test_any_waypoints_are_joined_by_straight_lines(seed, smoothing):
    random = np.random.default_rng(seed)
    count = 2 + 3 * seed
    times = np.r_[0, np.cumsum(10 ** random.uniform(0, 2, count - 1))]
    rotations = Rotation.from_quat(random.normal(size=(count, 4)))
    poses = Poses(times, random.uniform(-1, 1, (count, 3)) + np.array([5e5, 5e6, 0]), rotations)
    probes = np.interp(np.linspace(0, count - 1, 200 * count), np.arange(count), times)
    assert largest_error(fit(poses, smoothing), lines(poses, probes)) < 0.035


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_a_smooth_motion_is_followed_between_sparse_poses(smoothing, caplog):
    curve = fit(circle(np.arange(0, 12.1, 0.4)), smoothing)  # the straight lines are 4 cm inside the circle
    assert largest_error(curve, circle(np.arange(0, 12, 0.01))) < 1e-3
    assert not caplog.text


def test_repeated_stamps_and_a_stretch_at_a_higher_rate_cost_no_accuracy(caplog):
    times = np.r_[0, np.arange(0, 4, 0.01), 1, 1, 2.00003, np.arange(3, 3.05, 0.001)]
    assert largest_error(fit(circle(np.sort(times))), circle(np.arange(0, 3.99, 0.001))) < 1e-9
    assert not caplog.text


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_poses_that_were_stamped_late_in_a_burst_throw_nothing_off(smoothing, caplog):
    times = np.arange(0, 2, 0.01)
    truth = circle(times.copy())
    times[100:110] = times[110] - 3e-5 * np.arange(10, 0, -1)
    curve = fit(truth._replace(times=times), smoothing)
    assert largest_error(curve, truth) < 0.11  # the middle pose of the burst is 0.05 s late
    assert "the rig misses" in caplog.text


def test_a_jump_in_a_recording_is_warned_of_with_its_time(caplog):
    poses = circle(np.arange(0, 4, 0.01))
    poses.positions[250:] += 0.1
    fit(poses)
    assert "at 2.4" in caplog.text or "at 2.5" in caplog.text
    assert "beyond a usual IMU's range" in caplog.text
