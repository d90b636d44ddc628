"""The YAML files that ROS's camera_calibration saves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sensor_sim.plugin import ConfigError, read_yaml
from sensor_sim.render.lens import COEFFICIENT_COUNTS

_REQUIRED = ("image_width", "image_height", "camera_matrix")
_MATRIX_SIZES = {"camera_matrix": 9, "rectification_matrix": 9, "projection_matrix": 12}


def read_calibration(path: Path) -> dict[str, Any]:
    """The lens keys that a file gives."""
    try:
        return _lens_keys(read_yaml(path))
    except ConfigError as error:
        raise ValueError(f"calibration_file {path}: {error}") from None


def _lens_keys(document: Any) -> dict[str, Any]:
    for key in _REQUIRED:
        if not isinstance(document, Mapping) or key not in document:
            raise ConfigError(f"it is not a camera_calibration file, since it has no {key}")
    fx, skew, cx, _, fy, cy, *_ = _numbers(document, "camera_matrix")
    if fx <= 0 or fy <= 0:
        raise ConfigError("camera_matrix has no focal length: the camera is not calibrated")
    if skew:
        raise ConfigError(f"camera_matrix has a skew of {skew}, which ROS's camera models ignore: set it to 0")
    distortion = _numbers(document, "distortion_coefficients") if "distortion_coefficients" in document else []
    model = str(document.get("distortion_model") or ("rational_polynomial" if len(distortion) > 5 else "plumb_bob"))
    while len(distortion) > COEFFICIENT_COUNTS.get(model, len(distortion)) and distortion[-1] == 0:  # type: ignore[call-overload]
        distortion.pop()  # OpenCV pads to the length of its richest model
    keys = {
        "width": document["image_width"],
        "height": document["image_height"],
        "fx": fx,
        "fy": fy,
        "cx": cx,
        "cy": cy,
    }
    keys |= {key: _numbers(document, key) for key in ("rectification_matrix", "projection_matrix") if key in document}
    return keys | {"distortion_model": model, "distortion": distortion}


def _numbers(document: Mapping[str, Any], key: str) -> list[float]:
    matrix = document[key]
    try:
        numbers = np.array(matrix["data"] if isinstance(matrix, Mapping) else matrix, float).ravel()
    except (KeyError, TypeError, ValueError):
        raise ConfigError(f"{key} needs a list of numbers as its data") from None
    if len(numbers) != _MATRIX_SIZES.get(key, len(numbers)):
        raise ConfigError(f"{key} has {len(numbers)} numbers, not {_MATRIX_SIZES[key]}")
    return numbers.tolist()
