"""A pytest plug-in that runs the simulator's node in lockstep with the nodes under test.

pytest imports this for every session, so ROS, torch and MuJoCo are loaded only once a test starts a simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sensor_sim.testing.fixture import pytest_addoption, pytest_runtest_makereport, start_sim

if TYPE_CHECKING:
    from sensor_sim.testing.lockstep import LinkTruth as LinkTruth
    from sensor_sim.testing.lockstep import LockstepSim as LockstepSim
else:

    def __getattr__(name: str) -> object:
        if name not in ("LinkTruth", "LockstepSim"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.lockstep"), name)


__all__ = ["pytest_addoption", "pytest_runtest_makereport", "start_sim"]
