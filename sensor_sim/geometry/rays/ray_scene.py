"""A job's own view of the geometry, posed over the span of one capture."""

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    lerp,
    norm,
    quaternion_at,
    store,
    subtract,
    vector_at,
)
from sensor_sim.geometry.affine import frame_of, row_at, store_frame
from sensor_sim.geometry.rays.embree import EmbreeEngine
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.geometry.rays.scene_geometry import Engine, SceneGeometry
from sensor_sim.geometry.rays.trees import NumbaEngine
from sensor_sim.geometry.selection import NOTHING_HIDDEN, Hidden

MOST_KNOTS = 129  # Embree's limit
_MOST_FLEX_KNOTS = 9
_MOTION_TOLERANCE = 5e-5  # m: how far a surface may stray where knots are left out


class RayScene:
    """Pose it on one thread; any number may then cast rays at the result, until it is posed again."""

    def __init__(self, geometry: SceneGeometry, hidden: Hidden = NOTHING_HIDDEN, engine: Engine | None = None) -> None:
        self._geometry = geometry
        self._engine = (EmbreeEngine if (engine or geometry.engine) == "embree" else NumbaEngine)(geometry, hidden)

    def pose(self, bodies: Array) -> Scene:
        """The scene for (knots, bodies, 7 or more) poses, evenly spaced in time; a single knot is an instant.

        Smooth motion is stored in fewer knots, most easily if there are 2**n + 1.
        """
        if not 1 <= len(bodies) <= MOST_KNOTS:
            raise ValueError(f"a scene takes 1 to {MOST_KNOTS} knots, not {len(bodies)}")
        geometry = self._geometry
        frames = np.empty((len(geometry.part_bodies), len(bodies), 4, 3), np.float32)
        knot_counts = np.empty(len(frames), np.int32)
        _pose_parts(np.ascontiguousarray(bodies), geometry.part_bodies, geometry.part_radii, frames, knot_counts)
        flex_vertices, flex_normals = self.flex_knots(bodies)
        engine = self._engine.update(frames, knot_counts, flex_vertices)
        return Scene._make((*geometry.tables, frames, knot_counts, flex_vertices, flex_normals, engine))

    def flex_knots(self, bodies: Array) -> tuple[Array, Array]:
        """`Scene.flex_vertices` and `Scene.flex_normals`."""
        flexes = self._geometry.flexes
        if not len(self._geometry.flex_primitives):
            return np.empty((1, 0, 3), np.float32), np.empty((0, 3), np.float32)
        places = np.linspace(0, len(bodies) - 1, min(len(bodies), _MOST_FLEX_KNOTS))
        vertices = np.array([flexes.vertices_between(bodies, place) for place in places], np.float32)
        return vertices, flexes.normals(vertices[len(vertices) // 2]).astype(np.float32)


@kernel(_nrt=False)
def _pose_parts(bodies: Array, part_bodies: Array, part_radii: Array, frames: Array, knot_counts: Array) -> None:
    for part in range(len(frames)):
        knot_counts[part] = place_knots(bodies, part_bodies[part], part_radii[part], frames[part])


@kernel(**INNER)
def place_knots(bodies: Array, body: int, radius: float, knots: Array) -> int:
    """Give a part the fewest evenly spaced knots between which its motion is as good as linear, and count them."""
    intervals = len(bodies) - 1
    for knot in range(len(knots)):
        store_frame(
            knots[knot], vector_at(bodies[knot, body], POSITION), quaternion_at(bodies[knot, body], ORIENTATION)
        )
    if not _strays(knots, 0, intervals, radius):
        return 1
    stride = intervals
    while stride > 1 and (intervals % stride != 0 or _strays(knots, stride, stride, radius)):
        stride -= 1
    for knot in range(1, intervals // stride + 1):
        for row in range(4):
            store(knots[knot, row], 0, row_at(knots[knot * stride], row))
    return intervals // stride + 1


@kernel(**INNER)
def _strays(knots: Array, reach: int, stride: int, radius: float) -> bool:
    """Whether any knot is far from the blend of every `stride`th knot with the one `reach` after it."""
    for knot in range(1, len(knots)):
        before = (knot - 1) // stride * stride
        start, end, actual = frame_of(knots[before]), frame_of(knots[before + reach]), frame_of(knots[knot])
        for row in range(4):
            error = norm(subtract(lerp(start[row], end[row], (knot - before) / stride), actual[row]))
            if error * (radius if row < 3 else 1.0) > _MOTION_TOLERANCE:
                return True
    return False
