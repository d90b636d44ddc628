"""The simulator's node, put together from parameter files and ROS parameters."""

import contextlib
import functools
import gc
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from sensor_sim.base.process import stop_signal
from sensor_sim.compute.scheduling import wake_promptly
from sensor_sim.config.files import NODE_NAME, blame_files
from sensor_sim.config.given import GivenParameters
from sensor_sim.recording.bag import refuse_existing
from sensor_sim.ros.control import RobotInputs
from sensor_sim.ros.descriptions import config_with_descriptions
from sensor_sim.ros.heap import reserve_heap
from sensor_sim.ros.notices import log_start, warn_of_other_clocks
from sensor_sim.ros.parameters import serve_parameters
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.services import serve_own_services
from sensor_sim.ros.session import ros_session
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Stream

# Threads take turns this often [s]. With Python's 5 ms, any other thread would make a delivery late.
_SWITCH_INTERVAL = 2e-4
_LONGEST_SPIN = 0.2  # A spin needs a timeout [s], since `Executor.wake` does not end one without.


@contextlib.contextmanager
def open_node(
    files: Sequence[Path], ros_arguments: Sequence[str], duration: float | None, bag_path: Path | None
) -> Iterator[Runner]:
    """A node that is ready to `run`. Parameters among the ROS arguments override the files'."""
    if bag_path is not None:
        refuse_existing(bag_path)
    given = GivenParameters(files, ros_arguments)
    with ros_session(given.ros_arguments), contextlib.ExitStack() as stack:
        # This node makes the clock, and would only spend time on listening to it.
        node = Node(NODE_NAME, parameter_overrides=[Parameter("use_sim_time", value=False)])
        stack.callback(node.destroy_node)
        with blame_files(given.files or "parameters"):
            simulation = stack.enter_context(Simulation(config_with_descriptions(node, given.parameters)))
            stream = Stream(simulation, duration, node.resolve_topic_name)
            message_sizes = stream.warm_up()
            runner = Runner(node, stream, bag_path)
        serve_parameters(node, runner)
        serve_own_services(node, runner)
        if find_spec("simulation_interfaces"):
            from sensor_sim.ros.standard_services import StandardServices

            stack.callback(StandardServices(node, runner).close)
        warn_of_other_clocks(node, stream.clock.name)
        log_start(node, given.files, simulation.config)
        inputs = RobotInputs(node, runner)
        reserve_heap(message_sizes)  # This comes after all that is made to last, which would take the room.
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.freeze()  # A full collection of Numba's objects would stop the clock for a tenth of a second.
        with stop_signal.deferred(), _spinning(node, runner), contextlib.ExitStack() as last:
            last.callback(inputs.shut_down)
            wake_promptly()
            yield runner


@contextlib.contextmanager
def _spinning(node: Node, runner: Runner) -> Iterator[None]:
    """Take requests on a thread of their own: looking for them between steps would cost more than the steps."""
    executor, is_done = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        try:
            while not is_done.is_set():
                executor.spin_once(_LONGEST_SPIN)
        except Exception as error:
            runner.requests.tell(functools.partial(_raise, error))

    thread = threading.Thread(target=spin, name="requests")
    thread.start()
    try:
        yield
    finally:
        runner.requests.close()
        is_done.set()
        thread.join()
        executor.shutdown()


def _raise(error: Exception) -> None:
    raise error
