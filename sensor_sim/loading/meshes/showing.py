"""Brings a part down to what a MuJoCo mesh can show: one colour, and a texture and maps that repeat."""

import dataclasses

import numpy as np
import trimesh
from PIL import Image

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.cutting import clamped, cut_out
from sensor_sim.loading.meshes.look import LARGEST_TEXTURE, Look
from sensor_sim.loading.meshes.maps import with_mirror_image
from sensor_sim.loading.meshes.part import MeshPart

_MOST_ADDED_TO_PART, _MOST_ADDED_TO_FILE = 100_000, 1_000_000  # triangles, by cut-outs
_USUAL_ATLAS, _LARGEST_BLOCK = 512, 32  # texels across
_FURTHEST_UV = 1e5
_UV_SLACK = 1e-3


def showable(part: MeshPart) -> MeshPart:
    """The part with no mask, transform, wrap mode or vertex colours. Its own look names what that has cost."""
    look = dataclasses.replace(part.look, unshown=set())
    part = dataclasses.replace(part, look=look)
    if look.images or look.mask is not None:
        if part.uv is None:
            look.unshown.add("a texture on faces with no texture coordinates")
            look.texture, look.mask, look.maps = None, None, {}
        else:
            _lay_texture(part, part.uv)
    if part.colors is not None:
        _paint(part, part.colors)
    return part


def _lay_texture(part: MeshPart, uv: Array) -> None:
    look = part.look
    uv = np.nan_to_num(uv @ look.uv_transform[:2, :2].T + look.uv_transform[:2, 2]).clip(-_FURTHEST_UV, _FURTHEST_UV)
    corners = np.concatenate([part.triangles, uv], axis=2)
    for axis, wrap in enumerate(look.wrap):
        if wrap == "repeat" or np.abs(uv[..., axis] - 0.5).max() < 0.5 + _UV_SLACK:
            continue
        if wrap == "clamp":
            corners = clamped(corners, axis, look.images[0].size[axis] if look.images else LARGEST_TEXTURE)
        else:
            corners[..., 3 + axis] /= 2
            _add_mirror_image(look, axis)
    if look.mask is not None:
        share = _MOST_ADDED_TO_FILE // max(1, sum(sibling.mask is not None for sibling in part.siblings))
        remaining, is_exact = cut_out(corners, look.mask, min(_MOST_ADDED_TO_PART, share))
        if not is_exact:
            look.unshown.add("the finest detail of a cut-out")
        remaining = remaining[trimesh.triangles.nondegenerate(remaining[..., :3])]
        if trimesh.triangles.area(remaining[..., :3]).sum() > 1e-10:
            corners = remaining
        else:  # a geom needs triangles
            look.set_opacity(0.0)
    part.triangles, part.uv = corners[..., :3], corners[..., 3:]


def _add_mirror_image(look: Look, axis: int) -> None:
    look.texture = look.texture and with_mirror_image(look.texture, axis)
    look.maps = {role: with_mirror_image(image, axis, role == "normal") for role, image in look.maps.items()}
    if look.mask is not None:
        look.mask = np.concatenate([look.mask, np.flip(look.mask, 1 - axis)], axis=1 - axis)


def _paint(part: MeshPart, colors: Array) -> None:
    """Make the vertices' colours the part's colour if they are all alike, and otherwise its texture."""
    look, part.colors = part.look, None
    levels = (np.nan_to_num(colors).clip(0, 1) * 255).round().astype(np.uint8)
    if levels.shape[2] > 3 and levels[..., 3].min() < 255:
        look.unshown.add("the opacity of vertices")
    levels, tint = levels[..., :3], np.array(look.rgba or (1.0,) * 4)
    if (levels == levels[0, 0]).all():
        tint[:3] *= levels[0, 0] / 255
    elif not look.images and look.mask is None:
        look.texture, part.uv = _atlas(levels)
    else:
        look.unshown.add("vertex colours on top of a texture")
    look.rgba = tuple(tint)


def _atlas(levels: Array) -> tuple[Image.Image, Array]:
    """A texture with a square block of texels for each kind of face. Three of its corners are the face's."""
    kinds, kind_of = np.unique(levels.reshape(-1, 9), axis=0, return_inverse=True)
    if len(kinds) > (LARGEST_TEXTURE // 2) ** 2:  # faces that are so many are too small to show a gradient
        return _atlas(np.repeat(levels.mean(axis=1, keepdims=True).astype(np.uint8) | 3, 3, axis=1))
    first, second, third = kinds.reshape(-1, 3, 3).astype(int).swapaxes(0, 1)
    # From afar, neighbouring blocks are blended too. Sorting and placing them along Z-order curves keeps those alike.
    bits = np.arange(LARGEST_TEXTURE.bit_length())
    means = (first + second + third) // 3
    order = (((means[..., None] >> bits) & 1) << (3 * bits + np.arange(3)[:, None])).sum(axis=(1, 2)).argsort()
    side = 2 ** int(np.ceil(np.log2(len(kinds)) / 2))
    rank_at = sum(
        (((index[..., None] >> bits) & 1) << (2 * bits + axis)).sum(axis=2)
        for axis, index in enumerate(np.indices((side, side)))
    )
    kind_at = order[rank_at * len(kinds) // side**2]  # spare blocks repeat their neighbours
    block = int(np.clip(_USUAL_ATLAS // side, 2, _LARGEST_BLOCK))
    up, across = np.indices((block, block))[..., None, None] / (block - 1)
    blocks = (first + across * (second - first) + up * (third - first)).round().clip(0, 255).astype(np.uint8)
    pixels = blocks[:, :, kind_at].transpose(2, 0, 3, 1, 4).reshape(block * side, block * side, 3)
    rows, columns = np.divmod(np.unique(kind_at, return_index=True)[1], side)
    is_blended = (first != second).any(axis=1) | (first != third).any(axis=1)
    spans = (block - 1) * is_blended[:, None, None] * np.eye(3, 2, -1)
    texels = block * np.column_stack([columns, rows])[:, None] + 0.5 + spans
    return Image.fromarray(pixels[::-1]), texels[kind_of.ravel()] / (block * side)
