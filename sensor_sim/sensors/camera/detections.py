"""The boxes, poses and visible shares of the instances in a camera's image."""

import logging
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ReadOnlyWorld, State
from sensor_sim.plugin.kernels import Hidden, SceneGeometry
from sensor_sim.render.figures import FigureTable, flex_figures, measure_figures, rigid_figures
from sensor_sim.render.frames import composed, frames_of, inverted
from sensor_sim.render.silhouettes import Sighting, find_hidden_pixels, optics_of, tally_pixels
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.labels import make_labels

_log = logging.getLogger(__name__)

_PIXEL_EDGES = (-0.5, -0.5, 0.5, 0.5)
_INSTANCES_A_TASK = 16


def detection_shapes(options: CameraOptions) -> dict[str, tuple[int, ...]]:
    rows = {"ids": (), "labels": (), "boxes": (4,), "whole_boxes": (4,), "visible_shares": (), "poses": (7,)}
    rows["boxes_3d"] = (10,)
    return {"detection_count": ()} | {f"detection_{name}": (options.max_detections, *row) for name, row in rows.items()}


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

        # The box of what cannot change its shape is measured once.
        bodies, owners = world.blueprint.bodies, np.repeat(np.arange(len(instances)), np.diff(self._figures.edges))
        moves = bodies.carrier[self._figures.placements["body"]] != bodies.carrier[instances.body[owners]]
        self._is_rigid = np.isin(np.arange(len(instances)), owners[moves], invert=True)
        self._is_rigid[self._first_flex :] = False
        self._rest_bounds = np.zeros((len(instances), 2, 3))
        rigid = np.flatnonzero(self._is_rigid)
        self._rest_bounds[rigid] = self._measure(self._figures, rigid, np.array(bodies.rest.poses))

    def detect(self, state: State, geoms: Array, frames: Array, bodies: Array, out: dict[str, Any]) -> None:
        """Fill the fields of `detection_shapes`. Each argument has a leading environment axis, as in a `Sighting`."""

        def detect(env: int) -> None:
            sighting = Sighting(self._optics, geoms[env], self._owners, frames[env], bodies[env])
            found = self._find(state, sighting, out["detection_ids"].shape[1])
            count = out["detection_count"][env] = len(found["ids"])
            for name, values in found.items():
                rows = out[f"detection_{name}"][env]
                rows[:count], rows[count:] = values, 0

        state.parallel(detect, len(geoms))

    def _find(self, state: State, sighting: Sighting, most: int) -> dict[str, Array]:
        counts, boxes = np.zeros(len(self._instances), np.int64), np.empty((len(self._instances), 4), np.int64)
        tally_pixels(sighting.geoms, self._owners, counts, boxes)
        seen, bodies = np.flatnonzero(counts), sighting.bodies[0]
        if len(seen) > most:
            text = f"sensor {self._name!r} sees more than max_detections, {most}, and leaves out the smallest: raise it"
            self._world.warn_once(_log, text)
            seen = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:most]])
        whole, hidden, bounds = boxes[seen], np.zeros(len(seen)), self._rest_bounds[seen]

        def complete(figures: FigureTable, rows: Array) -> None:
            tasks = -(-len(rows) // _INSTANCES_A_TASK)
            state.parallel(
                lambda task: find_hidden_pixels(sighting, figures, seen, rows[task::tasks].copy(), whole, hidden), tasks
            )
            if len(jointed := rows[~self._is_rigid[seen[rows]]]):
                bounds[jointed] = self._measure(figures, seen[jointed], bodies)

        complete(self._figures, np.flatnonzero(seen < self._first_flex))
        if len(rows := np.flatnonzero(seen >= self._first_flex)):
            vertices = self._flexes.vertices(bodies)
            corners = [vertices[self._flexes.meshes[flex].faces] for flex in seen[rows] - self._first_flex]
            complete(flex_figures(corners, seen[rows], len(self._instances)), rows)

        frames = (
            composed(inverted(sighting.frames[0]), self._frames(seen, bodies)) if len(seen) else np.empty((0, 4, 3))
        )
        turns = Rotation.from_matrix(frames[:, :3].swapaxes(1, 2)).as_quat(canonical=True)
        centres = frames[:, 3] + np.einsum("na,nax->nx", bounds.mean(axis=1), frames[:, :3])
        return {
            "ids": self._ids[seen],
            "labels": self._label_ids[seen],
            "boxes": boxes[seen] + _PIXEL_EDGES,
            "whole_boxes": whole + _PIXEL_EDGES,
            "visible_shares": counts[seen] / (counts[seen] + hidden),
            "poses": np.hstack([np.where(self._instances.is_entity[seen, None], frames[:, 3], centres), turns]),
            "boxes_3d": np.hstack([centres, turns, bounds[:, 1] - bounds[:, 0]]),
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
