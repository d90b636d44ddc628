import math

import numpy as np
import pytest
from ranging_kit import free, sent

from sensor_sim import ConfigError, messages
from sensor_sim.messages.events import EVENT_PACKET, Events, event_packet, packet_events

LEVELS = 51, 204
# At 1 m, a pixel is 1 cm. The wall is dark where y is negative, and glows evenly.
WALL = f"""<mujoco><option timestep="0.002" gravity="0 0 0"/>
  <visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual><worldbody>
  <geom type="box" size="0.05 5 5" pos="1.05 -5 0" rgba="0.2 0.2 0.2 1"/>
  <geom type="box" size="0.05 5 5" pos="1.05 5 0" rgba="0.8 0.8 0.8 1"/>
  {free("cart", [0, 0, 0])}</worldbody></mujoco>"""
EYE = {"type": "event_camera", "link": "cart", "width": 32, "height": 24, "fx": 100}
STEP = math.log(((LEVELS[1] / 255) ** 2.2 + 0.01) / ((LEVELS[0] / 255) ** 2.2 + 0.01))


def events_of(samples, env=0):
    """Rows of time, x, y and polarity."""
    rows = [np.zeros((0, 4))]
    for sample in samples:
        data = sample.data.numpy()
        fields = sample.stamp_ns / 1e9 + data.times[env].astype(float), data.x[env], data.y[env], data.polarities[env]
        rows.append(np.column_stack(fields)[: data.count[env]])
    return np.concatenate(rows)


def passing(simulate, speed, steps=50, **keys):
    sim = simulate(WALL, {"eye": EYE | keys})
    sim.set_velocity("cart", [0, speed, 0])
    return sim, sim.step(steps, truth=True)


