"""The controllers of a ros2_control parameter file: the name, type and parameters of each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.base.options import existing_file, paths_relative_to
from sensor_sim.base.yaml_text import read_yaml
from sensor_sim.loading.gazebo.extensions import control_plugins, value_in
from sensor_sim.model.entities import Controller
from sensor_sim.model.options import RobotOptions

_WILDCARDS = {"*": "/[^/]+", "**": "(/[^/]+)*"}
_PLUGIN_CLASS = re.compile(r"\w+/\w+")


class _Section(NamedTuple):
    scope: tuple[str, ...]
    """A namespace's parts and then a node's name, any of which may be a wildcard."""
    parameters: dict[str, Any]

    @property
    def namespace(self) -> str | None:
        """Empty, or with a leading slash. It is None for a section that is meant for any."""
        if not _WILDCARDS.keys().isdisjoint(self.scope[:-1]) or self.scope == ("**",):
            return None
        return "".join(f"/{name}" for name in self.scope[:-1])

    def reaches(self, namespace: str, node: str) -> bool:
        pattern = "".join(_WILDCARDS.get(name) or re.escape(f"/{name}") for name in self.scope)
        return re.fullmatch(pattern, f"{namespace}/{node}") is not None


def robot_controllers(
    options: RobotOptions, urdf: Element | None, namespace: str, folder: Path | None, warnings: list[str]
) -> tuple[Controller, ...]:
    """Those of the files under `controllers` or, by default, in the URDF's plug-in, whose paths start at `folder`."""
    plugins = [] if urdf is None else control_plugins(urdf)
    in_gazebo = ["/" + value_in(tag).strip("/") for plugin in plugins for tag in plugin.iterfind("ros/namespace")]
    if options.controllers is not True:
        with errors_about("controllers"):
            controllers = read_controllers(options.controllers or (), [namespace, *in_gazebo])
            if options.controllers and not controllers:
                raise ConfigError(f"{options.controllers[0]} gives no controller a `type` under `ros__parameters`")
            return controllers
    addresses = [value_in(tag) for plugin in plugins for tag in plugin.iterfind("parameters")]
    try:
        with paths_relative_to(folder):
            paths = [existing_file(re.sub(r"^\$\(find\s+(\S+)\)", r"package://\1", each)) for each in addresses]
        return read_controllers(paths, [namespace, *in_gazebo])
    except ConfigError as error:
        warnings.append(f"its plug-in's controllers are left out. Set `controllers` to their file, or false: {error}")
        return ()


def read_controllers(paths: Sequence[Path], namespaces: Sequence[str] = ()) -> tuple[Controller, ...]:
    """Those with a type, in the order of the files, of which a later one overrides an earlier.

    Of files that serve several namespaces, the first of `namespaces` that they name is read.
    """
    sections: list[_Section] = []
    for path in paths:
        with errors_about(str(path)):
            sections += _sections(read_yaml(path, merges_repeats=True), ())
    namespace = _choose_namespace(sections, namespaces)
    # A section with no namespace serves too, since launch files often put one before it.
    sections = [
        each._replace(scope=("**", each.scope[-1])) if each.namespace == "" or "*" in each.scope[:-1] else each
        for each in sections
    ]
    types: dict[str, str] = {}
    for section in sections:
        node = section.scope[-1]
        if not section.reaches(namespace, node):
            continue
        for key, value in section.parameters.items():
            owner, _, last = key.rpartition(".")
            if last == "type" and "." not in owner and isinstance(value, str) and _PLUGIN_CLASS.fullmatch(value):
                if owner and (node in _WILDCARDS or "controller_manager" in node):
                    types[owner] = value
                elif not owner and node not in _WILDCARDS:
                    types[node] = value
    return tuple(Controller(name, kind, _parameters(sections, namespace, name)) for name, kind in types.items())


def _choose_namespace(sections: list[_Section], wanted: Sequence[str]) -> str:
    named = list(dict.fromkeys(section.namespace for section in sections if section.namespace))
    if found := [namespace for namespace in wanted if namespace in named]:
        return found[0]
    if not named or any(section.namespace == "" for section in sections):
        return ""
    if len(named) > 1:
        raise ConfigError(f"the controllers are in the namespaces {' and '.join(named)}, but the robot is in neither")
    return named[0]


def _parameters(sections: list[_Section], namespace: str, node: str) -> dict[str, Any]:
    own = (section.parameters for section in sections if section.reaches(namespace, node))
    return {key: value for parameters in own for key, value in parameters.items() if key != "type"}


def _sections(document: Any, scope: tuple[str, ...]) -> Iterator[_Section]:
    for key, value in document.items() if isinstance(document, Mapping) else ():
        if key != "ros__parameters":
            yield from _sections(value, (*scope, *filter(None, key.split("/"))))
        elif scope and isinstance(value, Mapping):
            yield _Section(scope, dict(_leaves(value, "")))


def _leaves(parameters: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in parameters.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
