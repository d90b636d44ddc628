"""Real DDS between this process and the programs under test, on localhost and in a domain of this run's own."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest
from stream_kit import write_parameters

from sensor_sim import Simulation
from sensor_sim.config.outputs import Qos
from sensor_sim.stream import Stream
from sensor_sim.stream.topics import resolve_in_namespace

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 100)
os.environ.pop("ROS_STATIC_PEERS", None)

PATIENCE = 300.0  # s; a first run compiles kernels


class Peer:
    """A user's node: it starts our programs in processes of their own, and talks to them."""

    def __init__(self, folder):
        from rclpy.executors import SingleThreadedExecutor, TimeoutException
        from rclpy.node import Node

        self.node = Node("peer", start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.nothing_ready = TimeoutException
        self.folder, self.processes, self.clients = folder, [], {}
        self.namespace = ""  # the simulator's

    def start(self, module, *arguments, function="main"):
        """One of our programs. Waiting fails soon after it has ended."""
        with (self.folder / "output.txt").open("a") as output:
            source = f"from {module} import {function}; {function}()"
            self.program = self.start_python(source, *arguments, stdout=output, stderr=subprocess.STDOUT)
        return self.program

    def start_python(self, source, *arguments, **options):
        self.processes.append(subprocess.Popen([sys.executable, "-c", source, *map(str, arguments)], **options))
        return self.processes[-1]

    @property
    def output(self):
        return (self.folder / "output.txt").read_text()

    def collect(self, topic, type_name, **policies):
        """A list that fills with the topic's messages."""
        received = []
        self._subscribe(topic, type_name, lambda message: received.append(message), False, policies)
        return received

    def collect_raw(self, topic, type_name, **policies):
        """A list that fills with the bytes of each message, and what DDS tells of it."""
        received = []
        self._subscribe(topic, type_name, lambda data, info: received.append((data, info)), True, policies)
        return received

    def _subscribe(self, topic, type_name, callback, raw, policies):
        from sensor_sim.ros.publishers import qos_profile
        from sensor_sim.ros.session import message_class

        qos = qos_profile(Qos(depth=5000, **policies))
        self.node.create_subscription(message_class(type_name), topic, callback, qos, raw=raw)

    def wait_for_node(self, topics):
        """Pause the simulator, and wait until it is connected to this node's subscriptions to these topics."""
        self.trigger("pause")
        subscriptions = [each for each in self.node.subscriptions if each.topic_name in topics]
        self.wait_until(lambda: all(each.get_publisher_count() for each in subscriptions))
        # DDS announces a node's subscriptions in order. So once the newest is served, all the others are known.
        ticks = self.collect_raw("/clock", "rosgraph_msgs/msg/Clock")
        self.wait_until(lambda: ticks)
        self.node.destroy_subscription(list(self.node.subscriptions)[-1])

    def step(self, steps):
        """Advance the paused simulator."""
        from sensor_sim.srv import Step

        assert self.call(f"{self.namespace}/sensor_sim/step", Step, steps=steps).success

    def publisher(self, topic, message_type):
        """A publisher whose subscriber has been found."""
        publisher = self.node.create_publisher(message_type, topic, 100)
        self.wait_until(publisher.get_subscription_count)
        return publisher

    def send(self, service, service_type, **fields):
        from rclpy.qos import QoSProfile

        if service not in self.clients:
            self.clients[service] = self.node.create_client(service_type, service, qos_profile=QoSProfile(depth=100))
        self.wait_until(self.clients[service].service_is_ready)
        return self.clients[service].call_async(service_type.Request(**fields))

    def call(self, service, service_type, **fields):
        future = self.send(service, service_type, **fields)
        self.wait_until(future.done)
        return future.result()

    def trigger(self, name):
        from std_srvs.srv import Trigger

        assert self.call(f"{self.namespace}/sensor_sim/{name}", Trigger).success

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.program.poll() is not None:
                deadline = min(deadline, time.monotonic() + 2)
            assert time.monotonic() < deadline, self.output
            self.executor.spin_once(0.02)

    def listen(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.executor.spin_once(0.02)

    def drain(self):
        """Take all that has arrived."""
        with contextlib.suppress(self.nothing_ready):
            while True:
                self.executor.wait_for_ready_callbacks(0.05)[0]()

    def stop(self, process):
        process.send_signal(signal.SIGINT)
        return process.wait(PATIENCE)

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.wait(PATIENCE)
        self.executor.shutdown()
        self.node.destroy_node()


@pytest.fixture
def rclpy():
    if find_spec("rclpy") is None:
        pytest.skip("no ROS is sourced, and the ROS wheels, which exist only for x86-64 Linux, are not installed")
    import rclpy

    return rclpy


@pytest.fixture
def peer(rclpy, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    rclpy.init(args=[], signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    peer = Peer(tmp_path)
    yield peer
    peer.close()
    rclpy.shutdown()


@pytest.fixture
def open_stream(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(duration=0.1, namespace="", **parameters):
            simulation = stack.enter_context(Simulation.from_file(write_parameters(tmp_path, **parameters)))
            return Stream(simulation, duration, resolve_in_namespace(namespace))

        yield make
