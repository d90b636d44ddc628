"""The keys in which a sensor's options in one environment differ from those that all share."""

import functools
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, get_args, get_origin

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import Options
from sensor_sim.model.names import without_tensors
from sensor_sim.pipeline.admission import changed_options
from sensor_sim.plugin.options import SensorOptions

_SHARED_KEYS = ("delay", "jitter", "drop_probability", "clock_offset", "clock_drift")

Changes = dict[str, Any]
"""Plain values, by dotted key."""


class EnvChanges:
    def __init__(self) -> None:
        self.by_sensor: dict[str, dict[int, Changes]] = {}
        """By sensor and environment, with none that is empty. Changes are replaced, and never edited."""
        self._known: dict[tuple[str, int], tuple[Changes, SensorOptions, SensorOptions]] = {}

    def copy(self) -> dict[str, dict[int, Changes]]:
        return {name: dict(by_env) for name, by_env in self.by_sensor.items()}

    def add(self, name: str, env: int, changes: Changes) -> None:
        if changes:
            by_env = self.by_sensor.setdefault(name, {})
            by_env[env] = by_env.get(env, {}) | changes

    def remove(self, name: str, keys: Iterable[str]) -> None:
        """These keys, and all in sections of these names, are shared again."""
        starts = tuple(f"{key}." for key in keys)
        for env, changes in self.by_sensor.pop(name, {}).items():
            self.add(name, env, {key: value for key, value in changes.items() if not f"{key}.".startswith(starts)})

    def applied(
        self, name: str, env: int, shared: SensorOptions, in_force: SensorOptions, faulty_keys: frozenset[str]
    ) -> SensorOptions:
        """An environment's options. Those `in_force` differ from the `shared` ones in a fault, whose values count."""
        if not (changes := self.by_sensor.get(name, {}).get(env)):
            return in_force
        if in_force is not shared:
            own = {
                key: value
                for key, value in changes.items()
                if key not in faulty_keys and _value(in_force, key) == _value(shared, key)
            }
            return with_changes(name, in_force, own)
        known = self._known.get((name, env))
        if known is None or known[0] is not changes or known[1] is not shared:
            known = self._known[name, env] = changes, shared, with_changes(name, shared, changes)
        return known[2]


def _value(options: SensorOptions, key: str) -> Any:
    return functools.reduce(getattr, key.split("."), options)


def with_changes(name: str, options: SensorOptions, changes: Changes) -> SensorOptions:
    nested: dict[str, Any] = {}
    for key, value in changes.items():
        if key in _SHARED_KEYS:
            raise ConfigError(f"sensors.{name}.{key} cannot differ between environments, which share one timetable")
        *sections, last = key.split(".")
        functools.reduce(lambda section, inner: section.setdefault(inner, {}), sections, nested)[last] = value
    return changed_options(name, options, nested)


def dotted(options: Options, changes: Mapping[str, Any]) -> Changes:
    """What `configure` was given, by dotted key."""
    flat: Changes = {}
    for key, value in changes.items():
        if isinstance(section := getattr(options, key, None), Options) and isinstance(value, Mapping | Options):
            given = value if isinstance(value, Mapping) else value.model_dump(exclude_unset=True)
            flat |= {f"{key}.{inner}": each for inner, each in dotted(section, given).items()}
        else:
            flat[key] = value
    return flat


def rows_by_key(name: str, options: SensorOptions, changes: Changes, count: int) -> dict[str, list[Any]]:
    """The values that have one axis more than their key takes, and so a row for each of `count` environments.

    Lengths decide nothing, or three numbers would mean something else whenever three environments are chosen.
    """
    rows = {}
    for key, value in changes.items():
        *sections, last = key.split(".")
        section: object = options
        for inner in sections:
            section = getattr(section, inner, None)
        if not isinstance(section, Options) or (field := type(section).model_fields.get(last)) is None:
            continue
        try:
            array = np.asarray(without_tensors(value))
        except ValueError:  # The lists are of unequal lengths, which the key's own check will say.
            continue
        if array.ndim == _axes(field.annotation) + 1:
            if len(array) != count:
                raise ConfigError(
                    f"sensors.{name}.{key} has {len(array)} values: give one, or one for each of the {count} chosen"
                    " environments"
                )
            rows[key] = array.tolist()
    return rows


def _axes(annotation: Any) -> int:
    """The most that a value of this type has."""
    origin, inner = get_origin(annotation), get_args(annotation)
    return (origin in (tuple, list)) + max(map(_axes, inner[:1] if origin is Annotated else inner), default=0)


def plain(name: str, options: SensorOptions, changes: Changes) -> Changes:
    """The changes as they are once checked, in the types that a snapshot can hold."""
    values = with_changes(name, options, changes).model_dump(mode="json")
    return {key: functools.reduce(dict.__getitem__, key.split("."), values) for key in changes}
