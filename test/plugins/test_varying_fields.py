from typing import ClassVar

import pytest
import torch

from sensor_sim import ConfigError, SensorModel, SensorOptions, SimulationError, messages

EMPTY = "<mujoco/>"


@pytest.fixture
def echoes(own_registry):
    class Echoes(SensorModel[SensorOptions], name="echoes"):
        """Sample k has (k + environment) mod 4 rows, each of ones."""

        dtype: ClassVar = {"count": torch.int32}
        length_fields: ClassVar = {"rows": "count"}
        excess = 0

        @classmethod
        def shape(cls, options):
            return {"rows": (3, 2), "count": ()}

        def measure(self, state, out):
            for env in range(self.n_envs):
                out.count[env] = count = (state.index + env) % 4 + self.excess
                out.rows[env, :, :count] = 1.0

    return Echoes


def test_only_the_rows_in_use_get_errors_and_are_encoded(simulate, echoes):
    sim = simulate(EMPTY, {"own": {"type": "echoes", "bias": 0.5}}, n_envs=2)
    samples = sim.step(5)
    assert len(samples) == 6
    for sample in samples:
        for env in range(2):
            count = (sample.index + env) % 4
            assert sample.data.rows[env].tolist() == [[1.5, 1.5]] * count + [[0, 0]] * (3 - count)
            ((topic, payload),) = sim.sensors["own"].encode(sample, env=env)
            message = messages.deserialize(payload, topic.type)
            assert message.fields[0].shape.tolist() == [count, 2] and message.data.tolist() == [1.5] * 2 * count + [
                count
            ]


def test_a_length_that_does_not_fit_stops_the_run(simulate, echoes):
    echoes.excess = 4
    with pytest.raises(SimulationError, match=r"Echoes\.measure left 'count' unwritten, or outside 0 to 3"):
        simulate(EMPTY, {"own": {"type": "echoes"}}).step()


@pytest.mark.parametrize("lengths", [{"row": "count"}, {"rows": "rows"}, {"count": "count"}])
def test_a_wrong_declaration_is_refused(simulate, echoes, lengths):
    echoes.length_fields = lengths
    with pytest.raises(ConfigError, match="length_fields names"):
        simulate(EMPTY, {"own": {"type": "echoes"}})
