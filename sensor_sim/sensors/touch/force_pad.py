"""The base of the pads that report a force and a torque at each taxel."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import model_validator

from sensor_sim import messages
from sensor_sim.messages import flat
from sensor_sim.plugin import ErrorOptions, Outgoing, validate
from sensor_sim.sensors.touch.skin import Skin, SkinOptions


class ForcePadOptions(SkinOptions):
    """The error keys directly under the sensor are the force's [N]; they may also stand under `force`."""

    torque: ErrorOptions = ErrorOptions()
    """[N m]"""
    publish_wrench: bool = False
    """Also publish the sum over the taxels on `/NAME/wrench`."""

    @model_validator(mode="before")
    @classmethod
    def _lift_force_errors(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or "force" not in values:
            return values
        errors = validate(ErrorOptions, values["force"], "force").model_dump(exclude_unset=True)
        if twice := sorted(errors.keys() & values.keys()):
            raise ValueError(f"{twice[0]} stands both under the sensor and under `force`; keep one")
        return {key: value for key, value in values.items() if key != "force"} | errors


ForcePadOptionsT = TypeVar("ForcePadOptionsT", bound=ForcePadOptions)


class ForcePad(Skin[ForcePadOptionsT]):
    output = ("taxels", "TactileArray")
    shown_field = "force"
    error_sections = {"force": "", "torque": "torque"}  # noqa: RUF012

    @classmethod
    def shape(cls, options: ForcePadOptionsT) -> Any:
        return dict.fromkeys(("force", "torque"), (*options.grid_shape(), 3))

    @classmethod
    def topics(cls, options: ForcePadOptionsT) -> dict[str, str]:
        wrench = {"wrench": "geometry_msgs/msg/WrenchStamped"} if options.publish_wrench else {}
        return super().topics(options) | wrench

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes:
        if output != "wrench":
            return super().encode(output, sample)
        force, torque = (
            field.sum(axis=(0, 1), dtype=float).tolist() for field in (sample.data.force, sample.data.torque)
        )
        return flat.stamped_doubles(sample.stamp_ns, sample.frame_id, force + torque)

    def message(self, sample: Outgoing) -> bytes:
        probes, data = self.probes[sample.sensor_index], sample.data
        loads = {"forces": data.force, "torques": data.torque, "slipping": getattr(data, "slipping", ())}
        return self.probe_message(sample, normals=probes.normals, **loads)
