"""The materials, textures and lights of a blueprint."""

import dataclasses
import enum
import functools
from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Ids, Mask
from sensor_sim.model.blueprint_arrays import Numbers, Pixels, Rows, copied, copied_ids, viewed

_Role, _Mode, _Type = mujoco.mjtTextureRole, mujoco.mjtCamLight, mujoco.mjtLightType


@dataclasses.dataclass(frozen=True, eq=False)
class MaterialTable:
    """A row for each material. Its colour is already in that of the geoms that use it."""

    emission: Numbers
    specular: Numbers
    shininess: Numbers
    """From 0 to 1."""
    reflectance: Numbers
    metallic: Numbers
    """Negative where the model gives none. Where it has a map, the mean over that."""
    roughness: Numbers
    """Negative where the model gives none. Where it has a map, the mean over that."""
    texture: Ids
    """The place in `Blueprint.textures` of the one that colours it, or -1."""
    opaque_texture: Ids
    """The same, but -1 too where the model gives that texture as one with opacity."""
    maps: Ids
    """(materials, 4): the same for its normal, roughness, metal and emissive maps."""
    map_gains: Rows
    """What its roughness map and its metal map are multiplied by."""
    repeat: Rows
    """How often the texture repeats along u and v."""
    repeats_per_metre: Mask
    """Whether `repeat` goes by the geom's size, and not by the geom."""

    def __len__(self) -> int:
        return len(self.texture)


@dataclasses.dataclass(frozen=True, eq=False)
class Texture:
    kind: Literal["flat", "cube", "sky"]
    pixels: Pixels
    """A cube or a sky is one square for all its faces, or six below each other: +x, -x, +y, -y, +z, -z."""

    @functools.cached_property
    def mean_color(self) -> Numbers:
        """From 0 to 1, for each of its channels but opacity."""
        return self.pixels.reshape(-1, self.pixels.shape[2])[:, :3].mean(axis=0) / 255


class LightMotion(enum.Enum):
    """How a light follows the bodies."""

    FIXED = enum.auto()
    """Its position and direction are in its body's frame."""
    FOLLOWS_BODY = enum.auto()
    """Its position is an offset from its body, and that and its direction are along the world's axes."""
    FOLLOWS_TREE = enum.auto()
    """The same, from the centre of mass of its body and all that hangs from it."""
    AIMS_AT_BODY = enum.auto()
    """Its position is in its body's frame, and it points at its target."""
    AIMS_AT_TREE = enum.auto()
    """The same, at the centre of mass of its target and all that hangs from it."""


@dataclasses.dataclass(frozen=True, eq=False)
class Glow:
    """The red, green and blue of the three kinds of light that one source gives."""

    ambient: Numbers
    diffuse: Numbers
    specular: Numbers


@dataclasses.dataclass(frozen=True, eq=False)
class Light:
    kind: Literal["spot", "directional", "point"]
    glow: Glow
    motion: LightMotion
    body: int
    target: int
    """The body that it aims at, or -1."""
    position: Numbers
    direction: Numbers
    attenuation: Numbers
    """The constant, linear and quadratic terms in the distance, by whose sum its brightness is divided."""
    cutoff: float
    """The half angle of a spot's cone [degrees]."""
    exponent: float
    """How fast a spot fades from its axis."""
    radius: float
    """Of its bulb [m]."""
    casts_shadow: bool


