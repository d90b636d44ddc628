"""Kalibr's description of an IMU, as OpenVINS and the EuRoC data set write it too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.yaml_text import read_yaml

_QUANTITIES, _ERRORS = ("accelerometer", "gyroscope"), ("noise_density", "random_walk")


def kalibr_imu(path: Path) -> dict[str, Any]:
    """The `imu` keys that a file gives. Kalibr's units are ours."""
    try:
        document = read_yaml(path)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    figures = document.get("imu0", document) if isinstance(document, Mapping) else None
    for key in (f"{quantity}_{error}" for quantity in _QUANTITIES for error in _ERRORS):
        if not isinstance(figures, Mapping) or key not in figures:
            raise ConfigError(f"{path} is not a Kalibr IMU file: it has no {key}")
    assert figures is not None
    values: dict[str, Any] = {
        quantity: {error: figures[f"{quantity}_{error}"] for error in _ERRORS} for quantity in _QUANTITIES
    }
    values["orientation"] = False  # the file describes raw rates and accelerations
    if rate := figures.get("update_rate", figures.get("rate_hz")):
        values["rate"] = rate
    return values
