"""Rays and closest points, against closed forms and against MuJoCo's own answers."""

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, SimulationError
from sensor_sim.plugin import QueryOptions, SceneQuery, SensorModel, SensorOptions

STEP_NS = 10_000_000
SCENE = """
<mujoco>
  <option timestep="0.01" gravity="0 0 0"><flag contact="disable"/></option>
  <asset><mesh name="wedge" vertex="0 0 0  .8 0 0  0 .6 0  0 0 .7  .5 .5 .5"/>{assets}</asset>
  <worldbody>
    <body name="carrier"><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>{carried}</body>
    {bodies}
  </worldbody>
</mujoco>"""
CASE = '<geom name="case" type="box" size=".05 .05 .05"/>'
BALL = '<body name="ball" pos="3 0 0"><freejoint/><geom name="ball" size=".5"/></body>'
WALL = '<geom name="wall" type="box" size=".5 9 9" pos="6.5 0 0"/>'
SHAPES = "".join(
    f'<body name="{kind}" pos="{position}" euler="20 30 40"><freejoint/>'
    f'<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><geom name="{kind}" type="{kind}" {size}/></body>'
    for kind, position, size in [
        ("sphere", "2 0 0", 'size=".6" pos=".1 0 0"'),
        ("box", "0 2 0", 'size=".4 .5 .6"'),
        ("capsule", "-2 0 0", 'size=".4 .5"'),
        ("cylinder", "0 -2 0", 'size=".5 .6"'),
        ("ellipsoid", "1 1 2", 'size=".7 .4 .5"'),
        ("mesh", "-1 -1 1", 'mesh="wedge"'),
    ]
)
FLOOR = '<geom name="plane" type="plane" size="0 0 1" pos="0 0 -2.5"/>'
AHEAD = [[1.0, 0, 0]]


def scene(bodies, carried=CASE, assets=""):
    return SCENE.format(bodies=bodies, carried=carried, assets=assets)


@pytest.fixture(params=[False, True], ids=["stepping thread", "own thread"])
def asker(request, own_registry):
    class Asker(SensorModel[QueryOptions], name="asker"):
        """Keeps what `ask` gets from its query, by capture time. A capture lasts a period."""

        threaded, uses_numpy, default_rate = request.param, True, 10.0
        directions = AHEAD
        ask = staticmethod(lambda query, state: query.cast_rays(state))

        @classmethod
        def shape(cls, options):
            return ()

        @classmethod
        def span(cls, options, period):
            return period

        @classmethod
        def lookback(cls, options, period):
            return period

        def build(self):
            self.query, self.answers = SceneQuery(self, self.directions), {}

        def measure(self, state, out):
            self.answers[state.time_ns] = self.ask(self.query, state)
            out[...] = 0

    return Asker


def sensor(**keys):
    return {"type": "asker", "link": "carrier", **keys}


def answer(sim, name="own"):
    """That of the next capture to end."""
    sample = next(sample for sample in sim.step(10) if sample.sensor == name)
    assert not sample.data.any()  # this waits for the model's thread
    return sim.sensors[name].model.answers[sample.capture_ns]


def test_each_ray_meets_a_moving_ball_at_its_own_time(simulate, asker):
    offsets_ns = np.array([0, 3_000_000, 47_500_000, 3_000_000, 100_000_000])
    asker.ask = staticmethod(lambda query, state: query.cast_rays(state, [[2.0, 0, 0]] * 5, offsets_ns=offsets_ns))
    sim = simulate(scene(BALL), {"own": sensor(), "high": sensor(xyz=[0, 0, 0.3])}, n_envs=2)
    speeds = np.array([2.0, -4.0])
    sim.set_velocity("ball", linear=np.outer(speeds, [1, 0, 0]), angular=[0, 0, 3])
    sim.set_velocity("carrier", linear=[1, 0, 0])
    hits, seconds = answer(sim), offsets_ns / 1e9
    depths = np.array([0.5, 0.4])[:, None]  # from the ball's centre to its near side, at the two heights
    surface_x = 3 + speeds[:, None, None] * seconds - depths
    np.testing.assert_allclose(hits.distance, surface_x - seconds, atol=1e-5)
    np.testing.assert_allclose(hits.point[..., 0], surface_x, atol=1e-5)
    np.testing.assert_allclose(hits.normal[1, :, 2], [[-1, 0, 0], [-0.8, 0, 0.6]], atol=1e-5)
    np.testing.assert_allclose(hits.velocity[1, :, 2], [[-4, -1.5, 0], [-4, -1.2, 0]], atol=1e-4)
    model = sim.world.model
    assert (hits.body == model.body("ball").id).all() and (hits.geom == model.geom("ball").id).all()


