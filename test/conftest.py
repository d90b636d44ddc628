import contextlib
import itertools
import os

import pytest
from quick_tests import pytest_addoption, pytest_configure  # noqa: F401  (pytest looks for its hooks here)

# Before Numba is imported. With NUMBA_ENABLE_CUDASIM=0, the tests of `device: cuda` run on a real GPU.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

from sensor_sim import Simulation
from sensor_sim.plugin import registry


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run in parallel, a folder's tests share a process, so that no two processes compile the same kernels at once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
        if "rclpy" in item.fixturenames:
            item.add_marker("rclpy")


@pytest.fixture
def simulate(tmp_path):
    """Makes a Simulation from MJCF text, sensors by name and any other parameters, and closes it afterwards."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(mjcf, sensors=None, n_envs=1, world=None, **parameters):
            path = tmp_path / f"model_{next(numbers)}.xml"
            path.write_text(mjcf)
            parameters |= {"world": {"file": str(path), **(world or {})}, "sensors": sensors or {}}
            return stack.enter_context(Simulation.from_parameters(parameters, n_envs))

        yield make


@pytest.fixture
def own_registry(monkeypatch):
    """Sensor types that the test defines are forgotten afterwards."""
    monkeypatch.setattr(registry, "_by_name", dict(registry._by_name))
    monkeypatch.setattr(registry, "_admitted", list(registry._admitted))
