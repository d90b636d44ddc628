"""`sensor_sim.testing`, with real DDS between this process and the ones that it starts."""

import hashlib
import os
import runpy
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from fault_kit import IMU, MS, TABLE
from mcap.reader import make_reader

from sensor_sim import ConfigError, Simulation
from sensor_sim.config.names import nest
from sensor_sim.testing.domain import private_domain

pytestmark = [pytest.mark.rclpy, pytest.mark.skipif(not find_spec("rclpy"), reason="needs ROS's libraries")]

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "test_wander.py"
ROVER = ROOT / "examples" / "wander.yaml"
ECHO = """
import rclpy, sys
from sensor_msgs.msg import Imu
rclpy.init()
node = rclpy.create_node("echo")
publisher = node.create_publisher(Imu, "echo", 10)
node.create_subscription(Imu, "imu/data", lambda imu: [publisher.publish(imu) for _ in range(int(sys.argv[1]))], 10)
rclpy.spin(node)
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.xml").write_text(TABLE)
    return {"start_time": 10, "world": {"file": str(tmp_path / "table.xml"), "keyframe": "go"}, "sensors": {"imu": IMU}}


def digest(sim):
    """Of every message's time, topic and bytes, in order. Where the file's chunks end depends on the wall clock."""
    sim.close()
    with next(sim.bag.glob("*.mcap")).open("rb") as file:
        found = make_reader(file).iter_messages(log_time_order=False)
        rows = [(message.log_time, channel.topic, message.data) for _, channel, message in found]
    assert sum(topic == "/applied/cmd_vel" for _, topic, _ in rows) > 20
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_manuals_recipe_passes_and_gives_the_same_bytes_again(start_sim):
    source = EXAMPLE.read_text(encoding="utf-8")
    assert len(source.splitlines()) < 20
    assert source.partition("\n\n")[2] in (ROOT / "docs" / "testing.md").read_text(encoding="utf-8")
    (recipe,) = (value for name, value in runpy.run_path(str(EXAMPLE)).items() if name.startswith("test_"))
    started, digests = [], set()
    for _ in range(int(os.environ.get("RECIPE_RUNS", 2))):
        recipe(lambda *arguments: started.append(start_sim(*arguments)) or started[-1])
        digests.add(digest(started[-1]))
    assert len(digests) == 1


def test_a_node_in_the_tests_process_needs_no_list_and_one_with_no_watchdog_fails(start_sim):
    sim = start_sim(ROVER)
    wander = runpy.run_path(str(ROOT / "examples" / "wander.py"))["Wander"]()
    for timer in wander.timers:
        timer.cancel()
    sim.add_node(wander)
    scans, applied = sim.listen("/scan"), sim.listen("/applied/cmd_vel")
    sim.wait_until(lambda: sim.truth("base_link").speed > 0.35, within=2)
    sim.add_fault("unplugged", {"sensor": "laser", "type": "outage"})
    with pytest.raises(AssertionError, match=r"did not come true within 0\.5 simulated s"):
        sim.wait_until(lambda: sim.truth("base_link").speed < 0.01, within=0.5)
    # Each command lands at the end of the step in which its scan arrives, a sweep and a delay after the stamp.
    step_ns = sim.simulation.step_ns
    lags_ns = [(a.header.stamp.nanosec - s.header.stamp.nanosec) % 10**9 for a, s in zip(applied, scans, strict=True)]
    assert len(scans) > 1 and set(lags_ns) == {-(-105 * MS // step_ns) * step_ns}


def test_waiting_for_topics_the_truth_and_a_fault_from_the_service_which_a_dump_repeats(start_sim, table, tmp_path):
    from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
    from rclpy.parameter import Parameter, parameter_value_to_python

    from sensor_sim.srv import AddFault, Step

    def call(service, service_type, **fields):
        future = sim.node.create_client(service_type, f"/sensor_sim/{service}").call_async(
            service_type.Request(**fields)
        )
        assert sim.wait_until(future.done, within=0) == 0
        return future.result()

    sim = start_sim(overrides=table | {"faults.gap": {"sensor": "imu", "type": "outage", "start": 0.1, "end": 0.2}})
    assert sim.wait_for("imu/data", within=0.1).header.stamp.nanosec == 0 and sim.time == 0.004
    assert sim.wait_for("imu/data", 0.1, lambda imu: imu.header.stamp.nanosec > 85 * MS).header.stamp.nanosec == 90 * MS
    assert sim.truth("table").angular_velocity[2] == pytest.approx(1)
    with pytest.raises(AssertionError, match=r"/imu/data was silent for 0\.1 simulated s, until 0\.194 s"):
        sim.wait_for("imu/data", within=0.1)
    with pytest.raises(ConfigError, match="Did you mean '/imu/data'"):
        sim.wait_for("imu/date", within=1)

    keys = "{sensor: imu, type: set, ramp: 0.02, values: {gyroscope.bias: [0, 0, 0.5], gyroscope.noise: 0}}"
    assert call("add_fault", AddFault, name="drift", options=keys).success
    assert "faults.drift: there is already" in call("add_fault", AddFault, name="drift", options=keys).message
    assert "only the test steps" in call("step", Step).message
    change = Parameter("sensors.imu.clock_offset", value=1.0).to_parameter_msg()
    assert call("set_parameters", SetParameters, parameters=[change]).results[0].successful
    assert sim.wait_for("imu/data", 0.05, lambda imu: imu.angular_velocity.z == 1.5).header.stamp.sec == 11
    events = sim.listen("/sensor_sim/faults")  # A late subscriber is told of all that has been.
    assert [(each.name, each.active) for each in events] == [("gap", True), ("drift", True), ("gap", False)]

    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": ["imu"], "xyz": [1, 1, 0]}
    sim.simulation.spawn_robot("late", rover)
    assert sim.wait_for("late/imu", within=0.05).header.frame_id.startswith("late/")

    names = call("list_parameters", ListParameters).result.names
    values = map(parameter_value_to_python, call("get_parameters", GetParameters, names=names).values)
    dump = {"/sensor_sim": {"ros__parameters": nest(dict(zip(names, values, strict=True)))}}
    (tmp_path / "dump.yaml").write_text(yaml.safe_dump(dump))
    with Simulation.from_file(tmp_path / "dump.yaml") as again:
        assert again.config.faults == sim.simulation.config.faults and len(again.config.faults) == 2


def test_a_process_that_breaks_its_word_or_dies_fails_the_test(start_sim, table):
    sim = start_sim(overrides=table)
    with pytest.raises(ConfigError, match="Did you mean '/imu/data'"):
        sim.start_process([sys.executable, "-c", ECHO, "1"], answers={"echo": "imu/date"})
    with pytest.raises(AssertionError, match=r"(?s)ended with status 1.*no such map"):
        sim.start_process([sys.executable, "-c", "raise SystemExit('no such map')"])
    process = sim.start_process([sys.executable, "-c", ECHO, "2"], answers={"echo": "imu/data"})
    with pytest.raises(AssertionError, match="/echo has had more messages than `answers` says"):
        sim.run(10)
    sim.close()
    assert process.poll() is not None and os.environ.get("ROS_DOMAIN_ID") != str(sim.domain_id)


def test_a_process_that_does_not_answer_fails_the_test(start_sim, table):
    sim = start_sim(overrides=table)
    sim.start_process([sys.executable, "-c", ECHO, "0"], answers={"echo": "imu/data"})
    sim._spinner.patience = 0.2
    with pytest.raises(AssertionError, match=r"/echo has no answer to /imu/data at 0\.004 s, after 0\.2 s"):
        sim.run(1)


def test_a_domain_is_given_to_one_holder_at_a_time_and_is_not_the_users(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "215")
    with private_domain() as first, private_domain() as second:
        assert len({215, first, second}) == 3


USERS_TESTS = """
import os, signal, subprocess, sys
pytest_plugins = ["sensor_sim.testing"]

