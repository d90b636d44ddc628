"""The base of the sensors that have probes. It applies their imperfections and publishes their stand-ins for rviz2."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from sensor_sim import messages
from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import markers
from sensor_sim.plugin import Outgoing, Positive, Random, SensorModel, State
from sensor_sim.sensors.touch import views
from sensor_sim.sensors.touch.imperfections import ImperfectionOptions, add_hysteresis
from sensor_sim.sensors.touch.probes import records, refusal

_BYTES_PER_PROBE = 250  # in each environment: its nearest solid, gain, hysteresis, anchor and the like


class SkinOptions(ImperfectionOptions):
    publish_heatmap: bool = False
    """Also publish the size of each reading as an image with a pixel for each probe, on `/NAME/heatmap`."""
    full_scale: Positive | None = None
    """The reading that gets the hottest colour and the longest arrow [its unit]; by default the largest, over noise."""

    def idle_keys(self) -> dict[str, str]:
        is_shown = self.publish_heatmap or self.draw_debug
        return super().idle_keys() | ({} if is_shown else {"full_scale": "publish_heatmap and draw_debug are off"})


SkinOptionsT = TypeVar("SkinOptionsT", bound=SkinOptions)


class Skin(SensorModel[SkinOptionsT]):
    """Every field of a sample is (rows, columns, ...).

    Those in `error_sections` get, on the measured branch and in this order: radius noise, gain, crosstalk, hysteresis,
    the error keys, dead taxels.
    """

    output: ClassVar[tuple[str, str]]
    """The name and the message type of the main topic."""
    shown_field: ClassVar[str]
    """What the heat map and the markers show."""
    error_sections: ClassVar[Mapping[str, str]]
    uses_numpy = True
    checks_every_capture = False

    @classmethod
    def working_bytes(cls, options: SkinOptionsT, n_envs: int) -> int:
        return _BYTES_PER_PROBE * options.probe_count() * (n_envs + 1)

    def build(self) -> None:
        self.probes = [options.layout() for options in self.options]
        self.positions = np.array([probes.positions for probes in self.probes])
        self.normals = np.array([probes.normals for probes in self.probes])
        self.radii = np.array([probes.radii for probes in self.probes])
        self._radius_noise = np.array([[options.probe_radius_noise] for options in self.options]) * (self.radii > 0)
        self.reach = np.where(self.radii > 0, self.radii + self._radius_noise, -np.inf)
        """(sensors, probes): the most that a radius can be; minus infinity for a filler."""
        self.flawless = np.tile(self.radii, (self.n_envs, 1, 1)), np.ones((self.n_envs, *self.radii.shape))
        """The radii and the gains with which to `feel` the truth."""
        self._build_imperfections()

    def _build_imperfections(self) -> None:
        shapes, count = self.internal_shape(self.options[0]), self.radii.shape[1]
        self._crosstalk = [each.crosstalk(probes) for each, probes in zip(self.options, self.probes, strict=True)]
        most = sum(len(shapes[name]) - 1 if name != "torque" else 1 for name in self.error_sections)
        for name, crosstalk in zip(self.names, self._crosstalk, strict=True):
            if crosstalk and (given := len(crosstalk.passes)) > most:
                raise refusal(name, "crosstalk_kernel", f"this type takes at most {most} kernels, not {given}")
        fixed_gains = np.array([options.per_probe("probe_gain") for options in self.options])
        has_gain = bool((fixed_gains != 1).any()) or self._any_has("probe_gain_resample_range")
        feels = type(self).feel is not Skin.feel
        self._feels_twice = feels and (has_gain or bool(self._radius_noise.any()))
        self._scales_output = has_gain and not feels
        self._gains = self.memory_array("gains", (count,), fixed_gains)
        self._stuck_at = self.memory_array("stuck at", (count,), np.where(self.radii > 0, np.nan, 0.0))
        self._hysteresis = records(self.options, "hysteresis_strength", "hysteresis_tau")
        self._relaxing = {
            name: self.memory_array(f"hysteresis {name}", (2, math.prod(shapes[name])))
            for name in self.error_sections
            if self._any_has("hysteresis_tau")
        }

    def _any_has(self, key: str) -> bool:
        return any(getattr(options, key) for options in self.options)

    def reset(self, envs: EnvIndices, random: Random) -> None:
        def drawn(stage: str, sensor: int, span: tuple[float, float]) -> Array:
            seeds = random.seeds(stage)[envs, sensor, None]
            return np.interp(keyed_random.draw(seeds, self.radii.shape[1], False)[:, 0], (0, 1), span)

        for sensor, options in enumerate(self.options):
            if options.probe_gain_resample_range:
                self._gains[envs, sensor] *= drawn("gain", sensor, options.probe_gain_resample_range)
            if options.dead_taxel_probability:
                is_dead = (drawn("fate", sensor, (0, 1)) < options.dead_taxel_probability) & (self.radii[sensor] > 0)
                stuck_at = drawn("stuck at", sensor, options.dead_taxel_value_range)
                self._stuck_at[envs, sensor] = np.where(is_dead, stuck_at, self._stuck_at[envs, sensor])

    def skips(self, stage: str) -> bool:
        if stage == "measure_both":
            return not self._feels_twice
        if stage == "disturb":
            return not (self._relaxing or any(self._crosstalk) or self._scales_output)
        return stage == "readout" and bool(self.radii.all()) and not self._any_has("dead_taxel_probability")

    def feel(self, state: State, radii: Array, gains: Array, out: Any) -> None:
        """The part of `measure` that depends on the (envs, sensors, probes) radii and gains.

        In a type without it, the gain scales the output.
        """
        raise NotImplementedError

    def measure_both(self, state: State, truth: Any, measured: Any) -> None:
        self.measure(state, truth)
        radii = self.flawless[0]
        if self._radius_noise.any():
            swing = 2 * state.random.uniform_array("radius", radii.shape[2:]) - 1
            radii = np.maximum(radii + swing * self._radius_noise, 0.0)
        self.feel(state, radii, self._gains, measured)

    def disturb(self, state: State, value: Any) -> None:
        fields = vars(value)
        for name in self.error_sections:
            field = fields[name]
            if self._scales_output:
                field.reshape(*self._gains.shape, -1)[:] *= self._gains[..., None]
            for sensor, crosstalk in enumerate(self._crosstalk):
                if crosstalk:
                    crosstalk.apply(field[:, sensor], is_torque=name == "torque")
            if self._relaxing:
                values = field.reshape(*field.shape[:2], -1)
                add_hysteresis(self._hysteresis, state.dt, self.world.step_ns / 1e9, self._relaxing[name], values)

    def readout(self, state: State, value: Any) -> None:
        super().readout(state, value)
        if (is_stuck := ~np.isnan(self._stuck_at)).any():
            for name, field in vars(value).items():
                if name in self.error_sections:
                    field.reshape(*is_stuck.shape, -1)[is_stuck] = self._stuck_at[is_stuck, None]
                elif field.dtype == np.bool_:
                    field.reshape(is_stuck.shape)[is_stuck] = False

    @classmethod
    def topics(cls, options: SkinOptionsT) -> dict[str, str]:
        heatmap = {"heatmap": "sensor_msgs/msg/Image"} if options.publish_heatmap else {}
        return {cls.output[0]: f"sensor_sim/msg/{cls.output[1]}", **heatmap}

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        if output != "heatmap":
            return self.message(sample)
        return views.heatmap(sample, views.fractions(self._magnitudes(sample), self._full_scale(sample)))

    def _magnitudes(self, sample: Outgoing) -> Array:
        return np.linalg.norm(np.atleast_3d(getattr(sample.data, self.shown_field)), axis=-1)

    def _full_scale(self, sample: Outgoing) -> float | None:
        if sample.options.full_scale or self.shown_field not in self.error_sections:
            return sample.options.full_scale
        return views.scale_above_noise(self._magnitudes(sample), sample.options, self.period)

    def message(self, sample: Outgoing) -> bytes:
        """The message of the main topic."""
        raise NotImplementedError

    def probe_message(self, sample: Outgoing, **fields: Any) -> bytes:
        return views.probe_message(self.output[1], sample, self.probes[sample.sensor_index], **fields)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        reading = getattr(sample.data, self.shown_field)
        return views.probe_markers(self.probes[sample.sensor_index], reading, self._full_scale(sample))
