"""A released robot whose files describe a drive that is only now understood. The snapshot is that release's own."""

from pathlib import Path

import numpy as np
import pytest

from sensor_sim import Simulation, Snapshot

FOLDER = Path(__file__).with_name("f81796e_fixed_base")


def test_a_base_that_was_fixed_stands_on_the_floor_and_drives_beside_a_robot_that_drives_on(caplog):
    """Its wheels were 0.1 m deep in the floor, and its heading was 1 rad. The cart went at 0.2 m/s."""
    snapshot = Snapshot.load(FOLDER / "snapshot.npz")
    with Simulation.from_file(FOLDER / "rig.yaml") as sim:
        sim.restore(snapshot)
        assert "0.100 m higher: give its robot `base: fixed`" in caplog.text
        cart = sim.link_state("cart/base_link")[0, 0].item()
        readings = [sample for sample in sim.step(250) if sample.sensor == "imu"]
        assert readings[0].capture_ns < snapshot.time_ns
        assert max(sample.data.linear_acceleration.norm() for sample in readings) < 15
        at_rest = [0, 0, 0.1, 0, 0, np.sin(0.5), np.cos(0.5), *[0] * 6]
        assert sim.link_state("fixed/base")[0].tolist() == pytest.approx(at_rest, abs=1e-3)
        assert sim.link_state("cart/base_link")[0, 0] - cart == pytest.approx(0.1, abs=0.005)
        sim.drive(0.2, robot="fixed")
        sim.step(200)
        assert sim.link_state("fixed/base")[0, 7:9].tolist() == pytest.approx([0.108, 0.168], abs=0.005)


def test_the_front_wheels_of_a_car_that_had_no_drive_roll_freely():
    with Simulation.from_file(FOLDER / "rig.yaml") as sim:
        sim.restore(Snapshot.load(FOLDER / "snapshot.npz"))
        sim.drive(0.3, robot="car")
        sim.step(200)
        assert sim.link_state("car/base")[0, 7] == pytest.approx(0.3, abs=0.01)
        assert sim.joint_state("car/fl")[0, 1] == pytest.approx(3.0, abs=0.1)


def test_with_base_fixed_it_stays_as_it_was(caplog):
    with Simulation.from_file(FOLDER / "rig.yaml", overrides={"robots.fixed.base": "fixed"}) as sim:
        sim.restore(Snapshot.load(FOLDER / "snapshot.npz"))
        sim.step(50)
        assert sim.link_state("fixed/base")[0, :3].tolist() == [0, 0, 0]
    assert "'fixed/base' was fixed" not in caplog.text