def test_passes(start_sim):
    start_sim(overrides=TABLE).run(0.01)

def test_fails(start_sim):
    sim = start_sim(overrides=TABLE)
    sim.add_fault("gap", {"sensor": "imu", "type": "outage", "start": 0.05})
    sim.run(0.1)
    sim.wait_for("imu/data", within=0.1)

def test_takes_its_worker_down(start_sim):
    sim = start_sim(overrides=TABLE)
    stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)" + ECHO
    print(sim.start_process([sys.executable, "-c", stubborn, "1"]).pid, file=open("pid", "w"), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_under_xdist_a_failure_leaves_a_bag_and_a_report_and_a_killed_worker_leaves_no_process(tmp_path, table):
    (tmp_path / "test_own.py").write_text(f"TABLE, ECHO = {table!r}, {ECHO!r}\n{USERS_TESTS}")
    options = ["-n1", "--max-worker-restart=0", "--sim-results=kept", "-p", "no:launch_testing", "-p", "no:launch_ros"]
    command = [sys.executable, "-m", "pytest", "-p", "sensor_sim.testing", "--basetemp=temporary", *options]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600).stdout
    assert "2 failed, 1 passed" in printed and "/imu/data was silent" in printed, printed
    (kept,) = (tmp_path / "kept").glob("test_fails_*")
    assert f"report: {kept}/bag/report.html" in printed and not list((tmp_path / "kept").glob("test_passes_*"))
    assert "gap from 0.050 to 0.200 s" in (kept / "bag" / "report.html").read_text()
    pid, deadline = int((tmp_path / "pid").read_text()), time.monotonic() + 60
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)


