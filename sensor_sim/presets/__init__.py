"""Real devices' figures: the data files here, and Kalibr's description of an IMU."""

import functools
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import Options, existing_file
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.presets.camera import fitted_camera
from sensor_sim.presets.gel import fitted_gel
from sensor_sim.presets.kalibr import kalibr_imu
from sensor_sim.presets.lidar import fitted_lidar

_FILE_SUFFIXES = (".yaml", ".yml")
# Keys that say the same thing: giving one of a group sets aside the preset's keys in the other.
_RIVALS = (
    ({"noise"}, {"noise_density"}),
    ({"vertical_fov_deg"}, {"fx", "fy"}),
    ({"calibration_file"}, {"width", "height", "vertical_fov_deg", "fx", "fy", "cx", "cy"}),
    ({"calibration_file"}, {"distortion", "distortion_model"}),
    ({"calibration_file"}, {"rings", "elevation_deg"}),
    ({"elevation_angles_deg"}, {"rings", "elevation_deg"}),
    ({"azimuth_angles_deg"}, {"columns", "azimuth_deg"}),
    ({"elevation_resolution_deg"}, {"rings"}),
    ({"azimuth_resolution_deg"}, {"columns"}),
)


class Figures(Options):
    """Values with one origin."""

    source: str = ""
    """Where they were read."""
    estimate: str = ""
    """How they were guessed, if they were."""
    values: dict[str, Any]
    """Keys as in a parameter file."""


class Preset(Options):
    device: str
    """The device's full name."""
    type: str
    """The sensor type that models it."""
    figures: tuple[Figures, ...]
    """Its keys, grouped by origin."""

    def values(self) -> dict[str, Any]:
        """All its keys together."""
        return functools.reduce(merge_keys, (figures.values for figures in self.figures), dict[str, Any]())


@functools.cache
def presets() -> dict[str, Preset]:
    """The shipped presets, by name."""
    paths = sorted(Path(__file__).parent.glob("*.yaml"))
    return {path.stem: Preset.model_validate(read_yaml(path)) for path in paths}


def find_preset(given: object) -> Preset:
    """A shipped preset by its name, or a Kalibr IMU file by its path."""
    if (name := str(given)).endswith(_FILE_SUFFIXES):
        path = existing_file(given)
        return Preset(device=path.stem, type="imu", figures=(Figures(source=str(path), values=kalibr_imu(path)),))
    if name not in presets():
        raise ConfigError(f"{unknown_name('preset', name, presets())}, or the path of a Kalibr IMU .yaml file")
    return presets()[name]


def with_preset(given: Mapping[str, Any], valid_keys: Container[str]) -> dict[str, Any]:
    """A sensor's keys, over those of its `preset`."""
    name = str(given["preset"])
    preset = find_preset(given["preset"])
    if not all(key in valid_keys for key in preset.values()):
        raise ConfigError(f"the preset {name!r} is for a sensor of type {preset.type!r}")
    figures = fitted_camera(preset.values(), given) if preset.type == "camera" else preset.values()
    if preset.type == "lidar":
        figures = fitted_lidar(figures, given)
    if preset.type == "optical_tactile":
        figures = fitted_gel(figures, given)
    if given.get("orientation_noise"):  # which asks for an orientation that the bare device lacks
        figures.pop("orientation", None)
    # The keys are checked again at each live change, wherever the working directory is by then.
    return merge_keys(figures, given) | {"preset": name if name in presets() else preset.figures[0].source}


def merge_keys(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with each of the `overrides` in place of its own value and its rivals, at every depth."""
    merged = dict(base)
    for first, second in _RIVALS:
        for given, displaced in ((first, second), (second, first)):
            if given & overrides.keys():
                merged = {key: value for key, value in merged.items() if key not in displaced}
    for key, value in overrides.items():
        if isinstance(value, Options):
            value = value.model_dump(exclude_unset=True)
        is_nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge_keys(merged[key], value) if is_nested else value
    return merged
