"""Where a depth image jumps from one surface to another, and what a pixel reads whose window covers both."""

import math

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.sensors.camera.rows import task_rows

_LEAST_JUMP = 0.02  # as a share of the depth


@kernel(_nrt=False)
def mark_jumps(task: int, rows_a_task: int, marks: Array, depth: Array, reach: int) -> None:
    """Set (envs, 1, height, width) `marks` to 1 on both sides of each jump, and for `reach` more along the row."""
    height, width = marks.shape[2:]
    for index in range(*task_rows(task, rows_a_task, marks)):
        env, row = divmod(index, height)
        image, marked = depth[env], marks[env, 0, row]
        here, above, below = image[row], image[max(row - 1, 0)], image[min(row + 1, height - 1)]
        for column in range(width):
            marked[column] = 0
        for column in range(width):
            z = here[column]
            left, right = here[max(column - 1, 0)], here[min(column + 1, width - 1)]
            step = max(max(abs(left - z), abs(right - z)), max(abs(above[column] - z), abs(below[column] - z)))
            if not step <= _LEAST_JUMP * z and _borders_jump(image, row, column):
                for near in range(max(column - reach, 0), min(column + reach + 1, width)):
                    marked[near] = 1


@kernel(**INLINE)
def spread_marks(marks: Array, row: int, reach: int, out: Array) -> None:
    """Set `out` to whether each pixel of a row has a mark within `reach` above or below it."""
    for column in range(len(out)):
        out[column] = 0
    for near in range(max(row - reach, 0), min(row + reach + 1, len(marks))):
        for column in range(len(out)):
            out[column] |= marks[near, column]


@kernel(**INLINE)
def _borders_jump(depth: Array, row: int, column: int) -> bool:
    for side in range(4):
        down, right = (side - 2) * (side & 1), (side - 1) * (1 - (side & 1))
        own, other = _nearness(depth, row, column), _nearness(depth, row + down, column + right)
        # The inverse depth of a plane changes evenly, so at a slope or a crease the step lies between its neighbours.
        before = own - _nearness(depth, row - down, column - right)
        after = _nearness(depth, row + 2 * down, column + 2 * right) - other
        step = other - own
        excess = abs(step - min(max(step, min(before, after)), max(before, after)))
        if math.isfinite(before + after) and excess > _LEAST_JUMP * max(own, other):
            return True
    return False


@kernel(**INLINE)
def _nearness(depth: Array, row: int, column: int) -> float:
    """The inverse depth; NaN outside the image and where there is no surface."""
    if 0 <= row < depth.shape[0] and 0 <= column < depth.shape[1] and 0.0 < depth[row, column] < math.inf:
        return 1.0 / depth[row, column]
    return math.nan


@kernel(**INLINE)
def mixed_depth(depth: Array, row: int, column: int, reach: int, chance: float) -> float:
    """That of the mean disparity within `reach`. `chance`, from 0 to 1, says where in its pixel the edge runs."""
    total, count, least, most = 0.0, 0, math.inf, 0.0
    for near_row in range(row - reach, row + reach + 1):
        for near_column in range(column - reach, column + reach + 1):
            nearness = _nearness(depth, near_row, near_column)
            if nearness > 0.0:
                total, count, least, most = total + nearness, count + 1, min(least, nearness), max(most, nearness)
    return 1.0 / min(max(total / count + (chance - 0.5) * (most - least) / (2 * reach + 1), least), most)
