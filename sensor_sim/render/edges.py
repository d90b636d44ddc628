"""Finding the pixels that anti-aliasing must draw again."""

from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array

_CONTRAST = 12  # 8-bit levels


@kernel(_nrt=False)
def mark_edges(color: Array, width: int, edges: Array) -> None:
    """Set the (pixels,) `edges` to whether each of the (pixels, channels) differs much from a neighbour."""
    for row in range(len(edges) // width):
        for column in range(width):
            edges[row * width + column] = _is_edge(color, width, row * width + column, column)


@kernel(**INLINE)
def mark_edge(index: int, colors: Array, width: int, edges: Array) -> None:
    """One GPU thread's share of `mark_edges`, for all environments."""
    env, pixel = divmod(index, edges.shape[1])
    edges[env, pixel] = _is_edge(colors[env], width, pixel, pixel % width)


@kernel(**INLINE)
def _is_edge(color: Array, width: int, pixel: int, column: int) -> bool:
    left, right = pixel - (column > 0), pixel + (column + 1 < width)
    above, below = pixel - width * (pixel >= width), pixel + width * (pixel + width < len(color))
    contrast: Any = 0
    for channel in range(color.shape[1]):
        for other in (left, right, above, below):
            contrast = max(contrast, abs(np.int64(color[pixel, channel]) - np.int64(color[other, channel])))
    return contrast > _CONTRAST
