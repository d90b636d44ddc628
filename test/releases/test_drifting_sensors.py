"""A URDF whose IMU has Gazebo's dynamic bias, and whose receiver has a velocity, which the release read otherwise."""

from pathlib import Path

import pytest

from sensor_sim import Simulation, Snapshot

FOLDER = Path(__file__).with_name("f81796e_drift")


def test_the_snapshot_opens_though_its_two_receivers_are_no_longer_alike(caplog):
    with Simulation.from_file(FOLDER / "rig.yaml") as sim:
        sim.restore(Snapshot.load(FOLDER / "snapshot.npz"))
        assert {sample.sensor for sample in sim.step(200)} == {"imu", "gps", "g2"}
        as_it_went_on = [-0.0005, 0.0082, 0]
        assert sim.sensors["imu"].read().data.angular_velocity[0].tolist() == pytest.approx(as_it_went_on, abs=1e-4)
    assert "g2 will start afresh" in caplog.text


@pytest.mark.parametrize(
    ("keys", "instability"),
    [({"random_walk": 0.0}, 0), ({"noise": 0.0}, 0.02**0.5), ({"random_walk": 0.1, "bias_instability": [1, 0, 0]}, 1)],
)
def test_a_random_walk_in_the_file_still_replaces_the_tags_drift(keys, instability):
    parameters = {"robots": {"r": {"file": FOLDER / "robot.urdf"}}, "sensors": {"imu": {"gyroscope": keys}}}
    with Simulation.from_parameters(parameters) as sim:
        assert sim.sensors["imu"].options.gyroscope.bias_instability[0] == pytest.approx(instability)
