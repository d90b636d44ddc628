import contextlib

import pytest

from sensor_sim import Simulation


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Makes a Simulation of objects on the open ground, with `tmp_path` as the folder of its files."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:

        def make(objects, n_envs=1, **parameters):
            return stack.enter_context(Simulation.from_parameters({"objects": objects, **parameters}, n_envs))

        yield make
