"""Touch sensors: a heat map as a tile, and the same colours on the probes in the scene."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from sensor_sim.analysis.report.touch import taxel_values
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.sensors.touch.views import heat_colors
from sensor_sim.viewing.browser.displays.display import Display
from sensor_sim.viewing.browser.world.stage import place

_WIDTH, _HEIGHT, _BACKGROUND = 320, 240, (16, 17, 20)
_DEAD_COLOR = (130, 134, 140)
_NOISE_MARGIN = 8  # The full scale is at least this many times the deepest reading below zero, which is all noise.
_KEPT_OF_PEAK = 0.3  # It is also at least this share of the highest reading so far, so that letting go looks fainter.


class PadReading(NamedTuple):
    values: Callable[[Message], Array]
    """One for each probe."""
    summary: Callable[[Array], float]
    unit: str
    least_full_scale: float
    is_from_zero: bool = True

    def summed_up(self, values: Array) -> float:
        """Of the probes that have a reading; NaN if none has."""
        valid = values[np.isfinite(values)]
        return float(self.summary(valid)) if len(valid) else np.nan


PAD_READINGS = {
    f"sensor_sim/msg/{name}": reading
    for name, reading in {
        "TactileArray": PadReading(taxel_values, np.sum, "N", 0.01),
        "MarkerDisplacements": PadReading(taxel_values, np.max, "mm", 0.1),
        "ProbeDepths": PadReading(taxel_values, np.max, "mm", 0.1),
        "ProbeContacts": PadReading(lambda pad: pad.touching.astype(float), np.sum, "touched", 1.0),
        "SurfaceDistances": PadReading(lambda pad: 1000 * pad.distances, np.min, "mm", 1.0),
        "TemperatureGrid": PadReading(lambda grid: grid.temperatures, np.max, "°C", 2.0, is_from_zero=False),
    }.items()
}


class PadMap(Display):
    rank = 1
    _low, _high = np.inf, -np.inf

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        reading, positions = PAD_READINGS[self.topic.type], message.positions.reshape(-1, 3)
        values = reading.values(message)
        is_valid, levels, caption = np.isfinite(values), np.zeros(len(values)), "no reading"
        if is_valid.any():
            levels[is_valid] = self._levels(values[is_valid], reading)
            caption = f"{round(reading.summed_up(values), 1) + 0.0:g} {reading.unit}"
        colors = np.where(is_valid[:, None], heat_colors(levels), _DEAD_COLOR).astype(np.uint8)
        flat, pitch = _layout(positions.astype(np.float32).tobytes())
        self._put_tile(_heat_map(flat, pitch, levels, colors), caption, is_truth, is_photo=False)
        # The probes stay on the pad as it is now, since they would be hidden inside it a moment later.
        stage = self._easel.stage
        pose = stage.poses.pose(message.header.frame_id, None, self.topic.frame_prefix)
        if pose is not None and not is_truth:
            dots: Any = {"point_size": 0.7 * float(pitch.min()), "point_shape": "circle", "point_shading": "flat"}
            add = functools.partial(stage.scene.add_point_cloud, stage.new_name(), precision="float32", **dots)
            place(self._put("probes", False, add, points=positions, colors=colors), pose)

    def _levels(self, values: Array, reading: PadReading) -> Array:
        """From 0 to 1, on a scale that these readings widen."""
        self._low, self._high = min(self._low, values.min()), max(self._high, values.max())
        bottom, top = self._low, self._high
        if reading.is_from_zero:
            bottom, top = 0.0, max(values.max(), _KEPT_OF_PEAK * self._high, -_NOISE_MARGIN * self._low)
        return ((values - bottom) / max(top - bottom, reading.least_full_scale)).clip(0, 1)


@functools.lru_cache(64)
def _layout(positions: bytes) -> tuple[Array, Array]:
    """The probes' places along the two axes that they spread over most, and a cell's size along each [m]."""
    points = np.frombuffer(positions, np.float32).reshape(-1, 3)
    flat = points[:, np.sort(np.argsort(np.ptp(points, axis=0), kind="stable")[1:])].astype(float).round(6)
    spread = np.ptp(flat, axis=0)
    pitch = spread / np.maximum([len(np.unique(axis)) - 1 for axis in flat.T], 1)
    # Probes that form no grid share the area evenly.
    even = np.sqrt(spread.prod() / len(flat)) or pitch.max() or 1e-3
    return flat, np.where(pitch.prod() < even**2 / 2, even, pitch)


def _heat_map(flat: Array, pitch: Array, levels: Array, colors: Array) -> Array:
    """Where probes lie behind each other, the highest reading shows."""
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), _BACKGROUND)
    scale = min((_WIDTH, _HEIGHT) / (np.ptp(flat, axis=0) + 1.5 * pitch))
    centres = (flat - (flat.min(axis=0) + flat.max(axis=0)) / 2) * (scale, -scale) + (_WIDTH / 2, _HEIGHT / 2)
    half, order = (0.5 * scale * pitch - 1.2).clip(min=0.5), np.argsort(levels)
    draw = ImageDraw.Draw(picture)
    for cell, color in zip(np.c_[centres - half, centres + half][order].tolist(), colors[order].tolist(), strict=True):
        draw.rectangle(cell, tuple(color))
    return np.asarray(picture)
