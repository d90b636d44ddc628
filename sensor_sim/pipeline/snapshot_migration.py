"""Reading snapshots of format 1, whose lists say what an item is only by its place.

The names below are those of format 2, and must not follow the code if that changes.
"""

import logging
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.gazebo.drives import has_differential_plugin
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.model.blueprint import JointKind
from sensor_sim.pipeline.snapshot_fused_links import fused_links, with_fused_links
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_SENSOR_IDENTITY = "type link rate first_capture_ns span_ns history sample_bytes"
_CONTACTS = "count geoms bodies position normal force torque distance friction"
_STATE = "time qpos qvel act history qacc_warmstart ctrl qfrc_applied xfrc_applied eq_active mocap_pos mocap_quat"
_STATE += " userdata plugin_state plastic"

CORRECTED_PRESETS = ("digit", "gelsight_mini")
"""Their figures have changed since format 1 in ways that a running sensor cannot take on."""

_CORRECTED_BEAMS = ("elevation_deg", "azimuth_offsets_deg", "vertical_offsets", "beam_origin_offset", "max_range")
_CORRECTED_MESSAGES = ("stamp", "organized", "scan_intensities")
_GIVEN_SINCE = frozenset({"texel_intensity", "no_echo"})  # Each LiDAR preset has since given one of these.


def former_figures(present: SensorOptions, saved: SensorOptions) -> tuple[str, ...]:
    """The keys in which a LiDAR goes on as in the snapshot, if that has its preset's figures of format 1.

    A snapshot of format 2 has them too, if its run began with one of format 1.
    """
    is_former = present.preset and _GIVEN_SINCE & present.model_fields_set and not _GIVEN_SINCE & saved.model_fields_set
    return (*_CORRECTED_BEAMS, *_CORRECTED_MESSAGES, *_GIVEN_SINCE) if is_former else ()


def from_format_1(old: dict[str, Any], world: World, groups: list[list[str]]) -> dict[str, Any]:
    """The tree in format 2.

    Format 1 names neither robots, nor the parts of MuJoCo's state, nor a group's members. So it is read beside the
    `world` and the `groups` into which it is to be restored.
    """
    identity = old["identity"]
    start_ns, step_ns = identity["start and step in ns"]
    sensors = {name: _sensor(old, name) for name in identity["list of sensors"]}
    fused = fused_links(identity["list of links"], world)
    return {
        "identity": {
            "seed": identity["seed"],
            "n_envs": identity["number of environments"],
            "start_ns": start_ns,
            "step_ns": step_ns,
            "substeps": identity["number of substeps"],
            "links": world.names.links if len(fused) else identity["list of links"],
        },
        "world": _world(old["world"], world, fused),
        "episodes": old["episodes"],
        "groups": [_group(group, _members(first, old, sensors, groups)) for first, group in old["groups"].items()],
        "sensors": sensors,
        "captures": [_named("index time_ns span_ns", each["times"]) | each for each in old["captures"]],
    }


def _named(names: str, values: Any) -> dict[str, Any]:
    return dict(zip(names.split(), values, strict=True))


def _sensor(old: dict[str, Any], name: str) -> dict[str, Any]:
    ledger = old["sensors"][name]
    last_available_ns, delivered_everywhere, on_demand_count = ledger["progress"]
    counts = _named("delivered dropped discarded skipped", ledger["tally"])
    return {
        "identity": _named(_SENSOR_IDENTITY, old["identity"][f"sensor {name}"]),
        "options": old["options"][name],
        "pending": [_named("capture available_ns dropped discarded is_skipped", each) for each in ledger["pending"]],
        **{key: [_named("capture available_ns lost", each) for each in ledger[key]] for key in ("delivered", "truth")},
        "counts": counts | {"delivered": counts["delivered"] + delivered_everywhere},
        "last_available_ns": last_available_ns,
        "on_demand_count": on_demand_count,
    }


def _members(first: str, old: dict[str, Any], sensors: dict[str, Any], groups: list[list[str]]) -> list[str]:
    """A group is saved under its first sensor's name. Its others are alike, and are not another saved group's."""

    def likeness(name: str) -> list[Any]:
        return [value for key, value in sensors[name]["identity"].items() if key not in ("link", "history")]

    elsewhere = {name for names in groups if names[0] != first and names[0] in old["groups"] for name in names}
    others = (name for name in sensors if name not in old["groups"] and name not in elsewhere)
    return [first, *(name for name in others if likeness(name) == likeness(first))]


