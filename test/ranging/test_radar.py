import math
from types import SimpleNamespace

import numpy as np
import pytest
from ranging_kit import ball, free, scene, sent, wall

from sensor_sim import ConfigError, messages
from sensor_sim.messages.point_cloud import cloud_points

FINE = {"field_of_view_deg": [4, 4], "ray_spacing_deg": 0.04, "backscatter_db": -200, "azimuth_resolution_deg": 4}
FEW_RAYS = {"field_of_view_deg": [0.5, 0.5], "rate": 500, "max_detections": 32}


def radar(**keys):
    return {"type": "radar"} | keys


def detections(data, env=0):
    arrays = vars(data.numpy())
    return SimpleNamespace(**{name: values[env][arrays["valid"][env]] for name, values in arrays.items()})


def scan(sim, name="radar"):
    return detections(sim.sensors[name].capture().data)


def test_a_ball_has_its_range_angles_and_doppler_velocity(simulate):
    keys = radar(link="car", rpy=[0, math.radians(5), 0], backscatter_db=-200, ray_spacing_deg=0.2)
    sim = simulate(scene(ball("ball", 20, 25), free("car", [0, 0, 0])), {"radar": keys})
    sim.set_velocity("ball", [3, -4, 0])
    sim.set_velocity("car", [10, 0, 0])
    found, sight = scan(sim), np.array([math.cos(math.radians(25)), math.sin(math.radians(25)), 0])
    x, z = sight[0] * math.cos(math.radians(5)), sight[0] * math.sin(math.radians(5))
    best = found.rcs.argmax()
    assert found.ranges[best] == pytest.approx(20, abs=0.03)
    angles = found.azimuths[best], found.elevations[best]
    assert angles == pytest.approx((math.atan2(sight[1], x), math.asin(z)), abs=math.radians(0.25))
    assert found.velocities[best] == pytest.approx(sight @ [-7, -4, 0], abs=0.02)


def test_a_still_world_has_the_doppler_curve_of_the_radars_own_motion_which_wraps(simulate):
    sensors = {"radar": radar(link="car", xyz=[0, 1, 0]), "slow": radar(link="car", xyz=[0, 1, 0], max_velocity=3)}
    sim = simulate(scene(wall(20), free("car", [0, 0, 0])), sensors)
    sim.set_velocity("car", [6, 1, 0], [0, 0, 2])
    found = scan(sim)
    along = np.cos(found.elevations) * [np.cos(found.azimuths), np.sin(found.azimuths)]
    assert len(found.ranges) > 50 and (np.diff(found.azimuths) >= 0).all()
    # Across a cell, which reaches 2° and 4° from its middle, the mean cosine is a thousandth less than the middle's.
    assert found.velocities == pytest.approx(-(np.array([6 - 2, 1]) @ along), abs=0.005)
    assert scan(sim, "slow").velocities == pytest.approx((found.velocities + 3) % 6 - 3, abs=1e-5)


def test_cross_sections_are_those_of_geometric_optics(simulate):
    """A sphere has pi a² times its reflectivity. A wall mirrors the radar, which gives pi r²."""
    sensors = {"metal": radar(**FINE, metal_links="ball"), "plain": radar(**FINE, reflectivity=0.25)}
    sensors["rough"] = radar(**FINE | {"backscatter_db": -3, "reflectivity": 0, "range_resolution": 2})
    sim = simulate(scene(ball("ball", 40, radius=0.8)), sensors)
    expected = 10 * np.log10(math.pi * 0.8**2 * np.array([[1], [0.25], [10**-0.3]]))
    assert np.array([scan(sim, name).rcs for name in sensors]) == pytest.approx(expected, abs=0.2)
    keys = radar(field_of_view_deg=[60, 60], roughness=0.1, backscatter_db=-200)
    sim = simulate(scene(wall(10)), {"radar": keys}, materials={"wall": {"material": "mirror"}})
    assert (10 ** (scan(sim).rcs / 10)).sum() == pytest.approx(math.pi * 10**2, rel=0.03)


@pytest.mark.parametrize("rain_rate", [0, 50])
def test_a_target_is_found_as_far_as_the_radar_equation_says(simulate, rain_rate):
    loss = 10 ** (-2 * 0.04 * 1.13 * rain_rate**0.72 / 10)
    needed = 40 / (math.pi * 0.8**2 * loss) ** 0.25
    sensors = {"radar": 1.02 * needed, "weaker": 0.98 * needed}
    sensors = {name: radar(**FINE, reflectivity=1, reference_range=reach) for name, reach in sensors.items()}
    sim = simulate(scene(ball("ball", 40, radius=0.8)), sensors, world={"weather": {"rain_rate": rain_rate}})
    assert [len(scan(sim, name).ranges) for name in sensors] == [1, 0]


@pytest.mark.parametrize(
    ("apart", "azimuth_deg", "speed", "count"),
    [(0, 1.5, 0, 1), (0, 2.5, 0, 2), (0.3, 1.5, 0, 1), (0.5, 1.5, 0, 2), (0, 1.5, 0.07, 1), (0, 1.5, 0.13, 2)],
)
def test_two_targets_merge_only_within_a_cell_in_every_dimension(simulate, apart, azimuth_deg, speed, count):
    keys = radar(field_of_view_deg=[8, 1], ray_spacing_deg=0.02, backscatter_db=-200, reflectivity=1)
    sim = simulate(scene(ball("one", 30, 0, 0.2), ball("other", 30 + apart, azimuth_deg, 0.2)), {"radar": keys})
    sim.set_velocity("other", [speed, 0, 0])
    found = scan(sim)
    assert len(found.ranges) == count
    assert (10 ** (found.rcs / 10)).sum() == pytest.approx(2 * math.pi * 0.2**2, rel=0.06)
    assert np.degrees(found.azimuths).mean() == pytest.approx(azimuth_deg / 2, abs=0.05)


