"""Adding faults, refusing them, and keeping them through resets, snapshots, spawns and bags."""

import numpy as np
import pytest
import yaml
from fault_kit import CAMERA, IMU, LIDAR, MS, fault, measured, run

from sensor_sim import ConfigError, Recording, Simulation, Snapshot, messages
from sensor_sim.analysis.report import write_report
from sensor_sim.analysis.report.clock import BagClock
from sensor_sim.analysis.report.faults import read_faults
from sensor_sim.recording.reading import open_reader, stamp_ns
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

SENSORS = {"imu": IMU, "laser": LIDAR, "fix": {"type": "gnss", "rate": 0}}
ALL_AT_ONCE = {
    "walk": fault("set", end=0.15, ramp=0.06, values={"gyroscope.random_walk": 2, "clock_drift": 0.01}),
    "swap": fault("reorder", start=0.06, end=0.18),
    "twice": fault("duplicate", start=0.05, end=0.18, probability=0.7),
    "stuck": fault("freeze", "laser", 0.05, 0.09),
    "mud": fault("blocked", "laser", 0.03, None, sector_deg=[0, 90]),
    "slow": fault("stall", "laser", 0.03, 0.12),
}
BALL = {"shape": "sphere", "radius": 0.1, "xyz": [0, 0, 30]}


@pytest.mark.parametrize(
    "keys, words",
    [
        ({"type": "outage"}, "sensor: this value is required"),
        (fault("outage", "imo"), "unknown sensor 'imo'. Did you mean 'imu'?"),
        (fault("outtage"), "'outage', 'freeze'"),
        (fault("outage", end=0.05), "ends at 0.05 s, which is not after its start"),
        (fault("outage", "fix"), "rate: 0"),
        (fault("outage", probability=0.5), "`probability` does nothing for the type outage"),
        (fault("stall", end=None), "needs `end`"),
        (fault("stall", "laser", end=1e8), "memory_limit"),
        (fault("spike"), "needs `size`"),
        (fault("spike", size=1, field="angular"), "Did you mean 'angular_velocity'"),
        (fault("blocked"), "either `sector_deg`"),
        (fault("blocked", sector_deg=[0, 9]), "imu, of type imu, has no rays"),
        (fault("blocked", region=[0, 0, 1, 1]), "has no image"),
        (fault("blocked", "laser", region=[0, 0, 1, 1]), "give `sector_deg`"),
        (fault("blocked", region=[0.5, 0, 0.5, 1]), "is empty"),
        (fault("set", values={"rate": 5}), "rate cannot change while running"),
        (fault("set", values={"bias": 5}), "put it under accelerometer"),
        (fault("set", values={"gyroscope.bias": [1, 2]}), "give 1 or 3"),
        (fault("set", values={"gyroscope.limit": 1}, ramp=1), "cannot ramp from None"),
        (fault("set", values={"gyroscope.noise": 0, "gyroscope.noise_density": 1}, ramp=1), "say the same thing"),
        (fault("set", values={"clock_offset": -11}), "stamps before 0"),
        (fault("set", values={"accelerometer.noise": 2}), "'first' sets accelerometer.noise at the same time"),
        (fault("set", values={"accelerometer.noise_density": 2}), "say the same thing"),
        ("outage", "valid dictionary"),
    ],
)
def test_a_fault_that_cannot_be_is_refused_by_name_and_changes_nothing(spin, keys, words):
    sim = spin(SENSORS, first=fault("set", values={"accelerometer.noise": 1}))
    before = sim.config
    with pytest.raises(ConfigError, match=r"^faults\.bad") as refusal:
        sim.add_fault("bad", keys)
    assert words in str(refusal.value) and sim.config == before


def test_a_file_a_taken_name_the_past_and_a_clashing_change_are_refused(spin):
    with pytest.raises(ConfigError, match=r"faults\.bad: unknown sensor 'eye'"):
        spin(bad=fault("outage", "eye"))
    sim = spin(loud=fault("set", values={"accelerometer.noise": 1}))
    sim.step(50)
    with pytest.raises(ConfigError, match="already a fault of this name"):
        sim.add_fault("loud", fault("outage", start=1, end=2))
    with pytest.raises(ConfigError, match=r"the run is at 0\.1 s"):
        sim.add_fault("late", fault("outage", end=2))
    with pytest.raises(ConfigError, match="beside the faults loud"):
        sim.sensors["imu"].configure(accelerometer={"noise_density": 1})


def test_faults_added_while_running_repeat_from_the_config_and_after_a_rewind(spin):
    sim = spin(SENSORS)
    found = run(sim, 30)
    sim.add_fault("stuck", {"sensor": "laser", "type": "freeze"})
    sim.add_fault("now", {"sensor": "imu", "type": "freeze", "start": 0.06, "end": 0.08})
    sim.add_fault("off", fault("set", start=0.1, end=None, values={"gyroscope": {"bias": np.ones(3)}}))
    found += run(sim, 70)
    assert [len({row.values for row in measured(found, name)}) for name in ("imu", "laser")] == [19, 4]
    with Simulation.from_parameters(yaml.safe_load(yaml.safe_dump(sim.config.parameters()))) as again:
        assert run(again) == found
    sim.reset(rewind=True)
    assert run(sim) == found


@pytest.mark.parametrize("steps", [23, 31, 42])
def test_a_saved_snapshot_goes_on_within_faults_and_brings_its_own_timeline(spin, tmp_path, steps):
    sim = spin(SENSORS, 2, **ALL_AT_ONCE)
    sim.step(steps)
    sim.snapshot().save(tmp_path / "saved.npz")
    other = spin(SENSORS, 2, other=fault("outage", end=None))
    other.restore(Snapshot.load(tmp_path / "saved.npz"))
    assert run(other, 70) == run(sim, 70) and other.config.faults == sim.config.faults
    assert [each.tolist() for each in other.sensors["imu"].counts()] == [
        each.tolist() for each in sim.sensors["imu"].counts()
    ]


