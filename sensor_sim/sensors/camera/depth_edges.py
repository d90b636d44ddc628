"""Where a depth image jumps from one surface to another, and what a pixel reads whose window covers both."""

import math

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.sensors.camera.rows import task_rows

JUMP, WIDE_JUMP = 1, 2
"""The bits of a mark. A wide jump is one that a stereo matcher cannot bridge."""
_LEAST_JUMP = 0.02  # as a share of the depth
_WIDEST_BRIDGED = 3.0  # pixels of disparity; a recorded D435 has ramps up to about this, and holes beyond
_SAMPLES = 9  # about as many of a window's pixels are averaged, but at least one in each row
_ONE = np.uint64(1)  # An unsigned index is not checked for counting from the end, which lets a loop vectorise.


@kernel(_nrt=False)
def mark_jumps(
    task: int, rows_a_task: int, marks: Array, spare: Array, depth: Array, reach: int, focal_baseline: float
) -> None:
    """Fill (envs, 1, height, width) `marks` on both sides of each jump, and for `reach` more along the row.

    `spare` has a row for each task to work in.
    """
    height, width = marks.shape[2:]
    for index in range(*task_rows(task, rows_a_task, marks)):
        env, row = divmod(index, height)
        image, marked, may_jump = depth[env], marks[env, 0, row], spare[task]
        here, above, below = image[row], image[max(row - 1, 0)], image[min(row + 1, height - 1)]
        for place in range(width):
            marked[place], may_jump[place] = 0, 1
        for left in range(np.uint64(max(width - 2, 0))):
            column = left + _ONE
            z = here[column]
            least = np.float32(_LEAST_JUMP) * z
            is_across = (abs(here[left] - z) > least) | (abs(here[column + _ONE] - z) > least)
            may_jump[column] = is_across | (abs(above[column] - z) > least) | (abs(below[column] - z) > least)
        for place in range(width):
            jump = _widest_jump(image, row, place) if may_jump[place] else 0.0
            if jump > 0.0:
                mark = JUMP if 0.0 < jump * focal_baseline <= _WIDEST_BRIDGED else JUMP | WIDE_JUMP
                for near in range(max(place - reach, 0), min(place + reach + 1, width)):
                    marked[near] |= mark


@kernel(**INLINE)
def spread_marks(marks: Array, row: int, reach: int, out: Array) -> None:
    """Set `out` to the marks that each pixel of a row has within `reach` above or below it."""
    for column in range(len(out)):
        out[column] = 0
    for near in range(max(row - reach, 0), min(row + reach + 1, len(marks))):
        for column in range(len(out)):
            out[column] |= marks[near, column]


@kernel(**INLINE)
def _widest_jump(depth: Array, row: int, column: int) -> float:
    """In inverse depth, to any of the four neighbours; 0 if there is none."""
    own, widest = _nearness(depth, row, column), 0.0
    for side in range(4):
        down, right = (side - 2) * (side & 1), (side - 1) * (1 - (side & 1))
        other = _nearness(depth, row + down, column + right)
        step, least = other - own, _LEAST_JUMP * max(own, other)
        if abs(step) > least:
            # A plane's inverse depth changes evenly, so at a slope or a crease the step lies between its neighbours.
            before = own - _nearness(depth, row - down, column - right)
            after = _nearness(depth, row + 2 * down, column + 2 * right) - other
            excess = abs(step - min(max(step, min(before, after)), max(before, after)))
            if math.isfinite(before + after) and excess > least:
                widest = max(widest, excess)
    return widest


@kernel(**INLINE)
def _nearness(depth: Array, row: int, column: int) -> float:
    """The inverse depth; NaN outside the image and where there is no surface."""
    if 0 <= row < depth.shape[0] and 0 <= column < depth.shape[1] and 0.0 < depth[row, column] < math.inf:
        return 1.0 / depth[row, column]
    return math.nan


@kernel(**INLINE)
def mixed_depth(depth: Array, row: int, column: int, reach: int, chance: float) -> float:
    """That of the mean disparity within `reach`. `chance`, from 0 to 1, says where in its pixel the edge runs.

    The mean is over a lattice that has equally many of the window's pixels in each row and each column.
    """
    (height, width), side, own = depth.shape, 2 * reach + 1, np.float32(1.0) / depth[row, column]
    samples_a_row, total, least, most = max(_SAMPLES // side, 1), np.float32(0.0), own, own
    for sample in range(samples_a_row):
        right = sample * side // samples_a_row
        for y in range(row - reach, row + reach + 1):
            x, nearness = column - reach + right, own
            if (y >= 0) & (y < height) & (x >= 0) & (x < width):
                nearness = np.float32(1.0) / depth[np.uint64(y), np.uint64(x)]
                nearness = nearness if nearness > 0.0 else own
            total += nearness
            least, most = nearness if nearness < least else least, nearness if nearness > most else most
            right = right + 2 if right + 2 < side else right + 2 - side
    return 1.0 / min(max((total / samples_a_row + (chance - 0.5) * (most - least)) / side, least), most)
