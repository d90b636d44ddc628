"""SDF's lights, ambient light and background, in MuJoCo's terms."""

import math
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.sdf.values import is_true, numbers_of, text_of
from sensor_sim.loading.sdf_world.colors import color_of

_KINDS = {
    "point": mujoco.mjtLightType.mjLIGHT_POINT,
    "directional": mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
    "spot": mujoco.mjtLightType.mjLIGHT_SPOT,
}
_ZENITH, _HORIZON = (0.3, 0.5, 0.85), (0.9, 0.95, 1.0)
_SKY_SIDE = 64  # texels
_LEAST_ATTENUATION = 1e-3


def set_surroundings(spec: mujoco.MjSpec, world: Element) -> bool:
    """Set the ambient light and the sky from the world's <scene>, and say whether that lets lights cast shadows."""
    headlight = spec.visual.headlight
    headlight.ambient = (color_of(world, "scene/ambient") or (0.4,) * 3)[:3]
    headlight.diffuse = headlight.specular = np.zeros(3)
    background = (color_of(world, "scene/background") or (0.7,) * 3)[:3]
    above, below = (background, background) if world.find("scene/sky") is None else (_ZENITH, _HORIZON)
    spec.add_texture(
        name="sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=above,
        rgb2=below,
        width=_SKY_SIDE,
        height=_SKY_SIDE,
    )
    return is_true(text_of(world, "scene/shadows") or "true")


def add_light(body: mujoco.MjsBody, element: Element, pose: Array) -> None:
    """`pose` is in the body's frame."""
    if not is_true(text_of(element, "light_on") or "true"):
        return
    try:
        if (kind := element.get("type", "point")) not in _KINDS:
            raise ConfigError(unknown_name("type", kind, _KINDS))
        direction = np.array(numbers_of(element, "direction", 0, 0, -1))
        direction = direction / np.linalg.norm(direction) if direction.any() else np.array([0, 0, -1.0])
        (intensity,) = numbers_of(element, "intensity", 1)
        light = body.add_light(
            type=_KINDS[kind],
            pos=pose[:3],
            dir=rotation_matrices(pose[3:]) @ direction,
            diffuse=max(intensity, 0) * np.array(color_of(element, "diffuse") or (1.0,) * 3)[:3],
            specular=max(intensity, 0) * np.array(color_of(element, "specular") or (0.1,) * 3)[:3],
            castshadow=is_true(text_of(element, "cast_shadows")),
            attenuation=_attenuation(element),
        )
        if kind == "spot":
            light.cutoff, light.exponent = _cone(element)
    except ConfigError as error:
        raise ConfigError(f"light {element.get('name')!r}: {error}") from None


def _attenuation(light: Element) -> tuple[float, float, float]:
    """Gazebo also fades a light out towards its range. A steeper square term does the same at half that distance."""
    constant, linear, quadratic, reach = (
        max(numbers_of(light, f"attenuation/{tag}", usual)[0], 0.0)
        for tag, usual in (("constant", 1), ("linear", 1), ("quadratic", 0), ("range", 10))
    )
    constant, half = max(constant, _LEAST_ATTENUATION), max(reach / 2, _LEAST_ATTENUATION)
    return constant, linear, 2 * quadratic + (constant + linear * half) / half**2


def _cone(light: Element) -> tuple[float, float]:
    """A spot's half angle [°], and the exponent that halves its brightness between its inner and outer cone."""
    inner, outer, falloff = (
        numbers_of(light, f"spot/{tag}", 0)[0] for tag in ("inner_angle", "outer_angle", "falloff")
    )
    inner, outer = np.clip([inner, outer], 0, math.pi) / 2
    middle = math.cos((inner + outer) / 2)
    fades = falloff > 0 and inner < outer and 0 < middle < 1
    return math.degrees(outer), math.log(0.5) / math.log(middle) if fades else 0.0
