"""The names that `sensor_sim.plugin` exports. Import them from there, which registers the built-in types first."""

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import (
    ExistingFile,
    NonNegative,
    OneOrMany,
    Options,
    Positive,
    Probability,
    Vector3,
    validate,
)
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.model.blueprint import Blueprint, GeomKind, SurfaceKind
from sensor_sim.physics.forces import Contacts
from sensor_sim.plugin.branch import Branch
from sensor_sim.plugin.calibration import with_calibrated_mount
from sensor_sim.plugin.context import Context
from sensor_sim.plugin.image import ImageOptions, ImageSensor, ImageSide, View, image_message
from sensor_sim.plugin.layout import Record, as_tensor
from sensor_sim.plugin.lens_options import LIVE_LENS_KEYS, LensOptions
from sensor_sim.plugin.model import Change, SensorModel
from sensor_sim.plugin.options import ErrorOptions, SensorOptions
from sensor_sim.plugin.outgoing import Outgoing, OutgoingStack
from sensor_sim.plugin.queries import QueryOptions, SceneQuery, SurfaceHits
from sensor_sim.plugin.scene_camera import SceneCamera, SceneCameraOptions
from sensor_sim.plugin.state import Random, State
from sensor_sim.plugin.world import ReadOnlyWorld

__all__ = [
    "LIVE_LENS_KEYS",
    "Blueprint",
    "Branch",
    "Change",
    "ConfigError",
    "Contacts",
    "Context",
    "ErrorOptions",
    "ExistingFile",
    "GeomKind",
    "ImageOptions",
    "ImageSensor",
    "ImageSide",
    "LensOptions",
    "NonNegative",
    "OneOrMany",
    "Options",
    "Outgoing",
    "OutgoingStack",
    "Positive",
    "Probability",
    "QueryOptions",
    "Random",
    "ReadOnlyWorld",
    "Record",
    "SceneCamera",
    "SceneCameraOptions",
    "SceneQuery",
    "SensorModel",
    "SensorOptions",
    "State",
    "SurfaceHits",
    "SurfaceKind",
    "Vector3",
    "View",
    "as_tensor",
    "image_message",
    "read_yaml",
    "unknown_name",
    "validate",
    "with_calibrated_mount",
]
