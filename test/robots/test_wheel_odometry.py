import numpy as np
import pytest
from robot_kit import ROVER
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, Simulation, messages


def rover(sensors=None, n_envs=1, **robot):
    robot = {"file": str(ROVER), "gazebo_sensors": False, "xyz": [1, 2, 0.06], "rpy": [0, 0, 0.7], **robot}
    robot["drive"] = {"timeout": 0, **robot.get("drive", {})}
    return Simulation.from_parameters({"robots": {"rover": robot}, "sensors": sensors or {}}, n_envs)


def believed_and_true(sim, name="odom"):
    return sim.sensors[name].read().data.numpy(), sim.sensors[name].read_truth().data.numpy()


def test_the_pose_is_that_of_the_wheels_angles_and_close_to_the_truth_for_any_mount():
    mounted = {"type": "wheel_odometry", "link": "laser", "xyz": [0.1, -0.2, 0.1], "rpy": [0.3, 0.5, 1], "rate": 10}
    with rover({"mounted": mounted | {"origin": "world"}}) as sim:
        sim.drive(0.3, 0.5)
        sim.step(1500)
        left, right = (0.06 * sim.joint_state(f"{side}_wheel")[0, 0].item() for side in ("left", "right"))
        heading, believed = (right - left) / 0.3, believed_and_true(sim)[0]
        assert Rotation.from_quat(believed.orientation[0]).as_rotvec() == pytest.approx([0, 0, heading], abs=1e-9)
        assert believed.position[0] == pytest.approx([0.6 * np.sin(heading), 0.6 * (1 - np.cos(heading)), 0], abs=2e-3)
        for name in ("odom", "mounted"):
            believed, true = believed_and_true(sim, name)
            assert 1e-6 < np.linalg.norm(believed.position - true.position) < 0.02
            for field in ("orientation", "linear_velocity", "angular_velocity"):
                assert getattr(believed, field) == pytest.approx(getattr(true, field), abs=0.015)


def test_a_wrong_radius_scales_the_distance_and_a_reset_starts_over():
    with rover(drive={"wheel_radius": 0.066}) as sim:
        sim.drive(0.4)
        sim.step(1000)
        believed, true = believed_and_true(sim)
        assert believed.position[0, 0] / true.position[0, 0] == pytest.approx(1.1, abs=0.01)
        sim.reset()
        sim.step(10)
        assert believed_and_true(sim)[0].position == pytest.approx(0, abs=1e-4)


def test_slip_noise_grows_with_the_root_of_the_distance_as_the_covariance_says():
    with rover({"odom": {"slip_noise": 0.02, "rate": 25}}, n_envs=100) as sim:
        sim.drive(0.5)
        sample = sim.step(400)[-1]
        believed, true = believed_and_true(sim)
        headings = Rotation.from_quat(believed.orientation).as_rotvec()[:, 2]
        assert headings.std() == pytest.approx(0.02 * np.sqrt(2 * true.position[0, 0]) / 0.3, rel=0.2)
        ((topic, data),) = sim.sensors["odom"].encode(sample)
        message = messages.deserialize(data, topic.type)
        assert (topic.name, message.header.frame_id, message.child_frame_id) == ("odom", "odom", "base_link")
        deviations = [believed.linear_velocity[:, 0].std(), believed.angular_velocity[:, 2].std()]
        assert np.sqrt(message.twist.covariance[[0, 35]]) == pytest.approx(deviations, rel=0.25)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"robot": "rovr"}, "Did you mean 'rover'"), ({"link": "camera_link"}, "not fixed to the base")],
)
def test_it_needs_the_base_of_a_driven_robot(keys, message):
    with pytest.raises(ConfigError, match=message):
        rover({"odom": keys})


def test_the_believed_pose_moves_with_a_mount_that_is_changed_on_the_way():
    with rover() as sim:
        sim.drive(0.3, 0.5)
        sim.step(500)
        sim.sensors["odom"].configure(xyz=[0.3, 0.1, 0.2], rpy=[0, 0, 1])
        sim.step(200)
        believed, true = believed_and_true(sim)
        assert believed.position == pytest.approx(true.position, abs=0.01)
        assert believed.orientation == pytest.approx(true.orientation, abs=0.01)
