"""Fixed visuals that overlap in one plane, such as a road on the ground, set a hair apart.

A ray would meet one or the other by rounding, and the picture would be speckled. The smaller one is moved the way
that it faces. So it is in front, or, back to back like a floor and a ceiling, each is seen from its own side.
"""

import collections
import functools
import itertools
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.meshes.part import bounding_box, fan
from sensor_sim.loading.sdf_world.neighbours import touching_pairs

LAYER = 2e-4  # m; single precision still tells that apart at some hundred metres
_SAME_PLANE = 5e-5  # m
_LEAST_OVERLAP = 2e-3  # m
_LEAST_TRIANGLE, _LEAST_FLAT = 1e-3, 0.05  # m²
_SHEET = 0.6  # of a geom's area; no flat of a closed solid has more than half
_MOST_FLATS, _MOST_TRIANGLES = 16, 128  # of one geom, and of one flat


class Flat(NamedTuple):
    """The largest of a geom's triangles that share a plane."""

    normal: Array
    triangles: Array
    area: float
    box: tuple[Array, Array]
    is_behind: bool = False
    """Whether it is the back of a sheet, which our renderers draw and Gazebo does not."""


def flats_of(triangles: Array) -> list[Flat]:
    spans = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.sqrt(np.einsum("ij,ij->i", spans, spans)) / 2
    large = np.flatnonzero(areas > _LEAST_TRIANGLE)
    if areas[large].sum() < _LEAST_FLAT:
        return []
    large = large[(-areas[large]).argsort(kind="stable")]
    triangles, areas, normals = triangles[large], areas[large], spans[large] / (2 * areas[large, None])
    planes = _plane_numbers(normals, triangles[:, 0])
    totals, flats = np.bincount(planes, areas), []
    for plane in (-totals).argsort(kind="stable")[: min(_MOST_FLATS, np.count_nonzero(totals >= _LEAST_FLAT))]:
        own, area = np.flatnonzero(planes == plane), float(totals[plane])
        few = _few(triangles[own], normals[own[0]], area)
        flats.append(Flat(normals[own[0]], few, area, bounding_box(few)))
    sheets = [flat for flat in flats if flat.area > _SHEET * totals.sum()]
    return flats + [flat._replace(normal=-flat.normal, is_behind=True) for flat in sheets]


def _few(triangles: Array, normal: Array, area: float) -> Array:
    """The first of a plane's triangles, or those of its outline if it is finely divided and convex."""
    if len(triangles) > _MOST_TRIANGLES:
        points = triangles.reshape(-1, 3)
        hull = ConvexHull((points - points[0]) @ np.linalg.svd(normal[None])[2][1:].T)
        if hull.volume < 1.01 * area:
            triangles = fan(points[hull.vertices])
    return triangles[:_MOST_TRIANGLES]


def both_sides(flats: list[Flat]) -> list[Flat]:
    fronts = [flat for flat in flats if not flat.is_behind]
    return fronts + [flat._replace(normal=-flat.normal) for flat in fronts]


@functools.lru_cache(256)
def primitive_flats(kind: str, half_sides: tuple[float, ...]) -> list[Flat]:
    if kind not in ("box", "cylinder", "plane"):
        return []
    unit = _unit_triangles(kind == "cylinder")
    is_kept = {"box": True, "cylinder": np.ptp(unit[..., 2], axis=1) == 0, "plane": unit[..., 2].min(axis=1) > 0}[kind]
    return flats_of(unit[np.broadcast_to(is_kept, len(unit))] * half_sides)


@functools.cache
def _unit_triangles(is_round: bool) -> Array:
    return np.array((trimesh.creation.cylinder(1, 2, 12) if is_round else trimesh.creation.box((2, 2, 2))).triangles)


class _Placed(NamedTuple):
    geom: mujoco.MjsGeom
    body_pose: Array
    pose: Array
    flats: list[Flat]


