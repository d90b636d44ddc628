"""An SDF model as a tree of bodies, whose top has the model's name."""

import functools
import itertools
import logging
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from sensor_sim.base.errors import errors_about
from sensor_sim.compute.spatial import Array, compose, relative_pose, rotation_matrices
from sensor_sim.loading.meshes.assets import VISUAL
from sensor_sim.loading.sdf import SdfDocument, SdfLink, SdfModel
from sensor_sim.loading.sdf.links import add_link_inertial, has_automatic_inertia
from sensor_sim.loading.sdf.values import NO_OFFSET, is_true, text_of
from sensor_sim.loading.sdf_world.joints import add_joint, branches
from sensor_sim.loading.sdf_world.layers import Layers
from sensor_sim.loading.sdf_world.lights import SdfLights
from sensor_sim.loading.sdf_world.seams import Seams
from sensor_sim.loading.sdf_world.shapes import SdfShapes
from sensor_sim.loading.sdf_world.solids import Stance, are_crowded
from sensor_sim.loading.surface_notes import link_note, sdf_note
from sensor_sim.loading.urdf.elements import placement
from sensor_sim.loading.urdf.inertia import set_inertia
from sensor_sim.loading.urdf.joints import WORLD

_log = logging.getLogger(__name__)

_MOST_NAMED = 5
_WITHOUT_EFFECT = ("particle_emitter", "projector", "battery", "audio_source")
_UNSEEN = {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "size": (1e-6, 0, 0), "rgba": (0, 0, 0, 0), "mass": 0, **VISUAL}


