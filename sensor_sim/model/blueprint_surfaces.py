"""How a blueprint's surfaces treat the light that a sensor sends out."""

import dataclasses
import enum
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.model.blueprint_arrays import Numbers, copied, copied_ids


class SurfaceKind(enum.IntEnum):
    """What `material` makes of a surface."""

    DIFFUSE = 0
    GLASS = 1
    MIRROR = 2
    RETROREFLECTIVE = 3


# Glass has two faces that each reflect 4%, and a retroreflector fills the byte in which most LiDARs report it.
_USUAL_REFLECTIVITIES = np.array([np.nan, 0.08, 0.9, 2.55])


@dataclasses.dataclass(frozen=True, eq=False)
class SurfaceTable:
    """A row for each geom, and then one for each flex."""

    kind: Ids
    """Of `SurfaceKind`."""
    reflectivity: Numbers
    """The share of the light that it reflects, which only a retroreflector has above 1. It is NaN for a diffuse surface
    that was given none, where a sensor goes by the colour."""

    def __len__(self) -> int:
        return len(self.kind)


def surfaces_of(kinds: Any, reflectivities: Any) -> SurfaceTable:
    """A reflectivity of NaN becomes the usual one of its kind."""
    filled = np.where(np.isnan(reflectivities), _USUAL_REFLECTIVITIES[kinds], reflectivities)
    return SurfaceTable(copied_ids(kinds), copied(filled))


def diffuse_surfaces(count: int) -> SurfaceTable:
    return surfaces_of(np.zeros(count, np.int64), np.full(count, np.nan))
