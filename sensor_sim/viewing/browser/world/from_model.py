"""The look of a simulation's own world, with the textures that its cameras see."""

import copy
import functools
import io
import zlib
from collections.abc import Callable, Collection

import numpy as np
from PIL import Image

from sensor_sim.compute.spatial import POSE_SIZE, Array, relative_pose
from sensor_sim.geometry.rays.analytic import SHAPE
from sensor_sim.geometry.selection import select_flexes, select_geoms
from sensor_sim.geometry.tessellation import geom_half_sizes
from sensor_sim.model.blueprint import Blueprint, GeomKind, JointKind
from sensor_sim.model.blueprint_looks import Texture
from sensor_sim.render.materials import NO_TEXTURE, load_appearance
from sensor_sim.render.textures import texture_images
from sensor_sim.render.unwrapping import tiled_surface, unwrap
from sensor_sim.viewing.browser.world.look import Cloth, Patch, RigidShape, SurfaceFinish, WorldLook
from sensor_sim.world import World

_SEGMENTS = 32
# Textures are scaled down alike until all of them together have no more texels than this.
_MOST_TEXELS, _LONGEST_SIDE, _SHORTEST_LIMIT = 16_000_000, 1024, 64


def look_of_world(world: World, env: int = 0, carriers: Collection[str] = ()) -> WorldLook:
    """`carriers` name the entities that have sensors. It keeps nothing of the world that a step changes."""
    blueprint, links = world.blueprint_of(env), tuple(world.names.links)
    bodies, joints = blueprint.bodies, blueprint.joints
    now = world.motion.bodies_at([world.time_ns])[env, 0, :, :POSE_SIZE]
    rest = {
        links[body]: (links[parent], relative_pose(now[parent], now[body]) if moves else bodies.pose[body])
        for body, (parent, moves) in enumerate(zip(bodies.parent, bodies.has_joint | bodies.is_placed, strict=True))
        if body
    }
    is_loose = bodies.is_placed.copy()
    is_loose[joints.body[joints.kind == JointKind.FREE]] = True
    objects = [each for each in world.entities.values() if each.kind == "object"]
    subjects = [each for each in world.entities.values() if each.kind == "robot"] + objects
    subjects.sort(key=lambda each: (each.name not in carriers, each.kind != "robot"))
    return WorldLook(
        shapes=functools.partial(_shapes, blueprint, links),
        subjects=[links[each.root] for each in subjects],
        rest=rest,
        still=frozenset(links[body] for body in np.flatnonzero(~(bodies.has_joint | bodies.is_placed))),
        roaming=frozenset(links[each.root] for each in subjects if each.kind == "robot" and is_loose[each.root]),
        draggable=frozenset(
            links[each.root] for each in objects if is_loose[each.root] and each.name not in world.actuation.paths
        ),
        cloths=[_cloth(blueprint, links, flex) for flex in select_flexes(blueprint, "visual").tolist()],
    )


