"""The sensor types: their contract, checked as each class is defined, and finding one by name."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any, TypeVar, get_args

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.plugin.options import SensorOptions

_ENTRY_POINT_GROUP = "sensor_sim.sensors"
# Built-in types that came after the first release. A plug-in may have had such a name before, and so keeps it.
_LATER_NAMES = ("range", "radar", "event_camera")
_by_name: dict[str, Any] = {}
_looked_up: set[str] = set()
_admitted: list[Any] = []


def overrides(model_type: type, base: type, hook: str) -> bool:
    return inspect.getattr_static(model_type, hook) is not inspect.getattr_static(base, hook)


def is_skipped(model: Any, stage: str) -> bool:
    """Whether the model `skips` a stage. A class does not speak for a hook that a subclass of it brings."""
    nearest = next(vars(parent) for parent in type(model).__mro__ if vars(parent).keys() & {"skips", stage})
    return "skips" in nearest and model.skips(stage)


def admit(model_type: Any, base: type, name: str | None) -> None:
    """Raise TypeError for a broken contract; otherwise register the class. One with no name may be a mere base."""
    label = model_type.__qualname__
    arguments = [argument for parent in vars(model_type).get("__orig_bases__", ()) for argument in get_args(parent)]
    for argument in arguments:
        if isinstance(argument, type) and issubclass(argument, SensorOptions):
            model_type.options_type = argument
    if name is None and any(isinstance(argument, TypeVar) for argument in arguments):
        return
    if not hasattr(model_type, "options_type"):
        raise TypeError(f"{label} has no options type: derive it from SensorModel[a subclass of SensorOptions]")
    declares_internal = overrides(model_type, base, "internal_shape") or model_type.internal_dtype is not None
    if overrides(model_type, base, "project") and not declares_internal:
        raise TypeError(f"{label} has a `project` hook, so it must declare `internal_shape` or `internal_dtype`")
    if name is not None:
        _check_complete(model_type, base, name, declares_internal)
        if displaced := _by_name.get(name):
            displaced.type_name = f"{displaced.__module__}:{displaced.__qualname__}"
        _by_name[name] = model_type
    model_type.type_name = name or f"{model_type.__module__}:{label}"
    _admitted.append(model_type)


def _check_complete(model_type: type, base: type, name: str, declares_internal: bool) -> None:
    label = model_type.__qualname__
    if name in _by_name and not _gives_way(name):
        taken_by = _by_name[name]
        raise TypeError(f"{label}: the name {name!r} is taken by {taken_by.__module__}.{taken_by.__qualname__}")
    if not (overrides(model_type, base, "shape") and inspect.ismethod(model_type.shape)):  # type: ignore[attr-defined]
        raise TypeError(f"{label} must define the classmethod `shape`")
    if not overrides(model_type, base, "measure") and not overrides(model_type, base, "measure_both"):
        raise TypeError(f"{label} must define `measure` or `measure_both`")
    if declares_internal and not overrides(model_type, base, "project"):
        raise TypeError(f"{label} declares an internal shape or dtype, so it needs a `project` hook")
    encodes = overrides(model_type, base, "encode") or overrides(model_type, base, "encode_stack")
    if overrides(model_type, base, "topics") and not encodes:
        raise TypeError(f"{label} declares `topics`, so it needs an `encode` hook")


def _gives_way(name: str) -> bool:
    return name in _LATER_NAMES and bool(_by_name[name].__module__.startswith("sensor_sim.sensors."))


@functools.cache
def _installed_names(_search_path: tuple[str, ...]) -> set[str]:
    """Reading every package's entry points takes tens of milliseconds."""
    return entry_points(group=_ENTRY_POINT_GROUP).names


def registered() -> dict[str, Any]:
    """The types defined so far, by name."""
    return dict(_by_name)


def find_by_name(name: str) -> Any:
    """The class that is registered or an entry point under this name, or that `module:Class` names."""
    if name in _by_name and not (_gives_way(name) and name in _installed_names(tuple(sys.path))):
        _looked_up.add(name)
        return _by_name[name]
    installed = entry_points(group=_ENTRY_POINT_GROUP)
    if ":" not in name and name not in installed.names:
        for options_type in _subclasses(SensorOptions):
            _import_sensor_beside(options_type.__module__)
        if name not in _by_name:
            raise ConfigError(unknown_name("sensor type", name, {*_by_name, *installed.names}))
        return _by_name[name]
    try:
        found = pkgutil.resolve_name(name) if ":" in name else installed[name].load()
    except Exception as error:  # importing runs the plug-in's own code
        raise ConfigError(f"cannot load the sensor type {name!r}: {type(error).__name__}: {error}") from error
    if found in _admitted:
        return found
    # An entry point may also name a module, or the class of the options.
    _import_sensor_beside(found.__name__ if inspect.ismodule(found) else getattr(found, "__module__", ""))
    if name in _by_name and not _gives_way(name):
        return _by_name[name]
    if isinstance(found, type) and issubclass(found, SensorOptions):
        return _taker_of(found)
    raise ConfigError(f"{name!r} is not a SensorModel")


def find_for(options: SensorOptions) -> Any:
    """The class that `options.type` names or, without one, the only class that takes these options."""
    if options.type is not None:
        model_type = find_by_name(options.type)
        if not isinstance(options, model_type.options_type):
            raise ConfigError(
                f"type {options.type!r} takes {model_type.options_type.__name__}, not {type(options).__name__}"
            )
        return model_type
    return _taker_of(type(options))


def looked_up() -> list[str]:
    """The registered types that this process has asked for by name so far."""
    return sorted(_looked_up)


def _taker_of(options_type: type[SensorOptions]) -> Any:
    """The only class that takes these options or, if there is none, the nearest options that they derive from."""
    ancestors = options_type.__mro__
    for ancestor in ancestors[: ancestors.index(SensorOptions)] or [SensorOptions]:
        _import_sensor_beside(ancestor.__module__)
        takers = [model_type for model_type in _admitted if model_type.options_type is ancestor]
        takers = [model_type for model_type in takers if model_type in _by_name.values()] or takers
        if len(takers) > 1:
            names = ", ".join(model_type.type_name for model_type in takers)
            raise ConfigError(f"several sensor types take {ancestor.__name__}: set `type` to one of {names}")
        if takers:
            return takers[0]
    raise ConfigError(f"no sensor type takes {options_type.__name__}")


def _subclasses(parent: type[SensorOptions]) -> Iterator[type[SensorOptions]]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)


def _import_sensor_beside(module: str) -> None:
    """If the module is `PACKAGE.options`, import `PACKAGE.sensor`, provided that there is one."""
    package, _, last = module.rpartition(".")
    if not package or last != "options" or package not in sys.modules:
        return
    try:
        if find_spec(f"{package}.sensor"):
            import_module(f"{package}.sensor")
    except Exception as error:  # importing runs the plug-in's own code
        raise ConfigError(f"cannot load {package}.sensor: {type(error).__name__}: {error}") from error
