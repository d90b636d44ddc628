"""The base of validated settings, and the types of their fields, under the name by which plug-ins import them."""

from sensor_sim.base.options import *  # noqa: F403
