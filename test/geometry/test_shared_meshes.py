"""A mesh that is placed often is stored once, and looks as it does when each place has its own."""

import ctypes.util
import importlib.util
import itertools

import mujoco
import numpy as np
import pytest
import trimesh
from test_ray_casting import engine, hits, load, poses  # noqa: F401

from sensor_sim.geometry.rays import scene_geometry
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.model.blueprint import Blueprint

HAS_OPENGL = importlib.util.find_spec("pyrender") and ctypes.util.find_library("EGL")


def rock(name, subdivisions, scale=(0.3, 0.2, 0.25)):
    """Lopsided, and with texture coordinates."""
    mesh = trimesh.creation.icosphere(subdivisions)
    vertices = (mesh.vertices + 0.3 * mesh.vertices[:, [1, 2, 0]] ** 2) * scale
    rows = {"vertex": vertices, "face": mesh.faces, "texcoord": mesh.vertices[:, :2]}
    return (
        f'<mesh name="{name}" ' + " ".join(f'{key}="{" ".join(map(str, a.ravel()))}"' for key, a in rows.items()) + "/>"
    )


def yard(rig=""):
    """A wall of rocks of two kinds, and a cart that carries two more. A box comes after them all."""
    fixed = "".join(
        f'<geom type="mesh" mesh="{("fine", "coarse")[n % 2]}" pos="3 {0.7 * y} {0.7 * z}" euler="{40 * n} {25 * n} 0" '
        f'material="{("tiles", "cube", "red")[n % 3]}"/>'
        for n, (y, z) in enumerate(itertools.product(range(-2, 3), range(-1, 2)))
    )
    return f"""
<mujoco>
  <option timestep="0.002" gravity="0 0 0"><flag contact="disable"/></option>
  <asset>
    {rock("fine", 2)}{rock("coarse", 1)}
    <texture name="tiles" type="2d" builtin="checker" rgb1=".2 .3 .4" rgb2=".9 .8 .7" width="16" height="16"/>
    <texture name="cube" type="cube" builtin="checker" rgb1="1 .3 .2" rgb2=".2 .8 .7" width="16" height="16"/>
    <material name="tiles" texture="tiles"/><material name="cube" texture="cube"/><material name="red" rgba="1 0 0 1"/>
  </asset>
  <worldbody>
    <light pos="0 1 3" dir="1 -.3 -1" cutoff="70"/>{fixed}
    <body name="cart" pos="2 0 0"><freejoint/>
      <geom type="mesh" mesh="fine" pos="0 .4 0" euler="10 20 30"/><geom type="mesh" mesh="coarse" pos="0 -.4 0"/>
    </body>
    <body name="rig"><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>{rig}</body>
    <body pos="4 0 0"><geom type="box" size=".1 3 3"/></body>
  </worldbody>
</mujoco>"""


@pytest.fixture
def share(monkeypatch):
    """From its call on, even the few rocks of a test are shared."""

    def lower_the_thresholds():
        monkeypatch.setattr(scene_geometry, "FEWEST_COPIES", 2)
        monkeypatch.setattr(scene_geometry, "FEWEST_SAVED_TRIANGLES", 1)

    return lower_the_thresholds


