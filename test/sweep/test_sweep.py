"""Real Ray, in a network namespace that has only loopback."""

import contextlib
import csv
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import trimesh
import yaml
from rosbags.rosbag2 import Reader

from sensor_sim import ConfigError, Simulation
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream
from sensor_sim.sweep.folder import Folder
from sensor_sim.sweep.plan import make_plan, parse_axes

ROOT = Path(__file__).parents[2]
PATIENCE = 180  # s
FILES = {
    "world/world.xml": '<mujoco><include file="parts/rock.xml"/></mujoco>',
    "world/parts/rock.xml": """<mujoco><asset><mesh name="rock" file="rock.stl"/></asset>
        <worldbody><geom type="mesh" mesh="rock" pos="3 0 0"/></worldbody></mujoco>""",
    "install/share/arm/arm.xacro": """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="base"/>
        <xacro:include filename="$(find arm)/link.xacro"/><joint name="hinge" type="continuous"><axis xyz="0 0 1"/>
        <parent link="base"/><child link="tip"/></joint></robot>""",
    "install/share/arm/link.xacro": """<robot><link name="tip">
        <collision><geometry><mesh filename="package://arm/tip.obj"/></geometry></collision></link></robot>""",
    "motion.csv": "time,hinge\n0,0\n1,1\n",
}


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A parameter file whose model is spread over includes, packages and relative and absolute paths."""
    home = tmp_path / "my models"
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    for name in ("world/rock.stl", "install/share/arm/tip.obj"):
        trimesh.creation.box().export(home / name)
    (tmp_path / "traps").mkdir()
    parameters = {
        "world": {"file": "../world/world.xml", "script": str(home / "motion.csv")},
        "robots": {"arm": {"file": "package://arm/arm.xacro"}},
        "sensors": {
            "imu": {"type": "imu", "link": "tip", "gyroscope": {"noise": 0.1}, "jitter": 0.001},
            "trap": {"type": "sweep_trap:Trap", "folder": str(tmp_path / "traps"), "rate": 1},
        },
    }
    (path := home / "config" / "rig.yaml").parent.mkdir()
    path.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(home / "install"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves them
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    return path


@pytest.fixture
def start(monkeypatch):
    """Starts programs in one namespace, and ends them afterwards."""
    on_loopback = ROOT / "scripts" / "on_loopback"
    if subprocess.run([on_loopback, "true"], check=False).returncode:
        pytest.skip("Ray is tested only in a network namespace, which needs `ip` and leave to make one")
    with contextlib.ExitStack() as stack:

        def popen(command, **keywords):
            process = subprocess.Popen(list(map(str, command)), text=True, **keywords)
            stack.callback(process.communicate)
            stack.callback(process.terminate)
            return process

        monkeypatch.setenv("RAY_TMPDIR", stack.enter_context(tempfile.TemporaryDirectory()))  # short, for its sockets
        holder = popen([on_loopback, "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE)
        holder.stdout.readline()
        inside = ["nsenter", "--target", holder.pid, "--user", "--net", "--preserve-credentials"]
        yield lambda *command, **keywords: popen([*inside, *command], **keywords)


def wait_until(process, condition):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start_sweep(start, rig, output, *options):
    command = [sys.executable, "-m", "sensor_sim", "sweep", rig, "--duration", 0.2, "--output", output, *options]
    return start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def contents(bag):
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    with Reader(bag) as reader:
        return metadata["custom_data"], [(topic.topic, time_ns, data) for topic, time_ns, data in reader.messages()]


def index(output):
    with (output / "index.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_two_nodes_that_cannot_see_the_files_record_what_record_does_though_a_worker_dies(start, rig, tmp_path):
    traps, output = tmp_path / "traps", tmp_path / "sweep"
    (traps / "meet").touch()
    (traps / "die_2").touch()
    textures = [shutil.copy(ROOT / "config/models/assets" / name, rig.parent) for name in ("rug.png", "tiles.png")]
    document = yaml.safe_load(rig.read_text())
    document["/**"]["ros__parameters"]["randomize"] = {
        "robots.arm.texture": {"choice": [textures[0], "tiles.png"]},
        "sensors.imu.gyroscope.bias": {"low": 0, "high": 1},
    }
    rig.write_text(yaml.safe_dump(document))
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', rig.parents[1]]
    node = [*hiding, sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--num-cpus=1"]
    node += ["--node-ip-address=127.0.0.1", "--object-store-memory=80000000", "--disable-usage-stats"]
    for role in (["--head", "--port=6379", "--include-dashboard=false"], ["--address=127.0.0.1:6379"]):
        log = tmp_path / "node.log"
        with log.open("w") as file:
            process = start(*node, *role, stdout=file, stderr=file, env=os.environ | {"PYTHONUNBUFFERED": "1"})
        wait_until(process, lambda log=log: "Ray runtime started" in log.read_text())
        assert process.poll() is None, log.read_text()
    varied = ["--vary", "sensors.imu.delay=0,1e-2", "--vary", "sensors.trap.label=1,2"]
    sweep = start_sweep(start, rig, output, "--seeds", "4-5", *varied, "--address", "127.0.0.1:6379")
    printed, _ = sweep.communicate(timeout=PATIENCE)
    assert sweep.returncode == 0, printed
    assert "was lost, so it starts again" in printed and "8/8" in printed
    assert len(list(traps.glob("node_*"))) == 2

    rows = index(output)
    assert len({(row["seed"], row["sensors.imu.delay"], row["sensors.trap.label"]) for row in rows}) == 8
    for row in rows:
        name, status, error = row.pop("bag"), row.pop("status"), row.pop("error")
        assert (status, error) == ("done", "")
        with Simulation.from_file(rig, overrides=row) as simulation:
            record(Stream(simulation, 0.2), tmp_path / name)
        assert contents(output / name) == contents(tmp_path / name)
    draws = {data for bag in output.glob("run_*") for topic, _, data in contents(bag)[1] if topic.endswith("/draws")}
    assert len({data.partition(b"values")[2] for data in draws}) == 2  # Each seed has its own.


def test_a_local_sweep_resumes_after_an_interruption_and_reports_a_failed_run(start, rig, tmp_path):
    traps, output = tmp_path / "traps", tmp_path / "sweep"
    (traps / "hold_2").touch()
    options = ["--jobs", "1", "--vary", "sensors.trap.label=1,2", "--vary", "sensors.imu.rate=100,1e6"]
    sweep = start_sweep(start, rig, output, *options)
    wait_until(sweep, (traps / "held").exists)
    sweep.send_signal(signal.SIGTERM)
    printed, _ = sweep.communicate(timeout=PATIENCE)
    assert sweep.returncode == 0 and "give the same command again" in printed, printed
    assert [row["status"] for row in index(output)] == ["done", "failed", "pending", "pending"]
    assert sorted(path.name for path in output.iterdir()) == ["index.csv", "run_0", "sweep.json"]

    recorded_ns = (output / "run_0" / "metadata.yaml").stat().st_mtime_ns
    (traps / "hold_2").unlink()
    sweep = start_sweep(start, rig, output, *options)
    printed, _ = sweep.communicate(timeout=PATIENCE)
    assert sweep.returncode == 1 and "2 of 4 runs failed" in printed and "Traceback" not in printed
    assert [row["status"] for row in index(output)] == ["done", "failed", "done", "failed"]
    assert "above the physics rate" in index(output)[3]["error"]
    assert (output / "run_0" / "metadata.yaml").stat().st_mtime_ns == recorded_ns
    assert len(contents(output / "run_2")[1]) == len(contents(output / "run_0")[1])


def test_exactly_the_models_files_are_shipped(rig):
    files = [*FILES, "world/rock.stl", "install/share/arm/tip.obj"]
    assert set(make_plan(rig, 1, {}).files) == {str(rig.parents[1] / name) for name in files}


def test_a_sourced_ross_metadata_is_not_shipped_and_does_not_stop_a_resume(rig, tmp_path, monkeypatch):
    (metadata := tmp_path / "ros" / "tool-1.0.egg-info" / "entry_points.txt").parent.mkdir(parents=True)
    metadata.write_text("[console_scripts]\n")
    monkeypatch.syspath_prepend(metadata.parents[1])
    plan = make_plan(rig, 1, {"sensors.extra.type": ["sensor_sim.sensors.imu:Imu"]})  # looks for plug-ins
    assert str(metadata) not in plan.files
    saved = {"format": 1} | plan.identity()
    saved["model files"][str(metadata)] = "0"
    (output := tmp_path / "sweep").mkdir()
    (output / "sweep.json").write_text(json.dumps(saved))
    with Folder(output, plan) as folder:
        assert folder.missing() == ["run_0"]


def test_a_robot_that_pip_installed_is_shipped_but_no_librarys_data(rig, monkeypatch):
    monkeypatch.setattr("sensor_sim.sweep.plan._SITE_PACKAGES", home := rig.parents[1])
    monkeypatch.setitem(sys.modules, "world", os)
    shipped = make_plan(rig, 1, {}).files
    assert str(home / "install/share/arm/tip.obj") in shipped and str(home / "world/world.xml") not in shipped


def test_a_folder_is_resumed_only_by_the_same_sweep_and_by_one_at_a_time(rig, tmp_path):
    output, plan = tmp_path / "sweep", make_plan(rig, 1, {"seed": [1, 2]})
    with Folder(output, plan) as folder:
        shutil.copy(rig, folder.begin("run_0"))
        with pytest.raises(ConfigError, match="another sweep is writing"):
            Folder(output, plan)
    with Folder(output, plan) as folder:
        assert folder.missing() == ["run_0", "run_1"]
    with pytest.raises(ConfigError, match="holds other files"):
        Folder(rig.parent, plan)
    (rig.parents[1] / "motion.csv").write_text("time,hinge\n0,1\n")
    with pytest.raises(ConfigError, match="differs in its duration and model files"):
        Folder(output, make_plan(rig, 2, {"seed": [1, 2]}))


def test_values_are_read_as_in_a_parameter_file():
    axes = parse_axes("3, 0-2,1", ["a.xyz=[0,0,1],[0, 0, 2e-1]", "b = on,my file.xml,'1,5'"])
    assert axes == {"a.xyz": [[0, 0, 1], [0, 0, 0.2]], "b": [True, "my file.xml", "1,5"], "seed": [3, 0, 1, 2]}


@pytest.mark.parametrize(
    ("seeds", "variations", "reason"),
    [
        ("5-1", [], "rising ranges"),
        ("0-999", ["start_time=" + "1," * 101], "101000 runs"),
        (None, ["sensors.imu.delay"], "write KEY=VALUE"),
        (None, ["seed=[1"], "not valid YAML"),
        ("1", ["seed=1"], "seed is given twice"),
        (None, ["sensors.imu.dely=1"], "Did you mean 'delay'"),
        (None, ["sensors.imu.delay=0,-1"], "greater than or equal to 0"),
        (None, ["sensors.imu.link=tip,bas"], "Did you mean 'base'"),
    ],
)
def test_a_mistake_is_found_before_anything_is_recorded(rig, seeds, variations, reason):
    with pytest.raises(ConfigError, match=reason):
        make_plan(rig, 1, parse_axes(seeds, variations))
