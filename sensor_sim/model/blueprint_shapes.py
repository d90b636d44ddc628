"""The shapes of a blueprint: rigid geoms, the meshes and height fields that they refer to, and deformable flexes."""

import dataclasses
import enum
from typing import Any

import mujoco
import numpy as np
from scipy import sparse

from sensor_sim.compute.arrays import Ids, Mask, Points, Poses
from sensor_sim.model.blueprint_arrays import (
    Colors,
    Numbers,
    Rotations,
    Rows,
    Triples,
    copied,
    copied_ids,
    copied_poses,
    read_names,
    viewed,
)

_LAST_VISUAL_GROUP = 2
_UNSET_COLOR = (0.5, 0.5, 0.5, 1.0)


class GeomKind(enum.IntEnum):
    """What shape a geom has."""

    PLANE = mujoco.mjtGeom.mjGEOM_PLANE.value
    HEIGHT_FIELD = mujoco.mjtGeom.mjGEOM_HFIELD.value
    SPHERE = mujoco.mjtGeom.mjGEOM_SPHERE.value
    CAPSULE = mujoco.mjtGeom.mjGEOM_CAPSULE.value
    ELLIPSOID = mujoco.mjtGeom.mjGEOM_ELLIPSOID.value
    CYLINDER = mujoco.mjtGeom.mjGEOM_CYLINDER.value
    BOX = mujoco.mjtGeom.mjGEOM_BOX.value
    MESH = mujoco.mjtGeom.mjGEOM_MESH.value


@dataclasses.dataclass(frozen=True, eq=False)
class Geoms:
    """A row for each geom, which is one rigid shape on a body."""

    kind: Ids
    """Of `GeomKind`. A shape given by a distance field counts as the mesh that MuJoCo makes of it."""
    body: Ids
    pose: Poses
    """In its body's frame."""
    rest_positions: Points
    """In the world [m]."""
    rest_rotations: Rotations
    """From its frame to the world."""
    size: Points
    """Half of it along x, y and z [m]. A capsule's z leaves out its caps. A plane is endless along an axis with 0, and
    its z is the spacing of its grid."""
    box_centre: Points
    """Of the box around it, in its own frame [m]."""
    box_half_size: Points
    radius: Numbers
    """Of the ball about its origin that holds it [m]; 0 for a plane."""
    asset: Ids
    """Its place in `Blueprint.meshes` or `Blueprint.height_fields`, or -1."""
    material: Ids
    """Its row of `Blueprint.materials`, or -1."""
    color: Colors
    """With opacity. It is its material's, unless it has one of its own."""
    friction: Numbers
    """The coefficient of sliding friction."""
    is_seen: Mask
    """Whether cameras and LiDARs see it: it is a visual that is not invisible, or collides on a body with no visual."""
    collides: Mask
    casts_shadow: Mask
    names: tuple[str, ...]
    """Empty where the model gives none."""

    def __len__(self) -> int:
        return len(self.kind)


@dataclasses.dataclass(frozen=True, eq=False)
class MeshAsset:
    """Triangles that any number of geoms place. A corner has separate indices of its vertex, normal and texture."""

    vertices: Rows
    faces: Triples
    normals: Rows
    face_normals: Triples
    texcoords: Rows | None
    face_texcoords: Triples


@dataclasses.dataclass(frozen=True, eq=False)
class HeightField:
    elevations: Rows
    """From 0 to 1, with rows along y and columns along x."""
    half_x: float
    half_y: float
    height: float
    """Of an elevation of 1 [m]."""
    base: float
    """How far it reaches below an elevation of 0 [m]."""


@dataclasses.dataclass(frozen=True, eq=False)
class Flexes:
    """A row for each deformable cable, cloth or solid. Where geoms and flexes share a numbering, flexes come last."""

    faces: tuple[Triples, ...]
    """Its surface, by indices into the vertices of all flexes together. A cable has none."""
    texcoords: tuple[Any, ...]
    """(faces, 3, 2), or None."""
    skinning: sparse.csr_array
    """(vertices, 4 * bodies): each vertex as a weighted sum of the bodies' three axes and origins."""
    material: Ids
    color: Colors
    is_seen: Mask
    collides: Mask
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)


def distances_to_shape(kind: int, size: Any, frame: Any, starts: Points, directions: Points) -> Numbers:
    """How far each ray goes to a primitive shape, or -1. The (4, 3) `frame` has its three axes and its origin."""
    is_round_bar = kind in (GeomKind.CAPSULE, GeomKind.CYLINDER)
    placed = frame[3], frame[:3].T.ravel(), size[[0, 2, 2] if is_round_bar else [0, 1, 2]]
    return np.array([mujoco.mju_rayGeom(*placed, *ray, kind) for ray in zip(starts, directions, strict=True)])