def rays_at_the_rocks(count=2000):
    directions = np.random.default_rng(1).uniform((1, -0.6, -0.35), (1, 0.6, 0.35), (count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


@pytest.mark.parametrize(("places", "stored"), [(500, 1), (15, 15)])
def test_a_mesh_is_stored_once_if_it_is_placed_often(places, stored):
    geoms = "".join(f'<geom type="mesh" mesh="rock" pos="{place} 0 0"/>' for place in range(places))
    model, _ = load(f"<mujoco><asset>{rock('rock', 3)}</asset><worldbody>{geoms}</worldbody></mujoco>")
    assert len(SceneGeometry(Blueprint(model)).primitives) == stored * model.nmeshface


def test_rays_meet_fixed_and_carried_copies_where_mujoco_does(engine, share):  # noqa: F811
    share()
    model, data = load(yard())
    data.qpos[:7] = 2, 0.2, 0.1, 0.8, 0.6, 0, 0
    geometry, directions = SceneGeometry(Blueprint(model), engine=engine), rays_at_the_rocks()
    assert len(geometry.primitives) == model.nmeshface + 1
    ray_scene = RayScene(geometry)
    scene = ray_scene.pose(poses(model, data)[None])
    distances, geoms, normals = hits(scene, np.zeros(3), directions)
    true_geoms, true_normals = np.empty((len(directions), 1), np.int32), np.empty((len(directions), 3))
    rays = zip(directions, true_geoms, true_normals, strict=True)
    true = [mujoco.mj_ray(model, data, np.zeros(3), ray, None, True, -1, geom, normal) for ray, geom, normal in rays]
    assert len(set(geoms)) >= model.ngeom - 1
    np.testing.assert_array_equal(geoms, true_geoms[:, 0])
    np.testing.assert_allclose(distances, true, atol=5e-5)
    np.testing.assert_allclose(np.abs(np.sum(normals * true_normals, axis=1)), 1, atol=1e-4)
    # From just before the box, only rocks can shade the way back.
    is_shaded = hits(scene, directions * (3.8 / directions[:, :1]), -directions, is_shadow=True)[1] >= 0
    np.testing.assert_array_equal(is_shaded, geoms != model.ngeom - 1)


def test_hidden_triangles_leave_a_hole_in_their_own_copy_alone(engine, share):  # noqa: F811
    def distances():
        model, data = load(yard())
        geometry = SceneGeometry(Blueprint(model), engine=engine)
        triangles = geometry.primitives_of([4])
        front = triangles[geometry.corners(triangles)[:, :, 0].mean(axis=1) < 3]
        ray_scene = RayScene(geometry, geometry.hide(np.array([5]), front))
        return hits(ray_scene.pose(poses(model, data)[None]), np.zeros(3), rays_at_the_rocks())[:2]

    merged, geoms = distances()
    share()
    assert 5 not in geoms and np.median(merged[geoms == 4]) > 3.1
    np.testing.assert_allclose(distances()[0], merged, atol=5e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"renderer": "raycast", "readout_time": 0.004},
        {"renderer": "pathtrace", "samples": 2},
        pytest.param({"renderer": "pyrender"}, marks=pytest.mark.skipif(not HAS_OPENGL, reason="it needs OpenGL")),
        {"device": "cuda", "width": 8, "height": 6, "fx": 7},
    ],
    ids=["raycast", "pathtrace", "pyrender", "gpu"],
)
def test_sensors_housed_in_a_copy_see_the_same_as_without_sharing(simulate, share, keys):
    def readings():
        camera = {"type": "camera", "link": "rig", "width": 80, "height": 60, "fx": 70} | keys
        camera["channels"] = ["color", "depth", "segmentation", "normals"]
        camera["segmentation_level"] = "geom"
        lidar = {"type": "lidar", "link": "rig"}
        device = camera.pop("device", "cpu")
        sensors = {"camera": camera} | ({"lidar": lidar} if device == "cpu" else {})
        sim = simulate(yard('<geom type="mesh" mesh="fine"/>'), sensors, device=device)
        sim.set_velocity("cart", (0, 2, 0), (3, 0, 0))
        first = {sample.sensor: sample.data for sample in reversed(sim.step(51 if device == "cpu" else 1))}
        return {name: value.cpu().double().numpy() for data in first.values() for name, value in data._asdict().items()}

    merged = readings()
    share()
    shared = readings()
    assert merged["depth"].min() > 1.5 and len(np.unique(merged["segmentation"])) > 5
    for name, expected in merged.items():
        agrees = np.isclose(shared[name], expected, rtol=0, atol=2 if name == "color" else 1e-3, equal_nan=True)
        assert agrees.mean() > 0.995, name
