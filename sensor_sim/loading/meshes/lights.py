"""The lights of a mesh world: those of its parameters, and those of a glTF file."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.gltf import gltf_header
from sensor_sim.loading.sdf.scopes import free_name
from sensor_sim.model.mesh_options import MeshLightOptions, MeshWorldOptions

_log = logging.getLogger(__name__)

_KINDS = {
    "point": mujoco.mjtLightType.mjLIGHT_POINT,
    "spot": mujoco.mjtLightType.mjLIGHT_SPOT,
    "directional": mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
}
_EXTENSION = "KHR_lights_punctual"
_TYPICAL_DISTANCE = 2.0  # m


def add_lights(spec: mujoco.MjSpec, path: Path, matrix: Array, options: MeshWorldOptions) -> None:
    """`matrix` places the file in the world."""
    sun, headlight = spec.light("sun"), spec.visual.headlight
    sun.castshadow = False  # It has to light the rooms under a roof too.
    for levels in (sun.diffuse, sun.specular, headlight.ambient, headlight.diffuse):
        levels *= options.daylight
    of_file, taken = _file_lights(path, matrix) if options.file_lights else (), {"sun", "headlight"}
    for given, light in [*(options.lights or {}).items(), *((f"file_{n}", each) for n, each in enumerate(of_file))]:
        taken.add(name := free_name(given, taken))
        spec.worldbody.add_light(
            name=name,
            type=_KINDS[light.type],
            pos=light.xyz,
            dir=np.divide(light.direction, np.linalg.norm(light.direction)),
            diffuse=np.multiply(light.color, light.brightness),
            specular=np.multiply(light.color, 0.3 * light.brightness),
            attenuation=(1, 0, 0 if light.type == "directional" else light.reach**-2),
            cutoff=np.degrees(light.half_angle),
            exponent=0,
            castshadow=light.shadows,
        )


def _file_lights(path: Path, matrix: Array) -> list[MeshLightOptions]:
    """Exporters disagree on the units by factors of hundreds, so only the lights' ratios are kept."""
    header = gltf_header(path)
    try:
        placed = list(_placed_lights(header, matrix))
        # A lamp's intensity is in candela, and a directional light's in lux.
        lux = [
            light.get("intensity", 1) / (1 if light["type"] == "directional" else _TYPICAL_DISTANCE**2)
            for light, _ in placed
        ]
        lights = [
            {
                "type": light["type"],
                "xyz": pose[:3, 3].tolist(),
                "direction": (-pose[:3, 2]).tolist(),
                "color": light.get("color", (1, 1, 1)),
                "brightness": level / max(lux) * (0.5 if light["type"] == "directional" else 1),
                "reach": _TYPICAL_DISTANCE,
                "half_angle": min(light.get("spot", {}).get("outerConeAngle", np.pi / 4), np.pi / 2),
            }
            for (light, pose), level in zip(placed, lux, strict=True)
            if level > 0
        ]
        checked = [validate(MeshLightOptions, light) for light in lights]
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"cannot read the lights of {str(path)!r}: {error}") from None
    if not checked:
        _log.warning("world.mesh.file_lights is set, but %r has none: only a glTF file's lights are read", str(path))
    return checked


def _placed_lights(header: dict[str, Any], matrix: Array) -> Iterator[tuple[dict[str, Any], Array]]:
    """Each light of the file's scene, and the 4x4 transform from its frame to the world."""

    def below(indices: list[int], parent: Array) -> Iterator[tuple[dict[str, Any], Array]]:
        for node in (header["nodes"][index] for index in indices):
            local = np.eye(4)
            local[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get("scale", 1)
            local[:3, 3] = node.get("translation", 0)
            pose = parent @ (np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local)
            if reference := node.get("extensions", {}).get(_EXTENSION):
                yield header["extensions"][_EXTENSION]["lights"][reference["light"]], pose
            yield from below(node.get("children", ()), pose)

    if header.get("scenes"):
        yield from below(header["scenes"][header.get("scene", 0)].get("nodes", ()), matrix)