def tumbling(simulate, **keys):
    """Every shape and the sensor fly and spin at constant rates, which differ between two environments."""
    mount = {"xyz": [0.01, 0.02, 0], "rpy": [0.3, -0.2, 1.0]}
    sim = simulate(scene(SHAPES + FLOOR), {"own": sensor(**mount, **keys)}, n_envs=2)
    generator = np.random.default_rng(0)
    for link in sim.world.names.links[1:]:
        sim.set_velocity(link, *generator.uniform(-2, 2, (2, 2, 3)))
    return sim, sim.world.qpos.copy(), sim.world.qvel.copy(), mount


def posed(model, qpos, qvel, seconds, mount):
    """MuJoCo's own state after that long, and the mount's position and rotation in it."""
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos, qvel
    mujoco.mj_integratePos(model, data.qpos, data.qvel, seconds)
    mujoco.mj_forward(model, data)
    link = data.body("carrier")
    turn = link.xmat.reshape(3, 3)
    return data, link.xpos + turn @ mount["xyz"], turn @ Rotation.from_euler("xyz", mount["rpy"]).as_matrix()


def surface_velocity(model, data, body, point):
    jacobian = np.zeros((3, model.nv))
    mujoco.mj_jac(model, data, jacobian, None, point, body)
    return jacobian @ data.qvel


def test_rays_between_steps_agree_with_mujoco(simulate, asker):
    generator = np.random.default_rng(1)
    directions, origins = generator.normal(size=(2, 1, 700, 3)), generator.uniform(-0.02, 0.02, (700, 3))
    asker.directions = directions[0]
    asker.ask = staticmethod(lambda query, state: query.cast_rays(state, directions, origins, 63_700_000))
    sim, qpos, qvel, mount = tumbling(simulate, max_range=20)
    hits, model = answer(sim), sim.world.model
    assert set(hits.geom.ravel()) == {-1, *range(model.ngeom)} - {model.geom("case").id}
    for env in range(2):
        data, position, rotation = posed(model, qpos[env], qvel[env], 0.0637, mount)
        for ray, direction in enumerate(directions[env, 0] @ rotation.T):
            start, direction = position + rotation @ origins[ray], direction / np.linalg.norm(direction)
            geom, normal, at = np.zeros(1, np.int32), np.zeros(3), (env, 0, ray)
            distance = mujoco.mj_ray(model, data, start, direction, None, True, model.body("carrier").id, geom, normal)
            if not 0 <= distance <= 20:
                assert (hits.distance[at], hits.geom[at], hits.body[at]) == (np.inf, -1, -1)
                assert np.isnan([hits.point[at], hits.normal[at], hits.velocity[at]]).all()
                continue
            body, point = model.geom_bodyid[geom[0]], start + distance * direction
            assert (hits.geom[at], hits.body[at]) == (geom[0], body)
            np.testing.assert_allclose([hits.distance[at], *hits.point[at]], [distance, *point], atol=1e-4)
            np.testing.assert_allclose(hits.normal[at], normal, atol=1e-3)
            np.testing.assert_allclose(hits.velocity[at], surface_velocity(model, data, body, point), atol=1e-3)


