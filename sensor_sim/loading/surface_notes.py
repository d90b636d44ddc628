"""What a model's file says of a shape's surface, which MuJoCo has no field for.

It travels as text in the geom's `info`, which a spec keeps when it is copied or attached, and shows only in errors.
"""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.model.surface_options import MOST_REFLECTIVITY, SurfaceOptions

RETRO_TAGS = ("laser_retro", "laserRetro", "visual/laser_retro", "collision/laser_retro")
"""Where it may stand under <gazebo reference="LINK">."""

_PREFIX = "surface "


class SurfaceNote(NamedTuple):
    name: str = ""
    """Of its material in the file, by which `materials` finds it."""
    material: str | None = None
    reflectivity: float | None = None

    def as_attributes(self) -> dict[str, str]:
        """Of a geom, or of the URDF's <visual> that an SDF's is turned into."""
        return {"info": _PREFIX + json.dumps(self)} if self != _NO_NOTE else {}

    def or_else(self, other: "SurfaceNote") -> "SurfaceNote":
        stated = self if self.material or self.reflectivity is not None else other
        return stated._replace(name=self.name or other.name)


_NO_NOTE = SurfaceNote()


def read_note(info: str) -> SurfaceNote:
    return SurfaceNote(*json.loads(info.removeprefix(_PREFIX))) if info.startswith(_PREFIX) else _NO_NOTE


def retro_note(tags: Iterable[Element]) -> SurfaceNote:
    """Gazebo reports `laser_retro` as the intensity from every side. The 0 that it saves into its files means none."""
    for tag in tags:
        text = (tag.get("value") or tag.text or "").strip() or "0"
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise ConfigError(f"<{tag.tag}> is {text!r}, which is not a number")
        if value > 0:
            return SurfaceNote("", "retroreflective", min(value / 100, MOST_REFLECTIVITY))
    return _NO_NOTE


def sdf_note(part: Element) -> SurfaceNote:
    """Of a <visual> or <collision>: the attributes of its <sensor_sim:optics>, or else its <laser_retro>."""
    name = (part.findtext("material/script/name") or "").strip()
    for tag in part.iterfind("{*}optics"):
        options = validate(SurfaceOptions, tag.attrib, "<sensor_sim:optics>")
        return SurfaceNote(name, options.material, options.reflectivity)
    return retro_note(part.iterfind("laser_retro"))._replace(name=name)


def link_note(collisions: Iterable[Element]) -> SurfaceNote:
    """Gazebo Classic's rays meet collisions, and ours visuals. So a link's visuals get what all its collisions say."""
    notes = {sdf_note(collision) for collision in collisions}
    return notes.pop() if len(notes) == 1 else _NO_NOTE
