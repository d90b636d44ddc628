"""What a bag tells of its IMU."""

import logging
import math
from typing import Any

import numpy as np

from sensor_sim.analysis.export.source import ExportedBag, is_truth

_log = logging.getLogger(__name__)

IMU_TYPES = ("sensor_msgs/msg/Imu",)
NO_IMU = "it has no IMU: record a topic of sensor_msgs/Imu"
_QUANTITIES = {"gyroscope": "angular_velocity", "accelerometer": "linear_acceleration"}


def noise_figures(source: ExportedBag, topic: str) -> dict[str, float]:
    """By Kalibr's names, each for the worst axis. Of a real IMU, only its messages' covariances are known."""
    keys, rate, figures = {} if is_truth(topic) else source.sensor(topic), source.rate(topic) or math.inf, {}
    for quantity, field in _QUANTITIES.items():
        if errors := keys.get(quantity):
            density = max(*errors["noise_density"], max(errors["noise"]) / math.sqrt(rate))
        else:
            variances = getattr(source.first(topic), f"{field}_covariance")[::4]
            density = math.sqrt(np.nan_to_num(variances).max(initial=0) / rate)
        figures[f"{quantity}_noise_density"] = float(density)
        figures[f"{quantity}_random_walk"] = _random_walk(errors) if errors else 0.0
    if zeros := [key for key, value in figures.items() if not value]:
        _log.warning(
            "%s: the bag gives no %s, so 0 is written. Kalibr and most filters need more: fill in your IMU's",
            topic,
            ", ".join(zeros),
        )
    return figures


def _random_walk(errors: dict[str, Any]) -> float:
    """Kalibr's bias is not drawn back. Well within its correlation time, a Gauss-Markov bias walks by σ·√(2/τ)."""
    times = np.array(errors.get("bias_correlation_time", 0.0))
    unstable = np.array(errors.get("bias_instability", 0.0)) * np.sqrt(2 / np.where(times > 0, times, math.inf))
    return float(np.hypot(errors["random_walk"], unstable).max())
