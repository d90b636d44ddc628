"""Sharing a force among the taxels of a patch, so that its total and its centre of pressure are kept."""

import math

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array, Vector, cross, dot, norm, scale, subtract
from sensor_sim.plugin.kernels import row_at

_SLACK = 1e-8  # in squared pitches: lets the centre miss where the patch cannot reach it
_MOST_ROUNDS = 30


@kernel(**INNER)
def tangents_of(normal: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors square to a unit normal and to each other: those of MuJoCo's contact frame."""
    second = cross(normal, (0.0, 1.0, 0.0) if abs(normal[1]) < 0.5 else (0.0, 0.0, 1.0))
    second = scale(second, 1.0 / norm(second))
    return cross(second, normal), second


@kernel(**INNER)
def share_load(positions: Array, weights: Array, centre: Vector, normal: Vector, pitch: float, shares: Array) -> float:
    """Fill `shares`, which sum to 1, and return by how many pitches their centre misses `centre`.

    As under a rigid punch on springs, each share is its weight times a plane that is cut off at zero. The plane is
    fitted over the taxels that bear load, until those stop changing.
    """
    first, second = tangents_of(normal)
    first, second = scale(first, 1.0 / pitch), scale(second, 1.0 / pitch)
    level, slope_u, slope_v, bearing = 1.0, 0.0, 0.0, -1
    for _ in range(_MOST_ROUNDS):
        total = sum_u = sum_v = sum_uu = sum_uv = sum_vv = 0.0
        count = 0
        for taxel in range(len(weights)):
            shares[taxel] = 0.0
            if weights[taxel] > 0.0:
                offset = subtract(row_at(positions, taxel), centre)
                u, v, weight = dot(offset, first), dot(offset, second), weights[taxel]
                height = level + slope_u * u + slope_v * v
                if height > 0.0:
                    shares[taxel] = weight * height
                    total, sum_u, sum_v, count = total + weight, sum_u + weight * u, sum_v + weight * v, count + 1
                    sum_uu, sum_uv, sum_vv = sum_uu + weight * u * u, sum_uv + weight * u * v, sum_vv + weight * v * v
        if count == 0:
            return math.inf
        if count == bearing:
            break
        bearing, mean_u, mean_v = count, sum_u / total, sum_v / total
        uu, vv = sum_uu / total - mean_u**2 + _SLACK, sum_vv / total - mean_v**2 + _SLACK
        uv = sum_uv / total - mean_u * mean_v
        slope_u = (uv * mean_v - vv * mean_u) / (uu * vv - uv * uv)
        slope_v = (uv * mean_u - uu * mean_v) / (uu * vv - uv * uv)
        level = 1.0 - slope_u * mean_u - slope_v * mean_v
    total = miss_u = miss_v = 0.0
    for share in shares:
        total += share
    for taxel in range(len(shares)):
        shares[taxel] /= total
        offset = subtract(row_at(positions, taxel), centre)
        miss_u, miss_v = miss_u + shares[taxel] * dot(offset, first), miss_v + shares[taxel] * dot(offset, second)
    return math.hypot(miss_u, miss_v)
