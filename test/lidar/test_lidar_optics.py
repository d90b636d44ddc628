"""Glass, mirrors, retroreflectors, textures, wide beams and weather, each against a closed form."""

import math

import numpy as np
import pytest
from PIL import Image
from scipy import integrate, special

from sensor_sim import messages
from sensor_sim.messages.point_cloud import cloud_points

OPEN = """<mujoco><option timestep="0.01"/><asset>{assets}</asset><worldbody>{shapes}</worldbody></mujoco>"""
GLASS = {"pane": {"material": "glass"}}


def slab(name, face_x, grey=0.5, y=0, half_width=50):
    """A wall that faces the origin."""
    size, color = f".005 {half_width} 50", f"{grey} {grey} {grey} 1"
    return f'<geom name="{name}" type="box" size="{size}" pos="{face_x + 0.005} {y} 0" rgba="{color}"/>'


def edge(near, far, grey=0.5):
    """A wall on the left of the x axis, in front of a whole one."""
    return slab("near", near, grey, y=5, half_width=5) + slab("far", far)


@pytest.fixture
def lidar(simulate):
    """Makes a simulation of one ring at the origin, with a ray at each of these azimuths."""

    def make(shapes, azimuths=(0,), assets="", settings=None, **keys):
        keys = {"type": "lidar", "rings": 1, "rolling": False} | keys
        keys |= {"azimuth_angles_deg": list(map(float, azimuths))} if len(azimuths) else {}
        return simulate(OPEN.format(shapes=shapes, assets=assets), {"lidar": keys}, **(settings or {}))

    return make


def scan(sim, truth=False):
    return sim.sensors["lidar"].capture(truth=truth).data.numpy()


def test_glass_is_seen_only_near_normal_incidence_and_dims_what_is_behind(lidar):
    angles = np.array([0, 2, 6, 30, 75])
    sim = lidar(slab("pane", 2) + slab("wall", 5), angles, settings={"materials": GLASS})
    cosines, seen = np.cos(np.radians(angles)), scan(sim)
    np.testing.assert_allclose(seen.ranges[0, 0], [2, 2, 5, 5, 5] / cosines, rtol=1e-5)
    reflected = 0.08 + 0.92 * (1 - cosines[2:]) ** 5
    np.testing.assert_allclose(seen.intensities[0, 0, 2:], 50 * cosines[2:] * (1 - reflected) ** 2, rtol=1e-4)
    assert seen.intensities[0, 0, 0] == pytest.approx(100, rel=1e-3)
    np.testing.assert_allclose(scan(sim, truth=True).ranges[0, 0], 2 / cosines, rtol=1e-5)


def test_glass_with_nothing_behind_gives_no_echo_and_glass_too_near_blocks_nothing(lidar):
    assert scan(lidar(slab("pane", 2), [20], settings={"materials": GLASS})).ranges.item() == math.inf
    sim = lidar(slab("pane", 0.5) + slab("wall", 5), settings={"materials": GLASS}, min_range=1)
    assert scan(sim).ranges.item() == pytest.approx(5)


def test_a_mirror_shows_the_image_of_a_wall_behind_itself(lidar):
    mirror = '<geom name="mirror" type="box" size=".001 1 1" pos="2 0 0" euler="0 0 -45"/>'
    wall = '<geom name="wall" type="box" size="9 .5 9" pos="0 3.5 0" rgba=".5 .5 .5 1"/>'
    settings, angles = {"materials": {"mirror": {"material": "mirror"}}}, np.array([-10, 0, 10])
    sim = lidar(mirror + wall, angles, settings=settings, labels=True, segmentation_level="geom")
    seen, image_x = scan(sim), 2 - 0.001 * math.sqrt(2) + 3
    np.testing.assert_allclose(seen.points[0, 0, :, 0], image_x, atol=3e-4)
    np.testing.assert_allclose(seen.intensities[0, 0], 50 * 0.9**2 * np.cos(np.radians(angles)), rtol=1e-4)
    assert {sim.sensors["lidar"].model.label_names("lidar")[label] for label in seen.labels.ravel()} == {"wall"}
    assert scan(lidar(mirror + wall, settings=settings, max_range=4.9)).ranges.item() == math.inf


def test_a_ray_between_two_mirrors_ends(lidar):
    mirrors = dict.fromkeys(("ahead", "behind"), {"material": "mirror"})  # noqa: RUF024
    sim = lidar(slab("ahead", 0.5) + slab("behind", -0.5), settings={"materials": mirrors})
    assert scan(sim).ranges.item() == math.inf


