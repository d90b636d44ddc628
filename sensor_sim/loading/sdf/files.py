"""The files of one SDF document: each is read once, and what is missing from them is gathered into one message."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.xml_files import parse_xml, top_tag
from sensor_sim.loading.sdf.addresses import AddressBook, FuelAddress, fuel_caches
from sensor_sim.loading.urdf.description import expanded_text

_log = logging.getLogger(__name__)

_NEWEST_VERSION = (1, 12)
_GROUND_PLANE = """<sdf version="1.7"><model name="ground_plane"><static>true</static><link name="link">
<collision name="collision"><geometry><plane><normal>0 0 1</normal><size>100 100</size></plane></geometry></collision>
<visual name="visual"><geometry><plane><normal>0 0 1</normal><size>100 100</size></plane></geometry>
<material><ambient>0.8 0.8 0.8 1</ambient><diffuse>0.8 0.8 0.8 1</diffuse></material></visual>
</link></model></sdf>"""
_SUN = """<sdf version="1.7"><light name="sun" type="directional"><pose>0 0 10 0 0 0</pose>
<direction>-0.5 0.1 -0.9</direction><diffuse>0.8 0.8 0.8 1</diffuse><specular>0.2 0.2 0.2 1</specular>
<cast_shadows>true</cast_shadows></light></sdf>"""
_BUILT_IN = {"ground_plane": _GROUND_PLANE, "ground plane": _GROUND_PLANE, "sun": _SUN}


class SdfSource(NamedTuple):
    path: Path | None
    """None for what is built in."""
    version: tuple[int, ...]


def is_sdf(path: Path) -> bool:
    top = top_tag(path)
    return top in ("sdf", "gazebo") or (top not in ("robot", "mujoco") and path.suffix.lower() in (".sdf", ".world"))


class SdfFiles:
    def __init__(self, title: str, model_paths: Sequence[Path], directory: Path | None) -> None:
        self._title, self._addresses = title, AddressBook(model_paths, directory)
        self._tops: dict[Path | str, Element] = {}
        self._sources: dict[Element, SdfSource] = {}
        self._found: dict[tuple[str, Path | None], Path | None] = {}
        self._texts: dict[Path, tuple[Mapping[str, str], str | bytes]] = {}
        self.missing: dict[str, None] = {}
        """The addresses of the models and shapes that were not found, in order."""
        self.missing_looks: dict[str, bool] = {}
        """Any other address that was not found, and whether it has been reported."""
        self._no_effect: dict[str, bool] = {}

    def source(self, element: Element) -> SdfSource:
        return self._sources.get(element, SdfSource(None, _NEWEST_VERSION))

    def adopt(self, copy: Element, original: Element) -> None:
        """Let the addresses in an edited copy start where the original's do."""
        self._sources |= dict.fromkeys(copy.iter(), self.source(original))

    @property
    def tops(self) -> list[Element]:
        """The <sdf> element of each file that was read."""
        return list(self._tops.values())

    def are_unchanged(self) -> bool:
        """Whether reading anew would find the same. It opens the files again, so a sweep learns that it needs them."""
        try:
            for path, (arguments, text) in self._texts.items():
                # Most files are their own text, and parsing a large one again takes long.
                if path.read_bytes() != text and expanded_text(path, arguments) != text:
                    return False
        except (ConfigError, OSError):
            return False
        return all(self._addresses.find(*search) == found for search, found in self._found.items())

    def read(self, path: Path, arguments: Mapping[str, str] | None = None) -> Element:
        """The <sdf> element of a file, or of a model's folder."""
        if path not in self._tops:
            file = self._model_file(path) if path.is_dir() else path
            try:
                top = self._parsed(file, arguments or {})
            except (ConfigError, OSError) as error:
                raise ConfigError(f"cannot read {file}: {error}") from None
            if top.tag not in ("sdf", "gazebo"):
                raise ConfigError(f"the top element of {file} is <{top.tag}>, but an SDF file's is <sdf>")
            if (version := _version(top)) < (1, 4):
                self.note_no_effect(f"what SDF {top.get('version')} writes otherwise than 1.4")
            self._sources |= dict.fromkeys(top.iter(), SdfSource(file, version))
            self._tops[path] = top
        return self._tops[path]

    def included(self, address: str, directory: Path | None) -> Element | None:
        """The <sdf> element at the address of a model; None, and noted as missing, if there is none."""
        if (path := self.find(address, directory)) and (not path.is_dir() or _is_model_folder(path)):
            return self.read(path)
        fuel = FuelAddress.parse(address)
        name = (fuel.name if fuel else address.removeprefix("model://").strip("/")).lower()
        if name in _BUILT_IN:
            return self._tops.setdefault(name, parse_xml(_BUILT_IN[name]))
        self.missing[address] = None
        return None

    def directory(self, element: Element) -> Path | None:
        path = self.source(element).path
        return path.parent if path else None

    def find(self, address: str, directory: Path | None) -> Path | None:
        if (address, directory) not in self._found:
            self._found[address, directory] = self._addresses.find(address, directory) if address else None
        return self._found[address, directory]

    def find_optional(self, element: Element, address: str | None) -> Path | None:
        address = (element.text or "" if address is None else address).strip()
        path = self.find(address, self.directory(element))
        if path is None and address and address not in self.missing:
            self.missing_looks.setdefault(address, False)
        return path

    def has_shape(self, part: Element) -> bool:
        """Whether the file of a visual's or collision's shape is there, if it has one. If not, it is missing."""
        for uri in part.iterfind("geometry/*/uri"):
            address = (uri.text or "").strip()
            if address not in ("", "__default__") and not self.find(address, self.directory(uri)):
                self.missing[address] = None
                return False
        return True

    def note_no_effect(self, what: str) -> None:
        self._no_effect.setdefault(what, False)

    def check_missing(self, skip_missing: bool) -> None:
        if not self.missing:
            return
        listed = "".join(f"\n  {address}" for address in self.missing)
        on_fuel = [address for address in self.missing if FuelAddress.parse(address)]
        advice = []
        if len(on_fuel) < len(self.missing):
            advice.append(f"We looked in {self._addresses.places()}. Add a folder to world.model_paths (--model-path).")
        if on_fuel:
            cache = fuel_caches()[0]
            advice.append(f"`sensor_sim fetch {self._title}` downloads Fuel's models into Gazebo's cache, {cache}.")
        if not skip_missing:
            advice.append("With `world.skip_missing: true` (`--skip-missing` for `init`) the rest is loaded.")
            raise ConfigError(f"{self._title} names what cannot be found:{listed}\n" + "\n".join(advice))
        _log.warning("%s: these are not found, and are left out:%s\n%s", self._title, listed, "\n".join(advice))

    def report(self) -> None:
        for notes, fault in ((self.missing_looks, "are not found"), (self._no_effect, "have no effect")):
            if new := [note for note, is_reported in notes.items() if not is_reported]:
                _log.warning("%s: these %s: %s", self._title, fault, ", ".join(new))
                notes.update(dict.fromkeys(new, True))

    def _parsed(self, file: Path, arguments: Mapping[str, str]) -> Element:
        self._texts[file] = arguments, expanded_text(file, arguments)
        return parse_xml(self._texts[file][1])

    def _model_file(self, folder: Path) -> Path:
        """Of the files that model.config offers, that of the newest SDF version which we read."""
        config, offered = folder / "model.config", []
        if config.is_file():
            try:
                offered = self._parsed(config, {}).findall("sdf")
            except ConfigError as error:
                _log.warning("%s is passed over: %s", config, error)
        offered.sort(key=lambda each: (_version(each) <= _NEWEST_VERSION, _version(each)), reverse=True)
        names = [*((each.text or "").strip() for each in offered), "model.sdf"]
        if not (files := [folder / name for name in names if os.path.isfile(folder / name)]):
            raise ConfigError(f"{folder} is no model: it has no {' or '.join(dict.fromkeys(names))}")
        return files[0]


def _is_model_folder(folder: Path) -> bool:
    return (folder / "model.config").is_file() or (folder / "model.sdf").is_file()


def _version(element: Element) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", element.get("version", "")))) or _NEWEST_VERSION
