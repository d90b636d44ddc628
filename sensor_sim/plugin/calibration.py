"""The YAML files that ROS's camera_calibration saves, and Kalibr's camchains."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import ExistingFile, Vector3
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.plugin.camchain import chain_cameras, chain_lens, chain_mount
from sensor_sim.render.lens import COEFFICIENT_COUNTS

_REQUIRED = ("image_width", "image_height", "camera_matrix")
_ORIGIN_KEYS = ("calibration_xyz", "calibration_rpy")
_MATRIX_SIZES = {"camera_matrix": 9, "rectification_matrix": 9, "projection_matrix": 12}


def read_calibration(path: Path, camera: object = None) -> dict[str, Any]:
    """The lens keys that a file gives. `camera` is a name in a camchain."""
    try:
        if chain_cameras(document := read_yaml(path)):
            return chain_lens(document, camera)
        if camera is not None:
            raise ConfigError("it is no Kalibr camchain, so calibration_camera does nothing")
        return _lens_keys(document)
    except ConfigError as error:
        raise ValueError(f"calibration_file {path}: {error}") from None


def with_calibrated_mount(values: Any) -> Any:
    """A camera's keys, over the mount and the clock's offset that its camchain gives, if it has one."""
    if not isinstance(values, Mapping) or not values.keys() & {"calibration_file", *_ORIGIN_KEYS}:
        return values
    try:
        path = TypeAdapter(ExistingFile | None).validate_python(values.get("calibration_file"))
        xyz, rpy = (TypeAdapter(Vector3).validate_python(values.get(key, (0, 0, 0))) for key in _ORIGIN_KEYS)
    except ValidationError:
        return values  # The field's own check reports it.
    try:
        document: Any = path and read_yaml(path)
        if not chain_cameras(document):
            if any(xyz) or any(rpy):
                raise ValueError(
                    f"{' and '.join(_ORIGIN_KEYS)} do nothing unless calibration_file is a Kalibr camchain"
                )
            return values
        saved = chain_mount(document, values.get("calibration_camera"), pose_from_rpy(xyz, rpy))
    except ConfigError as error:
        raise ValueError(f"calibration_file {path}: {error}") from None
    if values.get("look_at") is not None:
        del saved["rpy"]
    return saved | dict(values)


def _lens_keys(document: Any) -> dict[str, Any]:
    for key in _REQUIRED:
        if not isinstance(document, Mapping) or key not in document:
            raise ConfigError(f"it is not a camera_calibration file, since it has no {key}, nor a Kalibr camchain")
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
