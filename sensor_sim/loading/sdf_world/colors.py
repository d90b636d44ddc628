"""Colours as SDF and Ogre's scripts write them."""

from xml.etree.ElementTree import Element

from sensor_sim.loading.sdf.values import text_of
from sensor_sim.loading.urdf.elements import parse_numbers


def color_of(element: Element, path: str) -> tuple[float, ...] | None:
    words = text_of(element, path).split()
    return parse_color(words, f"<{path}>") if words else None


def parse_color(words: list[str], where: str) -> tuple[float, ...]:
    """Red, green, blue and an opacity, which may be left out. As in Gazebo, a level above 1 is one out of 255."""
    *levels, opacity = parse_numbers(" ".join([*words, "1"] if len(words) == 3 else words), 4, where)
    return tuple(min(max(each, 0.0), 1.0) for each in (*(x / 255 if x > 1 else x for x in levels), opacity))
