"""Simulated robot sensors for ROS 2, stamped at capture and delivered on time."""

import gc
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

from sensor_sim.base.large_import import import_large

# A checkout would otherwise hide the generated `sensor_sim.msg` and `sensor_sim.srv`.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

# A type checker reads the imports. Python reads the table, and imports a name when it is first used, so that a
# subscriber that imports `sensor_sim.msg` loads neither torch nor MuJoCo. A test holds the two equal.
if TYPE_CHECKING:
    from sensor_sim.base.errors import ConfigError as ConfigError
    from sensor_sim.base.errors import SimulationError as SimulationError
    from sensor_sim.config.schema import Config as Config
    from sensor_sim.messages.markers import Marker as Marker
    from sensor_sim.pipeline.delivery import Sample as Sample
    from sensor_sim.pipeline.outputs import Output as Output
    from sensor_sim.pipeline.reading import Packed as Packed
    from sensor_sim.pipeline.reading import Reading as Reading
    from sensor_sim.pipeline.reading import Slot as Slot
    from sensor_sim.pipeline.sensor import Counts as Counts
    from sensor_sim.pipeline.sensor import Sensor as Sensor
    from sensor_sim.pipeline.snapshots import Snapshot as Snapshot
    from sensor_sim.plugin.branch import Branch as Branch
    from sensor_sim.plugin.context import Context as Context
    from sensor_sim.plugin.image import ImageOptions as ImageOptions
    from sensor_sim.plugin.image import ImageSensor as ImageSensor
    from sensor_sim.plugin.image import View as View
    from sensor_sim.plugin.layout import Record as Record
    from sensor_sim.plugin.model import Change as Change
    from sensor_sim.plugin.model import SensorModel as SensorModel
    from sensor_sim.plugin.options import ErrorOptions as ErrorOptions
    from sensor_sim.plugin.options import SensorOptions as SensorOptions
    from sensor_sim.plugin.outgoing import Outgoing as Outgoing
    from sensor_sim.plugin.state import Random as Random
    from sensor_sim.plugin.state import State as State
    from sensor_sim.recording.listener import Recording as Recording
    from sensor_sim.simulation import Simulation as Simulation
    from sensor_sim.viewing.browser.live.python_view import BrowserView as BrowserView

    Streams = Random
else:
    _MODULES = {
        "Branch": "plugin.branch",
        "BrowserView": "viewing.browser.live.python_view",
        "Change": "plugin.model",
        "Config": "config.schema",
        "ConfigError": "base.errors",
        "Context": "plugin.context",
        "Counts": "pipeline.sensor",
        "ErrorOptions": "plugin.options",
        "ImageOptions": "plugin.image",
        "ImageSensor": "plugin.image",
        "Marker": "messages.markers",
        "Outgoing": "plugin.outgoing",
        "Output": "pipeline.outputs",
        "Packed": "pipeline.reading",
        "Random": "plugin.state",
        "Reading": "pipeline.reading",
        "Record": "plugin.layout",
        "Recording": "recording.listener",
        "Sample": "pipeline.delivery",
        "Sensor": "pipeline.sensor",
        "SensorModel": "plugin.model",
        "SensorOptions": "plugin.options",
        "Simulation": "simulation",
        "SimulationError": "base.errors",
        "Slot": "pipeline.reading",
        "Snapshot": "pipeline.snapshots",
        "State": "plugin.state",
        "View": "plugin.image",
    }
    _EARLIER_NAMES = {"Streams": "Random"}
    __all__ = sorted([*_MODULES, *_EARLIER_NAMES])

    def __getattr__(name: str) -> object:
        name = _EARLIER_NAMES.get(name, name)
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # The built-in sensor types take their names before any plug-in can.
        if _MODULES[name] != "base.errors":
            import_large(f"{__name__}.sensors", gc.collect)
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
