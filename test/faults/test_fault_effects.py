"""Each type of fault, against the run without it."""

import numpy as np
import pytest
import torch
from fault_kit import CAMERA, IMU, LIDAR, MS, fault, measured, run

from sensor_sim import ConfigError, SensorModel, SensorOptions
from sensor_sim.stream import Stream

START = 10_000 * MS
EVERY_TYPE = {
    "outage": {},
    "freeze": {},
    "stall": {},
    "duplicate": {},
    "reorder": {},
    "spike": {"size": 2},
    "set": {"values": {"gyroscope.random_walk": 3, "rpy": [1, 0, 0], "clock_offset": 1}, "ramp": 0.02},
}


def rate(row, env=0):
    return row.data.angular_velocity[env, 2].item()


def is_within(row):
    return 5 <= row.number < 10


@pytest.mark.parametrize("kind", EVERY_TYPE)
def test_a_fault_changes_its_own_samples_and_no_truth_no_other_sample_and_no_other_sensor(spin, kind):
    remembering = IMU | {"gyroscope": {"noise": 0.01, "random_walk": 0.1}, "jitter": 0.003}
    sensors = {"imu": remembering, "twin": remembering}
    sim = spin(sensors, 2, bad=fault(kind, **EVERY_TYPE[kind]))
    usual, found = run(spin(sensors, 2)), run(sim)

    def split(rows):
        is_own = [row.sensor == "imu" and not row.is_truth and is_within(row) for row in rows]
        return [[row for row, own in zip(rows, is_own, strict=True) if own == side] for side in (True, False)]

    (own, others), (usual_own, usual_others) = split(found), split(usual)
    assert others == usual_others and len(others) > 70
    assert own != usual_own
    scheduled, *fates = sim.sensors["imu"].counts()
    assert scheduled.tolist() == sum(fates).tolist() == [21, 21]
    assert sim.sensors["imu"].counts().dropped.tolist() == [5 * (kind == "outage")] * 2


def test_an_outage_loses_what_was_captured_from_its_start_until_before_its_end(spin):
    assert [row.number for row in measured(run(spin(bad=fault("outage"))))] == [*range(5), *range(10, 20)]
    assert [row.number for row in measured(run(spin(bad=fault("outage", end=None))))] == [*range(5)]


@pytest.mark.parametrize("start, held", [(0.05, 4), (0.041, 4), (0, 0)])
def test_a_freeze_repeats_the_last_sample_with_new_stamps(spin, start, held):
    usual, found = measured(run(spin())), measured(run(spin(bad=fault("freeze", start=start))))
    assert [row.stamp_ns for row in found] == [row.stamp_ns for row in usual]
    assert [row.values for row in found[held:11]] == [usual[held].values] * (10 - held) + [usual[10].values]


def test_a_frozen_camera_shows_the_same_whenever_its_reader_came(spin):
    usual = measured(run(spin({"eye": CAMERA}), 50), "eye")
    sim = spin({"eye": CAMERA}, bad=fault("freeze", "eye"))
    sim.sensors["eye"].wanted = False
    sim.step(35)
    sim.sensors["eye"].wanted = True
    assert [row.values for row in measured(run(sim, 15), "eye")] == [usual[2].values, usual[5].values]
    assert usual[2].values != usual[4].values


