"""Gazebo's SDF files, read into models whose includes, frames and addresses are resolved."""

from sensor_sim.loading.sdf.document import SdfDocument, SdfJoint, SdfLink, SdfModel, SdfPart, is_robot
from sensor_sim.loading.sdf.files import is_sdf
from sensor_sim.loading.sdf.reading import read_model, read_world

__all__ = [
    "SdfDocument",
    "SdfJoint",
    "SdfLink",
    "SdfModel",
    "SdfPart",
    "is_robot",
    "is_sdf",
    "read_model",
    "read_world",
]
