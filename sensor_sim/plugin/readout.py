"""The error keys, applied to a group's measured values."""

import functools
import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.kernel import INLINE, kernel, on_gpu
from sensor_sim.compute.keyed_random import (
    coarse_normal,
    coarse_quantiles,
    derive,
    fill_coarse_normal,
    fill_normal,
    normal,
)
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.layout import Fields, Layout, Record, Shape, on_host
from sensor_sim.plugin.memory import Memory
from sensor_sim.plugin.options import ERROR_KEYS, ErrorOptions, SensorOptions
from sensor_sim.plugin.state import Random, State

_WALK, _INSTABILITY, _CORRELATION_TIME, _NOISE, _DENSITY, _BIAS, _BIAS_SIGMA, _LIMIT, _QUANTIZATION = range(
    len(ERROR_KEYS)
)
_LARGEST_BYTE = 255
_NO_GROWTH = np.empty((0, 0, 0))
_RUN, _RUNS_A_TASK = 2048, 128  # elements of an image that fit the first-level cache, and a millisecond's worth of them


class _Errors(NamedTuple):
    settings: Array
    """(sensors, channels, error keys), with a noise density already turned into `noise`."""
    walk: Array
    """(envs, sensors, elements), with no elements where nothing walks."""
    unstable: Array
    """The same for the Gauss-Markov bias, in its standard deviations. It is NaN until the first capture."""
    wander: Array
    """What those two add to each row of the captures under way, with no elements if neither has any."""
    drawn_bias: Array
    """(envs, sensors) seeds."""
    bounds: tuple[float, float] | None
    """The range of an integer dtype."""


