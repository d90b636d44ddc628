import json
from pathlib import Path

import numpy as np
import pytest
from core_models import GLIDER, mjcf

from sensor_sim import ConfigError, Simulation, Snapshot, messages

RELEASE = Path(__file__).parents[1] / "releases" / "f81796e"


def test_truth_history_has_no_error_delay_or_loss(simulate):
    keys = {"type": "odometry", "link": "ball", "history": 3, "delay": 0.01, "drop_probability": 0.5}
    sim = simulate(GLIDER, {"odom": keys | {"linear_velocity": {"noise": 1.0}}}, n_envs=2, world={"keyframe": "go"})
    sim.step(20)
    sim.reset([1])
    sim.step()
    reading = sim.sensors["odom"].read_history(truth=True)
    assert reading.capture_ns.tolist() == [[42_000_000, 40_000_000, 38_000_000], [42_000_000, -1, -1]]
    np.testing.assert_allclose(reading.data.position[..., 0], [[0.042, 0.040, 0.038], [0.002, 0, 0]])


def test_no_hit_value_makes_tensors_finite_and_leaves_messages_alone(simulate):
    walls = '<geom type="box" pos="2.5 0 0" size="0.5 0.1 1"/><geom type="box" pos="0 0.3 0" size="0.1 0.1 1"/>'
    lidar = {"type": "lidar", "rings": 1, "azimuth_angles_deg": [-90, 0, 90], "min_range": 0.5, "rolling": False}
    sim = simulate(mjcf(walls), {"laser": lidar | {"no_hit_value": 30.0, "history": 2}})
    (sample,), laser = sim.step(), sim.sensors["laser"]
    for data in (sample.data, laser.read().data, laser.read_truth().data, laser.capture().data):
        assert data.ranges.ravel().tolist() == pytest.approx([30, 2, 0])
    packed = sim.read_all()
    assert packed.data.isfinite().all()
    assert packed.data[0, packed.layout["laser.ranges"].columns].tolist() == pytest.approx([30, 2, 0, 0, 0, 0])
    ((topic, payload),) = laser.encode(sample, ["scan"])
    assert messages.deserialize(payload, topic.type).ranges.tolist() == pytest.approx([np.inf, 2, -np.inf])


def test_many_steps_in_one_call_equal_single_steps(simulate):
    sensors = {
        "imu": {"type": "imu", "link": "ball", "rate": 7, "delay": 0.031, "jitter": 0.01, "truth": True},
        "weight": {"type": "contact_force", "link": "ball", "rate": 11},
    }
    model = mjcf('<geom type="plane" size="1 1 1"/><body name="ball" pos="0 0 .2"><freejoint/><geom size=".1"/></body>')
    at_once, singly = simulate(model, sensors), simulate(model, sensors)
    samples, expected = at_once.step(500, truth=True), [each for _ in range(500) for each in singly.step(truth=True)]
    assert len(samples) > 20 and at_once.time_ns == singly.time_ns
    for sample, other in zip(samples, expected, strict=True):
        assert repr(sample) == repr(other)
        assert list(at_once.sensors[sample.sensor].encode(sample)) == list(singly.sensors[other.sensor].encode(other))


def names_in(tree, path=""):
    """The path of every name in a snapshot's index, less those that the user or a sensor type chose."""
    if isinstance(tree, list):
        return {name for item in tree for name in names_in(item, path)}
    chosen = ("sensors", "drives", "rigs", "memory")
    found = {path}
    if isinstance(tree, dict) and not path.endswith(("options", "measured", "captures.truth")):
        for key, item in tree.items():
            if key[0] != "$":
                found |= names_in(item, f"{path}.{'*' if path.endswith(chosen) else key}".lstrip("."))
    return found


def test_a_migrated_snapshot_is_saved_in_format_2_with_the_names_of_the_manual(tmp_path):
    with Simulation.from_file(RELEASE / "rig.yaml", n_envs=2) as sim:
        sim.restore(Snapshot.load(RELEASE / "snapshot.npz"))
        sim.snapshot().save(tmp_path / "new.npz")
        expected = [list(sim.sensors[each.sensor].encode(each)) for each in sim.step(40)]
        sim.restore(Snapshot.load(tmp_path / "new.npz"))
        assert [list(sim.sensors[each.sensor].encode(each)) for each in sim.step(40)] == expected
    index = json.loads(np.load(tmp_path / "new.npz")["index"].item())
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
    words = {word for name in names_in(index["tree"]) for word in name.split(".")} - {"", "*"}
    assert index["format"] == 2 and len(words) > 80
    assert sorted(word for word in words if f"`{word}`" not in page) == []


@pytest.mark.parametrize(
    ("overrides", "consequence"),
    [
        ({"sensors.laser.columns": 11}, "laser will start afresh"),
        ({"sensors.laser.max_range": 9.0}, "today's settings stay"),
        ({"sensors.extra": {"type": "imu", "link": "base_link", "rate": 3}}, "extra will start afresh"),
    ],
)
def test_a_snapshot_of_format_1_opens_though_a_urdfs_sensors_are_now_read_otherwise(caplog, overrides, consequence):
    with Simulation.from_file(RELEASE / "rig.yaml", n_envs=2, overrides=overrides) as sim:
        sim.restore(Snapshot.load(RELEASE / "snapshot.npz"))
        (warning,) = caplog.messages
        assert consequence in warning
        assert {each.sensor for each in sim.step(150)} == sim.sensors.keys()
        for sensor in sim.sensors.values():
            scheduled, *fates = sensor.counts()
            assert scheduled.equal(sum(fates))


def test_a_snapshot_of_format_1_is_refused_by_other_sensors_of_the_users_own():
    overrides = {"sensors.eye.width": 20}
    with Simulation.from_file(RELEASE / "rig.yaml", n_envs=2, overrides=overrides) as sim:
        with pytest.raises(ConfigError, match=r"sensors\.eye\.sample_bytes"):
            sim.restore(Snapshot.load(RELEASE / "snapshot.npz"))
        assert sim.time_ns == 10**10
