"""The shipped demos do what they say. Their cameras and LiDAR are left out, to save time."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.config import load_config

CONFIG = SHARE_DIRECTORY / "config"


def demo(file, *sensors):
    config = load_config(CONFIG / file)
    return Simulation(config.model_copy(update={"sensors": {name: config.sensors[name] for name in sensors}}))


def pose(sim, link):
    state = sim.link_state(link)[0].numpy()
    return state[:3], Rotation.from_quat(state[3:7])


def test_the_demo_robot_drives_turns_and_presses_its_pad_on_the_block():
    with demo("demo.yaml", "imu", "wrist", "pad") as sim:

        def read(name):
            return sim.sensors[name].read().data

        start, block = pose(sim, "base_link")[0], pose(sim, "block")[0]
        sim.step(1450)
        assert pose(sim, "base_link")[0] - start == pytest.approx([1.6, 0, 0], abs=0.1)
        sim.step(550)
        assert read("imu").angular_velocity[0, 2] == pytest.approx(7.268 * 0.1 / 0.46 / 2, abs=0.02)  # by the script
        sim.step(1300)
        assert np.degrees(pose(sim, "base_link")[1].as_rotvec()) == pytest.approx([0, 0, 90], abs=2)
        assert read("pad").force.sum().abs() < 0.3
        unloaded = read("wrist").force[0, 2].item()

        sim.step(900)
        taxels = -read("pad").force[0, ..., 2].numpy()
        assert 15 < taxels.sum() < 35
        assert unloaded - read("wrist").force[0, 2].item() == pytest.approx(taxels.sum(), rel=0.02)
        assert (taxels > 0.05).sum() == pytest.approx((0.036 / 0.004) ** 2, rel=0.25)  # the block's face
        assert pose(sim, "pad")[0] - block == pytest.approx([0, 0, 0.018], abs=0.006)

        sim.step(800)
        assert read("pad").force.sum().abs() < 0.3
        assert pose(sim, "block")[0] == pytest.approx(block, abs=0.003)


def test_the_handheld_imu_integrates_to_the_poses_of_the_file():
    with demo("handheld.yaml", "imu") as sim:
        samples = [sample for sample in sim.step(8000, truth=True) if sample.is_truth]
    poses = np.loadtxt(CONFIG / "handheld_path.tum")[:81]
    assert [sample.capture_ns / 1e9 for sample in samples[::20]] == pytest.approx(poses[:, 0], abs=1e-9)
    turn, velocities = Rotation.from_quat(poses[0, 4:]), [np.zeros(3)]
    for sample in samples[1:]:  # each is the mean over the 5 ms before its stamp
        half_turn = Rotation.from_rotvec(0.0025 * sample.data.angular_velocity[0].numpy())
        acceleration = (turn * half_turn).apply(sample.data.linear_acceleration[0].double().numpy()) - (0, 0, 9.81)
        turn = turn * half_turn * half_turn
        velocities.append(velocities[-1] + 0.005 * acceleration)
    path = poses[0, 1:4] + cumulative_trapezoid(velocities, dx=0.005, axis=0, initial=0)
    assert np.linalg.norm(poses[-1, 1:4] - poses[0, 1:4]) > 2
    assert path[::20] == pytest.approx(poses[:, 1:4], abs=0.01)
    assert (turn.inv() * Rotation.from_quat(poses[-1, 4:])).magnitude() < 1e-3


def test_the_rover_drives_its_circle_without_touching_the_furniture():
    with demo("rover.yaml", "odom", "bumper") as sim:
        samples, distances = [], []
        for _ in range(10):
            samples += sim.step(500)
            distances.append(np.linalg.norm(pose(sim, "base_link")[0][:2] - (0, -0.49)))
        position, turn = pose(sim, "base_link")
    assert distances == pytest.approx([0.15 * (58.8 + 31.4) / (58.8 - 31.4)] * 10, abs=0.03)  # by the script
    assert -turn.as_rotvec()[2] % (2 * np.pi) == pytest.approx((58.8 - 31.4) * 0.06 / 0.3, abs=0.1)
    assert not any(sample.data.in_contact.any() for sample in samples if sample.sensor == "bumper")
    odometry = [sample.data for sample in samples if sample.sensor == "odom"][-1]
    assert 1e-4 < np.linalg.norm(odometry.position[0, :2].numpy() - position[:2]) < 0.1
