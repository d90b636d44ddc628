"""MuJoCo's own model files."""

from pathlib import Path

import mujoco

from sensor_sim.base.errors import ConfigError


def read_mjcf(path: Path) -> mujoco.MjSpec:
    try:
        return mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        raise ConfigError(f"cannot load {path}: {str(error).strip()}") from None
