"""How a press or a drag at one marker of an elastomer moves the others: summed directly, or by FFT on a grid."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np
import scipy.fft
import scipy.special

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.kernels import row_at
from sensor_sim.sensors.touch.probes import Probes
from sensor_sim.sensors.touch.tracking import across

# The channels of a load: each marker's depth, its bulge, and three for its drag times its depth.
DEPTH, BULGE, DRAG, LOAD_CHANNELS = 0, 1, 2, 5
# The channels of an influence: three for the sideways push, then the weights of a bulge and of a drag.
_BULGE_WEIGHT, _DRAG_WEIGHT, _INFLUENCES = 3, 4, 5
_SUMS = 8  # at each marker: three of push, the bulge, three of weighted drag, and the drag's weights

_FEWEST_FOR_FFT = 500  # markers; below this the direct sum is quicker
_FFT_BYTES_PER_MARKER = 1000
_UNSTATED_THICKNESS = 0.004  # m: the reach of incompressible flow in a layer whose thickness is not given
_FAR_FIELD = 8.0  # thicknesses, beyond which a bonded layer's flow falls as 1 / r


@dataclasses.dataclass(frozen=True)
class Material:
    lambda_d: float
    lambda_s: float
    compressibility: float
    thickness: float
    dilate_scale: float
    shear_scale: float

    @property
    def width(self) -> float:
        """The standard deviation of the dilation's Gaussian [m]."""
        return 1 / math.sqrt(2 * self.lambda_d)

    def influence(self, offsets: Array, area: float) -> Array:
        """The (5, ...) channels at (3, ...) sideways offsets from a marker that stands for `area`."""
        squared = np.sum(offsets**2, axis=0)
        gaussian = math.sqrt(math.e) * np.exp(-self.lambda_d * squared)
        # Each profile times the distance peaks at 1, so that the blend has no jump at either end.
        push = self.compressibility * gaussian / self.width
        if self.compressibility < 1:
            push += (1 - self.compressibility) * self._incompressible(np.sqrt(squared))
        weight = self.dilate_scale * area / self.width**2
        return np.stack([*(weight * push * offsets), weight * gaussian, np.exp(-self.lambda_s * squared)])

    def _incompressible(self, distance: Array) -> Array:
        if not self.thickness:
            return 2 * _UNSTATED_THICKNESS / (distance**2 + _UNSTATED_THICKNESS**2)
        radii, flow = _bonded_layer()
        scaled = distance / self.thickness
        far = np.minimum(1.0, _FAR_FIELD / np.maximum(scaled, 1.0))
        return np.interp(scaled, radii, flow) * far / np.maximum(distance, 1e-12)


@functools.cache
def _bonded_layer() -> tuple[Array, Array]:
    """Radii in thicknesses, and the outward flow there: the Hankel transform of 2q² / (sinh 2q - 2q), peaking at 1."""
    radii, q = np.linspace(0, _FAR_FIELD, 401), (np.arange(500) + 0.5) * 0.03
    flow = (scipy.special.j1(np.outer(radii, q)) * 2 * q**3 / (np.sinh(2 * q) - 2 * q)).sum(axis=1)
    return radii, flow / flow.max()


class DirectSum:
    """For markers anywhere: a table in which each marker's influence on all others is one run of columns."""

    def __init__(self, material: Material, probes: Probes) -> None:
        self._markers, area = (probes.normals, probes.radii, material.shear_scale), math.prod(probes.spacing)
        self._starts, blocks = (_offsets_on_grid if probes.is_flat_grid else _offsets_anywhere)(probes)
        self._table = np.empty((_INFLUENCES, self._starts.max() + len(probes.radii)), np.float32)
        end = 0
        for offsets in blocks:
            influence, end = material.influence(offsets.T, area), end + len(offsets)
            # Denormal numbers are slow.
            self._table[:, end - len(offsets) : end] = np.where(np.abs(influence) < 1e-20, 0.0, influence)

    def displace(self, loads: Array, sensor: int, out: Array) -> None:
        """Turn one sensor's part of the (envs, sensors, 5, markers) loads into its part of the displacements."""
        _sum_directly(self._table, self._starts, loads, sensor, *self._markers, out)


def _offsets_anywhere(probes: Probes) -> tuple[Array, Iterator[Array]]:
    """Where each marker's run starts, and the sideways offsets of the table's columns, a block at a time."""
    positions, normals = probes.positions, probes.normals
    offsets = (positions - position for position in positions)
    sideways = (each - normals * np.sum(each * normals, axis=1, keepdims=True) for each in offsets)
    return np.arange(len(positions)) * len(positions), sideways


def _offsets_on_grid(probes: Probes) -> tuple[Array, Iterator[Array]]:
    """The same, but the markers of one column share a block, so that the table fits the processor's cache."""
    (rows, columns), (x_spacing, y_spacing) = probes.shape, probes.spacing
    x, y = np.meshgrid(np.arange(columns) * x_spacing, np.arange(1 - rows, rows) * y_spacing)
    from_first_column = np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3)
    row, column = np.divmod(np.arange(rows * columns), columns)
    starts = column * len(from_first_column) + (rows - 1 - row) * columns
    return starts, (from_first_column - (index * x_spacing, 0, 0) for index in range(columns))


