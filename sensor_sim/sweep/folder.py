"""A sweep's output: its whole bags, their index, and what it takes to resume."""

import csv
import fcntl
import json
import shutil
import time
from pathlib import Path
from typing import Self

from sensor_sim.base.errors import ConfigError
from sensor_sim.sweep.plan import Plan, is_package_metadata

_FORMAT_VERSION = 1
_INDEX_PERIOD = 1.0  # The index is rewritten at most this often [s]. After every run, that would take quadratic time.


class Folder:
    """A bag arrives in `.partial/`, and is moved into place in one step, so a bag that is there is whole."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path, self._plan = path, plan
        self.failures: dict[str, str] = {}
        self._partial, self._indexed_at = path / ".partial", 0.0
        try:
            self._claim({"format": _FORMAT_VERSION} | plan.identity())
        except OSError as error:
            raise ConfigError(f"cannot use {path} for the sweep: {error}") from None
        shutil.rmtree(self._partial, ignore_errors=True)
        self._write_index()

    def _claim(self, identity: dict[str, object]) -> None:
        manifest = self.path / "sweep.json"
        self.path.mkdir(parents=True, exist_ok=True)
        if not manifest.exists() and any(self.path.iterdir()):
            raise ConfigError(f"{self.path} holds other files, and nothing is overwritten: choose a new folder")
        self._manifest = manifest.open("a+", encoding="utf-8")
        try:
            fcntl.flock(self._manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"another sweep is writing to {self.path}") from None
        if not self._manifest.tell():
            print(json.dumps(identity, indent=1), file=self._manifest, flush=True)
        try:
            saved = dict(json.loads(manifest.read_text(encoding="utf-8")))
            # A sweep that was begun beside a sourced ROS may list that ROS's metadata.
            files = dict(saved.get("model files", {}))
            saved["model files"] = {path: digest for path, digest in files.items() if not is_package_metadata(path)}
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{manifest} is damaged: {error}") from None
        if changed := [key for key, value in identity.items() if saved.get(key) != value]:
            raise ConfigError(f"{self.path} holds another sweep, which differs in its {' and '.join(changed)}")

    def missing(self) -> list[str]:
        return [name for name in self._plan.runs if not (self.path / name).exists()]

    def begin(self, name: str) -> Path:
        """An empty folder to fill."""
        shutil.rmtree(self._partial / name, ignore_errors=True)
        (self._partial / name).mkdir(parents=True)
        return self._partial / name

    def finish(self, name: str, failure: str | None) -> None:
        if failure is None:
            (self._partial / name).rename(self.path / name)
        else:
            self.failures[name] = failure
        if time.monotonic() - self._indexed_at > _INDEX_PERIOD:
            self._write_index()

    def _write_index(self) -> None:
        missing, draft = set(self.missing()), self.path / ".index.csv"
        with draft.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["bag", *next(iter(self._plan.runs.values())), "status", "error"])
            for name, values in self._plan.runs.items():
                status = "failed" if name in self.failures else "pending" if name in missing else "done"
                cells = [value if isinstance(value, str) else json.dumps(value) for value in values.values()]
                table.writerow([name, *cells, status, self.failures.get(name, "")])
        draft.replace(self.path / "index.csv")
        self._indexed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._manifest:
            shutil.rmtree(self._partial, ignore_errors=True)
            self._write_index()
