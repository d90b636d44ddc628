"""Merging ordinary ROS 2 parameter files."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import TextOfFile
from sensor_sim.config.names import flatten
from sensor_sim.config.saved import KEY_ORDER, from_dump
from sensor_sim.config.schema import Config, config_from_parameters
from sensor_sim.config.sections import own_sections

NODE_NAME = "sensor_sim"
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""One parameter file or several, of which a later one overrides an earlier."""


def as_paths(files: Files) -> list[Path]:
    return [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]


@contextlib.contextmanager
def blame_files(files: Files) -> Iterator[None]:
    """Put the files' names before the message of any ConfigError."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{', '.join(map(str, as_paths(files)))}: {error}") from error.__cause__


def load_config(files: Files, overrides: Mapping[str, Any] | None = None, namespace: str = "") -> Config:
    """A later file overrides an earlier one, and `overrides`, nested or dotted, override them all."""
    parameters = read_parameters(files, namespace=namespace)
    with blame_files(files):
        return config_from_parameters(parameters | flatten(overrides or {}))


def read_parameters(files: Files, node_name: str = NODE_NAME, namespace: str = "") -> dict[str, Any]:
    """The node's parameters by dotted name, with `base_directory` filled in, and not yet validated.

    A relative path starts from the file that gives it.
    """
    parameters: dict[str, Any] = {}
    for path in as_paths(files):
        add_file(parameters, file_parameters(path, node_name, namespace), path.absolute().parent)
    return parameters


def file_parameters(path: Path, node_name: str, namespace: str, as_in_ros: bool = False) -> dict[str, Any]:
    """What one file gives the node, by dotted name."""
    with blame_files(path):
        own: dict[str, Any] = {}
        for section in own_sections(path, node_name, namespace, as_in_ros):
            own |= from_dump(section) if KEY_ORDER in section else section
        return own


def add_file(parameters: dict[str, Any], own: Mapping[str, Any], folder: Path) -> None:
    """Put the parameters of a file in `folder` over those of earlier files."""
    if isinstance(own.get("base_directory"), str):
        own = {**own, "base_directory": str(folder / Path(own["base_directory"]).expanduser())}
    elif parameters.setdefault("base_directory", str(folder)) != str(folder):
        own = {name: _from_folder(value, folder) for name, value in own.items()}
    parameters |= own


def _from_folder(value: Any, folder: Path) -> Any:
    """Only the key's own type can tell whether text is a path, so all text remembers where it was written."""
    if isinstance(value, list):
        return [_from_folder(item, folder) for item in value]
    return TextOfFile.at(value, folder) if isinstance(value, str) else value
