"""The rasteriser, against closed forms, MuJoCo's rays and the ray engine."""

import mujoco
import numpy as np
import pytest
from camera_kit import EVERY_GEOM_ASSETS, OPTICAL_AXES, WALL, leave_all_to_the_engine, picture, pinhole_rays

from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.selection import Hidden

LAMP = '<light pos="0 2 2" dir="1 -.5 -.5" diffuse=".7 .7 .7" cutoff="80"/>'


def sheets(name, *grids):
    """One textured mesh from (rows, columns, 3) grids of vertices."""
    faces, texture, first = [], [], 0
    for grid in grids:
        index = first + np.arange(grid.size // 3).reshape(grid.shape[:2])
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        faces.append(np.dstack([a, b, c, a, c, d]))
        texture.append(np.dstack(np.indices(index.shape)) / index.shape)
        first += index.size
    vertex, face, texcoord = (" ".join(map(str, np.concatenate(each, axis=None))) for each in (grids, faces, texture))
    return f'<mesh name="{name}" inertia="shell" vertex="{vertex}" face="{face}" texcoord="{texcoord}"/>'


def geom(mesh, position="0 0 0", euler="0 0 0"):
    return f'<geom type="mesh" mesh="{mesh}" pos="{position}" euler="{euler}" material="tiles"/>'


def crumpled(random, cells, x=0.0, half_size=0.4):
    y, z = np.meshgrid(*[np.linspace(-half_size, half_size, cells + 1)] * 2)
    return np.dstack([x + random.uniform(-0.06, 0.06, y.shape), y, z])


def scattered(random):
    """Meshes from one cluster of triangles to many, of which the finest have several to a pixel."""
    sizes = [1, 2, 3, 11, 12, 20, 32, 33]
    assets = "".join(sheets(f"sheet{cells}", crumpled(random, cells)) for cells in sizes)
    places = [(random.uniform(2, 3.5), *random.uniform(-1, 1, 2), *random.uniform(-180, 180, 3)) for _ in sizes * 2]
    return assets, "".join(
        geom(f"sheet{cells}", "{} {} {}".format(*place[:3]), "{} {} {}".format(*place[3:]))
        for cells, place in zip(sizes * 2, places, strict=True)
    )


def stacked(random):
    """Large triangles that cut through each other, in many layers."""
    layers = [crumpled(random, 1, x, half_size=1) for x in np.linspace(0, 1, 150)]
    return sheets("stack", *layers), geom("stack", "2.2 0 0", "10 20 30")


@pytest.mark.parametrize("make", [scattered, stacked])
def test_depth_is_mujocos_and_textures_and_shadows_are_the_engines(studio, monkeypatch, make):
    assets, geoms = make(np.random.default_rng(1))
    scene = (WALL + LAMP + geoms, EVERY_GEOM_ASSETS + assets, 0.2)
    sim = studio(*scene)
    data, model = picture(sim), sim.world.model
    state, rays = mujoco.MjData(model), pinhole_rays().reshape(-1, 3) @ OPTICAL_AXES
    mujoco.mj_forward(model, state)
    depths = [mujoco.mj_ray(model, state, np.zeros(3), ray, None, True, model.body("rig").id, None) for ray in rays]
    assert np.mean(np.less(depths, 3.9)) > 0.2
    np.testing.assert_allclose(data.depth.ravel(), depths, atol=1e-4)
    assert (picture(studio(*scene, shadows=False)).color != data.color).mean() > 0.1
    leave_all_to_the_engine(monkeypatch)
    assert np.isclose(data.color, picture(studio(*scene)).color, atol=2).mean() > 0.999


def clutter(random):
    """Shapes and meshes all around the camera, some so large that they reach behind it, and some on loose bodies."""
    kinds, sizes = ["box", "sphere", "capsule", "cylinder", "ellipsoid"], {1: 2.0, 2: 1.0, 5: 0.5, 9: 0.8}
    assets = "".join(sheets(f"sheet{cells}", crumpled(random, cells, 0, size)) for cells, size in sizes.items())
    shapes = [f'type="{kind}" size=".1 .15 .2"' for kind in kinds * 40]
    shapes += [f'type="mesh" mesh="sheet{cells}" material="tiles"' for cells in [1, *[2, 5, 9] * 8]]
    bodies = '<geom type="plane" size="0 0 1" pos="0 0 -3"/>'
    for index, shape in enumerate(shapes):
        place = random.normal(size=3)
        place *= random.uniform(1.6, 5) / np.linalg.norm(place)
        pose = 'pos="{} {} {}" euler="{} {} {}"'.format(*place, *random.uniform(-180, 180, 3))
        joint = "" if index % 7 else "<freejoint/>"
        bodies += f'<body name="thing{index}" {pose}>{joint}<geom {shape}/></body>'
    return bodies, EVERY_GEOM_ASSETS + assets


LENSES = {
    "pinhole": {},
    "distorted": {"distortion": [-0.25, 0.08, 0.01, -0.01]},
    "fisheye": {"distortion_model": "equidistant", "fx": 40},
    "rolling shutter": {"readout_time": 0.02},
    "rolling fisheye": {"distortion_model": "equidistant", "fx": 40, "readout_time": 0.02},
    "antialiased": {"antialiasing": True},
    "blurred": {"exposure_time": 0.01},
    "clipped": {"near": 2.0, "far": 4.0},
}


@pytest.mark.parametrize("lens", LENSES)
def test_a_random_scene_is_what_the_engine_sees_and_the_engine_is_hardly_asked(studio, monkeypatch, lens):
    def frame():
        random = np.random.default_rng(list(LENSES).index(lens))
        keys = {"width": 203, "height": 150, "fx": 130, "rate": 25, "capture_offset": 0.01, "shadows": False}
        sim = studio(*clutter(random), 0.3, channels=["color", "depth", "segmentation"], **keys | LENSES[lens])
        sim.set_pose("thing7", (1.2, 0.3, 0.1))
        sim.set_velocity("thing7", (0, 0.5, 0))
        sim.set_velocity("rig", random.uniform(-5, 5, 3), random.uniform(-2, 2, 3))
        (sample,) = sim.step(20)
        return sample.data.numpy()

    def blind_scene(geometry, _hidden):
        return RayScene(geometry, Hidden(frozenset(range(len(geometry.shapes)))))

    def agreement(data):
        return np.isclose(data.depth, expected.depth, rtol=0, atol=1e-4, equal_nan=True).mean()

    drawn = frame()
    with monkeypatch.context() as patch:
        patch.setattr("sensor_sim.render.tracer.RayScene", blind_scene)
        unaided = frame()
    leave_all_to_the_engine(monkeypatch)
    expected = frame()
    assert len(np.unique(expected.segmentation)) > 10
    assert agreement(drawn) > 0.9995
    assert (drawn.segmentation == expected.segmentation).mean() > 0.9998
    assert np.isclose(drawn.color, expected.color, atol=2).mean() > 0.999
    assert agreement(unaided) > 0.85


def test_a_swarm_of_more_shapes_than_a_block_visits_is_seen_whole(studio):
    rays = pinhole_rays()[16:32, 32:48].reshape(-1, 3)
    depths = np.random.default_rng(4).uniform(2, 3.5, (3, len(rays), 1))
    centres = (depths * (rays + np.array([0, 0.01, -0.01])[:, None, None] * (1, 1, 0))).reshape(-1, 3) @ OPTICAL_AXES
    gnats = "".join('<geom size=".005" pos="{} {} {}"/>'.format(*centre) for centre in centres)
    expected = depths[0, :, 0] - 0.005 / np.linalg.norm(rays, axis=1)  # The other two thirds are between the rays.
    np.testing.assert_allclose(picture(studio(WALL + gnats)).depth[16:32, 32:48].ravel(), expected, atol=1e-5)


def test_of_two_faces_in_one_plane_the_later_is_seen_all_over(studio):
    poster = '<geom type="box" size=".25 1 1" pos=".25 0 0" rgba="0 1 0 1"/>'
    wall = f'<body pos="3 0 0" euler="17 23 31"><geom type="box" size=".5 40 40" pos=".5 0 0"/>{poster}</body>'
    raised = wall.replace('pos=".25 0 0"', 'pos=".24995 0 0"')
    assert (picture(studio(wall)).color == picture(studio(raised)).color).mean() > 0.9995


def test_no_ray_slips_through_the_edges_and_corners_that_it_aims_at(studio):
    depths = np.random.default_rng(2).uniform(2, 2.02, (30, 27, 1))
    corners = pinhole_rays()[::2, ::3] * depths @ OPTICAL_AXES
    depth = picture(studio(WALL + geom("net"), EVERY_GEOM_ASSETS + sheets("net", corners))).depth
    assert depth[1:58, 1:78].max() < 2.021
    np.testing.assert_allclose(depth[::2, ::3][1:-1, 1:-1], depths[1:-1, 1:-1, 0], atol=1e-5)


@pytest.mark.parametrize("readout_time", [0, 0.02])
def test_a_mesh_is_met_where_it_is_when_each_row_is_read(studio, readout_time):
    board = '<mesh name="board" vertex="{}"/>'.format(
        " ".join(f"{x} {y} {z}" for x in (0, 0.1) for y in (-9, 9) for z in (-9, 9))
    )
    body = '<body name="board" pos="3 0 0"><freejoint/><geom type="mesh" mesh="board"/></body>'
    sim = studio(body, board, readout_time=readout_time, rate=25, capture_offset=0.01)
    sim.set_velocity("board", (-10, 0, 0))
    (sample,) = sim.step(20)
    expected = 3 - 10 * (0.01 + np.linspace(0, readout_time, 60))
    np.testing.assert_allclose(sample.data.numpy().depth[0], np.tile(expected[:, None], 80), atol=1e-4)


@pytest.mark.parametrize(("engine", "tilt"), [("embree", 0), ("numba", 0), ("numba", 30)])
def test_a_face_that_is_seen_edge_on_is_not_met_in_mid_air(studio, monkeypatch, engine, tilt):
    """Embree itself, in single precision, holds to this only for a face along the axes."""
    if engine == "embree":
        pytest.importorskip("embreex")
    monkeypatch.setattr("sensor_sim.geometry.rays.scene_geometry.default_engine", lambda: engine)
    random, rays = np.random.default_rng(3), pinhole_rays(640, 1, 400)[0] @ OPTICAL_AXES
    for _ in range(5):
        corners = np.array([(1.5, -0.5, 0), (2.5, -0.3, 0), (2, 0.6, 0), (2.2, 0, -0.7)])
        corners[:, :2] += random.uniform(-0.1, 0.1, (4, 2))
        spike = '<mesh name="spike" vertex="{}"/>'.format(" ".join(map(str, corners.ravel())))
        scene = (WALL + geom("spike", euler=f"{tilt} 0 0"), EVERY_GEOM_ASSETS + spike)
        _, depth, below = picture(studio(*scene, width=640, height=3, fx=400, rpy=[np.radians(tilt), 0, 0])).depth
        is_hit = depth < 3.9
        hits = np.column_stack([(rays * depth[:, None])[is_hit, :2], np.ones(is_hit.sum())])
        weights = hits @ np.linalg.inv(np.column_stack([corners[:3, :2], np.ones(3)]))
        assert weights.min(initial=0) > -1e-2
        assert (below < 3.9).sum() > 100