def test_a_spawn_and_a_deletion_leave_the_faults_as_they_were(spin):
    faults = ALL_AT_ONCE | {"far": fault("set", "laser", 0.1, None, values={"bias": 1})}
    sim, plain = spin(SENSORS, **faults), spin(SENSORS, **faults)
    found = run(sim, 31)
    sim.spawn("ball", BALL)
    found += run(sim, 34)
    sim.delete("ball")
    assert found + run(sim, 35) == run(plain)


def test_a_faulty_sweep_that_began_before_a_spawn_does_not_show_it(spin):
    sim = spin({"laser": LIDAR}, far=fault("set", "laser", 0, None, values={"bias": 1}))
    sim.step(11)
    sim.spawn("wall", {"shape": "box", "size": [0.2, 4, 4], "xyz": [1.1, 0, 0], "static": True})
    before, after = (row.data.ranges.min().item() for row in measured(run(sim, 19), "laser"))
    assert (before, after) == pytest.approx((3.9, 2.0), abs=0.02)


def test_a_spawned_sensors_faults_go_with_it(spin):
    sim = spin()
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": [], "xyz": [1, 1, 0]}
    arguments = "rover", rover, {"own": {"type": "imu", "link": "rover/base_link"}}
    sim.spawn_robot(*arguments)
    (name,) = (name for name in sim.sensors if name.endswith("own"))
    sim.add_fault("dead", {"sensor": name, "type": "outage"})
    saved = sim.snapshot()
    assert not measured(run(sim, 5), name) and not sim.config.faults
    sim.delete("rover")
    sim.spawn_robot(*arguments)
    assert measured(run(sim, 5), name)
    sim.restore(saved)
    assert not measured(run(sim, 5), name)


def test_a_reset_discards_one_environments_held_samples_and_the_faults_go_on(spin):
    sim, plain = spin(SENSORS, 2, **ALL_AT_ONCE), spin(SENSORS, 2, **ALL_AT_ONCE)
    for each in (sim, plain):
        each.step(41)
    sim.reset([1])
    found, expected = run(sim, 60), run(plain, 60)
    assert [row.valid for row in measured(found, "laser")[:4]] == [(True, False)] * 3 + [(True, True)]
    assert measured(found, "laser")[-1].data.ranges.isinf().sum(-1).flatten().tolist() == [10, 10]
    for row, usual in zip(measured(found), measured(expected), strict=True):
        assert row.data.angular_velocity[0].tolist() == usual.data.angular_velocity[0].tolist()
    for name in ("imu", "laser"):
        scheduled, *fates = sim.sensors[name].counts()
        assert scheduled.tolist() == sum(fates).tolist()


def test_a_reset_starts_a_faulty_models_memory_over(spin):
    sim = spin(None, 2, bad=fault("set", start=0, end=None, values={"gyroscope.random_walk": 5}))
    configured = spin({"imu": IMU | {"gyroscope": IMU["gyroscope"] | {"random_walk": 5}}}, 2)
    for each in (sim, configured):
        each.step(31)
        each.reset([0])
    assert run(sim) == run(configured)


def events(bag):
    with open_reader(bag) as reader:
        found = reader.messages([each for each in reader.connections if each.topic == "/sensor_sim/faults"])
        found = [(time_ns, messages.deserialize(data, each.msgtype)) for each, time_ns, data in found]
    return [(time // MS - 10_000, stamp_ns(each) // MS - 10_000, each.name, each.active) for time, each in found]


def test_starts_and_ends_are_recorded_and_shaded_in_the_report(spin, tmp_path, monkeypatch):
    from matplotlib.axes import Axes

    faults = {"gone": fault("outage", start=0.051), "stuck": fault("freeze", "eye", 0, None)}
    record(Stream(spin({"imu": IMU, "eye": CAMERA | {"channels": ["color"]}}, **faults), 0.2), tmp_path / "bag")
    assert events(tmp_path / "bag") == [(0, 0, "stuck", True), (51, 51, "gone", True), (100, 100, "gone", False)]
    with open_reader(tmp_path / "bag") as reader:
        stuck, gone = read_faults(reader, BagClock(reader))
    assert (stuck.start, stuck.end) == pytest.approx((0, 0.2))
    assert gone == ("gone", "imu", "outage", ["/imu/data", "/imu/mag"], 0.051, 0.1)
    shaded, shade = [], Axes.axvspan
    monkeypatch.setattr(
        Axes, "axvspan", lambda axes, *span, **style: shaded.append(span) or shade(axes, *span, **style)
    )
    assert "gone from 0.051 to 0.100 s" in write_report(tmp_path / "bag").read_text()
    assert shaded == [(0.051, 0.1)] * 2


def test_a_recording_that_starts_later_tells_of_the_faults_under_way_and_of_new_ones(spin, tmp_path):
    sim = spin(over=fault("outage", start=0, end=0.02), going=fault("stall"))
    sim.step(30)
    with Recording(sim, tmp_path / "bag"):
        sim.step(10)
        sim.add_fault("new", {"sensor": "imu", "type": "outage", "end": 0.123})
        sim.step(60)
    expected = [(60, 50, "going", True), (80, 80, "new", True), (100, 100, "going", False), (123, 123, "new", False)]
    assert events(tmp_path / "bag") == expected
