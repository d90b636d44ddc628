"""An SDF link as a URDF's <link>.

Any reader of URDF takes the result. Extra attributes give a collision's friction, and point to the SDF's own part where
the URDF can only come near it.
"""

import contextlib
import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.loading.gazebo.extensions import expressed_in, named_color
from sensor_sim.loading.sdf.document import SdfDocument, SdfLink, SdfPart
from sensor_sim.loading.sdf.values import is_true, numbers_of, roll_pitch_yaw, text_of
from sensor_sim.loading.surface_notes import link_note, sdf_note

_MOMENTS = {"ixx": (0, 0), "ixy": (0, 1), "ixz": (0, 2), "iyy": (1, 1), "iyz": (1, 2), "izz": (2, 2)}
_DENSITY = 1000.0  # kg/m³; this and the other defaults are SDF's
_PLAIN_SHAPES = ("box", "sphere", "cylinder", "capsule")

SDF_PART = "sdf_part"
"""The attribute that holds the number of the part from which a <visual> or <collision> is really made."""


def words(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)


def add_origin(parent: Element, pose: Array) -> None:
    SubElement(parent, "origin", xyz=words(pose[:3]), rpy=words(roll_pitch_yaw(pose)))


def add_inertial(link: Element, mass: float, tensor: Array, pose: Array) -> None:
    add_origin(inertial := SubElement(link, "inertial"), pose)
    SubElement(inertial, "mass", value=words([mass]))
    SubElement(inertial, "inertia", {name: words([tensor[index]]) for name, index in _MOMENTS.items()})


def urdf_link(link: SdfLink, offset: Array, document: SdfDocument, originals: list[SdfPart]) -> Element:
    """`offset` is the pose of SDF's frame of the link in URDF's. `originals` gains the parts that it points to."""
    element = Element("link", name=link.name)
    of_link = link_note(part.element for part in link.collisions)
    for role, parts in (("visual", link.visuals), ("collision", link.collisions)):
        for part in parts:
            shape, pose = _shape(part, document), compose(offset, part.pose)
            add_origin(added := SubElement(element, role, name=part.name), pose)
            SubElement(added, "geometry").append(Element("sphere", radius="0") if shape is None else shape)
            if role == "visual":
                _add_color(added, part, f"{link.name}::{part.name}")
                added.attrib |= sdf_note(part.element).or_else(of_link).as_attributes()
            else:
                _add_friction(added, part)
            is_filtered = any(each.tag.startswith("collide_") for each in part.element.iterfind("surface/contact/*"))
            if role == "visual" or shape is None or is_filtered:
                added.set(SDF_PART, str(len(originals)))
                originals.append(SdfPart(part.name, part.element, pose))
    if link.collisions and not link.visuals:  # Sensors would see the collisions of a link that has no visual.
        SubElement(SubElement(SubElement(element, "visual"), "geometry"), "sphere", radius="0")
    add_link_inertial(element, link, offset)
    return element


def has_automatic_inertia(link: SdfLink) -> bool:
    return any(is_true(each.get("auto")) for each in link.element.iterfind("inertial"))


def add_link_inertial(element: Element, link: SdfLink, offset: Array) -> None:
    """Give a URDF's <link> the inertia of an SDF's, whose frame is at `offset` in it."""
    if has_automatic_inertia(link):
        solids = [(_plain_shape(part), compose(offset, part.pose), part) for part in link.collisions]
        _add_inertial_of_solids(element, link.element.findall("inertial")[0], solids)
    else:
        tensor = np.eye(3)
        for name, index in _MOMENTS.items():
            tensor[index] = numbers_of(link.element, f"inertial/inertia/{name}", tensor[index])[0]
        mass = numbers_of(link.element, "inertial/mass", 1)[0]
        add_inertial(element, mass, tensor, compose(offset, link.inertial_pose))


def _plain_shape(part: SdfPart) -> Element:
    """A box, sphere, cylinder or capsule as URDF writes it, and any other shape as it is."""
    shape = next(part.element.iterfind("geometry/*"), Element("empty"))
    if shape.tag == "box":
        return Element("box", size=words(numbers_of(shape, "size", 1, 1, 1)))
    if shape.tag in _PLAIN_SHAPES:
        sizes = {"radius": words(numbers_of(shape, "radius", 0.5 if shape.tag == "capsule" else 1))}
        if shape.tag != "sphere":
            sizes["length"] = words(numbers_of(shape, "length", 1))
        return Element(shape.tag, sizes)
    return shape


