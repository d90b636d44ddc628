"""The node in a process of its own, as its subscribers see it."""

import bisect
import itertools
import select
import signal
import subprocess
import time

import pytest
import yaml
from stream_kit import MS, ns, read_bag, stamp_ns, write_parameters

from sensor_sim import messages
from sensor_sim.base.share import SHARE_DIRECTORY

CLOCK, IMAGE, IMU = "rosgraph_msgs/msg/Clock", "sensor_msgs/msg/Image", "sensor_msgs/msg/Imu"
START, STEP, PART = 100_000 * MS, 2 * MS, 50 * MS
# Type, rate [Hz], and the least and most time from stamp to delivery [ms], as config/demo.yaml has them.
DEMO = {
    "/imu/data": (IMU, 400, 2, 2.5),
    "/lidar/points": ("sensor_msgs/msg/PointCloud2", 10, 110, 112),
    "/camera/color/image_raw": (IMAGE, 30, 40, 44),
    "/camera/color/camera_info": ("sensor_msgs/msg/CameraInfo", 30, 40, 44),
    "/camera/depth/image_raw": (IMAGE, 30, 40, 44),
    "/wrist/wrench": ("geometry_msgs/msg/WrenchStamped", 500, 1, 1),
    "/pad/taxels": ("sensor_sim/msg/TactileArray", 100, 5, 5),
    "/imu/truth/data": (IMU, 400, 0, 0),
    "/imu/timing": ("sensor_sim/msg/Timing", 400, 2, 2.5),
    "/joint_states": ("sensor_msgs/msg/JointState", 100, 0, 0),
}
OTHERS = {"/clock": CLOCK, "/tf": "tf2_msgs/msg/TFMessage", "/imu/markers": "visualization_msgs/msg/MarkerArray"}
LARGE = ("/lidar/points", "/camera/color/image_raw", "/camera/depth/image_raw")


def tick_ns(data):
    return ns(messages.deserialize(data, CLOCK).clock)