class Readout:
    """Every element has noise, a walk and a drawn bias of its own. Values that are not finite are left alone."""

    def __init__(self, layout: Layout, sections: Mapping[str, str] | None, memory: Memory, period: float) -> None:
        if sections is None:
            sections = {name: "" for name, _, dtype in layout.fields if dtype.kind == "f"}
        self._specs = {name: (shape, dtype) for name, shape, dtype in layout.fields}
        self._sections = {name: section for name, section in sections.items() if name in self._specs}
        self._memory, self._period, self.gpu = memory, period, layout.gpu
        self._fields: dict[str, _Errors] = {}

    @property
    def is_idle(self) -> bool:
        return not self._fields

    def configure(self, names: Sequence[str], options: Sequence[SensorOptions], episode: Random) -> None:
        for sensor, values in zip(names, options, strict=True):
            self._refuse_misplaced(sensor, values)
        fields = {}
        for name, section in self._sections.items():
            shape, dtype = self._specs[name]
            keys = {
                ".".join(filter(None, ["sensors", sensor, section])): getattr(values, section) if section else values
                for sensor, values in zip(names, options, strict=True)
            }
            settings = _settings(keys, shape, self._period)
            if (settings != _settings({"": ErrorOptions()}, shape, self._period)).any():
                drawn_bias, size = episode.seeds(f"bias {name}"), (math.prod(shape),)
                walk = unstable = np.empty((*drawn_bias.shape, 0))
                if settings[..., _WALK].any():
                    walk = self._memory.array(f"walk {name}", size, 0, np.float64)
                if settings[..., _INSTABILITY].any():
                    unstable = self._memory.array(f"instability {name}", size, math.nan, np.float64)
                wander = np.zeros_like(walk if walk.size else unstable)
                bounds = (float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)) if dtype.kind in "iu" else None
                fields[name] = _Errors(settings, walk, unstable, wander, drawn_bias, bounds)
        self._fields = fields

    def _refuse_misplaced(self, sensor: str, options: SensorOptions) -> None:
        sections = sorted(set(self._sections.values()))
        for key in ERROR_KEYS:
            if "" not in sections and getattr(options, key) != ErrorOptions.model_fields[key].default:
                reason = f"put it under {' or '.join(sections)}" if sections else "this sensor takes no error keys"
                raise ConfigError(f"sensors.{sensor}.{key}: {reason}")

    def redraw(self, episode: Random) -> None:
        for name, field in self._fields.items():
            field.drawn_bias[:] = episode.seeds(f"bias {name}")

    def advance(self, state: State) -> None:
        """Take the wandering biases' step, which a skipped capture must too."""
        for name, field in self._fields.items():
            if (wander := field.wander).size:
                if len(wander) != len(state.mounts):
                    wander = np.empty((len(state.mounts), *wander.shape[1:]))
                    self._fields[name] = field._replace(wander=wander)
                biases = field.walk, field.unstable, wander
                _wander(*biases, field.settings, *state.seed_parts(f"walk {name}"), state.dt)

    def apply(self, state: State, value: Any, growth: Array = _NO_GROWTH) -> None:
        """Add the errors to what a hook was handed, in place.

        `growth`, of shape (envs, sensors, channels), multiplies each field's noise and biases on the CPU.
        """
        if growth.size and self.gpu:
            raise ValueError("errors cannot be given a growth on the GPU")
        self.advance(state)
        arrays = vars(value) if isinstance(value, SimpleNamespace) else self._arrays_of(value)
        for name, (settings, _, _, wander, drawn_bias, bounds) in self._fields.items():
            values = arrays[name].reshape(*state.mounts.shape[:2], -1)
            low, high = bounds or (-math.inf, math.inf)
            arguments, stage = (values, settings, wander, drawn_bias), f"noise {name}"
            if self.gpu:
                self.gpu.launch(_read_out_element, values.numel(), *arguments, state.random.seeds(stage), low, high)
            elif (
                values.shape[2] >= _RUN
                and settings.shape[1] == 1
                and not (wander.size or growth.size or settings[..., _BIAS_SIGMA].any())
            ):
                runs = math.prod(values.shape[:2]) * -(-values.shape[2] // _RUN)
                seeds = state.random.seeds(stage)
                task = functools.partial(_read_out_runs, values, settings, seeds, low, high, coarse_quantiles(), runs)
                state.parallel(task, -(-runs // _RUNS_A_TASK))
            else:
                _read_out(*arguments, growth, *state.seed_parts(stage), low, high)

    def _arrays_of(self, value: Any) -> Fields:
        """The arrays behind a Record, a named tuple of tensors, or a lone tensor or array."""
        if isinstance(value, Record):
            return Record.arrays(value)
        parts = value if isinstance(value, tuple) else [value]
        return {name: part if self.gpu else on_host(part) for name, part in zip(self._specs, parts, strict=True)}

    def write_bias(self, name: str, out: Array) -> None:
        """Fill `out`, shaped as the field, with its present bias: the constant, the drawn part and what wanders."""
        if field := self._fields.get(name):
            if field.wander.size and len(field.wander) != len(out):
                raise ValueError("a model that stacks captures must apply the error keys before it asks for their bias")
            _write_bias(out.reshape(*out.shape[:2], -1), field.settings, field.wander, field.drawn_bias)
        else:
            out[...] = 0

    def covariance(self, name: str, options: SensorOptions) -> Array:
        """(channels, channels): of a field's white noise and rounding, for a message."""
        section = self._sections[name]
        errors: ErrorOptions = getattr(options, section) if section else options
        return _covariance(
            errors.noise, errors.noise_density, errors.quantization, self._period, self._specs[name][0][-1]
        )


@functools.lru_cache(maxsize=256)
def _covariance(
    noise: tuple[float, ...], density: tuple[float, ...], quantization: tuple[float, ...], period: float, channels: int
) -> Array:
    return np.eye(channels) * (np.square(noise) + np.square(density) / period + np.square(quantization) / 12)


def _settings(errors_by_key: Mapping[str, ErrorOptions], shape: Shape, period: float) -> Array:
    last_axis = shape[-1] if shape else 1
    rows = []
    for where, errors in errors_by_key.items():
        rows.append([getattr(errors.for_readout(), key) or (math.inf,) * (key == "limit") for key in ERROR_KEYS])
        for key, values in zip(ERROR_KEYS, rows[-1], strict=True):
            if len(values) not in (1, last_axis):
                raise ConfigError(f"{where}.{key}: {list(values)} has {len(values)} values; give 1 or {last_axis}")
    channels = max(len(values) for row in rows for values in row)
    settings = np.array([[np.broadcast_to(values, channels) for values in row] for row in rows], np.float64)
    settings[:, _NOISE] += settings[:, _DENSITY] / math.sqrt(period)
    return np.ascontiguousarray(settings.transpose(0, 2, 1))


@kernel(_nrt=False)
def _wander(
    walk: Array,
    unstable: Array,
    wander: Array,
    settings: Array,
    seeds: Array,
    stage: np.uint64,
    counter: int,
    dt: float,
) -> None:
    elements = wander.shape[2]
    for row in range(wander.shape[0]):
        capture, env = divmod(row, len(seeds))
        for sensor in range(wander.shape[1]):
            seed = derive(derive(seeds[env, sensor], stage), counter + capture)
            for element in range(elements):
                at, setting, total = (env, sensor, element), settings[sensor, element % settings.shape[1]], 0.0
                if setting[_WALK]:
                    walk[at] += setting[_WALK] * math.sqrt(dt) * normal(seed, element)
                    total += walk[at]
                if setting[_INSTABILITY]:
                    draw = normal(seed, elements + element)
                    unstable[at] = _gauss_markov(unstable[at], dt / setting[_CORRELATION_TIME], draw)
                    total += setting[_INSTABILITY] * unstable[at]
                wander[row, sensor, element] = total


@kernel(**INLINE)
def _gauss_markov(previous: float, correlation_times: float, draw: float) -> float:
    """The exact step of a process of variance 1. It starts settled, as in a device that has long been on."""
    if math.isnan(previous):
        return draw
    return math.exp(-correlation_times) * previous + math.sqrt(-math.expm1(-2 * correlation_times)) * draw


@kernel
def _bias(constant: float, sigma: float, seed: np.uint64, walked: float, element: int) -> float:
    return constant + walked + (sigma * normal(seed, element) if sigma else 0.0)


@kernel(_nrt=False)
def _write_bias(out: Array, settings: Array, wander: Array, bias_seeds: Array) -> None:
    for row in range(out.shape[0]):
        for sensor in range(out.shape[1]):
            for element in range(out.shape[2]):
                setting = settings[sensor, element % settings.shape[1]]
                walked = wander[row, sensor, element] if wander.shape[2] else 0.0
                seed = bias_seeds[row % len(bias_seeds), sensor]
                out[row, sensor, element] = _bias(setting[_BIAS], setting[_BIAS_SIGMA], seed, walked, element)


@kernel(_nrt=False)
def _read_out(
    values: Array,
    settings: Array,
    wander: Array,
    bias_seeds: Array,
    growth: Array,
    sensor_seeds: Array,
    stage: np.uint64,
    counter: int,
    low: float,
    high: float,
) -> None:
    """`low` and `high` are finite for an integer dtype alone."""
    channels, wanders = max(settings.shape[1], growth.shape[2]), wander.shape[2] > 0
    for row in range(values.shape[0]):
        capture, env = divmod(row, len(bias_seeds))
        for sensor in range(values.shape[1]):
            seeds = bias_seeds[env, sensor], derive(derive(sensor_seeds[env, sensor], stage), counter + capture)
            for channel in range(channels):
                noise, bias, bias_sigma, limit, step = _errors_of(settings[sensor, channel % settings.shape[1]])
                gain = growth[row, sensor, channel] if growth.size else 1.0
                errors = gain * noise, gain * bias, gain * bias_sigma, limit, step
                for element in range(channel, values.shape[2], channels):
                    value, walked = values[row, sensor, element], wander[row, sensor, element] if wanders else 0.0
                    values[row, sensor, element] = _with_errors(value, errors, gain * walked, seeds, element, low, high)


@kernel
def _read_out_runs(
    values: Array, settings: Array, seeds: Array, low: float, high: float, quantiles: Array, runs: int, task: int
) -> None:
    """A share of `_read_out` where all elements have the same errors, as in most images, in loops that vectorise."""
    draws = np.zeros(_RUN)
    for run in range(task * _RUNS_A_TASK, min((task + 1) * _RUNS_A_TASK, runs)):
        row, first = divmod(run, runs // seeds.size)
        env, sensor = divmod(row, values.shape[1])
        stored = values[env, sensor, first * _RUN : (first + 1) * _RUN]
        noise, bias, _, limit, quantization = _errors_of(settings[sensor, 0])
        if high <= _LARGEST_BYTE:
            fill_coarse_normal(seeds[env, sensor], first * _RUN, quantiles, draws)
        else:
            fill_normal(seeds[env, sensor], first * _RUN, draws[: len(stored)])
        for index in range(len(stored)):
            value = np.float64(stored[index])
            measured = _digitised(value + bias + noise * draws[index], limit, quantization, low, high)
            stored[index] = measured if abs(value) < math.inf else value


@kernel(**INLINE)
def _read_out_element(
    index: int,
    values: Array,
    settings: Array,
    wander: Array,
    bias_seeds: Array,
    noise_seeds: Array,
    low: float,
    high: float,
) -> None:
    """One GPU thread's share of `_read_out`."""
    row, element = divmod(index, values.shape[2])
    env, sensor = divmod(row, values.shape[1])
    setting = settings[sensor, element % settings.shape[1]]
    errors, seeds = _errors_of(setting), (bias_seeds[env, sensor], noise_seeds[env, sensor])
    value, walked = values[env, sensor, element], wander[env, sensor, element] if wander.shape[2] else 0.0
    values[env, sensor, element] = _with_errors(value, errors, walked, seeds, element, low, high)


_rint = np.rint
on_gpu(globals(), _rint=kernel(lambda value: round(value, 0)))  # numba-cuda lacks np.rint


@kernel(**INLINE)
def _errors_of(setting: Array) -> tuple[float, ...]:
    return setting[_NOISE], setting[_BIAS], setting[_BIAS_SIGMA], setting[_LIMIT], setting[_QUANTIZATION]


@kernel(**INLINE)
def _with_errors(
    stored: float,
    errors: tuple[float, ...],
    walked: float,
    seeds: tuple[Any, Any],
    element: int,
    low: float,
    high: float,
) -> float:
    value, (noise, bias, bias_sigma, limit, quantization) = np.float64(stored), errors
    if not math.isfinite(value):
        return value
    value += _bias(bias, bias_sigma, seeds[0], walked, element)
    if noise:
        value += noise * (coarse_normal(seeds[1], element) if high <= _LARGEST_BYTE else normal(seeds[1], element))
    return _digitised(value, limit, quantization, low, high)


@kernel(**INLINE)
def _digitised(value: float, limit: float, quantization: float, low: float, high: float) -> float:
    value = min(max(value, -limit), limit)
    if quantization:
        value = quantization * _rint(value / quantization)
    return min(max(_rint(value), low), high) if math.isfinite(high) else value
