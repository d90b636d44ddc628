"""What the world's `randomize` keys name, and which values they take."""

import dataclasses
import functools
from typing import Annotated, Any, Literal

import mujoco
import numpy as np
import pydantic
from pydantic import AfterValidator, Field

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import Options, Probability, Vector3, validate
from sensor_sim.compute.arrays import Ids, Mask
from sensor_sim.model.entities import Entity
from sensor_sim.model.names import Names

_LOOKS = ("color", "texture")
QUANTITIES = {
    "objects": ("xyz", "rpy", "mass", "friction", *_LOOKS),
    "robots": ("xyz", "rpy", "mass", *_LOOKS),
    "links": ("mass", "friction", *_LOOKS),
    "geoms": ("friction", *_LOOKS),
    "lights": ("xyz", "direction", "color", "brightness"),
}
"""By section. Where two keys name one geom or link, that of the later section counts."""
HEADLIGHT = "headlight"


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    if not (length := float(np.linalg.norm(vector))):
        raise ValueError("it is all zeros, which is no direction")
    return tuple(each / length for each in vector)


class _Values(Options):
    xyz: tuple[(Annotated[float, Field(ge=-1e7, le=1e7)],) * 3] | None = None  # type: ignore[valid-type]
    rpy: Vector3 | None = None
    mass: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    friction: Annotated[float, Field(ge=0, le=1e3)] | None = None
    color: tuple[Probability, Probability, Probability] | None = None
    texture: pydantic.StrictStr | None = None
    direction: Annotated[Vector3, AfterValidator(_unit)] | None = None
    brightness: Annotated[float, Field(ge=0, le=1e3)] | None = None


@dataclasses.dataclass(frozen=True)
class DrawnPart:
    """One quantity of an entity, a link, a geom or a light. It goes by name, since a spawn changes ids."""

    section: str
    name: str
    quantity: str

    @classmethod
    def of(cls, key: str) -> "DrawnPart":
        section, _, rest = key.partition(".")
        name, _, quantity = rest.rpartition(".")
        if section not in QUANTITIES:
            raise ConfigError(unknown_name("section", section, [*QUANTITIES, "sensors"]))
        if not name or quantity not in QUANTITIES[section]:
            raise ConfigError(f"write {section}.NAME.KEY, where KEY is one of {', '.join(QUANTITIES[section])}")
        return cls(section, name, quantity)

    @functools.cached_property
    def kind(self) -> Literal["pose", "physics", "looks"]:
        if self.section == "lights" or self.quantity in _LOOKS:
            return "looks"
        return "pose" if self.quantity in ("xyz", "rpy") else "physics"

    def check(self, value: Any) -> None:
        if value is None:
            raise ConfigError(f"{self.quantity} is empty")
        validate(_Values, {self.quantity: value})

    def bodies(self, model: mujoco.MjModel, names: Names, entities: dict[str, Entity]) -> Ids:
        """The bodies that it is on, the top one first. An unknown name is refused."""
        if self.section == "links":
            return np.array([names.body(self.name)])
        if self.section == "geoms":
            return np.atleast_1d(model.geom_bodyid[self._id(model, mujoco.mjtObj.mjOBJ_GEOM, model.ngeom)])
        if self.section == "lights":
            light = self.light(model)
            return np.array([0 if light is None else model.light_bodyid[light]])
        is_robot = self.section == "robots"
        known = {name: each for name, each in entities.items() if (each.kind == "robot") == is_robot}
        if self.name not in known:
            raise ConfigError(unknown_name(self.section[:-1], self.name, known))
        return np.array(sorted(known[self.name].bodies))

    def geoms(self, model: mujoco.MjModel, names: Names, entities: dict[str, Entity]) -> Mask:
        if self.section == "geoms":
            return np.arange(model.ngeom) == self._id(model, mujoco.mjtObj.mjOBJ_GEOM, model.ngeom)
        return np.isin(model.geom_bodyid, self.bodies(model, names, entities))

    def light(self, model: mujoco.MjModel) -> int | None:
        """Its id, or None for the headlight."""
        return None if self.name == HEADLIGHT else self._id(model, mujoco.mjtObj.mjOBJ_LIGHT, model.nlight)

    def _id(self, model: mujoco.MjModel, kind: mujoco.mjtObj, count: int) -> int:
        if (found := mujoco.mj_name2id(model, kind, self.name)) < 0:
            known = {mujoco.mj_id2name(model, kind, each) for each in range(count)} - {None}
            raise ConfigError(
                unknown_name(self.section[:-1], self.name, known | ({HEADLIGHT} if self.section == "lights" else set()))
            )
        return int(found)
