"""Repeatability, batches, resets, snapshots and changes between steps."""

import numpy as np
import pytest
import torch
from core_models import ARM, GLIDER, fingerprint, mjcf, series, swing
from numpy.testing import assert_allclose
from scipy import stats

from sensor_sim import ConfigError, SimulationError, Snapshot
from sensor_sim.compute import keyed_random

ERRORS = {"noise": 0.01, "random_walk": 0.1, "bias_sigma": 0.1}
LATE = {"delay": 0.013, "jitter": 0.004, "drop_probability": 0.2}
RIG = {
    "imu": {"type": "imu", "link": "hand", "rate": 130, "gyroscope": ERRORS | {"bandwidth": 20}, "history": 2, **LATE},
    "wrist": {"type": "force_torque", "link": "hand", "force": ERRORS},
    "crate": {"type": "contact_force", "link": "crate", "rate": 100, **ERRORS, **LATE},
    "odom": {"type": "odometry", "link": "hand", "rate": 50, "linear_velocity": ERRORS},
}


def test_random_numbers_are_normal_into_the_tails_and_uncorrelated():
    values = keyed_random.draw(keyed_random.env_seeds(0, ["a", "b"], 2), 500_000, True).reshape(4, -1)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    assert (np.abs(values) > 3.5).mean() == pytest.approx(2 * stats.norm.sf(3.5), rel=0.1)
    assert np.abs(np.corrcoef([*values, np.roll(values[0], 1)]) - np.eye(5)).max() < 0.005


def test_values_depend_on_the_seed_and_on_nothing_else(simulate):
    alone = fingerprint(swing(simulate(ARM, RIG), 200))
    assert fingerprint(swing(simulate(ARM, RIG, seed=1), 200)) != alone
    for threads in (1, 3):
        batch = swing(simulate(ARM, RIG, n_envs=4, threads=threads), 200)
        assert fingerprint(batch) == alone != fingerprint(batch, env=1)
    other_rig = swing(simulate(ARM, {"twin": RIG["imu"], "imu": RIG["imu"]}), 200)
    assert fingerprint(other_rig, sensor="imu") == [entry for entry in alone if entry[0] == "imu"]


def test_reading_and_capturing_change_nothing(simulate):
    expected, sim, samples = fingerprint(swing(simulate(ARM, RIG), 100)), simulate(ARM, RIG), []
    for _ in range(100):
        for sensor in sim.sensors.values():
            for reading in (sensor.capture(), sensor.read(), sensor.read_truth()):
                tensors = [reading.data] if torch.is_tensor(reading.data) else reading.data._asdict().values()
                for tensor in tensors:
                    tensor += 1
        samples += swing(sim, 1)
    assert fingerprint(samples) == expected


def test_commands_and_states_are_per_environment(simulate):
    sim = simulate(ARM, n_envs=3)
    sim.command(position={"joint1": [0.1, 0.2, 0.3]})
    sim.command(position={"joint1": -0.5}, envs=torch.tensor([False, True, False]))
    sim.set_pose("crate", position=[2, 2, 0.1], orientation=[0, 0, 0, 2], envs=[2])
    sim.step(500)
    assert_allclose(sim.joint_state("joint1")[:, 0], [0.1, -0.5, 0.3], atol=1e-3)
    assert (sim.link_state("crate")[:, 0] > 1.9).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ({"position": {"joint1": 1, "joint22": 1}}, "Did you mean 'joint2'"),
        ({"position": {"joint1": 1, "joint2": float("nan")}}, "not finite"),
        ({"position": {"joint1": 1}, "velocity": [1, 2]}, "names no joints"),
        ({"position": {"joint1": [1, 2, 3]}}, "shape"),
        ({"position": {"joint1": 1}, "envs": [2]}, "indices from 0 to 1"),
    ],
)
def test_a_bad_command_is_refused_whole(simulate, command, message):
    sim = simulate(ARM, n_envs=2)
    with pytest.raises(ConfigError, match=message):
        sim.command(**command)
    sim.step(50)
    assert_allclose(sim.joint_state("joint1"), 0, atol=1e-9)


