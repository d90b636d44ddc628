"""An SDF link as a URDF's <link>.

What URDF has no word for is written in extra attributes, so that any reader of URDF still takes the result.
"""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.loading.gazebo.extensions import named_color
from sensor_sim.loading.sdf.document import SdfDocument, SdfLink, SdfPart
from sensor_sim.loading.sdf.values import is_true, numbers_of, roll_pitch_yaw, text_of
from sensor_sim.loading.urdf.elements import parse_numbers

_MOMENTS = {"ixx": (0, 0), "ixy": (0, 1), "ixz": (0, 2), "iyy": (1, 1), "iyz": (1, 2), "izz": (2, 2)}
_DENSITY = 1000.0  # kg/m³; this and the other defaults are SDF's
_PLANE_THICKNESS = 0.01  # m


def words(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)


def add_origin(parent: Element, pose: Array) -> None:
    SubElement(parent, "origin", xyz=words(pose[:3]), rpy=words(roll_pitch_yaw(pose)))


def add_inertial(link: Element, mass: float, tensor: Array, pose: Array) -> None:
    add_origin(inertial := SubElement(link, "inertial"), pose)
    SubElement(inertial, "mass", value=words([mass]))
    SubElement(inertial, "inertia", {name: words([tensor[index]]) for name, index in _MOMENTS.items()})


def urdf_link(link: SdfLink, offset: Array, document: SdfDocument) -> Element:
    """`offset` is the pose of SDF's frame of the link in URDF's."""
    element, solids = Element("link", name=link.name), []
    for role, parts in (("visual", link.visuals), ("collision", link.collisions)):
        for part in parts:
            if (found := _shape(part, document)) is not None:
                shape, pose = found[0], compose(offset, found[1])
                add_origin(added := SubElement(element, role, name=part.name), pose)
                SubElement(added, "geometry").append(shape)
                if role == "visual":
                    _add_material(added, part, f"{link.name}::{part.name}", document)
                else:
                    _add_friction(added, part, document)
                    solids.append((shape, pose, part))
    inertial = link.element.find("inertial")
    if inertial is not None and is_true(inertial.get("auto")):
        _add_inertial_of_solids(element, inertial, solids)
    else:
        tensor = np.eye(3)
        for name, index in _MOMENTS.items():
            tensor[index] = numbers_of(link.element, f"inertial/inertia/{name}", tensor[index])[0]
        mass = numbers_of(link.element, "inertial/mass", 1)[0]
        add_inertial(element, mass, tensor, compose(offset, link.inertial_pose))
    return element


def _shape(part: SdfPart, document: SdfDocument) -> tuple[Element, Array] | None:
    """The URDF's shape, and its pose in the link."""
    shape = next(part.element.iterfind("geometry/*"), Element("empty"))
    if shape.tag == "box":
        return Element("box", size=words(numbers_of(shape, "size", 1, 1, 1))), part.pose
    if shape.tag in ("sphere", "cylinder", "capsule"):
        sizes = {"radius": words(numbers_of(shape, "radius", 0.5 if shape.tag == "capsule" else 1))}
        if shape.tag != "sphere":
            sizes["length"] = words(numbers_of(shape, "length", 1))
        return Element(shape.tag, sizes), part.pose
    if shape.tag == "ellipsoid":
        radii = numbers_of(shape, "radii", 1, 1, 1)
        return Element("sphere", radius=words([np.median(radii)]), radii=words(radii)), part.pose
    if shape.tag == "plane" and (normal := np.array(numbers_of(shape, "normal", 0, 0, 1))).any():
        normal = normal / np.linalg.norm(normal)
        turn = np.array([-normal[1], normal[0], 0, 1 + normal[2]] if normal[2] > -1 else [1, 0, 0, 0])
        below = np.concatenate([-normal * _PLANE_THICKNESS / 2, turn / np.linalg.norm(turn)])
        size = words([*numbers_of(shape, "size", 1, 1), _PLANE_THICKNESS])
        return Element("box", size=size), compose(part.pose, below)
    if shape.tag == "mesh" and not text_of(shape, "submesh/name"):
        if path := document.path(shape, text_of(shape, "uri")):
            return Element("mesh", filename=path.as_uri(), scale=words(numbers_of(shape, "scale", 1, 1, 1))), part.pose
    elif shape.tag != "empty":
        document.note_no_effect(f"a <{'submesh' if shape.tag == 'mesh' else shape.tag}> of a robot")
    return None


def _add_material(visual: Element, part: SdfPart, name: str, document: SdfDocument) -> None:
    if (given := part.element.find("material")) is None:
        return
    material, rgba = Element("material", name=name), None
    if text := text_of(given, "diffuse") or text_of(given, "ambient"):
        rgba = (*parse_numbers(text, 3 if len(text.split()) == 3 else 4, f"the colour of {name!r}"), 1.0)[:4]
    elif script := text_of(given, "script/name"):
        SubElement(extension := Element("gazebo"), "material").text = script
        if not (rgba := named_color(extension)):
            document.note_no_effect(f"the material {script} of a robot")
    if rgba:
        opacity = rgba[3] * (1 - numbers_of(part.element, "transparency", 0)[0])
        SubElement(material, "color", rgba=words(np.clip([*rgba[:3], opacity], 0, 1)))
    if (albedo := given.find("pbr/*/albedo_map")) is not None and (path := document.path(albedo)):
        SubElement(material, "texture", filename=path.as_uri())
    if len(material):
        visual.append(material)


def _add_friction(collision: Element, part: SdfPart, document: SdfDocument) -> None:
    for paths in (("ode/mu", "ode/mu2"), ("bullet/friction", "bullet/friction2")):
        given = [f"surface/friction/{path}" for path in paths if text_of(part.element, f"surface/friction/{path}")]
        if values := [numbers_of(part.element, path, 1)[0] for path in given]:
            collision.set("mu", words(values))
            break
    for tag in ("collide_bitmask", "collide_without_contact"):
        if text_of(part.element, f"surface/contact/{tag}").lower() not in ("", "0xffff", "65535", "false", "0"):
            document.note_no_effect(f"<{tag}> of a robot")


def _add_inertial_of_solids(link: Element, inertial: Element, solids: list[tuple[Element, Array, SdfPart]]) -> None:
    """As `<inertial auto="true">` asks. A link with a mesh gets the estimate of a URDF's link that has no inertia."""
    mass, moment, tensor = 0.0, np.zeros(3), np.zeros((3, 3))
    given_mass = numbers_of(inertial, "mass", 0)[0]
    if not solids or any(shape.tag == "mesh" for shape, _, _ in solids):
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
        radii = sizes.get("radii", np.full(3, radius))
        return 4 / 3 * math.pi * radii.prod(), radii**2 / 5
    length = sizes["length"][0]
    tube, caps = math.pi * radius**2 * length, 4 / 3 * math.pi * radius**3 * (shape.tag == "capsule")
    across = tube * radius**2 / 4 + caps * radius**2 / 5
    along = tube * length**2 / 12 + caps * (radius**2 / 5 + 3 * radius * length / 8 + length**2 / 4)
    return tube + caps, np.array([across, across, along]) / (tube + caps or 1)
