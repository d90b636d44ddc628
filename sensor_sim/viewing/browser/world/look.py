"""What a world looks like, whether that comes from its model or from a bag's markers."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sensor_sim.compute.spatial import Array
from sensor_sim.viewing.browser.poses import Placement


@dataclasses.dataclass(frozen=True)
class SurfaceFinish:
    color: tuple[float, ...]
    """Red, green, blue and opacity, each from 0 to 1."""
    roughness: float = 0.8
    emission: float = 0.0
    texture: bytes | None = None
    """A JPEG file."""
    has_back: bool = True


class Patch(NamedTuple):
    """Triangles of one finish. Each array has a row for each corner of each."""

    finish: SurfaceFinish
    corners: Array
    normals: Array
    texcoords: Array
    """With v counted from the image's top."""


@dataclasses.dataclass(frozen=True, eq=False)
class RigidShape:
    frame: str
    """The moving frame that carries it, or the world."""
    rotation: Array
    position: Array
    """These two place it in that frame."""
    box_centre: Array
    box_half_size: Array
    """These two are in its own frame. The half size is 0 for a plane, which has no box."""
    likeness: Hashable
    """Equal for shapes whose patches are."""
    patches: Callable[[], list[Patch]]

    @functools.cached_property
    def identity(self) -> Hashable:
        """Equal for shapes that are alike, and in the same place."""
        return self.likeness, (np.c_[self.rotation, self.position].round(6) + 0.0).tobytes()

    @property
    def centre(self) -> Array:
        """Of its box, in the frame that carries it."""
        return self.position + self.rotation @ self.box_centre


class Cloth(NamedTuple):
    faces: Array
    color: Array
    frames: Sequence[str]
    skinning: sparse.csr_array
    """(vertices, 4 * frames): each vertex as a weighted sum of the frames' three axes and origins."""


@dataclasses.dataclass(frozen=True, eq=False)
class WorldLook:
    shapes: Callable[[], list[RigidShape]]
    """This takes a while, so it is left for the page's thread to call."""
    subjects: Sequence[str]
    """The top frames of what the camera may follow, the likeliest first."""
    rest: Mapping[str, Placement] = dataclasses.field(default_factory=dict)
    still: frozenset[str] = frozenset()
    """Those of the links in `rest` that are fixed to their parents."""
    roaming: frozenset[str] = frozenset()
    """Those of the subjects that are robots free to move about."""
    draggable: frozenset[str] = frozenset()
    cloths: Sequence[Cloth] = ()
