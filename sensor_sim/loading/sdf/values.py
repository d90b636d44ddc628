"""Switches, numbers and poses as SDF writes them."""

import warnings
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, pose_from_rpy
from sensor_sim.loading.urdf.elements import parse_numbers

NO_OFFSET = pose_from_rpy((0, 0, 0), (0, 0, 0))


def text_of(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def is_true(text: str | None) -> bool:
    """A word such as `yes` is refused. Taken for false, it would let a static wall fall."""
    if (word := (text or "").strip().lower()) not in ("true", "1", "false", "0", ""):
        raise ConfigError(f"a switch is {text!r}, but SDF's are true, false, 1 or 0")
    return word in ("true", "1")


def numbers_of(element: Element, path: str, *default: float) -> tuple[float, ...]:
    """As many numbers as the default has."""
    text = text_of(element, path)
    return parse_numbers(text, len(default), f"<{path}>") if text else default


def roll_pitch_yaw(pose: Array) -> list[float]:
    with warnings.catch_warnings(action="ignore"):  # of gimbal lock, in which the angles are still right
        return Rotation.from_quat(pose[3:]).as_euler("xyz").tolist()


def written_pose(owner: Element) -> tuple[str, Array]:
    """The frame that the owner's <pose> is relative to, which is empty for the default, and the pose there."""
    pose = owner.find("pose")
    if pose is None:
        return "", NO_OFFSET
    frame, words = (pose.get("relative_to") or pose.get("frame", "")).strip(), (pose.text or "").split()
    if not words:
        return frame, NO_OFFSET
    where = f"the <pose> of {owner.tag} {owner.get('name') or text_of(owner, 'uri')!r}"
    if pose.get("rotation_format", "").strip() == "quat_xyzw":
        values = np.array(parse_numbers(" ".join(words), 7, where))
        if not (length := np.linalg.norm(values[3:])):
            raise ConfigError(f"{where} has a quaternion of zero")
        return frame, np.concatenate([values[:3], values[3:] / length])
    numbers = parse_numbers(" ".join(words), 6, where)
    angles = np.radians(numbers[3:]).tolist() if is_true(pose.get("degrees")) else numbers[3:]
    return frame, pose_from_rpy(numbers[:3], angles)
