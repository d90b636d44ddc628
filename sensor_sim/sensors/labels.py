"""The ids in segmentation images and labelled clouds, with their names and colours."""

import colorsys
from typing import Literal, NamedTuple

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ReadOnlyWorld

Level = Literal["robot", "link", "geom", "entity", "label"]
_GOLDEN_TURN = 0.618034  # keeps neighbouring ids far apart in hue


class Labels(NamedTuple):
    """They follow the model's own order, and then that of spawning, so all cameras agree. Id 0 is the background."""

    level: Level
    names: list[str]
    colors: Array
    """(ids, 3) uint8 RGB."""
    ids: Array
    """Of each geom, and then of each flex."""

    def message(self) -> messages.Message:
        fields = {"level": self.level, "names": self.names, "colors": self.colors}
        return messages.build("sensor_sim/msg/SegmentationLabels", **fields)


def make_labels(world: ReadOnlyWorld, level: Level) -> Labels:
    names, owners = _names_and_owners(world, level)
    known, numbers = world.lasting_ids(f"segmentation by {level}", names)
    names, ids = ["background", *known], 1 + numbers[owners]
    shades = [
        (label * _GOLDEN_TURN % 1, 0.75 - 0.2 * (label % 2), 1 - 0.15 * (label % 3)) for label in range(len(names))
    ]
    colors = np.rint(255 * np.array([colorsys.hsv_to_rgb(*shade) for shade in shades])).astype(np.uint8)
    colors[0] = 0
    return Labels(level, names, colors, ids.astype(np.int32))


def _names_and_owners(world: ReadOnlyWorld, level: Level) -> tuple[list[str], Array]:
    """What gets an id, and which of those each geom and then each flex belongs to."""
    if level == "entity":
        return list(world.instances.names), world.instances.of_geom
    if level == "label":
        places = {label: place for place, label in enumerate(dict.fromkeys(world.instances.labels))}
        return list(places), np.array([places[label] for label in world.instances.labels], int)[world.instances.of_geom]
    geoms, flexes, links = world.blueprint.geoms, world.blueprint.flexes, world.names.links
    if level == "geom":
        names = [geoms.names[geom] or f"{links[body]}/geom_{geom}" for geom, body in enumerate(geoms.body.tolist())]
        owners: Array = np.arange(len(geoms))
    elif level == "link":
        names, owners = list(links), geoms.body
    else:
        places = {robot: place for place, robot in enumerate(dict.fromkeys(world.names.robots))}
        names, owners = list(places), np.array([places[robot] for robot in world.names.robots])[geoms.body]
    owners = np.concatenate([owners, len(names) + np.arange(len(flexes))])
    names += [name or f"flex_{flex}" for flex, name in enumerate(flexes.names)]
    return names, owners
