"""The arrays that kernels cast rays against."""

from typing import Any, NamedTuple

from sensor_sim.compute.spatial import Array

GEOM = 3  # the column of `Scene.primitives` after the three vertex ids, which are -1 for an analytic shape
MISS = -1  # the primitive of a ray that hit nothing
RAY_START = 1e-4  # m along a sensor's ray, so that a sensor that sits on a surface is not blinded by it
FLEX_PART = -1  # the part of a flex, whose vertices are `Scene.flex_vertices`


class Scene(NamedTuple):
    """The world over one span, whose times run from 0 to 1.

    A part is all the geoms that move as one. A primitive is a triangle or an analytic shape. Flex f counts as geom
    `ngeom + f`.
    """

    primitives: Array  # (primitives, 4) int32
    vertices: Array  # (vertices, 3) float32, each in its part's frame
    normals: Array  # (primitives, 3, 3) float32, for each corner, in its part's frame
    texcoords: Array  # (primitives, 3, 2) float32
    shapes: Array  # (geoms,) of analytic.SHAPE
    frames: Array  # (parts, keys, 4, 3) float32, of which each part uses as many keys as its motion needs
    key_counts: Array  # (parts,) int32
    flex_vertices: Array  # (keys, vertices, 3) float32, in the world frame
    flex_normals: Array  # (vertices, 3) float32
    engine: Any  # embree_casting.Handles or trees.Trees


class Part(NamedTuple):
    """The primitives of one part that a sensor sees."""

    part: int
    geoms: tuple[int, ...]
    primitives: Array  # int32
    casts_shadow: bool
    left_out: Array  # the hidden triangles of its geoms

    @property
    def key(self) -> tuple[tuple[int, ...], bytes]:
        """Equal for the sensors that see the same of it, so that they share one tree."""
        return self.geoms, self.left_out.tobytes()
