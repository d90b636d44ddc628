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

MOST_KEYS = 129  # Embree's limit
_MOST_FLEX_KEYS = 9
_MOTION_TOLERANCE = 5e-5  # m: how far a surface may stray where keys are left out


class RayScene:
    """Pose it on one thread; any number may then cast rays at the result, until it is posed again."""

    def __init__(self, geometry: SceneGeometry, hidden: Hidden = NOTHING_HIDDEN, engine: Engine | None = None) -> None:
        self._geometry = geometry
        self._engine = (EmbreeEngine if (engine or geometry.engine) == "embree" else NumbaEngine)(geometry, hidden)

    def pose(self, bodies: Array) -> Scene:
        """The scene for (keys, bodies, 7 or more) poses, evenly spaced in time; a single key is an instant.

        Smooth motion is stored in fewer keys, most easily if there are 2**n + 1.
        """
        if not 1 <= len(bodies) <= MOST_KEYS:
            raise ValueError(f"a scene takes 1 to {MOST_KEYS} keys, not {len(bodies)}")
        geometry = self._geometry
        frames = np.empty((len(geometry.part_bodies), len(bodies), 4, 3), np.float32)
        key_counts = np.empty(len(frames), np.int32)
        _key_frames(np.ascontiguousarray(bodies), geometry.part_bodies, geometry.part_radii, frames, key_counts)
        flex_vertices, flex_normals = self.flex_keys(bodies)
        tables = geometry.primitives, geometry.vertices, geometry.normals, geometry.texcoords, geometry.shapes
        engine = self._engine.update(frames, key_counts, flex_vertices)
        return Scene(*tables, frames, key_counts, flex_vertices, flex_normals, engine)

    def flex_keys(self, bodies: Array) -> tuple[Array, Array]:
        """`Scene.flex_vertices` and `Scene.flex_normals`."""
        flexes = self._geometry.flexes
        if not len(self._geometry.flex_primitives):
            return np.empty((1, 0, 3), np.float32), np.empty((0, 3), np.float32)
        places = np.linspace(0, len(bodies) - 1, min(len(bodies), _MOST_FLEX_KEYS))
        vertices = np.array([flexes.vertices_between(bodies, place) for place in places], np.float32)
        return vertices, flexes.normals(vertices[len(vertices) // 2]).astype(np.float32)


@kernel(_nrt=False)
def _key_frames(bodies: Array, part_bodies: Array, part_radii: Array, frames: Array, key_counts: Array) -> None:
    for part in range(len(frames)):
        key_counts[part] = key_part(bodies, part_bodies[part], part_radii[part], frames[part])


@kernel(**INNER)
def key_part(bodies: Array, body: int, radius: float, keys: Array) -> int:
    """Give a part the fewest evenly spaced keys between which its motion is as good as linear, and count them."""
    intervals = len(bodies) - 1
    for key in range(len(keys)):
        store_frame(keys[key], vector_at(bodies[key, body], POSITION), quaternion_at(bodies[key, body], ORIENTATION))
    if not _strays(keys, 0, intervals, radius):
        return 1
    stride = intervals
    while stride > 1 and (intervals % stride != 0 or _strays(keys, stride, stride, radius)):
        stride -= 1
    for key in range(1, intervals // stride + 1):
        for row in range(4):
            store(keys[key, row], 0, row_at(keys[key * stride], row))
    return intervals // stride + 1


@kernel(**INNER)
def _strays(keys: Array, reach: int, stride: int, radius: float) -> bool:
    """Whether any key is far from the blend of every `stride`th key with the one `reach` after it."""
    for key in range(1, len(keys)):
        before = (key - 1) // stride * stride
        start, end, actual = frame_of(keys[before]), frame_of(keys[before + reach]), frame_of(keys[key])
        for row in range(4):
            error = norm(subtract(lerp(start[row], end[row], (key - before) / stride), actual[row]))
            if error * (radius if row < 3 else 1.0) > _MOTION_TOLERANCE:
                return True
    return False
