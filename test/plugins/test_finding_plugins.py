"""A package's `options` module leads to the `sensor` module beside it."""

import importlib
import sys

import pytest

from sensor_sim import ConfigError

OPTIONS = """
from sensor_sim.sensors.gnss import GnssOptions

class DialOptions(GnssOptions):
    reading: float = 1.0
"""
SENSOR = """
from dial.options import DialOptions
from sensor_sim.plugin import SensorModel

class Dial(SensorModel[DialOptions], name="dial"):
    @classmethod
    def shape(cls, options):
        return ()

    def measure(self, state, out):
        out[...] = self.options[0].reading
"""


@pytest.fixture
def package(tmp_path, monkeypatch, own_registry):
    """Its options derive from a built-in type's, which would take them if the plug-in's own class were not found."""
    folder = tmp_path / "dial"
    folder.mkdir()
    for name, source in {"__init__": "", "options": OPTIONS, "sensor": SENSOR}.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield folder
    for module in ("dial", "dial.options", "dial.sensor"):
        sys.modules.pop(module, None)


@pytest.mark.parametrize("type_name", [None, "dial"])
def test_the_options_alone_add_the_sensor(simulate, package, type_name):
    options = importlib.import_module("dial.options").DialOptions(reading=3, type=type_name)
    assert "dial.sensor" not in sys.modules
    assert simulate("<mujoco/>").add_sensor("own", options).capture().data.item() == 3


def test_the_name_is_known_once_the_options_are_imported(simulate, package):
    importlib.import_module("dial.options")
    assert simulate("<mujoco/>", {"own": {"type": "dial", "reading": 4}}).step()[0].data.item() == 4


def test_a_type_may_name_the_class_of_the_options(simulate, package):
    sim = simulate("<mujoco/>", {"own": {"type": "dial.options:DialOptions", "reading": 5}})
    assert sim.step()[0].data.item() == 5


@pytest.mark.parametrize("target", ["dial.options", "dial.options:DialOptions"])
def test_an_entry_point_may_name_the_options(simulate, package, target):
    record = package.with_name("dial-1.dist-info")
    record.mkdir()
    (record / "METADATA").write_text("Name: dial\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[sensor_sim.sensors]\ndial = {target}\n")
    assert simulate("<mujoco/>", {"own": {"type": "dial", "reading": 6}}).step()[0].data.item() == 6


def test_a_sensor_module_that_fails_is_named(simulate, package):
    (package / "sensor.py").write_text("import a_missing_library")
    with pytest.raises(ConfigError, match=r"cannot load dial\.sensor: ModuleNotFoundError.*a_missing_library"):
        simulate("<mujoco/>").add_sensor("own", importlib.import_module("dial.options").DialOptions())
