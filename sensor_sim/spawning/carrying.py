"""Carrying a run's state from one world into another, for the entities that both have."""

from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.model.correspondence import STATE_KINDS, Correspondence
from sensor_sim.physics.motion import DEPARTED
from sensor_sim.world import World

_PHYSICS_KINDS = STATE_KINDS | {
    "qacc_warmstart": "dof",
    "qfrc_applied": "dof",
    "xfrc_applied": "body",
    "eq_active": "eq",
    "mocap_pos": "mocap",
    "mocap_quat": "mocap",
}
_MOTION_KINDS = {"bodies": "body", "qpos": "qpos", "qvel": "dof", "flex_vertices": "flexvert"}
_MOTION_AXIS = 3  # It follows the boundaries, their two sides and the environments.

Saved = dict[str, Any]


def carry_state(source: World, target: World, match: Correspondence) -> None:
    """Bring the target to the source's time. What only the target has stays as it is, and is taken to have stood so."""
    target.motion.keep(source.motion.kept_ns, target.steps)
    if source.forces:
        target.track_forces(source.forces.tracks_wrenches)
    old, new = source.snapshot(), target.snapshot()
    channels = match.matching(source.actuation.channels, target.actuation.channels, "jnt", "actuator")
    carried = {
        "physics": _physics(old["physics"], new["physics"], match),
        "control": _control(old["control"], new["control"], channels, match),
        "motion": _motion(old["motion"], new["motion"], source.steps - target.steps, match),
        "forces": old["forces"] and _forces(old["forces"], new["forces"], match),
    }
    target.restore(old | carried)


def _physics(old: Saved, new: Saved, match: Correspondence) -> Saved:
    for name, values in old.items():
        if name in _PHYSICS_KINDS:
            match.copy(_PHYSICS_KINDS[name], values, new[name])
        elif values.shape == new[name].shape:
            new[name] = values
        elif values.size and new[name].size:
            raise ConfigError(f"it and other entities both have {name!r} in MuJoCo's state, which cannot be told apart")
    return new


def _control(old: Saved, new: Saved, channels: tuple[Any, Any], match: Correspondence) -> Saved:
    old_channels, new_channels = channels
    for name, values in old["servos"].items():
        new["servos"][name][:, new_channels] = values[:, old_channels]
    if old["script"]:
        new["script"]["is_scripted"][:, new_channels] = old["script"]["is_scripted"][:, old_channels]
        new["script"]["start_ns"] = old["script"]["start_ns"]
    renumbered = np.full(old["servos"]["goals"].shape[1], -1)
    renumbered[old_channels] = new_channels
    new["trajectories"] = [
        each | {"channels": own[own >= 0], "coefficients": each["coefficients"][..., own >= 0]}
        for each in old["trajectories"]
        if ((own := renumbered[each["channels"]]) >= 0).any()
    ]
    for section in ("drives", "rigs", "paths"):
        new[section] |= {
            name: old[section][name]
            for name in old[section].keys() & new[section].keys()
            if ("entity", name) not in match.unrelated
        }
    return new


def _motion(old: Saved, own: Saved, steps_behind: int, match: Correspondence) -> Saved:
    """`own` is the target's recent past, which ends that many steps before the source's."""
    last = len(own["bodies"]) - 1
    rows = last + steps_behind - np.arange(len(old["bodies"]))[::-1]
    new = {}
    for name, kind in _MOTION_KINDS.items():
        new[name] = own[name][rows.clip(0, last)]
        new[name][rows > last] = own[name][last, DEPARTED]
        match.copy(kind, old[name], new[name], _MOTION_AXIS)
    return new


def _forces(old: Saved, new: Saved, match: Correspondence) -> Saved:
    match.copy("body", old["wrenches"], new["wrenches"], axis=1)
    match.copy("dof", old["efforts"], new["efforts"])
    contacts = old["contacts"]
    counts, was_flex = contacts.pop("count"), contacts["geoms"] < 0
    is_used = np.arange(was_flex.shape[1]) < counts[:, None]
    for name, kind in (("geoms", "geom"), ("bodies", "body")):
        contacts[name][:] = match.translate(kind, np.where(is_used[..., None], contacts[name], -1))
    is_kept = is_used & ((contacts["geoms"] >= 0) | was_flex).all(axis=2)
    envs, order = np.arange(len(counts))[:, None], np.argsort(~is_kept, axis=1, kind="stable")
    kept = {name: values[envs, order] for name, values in contacts.items()}
    return new | {"contacts": kept | {"count": is_kept.sum(axis=1, dtype=counts.dtype)}}
