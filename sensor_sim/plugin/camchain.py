"""Kalibr's description of a chain of cameras, as OpenVINS writes it too."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array, rotation_matrices

_DISTORTION_MODELS = {"radtan": "plumb_bob", "equidistant": "equidistant", "none": "plumb_bob"}
_MOST_SKEW = 2e-3  # A rotation that is typed with three decimals stays within this.


def chain_cameras(document: Any) -> list[str]:
    """The names of its cameras. Any other kind of file has none."""
    return [key for key in document if re.fullmatch(r"cam\d+", key)] if isinstance(document, Mapping) else []


def chain_lens(chain: Mapping[str, Any], name: object) -> dict[str, Any]:
    """The lens keys of one of its cameras."""
    name = _chosen(chain, name)
    camera = chain[name]
    if (model := camera.get("camera_model")) != "pinhole":
        raise ConfigError(f"{name} has the camera_model {model!r}: calibrate it as pinhole-radtan or pinhole-equi")
    if (distortion := str(camera.get("distortion_model"))) not in _DISTORTION_MODELS:
        raise ConfigError(f"{name}: {unknown_name('distortion_model', distortion, _DISTORTION_MODELS)}")
    keys = ("width", "height", "fx", "fy", "cx", "cy")
    numbers = [*_numbers(chain, name, "resolution", (2,)).tolist(), *_numbers(chain, name, "intrinsics", (4,)).tolist()]
    coefficients = [] if distortion == "none" else _numbers(chain, name, "distortion_coeffs", (4,)).tolist()
    lens = dict(zip(keys, [*map(round, numbers[:2]), *numbers[2:]], strict=True))
    return lens | {"distortion_model": _DISTORTION_MODELS[distortion], "distortion": coefficients}


def chain_mount(chain: Mapping[str, Any], name: object, origin: Array) -> dict[str, Any]:
    """The keys that place one of its cameras, in space and time. `origin` is the chain's pose in the link's frame."""
    name = _chosen(chain, name)
    mount = _matrix(origin) @ _optical_pose(chain, name) @ np.linalg.inv(_matrix(OPTICAL_IN_MOUNT))
    turn = Rotation.from_matrix(mount[:3, :3]).as_matrix()  # This makes rounded numbers a true rotation again.
    keys: dict[str, Any] = {"xyz": mount[:3, 3].tolist(), "rpy": _roll_pitch_yaw(turn)}
    if "timeshift_cam_imu" in chain[name]:  # Kalibr's definition is t_imu = t_cam + shift.
        keys["clock_offset"] = 0.0 - float(_numbers(chain, name, "timeshift_cam_imu", ()))
    return keys


def _roll_pitch_yaw(turn: Array) -> list[float]:
    """Exact also where the camera looks along the IMU's z, as many do, and roll and yaw become one."""
    yaw = np.arctan2(turn[1, 0], turn[0, 0])
    rest = Rotation.from_euler("z", -yaw).as_matrix() @ turn
    return [float(np.arctan2(-rest[1, 2], rest[1, 1])), float(np.arctan2(-rest[2, 0], rest[0, 0])), float(yaw)]


def _chosen(chain: Mapping[str, Any], name: object) -> str:
    names = chain_cameras(chain)
    if name is None and len(names) > 1:
        raise ConfigError(f"it has several cameras: set calibration_camera to one of {', '.join(names)}")
    if (chosen := names[0] if name is None else str(name)) not in names:
        raise ConfigError(unknown_name("calibration_camera", name, names))
    if empty := [each for each in names if not isinstance(chain[each], Mapping)]:
        raise ConfigError(f"{empty[0]} has no keys indented under it")
    return chosen


def _optical_pose(chain: Mapping[str, Any], name: str) -> Array:
    """In the IMU's frame or, if the chain has no IMU, in that of the first camera's mount."""
    if "T_cam_imu" in chain[name]:
        return np.linalg.inv(_transform(chain, name, "T_cam_imu"))
    if "T_imu_cam" in chain[name]:
        return _transform(chain, name, "T_imu_cam")
    if (number := int(name.removeprefix("cam"))) == 0:
        return _matrix(OPTICAL_IN_MOUNT)
    if "T_cn_cnm1" not in chain[name] or f"cam{number - 1}" not in chain:
        raise ConfigError(f"nothing places {name}: it needs T_cam_imu, or T_cn_cnm1 and cam{number - 1}")
    return _optical_pose(chain, f"cam{number - 1}") @ np.linalg.inv(_transform(chain, name, "T_cn_cnm1"))


def _transform(chain: Mapping[str, Any], name: str, key: str) -> Array:
    matrix = _numbers(chain, name, key, (4, 4))
    turn = matrix[:3, :3]
    is_rotation = np.abs(turn @ turn.T - np.eye(3)).max() < _MOST_SKEW and np.linalg.det(turn) > 0
    if not is_rotation or matrix[3].tolist() != [0, 0, 0, 1]:
        raise ConfigError(f"{name}.{key} is not a rotation and a translation above the row 0, 0, 0, 1")
    return matrix


def _numbers(chain: Mapping[str, Any], name: str, key: str, shape: tuple[int, ...]) -> Array:
    try:
        numbers = np.array(chain[name].get(key), float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ConfigError(f"{name}.{key} must be {' by '.join(map(str, shape)) + ' numbers' if shape else 'a number'}")
    return numbers


def _matrix(pose: Array) -> Array:
    return np.block([[rotation_matrices(pose[3:]), pose[:3, None]], [np.zeros(3), 1.0]])