def _group(old: dict[str, Any], members: list[str]) -> dict[str, Any]:
    memory = {name: _named("values initial", pair) for name, pair in old["memory"].items()}
    progress = _named("next_index last_capture_ns is_stale state_changes", old["progress"])
    return progress | {"sensors": members, "memory": memory, "fresh_capture": old["fresh"]}


def _world(old: dict[str, Any], world: World, fused: Ids) -> dict[str, Any]:
    present, forces, joints = world.snapshot(), old["forces"], world.blueprint.joints
    gainers = [plan for plan in world.loaded.plans if _has_gained_drive(plan)]
    # Wheels have since gained hinges for their rollers, which have no name, and a base that has gained a drive floats.
    # These joints start at rest, where a run starts them.
    rollers = np.setdiff1d(np.flatnonzero(joints.kind == JointKind.HINGE), list(world.names.joints.values()))
    freed = [joint for plan in gainers for joint in _freed_joints(plan, world)]
    is_new = np.isin(np.arange(len(joints.kind)), [*rollers, *freed])
    places = np.flatnonzero(is_new.repeat(np.diff(joints.position_column, append=joints.position_count)))
    freedoms = np.flatnonzero(is_new.repeat(np.diff(joints.velocity_column, append=joints.velocity_count)))
    added = dict.fromkeys(("qvel", "qacc_warmstart", "qfrc_applied", "efforts"), freedoms) | {"qpos": places}
    added["xfrc_applied"] = (6 * fused[:, None] + np.arange(6)).ravel()
    then = {name: np.delete(part, added.get(name, []), axis=-1) for name, part in present["physics"].items()}
    physics = _with_zeros(_physics(old["state"], then), added)
    motion = _with_zeros(_motion(old["motion"], old["steps"], then), added)
    forces = forces and _with_zeros(forces, added) | {"contacts": _named(_CONTACTS, forces["contacts"])}
    if len(fused):
        motion, forces = with_fused_links(motion, forces, fused, world)
    for joint in freed:
        _stand_up(joint, world, physics, motion)
    control = _control(old["actuation"], present["control"], [plan.name for plan in gainers])
    control["servos"]["goals"] = _with_idle_wheels_freed(control["servos"]["goals"], gainers, world)
    return {
        **{key: old[key] for key in ("steps", "reset_ns", "jump_ns")},
        "physics": physics,
        "control": control,
        "motion": motion,
        "forces": forces,
    }


def _has_gained_drive(plan: RobotPlan) -> bool:
    """That release left out all drives but the parameter file's and those of Gazebo's differential plug-ins."""
    return bool(plan.drive and plan.urdf is not None and not (plan.options.drive or has_differential_plugin(plan.urdf)))


def _freed_joints(plan: RobotPlan, world: World) -> list[int]:
    """The free joints that a robot has only because it has a drive."""
    if plan.options.base or plan.urdf is None:
        return []
    joints, bodies = world.blueprint.joints, world.entities[plan.name].bodies
    own = {plan.frame_prefix + each.attrib["link"] for each in plan.urdf.iterfind("joint[@type='floating']/child")}
    free = np.flatnonzero((joints.kind == JointKind.FREE) & np.isin(joints.body, bodies))
    return [joint for joint in free.tolist() if world.names.links[joints.body[joint]] not in own]


def _stand_up(joint: int, world: World, physics: dict[str, Array], motion: dict[str, Array]) -> None:
    """A fixed base may have had its wheels in the floor, from where a floating one would be thrown into the air."""
    joints, bodies = world.blueprint.joints, world.blueprint.bodies
    root, column = joints.body[joint], joints.position_column[joint]
    if motion["bodies"].shape[3] != len(bodies.parent):
        raise ConfigError("the snapshot is of another simulation: its list of links differs")
    for part in (physics, motion):
        part["qpos"][..., column : column + 7] = bodies.pose[root, [0, 1, 2, 6, 3, 4, 5]]
    tree = [root]
    for body, parent in enumerate(bodies.parent.tolist()):
        tree += [body] * (parent in tree)
    rise = bodies.pose[root, 2] - motion["bodies"][-1, 0, 0, root, 2]
    motion["bodies"][..., tree, 2] += rise
    _log.warning(
        "the snapshot is of an earlier release, in which %r was fixed. It now has a drive, and so it floats, from rest"
        " and %.3f m higher: give its robot `base: fixed` to keep it as it was",
        world.names.links[root],
        rise,
    )


