"""URDF lets any tool add tags of its own, so a misspelt one would do nothing in silence."""

import difflib
from collections.abc import Iterator
from xml.etree.ElementTree import Element

_WORDS = {  # each tag's own tags and attributes
    "robot": "name link joint material transmission gazebo ros2_control",
    "link": "name inertial visual collision",
    "inertial": "origin mass inertia",
    "inertia": "ixx ixy ixz iyy iyz izz",
    "mass": "value",
    "visual": "name origin geometry material",
    "collision": "name origin geometry",
    "geometry": "mesh",
    "mesh": "filename scale",
    "material": "name color texture",
    "color": "rgba",
    "origin": "xyz rpy",
    "joint": "name type origin parent child axis limit dynamics mimic calibration safety_controller",
    "axis": "xyz",
    "limit": "lower upper effort velocity",
    "dynamics": "damping friction",
    "mimic": "joint multiplier offset",
}
_MOST_LETTERS_ADDED = 2  # a longer word, such as collision_checking, is another tool's


def misspellings(element: Element) -> Iterator[str]:
    """A sentence for each unknown tag or attribute that is nearly one of URDF's."""
    known = _WORDS.get(element.tag, "").split()
    for word in (*element.attrib, *(inner.tag for inner in element)):
        if word not in known:
            alike = [each for each in known if abs(len(each) - len(word)) <= _MOST_LETTERS_ADDED]
            for nearest in difflib.get_close_matches(word.lower(), alike, n=1, cutoff=0.66):
                yield f"{word!r} in <{element.tag}> does nothing. Did you mean {nearest!r}?"
    for inner in element:
        if inner.tag in known:
            yield from misspellings(inner)
