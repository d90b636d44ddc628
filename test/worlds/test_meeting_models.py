"""Where an SDF world's fixed models meet: floors without seams, and visuals without speckles."""

import itertools

import numpy as np
import pytest
import trimesh
from world_kit import (
    FROM_ABOVE,
    FULL_AMBIENT,
    GROUND,
    ROVER,
    friction,
    model,
    picture,
    polyline,
    position,
    top_at,
)

from sensor_sim.loading.sdf_world.neighbours import touching_pairs
from sensor_sim.loading.sdf_world.tiling import tiled_floors


def slab(name, x, y=0, top=0.0, size=(3, 4), yaw=0.0, **more):
    return model(f"<box><size>{size[0]} {size[1]} 0.2</size></box>", name, f"{x} {y} {top - 0.1} 0 0 {yaw}", **more)


def paint(color):
    return f"<material><diffuse>{color}</diffuse></material>"


FLOORS = {
    "two boxes": slab("a", -0.9) + slab("b", 2.1),
    "a gap of 1 mm above the ground": GROUND + slab("a", -0.9, top=0.1) + slab("b", 2.101, top=0.1),
    "a box that is flush with the ground": GROUND + slab("b", 2.1, yaw=0.1),
    "a box and a mesh with y up": slab("a", -0.9)
    + model("<mesh><uri>floor.stl</uri></mesh>", pose=f"2.1 0 -0.1 {np.pi / 2} 0 0"),
    "the pieces of an outline": model(
        polyline([(-2, -2), (0.6, -2.5), (4, -2), (4, 2), (0.6, 2.5), (-2, 2), (-2.2, 0.1)], 0.1), pose="0 0 -0.1 0 0 0"
    ),
}


@pytest.mark.parametrize("floor", FLOORS)
def test_a_wheel_rolls_smoothly_from_one_floor_onto_the_next(sdf_world, tmp_path, caplog, floor):
    trimesh.creation.box((3, 0.2, 4)).export(tmp_path / "floor.stl")
    imu = {"type": "imu", "link": "imu_link", "rate": 1000}
    rover = {"file": ROVER, "gazebo_sensors": False, "drive": {"timeout": 0}}
    sim = sdf_world(FLOORS[floor], {"imu": imu}, robots={"rover": rover})
    sim.drive(0.5)
    sim.step(700)
    assert position(sim, "imu_link")[0] < 0.4
    upwards = [float(sample.data.linear_acceleration[0, 2]) for sample in sim.step(1600) if sample.sensor == "imu"]
    assert position(sim, "imu_link")[0] > 1
    assert upwards == pytest.approx([9.8] * 1600, abs=0.05)
    assert "contacts name the largest" in caplog.text


@pytest.mark.parametrize(
    ("other", "probe", "height"),
    [
        (slab("b", 3, 2), (4, -1), None),
        (slab("b", 3, collision=friction(0.1)), (3, 0), 0),
    ],
)
def test_floors_that_one_slab_would_falsify_stay_as_they_are(sdf_world, caplog, other, probe, height):
    sim = sdf_world(slab("a", 0) + other)
    assert sim.world.blueprint.geoms.collides.sum() == 2
    assert [top_at(sim, *place, 3) for place in ((0, 0), probe)] == pytest.approx([0, height], abs=1e-9)
    assert "wheels jolt" in caplog.text


def test_tables_walls_and_floors_that_do_not_touch_are_left_alone(sdf_world, caplog):
    tables = slab("a", 0, top=0.8, size=(2, 2)) + slab("b", 2, top=0.8, size=(2, 2))
    kerbs = slab("c", 0, 9, 0.2, (30, 0.2)) + slab("d", 0, 9, 0.2, (30, 0.2), yaw=0.5)
    sim = sdf_world(GROUND + tables + kerbs + slab("e", 0, -9, 0.1) + slab("f", 3.05, -9, 0.1))
    assert [top_at(sim, *place, 3) for place in ((2, 0), (5, 9), (3, -9), (1.52, -9))] == pytest.approx(
        [0.8, 0.2, 0.1, 0], abs=1e-9
    )
    assert not caplog.text


