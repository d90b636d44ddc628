"""A sensor sees out of its housing and sees the rest of its robot, however the surfaces are divided into meshes."""

import ctypes.util
import gc
import importlib.util
import itertools

import mujoco
import numpy as np
import pytest

from sensor_sim.geometry.rays.crossings import find_crossings
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.raster.boxes import BoxPoser

ROOM = """
<mujoco>
  <option timestep="0.002" gravity="0 0 0"><flag contact="disable"/></option>
  <visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>
  <asset>{meshes}</asset>
  <worldbody>
    <geom type="box" size="3 3 3" rgba="1 0 0 1"/>{others}
    <body name="base">{joint}<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>{own}<body name="eye"/></body>
  </worldbody>
</mujoco>"""
LIDAR = {"type": "lidar", "link": "eye", "rings": 5, "columns": 181, "elevation_deg": [-40, 40], "rolling": False}
CAMERA = {"type": "camera", "link": "eye", "width": 40, "height": 30, "fx": 25}
# Each is a centre and half sizes. The can is sunk into the deck, and the mast stands on it.
CAN, CAVITY = ((0.002, 0.001, 0), (0.04, 0.04, 0.04)), ((0.002, 0.001, 0), (0.03, 0.03, 0.025))
DECK, MAST = ((0.1, 0, -0.08), (0.4, 0.3, 0.05)), ((0.25, 0.033, 0.1), (0.02, 0.04, 0.2))
ROOF = (0, 0, 0.06), (0.3, 0.3, 0.005)
POSTS = [((x, y, 0), (0.008, 0.008, 0.06)) for x in (-0.09, 0.09) for y in (-0.07, 0.07)]
has_opengl = importlib.util.find_spec("pyrender") and ctypes.util.find_library("EGL")
needs_opengl = pytest.mark.skipif(not has_opengl, reason="it needs pyrender2 and libegl1, which CI installs")


def faces_of(box, cuts=1):
    """(6, triangles, 3, 3), wound either way."""
    marks, faces = np.linspace(-1, 1, cuts + 1), []
    for axis, side in itertools.product(range(3), (-1, 1)):
        tiles = itertools.product(itertools.pairwise(marks), repeat=2)
        halves = [
            [(side, a, c), (side, b, d), corner] for (a, b), (c, d) in tiles for corner in ((side, a, d), (side, b, c))
        ]
        faces.append(np.roll(halves, axis, axis=-1))
    return np.array(faces) * box[1] + box[0]


def boxes(*each):
    return "".join(f'<geom type="box" pos="{words(at)}" size="{words(half)}" rgba="0 1 0 1"/>' for at, half in each)


def words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


@pytest.fixture
def robot(simulate):
    """Makes a robot of these meshes, each an array of triangles and each on a link of its own, in a red room."""

    def make(sensor, *meshes, own="", others="", joint="<freejoint/>", **settings):
        assets = ""
        for index, mesh in enumerate(meshes):
            faces = words(range(np.size(mesh) // 3))
            assets += f'<mesh name="m{index}" inertia="shell" vertex="{words(mesh)}" face="{faces}"/>'
            own += f'<body><geom type="mesh" mesh="m{index}" rgba="0 1 0 1" contype="0" conaffinity="0"/></body>'
        return simulate(ROOM.format(meshes=assets, own=own, others=others, joint=joint), {"it": sensor}, **settings)

    return make


def seen(sim):
    return sim.sensors["it"].capture().data.numpy()


def merged(*each, cuts=1):
    return np.concatenate([faces_of(box, cuts) for box in each])


def distances_to(solids, directions):
    """The closed form for boxes in the room, in lengths of the directions."""
    with np.errstate(divide="ignore"):
        nearest = 3 / np.abs(directions).max(axis=-1)
        for at, half in solids:
            ends = np.array([np.subtract(at, half) / directions, np.add(at, half) / directions])
            enter, leave = ends.min(axis=0).max(axis=-1), ends.max(axis=0).min(axis=-1)
            nearest = np.where((enter > 0) & (enter <= leave), np.minimum(enter, nearest), nearest)
    return nearest


def lidar_rays(columns=181):
    up, around = np.meshgrid(np.radians(np.linspace(-40, 40, 5)), np.arange(columns) * 2 * np.pi / columns - np.pi)
    return np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]).T


def camera_rays():
    rows, columns = np.mgrid[:30, :40]
    return np.dstack([np.ones(rows.shape), (19.5 - columns) / 25, (14.5 - rows) / 25])


def plates(half=0.04):
    """A can of six, which overlap at its edges."""
    return [(side * half * axis, half + 0.002 - half * axis) for axis in np.eye(3) for side in (-1, 1)]


