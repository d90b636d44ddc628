"""Which pixels an instance covers: those in which it is seen, and those in which something else hides it.

A box is the first column, first row, last column and last row of some pixels. Rays are cast only through pixels that
show another instance, and only at one instance's own shapes.
"""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, INNER, kernel
from sensor_sim.compute.spatial import Array, add, store, subtract
from sensor_sim.geometry.affine import frame_at, frame_of, row_at, turn_to_local, turn_to_parent
from sensor_sim.render.figures import FigureTable, in_shape, meets
from sensor_sim.render.lens import SPREAD, Lens
from sensor_sim.render.runs import run_end

_SEARCH_SIDE = 12  # samples along each side of the grid on which a shape's hidden parts are first looked for
_SHARE_SIDE = 24  # the same, for the grid on which an instance's hidden pixels are counted
_GOLDEN_SHARE = 0.618034  # staggers a grid's lines, so that it does not fall in step with a shelf's boards
_ANGLE_MARGIN = 1e-6


class Optics(NamedTuple):
    """A lens, for these kernels."""

    pinhole: tuple[float, float, float, float]  # 1 / fx, 1 / fy, cx and cy
    rays: Array  # `Lens.rays`; none for a pinhole
    # (2, 2, the longer side): for the columns and then the rows, a rising bound below and above the angles of their
    # rays from the optical axis, seen along y and along x.
    angles: Array
    near: float
    far: float
    clips_by_range: bool


class Sighting(NamedTuple):
    """One image, and how it was taken."""

    optics: Optics
    geoms: Array  # (height, width): 1 + the geom or flex that is seen, or 0
    owners: Array  # the instance for each of those values
    frames: Array  # (knots, 4, 3): the optical frame in the world, from the first row's time to the last's
    bodies: Array  # (knots, bodies, 7 or more)


def optics_of(lens: Lens, near: float, far: float) -> Optics:
    rays = np.empty((0, 0, 4), np.float32) if lens.is_pinhole else lens.rays
    angles = np.full((2, 2, max(lens.shape)), np.inf)
    for axis, (side, centre, focal) in enumerate([(lens.width, lens.cx, lens.fx), (lens.height, lens.cy, lens.fy)]):
        least = most = np.arctan((np.arange(side) - centre) / focal)
        if not lens.is_pinhole:
            each, has_ray = np.arctan2(rays[..., axis], rays[..., 2]), rays[..., SPREAD] > 0
            least, most = each.min(axis, where=has_ray, initial=4), each.max(axis, where=has_ray, initial=-4)
        angles[axis, :, :side] = np.minimum.accumulate(least[::-1])[::-1], np.maximum.accumulate(most)
    pinhole = 1 / lens.fx, 1 / lens.fy, float(lens.cx), float(lens.cy)
    return Optics(pinhole, rays, angles, float(near), float(far), lens.model == "equidistant")


@kernel(_nrt=False)
def tally_pixels(geoms: Array, owners: Array, counts: Array, boxes: Array) -> None:
    """Add each instance's visible pixels to its count, which starts at 0, and find the box around them."""
    for row in range(geoms.shape[0]):
        line, end = geoms[row], 0
        while end < len(line):
            first, seen, end = end, line[end], run_end(line, end)
            if seen:
                box = boxes[owners[seen]]
                if not counts[owners[seen]]:
                    box[0], box[1], box[2] = first, row, first
                box[0], box[2], box[3] = min(box[0], first), max(box[2], end - 1), row
                counts[owners[seen]] += end - first


@kernel
def find_hidden_pixels(
    sighting: Sighting, figures: FigureTable, instances: Array, rows: Array, boxes: Array, hidden: Array
) -> None:
    """For these rows of `instances`, widen their boxes to their hidden pixels, and estimate how many those are."""
    is_hit = np.empty((_SHARE_SIDE, _SHARE_SIDE), np.bool_)
    for row in rows:
        instance, box = instances[row], boxes[row]
        first, count = figures.edges[instance], figures.edges[instance + 1] - figures.edges[instance]
        eyes, reaches = np.empty((count, len(sighting.frames), 4, 3)), np.empty((count, 4), np.int64)
        for index in range(count):
            _place(sighting, figures, first + index, eyes[index], reaches[index])
            _search(sighting, figures, first + index, eyes[index], reaches[index], box)
        for index in range(count):
            for side in range(4):
                _follow(sighting, figures, first + index, eyes[index], reaches[index], box, side)
        hidden[row] = _count_hidden(sighting, figures, instance, eyes, reaches, box, is_hit)


@kernel(**INNER)
def _place(sighting: Sighting, figures: FigureTable, shape: int, eye: Array, reach: Array) -> None:
    """Find the optical frame in the shape's at each knot, and a box that holds all of the shape's pixels."""
    placement, (height, width) = figures.placements[shape], sighting.geoms.shape
    reach[0], reach[1], reach[2], reach[3] = width, height, -1, -1
    for knot in range(len(eye)):
        frame = in_shape(placement, sighting.bodies[knot], frame_of(sighting.frames[knot]))
        for row in range(4):
            store(eye[knot, row], 0, frame[row])
        centre, half = (placement.centre[0], placement.centre[1], placement.centre[2]), placement.half
        middle = turn_to_local(frame, subtract(centre, frame[3]))
        for axis in range(2):
            least = most = 0.0
            for corner in range(8):
                signs = (corner & 1) * 2 - 1, (corner & 2) - 1, (corner & 4) // 2 - 1
                point = add(middle, turn_to_local(frame, (signs[0] * half[0], signs[1] * half[1], signs[2] * half[2])))
                across = point[axis] * middle[2] - point[2] * middle[axis]
                angle = math.atan2(across, point[axis] * middle[axis] + point[2] * middle[2])
                least, most = min(least, angle), max(most, angle)
            if most - least >= math.pi - _ANGLE_MARGIN or middle[axis] == middle[2] == 0.0:  # It lies all round.
                least, most = -math.pi, math.pi
            below, above = sighting.optics.angles[axis, 0], sighting.optics.angles[axis, 1]
            for turn in range(-1, 2):
                angle = math.atan2(middle[axis], middle[2]) + 2 * math.pi * turn
                first = _count_below(above, angle + least - _ANGLE_MARGIN)
                last = _count_below(below, angle + most + _ANGLE_MARGIN) - 1
                if first <= last:
                    reach[axis], reach[axis + 2] = min(reach[axis], first), max(reach[axis + 2], last)