def test_the_smallest_of_visuals_in_one_plane_is_seen(sdf_world, tmp_path):
    corners = [(-0.4, -0.4, 0), (0.4, -0.4, 0), (0.4, 0.4, 0), (-0.4, 0.4, 0)]
    trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]).export(tmp_path / "mat.stl")
    tilt = "0 0 0 0.3 0.2 0"
    mat = model("<mesh><uri>mat.stl</uri></mesh>", "mat", tilt, visual=paint("0 0 1"))
    rug = model("<plane><size>2 2</size></plane>", "rug", tilt, visual=paint("0 1 0"))
    floor = model("<plane><size>9 9</size></plane>", "floor", tilt, visual=paint("1 0 0"))
    color, heights = picture(sdf_world, FULL_AMBIENT + mat + floor + rug)
    seen = color.argmax(axis=2)
    assert (seen[14:19, 14:19] == 2).all()
    assert (seen[10:23, 9:12] == 1).all()
    assert (seen[:, :5] == 0).all()
    assert heights[16, 16] == pytest.approx(0, abs=5e-4)


@pytest.mark.parametrize(("order", "scale"), [(1, 1), (-1, 1), (1, 0.5), (1, 2)])
def test_a_floor_and_the_ceiling_under_it_are_each_seen_from_their_side(sdf_world, tmp_path, order, scale):
    corners = [(-9, -9, 0), (9, -9, 0), (9, 9, 0), (-9, 9, 0)]
    sheet = trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]).subdivide(iterations=5)
    sheet.export(tmp_path / "ceiling.stl")
    (sheet + trimesh.creation.box(bounds=[(7, 7, 0), (8, 8, 0.2)])).export(tmp_path / "floor.stl")
    floor = model("<mesh><uri>floor.stl</uri></mesh>", "floor", visual=paint("0 0 1"))
    mesh = f"<mesh><uri>ceiling.stl</uri><scale>{scale} {scale} 1</scale></mesh>"
    ceiling = model(mesh, "ceiling", f"0 0 0 {np.pi} 0 0", visual=paint("1 0 0"))
    eyes = {"above": FROM_ABOVE, "below": FROM_ABOVE | {"xyz": [0, 0, -10], "rpy": [0, -np.pi / 2, 0]}}
    sim = sdf_world(FULL_AMBIENT + "".join([floor, ceiling][::order]), eyes)
    for eye, channel in (("above", 2), ("below", 0)):
        assert (sim.sensors[eye].capture(truth=True).data.color.argmax(-1) == channel).all()


def test_no_two_of_many_overlapping_rugs_stay_in_one_plane(sdf_world):
    random = np.random.default_rng(0)
    centers, sizes = random.uniform(-5, 5, (40, 2)), random.uniform(1, 6, (40, 2))
    rugs = (slab(f"m{i}", *centers[i], size=sizes[i], visual=paint(f"{i / 40} 1 0")) for i in range(40))
    compiled = sdf_world("".join(rugs)).world.model
    lifts = np.array([compiled.geom(f"m{i}_visual_0").pos[2] for i in range(40)])
    overlap = (np.abs(centers - centers[:, None]) < (sizes + sizes[:, None]) / 2 - 0.01).all(axis=2)
    assert (np.abs(lifts - lifts[:, None])[np.triu(overlap, 1)] > 1.9e-4).all()
    assert lifts.min() == 0
    assert lifts.max() < 2e-4 * overlap.sum(axis=1).max()


def test_visuals_that_only_abut_or_rest_on_each_other_do_not_move(sdf_world):
    halves = [[(0, 0), (4, 0), (4, 4)], [(0, 0), (4, 4), (0, 4)]]
    content = "".join(model(polyline(half), f"m{i}", visual=paint(f"{i} 1 0")) for i, half in enumerate(halves))
    sim = sdf_world(GROUND + content + slab("crate", -5, top=0.2, visual=paint("0 0 1")))
    assert [top_at(sim, *place, 2) for place in ((3, 1), (1, 3), (-5, 0))] == pytest.approx([1, 1, 0.2], abs=1e-6)