CANS = {
    "a primitive": lambda rest: ([merged(*rest)], boxes(CAN)),
    "one mesh with the rest": lambda rest: ([merged(CAN, *rest)], ""),
    "a band and lids": lambda rest: ([faces_of(CAN)[:4], faces_of(CAN)[4:]], boxes(*rest)),
    "halves, one with the rest": lambda rest: ([faces_of(CAN)[::2], [*faces_of(CAN)[1::2], *merged(*rest)]], ""),
    "hollow": lambda rest: ([merged(CAN, CAVITY, *rest)], ""),
    "loose plates": lambda rest: ([], boxes(*plates(), *rest)),
    "finer than the rays that are tried": lambda rest: ([merged(CAN, cuts=24)], boxes(*rest)),
}


@pytest.mark.parametrize("can", CANS)
@pytest.mark.parametrize("rest", [[DECK, MAST], [DECK, ROOF, *POSTS]], ids=["mast", "cage"])
def test_a_lidar_sees_all_but_its_can(robot, caplog, can, rest):
    meshes, own = CANS[can](rest)
    sim = robot(LIDAR | {"columns": 1501}, *meshes, own=own)
    np.testing.assert_allclose(seen(sim).ranges[0], distances_to(rest, lidar_rays(1501)), atol=1e-4)
    assert not caplog.text


def test_a_cage_with_no_can_keeps_all_its_parts(robot):
    cage = [DECK, ROOF, *POSTS]
    np.testing.assert_allclose(seen(robot(LIDAR, merged(*cage))).ranges[0], distances_to(cage, lidar_rays()), atol=1e-4)


def test_a_sensor_deep_in_a_chassis_of_two_meshes_sees_out_and_one_in_a_hollow_hold_sees_that(robot):
    outer, inner = ((0, 0, 0), (0.9, 0.9, 0.9)), ((0, 0, 0), (0.8, 0.8, 0.8))
    solid = robot(LIDAR, faces_of(outer)[::2], faces_of(outer)[1::2])
    np.testing.assert_allclose(seen(solid).ranges[0], distances_to([], lidar_rays()), atol=1e-4)
    strut = np.array([[(0.8, 0.8, 0.8), (0.9, 0.9, 0.9), (0.9, 0.9, -0.9)]])  # it makes one shell of the two
    hollow = robot(LIDAR, np.concatenate([merged(outer, inner).reshape(-1, 3, 3), strut]))
    np.testing.assert_allclose(seen(hollow).ranges[0], distances_to([], lidar_rays()) * 0.8 / 3, atol=1e-4)


def test_a_sensor_in_a_fixed_chassis_sees_out_or_is_warned_of(robot, caplog):
    chassis = robot(LIDAR, faces_of(((0.2, 0, 0), (0.4, 0.3, 0.15))), joint="")
    np.testing.assert_allclose(seen(chassis).ranges[0], distances_to([], lidar_rays()), atol=1e-4)
    assert not caplog.messages
    robot(LIDAR, faces_of(((0.7, 0, 0), (0.9, 0.3, 0.15))), joint="")
    assert len(caplog.messages) == 1 and "block" in caplog.text