def test_reset_restores_one_environment_and_leaves_the_others(simulate):
    untouched, sim = simulate(ARM, RIG, n_envs=2), simulate(ARM, RIG, n_envs=2)
    initial, _, _ = sim.link_state("crate"), swing(untouched, 100), swing(sim, 100)
    sim.reset(envs=[1])
    assert torch.equal(sim.link_state("crate")[1], initial[1])
    assert sim.sensors["imu"].read().valid.tolist() == sim.sensors["imu"].read_truth().valid.tolist() == [True, False]
    assert not sim.sensors["imu"].read_history(envs=[1]).valid.any()
    assert sim.sensors["imu"].counts().discarded[1] > 0 == sim.sensors["imu"].counts().discarded[0]
    samples = swing(sim, 100)
    assert fingerprint(samples) == fingerprint(swing(untouched, 100))
    assert min(capture_ns for _, capture_ns, _, _ in fingerprint(samples, env=1)) > 200_000_000


def test_reset_clears_the_walk_and_redraws_the_bias(simulate):
    keys = {"type": "imu", "gyroscope": {"random_walk": 1}, "accelerometer": {"bias_sigma": 0.5}}
    sim = simulate(mjcf(""), {"imu": keys}, n_envs=300, threads=1)
    before = sim.step(200)[-1].data
    sim.reset()
    after = sim.step()[0].data
    assert before.angular_velocity.std() == pytest.approx(np.sqrt(0.402), rel=0.1)
    assert after.angular_velocity.std() == pytest.approx(np.sqrt(0.002), rel=0.1)
    assert (after.accelerometer_bias - before.accelerometer_bias).std() == pytest.approx(0.5 * np.sqrt(2), rel=0.1)


def test_rewinding_replays_the_first_run(simulate):
    sim = simulate(ARM, RIG, n_envs=2, start_time=5)
    first = swing(sim, 150)
    sim.reset([1])
    swing(sim, 7)
    with pytest.raises(ConfigError, match="share one clock"):
        sim.reset([0], rewind=True)
    sim.reset(rewind=True)
    again = swing(sim, 150)
    assert [fingerprint(again, env) for env in (0, 1)] == [fingerprint(first, env) for env in (0, 1)]


def test_a_snapshot_continues_bit_for_bit_also_from_a_file(simulate, tmp_path):
    def continuation(sim):
        held, samples = sim.read_all().data.tolist(), swing(sim, 80)
        return held, fingerprint(samples, 0), fingerprint(samples, 1), torch.stack(sim.sensors["imu"].counts()).tolist()

    sim = simulate(ARM, RIG, n_envs=2)
    swing(sim, 100)
    sim.sensors["imu"].configure(delay=0.03, accelerometer={"random_walk": 1})
    sim.reset([1])
    swing(sim, 23)
    snapshot = sim.snapshot()
    snapshot.save(tmp_path / "state.npz")
    expected = continuation(sim)
    sim.sensors["wrist"].configure(xyz=[0, 0, 1], torque={"random_walk": 1})
    for target, saved in (
        (sim, snapshot),
        (sim, snapshot),
        (simulate(ARM, RIG, 2), Snapshot.load(tmp_path / "state.npz")),
    ):
        target.restore(saved)
        assert continuation(target) == expected
    with pytest.raises(ConfigError, match="number of environments is 2, not 1"):
        simulate(ARM, RIG).restore(snapshot)
    with pytest.raises(ConfigError, match="not a readable snapshot"):
        Snapshot.load(__file__)


def test_nothing_is_interpolated_or_differenced_across_a_jump(simulate):
    rig = {
        "odom": {"type": "odometry", "link": "ball", "rate": 400},
        "imu": {"type": "imu", "link": "ball", "rate": 30},
    }
    sim = simulate(GLIDER, rig, world={"keyframe": "go"})
    sim.step(1)
    assert sim.sensors["odom"].capture().data.position[0, 0] == pytest.approx(0.002)
    sim.set_pose("ball", position=[10, 0, 1])
    sim.set_velocity("ball", linear=[-2, 0, 0])
    assert sim.sensors["odom"].capture().data.position[0, 0] == 10
    assert not sim.sensors["imu"].capture().data.linear_acceleration.any()
    samples = sim.step(20)
    assert series(samples, "position", "odom")[0, 0, 0] == pytest.approx(10 - 2 * 0.0005)
    assert_allclose(series(samples, "linear_acceleration", "imu"), 0, atol=1e-9)


def test_a_capture_after_a_jump_has_the_forces_of_the_new_state(simulate):
    sim = simulate(ARM, {"crate": {"type": "contact", "link": "crate", "rate": 0}})
    assert sim.step(500) == []
    assert sim.sensors["crate"].capture().data.in_contact
    sim.set_pose("crate", position=[0, 2, 2])
    assert not sim.sensors["crate"].capture().data.in_contact
    assert not sim.sensors["crate"].read().data.in_contact
    assert sim.sensors["crate"].counts().delivered == 2