def test_a_retroreflector_exceeds_100_from_any_side_and_is_seen_from_further(lidar):
    def intensities(**surface):
        settings = {"materials": {"sign": surface}}
        return scan(lidar(slab("sign", 10), [0, 60], settings=settings, range_at_10_percent=4)).intensities[0, 0]

    assert intensities(material="retroreflective") == pytest.approx([255, 255])
    assert intensities(reflectivity=0.9) == pytest.approx([90, 0])  # 45 / 20² is below 10 / 4².


def test_laser_retro_is_the_intensity_and_a_byte_in_ousters_reflectivity(lidar, tmp_path):
    box = "<geometry><box><size>1 9 9</size></box></geometry>"
    (file := tmp_path / "sign.sdf").write_text(
        f'<sdf version="1.9"><model name="sign"><static>true</static><link name="l"><visual name="v">{box}'
        "<laser_retro>1150</laser_retro></visual></link></model></sdf>"
    )
    sim = lidar("", [30], settings={"objects": {"sign": {"file": str(file), "xyz": [3, 0, 0]}}}, layout="ouster")
    ((topic, payload),) = sim.sensors["lidar"].encode(sim.step(1)[0], ["points"])
    (point,) = cloud_points(messages.deserialize(payload, topic.type))
    assert (point["intensity"], point["reflectivity"]) == (1150, 255)


def test_lane_paint_shows_where_the_texture_has_it(lidar, tmp_path):
    road = np.full((8, 8, 3), 51, np.uint8)
    road[:, 5], road[1] = 204, 102
    Image.fromarray(road).save(tmp_path / "road.png")
    assets = f'<texture name="t" type="2d" file="{tmp_path}/road.png"/><material name="m" texture="t"/>'
    floor = '<geom type="plane" size="4 4 1" pos="0 0 -1" material="m"/>'
    keys = {"pattern": "grid", "rings": 8, "columns": 8, "spacing": 1}
    painted, plain = (scan(lidar(floor, (), assets, **keys, **asked)) for asked in ({"texel_intensity": True}, {}))
    np.testing.assert_allclose(painted.intensities[0], road[::-1, :, 0] / 2.55, 1e-5)
    np.testing.assert_allclose(plain.intensities, road.mean() / 2.55, 1e-5)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("cube", 'type="box" size=".5 .6 .7"'),
        ("2d", 'type="box" size=".45 .9 .45"'),
        ("2d", 'type="sphere" size=".8"'),
        ("2d", 'type="cylinder" size=".6 .6"'),
        ("2d", 'type="mesh" mesh="tent"'),
    ],
)
def test_the_texel_is_the_one_that_a_camera_shows(simulate, tmp_path, kind, shape):
    bright = np.random.default_rng(3).random((4, 4)) < 0.5
    Image.fromarray(np.kron(bright * 200 + 50, np.ones((32, 32))).astype(np.uint8)).convert("RGB").save(
        tmp_path / "t.png"
    )
    assets = f"""<texture name="t" type="{kind}" file="{tmp_path}/t.png"/><material name="m" texture="t" emission="1"/>
      <mesh name="tent" vertex="-1 -1 -1  -1 1 -1  -1 0 1  1 0 0" texcoord="0 0  1 0  .4 1  1 1"
            face="0 2 1  0 1 3  1 2 3  2 0 3"/>"""
    scene = OPEN.format(assets=assets, shapes=f'<geom name="it" {shape} pos="2.5 0 0" euler="20 30 40" material="m"/>')
    scene = scene.replace("<asset>", '<visual><headlight active="0"/></visual><asset>')
    rays = {"type": "lidar", "pattern": "camera", "rings": 64, "columns": 64, "vertical_fov_deg": 40}
    camera = {"type": "camera", "width": 64, "height": 64, "vertical_fov_deg": 40}
    sim = simulate(scene, {"lidar": rays | {"texel_intensity": True}, "mean": rays, "camera": camera})
    seen, mean, image = (sim.sensors[name].capture().data.numpy() for name in ("lidar", "mean", "camera"))
    hit = np.isfinite(seen.ranges)
    is_bright = (seen.intensities > mean.intensities)[hit]
    assert 0.15 < is_bright.mean() < 0.85
    assert np.mean(is_bright == (image.color[..., 0] > 150)[hit]) > 0.95


def covered(offsets):
    """The share of a disc of radius 1 that lies beyond a line which is this far before its centre."""
    clipped = np.clip(offsets, -1, 1)
    return 0.5 + (np.arcsin(clipped) + clipped * np.sqrt(1 - clipped**2)) / np.pi


