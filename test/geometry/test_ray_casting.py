"""Both ray engines against MuJoCo's own rays and against closed forms."""

import importlib.util

import mujoco
import numpy as np
import pytest

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import add, scale, store, vector_at
from sensor_sim.geometry.bvh import COUNT, FIRST, build_bvh
from sensor_sim.geometry.rays import embree
from sensor_sim.geometry.rays.casting import cast, occlude
from sensor_sim.geometry.rays.packet import LANES, new_packet, set_ray, skip_ray
from sensor_sim.geometry.rays.ray_scene import RayScene
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.rays.surface import surface_at
from sensor_sim.geometry.selection import Hidden, select_geoms
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.model.blueprint import Blueprint

EVERY_TYPE = """
<mujoco>
  <asset>
    <mesh name="wedge" vertex="0 0 0  .8 0 0  0 .6 0  0 0 .7  .5 .5 .5"/>
    <hfield name="hills" nrow="3" ncol="4" size=".8 .6 .5 .2" elevation="0 1 0 .3  .2 .9 .1 1  1 0 .5 .2"/>
  </asset>
  <worldbody>
    <geom type="plane" size="0 3 1" pos="0 0 -2"/>
    <geom type="hfield" hfield="hills" pos="1 1 -1" euler="10 0 20"/>
    <geom type="sphere" size=".4" pos="-1 1 0"/>
    <body pos="0 -1 1" euler="20 30 40"><geom type="cylinder" size=".3 .5" pos=".1 0 0" euler="0 50 0"/></body>
    <body pos="1 -1 0"><freejoint/>
      <geom type="capsule" size=".2 .4" euler="30 40 0"/>
      <body pos="0 .2 .8" euler="0 0 70"><geom type="box" size=".3 .2 .1" euler="10 20 30"/></body>
    </body>
    <body pos="-1 -1 -1"><freejoint/><geom type="ellipsoid" size=".5 .3 .2"/></body>
    <body pos="0 1 1" mocap="true"><geom type="mesh" mesh="wedge"/></body>
  </worldbody>
</mujoco>"""


@pytest.fixture(params=["embree", "embree with 8 lanes", "numba"])
def engine(request, monkeypatch):
    if request.param != "numba" and not importlib.util.find_spec("embreex"):
        pytest.skip("embreex is not installed")
    if request.param == "embree with 8 lanes":
        monkeypatch.setattr(embree, "native_lanes", lambda: 8)
    return request.param.split()[0]


@kernel
def cast_all(scene, origins, directions, times, is_shadow, distances, geoms, normals):
    packet = new_packet()
    for first in range(0, len(origins), LANES):
        for lane in range(LANES):
            ray = first + lane
            if ray < len(origins):
                set_ray(packet, lane, vector_at(origins[ray], 0), vector_at(directions[ray], 0), 0.0, 50.0, times[ray])
            else:
                skip_ray(packet, lane)
        if is_shadow:
            occlude(scene, packet)
        else:
            cast(scene, packet)
        for lane in range(min(LANES, len(origins) - first)):
            ray = first + lane
            direction = vector_at(directions[ray], 0)
            geoms[ray] = primitive = packet.primitive[lane]
            if primitive >= 0 and not is_shadow:
                point = add(vector_at(origins[ray], 0), scale(direction, packet.distance[lane]))
                surface = surface_at(scene, primitive, packet.u[lane], packet.v[lane], point, direction, times[ray])
                distances[ray], geoms[ray] = packet.distance[lane], surface.geom
                store(normals[ray], 0, surface.face_normal)


def hits(scene, origins, directions, times=0.0, is_shadow=False):
    origins, directions = (np.array(rows, float) for rows in np.broadcast_arrays(origins, directions))
    count = len(origins)
    results = np.full(count, -1.0), np.empty(count, int), np.zeros((count, 3))
    cast_all(scene, origins.copy(), directions.copy(), np.zeros(count) + times, is_shadow, *results)
    return results


def poses(model, data):
    mujoco.mj_kinematics(model, data)
    return np.hstack([data.xpos, np.roll(data.xquat, -1, axis=1)])


def load(xml):
    model = mujoco.MjModel.from_xml_string(xml)
    return model, mujoco.MjData(model)


def random_rays(count, seed=1):
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(count, 3))
    return rng.uniform(-1.6, 1.6, (count, 3)), directions / np.linalg.norm(directions, axis=1, keepdims=True)