def test_a_launch_file_starts_its_nodes_on_simulated_time(start_sim, tmp_path):
    pytest.importorskip("launch_ros")
    (tmp_path / "wander.launch.py").write_text(f"""
from launch import LaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

def generate_launch_description():
    arguments = [{str(ROOT / "examples" / "wander.py")!r}]
    return LaunchDescription([Node(executable={sys.executable!r}, arguments=arguments, name=LaunchConfiguration("as"))])
""")
    sim = start_sim(ROVER)
    process = sim.launch(tmp_path / "wander.launch.py", {"as": "pilot"}, {"cmd_vel": ["scan", 0.05]}, nodes=["pilot"])
    sim.wait_until(lambda: sim.truth("base_link").speed > 0.35, within=2)
    sim.close()
    assert process.poll() is not None


def test_a_node_with_a_short_queue_gets_every_sample_of_a_burst(start_sim, table):
    from rclpy.node import Node
    from sensor_msgs.msg import Imu

    sim, stamps = start_sim(overrides=table), []
    node = Node("short")
    node.create_subscription(Imu, "imu/data", lambda imu: stamps.append(imu.header.stamp.nanosec // MS), 1)
    sim.add_node(node)
    sim.add_fault("held", {"sensor": "imu", "type": "stall", "start": 0.02, "end": 0.15})
    sim.run(0.2)
    assert stamps == list(range(0, 200, 10))


def test_a_relay_tells_of_its_faults(start_sim, table):
    sim = start_sim(overrides=table)
    keys = "-p faults.gap.type:=outage -p faults.gap.start:=0.02 -p faults.gap.end:=0.05 -p start_time:=10.0"
    words = f"--ros-args -r input:=/imu/data -r output:=/late {keys}".split()
    relay = [sys.executable, "-c", "from sensor_sim.ros.delay_relay import main; main()"]
    sim.start_process([*relay, *words], nodes=["delay_relay"])
    events = sim.listen("/delay_relay/faults")
    sim.run(0.1)
    sim._spinner.wait(lambda: None if len(events) == 2 else "the events have not come")
    told = [(each.header.stamp.sec, each.header.stamp.nanosec // MS, each.active) for each in events]
    assert told == [(10, 20, True), (10, 50, False)]
    assert {(each.name, each.type, *each.topics) for each in events} == {("gap", "outage", "/late")}


def test_a_session_that_starts_no_simulator_is_left_as_it_was(tmp_path):
    (tmp_path / "test_own.py").write_text("""
import os, sys

def test_it(start_sim):
    assert not {"numpy", "torch", "numba", "mujoco", "rclpy", "pydantic", "yaml"} & sys.modules.keys()
    assert not [name for name in os.environ if name.startswith(("ROS", "OMP", "NUMBA", "MUJOCO"))]
""")
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pytest", "-p", "sensor_sim.testing", "--sim-keep", "--sim-results=kept"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and not (tmp_path / "kept").exists(), done.stdout
