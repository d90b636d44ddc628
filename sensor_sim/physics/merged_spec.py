"""Which of a model's fixed bodies physics can do without, and the model that is compiled without them."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from sensor_sim.compute.arrays import Ids, Mask
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.arena import compile_with_room
from sensor_sim.loading.attaching import attach
from sensor_sim.model.blueprint_arrays import read_names
from sensor_sim.model.spec_elements import compiled_bodies, compiled_geoms

_MESH, _HEIGHT_FIELD = mujoco.mjtGeom.mjGEOM_MESH.value, mujoco.mjtGeom.mjGEOM_HFIELD.value


def mergeable_bodies(model: mujoco.MjModel) -> Mask:
    """The bodies that are fixed to the world, but for those that physics refers to and all that hang from them.

    The last rule sends every merged geom to the world body. On any other, it would fall under that body's `<exclude>`.
    """
    is_mergeable = (model.body_weldid == 0) & (model.body_mocapid < 0) & (model.body_plugin < 0)
    for bodies in _bodies_referred_to(model):
        is_mergeable[bodies[bodies > 0]] = False
    is_mergeable[0] = True
    for body, parent in enumerate(model.body_parentid.tolist()):
        is_mergeable[body] &= is_mergeable[parent]
    is_mergeable[0] = False
    return is_mergeable


def excluded_bodies(model: mujoco.MjModel) -> Ids:
    """Those that an `<exclude>` names."""
    return np.concatenate(np.divmod(model.exclude_signature, 1 << 16))


def _references(model: mujoco.MjModel) -> Iterable[tuple[Array, Array]]:
    """The kinds and the ids of what equalities, sensors and tuples refer to."""
    yield from ((model.eq_objtype, model.eq_obj1id), (model.eq_objtype, model.eq_obj2id))
    yield from ((model.sensor_objtype, model.sensor_objid), (model.sensor_reftype, model.sensor_refid))
    yield model.tuple_objtype, model.tuple_objid


def _bodies_referred_to(model: mujoco.MjModel) -> Iterable[Array]:
    objects, wraps, transmissions = mujoco.mjtObj, mujoco.mjtWrap, mujoco.mjtTrn
    yield excluded_bodies(model)
    yield from (model.flex_vertbodyid, model.flex_nodebodyid, model.cam_targetbodyid, model.light_targetbodyid)
    for kinds, ids in _references(model):
        yield ids[np.isin(kinds, [objects.mjOBJ_BODY.value, objects.mjOBJ_XBODY.value])]
        yield model.site_bodyid[ids[(kinds == objects.mjOBJ_SITE.value) & (ids >= 0)]]
    yield model.site_bodyid[model.wrap_objid[model.wrap_type == wraps.mjWRAP_SITE.value]]
    yield model.actuator_trnid[model.actuator_trntype == transmissions.mjTRN_BODY.value, 0]


def _geoms_with_more_than_a_shape(model: mujoco.MjModel) -> Iterable[Array]:
    wraps = mujoco.mjtWrap
    yield from (model.pair_geom1, model.pair_geom2)
    yield model.wrap_objid[np.isin(model.wrap_type, [wraps.mjWRAP_SPHERE.value, wraps.mjWRAP_CYLINDER.value])]
    yield from (ids[kinds == mujoco.mjtObj.mjOBJ_GEOM.value] for kinds, ids in _references(model))
    yield np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_SDF.value)


def _in_plain_scenery(model: mujoco.MjModel, is_merged: Mask) -> Mask:
    """The bodies of those trees that are merged whole, and hold nothing for physics but shapes."""
    others = [np.flatnonzero(~is_merged), model.site_bodyid, model.cam_bodyid]
    others += [model.geom_bodyid[geoms] for geoms in _geoms_with_more_than_a_shape(model)]
    return ~np.isin(model.body_rootid, model.body_rootid[np.concatenate(others)])


def compile_merged(
    spec: mujoco.MjSpec, model: mujoco.MjModel, geom_positions_in_world: Array, is_merged: Mask
) -> tuple[mujoco.MjModel, Ids, Ids, Ids]:
    """Returns the merged model, and the ids that its bodies, geoms and sites have in `model`. It uses up `spec`.

    Only the structure is right: the caller copies all poses, masses and other values from `model`.
    """
    spec_bodies, is_plain = compiled_bodies(spec, model), _in_plain_scenery(model, is_merged)
    for body, fuses in zip(spec_bodies[1:], is_merged[1:].tolist(), strict=True):
        body.fuse = fuses
        if not body.explicitinertial:  # To work an inertia out, MuJoCo would compile every mesh and texture.
            body.explicitinertial, body.ipos, body.iquat = True, model.body_ipos[body.id], model.body_iquat[body.id]
            body.mass, body.inertia = (0, (0, 0, 0)) if fuses else (1, (1, 1, 1))
    others = [spec_bodies[index] for index in np.flatnonzero(~is_plain)]
    body_ids, geom_ids = _ids_by_name(others), _ids_by_name(compiled_geoms(spec, model, others))
    site_ids = _ids_by_name(site for body in others for site in body.sites)
    colliding = np.flatnonzero(is_plain[model.geom_bodyid] & ((model.geom_contype | model.geom_conaffinity) != 0))
    if spec.compiler.inertiafromgeom != mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:  # MuJoCo refuses it then.
        _mark_as_visual(spec, model, colliding)
        spec.discard_visual()

    # The time of `fuse_static` grows with the square of the bodies' number, so it gets only those that need its care.
    _delete_at_once(spec, [spec_bodies[top] for top in np.flatnonzero(is_plain & (model.body_parentid == 0))])
    _add_as_one_body(spec, model, colliding, geom_positions_in_world[colliding])
    spec.nuser_body, spec.nuser_geom = model.nuser_body, model.nuser_geom  # The widest rows may be gone.
    spec.fuse_static()
    merged = compile_with_room(spec)
    in_order = iter(colliding.tolist())  # Only the new geoms have no names.
    bodies, geoms, sites = (
        np.array([ids[name] if name else next(in_order) for name in read_names(merged, addresses)], np.int64)
        for ids, addresses in (
            (body_ids, merged.name_bodyadr),
            (geom_ids, merged.name_geomadr),
            (site_ids, merged.name_siteadr),
        )
    )
    return merged, bodies, geoms, sites


def _ids_by_name(elements: Iterable[Any]) -> dict[str, int]:
    """Only a name outlasts the merging, so each element is given one."""
    ids = {}
    for element in elements:
        element.name = element.name or f"\x01{element.id}"  # No file can hold it.
        ids[element.name] = element.id
    return ids


def _mark_as_visual(spec: mujoco.MjSpec, model: mujoco.MjModel, geoms: Ids) -> None:
    """So that they are discarded, which takes less memory than deleting them. One stays for each mesh, to keep that."""
    meshes = np.where(model.geom_type[geoms] == _MESH, model.geom_dataid[geoms], -1)
    for name in filter(None, read_names(model, model.name_geomadr[np.delete(geoms, np.unique(meshes, True)[1])])):
        geom = spec.geom(name)
        geom.contype = geom.conaffinity = 0


def _delete_at_once(spec: mujoco.MjSpec, top_bodies: list[mujoco.MjsBody]) -> None:
    """Each deletion copies the whole spec."""
    frame = spec.worldbody.add_frame()
    for body in top_bodies:
        body.set_frame(frame)
    spec.delete(frame)


def _add_as_one_body(spec: mujoco.MjSpec, model: mujoco.MjModel, geoms: Ids, positions: Array) -> None:
    """Give a new fixed body a geom like each of these. The positions only shape the tree of bounding boxes."""
    mesh_names, field_names = read_names(model, model.name_meshadr), read_names(model, model.name_hfieldadr)
    part = mujoco.MjSpec()  # In a spec that holds a robot, the time to add geoms grows with the square of their number.
    body = part.worldbody.add_body(explicitinertial=True)
    columns = model.geom_type, model.geom_dataid, model.geom_contype, model.geom_conaffinity
    for position, size, kind, asset, contype, conaffinity in zip(
        positions, model.geom_size[geoms], *(column[geoms].tolist() for column in columns), strict=True
    ):
        geom = body.add_geom()
        geom.type, geom.size, geom.contype, geom.conaffinity = kind, size, contype, conaffinity
        geom.pos = position - model.mesh_pos[asset] if kind == _MESH else position  # MuJoCo adds a mesh's centre.
        if kind == _MESH:
            geom.meshname = mesh_names[asset]
        elif kind == _HEIGHT_FIELD:
            geom.hfieldname = field_names[asset]
    attach(spec, part, "", spec.worldbody.add_frame())