@pytest.mark.parametrize("speed", [0.73, -0.73])
def test_an_edge_fires_each_pixel_once_for_each_threshold_as_it_passes(simulate, speed):
    """It passes between two renderings, and the events divide that time as the thresholds divide the step."""
    _, samples = passing(simulate, speed, contrast_threshold=0.3)
    found, expected = events_of(samples), []
    for column in range(32):
        if 0 < (passes := (column - 15.5) / (100 * speed)) < 0.1:
            times = (passes // 0.005 + np.arange(1, STEP // 0.3 + 1) * 0.3 / STEP) * 0.005
            expected += [(time, column, row, np.sign(speed)) for time in times for row in range(24)]
    assert len(expected) == 7 * 24 * 9 and (np.diff(found[:, 0]) >= 0).all()
    assert found == pytest.approx(np.array(sorted(expected)), abs=1e-8)
    assert [(each.stamp_ns, each.available_ns) for each in samples[:2]] == [(0, 20_000_000), (20_000_000, 40_000_000)]


def test_a_blind_pixel_wakes_to_the_brightness_of_that_moment_also_in_the_next_packet(simulate):
    """So on an even slope, an event follows the last by the refractory period and the time of one threshold."""
    _, samples = passing(simulate, 0.7, 10, refractory_period=0.003, renderings=1)
    found = events_of(samples)
    climb = 0.02 * 0.2 / STEP
    assert found[(found[:, 1] == 16) & (found[:, 2] == 0), 0] == pytest.approx(np.arange(climb, 0.02, climb + 0.003))
    sim, samples = passing(simulate, 0.7, 10, refractory_period=0.03, renderings=1)
    sim.set_velocity("cart", [0, -0.7, 0])
    found = events_of(samples + sim.step(10))
    assert found[(found[:, 1] == 16) & (found[:, 2] == 0), 0] == pytest.approx([climb, 0.03 + 2 * climb])


def test_the_events_of_a_pixel_add_up_to_its_change_in_a_cameras_picture(simulate):
    lens = {"link": "cart", "width": 32, "height": 24, "fx": 30, "distortion": [-0.1, 0.02, 0, 0], "antialiasing": True}
    camera = {"type": "camera", "channels": "color", "color": {"encoding": "mono8"}, "rate": 0}
    sim = simulate(WALL, {"eye": {"type": "event_camera"} | lens, "camera": camera | lens})
    sim.set_velocity("cart", [0, 1, 0], [9, 0, 0])
    before, found = sim.sensors["camera"].capture().data.color[0].numpy(), events_of(sim.step(100))
    after, summed = sim.sensors["camera"].capture().data.color[0].numpy(), np.zeros((24, 32))
    np.add.at(summed, (found[:, 2].astype(int), found[:, 1].astype(int)), 0.2 * found[:, 3])
    change = np.log(((after / 255) ** 2.2 + 0.01) / ((before / 255) ** 2.2 + 0.01))
    assert change.min() < -2 and change.max() > 2 and np.abs(summed - change).max() < 0.2 + 1e-5


def test_thresholds_differ_between_pixels_by_their_sigma_and_not_in_the_truth(simulate):
    _, samples = passing(simulate, 8, 10, threshold_sigma=0.03, renderings=1, truth=True, max_events=10_000)
    for is_truth, sigma in ((True, 0), (False, 0.03)):
        found = events_of(each for each in samples if each.is_truth == is_truth)
        thresholds = found[np.unique(found[:, 1:3], axis=0, return_index=True)[1], 0] / 0.02 * STEP
        assert len(thresholds) == 16 * 24
        assert (thresholds.mean(), thresholds.std()) == pytest.approx((0.2, sigma), abs=0.004)


def test_a_still_scene_gives_only_the_noise_rate(simulate):
    _, samples = passing(simulate, 0, 100, noise_rate=20, renderings=1, truth=True)
    truths, found = [each for each in samples if each.is_truth], events_of(e for e in samples if not e.is_truth)
    assert len(truths) == 10 and not len(events_of(truths))
    assert len(found) == pytest.approx(20 * 32 * 24 * 0.2, rel=0.06)
    assert found.mean(axis=0) / [0.2, 32, 24, 1] == pytest.approx([0.5, 15.5 / 32, 11.5 / 24, 0], abs=0.05)


def test_noise_rates_are_log_normal_between_pixels_until_a_reset(simulate):
    sim = simulate(WALL, {"eye": EYE | {"noise_rate": 1000, "noise_rate_sigma": 0.8, "rate": 5, "max_events": 2**18}})

    def log_rates():
        data = sim.step(100)[0].data.numpy()
        pixels = (32 * data.y + data.x)[0, : data.count[0]]
        return np.log(np.bincount(pixels, minlength=32 * 24) / 0.2)

    first, second = log_rates(), log_rates()
    assert (first.mean(), first.std()) == pytest.approx((math.log(1000) - 0.8**2 / 2, 0.8), abs=0.08)
    sim.reset()
    assert 0.95 < np.corrcoef(first, second)[0, 1] < 1 and abs(np.corrcoef(first, log_rates())[0, 1]) < 0.15


def test_too_many_events_are_thinned_evenly_counted_and_warned_of(simulate, caplog):
    whole, (_, samples) = events_of(passing(simulate, 2)[1]), passing(simulate, 2, max_events=100)
    assert [(each.data.count.item(), each.data.lost.item()) for each in samples] == [(100, 4 * 24 * 13 - 100)] * 4 + [
        (0, 0)
    ]
    found = events_of(samples)
    assert {*map(tuple, found)} < {*map(tuple, whole)} and found[:, 2].mean() == pytest.approx(11.5, abs=0.5)
    assert caplog.text.count("makes more than 100 events in a packet") == 1


def test_faults_blind_a_region_flash_and_raise_the_threshold_for_their_time_alone(simulate):
    faults = {
        "mud": {"type": "blocked", "start": 0.02, "end": 0.04, "region": [0, 0, 1, 0.5]},
        "dull": {"type": "set", "start": 0.06, "end": 0.08, "values": {"contrast_threshold": 1.0}},
        "flash": {"type": "spike", "start": 0.1, "end": 0.12, "size": 0.3},
    }
    sensors = dict.fromkeys(("eye", "twin"), EYE)
    sim = simulate(WALL, sensors, faults={name: keys | {"sensor": "eye"} for name, keys in faults.items()})
    sim.set_velocity("cart", [0, 0.5, 0])
    samples = sim.step(70)
    own, usual = ([events_of([each]) for each in samples if each.sensor == name] for name in sensors)
    assert [np.array_equal(*pair) for pair in zip(own, usual, strict=True)] == [True, False] * 3 + [True]
    assert np.array_equal(own[1], usual[1][usual[1][:, 2] >= 12])
    assert (len(own[3]), len(usual[3])) == (24 * (STEP // 1), 24 * (STEP // 0.2))
    assert len(np.unique(own[5][:, 1:3], axis=0)) == 32 * 24


def test_a_reset_makes_no_events_and_leaves_the_other_environment_alone(simulate):
    sim = simulate(WALL, {"eye": EYE}, n_envs=2)
    sim.set_velocity("cart", [0, 0.5, 0])
    sim.step(20)
    sim.reset([0])
    samples = sim.step(25)
    sim.reset([1])
    assert [len(events_of(samples, env)) for env in (0, 1)] == [0, 2 * 24 * 13]
    later = [each for each in sim.step(25) if each.lost is None or not each.lost[1]]
    assert len(later) == 2 and not len(events_of(later, 1))


def test_the_messages_hold_the_events_on_the_sensors_clock(simulate):
    """Its 24 bits of microseconds wrap within these packets."""
    sim, samples = passing(simulate, 0.7, 30, clock_offset=2**24 / 1e6 - 0.03, clock_drift=0.01)
    for number, sample in enumerate(samples):
        published, expected = sent(sim, sample), events_of([sample])
        packet, picture = published["events"], published["image_raw"].data.reshape(24, 32)
        assert (packet.seq, packet.width, packet.height, packet.header.frame_id) == (number, 32, 24, "eye_optical")
        found = np.column_stack(packet_events(packet))
        assert len(found) and np.array_equal(found[:, 1:], expected[:, 1:])
        assert found[:, 0] == pytest.approx(1.01 * (expected[:, 0] - sample.stamp_ns / 1e9), abs=1e-6)
        assert {*np.flatnonzero(picture[0] == 255)} == {*expected[:, 1]} and {*picture.flat} == {128, 255}
    assert published["camera_info"].k.tolist() == [100, 0, 15.5, 0, 100, 11.5, 0, 0, 1]
    assert (
        messages.typestore().hash_rihs01(EVENT_PACKET)
        == "RIHS01_d6fa176260b1f37e5a40845305315e150a0f18191241eb64f407442aa29844aa"
    )


def test_the_words_are_those_of_evt_3():
    events = Events(np.array([1e-6, 1e-6, 7e-6]), np.array([5, 2047, 6]), np.array([9, 9, 9]), np.array([1, -1, 1]))
    packet = event_packet(messages.header(0x002FFB * 1000, ""), (720, 2048), 0, 10_000, events)
    words = [0x8002, 0x6FFB, 0x6FFC, 0x0009, 0x2805, 0x27FF, 0x8003, 0x6000, 0x6002, 0x0009, 0x2806]
    assert packet.events.view("<u2").tolist() == words
    # A device also sends runs of columns as bit masks, and words that are no events.
    packet.events = np.array([0x2001, 0x6FFF, *words[:4], 0x3810, 0x4801, 0xE014, 0x5F02, 0x2003], "<u2").view(np.uint8)
    expected = [[1e-6, 16, 9, 1], [1e-6, 27, 9, 1], [1e-6, 29, 9, 1], [1e-6, 3, 9, -1]]
    assert np.column_stack(packet_events(packet)).tolist() == expected


@pytest.mark.parametrize("keys", [{"rate": 0}, {"width": 2049}, {"random_walk": 0.1}, {"near": 200}])
def test_impossible_keys_are_refused(simulate, keys):
    with pytest.raises(ConfigError, match=next(iter(keys))):
        simulate(WALL, {"eye": EYE | keys})
