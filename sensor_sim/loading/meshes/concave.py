"""Collisions with a concave mesh. MuJoCo would fill it in, doorways and all.

`convex_pieces` is exact, and refuses a mesh that is too detailed. Fixed scenery calls one of two that take the same
arguments and simplify such a mesh: `scenery_pieces` for furniture, and `building_pieces` for what is driven on.
What moves calls `loose_pieces`.
"""

import logging
from collections.abc import Callable

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.coarse import coarsened
from sensor_sim.loading.meshes.rough_pieces import TOLERANCE, rough_pieces, tolerance_for

_log = logging.getLogger(__name__)

SKIN = 0.005  # m behind each face
MOST_PIECES = 20_000
_MOST_LOOSE_PIECES = 2000  # Each has contacts of its own.
FEW_PIECES = 100  # of one mesh among the many of a world
LARGE_FACE = 0.1  # m²
_NEARLY_CONVEX = 0.99  # of its hull's volume
_COARSEST = 0.1  # m
_FLATNESS = 1e-5  # m
_ROUNDING = 1e-4  # m by which a file's digits may dent a solid, and less for one smaller than a metre


def convex_pieces(triangles: Array, covered: Array | None = None) -> list[Array]:
    """Sets of points whose hulls together have the mesh's surface.

    A convex solid stays whole. Any other surface becomes a thin slab behind each flat, convex patch of it.
    `covered` marks the triangles that need no piece, because something else collides in their place.
    """
    if (pieces := exact_pieces(triangles, covered, MOST_PIECES)) is None:
        raise _too_detailed(triangles)
    return pieces


