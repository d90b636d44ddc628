"""A call does all of its work or none."""

import os
import resource
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from core_models import mjcf

from sensor_sim import ConfigError, SensorModel, SensorOptions, Simulation, SimulationError, Snapshot

RELEASE = Path(__file__).parents[1] / "releases" / "f81796e"
BODIES = mjcf(
    '<body name="ball" pos="0 0 5"><freejoint/><geom size="0.1"/></body>'
    '<body name="slider" pos="2 0 5"><joint name="spring" type="slide" axis="1 0 0" stiffness="1e9"/>'
    '<geom size="0.1"/></body>'
    '<body name="arm" pos="4 0 5"><joint name="hinge" axis="0 1 0"/><geom size="0.1" pos="0.3 0 0"/></body>'
)
SENSORS = {
    "imu": {"type": "imu", "link": "arm", "delay": 0.005, "truth": True, "gyroscope": {"random_walk": 0.1}},
    "wrist": {"type": "force_torque", "link": "slider"},
    "lidar": {"type": "lidar", "link": "slider", "rings": 1, "columns": 8, "rate": 100},
}


def values(samples, env):
    """What one environment got, in a form that compares exactly."""
    return [
        (
            each.sensor,
            each.capture_ns,
            bool(each.valid[env]),
            [tensor[env].numpy().tobytes() for tensor in tensors(each.data)],
        )
        for each in samples
    ]


def tensors(data):
    return [data] if isinstance(data, torch.Tensor) else data._asdict().values()


def test_environments_may_be_named_in_any_order_and_twice(simulate):
    sim = simulate(BODIES, SENSORS, n_envs=3)
    sim.set_pose("ball", [[1, 0, 5], [2, 0, 5]], envs=[2, 0])
    sim.set_velocity("ball", [[1, 0, 0], [2, 0, 0], [3, 0, 0]], envs=[1, 0, 1])
    sim.set_joint_state({"hinge": [0.2, 0.1]}, envs=torch.tensor([2, 1]))
    assert sim.link_state("ball")[:, [0, 7]].tolist() == [[2, 2], [0, 3], [1, 0]]
    assert sim.joint_state("hinge")[:, 0].tolist() == [0, 0.1, 0.2]
    sim.reset([2, 0, 2])
    sim.reset([])
    assert sim.joint_state("hinge")[:, 0].tolist() == [0, 0.1, 0] and sim.step(5)
    with pytest.raises(ConfigError, match="envs is"):
        sim.reset([[0], [1, 2]])


def test_a_command_may_be_any_tensor(simulate):
    sim = simulate(BODIES.replace("</mujoco>", '<actuator><position joint="hinge"/></actuator></mujoco>'), n_envs=2)
    learnt = torch.tensor([0.25, 0.5], requires_grad=True)
    sim.command(effort={"hinge": learnt * 2})
    sim.follow(["hinge"], learnt, learnt[:, None])
    sim.set_pose("ball", [learnt[0], learnt[1], 3.0])
    sim.set_joint_state({"hinge": learnt.bfloat16()})
    assert sim.joint_state("hinge")[:, 0].tolist() == [0.25, 0.5]
    assert sim.link_state("ball")[1, :3].tolist() == [0.25, 0.5, 3]


@pytest.fixture
def interrupter(own_registry):
    """A sensor that presses Ctrl-C, as often as `presses` says, in the middle of the step of its sample 7."""
    presses = []

    class Interrupter(SensorModel[SensorOptions], name="interrupter"):
        @classmethod
        def shape(cls, options):
            return ()

        def measure(self, state, out):
            while state.index == 7 and presses:
                signal.raise_signal(presses.pop())
            out[...] = state.index

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    yield presses
    signal.signal(signal.SIGINT, usual)