@kernel(**INNER)
def _count_below(rising: Array, value: float) -> int:
    first, end = 0, len(rising)
    while first < end:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if rising[middle] < value else (first, middle)
    return first


@kernel(**INLINE)
def _search(sighting: Sighting, figures: FigureTable, shape: int, eye: Array, reach: Array, box: Array) -> None:
    """Widen the box to those points of a grid at which the shape lies."""
    if box[0] <= reach[0] and box[1] <= reach[1] and reach[2] <= box[2] and reach[3] <= box[3]:
        return
    columns, rows = _grid_size(reach, _SEARCH_SIDE)
    for down in range(rows):
        for right in range(columns):
            column, row = _grid_pixel(reach, columns, rows, right, down)
            if not _holds(box, column, row) and _covers(sighting, figures, shape, eye, column, row):
                _include(box, column, row)


@kernel(**INLINE)
def _follow(
    sighting: Sighting, figures: FigureTable, shape: int, eye: Array, reach: Array, box: Array, side: int
) -> None:
    """Move one side of the box outward, for as long as the shape covers a pixel of the next line."""
    axis, step = side % 2, -1 if side < 2 else 1
    first, last = reach[1 - axis], reach[3 - axis]
    start, tries = (first + last) // 2, 0
    # The tries go out to both sides of the last find, since the next is mostly beside it.
    while reach[axis] <= box[side] + step <= reach[axis + 2] and tries <= 2 * max(start - first, last - start):
        along = start + (tries // 2 if tries % 2 == 0 else -1 - tries // 2)
        column, row = (along, box[side] + step) if axis else (box[side] + step, along)
        tries += 1
        if first <= along <= last and _covers(sighting, figures, shape, eye, column, row):
            _include(box, column, row)
            start, tries = along, 0


@kernel(**INLINE)
def _count_hidden(
    sighting: Sighting, figures: FigureTable, instance: int, eyes: Array, reaches: Array, box: Array, is_hit: Array
) -> float:
    """From a grid over the box, which has every pixel of a small one."""
    (columns, rows), hits = _grid_size(box, _SHARE_SIDE), 0
    width, height = box[2] + 1 - box[0], box[3] + 1 - box[1]
    is_hit[:] = False
    for index in range(len(eyes)):
        reach, shape = reaches[index], figures.edges[instance] + index
        for down in range(*_cells(reach[1] - box[1], reach[3] - box[1], rows, height)):
            for right in range(*_cells(reach[0] - box[0], reach[2] - box[0], columns, width)):
                column, row = _grid_pixel(box, columns, rows, right, down)
                is_open = not is_hit[down, right] and sighting.owners[sighting.geoms[row, column]] != instance
                if is_open and _covers(sighting, figures, shape, eyes[index], column, row):
                    is_hit[down, right], hits = True, hits + 1
    return hits * width * height / (columns * rows)


@kernel(**INLINE)
def _cells(first: int, last: int, cells: int, pixels: int) -> tuple[int, int]:
    """The first and the end of a grid's cells that overlap a run of pixels."""
    return max(0, first * cells // pixels), min(cells, (last + 1) * cells // pixels + 1)


@kernel(**INLINE)
def _grid_size(box: Array, side: int) -> tuple[int, int]:
    return min(side, box[2] + 1 - box[0]), min(side, box[3] + 1 - box[1])


@kernel(**INLINE)
def _grid_pixel(box: Array, columns: int, rows: int, right: int, down: int) -> tuple[int, int]:
    across, along = 0.5 + down * _GOLDEN_SHARE, 0.5 + right * _GOLDEN_SHARE
    column = box[0] + int((right + across - int(across)) * (box[2] + 1 - box[0]) / columns)
    return column, box[1] + int((down + along - int(along)) * (box[3] + 1 - box[1]) / rows)


@kernel(**INLINE)
def _holds(box: Array, column: int, row: int) -> bool:
    return box[0] <= column <= box[2] and box[1] <= row <= box[3]


@kernel(**INLINE)
def _include(box: Array, column: int, row: int) -> None:
    box[0], box[1], box[2], box[3] = min(box[0], column), min(box[1], row), max(box[2], column), max(box[3], row)


@kernel(**INLINE)
def _covers(sighting: Sighting, figures: FigureTable, shape: int, eye: Array, column: int, row: int) -> bool:
    """Whether a pixel would show the shape, if that were alone."""
    if not sighting.geoms[row, column]:
        return False
    optics, slant = sighting.optics, 1.0
    if len(optics.rays):
        optical = row_at(optics.rays[row], column)
        slant = 1.0 if optics.clips_by_range else 1.0 / optical[2]
    else:
        per_column, per_row, cx, cy = optics.pinhole
        optical = (column - cx) * per_column, (row - cy) * per_row, 1.0
    frame = frame_at(eye, len(eye), row / max(1, len(sighting.geoms) - 1))
    return meets(figures, shape, frame[3], turn_to_parent(frame, optical), optics.near * slant, optics.far * slant)
