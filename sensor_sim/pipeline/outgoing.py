"""Plug-ins of the first release import these from here. They are in `plugin/`."""

from sensor_sim.plugin.outgoing import Outgoing

__all__ = ["Outgoing"]
