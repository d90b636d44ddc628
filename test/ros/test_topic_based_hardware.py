"""The messages are shaped as ros2_control's topic-based hardware shapes them."""

from math import nan

import numpy as np
import pytest
from arm_kit import MOCK, TOPIC_BASED, write_arm
from stream_kit import by_topic

from sensor_sim import ConfigError, messages
from sensor_sim.stream.controllers.controller_set import ControllerSet


class Hardware:
    """It repeats the last value of each command interface at 100 Hz, and fills an array only for joints with one."""

    def __init__(self, stream):
        self.stream, self.sim = stream, stream.simulation
        self.watcher = ControllerSet(self.sim, stream.commands[0])
        self.values = dict.fromkeys(("shoulder", "wrist", "finger", "velocity", "effort"), nan)

    def write(self, cycles, **values):
        *position, velocity, effort = (self.values | values).values()
        names = ["shoulder", "wrist", "finger"]
        fields = {"name": names, "position": position, "velocity": [velocity], "effort": [effort]}
        for _ in range(cycles):
            self.stream.commands[0].joints(messages.build("sensor_msgs/msg/JointState", **fields))
            self.sim.step(10_000_000 // self.sim.step_ns)
            self.watcher.update()
        self.values |= values

    def ramp(self, name, start, end):
        for value in np.linspace(start, end, 20):
            self.write(1, **{name: value})
        self.write(20)

    def state(self, joint):
        return self.sim.joint_state(joint)[0].tolist()


@pytest.fixture
def open_arm(open_stream, tmp_path):
    def make(plugin=TOPIC_BASED, **robot):
        return open_stream(None, world={"file": "ground"}, robots={"arm": write_arm(tmp_path, plugin) | robot})

    return make


def test_a_state_that_topic_based_hardware_does_not_declare_is_nan(open_arm):
    def missing(stream):
        state = by_topic(stream.step())["/joint_states"][0][1]
        fields = ("position", "velocity", "effort")
        return {(name, each) for each in fields for name in np.array(state.name)[np.isnan(getattr(state, each))]}

    undeclared = {("shoulder", "effort"), ("finger", "velocity"), ("finger", "effort")}
    assert missing(open_arm()) == missing(open_arm(frame_prefix="left/")) == undeclared
    assert missing(open_arm(MOCK)) == set()


def test_a_joint_that_no_controller_has_claimed_is_left_alone(open_arm):
    hardware = Hardware(open_arm())
    hardware.sim.command(position={"finger": 0.02})
    hardware.write(40, shoulder=0.5)
    assert [hardware.state(joint)[0] for joint in ("shoulder", "wrist", "finger")] == pytest.approx(
        [0.5, 0, 0.02], abs=0.002
    )


def test_after_a_switch_the_interface_that_changes_is_obeyed(open_arm):
    hardware = Hardware(open_arm())
    hardware.write(30, wrist=0.3)
    hardware.write(30, velocity=2.0)
    assert hardware.state("wrist")[1] == pytest.approx(2.0, abs=0.01)
    with pytest.raises(ConfigError):  # What is refused is not remembered.
        hardware.write(1, wrist=0.1, shoulder=np.inf)
    hardware.write(10)
    assert hardware.state("wrist")[1] == pytest.approx(2.0, abs=0.01)
    hardware.write(20, velocity=0.0)
    hardware.write(10, effort=0.05)
    assert hardware.state("wrist")[1] == pytest.approx(0.05 / 0.01 * 0.1, rel=0.1)
    hardware.write(50, wrist=-0.2)
    hardware.write(1, effort=0.0)  # The effort controller is switched off a moment later.
    hardware.sim.set_joint_state({"wrist": 0.5})
    hardware.write(50)
    assert hardware.state("wrist") == pytest.approx([-0.2, 0], abs=0.002)


def test_a_position_leads_where_a_velocity_changes_with_it(open_arm):
    hardware = Hardware(open_arm())
    for step in range(1, 21):
        hardware.write(1, wrist=0.01 * step, velocity=3.0 + step)
    hardware.write(20)
    assert hardware.state("wrist")[0] == pytest.approx(0.2, abs=0.002)


def test_after_a_reset_the_end_of_an_old_trajectory_is_not_returned_to(open_arm):
    hardware = Hardware(open_arm())
    hardware.write(5, finger=0.0, velocity=1.0)
    hardware.ramp("shoulder", 0.0, 0.5)
    hardware.write(20, finger=0.02)
    hardware.sim.reset()
    hardware.watcher.update()
    hardware.write(40)
    assert hardware.state("shoulder")[0] == pytest.approx(0, abs=0.002)
    assert (hardware.state("finger")[0], hardware.state("wrist")[1]) == pytest.approx((0.02, 1.0), abs=0.002)
    hardware.ramp("shoulder", 0.0, 0.5)
    assert hardware.state("shoulder")[0] == pytest.approx(0.5, abs=0.002)


def test_a_rewind_is_warned_of(open_arm, caplog):
    hardware = Hardware(open_arm())
    hardware.write(25)
    hardware.stream.rewind()
    hardware.watcher.update()
    assert "stand still until the clock is back at 0.250 s" in caplog.text
