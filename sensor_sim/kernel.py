"""The decorator for compiled loops, under the name by which plug-ins import it."""

from sensor_sim.compute.kernel import *  # noqa: F403
