"""The markers of an elastomer skin."""

from typing import Any, Self

from pydantic import model_validator

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import Change, Outgoing, State
from sensor_sim.sensors.touch.elastomer import Elastomer, ElastomerOptions
from sensor_sim.sensors.touch.elastomer_field import field_bytes
from sensor_sim.sensors.touch.probes import by_probe, refuse_unused
from sensor_sim.sensors.touch.skin import Skin, SkinOptions
from sensor_sim.sensors.touch.tracking import DepthQueryOptions


class ElastomerTaxelOptions(ElastomerOptions, DepthQueryOptions, SkinOptions):
    """The error keys are the displacement's [m]."""

    def idle_keys(self) -> dict[str, str]:
        reason = "it only marks fillers here, with a 0"
        return super().idle_keys() | ({"probe_radius": reason} if all(self.probe_radius) else {})

    @model_validator(mode="after")
    def _check_radius_noise(self) -> Self:
        refuse_unused(self, "probe_radius_noise", "markers have no reach")
        return self


class ElastomerTaxel(Skin[ElastomerTaxelOptions], name="elastomer_taxel"):
    """How far each marker moves: away from a press, and along with what sticks to the surface."""

    output = ("displacements", "MarkerDisplacements")
    shown_field = "displacement"
    error_sections = {"displacement": ""}  # noqa: RUF012

    @classmethod
    def shape(cls, options: ElastomerTaxelOptions) -> Any:
        return {"displacement": (*options.grid_shape(), 3)}

    @classmethod
    def working_bytes(cls, options: ElastomerTaxelOptions, n_envs: int) -> int:
        return super().working_bytes(options, n_envs) + field_bytes(options.layout())

    def build(self) -> None:
        super().build()
        self._elastomer = Elastomer(self, self.probes, [options.metric() for options in self.options])

    def invalidate(self, envs: Array, change: Change) -> None:
        if Change.POSE in change:
            self._elastomer.note_jump(envs)

    def measure(self, state: State, out: Any) -> None:
        self._elastomer.displace(state, by_probe(out.displacement))

    def message(self, sample: Outgoing) -> bytes:
        return self.probe_message(sample, displacements=sample.data.displacement)
