"""Which elements of one MuJoCo model are which of another that was made from it, with entities added or removed."""

from collections.abc import Collection, Container
from typing import Any

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.model.blueprint_arrays import read_names

NAMED_KINDS = {
    "body": "body",
    "jnt": "joint",
    "geom": "geom",
    "site": "site",
    "cam": "camera",
    "light": "light",
    "actuator": "actuator",
    "eq": "equality",
    "tendon": "tendon",
    "flex": "flex",
    "mat": "material",
}
"""The word with which each kind's fields begin in the model, and the one that names an unnamed element."""

_KINDS_OF_FIELDS: dict[str, tuple[str, ...]] = {kind: (kind,) for kind in (*NAMED_KINDS, "dof")} | {
    "actuator": ("actuator", "ctrl", "output"),
    "qpos0": ("qpos",),
    "qpos": ("qpos",),
}
_ASSETS = ("hfield", "mesh", "numeric", "tex")
_WORKED_OUT = ("bvh", "key", "oct")  # MuJoCo's own, or carried whether or not they were edited
STATE_KINDS = {"qpos": "qpos", "qvel": "dof", "act": "act", "ctrl": "ctrl"}
_KEYFRAME_KINDS = STATE_KINDS | {"mpos": "mocap", "mquat": "mocap"}

Element = tuple[str, str]
"""A kind and a name. The kind may also be "entity"."""


def element_names(model: mujoco.MjModel, kind: str) -> list[str]:
    """By id. An unnamed element is called as in TF and in segmentation labels."""
    names, word = read_names(model, getattr(model, f"name_{kind}adr")), NAMED_KINDS[kind]
    if kind == "geom" and not all(names):
        links = element_names(model, "body")
        return [name or f"{links[model.geom_bodyid[geom]]}/geom_{geom}" for geom, name in enumerate(names)]
    return [name or f"{word}_{index}" for index, name in enumerate(names)]


def can_carry(model: mujoco.MjModel, field: str) -> bool:
    """Whether an edit of this field means the same in a model with other entities."""
    word = field.partition("_")[0]
    if field.startswith("opt.") or word in _WORKED_OUT:
        return True
    has_ids = field.endswith(("id", "adr", "num")) and getattr(model, field).dtype.kind == "i"
    return (word in _KINDS_OF_FIELDS or word in _ASSETS) and not has_ids


def has_later_assets(model: mujoco.MjModel, first: mujoco.MjModel, field: str) -> bool:
    """Whether the field has rows for spawned meshes or textures, which `copy_assets` does not carry."""
    return field.partition("_")[0] in _ASSETS and len(getattr(model, field)) > len(getattr(first, field))


class Correspondence:
    """Elements are matched by name, but for the `unrelated` ones, whose names another entity has had meanwhile.

    A kind is one of `NAMED_KINDS`, or else the rows of `qpos`, `dof`, `act`, `ctrl`, `output`, `mocap` or `flexvert`.
    """

    def __init__(self, source: mujoco.MjModel, target: mujoco.MjModel, unrelated: Container[Element]) -> None:
        self.source, self.target, self.unrelated = source, target, unrelated
        self._ids: dict[str, tuple[Ids, Ids]] = {}

    def ids(self, kind: str) -> tuple[Ids, Ids]:
        """The ids that the shared elements of a kind have in the source, and those that they have in the target."""
        if kind not in self._ids:
            self._ids[kind] = self._find_ids(kind)
        return self._ids[kind]

    def matching(self, source: Collection[str], target: Collection[str], *kinds: str) -> tuple[Ids, Ids]:
        """The places in each list of the names that both have. They name elements of these kinds."""
        places = {
            name: place
            for place, name in enumerate(target)
            if all((kind, name) not in self.unrelated for kind in kinds)
        }
        pairs = [(place, places[name]) for place, name in enumerate(source) if name in places]
        source_places, target_places = np.array(pairs, np.int64).reshape(-1, 2).T
        return source_places, target_places

    def _find_ids(self, kind: str) -> tuple[Ids, Ids]:
        if kind in NAMED_KINDS:
            return self.matching(element_names(self.source, kind), element_names(self.target, kind), kind)
        owner, source_rows = _rows_by_owner(self.source, kind)
        target_rows = _rows_by_owner(self.target, kind)[1]
        source_ids, target_ids = (
            np.array([row for each in owners for row in rows[each]], np.int64)
            for owners, rows in zip(self.ids(owner), (source_rows, target_rows), strict=True)
        )
        return source_ids, target_ids

    def translate(self, kind: str, source_ids: Ids) -> Ids:
        """The target's ids; -1 for an element that it lacks, and for -1."""
        table = np.full(_count(self.source, kind) + 1, -1)
        table[self.ids(kind)[0]] = self.ids(kind)[1]
        return table[source_ids]

    def copy(self, kind: str, source: Any, target: Any, axis: int = -1) -> None:
        """Write the shared elements' values into `target`. An element may have several in a row along the axis."""
        source_ids, target_ids = self.ids(kind)
        if len(source_ids):
            offsets = np.arange(width := source.shape[axis] // _count(self.source, kind))
            source_rows, target_rows = ((width * ids[:, None] + offsets).ravel() for ids in (source_ids, target_ids))
            np.moveaxis(target, axis, 0)[target_rows] = np.moveaxis(source, axis, 0)[source_rows]

    def copy_fields(self, fields: Collection[str]) -> None:
        """Give the target these fields of the source, and its keyframes, as far as the two share elements."""
        source, target = self.source, self.target
        for field in fields:
            word = field.partition("_")[0]
            if field.startswith("opt."):
                setattr(target.opt, field[4:], getattr(source.opt, field[4:]))
                continue
            old, new = getattr(source, field), getattr(target, field)
            for kind in _KINDS_OF_FIELDS.get(word, ()):
                if (len(old), len(new)) == (_count(source, kind), _count(target, kind)):
                    self.copy(kind, old, new, axis=0)
                    break
        if source.nkey:
            target.key_time[:] = source.key_time
            for name, kind in _KEYFRAME_KINDS.items():
                self.copy(kind, getattr(source, f"key_{name}"), getattr(target, f"key_{name}"))

    def copy_assets(self, fields: Collection[str], first: mujoco.MjModel) -> None:
        """The same for the assets of the `first` model of a run, which all later ones hold at the same places."""
        for field in fields:
            if field.partition("_")[0] in _ASSETS:
                count = len(getattr(first, field))
                getattr(self.target, field)[:count] = getattr(self.source, field)[:count]


def _count(model: mujoco.MjModel, kind: str) -> int:
    sizes = {"qpos": "nq", "dof": "nv", "act": "na", "ctrl": "nu", "output": "nout"}
    return getattr(model, sizes.get(kind, f"n{kind}"))


def _rows_by_owner(model: mujoco.MjModel, kind: str) -> tuple[str, list[range]]:
    """The named kind that owns such rows, and the rows of each of its elements."""
    if kind in ("qpos", "dof"):
        owner, starts = "jnt", getattr(model, f"jnt_{kind}adr")
        counts = np.diff(starts, append=_count(model, kind))
    elif kind == "mocap":
        owner, starts, counts = "body", model.body_mocapid, model.body_mocapid >= 0
    elif kind == "flexvert":
        owner, starts, counts = "flex", model.flex_vertadr, model.flex_vertnum
    else:
        word = "out" if kind == "output" else kind
        owner, starts, counts = "actuator", getattr(model, f"actuator_{word}adr"), getattr(model, f"actuator_{word}num")
    return owner, [range(start, start + count) for start, count in zip(starts.tolist(), counts.tolist(), strict=True)]
