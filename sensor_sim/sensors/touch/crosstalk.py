"""How a reading spreads to the neighbouring taxels of a grid."""

import dataclasses
import math

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.sensors.touch.probes import Probes

_NORMAL, _SHEAR, _TORQUE = range(3)
_WIDEST_GAUSSIAN = 1e5  # cells


@dataclasses.dataclass(frozen=True)
class Crosstalk:
    kept: float
    """The part of a reading that stays where it is, beside what the kernels give."""
    passes: list[list[Array]]
    """Kernels to apply in turn, for the normal part, the shear and the torque. The last also serves those after it."""
    normals: Array

    @classmethod
    def given(cls, kernels: Array, probes: Probes) -> "Crosstalk":
        return cls(0.0, [[weights] for weights in kernels], probes.normals.reshape(*probes.shape, 3))

    @classmethod
    def gaussian(cls, strength: float, sigma: float, probes: Probes) -> "Crosstalk":
        grid, weights = probes.positions.reshape(*probes.shape, 3), []
        for axis, side in enumerate(probes.shape):
            gaps = np.linalg.norm(np.diff(grid, axis=axis), axis=-1)
            step = np.median(gaps[gaps > 0]) if gaps.any() else probes.spacing[1 - axis]
            weights.append(np.expand_dims(_gaussian(sigma / step, side), 1 - axis))
        return cls(1 - strength, [[strength * weights[0], weights[1]]], probes.normals.reshape(grid.shape))

    def apply(self, field: Array, is_torque: bool) -> None:
        """Mix one sensor's (envs, rows, columns, ...) field in place. What spreads past the edges is lost."""
        if not field.any():
            return
        if field.ndim == 3:
            field[:] = self._mixed(field[..., None], _NORMAL)[..., 0]
        elif is_torque:
            field[:] = self._mixed(field, _TORQUE)
        else:
            pressure = np.einsum("ercx,rcx->erc", field, self.normals)[..., None]
            shear = field - pressure * self.normals
            field[:] = self._mixed(pressure, _NORMAL) * self.normals + self._mixed(shear, _SHEAR)

    def _mixed(self, values: Array, part: int) -> Array:
        spread = values = np.ascontiguousarray(values, np.float64)
        for weights in self.passes[min(part, len(self.passes) - 1)]:
            spread = _correlate(spread, weights)
        return self.kept * values + spread


def _gaussian(sigma_cells: float, side: int) -> Array:
    """Weights that sum to 1 over three sigma, less those that no taxel of the grid is far enough to use."""
    sigma_cells = min(max(sigma_cells, 0.01), _WIDEST_GAUSSIAN)  # any narrower, and it is one cell all the same
    half = math.ceil(3 * sigma_cells)
    offsets = np.arange(-half, half + 1)
    weights = np.exp(-0.5 * (offsets / sigma_cells) ** 2)
    return (weights / weights.sum())[np.abs(offsets) < side]


@kernel
def _correlate(values: Array, weights: Array) -> Array:
    """Of (envs, rows, columns, channels) values, padded with zeros.

    It passes over unloaded taxels; SciPy's does not, and needs memory as the square of the kernel's size.
    """
    out = np.zeros(values.shape)
    envs, rows, columns, channels = values.shape
    half_rows, half_columns = weights.shape[0] // 2, weights.shape[1] // 2
    for env in range(envs):
        for row in range(rows):
            for column in range(columns):
                for channel in range(channels):
                    value = values[env, row, column, channel]
                    if value == 0.0:
                        continue
                    for to_row in range(max(row - half_rows, 0), min(row + half_rows + 1, rows)):
                        for to_column in range(max(column - half_columns, 0), min(column + half_columns + 1, columns)):
                            weight = weights[half_rows + row - to_row, half_columns + column - to_column]
                            out[env, to_row, to_column, channel] += weight * value
    return out