class Layers:
    def __init__(self) -> None:
        self._placed: list[_Placed] = []

    def add(self, geom: mujoco.MjsGeom, body_pose: Array, pose: Array, flats: list[Flat]) -> None:
        """A fixed visual geom. Both poses are in the world, and `flats` are in the frame at the second."""
        if flats:
            self._placed.append(_Placed(geom, body_pose, pose, flats))

    def set_apart(self) -> None:
        if len({each.geom.material for each in self._placed}) < 2:
            return
        flats = [flat for each in self._placed for flat in each.flats]
        owners = np.repeat(np.arange(len(self._placed)), [len(each.flats) for each in self._placed])
        poses = np.array([each.pose for each in self._placed])[owners]
        turns, places = rotation_matrices(poses[:, 3:]), poses[:, :3]
        low, high = (np.array([flat.box[end] for flat in flats]) for end in range(2))
        normals, points, centres = (
            np.einsum("nij,nj->ni", turns, each)
            for each in ([flat.normal for flat in flats], [flat.triangles[0, 0] for flat in flats], (low + high) / 2)
        )
        reach = np.einsum("nij,nj->ni", np.abs(turns), (high - low) / 2)
        reach = np.maximum(reach - _LEAST_OVERLAP / 2, _SAME_PLANE)
        # Each plane is moved to a place of its own, where its flats can touch only each other.
        centres += places
        centres += (_plane_numbers(normals, points + places) * (np.ptp(centres) + 2 * reach.max() + 1))[:, None]
        pairs = touching_pairs(centres - reach, centres + reach)
        # Where two surfaces look the same, it matters little which is met.
        materials = np.unique([each.geom.material for each in self._placed], return_inverse=True)[1][owners]
        pairs = pairs[materials[pairs[:, 0]] != materials[pairs[:, 1]]]
        # A box as thick as the one that it lies in can show only one side, and that should be its top.
        largest_first = np.lexsort((-normals[:, 2].round(3), [-round(flat.area, 6) for flat in flats]))
        ranks = np.sort(largest_first.argsort()[pairs], axis=1)

        shifts: dict[int, Array] = collections.defaultdict(lambda: np.zeros(3))

        def clash(back: int, front: int, normal: Array) -> bool:
            if abs((shifts[owners[front]] - shifts[owners[back]]) @ normal) > LAYER / 2:
                return False
            first, second = (flats[index].triangles @ turns[index].T + places[index] for index in (back, front))
            return _overlap(first, second, normal)

        for front, own in itertools.groupby(largest_first[ranks[np.lexsort(ranks.T)]], lambda pair: pair[1]):
            backs = [back for back, _ in own if not flats[back].is_behind]
            normal = -normals[front] if flats[front].is_behind else normals[front]
            # A move off one may bring it level with another that it had passed.
            while any(clash(back, front, normal) for back in backs):
                shifts[owners[front]] += LAYER * normal
        for owner, shift in shifts.items():
            geom, body_pose, _, _ = self._placed[owner]
            geom.pos = geom.pos + shift @ rotation_matrices(body_pose[3:])


def _plane_numbers(normals: Array, points: Array) -> Array:
    """The same number for those that lie in one plane and face the same way."""
    directions = (normals * 1e3).round().astype(np.int64) @ (1, 2001, 2001**2)
    offsets = np.einsum("ij,ij->i", normals, points)
    order = np.lexsort((offsets, directions))
    is_next = (np.diff(directions[order]) != 0) | (np.diff(offsets[order]) > _SAME_PLANE)
    return np.concatenate([[0], is_next.cumsum()])[order.argsort()]


def _overlap(first: Array, second: Array, normal: Array) -> bool:
    """Whether, in their plane, two of the triangles are kept apart by no edge of either."""
    is_apart = []
    for own, others in ((first, second), (second, first)):
        edges = np.roll(own, -1, axis=1) - own
        across = np.cross(edges, normal)
        across *= np.sign(np.einsum("nex,nex->ne", across, own - np.roll(own, 1, axis=1)))[..., None]  # outwards
        across /= np.linalg.norm(across, axis=2, keepdims=True)
        nearest = np.minimum.reduce([across @ corners.T for corners in others.swapaxes(0, 1)])
        is_apart.append((nearest - np.einsum("nex,nex->ne", across, own)[..., None] > -_LEAST_OVERLAP).any(axis=1))
    return not (is_apart[0] | is_apart[1].T).all()
