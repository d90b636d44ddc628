"""Where a sensor's probes are."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy.spatial import KDTree

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ConfigError, NonNegative, OneOrMany, Options, Positive
from sensor_sim.sensors.touch.tracking import TrackingOptions

MOST_PROBES = 65_536
_DEFAULT_SPACING = 0.004


def _flattened(value: Any) -> Any:
    """ROS parameters cannot nest, but Python users have arrays."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple):
        return (value,)
    return tuple(item for part in value for item in _flattened(part))


ItemT = TypeVar("ItemT")
Flat = Annotated[tuple[ItemT, ...], BeforeValidator(_flattened)]
ProbeCount = Annotated[int, Field(ge=1, le=MOST_PROBES)]


@dataclasses.dataclass(frozen=True)
class Probes:
    """One sensor's probes, row by row, in its mount's frame."""

    shape: tuple[int, int]
    positions: Array
    normals: Array
    radii: Array
    spacing: tuple[float, float]
    """Between columns and between rows [m]; for a free list, the typical distances to the neighbours."""
    is_flat_grid: bool

    @classmethod
    def grid(cls, shape: tuple[int, int], spacing: tuple[float, float]) -> "Probes":
        rows, columns = (np.arange(side) - (side - 1) / 2 for side in shape)
        x, y = (axis.ravel() for axis in np.meshgrid(columns * spacing[0], rows * spacing[1]))
        normals = np.tile([0.0, 0.0, 1.0], (len(x), 1))
        return cls(
            shape, np.column_stack([x, y, np.zeros(len(x))]), normals, np.ones(len(x)), spacing, is_flat_grid=True
        )


class ProbeOptions(TrackingOptions):
    rows: ProbeCount = 1
    """Probes along the mount's y axis. With `probes`, how many rows that list holds."""
    columns: ProbeCount | None = None
    """Probes along the mount's x axis; by default 1, or as many as `probes` needs."""
    spacing: Annotated[OneOrMany[Positive], Field(min_length=1, max_length=2)] = (_DEFAULT_SPACING,)
    """Between neighbours in the grid [m]: one number, or two for x and y."""
    probes: Flat[float] = ()
    """In place of a flat grid, x, y, z of each probe in the mount's frame [m]."""
    probe_local_normal: Flat[float] = (0.0, 0.0, 1.0)
    """The way out of the pad: x, y, z for all probes, or for each."""
    probe_radius: Flat[NonNegative] = (0.01,)
    """How far a probe reaches [m]: one number, or one for each. 0 marks a filler, which reads zero."""

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        rows, columns = self.grid_shape()
        if self.probes:
            if len(self.probes) != 3 * rows * columns:
                needed = (
                    f"{3 * rows * columns} for {rows}×{columns} probes" if self.columns else f"a multiple of {3 * rows}"
                )
                raise ValueError(f"probes has {len(self.probes)} numbers; give x, y, z for each probe: {needed}")
            refuse_unused(self, "spacing", "`probes` gives the positions")
        if rows * columns > MOST_PROBES:
            raise ValueError(
                f"{rows} rows of {columns} columns make {rows * columns} probes; the limit is {MOST_PROBES}"
            )
        if not self.per_probe("probe_local_normal", 3).any(axis=1).all():
            raise ValueError("probe_local_normal holds a vector of no length")
        if not self.per_probe("probe_radius").any():
            raise ValueError("probe_radius is 0 throughout, which leaves only fillers")
        return self

    def probe_count(self) -> int:
        return math.prod(self.grid_shape())

    def grid_shape(self) -> tuple[int, int]:
        return self.rows, self.columns or max(len(self.probes) // (3 * self.rows), 1)

    def per_probe(self, key: str, size: int = 1) -> Array:
        """A key's values, given once or for each probe, as (probes,) or (probes, size)."""
        values, count = np.array(getattr(self, key), np.float64), self.probe_count()
        if len(values) not in (size, size * count):
            raise ValueError(f"{key} has {len(values)} numbers; give {size}, or {size * count} for {count} probes")
        return np.resize(values, (count, size) if size > 1 else count)

    def layout(self) -> Probes:
        normals, radii = self.per_probe("probe_local_normal", 3), self.per_probe("probe_radius")
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        if self.probes:
            positions = self.per_probe("probes", 3)
            return Probes(self.grid_shape(), positions, normals, radii, _typical_spacing(positions[radii > 0]), False)
        grid = Probes.grid(self.grid_shape(), (self.spacing[0], self.spacing[-1]))
        return dataclasses.replace(grid, normals=normals, radii=radii, is_flat_grid=bool((normals[:, 2] == 1).all()))


def _typical_spacing(positions: Array) -> tuple[float, float]:
    """The distances to the nearest neighbour, and to the nearest that lies another way: a grid's two spacings."""
    positions = np.unique(positions, axis=0)
    if len(positions) == 1:
        return _DEFAULT_SPACING, _DEFAULT_SPACING
    distances, neighbours = KDTree(positions).query(positions, range(2, min(len(positions), 17) + 1))
    directions = (positions[neighbours] - positions[:, None]) / distances[..., None]
    is_across = np.abs(np.sum(directions * directions[:, :1], axis=-1)) < 0.7
    across = distances[np.arange(len(positions)), is_across.argmax(axis=1)]
    return float(np.median(distances[:, 0])), float(np.median(across))


def refuse_unused(options: Options, key: str, reason: str) -> None:
    if getattr(options, key) != type(options).model_fields[key].default:
        raise ValueError(f"{key} has no effect, since {reason}")


def check_thresholds(contact: float, release: float | None) -> None:
    if release is not None and release > contact:
        raise ValueError(f"release_threshold is {release}, above the contact_threshold of {contact}")


def records(options: Sequence[Options], *keys: str) -> Array:
    """The numbers under some keys, as a record for each sensor that a kernel can read by name."""
    return np.array([tuple(getattr(values, key) for key in keys) for values in options], [(key, "f8") for key in keys])


def by_probe(field: Array) -> Array:
    """An (envs, sensors, rows, columns, ...) field as (envs, sensors, probes, ...), over the same memory."""
    return field.reshape(*field.shape[:2], -1, *field.shape[4:])


def refusal(sensor_name: str, key: str, reason: str) -> ConfigError:
    return ConfigError(f"sensors.{sensor_name}.{key}: {reason}")
