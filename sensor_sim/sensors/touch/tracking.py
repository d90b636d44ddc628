"""Which geoms a touch sensor feels, and the search for those nearest to its probes."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    dot,
    point_velocity,
    quaternion_at,
    scale,
    subtract,
    unrotate,
    vector_at,
)
from sensor_sim.plugin import Blueprint, ConfigError, OneOrMany, ReadOnlyWorld, SensorOptions, State
from sensor_sim.plugin.kernels import ALONG_NORMAL, SIGNED, Nearest, build_solids, find_nearest


class TrackingOptions(SensorOptions):
    track_links: OneOrMany[str] = ()
    """The only links to feel; by default all but the sensor's own, those rigid with it and those jointed to it."""
    exclude_links: OneOrMany[str] = ()
    """Links not to feel."""

    def chosen_links(self, world: ReadOnlyWorld, default: Array) -> Array:
        """A mask of bodies: `track_links`, or else `default`, less `exclude_links`."""
        chosen = world.names.body_mask(self.track_links) if self.track_links else default
        return chosen & ~world.names.body_mask(self.exclude_links)


class ShapeTrackingOptions(TrackingOptions):
    use_visual_mesh: bool = False
    """Feel the links' visual geoms in place of their colliding ones."""

    def tracked_geoms(self, world: ReadOnlyWorld) -> Array:
        """A mask of geoms."""
        blueprint = world.blueprint
        links = self.chosen_links(world, ~_attached_bodies(blueprint, world.names.body(self.link)))
        geoms = blueprint.geoms.is_seen if self.use_visual_mesh else blueprint.geoms.collides
        kind = "visual" if self.use_visual_mesh else "colliding"
        for link in self.track_links:
            if world.names.body(link) not in blueprint.geoms.body[geoms]:
                raise ConfigError(f"track_links: {link!r} has no {kind} geom to feel")
        return geoms & links[blueprint.geoms.body]


class DepthQueryOptions(ShapeTrackingOptions):
    contact_depth_query: Literal["sdf", "raycast"] = "sdf"
    """How a probe finds a surface: by signed distance in any direction, or by a ray along its normal."""

    def metric(self) -> int:
        return SIGNED if self.contact_depth_query == "sdf" else ALONG_NORMAL


def _attached_bodies(blueprint: Blueprint, body: int) -> Array:
    """What may overlap a link without touching it, as MuJoCo too assumes. Fixed things do feel one another."""
    carriers = blueprint.bodies.carrier
    if own := carriers[body]:
        parents = carriers[blueprint.bodies.parent[carriers]]
        return (carriers != 0) & ((carriers == own) | (carriers == parents[own]) | (parents == own))
    while (
        body not in blueprint.geoms.body and blueprint.bodies.parent[body]
    ):  # a bare frame on the link that has the shape
        body = blueprint.bodies.parent[body]
    return np.arange(len(blueprint.bodies)) == body


def reach_bounds(positions: Array, reach: Array) -> Array:
    """The centre and half sizes of a box around spheres at (..., probes, 3) positions."""
    radii = np.maximum(reach, 0.0)[..., None]
    lower, upper = (positions - radii).min(axis=-2), (positions + radii).max(axis=-2)
    return np.stack([upper + lower, upper - lower], axis=-2) / 2


class Search:
    """Finds the nearest tracked solid within reach of each probe of a group."""

    def __init__(
        self,
        world: ReadOnlyWorld,
        options: Sequence[Any],
        positions: Array,
        normals: Array,
        reach: Array,
        metrics: list[int],
    ) -> None:
        """The arrays are (sensors, probes, ...), and a reach of minus infinity finds nothing."""
        tracked = np.array([values.tracked_geoms(world) for values in options])
        self._solids = build_solids(world.blueprint, np.flatnonzero(tracked.any(axis=0)))
        probes = np.concatenate([positions, normals, reach[..., None]], axis=-1)
        self._query = tracked, probes, reach_bounds(positions, reach), np.array(metrics)
        self.nearest = Nearest.empty(world.n_envs, *reach.shape)
        self.geom_bodies: Array = world.blueprint.geoms.body

    def update(self, state: State) -> bool:
        """Bring `nearest` up to date, and say whether it holds anything."""
        return bool(find_nearest(self._solids, state.bodies, state.mounts, *self._query, self.nearest))


@kernel(**INNER)
def motion_in_mount(body: Array, mount: Array) -> tuple[Vector, Vector]:
    """A body's velocity at the mount's origin and its spin, both relative to the mount and in its frame."""
    turn = quaternion_at(mount, ORIENTATION)
    velocity = subtract(point_velocity(body, vector_at(mount, POSITION)), vector_at(mount, LINEAR_VELOCITY))
    spin = subtract(vector_at(body, ANGULAR_VELOCITY), vector_at(mount, ANGULAR_VELOCITY))
    return unrotate(turn, velocity), unrotate(turn, spin)


@kernel(**INNER)
def across(vector: Vector, normal: Vector) -> Vector:
    """What is left of a vector without its part along a unit normal."""
    return subtract(vector, scale(normal, dot(vector, normal)))
