"""What `spike` and `blocked` do to a sensor's measured values, after its error keys and before `project`."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvMask
from sensor_sim.pipeline.faults.options import FaultOptions
from sensor_sim.plugin.layout import Fields, Shape, as_tensor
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
    if options.region and (has_rays or not _images(sensor)):
        raise ConfigError(f"{subject} has no image for `region` to block" + ": give `sector_deg`" * has_rays)
    if options.region:
        edges = (_pixel_edges(options.region, *shape[:2]) for shape in _images(sensor).values())
        if not any(left < right and top < bottom for left, top, right, bottom in edges):
            raise ConfigError(f"region {list(options.region)} holds the centre of no pixel or taxel of {sensor.name}")


def spike(options: FaultOptions, sensor: "Sensor", column: int, envs: EnvMask, measured: Fields, rows: slice) -> None:
    for name in [options.field] if options.field else _measurements(sensor):
        values = as_tensor(measured[name])[:, column]
        hit = torch.from_numpy(envs[rows]).to(values.device)
        values[hit] = _as_type_of(values, values[hit].double() + (options.size or 0))


def block(options: FaultOptions, sensor: "Sensor", column: int, measured: Fields, _rows: slice) -> None:
    own = {name: as_tensor(array)[:, column] for name, array in measured.items()}
    if options.sector_deg:
        directions = torch.as_tensor(sensor.model.ray_directions(column, own))
        _block_sector(options.sector_deg, options.smear, directions, own)
    if options.region:
        for name in _images(sensor):
            _block_region(options.region, options.smear, own[name])


def _block_sector(sector_deg: tuple[float, float], smear: int | None, directions: torch.Tensor, own: Fields) -> None:
    ranges, (first, last) = own["ranges"], sector_deg
    azimuths = torch.rad2deg(torch.atan2(directions[..., 1].double(), directions[..., 0].double()))
    # A ray that lies on an edge is within, however its direction was rounded.
    turned = (azimuths.to(ranges.device) - first + 1e-4) % 360
    within = (turned <= ((last - first) % 360 or 360) + 2e-4).expand(ranges.shape)
    shown = _blurred(ranges, smear, -1) if smear else torch.full_like(ranges, np.inf)
    ranges[within] = _as_type_of(ranges, torch.where(shown.isfinite(), shown, np.inf))[within]
    if "intensities" in own:
        own["intensities"][within & ~ranges.isfinite()] = 0


def _pixel_edges(region: tuple[float, ...], height: int, width: int) -> list[int]:
    """A pixel is within if its centre is."""
    return [int(np.ceil(edge - 0.5)) for edge in np.multiply(region, [width, height] * 2)]


def _block_region(region: tuple[float, ...], smear: int | None, images: torch.Tensor) -> None:
    """`images` are (envs, rows, columns, ...)."""
    left, top, right, bottom = _pixel_edges(region, *images.shape[1:3])
    within = np.s_[:, top:bottom, left:right]
    if smear:
        images[within] = _as_type_of(images, _blurred(_blurred(images, smear, 1), smear, 2)[within])
    else:
        images[within] = np.nan if images.is_floating_point() else 0


def _blurred(values: torch.Tensor, reach: int, axis: int) -> torch.Tensor:
    """The mean of each value and of its neighbours along an axis, as far as there are any."""
    lines = values.double().movedim(axis, -1)
    means = torch.nn.functional.avg_pool1d(
        lines.reshape(-1, 1, lines.shape[-1]), 2 * reach + 1, 1, reach, count_include_pad=False
    )
    return means.reshape(lines.shape).movedim(-1, axis)


def _as_type_of(model: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    if not model.is_floating_point():
        values = values.round().clamp(torch.iinfo(model.dtype).min, torch.iinfo(model.dtype).max)
    return values.to(model.dtype)