def _cloth(blueprint: Blueprint, links: tuple[str, ...], flex: int) -> Cloth:
    vertices, faces = np.unique(blueprint.flexes.faces[flex], return_inverse=True)
    weights = blueprint.flexes.skinning[vertices]
    bodies = np.unique(weights.indices // 4)
    columns = (4 * bodies[:, None] + np.arange(4)).ravel()
    frames = [links[body] for body in bodies]
    return Cloth(faces.reshape(-1, 3), blueprint.flexes.color[flex], frames, weights[:, columns])


def _shapes(blueprint: Blueprint, links: tuple[str, ...]) -> list[RigidShape]:
    geoms, rest, materials = blueprint.geoms, blueprint.bodies.rest, _materials(blueprint)
    images = functools.cache(functools.partial(_images, blueprint, _side_limit(blueprint)))

    @functools.cache
    def asset_checksum(kind: int, asset: int) -> int:
        if kind == GeomKind.MESH:
            return _checksum(blueprint.meshes[asset].vertices, blueprint.meshes[asset].faces)
        return _checksum(blueprint.height_fields[asset].elevations) if kind == GeomKind.HEIGHT_FIELD else 0

    # An asset's number changes when another is deleted, so shapes are likened by their contents.
    texture_checksums = [_checksum(texture.pixels) for texture in blueprint.textures]
    unnumbered = materials[[name for name in materials.dtype.names or () if name != "texture"]]
    shapes = []
    for geom in select_geoms(blueprint, "visual").tolist():
        carrier, kind = blueprint.bodies.carrier[geoms.body[geom]], int(geoms.kind[geom])
        texture = None if materials["mapping"][geom] == NO_TEXTURE else texture_checksums[materials["texture"][geom]]
        material = np.hstack(unnumbered[geom].item()).tobytes()
        has_box = kind != GeomKind.PLANE
        shapes.append(
            RigidShape(
                frame=links[carrier],
                rotation=rest.rotations[carrier].T @ geoms.rest_rotations[geom],
                position=(geoms.rest_positions[geom] - rest.positions[carrier]) @ rest.rotations[carrier],
                box_centre=geoms.box_centre[geom] * has_box,
                box_half_size=geoms.box_half_size[geom] * has_box,
                likeness=(kind, geoms.size[geom].tobytes(), asset_checksum(kind, geoms.asset[geom]), material, texture),
                patches=functools.partial(_patches, blueprint, geom, materials[geom], images),
            )
        )
    return shapes


def _checksum(*arrays: Array) -> int:
    return functools.reduce(lambda value, array: zlib.crc32(np.ascontiguousarray(array).data, value), arrays, 0)


def _materials(blueprint: Blueprint) -> Array:
    """The cameras' table of materials. Their mip-maps are slow to make, so those are made of one texel."""
    bare = copy.copy(blueprint)
    bare.textures = tuple(Texture(texture.kind, texture.pixels[:1, :1]) for texture in blueprint.textures)
    return load_appearance(None, bare).materials  # type: ignore[arg-type]


def _side_limit(blueprint: Blueprint) -> int:
    sizes, side = np.array([texture.pixels.shape[:2] for texture in blueprint.textures]).reshape(-1, 2), _LONGEST_SIDE
    while side > _SHORTEST_LIMIT and sizes.clip(max=side).prod(axis=1).sum() > _MOST_TEXELS:
        side //= 2
    return side


def _images(blueprint: Blueprint, side: int, texture: int) -> list[bytes]:
    files = []
    for pixels in texture_images(blueprint, texture):
        image, file = Image.fromarray(np.ascontiguousarray(pixels)), io.BytesIO()
        # A texture of a few texels, such as a checker, would be blurred into one colour.
        zoom = max(1, 4 * _SHORTEST_LIMIT // max(image.size))
        size = min(zoom * image.width, side), min(zoom * image.height, side)
        image.resize(size, Image.Resampling.BOX).save(file, "jpeg", quality=90, subsampling=0)
        files.append(file.getvalue())
    return files


def _patches(blueprint: Blueprint, geom: int, material: np.void, images: Callable[[int], list[bytes]]) -> list[Patch]:
    mesh, shape = tiled_surface(blueprint, geom, _SEGMENTS), np.zeros(1, SHAPE)[0]
    shape["kind"], shape["size"] = blueprint.geoms.kind[geom], geom_half_sizes(blueprint, geom)
    faces, texcoords = unwrap(material, shape, mesh)
    files = [None] if material["mapping"] == NO_TEXTURE else images(int(material["texture"]))
    faces %= len(files)
    patches = []
    for face in np.unique(faces).tolist():
        finish = SurfaceFinish(
            color=(*material["color"].tolist(), float(material["opacity"])),
            roughness=float(material["roughness"].clip(0.35, 1)) if material["specular"] > 0.25 else 1.0,
            emission=float(material["emission"]),
            texture=files[face],
            has_back=bool(shape["kind"] != GeomKind.PLANE),
        )
        chosen = faces == face
        patches.append(Patch(finish, mesh.vertices[mesh.faces[chosen]], mesh.normals[chosen], texcoords[chosen]))
    return patches