def test_the_ground_clutters_with_a_constant_gamma(simulate):
    """Each m² gives gamma times the sine of the grazing angle, so a sector gives gamma h times its angle and depth."""
    keys = radar(xyz=[0, 0, 1], field_of_view_deg=[10, 60], ray_spacing_deg=0.1, min_range=3, max_range=8, min_rcs=-90)
    found = scan(simulate(scene('<geom type="plane" size="0 0 1"/>'), {"radar": keys}))
    assert found.ranges * np.sin(found.elevations) == pytest.approx(-1, abs=0.01)
    assert (10 ** (found.rcs / 10)).sum() == pytest.approx(0.1 * math.radians(10) * (8 - 3), rel=0.03)


def test_a_fading_target_is_detected_as_often_and_as_well_as_swerlings_first_case(simulate):
    keys = radar(**FEW_RAYS, fluctuation=True, min_rcs=-90)
    area = (0.2 / 0.2**2 + 0.1) * (20 * math.radians(0.5)) ** 2
    for reach in (25, 50):
        sim = simulate(scene(wall(20)), {"radar": keys | {"reference_range": reach}}, n_envs=20)
        found = [detections(sample.data, env) for sample in sim.step(100) for env in range(20)]
        gain, chance = 20 * (reach / 20) ** 4, np.mean([len(each.ranges) for each in found])
        assert chance == pytest.approx(math.exp(-20 / (1 + gain * area)), abs=0.025)
    errors = np.concatenate([(each.ranges - 20) * np.sqrt(2 * gain * 10 ** (each.rcs / 10)) for each in found])
    assert errors.std() == pytest.approx(0.4, rel=0.06)


def test_false_alarms_are_poisson_fill_the_view_and_stay_out_of_the_truth(simulate):
    sim = simulate(
        scene(wall(500)), {"radar": radar(**FEW_RAYS, false_alarms=3, truth=True, max_velocity=10)}, n_envs=10
    )
    samples = sim.step(100, truth=True)
    found = [detections(sample.data, env) for sample in samples if not sample.is_truth for env in range(10)]
    counts = [len(each.ranges) for each in found]
    assert (np.mean(counts), np.var(counts)) == pytest.approx((3, 3), rel=0.12)
    for field, low, high in (("ranges", 0.2, 100), ("velocities", -10, 10), ("azimuths", *np.radians([-0.25, 0.25]))):
        shares = (np.concatenate([getattr(each, field) for each in found]) - low) / (high - low)
        assert np.percentile(shares, [0, 25, 75, 100]) == pytest.approx([0, 0.25, 0.75, 1], abs=0.03)
    assert {sample.data.valid.any().item() for sample in samples if sample.is_truth} == {False}


def test_the_strongest_are_kept_and_a_blocked_sector_takes_only_its_own(simulate):
    balls = ball("far", 30, -20, 1), ball("near", 10, 0, 1), ball("middle", 20, 20, 1)
    coarse = {"range_resolution": 2, "azimuth_resolution_deg": 12, "elevation_resolution_deg": 12}
    coarse["backscatter_db"] = -200  # Each ball then glints only at its nearest point.
    sensors = {"two": radar(**coarse, max_detections=2), "muddy": radar(**coarse)}
    faults = {"mud": {"type": "blocked", "sensor": "muddy", "start": 0, "sector_deg": [10, 30]}}
    found = {each.sensor: detections(each.data) for each in simulate(scene(*balls), sensors, faults=faults).step(1)}
    assert found["two"].ranges == pytest.approx([10, 20], abs=0.1)
    assert found["muddy"].ranges == pytest.approx([30, 10], abs=0.1)


@pytest.mark.parametrize("distance", [5, 500])
def test_the_cloud_and_the_scan_hold_the_valid_detections(simulate, distance):
    sim = simulate(scene(wall(distance)), {"radar": radar(radar_scan=True, draw_debug=True, rpy=[0.3, 0, 0])})
    (sample,) = sim.step(1)
    found, published = detections(sample.data), sent(sim, sample)
    cloud, rows = (
        cloud_points(published["points"]),
        np.array([list(vars(each).values())[:5] for each in published["scan"].returns]),
    )
    assert (len(cloud) > 20) == (distance == 5) and len(cloud) == len(rows) == len(found.ranges)
    assert cloud["x"] == pytest.approx(distance, abs=0.01)
    names = {
        "range": "ranges",
        "azimuth": "azimuths",
        "elevation": "elevations",
        "range_rate": "velocities",
        "rcs": "rcs",
    }
    for column, (field, name) in enumerate(names.items()):
        assert cloud[field].tolist() == getattr(found, name).tolist() == rows.reshape(-1, 5)[:, column].tolist()
    assert np.arctan2(cloud["y"], cloud["x"]) == pytest.approx(found.azimuths, abs=1e-5)
    assert (
        messages.typestore().hash_rihs01("radar_msgs/msg/RadarScan")
        == "RIHS01_9d270e9c9d9e2509e93e7c688fd8a813d75e43a6a37ef982e63e24e80e535cdc"
    )


@pytest.mark.parametrize("keys", [{"field_of_view_deg": [90, 200]}, {"ray_spacing_deg": 0.01}, {"metal_links": "car"}])
def test_impossible_keys_are_refused(simulate, keys):
    with pytest.raises(ConfigError, match=next(iter(keys))):
        simulate(scene(), {"radar": radar(**keys)})