def test_a_beam_across_an_edge_gives_a_point_between_the_two_surfaces(lidar):
    offsets = np.linspace(-1.5, 1.5, 31)
    sim = lidar(edge(4, 4.5), np.degrees(offsets * 0.005), beam_divergence=0.01)
    near, far = covered(offsets) / 4**2, covered(-offsets) / 4.5**2
    expected = (4 * near + 4.5 * far) / (near + far)
    np.testing.assert_allclose(scan(sim).ranges[0, 0], expected, atol=0.5 / 25)
    assert scan(sim).ranges[0, 0, 15] == pytest.approx(expected[15], abs=1e-3)
    np.testing.assert_allclose(scan(sim).intensities, 50, rtol=1e-3)
    assert set(scan(sim, truth=True).ranges.astype(float).round(2).ravel()) == {4, 4.5}


@pytest.mark.parametrize(
    ("returns", "grey", "expected"),
    [
        ("first", 0.05, [3]),
        ("last", 0.9, [6]),
        ("strongest", 0.9, [3]),
        ("strongest", 0.05, [6]),  # 5 / 3² is less than 50 / 6².
        ("dual", 0.9, [3, 6]),
        ("dual", 0.05, [6, 3]),
    ],
)
def test_which_of_two_echoes_is_reported(lidar, returns, grey, expected):
    seen = scan(lidar(edge(3, 6, grey), beam_divergence=0.003, returns=returns))
    echoes = [seen.ranges, seen.intensities] + (
        [seen.second_ranges, seen.second_intensities] if returns == "dual" else []
    )
    halves = {3: 50 * grey, 6: 25}
    assert np.ravel(echoes) == pytest.approx([value for each in expected for value in (each, halves[each])], rel=1e-4)


def test_an_echo_that_is_too_weak_is_not_the_first(lidar):
    sim = lidar(edge(3, 6, 0.05), beam_divergence=0.003, returns="first", range_at_10_percent=5)
    assert scan(sim).ranges.item() == pytest.approx(6, rel=1e-4)


@pytest.mark.parametrize("layout", ["velodyne", "ouster", "livox"])
def test_dual_returns_in_each_drivers_clouds(lidar, layout):
    keys = {"returns": "dual", "layout": layout, "organized": False, "labels": True, "segmentation_level": "geom"}
    sim = lidar(slab("pane", 2) + slab("wall", 5), [0, 30], settings={"materials": GLASS}, **keys)
    sensor, outputs = sim.sensors["lidar"], ["points", "points2"][: 1 + (layout == "ouster")]
    names = sensor.model.label_names("lidar")
    clouds = [
        cloud_points(messages.deserialize(sent, each.type)) for each, sent in sensor.encode(sim.step(1)[0], outputs)
    ]
    found = [[(round(float(point["x"]), 3), names[point["label"]]) for point in cloud] for cloud in clouds]
    pane, wall = (2, "pane"), (5, "wall")
    assert found == ([[pane, wall], [wall]] if layout == "ouster" else [[pane, wall, wall]])


def test_a_blocked_ray_has_no_second_echo_and_both_echoes_have_noise(lidar):
    faults = {"mud": {"sensor": "lidar", "type": "blocked", "sector_deg": [0, 10]}}
    settings = {"materials": GLASS, "faults": faults}
    azimuths = np.linspace(-0.5, 0.5, 1000)
    sim = lidar(slab("pane", 2) + slab("wall", 5), azimuths, settings=settings, returns="dual", noise=0.02)
    seen = sim.step(1)[0].data.numpy()
    assert np.isinf(seen.second_ranges[0, 0, 500:]).all() and np.isnan(seen.second_points[0, 0, 500:]).all()
    assert (seen.second_ranges[0, 0, :500] - 5).std() == pytest.approx(0.02, rel=0.15)


