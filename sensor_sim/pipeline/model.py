"""Plug-ins of the first release import these from here. They are in `plugin/`."""

from sensor_sim.plugin.model import Change, SensorModel

__all__ = ["Change", "SensorModel"]
