"""The links that a snapshot of format 1 lacks: that release let a world's `fusestatic` fuse its robots' links too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSE_SIZE,
    Array,
    compose,
    point_velocity,
)
from sensor_sim.world import World


def fused_links(saved_links: Sequence[str], world: World) -> Ids:
    """There are none if the lists of links differ in any other way."""
    is_saved = np.isin(world.names.links, saved_links)
    is_explained = (
        world.spec.compiler.fusestatic
        and np.array_equal(np.compress(is_saved, world.names.links), saved_links)
        and not world.blueprint.bodies.has_joint[~is_saved].any()
    )
    return np.flatnonzero(~is_saved & bool(is_explained))


def with_fused_links(
    motion: dict[str, Array], forces: dict[str, Any] | None, fused: Ids, world: World
) -> tuple[dict[str, Array], dict[str, Any] | None]:
    """Each has moved with its parent. The wrench on it is unknown until the next step, and counts as 0."""
    bodies, geom_bodies = world.blueprint.bodies, world.blueprint.geoms.body
    places = fused - np.arange(len(fused))
    states, holders = np.insert(motion["bodies"], places, 0.0, axis=-2), np.arange(len(bodies))
    for link in fused:
        holders[link] = holders[bodies.parent[link]]
        for instant in np.ndindex(states.shape[:-2]):
            own, parent = states[instant][link], states[instant][bodies.parent[link]]
            own[:POSE_SIZE], own[ANGULAR_VELOCITY:] = (
                compose(parent[:POSE_SIZE], bodies.pose[link]),
                parent[ANGULAR_VELOCITY:],
            )
            own[LINEAR_VELOCITY:ANGULAR_VELOCITY] = point_velocity(parent, tuple(own[:ORIENTATION]))
    if forces:
        # The geoms of a fused link followed those of the link that held them.
        geoms = np.append(np.argsort(holders[geom_bodies], kind="stable"), -1)[forces["contacts"]["geoms"]]
        former_bodies = np.append(np.delete(np.arange(len(bodies)), fused), -1)[forces["contacts"]["bodies"]]
        contacts = {"geoms": geoms, "bodies": np.where(geoms < 0, former_bodies, geom_bodies[geoms])}
        wrenches = np.insert(forces["wrenches"], places, 0.0, axis=1) if forces["wrenches"].size else forces["wrenches"]
        forces = forces | {"contacts": forces["contacts"] | contacts, "wrenches": wrenches}
    return motion | {"bodies": states}, forces
