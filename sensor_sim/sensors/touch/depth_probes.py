"""Probes that report how far an object reaches into them, or only whether it does."""

from typing import Any, Self, TypeVar

import numpy as np
from pydantic import model_validator

from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.plugin import Branch, NonNegative, Outgoing, State
from sensor_sim.sensors.touch.probes import by_probe, check_thresholds, refuse_unused
from sensor_sim.sensors.touch.skin import Skin, SkinOptions
from sensor_sim.sensors.touch.tracking import DepthQueryOptions, Search


class ContactDepthProbeOptions(DepthQueryOptions, SkinOptions):
    """The error keys are the depth's [m]."""

    @model_validator(mode="after")
    def _check_normals(self) -> Self:
        if self.contact_depth_query == "sdf":
            refuse_unused(self, "probe_local_normal", "only `contact_depth_query: raycast` follows it")
        return self


class ContactProbeOptions(ContactDepthProbeOptions):
    contact_threshold: NonNegative = 1e-4
    """The depth above which a probe turns on [m]."""
    release_threshold: NonNegative | None = None
    """The depth at or below which it turns off again [m]; by default `contact_threshold`."""

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        check_thresholds(self.contact_threshold, self.release_threshold)
        return self


DepthOptionsT = TypeVar("DepthOptionsT", bound=ContactDepthProbeOptions)


class _DepthProbes(Skin[DepthOptionsT]):
    error_sections = {"depth": ""}  # noqa: RUF012

    def build(self) -> None:
        super().build()
        metrics = [options.metric() for options in self.options]
        self._search = Search(self.world, self.options, self.positions, self.normals, self.reach, metrics)

    def measure(self, state: State, out: Any) -> None:
        self._search.update(state)
        self.feel(state, *self.flawless, out)

    def feel(self, state: State, radii: Array, gains: Array, out: Any) -> None:
        nearest = self._search.nearest
        depths = np.where(nearest.geom >= 0, np.maximum(radii - nearest.distance, 0.0), 0.0)
        by_probe(out.depth)[:] = gains * depths


class ContactDepthProbe(_DepthProbes[ContactDepthProbeOptions], name="contact_depth_probe"):
    """How far the nearest object reaches into a sphere around each probe, or along its ray."""

    output = ("depths", "ProbeDepths")
    shown_field = "depth"

    @classmethod
    def shape(cls, options: ContactDepthProbeOptions) -> Any:
        return {"depth": options.grid_shape()}

    def message(self, sample: Outgoing) -> bytes:
        return self.probe_message(sample, depths=sample.data.depth)


class ContactProbe(_DepthProbes[ContactProbeOptions], name="contact_probe"):
    """Whether each probe is touched: its depth, with one threshold to turn on and another to turn off."""

    output = ("contacts", "ProbeContacts")
    shown_field = "touching"
    dtype = TensorDtype({"touching": np.bool_})

    @classmethod
    def shape(cls, options: ContactProbeOptions) -> Any:
        return {"touching": options.grid_shape()}

    @classmethod
    def internal_shape(cls, options: ContactProbeOptions) -> Any:
        return {"depth": options.grid_shape()}

    def build(self) -> None:
        super().build()
        on = [options.contact_threshold for options in self.options]
        off = [
            each.contact_threshold if each.release_threshold is None else each.release_threshold
            for each in self.options
        ]
        self._on, self._off = np.array([on, off], np.float32)[..., None, None]
        self._was_touching = self.memory_array("was touching", (2, *self.probes[0].shape), False, np.bool_)

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        was_touching = self._was_touching[:, :, int(branch.is_truth)]
        out.touching[:] = was_touching[:] = value.depth > np.where(was_touching, self._off, self._on)

    def message(self, sample: Outgoing) -> bytes:
        return self.probe_message(sample, touching=sample.data.touching)
