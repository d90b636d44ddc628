"""What every kind of Gazebo sensor has: noise and a topic."""

import math
from typing import Any

from sensor_sim.loading.gazebo.extensions import remapped
from sensor_sim.loading.gazebo.tags import Tags

Keys = dict[str, Any]


def _errors(noise: Tags, unit: float) -> dict[str, float]:
    """Gazebo's deviation is per sample, as our `noise` is."""
    noise.accept_if("type", "none", "gaussian", "gaussian_quantized")
    if ((noise.section("type").element.text or "").strip() or noise.element.get("type")) == "none":
        noise.accept_whole()
        noise = noise.section()
    # Gazebo's deviation is that of the noise which drives the bias, per √s. With no correlation time it does nothing.
    driving, correlation_time = noise.number("dynamic_bias_stddev"), noise.number("dynamic_bias_correlation_time")
    instability = unit * driving * math.sqrt(max(correlation_time, 0) / 2)
    return {
        "noise": unit * noise.number("stddev"),
        "bias": unit * (noise.number("mean") + noise.number("bias_mean")),
        "bias_sigma": unit * noise.number("bias_stddev"),
        "bias_instability": instability,
        "bias_correlation_time": correlation_time if instability else 0.0,
        "quantization": unit * noise.number("precision"),
    }


def error_keys(*noises: Tags, unit: float | tuple[float, ...] = 1.0) -> Keys:
    """Those that are not zero, from one <noise> for each channel."""
    units = unit if isinstance(unit, tuple) else (unit,) * len(noises)
    channels = list(map(_errors, noises, units))
    return {key: [each[key] for each in channels] for key in channels[0] if any(each[key] for each in channels)}


def axis_noises(quantity: Tags) -> list[Tags]:
    return [quantity.section(f"{axis}/noise") for axis in "xyz"]


def plugin_noise(plugin: Tags) -> Keys:
    return {"noise": noise} if (noise := plugin.number("gaussian_noise")) else {}


def main_topic(sensor: Tags, plugin: Tags, classic_default: str = "~/out") -> str:
    own = sensor.text("topic").strip("/")
    return (
        remapped(plugin.element, plugin.text("topic_name", "bumper_topic_name") or classic_default) if plugin else own
    )
