"""The warning that names each <gazebo> tag which has no effect."""

import logging

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.gazebo.frames import LinkFrames
from sensor_sim.loading.gazebo.physics import read_physics_tags
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.surface_notes import RETRO_TAGS
from sensor_sim.loading.urdf.loops import declared_joints, read_closing_joint

_log = logging.getLogger(__name__)

# The plug-ins that only switch on what we always do, as parts of their file names.
_BUILT_IN = (
    "jointstatepublisher",
    "mimicjoint",
    "sensorssystem",
    "imusystem",
    "contactsystem",
    "navsatsystem",
    "forcetorquesystem",
)


def plugin_file(plugin: Tags) -> str:
    return gazebo.plain(plugin.element.get("filename", ""))


def warn_of_unread(robot: str, frames: LinkFrames, extensions: list[Tags], plugins: list[Tags]) -> None:
    for plugin in plugins:
        if any(part in plugin_file(plugin) for part in _BUILT_IN):
            plugin.accept_whole()
        if plugin.element in gazebo.control_plugins(frames.robot):
            plugin.accept("parameters")
    # These are read only to mark their tags. Building the model uses them, and warns of a joint that it leaves out.
    read_physics_tags(frames.robot, extensions)
    for joint in declared_joints(extensions):
        try:
            read_closing_joint(joint, frames, frames.link_of(""))
        except ConfigError:
            joint.accept_whole()
    gripping = gazebo.grips(frames.robot)
    for extension in extensions:
        try:
            frames.link_of(reference := extension.element.get("reference", ""))
        except ConfigError as error:
            _log.warning("robot %r: a <gazebo> section does nothing: %s", robot, error)
            extension.accept(*(tag.tag for tag in extension.element))
        if reference in frames.links:
            extension.accept(*gazebo.FRICTION_TAGS, *["material"] * bool(gazebo.named_color(extension.element)))
            extension.accept(*RETRO_TAGS)
        if reference in gripping:
            extension.accept(*gazebo.DIRECTION_TAGS)
    if unread := dict.fromkeys(path for extension in extensions for path in extension.unread()):
        _log.warning("robot %r: these <gazebo> tags are not understood, and do nothing: %s", robot, ", ".join(unread))