@pytest.mark.parametrize("weather", [{"visibility": 60}, {"rain_rate": 100}])
@pytest.mark.parametrize("keys", [{"range_at_10_percent": 30}, {"max_range": 67.08}], ids=["weakest", "max_range"])
def test_weather_shortens_the_range_by_the_lidar_equation(simulate, weather, keys):
    """In clear air both see the wall of 50% from up to 30 √5 m."""
    extinction = math.log(20) / 60 if "visibility" in weather else 3.647e-4 * 100**0.63
    reach = special.lambertw(extinction * 67.08).real / extinction
    shapes = slab("near", 0.99 * reach, y=50.5) + slab("far", 1.01 * reach, y=-50.5)
    grid = {"type": "lidar", "pattern": "grid", "rings": 2, "columns": 1, "spacing": 2, "direction": [1, 0, 0]}
    sim = simulate(
        OPEN.format(assets="", shapes=shapes), {"lidar": grid | keys | {"returns": "last"}}, 1, {"weather": weather}
    )
    (far, near), intensities = scan(sim).ranges.ravel(), scan(sim).intensities.ravel()
    assert near == pytest.approx(0.99 * reach) and not reach / 2 < far < math.inf
    assert intensities[1] == pytest.approx(50 * math.exp(-2 * extinction * near), rel=1e-3)
    assert scan(sim, truth=True).ranges.ravel() == pytest.approx([1.01 * reach, 0.99 * reach])


def empty_sky(lidar, weather, **settings):
    return lidar("", (), settings={"world": {"weather": weather}, **settings}, rings=40, columns=1000)


def test_fog_adds_near_echoes_where_its_backscatter_is_strong_enough(lidar):
    seen, extinction, at_sensor = (
        scan(empty_sky(lidar, {"visibility": 30})),
        math.log(20) / 30,
        100 * math.pi * 0.046 / 30,
    )
    furthest = special.lambertw(extinction * math.sqrt(at_sensor / (10 / 30**2))).real / extinction
    is_echo = np.isfinite(seen.ranges)
    assert is_echo.mean() == pytest.approx(math.exp(-extinction) - math.exp(-extinction * furthest), rel=0.03)
    assert (seen.ranges[is_echo].min(), seen.ranges[is_echo].max()) == pytest.approx((1, furthest), abs=0.01)
    np.testing.assert_allclose(
        seen.intensities[is_echo], at_sensor * np.exp(-2 * extinction * seen.ranges[is_echo]), 1e-4
    )


def test_rain_adds_as_many_near_echoes_as_drops_that_are_placed_one_by_one(lidar):
    """The drops here are drawn in the beam's cone, with Marshall and Palmer's sizes, and then tested."""
    seen, random, beams, slope = (
        scan(empty_sky(lidar, {"rain_rate": 50})),
        np.random.default_rng(0),
        40_000,
        4100 * 50**-0.21,
    )
    distances = np.linspace(1, 8, 701)
    counts = integrate.cumulative_trapezoid(
        8e6 / slope * np.pi / 4 * (0.01 + 0.003 * distances) ** 2, distances, initial=0
    )
    ranges = np.interp(random.uniform(0, counts[-1], round(beams * counts[-1])), counts, distances)
    shares = (random.exponential(1 / slope, len(ranges)) / (0.01 + 0.003 * ranges)) ** 2
    intensities = 2 * shares * np.exp(-2 * 3.647e-4 * 50**0.63 * ranges)
    is_seen, is_echo = intensities / ranges**2 > 10 / 30**2, np.isfinite(seen.ranges)
    assert is_echo.mean() == pytest.approx(1 - math.exp(-is_seen.sum() / beams), rel=0.08)
    assert np.median(seen.ranges[is_echo]) == pytest.approx(np.median(ranges[is_seen]), rel=0.05)
    assert np.median(seen.intensities[is_echo]) == pytest.approx(np.median(intensities[is_seen]), rel=0.1)


def test_the_air_differs_by_scan_and_environment_and_repeats_from_a_snapshot_on_any_number_of_threads(lidar):
    one, many = (empty_sky(lidar, {"visibility": 30, "rain_rate": 9}, n_envs=2, threads=count) for count in (1, 4))
    first, snapshot = one.step(1)[0].data.numpy().ranges, one.snapshot()
    many.restore(snapshot)
    second, again = (sim.step(10)[0].data.numpy().ranges for sim in (one, many))
    assert np.array_equal(second, again) and not np.array_equal(first, second) and not np.array_equal(*first)


def test_a_spawned_pane_is_glass_until_it_is_deleted_and_a_clear_world_has_no_second_pass(lidar):
    sim = lidar(slab("wall", 5), [0, 30])
    assert sim.sensors["lidar"].model.skips("disturb")
    sim.spawn("pane", {"shape": "box", "size": [0.02, 9, 9], "xyz": [2.01, 0, 0], "static": True, "material": "glass"})
    assert scan(sim).points[0, 0, :, 0] == pytest.approx([2, 5])
    sim.delete("pane")
    assert scan(sim).points[0, 0, :, 0] == pytest.approx([5, 5])
