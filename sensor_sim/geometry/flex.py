"""The surfaces of deformable flexes, whose vertices follow from the poses of bodies."""

import mujoco
import numpy as np
from scipy import sparse

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.geometry.tessellation import Mesh, vertex_normals


class FlexSurfaces:
    """The triangles of every cloth and solid; a cable has none. Faces index the vertices of all flexes together."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.meshes = [_surface(model, flex) for flex in range(model.nflex)]
        self._faces = np.vstack([np.empty((0, 3), np.int32), *(mesh.faces for mesh in self.meshes)])
        self._skinning = _skinning(model)

    def vertices(self, bodies: Array) -> Array:
        """The (vertices, 3) world positions for (bodies, 7 or more) poses."""
        frames = np.concatenate([rotation_matrices(bodies[:, 3:7]), bodies[:, :3, None]], axis=2)
        return self._skinning @ frames.transpose(0, 2, 1).reshape(-1, 3)

    def vertices_between(self, keys: Array, place: float) -> Array:
        """The same at a fractional index into (keys, bodies, 7 or more) poses."""
        before, fraction = int(place), place % 1
        start = self.vertices(keys[before])
        return start + fraction * (self.vertices(keys[before + 1]) - start) if fraction else start

    def normals(self, vertices: Array) -> Array:
        """The smooth normal at each of those vertices."""
        return vertex_normals(vertices, self._faces)


def _surface(model: mujoco.MjModel, flex: int) -> Mesh:
    """A flex's faces and texture coordinates; its vertices and normals are left empty, since they move."""
    texcoord_start = model.flex_texcoordadr[flex]
    if model.flex_dim[flex] == 2:
        corners = slice(model.flex_elemdataadr[flex], model.flex_elemdataadr[flex] + 3 * model.flex_elemnum[flex])
        faces, texcoord_ids = model.flex_elem[corners], model.flex_elemtexcoord[corners]
    else:
        count = model.flex_shellnum[flex] if model.flex_dim[flex] == 3 else 0
        faces = texcoord_ids = model.flex_shell[model.flex_shelldataadr[flex] :][: 3 * count]
    texcoords = model.flex_texcoord[texcoord_start + texcoord_ids.reshape(-1, 3)] if texcoord_start >= 0 else None
    faces = faces.reshape(-1, 3) + model.flex_vertadr[flex]
    return Mesh(np.empty((0, 3)), faces, np.zeros((len(faces), 3, 3), np.float32), texcoords)


def _skinning(model: mujoco.MjModel) -> sparse.csr_array:
    """Each vertex as a weighted sum of the bodies' three axes and origins: (vertices, 4 * bodies)."""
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
