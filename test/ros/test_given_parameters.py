"""Parameters as ROS's tools pass them, and as they save them."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from stream_kit import ROVER, run_out, write_parameters

from sensor_sim import ConfigError, Simulation
from sensor_sim.base.launch_arguments import unused_arguments
from sensor_sim.base.ros_arguments import NodeNames, split_arguments
from sensor_sim.cli.commands import init
from sensor_sim.config import config_from_parameters, load_config
from sensor_sim.config.given import GivenParameters
from sensor_sim.config.names import nest
from sensor_sim.stream import Stream

IMU = {"imu": {"type": "imu", "link": "rim"}}


def config_of(*words):
    own, ros_arguments = split_arguments(list(map(str, words)))
    return config_from_parameters(GivenParameters(list(map(Path, own)), ros_arguments).parameters)


def shared_file(path, section="/**", **keys):
    path.write_text(yaml.dump({section: {"ros__parameters": keys}}))
    return path


def test_the_file_that_init_writes_serves_as_a_params_file(tmp_path):
    (tmp_path / "post.urdf").write_text('<robot name="post"><link name="foot"/></robot>')
    init(tmp_path / "post.urdf", output=(file := tmp_path / "post.yaml"))
    assert "file: post.urdf" in file.read_text()
    assert config_of("--ros-args", "--params-file", file) == load_config(file)


def test_later_arguments_override_earlier_and_paths_start_from_their_own_file(tmp_path):
    rig = write_parameters(tmp_path, seed=1, threads=1, sensors=IMU)
    (other := tmp_path / "autre é").mkdir()
    (other / "model.xml").write_text("<mujoco/>")
    world = shared_file(other / "world.yaml", seed=2, **{"world.file": "model.xml"})
    launched = shared_file(tmp_path / "launch_params_x1", threads=2, **{"sensors.imu.xyz": (0.0, 0.0, 0.5)})
    assert "!!python/tuple" in launched.read_text()
    unrelated = shared_file(other / "amcl.yaml", "amcl", seed=9)
    files = [word for file in (world, launched, unrelated) for word in ("--params-file", file)]
    config = config_of(rig, "--ros-args", "-p", "seed:=5", *files, "-p", "sensors.imu.rpy:=[0, 0, 0.5]")
    assert (config.seed, config.threads, config.world.file) == (2, 2, other / "model.xml")
    assert config.sensors["imu"].xyz == config.sensors["imu"].rpy == (0, 0, 0.5)
    assert config_of("--ros-args", *files, "--params-file", rig, "-p", "seed:=5", "-p", "amcl:seed:=6").seed == 5
    based = config_of("--ros-args", "-p", f"base_directory:={other}", "--params-file", rig)
    assert based.world.file == other / "model.xml"


def test_arguments_after_the_end_of_ros_arguments_count(tmp_path):
    rig, later = write_parameters(tmp_path, sensors=IMU), shared_file(tmp_path / "later.yaml", threads=3)
    config = config_of("--ros-args", "-p", "seed:=4", "--", rig, later, "--ros-args", "-p", "start_time:=2")
    assert (config.seed, config.threads, config.start_time) == (4, 3, 2)


@pytest.mark.parametrize("key", ["robot_radius", "world_frame", "robot_description_semantic", "sensor_frame", "rate"])
def test_another_nodes_key_is_a_warning_unless_it_is_addressed_to_ours(tmp_path, caplog, key):
    rig = write_parameters(tmp_path, sensors=IMU)
    shared = shared_file(tmp_path / "all.yaml", **{key: 1})
    for words in ([shared], ["--ros-args", "--params-file", shared], ["--ros-args", "-p", f"{key}:=1"]):
        caplog.clear()
        assert config_of(rig, *words) == load_config(rig) and f"another node: '{key}'" in caplog.text
    for words in ([shared_file(shared, "sensor_sim", **{key: 1})], ["--ros-args", "-p", f"sensor_sim:{key}:=1"]):
        with pytest.raises(ConfigError, match=f"unknown key '{key}'"):
            config_of(rig, *words)


@pytest.mark.parametrize("key", ["sede", "Seed", "robot", "wrold", "realtime_factor", "start-paused", "tf.speed"])
def test_a_key_near_one_of_ours_is_refused(tmp_path, key):
    with pytest.raises(ConfigError, match="unknown key"):
        config_of(write_parameters(tmp_path, **{key: 1}))


def test_other_nodes_quality_of_service_is_a_warning(open_stream, caplog):
    overrides = {"/map": {"publisher": {"depth": 1}}, "/imu/data": {"subscription": {"reliability": "best_effort"}}}
    stream = open_stream(sensors=IMU, qos_overrides=overrides)
    assert {topic.qos.reliability for topic in stream.topics} == {"reliable"}
    assert "'/map'" in caplog.text and "'qos_overrides./imu/data.subscription'" in caplog.text
    with pytest.raises(ConfigError, match=r"unknown topic '/imu/data'.*/a_long_namespace/imu/data"):
        open_stream(namespace="a_long_namespace", sensors=IMU, qos_overrides={"/imu/data": overrides["/map"]})


def test_names_are_remapped_as_ros_does_it(rclpy):
    rules = "other:__ns:=/no __node:=sim sim:__ns:=/a/b __ns:=/late /tf:=tf scan:=/laser /a/b/scan:=late ~/scene:=~/all"
    rules += " other:odom:=no sim:odom:=wheels rostopic://imu:=gyro rosservice://map:=no"
    arguments = ["--ros-args", *(word for rule in rules.split() for word in ("-r", rule))]
    rclpy.init(args=arguments, context=(context := rclpy.Context()))
    try:
        node, names = rclpy.create_node("sensor_sim", context=context), NodeNames("sensor_sim", arguments)
        assert (names.name, names.namespace) == (node.get_name(), node.get_namespace())
        topics = ["/tf", "tf", "/clock", "scan", "~/scene", "~/config", "odom", "imu", "map"]
        assert list(map(names.resolve, topics)) == list(map(node.resolve_topic_name, topics))
        node.destroy_node()
    finally:
        rclpy.shutdown(context=context)


def messages_of(config):
    with Simulation(config) as simulation:
        simulation.drive(0.3, 0.5, robot="zed")
        sent = run_out(Stream(simulation, 0.12))
    # The text of `~/config` may differ in the order of its keys.
    return [(time, topic.name, topic.qos, data) for time, topic, data in sent if topic.name != "/sensor_sim/config"]


def test_a_dump_and_the_config_topic_start_the_same_run_by_either_route(peer, tmp_path):
    from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
    from rclpy.parameter import Parameter, parameter_value_to_python

    from sensor_sim.srv import AddFault

    # These are out of alphabetical order, and have what ROS's types cannot hold, and sections that are partly given.
    rover = ROVER | {"gazebo_sensors": []}
    crooked = {"type": "imu", "link": "zed/base_link", "gyroscope": {"noise": 0.1}}
    spoilt = {"noise": 0.2, "quantization": 0, "limit": None, "bias": 40}
    keys = {
        "robots": {"zed": rover | {"drive": {"timeout": 0.05}}, "abe": rover | {"xyz": [0, 1, 0.06]}},
        "objects": {name: {"shape": "sphere", "radius": 0.1, "xyz": [x, 0, 1]} for x, name in ((2, "z"), (3, "a"))},
        "sensors": {"late": crooked, "early": {"preset": "bmi088", "link": "abe/base_link", "gyroscope": spoilt}},
        "qos_overrides": {"/tf_static": {"publisher": {"depth": 5}}},
    }
    file = tmp_path / "first.yaml"
    section = {"seed": 2**63, "start_paused": True, "world": {"file": "ground"}, **keys}
    file.write_text(yaml.safe_dump({"/**": {"ros__parameters": section}}, sort_keys=False))
    peer.start("sensor_sim.cli", "--ros-args", "--params-file", file, "-r", "__ns:=/lab", function="node_main")
    texts = peer.collect("/lab/sensor_sim/config", "std_msgs/msg/String", durability="transient_local")
    change = Parameter("sensors.late.delay", value=0.01)
    peer.wait_until(lambda: texts)
    reply = peer.call("/lab/sensor_sim/set_parameters", SetParameters, parameters=[change.to_parameter_msg()])
    assert reply.results[0].successful
    fault = {"sensor": "late", "type": "set", "start": 0.01, "values": {"gyroscope.bias": [0, 0, 0.5]}}
    assert peer.call("/lab/sensor_sim/add_fault", AddFault, name="off", options=yaml.safe_dump(fault)).success
    peer.wait_until(lambda: "bias" in texts[-1].data.partition("faults:")[2])
    (tmp_path / "config.yaml").write_text(f"{texts[-1].data}\n---\n")  # as `ros2 topic echo` prints it
    # This is what `ros2 param dump` does.
    names = peer.call("/lab/sensor_sim/list_parameters", ListParameters).result.names
    values = map(
        parameter_value_to_python, peer.call("/lab/sensor_sim/get_parameters", GetParameters, names=names).values
    )
    values = dict(zip(names, values, strict=True))
    # A key that was not given reads as what the run uses.
    drive, publisher = nest(values)["robots"]["zed"]["drive"], nest(values)["qos_overrides"]["/tf_static"]["publisher"]
    assert (drive["timeout"], drive["max_acceleration"], drive["topic"], drive["left"]) == (0.05, 3.0, "cmd_vel", None)
    assert (publisher["depth"], publisher["durability"]) == (5, "transient_local")
    assert values["wait_for_subscribers"] is None and values["robots.zed.gazebo_sensors"] == []
    dump = shared_file(tmp_path / "dump.yaml", "/lab/sensor_sim", **nest(values))
    expected = messages_of(load_config(file, {change.name: change.value, "faults.off": fault}))
    for saved in (dump, tmp_path / "config.yaml"):
        assert config_of(saved) == config_of("--ros-args", "--params-file", saved)
        assert messages_of(config_of("--ros-args", "--params-file", saved)) == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_signal_that_an_import_swallows_still_ends_the_program(tmp_path, number):
    greedy = f"import signal\ntry:\n    signal.raise_signal({int(number)})\nexcept BaseException:\n    pass\n"
    (tmp_path / "greedy.py").write_text(greedy)
    source = """
import time
from sensor_sim.base.process import as_program
with as_program():
    try:
        import greedy
        time.sleep(60)
        print("went on")
    finally:
        time.sleep(0.5)
        print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "cleaned up\n", "")


def test_typed_launch_arguments_are_checked_unless_they_are_another_files(monkeypatch):
    def check(*typed):
        return unused_arguments("/share/sim.launch.py", ["params", "rviz"], typed)

    for words in (["sensor_sim", "sim.launch.py"], ["/share/sim.launch.py"]):
        monkeypatch.setattr(sys, "argv", ["ros2", "launch", *words])
        assert not check("params:=a:=b", "use_sim_time:=true")
        (warning,) = check("rviz:=true", "headless:=true")
        assert "'headless'" in warning
        for name, meant in (("params_file", "params"), ("param", "params"), ("use_rviz", "rviz")):
            with pytest.raises(ConfigError, match=f"'{name}'. Did you mean '{meant}'"):
                check(f"{name}:=x")
    monkeypatch.setattr(sys, "argv", ["ros2", "launch", "my_robot", "sim.launch.py"])
    assert not check("params_file:=nav2.yaml")
