"""Thermal masses joined by conductances, stepped by backward Euler: stable at any step, and conserving energy."""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import Array

STEFAN_BOLTZMANN = 5.670374419e-8  # W/m²K⁴
ZERO_CELSIUS = 273.15  # K

_TOLERANCE = 1e-10  # of the linear solver, relative to the imbalance it starts from


class Masses(NamedTuple):
    """One value for each mass."""

    capacity: Array  # J/K; 0 holds the mass at its temperature, as a reservoir
    convection: Array  # W/K: coefficient × exposed area
    radiation: Array  # W/K⁴: emissivity × Stefan-Boltzmann constant × exposed area
    power: Array  # W


@kernel
def advance(
    masses: Masses,
    pairs: Array,
    conductances: Array,
    ambient: float,
    step: float,
    steps: int,
    lag: float,
    celsius: Array,
    lagging: Array,
) -> None:
    """Take `steps` of `step` seconds, with `conductances` (W/K) between the masses that `pairs` numbers.

    `lagging` follows `celsius` with the time constant `lag`.
    """
    uptake = -math.expm1(-step / lag)
    for _ in range(steps):
        _take_step(masses, pairs, conductances, ambient, step, celsius)
        for mass in range(len(celsius)):
            celsius[mass] = max(celsius[mass], -ZERO_CELSIUS)  # a sink cannot draw heat that is not there
            lagging[mass] += uptake * (celsius[mass] - lagging[mass])


@kernel
def _take_step(masses: Masses, pairs: Array, conductances: Array, ambient: float, step: float, celsius: Array) -> None:
    count = len(celsius)
    inertia, inflow = np.empty(count), np.empty(count)
    ambient_kelvin = ambient + ZERO_CELSIUS
    for mass in range(count):
        kelvin = celsius[mass] + ZERO_CELSIUS
        # T⁴ - Ta⁴, factored into a conductance times T - Ta.
        radiative = masses.radiation[mass] * (kelvin**2 + ambient_kelvin**2) * (kelvin + ambient_kelvin)
        to_ambient = masses.convection[mass] + radiative
        inertia[mass] = masses.capacity[mass] / step
        if inertia[mass] > 0.0 and to_ambient > 0.0:  # in this form a lone mass cools by the exact exponential
            inertia[mass] = to_ambient / -math.expm1(-to_ambient / inertia[mass])
        inflow[mass] = masses.power[mass] + to_ambient * (ambient - celsius[mass])
    _add_outflow(pairs, conductances, celsius, -1.0, inflow)
    _add_solution(inertia, pairs, conductances, inflow, celsius)


@kernel(**INNER)
def _add_outflow(pairs: Array, conductances: Array, values: Array, factor: float, total: Array) -> None:
    for index in range(len(conductances)):
        first, second = pairs[index, 0], pairs[index, 1]
        flow = factor * conductances[index] * (values[first] - values[second])
        total[first] += flow
        total[second] -= flow


@kernel
def _add_solution(inertia: Array, pairs: Array, conductances: Array, residual: Array, celsius: Array) -> None:
    """Add the x that solves inertia·x + outflow(x) = residual, by conjugate gradients. Zero inertia pins x at 0."""
    count = len(celsius)
    weights, direction, product = inertia.copy(), np.zeros(count), np.empty(count)
    for index in range(len(conductances)):
        weights[pairs[index, 0]] += conductances[index]
        weights[pairs[index, 1]] += conductances[index]
    for mass in range(count):
        weights[mass] = 1.0 / weights[mass] if inertia[mass] > 0.0 else 0.0
    first_error, previous_error = 0.0, 1.0
    for _ in range(10 * count):
        error = 0.0
        for mass in range(count):
            error += weights[mass] * residual[mass] ** 2
        first_error = first_error or error
        if error <= max(first_error * _TOLERANCE**2, 1e-200):
            return
        for mass in range(count):
            direction[mass] = weights[mass] * residual[mass] + direction[mass] * error / previous_error
            product[mass] = inertia[mass] * direction[mass]
        _add_outflow(pairs, conductances, direction, 1.0, product)
        curvature = 0.0
        for mass in range(count):
            curvature += direction[mass] * product[mass]
        for mass in range(count):
            celsius[mass] += direction[mass] * error / curvature
            residual[mass] -= product[mass] * error / curvature
        previous_error = error
