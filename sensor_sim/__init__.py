"""Simulated robot sensors for ROS 2, stamped at capture and delivered on time."""

import gc
from importlib import import_module
from pkgutil import extend_path
from typing import Any

from sensor_sim.large_import import import_large

# A checkout would otherwise hide the generated `sensor_sim.msg` and `sensor_sim.srv`.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

# Exports are lazy, so that a subscriber importing `sensor_sim.msg` loads neither torch nor MuJoCo.
_EXPORTS = {
    "Branch": "pipeline.branch",
    "Change": "pipeline.model",
    "ConfigError": "errors",
    "Context": "pipeline.context",
    "ErrorOptions": "pipeline.options",
    "ImageOptions": "pipeline.image",
    "ImageSensor": "pipeline.image",
    "Outgoing": "pipeline.outgoing",
    "Reading": "pipeline.history",
    "Record": "pipeline.layout",
    "Sample": "pipeline.sample",
    "Sensor": "pipeline.sensor",
    "SensorModel": "pipeline.model",
    "SensorOptions": "pipeline.options",
    "Simulation": "simulation",
    "SimulationError": "errors",
    "Snapshot": "snapshot",
    "State": "pipeline.state",
    "Streams": "pipeline.streams",
    "View": "pipeline.image",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # The built-in types take their names before any plug-in can.
    if _EXPORTS[name] != "errors":
        import_large(f"{__name__}.sensors", gc.collect)
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
