"""The boxes, poses and visible shares of the instances in a camera's image."""

import logging
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    OPTICAL_IN_MOUNT,
    ORIENTATION,
    POSE_SIZE,
    POSITION,
    Array,
    add,
    multiply,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from sensor_sim.plugin import ReadOnlyWorld, State
from sensor_sim.plugin.kernels import Hidden, SceneGeometry
from sensor_sim.render.figures import FigureTable, flex_figures, measure_figures, rigid_figures
from sensor_sim.render.frames import composed, frames_of
from sensor_sim.render.silhouettes import Sighting, find_hidden_pixels, optics_of, tally_pixels
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.labels import make_labels

_log = logging.getLogger(__name__)

_PIXEL_EDGES = (-0.5, -0.5, 0.5, 0.5)
_INSTANCES_A_TASK = 64  # about a millisecond of work


def detection_shapes(options: CameraOptions) -> dict[str, tuple[int, ...]]:
    rows = {"ids": (), "labels": (), "boxes": (4,), "whole_boxes": (4,), "visible_shares": (), "poses": (7,)}
    rows["boxes_3d"] = (10,)
    return {"detection_count": ()} | {f"detection_{name}": (options.max_detections, *row) for name, row in rows.items()}


class _Axes(NamedTuple):
    bodies: Array  # of the instances
    in_bodies: Array  # (instances, 4): the quaternions of their own axes
    link: int  # the camera's
    optical_in_link: Array  # a quaternion