@pytest.mark.parametrize("leading", [(), (2, 1)], ids=["shared points", "each environment's own"])
def test_closest_points_between_steps_agree_with_mujoco(simulate, asker, leading):
    points = np.random.default_rng(2).uniform(-1.9, 1.9, (*leading, 120, 3))
    asker.directions = None
    asker.ask = staticmethod(lambda query, state: query.closest_points(state, points, 63_700_000))
    sim, qpos, qvel, mount = tumbling(simulate)
    hits, radius = answer(sim), 1e-3
    probed = scene(SHAPES + FLOOR + f'<body mocap="true"><geom name="probe" size="{radius}"/></body>')
    model = mujoco.MjModel.from_xml_string(probed)
    model.opt.ccd_tolerance, model.opt.ccd_iterations = 1e-10, 500
    probe, case = model.geom("probe").id, model.geom("case").id
    geoms, compared = [geom for geom in range(model.ngeom) if geom not in (probe, case)], set()
    for env in range(2):
        data, position, rotation = posed(model, qpos[env], qvel[env], 0.0637, mount)
        for index, point in enumerate(np.broadcast_to(points, (2, 1, 120, 3))[env, 0] @ rotation.T + position):
            data.geom_xpos[probe], ends, at = point, np.zeros((len(geoms), 6)), (env, 0, index)
            gaps = [
                mujoco.mj_geomDistance(model, data, probe, geom, 99, end) for geom, end in zip(geoms, ends, strict=True)
            ]
            if min(gaps) > 0:
                geom, nearest = geoms[np.argmin(gaps)], ends[np.argmin(gaps), 3:]
                body = model.geom_bodyid[geom]
                compared.add(geom)
                assert (hits.geom[at], hits.body[at]) == (geom, body)
                assert hits.distance[at] == pytest.approx(min(gaps) + radius, abs=1e-5)
                np.testing.assert_allclose(hits.point[at], nearest, atol=1e-3)
                np.testing.assert_allclose(hits.point[at] + hits.distance[at] * hits.normal[at], point, atol=1e-6)
                np.testing.assert_allclose(hits.velocity[at], surface_velocity(model, data, body, nearest), atol=5e-3)
    assert compared == set(geoms)


def test_a_point_inside_a_solid_finds_its_surface_and_the_ranges_limit_both_queries(simulate, asker):
    def ask(query, state):
        rays = query.cast_rays(state, origins=[[0, 0, 0], [2, 0, 0], [2.45, 0, 0]])
        return rays, query.closest_points(state, [[0, 0, 0], [2.8, 0, 0], [2.45, 0, 0]])

    asker.ask = staticmethod(ask)
    rays, points = answer(simulate(scene(BALL), {"own": sensor(min_range=0.1, max_range=2)}))
    np.testing.assert_allclose(rays.distance[0, 0], [np.inf, 0.5, -np.inf], atol=1e-5)
    np.testing.assert_allclose(points.distance[0, 0], [np.inf, 0.3, -np.inf], atol=1e-9)
    for hits in (rays, points):
        np.testing.assert_allclose(hits.point[0, 0], [[np.nan] * 3, [2.5, 0, 0], [2.5, 0, 0]], atol=1e-5)
    np.testing.assert_allclose(points.normal[0, 0, 1:], [[1, 0, 0], [-1, 0, 0]], atol=1e-9)


def both_ahead(query, state):
    return np.hstack([query.cast_rays(state).distance[0], query.closest_points(state).distance[0]])


def test_each_sensor_sees_through_its_own_housing_and_ignored_links_and_follows_its_mount(simulate, asker):
    asker.ask = staticmethod(both_ahead)
    sensors = {"own": sensor(), "through": sensor(ignore_links="ball"), "behind": sensor(xyz=[-1, 0, 0])}
    sim = simulate(scene(BALL + WALL), sensors)
    np.testing.assert_allclose(answer(sim), [[2.5, 2.5], [6, 6], [0.95, 0.95]], atol=1e-5)
    sim.sensors["own"].configure(xyz=[-2, 0, 0])
    sim.sensors["behind"].configure(xyz=[0, 0, 0])
    np.testing.assert_allclose(answer(sim), [[1.95, 1.95], [6, 6], [2.5, 2.5]], atol=1e-5)


def test_a_housing_that_is_part_of_a_mesh_leaves_the_rest_of_the_mesh_to_be_found(simulate, asker):
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    vertex, face = (
        " ".join(map(str, np.vstack(parts).ravel()))
        for parts in ([0.05 * corners, 0.2 * corners + (1, 0, 0)], [faces, faces + 8])
    )
    chassis = f'<mesh name="chassis" vertex="{vertex}" face="{face}" inertia="exact"/>'
    asker.ask = staticmethod(both_ahead)
    sim = simulate(scene(BALL, '<geom type="mesh" mesh="chassis"/>', chassis), {"own": sensor()})
    np.testing.assert_allclose(answer(sim), [[0.8, 0.8]], atol=1e-5)


