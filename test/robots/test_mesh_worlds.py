"""Where a mesh world's ground lies, how smooth its floors are, and how far out it may be."""

import re

import mujoco
import numpy as np
import pytest
import trimesh
import yaml
from robot_kit import FIRST, ROVER, make_world, mesh_points, position_of, run

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.meshes.concave import convex_pieces

MAP_ORIGIN = np.array([412345.37, 5412345.81, 0.0])


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def sheet(keep=lambda x, y: x < 9):
    """The floor from (-1, -2) to (4, 2), in random triangles, without those whose centres `keep` rejects."""
    cells = np.mgrid[-1:4:0.5, -2:2:0.5].reshape(2, -1).T[:, None]
    corners = cells + np.array([(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)])
    hubs = np.broadcast_to(cells + np.random.default_rng(0).uniform(0.05, 0.45, cells.shape), corners.shape)
    fans = np.stack([corners, np.roll(corners, -1, axis=1), hubs], axis=2).reshape(-1, 3, 2)
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.pad(fans, [(0, 0), (0, 0), (0, 1)])))
    mesh.update_faces(keep(*mesh.triangles_center[:, :2].T))
    return mesh


def outside_hole(x, y):
    return (np.abs(x - 1) > 0.5) | (np.abs(y - 1) > 0.5)


WALL = box((0.5, 0.5, 0), (1.5, 1.5, 1))
CONVEX_FLOORS = {
    "sheet": sheet(),
    "wall on it": sheet() + WALL,
    "wall set into it": sheet(outside_hole) + WALL,
    "tiles": box((-1, -2, -0.1), (0.7, 2, 0)) + box((0.7, -2, -0.2), (4, 0, 0)) + box((0.6, 0, -0.1), (4, 2, 0)),
}
OPEN_FLOORS = {
    "hole": sheet(outside_hole),
    "inward corner": sheet(lambda x, y: (x < 1) | (y < 0.5)),
    "slabs": box((-1, -2, -0.1), (0.7, 2, 0)) + box((0.7, -1, -0.1), (4, 0.5, 0)),
}
FLOORS = CONVEX_FLOORS | OPEN_FLOORS


def world_of(folder, mesh, robot_at=None, **options):
    mesh.export(folder / "world.obj")
    robots = {"rover": {"file": ROVER, "xyz": robot_at, "drive": {"timeout": 0}}} if robot_at else {}
    return make_world({"file": folder / "world.obj", "mesh": options}, **robots)


def worst_jolt(folder, mesh, height, **options):
    """The greatest acceleration of a rover that rolls steadily over the floor."""
    world = world_of(folder, mesh, [-0.7, -0.02, height + 0.06], xyz=[0, 0, height], **options)
    world.actuation.drive(FIRST, 0, 0.5, 0.0, None)
    run(world, 1.5)
    positions, velocities = run(world, 2.5)
    assert positions[-1, [0, 2]] == pytest.approx([1.25, height + 0.06], abs=0.08)
    return np.abs(np.diff(velocities[:, :3], axis=0)).max() / 0.002


@pytest.mark.parametrize("height", [0.0, -1.3])
@pytest.mark.parametrize("name", FLOORS)
def test_any_floor_on_the_ground_is_smooth(tmp_path, caplog, name, height):
    assert worst_jolt(tmp_path, FLOORS[name], height) < 0.02 and not caplog.text


def test_a_floor_that_is_stood_upright_by_a_rounded_angle_is_smooth(tmp_path):
    y_up = FLOORS["hole"].copy().apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    assert worst_jolt(tmp_path, y_up, 0.0, rpy=[1.5708, 0, 0]) < 0.02


@pytest.mark.parametrize("name", CONVEX_FLOORS)
def test_a_raised_floor_with_no_opening_is_smooth(tmp_path, caplog, name):
    assert worst_jolt(tmp_path, FLOORS[name], 0.7) < 0.02 and not caplog.text


@pytest.mark.parametrize("name", OPEN_FLOORS)
def test_a_raised_floor_with_an_opening_names_the_setting_that_makes_it_smooth(tmp_path, caplog, name):
    assert worst_jolt(tmp_path, FLOORS[name], 0.7) > 0.1
    setting = yaml.safe_load(re.search(r"ground_height: \S+", caplog.text)[0])
    caplog.clear()
    assert worst_jolt(tmp_path, FLOORS[name], 0.7, **setting) < 0.02 and not caplog.text


