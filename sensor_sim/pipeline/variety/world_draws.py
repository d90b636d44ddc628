"""Putting the draws for entities, links, geoms and lights into effect, in whichever world is running."""

import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.arrays import EnvIndices, Ids, Mask
from sensor_sim.compute.spatial import Array, pose_from_rpy
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.model.blueprint_arrays import Pixels
from sensor_sim.model.drawn_looks import Restyler
from sensor_sim.model.drawn_parts import QUANTITIES, DrawnPart
from sensor_sim.model.random_options import Distribution
from sensor_sim.physics.drawn import pose_views, set_friction, set_masses
from sensor_sim.world import World


class WorldDraws:
    def __init__(
        self, distributions: Mapping[str, Distribution], values: Mapping[str, list[Any]], world: World
    ) -> None:
        """`values` will always have the present draws, by key and environment."""
        self._values, self._images = values, dict[str, Pixels]()
        parts = {}
        for key, distribution in distributions.items():
            with errors_about(f"randomize.{key}"):
                part = DrawnPart.of(key)
                parts[key] = part, world.names.robots[world.bodies_of(part)[0]]
                _check_place(part, world)
                for value in distribution.extremes():
                    part.check(value)
                    if part.quantity == "texture" and value not in self._images:
                        self._images[value] = _read_image(value)
        sections = list(QUANTITIES)
        self._parts = dict(sorted(parts.items(), key=lambda item: sections.index(item[1][0].section)))
        self.changes_looks = any(part.kind == "looks" for part, _ in parts.values())
        self.changes_friction = any(part.quantity == "friction" for part, _ in parts.values())
        self._made = weakref.WeakKeyDictionary[Blueprint, tuple[Restyler, dict[int, tuple[list[Any], Blueprint]]]]()

    def _present(self, world: World) -> Iterator[tuple[DrawnPart, list[Any]]]:
        """A spawned entity is not the deleted one whose name it has."""
        return ((part, self._values[key]) for key, (part, owner) in self._parts.items() if owner not in world.deleted)

    def start(self, world: World, envs: EnvIndices) -> None:
        for part, values in self._present(world):
            if part.kind == "pose" and (views := pose_views(world.physics, world.bodies_of(part)[0])):
                for env in envs.tolist():
                    if part.quantity == "xyz":
                        views[0][env] = values[env]
                    else:
                        views[1][env] = np.roll(pose_from_rpy((0, 0, 0), values[env])[3:], 1)

    def alter_physics(self, world: World, envs: EnvIndices) -> None:
        masses, frictions = list[tuple[Ids, Array]](), list[tuple[Mask, Array]]()
        for part, values in self._present(world):
            if part.quantity == "mass":
                masses.append((world.bodies_of(part), np.array(values, float)[envs]))
            elif part.quantity == "friction":
                frictions.append((world.geoms_of(part), np.array(values, float)[envs]))
        set_friction(world.physics, envs, frictions)
        set_masses(world.physics, envs, masses)

    def blueprint(self, world: World, env: int) -> Blueprint:
        """The very same object, for as long as the world's blueprint and the environment's draws stay."""
        shown = [
            (part, values[env])
            for part, values in self._present(world)
            if part.kind == "looks" or part.quantity == "friction"
        ]
        if not shown:
            return world.blueprint
        if world.blueprint not in self._made:
            self._made[world.blueprint] = Restyler(world.blueprint, self._images), {}
        restyler, by_env = self._made[world.blueprint]
        if env not in by_env or by_env[env][0] != shown:
            of_geoms, of_lights = [], []
            for part, value in shown:
                if part.section != "lights":
                    of_geoms.append((world.geoms_of(part), part.quantity, value))
                elif (light := world.light_of(part)) != -1:
                    of_lights.append((light, part.quantity, value))
            by_env[env] = shown, restyler.restyled(of_geoms, of_lights)
        return by_env[env][1]


def _check_place(part: DrawnPart, world: World) -> None:
    """Refuse a key that would do nothing where it is, or the wrong thing."""
    bodies, blueprint = world.bodies_of(part), world.blueprint
    rigs = [plan.name for plan in world.loaded.plans if plan.options.trajectory]
    if part.section == "lights":
        _check_light(part, world)
    elif part.kind == "pose" or part.quantity == "mass":
        if (owner := world.names.robots[bodies[0]]) in {*world.actuation.paths, *rigs}:
            raise ConfigError(f"{owner!r} follows a path or a trajectory, whatever its pose and mass")
        if part.kind == "pose" and pose_views(world.physics, bodies[0]) is None:
            raise ConfigError(f"{owner!r} is fixed to the world, and what is fixed is the same in all environments")
        if part.quantity == "mass" and not blueprint.bodies.mass[bodies[blueprint.bodies.carrier[bodies] > 0]].any():
            raise ConfigError(f"{part.name!r} has no mass that moves")
    elif part.quantity == "friction" and not blueprint.geoms.collides[world.geoms_of(part)].any():
        raise ConfigError(f"no shape of {part.name!r} collides")
    elif part.kind == "looks" and not blueprint.geoms.is_seen[world.geoms_of(part)].any():
        raise ConfigError(f"no shape of {part.name!r} is seen")


def _check_light(part: DrawnPart, world: World) -> None:
    light = world.light_of(part)
    if (world.blueprint.headlight is None) if light is None else light == -1:
        raise ConfigError(f"the light {part.name!r} is switched off")
    if light is None:
        has_effect = part.quantity not in ("xyz", "direction")
    else:
        own = world.blueprint.lights[light]
        idle = {"xyz": own.kind == "directional", "direction": own.kind == "point" or own.target >= 0}
        has_effect = not idle.get(part.quantity)
    if not has_effect:
        raise ConfigError(f"a light such as {part.name!r} has no {part.quantity} of its own")


def _read_image(file: str) -> Pixels:
    try:
        with Image.open(file) as image:
            # Pillow would clip 16 bits to 8, and not scale them.
            shown = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if "I;16" in image.mode else image
            return np.asarray(shown.convert("RGB"))
    except Exception as error:  # The decoders raise anything at all on a damaged file.
        raise ConfigError(f"cannot read the image {file!r}: {error}") from None
