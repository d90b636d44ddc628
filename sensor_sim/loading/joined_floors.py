"""A spec's record of each slab that stands for the floors of several entities, any of which may be deleted."""

import json
from collections.abc import Iterable

import mujoco

_MARK = "sensor_sim_joined:"


def note_joined(spec: mujoco.MjSpec, slab: mujoco.MjsGeom, floors: Iterable[mujoco.MjsGeom]) -> None:
    """Call this before the floors are lowered out of the slab's way."""
    spec.add_text(name=_MARK + slab.name, data=json.dumps({geom.name: geom.pos.tolist() for geom in floors}))


def part_broken_floors(spec: mujoco.MjSpec) -> None:
    """After a deletion, remove each slab that has lost one of its floors, and put the others back where they were."""
    for record in [text for text in spec.texts if text.name.startswith(_MARK)]:
        floors = [(spec.geom(name), place) for name, place in json.loads(record.data).items()]
        if any(geom is None for geom, _ in floors):
            for geom, place in floors:
                if geom is not None:
                    geom.pos = place
            if (slab := spec.geom(record.name.removeprefix(_MARK))) is not None:
                spec.delete(slab)
            spec.delete(record)
