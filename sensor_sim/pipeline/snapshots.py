"""A whole simulation's state at one instant, in memory or in a file. docs/formats.md describes the file."""

import dataclasses
import functools
import json
import logging
import os
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.base.whole_file import whole_file
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import is_tensor
from sensor_sim.pipeline.admission import fixed_difference, live_keys
from sensor_sim.pipeline.group import Capture, EnvOptions, Group
from sensor_sim.pipeline.manager import Manager
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.pipeline.snapshot_migration import CORRECTED_PRESETS, former_figures, from_format_1
from sensor_sim.plugin.layout import on_host
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_FORMAT = 2
_IN_WORDS = {"n_envs": "number of environments", "substeps": "number of substeps", "links": "list of links"}

Tree = dict[str, Any]
"""JSON, in which `{"$array": n}` stands for one of a snapshot's arrays and `{"$capture": n}` for one of "captures"."""


@dataclasses.dataclass(frozen=True)
class Snapshot:
    """Made by `Simulation.snapshot`. It can be restored any number of times, into any simulation like that one."""

    time_ns: int
    """When it was taken."""
    format: int = dataclasses.field(repr=False)
    tree: Tree = dataclasses.field(repr=False)
    arrays: list[Array] = dataclasses.field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` archive, which holds no code. If that fails, an older file of the name is kept."""
        index = json.dumps({"format": self.format, "time_ns": self.time_ns, "tree": self.tree})
        with whole_file(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, *self.arrays, index=np.array(index))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """Read a file that this or any earlier release saved."""
        try:
            with np.load(path) as archive:
                index = json.loads(archive["index"].item())
                arrays = [archive[f"arr_{number}"] for number in range(len(archive.files) - 1)]
            if index["format"] <= _FORMAT:
                return cls(index["time_ns"], index["format"], index["tree"], arrays)
        except Exception as error:  # zipfile, zlib and NumPy raise all sorts of things on a damaged file
            raise ConfigError(f"{path} is not a readable snapshot: {error}") from None
        raise ConfigError(f"{path} is of format {index['format']}, from a later release of sensor_sim")


def take(world: World, manager: Manager, spawning: Tree | None = None) -> Snapshot:
    """`spawning` says how the entities differ from the parameter file's, if they do."""
    arrays: list[Array] = []
    captures: dict[Capture, int] = {}
    dumps: dict[int, dict[str, Any]] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) or is_tensor(value):
            arrays.append(on_host(value))
            return {"$array": len(arrays) - 1}
        if isinstance(value, Capture):
            return {"$capture": captures.setdefault(value, len(captures))}
        if isinstance(value, SensorOptions):
            if id(value) not in dumps:
                dumps[id(value)] = value.model_dump(mode="json", exclude_unset=True)
            return dumps[id(value)]
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    state = {
        "identity": _identity(world, manager),
        "spawning": spawning,
        "world": world.snapshot(),
        "episodes": manager.episodes.copy(),
        "variety": manager.variety.snapshot(),
        "faults": manager.timeline.snapshot(),
        "groups": [group.snapshot() for group in manager.groups.values()],
        "sensors": {
            name: {"identity": _sensor_identity(sensor), "options": sensor.options, **sensor.delivery.snapshot()}
            for name, sensor in manager.sensors.items()
        },
    }
    tree = plain(state)
    tree["captures"] = [plain(_capture_state(capture)) for capture in captures]
    return Snapshot(world.time_ns, _FORMAT, tree, arrays)


def spawning_of(snapshot: Snapshot) -> Tree | None:
    return None if snapshot.format == 1 else _with_arrays(snapshot.tree.get("spawning"), snapshot.arrays)


def put_back(snapshot: Snapshot, world: World, manager: Manager, with_world: bool = True) -> None:
    """Restore all of the snapshot or, if it does not fit, none."""
    tree = _with_arrays(snapshot.tree, snapshot.arrays)
    if is_old := snapshot.format == 1:
        tree = from_format_1(tree, world, [group.model.names for group in manager.groups.values()])
    _refuse_difference(_difference(tree["identity"], _identity(world, manager)))
    _refuse_difference(world.misfit(tree["world"]))
    if tree.get("variety", {}).get("randomize", {}) != manager.variety.settings():
        _refuse_difference("randomize section differs")
    if missing := tree["sensors"].keys() - manager.sensors.keys():
        _refuse_difference(f"list of sensors has {min(missing)!r} too")
    saved_groups = {tuple(saved["sensors"]): saved for saved in tree["groups"]}
    options: dict[str, SensorOptions] = {}
    restored: dict[Group, Tree] = {}
    for group in manager.groups.values():
        members = [manager.sensors[name] for name in group.model.names]
        # The release that wrote format 1 read a URDF's sensors otherwise, and left some of them out.
        # A sensor that shared its group with one of those is affected too.
        company = {*group.model.names}.union(*(names for names in saved_groups if {*names} & {*group.model.names}))
        neighbours = (manager.sensors[name].options for name in company)
        may_differ = is_old and any(
            world.has_urdf(each.link) or each.preset in CORRECTED_PRESETS for each in neighbours
        )
        if misfit := _layout_misfit(members, tree["sensors"], tuple(group.model.names) in saved_groups):
            _refuse_difference(misfit, may_differ, f"{', '.join(group.model.names)} will start afresh")
            continue
        restored[group] = saved_groups[tuple(group.model.names)]
        for sensor in members:
            saved = validate(type(sensor.options), tree["sensors"][sensor.name]["options"])
            free = {"type", "preset", *former_figures(sensor.options, saved), *live_keys(saved)}
            if key := fixed_difference(sensor.options, saved, free):
                _refuse_difference(f"sensors.{sensor.name}.{key} differs", may_differ, "today's settings stay")
            else:
                options[sensor.name] = saved
    states = {group: _with_captures(saved, tree, group) for group, saved in restored.items()}

    manager.episodes[:] = tree["episodes"]
    manager.variety.restore(tree.get("variety", {}))
    if with_world:
        world.restore(tree["world"])
    manager.set_options(options)
    manager.variety.follow()
    manager.restart_models(np.arange(world.n_envs))
    for group in manager.groups.values():
        group_state, sensor_states = states.get(group, (None, {}))
        group.restore(group_state)
        for name in group.model.names:
            manager.sensors[name].delivery.restore(sensor_states.get(name))
    manager.timeline.restore(tree.get("faults", ()), world)
    manager.requeue()


def _identity(world: World, manager: Manager) -> dict[str, Any]:
    """What must be equal for a snapshot to fit."""
    return {
        "seed": manager.seed,
        "n_envs": world.n_envs,
        "start_ns": world.start_ns,
        "step_ns": world.step_ns,
        "substeps": world.options.substeps,
        "links": world.names.links,
    }


def _sensor_identity(sensor: Sensor) -> dict[str, Any]:
    return {
        "type": sensor.model_type.type_name,
        "link": sensor.options.link,
        "rate": sensor.rate,
        "first_capture_ns": sensor.schedule.first_ns,
        "span_ns": sensor.span_ns,
        "history": sensor.options.history,
        "sample_bytes": sensor.layout.nbytes,
    }


def _difference(saved: dict[str, Any], present: dict[str, Any], prefix: str = "") -> str | None:
    for key, value in present.items():
        if saved[key] != value:
            return f"{prefix}{_IN_WORDS.get(key, key)} is {saved[key]}, not {value}"
    return None


def _layout_misfit(members: list[Sensor], saved: Tree, is_saved_group: bool) -> str | None:
    for sensor in members:
        if sensor.name not in saved:
            return f"list of sensors lacks {sensor.name!r}"
        if found := _difference(saved[sensor.name]["identity"], _sensor_identity(sensor), f"sensors.{sensor.name}."):
            return found
        if sensor.options.preset in CORRECTED_PRESETS:  # One that has been turned upright has as many bytes as before.
            former = validate(type(sensor.options), saved[sensor.name]["options"])
            if sensor.model_type.shape(former) != sensor.model_type.shape(sensor.options):
                return f"sensors.{sensor.name} has another shape"
    return None if is_saved_group else f"list of sensors has {members[0].name!r} in another order or company"


def _refuse_difference(difference: str | None, is_tolerated: bool = False, consequence: str = "") -> None:
    if difference and is_tolerated:
        _log.warning("the snapshot is of an earlier release, and its %s: %s", difference, consequence)
    elif difference:
        raise ConfigError(f"the snapshot is of another simulation: its {difference}")


def _with_arrays(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    return {key: _with_arrays(item, arrays) for key, item in value.items()}


def _with_captures(saved_group: Tree, tree: Tree, group: Group) -> tuple[Tree, Tree]:
    """The states of a group and of its sensors, with the captures that they share."""

    @functools.cache
    def options(text: str) -> SensorOptions:
        return validate(type(group.model.options[0]), json.loads(text))

    @functools.cache
    def capture(number: int) -> Capture:
        saved, layout = tree["captures"][number], group.layout
        own_options = [options(json.dumps(values)) for values in saved["options"]]
        if by_env := saved.get("options_by_env"):
            own_options = EnvOptions(own_options, [[options(json.dumps(each)) for each in row] for row in by_env])
        made = Capture(layout, own_options, saved["index"], saved["time_ns"], saved["span_ns"], saved["mounts"])
        made.measured = layout.placed(saved["measured"])
        made.truth = layout.placed(saved["truth"] or {}) or made.measured
        made.extras = saved.get("extras", {})
        return made

    def live(value: Any) -> Any:
        if isinstance(value, list):
            return [live(item) for item in value]
        if not isinstance(value, dict):
            return value
        return capture(value["$capture"]) if "$capture" in value else {key: live(item) for key, item in value.items()}

    return live(saved_group), {name: live(tree["sensors"][name]) for name in group.model.names}


def _capture_state(capture: Capture) -> dict[str, Any]:
    capture.wait()
    truth, measured = getattr(capture, "truth", {}), getattr(capture, "measured", {})  # a skipped one has neither
    return {
        "index": capture.index,
        "time_ns": capture.time_ns,
        "span_ns": capture.span_ns,
        "mounts": capture.mounts,
        "options": capture.options,
        "options_by_env": getattr(capture.options, "by_env", None),
        "truth": None if truth is measured else truth,
        "measured": measured,
        "extras": capture.extras,
    }
