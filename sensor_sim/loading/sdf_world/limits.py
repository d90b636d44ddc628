"""The limits on the triangles and texels of a world's files. They are checked before any file is decoded."""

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
                f"with its files, there are more than {self._limit} {self._unit} in all. "
                f"The largest file so far is {str(largest)!r}, with {most}"
            )


def triangle_tally() -> Tally:
    return Tally(MOST_TRIANGLES, "triangles")


class Survey:
    """Adds up what files declare, and refuses them as soon as that is too much."""

    def __init__(self, digest: Callable[[Path], object]) -> None:
        """`digest` is the same for two copies of a file."""
        self._digest, self._triangles, self._texels = digest, triangle_tally(), Tally(MOST_TEXELS, "texels")
        self._declared, self._texels_in = functools.cache(declared_contents), functools.cache(_texels_in)

    def add_mesh(self, path: Path, scale: tuple[float, ...], is_seen: bool) -> None:
        """The images of a mesh that only collides do not count."""
        triangles, images = self._declared(path)
        self._triangles.add((path, scale), triangles, path)
        for image in images if is_seen else ():
            if isinstance(image, Path):
                self.add_image(image)
            else:
                self._texels.add(image, self._texels_in(path, image), path)

    def add_height_map(self, use: object, path: Path) -> None:
        if (
            samples := self._texels_in(path)
        ) <= MOST_SAMPLES**2:  # Its reader says more exactly why a larger one fails.
            self._triangles.add(use, 2 * samples, path)

    def add_image(self, path: Path) -> None:
        self._texels.add(self._digest(path), self._texels_in(path), path)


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
