"""The ids of a segmentation image, with their names and colours."""

import colorsys
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.sensors.camera.options import Level
from sensor_sim.world import World

_GOLDEN_TURN = 0.618034  # keeps neighbouring ids far apart in hue


class Labels(NamedTuple):
    """They follow the model's own order, so they are the same for every camera and run. Id 0 is the background."""

    names: list[str]
    colors: Array
    """(ids, 3) uint8 RGB."""
    ids: Array
    """Of each geom, and then of each flex."""


def make_labels(world: World, level: Level) -> Labels:
    """A flex is a thing of its own at every level."""
    model, links = world.model, world.names.links
    if level == "geom":
        names = [model.geom(geom).name or f"{links[body]}/geom_{geom}" for geom, body in enumerate(model.geom_bodyid)]
        owners = np.arange(model.ngeom)
    elif level == "link":
        names, owners = links, model.geom_bodyid
    else:
        places = {robot: place for place, robot in enumerate(dict.fromkeys(world.names.robots))}
        names, owners = list(places), np.array([places[robot] for robot in world.names.robots])[model.geom_bodyid]
    flexes = [model.names[start:].partition(b"\0")[0].decode() for start in model.name_flexadr]
    ids = 1 + np.concatenate([owners, len(names) + np.arange(model.nflex)])
    names = ["background", *names, *(name or f"flex_{flex}" for flex, name in enumerate(flexes))]
    shades = [
        (label * _GOLDEN_TURN % 1, 0.75 - 0.2 * (label % 2), 1 - 0.15 * (label % 3)) for label in range(len(names))
    ]
    colors = np.rint(255 * np.array([colorsys.hsv_to_rgb(*shade) for shade in shades])).astype(np.uint8)
    colors[0] = 0
    return Labels(names, colors, ids.astype(np.int32))