def scenery_pieces(triangles: Array, covered: Array | None = None) -> list[Array]:
    """The pieces of `convex_pieces` if they are few, or else fewer that stand at most 2 cm proud of the mesh."""
    needed, others = _apart(triangles, covered)
    fewest, make_exact = _plan_pieces(triangles, covered)
    can_be_rough = tolerance_for(needed) <= TOLERANCE  # A building is better exact than coarse.
    # Making thousands of exact pieces, only to count them, takes longer than simplifying does.
    is_tried = can_be_rough and FEW_PIECES < fewest <= MOST_PIECES
    if is_tried and (rough := rough_pieces(needed, others, TOLERANCE, SKIN, fewest // 2)):
        return rough
    if (exact := make_exact(MOST_PIECES)) is None:
        return _simplified_pieces(needed, others, TOLERANCE)
    if len(exact) <= FEW_PIECES or not can_be_rough or (is_tried and len(exact) == fewest):
        return exact
    return rough_pieces(needed, others, TOLERANCE, SKIN, len(exact) // 2) or exact


def building_pieces(triangles: Array, covered: Array | None = None) -> list[Array]:
    """The pieces of `convex_pieces` unless they are too many. Then they are simplified, with a warning."""
    if (exact := exact_pieces(triangles, covered, MOST_PIECES)) is None:
        return _simplified_pieces(*_apart(triangles, covered), 0.0)
    return exact


def loose_pieces(triangles: Array) -> list[Array]:
    """Few enough to move with, and with an error that is in proportion to the mesh's size."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    vertices, faces = np.array(mesh.vertices), np.array(mesh.faces)
    if len(faces) <= _MOST_LOOSE_PIECES:
        return convex_pieces(vertices[faces])
    if mesh.is_volume and mesh.volume > _NEARLY_CONVEX * mesh.convex_hull.volume:
        return [vertices]
    faces = coarsened(vertices, faces, _MOST_LOOSE_PIECES)
    # Coarsening turns a few faces over, and their pieces would stand out of the surface.
    agreement = np.sum(trimesh.triangles.cross(vertices[faces]) * mesh.vertex_normals[faces].sum(axis=1), axis=1)
    return convex_pieces(vertices[np.where(agreement[:, None] < 0, faces[:, ::-1], faces)])


def _apart(triangles: Array, covered: Array | None) -> tuple[Array, Array]:
    """The triangles that need pieces, and the others."""
    return (triangles, triangles[:0]) if covered is None else (triangles[~covered], triangles[covered])


def _simplified_pieces(triangles: Array, others: Array, silent_up_to: float) -> list[Array]:
    """Pieces that hold the surface, with a warning if they may stand further from it than `silent_up_to` [m]."""
    exact: list[Array] = []
    rest = triangles
    if tolerance_for(triangles) > TOLERANCE:  # A building's walls and floors stay exact, and leave less to sample.
        is_large = trimesh.triangles.area(triangles) > LARGE_FACE
        if is_large.any() and not is_large.all():
            exact = exact_pieces(triangles[is_large], None, MOST_PIECES // 2) or []
            rest = triangles[~is_large] if exact else triangles
    tolerance = tolerance_for(rest)
    while tolerance <= _COARSEST:
        if (pieces := rough_pieces(rest, others, tolerance, SKIN, MOST_PIECES - len(exact))) is not None:
            if tolerance > silent_up_to:
                _log.warning(
                    "%d triangles are simplified for collisions, which reach up to %.1f cm outside them",
                    len(triangles),
                    100 * tolerance,
                )
            return exact + pieces
        tolerance *= 2
    raise _too_detailed(triangles)


def _too_detailed(triangles: Array) -> ConfigError:
    return ConfigError(
        f"a mesh of {len(triangles)} triangles makes more than {MOST_PIECES} convex pieces to collide with: "
        "give a simpler one for collisions (for a world, as world.mesh.collision_file)"
    )


def exact_pieces(triangles: Array, covered: Array | None, most: int) -> list[Array] | None:
    """Those of `convex_pieces`, or None if they are more than `most`."""
    return _plan_pieces(triangles, covered)[1](most)


def _plan_pieces(triangles: Array, covered: Array | None) -> tuple[int, Callable[[int], list[Array] | None]]:
    """The fewest exact pieces that there can be, and a function, to be called once, that makes up to so many."""
    if covered is not None and covered.all():
        return 0, lambda _: []
    # trimesh hashes the whole mesh at each look at one of its properties, so no loop below looks at one.
    mesh, shell_of = _with_shells_apart(triangles)
    vertices, faces, normals, areas = map(np.array, (mesh.vertices, mesh.faces, mesh.face_normals, mesh.area_faces))
    is_needed = np.ones(len(faces), bool) if covered is None else ~covered
    is_single = is_needed & trimesh.triangles.nondegenerate(triangles, height=_FLATNESS)
    pieces = []
    for solid in _convex_solids(mesh, shell_of):
        is_single[solid] = False
        if is_needed[solid].any():
            pieces.append(vertices[np.unique(faces[solid])])

    flats = [flat for flat in mesh.facets if is_single[flat].all()]
    fewest = len(pieces) + np.count_nonzero(is_single) - sum(len(flat) - 1 for flat in flats)

    def make(most: int) -> list[Array] | None:
        count = fewest
        for flat in flats:
            if count > most:
                break
            normal = normals[flat[areas[flat].argmax()]]
            outline = _convex_outline(vertices[np.unique(faces[flat])], normal, areas[flat].sum())
            if outline is None:
                count += len(flat) - 1
            else:
                pieces.append(np.concatenate([outline, outline - SKIN * normal]))
                is_single[flat] = False
        if count > most:
            return None
        corners = triangles[is_single]
        return pieces + list(np.concatenate([corners, corners - SKIN * normals[is_single, None]], axis=1))

    return int(fewest), make


def _with_shells_apart(triangles: Array) -> tuple[trimesh.Trimesh, Array]:
    """The mesh, and each face's shell. Shells share no vertex, so that one is still closed where another touches it."""
    welded = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    shell_of = trimesh.graph.connected_component_labels(welded.face_adjacency, node_count=len(triangles))
    count = len(welded.vertices)
    kept, faces = np.unique(shell_of[:, None].astype(np.int64) * count + welded.faces, return_inverse=True)
    return trimesh.Trimesh(welded.vertices[kept % count], faces.reshape(-1, 3), process=False), shell_of


def _convex_solids(mesh: trimesh.Trimesh, shell_of: Array) -> list[Array]:
    """The faces of each shell that is closed, faces outwards and has no inward crease."""
    pairs, triangles = mesh.face_adjacency, np.array(mesh.triangles)
    if not len(pairs):
        return []
    order, counts = shell_of.argsort(kind="stable"), np.bincount(shell_of)
    starts = counts.cumsum() - counts
    low, high = np.minimum.reduceat(triangles[order], starts), np.maximum.reduceat(triangles[order], starts)
    sizes = np.linalg.norm(high.max(axis=1) - low.min(axis=1), axis=1)

    # Two neighbours that face the same way run along their common edge in opposite directions.
    start, end = mesh.face_adjacency_edges.T[:, :, None, None]
    corners = np.array(mesh.faces)[pairs]
    runs_forwards = ((corners == start) & (np.roll(corners, -1, axis=2) == end)).any(axis=2)
    is_ridge = runs_forwards[:, 0] != runs_forwards[:, 1]
    slack = np.maximum(_FLATNESS * sizes, _ROUNDING * sizes.clip(max=1))
    is_ridge &= mesh.face_adjacency_projections < slack[shell_of[pairs[:, 0]]]
    ridges = np.bincount(shell_of[pairs[is_ridge, 0]], minlength=len(counts))

    inside = triangles[order[starts], 0][shell_of]
    volumes = np.bincount(shell_of, np.linalg.det(triangles - inside[:, None]))
    is_solid = (2 * ridges == 3 * counts) & (volumes > (_FLATNESS * sizes) ** 3)
    return [order[start : start + count] for start, count in zip(starts[is_solid], counts[is_solid], strict=True)]


def _convex_outline(points: Array, normal: Array, area: float) -> Array | None:
    """The corners of a patch with these points and this area, if it is flat and convex."""
    local = (points - points[0]) @ np.linalg.svd(normal[None])[2].T  # the first axis is the normal
    if np.ptp(local[:, 0]) >= _FLATNESS:
        return None
    hull = ConvexHull(local[:, 1:])
    return points[hull.vertices] if hull.volume < area * (1 + 1e-4) else None