def _with_idle_wheels_freed(goals: Array, gainers: list[RobotPlan], world: World) -> Array:
    """A steered drive lets the wheels that it does not drive roll freely. That release held them, like any joint."""
    joints = {
        name for plan in gainers if plan.drive and plan.drive.steering for name in world.entities[plan.name].joints
    }
    passive = {name for name, servo in world.loaded.servos.items() if servo.passive}
    is_idle = np.isin(world.actuation.channels, list(joints & passive))
    if len(is_idle) != goals.shape[1]:
        return goals  # The world will refuse them.
    is_held = np.isfinite(goals[..., 0]) & np.isnan(goals[..., 1])
    return np.where((is_idle & is_held)[..., None], (np.nan, np.nan, 0.0), goals)


def _with_zeros(parts: dict[str, Any], added: dict[str, Array]) -> dict[str, Any]:
    """`added` has the columns that each part is to gain."""
    before = {name: added[name] - np.arange(len(added[name])) for name in added.keys() & parts.keys()}
    return parts | {name: np.insert(parts[name], columns, 0.0, axis=-1) for name, columns in before.items()}


def _physics(state: Array, present: dict[str, Array]) -> dict[str, Array]:
    """A URDF has since gained equalities that close its loops. None is ever switched off, so today's flags serve."""
    sizes = {name: present[name].shape[1] for name in _STATE.split()}
    sizes["eq_active"] += state.shape[1] - sum(sizes.values())
    if sizes["eq_active"] < 0:
        raise ConfigError("the snapshot is of another simulation: its joints or actuators differ")
    parts = _named(_STATE, np.split(state, np.cumsum(list(sizes.values()))[:-1], axis=1))
    return parts | {"eq_active": present["eq_active"]}


def _control(old: list[Any], present: dict[str, Any], gainers: list[str]) -> dict[str, Any]:
    """The order is the servos, the script if there is one, the joint trajectories, the drives and the rigs."""
    (goals, memory, is_limp), *rest = old
    has_script = len(rest[0]) == 2 and isinstance(rest[0][0], np.ndarray)
    trajectories, *rest = rest[has_script:]
    drives = [_named("is_engaged deadline_ns wanted ramped", each) for each in rest if isinstance(each, list)]
    rigs = [{"start_ns": each} for each in rest if not isinstance(each, list)]
    for index, (robot, drive) in enumerate(present["drives"].items()):
        if robot in gainers:
            drives.insert(index, drive | {"is_engaged": np.zeros_like(drive["is_engaged"])})
    if (len(drives), len(rigs)) != (len(present["drives"]), len(present["rigs"])):
        raise ConfigError("the snapshot is of another simulation: its drives or rigs differ")
    return {
        "servos": {"goals": goals, "set_points": memory[..., 0], "last_velocities": memory[..., 1], "is_limp": is_limp},
        "script": _named("is_scripted start_ns", old[1]) if has_script else None,
        "trajectories": [_named("env channels start_ns knots coefficients", each) for each in trajectories],
        "drives": dict(zip(present["drives"], drives, strict=True)),
        "rigs": dict(zip(present["rigs"], rigs, strict=True)),
    }


def _motion(old: dict[str, Array], steps: int, physics: dict[str, Array]) -> dict[str, Array]:
    """Format 1 has the ring as it lay in memory, with a spare row for the step after the last."""
    rows = np.arange(steps + 2 - len(old["bodies"]), steps + 1) % len(old["bodies"])
    ends = np.cumsum([physics["qpos"].shape[1], physics["qvel"].shape[1]])
    coordinates = np.split(old["coordinates"][rows], ends, axis=-1)
    return {"bodies": old["bodies"][rows]} | _named("qpos qvel flex_vertices", coordinates)
