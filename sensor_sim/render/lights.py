"""A model's lights, placed in the world."""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.model.blueprint import Blueprint, LightMotion
from sensor_sim.model.blueprint_looks import Light
from sensor_sim.render.bounce_grid import BounceGrid
from sensor_sim.render.light_buffer import LightBuffers
from sensor_sim.render.shader import TINY, shader

LIGHT = np.dtype(
    [(name, "f4", 3) for name in ("position", "direction", "ambient", "diffuse", "specular", "attenuation")]
    + [(name, "f4") for name in ("cutoff_cosine", "exponent", "radius")]
    + [
        ("first_cell", "i4"),
        ("square", "f4", (2, 4)),
    ]  # of its light buffer; and from a point to a sun's column and row
    + [(name, "?") for name in ("is_directional", "casts_shadow")],
    align=True,
)
HEADLIGHT = 0  # its index; it is dark where the model turns it off
NO_CELL = -1  # for a light that has no buffer
GAMMA = 2.0  # Light itself is taken for the square of a displayed level, which is close to sRGB.

_NO_CUTOFF = -2.0
_AMBIENT_WITHOUT_LIGHTS = 0.3
GLOWS = ("ambient", "diffuse", "specular")


class Lighting(NamedTuple):
    """All that kernels know of the lights during one frame."""

    table: Array  # of LIGHT
    movers: Array  # (4, a multiple of LANES) float32: x, y, z and radius of balls that hold all that moves and shades
    buffers: LightBuffers
    bounces: BounceGrid


@shader
def lighting_of(lightings: Lighting, env: int) -> Lighting:
    """One environment's, where the table and the movers have a leading axis."""
    return Lighting(lightings.table[env], lightings.movers[env], lightings.buffers, lightings.bounces)


class Lights:
    def __init__(self, blueprint: Blueprint, shadows: bool) -> None:
        self._bodies, self._lights = blueprint.bodies, blueprint.lights
        self.table = np.zeros(1 + len(self._lights), LIGHT)
        self.table["attenuation"], self.table["cutoff_cosine"] = (1, 0, 0), _NO_CUTOFF
        self.table["is_directional"][HEADLIGHT], self.table["first_cell"] = True, NO_CELL
        self.is_fixed = np.array([False, *map(self._is_fixed, self._lights)])
        """For each row, whether the light never moves or turns."""
        for row, glow in zip(self.table, [blueprint.headlight, *(light.glow for light in self._lights)], strict=True):
            for name in GLOWS:
                row[name] = getattr(glow, name) if glow else 0.0
        if not blueprint.headlight and not self._lights:
            self.table["ambient"][HEADLIGHT] = _AMBIENT_WITHOUT_LIGHTS
        for row, light in zip(self.table[1:], self._lights, strict=True):
            row["casts_shadow"], row["radius"] = shadows and light.casts_shadow, light.radius
            row["is_directional"] = light.kind == "directional"
            if light.kind != "directional":
                row["attenuation"] = light.attenuation
            if light.kind == "spot":
                row["cutoff_cosine"], row["exponent"] = np.cos(np.radians(light.cutoff)), light.exponent

    def _is_fixed(self, light: Light) -> bool:
        follows_others = light.motion in (LightMotion.FOLLOWS_TREE, LightMotion.AIMS_AT_TREE)
        bodies = [light.body, *([light.target] if light.motion is LightMotion.AIMS_AT_BODY else [])]
        return not follows_others and not self._bodies.carrier[bodies].any()

    def placed(self, bodies: Array, view_directions: Array) -> Array:
        """(envs, lights): the headlight and then the others, for (envs, bodies, 7 or more) poses."""
        table = np.tile(self.table, (len(bodies), 1))
        table["direction"][:, HEADLIGHT] = view_directions
        for column, light in enumerate(self._lights, start=1):
            table["position"][:, column], table["direction"][:, column] = self._pose(light, bodies)
        return table

    def _pose(self, light: Light, bodies: Array) -> tuple[Array, Array]:
        body, motion, target = light.body, light.motion, light.target
        if motion is LightMotion.FOLLOWS_BODY:
            return bodies[:, body, :3] + light.position, light.direction
        if motion is LightMotion.FOLLOWS_TREE:
            return self._tree_centre(body, bodies) + light.position, light.direction
        rotations = rotation_matrices(bodies[:, body, 3:7]) if body else np.eye(3)
        positions = bodies[:, body, :3] + rotations @ light.position
        if motion is LightMotion.FIXED:
            return positions, rotations @ light.direction
        aims = bodies[:, target, :3] if motion is LightMotion.AIMS_AT_BODY else self._tree_centre(target, bodies)
        return positions, (aims - positions) / (np.linalg.norm(aims - positions, axis=1, keepdims=True) + TINY)

    def _tree_centre(self, top: int, bodies: Array) -> Array:
        """The centre of mass of a body and all that hangs from it."""
        tree = self._bodies.subtree(top)
        offsets = np.einsum("ebij,bj->ebi", rotation_matrices(bodies[:, tree, 3:7]), self._bodies.centre_of_mass[tree])
        return np.average(bodies[:, tree, :3] + offsets, axis=1, weights=self._bodies.mass[tree] + TINY)


def linear_lights(lights: Array, gamma: float) -> Array:
    """For a renderer that adds light up before it raises the sum to 1 / `gamma`; MuJoCo adds up displayed levels.

    All are scaled alike, so that a surface that faces every light is as bright as in MuJoCo's blueprint.
    """
    linear = lights.copy()
    for name in GLOWS:
        linear[name] = lights[name].clip(0) * lights[name].clip(0).sum(axis=-2, keepdims=True) ** (gamma - 1)
    return linear
