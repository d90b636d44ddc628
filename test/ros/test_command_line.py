"""The commands in this process, for what they make; and as programs, for how they end."""

import resource
import signal
import subprocess
import sys
import time

import pytest
import yaml
from rosbags.rosbag2 import Reader
from stream_kit import MS, TURNTABLE, read_bag, write_parameters
from typer.testing import CliRunner

from sensor_sim import ConfigError, SimulationError, __version__
from sensor_sim.cli import app

IMU = {"imu": {"type": "imu", "link": "rim", "xyz": [0.0, 0.0, 0.5], "rate": 100.0, "delay": 0.001}}
AS_PEOPLE_WRITE_IT = """\ufeff# réglages
other_node:
  ros__parameters: {seed: 99, anything: [1, 2]}
sensor_sim:
  ros__parameters:
    use_sim_time: true
    world.file: model.xml
    world: {keyframe: spinning}
    sensors.imu: {type: imu, link: rim, xyz: [0, 0, 0.5], rate: 50}
""".replace("\n", "\r\n")
# Its slide accelerates without end, until MuJoCo's largest value is passed.
RUNAWAY = """
<mujoco>
  <option timestep="0.002" gravity="0 0 -1e11"/>
  <worldbody><body name="rim"><joint name="fall" type="slide"/><geom size="0.1"/></body></worldbody>
</mujoco>
"""


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def start(*arguments, prelude="", **options):
    command = [sys.executable, "-c", f"{prelude}\nfrom sensor_sim.cli import main; main()", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def start_recording(folder, **options):
    """Returns once a whole chunk is on the disk: one takes up to 1 MiB, and may arrive in parts."""
    process = start(
        "record", write_parameters(folder, sensors=IMU), "--duration=1e6", "--output", folder / "bag", **options
    )
    file = folder / "bag/bag_0.mcap"
    while process.poll() is None and not (file.exists() and file.stat().st_size > 1_200_000):
        time.sleep(0.02)
    return process


def imu_times(bag):
    with Reader(bag) as reader:
        return [time_ns for connection, time_ns, _ in reader.messages() if connection.topic == "/imu/data"]


def assert_has_no_gap(bag):
    times = imu_times(bag)
    assert len(times) > 1 and times == [(10 * index + 1) * MS for index in range(len(times))]


def test_check_lists_links_topics_and_rates(tmp_path):
    output = invoke("check", write_parameters(tmp_path, TURNTABLE.replace('"ball"', '"[bold]ball"'), sensors=IMU))
    assert "table, rim, [bold]ball" in output
    assert ["/imu/data", "100", "1", "sensor_msgs/Imu"] in [line.split() for line in output.splitlines()]


def test_a_bag_needs_nothing_else(tmp_path):
    invoke(
        "record", write_parameters(tmp_path, seed=5, sensors=IMU), "--duration", 0.101, "--output", tmp_path / "a/bag"
    )
    assert imu_times(tmp_path / "a/bag") == [(10 * index + 1) * MS for index in range(11)]
    metadata = yaml.safe_load((tmp_path / "a/bag/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["custom_data"]["seed"], metadata["custom_data"]["sensor_sim_version"]) == ("5", __version__)
    topics = {
        entry["topic_metadata"]["name"]: entry["topic_metadata"] for entry in metadata["topics_with_message_count"]
    }
    assert topics["/tf_static"]["offered_qos_profiles"][0]["durability"] == "transient_local"
    with Reader(tmp_path / "a/bag") as reader:
        definitions = {connection.topic: connection.msgdef.data for connection in reader.connections}
    assert "MSG: geometry_msgs/Quaternion" in definitions["/imu/data"]


def test_files_as_people_write_them_give_the_bag_of_a_clean_one(tmp_path):
    (folder := tmp_path / "mes réglages").mkdir()
    clean = write_parameters(folder, sensors=IMU)
    (folder / "first.yaml").write_bytes(AS_PEOPLE_WRITE_IT.encode())
    (tmp_path / "second.yaml").write_text("/**: {ros__parameters: {sensors: {imu.rate: 1e2, imu.delay: 1e-3}}}")
    invoke("record", clean, "--duration=0.1", "--output", tmp_path / "clean")
    invoke("record", folder / "first.yaml", tmp_path / "second.yaml", "--duration=0.1", "--output", tmp_path / "messy")
    assert read_bag(tmp_path / "messy") == read_bag(tmp_path / "clean")


@pytest.mark.parametrize(
    ("duration", "output", "sensor", "text"),
    [
        ("nan", "bag", {}, "--duration is nan"),
        ("-1", "bag", {}, "--duration is -1"),
        ("1", "model.xml", {}, "exists already"),
        ("1", "model.xml/bag", {}, "cannot create the bag"),
        ("1", "bag", {"link": "rimm"}, "rig.yaml: sensors.imu: .*Did you mean 'rim'"),
    ],
)
def test_bad_input_makes_no_bag(tmp_path, duration, output, sensor, text):
    rig = write_parameters(tmp_path, sensors={"imu": IMU["imu"] | sensor})
    with pytest.raises(ConfigError, match=text):
        invoke("record", rig, f"--duration={duration}", "--output", tmp_path / output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.xml", "rig.yaml"]


def test_diverged_physics_keeps_what_was_recorded(tmp_path):
    with pytest.raises(SimulationError, match=r"at 0\.\d+ s.*'fall'"):
        invoke("record", write_parameters(tmp_path, RUNAWAY, sensors=IMU), "--duration=1", "--output", tmp_path / "bag")
    assert_has_no_gap(tmp_path / "bag")


def test_bad_input_exits_with_2_and_one_line():
    process = start("demo", "rooom")
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 2 and "Did you mean 'room'?" in line


def test_a_command_with_no_node_refuses_ros_arguments():
    process = start("record", "rig.yaml", "--duration=1", "--output=bag", "--ros-args", "-p", "seed:=3")
    assert "No such option" in process.communicate()[1] and process.returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_repeated_stop_signals_leave_a_whole_bag_with_no_ros_and_no_embree(tmp_path, number):
    process = start_recording(tmp_path, prelude="import sys; sys.modules.update(rclpy=None, embreex=None)")
    while process.poll() is None:
        process.send_signal(number)
        time.sleep(0.005)
    assert process.returncode == 0 and "Traceback" not in process.communicate()[1]
    assert_has_no_gap(tmp_path / "bag")


def test_a_killed_recording_is_repaired(tmp_path):
    process = start_recording(tmp_path)
    process.kill()
    process.communicate()
    assert "Recovered" in invoke("repair", tmp_path / "bag")
    assert_has_no_gap(tmp_path / "bag")


def test_a_full_disk_stops_the_run_and_keeps_what_was_recorded(tmp_path):
    process = start_recording(tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, ((tmp_path / "bag/bag_0.mcap").stat().st_size + 10**5,) * 2)
    errors = process.communicate()[1]
    assert process.returncode == 1 and "cannot write the bag" in errors and "Traceback" not in errors
    invoke("repair", tmp_path / "bag")
    assert_has_no_gap(tmp_path / "bag")
