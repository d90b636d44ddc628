"""Runs the node in a process of its own, with a subscriber on every topic in this one."""

import array
import collections
import contextlib
import dataclasses
import os
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import memory
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

from sensor_sim.ros.session import message_class

_POLL = 0.01  # s
_DISCOVERY = 1.0  # s
_NO_HEADER = ("std_msgs/msg/String", "visualization_msgs/msg/MarkerArray")


@dataclasses.dataclass
class Arrivals:
    """One topic's messages."""

    stamps_ns: array.array = dataclasses.field(default_factory=lambda: array.array("q"))
    wall_ns: array.array = dataclasses.field(default_factory=lambda: array.array("q"))
    """When DDS had the whole message in this process."""


@dataclasses.dataclass
class Run:
    topics: dict[str, Arrivals] = dataclasses.field(default_factory=lambda: collections.defaultdict(Arrivals))
    allocated_mb: list[float] = dataclasses.field(default_factory=list)
    """The node's memory, once a second."""
    peak_mb: float = 0.0
    cpu_seconds: float = 0.0
    """The node's, from its first step."""
    stolen_seconds: float = 0.0
    """Of all cores meanwhile: the time for which a virtual machine's host kept them waiting."""

    @property
    def real_time_factor(self) -> float:
        clock = self.topics["/clock"]
        first = clock.stamps_ns.count(clock.stamps_ns[0])  # the paused clock repeats its first reading
        return (clock.stamps_ns[-1] - clock.stamps_ns[first]) / (clock.wall_ns[-1] - clock.wall_ns[first])


def listen(files: Sequence[Path], seconds: float, options: Sequence[str] = (), factor: float = 1.0) -> Run:
    """Messages are taken as bytes every 10 ms: rclpy's executor would need a whole core for so many."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    os.environ.pop("ROS_STATIC_PEERS", None)
    command = ["run", *files, f"--duration={seconds}", *options, "--ros-args", "-p", "start_paused:=true"]
    command += ["-p", f"real_time_factor:={factor}"]
    run = Run()
    with _simulator(command) as (node, process):
        resume = node.create_client(Trigger, "/sensor_sim/resume")
        while process.poll() is None and not resume.wait_for_service(0.5):
            pass
        subscriptions = _subscribe_to_all(node) if process.poll() is None else {}
        resume.call_async(Trigger.Request())
        idle_cpu, next_look, is_running = _cpu_seconds(process), 0.0, True
        stolen_before = _stolen_seconds()
        while is_running:
            is_running = process.poll() is None
            if is_running and time.monotonic() > next_look:
                next_look = time.monotonic() + 1
                _look_at_memory(process, run)
            if is_running:
                run.cpu_seconds = _cpu_seconds(process) - idle_cpu
            time.sleep(_POLL)
            for (topic, type_name), subscription in subscriptions.items():
                while taken := subscription.handle.take_message(subscription.msg_type, True):
                    run.topics[topic].stamps_ns.append(_stamp_ns(taken[0], type_name))
                    run.topics[topic].wall_ns.append(taken[1]["received_timestamp"])
        run.stolen_seconds = _stolen_seconds() - stolen_before
    if process.returncode:
        sys.exit(f"the node failed with status {process.returncode}")
    return run


@contextlib.contextmanager
def _simulator(arguments: Sequence[object]) -> Iterator[tuple[Node, subprocess.Popen]]:
    rclpy.init(args=[])
    command = [sys.executable, "-m", "sensor_sim", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield Node("listener"), process
        finally:
            process.terminate()
            rclpy.try_shutdown()


def _subscribe_to_all(node: Node) -> dict:
    time.sleep(_DISCOVERY)
    subscriptions = {}
    for topic, (type_name,) in node.get_publisher_names_and_types_by_node("sensor_sim", "/"):
        if not type_name.startswith("rcl_interfaces"):
            durability = DurabilityPolicy(node.get_publishers_info_by_topic(topic)[0].qos_profile.durability)
            qos = QoSProfile(depth=5000, durability=durability)
            subscriptions[topic, type_name] = node.create_subscription(message_class(type_name), topic, id, qos)
    time.sleep(_DISCOVERY)
    return subscriptions


def _stamp_ns(data: bytes, type_name: str) -> int:
    """It follows the four bytes that open CDR, and in a TF message also the count of transforms."""
    if type_name in _NO_HEADER:
        return 0
    seconds, nanoseconds = struct.unpack_from("<iI", data, 8 if type_name == "tf2_msgs/msg/TFMessage" else 4)
    return seconds * 10**9 + nanoseconds


def _cpu_seconds(process: subprocess.Popen) -> float:
    if process.returncode is not None:
        return 0.0
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def _look_at_memory(process: subprocess.Popen, run: Run) -> None:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    if "VmRSS" in status:  # not once it has ended
        run.allocated_mb.append(memory.allocated_mb(process.pid))
        run.peak_mb = int(status["VmHWM"].split()[0]) / 1024
