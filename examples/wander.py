"""A ROS 2 node that drives a robot ahead, and turns it away from what its LaserScan shows. It stops if that fails."""

import contextlib

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan

CLEARANCE = 0.7  # m
HALF_VIEW = 0.6  # rad to either side of straight ahead
SPEED, TURN_RATE = 0.4, 1.0  # m/s, rad/s
TICK, MOST_SILENT_TICKS = 0.05, 4  # s; with no scan for longer than this, the robot stops


class Wander(Node):
    def __init__(self) -> None:
        super().__init__("wander")
        self._commands = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(LaserScan, "scan", self._steer, qos_profile_sensor_data)
        self.create_timer(TICK, self._repeat_or_stop)
        self._twist, self._silent_ticks = Twist(), 0

    def _steer(self, scan: LaserScan) -> None:
        ranges = np.array(scan.ranges)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        twist = Twist()
        if (ranges[np.cos(angles) > np.cos(HALF_VIEW)] < CLEARANCE).any():
            twist.angular.z = TURN_RATE
        else:
            twist.linear.x = SPEED
        self._twist, self._silent_ticks = twist, 0
        self._commands.publish(twist)

    def _repeat_or_stop(self) -> None:
        self._silent_ticks += 1
        self._commands.publish(self._twist if self._silent_ticks <= MOST_SILENT_TICKS else Twist())


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Wander())
