"""From an address in an SDF file to a file or folder on this machine."""

import contextlib
import functools
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import resolve_path
from sensor_sim.base.xml_files import parse_xml

_log = logging.getLogger(__name__)

_PATH_VARIABLES = (
    "GZ_SIM_RESOURCE_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "GAZEBO_MODEL_PATH",
    "GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
)
_CACHE_VARIABLES = ("GZ_FUEL_CACHE_PATH", "IGN_FUEL_CACHE_PATH")
_FUEL_PATH = re.compile(r"(?:/(\d+\.\d+))?/([^/]+)/(models|worlds)/([^/]+)(?:/(\d+|tip))?(?:/files/(.*))?/?")
# Fuel has changed its name, and a cache keeps a model under the one by which it was fetched.
_FUEL_HOSTS = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org")


class FuelAddress(NamedTuple):
    scheme: str
    host: str
    api_version: str
    owner: str
    kind: str
    name: str
    version: str
    """A number, or `tip` for the newest."""
    file: str

    @classmethod
    def parse(cls, address: str) -> Self | None:
        if not address.startswith(("http://", "https://")):
            return None
        try:
            parts = urlsplit(address)
        except ValueError:
            return None
        match = _FUEL_PATH.fullmatch(re.sub("/+", "/", unquote(parts.path)))
        if not match or not {".", ".."}.isdisjoint([parts.netloc, match[2], match[4]]):
            return None
        api_version, owner, kind, name, version, file = match.groups("")
        return cls(parts.scheme, parts.netloc, api_version or "1.0", owner, kind, name, version or "tip", file)

    def folder(self, cache: Path) -> Path:
        """Where Gazebo keeps the numbered versions."""
        return cache / quote(self.host.lower()) / self.owner.lower() / self.kind / self.name.lower()


def fuel_caches() -> list[Path]:
    """Gazebo's caches of what it has downloaded. The first is the one that it fills today."""
    named = [Path(os.environ[name]).absolute() for name in _CACHE_VARIABLES if os.environ.get(name)]
    return named or [Path.home() / ".gz" / "fuel", Path.home() / ".ignition" / "fuel"]


def search_variables() -> dict[str, list[Path]]:
    """The values of environment variables that would lead to the same folders for a user with another home."""
    variables = {name: _folders_in(name) for name in _PATH_VARIABLES}
    variables[_PATH_VARIABLES[-1]].append(Path.home() / ".gazebo" / "models")
    return variables | {name: [cache] for name, cache in zip(_CACHE_VARIABLES, fuel_caches(), strict=False)}


def _folders_in(variable: str) -> list[Path]:
    return [Path(each).absolute() for each in os.environ.get(variable, "").split(os.pathsep) if each]


def search_environment() -> tuple[str | None, ...]:
    """The variables on which it depends where an address leads."""
    return tuple(map(os.environ.get, (*_PATH_VARIABLES, *_CACHE_VARIABLES, "AMENT_PREFIX_PATH", "HOME")))


