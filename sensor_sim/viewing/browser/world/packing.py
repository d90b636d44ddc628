"""Shapes as one binary glTF file, which is how a browser takes textured meshes."""

import collections
import io
from collections.abc import Sequence

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from sensor_sim.viewing.browser.world.look import Patch, RigidShape, SurfaceFinish

_GAMMA = 2.2  # glTF's colours are linear.
# Shapes of one finish are merged, so that they are drawn at once, unless that would repeat this many triangles.
_MOST_REPEATED_TRIANGLES = 20_000
_MIXERS = np.random.default_rng(0).integers(1 << 63, size=8, dtype=np.uint64) | np.uint64(1)


def pack_shapes(shapes: Sequence[RigidShape]) -> bytes:
    alike, scene = collections.defaultdict(list), trimesh.Scene()
    merged = collections.defaultdict[SurfaceFinish, list[Patch]](list)
    for shape in shapes:
        alike[shape.likeness].append(shape)
    for copies in alike.values():
        for patch in copies[0].patches():
            if (len(copies) - 1) * len(patch.corners) > _MOST_REPEATED_TRIANGLES:
                _add(scene, [patch], [np.r_[np.c_[each.rotation, each.position], [[0, 0, 0, 1]]] for each in copies])
            elif len(patch.corners):
                merged[patch.finish] += [_placed(patch, each) for each in copies]
    for patches in merged.values():
        _add(scene, patches, [np.eye(4)])
    return bytes(scene.export(file_type="glb", include_normals=True))


def _placed(patch: Patch, shape: RigidShape) -> Patch:
    turn = shape.rotation.T
    return patch._replace(corners=patch.corners @ turn + shape.position, normals=patch.normals @ turn)


def _add(scene: trimesh.Scene, patches: Sequence[Patch], places: Sequence[np.ndarray]) -> None:
    """The page works out normals anew, so corners become one vertex only where the surface is smooth."""
    rows = np.concatenate([np.dstack(patch[1:]) for patch in patches], dtype=np.float32).reshape(-1, 8)
    rows = np.nan_to_num(rows) + np.float32(0)  # The sum turns -0 into 0.
    _, kept, faces = np.unique(rows.view(np.uint32) @ _MIXERS, return_index=True, return_inverse=True)
    vertices, normals, texcoords = np.split(rows[kept], [3, 6], axis=1)
    visual = TextureVisuals(texcoords * (1, -1) + (0, 1), _material(patches[0].finish))
    name = str(len(scene.geometry))
    mesh = trimesh.Trimesh(vertices, faces.reshape(-1, 3), vertex_normals=normals, visual=visual, process=False)
    scene.geometry[name] = mesh
    for index, place in enumerate(places):
        scene.graph.update(f"{name}_{index}", matrix=place, geometry=name)


def _material(finish: SurfaceFinish) -> PBRMaterial:
    *color, opacity = np.clip(finish.color, 0, 1)
    linear, image = np.power(color, _GAMMA), finish.texture and Image.open(io.BytesIO(finish.texture))
    return PBRMaterial(
        baseColorFactor=np.r_[linear, opacity],
        baseColorTexture=image,
        emissiveFactor=linear * min(finish.emission, 1.0),
        emissiveTexture=image if finish.emission else None,
        metallicFactor=0.0,
        roughnessFactor=finish.roughness,
        alphaMode="BLEND" if opacity < 1 else "OPAQUE",
        doubleSided=finish.has_back,
    )
