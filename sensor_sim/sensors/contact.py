"""Whether a link touches anything, and the net force of its contacts."""

import re
from typing import Any, ClassVar, TypeVar

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import ORIENTATION, Array, add, quaternion_at, scale, store, unrotate, vector_at
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.messages import flat, markers
from sensor_sim.plugin import (
    ConfigError,
    NonNegative,
    OneOrMany,
    Outgoing,
    OutgoingStack,
    SensorModel,
    SensorOptions,
    State,
    unknown_name,
)


class _LinkContactOptions(SensorOptions):
    exclude_links: OneOrMany[str] = ()
    """Links whose contacts do not count."""
    collisions: OneOrMany[str] = ()
    """The geoms that feel, on `link` or on links fixed to it; by default all of `link`'s. A URDF link's `<collision>`
    tags are `LINK_collision_0`, `LINK_collision_1` and so on."""


_OptionsT = TypeVar("_OptionsT", bound=_LinkContactOptions)


class _LinkContacts(SensorModel[_OptionsT]):
    needs_forces = True
    checks_every_capture = False
    uses_numpy = True

    def build(self) -> None:
        # A flex has the body id and the geom id -1, which the extra column serves.
        masks = [self.world.names.body_mask(options.exclude_links) for options in self.options]
        self._excluded = np.pad(masks, ((0, 0), (0, 1)))
        self._feeling = np.pad([self._geom_mask(index) for index in range(len(self.options))], ((0, 0), (0, 1)))

    def _geom_mask(self, index: int) -> Array:
        body, chosen = self.bodies[index], self.options[index].collisions
        geoms, assemblies = self.world.blueprint.geoms, self.world.blueprint.bodies.assembly
        if not chosen:
            return geoms.body == body
        rigid = np.flatnonzero(assemblies[geoms.body] == assemblies[body])
        names = {geom: geoms.names[geom] for geom in rigid.tolist()}
        # A mesh that collides as several hulls is NAME, NAME.1, NAME.2 and so on.
        shapes = {geom: re.sub(r"(_collision_\d+)\.\d+$", r"\1", name) for geom, name in names.items() if name}
        if unknown := set(chosen).difference(shapes.values()):
            choices = dict.fromkeys(shapes.values())
            raise ConfigError(f"sensors.{self.names[index]}.collisions: {unknown_name('geom', min(unknown), choices)}")
        return np.isin(np.arange(len(geoms)), [geom for geom, shape in shapes.items() if shape in chosen])


class ContactOptions(_LinkContactOptions):
    threshold: NonNegative = 0.0
    """The number of contact points that must be exceeded."""


class Contact(_LinkContacts[ContactOptions], name="contact"):
    """The number of the solver's contact points on the link, and whether it exceeds a threshold."""

    dtype = TensorDtype({"in_contact": np.bool_, "count": np.int32})
    stacks_captures = True

    @classmethod
    def shape(cls, options: ContactOptions) -> Any:
        return {"in_contact": (), "count": ()}

    def build(self) -> None:
        super().build()
        self._thresholds = np.array([options.threshold for options in self.options])

    def measure(self, state: State, out: Any) -> None:
        contacts = state.contacts
        _count(contacts.count, contacts.geoms, contacts.bodies, self._feeling, self._excluded, out.count)
        np.greater(out.count, self._thresholds, out=out.in_contact)

    @classmethod
    def topics(cls, options: ContactOptions) -> dict[str, str]:
        return {"contact": "sensor_sim/msg/Contact"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        in_contact, count = bool(sample.data.in_contact), int(sample.data.count)
        return messages.build("sensor_sim/msg/Contact", header=sample.header(), in_contact=in_contact, count=count)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        return markers.spheres((0, 0, 0), 0.02, markers.RED if sample.data.in_contact else markers.GREEN)


class ContactForceOptions(_LinkContactOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset({"dead_band"})

    dead_band: OneOrMany[NonNegative] = (0.0,)
    """An axis reads 0 while its magnitude, after the error keys, is below this [N]; one number, or one for each."""


class ContactForce(_LinkContacts[ContactForceOptions], name="contact_force"):
    """The sum of the solver's contact forces on the link, in the mount's frame."""

    stacks_captures = True

    @classmethod
    def shape(cls, options: ContactForceOptions) -> tuple[int, ...]:
        return (3,)

    def build(self) -> None:
        super().build()
        self.reconfigure()

    def reconfigure(self) -> None:
        for name, options in zip(self.names, self.options, strict=True):
            if len(options.dead_band) not in (1, 3):
                raise ConfigError(f"sensors.{name}.dead_band: {list(options.dead_band)} must be 1 or 3 values")
        self._dead_bands = np.array([np.broadcast_to(options.dead_band, 3) for options in self.options])

    def skips(self, stage: str) -> bool:
        return not self._dead_bands.any()

    def measure(self, state: State, out: Array) -> None:
        contacts = state.contacts
        chosen = self._feeling, self._excluded
        _sum(contacts.count, contacts.geoms, contacts.bodies, contacts.force, *chosen, state.mounts, out)

    def readout(self, state: State, value: Array) -> None:
        super().readout(state, value)
        value[np.abs(value) < self._dead_bands] = 0

    @classmethod
    def topics(cls, options: ContactForceOptions) -> dict[str, str]:
        return {"force": "geometry_msgs/msg/Vector3Stamped"}

    def encode_stack(self, output: str, samples: OutgoingStack) -> list[bytes]:
        return flat.stamped_rows(samples.stamps_ns, samples.frame_id, samples.data)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        return markers.frame(0.03) + markers.arrows((0, 0, 0), 0.01 * sample.data)


@kernel(_nrt=False)
def _side(geoms: Array, bodies: Array, feeling: Array, excluded: Array) -> int:
    """1 if the contact's force acts on a geom that feels, -1 if its opposite does, 0 if the contact does not count."""
    if feeling[geoms[1]] and not excluded[bodies[0]]:
        return 1
    return -1 if feeling[geoms[0]] and not excluded[bodies[1]] else 0


@kernel(_nrt=False)
def _count(counts: Array, geoms: Array, bodies: Array, feeling: Array, excluded: Array, out: Array) -> None:
    for env in range(len(counts)):
        for sensor in range(len(feeling)):
            out[env, sensor] = 0
            for contact in range(counts[env]):
                side = _side(geoms[env, contact], bodies[env, contact], feeling[sensor], excluded[sensor])
                out[env, sensor] += abs(side)


@kernel(_nrt=False)
def _sum(
    counts: Array,
    geoms: Array,
    bodies: Array,
    forces: Array,
    feeling: Array,
    excluded: Array,
    mounts: Array,
    out: Array,
) -> None:
    for env in range(len(counts)):
        for sensor in range(len(feeling)):
            total = (0.0, 0.0, 0.0)
            for contact in range(counts[env]):
                side = _side(geoms[env, contact], bodies[env, contact], feeling[sensor], excluded[sensor])
                total = add(total, scale(vector_at(forces[env, contact], 0), float(side)))
            store(out[env, sensor], 0, unrotate(quaternion_at(mounts[env, sensor], ORIENTATION), total))
