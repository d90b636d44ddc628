"""Cuts triangles along lines of their texture.

A cut-out that is made in the geometry is the same for every renderer, for depth and for LiDARs. Throughout, `corners`
is (faces, 3, 5): x, y, z, u and v.
"""

import numpy as np

from sensor_sim.compute.spatial import Array

_U = 3
_TRIANGLES_PER_CELL = 2


def split(corners: Array, axis: int, at: Array | float) -> tuple[Array, Array, Array]:
    """Cut along u or v = `at`. Returns the new triangles, the one that each came from, and whether it lies below."""
    offsets = corners[..., _U + axis] - np.reshape(at, (-1, 1))
    lowest, highest = (extreme.reduce(offsets.T.copy()) for extreme in (np.minimum, np.maximum))
    is_cut = (lowest < 0) & (highest > 0)
    whole, cut = np.flatnonzero(~is_cut), np.flatnonzero(is_cut)
    # Start each triangle at the corner that is alone on its side.
    below = offsets[cut] < 0
    alone_is_below = below.sum(axis=1) == 1
    order = ((below == alone_is_below[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    (a, b, c), (to_a, to_b, to_c) = corners[cut[:, None], order].swapaxes(0, 1), offsets[cut[:, None], order].T
    on_ab, on_ac = a + (b - a) * (to_a / (to_a - to_b))[:, None], a + (c - a) * (to_a / (to_a - to_c))[:, None]
    pieces = [np.stack(piece, axis=1) for piece in ((a, on_ab, on_ac), (on_ab, b, c), (on_ab, c, on_ac))]
    return (
        np.concatenate([corners[whole], *pieces]),
        np.concatenate([whole, cut, cut, cut]),
        np.concatenate([lowest[whole] < 0, alone_is_below, ~alone_is_below, ~alone_is_below]),
    )


def clamped(corners: Array, axis: int, texels: int) -> Array:
    """With u or v held between the centres of the first and last texel, as the renderers can only repeat."""
    limits = 0.5 / texels, 1 - 0.5 / texels
    for limit in limits:
        corners = split(corners, axis, limit)[0]
    corners[..., _U + axis] = corners[..., _U + axis].clip(*limits)
    return corners


def cut_out(corners: Array, mask: Array, most_added: int) -> tuple[Array, bool]:
    """What lies on the true texels of a repeating mask, and whether about `most_added` more triangles were enough.

    Each triangle's box of texels is halved until it is all kept or all cut. If the triangles run out first, each box
    that is left goes the way of most of its texels.
    """
    size = np.array(mask.shape[::-1])
    texels, sums = corners[..., _U:] * size, np.pad(mask.cumsum(0, np.int32).cumsum(1, np.int32), [(1, 0), (1, 0)]).T
    owners, low = np.arange(len(corners)), np.floor(texels.min(axis=1) + 1e-6).astype(np.int64)
    high = np.maximum(np.ceil(texels.max(axis=1) - 1e-6).astype(np.int64), low + 1)
    kept, spare_cells = [], len(corners) + most_added // _TRIANGLES_PER_CELL
    while True:
        share = _kept_share(sums, low, high)
        is_mixed = (share > 0) & (share < 1)
        spare_cells -= int(np.count_nonzero(share == 1))
        is_last = not is_mixed.any() or 2 * np.count_nonzero(is_mixed) > spare_cells
        is_kept = share >= 0.5 if is_last else share == 1
        kept.append((owners[is_kept], low[is_kept], high[is_kept]))
        if is_last:
            break
        owners, (low, high) = np.tile(owners[is_mixed], 2), _halves(low[is_mixed], high[is_mixed])
        meets = _overlaps(texels[owners], low, high)
        owners, low, high = owners[meets], low[meets], high[meets]

    owners, low, high = map(np.concatenate, zip(*kept, strict=True))
    pieces, cells = corners[owners], np.arange(len(owners))
    for axis in range(2):
        for bound, keeps_below in ((low - 1e-9, False), (high + 1e-9, True)):
            pieces, sources, is_below = split(pieces, axis, bound[cells, axis] / size[axis])
            pieces, cells = pieces[is_below == keeps_below], cells[sources[is_below == keeps_below]]
    return pieces, not is_mixed.any()


def _kept_share(sums: Array, low: Array, high: Array) -> Array:
    """Of the texels in each box, from the table of sums over one repeat of the mask."""
    width, height = np.subtract(sums.shape, 1)

    def count_before(u: Array, v: Array) -> Array:
        (across, u), (up, v) = np.divmod(u, width), np.divmod(v, height)
        return across * up * sums[-1, -1] + across * sums[-1, v] + up * sums[u, -1] + sums[u, v]

    (u0, v0), (u1, v1) = low.T, high.T
    count = count_before(u1, v1) - count_before(u0, v1) - count_before(u1, v0) + count_before(u0, v0)
    return count / (high - low).prod(axis=1)


def _halves(low: Array, high: Array) -> tuple[Array, Array]:
    """The first halves of all boxes and then the second, cut across their longer sides."""
    is_longer = np.eye(2, dtype=bool)[(high - low).argmax(axis=1)]
    middle = (low + high) // 2
    return np.vstack([low, np.where(is_longer, middle, low)]), np.vstack([np.where(is_longer, middle, high), high])


def _overlaps(triangles: Array, low: Array, high: Array) -> Array:
    """Whether each flat triangle meets its box, given that its bounds do."""
    normals = (np.roll(triangles, -1, axis=1) - triangles)[..., ::-1] * (1, -1)
    heights = np.einsum("nex,ncx->nec", normals, triangles - (low + high)[:, None] / 2)
    reach = np.einsum("nex,nx->ne", np.abs(normals), (high - low) / 2)
    return ((heights.min(axis=2) <= reach) & (heights.max(axis=2) >= -reach)).all(axis=1)
