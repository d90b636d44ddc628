"""The detector's keys. sensor_sim finds the `sensor` module beside this one by itself."""

from typing import Annotated

from pydantic import Field

from sensor_sim.plugin import ErrorOptions, QueryOptions


class ObstaclesOptions(QueryOptions):
    """`min_range`, `max_range`, `geometry` and `ignore_links` are inherited."""

    rays: Annotated[int, Field(ge=2, le=10_000)] = 61
    """How many rays the fan has."""
    fov_deg: Annotated[float, Field(gt=0, le=360)] = 120.0
    """From the first ray to the last, in the mount's xy plane and centred on its x axis [°]."""
    position: ErrorOptions = ErrorOptions()
    """[m]"""
    range_rate: ErrorOptions = ErrorOptions()
    """[m/s]"""
