"""What a real skin adds to its readings: unsteady reach, uneven gain, crosstalk, hysteresis and dead taxels."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import NonNegative, Probability
from sensor_sim.sensors.touch.crosstalk import Crosstalk
from sensor_sim.sensors.touch.probes import Flat, ProbeOptions, Probes, refuse_unused

KernelSide = Annotated[int, Field(ge=1)]


class ImperfectionOptions(ProbeOptions):
    probe_radius_noise: NonNegative = 0.0
    """The most by which a probe's radius is off in each sample, drawn uniformly [m]."""
    probe_gain: Flat[NonNegative] = (1.0,)
    """A factor on what a probe feels: one number, or one for each."""
    probe_gain_resample_range: tuple[NonNegative, NonNegative] | None = None
    """The range of a further factor, drawn uniformly for each probe at each reset."""
    crosstalk_strength: Probability = 0.0
    """The part of each reading that spreads to its neighbours in a grid."""
    crosstalk_sigma: Annotated[float, Field(ge=0, le=10)] = 0.0
    """The standard deviation of that spread [m]."""
    crosstalk_kernel: Flat[float] = ()
    """In place of those, weights row by row: one kernel, two for normal and the rest, or normal, shear and torque."""
    crosstalk_kernel_shape: tuple[KernelSide, KernelSide] | None = None
    """Each kernel's rows and columns, both odd; by default it is square."""
    hysteresis_strength: NonNegative = 0.0
    """The part by which a sudden change overshoots."""
    hysteresis_tau: NonNegative = 0.0
    """The time constant with which the overshoot relaxes [s]."""
    dead_taxel_probability: Probability = 0.0
    """The chance, at each reset, that a probe is stuck at one value."""
    dead_taxel_value_range: tuple[float, float] = (0.0, 0.0)
    """The range from which that value is drawn uniformly [the reading's unit]."""

    @model_validator(mode="after")
    def _check_imperfections(self) -> Self:
        self.per_probe("probe_gain")
        for pair in (("crosstalk_strength", "crosstalk_sigma"), ("hysteresis_strength", "hysteresis_tau")):
            for key, other in (pair, pair[::-1]):
                if not getattr(self, other):
                    refuse_unused(self, key, f"{other} is 0")
        for key in ("probe_gain_resample_range", "dead_taxel_value_range"):
            if (span := getattr(self, key)) and span[0] > span[1]:
                raise ValueError(f"{key} is {list(span)}; give the lower end first")
        if not self.dead_taxel_probability:
            refuse_unused(self, "dead_taxel_value_range", "dead_taxel_probability is 0")
        if self.crosstalk_kernel:
            refuse_unused(self, "crosstalk_strength", "crosstalk_kernel takes its place")
            self._given_kernels()
        else:
            refuse_unused(self, "crosstalk_kernel_shape", "there is no crosstalk_kernel")
        if self.crosstalk_strength and self.probes and self.rows == 1:
            raise ValueError("crosstalk_strength needs a grid: set `rows` to arrange `probes` in one")
        return self

    def _given_kernels(self) -> Array:
        size = len(self.crosstalk_kernel)
        for count in (1, 2, 3):
            rows, columns = self.crosstalk_kernel_shape or (math.isqrt(size // count),) * 2
            if count * rows * columns == size and rows % 2 and columns % 2:
                return np.reshape(self.crosstalk_kernel, (count, rows, columns))
        raise ValueError(
            f"crosstalk_kernel has {size} numbers; give one, two or three kernels with odd sides,"
            " and crosstalk_kernel_shape unless they are square"
        )

    def crosstalk(self, probes: Probes) -> Crosstalk | None:
        if self.crosstalk_strength:
            return Crosstalk.gaussian(self.crosstalk_strength, self.crosstalk_sigma, probes)
        return Crosstalk.given(self._given_kernels(), probes) if self.crosstalk_kernel else None


@kernel(_nrt=False)
def add_hysteresis(settings: Array, elapsed: float, step: float, memory: Array, values: Array) -> None:
    """A standard linear solid on (envs, sensors, elements) values; `memory` holds the last input and the overshoot.

    It is the filter run at every physics `step` on an input that changes evenly between captures, so that the rate
    does not change the response.
    """
    for sensor in range(values.shape[1]):
        strength, tau = settings[sensor].hysteresis_strength, settings[sensor].hysteresis_tau
        if tau == 0.0:
            continue
        decay, uptake = math.exp(-elapsed / tau), math.expm1(-elapsed / tau) / math.expm1(-step / tau) * step / elapsed
        for env in range(values.shape[0]):
            previous, overshoot, inputs = memory[env, sensor, 0], memory[env, sensor, 1], values[env, sensor]
            for element in range(len(inputs)):
                excess = decay * overshoot[element] + uptake * (inputs[element] - previous[element])
                overshoot[element], previous[element] = excess if abs(excess) > 1e-30 else 0.0, inputs[element]
                inputs[element] += strength * excess
