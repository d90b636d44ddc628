"""Taxels whose force is estimated from the points of nearby surfaces, touching or not."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import (
    POSITION,
    Array,
    Vector,
    add,
    cross,
    dot,
    norm,
    scale,
    store,
    subtract,
    to_local,
    to_parent,
    vector_at,
)
from sensor_sim.plugin import NonNegative, OneOrMany, Positive, ReadOnlyWorld, State
from sensor_sim.plugin.kernels import row_at
from sensor_sim.sensors.touch.force_pad import ForcePad, ForcePadOptions
from sensor_sim.sensors.touch.probes import by_probe, records
from sensor_sim.sensors.touch.surface_points import link_triangles, spread_points
from sensor_sim.sensors.touch.tracking import ShapeTrackingOptions, across, motion_in_mount, reach_bounds

_MOST_POINTS = 20_000
# The points of one link that a sensor feels, and how far they reach from its origin.
_PART = np.dtype([("body", "i8"), ("start", "i8"), ("end", "i8"), ("radius", "f8")])
# A taxel's sums over its points: of their reach into it, and of their velocity and spin weighted by that.
_REACH, _VELOCITY, _SPIN, _SUMS = 0, 1, 4, 5


class ProximityTaxelOptions(ShapeTrackingOptions, ForcePadOptions):
    use_visual_mesh: bool = True
    """Feel the links' visual geoms in place of their colliding ones."""
    n_sample_points: OneOrMany[Annotated[int, Field(ge=1, le=_MOST_POINTS)]] = (500,)
    """Points on the surfaces: a total for `track_links`, or a count for each. Without those, for every link."""
    stiffness: NonNegative = 100.0
    """Force for each unit of a point's reach into a taxel [N/m]."""
    shear_coupling: NonNegative = 0.0
    """Shear for each unit of that reach times the point's sliding speed [N s/m²]."""
    twist_scalar: NonNegative = 1.0
    """Torque about the normal for each unit of spin [N m s]."""
    density_scalar: Positive = 100.0
    """How many points the samples stand for, so that their number does not change the force."""

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if len(self.n_sample_points) not in {1, max(len(self.track_links), 1)}:
            raise ValueError(
                f"n_sample_points has {len(self.n_sample_points)} values; give 1, or one for each of track_links"
            )
        return self

    def point_counts(self, world: ReadOnlyWorld, bodies: list[int]) -> tuple[list[int], int]:
        """The points on each body, and the number of them that `density_scalar` stands for."""
        total = self.n_sample_points[0]
        if not self.track_links:  # each as if it alone were tracked, so that a far link changes nothing
            return [total] * len(bodies), total
        if len(self.n_sample_points) == 1:
            counts = [max(len(share), 1) for share in np.array_split(range(total), max(len(bodies), 1))][: len(bodies)]
        else:
            by_body = dict(zip(map(world.names.body, self.track_links), self.n_sample_points, strict=True))
            counts = [by_body[body] for body in bodies]
        return counts, sum(counts)


class _Taxels(NamedTuple):
    """The leading axis of all but the last two is the sensors'."""

    settings: Array
    positions: Array
    normals: Array
    bounds: Array
    densities: Array  # the weight of each point
    part_starts: Array  # with the end of the last
    parts: Array
    points: Array  # each in its link's frame


