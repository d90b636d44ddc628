"""What the launch files and `sensor_sim rviz` start. Programs that note their arguments stand in for ROS's own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
import yaml
from stream_kit import MS, read_bag, write_parameters

from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.recording import recorder

ROS2 = shutil.which("ros2")
ODD_NAME = "é $(var x) {0} 'a';b"
IMU = {"imu": {"type": "imu", "link": "rim", "xyz": [0, 0, 0.5]}}
STAND_IN = """#!{python}
import json, os, signal, sys, time
from pathlib import Path
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as if it hung
arguments = sys.argv[1:]
layout = Path(arguments[1]).read_text() if arguments[0] == "-d" else None
note = Path(__file__ + ".partial")
note.write_text(json.dumps({{"arguments": arguments, "layout": layout, "process": os.getpid()}}))
note.rename(__file__ + ".json")
time.sleep(300)
"""

needs_launch = pytest.mark.skipif(not ROS2, reason="`ros2 launch` comes with a full ROS install")


def launch(name, *arguments):
    return [ROS2, "launch", SHARE_DIRECTORY / "launch" / name, *arguments]


@pytest.fixture
def started_by(tmp_path):
    """Runs a command until it has started these programs, presses Ctrl-C, and returns what each was given."""

    def run(command, *programs):
        (folder := tmp_path / "bin").mkdir()
        for program in programs:
            (folder / program).write_text(STAND_IN.format(python=sys.executable))
            (folder / program).chmod(0o755)
        notes, deadline = [folder / f"{program}.json" for program in programs], time.monotonic() + 300
        environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as process:
            while process.poll() is None and time.monotonic() < deadline and not all(map(os.path.exists, notes)):
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
        given = [json.loads(note.read_text()) for note in notes]
        assert process.returncode == 0 and not any(os.path.exists(f"/proc/{each['process']}") for each in given)
        return given

    return run


def displays_of(rviz, *remaps):
    names = {display["Name"] for display in yaml.safe_load(rviz["layout"])["Visualization Manager"]["Displays"]}
    rules = dict(word.split(":=") for word in rviz["arguments"] if ":=" in word)
    relayed = {name for name, other in rules.items() if other.startswith("/_sensor_sim_rviz_")}
    assert relayed == {"/tf_static", *(name for name in names if name.endswith("/scene"))}
    assert {f"{name}:={rules[name]}" for name in rules.keys() - relayed} == {"use_sim_time:=true", *remaps[1::2]}
    return names


def test_rviz_is_opened_with_the_layout_and_closed_with_the_command(tmp_path, started_by):
    command = [sys.executable, "-m", "sensor_sim", "rviz", write_parameters(tmp_path, sensors=IMU), "--namespace=lab"]
    (rviz,) = started_by([*command, "--ros-args"], "rviz2")
    assert {"/lab/imu/data", "/lab/sensor_sim/scene"} <= displays_of(rviz)


@needs_launch
def test_odd_paths_and_files_that_ros_itself_refuses(tmp_path):
    (folder := tmp_path / ODD_NAME).mkdir()
    file = write_parameters(folder, sensors=IMU)
    (more := folder / "more.yaml").write_bytes(b"\xef\xbb\xbf/**:\r\n  ros__parameters: {sensors.imu.rate: 1e1}\r\n")
    arguments = [f"params:={file},{more}", f"record:={folder / 'bag'}", "duration:=0.3", "namespace:=lab"]
    subprocess.run(launch("sim.launch.py", *arguments), check=True, timeout=300)
    times = [time_ns for time_ns, topic, _ in read_bag(folder / "bag") if topic == "/lab/imu/data"]
    assert times == [0, 100 * MS, 200 * MS, 300 * MS]


@needs_launch
def test_the_simulator_is_launched_with_rviz(tmp_path, started_by):
    (folder := tmp_path / ODD_NAME).mkdir()
    arguments = [f"params:={write_parameters(folder, sensors=IMU)}", "rviz:=true", "namespace:=lab"]
    (rviz,) = started_by(launch("sim.launch.py", *arguments), "rviz2")
    assert {"/lab/imu/data", "/lab/sensor_sim/scene"} <= displays_of(rviz)


@needs_launch
def test_the_layout_follows_the_groups_around_the_launch_file(tmp_path, started_by):
    (tmp_path / "outer.launch.xml").write_text(f"""<launch><group>
        <push_ros_namespace namespace="hall"/> <set_remap from="imu/data" to="gyro"/>
        <set_remap from="/tf" to="tf"/>
        <set_parameter name="robot_radius" value="0.2"/>
        <include file="{SHARE_DIRECTORY}/launch/sim.launch.py">
          <arg name="params" value="{write_parameters(tmp_path, sensors=IMU)}"/>
          <arg name="rviz" value="true"/> <arg name="namespace" value="lab"/>
        </include></group></launch>""")
    (rviz,) = started_by([ROS2, "launch", tmp_path / "outer.launch.xml", "params_file:=its_own.yaml"], "rviz2")
    remaps = ["-r", "/tf:=/hall/lab/tf"]
    assert {"/hall/lab/gyro", "/hall/lab/sensor_sim/scene"} <= displays_of(rviz, *remaps)


@needs_launch
def test_a_launch_does_what_was_typed_or_says_why_not(tmp_path):
    def run(*arguments):
        command = launch("sim.launch.py", "duration:=0.01", *arguments)
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout

    file = write_parameters(tmp_path, sensors=IMU)
    status, output = run(f"params_file:={file}", "seed:=3", "record:=false")
    assert status == 1 and "Did you mean 'params'?" in output and "process started" not in output
    status, output = run(f"params:={file}", "seed:=3", "record:=false", "headless:=true")
    assert status == 0 and f"running {file} with seed 3; sensors: imu" in output and "'headless'" in output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.xml", "rig.yaml"]


@needs_launch
def test_the_view_is_served_where_the_arguments_say(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [f"params:={write_parameters(tmp_path, sensors=IMU)}", "view:=true", f"view_port:={port}"]
    with subprocess.Popen(launch("sim.launch.py", *arguments), stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("with seed" in line for line in process.stdout)
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as reply:
                assert b"<html" in reply.read()
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


@needs_launch
def test_a_bag_is_replayed_into_rviz(tmp_path, open_stream, started_by):
    recorder.record(open_stream(sensors=IMU), bag := tmp_path / ODD_NAME)
    (rviz,) = started_by(launch("replay.launch.py", f"bag:={bag}"), "rviz2")
    assert {"/imu/data", "/sensor_sim/scene"} <= displays_of(rviz)


@needs_launch
def test_a_bag_is_replayed_on_its_own_clock_with_no_delay(tmp_path, open_stream, started_by):
    recorder.record(open_stream(sensors=IMU), bag := tmp_path / ODD_NAME)
    (player,) = started_by(launch("replay.launch.py", f"bag:={bag}", "rate:=0.5", "delay:=0", "rviz:=false"), "ros2")
    assert player["arguments"] == ["bag", "play", str(bag), "--rate", "0.5"]
