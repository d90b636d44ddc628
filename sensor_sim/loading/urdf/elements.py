"""Numbers and poses out of XML elements, with errors that name the element."""

import math
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, pose_from_rpy


def parse_numbers(text: str, count: int, where: str) -> tuple[float, ...]:
    try:
        values = tuple(float(word) for word in text.split())
    except ValueError:
        values = ()
    if len(values) != count or not all(map(math.isfinite, values)):
        raise ConfigError(f"{where} is {text!r}, but must be {'a number' if count == 1 else f'{count} numbers'}")
    return values


def required(element: Element, attribute: str) -> str:
    if not element.get(attribute):
        raise ConfigError(f"<{element.tag}> has no {attribute}")
    return element.attrib[attribute]


def child(element: Element, tag: str) -> Element:
    """The child with that tag; an empty one if there is none, so that its attributes take their defaults."""
    found = element.find(tag)
    return Element(tag) if found is None else found


def numbers(element: Element, attribute: str, count: int, default: str | None = None) -> tuple[float, ...]:
    text = required(element, attribute) if default is None else element.get(attribute) or default
    return parse_numbers(text, count, f"<{element.tag} {attribute}>")


def number(element: Element, attribute: str, default: str | None = None) -> float:
    return numbers(element, attribute, 1, default)[0]


def origin(element: Element) -> Array:
    """The pose in the element's <origin>."""
    found = child(element, "origin")
    return pose_from_rpy(numbers(found, "xyz", 3, "0 0 0"), numbers(found, "rpy", 3, "0 0 0"))


def placement(pose: Array) -> dict[str, Array]:
    """A pose as the arguments that MuJoCo's `add_*` methods take."""
    return {"pos": pose[:3], "quat": pose[[6, 3, 4, 5]]}
