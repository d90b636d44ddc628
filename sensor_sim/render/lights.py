"""A model's lights, placed in the world."""

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.render.shader import TINY

LIGHT = np.dtype(
    [(name, "f4", 3) for name in ("position", "direction", "ambient", "diffuse", "specular", "attenuation")]
    + [(name, "f4") for name in ("cutoff_cosine", "exponent", "radius")]
    + [(name, "?") for name in ("is_directional", "casts_shadow")],
    align=True,
)
HEADLIGHT = 0  # its index; it is dark where the model turns it off

_NO_CUTOFF = -2.0
_AMBIENT_WITHOUT_LIGHTS = 0.3
_Mode, _Type = mujoco.mjtCamLight, mujoco.mjtLightType


class Lights:
    def __init__(self, model: mujoco.MjModel, shadows: bool) -> None:
        self._model = model
        self._ids = np.flatnonzero(model.light_active & (model.light_type != _Type.mjLIGHT_IMAGE.value))
        self.table = np.zeros(1 + len(self._ids), LIGHT)
        self.table["attenuation"], self.table["cutoff_cosine"] = (1, 0, 0), _NO_CUTOFF
        headlight = self.table[HEADLIGHT]
        headlight["is_directional"] = True
        for name in ("ambient", "diffuse", "specular"):
            headlight[name] = getattr(model.vis.headlight, name) * bool(model.vis.headlight.active)
            self.table[name][1:] = getattr(model, f"light_{name}")[self._ids]
        if not model.vis.headlight.active and not len(self._ids):
            headlight["ambient"] = _AMBIENT_WITHOUT_LIGHTS
        for light, index in zip(self.table[1:], self._ids, strict=True):
            light["casts_shadow"] = shadows and model.light_castshadow[index]
            light["radius"] = model.light_bulbradius[index]
            light["is_directional"] = model.light_type[index] == _Type.mjLIGHT_DIRECTIONAL
            if not light["is_directional"]:
                light["attenuation"] = model.light_attenuation[index]
            if model.light_type[index] == _Type.mjLIGHT_SPOT:
                light["cutoff_cosine"] = np.cos(np.radians(model.light_cutoff[index]))
                light["exponent"] = model.light_exponent[index]

    def placed(self, bodies: Array, view_directions: Array) -> Array:
        """(envs, lights): the headlight and then the others, for (envs, bodies, 7 or more) poses."""
        table = np.tile(self.table, (len(bodies), 1))
        table["direction"][:, HEADLIGHT] = view_directions
        for column, index in enumerate(self._ids.tolist(), start=1):
            table["position"][:, column], table["direction"][:, column] = self._pose(index, bodies)
        return table

    def _pose(self, index: int, bodies: Array) -> tuple[Array, Array]:
        model = self._model
        body, mode, target = model.light_bodyid[index], model.light_mode[index], model.light_targetbodyid[index]
        if mode == _Mode.mjCAMLIGHT_TRACK:
            return bodies[:, body, :3] + model.light_pos0[index], model.light_dir0[index]
        if mode == _Mode.mjCAMLIGHT_TRACKCOM:
            return self._subtree_centre(body, bodies) + model.light_poscom0[index], model.light_dir0[index]
        rotations = rotation_matrices(bodies[:, body, 3:7]) if body else np.eye(3)
        positions = bodies[:, body, :3] + rotations @ model.light_pos[index]
        if mode == _Mode.mjCAMLIGHT_FIXED or target < 0:
            return positions, rotations @ model.light_dir[index]
        aims = bodies[:, target, :3] if mode == _Mode.mjCAMLIGHT_TARGETBODY else self._subtree_centre(target, bodies)
        return positions, (aims - positions) / (np.linalg.norm(aims - positions, axis=1, keepdims=True) + TINY)

    def _subtree_centre(self, root: int, bodies: Array) -> Array:
        """The centre of mass of a body and all below it, which MuJoCo numbers straight after it."""
        model = self._model
        outside = np.flatnonzero(model.body_parentid[root + 1 :] < root)
        tree = slice(root, root + 1 + outside[0] if len(outside) else None)
        offsets = np.einsum("ebij,bj->ebi", rotation_matrices(bodies[:, tree, 3:7]), model.body_ipos[tree])
        return np.average(bodies[:, tree, :3] + offsets, axis=1, weights=model.body_mass[tree] + TINY)


def linear_lights(lights: Array, gamma: float) -> Array:
    """For a renderer that adds light up before it raises the sum to 1 / `gamma`; MuJoCo adds up displayed levels.

    All are scaled alike, so that a surface that faces every light is as bright as in MuJoCo's model.
    """
    linear = lights.copy()
    for name in ("ambient", "diffuse", "specular"):
        linear[name] = lights[name].clip(0) * lights[name].clip(0).sum(axis=-2, keepdims=True) ** (gamma - 1)
    return linear
