"""The small messages that larger ones are made of. Poses are x, y, z, qx, qy, qz, qw."""

from collections.abc import Iterable

from sensor_sim.compute.arrays import Pose
from sensor_sim.messages.cdr import Message, typestore


def time(time_ns: int) -> Message:
    """A `builtin_interfaces/Time`."""
    return typestore().types["builtin_interfaces/msg/Time"](*divmod(time_ns, 1_000_000_000))


def header(stamp_ns: int, frame_id: str) -> Message:
    """A `std_msgs/Header`."""
    return typestore().types["std_msgs/msg/Header"](time(stamp_ns), frame_id)


def vector(xyz: Iterable[float]) -> Message:
    """A `geometry_msgs/Vector3`."""
    return typestore().types["geometry_msgs/msg/Vector3"](*xyz)


def point(xyz: Iterable[float]) -> Message:
    """A `geometry_msgs/Point`."""
    return typestore().types["geometry_msgs/msg/Point"](*xyz)


def quaternion(xyzw: Iterable[float]) -> Message:
    """A `geometry_msgs/Quaternion`."""
    return typestore().types["geometry_msgs/msg/Quaternion"](*xyzw)


def pose(values: Pose) -> Message:
    """A `geometry_msgs/Pose`, from x, y, z, qx, qy, qz, qw."""
    return typestore().types["geometry_msgs/msg/Pose"](point(values[:3]), quaternion(values[3:7]))


def transform(values: Pose) -> Message:
    """A `geometry_msgs/Transform`, from x, y, z, qx, qy, qz, qw."""
    return typestore().types["geometry_msgs/msg/Transform"](vector(values[:3]), quaternion(values[3:7]))


def wrench_stamped(header: Message, force: Iterable[float], torque: Iterable[float]) -> Message:
    """A `geometry_msgs/WrenchStamped`."""
    types = typestore().types
    return types["geometry_msgs/msg/WrenchStamped"](
        header, types["geometry_msgs/msg/Wrench"](vector(force), vector(torque))
    )
