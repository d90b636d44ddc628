"""The surfaces of deformable flexes, whose vertices follow from the poses of bodies."""

import numpy as np

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.geometry.tessellation import Mesh, vertex_normals
from sensor_sim.model.blueprint import Blueprint


class FlexSurfaces:
    """The triangles of every cloth and solid; a cable has none. Faces index the vertices of all flexes together."""

    def __init__(self, blueprint: Blueprint) -> None:
        # A flex's vertices and normals are left empty, since they move.
        self.meshes = [
            Mesh(np.empty((0, 3)), faces, np.zeros((len(faces), 3, 3), np.float32), texcoords)
            for faces, texcoords in zip(blueprint.flexes.faces, blueprint.flexes.texcoords, strict=True)
        ]
        self._faces = np.vstack([np.empty((0, 3), np.int32), *(mesh.faces for mesh in self.meshes)])
        self._skinning = blueprint.flexes.skinning

    def vertices(self, bodies: Array) -> Array:
        """The (vertices, 3) world positions for (bodies, 7 or more) poses."""
        frames = np.concatenate([rotation_matrices(bodies[:, 3:7]), bodies[:, :3, None]], axis=2)
        return self._skinning @ frames.transpose(0, 2, 1).reshape(-1, 3)

    def vertices_between(self, knots: Array, place: float) -> Array:
        """The same at a fractional index into (knots, bodies, 7 or more) poses."""
        before, fraction = int(place), place % 1
        start = self.vertices(knots[before])
        return start + fraction * (self.vertices(knots[before + 1]) - start) if fraction else start

    def normals(self, vertices: Array) -> Array:
        """The smooth normal at each of those vertices."""
        return vertex_normals(vertices, self._faces)
