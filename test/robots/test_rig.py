import numpy as np
import pytest
from robot_kit import make_world, run
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation, Slerp

from sensor_sim.base.errors import ConfigError
from sensor_sim.control.pose_curve import fit_curve
from sensor_sim.control.pose_file import Poses

TIMES = np.arange(0, 2.01, 0.05)


def circle(times):
    """Positions, and yaw, on a circle of radius 2 at 3 rad/s, rolled by 0.4 rad."""
    positions = np.column_stack([2 * np.cos(3 * times), 2 * np.sin(3 * times), np.ones_like(times)])
    return positions, np.column_stack([np.full_like(times, 0.4), np.zeros_like(times), 3 * times])


def tum_file(folder, times=TIMES, jitter=0.0):
    positions, angles = circle(times)
    quaternions = Rotation.from_euler("xyz", angles).as_quat(canonical=True)  # their sign jumps on the way
    positions += np.random.default_rng(0).normal(0, jitter, positions.shape)
    rows = np.column_stack([times + 1000, positions, quaternions])
    np.savetxt(folder / "path.tum", rows, header="ground truth\ntimestamp tx ty tz qx qy qz qw")
    return folder / "path.tum"


def csv_file(folder):
    rows = np.column_stack([TIMES, *circle(TIMES)])
    np.savetxt(folder / "path.csv", rows, delimiter=",", header="time,x,y,z,roll,pitch,yaw", comments="")
    return folder / "path.csv"


@pytest.mark.parametrize(("write", "substeps"), [(tum_file, 1), (csv_file, 3)])
def test_a_rig_has_the_poses_velocities_and_accelerations_of_the_sampled_motion(tmp_path, write, substeps):
    world = make_world({"substeps": substeps}, rig={"trajectory": {"file": write(tmp_path)}})
    assert world.qvel[0, :3] == pytest.approx([0, 6, 0], abs=1e-3)
    poses, velocities = run(world, 2)
    positions, angles = circle(0.002 * np.arange(1, 1001))
    errors = Rotation.from_quat(np.roll(poses[:, 3:], -1, axis=1)).inv() * Rotation.from_euler("xyz", angles)
    assert poses[:, :3] == pytest.approx(positions, abs=1e-6)
    assert errors.magnitude().max() < 1e-6
    assert velocities[:, 3:] - [0, 3 * np.sin(0.4), 3 * np.cos(0.4)] == pytest.approx(0, abs=1e-4)
    assert np.linalg.norm(np.diff(velocities[:, :3], axis=0), axis=1) / 0.002 == pytest.approx(18, abs=0.01)
    poses, velocities = run(world, 0.1)
    assert poses[-1, :3] == pytest.approx(positions[-1])
    assert velocities[-1] == pytest.approx(0, abs=1e-9)


def test_smoothing_keeps_measured_jitter_out_of_the_acceleration(tmp_path, caplog):
    file = tum_file(tmp_path, np.arange(0, 2, 0.01), jitter=5e-4)
    spreads = []
    for smoothing in (0, 0.2):
        velocities = run(make_world(rig={"trajectory": {"file": file, "smoothing": smoothing}}), 1.8)[1][100:, :3]
        spreads.append(np.abs(np.linalg.norm(np.diff(velocities, axis=0), axis=1) / 0.002 - 18).max())
        assert ("jitter in the poses shakes an IMU" in caplog.text) == (not smoothing)
        caplog.clear()
    assert spreads[0] > 10
    assert spreads[1] < 0.2


@pytest.mark.parametrize("smoothing", [0, 0.1, 2])
def test_a_rig_keeps_to_typed_waypoints_and_its_velocities_integrate_to_them(tmp_path, smoothing, caplog):
    times, yaws = [0, 1, 2, 8, 9, 10], [0, 1.57, 3.14, 3.14, -1.57, 0]
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]])
    rows = np.column_stack([times, corners, np.zeros((6, 2)), yaws])
    np.savetxt(file := tmp_path / "path.csv", rows, delimiter=",", header="time,x,y,z,roll,pitch,yaw")
    world = make_world(rig={"trajectory": {"file": file, "smoothing": smoothing}})
    first_velocity = world.qvel[0].copy()
    poses, velocities = run(world, 10.2)
    steps = np.minimum(0.002 * np.arange(1, len(poses) + 1), 10)
    lines = np.column_stack([np.interp(steps, times, column) for column in corners.T])
    turns = Slerp(times, Rotation.from_euler("xyz", rows[:, 4:]))(steps)
    assert np.linalg.norm(poses[:, :3] - lines, axis=1).max() < 0.035
    assert (Rotation.from_quat(np.roll(poses[:, 3:], -1, axis=1)).inv() * turns).magnitude().max() < 0.035
    assert poses[(steps > 3) & (steps < 7), :3] - corners[2] == pytest.approx(0, abs=0.002)
    travel = cumulative_trapezoid([first_velocity, *velocities], dx=0.002, axis=0)
    assert travel[:, :3] == pytest.approx(poses[:, :3], abs=1e-4)
    assert travel[-1, 3:] == pytest.approx([0, 0, 2 * np.pi], abs=1e-3)
    accelerations = np.diff(velocities[:, :3], axis=0) / 0.002
    assert np.abs(accelerations).max() < 45
    assert np.abs(np.diff(accelerations, axis=0)).max() < 10  # the stop at the end included
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 0 0 0 0 0 1\n", "at least two poses"),
        ("0 0 0 0 0 0 0 1\n1 0 0 0 0 0 0 0\n", "unit length"),
        ("time,x,y,z,yaw\n0,0,0,0,0\n1,0,0,0,0\n", "roll, pitch, yaw"),
    ],
)
def test_a_faulty_trajectory_is_refused(tmp_path, text, message):
    (file := tmp_path / "path.txt").write_text(text)
    with pytest.raises(ConfigError, match=message):
        make_world(rig={"trajectory": {"file": file}})


@pytest.mark.parametrize(
    ("times", "radius", "turn_rate"),
    [
        (np.delete(np.arange(60) / 10, [30, 31]), 20, 0.5),
        (np.delete(np.arange(21.0), 10), 2, 0.5),
        (np.cumsum(np.random.default_rng(0).uniform(0.5, 1, 20)), 2, 0.5),
        (np.arange(10.0), 2, 0.5),
        (np.arange(15.0), 2, 1),
    ],
)
def test_a_smooth_motion_keeps_its_acceleration_through_sparse_uneven_or_dropped_poses(times, radius, turn_rate):
    times = times - times[0]
    angles = turn_rate * times
    positions = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    curve = fit_curve("circle.tum", Poses(times, positions, Rotation.from_euler("z", angles[:, None])), 0.0)
    accelerations = curve(np.linspace(0.05, 0.95, 500) * times[-1], 2)[:, :3]
    assert np.linalg.norm(accelerations, axis=1) == pytest.approx(radius * turn_rate**2, rel=0.05)