def read_materials(model: mujoco.MjModel, textures: Sequence[Texture]) -> MaterialTable:
    opaque, translucent = (model.mat_texid[:, role.value] for role in (_Role.mjTEXROLE_RGB, _Role.mjTEXROLE_RGBA))
    roles = _Role.mjTEXROLE_NORMAL, _Role.mjTEXROLE_ROUGHNESS, _Role.mjTEXROLE_METALLIC, _Role.mjTEXROLE_EMISSIVE
    maps = model.mat_texid[:, [role.value for role in roles]]
    maps[:, 1:3] = np.where(maps[:, 1:3] < 0, model.mat_texid[:, [_Role.mjTEXROLE_ORM.value]], maps[:, 1:3])
    levels = np.column_stack([model.mat_roughness, model.mat_metallic])
    gains = np.where(levels < 0, 1, levels)
    for material, column in np.argwhere(maps[:, 1:3] >= 0).tolist():
        means = textures[maps[material, 1 + column]].mean_color  # Roughness is green and metal is blue, as in glTF.
        levels[material, column] = gains[material, column] * means[1 + column if len(means) == 3 else 0]
    return MaterialTable(
        emission=copied(model.mat_emission),
        specular=copied(model.mat_specular),
        shininess=copied(model.mat_shininess),
        reflectance=copied(model.mat_reflectance),
        metallic=copied(levels[:, 1]),
        roughness=copied(levels[:, 0]),
        texture=copied_ids(np.maximum(opaque, translucent)),
        opaque_texture=copied_ids(opaque),
        maps=copied_ids(maps),
        map_gains=copied(gains),
        repeat=copied(model.mat_texrepeat),
        repeats_per_metre=copied(model.mat_texuniform, bool),
    )


def read_texture(model: mujoco.MjModel, texture: int) -> Texture:
    height, width, channels = (int(size[texture]) for size in (model.tex_height, model.tex_width, model.tex_nchannel))
    pixels = viewed(model.tex_data[model.tex_adr[texture] :][: height * width * channels].reshape(height, width, -1))
    if model.tex_type[texture] == mujoco.mjtTexture.mjTEXTURE_2D:
        return Texture("flat", pixels)
    return Texture("sky" if model.tex_type[texture] == mujoco.mjtTexture.mjTEXTURE_SKYBOX else "cube", pixels)


def read_headlight(model: mujoco.MjModel) -> Glow | None:
    light = model.vis.headlight
    return Glow(copied(light.ambient), copied(light.diffuse), copied(light.specular)) if light.active else None


def shining_lights(model: mujoco.MjModel) -> list[int]:
    """Those that are switched on. A light that is an image of the surroundings is left out."""
    return list(np.flatnonzero(model.light_active & (model.light_type != _Type.mjLIGHT_IMAGE.value)).tolist())


def read_lights(model: mujoco.MjModel) -> tuple[Light, ...]:
    return tuple(_read_light(model, light) for light in shining_lights(model))


def _read_light(model: mujoco.MjModel, light: int) -> Light:
    kind, mode, target = model.light_type[light], model.light_mode[light], int(model.light_targetbodyid[light])
    motion, positions, directions = LightMotion.FIXED, model.light_pos, model.light_dir
    if mode == _Mode.mjCAMLIGHT_TRACK:
        motion, positions, directions = LightMotion.FOLLOWS_BODY, model.light_pos0, model.light_dir0
    elif mode == _Mode.mjCAMLIGHT_TRACKCOM:
        motion, positions, directions = LightMotion.FOLLOWS_TREE, model.light_poscom0, model.light_dir0
    elif mode != _Mode.mjCAMLIGHT_FIXED and target >= 0:
        motion = LightMotion.AIMS_AT_BODY if mode == _Mode.mjCAMLIGHT_TARGETBODY else LightMotion.AIMS_AT_TREE
    return Light(
        kind="directional" if kind == _Type.mjLIGHT_DIRECTIONAL else "spot" if kind == _Type.mjLIGHT_SPOT else "point",
        glow=Glow(*(copied(each[light]) for each in (model.light_ambient, model.light_diffuse, model.light_specular))),
        motion=motion,
        body=int(model.light_bodyid[light]),
        target=target,
        position=copied(positions[light]),
        direction=copied(directions[light]),
        attenuation=copied(model.light_attenuation[light]),
        cutoff=model.light_cutoff[light],
        exponent=model.light_exponent[light],
        radius=model.light_bulbradius[light],
        casts_shadow=bool(model.light_castshadow[light]),
    )
