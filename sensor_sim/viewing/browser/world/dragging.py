"""Turning the pointer's drag of an object into positions in the world."""

from collections.abc import Callable
from typing import Any

import numpy as np
import viser

from sensor_sim.compute.arrays import Pose

_FARTHEST = 5.0  # Near the horizon, the object stays within this many times its first distance from the camera.


class Drag:
    """The object slides at the height at which it was taken or, with Shift, goes straight up and down."""

    def __init__(self, node: viser.GlbHandle, move: Callable[[viser.ClientHandle, Pose], None]) -> None:
        self._node, self._move = node, move
        self._pose: Pose | None = None
        node.on_drag("left")(self._follow)
        node.on_drag("left", modifier="shift")(self._follow)

    async def _follow(self, event: viser.SceneNodeDragEvent[Any]) -> None:
        eye, pointer = event.client.camera.position, np.array(event.end_position)
        if event.phase == "start":
            self._pose, self._grip = np.r_[self._node.position, np.roll(self._node.wxyz, -1)], pointer
        if self._pose is None:
            return
        if event.modifier == "shift":
            shift = (pointer - self._grip) * (0, 0, 1)
        else:
            drop, ray = self._grip[2] - eye[2], pointer - eye
            if drop * ray[2] <= 0 or abs(drop) > _FARTHEST * abs(ray[2]):
                return
            shift = eye + ray * drop / ray[2] - self._grip
        self._move(event.client, self._pose + np.r_[shift, 0, 0, 0, 0])
