"""One environment's blueprint: the world's own, with the colours, textures, lights and friction drawn for it."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sensor_sim.compute.arrays import Mask
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.model.blueprint_arrays import Pixels, viewed
from sensor_sim.model.blueprint_looks import Glow, MaterialTable, Texture

_PLAIN_MATERIAL = {"specular": 0.5, "shininess": 0.5, "metallic": -1, "roughness": -1, "repeat": 1}


class Restyler:
    """Makes the blueprints of one world's environments. They share all its shapes, and one list of textures."""

    def __init__(self, blueprint: Blueprint, images: Mapping[str, Pixels]) -> None:
        self._blueprint = copy.copy(blueprint)  # So it can be kept for just as long as the original lives.
        self._textures = (*blueprint.textures, *(Texture("flat", pixels) for pixels in images.values()))
        self._places = {file: place for place, file in enumerate(images, start=len(blueprint.textures))}

    def restyled(
        self, of_geoms: Iterable[tuple[Mask, str, Any]], of_lights: Iterable[tuple[int | None, str, Any]]
    ) -> Blueprint:
        """Each change has what it acts on, a quantity and a value. A light of None is the headlight."""
        own = copy.copy(self._blueprint)
        own.textures, geoms = self._textures, own.geoms
        color, material, friction = geoms.color.copy(), geoms.material.copy(), geoms.friction.copy()
        # A new texture shows in its own colours, unless a colour is drawn too.
        for chosen, quantity, value in sorted(of_geoms, key=lambda change: change[1] != "texture"):
            if quantity == "texture":
                kept, places = np.unique(material[chosen], return_inverse=True)
                color[chosen, :3], material[chosen] = 1.0, len(own.materials) + places
                own.materials = _with_copies(own.materials, kept, self._places[value])
            elif quantity == "color":
                color[chosen, :3] = value
            else:
                friction[chosen] = value
        own.geoms = dataclasses.replace(
            geoms, color=viewed(color), material=viewed(material), friction=viewed(friction)
        )

        lights = list(own.lights)
        for place, quantity, value in sorted(of_lights, key=lambda change: change[1] == "brightness"):
            if place is None:
                own.headlight = own.headlight and _changed_glow(own.headlight, quantity, value)
            elif quantity == "xyz":
                lights[place] = dataclasses.replace(lights[place], position=np.array(value, float))
            elif quantity == "direction":
                lights[place] = dataclasses.replace(lights[place], direction=value / np.linalg.norm(value))
            else:
                glow = _changed_glow(lights[place].glow, quantity, value)
                lights[place] = dataclasses.replace(lights[place], glow=glow)
        own.lights = tuple(lights)
        return own


def _changed_glow(glow: Glow, quantity: str, value: Any) -> Glow:
    if quantity == "color":
        return dataclasses.replace(glow, diffuse=np.array(value, glow.diffuse.dtype))
    return Glow(glow.ambient * value, glow.diffuse * value, glow.specular * value)


def _with_copies(table: MaterialTable, materials: Any, texture: int) -> MaterialTable:
    """The table with a further row for each of these materials, or of -1 for none, that has this texture."""
    columns = {}
    for name, values in vars(table).items():
        plain = np.full((1, *values.shape[1:]), _PLAIN_MATERIAL.get(name, 0), values.dtype)
        added = np.concatenate([values, plain])[materials]
        if name in ("texture", "opaque_texture"):
            added[:] = texture
        elif name == "maps":  # They belong to the image that is replaced.
            added[:] = -1
        columns[name] = viewed(np.concatenate([values, added]))
    return MaterialTable(**columns)