def _shape(part: SdfPart, document: SdfDocument) -> Element | None:
    """None if URDF has no such shape."""
    if (shape := _plain_shape(part)).tag in _PLAIN_SHAPES:
        return shape
    is_whole_mesh = shape.tag == "mesh" and not text_of(shape, "submesh/name")
    if is_whole_mesh and (path := document.files.find(text_of(shape, "uri"), document.files.directory(shape))):
        return Element("mesh", filename=path.as_uri(), scale=words(numbers_of(shape, "scale", 1, 1, 1)))
    return None


def _add_color(visual: Element, part: SdfPart, name: str) -> None:
    """For those who read the URDF, such as rviz2."""
    SubElement(extension := Element("gazebo"), "material").text = text_of(part.element, "material/script/name")
    levels = text_of(part.element, "material/diffuse").split()
    with contextlib.suppress(ValueError):
        if rgba := [*map(float, levels), 1.0][:4] if len(levels) >= 3 else named_color(extension):
            SubElement(SubElement(visual, "material", name=name), "color", rgba=words(np.clip(rgba, 0, 1)))


def _add_friction(collision: Element, part: SdfPart) -> None:
    for paths in (("ode/mu", "ode/mu2"), ("bullet/friction", "bullet/friction2")):
        given = [f"surface/friction/{path}" for path in paths if text_of(part.element, f"surface/friction/{path}")]
        if values := [numbers_of(part.element, path, 1)[0] for path in given]:
            collision.set("mu", words(values))
            if (direction := part.element.find(f"surface/friction/{paths[0].partition('/')[0]}/fdir1")) is not None:
                collision.attrib |= {"fdir1": direction.text or "", "fdir1_frame": expressed_in(direction)}
                if len(values) == 1:  # The other is SDF's default.
                    collision.set(
                        "mu", words(numbers_of(part.element, f"surface/friction/{each}", 1)[0] for each in paths)
                    )
            break


def _add_inertial_of_solids(link: Element, inertial: Element, solids: list[tuple[Element, Array, SdfPart]]) -> None:
    """As `<inertial auto="true">` asks. With any other shape, a link gets the estimate of a URDF's link with none."""
    mass, moment, tensor = 0.0, np.zeros(3), np.zeros((3, 3))
    given_mass = numbers_of(inertial, "mass", 0)[0]
    if not solids or any(shape.tag not in _PLAIN_SHAPES for shape, _, _ in solids):
        if given_mass:
            add_inertial(link, given_mass, tensor, solids[0][1] if solids else np.eye(7)[6])
        return
    for shape, pose, part in solids:
        volume, spreads = _volume_and_spreads(shape)
        own = volume * numbers_of(part.element, "density", *numbers_of(inertial, "density", _DENSITY))[0]
        axes = rotation_matrices(pose[3:])
        mass, moment = mass + own, moment + own * pose[:3]
        tensor += own * (axes @ np.diag(spreads) @ axes.T + np.outer(pose[:3], pose[:3]))
    if mass > 0:
        spread = (tensor - np.outer(moment, moment) / mass) * (given_mass or mass) / mass
        center = np.array([*moment / mass, 0, 0, 0, 1])
        add_inertial(link, given_mass or mass, np.trace(spread) * np.eye(3) - spread, center)


def _volume_and_spreads(shape: Element) -> tuple[float, Array]:
    """The volume, and the mean of x², y² and z² over it."""
    sizes = {name: np.array(text.split(), dtype=np.float64) for name, text in shape.attrib.items()}
    if shape.tag == "box":
        return sizes["size"].prod(), sizes["size"] ** 2 / 12
    radius = sizes["radius"][0]
    if shape.tag == "sphere":
        return 4 / 3 * math.pi * radius**3, np.full(3, radius**2 / 5)
    length = sizes["length"][0]
    tube, caps = math.pi * radius**2 * length, 4 / 3 * math.pi * radius**3 * (shape.tag == "capsule")
    across = tube * radius**2 / 4 + caps * radius**2 / 5
    along = tube * length**2 / 12 + caps * (radius**2 / 5 + 3 * radius * length / 8 + length**2 / 4)
    return tube + caps, np.array([across, across, along]) / (tube + caps or 1)