def test_the_demo_arrives_whole_on_time_and_as_in_the_bag(peer, tmp_path):
    from rclpy.serialization import deserialize_message

    from sensor_sim.ros.session import message_class

    types = {name: row[0] for name, row in DEMO.items()} | OTHERS
    received = {name: peer.collect_raw(name, type_name) for name, type_name in types.items()}
    best_effort = {name: peer.collect_raw(name, types[name], reliability="best_effort") for name in LARGE}
    extras = {"truth": True, "timing": True, "draw_debug": True}
    settings = {"start_paused": True, "real_time_factor": 0.5, "sensors": {"imu": extras}}
    (tmp_path / "more.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
    files = SHARE_DIRECTORY / "config/demo.yaml", tmp_path / "more.yaml"
    node = peer.start("sensor_sim.cli", "run", *files, "--duration=0.5", "--record", tmp_path / "bag")
    peer.wait_for_node(types)
    # The run goes in parts, each of which fits in DDS's queues. In one piece, a busy machine that held this process up
    # would make it lose best-effort messages. DDS stamps what it sends by the clock of `time.time_ns`.
    began = []
    for end_ns in range(START + PART, START + 500 * MS, PART):
        began.append(time.time_ns())
        peer.step(PART // STEP)
        peer.wait_until(lambda end_ns=end_ns: received["/clock"] and tick_ns(received["/clock"][-1][0]) == end_ns)
    began.append(time.time_ns())
    peer.trigger("resume")
    peer.wait_until(lambda: node.poll() is not None)
    peer.drain()
    assert node.returncode == 0, peer.output

    bag = read_bag(tmp_path / "bag")
    ticks = [(info["source_timestamp"], tick_ns(data)) for data, info in received["/clock"]]
    assert sorted({time_ns for _, time_ns in ticks}) == [time_ns for time_ns, name, _ in bag if name == "/clock"]
    # Each pause repeats the frames last sent. Of the first, which also comes before any step, the last copy counts.
    copies = [list(same) for _, same in itertools.groupby(received["/tf"], key=lambda each: each[0])]
    assert len(copies[0]) > 1
    received["/tf"] = [copies[0][-1], *(same[0] for same in copies[1:])]
    for name in types.keys() - {"/clock"}:
        logged = [(time_ns, data) for time_ns, topic, data in bag if topic == name]
        assert logged and len(received[name]) == len(logged), name
        for (time_ns, stored), (data, info) in zip(logged, received[name], strict=True):
            assert data[: len(stored)] == stored and len(data) - len(stored) < 4  # DDS pads to whole words
            assert ticks[bisect.bisect(ticks, (info["source_timestamp"], 2**63)) - 1][1] == time_ns
            part = max(time_ns - START - 1, 0) // PART
            assert info["source_timestamp"] - began[part] > (time_ns - START - part * PART) / 0.5 - MS
        if name in DEMO:
            type_name, rate, least, most = DEMO[name]
            stamps = [stamp_ns(deserialize_message(data, message_class(type_name))) for data, _ in received[name]]
            assert stamps == [START + round(index * 1e9 / rate) for index in range(len(stamps))]
            assert (500 - most) * rate // 1000 + 1 <= len(stamps) <= (500 - least) * rate // 1000 + 1
            assert all(least * MS <= at - stamp <= most * MS for (at, _), stamp in zip(logged, stamps, strict=True))
    for name in LARGE:
        assert [data for data, _ in best_effort[name]] == [data for data, _ in received[name]]


@pytest.fixture
def small_robot(tmp_path):
    camera = {"type": "camera", "link": "rim", "channels": ["color"], "width": 320, "height": 240}
    return write_parameters(tmp_path, start_time=1, sensors={"imu": {"type": "imu", "link": "rim"}, "camera": camera})


def test_names_qos_waiting_and_subscribers_that_stop_or_die(peer, small_robot, tmp_path):
    from rclpy.qos import ReliabilityPolicy

    remaps = ["-r", "__ns:=/lab", "-r", "imu/data:=/moved", "-p", "wait_for_subscribers:=[imu/data]"]
    overrides = ["-p", "qos_overrides./lab/imu/mag.publisher.reliability:=best_effort", "-p", "use_sim_time:=true"]
    node = peer.start("sensor_sim.cli", "run", small_robot, "--ros-args", *remaps, *overrides)
    clock = peer.collect("/clock", CLOCK)
    peer.wait_until(lambda: len(clock) > 3)
    assert {ns(tick.clock) for tick in clock} == {1000 * MS}
    scene = peer.collect("/lab/sensor_sim/scene", OTHERS["/imu/markers"], durability="transient_local")
    imu = peer.collect("/moved", IMU)
    reports = peer.collect("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    peer.wait_until(lambda: scene and imu and any(ns(report.header.stamp) > 1200 * MS for report in reports))
    assert stamp_ns(imu[0]) == 1000 * MS
    (offered,) = peer.node.get_publishers_info_by_topic("/lab/imu/mag")
    assert offered.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
    status = {each.name: {pair.key: float(pair.value) for pair in each.values} for each in reports[-1].status}
    camera = status["lab/sensor_sim: sensor camera"]
    assert camera["delivered"] == 0 < camera["skipped"] == camera["captured"] - camera["pending"]
    assert status["lab/sensor_sim: sensor imu"]["cost"] > 0 < status["lab/sensor_sim: clock"]["real_time_factor"]

    # From here the node steps only when asked, or it would overflow the queues of this process on a busy machine.
    peer.namespace = "/lab"
    peer.trigger("pause")

    def advance():
        until = stamp_ns(imu[-1]) + 100 * MS
        peer.step(50)
        peer.wait_until(lambda: stamp_ns(imu[-1]) >= until)

    source = (
        "import rclpy, sensor_msgs.msg as m; rclpy.init(); n = rclpy.create_node('slow');"
        "n.create_subscription(m.Imu, '/moved', id, 1);"
        "n.create_subscription(m.Image, '/lab/camera/color/image_raw', lambda _: print(flush=True), 1); rclpy.spin(n)"
    )
    slow = peer.start_python(source, stdout=subprocess.PIPE)
    peer.wait_until(lambda: advance() or select.select([slow.stdout], [], [], 0.1)[0])
    assert slow.stdout.readline()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        slow.send_signal(number)
        for _ in range(15):  # longer than the second of messages that a publisher keeps
            advance()
    assert [stamp_ns(message) for message in imu] == [(1000 + 2 * index) * MS for index in range(len(imu))]
    assert peer.stop(node) == 0 and "Traceback" not in peer.output


def test_a_bare_params_file_finds_its_files_and_the_urdf_may_be_a_parameter(peer, tmp_path):
    file = write_parameters(tmp_path, robot_description='<robot name="post"><link name="foot"/></robot>')
    arguments = ["--ros-args", "--params-file", file]
    peer.start("sensor_sim.cli", *arguments, function="node_main")
    description = peer.collect("/robot_description", "std_msgs/msg/String", durability="transient_local")
    peer.wait_until(lambda: description)
    assert '<link name="foot"' in description[0].data


def test_xacro_arguments_among_the_ros_arguments_arrive_as_typed(peer, tmp_path):
    (tmp_path / "post.xacro").write_text(
        '<robot name="post" xmlns:xacro="http://www.ros.org/wiki/xacro"><link name="$(arg model)_$(arg lamp)"/></robot>'
    )
    file = write_parameters(tmp_path, robots={"post": {"file": "post.xacro"}})
    (tmp_path / "lamp.yaml").write_text("/**:\n  ros__parameters:\n    robots: {post: {arguments: {lamp: on}}}\n")
    arguments = ["--params-file", tmp_path / "lamp.yaml", "-p", "robots.post.arguments.model:=1.10"]
    peer.start("sensor_sim.cli", "run", file, "--ros-args", *arguments)
    description = peer.collect("/robot_description", "std_msgs/msg/String", durability="transient_local")
    peer.wait_until(lambda: description)
    assert '<link name="1.10_on"' in description[0].data
