"""The base class of a sensor type's settings, and types for their fields."""

from sensor_sim.base.options import (
    ExistingFile,
    ItemT,
    NonNegative,
    OneOrMany,
    Options,
    OptionsT,
    Positive,
    Probability,
    Seconds,
    TopicName,
    Vector3,
    existing_file,
    paths_relative_to,
    resolve_path,
    validate,
)
from sensor_sim.base.ros_arguments import ROS_KEYS

__all__ = [
    "ROS_KEYS",
    "ExistingFile",
    "ItemT",
    "NonNegative",
    "OneOrMany",
    "Options",
    "OptionsT",
    "Positive",
    "Probability",
    "Seconds",
    "TopicName",
    "Vector3",
    "existing_file",
    "paths_relative_to",
    "resolve_path",
    "validate",
]