def test_a_vetoed_step_stands_still(simulate):
    sim = simulate(GLIDER, {"odom": {"type": "odometry", "link": "ball"}})
    seen = []
    sim.before_step(lambda simulation: seen.append(simulation.time_ns))
    remove = sim.before_step(lambda simulation: simulation.time_ns < 4_000_000)
    assert len(sim.step(4)) == 3
    assert seen == [0, 2_000_000, 4_000_000, 4_000_000]
    remove()
    assert [sample.capture_ns for sample in sim.step()] == [6_000_000]


def test_substeps_equal_a_finer_timestep(simulate):
    coarse, fine = simulate(ARM, RIG, world={"substeps": 4}), simulate(ARM, world={"timestep": 0.0005})
    coarse.step(150)
    fine.step(600)
    assert coarse.time_ns == fine.time_ns
    assert torch.equal(coarse.link_state("crate"), fine.link_state("crate"))


def test_live_keys_act_from_the_next_capture(simulate):
    sim = simulate(
        GLIDER, {"odom": {"type": "odometry", "link": "ball", "delay": 0.01, "linear_velocity": {"limit": 9}}}
    )
    sensor = sim.sensors["odom"]
    sim.step()
    sensor.configure(xyz=np.array([0, 0, 1]), delay=0.02, linear_velocity={"bias": [0, 20, 0]})
    earlier, later = sim.step(11)[1:]
    assert (earlier.available_ns, earlier.data.position[0, 2], earlier.data.linear_velocity[0, 1]) == (12_000_000, 1, 0)
    assert (later.available_ns, later.data.position[0, 2], later.data.linear_velocity[0, 1]) == (24_000_000, 2, 9)
    assert sensor.frames[0].pose[2] == 1
    options = sensor.options
    for changes, message in (
        ({"delay": 0, "rate": 10}, "rate cannot change while running"),
        ({"dely": 0}, "Did you mean 'delay'"),
        ({"delay": -1}, "greater than or equal to 0"),
        ({"delay": 0, "linear_velocity": {"bias": [1, 2]}}, "give 1 or 3"),
    ):
        with pytest.raises(ConfigError, match=message):
            sensor.configure(**changes)
        assert sensor.options == options


def test_read_all_names_every_slice(simulate):
    sim = simulate(ARM, RIG, n_envs=3)
    swing(sim, 100)
    data, layout, valid = sim.read_all(envs=[2, 0])
    columns, shape = layout["imu.angular_velocity"]
    assert torch.equal(
        data[:, columns].reshape(2, *shape), sim.sensors["imu"].read_history().data.angular_velocity[[2, 0]]
    )
    assert torch.equal(data[:, layout["crate"].columns], sim.sensors["crate"].read([2, 0]).data)
    assert [slot.columns.start for slot in layout.values()][1:] == [slot.columns.stop for slot in layout.values()][:-1]
    assert valid["imu"].shape == (2, 2)
    assert list(sim.read_all(robot="crate").layout) == ["crate"]
    with pytest.raises(ConfigError, match="Did you mean 'link0'"):
        sim.read_all(robot="link")


def test_divergence_stops_the_run_with_the_time_and_the_joint(simulate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sim = simulate(mjcf('<body name="b"><joint name="spring" type="slide" stiffness="1e9"/><geom size="0.1"/></body>'))
    with pytest.raises(SimulationError, match=r"diverged at 0\.0\d+ s.*joint 'spring'"):
        sim.step(100)
    with pytest.raises(SimulationError, match="has stopped"):
        sim.step()
    assert [path.suffix for path in tmp_path.iterdir()] == [".xml"]


def test_the_coarse_numbers_for_8_bit_values_are_normal_and_uncorrelated():
    values = np.empty(2_000_000)
    keyed_random.fill_coarse_normal(np.uint64(3), 0, keyed_random.coarse_quantiles(), values)
    assert stats.kstest(values, "norm").pvalue > 0.01
    assert (np.abs(values) > 3.5).mean() == pytest.approx(2 * stats.norm.sf(3.5), rel=0.1)
    assert np.abs(np.corrcoef(values.reshape(-1, 8).T) - np.eye(8)).max() < 0.01
