"""A node that reads a LiDAR's clouds, in any of the three layouts, as it would read a driver's.

It imports nothing of sensor_sim, and needs sensor_msgs_py from a full ROS install:

    python3 cloud_consumer.py --ros-args -r points:=/lidar/points
"""

import contextlib

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points


def seconds_after_stamp(cloud: PointCloud2, points: np.ndarray) -> np.ndarray:
    """Each driver times its points in its own way."""
    if "time" in points.dtype.names:  # Velodyne: seconds from the stamp
        return points["time"]
    if "t" in points.dtype.names:  # Ouster: nanoseconds from the stamp
        return points["t"] / 1e9
    stamp = cloud.header.stamp  # Livox: absolute nanoseconds
    return (points["timestamp"] - stamp.sec * 1e9 - stamp.nanosec) / 1e9


class CloudConsumer(Node):
    def __init__(self) -> None:
        super().__init__("cloud_consumer")
        self.create_subscription(PointCloud2, "points", self.report_nearest, qos_profile_sensor_data)

    def report_nearest(self, cloud: PointCloud2) -> None:
        points = read_points(cloud, skip_nans=True)
        points = points[np.any([points[axis] for axis in "xyz"], axis=0)]  # Livox puts a ray with no echo at 0, 0, 0.
        if len(points) == 0:
            self.get_logger().info("no points")
            return
        ranges = np.linalg.norm([points["x"], points["y"], points["z"]], axis=0)
        nearest = ranges.argmin()
        milliseconds = 1e3 * seconds_after_stamp(cloud, points)[nearest]
        self.get_logger().info(f"{len(points)} points; the nearest at {ranges[nearest]:.2f} m, {milliseconds:+.0f} ms")


def main() -> None:
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(CloudConsumer())


if __name__ == "__main__":
    main()
