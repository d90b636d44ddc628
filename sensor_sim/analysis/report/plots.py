"""Vectors against time: IMUs, wrenches, forces and odometry."""

import array
import operator

import numpy as np

from sensor_sim.analysis.report.panel import Card, Panel, figure_address, new_figure, plot_curves, shade_faults
from sensor_sim.messages import Message

VECTORS = {
    "sensor_msgs/msg/Imu": {"linear_acceleration": "specific force [m/s²]", "angular_velocity": "turn rate [rad/s]"},
    "geometry_msgs/msg/WrenchStamped": {"wrench.force": "force [N]", "wrench.torque": "torque [N m]"},
    "geometry_msgs/msg/Vector3Stamped": {"vector": "vector"},
    "nav_msgs/msg/Odometry": {"pose.pose.position": "position [m]", "twist.twist.angular": "turn rate [rad/s]"},
}
"""By message type: the fields to plot, with their labels."""


class Plot(Panel):
    heading, most_messages = "Motion and force", 50_000

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._rows = array.array("d")

    def add(self, message: Message) -> None:
        if not self._rows:
            self._fields, self._frame = VECTORS[message.__msgtype__], message.header.frame_id
            self._read = operator.attrgetter(*(f"{field}.{axis}" for field in self._fields for axis in "xyz"))
        self._rows.extend((self.seconds(message), *self._read(message)))

    def card(self) -> Card:
        times, *columns = np.reshape(self._rows, (-1, 1 + 3 * len(self._fields))).T
        figure = new_figure(2.6)
        for index, label in enumerate(self._fields.values()):
            plot_curves(figure.add_subplot(1, len(self._fields), index + 1), times, columns[3 * index :][:3], label)
            shade_faults(figure.axes[-1], self.faults)
        return Card(self.topic, f"{len(times)} samples, in the frame {self._frame}", [figure_address(figure)])