class Convolution:
    """For a flat, regular grid, where an influence depends on the offset alone."""

    def __init__(self, material: Material, probes: Probes) -> None:
        self._shape, self._markers = probes.shape, (probes.normals, probes.radii, material.shear_scale)
        self._padded = [scipy.fft.next_fast_len(2 * side - 1, real=True) for side in probes.shape]
        rows, columns = (np.fft.fftfreq(side, 1 / side) for side in self._padded)
        x, y = np.meshgrid(columns * probes.spacing[0], rows * probes.spacing[1])
        influence = material.influence(np.stack([x, y, 0 * x]), math.prod(probes.spacing))
        self._spectra = scipy.fft.rfft2(influence[[0, 1, _BULGE_WEIGHT, *[_DRAG_WEIGHT] * 3]])

    def displace(self, loads: Array, sensor: int, out: Array) -> None:
        """As `DirectSum.displace`."""
        (rows, columns), sums = self._shape, np.zeros((_SUMS, *self._shape), np.float32)
        for own, displacements in zip(loads[:, sensor], out[:, sensor], strict=True):
            if not own[DEPTH].any():
                displacements.fill(0)
                continue
            spectra = scipy.fft.rfft2(own[: DRAG + 2].reshape(-1, rows, columns), self._padded)
            products = spectra[[DEPTH, DEPTH, BULGE, DRAG, DRAG + 1, DEPTH]] * self._spectra
            # Nothing is pushed or dragged along z.
            sums[[0, 1, 3, 4, 5, 7]] = scipy.fft.irfft2(products, self._padded)[:, :rows, :columns]
            _combine(sums.reshape(_SUMS, -1), *self._markers, displacements)


def field_for(material: Material, probes: Probes) -> DirectSum | Convolution:
    return (Convolution if _suits_fft(probes) else DirectSum)(material, probes)


def field_bytes(probes: Probes) -> int:
    count = len(probes.radii)
    return _FFT_BYTES_PER_MARKER * count if _suits_fft(probes) else 4 * _INFLUENCES * count**2


def _suits_fft(probes: Probes) -> bool:
    return probes.is_flat_grid and len(probes.radii) >= _FEWEST_FOR_FFT


@kernel(fastmath={"contract"})
def _sum_directly(
    table: Array, starts: Array, loads: Array, sensor: int, normals: Array, radii: Array, shear_scale: float, out: Array
) -> None:
    sums = np.empty((_SUMS, len(starts)), np.float32)
    for env in range(len(loads)):
        sums.fill(0.0)
        own = loads[env, sensor]
        for source in range(len(starts)):
            if own[DEPTH, source] != 0.0:
                _add_source(table, np.uint64(starts[source]), own, source, sums)
        _combine(sums, normals, radii, shear_scale, out[env, sensor])


@kernel(fastmath={"contract"}, **INNER)
def _add_source(table: Array, start: np.uint64, loads: Array, source: int, sums: Array) -> None:
    """Two loops, each with few enough arrays for the compiler to vectorise it."""
    depth, bulge = np.float32(loads[DEPTH, source]), np.float32(loads[BULGE, source])
    x, y, z = np.float32(loads[DRAG, source]), np.float32(loads[DRAG + 1, source]), np.float32(loads[DRAG + 2, source])
    for marker in range(sums.shape[1]):
        column = start + np.uint64(marker)  # unsigned, or it might count from the end
        sums[0, marker] += depth * table[0, column]
        sums[1, marker] += depth * table[1, column]
        sums[2, marker] += depth * table[2, column]
        sums[3, marker] += bulge * table[_BULGE_WEIGHT, column]
    for marker in range(sums.shape[1]):
        weight = table[_DRAG_WEIGHT, start + np.uint64(marker)]
        sums[4, marker] += x * weight
        sums[5, marker] += y * weight
        sums[6, marker] += z * weight
        sums[7, marker] += depth * weight


@kernel(_nrt=False)
def _combine(sums: Array, normals: Array, radii: Array, shear_scale: float, out: Array) -> None:
    """The drag is a weighted mean, scaled so that the marker held most firmly follows the object."""
    firmest = 1e-30
    for marker in range(len(normals)):
        firmest = max(firmest, sums[7, marker])
    for marker in range(len(normals)):
        normal = row_at(normals, marker)
        drag = across((sums[4, marker] * 1.0, sums[5, marker] * 1.0, sums[6, marker] * 1.0), normal)
        for axis in range(3):
            moved = sums[axis, marker] + sums[3, marker] * normal[axis] + drag[axis] * (shear_scale / firmest)
            out[marker, axis] = moved if radii[marker] > 0.0 else 0.0
