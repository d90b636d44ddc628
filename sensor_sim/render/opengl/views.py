"""Any lens as a few pinhole views, which are all that OpenGL can draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from sensor_sim.compute.spatial import Array
from sensor_sim.render.lens import SPREAD, Lens

# The right, down and forward axes of a cube's faces, in the optical frame.
_FACES = np.array(
    [
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        [(0, 0, -1), (0, 1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, 1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
        [(-1, 0, 0), (0, 1, 0), (0, 0, -1)],
    ],
    float,
)
_REACH = np.array([2.0, 1, 1, 1, 1, 1])  # the front face is wider, so that it alone serves most lenses
_MARGIN = 2  # pixels
_LARGEST_SIDE = 8192
_CHANNELS = 4  # RGB, and whether there is a surface


class Pinhole(NamedTuple):
    axes: Array
    lens: Lens
    pixels: Array | None = None
    """A mask of the image's pixels that it gives; None if it is the image."""
    places: Array | None = None
    """(2, pixels): their rows and columns in it."""


def pinhole_views(lens: Lens) -> list[Pinhole]:
    """They all have one size."""
    if lens.is_pinhole:
        return [Pinhole(_FACES[0], lens)]
    directions, has_ray = lens.rays[..., :3], lens.rays[..., SPREAD] > 0
    faces = np.argmax(directions @ _FACES[:, 2].T * _REACH, axis=-1)
    masks = {face: has_ray & (faces == face) for face in np.unique(faces[has_ray])}
    local = {face: directions[mask] @ _FACES[face].T for face, mask in masks.items()}
    planes = {face: points[:, :2] / points[:, 2:] for face, points in local.items()}
    extent = np.max([(0, 0), *(np.ptp(plane, axis=0) for plane in planes.values())], axis=0)
    focal = min(max(lens.fx, lens.fy), _LARGEST_SIDE / (extent.max() + 0.1))
    width, height = (int(side) + 2 * _MARGIN for side in focal * extent)
    views = []
    for face, plane in planes.items():
        centre = _MARGIN - focal * plane.min(axis=0)
        places = (focal * plane + centre).T[::-1]
        views.append(Pinhole(_FACES[face], Lens(width, height, focal, focal, *centre), masks[face], places))
    return views


def assemble(lens: Lens, views: Sequence[Pinhole], pictures: Sequence[Array]) -> Array:
    """The (height, width, channels) image from each view's picture."""
    if lens.is_pinhole:
        return pictures[0]
    image = np.zeros((*lens.shape, _CHANNELS), np.uint8)
    for view, picture in zip(views, pictures, strict=True):
        for channel in range(image.shape[-1]):
            sampled = scipy.ndimage.map_coordinates(picture[..., channel], view.places, order=1)
            image[..., channel][view.pixels] = sampled
    return image
