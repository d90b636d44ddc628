"""Meshes that are too detailed to collide with as they are."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim.loading.meshes.concave import convex_pieces, scenery_pieces


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def depths(pieces, points):
    """How far each point is within the pieces; negative outside them."""
    planes = [ConvexHull(piece).equations for piece in pieces]
    return np.max([-(points @ each[:, :3].T + each[:, 3]).max(axis=1) for each in planes], axis=0)


def test_a_detailed_ring_becomes_a_few_pieces_that_hold_it_and_stand_at_most_2_cm_proud():
    ring = trimesh.creation.torus(0.4, 0.04, 96, 24)
    pieces = scenery_pieces(ring.triangles)
    assert len(pieces) < 40 and len(convex_pieces(ring.triangles)) > 2000
    assert depths(pieces, ring.vertices).min() > -1e-6
    points = np.random.default_rng(0).uniform((-0.5, -0.5, -0.1), (0.5, 0.5, 0.1), (50_000, 3))
    distances = np.hypot(np.hypot(*points[:, :2].T) - 0.4, points[:, 2]) - 0.04
    assert distances[depths(pieces, points) > 0].max() < 0.02


def test_a_closed_room_is_not_filled():
    room = trimesh.creation.icosphere(4, 0.7).triangles[:, ::-1]
    pieces = scenery_pieces(room)
    assert len(pieces) < 500 and depths(pieces, trimesh.creation.icosphere(3, 0.675).vertices).max() < 0


def test_a_plain_mesh_stays_exact():
    steps = (box((0, 0, 0), (1, 1, 0.1)) + box((0, 0, 0.1), (0.9, 1, 0.11))).triangles
    assert np.array_equal(scenery_pieces(steps), convex_pieces(steps))
