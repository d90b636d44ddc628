"""Dotted parameter names and nested maps, which ROS takes as the same thing."""

import bisect
from collections.abc import Iterator, Mapping
from typing import Any

from sensor_sim.base.errors import ConfigError


def flatten(parameters: Mapping[Any, Any], merges_repeats: bool = False) -> dict[str, Any]:
    """Values by dotted name. A key that is given twice, in either spelling, is refused, or the last counts."""
    flat: dict[str, Any] = {}
    for name, value in _leaves(parameters, ""):
        if name in flat and not merges_repeats:
            raise ConfigError(f"{name} is given twice")
        flat[name] = value
    return flat


def _leaves(parameters: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in parameters.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _has_keys(section: str, sorted_names: list[str]) -> bool:
    first = bisect.bisect_left(sorted_names, f"{section}.")
    return first < len(sorted_names) and sorted_names[first].startswith(f"{section}.")


def nest(parameters: Mapping[Any, Any]) -> dict[str, Any]:
    flat = flatten(parameters)
    names = sorted(flat)
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, key = name.split(".")
        if value is None and _has_keys(name, names):
            continue  # One file may leave empty a section that another fills.
        branch = nested
        for depth, section in enumerate(sections, start=1):
            if flat.get(parent := ".".join(sections[:depth])) not in (None, {}):
                raise ConfigError(f"{parent} is given both as a value and as the section of {name}")
            branch = branch.setdefault(section, {})
        branch.setdefault(key, {} if isinstance(value, Mapping) else value)
    return nested
