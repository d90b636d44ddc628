"""From a URDF or xacro file to a plain description that can be read from any folder."""

import contextlib
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import xacro

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import resolve_path
from sensor_sim.base.xml_files import parse_xml, top_tag, well_formed
from sensor_sim.loading.urdf.elements import child, required
from sensor_sim.loading.urdf.xacro_hooks import hooked_xacro

_log = logging.getLogger(__name__)

_YAML_BOOLEANS = dict.fromkeys(("yes", "on", "true"), "true") | dict.fromkeys(("no", "off", "false"), "false")


def is_description(path: Path) -> bool:
    """Whether a model file is URDF or xacro, which may also be named *.xml."""
    top = top_tag(path)
    return top == "robot" or (top != "sdf" and path.suffix.lower() in (".urdf", ".xacro"))


def read_description(path: Path, arguments: Mapping[str, str]) -> str:
    """The URDF text of a file, with its macros expanded and its meshes named by absolute address."""
    return with_absolute_addresses(expanded_text(path, arguments), path.parent)


def expanded_text(path: Path, arguments: Mapping[str, str]) -> str | bytes:
    """The XML of a file, with its xacro macros expanded if it has any."""
    if path.suffix.lower() == ".xacro" or arguments or b"xmlns:xacro" in (source := well_formed(path.read_bytes())):
        return _expand_as_typed(path, arguments)
    return source


def parse_description(text: str | bytes) -> Element:
    robot = parse_xml(text)
    if robot.tag != "robot":
        raise ConfigError(f"the top element is <{robot.tag}>, but a URDF's is <robot>")
    return robot


def with_absolute_addresses(text: str | bytes, directory: Path | None) -> str:
    """The description with `file://` addresses, which rviz2 opens whether or not the packages are installed."""
    robot = parse_description(text)
    for mesh in robot.iterfind("link/*/geometry/mesh"):
        mesh.set("filename", _locate(required(mesh, "filename").strip(), directory).as_uri())
    for texture in robot.iterfind(".//material/texture"):
        with contextlib.suppress(ConfigError):  # it gets a warning if a link uses it
            texture.set("filename", _locate(required(texture, "filename").strip(), directory).as_uri())
    return ElementTree.tostring(robot, encoding="unicode")


def root_link(robot: Element) -> str:
    """The one link that is no joint's child. Refuses a description that is not a tree."""
    links = [required(link, "name") for link in robot.iterfind("link")]
    joints = [required(joint, "name") for joint in robot.iterfind("joint")]
    children = [required(child(joint, "child"), "link") for joint in robot.iterfind("joint")]
    for names, fault in (
        (links, "two links are named"),
        (joints, "two joints are named"),
        (children, "two joints move"),
    ):
        if len(set(names)) < len(names):
            raise ConfigError(f"{fault} {next(name for name in names if names.count(name) > 1)!r}")
    for joint in robot.iterfind("joint"):
        for end in ("parent", "child"):
            if (link := required(child(joint, end), "link")) not in links:
                raise ConfigError(f"joint {joint.get('name')!r}: {unknown_name('link', link, links)}")
    roots = sorted(set(links) - set(children))
    if not links:
        raise ConfigError("it has no links; a xacro file that only defines macros needs a file that calls them")
    if len(roots) != 1:
        raise ConfigError(f"a URDF needs exactly one root link, but this has {len(roots)}: {', '.join(roots)}")
    return roots[0]


def _locate(address: str, directory: Path | None) -> Path:
    path = resolve_path(re.sub("^(file://)?(package|model):/+", "package://", address), directory)
    if not os.path.exists(path) and "://" not in address:  # some files leave `package://` out
        with contextlib.suppress(ConfigError):
            if os.path.exists(in_package := resolve_path(f"package://{address}", directory)):
                return in_package
    return path


def _expand_as_typed(path: Path, arguments: Mapping[str, str]) -> str:
    """Arguments are text. But xacro knows only `true` and `false` as switches, and parameter files also say yes or off.

    So those words are translated for an argument whose default is true or false, and where a condition refuses one.
    """
    words = {name: _YAML_BOOLEANS.get(text.lower(), text) for name, text in arguments.items()}
    if not (words := {name: word for name, word in words.items() if word != arguments[name]}):
        return _expand(path, arguments)
    defaults: dict[str, str] = {}
    with contextlib.suppress(ConfigError):
        _expand(path, {name: text for name, text in arguments.items() if name not in words}, defaults)
    switches = {name: word for name, word in words.items() if defaults.get(name, "").lower() in ("true", "false")}
    try:
        return _expand(path, {**arguments, **switches})
    except ConfigError as error:
        if not (refused := {name: word for name, word in words.items() if f'"{arguments[name]}"' in str(error)}):
            raise
    for name, word in refused.items():
        _log.warning("%s: a condition cannot take %s: %s, so it is given %s", path, name, arguments[name], word)
    return _expand_as_typed(path, {**arguments, **switches, **refused})


def _expand(path: Path, arguments: Mapping[str, str], defaults: dict[str, str] | None = None) -> str:
    """`defaults` is filled with the values that xacro takes for the arguments which are not given."""
    missing: list[str] = []
    used: set[str] = set()

    def find(package: str) -> str:
        try:
            return str(resolve_path(f"package://{package}/", path.parent))
        except ConfigError as error:
            # Often only a controller's settings are named this way, and nothing here reads them.
            missing.append(str(error))
            return f"package://{package}"

    class Arguments(dict[str, str]):
        def __getitem__(self, name: str) -> str:
            used.add(name)
            return super().__getitem__(name)

        def __setitem__(self, name: str, default: str) -> None:
            if defaults is not None:
                defaults[name] = str(default)
            super().__setitem__(name, default)

        def __contains__(self, name: object) -> bool:
            used.add(str(name))
            return super().__contains__(name)

    with hooked_xacro(find):
        try:
            document = xacro.process_file(str(path), mappings=Arguments(arguments))
        except Exception as error:  # xacro raises anything at all, and evaluates the file's own expressions
            raise ConfigError("; ".join([f"xacro: {error}", *dict.fromkeys(missing)])) from None
    if unused := arguments.keys() - used:
        raise ConfigError(unknown_name("xacro argument", min(unused), used))
    return document.documentElement.toxml()
