"""ROS messages as CDR bytes, with no rclpy."""

from sensor_sim.messages.cdr import Message, build, deserialize, is_known, register, serialize, typestore
from sensor_sim.messages.common import header, point, pose, quaternion, time, transform, vector, wrench_stamped

__all__ = [
    "Message",
    "build",
    "deserialize",
    "header",
    "is_known",
    "point",
    "pose",
    "quaternion",
    "register",
    "serialize",
    "time",
    "transform",
    "typestore",
    "vector",
    "wrench_stamped",
]