class ModelBuilder:
    def __init__(
        self,
        spec: mujoco.MjSpec,
        document: SdfDocument,
        label: str,
        ground: float | None,
        object_contact: dict[str, Any] | None = None,
    ) -> None:
        """`label` starts the names of the assets, and `ground` is the height of the world's ground plane, if any."""
        self._spec, self._document, self._ground = spec, document, ground
        self._shapes = SdfShapes(spec, document, label, object_contact)
        self.read_looks, self.lights = self._shapes.read_looks, SdfLights(document)
        self.seams, self._layers = Seams(spec, ground), Layers()
        self._mended: list[str] = []

    def weigh_collisions(self, models: Iterable[SdfModel]) -> None:
        """Of all of a world's models, after their looks. Their number decides how exact the small ones can be."""
        count, counts = functools.cache(self._shapes.count_triangles), list[int]()
        for model in models:
            with errors_about(f"model {model.name!r}"):
                counts += [count(part.element) for link in model.links if link.static for part in link.collisions]
        self._shapes.is_crowded = are_crowded(counts)

    def add(
        self, model: SdfModel, name: str | None = None, pose: Array | None = None, static: bool = False
    ) -> mujoco.MjsBody:
        """Returns its top body. With `static` that has no joint, and all links are fixed to it."""
        name = name or model.name
        with errors_about(f"model {name!r}"):
            # MuJoCo and TF keep the name `world` for the world itself.
            return self._add(
                model, "world_model" if name == WORLD else name, model.pose if pose is None else pose, static
            )

    def report(self) -> None:
        """After the last model: set visuals apart, warn of what had no effect or was mended, and free what was read."""
        self._layers.set_apart()
        self._shapes.close()
        self._document.report()
        if mended := self._mended:
            more = f" and {len(mended) - _MOST_NAMED} more" * (len(mended) > _MOST_NAMED)
            _log.warning("mended the missing or impossible inertia of %s%s", ", ".join(mended[:_MOST_NAMED]), more)

    def _add(self, model: SdfModel, name: str, pose: Array, static: bool) -> mujoco.MjsBody:
        """The top body is at the model's frame, and is also its first link, unless that is jointed to the world.

        MuJoCo lets only top bodies be free, so any further link that is joined to nothing is a top body too.
        """
        note, top = self._document.note_no_effect, self._spec.worldbody.add_body(name=name, **placement(pose))
        bodies, frames, can_move, roots = {WORLD: top}, {WORLD: NO_OFFSET}, {WORLD: False}, {WORLD: WORLD}
        tree = branches(model, static, note)
        for branch in tree:
            link, parent, joint = branch
            body_name, frame = f"{name}/{link.name.replace('::', '/')}", link.pose
            if branch is tree[0] and (joint is None or joint.element.get("type") == "fixed"):
                body, frame = top, NO_OFFSET
            elif parent is None:
                body = self._spec.worldbody.add_body(name=body_name, **placement(compose(pose, frame)))
            else:
                body = bodies[parent].add_body(name=body_name, **placement(relative_pose(frames[parent], frame)))
            moves = parent is None or can_move[parent]
            if parent is None:
                body.add_freejoint()
            elif joint:
                joint_name = f"{name}/{joint.name.replace('::', '/')}"
                moves |= add_joint(body, branch, joint_name, relative_pose(frame, joint.pose), note)
            link_to_body = link.pose if body is top else NO_OFFSET
            with errors_about(f"link {link.name!r}"):
                corners = self._add_parts(body, link, link_to_body, None if moves else compose(pose, frame))
                if moves:
                    self._set_inertia(body, link, link_to_body, corners)
            bodies[link.name], frames[link.name], can_move[link.name] = body, frame, moves
            roots[link.name] = link.name if parent is None else roots[parent]
        if any(can_move.values()):
            everywhere = is_true(text_of(model.element, "self_collide"))
            for first, second in itertools.combinations(tree, 2):
                names = first.link.name, second.link.name
                collide = everywhere or any(
                    is_true(text_of(each.link.element, "self_collide")) for each in (first, second)
                )
                is_pair = roots[names[0]] == roots[names[1]] and any(can_move[each] for each in names)
                if is_pair and (not collide or second.parent == names[0]):
                    self._spec.add_exclude(bodyname1=bodies[names[0]].name, bodyname2=bodies[names[1]].name)
        for _, plugin in model.plugins:
            note(f"the plug-in {plugin.get('filename')}")
        return top

    def _add_parts(self, body: mujoco.MjsBody, link: SdfLink, link_to_body: Array, fixed_at: Array | None) -> Array:
        """Returns points that span the link's shapes, in the body. `fixed_at` is the body's pose, if it cannot move."""
        corners, name, seen = [np.empty((0, 3))], body.name, 0
        of_link = link_note(part.element for part in link.collisions)
        for role, parts in (("visual", link.visuals), ("collision", link.collisions)):
            for place, part in enumerate(parts):
                pose = compose(link_to_body, part.pose)
                if role == "visual":
                    shape = self._shapes.visual(part.element, fixed_at is None)
                    seen += len(shape.geoms)
                else:
                    stance = None if fixed_at is None else Stance.of(compose(fixed_at, pose), self._ground)
                    shape = self._shapes.collision(part.element, stance)
                pose = compose(pose, shape.pose)
                placed = placement(pose) | sdf_note(part.element).or_else(of_link).as_attributes()
                in_world = None if fixed_at is None else compose(fixed_at, pose)
                if in_world is None:
                    corners.append(shape.corners @ rotation_matrices(pose[3:]).T + pose[:3])
                elif role == "visual" and self.lights.is_lamp(shape.corners, in_world):
                    shape = shape._replace(geoms=[geom | {"castshadow": False} for geom in shape.geoms])
                geoms = [
                    body.add_geom(name=f"{name}_{role}_{place}" + f".{piece}" * bool(piece), mass=0, **placed, **geom)
                    for piece, geom in enumerate(shape.geoms)
                ]
                if fixed_at is not None and in_world is not None:
                    for geom, points in zip(geoms, shape.slabs, strict=False):
                        self.seams.add(geom, body, fixed_at, in_world, points)
                    for geom, flats in zip(geoms, shape.flats, strict=False):
                        self._layers.add(geom, fixed_at, in_world, flats)
        if link.collisions and not seen:
            body.add_geom(**_UNSEEN)  # Sensors would see the colliding shapes of a body that has no visual one.
        for light in link.lights:
            self.lights.add(body, light.element, compose(link_to_body, light.pose))
        for tag in _WITHOUT_EFFECT:
            if link.element.find(tag) is not None:
                self._document.note_no_effect(f"<{tag}>")
        return np.concatenate(corners)

    def _set_inertia(self, body: mujoco.MjsBody, link: SdfLink, link_to_body: Array, corners: Array) -> None:
        """An inertia that is to be worked out, but not of simple shapes, is that of the shapes' box."""
        element, bounds = link.element, np.quantile(corners, [0, 1], axis=0) if len(corners) else None
        add_link_inertial(as_urdf := Element("link"), link, link_to_body)
        if set_inertia(body, as_urdf, bounds, needs_mass=True):
            if not has_automatic_inertia(link):
                self._mended.append(body.name)
            elif bounds is not None:
                self._document.note_no_effect('the true shape of a mesh on <inertial auto="true">')
                body.ipos = bounds.mean(axis=0)
        body.gravcomp = float(not is_true(text_of(element, "gravity") or "true"))
        if is_true(text_of(element, "kinematic")):
            self._document.note_no_effect("<kinematic>")
