"""Which geoms a sensor sees."""

from typing import Literal, NamedTuple

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.model.blueprint_arrays import Colors

GeomSet = Literal["visual", "collision"]


class Hidden(NamedTuple):
    """What one sensor sees through."""

    geoms: frozenset[int] = frozenset()
    triangles: frozenset[int] = frozenset()  # primitives of the geoms that are hidden only in part


NOTHING_HIDDEN = Hidden()


def select_geoms(blueprint: Blueprint, geom_set: GeomSet) -> Ids:
    """The ids of the colliding geoms, or of the visual ones and the colliding ones of bodies that have none."""
    return np.flatnonzero(blueprint.geoms.collides if geom_set == "collision" else blueprint.geoms.is_seen)


def select_flexes(blueprint: Blueprint, geom_set: GeomSet) -> Ids:
    """The ids of the flexes in a set."""
    return np.flatnonzero(blueprint.flexes.collides if geom_set == "collision" else blueprint.flexes.is_seen)


def geom_materials(blueprint: Blueprint) -> Ids:
    """The material of each geom and then each flex, or -1."""
    return np.concatenate([blueprint.geoms.material, blueprint.flexes.material])


def geom_colors(blueprint: Blueprint) -> Colors:
    """The RGBA of each geom and then each flex."""
    return np.vstack([blueprint.geoms.color, blueprint.flexes.color])
