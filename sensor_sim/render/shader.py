"""How shading code is compiled, and the arithmetic that all of it shares."""

import math

from sensor_sim.compute.kernel import merged_kernel
from sensor_sim.compute.lanes import Floats, Vectors, splat, where
from sensor_sim.compute.spatial import Array, dot, scale, subtract

BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
TINY = 1e-12

shader = merged_kernel
"""The decorator of shading code, whose calls nest so deeply that it compiles much faster this way."""


@shader
def unit(a: Vectors) -> Vectors:
    return scale(a, 1.0 / math.sqrt(dot(a, a) + TINY * TINY))


@shader
def modulate(a: Vectors, b: Vectors) -> Vectors:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@shader
def roots(light: Vectors) -> Vectors:
    """The displayed levels of an amount of light."""
    return math.sqrt(max(0.0, light[0])), math.sqrt(max(0.0, light[1])), math.sqrt(max(0.0, light[2]))


@shader
def vector_of(values: Array) -> Vectors:
    """Three numbers, in every lane."""
    return splat((values[0], values[1], values[2]))


@shader
def reflect(direction: Vectors, normal: Vectors) -> Vectors:
    return subtract(direction, scale(normal, 2.0 * dot(direction, normal)))


@shader
def power(base: Floats, exponent: Floats) -> Floats:
    """`base ** exponent` within 0.02, for a base in [0, 1] and an exponent of 0, or of 1 or more."""
    ratio = (1.0 - base) / (1.0 + base)
    square = ratio * ratio
    eighth = 0.25 * exponent * ratio * (1.0 + square * (1 / 3 + square * (0.2 + square * 0.5)))
    root = min(1.0 + eighth * (1.0 + eighth * (0.5 + eighth * (1 / 6))), 16.0)  # keeps clear of slow, denormal floats
    root = root * root
    root = root * root
    return 1.0 / (root * root)


@shader
def turns(y: Floats, x: Floats) -> Floats:
    """`atan2(y, x)` in whole turns, within 2e-6 (Abramowitz and Stegun, 4.4.47)."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + TINY)
    square = ratio * ratio
    angle = 0.999866 + square * (-0.3302995 + square * (0.180141 + square * (-0.085133 + square * 0.0208351)))
    angle = angle * ratio * (0.5 / math.pi)
    angle = where(abs(y) > abs(x), 0.25 - angle, angle)
    angle = where(x < 0.0, 0.5 - angle, angle)
    return where(y < 0.0, -angle, angle)
