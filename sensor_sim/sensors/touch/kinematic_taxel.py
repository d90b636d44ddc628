"""Taxels whose force is estimated from how deep and how fast an object moves into them."""

import math
from typing import Annotated, Any

from pydantic import Field

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, add, cross, dot, scale, store
from sensor_sim.plugin import NonNegative, State
from sensor_sim.plugin.kernels import Nearest, row_at
from sensor_sim.sensors.touch.force_pad import ForcePad, ForcePadOptions
from sensor_sim.sensors.touch.probes import by_probe, records
from sensor_sim.sensors.touch.tracking import DepthQueryOptions, Search, across, motion_in_mount

_MODEL_KEYS = ("normal_stiffness", "normal_damping", "normal_exponent", "shear_scalar", "twist_scalar")


class KinematicTaxelOptions(DepthQueryOptions, ForcePadOptions):
    normal_stiffness: NonNegative = 1000.0
    """Force for each unit of depth raised to `normal_exponent` [N/mᵉ]."""
    normal_damping: NonNegative = 1.0
    """Stiffness added for each unit of the speed of approach [N s/mᵉ⁺¹]."""
    normal_exponent: Annotated[float, Field(ge=1, le=10)] = 1.0
    """The power of the depth: 1 for a spring, 1.5 for Hertz's contact."""
    shear_scalar: NonNegative = 1.0
    """Shear for each unit of sliding speed [N s/m]."""
    twist_scalar: NonNegative = 1.0
    """Torque about the normal for each unit of spin [N m s]."""


class KinematicTaxel(ForcePad[KinematicTaxelOptions], name="kinematic_taxel"):
    """A spring and dampers at each taxel: an estimate from geometry and motion, which needs no solver contact."""

    def build(self) -> None:
        super().build()
        metrics = [options.metric() for options in self.options]
        self._search = Search(self.world, self.options, self.positions, self.normals, self.reach, metrics)
        self._taxels = records(self.options, *_MODEL_KEYS), self.positions, self._search.geom_bodies
        self._is_near = False

    def measure(self, state: State, out: Any) -> None:
        self._is_near = self._search.update(state)
        self.feel(state, *self.flawless, out)

    def feel(self, state: State, radii: Array, gains: Array, out: Any) -> None:
        out.force.fill(0)
        out.torque.fill(0)
        if self._is_near:
            loads = by_probe(out.force), by_probe(out.torque)
            _load_taxels(*self._taxels, self._search.nearest, radii, gains, state.bodies, state.mounts, *loads)


@kernel(_nrt=False)
def _load_taxels(
    settings: Array,
    positions: Array,
    geom_bodies: Array,
    nearest: Nearest,
    radii: Array,
    gains: Array,
    bodies: Array,
    mounts: Array,
    forces: Array,
    torques: Array,
) -> None:
    for env in range(forces.shape[0]):
        for sensor in range(forces.shape[1]):
            pad, last_geom = settings[sensor], -1
            velocity_at_mount = spin = (0.0, 0.0, 0.0)
            for taxel in range(forces.shape[2]):
                at = (env, sensor, taxel)
                geom, depth = nearest.geom[at], radii[at] - nearest.distance[at]
                if geom < 0 or depth <= 0.0:
                    continue
                if geom != last_geom:
                    velocity_at_mount, spin = motion_in_mount(bodies[env, geom_bodies[geom]], mounts[env, sensor])
                    last_geom = geom
                position, inward = row_at(positions[sensor], taxel), row_at(nearest.normal[env, sensor], taxel)
                velocity, squeeze = add(velocity_at_mount, cross(spin, position)), gains[at] * depth
                if pad.normal_exponent != 1.0:
                    squeeze = math.pow(squeeze, pad.normal_exponent)
                pressing = squeeze * (pad.normal_stiffness + pad.normal_damping * dot(velocity, inward))
                force = add(scale(inward, pressing), scale(across(velocity, inward), pad.shear_scalar))
                store(forces[at], 0, force)
                store(torques[at], 0, add(cross(position, force), scale(inward, pad.twist_scalar * dot(spin, inward))))
