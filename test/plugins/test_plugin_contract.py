import re
import sys
import types
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from sensor_sim import ConfigError, SensorModel, SensorOptions, SimulationError, messages
from sensor_sim.sensors.imu import Imu

ROOT = Path(__file__).parents[2]
BALL = """<mujoco><option gravity="0 0 0"/>
<worldbody><body name="ball" pos="3 0 4"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>"""


@pytest.fixture
def beacon_module(tmp_path, monkeypatch, own_registry):
    """The manual's first example, as a module that nobody has imported."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "custom-sensors.md").read_text(), re.DOTALL)[1]
    (tmp_path / "my_plugin.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_plugin", None)


def test_the_beacon_is_found_by_class_then_by_name_and_inherits_everything(simulate, beacon_module):
    with pytest.raises(ConfigError, match="unknown sensor type 'beacon'"):
        simulate(BALL, {"near": {"type": "beacon"}})
    late = {"type": "beacon", "link": "ball", "max_range": 9, "delay": 0.01, "bias": 0.5, "history": 2, "truth": True}
    sim = simulate(BALL, {"near": {"type": "my_plugin:Beacon", "link": "ball"}, "late": late}, n_envs=2)
    assert sim.sensors["near"].model is sim.sensors["late"].model
    sample = sim.step(10)[-1]
    assert (sample.sensor, sample.capture_ns, sample.available_ns) == ("late", 10_000_000, 20_000_000)
    assert sim.sensors["near"].read().data.tolist() == [[1.0]] * 2
    assert sim.sensors["late"].read_history().data.tolist() == [[[5.5]] * 2] * 2
    assert sim.sensors["late"].read_truth(envs=[1]).data.tolist() == [[5.0]]
    ((topic, payload),) = sim.sensors["late"].encode(sample)
    message = messages.deserialize(payload, topic.type)
    assert (topic.absolute_name, message.header.frame_id, message.data.tolist()) == ("/late/data", "late", [5.5])


def test_add_sensor_finds_the_model_from_the_options_class(simulate, beacon_module):
    from my_plugin import BeaconOptions

    class OrphanOptions(SensorOptions):
        pass

    sim = simulate(BALL)
    sensor = sim.add_sensor("beacon", BeaconOptions(link="ball", max_range=4.5))
    for name, options, reason in [
        ("beacon", BeaconOptions(), "already a sensor"),
        ("other", BeaconOptions(link="bal"), "Did you mean 'ball'"),
        ("other", OrphanOptions(), "no sensor type takes OrphanOptions"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            sim.add_sensor(name, options)
    assert [sample.sensor for sample in sim.step()] == ["beacon"] * 2
    assert sensor.read().data.item() == 4.5
    with pytest.raises(ConfigError, match="before the first step"):
        sim.add_sensor("late", BeaconOptions())


@pytest.mark.parametrize(
    ("name", "reason"),
    [("no_such_module:Beacon", "No module named"), ("math:pi", "not a SensorModel"), ("imuu", "Did you mean 'imu'")],
)
def test_a_type_that_cannot_be_found_is_explained(simulate, name, reason):
    with pytest.raises(ConfigError, match=rf"sensors\.a\.type: .*{reason}"):
        simulate(BALL, {"a": {"type": name}})


def define(name="probe", base=SensorModel[SensorOptions], **members):
    members = {
        "shape": classmethod(lambda cls, options: (2,)),
        "measure": lambda self, state, out: out.fill_(1),
    } | members
    members = {key: value for key, value in members.items() if value is not None}
    return types.new_class("Probe", (base,), {"name": name}, lambda namespace: namespace.update(members))


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        ({"base": SensorModel}, "no options type"),
        ({"base": SensorModel[dict]}, "no options type"),
        ({"name": "imu"}, "'imu' is taken"),
        ({"project": lambda self, state, value, out, branch: None}, "must declare `internal_shape`"),
        ({"internal_dtype": torch.float64}, "needs a `project`"),
        ({"shape": None}, "`shape`"),
        ({"shape": lambda self, options: (2,)}, "classmethod `shape`"),
        ({"measure": None}, "`measure`"),
        ({"topics": classmethod(lambda cls, options: {})}, "`encode`"),
    ],
)
def test_a_broken_contract_is_a_type_error_at_definition(own_registry, definition, reason):
    with pytest.raises(TypeError, match=reason):
        define(**definition)


@pytest.mark.parametrize(("hook", "error"), [("shape", ConfigError), ("measure", SimulationError)])
def test_a_class_with_no_name_is_told_what_it_lacks_when_it_is_used(simulate, own_registry, monkeypatch, hook, error):
    monkeypatch.setitem(sys.modules, "nameless", types.SimpleNamespace(Probe=define(None, **{hook: None})))
    with pytest.raises(error, match=rf"Probe\.{hook}.* must define"):
        simulate(BALL, {"a": {"type": "nameless:Probe"}}).step()


class Pair(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor


def _nothing(self, *arguments):
    pass


def _fill(self, state, out):
    out.x[...] = 1
    out.x += 1  # assigns to the attribute, but in place


def _replace(self, state, value, branch):
    value.x = value.x * 2


def test_any_uniform_image_counts_as_written(simulate, own_registry):
    define(
        dtype=torch.uint8,
        shape=classmethod(lambda cls, options: (4, 4)),
        measure=lambda self, state, out: out.fill_(state.index),
    )
    assert [sample.data.max() for sample in simulate(BALL, {"a": {"type": "probe"}}).step(255)] == list(range(256))


def test_a_built_in_type_does_not_skip_the_hooks_of_its_subclass(simulate, own_registry):
    class Shaken(Imu, name="shaken"):
        def disturb(self, state, value):
            value.angular_velocity += 1

        def respond(self, state, value, branch):
            value.angular_velocity *= 2

    assert simulate(BALL, {"a": {"type": "shaken"}}).step()[-1].data.angular_velocity.tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"measure": _nothing}, r"measure left its output 'data' unwritten"),
        ({"measure": lambda self, state, out: out.__setitem__((..., 0), 1)}, "measure left .* unwritten"),
        ({"measure": _nothing, "dtype": torch.bool}, "measure left .* unwritten"),
        ({"measure": _nothing, "dtype": torch.uint8, "shape": classmethod(lambda *_: (4, 4))}, "measure left"),
        ({"respond": _replace, "measure": _fill, "shape": classmethod(lambda *_: {"x": ()})}, "respond replaced"),
        (
            {"respond": _replace, "measure": _fill, "shape": classmethod(lambda *_: {"x": ()}), "uses_numpy": True},
            "respond replaced",
        ),
        ({"measure": lambda self, state, out: torch.ones(1, 1, 2)}, "measure returned a value"),
        ({"measure": lambda self, state, out: out.copy_(torch.ones(3))}, r"measure raised RuntimeError.*\(1, 1, 2\)"),
        ({"measure": lambda self, state, out: out.fill_(1).squeeze_()}, "measure changed its output's shape"),
        ({"measure_both": lambda self, state, truth, measured: truth.fill_(1)}, "measure_both left .* unwritten"),
        ({"internal_dtype": torch.float64, "project": _nothing}, "project left .* unwritten"),
        ({"respond": lambda self, state, value, branch: branch.previous(2)}, "respond .* timeline_length is 1"),
        (
            {
                "shape": classmethod(lambda cls, options: Pair((1,), (2,))),
                "measure": lambda self, state, out: out.first.__setitem__(..., 0),
            },
            "measure left its output 'second' unwritten",
        ),
    ],
)
def test_a_faulty_hook_is_named_from_any_thread(simulate, own_registry, members, reason, threaded):
    define(threaded=threaded, **members)
    with pytest.raises(SimulationError, match=rf"Probe\.{reason}"):
        simulate(BALL, {"a": {"type": "probe"}}).step()
