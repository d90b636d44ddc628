"""The things that labels tell apart: the entities, and the pieces of an MJCF world's own body."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.compute.arrays import Ids
from sensor_sim.model.blueprint import Blueprint, GeomKind
from sensor_sim.model.blueprint_arrays import Rotations
from sensor_sim.model.entities import Entity, default_label
from sensor_sim.model.spec_elements import compiled_geoms


@dataclasses.dataclass(frozen=True, eq=False)
class Instances:
    """A row for each piece of the world's body, then for each entity that has a geom, and then for each flex.

    A piece is the geoms of a named `<frame>`, or else one geom. Pieces are called `world/NAME`, and flexes `flex/NAME`.
    """

    names: tuple[str, ...]
    labels: tuple[str, ...]
    """Its class."""
    body: Ids
    """An entity's top body, and 0 for the others."""
    rotations: Rotations
    """From its own axes to those of that body."""
    of_geom: Ids
    """The row of each geom, and then of each flex."""

    def __len__(self) -> int:
        return len(self.names)


def find_instances(
    spec: mujoco.MjSpec, model: mujoco.MjModel, blueprint: Blueprint, entities: Mapping[str, Entity]
) -> Instances:
    geoms = blueprint.geoms
    frames = {geom.id: _named_frame(geom) for geom in compiled_geoms(spec, model, [spec.worldbody])}
    entity_of_body = {body: entity for entity in entities.values() for body in entity.bodies}
    rows: dict[str, tuple[str, int, Any]] = {}
    owners = []
    for geom, body in enumerate(geoms.body.tolist()):
        if body:
            entity = entity_of_body[body]
            name = entity.name
            rows[name] = entity.label, entity.root, np.eye(3)
        elif (frame := frames.get(geom)) is not None:
            name = f"world/{frame.name}"
            rows[name] = rows.get(name) or (default_label(frame.name), 0, _frame_rotation(frame))
        else:
            own = geoms.names[geom] or f"geom_{geom}"
            name = f"world/{own}"
            rows.setdefault(name, (default_label(own), 0, _geom_rotation(model, blueprint, geom)))
        owners.append(name)
    for flex, given in enumerate(blueprint.flexes.names):
        owners.append(f"flex/{given or flex}")
        rows[owners[-1]] = default_label(given or "flex"), 0, np.eye(3)
    places = {name: place for place, name in enumerate(rows)}
    return Instances(
        tuple(rows),
        tuple(label for label, _, _ in rows.values()),
        np.array([body for _, body, _ in rows.values()], np.int64),
        np.array([rotation for _, _, rotation in rows.values()]).reshape(-1, 3, 3),
        np.array([places[name] for name in owners], np.int64),
    )


def _named_frame(geom: Any) -> Any:
    """The innermost one around a geom of the spec, or None."""
    frame = geom.frame
    while frame is not None and not frame.name:
        frame = frame.frame
    return frame


def _frame_rotation(frame: Any) -> Any:
    """To the world. The compiled model has no frames, so this follows those of the spec."""
    rotation = np.eye(3)
    while frame is not None:
        quaternion = frame.quat
        if frame.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
            quaternion = mujoco.MjSpec.resolve_orientation(frame.compiler.degree, frame.compiler.eulerseq, frame.alt)
        rotation, frame = Rotation.from_quat(quaternion, scalar_first=True).as_matrix() @ rotation, frame.frame
    return rotation


def _geom_rotation(model: mujoco.MjModel, blueprint: Blueprint, geom: int) -> Any:
    """As its file gives it, before MuJoCo turns a mesh to its principal axes."""
    rotation = blueprint.geoms.rest_rotations[geom]
    if blueprint.geoms.kind[geom] != GeomKind.MESH:
        return rotation
    return rotation @ Rotation.from_quat(model.mesh_quat[blueprint.geoms.asset[geom]], scalar_first=True).as_matrix().T
