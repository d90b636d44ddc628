"""`/diagnostics`: the real-time factor, and what each sensor costs and has delivered."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.time import Time

from sensor_sim.simulation import Simulation

_PERIOD = 1.0  # s of wall time
_SLOW_BELOW = 0.9  # This is a share of the real-time factor asked for.


class Diagnostics:
    def __init__(self, node: Node, simulation: Simulation) -> None:
        self._simulation, self._name = simulation, node.get_fully_qualified_name().lstrip("/")
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._mark()

    def _mark(self) -> None:
        self._wall, self._time_ns = time.monotonic(), self._simulation.time_ns
        self._costs = {name: sensor.cost for name, sensor in self._simulation.sensors.items()}

    def update(self, wanted_factor: float | None) -> None:
        """Publish, if a period has passed. `wanted_factor` is None while the simulation is not running freely."""
        if (elapsed := time.monotonic() - self._wall) < _PERIOD:
            return
        if self._publisher.get_subscription_count():
            factor = max(self._simulation.time_ns - self._time_ns, 0) / 1e9 / elapsed
            is_slow = factor < _SLOW_BELOW * (wanted_factor or 0)
            text = "paused" if wanted_factor is None else "slower than asked" if is_slow else "running"
            statuses = [self._status("clock", is_slow, text, real_time_factor=f"{factor:.3f}")]
            for name, sensor in self._simulation.sensors.items():
                counts = {key: int(values[0]) for key, values in sensor.delivery.counts().items()}
                captured, cost = counts.pop("scheduled"), max(sensor.cost - self._costs.get(name, 0.0), 0.0) / elapsed
                statuses.append(
                    self._status(f"sensor {name}", False, text, cost=f"{cost:.6f}", captured=captured, **counts)
                )
            report = DiagnosticArray(status=statuses)
            report.header.stamp = Time(nanoseconds=self._simulation.time_ns).to_msg()
            self._publisher.publish(report)
        self._mark()

    def _status(self, part: str, is_warning: bool, text: str, **values: Any) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if is_warning else DiagnosticStatus.OK,
            name=f"{self._name}: {part}",
            message=text,
            hardware_id="sensor_sim",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
