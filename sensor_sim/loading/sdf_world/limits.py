"""The limits on a world's triangles and texels. They are checked by what its files declare, and again on reading."""

import collections
import functools
import io
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.meshes.declared import declared_contents
from sensor_sim.loading.sdf_world.height_maps import MOST_SAMPLES

MOST_TRIANGLES = 10_000_000
MOST_TEXELS = 1_000_000_000


class Tally:
    """A sum over files, which may not pass its limit."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit, self._unit, self._sum = limit, unit, 0
        self._counts: dict[object, tuple[int, Path]] = {}

    def add(self, identity: object, count: int, path: Path) -> None:
        """What has the same identity counts once."""
        if identity not in self._counts:
            self._counts[identity], self._sum = (count, path), self._sum + count
        if self._sum > self._limit:
            most, largest = max(self._counts.values())
            raise ConfigError(
                f"it brings the total to more than {self._limit} {self._unit}. "
                f"The largest file so far is {str(largest)!r}, with {most}"
            )


class Totals:
    """The triangles and texels so far, which are refused as soon as they are too many."""

    def __init__(self, digest: Callable[[Path], object]) -> None:
        """`digest` is the same for two copies of a file."""
        self.triangles, self.texels = Tally(MOST_TRIANGLES, "triangles"), Tally(MOST_TEXELS, "texels")
        self._digest, self._texels_in = digest, functools.cache(_texels_in)
        self._declared = functools.cache(declared_contents)
        self._scales = collections.defaultdict[Path, set[tuple[float, ...]]](set)

    def add_declared(self, mesh: Path, scale: tuple[float, ...] | None, is_seen: bool) -> None:
        """`scale` is None if only a submesh is used, whose size is not known. The file is read whole even so."""
        triangles, images = self._declared(mesh)
        if scale:
            self._scales[mesh].add(scale)
        self.triangles.add((mesh, max(len(self._scales[mesh]), 1)), triangles, mesh)
        for image in images if is_seen else ():
            if isinstance(image, Path):
                self.add_image(image)
            else:
                self.texels.add(image, self._texels_in(mesh, image), mesh)

    def add_height_map(self, use: object, path: Path) -> None:
        samples = self._texels_in(path)
        if samples <= MOST_SAMPLES**2:  # Its reader says more exactly why a larger one is refused.
            self.triangles.add(use, 2 * samples, path)

    def add_image(self, path: Path) -> None:
        self.texels.add(self._digest(path), self._texels_in(path), path)


def _texels_in(path: Path, content: bytes | None = None) -> int:
    """By the header of an image's file, or of the `content` of an image within a mesh's file."""
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as image:
            return image.width * image.height
    except Image.DecompressionBombError:
        subject = "the image" if content is None else "an image within"
        raise ConfigError(f"{subject} {str(path)!r} is too large to decode: make it smaller") from None
    except Exception:  # Decoding it names the damage.
        return 0
