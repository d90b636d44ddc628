"""Which of a robot's links collide with each other."""

import itertools
import logging
from collections.abc import Collection, Mapping
from xml.etree.ElementTree import Element

import mujoco

from sensor_sim.loading.urdf.joints import WORLD

_log = logging.getLogger(__name__)


def exclude_collisions(
    spec: mujoco.MjSpec,
    links: Mapping[str, Element],
    heads: Mapping[str, str],
    neighbours: list[tuple[str, str]],
    self_collision: bool | None,
    tagged: Collection[str],
) -> None:
    """`heads` gives the first link of those that each link moves with, and `neighbours` the links of each joint.

    Unless `self_collision` decides, a pair collides if a <gazebo> tag says so of either link. That is not done for
    meshes: Gazebo collides their triangles, and the convex hulls that stand for them here could jam the robot.
    """
    joined = {frozenset(heads[link] for link in pair) for pair in neighbours}
    solid = [name for name, link in links.items() if link.find("collision") is not None and name != WORLD]
    with_mesh = {name for name in solid if links[name].find("collision/geometry/mesh") is not None}
    left_out: set[str] = set()
    for pair in itertools.combinations(solid, 2):
        if len(pair_heads := frozenset(heads[link] for link in pair)) == 1:
            continue
        collides = self_collision
        if self_collision is None and pair_heads not in joined and any(link in tagged for link in pair):
            left_out |= with_mesh.intersection(pair)
            collides = with_mesh.isdisjoint(pair)
        if not collides or pair_heads in joined:
            spec.add_exclude(bodyname1=pair[0], bodyname2=pair[1])
    if left_out:
        warning = "<self_collide> does nothing for the meshes of %s: `self_collision: true` collides their convex hulls"
        _log.warning(warning, ", ".join(sorted(left_out)))
