"""The lens models of CameraInfo. Points are in the optical frame, and pixel centres are integers."""

import dataclasses
import functools
import math
from typing import Literal, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, Vector, norm, scale, subtract

DistortionModel = Literal["plumb_bob", "rational_polynomial", "equidistant"]
COEFFICIENT_COUNTS: dict[DistortionModel, int] = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
SPREAD = 3  # the column of `Lens.rays` that follows x, y and z

_NEWTON_STEPS = 30
_TOLERANCE = 1e-10
_DIFFERENCE_STEP = 1e-7


class Projection(NamedTuple):
    """A lens, for kernels."""

    intrinsics: tuple[float, ...]  # fx, fy, cx and cy
    coefficients: tuple[float, ...]
    is_fisheye: bool
    widest_cosine: float  # of the angle from the axis to just outside the image's furthest corner


@dataclasses.dataclass(frozen=True)
class Lens:
    """An image's size and calibration."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: DistortionModel = "plumb_bob"
    distortion: tuple[float, ...] = (0.0,) * 5
    cutoff_angle: float = math.pi  # from the axis, beyond which it has no ray

    @property
    def matrix(self) -> Array:
        """K."""
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def is_pinhole(self) -> bool:
        return self.model != "equidistant" and not any(self.distortion) and self.cutoff_angle >= math.pi

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @functools.cached_property
    def rays(self) -> Array:
        """(height, width, 4): each pixel's unit direction and the angle that it spans; 0 where the lens has no ray."""
        rays = np.zeros((self.height, self.width, 4), np.float32)
        _fill_rays(*self._parameters(), rays)
        rays[rays[..., 2] < math.cos(self.cutoff_angle)] = 0
        return rays

    @functools.cached_property
    def projection(self) -> Projection:
        spreads = self.rays[..., SPREAD]
        return Projection(*self._parameters(), float(self.rays[..., 2][spreads > 0].min(initial=1) - 2 * spreads.max()))

    def spread_directions(self, side: int) -> Array:
        """(rays, 3) unit vectors through a grid of at most `side` by `side` pixels that spans the image."""
        rows, columns = np.meshgrid(*(np.linspace(0, size - 1, min(size, side)).astype(int) for size in self.shape))
        if not self.is_pinhole:
            rays = self.rays[rows, columns]
            return rays[rays[..., SPREAD] > 0, :SPREAD].astype(float)
        points = np.dstack([(columns - self.cx) / self.fx, (rows - self.cy) / self.fy, np.ones(rows.shape)])
        return (points / np.linalg.norm(points, axis=-1, keepdims=True)).reshape(-1, 3)

    def corner_directions(self) -> Array:
        """(4, 3) unit vectors through the image's corners, in order round it; NaN where the lens has no ray."""
        right, bottom = self.width - 0.5, self.height - 0.5
        corners = np.array([(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)])
        corners = (corners - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.array([_direction(*self._parameters()[1:], *corner) for corner in corners])

    def _parameters(self) -> tuple[tuple[float, ...], tuple[float, ...], bool]:
        coefficients = (*map(float, self.distortion), *[0.0] * (8 - len(self.distortion)))
        return tuple(map(float, (self.fx, self.fy, self.cx, self.cy))), coefficients, self.model == "equidistant"


@kernel
def _distort(k: tuple[float, ...], is_fisheye: bool, x: float, y: float) -> tuple[float, float]:
    """Distort a point whose radius is the tangent of its ray's angle from the axis, or for a fisheye that angle."""
    r2 = x * x + y * y
    if is_fisheye:
        gain = 1.0 + r2 * (k[0] + r2 * (k[1] + r2 * (k[2] + r2 * k[3])))
        return x * gain, y * gain
    gain = (1.0 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1.0 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))
    return (
        x * gain + 2.0 * k[2] * x * y + k[3] * (r2 + 2.0 * x * x),
        y * gain + 2.0 * k[3] * x * y + k[2] * (r2 + 2.0 * y * y),
    )


@kernel
def _direction(k: tuple[float, ...], is_fisheye: bool, distorted_x: float, distorted_y: float) -> Vector:
    """Invert `_distort` by Newton's method. Past the fold of the polynomial there is no ray, and this gives NaN."""
    x = y = 0.0
    for _ in range(_NEWTON_STEPS):
        at_x, at_y = _distort(k, is_fisheye, x, y)
        error_x, error_y = distorted_x - at_x, distorted_y - at_y
        if abs(error_x) + abs(error_y) < _TOLERANCE:
            radius = math.sqrt(x * x + y * y)
            if not is_fisheye or radius == 0.0:
                return scale((x, y, 1.0), 1.0 / norm((x, y, 1.0)))
            if radius > math.pi:
                break
            return x * math.sin(radius) / radius, y * math.sin(radius) / radius, math.cos(radius)
        right_x, right_y = _distort(k, is_fisheye, x + _DIFFERENCE_STEP, y)
        below_x, below_y = _distort(k, is_fisheye, x, y + _DIFFERENCE_STEP)
        a, b, c, d = right_x - at_x, below_x - at_x, right_y - at_y, below_y - at_y
        if a * d <= b * c or a + d <= 0.0:
            break
        gain = _DIFFERENCE_STEP / (a * d - b * c)
        step_x, step_y = gain * (d * error_x - b * error_y), gain * (a * error_y - c * error_x)
        damping = max(1.0, math.sqrt(step_x * step_x + step_y * step_y) / (1.0 + abs(x) + abs(y)))
        x, y = x + step_x / damping, y + step_y / damping
    return math.nan, math.nan, math.nan


@kernel
def _fill_rays(intrinsics: tuple[float, ...], k: tuple[float, ...], is_fisheye: bool, rays: Array) -> None:
    fx, fy, cx, cy = intrinsics
    for row in range(rays.shape[0]):
        left = (math.nan, math.nan, math.nan)
        for column in range(-1, rays.shape[1]):
            direction = _direction(k, is_fisheye, (column - cx) / fx, (row - cy) / fy)
            if column >= 0 and not math.isnan(direction[2]):
                for axis in range(3):
                    rays[row, column, axis] = direction[axis]
                rays[row, column, SPREAD] = 1.0 / fx if math.isnan(left[2]) else norm(subtract(direction, left))
            left = direction


@kernel
def project(projection: Projection, point: Vector) -> tuple[float, float]:
    """The column and row at which a point appears; NaN for one that the lens cannot image."""
    (fx, fy, cx, cy), (x, y, z) = projection.intrinsics, point
    radius = math.sqrt(x * x + y * y)
    gain = math.atan2(radius, z) / radius if projection.is_fisheye and radius > 0.0 else 1.0 / z
    if not z > projection.widest_cosine * norm(point) or gain < 0.0:  # far outside, the polynomial folds back in
        gain = math.nan
    distorted_x, distorted_y = _distort(projection.coefficients, projection.is_fisheye, x * gain, y * gain)
    return fx * distorted_x + cx, fy * distorted_y + cy
