"""SDF's lights, ambient light and background, in MuJoCo's terms."""

import math
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.loading.sdf import SdfDocument
from sensor_sim.loading.sdf.scopes import free_name
from sensor_sim.loading.sdf.values import is_true, numbers_of, text_of
from sensor_sim.loading.sdf_world.colors import color_of

_KINDS = {
    "point": mujoco.mjtLightType.mjLIGHT_POINT.value,
    "directional": mujoco.mjtLightType.mjLIGHT_DIRECTIONAL.value,
    "spot": mujoco.mjtLightType.mjLIGHT_SPOT.value,
}
_ZENITH, _HORIZON = (0.3, 0.5, 0.85), (0.9, 0.95, 1.0)
_SKY_SIDE = 64  # texels
_LEAST_ATTENUATION = 1e-3
_LARGEST_LAMP = 2.0  # m
_GAMMA = 2.2
_TYPICAL_DISTANCE = 2.0  # m
_TYPICAL_FACING = 0.8  # the cosine of the angle at which light arrives
_MOST_PROBES = 100


def set_surroundings(spec: mujoco.MjSpec, world: Element) -> None:
    """The ambient light and the sky of the world's <scene>."""
    headlight = spec.visual.headlight
    headlight.ambient, headlight.diffuse, headlight.specular = _ambient(world), np.zeros(3), np.zeros(3)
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


class SdfLights:
    """Adds a document's lights, all of which together decide how bright each is."""

    def __init__(self, document: SdfDocument) -> None:
        placed = [(light.element, light.pose) for light in document.lights]
        for model in document.models:
            for link in model.links:
                placed += [(each.element, compose(compose(model.pose, link.pose), each.pose)) for each in link.lights]
        lights = [light for element, pose in placed if (light := _settings(element, pose))]
        self._has_shadows = is_true(text_of(document.world, "scene/shadows") or "true")
        self._gain = _gain(lights, float(np.mean(_ambient(document.world))))
        bulbs = [each["pos"] for each in lights if each["castshadow"] and each["type"] != _KINDS["directional"]]
        self._bulbs = np.reshape(bulbs, (-1, 3))
        self._names = {"headlight"}  # `randomize` calls the cameras' own light so.

    def add(self, body: mujoco.MjsBody, element: Element, pose: Array) -> None:
        """`pose` is in the body's frame."""
        if settings := _settings(element, pose):
            prefix = "" if body.name == "world" else f"{body.name}_"
            self._names.add(name := free_name(prefix + (element.get("name") or "light"), self._names))
            light = body.add_light(name=name, **settings)
            light.diffuse, light.specular = self._gain * light.diffuse, self._gain * light.specular
            light.castshadow = light.castshadow and self._has_shadows

    def is_lamp(self, corners: Array, pose: Array) -> bool:
        """Whether a visual's box, at a pose in the world, is small and holds a light, which it must not shut in."""
        if not (len(self._bulbs) and len(corners)) or np.ptp(corners, axis=0).max() > _LARGEST_LAMP:
            return False
        bulbs = (self._bulbs - pose[:3]) @ rotation_matrices(pose[3:])
        return bool(((bulbs >= corners.min(axis=0)) & (bulbs <= corners.max(axis=0))).all(axis=1).any())


def _ambient(world: Element) -> tuple[float, ...]:
    """As Gazebo displays it on a white surface."""
    return tuple((level / math.pi) ** (1 / _GAMMA) for level in (color_of(world, "scene/ambient") or (0.4,) * 3)[:3])


def _gain(lights: list[dict[str, Any]], ambient: float) -> float:
    """Gazebo adds up light and then applies a gamma, whereas MuJoCo adds up displayed levels, which soon burn out.

    The gain makes the two agree at a typical place: one that is a little way in front of a light.
    """
    if not lights:
        return 1.0
    positions, directions, colors, attenuations, kinds, cutoffs = (
        np.array([light[name] for light in lights])
        for name in ("pos", "dir", "diffuse", "attenuation", "type", "cutoff")
    )
    offsets = (positions + _TYPICAL_DISTANCE * directions)[:_MOST_PROBES, None] - positions
    distances = np.linalg.norm(offsets, axis=2)
    shares = 1 / (distances[..., None] ** np.arange(3) * attenuations).sum(axis=2)
    is_outside = (offsets * directions).sum(axis=2) < distances * np.cos(np.radians(cutoffs))
    shares[is_outside & (kinds == _KINDS["spot"])] = 0
    shares[:, kinds == _KINDS["directional"]] = 1
    direct = _TYPICAL_FACING * float(np.median(shares @ colors.mean(axis=1)))
    return min(((ambient**_GAMMA + direct) ** (1 / _GAMMA) - ambient) / direct, 1.0) if direct else 1.0


def _settings(element: Element, pose: Array) -> dict[str, Any] | None:
    """The attributes of a MuJoCo light; None if it is switched off."""
    if not is_true(text_of(element, "light_on") or "true"):
        return None
    try:
        if (kind := element.get("type", "point")) not in _KINDS:
            raise ConfigError(unknown_name("type", kind, _KINDS))
        direction = np.array(numbers_of(element, "direction", 0, 0, -1))
        direction = direction / np.linalg.norm(direction) if direction.any() else np.array([0, 0, -1.0])
        intensity, (cutoff, exponent) = max(numbers_of(element, "intensity", 1)[0], 0), _cone(element)
        return {
            "type": _KINDS[kind],
            "pos": pose[:3],
            "dir": rotation_matrices(pose[3:]) @ direction,
            "diffuse": intensity * np.array(color_of(element, "diffuse") or (1.0,) * 3)[:3],
            "specular": intensity * np.array(color_of(element, "specular") or (0.1,) * 3)[:3],
            "castshadow": is_true(text_of(element, "cast_shadows")),
            "attenuation": _attenuation(element),
            "cutoff": cutoff,
            "exponent": exponent,
        }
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