def test_ctrl_c_lets_the_step_finish_and_loses_no_sample(simulate, interrupter):
    sensors = {"interrupter": {"type": "interrupter"}} | SENSORS
    expected, sim = simulate(BODIES, sensors).step(20), simulate(BODIES, sensors)
    interrupter.append(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        sim.step(20)
    assert sim.time_ns == 7 * sim.step_ns
    assert values(sim.step(13), 0) == values(expected, 0)
    with pytest.raises(KeyboardInterrupt):  # Between steps it does not wait.
        signal.raise_signal(signal.SIGINT)
    sim.close()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_does_not_wait_and_stops_the_run_until_a_rewind(simulate, interrupter):
    sim = simulate(BODIES, {"interrupter": {"type": "interrupter"}})
    interrupter += [signal.SIGINT] * 2
    with pytest.raises(KeyboardInterrupt):
        sim.step(20)
    with pytest.raises(SimulationError, match="cut short by KeyboardInterrupt"):
        sim.step()
    sim.reset(rewind=True)
    assert [sample.index for sample in sim.step(9)] == list(range(10))


def test_a_reset_of_the_diverged_environments_revives_the_batch_and_the_others_never_notice(simulate):
    calm, sim = simulate(BODIES, SENSORS, n_envs=4), simulate(BODIES, SENSORS, n_envs=4)
    sim.set_joint_state({"spring": 0.1}, envs=[1, 3])
    with pytest.raises(SimulationError, match=r"in environment 1.*'spring'.*reset\(envs=\[1, 3\]\)") as raised:
        sim.step(50, truth=True)
    assert raised.value.envs == [1, 3]
    stopped_ns = sim.time_ns
    sim.reset([1])
    for call in (sim.step, sim.sensors["imu"].capture):
        with pytest.raises(SimulationError, match=r"reset\(envs=\[3\]\)"):
            call()
    sim.reset([3])
    samples, expected = sim.step(50 - stopped_ns // sim.step_ns, truth=True), calm.step(50, truth=True)
    assert values(samples, 0) == values(expected, 0) and values(samples, 2) == values(expected, 2)
    assert [each.valid.tolist() for each in samples if each.sensor == "wrist" and each.capture_ns == stopped_ns] == [
        [True, False, True, False]
    ]
    assert samples[-1].valid.all() and sim.joint_state("spring").abs().max() < 1e-9
    counts = sim.sensors["imu"].counts()
    assert (counts.scheduled == counts.delivered + counts.pending + counts.discarded).all()


def test_a_snapshot_of_a_rig_with_a_script_is_refused_by_one_without_and_moves_nothing(simulate, tmp_path):
    (tmp_path / "script.csv").write_text("time,hinge\n0,0\n1,1\n")
    model = BODIES.replace("</mujoco>", '<actuator><position joint="hinge"/></actuator></mujoco>')
    scripted, bare = simulate(model, world={"script": str(tmp_path / "script.csv")}), simulate(model)
    scripted.step(5)
    bare.step(2)
    for one, other, steps in ((scripted, bare, 2), (bare, scripted, 5)):
        with pytest.raises(ConfigError, match=r"world\.script"):
            other.restore(one.snapshot())
        assert other.time_ns == steps * other.step_ns


def test_every_damaged_snapshot_is_refused_or_unharmed(simulate, tmp_path):
    sim, path, random = simulate(BODIES, SENSORS), tmp_path / "saved.npz", np.random.default_rng(1)
    sim.step(10)
    sim.snapshot().save(path)
    whole, expected, refusals = path.read_bytes(), values(sim.step(10), 0), 0
    for place in random.integers(0, len(whole), 40):
        path.write_bytes(whole[:place] + random.bytes(8) + whole[place + 8 :] if place % 4 else whole[:place])
        try:
            sim.restore(Snapshot.load(path))
            assert values(sim.step(10), 0) == expected
        except ConfigError as error:
            refusals += "not a readable snapshot" in str(error)
    assert refusals > 20


def test_every_type_continues_bit_for_bit_after_a_restore_far_from_the_start():
    with Simulation.from_file(RELEASE / "rig.yaml", overrides={"sensors.odom.xyz": [0.1, 0.02, 0.03]}) as sim:
        sim.drive(0.4, 1.0)
        sim.step(150)
        saved, expected = sim.snapshot(), values(sim.step(60), 0)
        sim.restore(saved)
        assert values(sim.step(60), 0) == expected


def test_a_closed_simulation_says_so(simulate):
    sim = simulate(BODIES, SENSORS)
    sim.step(10)
    saved = sim.snapshot()
    sim.close()
    lidar = sim.sensors["lidar"]
    for call in (lidar.capture, lambda: lidar.configure(noise=1), sim.reset, sim.refresh, lambda: sim.restore(saved)):
        with pytest.raises(SimulationError, match="it is closed"):
            call()
    with pytest.raises(SimulationError, match="it is closed"):
        sim.command(effort={"hinge": 1.0})
    assert lidar.read().valid.all()


@pytest.mark.parametrize("count", [10**9, 10**12])
def test_too_many_environments_are_refused_at_once(simulate, count):
    with pytest.raises(ConfigError, match=f"n_envs is {count}.* GB"):
        simulate(BODIES, n_envs=count)


def run_program(text, folder):
    program = f"from sensor_sim import *\nRELEASE = {str(RELEASE)!r}\n{textwrap.dedent(text)}"
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600, check=True).stdout


def test_a_forked_child_is_told_that_the_threads_are_gone_and_can_end(tmp_path):
    said = run_program(
        """
        import os, signal, sys
        world = {"file": f"{RELEASE}/scene.xml"}
        lidar = {"type": "lidar", "rings": 1, "columns": 8, "rolling": False}
        batch = Simulation.from_parameters({"world": world, "threads": 2}, 2)
        scanning = Simulation.from_parameters({"world": world, "sensors": {"lidar": lidar}})
        plain = Simulation.from_parameters({"world": world, "sensors": {"imu": {"type": "imu"}}})
        scanning.step(), plain.step()
        if not os.fork():
            signal.alarm(120)
            for call in (batch.step, scanning.step, scanning.sensors["lidar"].capture, plain.step):
                try:
                    print(len(call()))
                except SimulationError as error:
                    print(str(error).partition(",")[0])
            batch.close(), scanning.close()
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]), len(scanning.step(50)))
        """,
        tmp_path,
    )
    assert said.splitlines() == [*["this process was forked"] * 3, "1", "3 1"]


def test_rclpy_still_gets_ctrl_c_in_a_program_that_steps_a_simulation(tmp_path, monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    said = run_program(
        """
        import signal, time, rclpy
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rclpy.init()
        Simulation.from_parameters({}).step()
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            deadline = time.monotonic() + 60
            while rclpy.ok() and time.monotonic() < deadline:
                time.sleep(0.01)
            print("rclpy is", "running" if rclpy.ok() else "shut down")
        """,
        tmp_path,
    )
    assert "rclpy is shut down" in said


def test_a_full_disk_leaves_no_part_of_a_file_and_keeps_the_older_one(tmp_path):
    (tmp_path / "older.npz").write_bytes(b"older")
    said = run_program(
        f"""
        import resource
        from sensor_sim.cli import app
        import sensor_sim.analysis.report
        saved = Snapshot.load(f"{{RELEASE}}/snapshot.npz")
        resource.setrlimit({resource.RLIMIT_FSIZE}, (100, 100))
        try:
            saved.save("older.npz")
        except OSError as error:
            print(error.strerror)
        for command, source in (("report", "bag"), ("rviz", "bag"), ("init", "cart.urdf")):
            try:
                app([command, f"{{RELEASE}}/{{source}}", "--output", command], standalone_mode=False)
            except ConfigError as error:
                print(str(error).partition(".")[0])
        """,
        tmp_path,
    )
    refusals = [f"cannot write {name}: File too large" for name in ("report", "rviz", "init")]
    assert said.splitlines() == ["File too large", *refusals]
    assert os.listdir(tmp_path) == ["older.npz"] and (tmp_path / "older.npz").read_bytes() == b"older"


def test_several_sensors_change_together_or_not_at_all(simulate):
    sim = simulate(BODIES, SENSORS)
    with pytest.raises(ConfigError, match=r"sensors\.wrist\.noise"):
        sim.configure_sensors({"imu": {"delay": 0.5}, "wrist": {"noise": 1.0}})
    assert sim.sensors["imu"].options.delay == 0.005
