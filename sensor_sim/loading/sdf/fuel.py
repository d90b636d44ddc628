"""Filling Gazebo's cache with the models that an SDF file takes from Fuel. Only `sensor_sim fetch` does this."""

import http.client
import re
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO
from urllib.parse import quote
from xml.sax.saxutils import escape

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.sdf.addresses import FuelAddress, cached_versions, fuel_caches
from sensor_sim.loading.sdf.files import SdfFiles
from sensor_sim.loading.sdf.reading import resolve

_TIMEOUT = 60.0  # s without an answer
_MOST_BYTES = 4 << 30  # of one model, packed or unpacked
_LONGEST_LINK = 8192
_OWN_FILE = re.compile(rb"model://[^/<]+/(?=[^<\s])")
_FAILURES = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, http.client.HTTPException)


def fetch_models(file: Path, model_paths: Sequence[Path], tell: Callable[[str], None]) -> list[str]:
    """Download what the file needs from Fuel, and what that needs in turn. Returns what is still missing, and why."""
    outcomes: dict[FuelAddress, str] = {}
    while True:
        files = SdfFiles(str(file), model_paths, file.parent)
        resolve(files.read(file), files)
        missing = {address: _model_of(address) for address in (*files.missing, *_absent_textures(files))}
        wanted = [model for model in dict.fromkeys(missing.values()) if model and model not in outcomes]
        if not wanted:
            return [f"{address}: {outcomes[model] if model else 'not on Fuel'}" for address, model in missing.items()]
        for model in wanted:
            outcomes[model] = "the model on Fuel has no such file"
            if not any(cached_versions(model)):
                try:
                    tell(f"Fetched {model.owner}/{model.name} into {_download(model)}")
                except _FAILURES as error:
                    outcomes[model] = str(error)


def _model_of(address: str) -> FuelAddress | None:
    fuel = FuelAddress.parse(address)
    return fuel._replace(file="") if fuel else None


def _absent_textures(files: SdfFiles) -> Iterator[str]:
    """The Fuel addresses within materials, which a world loads without."""
    for top in files.tops:
        for element in (*top.iterfind(".//material//*"), *top.iterfind(".//heightmap/texture/*")):
            if FuelAddress.parse(address := (element.text or "").strip()) and not files.find(address, None):
                yield address


def _download(model: FuelAddress) -> Path:
    """The model appears in the cache whole or not at all."""
    route = quote(f"{model.api_version}/{model.owner}/{model.kind}/{model.name}/{model.version}/{model.name}.zip")
    (cache := fuel_caches()[0]).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial_", dir=cache) as scratch, tempfile.TemporaryFile() as archive:
        version = _receive(f"{model.scheme}://{model.host}/{route}?link=true", archive)
        with zipfile.ZipFile(archive) as packed:
            if sum(member.file_size for member in packed.infolist()) > _MOST_BYTES:
                raise ConfigError(f"it unpacks to more than {_MOST_BYTES >> 30} GB")
            packed.extractall(unpacked := Path(scratch, "model"))
        number = model.version if model.version != "tip" else version if version.isdecimal() else "1"
        _address_own_files(unpacked, model._replace(version=number))
        (folder := model.folder(cache)).mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(unpacked, folder / number))


def _address_own_files(folder: Path, model: FuelAddress) -> None:
    """Gazebo puts Fuel addresses in place of `model://` when it fills its cache, and finds the meshes only by those."""
    start = f"{model.scheme}://{model.host}/{model.api_version}/{model.owner}/{model.kind}/{model.name}/{model.version}"
    for file in folder.glob("*.sdf"):
        file.write_bytes(_OWN_FILE.sub(lambda _: escape(f"{start}/files/").encode(), file.read_bytes()))


def _receive(address: str, archive: IO[bytes], is_link: bool = False) -> str:
    """Returns the version that the server names. It answers with the archive, or with a link to it as plain text."""
    with urllib.request.urlopen(address, timeout=_TIMEOUT) as response:
        if response.headers.get("Content-Type", "").startswith("text/plain"):
            link = response.read(_LONGEST_LINK).decode().strip()
            if is_link or not link.startswith(("http://", "https://")):
                raise ConfigError(f"the server answers with text, not with a model: {link[:80]!r}")
            _receive(link, archive, is_link=True)
        else:
            while chunk := response.read(1 << 20):
                if archive.write(chunk) and archive.tell() > _MOST_BYTES:
                    raise ConfigError(f"it is larger than {_MOST_BYTES >> 30} GB")
        return str(response.headers.get("X-Ign-Resource-Version", "")).strip()
