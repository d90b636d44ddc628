"""Plug-ins of the first release import these from here. They are in `plugin/`."""

from sensor_sim.plugin.options import ErrorOptions, SensorOptions

__all__ = ["ErrorOptions", "SensorOptions"]