def test_every_geom_type_matches_mujoco(engine):
    model, data = load(EVERY_TYPE)
    data.qpos[3:7], data.qpos[10:14], data.mocap_quat[0] = (0.8, 0, 0.6, 0), (0.5, 0.5, -0.5, 0.5), (0.6, 0.8, 0, 0)
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    origins, directions = random_rays(6001)
    distances, geoms, normals = hits(ray_scene.pose(poses(model, data)[None]), origins, directions)
    expected_geoms, expected_normals = np.empty((len(origins), 1), np.int32), np.empty((len(origins), 3))
    rays = zip(origins, directions, expected_geoms, expected_normals, strict=True)
    expected = np.array([mujoco.mj_ray(model, data, o, d, None, True, -1, geom, normal) for o, d, geom, normal in rays])
    # MuJoCo's height field has a lid on its base, which only rays from within can see.
    in_field = (origins - data.geom_xpos[1]) @ data.geom_xmat[1].reshape(3, 3)
    compared = (expected < 50) & ~(np.abs(in_field) < (0.8, 0.6, 0.5)).all(axis=1)
    assert set(geoms) == set(range(-1, model.ngeom))
    np.testing.assert_array_equal(geoms[compared], expected_geoms[compared, 0])
    np.testing.assert_allclose(distances[compared], expected[compared], atol=5e-5)
    is_hit = compared & (geoms >= 0)
    np.testing.assert_allclose(np.abs(np.sum(normals * expected_normals, axis=1))[is_hit], 1, atol=1e-4)
    assert (np.sum(normals * directions, axis=1) <= 0).all()


def test_each_ray_sees_the_scene_at_its_own_time(engine):
    model, data = load(EVERY_TYPE)

    def poses_at(time):
        data.qpos[:3], data.qpos[3:7] = (1, time * time - 1, 0), (np.cos(time / 2), np.sin(time / 2), 0, 0)
        data.mocap_pos[0] = (time, 1, 1)
        return poses(model, data)

    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    origins, directions = random_rays(4000)
    times = np.linspace(0, 1, len(origins))
    scene = ray_scene.pose(np.array([poses_at(time) for time in np.linspace(0, 1, 129)]))
    assert sorted(scene.knot_counts)[:3] == [1, 1, 2]  # the fixed, the resting and the steadily sliding part
    distances, geoms, _ = hits(scene, origins, directions, times)
    on_moving = np.flatnonzero(np.isin(geoms, [4, 5, 7]))
    assert len(on_moving) > 100
    for ray in on_moving:
        poses_at(times[ray])
        expected = mujoco.mj_ray(model, data, origins[ray], directions[ray], None, True, -1, None)
        assert distances[ray] == pytest.approx(expected, abs=5e-4)


def test_no_ray_slips_through_the_edges_of_a_box(engine):
    model, data = load('<mujoco><worldbody><geom type="box" size="3 3 3"/></worldbody></mujoco>')
    grid = np.stack(np.meshgrid(*[np.arange(-6, 7)] * 3), axis=-1).reshape(-1, 3)
    directions = grid[grid.any(axis=1)]
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    distances, _, _ = hits(ray_scene.pose(poses(model, data)[None]), (0, 0, 0), directions)
    np.testing.assert_allclose(distances, 3 / np.abs(directions).max(axis=1), rtol=1e-6)


def test_shadow_rays_pass_hidden_geoms_and_those_that_cast_no_shadow(engine):
    model, data = load("""<mujoco><worldbody>
      <geom size=".3" pos="0 0 1"/><geom type="box" size=".3 .3 .3" pos="1 0 1"/>
      <geom size=".3" pos="2 0 1" castshadow="false"/><geom type="box" size=".3 .3 .3" pos="3 0 1"/>
    </worldbody></mujoco>""")
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine), Hidden(frozenset([3])))
    scene, origins = ray_scene.pose(poses(model, data)[None]), [(x, 0, 0) for x in range(5)]
    assert list(hits(scene, origins, (0, 0, 1), is_shadow=True)[1] >= 0) == [True, True, False, False, False]
    assert list(hits(scene, origins, (0, 0, 1))[1]) == [0, 1, 2, -1, -1]


@pytest.mark.parametrize("absurd", [1e30, 1e300, -np.inf, np.nan])
def test_a_tree_holds_each_box_once_though_some_are_beyond_single_precision(absurd):
    lower = np.random.default_rng(3).uniform(-5, 5, (40, 3))
    upper = lower + 1
    lower[3, 0], upper[3, 0], upper[7, 1] = absurd, absurd, abs(absurd)
    tree = build_bvh(lower, upper)
    assert np.isfinite(tree.bounds).all()
    held = []
    for bounds, links in zip(tree.bounds, tree.links, strict=True):
        held += (items := tree.order[links[FIRST] : links[FIRST] + links[COUNT]].tolist())
        plain = np.setdiff1d(items, [3, 7]).astype(int)
        assert (bounds[:3] <= lower[plain]).all() and (upper[plain] <= bounds[3:]).all()
    assert sorted(held) == list(range(40))


