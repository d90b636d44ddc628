"""The links and joints of a person who stands on the origin and faces along x. Lengths are in metres."""

from typing import NamedTuple

HIP_HEIGHT, KNEE_HEIGHT, ANKLE_HEIGHT = 0.92, 0.50, 0.08
HEEL, TOE = -0.06, 0.17
"""Where a sole starts and ends, along x."""


class Limb(NamedTuple):
    parent: str
    origin: tuple[float, float, float]
    axis: tuple[int, int, int]
    """Of its joint. A positive angle swings a limb forward, bends a knee or an elbow, and lifts the toes."""


def _side(side: str, y: int) -> tuple[dict[str, Limb], dict[str, Limb]]:
    leg = {
        f"{side}_thigh": Limb("pelvis", (0, 0.088 * y, HIP_HEIGHT), (0, -1, 0)),
        f"{side}_shin": Limb(f"{side}_thigh", (0, 0.088 * y, KNEE_HEIGHT), (0, 1, 0)),
        f"{side}_foot": Limb(f"{side}_shin", (0, 0.088 * y, ANKLE_HEIGHT), (0, -1, 0)),
    }
    arm = {
        f"{side}_upper_arm": Limb("torso", (-0.01, 0.185 * y, 1.41), (0, -1, 0)),
        f"{side}_forearm": Limb(f"{side}_upper_arm", (-0.02, 0.222 * y, 1.13), (0, -1, 0)),
    }
    return leg, arm


(_LEFT_LEG, _LEFT_ARM), (_RIGHT_LEG, _RIGHT_ARM) = _side("left", 1), _side("right", -1)
LIMBS = {
    "pelvis": Limb("", (0, 0, HIP_HEIGHT), (0, 0, 1)),
    **_LEFT_LEG,
    **_RIGHT_LEG,
    "torso": Limb("pelvis", (0, 0, 1.02), (0, 0, 1)),
    **_LEFT_ARM,
    **_RIGHT_ARM,
}
"""In the order of their joints in the model. The pelvis slides up and down, and all others turn."""
