import pytest
from fault_kit import IMU, TABLE


@pytest.fixture
def spin(simulate):
    """Makes the table with sensors, by default an IMU, and with faults by name."""

    def make(sensors=None, n_envs=1, **faults):
        return simulate(TABLE, sensors or {"imu": IMU}, n_envs, {"keyframe": "go"}, faults=faults, start_time=10)

    return make
