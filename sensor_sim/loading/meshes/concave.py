"""Collisions with a concave mesh that never moves. MuJoCo would fill it in, doorways and all."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array

SKIN = 0.005  # m behind each face
_MOST_PIECES = 20_000
_FLATNESS = 1e-5  # m
_ROUNDING = 1e-4  # m by which a file's digits may dent a solid, and less for one smaller than a metre


def convex_pieces(triangles: Array, covered: Array | None = None) -> list[Array]:
    """Sets of points whose hulls together have the mesh's surface.

    A convex solid stays whole. Any other surface becomes a thin slab behind each flat, convex patch of it.
    `covered` marks the triangles that need no piece, because something else collides in their place.
    """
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
    for flat in flats:
        if fewest > _MOST_PIECES:
            break
        normal = normals[flat[areas[flat].argmax()]]
        outline = _convex_outline(vertices[np.unique(faces[flat])], normal, areas[flat].sum())
        if outline is None:
            fewest += len(flat) - 1
        else:
            pieces.append(np.concatenate([outline, outline - SKIN * normal]))
            is_single[flat] = False
    if fewest > _MOST_PIECES:
        raise ConfigError(
            f"a mesh of {len(triangles)} triangles makes more than {_MOST_PIECES} convex pieces to collide with: "
            "give a simpler one for collisions (for a world, as world.mesh.collision_file)"
        )
    corners = triangles[is_single]
    return pieces + list(np.concatenate([corners, corners - SKIN * normals[is_single, None]], axis=1))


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
    shells = trimesh.grouping.group(shell_of)
    shells.sort(key=lambda shell: shell_of[shell[0]])
    sizes = np.array([np.linalg.norm(np.ptp(triangles[shell], axis=(0, 1))) for shell in shells])

    # Two neighbours that face the same way run along their common edge in opposite directions.
    start, end = mesh.face_adjacency_edges.T[:, :, None, None]
    corners = np.array(mesh.faces)[pairs]
    runs_forwards = ((corners == start) & (np.roll(corners, -1, axis=2) == end)).any(axis=2)
    is_ridge = runs_forwards[:, 0] != runs_forwards[:, 1]
    slack = np.maximum(_FLATNESS * sizes, _ROUNDING * sizes.clip(max=1))
    is_ridge &= mesh.face_adjacency_projections < slack[shell_of[pairs[:, 0]]]
    ridges = np.bincount(shell_of[pairs[is_ridge, 0]], minlength=len(shells))

    inside = triangles[[shell[0] for shell in shells], 0][shell_of]
    volumes = np.bincount(shell_of, np.linalg.det(triangles - inside[:, None]))
    is_solid = (2 * ridges == 3 * np.bincount(shell_of)) & (volumes > (_FLATNESS * sizes) ** 3)
    return [shell for shell, keep in zip(shells, is_solid, strict=True) if keep]


def _convex_outline(points: Array, normal: Array, area: float) -> Array | None:
    """The corners of a patch with these points and this area, if it is flat and convex."""
    local = (points - points[0]) @ np.linalg.svd(normal[None])[2].T  # the first axis is the normal
    if np.ptp(local[:, 0]) >= _FLATNESS:
        return None
    hull = ConvexHull(local[:, 1:])
    return points[hull.vertices] if hull.volume < area * (1 + 1e-4) else None
