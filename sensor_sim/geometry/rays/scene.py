"""The arrays that kernels cast rays against."""

from typing import Any, NamedTuple

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array

GEOM = 3  # the column of `Scene.primitives` after the three vertex ids, which are -1 for an analytic shape
MISS = -1  # the primitive of a ray that hit nothing
RAY_START = 1e-4  # m along a sensor's ray, so that a sensor that sits on a surface is not blinded by it
FLEX_PART = -1  # the part of a flex, whose vertices are `Scene.flex_vertices`
BLOCK_BITS = 6  # each entry of `Scene.copy_geoms` stands for 2 ** BLOCK_BITS primitives


class Scene(NamedTuple):
    """The world over one span, whose times run from 0 to 1.

    A part is all the geoms that move as one. A primitive is a triangle or an analytic shape, and a geom's primitives
    are numbered in one run. The flexes are numbered as geoms, after the real ones.

    Most primitives have a row of their own in the tables, in their part's frame. A mesh that is placed often has its
    rows only once, in its own frame, and each geom that places it is a *copy*. The primitives of copies are numbered
    on from the last row, and their shape's `to_row` leads back to the mesh. So ask `geom_of` what a ray has hit.
    """

    primitives: Array  # (rows, 4) int32
    vertices: Array  # (vertices, 3) float32
    normals: Array  # (rows, 3, 3) float32, for each corner
    texcoords: Array  # (rows, 3, 2) float32
    shapes: Array  # (geoms,) of analytic.SHAPE
    copy_geoms: Array  # (blocks,) int32: the geom of each block of the primitives after the last row
    frames: Array  # (parts, knots, 4, 3) float32, of which each part uses as many knots as its motion needs
    knot_counts: Array  # (parts,) int32
    flex_vertices: Array  # (knots, vertices, 3) float32, in the world frame
    flex_normals: Array  # (vertices, 3) float32
    engine: Any  # embree_casting.Handles or trees.Trees


@kernel(**INLINE)
def geom_of(scene: Scene, primitive: int) -> int:
    beyond = primitive - len(scene.primitives)
    return scene.primitives[primitive, GEOM] if beyond < 0 else scene.copy_geoms[beyond >> BLOCK_BITS]


@kernel(**INLINE)
def is_analytic(scene: Scene, primitive: int) -> bool:
    """Whether it is a whole plane, box or round shape, and not a triangle."""
    return primitive < len(scene.primitives) and scene.primitives[primitive, 0] < 0


class Copy(NamedTuple):
    """A geom that places a shared mesh, as one sensor sees it."""

    geom: int
    rows: range  # the mesh's
    left_out: Array  # the hidden triangles, counted from the mesh's first

    @property
    def identity(self) -> tuple[range, bytes]:
        """Equal for the copies of which the same is seen, so that they share one tree."""
        return self.rows, self.left_out.tobytes()


class Part(NamedTuple):
    """The primitives of one part that a sensor sees."""

    part: int
    geoms: tuple[int, ...]
    primitives: Array  # int32: those with rows of their own
    copies: tuple[Copy, ...]
    casts_shadow: bool
    left_out: Array  # the hidden triangles of its geoms, copies included

    @property
    def identity(self) -> tuple[tuple[int, ...], bytes]:
        """Equal for the sensors that see the same of it, so that they share one tree."""
        return self.geoms, self.left_out.tobytes()