@pytest.mark.parametrize("roof", [[], [sheet().apply_translation((0, 0, 2))]], ids=["open", "roofed"])
def test_a_robot_falls_through_a_hole_in_a_raised_floor(tmp_path, roof):
    mesh = trimesh.util.concatenate([FLOORS["hole"], *roof])
    world = world_of(tmp_path, mesh, [1, 1, 0.6], xyz=[0, 0, 0.5])
    run(world, 1)
    assert position_of(world, "base_link")[2] == pytest.approx(0.06, abs=0.005)


SUNK_WALLS = box((1, -2, -0.5), (1.2, 2, 0.5)) + box((-2.2, -2, -0.3), (-2, 2, 0.5))


def two_sided(mesh):
    return trimesh.Trimesh(mesh.vertices, np.vstack([mesh.faces, mesh.faces[:, ::-1]]), process=False)


def test_walls_that_reach_into_the_ground_stop_a_robot(tmp_path):
    world = world_of(tmp_path, SUNK_WALLS, [0, 0, 0.06])
    world.actuation.drive(FIRST, 0, 0.5, 0.0, None)
    run(world, 3)
    assert position_of(world, "base_link") == pytest.approx([1 - 0.11, 0, 0.06], abs=0.03)


@pytest.mark.parametrize(
    ("mesh", "height"),
    [
        (two_sided(SUNK_WALLS), 0),
        (SUNK_WALLS + box((-2, -2, -0.4), (1, 2, -0.2)), -0.2),
        (SUNK_WALLS.copy().apply_translation((0, 0, -3)), -3.5),
        (FLOORS["hole"] + box((0.5, 0.5, -0.9), (1.5, 1.5, -0.8)), -0.8),
        (box((-3, -3, -1.5), (3, 3, 1.5)) + box((0, 0, -1.5), (1, 1, -0.7)), -1.5),
        (two_sided(box((-3, -3, -1.5), (3, 3, 1.5))), -1.5),
        (box((0, 0, 1), (1, 1, 2)), 0),
    ],
    ids=["two-sided walls", "floor", "all below", "pit", "furnished room", "two-sided room", "in the air"],
)
def test_the_ground_is_at_zero_unless_it_would_hide_something(tmp_path, mesh, height):
    assert world_of(tmp_path, mesh).model.geom("floor").pos[2] == pytest.approx(height)


@pytest.mark.parametrize("yard", [0.0, 0.1, 3.0])
def test_the_ground_does_not_fill_a_small_pit_in_a_floor(tmp_path, yard):
    mesh = box((-10, -10, yard - 0.05), (10, 10, yard)) + box((10, 0, -1.05), (11, 1, -1))
    assert world_of(tmp_path, mesh).model.geom("floor").pos[2] == pytest.approx(-1, abs=0.01)


def test_a_world_in_map_coordinates_keeps_its_shape_and_names_the_shift(tmp_path, caplog):
    far = WALL.copy().apply_translation(MAP_ORIGIN)
    world = world_of(tmp_path, far, xyz=[1, 0, 0])
    for geom in np.flatnonzero(world.model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value):
        points = mesh_points(world, geom) - (1, 0, 0)
        assert np.abs([points.min(axis=0), points.max(axis=0)] - far.bounds).max() < 1e-5
    shift = yaml.safe_load(re.search(r"xyz: \[.*?\]", caplog.text)[0])
    caplog.clear()
    assert np.abs(mesh_points(world_of(tmp_path, far, **shift), 2)).max() < 2 and not caplog.text


def test_solids_stay_whole_and_flat_patches_are_merged():
    ball, turned_in = trimesh.creation.icosphere(1), WALL.triangles[:, ::-1]
    ring = trimesh.creation.annulus(1, 2, 1, sections=8)
    meshes = ball.triangles, turned_in, WALL.triangles[1:], ring.triangles, sheet().triangles
    assert [len(convex_pieces(triangles)) for triangles in meshes] == [1, 6, 6, 16 + 2 * 16, 1]
    with_fin = np.vstack([WALL.triangles, [[(0.5, 0.5, 0), (0.5, 0.5, 1), (0, 0, 0)]]])
    assert len(convex_pieces(with_fin)) == 2 and len(convex_pieces(with_fin[-1:])) == 1


def test_too_many_pieces_are_refused():
    with pytest.raises(ConfigError, match="collision_file"):
        convex_pieces(np.random.default_rng(0).random((20_001, 3, 3)))
