"""Which drive a robot has, judging by its wheels alone."""

from typing import Any, NamedTuple

import numpy as np

from sensor_sim.loading.drives.chassis import Chassis, Wheel

_PARALLEL = 0.99
_IDLER = 0.75  # A wheel that is smaller than this share of the largest is taken for a caster.


class Guess(NamedTuple):
    keys: dict[str, Any]
    """Those of `drive`; empty if the wheels make no drive that we have."""
    doubt: str = ""
    """What else the robot may be, or why it gets no drive."""


def guess_drive(chassis: Chassis, has_rollers: bool = False) -> Guess:
    """With `has_rollers`, the robot is known to move sideways, whether or not its model has rollers."""
    wheels = chassis.ground_wheels()
    steered = [wheel for wheel in wheels if wheel.pivot is not None]
    fixed = [wheel for wheel in wheels if wheel.pivot is None]
    largest = max((wheel.radius or 0 for wheel in wheels), default=0.0)
    fixed = [wheel for wheel in fixed if (wheel.radius or 0) > _IDLER * largest or steered]
    # A swivel wheel that is much smaller than the others is a caster too, though it may have no trail.
    steered = [
        wheel for wheel in steered if (wheel.radius or 0) > _IDLER * largest or not chassis.is_endless(wheel.pivot or 0)
    ]
    if steered:
        return _steered(chassis, steered, fixed)
    if any(abs(wheel.axis[1]) < _PARALLEL for wheel in fixed):
        if len(fixed) >= 3 and any(abs(wheel.axis @ fixed[0].axis) < _PARALLEL for wheel in fixed):
            return Guess({"type": "omni", "wheels": [wheel.name for wheel in fixed]})
        return Guess({}, "its wheels do not roll along the x of its root link" if len(fixed) > 1 else "")
    sides = _sides(fixed)
    if not sides:
        return Guess({}, "its wheels do not come in pairs of a left and a right one" if len(fixed) > 1 else "")
    if len(sides["left"]) == 1:
        return Guess({"type": "differential", **sides})
    if has_rollers or any(wheel.roller is not None for wheel in fixed):
        return Guess({"type": "mecanum", **sides})
    return Guess({"type": "differential", **sides}, "if they are mecanum wheels, set `type: mecanum`")


def _steered(chassis: Chassis, steered: list[Wheel], fixed: list[Wheel]) -> Guess:
    if not fixed:
        return Guess({}, "all of its wheels are steered, and there is no swerve drive")
    pivots = list(dict.fromkeys(wheel.pivot or 0 for wheel in steered))
    followers = {follower for joint in chassis.names for follower in chassis.followers(joint)}
    steering = [chassis.names[pivot] for pivot in pivots if pivot not in followers]
    if not steering:
        return Guess({}, "its steering follows another joint")
    if len(steered) == 1:
        keys = {"type": "ackermann", "wheels": [steered[0].name], "steering": steering}
        return Guess(keys, "if the steered wheel has no motor, name the driven ones in its place")
    driven = _sides(fixed) or {"wheels": [wheel.name for wheel in fixed]}
    return Guess({"type": "ackermann", **driven, "steering": steering})


def _sides(wheels: list[Wheel]) -> dict[str, list[str]]:
    """Empty unless there are as many on the left as on the right. One in the middle is a caster."""
    across = [wheel.hub[1] for wheel in wheels] or [0.0]
    middle, margin = (min(across) + max(across)) / 2, 1e-3 + 0.1 * np.ptp(across)
    left, right = ([wheel.name for wheel in wheels if side * (wheel.hub[1] - middle) > margin] for side in (1, -1))
    return {"left": left, "right": right} if len(left) == len(right) > 0 else {}
