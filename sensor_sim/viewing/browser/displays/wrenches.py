"""Forces and torques as arrows in the scene."""

import functools

import numpy as np

from sensor_sim.messages import Message
from sensor_sim.viewing.browser.displays.display import TRUTH_COLOR, Display
from sensor_sim.viewing.browser.world.stage import place

_COLORS = {"force": (255, 80, 80), "torque": (80, 160, 255)}
_LEAST_FULL_SCALE = {"force": 1.0, "torque": 0.5}  # These are in N and N m, and keep mere noise short.
_FULL_LENGTH = 0.45  # This is a share of the robot's radius.
_FAINTEST = 0.02  # This is a share of the full scale.


class WrenchArrows(Display):
    """An arrow's length goes with the root of its share of the greatest value so far, so a light touch shows too."""

    is_in_scene = True
    _full_scale = _LEAST_FULL_SCALE

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        pose, stage = self._pose_at_stamp(message), self._easel.stage
        self.hide(is_truth)
        for part, color in _COLORS.items():
            value = getattr(message.wrench, part)
            size = float(np.linalg.norm(vector := np.array([value.x, value.y, value.z])))
            if pose is None or not _FAINTEST * self._full_scale[part] < size < np.inf:
                continue
            self._full_scale = self._full_scale | {part: max(self._full_scale[part], size)}
            length = _FULL_LENGTH * stage.radius
            add = functools.partial(
                stage.scene.add_arrows,
                stage.new_name(),
                colors=TRUTH_COLOR if is_truth else color,
                shaft_radius=length / 50,
                head_radius=length / 20,
                head_length=length / 9,
            )
            tip = vector * length / np.sqrt(size * self._full_scale[part])
            place(self._put(part, is_truth, add, points=np.array([[np.zeros(3), tip]], np.float32)), pose)
