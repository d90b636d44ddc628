"""Vectors, quaternions and poses, under the name by which plug-ins import them."""

from sensor_sim.compute.spatial import *  # noqa: F403
