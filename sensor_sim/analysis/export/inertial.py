"""What a bag tells of its IMU."""

import logging
import math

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
        figures[f"{quantity}_random_walk"] = float(max(errors["random_walk"])) if errors else 0.0
    if zeros := [key for key, value in figures.items() if not value]:
        _log.warning(
            "%s: the bag gives no %s, so 0 is written. Kalibr and most filters need more: fill in your IMU's",
            topic,
            ", ".join(zeros),
        )
    return figures
