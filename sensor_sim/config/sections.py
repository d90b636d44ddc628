"""Which of a parameter file's sections address our node."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError, did_you_mean
from sensor_sim.base.ros_arguments import without_foreign_keys
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.config.names import flatten
from sensor_sim.config.saved import KEY_ORDER
from sensor_sim.config.schema import Config

_log = logging.getLogger(__name__)

_SECTION = "ros__parameters"
_OWN_KEYS = (*Config.model_fields, KEY_ORDER)
_MOST_BYTES_FROM_ROS = 64_000_000  # launch puts a whole URDF into such a file.
_WILDCARDS = {"*": "/[^/]+", "**": "(/[^/]+)*"}

_Scope = tuple[str, ...]
"""The names above a key: a namespace's parts and then a node's name, any of which may be a wildcard."""


def own_sections(path: Path, node_name: str, namespace: str, as_in_ros: bool) -> list[dict[str, Any]]:
    """By dotted name, in the file's order. Errors do not name the file; the caller does.

    A file that is read `as_in_ros` may repeat keys, be large, and hold nothing for this node.
    """
    document = read_yaml(path, merges_repeats=True, most_bytes=_MOST_BYTES_FROM_ROS) if as_in_ros else read_yaml(path)
    endings = (*_WILDCARDS, node_name)
    sections: list[tuple[_Scope, Any]] = []
    for scope, key, value in _entries(document, ()):
        is_ours = bool(scope) and scope[-1] in endings
        if key == _SECTION:
            sections += [(scope, value)] if is_ours else []
        elif (is_ours or (not scope and key.strip() in Config.model_fields)) and not _holds_section(value):
            hint = did_you_mean(key, [_SECTION])
            _log.warning("%s: %r is ignored, since it is not indented under `%s`.%s", path, key, _SECTION, hint)
    offered = [scope for scope, _ in sections]
    scopes = _choose(offered, node_name, namespace) or ([] if as_in_ros else offered)
    if not sections and not (as_in_ros and _holds_section(document)):
        raise ConfigError(f"it has no `{_SECTION}` under `/**` or `{node_name}`")
    chosen = [(scope, value) for scope, value in sections if scope in scopes]
    if not all(isinstance(value, Mapping | None) for _, value in chosen):
        raise ConfigError(f"`{_SECTION}` must hold keys and values")
    if len(namespaces := {"/".join(scope[:-1]) for scope in scopes if not _reaches(scope, node_name, namespace)}) > 1:
        _log.warning("%s: the sections for the namespaces %s are merged", path, " and ".join(sorted(namespaces)))
    flat = [(scope[-1] == node_name, flatten(value or {}, merges_repeats=as_in_ros)) for scope, value in chosen]
    return [values if is_named else without_foreign_keys(values, _OWN_KEYS, path) for is_named, values in flat]


def _choose(scopes: list[_Scope], node_name: str, namespace: str) -> list[_Scope]:
    """A file that was written for another namespace still serves, as `record` and `check` have none."""
    reaching = [scope for scope in scopes if _reaches(scope, node_name, namespace)]
    if any(scope[-1] == node_name and not _is_general(scope) for scope in reaching):
        return reaching
    return [scope for scope in scopes if scope in reaching or scope[-1] == node_name]


def _is_general(scope: _Scope) -> bool:
    return set(scope[:-1]) <= _WILDCARDS.keys()


def _reaches(scope: _Scope, node_name: str, namespace: str) -> bool:
    pattern = "".join(_WILDCARDS.get(name) or re.escape(f"/{name}") for name in scope)
    full_name = "".join(f"/{name}" for name in (*namespace.split("/"), node_name) if name)
    return _is_general(scope) or re.fullmatch(pattern, full_name) is not None


def _entries(document: Any, scope: _Scope) -> Iterator[tuple[_Scope, str, Any]]:
    """Every key down to the sections' own, with its value."""
    for key, value in document.items() if isinstance(document, Mapping) else ():
        yield scope, key, value
        if key != _SECTION:
            yield from _entries(value, (*scope, *filter(None, key.split("/"))))


def _holds_section(document: Any) -> bool:
    return any(key == _SECTION for _, key, _ in _entries(document, ()))
