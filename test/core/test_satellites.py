"""A receiver's velocity, and what it loses as the scene hides the sky."""

import numpy as np
import pytest
from core_models import BALL, mjcf, series
from numpy.testing import assert_allclose

from sensor_sim import messages
from sensor_sim.sensors.satellites import dilutions, satellite_directions

LATITUDE_DEG, HEIGHT, HALF_WIDTH = 47.0, 8.0, 6.0
SKY = {"type": "gnss", "occlusion": True, "latitude_deg": LATITUDE_DEG, "satellites": 110}
STREET = "".join(
    f'<geom type="box" size="2000 0.01 {HEIGHT}" pos="0 {side * (HALF_WIDTH + 0.01)} 0"/>' for side in (-1, 1)
)
ROOF = '<geom type="box" size="30 30 0.1" pos="0 0 3"/>'


def decode(sim, sample, output):
    found = sim.sensors[sample.sensor].encode(sample, [output])
    return [messages.deserialize(payload, topic.type) for topic, payload in found]


def test_the_velocity_is_east_north_and_up_with_its_own_errors(simulate):
    keys = {"type": "gnss", "link": "ball", "heading_deg": 90, "publish_velocity": True}
    sim = simulate(mjcf(BALL), {"gps": keys | {"velocity": {"bias": [0, 0.5, 0], "noise": [0, 0, 1e-9]}}})
    sim.set_velocity("ball", linear=[2, 1, 0])
    sample = sim.step(50)[-1]
    (message,) = decode(sim, sample, "fix_velocity")
    linear = message.twist.twist.linear
    assert_allclose([linear.x, linear.y, linear.z], [-1, 2.5, -9.81 * sample.stamp_ns / 1e9], atol=1e-6)
    assert_allclose(message.twist.covariance[::7], [0, 0, 1e-18, -1, 0, 0])


def test_the_dilution_of_one_satellite_overhead_and_three_on_the_horizon():
    azimuths = np.radians([0, 120, 240])
    directions = np.array([[0, 0, 1], *np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])])
    assert_allclose(dilutions(directions, np.ones(4, bool)), np.sqrt([2 / 3, 2 / 3, 4 / 3]))


@pytest.mark.parametrize("latitude_deg", [0, 35, -60, 90])
def test_the_open_sky_is_as_good_as_gps_all_day(latitude_deg):
    times = np.linspace(0, 86_164.1, 200)
    directions = np.array([satellite_directions(31, time, np.radians(latitude_deg), 1.0) for time in times])
    is_up = directions[..., 2] > np.sin(np.radians(10))
    assert is_up.sum(axis=1).min() >= 5 and 7 < is_up.sum(axis=1).mean() < 12
    assert np.median(np.linalg.norm(dilutions(directions, is_up)[:, :2], axis=1)) < 1.3
    assert_allclose(directions[-1], directions[0], atol=1e-9)
    if latitude_deg == 90:  # No orbit comes nearer to the pole than 35°.
        highest = np.arctan2(26_559.7 * np.sin(np.radians(55)) - 6371, 26_559.7 * np.cos(np.radians(55)))
        assert np.arcsin(directions[..., 2].max()) == pytest.approx(highest, abs=1e-3)


def test_the_open_sky_changes_nothing(simulate):
    plain = {"type": "gnss", "latitude_deg": LATITUDE_DEG, "noise": 1.0}
    found = [series(simulate(mjcf(""), {"gps": keys}).step(5), "east_north_up") for keys in (plain, plain | SKY)]
    assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize(("heading_deg", "across"), [(0, 1), (90, 0)])
def test_a_street_hides_the_satellites_behind_its_walls_and_the_errors_follow(simulate, heading_deg, across):
    keys = SKY | {"noise": 1.0, "heading_deg": heading_deg, "rpy": [0.3, 0.2, 1.0]}
    sim = simulate(mjcf(STREET), {"gps": keys}, n_envs=16)
    samples = sim.step(60)
    directions = satellite_directions(110, samples[-1].stamp_ns / 1e9, np.radians(LATITUDE_DEG), 0.0)
    is_up = directions[:, 2] > np.sin(np.radians(10))
    is_seen = is_up & (directions[:, 2] * HALF_WIDTH > np.abs(directions[:, across]) * HEIGHT)
    assert samples[-1].data.satellites[0] == is_seen.sum() < 0.6 * is_up.sum()

    def deviations(chosen):
        """Of the position that least squares finds from ranges with an error of 1."""
        return np.linalg.norm(np.linalg.pinv(np.column_stack([directions[chosen], np.ones(chosen.sum())]))[:3], axis=1)

    growth = deviations(is_seen) / deviations(is_up)
    assert growth.min() > 1.2
    assert_allclose(series(samples, "east_north_up").std(axis=(0, 1)), growth, rtol=0.1)
    assert_allclose(decode(sim, samples[-1], "fix")[0].position_covariance[::4], growth**2, rtol=1e-6)


def test_biases_grow_in_a_street_but_the_rounding_and_the_limit_stay(simulate):
    errors = {"bias": 1, "quantization": 0.25, "velocity": {"noise": 10, "limit": 0.5}, "publish_velocity": True}
    sim = simulate(mjcf(STREET), {"gps": SKY | errors | {"xyz": [0.1, 0.1, 0.1]}})
    samples = sim.step(20)
    growth = series(samples, "error_growth")
    assert growth.min() > 1.2 and np.abs(series(samples, "velocity")).max() == 0.5
    assert_allclose(series(samples, "east_north_up"), 0.25 * np.rint((0.1 + growth) / 0.25))
    assert_allclose(decode(sim, samples[-1], "fix")[0].position_covariance[::4], 0.25**2 / 12)


def test_only_the_environment_under_the_roof_loses_its_fix_and_a_spike_leaves_it_lost(simulate):
    jump = {"sensor": "gps", "type": "spike", "start": 0, "size": 5, "probability": 1}
    sim = simulate(mjcf(ROOF + BALL), {"gps": SKY | {"link": "ball", "bias": 1}}, n_envs=2, faults={"jump": jump})
    sim.set_pose("ball", [200, 0, 1], envs=[1])
    east = sim.step(2)[-1].data.east_north_up[:, 0]
    assert east[0].isnan() and east[1] == pytest.approx(200 + 1 + 5)


def test_a_roof_takes_the_fix_until_the_receiver_is_out_again(simulate):
    sim = simulate(mjcf(ROOF + BALL), {"gps": SKY | {"link": "ball", "publish_velocity": True}})
    sample = sim.step(2)[-1]
    (fix,) = decode(sim, sample, "fix")
    assert fix.status.status == -1 and np.isnan([fix.latitude, fix.longitude, fix.altitude]).all()
    assert not decode(sim, sample, "fix_velocity") and sample.data.satellites[0] == 0
    assert sim.sensors["gps"].read_truth().data.latitude_deg[0] == pytest.approx(LATITUDE_DEG)
    sim.set_pose("ball", [200, 0, 1])
    sample = sim.step(2)[-1]
    assert decode(sim, sample, "fix")[0].status.status == 0 and decode(sim, sample, "fix_velocity")