@pytest.mark.parametrize("joint", ["<freejoint/>", ""], ids=["free", "fixed"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_what_is_too_near_blocks_unless_it_is_the_sensors_own_cover(robot, joint, device):
    cover, stranger = ((0, 0.05, 0), (0.06, 0.001, 0.06)), ((-0.02, 0, 0), (0.001, 0.004, 0.1))
    keys = LIDAR | {"min_range": 0.9, "columns": 31}
    sim = robot(keys, merged(cover, MAST), others=boxes(stranger), joint=joint, device=device)
    expected = distances_to([stranger, MAST], lidar_rays(31))
    ranges = sim.sensors["it"].capture().data.ranges[0].cpu()
    np.testing.assert_allclose(ranges, np.where(expected < 0.9, -np.inf, expected), atol=1e-4)


@pytest.mark.parametrize("renderer", ["raycast", "pathtrace", pytest.param("pyrender", marks=needs_opengl)])
def test_colour_and_depth_pass_a_case_and_a_wide_cover_that_share_a_mesh_with_a_mast(robot, caplog, renderer):
    case, cover = ((0, 0, 0), (0.004, 0.07, 0.07)), ((0.02, 0, 0), (0.001, 0.3, 0.3))
    for housing in ([case, cover], [((0, 0, 0), (0.1, 0.1, 0.1))]):
        frame = seen(robot(CAMERA | {"renderer": renderer}, merged(*housing, MAST)))
        expected = distances_to([MAST], camera_rays())
        np.testing.assert_allclose(frame.depth[0], expected, atol=1e-4)
        is_red = frame.color[0, ..., 0] > 128
        assert np.mean(is_red == (expected > 1)) > 0.96  # but for the mast's edges, which may be blended
    assert not caplog.text


def test_a_blocked_sensor_is_warned_of_once_with_the_links_name(robot, caplog):
    wall = boxes(((0.1, 0, 0), (0.01, 1, 1)))
    sim = robot(CAMERA, own=f'{boxes(CAN)}<body name="shield">{wall}</body>')
    np.testing.assert_allclose(seen(sim).depth, 0.09, atol=1e-5)
    sim.sensors["it"].configure(xyz=[0.001, 0, 0])
    assert caplog.text.count("sensor 'it' sees little but its own robot: the link 'shield' blocks") == 1
    caplog.clear()
    robot(LIDAR, own=f'<body name="dome"><joint/>{boxes(CAN)}</body>')
    assert "the link 'dome' blocks" in caplog.text
    caplog.clear()
    robot(LIDAR | {"ignore_links": "dome"}, own=f'<body name="dome"><joint/>{boxes(CAN)}</body>')
    robot(CAMERA, others=wall)
    assert not caplog.text


def test_the_first_crossing_of_each_ray_is_mujocos():
    model = mujoco.MjModel.from_xml_string("""<mujoco>
      <asset><mesh name="wedge" vertex="0 0 0  .8 0 0  0 .6 0  0 0 .7  .5 .5 .5"/></asset>
      <worldbody><geom type="mesh" mesh="wedge" pos=".1 0 -.2"/><geom size=".3" pos="-.5 0 0"/>
        <geom type="capsule" size=".1 .4" pos="0 -.5 0" euler="30 40 0"/><geom type="box" size="2 3 4" euler="9 8 7"/>
        <geom type="cylinder" size=".3 .1" pos="0 0 -.6" euler="0 20 0"/>
        <geom type="ellipsoid" size=".1 .2 .3" pos="-.2 0 .8"/>
    </worldbody></mujoco>""")
    data, geometry, origin = mujoco.MjData(model), SceneGeometry(Blueprint(model)), np.array([0.01, 0.02, 0.03])
    mujoco.mj_forward(model, data)
    directions = np.random.default_rng(0).normal(size=(500, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    crossings, first = (
        find_crossings(geometry, np.arange(len(geometry.primitives)), origin, directions),
        np.full(500, 9.0),
    )
    np.minimum.at(first, crossings.rays, crossings.distances)
    expected = [mujoco.mj_ray(model, data, origin, direction, None, True, -1, None) for direction in directions]
    np.testing.assert_allclose(first, expected, atol=1e-5)


def test_a_housing_is_passed_whole_where_rays_leave_it_by_a_recess_and_enter_it_again(robot):
    outline = np.array([(-4, -4), (4, -4), (4, 4), (2, 4), (2, 0.3), (1, 0.3), (1, 4), (-4, 4)]) / 100
    low, high = (np.column_stack([outline, np.full(8, z)]) for z in (-0.03, 0.03))
    sides = [[(low[i - 1], low[i], high[i]), (low[i - 1], high[i], high[i - 1])] for i in range(8)]
    lids = faces_of(((0, 0, 0), (0.04, 0.04, 0.03)))[4:]
    ranges = seen(robot(LIDAR, np.concatenate([sides, lids]), own=boxes(*POSTS))).ranges[0]
    np.testing.assert_allclose(ranges, distances_to(POSTS, lidar_rays()), atol=1e-4)


def test_a_camera_that_sits_on_a_surface_is_not_blinded_by_it(robot):
    wall = boxes(((-0.49999, 0, 0), (0.5, 1, 1)))
    np.testing.assert_allclose(seen(robot(CAMERA, others=wall)).depth[0], 3, atol=1e-4)


def test_a_camera_that_is_moved_through_a_mesh_keeps_nothing_of_its_earlier_places(robot):
    def posers():
        gc.collect()
        return sum(type(each) is BoxPoser for each in gc.get_objects())

    parts = [(DECK[0], (0.35, 0.3, 0.05)), MAST]
    sim = robot(CAMERA, merged(*parts, cuts=12))
    at_first = posers()
    for x in np.linspace(-0.2, 0.2, 6):
        sim.sensors["it"].configure(xyz=[x, 0, -0.02])
    assert posers() <= at_first
    sim.sensors["it"].configure(xyz=[0, 0, 0])
    np.testing.assert_allclose(seen(sim).depth[0], distances_to(parts, camera_rays()), atol=1e-4)