class Detector:
    def __init__(
        self, name: str, options: CameraOptions, world: ReadOnlyWorld, geometry: SceneGeometry, hidden: Hidden
    ) -> None:
        self._name, self._world, self._flexes = name, world, geometry.flexes
        self._instances = instances = world.instances
        self._ids, self._label_ids = np.zeros((2, len(instances)), np.int32)
        self._ids[instances.of_geom] = make_labels(world, "entity").ids
        self._label_ids[instances.of_geom] = make_labels(world, "label").ids
        self._owners = np.concatenate([[-1], instances.of_geom])
        self._optics = optics_of(options.lens(), options.near, options.far)
        self._figures = geometry.shared(_rigid_figures, hidden, world, hidden)
        self._first_flex = len(instances) - len(world.blueprint.flexes)
        self._frames_in_body = np.zeros((len(instances), 4, 3))
        self._frames_in_body[:, :3] = instances.rotations.swapaxes(1, 2)
        optical = Rotation.from_quat(options.mount()[3:]) * Rotation.from_quat(OPTICAL_IN_MOUNT[3:])
        in_bodies = np.ascontiguousarray(Rotation.from_matrix(instances.rotations).as_quat())
        self._axes = _Axes(instances.body, in_bodies, world.names.body(options.link), optical.as_quat())

        # The box of what cannot change its shape is measured once.
        bodies, owners = world.blueprint.bodies, np.repeat(np.arange(len(instances)), np.diff(self._figures.edges))
        moves = bodies.carrier[self._figures.placements["body"]] != bodies.carrier[instances.body[owners]]
        self._is_rigid = np.isin(np.arange(len(instances)), owners[moves], invert=True)
        self._is_rigid[self._first_flex :] = False
        self._rest_bounds = np.zeros((len(instances), 2, 3))
        rigid = np.flatnonzero(self._is_rigid)
        self._rest_bounds[rigid] = self._measure(self._figures, rigid, np.array(bodies.rest.poses))

    def detect(
        self, state: State, geoms: Array, sides: list[tuple[Array, Array]], splits: dict[int, int], out: dict[str, Any]
    ) -> None:
        """Fill the fields of `detection_shapes`. The arrays are those of a `Sighting`, with an environment axis.

        `sides` holds frames and bodies. An environment in `splits` was drawn with the second pair from that row on.
        """

        def detect(env: int) -> None:
            images = [geoms[env]]
            if env in splits:
                is_later = np.arange(geoms.shape[1])[:, None] >= splits[env]
                images = [geoms[env] * ~is_later, geoms[env] * is_later]
            parts = [
                Sighting(self._optics, image, self._owners, frames[env], bodies[env])
                for image, (frames, bodies) in zip(images, sides, strict=False)
            ]
            found = self._find(state, geoms[env], parts, out["detection_ids"].shape[1])
            count = out["detection_count"][env] = len(found["ids"])
            for name, values in found.items():
                rows = out[f"detection_{name}"][env]
                rows[:count], rows[count:] = values, 0

        state.parallel(detect, len(geoms))

    def _find(self, state: State, geoms: Array, parts: list[Sighting], most: int) -> dict[str, Array]:
        counts, boxes = np.zeros(len(self._instances), np.int64), np.empty((len(self._instances), 4), np.int64)
        tally_pixels(geoms, self._owners, counts, boxes)
        seen, bodies = np.flatnonzero(counts), parts[0].bodies[0]
        if len(seen) > most:
            text = f"sensor {self._name!r} sees more than max_detections, {most}, and leaves out the smallest: raise it"
            self._world.warn_once(_log, text)
            seen = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:most]])
        whole, hidden, bounds = boxes[seen], np.zeros((len(parts), len(seen))), self._rest_bounds[seen]

        def complete(figures: FigureTable, rows: Array) -> None:
            tasks = -(-len(rows) // _INSTANCES_A_TASK)

            def search(task: int) -> None:
                for part, found in zip(parts, hidden, strict=True):
                    find_hidden_pixels(part, figures, seen, rows[task::tasks].copy(), whole, found)

            state.parallel(search, tasks)
            if len(jointed := rows[~self._is_rigid[seen[rows]]]):
                bounds[jointed] = self._measure(figures, seen[jointed], bodies)

        complete(self._figures, np.flatnonzero(seen < self._first_flex))
        if len(rows := np.flatnonzero(seen >= self._first_flex)):
            vertices = self._flexes.vertices(bodies)
            corners = [vertices[self._flexes.meshes[flex].faces] for flex in seen[rows] - self._first_flex]
            complete(flex_figures(corners, seen[rows], len(self._instances)), rows)

        poses, boxes_3d = np.empty((len(seen), 7)), np.empty((len(seen), 10))
        _place_boxes(self._axes, seen, bounds, bodies, parts[0].frames[0], poses, boxes_3d)
        return {
            "ids": self._ids[seen],
            "labels": self._label_ids[seen],
            "boxes": boxes[seen] + _PIXEL_EDGES,
            "whole_boxes": whole + _PIXEL_EDGES,
            "visible_shares": counts[seen] / (counts[seen] + hidden.sum(axis=0)),
            "poses": poses,
            "boxes_3d": boxes_3d,
        }

    def _frames(self, instances: Array, bodies: Array) -> Array:
        """(instances, 4, 3) in the world."""
        return composed(frames_of(bodies[self._instances.body[instances]]), self._frames_in_body[instances])

    def _measure(self, figures: FigureTable, instances: Array, bodies: Array) -> Array:
        bounds = np.empty((len(instances), 2, 3))
        measure_figures(figures, instances, self._frames(instances, bodies), bodies, bounds)
        return bounds


def _rigid_figures(geometry: SceneGeometry, world: ReadOnlyWorld, hidden: Hidden) -> FigureTable:
    return rigid_figures(world.blueprint, geometry, hidden, world.instances.of_geom, len(world.instances))


@kernel(_nrt=False)
def _place_boxes(
    axes: _Axes, instances: Array, bounds: Array, bodies: Array, optical: Array, poses: Array, boxes: Array
) -> None:
    """Fill the instances' poses and 3D boxes in the optical frame, from their `bounds` in their own frames."""
    x, y, z, w = multiply(quaternion_at(bodies[axes.link], ORIENTATION), quaternion_at(axes.optical_in_link, 0))
    back, eye = (-x, -y, -z, w), vector_at(optical[3], 0)
    for row in range(len(instances)):
        body, lower, upper = axes.bodies[instances[row]], vector_at(bounds[row, 0], 0), vector_at(bounds[row, 1], 0)
        in_world = multiply(quaternion_at(bodies[body], ORIENTATION), quaternion_at(axes.in_bodies[instances[row]], 0))
        turn, origin = multiply(back, in_world), rotate(back, subtract(vector_at(bodies[body], POSITION), eye))
        centre = add(origin, rotate(turn, scale(add(lower, upper), 0.5)))
        store(poses[row], POSITION, origin if body else centre)  # The world's origin says nothing of its pieces.
        store(boxes[row], POSITION, centre)
        store(boxes[row], POSE_SIZE, subtract(upper, lower))
        for part in range(4):
            poses[row, ORIENTATION + part] = boxes[row, ORIENTATION + part] = -turn[part] if turn[3] < 0 else turn[part]
