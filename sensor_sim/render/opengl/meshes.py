"""A model's surfaces as pyrender's meshes."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyrender

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.scene import Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.tessellation import PLANE, Mesh
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.frames import matrix_of
from sensor_sim.render.materials import CUBE, NO_TEXTURE
from sensor_sim.render.textures import texture_images
from sensor_sim.render.unwrapping import tiled_surface, unwrap

GAMMA = 2.2  # of pyrender's output
_LOOK = ["color", "opacity", "emission", "metallic", "roughness", "specular"]
_NO_IMAGE = (-1, 0)

_Patch = tuple[Array, Array, Array]
"""The positions, normals and texture coordinates of triangles' corners."""


class Meshes:
    def __init__(self, blueprint: Blueprint, geometry: SceneGeometry, materials: Array) -> None:
        self._blueprint, self._geometry, self._materials = blueprint, geometry, materials
        self._looks: dict[Any, Any] = {}
        self._textures: dict[tuple[int, int], Any] = {}

    def of_part(self, part: Part) -> Any:
        """One mesh, in the part's frame."""
        whole_copies = {copy.geom: copy.rows for copy in part.copies if not len(copy.left_out)}
        meshes = {geom: tiled_surface(self._blueprint, geom) for geom in part.geoms if geom not in whole_copies}
        for geom in np.unique(self._geometry.geoms_of(part.left_out)).tolist():
            mesh, kept = meshes[geom], ~np.isin(self._geometry.primitives_of([geom]), part.left_out)
            texcoords = None if mesh.texcoords is None else mesh.texcoords[kept]
            meshes[geom] = mesh._replace(faces=mesh.faces[kept], normals=mesh.normals[kept], texcoords=texcoords)
        alike = collections.defaultdict(list)
        for geom, rows in whole_copies.items():
            alike[rows, self._materials[geom].tobytes()].append(geom)
        return _mesh_of([*self._merged(meshes), *itertools.chain.from_iterable(map(self._instanced, alike.values()))])

    def of_flexes(self, geoms: list[int], bodies: Array) -> Any:
        """One mesh, in the world."""
        flexes = self._geometry.flexes
        vertices = flexes.vertices(bodies)
        normals = flexes.normals(vertices)
        meshes = {geom: flexes.meshes[geom - len(self._blueprint.geoms)] for geom in geoms}
        posed = {geom: mesh._replace(vertices=vertices, normals=normals[mesh.faces]) for geom, mesh in meshes.items()}
        return _mesh_of(self._merged(posed))

    def _merged(self, meshes: dict[int, Mesh]) -> list[Any]:
        """A primitive for each look, since pyrender spends a millisecond on every one."""
        by_look = collections.defaultdict(list)
        for geom, mesh in meshes.items():
            for image, patch in self._patches(geom, mesh, self._geometry.shapes["frame"][geom]):
                by_look[self._look(self._materials[geom], image)].append(patch)
        return [_primitive(patches, look) for look, patches in by_look.items()]

    def _instanced(self, copies: list[int]) -> list[Any]:
        """The primitives that draw copies of one mesh and one material, with its triangles stored once."""
        by_look, geom = collections.defaultdict(list), copies[0]
        for image, patch in self._patches(geom, tiled_surface(self._blueprint, geom), np.eye(4, 3)):
            by_look[self._look(self._materials[geom], image)].append(patch)
        poses = np.array([matrix_of(frame) for frame in self._geometry.shapes["frame"][copies]])
        return [_primitive(patches, look, poses) for look, patches in by_look.items()]

    def _patches(self, geom: int, mesh: Mesh, frame: Array) -> Iterator[tuple[tuple[int, int], _Patch]]:
        """A geom's triangles, placed at `frame`, by the texture and the face of it that they show."""
        material, shape, corners = self._materials[geom], self._geometry.shapes[geom], mesh.vertices[mesh.faces]
        faces, coordinates = unwrap(material, shape, mesh)
        corners, normals = corners @ frame[:3] + frame[3], mesh.normals @ frame[:3]
        coordinates = coordinates * (1, -1) + (0, 1)  # OpenGL counts rows from the bottom
        for face in np.unique(faces).tolist():
            image = _NO_IMAGE if material["mapping"] == NO_TEXTURE else (int(material["texture"]), face)
            patch = corners[faces == face], normals[faces == face], coordinates[faces == face]
            yield image, patch
            # pyrender lights only a triangle's front
            if geom >= len(self._blueprint.geoms) or (shape["kind"] != PLANE and material["opacity"] == 1):
                yield image, (patch[0][:, ::-1], -patch[1][:, ::-1], patch[2][:, ::-1])

    def _look(self, material: Any, image: tuple[int, int]) -> Any:
        look = (*np.hstack([material[name] for name in _LOOK]), image)
        if look not in self._looks:
            color, texture = material["color"].clip(0, 1) ** GAMMA, self._texture(image, material["mapping"] == CUBE)
            self._looks[look] = pyrender.MetallicRoughnessMaterial(
                baseColorFactor=[*color, material["opacity"].clip(0, 1)],
                baseColorTexture=texture,
                emissiveFactor=np.sqrt(color * material["emission"].clip(0, 1) ** GAMMA),  # pyrender applies it twice
                emissiveTexture=texture if material["emission"] else None,
                metallicFactor=float(material["metallic"]),
                roughnessFactor=float(material["roughness"].clip(0, 1)) if material["specular"] else 1.0,
                alphaMode="BLEND" if material["opacity"] < 1 else "OPAQUE",
            )
        return self._looks[look]

    def _texture(self, image: tuple[int, int], is_cube: bool) -> Any:
        if image != _NO_IMAGE and image not in self._textures:
            faces = texture_images(self._blueprint, image[0])
            wrap = pyrender.GLTF.CLAMP_TO_EDGE if is_cube else pyrender.GLTF.REPEAT
            pixels, sampler = faces[image[1] % len(faces)], pyrender.Sampler(wrapS=wrap, wrapT=wrap)
            self._textures[image] = pyrender.Texture(source=pixels, source_channels="RGBA", sampler=sampler)
        return self._textures.get(image)


def _primitive(patches: list[_Patch], look: Any, poses: Array | None = None) -> Any:
    positions, normals, coordinates = (np.concatenate(np.concatenate(rows)) for rows in zip(*patches, strict=True))
    return pyrender.Primitive(positions, normals, texcoord_0=coordinates, material=look, poses=poses)


def _mesh_of(primitives: list[Any]) -> Any:
    """The opaque ones are drawn first."""
    return pyrender.Mesh(sorted(primitives, key=lambda primitive: -primitive.material.baseColorFactor[3]))
