"""The mesh and image files of a world. Each is read once, and the textures share one budget."""

import collections
import functools
import hashlib
import heapq
import math
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.meshes.files import read_mesh, transformed_parts
from sensor_sim.loading.meshes.look import LARGEST_TEXTURE, Look, read_texture
from sensor_sim.loading.meshes.part import MeshPart, joined_by_look
from sensor_sim.loading.sdf.values import is_true, numbers_of, text_of
from sensor_sim.loading.sdf_world.limits import Totals

MOST_STORED_TEXELS = 16_000_000
_MOST_PARTS = 32  # of one file; some exporters write one for each face, and each would be a mesh and a geom

MeshChoice = tuple[Path, tuple[float, ...], str, bool]
"""A file, its scale, the name of a submesh or nothing, and whether that is centred."""


def mesh_choice(path: Path, mesh: Element) -> MeshChoice:
    scale = numbers_of(mesh, "scale", 1, 1, 1)
    if not all(scale):
        raise ConfigError(f"the scale of the mesh {str(path)!r} is {text_of(mesh, 'scale')!r}, which flattens it")
    name = text_of(mesh, "submesh/name").replace("__default__", "")
    return path, scale, name, bool(name) and is_true(text_of(mesh, "submesh/center"))


def _digest(path: Path) -> object:
    """Of a file's bytes, since each model has its own copy of an image that several use."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha1").digest()
    except (OSError, ValueError):
        return path  # Reading it as an image names the fault.


def _swapped(old: Image.Image, new: Image.Image, image: Image.Image) -> Image.Image:
    return new if image is old else image


class Sources:
    def __init__(self) -> None:
        self._images: dict[object, Image.Image | None] = {}
        self.digest = functools.cache(_digest)
        self._meshes: dict[tuple[Path, bool], list[MeshPart]] = {}
        self._chosen: dict[tuple[MeshChoice, bool], list[MeshPart]] = {}
        self._unfitted_texels = 0
        self.totals = Totals(self.digest)
        """Of what has been read, since a file may hold more than it declares."""

    def image(self, path: Path) -> Image.Image | None:
        """It has an alpha channel only if some of it is not opaque."""
        if (content := self.digest(path)) not in self._images:
            self.totals.add_image(path)
            image = read_texture(path, keeps_opaque_alpha=False)
            self._images[content] = image and self._taken_in(image)
        return self._images[content]

    def parts(self, choice: MeshChoice, is_seen: bool) -> list[MeshPart]:
        """The textures of a mesh that only collides are not read."""
        path, scale, name, is_centred = choice
        is_seen = is_seen or (path, True) in self._meshes
        if (choice, is_seen) not in self._chosen:
            if (path, is_seen) not in self._meshes:
                self._meshes[path, is_seen] = read_mesh(path, self.image if is_seen else lambda _: None)
                if path.suffix.lower() != ".dae":
                    self._share_textures(path, is_seen)
            parts, matrix = self._meshes[path, is_seen], np.diag([*scale, 1.0])
            if name and not (parts := [part for part in parts if part.name == name]):
                names = {part.name for part in self._meshes[path, is_seen]}
                raise ConfigError(f"{path}: {unknown_name('submesh', name, names)}")
            if len(parts) > _MOST_PARTS:
                parts = joined_by_look(parts)
            self.totals.triangles.add(choice, sum(len(part.triangles) for part in parts), path)
            if is_centred:
                corners = np.concatenate([part.triangles for part in parts])
                matrix[:3, 3] = -(corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2 * scale
            self._chosen[choice, is_seen] = transformed_parts(path, parts, matrix)
        return self._chosen[choice, is_seen]

    def _share_textures(self, path: Path, is_seen: bool) -> None:
        """The readers of other formats than DAE decode images themselves, so equal ones are known by their content."""
        for look in {id(part.look): part.look for part in self._meshes[path, is_seen]}.values():
            if is_seen:
                look.replace_images(functools.partial(self._shared, path))
            else:
                look.texture, look.maps = None, {}

    def _shared(self, mesh: Path, image: Image.Image) -> Image.Image:
        content = image.size, hashlib.sha1(image.convert("RGB").tobytes()).digest()
        if (known := self._images.get(content)) is None:
            self.totals.texels.add(content, image.width * image.height, mesh)
            known = self._images[content] = self._taken_in(image.convert("RGB"))
        return known

    def _taken_in(self, image: Image.Image) -> Image.Image:
        self._unfitted_texels += image.width * image.height
        factor = math.ceil(max(image.size) / LARGEST_TEXTURE)
        return image.reduce(factor) if factor > 1 else image

    def fit_textures(self, other_looks: Iterable[Look]) -> bool:
        """Halve the largest textures of these looks and of the meshes until all fit, and say whether any was halved."""
        looks = [*other_looks, *(part.look for parts in self._meshes.values() for part in parts)]
        images = {id(image): image for look in looks for image in look.images}
        largest_first = [(-image.width * image.height, place, 1) for place, image in enumerate(images.values())]
        heapq.heapify(largest_first)
        excess = -sum(texels for texels, _, _ in largest_first) - MOST_STORED_TEXELS
        while excess > 0 and largest_first[0][0] < -1:
            texels, place, factor = largest_first[0]
            heapq.heapreplace(largest_first, (texels // 4, place, 2 * factor))
            excess += texels - texels // 4
        factors = {list(images)[place]: factor for _, place, factor in largest_first if factor > 1}
        sharing = collections.defaultdict(list)
        for look in looks:
            for identity in map(id, look.images):
                sharing[identity].append(look)
        for identity, factor in factors.items():
            image = images.pop(identity)  # Each large image is freed before the next small one is made.
            smaller = (image if image.mode == "RGB" else image.convert("RGB")).reduce(factor)
            for look in sharing[identity]:
                look.replace_images(functools.partial(_swapped, image, smaller))
            for content in [content for content, each in self._images.items() if each is image]:
                self._images[content] = smaller
                if image.mode != "RGB":  # Another mesh may need the alpha channel for a cut-out.
                    del self._images[content]
        self._unfitted_texels = 0
        return bool(factors)

    @property
    def should_fit(self) -> bool:
        """Whether so much has been read since the last fit that it should not wait for the end."""
        return self._unfitted_texels > MOST_STORED_TEXELS / 3
