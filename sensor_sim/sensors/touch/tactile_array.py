"""A pad that reports the solver's contact force, spread over the taxels that each object touches."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim.compute.spatial import STATE_SIZE, Array, rotation_matrices
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.plugin import Positive, State
from sensor_sim.plugin.kernels import SIGNED, Nearest, build_solids, find_nearest
from sensor_sim.sensors.touch.contact_patch import BESIDE_PAD, FELT, IGNORED, UNDER_PAD, Pads, spread_contacts
from sensor_sim.sensors.touch.force_pad import ForcePad, ForcePadOptions
from sensor_sim.sensors.touch.probes import by_probe, refusal, refuse_unused

_ANY_DISTANCE = 1e30
_SETTINGS = np.dtype(
    [("body", "i8"), ("pitch", "f8"), ("skin_depth", "f8"), ("slip_ratio", "f8"), ("is_pyramidal", "i8")]
)


class TactileArrayOptions(ForcePadOptions):
    skin_depth: Positive = 0.001
    """How far the skin gives [m]. It sets the size of a curved object's patch, and not the total force."""
    slip_ratio: Annotated[float, Field(gt=0, le=1)] = 0.95
    """The part of the friction limit from which an object's taxels are flagged as slipping."""

    def idle_keys(self) -> dict[str, str]:
        reason = "it only marks fillers here, with a 0"
        return super().idle_keys() | ({"probe_radius": reason} if all(self.probe_radius) else {})

    @model_validator(mode="after")
    def _check_radius_noise(self) -> Self:
        refuse_unused(self, "probe_radius_noise", "these taxels have no reach")
        return self


class TactileArray(ForcePad[TactileArrayOptions], name="tactile_array"):
    """The solver's contact force on a pad, spread over the touched patch with its total and centre of pressure kept."""

    dtype = TensorDtype({"slipping": np.bool_})
    needs_forces = True

    @classmethod
    def shape(cls, options: TactileArrayOptions) -> Any:
        return super().shape(options) | {"slipping": options.grid_shape()}

    def build(self) -> None:
        super().build()
        self._colliding = np.flatnonzero(self.world.blueprint.geoms.collides)
        self._solids = build_solids(self.world.blueprint, self._colliding)
        self.reconfigure()

    def reconfigure(self) -> None:
        is_pyramidal = self.world.blueprint.has_pyramidal_friction
        settings = [
            (body, max(probes.spacing), options.skin_depth, options.slip_ratio, is_pyramidal)
            for body, probes, options in zip(self.bodies, self.probes, self.options, strict=True)
        ]
        roles = np.array([self._roles(sensor) for sensor in range(len(self.options))])
        self._pads = Pads(
            self.positions, self.normals * (self.radii > 0)[..., None], roles, np.array(settings, _SETTINGS)
        )

    def _roles(self, sensor: int) -> Array:
        blueprint, body, options = self.world.blueprint, self.bodies[sensor], self.options[sensor]
        owners, carriers = blueprint.geoms.body[self._colliding], blueprint.bodies.carrier
        rigid = self._colliding[carriers[owners] == carriers[body]]
        in_tree = rigid[blueprint.bodies.root[blueprint.geoms.body[rigid]] == blueprint.bodies.root[body]]
        own = in_tree if len(in_tree) else rigid
        if not len(own):
            raise refusal(
                self.names[sensor], "link", f"{options.link!r} has no colliding geom, so nothing can press on it"
            )
        is_felt = options.chosen_links(self.world, np.ones(len(blueprint.bodies), np.bool_))
        roles = np.where(np.append(is_felt[blueprint.geoms.body], not options.track_links), FELT, IGNORED)
        roles[own] = BESIDE_PAD
        roles[self._geoms_under(sensor, own) if len(own) > 1 else own] = UNDER_PAD
        return roles

    def _geoms_under(self, sensor: int, geoms: Array) -> Array:
        """For each taxel, the nearest of `geoms`, which are rigid with the pad."""
        blueprint, mount = self.world.blueprint, self.options[sensor].mount()
        bodies = np.zeros((1, len(blueprint.bodies), STATE_SIZE))
        bodies[0, :, :7] = blueprint.bodies.rest.poses
        in_link = self.positions[sensor, self.radii[sensor] > 0] @ rotation_matrices(mount[3:]).T + mount[:3]
        probes = np.pad(in_link, ((0, 0), (0, 4)), constant_values=_ANY_DISTANCE)[None]
        tracked, nearest = np.isin(np.arange(len(blueprint.geoms)), geoms)[None], Nearest.empty(1, 1, len(in_link))
        link, bounds = bodies[:, [self.bodies[sensor]]], np.full((1, 2, 3), _ANY_DISTANCE) * [[0], [1]]
        find_nearest(self._solids, bodies, link, tracked, probes, bounds, np.array([SIGNED]), nearest)
        return nearest.geom.ravel()

    def measure(self, state: State, out: Any) -> None:
        fields = [by_probe(field) for field in vars(out).values()]
        for field in fields:
            field.fill(0)
        spread_contacts(
            self._pads, self._solids, state.contacts, state.contact_age, state.bodies, state.mounts, *fields
        )
