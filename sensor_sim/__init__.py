"""Simulated robot sensors for ROS 2, stamped at capture and delivered on time."""

import gc
from importlib import import_module
from pkgutil import extend_path
from typing import Any

from sensor_sim.base.large_import import import_large

# A checkout would otherwise hide the generated `sensor_sim.msg` and `sensor_sim.srv`.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

# Exports are lazy, so that a subscriber importing `sensor_sim.msg` loads neither torch nor MuJoCo.
_EXPORTS = {
    "Branch": "plugin.branch",
    "Change": "plugin.model",
    "ConfigError": "base.errors",
    "Context": "plugin.context",
    "ErrorOptions": "plugin.options",
    "ImageOptions": "plugin.image",
    "ImageSensor": "plugin.image",
    "Outgoing": "plugin.outgoing",
    "Random": "plugin.state",
    "Reading": "pipeline.reading",
    "Record": "plugin.layout",
    "Sample": "pipeline.delivery",
    "Sensor": "pipeline.sensor",
    "SensorModel": "plugin.model",
    "SensorOptions": "plugin.options",
    "Simulation": "simulation",
    "SimulationError": "base.errors",
    "Snapshot": "pipeline.snapshots",
    "State": "plugin.state",
    "View": "plugin.image",
}
_EARLIER_NAMES = {"Streams": "Random"}
__all__ = sorted([*_EXPORTS, *_EARLIER_NAMES])


def __getattr__(name: str) -> Any:
    name = _EARLIER_NAMES.get(name, name)
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # The built-in types take their names before any plug-in can.
    if _EXPORTS[name] != "base.errors":
        import_large(f"{__name__}.sensors", gc.collect)
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