def test_an_empty_world_is_all_misses(engine):
    model, data = load("<mujoco/>")
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    assert (hits(ray_scene.pose(poses(model, data)[None]), *random_rays(20))[1] == -1).all()


@pytest.mark.parametrize(
    "flex", ['dim="2" count="5 5 1"', 'dim="3" count="3 3 3"', 'dim="3" count="4 4 4" dof="trilinear"']
)
def test_a_deforming_flex_is_hit_where_mujoco_has_it(engine, flex):
    model, data = load(f"""<mujoco><worldbody><geom size=".1" pos="9 9 9"/><body name="holder" euler="10 20 30">
      <flexcomp name="soft" type="grid" spacing=".5 .5 .5" radius="1e-6" {flex}>
        <contact selfcollide="none"/><edge damping="1"/><pin id="0"/>
      </flexcomp></body></worldbody></mujoco>""")
    bend, keys = np.random.default_rng(0).uniform(-0.1, 0.1, model.nq), []
    for amount in (0, 1, 0.25):
        data.qpos[:] = model.qpos0 + amount * bend
        keys.append(poses(model, data))
    mujoco.mj_flex(model, data)
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    origins, directions = random_rays(600)
    distances, geoms, _ = hits(ray_scene.pose(np.array(keys[:2])), origins, directions, 0.25)
    rays = zip(origins, directions, strict=True)
    is_solid = model.flex_dim[0] == 3
    expected = [mujoco.mj_rayFlex(model, data, 0, False, False, not is_solid, is_solid, 0, o, d, None) for o, d in rays]
    outside = np.linalg.norm(origins, axis=1) > (1.5 if is_solid else 0)
    assert (geoms[outside] == model.ngeom).sum() > 10
    np.testing.assert_allclose(distances[outside], np.array(expected)[outside], atol=1e-4)


@pytest.mark.parametrize("keys", [9, 38, 51])
def test_a_flex_follows_a_curve_in_time_for_any_number_of_keys(engine, keys):
    model, data = load("""<mujoco><worldbody><flexcomp name="cloth" type="grid" dim="2" count="2 2 1" spacing="1 1 1">
      <contact selfcollide="none"/><edge damping="1"/></flexcomp></worldbody></mujoco>""")
    motion = []
    for time in np.linspace(0, 1, keys):
        data.qpos[2::3] = np.sin(np.pi * time)
        motion.append(poses(model, data))
    ray_scene, times = RayScene(SceneGeometry(Blueprint(model), engine=engine)), np.linspace(0, 1, 21)
    distances, _, _ = hits(ray_scene.pose(np.array(motion)), np.tile((0.1, 0.2, 2), (21, 1)), (0, 0, -1), times)
    np.testing.assert_allclose(2 - distances, np.sin(np.pi * times), atol=0.021)  # the sag of a chord of π/8


def test_a_signed_distance_geom_is_seen_as_its_mesh(engine):
    model, data = load("""<mujoco><asset><mesh name="corner" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/></asset>
      <worldbody><geom type="sdf" mesh="corner"/></worldbody></mujoco>""")
    ray_scene = RayScene(SceneGeometry(Blueprint(model), engine=engine))
    distances, _, _ = hits(ray_scene.pose(poses(model, data)[None]), [(0.2, 0.3, 2), (0.6, 0.6, 2)], (0, 0, -1))
    np.testing.assert_allclose(distances, [1.5, -1], atol=1e-5)


def test_tessellated_solids_are_closed_and_have_their_volume():
    model, _ = load(EVERY_TYPE)
    volumes = {2: 4 / 3 * np.pi * 0.4**3, 3: np.pi * 0.09, 4: np.pi * 0.04 * (0.8 + 0.8 / 3), 5: 0.048, 6: np.pi * 0.04}
    for geom in range(1, model.ngeom):
        mesh = tessellate(Blueprint(model), geom)
        edges = {(face[corner - 1], face[corner]) for face in mesh.faces.tolist() for corner in range(3)}
        assert edges == {edge[::-1] for edge in edges}
        np.testing.assert_allclose(np.linalg.norm(mesh.normals, axis=-1), 1, atol=1e-5)
        if geom in volumes:
            assert np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6 == pytest.approx(volumes[geom], rel=0.01)


def test_visual_geometry_falls_back_to_collision_link_by_link():
    model, _ = load("""<mujoco><worldbody>
      <body><geom size="1" group="2" contype="0" conaffinity="0"/><geom size="1" group="3"/></body>
      <body><geom size="1" group="3"/><geom size="1" group="4" contype="0" conaffinity="0"/></body>
      <body><geom size="1" rgba="1 1 1 0"/></body>
    </worldbody></mujoco>""")
    assert list(select_geoms(Blueprint(model), "visual")) == [0, 2]
    assert list(select_geoms(Blueprint(model), "collision")) == [1, 2, 4]
