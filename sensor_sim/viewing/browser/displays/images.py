"""Camera images as tiles, and each camera's field of view in the scene."""

import functools
import math

from sensor_sim.analysis.pictures import colored, colored_events, depth_range, pixels
from sensor_sim.messages import Message
from sensor_sim.viewing.browser.displays.display import TRUTH_COLOR, Display, delay_ns
from sensor_sim.viewing.browser.world.stage import place

_LONGEST_SIDE = 800  # pixels
_LONGEST_SIDE_TO_COLOR = 400  # Colouring a depth costs ten times what sending a photograph does.
_SETTLING = 0.1  # The colours' range goes this share of the way to each depth image's own, so that it does not flicker.
_FRUSTUM_COLOR = (255, 212, 59)


def _lateness(message: Message, time_ns: int, is_truth: bool) -> str:
    late_ns = None if is_truth else delay_ns(message, time_ns)
    return "" if late_ns is None else f"{late_ns / 1e6:.0f} ms late"


class ImageTile(Display):
    _depths: tuple[float, float] | None = None

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        image = pixels(message)
        side = _LONGEST_SIDE if image.dtype.itemsize == 1 else _LONGEST_SIDE_TO_COLOR
        stride = math.ceil(max(image.shape[:2]) / side)
        image = image[::stride, ::stride]
        if own := depth_range([image]):
            near, far = self._depths or own
            self._depths = near + _SETTLING * (own[0] - near), far + _SETTLING * (own[1] - far)
        self._put_tile(colored(image, self._depths), _lateness(message, time_ns, is_truth), is_truth, is_photo=True)

    def forget(self) -> None:
        self._depths = None


class EventTile(Display):
    """The newest packet's events."""

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        self._put_tile(colored_events(message), _lateness(message, time_ns, is_truth), is_truth, is_photo=False)


class FrustumOutline(Display):
    """It stands where the camera was for the last delivered image, and so trails a moving robot by the delay."""

    is_in_scene = True

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        if (pose := self._pose_at_stamp(message)) is None or not (message.k[4] > 0 and message.height):
            return self.hide(is_truth)
        stage = self._easel.stage
        add = functools.partial(
            stage.scene.add_camera_frustum,
            stage.new_name(),
            scale=0.09 * stage.radius,
            thickness=1.5,
            thickness_units="screen",
            color=TRUTH_COLOR if is_truth else _FRUSTUM_COLOR,
            cast_shadow=False,
        )
        fov = 2 * math.atan(message.height / 2 / message.k[4])
        place(self._put("frustum", is_truth, add, fov=fov, aspect=message.width / message.height), pose)
