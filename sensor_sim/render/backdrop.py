"""A camera that stands still need draw only the tiles where something has moved since its last frame."""

import itertools

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.render.culling import Boxes
from sensor_sim.render.film import TILE, CameraView, Film
from sensor_sim.render.renderer import Targets

_CORNERS = np.array(list(itertools.product((0, 3), (1, 4), (2, 5))))  # of a box, among its lower and upper bounds
_MARGIN = 2  # tiles, since a beam is a little wider than its tile


class Backdrop:
    """For a pinhole in an instant, with no shadow or mirror to show a change elsewhere. It changes no value."""

    def __init__(self, movable: Array) -> None:
        """`movable` are the shapes of `Boxes` that may differ from frame to frame."""
        self._movable = movable
        self._setting, self._is_still = b"", False
        self._last: tuple[Boxes, list[Array]] | None = None

    def reuse(self, camera: CameraView, lights: Array, boxes: Boxes, film: Film) -> Film:
        """Fill the film with the last frame, if that had the same camera and lights, and choose what to draw again."""
        sizes = [len(image) for image in _images(film)]
        setting = repr((camera.width, camera.pinhole, sizes)).encode() + camera.frames.tobytes() + lights.tobytes()
        self._is_still, self._setting = setting == self._setting, setting
        last, self._last = self._last, None
        if last is None or not self._is_still:
            return film
        for image, kept in zip(_images(film), last[1], strict=True):
            image[:] = kept
        now, before = (each.shapes["frame"][self._movable] for each in (boxes, last[0]))
        moved = self._movable[(now != before).any(axis=(1, 2))]
        bounds = np.vstack([each.tree.corners(moved) for each in (boxes, last[0])])
        return film._replace(chosen=_covered(camera, bounds).reshape(-1))

    def keep(self, boxes: Boxes, film: Film) -> None:
        """After drawing what `reuse` gave."""
        if self._is_still:
            self._last = boxes, [image.copy() for image in _images(film)]


def _images(film: Film) -> list[Array]:
    return [getattr(film, channel) for channel in Targets._fields]


def _covered(camera: CameraView, bounds: Array) -> Array:
    """(height, width): 1 in the tiles in which any of the (boxes, 6) may be seen."""
    (per_column, per_row, cx, cy), frame = camera.pinhole, camera.frames[0]
    points = (bounds[:, _CORNERS] - frame[3]) @ frame[:3].T
    points = points[(points[..., 2] > 0).any(axis=1)]
    if (points[..., 2] <= 0).any():
        return np.ones((camera.height, camera.width), np.int32)
    covered = np.zeros((camera.height, camera.width), np.int32)
    tiles = (points[..., :2] / points[..., 2:] / (per_column, per_row) + (cx, cy)) // TILE
    edges = TILE * np.hstack([tiles.min(axis=1) - _MARGIN, tiles.max(axis=1) + 1 + _MARGIN])
    for left, top, right, bottom in edges.clip(0, max(covered.shape)).astype(int).tolist():
        covered[top:bottom, left:right] = 1
    return covered