def test_touching_pairs_are_those_that_trying_all_gives():
    random = np.random.default_rng(0)
    low = random.integers(0, 12, (80, 3)).astype(float)
    high = low + random.integers(0, 4, (80, 3))
    expected = [
        (a, b) for a, b in itertools.combinations(range(80), 2) if (low[[a, b]].max(0) <= high[[a, b]].min(0)).all()
    ]
    assert sorted(map(tuple, np.sort(touching_pairs(low, high)).tolist())) == expected


@pytest.mark.parametrize("yaw", [0, 0.4])
@pytest.mark.parametrize("hole", [0, 0.1])
def test_a_small_hole_in_a_vast_floor_stays_open(sdf_world, caplog, yaw, hole):
    """Four tiles lie round the hole like a pinwheel's sails."""
    tiles = ""
    for index in range(4):
        turn = yaw + index * np.pi / 2
        center = complex(100 + hole / 4, 100 - hole / 4) * np.exp(1j * turn)
        tiles += slab(f"t{index}", center.real, center.imag, size=(200 - hole / 2, 200 + hole / 2), yaw=turn)
    sim = sdf_world(tiles)
    assert [top_at(sim, x, 0, 3) for x in (0, 1)] == pytest.approx([None if hole else 0, 0], abs=1e-5)
    assert ("wheels jolt" if hole else "contacts name the largest") in caplog.text


def test_tiles_are_whole_only_if_none_is_missing():
    random, square = np.random.default_rng(0), np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    for _ in range(30):
        turn = np.linalg.qr(random.normal(size=(2, 2)))[0]
        xs, ys = np.cumsum(10 ** random.uniform(-1.3, 2, (2, 5)), axis=1)
        cells = [
            (square * (np.diff(xs)[i] - 0.003, np.diff(ys)[j] - 0.003) + (xs[i], ys[j])) @ turn
            for i, j in itertools.product(range(4), repeat=2)
        ]
        [floor] = tiled_floors(cells, 0.005)
        assert floor.is_whole
        assert floor.areas.sum() == pytest.approx((np.ptp(xs) - 0.012) * (np.ptp(ys) - 0.012))
        del cells[random.choice([1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14])]
        [floor] = tiled_floors(cells, 0.005)
        assert not floor.is_whole


def test_the_slab_on_an_arch_leaves_the_way_under_it_open(sdf_world, tmp_path, caplog):
    corners = [(x, y, z) for x, z in ((0, 3), (0, 2.8), (4, 3), (4, 0)) for y in (-2, 2)]
    trimesh.convex.convex_hull(corners).export(tmp_path / "half.stl")
    half = "<mesh><uri>half.stl</uri></mesh>"
    sim = sdf_world(
        model(half, "east") + model(half, "west", f"0 0 0 0 0 {np.pi}"),
        objects={"ball": {"shape": "sphere", "radius": 0.1, "xyz": [0, 0, 1], "static": False}},
    )
    assert "contacts name the largest" in caplog.text
    sim.step(200)
    assert position(sim, "ball") == pytest.approx([0, 0, 1 - 9.8 * 0.2**2 / 2], abs=0.002)


@pytest.mark.parametrize(("gone", "x", "kept_x"), [("small", 3, 0), ("large", 0, 3)])
def test_a_deleted_floor_leaves_a_hole_and_the_rest_at_its_height(sdf_world, gone, x, kept_x):
    sim = sdf_world(slab("large", 0, size=(4, 4)) + slab("small", 3, size=(2, 4)))
    sim.delete(gone)
    assert [top_at(sim, each, 0, 3) for each in (x, kept_x)] == pytest.approx([None, 0], abs=1e-6)
    sim.reset()
    assert top_at(sim, x, 0, 3) == pytest.approx(0, abs=1e-6)
