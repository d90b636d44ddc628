"""The `world.map` section of a parameter file."""

from sensor_sim.base.options import Options, Positive

MAP_SUFFIXES = (".yaml", ".yml")


class MapOptions(Options):
    height: Positive = 2.0
    """Of the walls [m]."""