def read_geoms(model: mujoco.MjModel, rest: mujoco.MjData) -> Geoms:
    kind = np.where(model.geom_type == mujoco.mjtGeom.mjGEOM_SDF.value, GeomKind.MESH, model.geom_type)
    size = model.geom_size.copy()
    is_sphere, is_round_bar = kind == GeomKind.SPHERE, np.isin(kind, (GeomKind.CAPSULE, GeomKind.CYLINDER))
    size[is_sphere], size[is_round_bar] = size[is_sphere][:, [0, 0, 0]], size[is_round_bar][:, [0, 0, 1]]
    color = _colors(model, model.geom_rgba, model.geom_matid)
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    collides[model.pair_geom1] = collides[model.pair_geom2] = True
    is_visual = model.geom_group <= _LAST_VISUAL_GROUP
    body_has_visual = np.isin(model.geom_bodyid, model.geom_bodyid[is_visual])
    return Geoms(
        kind=copied_ids(kind),
        body=copied_ids(model.geom_bodyid),
        pose=copied_poses(model.geom_pos, model.geom_quat),
        rest_positions=copied(rest.geom_xpos),
        rest_rotations=copied(rest.geom_xmat.reshape(-1, 3, 3)),
        size=viewed(size),
        box_centre=copied(model.geom_aabb[:, :3]),
        box_half_size=copied(model.geom_aabb[:, 3:]),
        radius=copied(model.geom_rbound),
        asset=copied_ids(np.where(np.isin(kind, (GeomKind.MESH, GeomKind.HEIGHT_FIELD)), model.geom_dataid, -1)),
        material=copied_ids(model.geom_matid),
        color=color,
        friction=copied(model.geom_friction[:, 0]),
        is_seen=copied((is_visual & (color[:, 3] > 0)) | (collides & ~body_has_visual)),
        collides=viewed(collides),
        casts_shadow=copied(model.geom_castshadow, bool),
        names=read_names(model, model.name_geomadr),
    )


def read_mesh(model: mujoco.MjModel, mesh: int) -> MeshAsset:
    def part(values: Any, starts: Any, counts: Any) -> Any:
        return viewed(values[starts[mesh] : starts[mesh] + counts[mesh]])

    faces = model.mesh_faceadr, model.mesh_facenum
    texcoords = part(model.mesh_texcoord, model.mesh_texcoordadr, model.mesh_texcoordnum)
    return MeshAsset(
        vertices=part(model.mesh_vert, model.mesh_vertadr, model.mesh_vertnum),
        faces=part(model.mesh_face, *faces),
        normals=part(model.mesh_normal, model.mesh_normaladr, model.mesh_normalnum),
        face_normals=part(model.mesh_facenormal, *faces),
        texcoords=texcoords if model.mesh_texcoordadr[mesh] >= 0 else None,
        face_texcoords=part(model.mesh_facetexcoord, *faces),
    )


def read_height_field(model: mujoco.MjModel, field: int) -> HeightField:
    rows, columns, start = model.hfield_nrow[field], model.hfield_ncol[field], model.hfield_adr[field]
    elevations = model.hfield_data[start : start + rows * columns].reshape(rows, columns)
    return HeightField(viewed(elevations), *model.hfield_size[field])


def read_flexes(model: mujoco.MjModel) -> Flexes:
    surfaces = [_flex_surface(model, flex) for flex in range(model.nflex)]
    material = model.flex_matid[model.flex_elemadr]  # that of its first element
    color = _colors(model, model.flex_rgba, material)
    return Flexes(
        faces=tuple(faces for faces, _ in surfaces),
        texcoords=tuple(texcoords for _, texcoords in surfaces),
        skinning=_skinning(model),
        material=copied_ids(material),
        color=color,
        is_seen=copied((model.flex_group <= _LAST_VISUAL_GROUP) & (color[:, 3] > 0)),
        collides=copied((model.flex_contype | model.flex_conaffinity) != 0),
        names=read_names(model, model.name_flexadr),
    )


def _colors(model: mujoco.MjModel, own_colors: Any, materials: Any) -> Any:
    colors, inherits = own_colors.copy(), (materials >= 0) & (own_colors == _UNSET_COLOR).all(axis=1)
    colors[inherits] = model.mat_rgba[materials[inherits]]
    return viewed(colors)


def _flex_surface(model: mujoco.MjModel, flex: int) -> tuple[Triples, Any]:
    if model.flex_dim[flex] == 2:
        corners = slice(model.flex_elemdataadr[flex], model.flex_elemdataadr[flex] + 3 * model.flex_elemnum[flex])
        faces, texcoord_ids = model.flex_elem[corners], model.flex_elemtexcoord[corners]
    else:
        count = model.flex_shellnum[flex] if model.flex_dim[flex] == 3 else 0
        faces = texcoord_ids = model.flex_shell[model.flex_shelldataadr[flex] :][: 3 * count]
    start = model.flex_texcoordadr[flex]
    texcoords = viewed(model.flex_texcoord[start + texcoord_ids.reshape(-1, 3)]) if start >= 0 else None
    return viewed(faces.reshape(-1, 3) + model.flex_vertadr[flex]), texcoords


def _skinning(model: mujoco.MjModel) -> sparse.csr_array:
    weights = sparse.lil_array((model.nflexvert, 4 * model.nbody))
    is_direct = np.repeat(model.flex_interp == 0, model.flex_vertnum)
    for vertex in np.flatnonzero(is_direct):
        column = 4 * model.flex_vertbodyid[vertex]
        weights[vertex, column : column + 4] = [*model.flex_vert[vertex], 1.0]
    if not is_direct.all():
        # MuJoCo interpolates the others linearly from nodes, so one node's body at a time reveals the weights.
        data, vertices = mujoco.MjData(model), np.flatnonzero(~is_direct)
        for body in np.unique(model.flex_nodebodyid):
            data.xmat[:], data.xpos[:] = 0, 0
            data.xmat[body] = np.eye(3).ravel()
            mujoco.mj_flex(model, data)
            weights[vertices, 4 * body : 4 * body + 3] = data.flexvert_xpos[vertices]
            data.xmat[body], data.xpos[body] = 0, 1
            mujoco.mj_flex(model, data)
            weights[vertices, 4 * body + 3] = data.flexvert_xpos[vertices, 0]
    return weights.tocsr()
