"""The part of a sweep that runs on a cluster's machine, which has none of the user's files."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sensor_sim import __version__
from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.options import TextOfFile
from sensor_sim.config.names import flatten
from sensor_sim.config.schema import config_from_parameters
from sensor_sim.model.entities import Entity
from sensor_sim.recording import recorder
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Stream
from sensor_sim.sweep.plan import Plan

CHUNK_BYTES = 16 << 20


class _MirroredStream(Stream):
    """The stream of a simulation whose files are copies below the folder `mirror`. Its messages name the originals."""

    def __init__(self, simulation: Simulation, duration: float, mirror: str) -> None:
        self._mirror = mirror
        super().__init__(simulation, duration)

    def robot_description(self, robot: Entity) -> str:
        return super().robot_description(robot).replace(self._mirror, "")

    def describe_draws(self) -> str:
        return super().describe_draws().replace(self._mirror, "")

    def parameters(self) -> dict[str, Any]:
        return json.loads(json.dumps(super().parameters(), ensure_ascii=False).replace(self._mirror, ""))


class Worker:
    """Mirrors the plan's files below a folder of its own, so that every relative path still leads where it did."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="sensor_sim_sweep_"))
        self._mirror, self._bags = str(self._folder / "files"), self._folder / "bags"

    def prepare(self, plan: Plan) -> None:
        if plan.version != __version__:
            raise SimulationError(f"it has sensor_sim {__version__}, not {plan.version}")
        self._plan = plan
        for path, content in plan.files.items():
            (copy := Path(self._mirror + path)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        prefixes = plan.package_prefixes.split(os.pathsep)
        os.environ["AMENT_PREFIX_PATH"] = os.pathsep.join(self._mirror + prefix for prefix in prefixes)
        for name, folders in plan.model_folders.items():
            os.environ[name] = os.pathsep.join(f"{self._mirror}{folder}" for folder in folders)

    def record(self, name: str) -> dict[str, int] | str:
        """The sizes of the bag's files, by name; or why the run failed."""
        shutil.rmtree(self._bags, ignore_errors=True)
        given = self._plan.parameters | flatten(self._plan.runs[name])
        parameters = {key: self._mirrored(value) for key, value in given.items()}
        parameters["base_directory"] = self._mirror + given["base_directory"]
        os.makedirs(parameters["base_directory"], exist_ok=True)
        if folders := self._plan.model_paths.get(name):
            parameters["world.model_paths"] = [self._mirror + folder for folder in folders]
            for folder in parameters["world.model_paths"]:
                os.makedirs(folder, exist_ok=True)
        try:
            with Simulation(config_from_parameters(parameters)) as simulation:
                recorder.record(_MirroredStream(simulation, self._plan.duration, self._mirror), self._bags / name)
        except (ConfigError, SimulationError) as error:
            return str(error).replace(self._mirror, "")
        return {path.name: path.stat().st_size for path in (self._bags / name).iterdir()}

    def _mirrored(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._mirrored, value))
        if not isinstance(value, str):
            return value
        path = unquote(value.removeprefix("file://")) if value.startswith("file://") else value
        path = self._plan.home + path[1:] if path.startswith("~/") else path
        if os.path.normpath(path) in self._plan.files:
            return self._mirror + path
        if isinstance(value, TextOfFile):
            os.makedirs(folder := self._mirror + str(value.folder), exist_ok=True)
            return TextOfFile.at(value, Path(folder))
        return value

    def read(self, name: str, file_name: str, offset: int) -> bytes:
        with (self._bags / name / file_name).open("rb") as file:
            file.seek(offset)
            return file.read(CHUNK_BYTES)

    def clean_up(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