def test_a_stall_delivers_all_together_and_in_order_at_its_end(spin):
    found = measured(run(spin(bad=fault("stall"))))
    assert [row.values for row in found] == [row.values for row in measured(run(spin()))]
    assert [(row.available_ns - START) // MS for row in found[4:11]] == [44, 100, 100, 100, 100, 100, 104]


def test_a_duplicate_follows_its_original_and_a_reordered_sample_its_successor(spin):
    twice = measured(run(spin(bad=fault("duplicate"))))
    assert [row.number for row in twice[4:17]] == [4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10, 11] and twice[5] == twice[6]
    swapped = measured(run(spin(bad=fault("reorder"))))
    assert [row.number for row in swapped[4:12]] == [4, 6, 5, 8, 7, 10, 9, 11]
    assert [(row.available_ns - START) // MS for row in swapped[4:12]] == [44, 64, 64, 84, 84, 104, 104, 114]


def test_the_probability_is_kept_and_each_environment_has_spikes_of_its_own(spin):
    sensors = {"imu": IMU | {"rate": 500, "delay": 0, "truth": False}}
    faults = {
        "twice": fault("duplicate", start=0, end=None, probability=0.1),
        "jolt": fault("spike", start=0, end=None, probability=0.2, size=5, field="angular_velocity"),
    }
    found, alone = run(spin(sensors, 2, **faults), 399), run(spin(sensors, 1, **faults), 99)
    assert abs(len(found) - 440) < 4 * np.sqrt(400 * 0.1 * 0.9)
    by_number = {row.number: row for row in found}
    errors = np.array([[rate(row, env) - 1 for env in (0, 1)] for row in by_number.values()])
    is_hit = errors > 2.5
    assert np.abs(errors - 5 * is_hit).max() < 0.06
    assert np.abs(is_hit.sum(0) - 80).max() < 4 * np.sqrt(400 * 0.2 * 0.8) and is_hit.all(1).sum() < 35
    assert max(row.data.linear_acceleration.abs().max() for row in found) < 1
    assert [rate(row) for row in alone] == [rate(row) for row in found[: len(alone)]]


def test_a_set_ramps_linearly_holds_and_is_put_back_and_the_sensor_does_not_tell(spin):
    sim = spin(drift=fault("set", end=0.15, ramp=0.04, values={"gyroscope.bias": [0, 0, 0.4]}))
    found = run(sim, 50)
    assert sim.sensors["imu"].options.gyroscope.bias == (0,)
    biases = [rate(a) - rate(b) for a, b in zip(measured(found + run(sim, 50)), measured(run(spin())), strict=True)]
    assert biases == pytest.approx([0] * 6 + [0.1, 0.2, 0.3] + [0.4] * 6 + [0] * 5, abs=1e-6)


def test_a_faulty_model_remembers_as_one_does_that_was_configured_so(spin):
    configured = spin()
    configured.step(24)
    configured.sensors["imu"].configure(gyroscope={"random_walk": 5})
    found = measured(run(spin(bad=fault("set", end=None, values={"gyroscope": {"random_walk": 5}}))))
    assert found[5:] == measured(run(configured, 76))


def test_a_clock_jumps_or_starts_to_drift_and_a_delay_grows(spin):
    def errors_us(**keys):
        found = measured(run(spin(bad=fault("set", **keys))))
        return [(row.stamp_ns - START - row.number * 10 * MS) / 1000 for row in found[4:11]]

    assert errors_us(values={"clock_offset": -0.5}) == [0, *[-500_000] * 5, 0]
    assert errors_us(values={"clock_drift": 0.01}) == [0, 0, 100, 200, 300, 400, 0]
    assert errors_us(values={"clock_drift": 0.01}, ramp=0.02) == [0, 0, 25, 100, 200, 300, 0]
    late = measured(run(spin(bad=fault("set", values={"delay": 0.009}))))
    assert [(row.available_ns - row.stamp_ns) // MS for row in late[4:11]] == [4, 9, 9, 9, 9, 9, 4]


def test_loss_jitter_and_the_clock_are_live_keys_and_a_snapshot_keeps_the_stamps(spin):
    sim = spin({"imu": IMU | {"delay": 0.03, "history": 3}})
    imu = sim.sensors["imu"]
    sim.step(50)
    imu.configure(clock_drift=0.1)
    sim.step(50)
    imu.configure(clock_drift=0, clock_offset=2)
    saved, held = sim.snapshot(), imu.read_history().stamp_ns
    found = run(sim, 25)
    assert [(row.stamp_ns - START) // MS - 10 * row.number for row in measured(found)] == [8, 9, 10, 2010, 2010]
    sim.restore(saved)
    assert torch.equal(imu.read_history().stamp_ns, held) and run(sim, 25) == found
    imu.configure(jitter=0.005)
    assert all(30 * MS < row.available_ns - START - row.number * 10 * MS < 35 * MS for row in measured(run(sim))[3:])
    imu.configure(drop_probability=1)
    assert len(measured(run(sim))) <= 4 and imu.counts().dropped >= 16
    with pytest.raises(ConfigError, match="stamps before 0"):
        imu.configure(clock_offset=-11)


@pytest.mark.parametrize("sector, count", [([-25, 25], 5), ([155, -155], 5), ([0, 90], 10), ([-180, 180], 36)])
def test_a_blocked_sector_gives_no_return(spin, sector, count):
    sensors = {"laser": LIDAR | {"rolling": False}}
    usual = measured(run(spin(sensors), 30), "laser")[3].data
    scan = measured(run(spin(sensors, mud=fault("blocked", "laser", sector_deg=sector)), 30), "laser")[3].data
    is_lost = scan.ranges.isinf()
    assert is_lost.sum() == count and usual.ranges.isfinite().all()
    x, y, _ = usual.points[is_lost].T
    middle = np.radians(sector[0] + (sector[1] - sector[0]) % 360 / 2)
    assert (torch.cos(torch.atan2(y, x) - middle) >= np.cos(np.radians(5 * count))).all()
    assert scan.points[is_lost].isnan().all() and not scan.intensities[is_lost].any()
    assert torch.equal(scan.points[~is_lost], usual.points[~is_lost])


def test_a_smeared_sector_has_the_mean_of_neighbouring_ranges(spin):
    usual = measured(run(spin({"laser": LIDAR}), 40), "laser")[3].data
    smeared = fault("blocked", "laser", sector_deg=[15, 75], smear=1)
    scan = measured(run(spin({"laser": LIDAR}, mud=smeared), 40), "laser")[3].data
    changed = np.flatnonzero(scan.ranges != usual.ranges)
    assert len(changed) == 6
    assert scan.ranges[0, 0, changed] == pytest.approx(np.convolve(usual.ranges[0, 0], [1 / 3] * 3, "same")[changed])
    assert scan.points.norm(dim=-1) == pytest.approx(scan.ranges, rel=1e-5)


def test_a_blocked_region_is_black_with_no_depth_or_is_blurred_as_by_opencv(spin):
    import cv2

    def frame(**faults):
        return measured(run(spin({"eye": CAMERA}, **faults), 30), "eye")[3].data.numpy()

    usual, covered = frame(), frame(mud=fault("blocked", "eye", region=[0.25, 0.2, 0.75, 0.8]))
    within = np.zeros((1, 10, 20), bool)
    within[:, 2:8, 5:15] = True
    assert not covered.color[within].any() and usual.color.any(axis=-1).all()
    assert (np.isnan(covered.depth) == within).all() and (np.isnan(covered.points[..., 0]) == within).all()
    smeared = frame(mud=fault("blocked", "eye", region=[0.25, 0.2, 0.75, 0.8], smear=2))
    assert np.abs(smeared.color[within] - cv2.blur(usual.color[0] * 1.0, (5, 5))[within[0]]).max() <= 0.5
    assert np.abs(smeared.color * 1.0 - usual.color).max() > 20
    assert (smeared.color[~within] == usual.color[~within]).all()


def test_a_plug_in_is_asked_for_its_rays_only_with_its_fields(spin, own_registry):
    class Fan(SensorModel[SensorOptions], name="fan"):
        @classmethod
        def shape(cls, options):
            return {"ranges": (2,)}

        def measure(self, state, out):
            out.ranges[:] = 1

        def ray_directions(self, sensor_index, fields):
            (ranges,) = fields.values()
            return np.eye(3)[: ranges.shape[1]]

    sim = spin({"fan": {"type": "fan", "rate": 100}}, mud=fault("blocked", "fan", 0, None, sector_deg=[80, 100]))
    assert sim.step(10)[0].data.ranges.tolist() == [[1, np.inf]]


def test_a_plug_in_takes_every_fault_with_no_code_for_it(spin, own_registry):
    class GridOptions(SensorOptions):
        live_keys = frozenset({"gain"})
        gain: float = 1.0

    class Grid(SensorModel[GridOptions], name="counting_grid"):
        @classmethod
        def shape(cls, options):
            return (2, 4)

        def build(self):
            self.total = self.memory("total")

        def measure(self, state, out):
            self.total += self.options[0].gain
            out[:] = self.total[..., None, None]

    def at(first, last, kind, **keys):
        return fault(kind, "grid", first / 100, last / 100, **keys)

    faults = {
        "a": at(1, 3, "set", values={"gain": 10}),
        "b": at(4, 5, "spike", size=0.5),
        "c": at(5, 7, "freeze"),
        "d": at(7, 8, "blocked", region=[0, 0, 0.5, 1]),
        "e": at(8, 9, "outage"),
        "f": at(9, 10, "duplicate"),
        "g": at(10, 11, "reorder"),
    }
    found = run(spin({"grid": {"type": "counting_grid", "rate": 100}}, **faults), 55)
    assert [row.data[0, 0, 3].item() for row in found] == [1, 11, 21, 4, 5.5, 5.5, 5.5, 8, 10, 10, 12, 11]
    assert found[7].data[0].isnan().tolist() == [[True] * 2 + [False] * 2] * 2


def test_the_samples_after_a_long_delay_keep_their_order_and_their_values(spin):
    usual, found = measured(run(spin())), measured(run(spin(bad=fault("set", values={"delay": 0.03}))))
    assert [(row.stamp_ns, row.values) for row in found] == [(row.stamp_ns, row.values) for row in usual]
    assert [(row.available_ns - START) // MS for row in found[8:14]] == [110, 120, 120, 120, 124, 134]


def test_a_knocked_mount_and_other_intrinsics_show_in_the_image_but_not_in_tf_or_camera_info(spin):
    def published(**faults):
        stream = Stream(spin({"eye": CAMERA | {"channels": ["color"]}}, **faults), 0.1)
        found = stream.changes() + stream.after_steps(stream.simulation.step(50, truth=True))
        return {(time_ns, topic.name, bytes(data)) for time_ns, topic, data in found}

    usual, found = published(), published(bad=fault("set", "eye", values={"rpy": [0, 0, 2], "fx": 5}))
    assert {"/tf_static", "/eye/color/camera_info"} <= {name for _, name, _ in usual}
    assert {name for _, name, _ in usual ^ found} == {
        "/eye/color/image_raw",
        "/sensor_sim/faults",
        "/sensor_sim/config",
    }


def test_an_outage_goes_before_other_faults_and_a_freeze_hides_other_changes(spin):
    spike, twice = fault("spike", size=1), fault("duplicate")
    assert run(spin(a=spike, b=fault("freeze"))) == run(spin(b=fault("freeze")))
    assert run(spin(a=spike, b=fault("outage"), c=twice, d=fault("stall"))) == run(spin(b=fault("outage")))
