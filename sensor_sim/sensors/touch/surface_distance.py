"""Probes that report the nearest point of any tracked surface."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from sensor_sim.compute.spatial import Array
from sensor_sim.messages import markers
from sensor_sim.plugin import NonNegative, Outgoing, State
from sensor_sim.plugin.kernels import UNSIGNED
from sensor_sim.sensors.touch.probes import Flat, by_probe, refuse_unused
from sensor_sim.sensors.touch.skin import Skin, SkinOptions
from sensor_sim.sensors.touch.tracking import Search, ShapeTrackingOptions


class SurfaceDistanceOptions(ShapeTrackingOptions, SkinOptions):
    """The error keys are the distance's [m]."""

    probe_radius: Flat[NonNegative] = (0.5,)
    """How far a probe sees [m]: one number, or one for each. 0 marks a filler, which reads zero."""

    @model_validator(mode="after")
    def _check_normals(self) -> Self:
        refuse_unused(self, "probe_local_normal", "these probes see in every direction")
        return self


class SurfaceDistance(Skin[SurfaceDistanceOptions], name="surface_distance"):
    """The distance from each probe to the nearest surface, from outside or inside, and the nearest point."""

    output = ("distances", "SurfaceDistances")
    shown_field = "distance"
    error_sections = {"distance": ""}  # noqa: RUF012

    @classmethod
    def shape(cls, options: SurfaceDistanceOptions) -> Any:
        return {"distance": options.grid_shape(), "nearest_point": (*options.grid_shape(), 3)}

    def build(self) -> None:
        super().build()
        metrics = [UNSIGNED] * len(self.options)
        self._search = Search(self.world, self.options, self.positions, self.normals, self.reach, metrics)

    def measure(self, state: State, out: Any) -> None:
        self._search.update(state)
        self.feel(state, *self.flawless, out)

    def feel(self, state: State, radii: Array, gains: Array, out: Any) -> None:
        nearest = self._search.nearest
        is_in_range = (nearest.geom >= 0) & (nearest.distance < radii)
        distances = np.where(is_in_range, nearest.distance, 0.0)
        by_probe(out.distance)[:] = np.where(is_in_range, gains * distances, radii)
        by_probe(out.nearest_point)[:] = self.positions - distances[..., None] * nearest.normal

    def message(self, sample: Outgoing) -> bytes:
        return self.probe_message(sample, distances=sample.data.distance, nearest_points=sample.data.nearest_point)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        probes = self.probes[sample.sensor_index]
        rays = markers.lines(probes.positions, sample.data.nearest_point, min(probes.spacing) / 12)
        return super().markers(sample) + rays
