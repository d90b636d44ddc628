"""A spec's records of the solids that stand for an entity without being its own. They matter when it is deleted."""

import json
import warnings
from collections.abc import Collection, Iterable, Sequence

import mujoco

_JOINED, _SHARED, _LENT = "sensor_sim_joined:", "sensor_sim_shared:", "sensor_sim_lent"


def add_frame_for(spec: mujoco.MjSpec, top: mujoco.MjsBody) -> mujoco.MjsFrame:
    """A frame at a fixed entity's top body, for those of its shapes that the world's own body holds."""
    frame = spec.worldbody.add_frame(name=top.name, pos=top.pos, quat=top.quat)
    frame.info = _LENT
    return frame


def note_joined(spec: mujoco.MjSpec, slab: mujoco.MjsGeom, floors: Iterable[mujoco.MjsGeom]) -> None:
    """Of a slab over several floors. Call this before they are lowered out of its way."""
    spec.add_text(name=_JOINED + slab.name, data=json.dumps({geom.name: geom.pos.tolist() for geom in floors}))


def note_shared(spec: mujoco.MjSpec, owner: str, links: Sequence[str]) -> None:
    """Of a solid that the owner holds for all these links, and that cannot be parted."""
    if len(links) > 1:
        spec.add_text(name=f"{_SHARED}{len(spec.texts)}", data=json.dumps([owner, links]))


def follow_deletion(spec: mujoco.MjSpec, deleted: Collection[str]) -> None:
    """The bodies of these entities are gone from the spec."""
    for frame in filter(None, map(spec.frame, deleted)):
        if frame.info == _LENT:
            spec.delete(frame)
    for record in list(spec.texts):
        if record.name.startswith(_JOINED):
            _part_if_broken(spec, record)
        elif record.name.startswith(_SHARED):
            owner, links = json.loads(record.data)
            _warn_if_parted(owner, links, deleted)


def _part_if_broken(spec: mujoco.MjSpec, record: mujoco.MjsText) -> None:
    """Remove a slab that has lost one of its floors, and put the others back where they were."""
    floors = [(spec.geom(name), place) for name, place in json.loads(record.data).items()]
    if any(geom is None for geom, _ in floors):
        for geom, place in floors:
            if geom is not None:
                geom.pos = place
        if (slab := spec.geom(record.name.removeprefix(_JOINED))) is not None:
            spec.delete(slab)
        spec.delete(record)


def _warn_if_parted(owner: str, links: list[str], deleted: Collection[str]) -> None:
    if wrong := [link for link in links if (link in deleted) != (owner in deleted)]:
        effect = "is gone with it" if owner in deleted else "stays, unseen"
        warnings.warn(
            f"the floor of {', '.join(map(repr, wrong))} collides as one solid with that of {owner!r}, and {effect}",
            stacklevel=1,
        )
