"""Meshes that are too detailed to collide with as they are."""

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from sensor_sim import Simulation
from sensor_sim.loading.meshes import concave, world
from sensor_sim.loading.meshes.concave import convex_pieces, scenery_pieces
from sensor_sim.loading.meshes.floors import floor_slabs
from sensor_sim.loading.meshes.terrain import find_terrain

ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": False}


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


def test_a_piece_may_lie_along_a_top_that_a_slab_stands_for():
    knob = trimesh.creation.torus(0.05, 0.02, 16, 8).apply_translation((0, 0, 0.3))
    slabs, triangles, covered = floor_slabs((box((0, 0, 0.7), (2, 1, 0.75)) + knob).triangles, 0.0)
    assert len(slabs) == 1 and len(scenery_pieces(triangles, covered)) < 20


@pytest.fixture
def low_limit(monkeypatch):
    """Small meshes count as too detailed."""
    monkeypatch.setattr(concave, "MOST_PIECES", 1500)
    monkeypatch.setattr(world, "MOST_PIECES", 1500)


def hills(x, y):
    return 0.15 * np.sin(x) * np.cos(0.7 * y)


def terrain(roughness=0.0, yaw=0.0):
    """8 by 6 m, in cells of 0.125 m."""
    x, y = np.mgrid[-32:33, -24:25].reshape(2, -1)
    faces = np.flatnonzero((x < 32) & (y < 24))[:, None, None] + np.array([(0, 49, 50), (0, 50, 1)])
    x, y = np.array([[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]) @ [x, y] / 8
    heights = hills(x, y) + np.random.default_rng(0).uniform(0, roughness, len(x))
    return trimesh.Trimesh(np.column_stack([x, y, heights]), faces.reshape(-1, 3), process=False)


def drive(folder, mesh, height, steps):
    """Where the rover is after each tenth of the steps."""
    mesh.export(folder / "world.stl")
    robots = {"rover": ROVER | {"xyz": [0, 0, height], "drive": {"timeout": 0}}}
    with Simulation.from_parameters({"world": {"file": str(folder / "world.stl")}, "robots": robots}) as sim:
        sim.world.actuation.drive(np.array([0]), 0, 0.5, 0.0, None)
        return np.array([(sim.step(steps // 10), sim.world.qpos[0, :3].copy())[1] for _ in range(10)])


@pytest.mark.parametrize("yaw", [0.0, 0.4])
def test_a_rover_follows_terrain_up_to_a_rock_on_it(tmp_path, caplog, low_limit, yaw):
    x, y, z = drive(tmp_path, terrain(0.004, yaw) + box((2.5, -1, -0.1), (3, 1, 0.6)), 0.08, 3000).T
    assert 2.1 < x[-1] < 2.5 and z[:7] - hills(x, y)[:7] == pytest.approx(0.062, abs=0.012)
    assert "collide as a height field" in caplog.text


def test_a_field_from_a_grid_collides_where_its_triangles_are():
    mesh = terrain(0.05)
    found, spec = find_terrain(mesh.triangles, -1.0), mujoco.MjSpec()
    spec.worldbody.add_geom(**found.geom(spec, "terrain"))
    ball = spec.worldbody.add_body()
    ball.add_freejoint()
    ball.add_geom(size=(0.005, 0, 0))
    data = mujoco.MjData(model := spec.compile())
    assert found.faces.all() and found.error < 1e-6
    for centre, normal in zip(mesh.triangles_center[::301], mesh.face_normals[::301], strict=True):
        data.qpos[:3] = centre + 0.004 * normal
        mujoco.mj_forward(model, data)
        assert data.contact.dist.min() == pytest.approx(-0.001, abs=1e-4)


def test_a_roof_is_no_terrain():
    roof, post = terrain().apply_translation((0, 0, 3)), box((0, 0, 0), (0.1, 0.1, 3))
    assert find_terrain(roof.triangles, 0.0) is not None
    assert find_terrain((roof + post).triangles, 0.0) is None
    assert find_terrain((roof + box((-3, -2, 0), (3, 2, 0.1))).triangles, -9.0) is None


def test_a_rover_passes_the_doorway_of_a_scan_and_meets_the_wall_behind(tmp_path, caplog, low_limit):
    walls = [((1, -1, 0), (1.1, -0.3, 1)), ((1, 0.3, 0), (1.1, 1, 1)), ((1, -0.3, 0.6), (1.1, 0.3, 1))]
    scan = sum(box(*wall) for wall in [*walls, ((2, -1, 0), (2.1, 1, 1))]).subdivide().subdivide().subdivide()
    scan.vertices += np.random.default_rng(0).uniform(0, 0.003, scan.vertices.shape)
    x, y, z = drive(tmp_path, scan, 0.06, 2500).T
    assert 1.6 < x[-1] < 2 and np.abs(y[:6]).max() < 0.01 and z[:6] == pytest.approx(0.06, abs=0.002)
    assert "up to 2.0 cm outside them" in caplog.text
