"""The errors, under the name from which plug-ins of the first release import them."""

from sensor_sim.base.errors import ConfigError, SimulationError, did_you_mean, unknown_name

__all__ = ["ConfigError", "SimulationError", "did_you_mean", "unknown_name"]