class AddressBook:
    """Finds addresses for one top file, in `directory`."""

    def __init__(self, model_paths: Sequence[Path], directory: Path | None) -> None:
        self._given = [*model_paths, *(folder for name in _PATH_VARIABLES for folder in _folders_in(name))]
        self._directory = directory
        self._other_cases: set[Path] = set()

    def find(self, address: str, directory: Path | None) -> Path | None:
        """`directory` is that of the file in which the address is written."""
        for root, inside in self._candidates(address, directory):
            if os.path.exists(root / inside):
                return Path(os.path.normpath(root / inside)) if ".." not in inside else (root / inside).resolve()
        for root, inside in self._candidates(address, directory):
            if found := _in_any_case(root, inside):
                if found not in self._other_cases:
                    _log.warning("%s is taken to be %s, whose name differs in case", address, found)
                self._other_cases.add(found)
                return found
        return None

    def places(self) -> str:
        """Where an address is looked for, in words."""
        near = f"the folders beside and above {self._directory}, and their `models`" if self._directory else ""
        folders = [*map(str, dict.fromkeys([*self._given, *self._exported])), str(Path.home() / ".gazebo" / "models")]
        return ", ".join(filter(None, [*folders, "the packages in AMENT_PREFIX_PATH", near]))

    def _candidates(self, address: str, directory: Path | None) -> Iterator[tuple[Path, str]]:
        """Folders, each with the path to look for in it."""
        if fuel := FuelAddress.parse(address):
            yield from ((folder, fuel.file) for folder in cached_versions(fuel))
            yield from ((root, f"{fuel.name}/{fuel.file}") for root in self._given)
            return
        scheme, _, inside = address.rpartition("://")
        if scheme not in ("", "file", "model", "package"):
            return
        inside = unquote(inside) if scheme == "file" else inside
        if scheme in ("", "file"):
            if os.path.isabs(inside := os.path.expanduser(inside)):
                yield Path("/"), inside.lstrip("/")
                return
            if directory:
                yield directory, inside
        inside = inside.lstrip("/")
        first, _, rest = inside.partition("/")
        if scheme == "package":
            with contextlib.suppress(ConfigError):
                yield resolve_path(f"package://{first}", directory), rest
        yield from ((root, inside) for root in (*self._given, *self._exported))
        for start in dict.fromkeys(filter(None, (directory, self._directory))):
            for parent in (start, *start.parents):
                yield from ((parent, inside), (parent / "models", inside))
        yield from ((Path(prefix, "share"), inside) for prefix in _prefixes())
        yield Path.home() / ".gazebo" / "models", inside
        # A model or package often names itself, though its folder was renamed when it was downloaded.
        for parent in (directory, *directory.parents) if directory and rest else ():
            if first.lower() in _own_names(parent):
                yield parent, rest

    @functools.cached_property
    def _exported(self) -> list[Path]:
        """The folders that installed packages, and the one around the top file, name for Gazebo in package.xml."""
        manifests = [path for prefix in _prefixes() for path in sorted(Path(prefix, "share").glob("*/package.xml"))]
        if self._directory:
            manifests += [parent / "package.xml" for parent in (self._directory, *self._directory.parents)]
        folders = []
        for manifest in manifests:
            with contextlib.suppress(OSError, ConfigError):
                if b"gazebo_ros" in (source := manifest.read_bytes()):
                    for export in parse_xml(source).iterfind("export/gazebo_ros"):
                        text = os.pathsep.join(export.get(f"gazebo_{kind}_path", "") for kind in ("model", "media"))
                        paths = text.replace("${prefix}", str(manifest.parent)).split(os.pathsep)
                        folders += [Path(os.path.abspath(path)) for path in paths if path]
        return folders


def cached_versions(fuel: FuelAddress) -> Iterator[Path]:
    """The folders in Gazebo's caches that the address may mean, the newest first."""
    hosts = dict.fromkeys([fuel.host, *(_FUEL_HOSTS if fuel.host in _FUEL_HOSTS else ())])
    for cache in fuel_caches():
        for host in hosts:
            inside = str(fuel._replace(host=host).folder(Path()))
            # Some releases of Gazebo write a space in a name as it is in an address.
            for spelling in dict.fromkeys([inside, inside.replace(" ", "%20")]):
                if folder := _in_any_case(cache, spelling):
                    versions = [each for each in folder.glob("*") if each.name.isdecimal()]
                    versions.sort(key=lambda each: -int(each.name))
                    yield from (each for each in versions if fuel.version in ("tip", each.name))


def _prefixes() -> list[Path]:
    return _folders_in("AMENT_PREFIX_PATH")


def _own_names(folder: Path) -> Iterator[str]:
    for manifest in ("model.config", "package.xml"):
        with contextlib.suppress(OSError, ConfigError):
            yield parse_xml((folder / manifest).read_bytes()).findtext("name", "").strip().lower()


def _in_any_case(root: Path, inside: str) -> Path | None:
    for part in Path(inside).parts:
        if not os.path.exists(root / part):
            try:
                part = min(name for name in os.listdir(root) if name.lower() == part.lower())
            except (OSError, ValueError):
                return None
        root /= part
    return root if os.path.exists(root) else None
