"""The links that a snapshot of format 1 lacks: that release let a world's `fusestatic` fuse robots' fixed bases."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import POSE_SIZE, Array
from sensor_sim.world import World

_NUMBERED = re.compile(r"^body_\d+$")  # An unnamed link is called by its id, which has shifted.


def fused_links(saved_links: Sequence[str], world: World) -> Ids:
    """There are none if the lists of links differ in any other way."""
    bodies, links = world.blueprint.bodies, world.names.links
    is_base = (
        (bodies.parent == 0)
        & (bodies.carrier == 0)
        & np.isin(world.names.robots, [plan.name for plan in world.loaded.plans])
    )
    saved, present = ([_NUMBERED.sub("", name) for name in names] for names in (saved_links, links))
    bases = [link for link in np.flatnonzero(is_base).tolist() if not present[link] or present[link] not in saved]
    is_explained = world.spec.compiler.fusestatic and np.delete(present, bases).tolist() == saved
    return np.array(bases if is_explained else [], np.int64)


def with_fused_links(
    motion: dict[str, Array], forces: dict[str, Any] | None, fused: Ids, world: World
) -> tuple[dict[str, Array], dict[str, Any] | None]:
    """The wrench on each is unknown until the next step, and counts as 0."""
    bodies, geom_bodies = world.blueprint.bodies, world.blueprint.geoms.body
    places = fused - np.arange(len(fused))
    states = np.insert(motion["bodies"], places, 0.0, axis=-2)
    states[..., fused, :POSE_SIZE] = bodies.pose[fused]
    if forces:
        holders = np.where(np.isin(geom_bodies, fused), 0, geom_bodies)  # Their geoms followed the world's own.
        geoms = np.append(np.argsort(holders, kind="stable"), -1)[forces["contacts"]["geoms"]]
        former_bodies = np.append(np.delete(np.arange(len(bodies)), fused), -1)[forces["contacts"]["bodies"]]
        contacts = {"geoms": geoms, "bodies": np.where(geoms < 0, former_bodies, geom_bodies[geoms])}
        wrenches = np.insert(forces["wrenches"], places, 0.0, axis=1) if forces["wrenches"].size else forces["wrenches"]
        forces = forces | {"contacts": forces["contacts"] | contacts, "wrenches": wrenches}
    return motion | {"bodies": states}, forces