class ProximityTaxel(ForcePad[ProximityTaxelOptions], name="proximity_taxel"):
    """An estimate from how far the sampled points of other links reach into a sphere around each taxel."""

    def build(self) -> None:
        super().build()
        settings = records(self.options, "stiffness", "shear_coupling", "twist_scalar")
        bounds = reach_bounds(self.positions, self.reach)
        self._taxels = _Taxels(settings, self.positions, self.normals, bounds, *self._sample_links())

    def _sample_links(self) -> tuple[Array, Array, Array, Array]:
        """The last four of `_Taxels`. Sensors that sample a link alike share its points."""
        geom_bodies = self.world.blueprint.geoms.body
        densities, part_starts, parts, clouds = [], [0], [], [np.empty((0, 3))]
        sampled: dict[tuple[int, ...], tuple[int, int, int, float]] = {}
        for options in self.options:
            # The world's own geoms are too large to sample usefully, unless they are asked for.
            is_tracked = options.tracked_geoms(self.world) & ((geom_bodies > 0) | bool(options.track_links))
            bodies = np.unique(geom_bodies[is_tracked]).tolist()
            counts, total = options.point_counts(self.world, bodies)
            for body, count in zip(bodies, counts, strict=True):
                geoms = np.flatnonzero(is_tracked & (geom_bodies == body))
                if (sampling := (count, *geoms.tolist())) not in sampled:
                    start = sum(map(len, clouds))
                    clouds.append(spread_points(link_triangles(self.world.blueprint, geoms), count))
                    sampled[sampling] = body, start, start + count, np.linalg.norm(clouds[-1], axis=1).max()
                parts.append(sampled[sampling])
            densities.append(options.density_scalar / max(total, 1))
            part_starts.append(len(parts))
        return np.array(densities), np.array(part_starts), np.array(parts, _PART), np.concatenate(clouds)

    def measure(self, state: State, out: Any) -> None:
        self.feel(state, *self.flawless, out)

    def feel(self, state: State, radii: Array, gains: Array, out: Any) -> None:
        out.force.fill(0)
        out.torque.fill(0)
        _load_taxels(self._taxels, radii, gains, state.bodies, state.mounts, by_probe(out.force), by_probe(out.torque))


@kernel
def _load_taxels(
    taxels: _Taxels, radii: Array, gains: Array, bodies: Array, mounts: Array, forces: Array, torques: Array
) -> None:
    sums = np.empty((forces.shape[2], _SUMS))
    for env in range(forces.shape[0]):
        for sensor in range(forces.shape[1]):
            pad, mount, bounds = taxels.settings[sensor], mounts[env, sensor], taxels.bounds[sensor]
            density, is_near = taxels.densities[sensor], False
            for part in taxels.parts[taxels.part_starts[sensor] : taxels.part_starts[sensor + 1]]:
                body, points = bodies[env, part.body], taxels.points[part.start : part.end]
                if _is_within(bounds, to_local(mount, vector_at(body, POSITION)), part.radius):
                    if not is_near:
                        sums.fill(0.0)
                    is_near = True
                    _add_points(taxels, sensor, points, body, mount, radii[env, sensor], sums)
            for taxel in range(len(sums) if is_near else 0):
                reach = sums[taxel, _REACH]
                if reach > 0.0:
                    position, normal = row_at(taxels.positions[sensor], taxel), row_at(taxels.normals[sensor], taxel)
                    shear = scale(across(vector_at(sums[taxel], _VELOCITY), normal), pad.shear_coupling)
                    force = scale(
                        subtract(shear, scale(normal, pad.stiffness * reach)), density * gains[env, sensor, taxel]
                    )
                    twist = scale(normal, pad.twist_scalar * sums[taxel, _SPIN] / reach)
                    store(forces[env, sensor, taxel], 0, force)
                    store(torques[env, sensor, taxel], 0, add(cross(position, force), twist))


@kernel(**INNER)
def _add_points(
    taxels: _Taxels, sensor: int, points: Array, body: Array, mount: Array, radii: Array, sums: Array
) -> None:
    positions, normals = taxels.positions[sensor], taxels.normals[sensor]
    velocity_at_mount, spin = motion_in_mount(body, mount)
    for index in range(len(points)):
        point = to_local(mount, to_parent(body, row_at(points, index)))
        if not _is_within(taxels.bounds[sensor], point, 0.0):
            continue
        velocity = add(velocity_at_mount, cross(spin, point))
        for taxel in range(len(positions)):
            offset = subtract(point, row_at(positions, taxel))
            if dot(offset, offset) < radii[taxel] ** 2:
                reach = radii[taxel] - norm(offset)
                sums[taxel, _REACH] += reach
                sums[taxel, _SPIN] += reach * dot(spin, row_at(normals, taxel))
                store(sums[taxel], _VELOCITY, add(vector_at(sums[taxel], _VELOCITY), scale(velocity, reach)))


@kernel(**INNER)
def _is_within(bounds: Array, point: Vector, margin: float) -> bool:
    x, y, z = subtract(point, row_at(bounds, 0))
    return max(abs(x) - bounds[1, 0], abs(y) - bounds[1, 1], abs(z) - bounds[1, 2]) <= margin
