"""What `spike` and `blocked` do to a sensor's measured values, after its error keys and before `project`."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvMask
from sensor_sim.compute.spatial import Array
from sensor_sim.model.names import without_tensors
from sensor_sim.pipeline.faults.options import FaultOptions
from sensor_sim.plugin.layout import Fields, Shape, as_tensor, on_host
from sensor_sim.plugin.model import SensorModel

if TYPE_CHECKING:
    from sensor_sim.pipeline.sensor import Sensor


def _measurements(sensor: "Sensor") -> dict[str, Shape]:
    """The fields that take error keys. The others are labels, flags and counts."""
    sections = sensor.model_type.error_sections
    return {
        name: shape
        for name, shape, dtype in sensor.internal_layout.fields
        if (dtype.kind == "f" if sections is None else name in sections)
    }


def _images(sensor: "Sensor") -> dict[str, Shape]:
    """The measurements that have rows and columns. One of shape (n, 3) is a list of vectors, unless n is `rows`."""
    return {
        name: shape
        for name, shape in _measurements(sensor).items()
        if len(shape) >= 2 and (shape[1:] != (3,) or shape[0] == getattr(sensor.options, "rows", None))
    }


def check(options: FaultOptions, sensor: "Sensor") -> None:
    """Refuse a fault that does not suit its sensor."""
    subject = f"{sensor.name}, of type {sensor.model_type.type_name},"
    has_rays = sensor.model_type.ray_directions is not SensorModel.ray_directions
    if options.type == "spike" and not _measurements(sensor):
        raise ConfigError(f"{subject} has no field that takes errors, and so none for a spike")
    if options.field is not None and options.field not in _measurements(sensor):
        raise ConfigError(unknown_name("field", options.field, _measurements(sensor)))
    if options.sector_deg and not has_rays:
        raise ConfigError(
            f"{subject} has no rays for `sector_deg` to block" + ": give `region`" * bool(_images(sensor))
        )
    if options.sector_deg:
        _check_sector(options.sector_deg, sensor, subject)
    if options.region and (has_rays or not _images(sensor)):
        raise ConfigError(f"{subject} has no image for `region` to block" + ": give `sector_deg`" * has_rays)
    if options.region:
        edges = (_pixel_edges(options.region, *shape[:2]) for shape in _images(sensor).values())
        if not any(left < right and top < bottom for left, top, right, bottom in edges):
            raise ConfigError(f"region {list(options.region)} holds the centre of no pixel or taxel of {sensor.name}")


def _check_sector(sector_deg: tuple[float, float], sensor: "Sensor", subject: str) -> None:
    directions = sensor.model.possible_directions(sensor.model.names.index(sensor.name))
    if directions is not None and not _is_within(sector_deg, np.asarray(without_tensors(directions), np.float64)).any():
        raise ConfigError(
            f"{subject} has no ray within sector_deg {list(sector_deg)}, which runs anticlockwise from the first"
            " azimuth to the second, in the sensor's own frame"
        )


def spike(options: FaultOptions, sensor: "Sensor", column: int, envs: EnvMask, measured: Fields, rows: slice) -> None:
    with _column_of(measured, column) as own:
        for name in [options.field] if options.field else _measurements(sensor):
            values, hit = own[name], envs[rows]
            values[hit] = _as_type_of(values, values[hit].astype(np.float64) + (options.size or 0))


def block(options: FaultOptions, sensor: "Sensor", column: int, measured: Fields, _rows: slice) -> None:
    with _column_of(measured, column) as own:
        if options.sector_deg:
            fields = own if sensor.model.uses_numpy else {name: as_tensor(array) for name, array in own.items()}
            directions = np.asarray(without_tensors(sensor.model.ray_directions(column, fields)), np.float64)
            _block_sector(options.sector_deg, options.smear, directions, own)
        if options.region:
            for name in _images(sensor):
                _block_region(options.region, options.smear, own[name])


@contextlib.contextmanager
def _column_of(measured: Fields, column: int) -> Iterator[Fields]:
    """One sensor's values as NumPy arrays, to change in place. Those of a GPU are copied there again."""
    own = {name: on_host(array[:, column]) for name, array in measured.items()}
    yield own
    for name, array in measured.items():
        if not isinstance(array, np.ndarray):
            array[:, column] = as_tensor(own[name]).to(array.device)


def _is_within(sector_deg: tuple[float, float], directions: Array) -> Array:
    first, last = sector_deg
    azimuths = np.degrees(np.arctan2(directions[..., 1], directions[..., 0]))
    # A ray that lies on an edge is within, however its direction was rounded.
    return (azimuths - first + 1e-4) % 360 <= ((last - first) % 360 or 360) + 2e-4


def _block_sector(sector_deg: tuple[float, float], smear: int | None, directions: Array, own: Fields) -> None:
    ranges = own["ranges"]
    within = np.broadcast_to(_is_within(sector_deg, directions), ranges.shape)
    shown = _blurred(ranges, smear, -1) if smear else np.full(ranges.shape, np.inf)
    ranges[within] = _as_type_of(ranges, np.where(np.isfinite(shown), shown, np.inf))[within]
    if "intensities" in own:
        own["intensities"][within & ~np.isfinite(ranges)] = 0


def _pixel_edges(region: tuple[float, ...], height: int, width: int) -> list[int]:
    """A pixel is within if its centre is."""
    return [int(np.ceil(edge - 0.5)) for edge in np.multiply(region, [width, height] * 2)]


def _block_region(region: tuple[float, ...], smear: int | None, images: Array) -> None:
    """`images` are (envs, rows, columns, ...)."""
    left, top, right, bottom = _pixel_edges(region, *images.shape[1:3])
    within = np.s_[:, top:bottom, left:right]
    if smear:
        images[within] = _as_type_of(images, _blurred(_blurred(images, smear, 1), smear, 2)[within])
    else:
        images[within] = np.nan if images.dtype.kind == "f" else 0


def _blurred(values: Array, reach: int, axis: int) -> Array:
    """The mean of each value and of its neighbours along an axis, as far as there are any."""
    lines = np.moveaxis(values.astype(np.float64), axis, -1)
    padded, places = np.pad(lines, [(0, 0)] * (lines.ndim - 1) + [(reach, reach)]), np.arange(lines.shape[-1])
    with np.errstate(invalid="ignore"):  # Too near beside too far gives NaN.
        sums = sliding_window_view(padded, 2 * reach + 1, axis=-1).sum(axis=-1)
    return np.moveaxis(sums / (1 + np.minimum(places, reach) + np.minimum(places[::-1], reach)), -1, axis)


def _as_type_of(model: Array, values: Array) -> Array:
    if model.dtype.kind != "f":
        values = values.round().clip(np.iinfo(model.dtype).min, np.iinfo(model.dtype).max)
    return values.astype(model.dtype)
