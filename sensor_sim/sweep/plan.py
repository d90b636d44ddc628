"""The runs of a sweep, and the files that they read."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import math
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sensor_sim import __version__
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.base.yaml_text import parse_yaml
from sensor_sim.config.files import Files, blame_files, read_parameters
from sensor_sim.config.names import flatten
from sensor_sim.config.schema import config_from_parameters
from sensor_sim.loading.dependencies import files_named_by
from sensor_sim.loading.sdf.addresses import search_variables
from sensor_sim.loading.urdf.description import is_description
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Stream

_MOST_RUNS = 100_000
_SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
_INSTALLED_FOLDERS = (sysconfig.get_path("stdlib"), Path(__file__).parents[1])
_NOT_MODEL_FOLDERS = tuple(f"{folder}/" for folder in ("/proc", "/sys", SHARE_DIRECTORY / "msg", *_INSTALLED_FOLDERS))
_NOT_MODEL_SUFFIXES = (".py", ".pyc", ".nbi", ".nbc")


@dataclasses.dataclass(frozen=True)
class Plan:
    parameters: dict[str, Any]
    """By dotted name."""
    duration: float
    runs: dict[str, dict[str, Any]]
    """By the name of its bag: the values that a run gives its own."""
    files: dict[str, bytes]
    """By absolute path."""
    model_paths: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """By run: the absolute folders of `world.model_paths`."""
    version: str = __version__
    home: str = dataclasses.field(default_factory=lambda: str(Path.home()))
    package_prefixes: str = dataclasses.field(default_factory=lambda: os.environ.get("AMENT_PREFIX_PATH", ""))
    model_folders: dict[str, list[Path]] = dataclasses.field(default_factory=search_variables)
    """Where SDF models are looked for, by environment variable."""

    def identity(self) -> dict[str, Any]:
        """What must be equal for a sweep to be resumed, as JSON would return it."""
        digests = {path: hashlib.sha256(content).hexdigest() for path, content in self.files.items()}
        facts = {"version": self.version, "duration": self.duration, "seeds and values": self.runs}
        return json.loads(json.dumps(facts | {"parameters": self.parameters, "model files": digests}, default=str))


def parse_axes(seeds: str | None, variations: Sequence[str]) -> dict[str, Sequence[Any]]:
    """Values by key, from "0-9,20" and from texts like "sensors.imu.delay=0.001,0.002"."""
    axes: dict[str, Sequence[Any]] = {}
    for text in variations:
        key, _, listed = (part.strip() for part in text.partition("="))
        try:
            values = parse_yaml(f"[{listed}]", key)
        except ConfigError as error:
            raise ConfigError(f"--vary {text!r}: {error}") from None
        if not key or not values:
            raise ConfigError(f"--vary is {text!r}: write KEY=VALUE,VALUE,..., as in sensors.imu.delay=0.001,0.002")
        if key in axes or (key == "seed" and seeds is not None):
            raise ConfigError(f"--vary: {key} is given twice")
        axes[key] = values
    return axes if seeds is None else axes | {"seed": _parse_seeds(seeds)}


def _parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= _MOST_RUNS:
            raise ConfigError(f"--seeds is {text!r}: give up to {_MOST_RUNS} numbers or rising ranges, as in 0-9,20")
        seeds += span
    return list(dict.fromkeys(seeds))


def make_plan(files: Files, duration: float, axes: Mapping[str, Sequence[Any]]) -> Plan:
    """Finds mistakes before anything is recorded: in every combination's keys, and in a model for each text value."""
    if (count := math.prod(map(len, axes.values()))) > _MOST_RUNS:
        raise ConfigError(f"the sweep would have {count} runs, and the limit is {_MOST_RUNS}")
    parameters = read_parameters(files)
    runs = {
        f"run_{number:0{len(str(count - 1))}}": dict(zip(axes, values, strict=True))
        for number, values in enumerate(itertools.product(*axes.values()))
    }
    built, model_paths = set(), {}
    with _files_read() as paths, blame_files(files):
        for name, values in runs.items():
            config = config_from_parameters(parameters | flatten(values))
            model_paths[name] = list(map(str, config.world.model_paths))
            # Only text can name another file or link, and building a model for every number would be slow.
            if (texts := repr([value for value in values.values() if not _is_numeric(value)])) not in built:
                built.add(texts)
                with Simulation(config) as simulation:
                    Stream(simulation, duration)
    for path in [path for path in paths if path.endswith((".xml", ".mjcf")) and not is_description(Path(path))]:
        paths.update(files_named_by(path))
    contents = {path: Path(path).read_bytes() for path in sorted(paths) if os.path.isfile(path)}
    return Plan(parameters, duration, runs, contents, model_paths)


def _is_numeric(value: Any) -> bool:
    return type(value) in (int, float) or (isinstance(value, list) and all(map(_is_numeric, value)))


@contextlib.contextmanager
def _files_read() -> Iterator[set[str]]:
    """The data files that Python opens meanwhile. No list could foresee what xacro, a mesh or a plug-in reads."""
    opened: set[str] = set()
    paths: set[str] = set()
    is_listening = True

    def listen(event: str, arguments: tuple[Any, ...]) -> None:
        if is_listening and event == "open" and not isinstance(arguments[0], int):
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(listen)
    try:
        yield paths
    finally:
        is_listening = False
    paths.update(path for path in opened if os.path.isfile(path) and _is_model_file(path))


def is_package_metadata(path: str) -> bool:
    """What the search for plug-ins reads, wherever packages are installed."""
    return Path(path).parent.suffix in (".dist-info", ".egg-info")


def _is_model_file(path: str) -> bool:
    if path.endswith(_NOT_MODEL_SUFFIXES) or is_package_metadata(path):
        return False
    if Path(path).is_relative_to(_SITE_PACKAGES):  # pip installs robots too, beside the libraries that read them.
        package = Path(path).relative_to(_SITE_PACKAGES).parts[0]
        return package not in sys.modules
    return not path.startswith(_NOT_MODEL_FOLDERS)
