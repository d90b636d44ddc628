"""A range finder's cone in the scene."""

import functools

import numpy as np

from sensor_sim.messages import Message
from sensor_sim.viewing.browser.displays.display import TRUTH_COLOR, Display
from sensor_sim.viewing.browser.world.stage import place

_TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_ECHO_COLOR, _TOO_NEAR_COLOR, _NO_ECHO_COLOR = (255, 212, 59), (255, 60, 60), (130, 140, 155)
_SHORT_LENGTH = 0.5  # This is a share of the robot's radius.


class RangeCone(Display):
    """It ends at the echo. With none it is short and grey, so that a ring of sonars does not fill the room."""

    is_in_scene = True

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        if (pose := self._pose_at_stamp(message)) is None or np.isnan(message.range + message.field_of_view):
            return self.hide(is_truth)
        stage, half_angle, length, color = self._easel.stage, message.field_of_view / 2, message.range, _ECHO_COLOR
        if length < message.min_range:
            length, color = message.min_range, _TOO_NEAR_COLOR
        elif length > message.max_range or length == np.inf:
            length, color = min(message.max_range, _SHORT_LENGTH * stage.radius), _NO_ECHO_COLOR
        across = np.sin(half_angle) * np.array([np.cos(_TURNS), np.sin(_TURNS)])
        rim = length * np.column_stack([np.full(len(_TURNS), np.cos(half_angle)), *across])
        ends = np.concatenate([np.roll(rim, 1, axis=0), 0 * rim[::3]])
        segments = np.stack([np.concatenate([rim, rim[::3]]), ends], axis=1).astype(np.float32)
        add = functools.partial(
            stage.scene.add_line_segments, stage.new_name(), thickness=1.5, thickness_units="screen"
        )
        colors = np.full(segments.shape, TRUTH_COLOR if is_truth else color, np.uint8)
        place(self._put("cone", is_truth, add, points=segments, colors=colors), pose)
