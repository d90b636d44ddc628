"""A whole simulation's state at one instant, in memory or in a file."""

import dataclasses
import json
import os
from typing import Any

import numpy as np
import torch

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.base.whole_file import whole_file
from sensor_sim.compute.spatial import Array
from sensor_sim.pipeline.admission import fixed_difference, live_keys
from sensor_sim.pipeline.manager import Manager
from sensor_sim.pipeline.samples import Capture
from sensor_sim.plugin.layout import on_host
from sensor_sim.world import World

_FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """Made by `Simulation.snapshot`. It can be restored any number of times, into any simulation of the same rig."""

    time_ns: int
    _tree: dict[str, Any] = dataclasses.field(repr=False)
    """JSON, in which `{"$array": n}` stands for one of `_arrays` and `{"$capture": n}` for one of its "captures"."""
    _arrays: list[Array] = dataclasses.field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a NumPy `.npz` archive, which holds no code. If that fails, an older file of the name is kept."""
        index = json.dumps({"format": _FORMAT_VERSION, "time_ns": self.time_ns, "tree": self._tree})
        with whole_file(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, *self._arrays, index=np.array(index))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        try:
            with np.load(path) as archive:
                index = json.loads(archive["index"].item())
                arrays = [archive[f"arr_{number}"] for number in range(len(archive.files) - 1)]
            if index["format"] <= _FORMAT_VERSION:
                return cls(index["time_ns"], index["tree"], arrays)
        except Exception as error:  # zipfile, zlib and NumPy raise all sorts of things on a damaged file
            raise ConfigError(f"{path} is not a readable snapshot: {error}") from None
        raise ConfigError(f"{path} is of format {index['format']}, from a later release of sensor_sim")


def take(world: World, manager: Manager, seed: int) -> Snapshot:
    arrays: list[Array] = []
    captures: dict[Capture, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | torch.Tensor):
            arrays.append(on_host(value))
            return {"$array": len(arrays) - 1}
        if isinstance(value, Capture):
            return {"$capture": captures.setdefault(value, len(captures))}
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    state = {
        "identity": _identity(world, manager, seed),
        "world": world.snapshot(),
        "episodes": manager.episodes.copy(),
        "groups": {group.model.names[0]: group.snapshot() for group in manager.groups.values()},
        "options": {name: _dump(sensor.options) for name, sensor in manager.sensors.items()},
        "sensors": {name: sensor._ledger.snapshot() for name, sensor in manager.sensors.items()},
    }
    tree = plain(state)
    tree["captures"] = [plain(_capture_state(capture)) for capture in captures]
    return Snapshot(world.time_ns, tree, arrays)


def put_back(snapshot: Snapshot, world: World, manager: Manager, seed: int, with_world: bool = True) -> None:
    for key, value in _identity(world, manager, seed).items():
        if (saved := snapshot._tree["identity"].get(key)) != value:
            raise ConfigError(f"the snapshot is of another simulation: its {key} is {saved}, not {value}")
    captures: dict[int, Capture] = {}

    def live(value: Any, name: str = "") -> Any:
        """`name` is the sensor whose captures these are."""
        if isinstance(value, list):
            return [live(item, name) for item in value]
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return snapshot._arrays[value["$array"]]
        if (number := value.get("$capture")) is not None:
            if number not in captures:
                captures[number] = _capture_from(live(snapshot._tree["captures"][number]), manager, name)
            return captures[number]
        return {key: live(item, name) for key, item in value.items()}

    tree = snapshot._tree
    options = {name: validate(type(sensor.options), tree["options"][name]) for name, sensor in manager.sensors.items()}
    for name, sensor in manager.sensors.items():
        free_keys = {"type", "preset", *live_keys(sensor.options)}
        if differing := fixed_difference(sensor.options, options[name], free_keys):
            raise ConfigError(f"the snapshot is of another simulation: its sensors.{name}.{differing} differs")
    saved_world = live(tree["world"])
    if world.actuation.layout(saved_world["actuation"]) != world.actuation.layout():
        raise ConfigError("the snapshot is of another simulation: its world.script, drives, rigs or joints differ")
    manager.episodes[:] = live(tree["episodes"])
    if with_world:
        world.restore(saved_world)
    manager.set_options(options)
    manager.restart_models(np.arange(world.n_envs))
    for group in manager.groups.values():
        group.restore(live(tree["groups"][group.model.names[0]], group.model.names[0]))
    for name, sensor in manager.sensors.items():
        sensor._ledger.restore(live(tree["sensors"][name], name))
    manager.requeue()


def _dump(options: Any) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude_unset=True)


def _identity(world: World, manager: Manager, seed: int) -> dict[str, Any]:
    """What must be equal for a snapshot to fit."""
    identity = {
        "seed": seed,
        "number of environments": world.n_envs,
        "start and step in ns": [world.start_ns, world.step_ns],
        "number of substeps": world.options.substeps,
        "list of links": world.names.links,
        "size of state": world.physics.state().shape[1],
        "list of sensors": list(manager.sensors),
    }
    for name, sensor in manager.sensors.items():
        kind = sensor._group.kind
        timing = [sensor.rate, kind.schedule.first_ns, kind.span_ns, sensor.options.history]
        identity[f"sensor {name}"] = [kind.model_type.type_name, sensor.options.link, *timing, kind.returned.nbytes]
    return identity


def _capture_state(capture: Capture) -> dict[str, Any]:
    capture.wait()
    truth, measured = getattr(capture, "truth", {}), getattr(capture, "measured", {})  # a skipped one has neither
    return {
        "times": [capture.index, capture.time_ns, capture.span_ns],
        "mounts": capture.mounts,
        "options": [_dump(options) for options in capture.options],
        "truth": None if truth is measured else truth,
        "measured": measured,
    }


def _capture_from(saved: dict[str, Any], manager: Manager, name: str) -> Capture:
    sensor = manager.sensors[name]
    options = [validate(type(sensor.options), values) for values in saved["options"]]
    index, time_ns, span_ns = saved["times"]
    capture = Capture(sensor._group.kind.returned, options, index, time_ns, span_ns, saved["mounts"])
    capture.measured = capture.layout.placed(saved["measured"])
    capture.truth = capture.layout.placed(saved["truth"] or {}) or capture.measured
    return capture
