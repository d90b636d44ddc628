"""Readings as touch messages, and as the images and markers that stand in for those in rviz2."""

import math
from typing import Any

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import flat, markers
from sensor_sim.plugin import ErrorOptions, Outgoing, image_message
from sensor_sim.sensors.touch.probes import Probes

_RAMP = np.array([(12, 14, 48), (90, 30, 130), (200, 55, 85), (250, 150, 30), (255, 250, 190)])
_PALETTE = np.column_stack([np.interp(np.linspace(0, 4, 256), range(5), channel) for channel in _RAMP.T]).astype("u1")
_MARKER_SHADES = 8
_LEAST_SCALE = 40  # standard deviations, of which the largest of a few hundred draws is a tenth
_LONGEST_ARROW = 4.0  # spacings
_FAINTEST_ARROW = 0.02  # of the full scale; fainter ones would be specks


def probe_message(type_name: str, sample: Outgoing, probes: Probes, **fields: Any) -> bytes:
    fields["positions"] = probes.positions
    return flat.stamped_grid(f"sensor_sim/msg/{type_name}", sample.stamp_ns, sample.frame_id, probes.shape, fields)


def scale_above_noise(magnitudes: Array, errors: ErrorOptions, period: float) -> float:
    """The largest of them, or so much more that a sensor which reads only its own errors stays dark."""
    per_sample = max(errors.noise_density) / math.sqrt(period) if period else 0.0
    spread = math.hypot(max(errors.noise), per_sample, max(errors.bias_sigma), max(map(abs, errors.bias)))
    return max(float(np.nanmax(magnitudes, initial=0)), _LEAST_SCALE * spread)


def fractions(magnitudes: Array, full_scale: float | None) -> Array:
    """From 0 to 1; without a full scale, the largest is 1. A blocked taxel, which is NaN, has 0."""
    magnitudes = np.nan_to_num(magnitudes)
    return np.clip(magnitudes / (full_scale or max(float(magnitudes.max()), 1e-30)), 0.0, 1.0)


def heat_colors(levels: Array) -> Array:
    """8-bit RGB from dark blue at 0, through red, to pale yellow at 1."""
    return _PALETTE[(levels * 255).astype(np.uint8)]


def heatmap(sample: Outgoing, levels: Array) -> messages.Message:
    return image_message(sample.header(), heat_colors(levels), "rgb8")


def heat_spheres(positions: Array, levels: Array, radius: float) -> list[markers.Marker]:
    shades, spheres = np.rint(levels.ravel() * (_MARKER_SHADES - 1)) / (_MARKER_SHADES - 1), []
    for shade in np.unique(shades):
        red, green, blue = (heat_colors(np.array(shade)) / 255).tolist()
        spheres += markers.spheres(positions[shades == shade], radius, (red, green, blue, 1.0))
    return spheres


def probe_markers(probes: Probes, reading: Array, full_scale: float | None) -> list[markers.Marker]:
    """A coloured sphere at each probe and, for a vector, an arrow: outside the pad, ending there if it presses in."""
    is_real, size = probes.radii > 0, min(probes.spacing)
    vectors = np.nan_to_num(reading.reshape(len(is_real), -1)[is_real])
    positions, lengths = probes.positions[is_real], np.linalg.norm(vectors, axis=1)
    levels = fractions(lengths, full_scale)
    shown = heat_spheres(positions, levels, size / 5)
    if vectors.shape[1] == 3:
        drawn_lengths = _LONGEST_ARROW * size * levels * (levels >= _FAINTEST_ARROW)
        shafts = vectors * (drawn_lengths / np.maximum(lengths, 1e-30))[:, None]
        presses_in = np.sum(shafts * probes.normals[is_real], axis=1, keepdims=True) < 0
        shown += markers.arrows(positions - presses_in * shafts, shafts, size / 12)
    return shown
