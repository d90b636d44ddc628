import contextlib

import pytest

from sensor_sim import Simulation


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Makes a Simulation, by default on the open ground, with `tmp_path` as the folder of its files."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield lambda n_envs=1, **parameters: stack.enter_context(Simulation.from_parameters(parameters, n_envs))