def test_the_geometry_key_chooses_visual_or_colliding_shapes(simulate, asker):
    asker.ask = staticmethod(both_ahead)
    shapes = '<body pos="3 0 0"><geom size=".5" contype="0" conaffinity="0"/><geom size="1" group="3"/></body>'
    sim = simulate(scene(shapes), {"own": sensor(), "rough": sensor(geometry="collision")})
    np.testing.assert_allclose(answer(sim), [[2.5, 2.5], [2, 2]], atol=1e-5)


def test_nothing_is_blended_across_a_pose_that_was_set(simulate, asker):
    offsets_ns = [-STEP_NS, 5 * STEP_NS - 1, 5 * STEP_NS]
    asker.ask = staticmethod(lambda query, state: query.cast_rays(state, AHEAD * 3, offsets_ns=offsets_ns))
    sim = simulate(scene(BALL), {"own": sensor()}, n_envs=2)
    sim.step(10)
    sim.set_pose("carrier", position=[-1, 0, 0], envs=[0])  # at the capture time, where looking back must stop
    sim.step(5)
    sim.set_pose("carrier", position=[1, 0, 0], envs=[1])
    np.testing.assert_allclose(answer(sim).distance[:, 0], [[3.5, 3.5, 3.5], [2.5, 2.5, 1.5]], atol=1e-5)


def test_rays_hit_a_flex_and_closest_points_warn_that_they_do_not(simulate, asker, caplog):
    cloth = """<flexcomp name="cloth" type="grid" dim="2" count="2 2 1" spacing="1 1 1" pos="2 .1 0" euler="0 90 0">
      <edge damping="1"/></flexcomp>"""
    asker.ask = staticmethod(lambda query, state: (query.cast_rays(state), query.closest_points(state)))
    sim = simulate(scene(cloth + WALL), {"own": sensor()})
    rays, points = answer(sim)
    assert (rays.distance.item(), points.distance.item()) == pytest.approx((2, 6), abs=1e-5)
    assert (rays.geom.item(), rays.body.item()) == (sim.world.model.ngeom, -1) and np.isnan(rays.velocity).all()
    assert "`closest_points` does not find" in caplog.text


def test_a_model_of_tensors_gives_and_gets_tensors_even_for_no_rays(simulate, asker):
    def ask(query, state):
        none = torch.empty(0, 3)
        return query.cast_rays(state, torch.eye(3)), query.cast_rays(state, none), query.closest_points(state, none)

    asker.uses_numpy, asker.ask = False, staticmethod(ask)
    hits, *empty = answer(simulate(scene(BALL), {"own": sensor()}))
    assert all(isinstance(field, torch.Tensor) for field in hits)
    assert hits.distance[0, 0].tolist() == pytest.approx([2.5, np.inf, np.inf])
    assert [each.point.shape for each in empty] == [(1, 1, 0, 3)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"directions": [1, 0, 0]}, r"directions has shape \(3,\)"),
        ({"directions": np.ones((2, 4, 3))}, r"directions has shape \(2, 4, 3\)"),
        ({"directions": [[0, 0, 0]]}, "a vector of length 0"),
        ({"origins": [[np.nan, 0, 0]]}, "origins holds a number that is not finite"),
        ({"offsets_ns": [0, 1]}, "give one number, or 1"),
        ({"offsets_ns": 100_000_001}, "offsets must lie between -100000000 and 100000000 ns"),
    ],
)
def test_a_wrong_question_stops_the_run(simulate, asker, arguments, message):
    asker.ask = staticmethod(lambda query, state: query.cast_rays(state, **arguments))
    with pytest.raises(SimulationError, match=message):
        answer(simulate(scene(BALL), {"own": sensor()}))


def test_wrong_options_are_refused(simulate, asker):
    with pytest.raises(ConfigError, match=r"sensors\.own\.ignore_links: unknown link 'bal'"):
        simulate(scene(BALL), {"own": sensor(ignore_links="bal")})
    with pytest.raises(ConfigError, match="must be below max_range"):
        simulate(scene(BALL), {"own": sensor(min_range=2, max_range=1)})
    asker.options_type = SensorOptions
    with pytest.raises((TypeError, ConfigError), match="derive from QueryOptions"):
        simulate(scene(BALL), {"own": sensor()})
