"""What an SDF file holds, once it is resolved.

Poses are a position and a quaternion (x, y, z, w). All placements of one file share its XML elements, so what is made
from an element can be kept by that element, and nothing here may be changed.
"""

import dataclasses
from pathlib import Path
from xml.etree.ElementTree import Element

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.gazebo.extensions import plain
from sensor_sim.loading.sdf.files import SdfFiles

_DRIVE_PLUGINS = ("diffdrive", "skidsteer", "mecanumdrive", "ackermann", "tricycle", "planarmove", "ros2control")


@dataclasses.dataclass(frozen=True, eq=False)
class SdfPart:
    """A <visual>, <collision>, <light>, <sensor> or <actor>."""

    name: str
    element: Element
    pose: Array
    """In its link or joint, or in the world if it has neither."""


@dataclasses.dataclass(frozen=True, eq=False)
class SdfLink:
    name: str
    """Within its top model, as `shelf::link` if it is in a nested one."""
    element: Element
    pose: Array
    """In its top model."""
    static: bool
    """Whether any model that holds it is static."""
    inertial_pose: Array
    """Of its centre of mass, in the link."""
    visuals: tuple[SdfPart, ...]
    collisions: tuple[SdfPart, ...]
    lights: tuple[SdfPart, ...]
    sensors: tuple[SdfPart, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class SdfJoint:
    name: str
    element: Element
    pose: Array
    """In its top model."""
    parent: str
    """A link's name, or `world`."""
    child: str
    axes: tuple[Array, Array]
    """The directions of <axis> and <axis2>, in the joint's frame."""
    sensors: tuple[SdfPart, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class SdfModel:
    """A top model, with the links and joints of all that are nested in it. Its canonical link comes first."""

    name: str
    element: Element
    pose: Array
    """In the world."""
    links: tuple[SdfLink, ...]
    joints: tuple[SdfJoint, ...]
    plugins: tuple[tuple[str, Element], ...]
    """Each with the scope of the names in it: nothing, or as `arm::`."""

    @property
    def static(self) -> bool:
        return all(link.static for link in self.links)


@dataclasses.dataclass(frozen=True, eq=False)
class SdfDocument:
    world: Element
    """The <world>, for its scene, physics and gravity; an empty one if the file holds only a model."""
    models: tuple[SdfModel, ...]
    lights: tuple[SdfPart, ...]
    """Those that are on no link."""
    actors: tuple[SdfPart, ...]
    files: SdfFiles

    def path(self, element: Element, address: str | None = None) -> Path | None:
        """The file or folder at the address that is the element's text, or at one that is written in its file.

        If there is none, that is noted for `report`. A missing shape has already been reported.
        """
        return self.files.find_optional(element, address)

    def note_no_effect(self, what: str) -> None:
        """`what` is a few words, such as `<wind>`. It is named once, however often it is noted."""
        self.files.note_no_effect(what)

    def report(self) -> None:
        """Warn of all that was noted since the last report."""
        self.files.report()


def is_robot(model: SdfModel) -> bool:
    """Whether a world's model has sensors or a drive, which makes it one of the robots."""
    files = [plain(plugin.get("filename", "")) for _, plugin in model.plugins]
    has_drive = any(part in file for file in files for part in _DRIVE_PLUGINS)
    return has_drive or any(link.sensors for link in model.links) or any(joint.sensors for joint in model.joints)
