import contextlib
import itertools

import pytest

from sensor_sim import Simulation


@pytest.fixture
def sdf_world(tmp_path):
    """Makes a Simulation from what stands in an SDF <world>, and closes it afterwards."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def make(content, sensors=None, **parameters):
            path = tmp_path / f"world_{next(numbers)}.sdf"
            path.write_text(f'<sdf version="1.11"><world name="w">{content}</world></sdf>')
            return stack.enter_context(
                Simulation.from_parameters({"world": {"file": path}, "sensors": sensors or {}, **parameters})
            )

        yield make
