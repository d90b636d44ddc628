"""The stand-ins for ros2_control's controllers, stepped as the node steps them."""

import math

import numpy as np
import pytest
from arm_kit import (
    ARM,
    BLOCK,
    HAND,
    PARALLEL_HAND,
    TOPIC_BASED,
    duration,
    gripper_goal,
    parallel_goal,
    trajectory_goal,
    write_arm,
)
from stream_kit import by_topic

from sensor_sim import ConfigError, messages
from sensor_sim.stream.controllers.controller_set import ControllerSet

action = pytest.importorskip("control_msgs.action", reason="the goals are ROS's own messages")
CODES = action.FollowJointTrajectory.Result
PARTIAL = {"allow_partial_joints_goal": True}


class Bench:
    def __init__(self, stream):
        self.stream, self.sim, self.sent = stream, stream.simulation, []
        self.set = ControllerSet(self.sim, stream.commands[0])
        self.controller = next(iter(self.set.controllers), None)

    def run(self, seconds, goal=None):
        """For so long, or until the goal ends. Returns its outcome, if it has one."""
        for _ in range(round(seconds * 1e9 / self.sim.step_ns)):
            self.sent += self.stream.step()
            self.set.update()
            if goal and goal.outcome.done():
                return goal.outcome.result()

    def finish(self, request, seconds=3.0):
        """The outcome of a goal, and how long it took."""
        start_ns = self.sim.time_ns
        return self.run(seconds, self.controller.start(request)), (self.sim.time_ns - start_ns) / 1e9

    def position(self, joint):
        return float(self.sim.joint_state(joint)[0, 0])

    def effort(self, joint):
        state = by_topic(self.sent[-30:])["/joint_states"][-1][1]
        return state.effort[state.name.index(joint)]


@pytest.fixture
def bench(open_stream, tmp_path):
    def make(controller, robot=None, **parameters):
        robots = {"arm": write_arm(tmp_path, only=controller) | (robot or {})}
        return Bench(open_stream(None, start_time=10, world={"file": "ground"}, robots=robots, **parameters))

    return make


def tolerance(name, **values):
    from control_msgs.msg import JointTolerance

    return [JointTolerance(name=name, **values)]


def test_a_trajectory_is_followed_with_feedback_and_succeeds_at_its_end(bench):
    arm, feedback = bench(ARM | {"constraints": {"shoulder": {"trajectory": 0.01, "goal": 0.005}}}), []
    end = {"positions": [-0.4, 0.5], "velocities": [0, 0], "accelerations": [0, 0]}
    goal = arm.controller.start(trajectory_goal((1.0, end), names=["wrist", "shoulder"]))
    goal.on_feedback = feedback.append
    outcome = arm.run(2, goal)
    assert (outcome.state, outcome.result["error_code"]) == ("succeeded", CODES.SUCCESSFUL)
    assert 11e9 <= arm.sim.time_ns <= 11.01e9 and len(feedback) == 20
    for each in feedback:
        time = each["header"]["stamp"]["nanosec"] / 1e9
        minimum_jerk = np.array([0.5, -0.4]) * (10 * time**3 - 15 * time**4 + 6 * time**5)
        assert each["desired"]["positions"] == pytest.approx(minimum_jerk, abs=1e-6)
        assert each["actual"]["positions"] == pytest.approx(minimum_jerk, abs=0.01)
        assert each["error"]["positions"] == pytest.approx(minimum_jerk - each["actual"]["positions"], abs=1e-6)
    assert by_topic(arm.sent)["/applied/joint_trajectory"][0][1].joint_names == ["shoulder", "wrist"]


def test_a_goal_starts_at_its_stamp_and_names_joints_without_the_prefix(bench):
    arm = bench(ARM, {"frame_prefix": "left/"})
    goal = arm.controller.start(trajectory_goal((0, [0, 0]), (0.4, [0.4, 0]), stamp=10.3))
    assert arm.run(0.5, goal) is None and arm.position("left/shoulder") == pytest.approx(0.2, abs=0.01)
    assert arm.run(0.21, goal).state == "succeeded"


def test_a_joint_at_its_stop_violates_the_path_or_the_goal(bench):
    arm = bench(ARM | {"constraints": {"goal_time": 0.3, "shoulder": {"trajectory": 0.2, "goal": 0.05}}})
    beyond = [(0, [0.9, 0]), (0.5, [1.4, 0])]

    def attempt(**fields):
        arm.sim.set_joint_state({"shoulder": 0.9})
        outcome, time = arm.finish(trajectory_goal(*beyond, **fields), 1.5)
        return outcome and (outcome.state, outcome.result["error_code"], pytest.approx(time, abs=0.025))

    arm.finish(trajectory_goal((0.5, [0.9, 0])))
    assert attempt() == ("aborted", CODES.PATH_TOLERANCE_VIOLATED, 0.3)
    assert attempt(path_tolerance=tolerance("shoulder", position=0.3)) == (
        "aborted",
        CODES.PATH_TOLERANCE_VIOLATED,
        0.4,
    )
    free = {"path_tolerance": tolerance("shoulder", position=-1.0)}
    assert attempt(**free) == ("aborted", CODES.GOAL_TOLERANCE_VIOLATED, 0.8)
    assert attempt(**free, goal_time_tolerance=duration(0.6)) == ("aborted", CODES.GOAL_TOLERANCE_VIOLATED, 1.1)
    assert attempt(**free, goal_tolerance=tolerance("shoulder", position=0.5)) == ("succeeded", CODES.SUCCESSFUL, 0.5)
    # One illegal tolerance voids all of the goal's.
    for illegal in (tolerance("elbow", position=1.0), tolerance("wrist", velocity=-2.0)):
        assert attempt(**free, goal_tolerance=illegal) == ("aborted", CODES.PATH_TOLERANCE_VIOLATED, 0.3)
    assert attempt(**free, goal_time_tolerance=duration(-1)) is None


@pytest.mark.parametrize(("interface", "waits"), [("position", False), ("velocity", True)])
def test_only_a_controller_that_commands_velocity_waits_for_rest(bench, interface, waits):
    arm = bench(ARM | {"command_interfaces": [interface]})
    outcome, time = arm.finish(trajectory_goal((0.3, [0.6, 0])))
    assert outcome.state == "succeeded" and (time > 0.32) == waits
    assert (abs(arm.sim.joint_state("shoulder")[0, 1]) <= 0.01) == waits


def test_a_cancel_holds_the_joints_or_brakes_them(bench):
    rates = {joint: {"max_deceleration_on_cancel": rate} for joint, rate in (("shoulder", 2.0), ("wrist", 4.0))}
    for constraints, further in (({}, [0, 0]), ({"decelerate_on_cancel": True, **rates}, [1 / 4, -1 / 2])):
        arm = bench(ARM | {"constraints": constraints})
        goal = arm.controller.start(trajectory_goal((1.0, [1.0, -2.0])))
        arm.run(0.4)
        arm.controller.cancel(goal)
        assert (goal.outcome.result().state, goal.outcome.result().result["error_code"]) == ("canceled", 0)
        arm.run(0.8)
        stopped = [arm.position("shoulder"), arm.position("wrist")]
        assert stopped == pytest.approx(np.array([0.4, -0.8]) + further, abs=0.01)
        with pytest.raises(ConfigError, match="has ended"):
            arm.controller.cancel(goal)


def test_a_new_goal_aborts_the_old_and_a_partial_one_holds_the_rest(bench):
    arm = bench(ARM | PARTIAL)
    first = arm.controller.start(trajectory_goal((1.0, [1.0, 1.0])))
    arm.run(0.3)
    assert arm.finish(trajectory_goal((0.5, [-0.2]), names=["wrist"]))[0].state == "succeeded"
    assert (first.outcome.result().state, first.outcome.result().result["error_code"]) == (
        "aborted",
        CODES.INVALID_GOAL,
    )
    assert [arm.position("shoulder"), arm.position("wrist")] == pytest.approx([0.3, -0.2], abs=0.01)


def test_a_bad_goal_is_rejected_and_the_present_one_goes_on(bench):
    arm = bench(ARM)
    goal, there = arm.controller.start(trajectory_goal((0.3, [0.2, 0]))), (1, [0, 0])
    with_base = trajectory_goal(there)
    with_base.multi_dof_trajectory.points = [pytest.importorskip("trajectory_msgs.msg").MultiDOFJointTrajectoryPoint()]
    for text, request in {
        "Did you mean 'wrist'": trajectory_goal(there, names=["shoulder", "wirst"]),
        "leaves out wrist": trajectory_goal((1, [0]), names=["shoulder"]),
        "once": trajectory_goal(there, names=["wrist", "wrist"]),
        "no points": trajectory_goal(),
        "rise": trajectory_goal(there, there),
        "point 1 has 1 positions": trajectory_goal(there, (2, [0])),
        "not finite": trajectory_goal((1, [0, math.nan])),
        "ended at 6": trajectory_goal(there, stamp=5),
        "use_sim_time": trajectory_goal(there, stamp=1.8e9),
        "allow_nonzero_velocity": trajectory_goal((1, {"positions": [0, 0], "velocities": [0, 0.1]})),
        "allow_integration": trajectory_goal((1, {"velocities": [0, 0]})),
        "efforts": trajectory_goal((1, {"positions": [0, 0], "effort": [1, 1]})),
        "multi_dof": with_base,
    }.items():
        with pytest.raises(ConfigError, match=text):
            arm.controller.start(request)
    assert arm.run(0.4, goal).state == "succeeded" and arm.position("shoulder") == pytest.approx(0.2, abs=0.01)


def test_rates_alone_are_integrated(bench):
    arm = bench(ARM | {"allow_integration_in_goal_trajectories": True})
    arm.finish(trajectory_goal((0.4, {"velocities": [1, -2]}), (0.8, {"velocities": [0, 0]})))
    assert [arm.position("shoulder"), arm.position("wrist")] == pytest.approx([0.4, -0.8], abs=0.005)
    arm.run(0.2)
    arm.finish(trajectory_goal((0.4, {"accelerations": [0, 5]})))  # The speed reaches 1, and averages 0.5.
    arm.run(0.2)
    assert arm.position("wrist") == pytest.approx(-0.6, abs=0.005)


def test_a_continuous_joint_takes_the_short_way(bench):
    arm = bench(ARM | {"constraints": {"wrist": {"trajectory": 0.05, "goal": 0.01}}})
    assert arm.finish(trajectory_goal((0.5, [0, math.tau - 0.3])))[0].state == "succeeded"
    assert arm.position("wrist") == pytest.approx(-0.3, abs=0.01)


@pytest.mark.parametrize(("from_desired", "first"), [(False, 0.9), (True, 0.2)])
def test_a_trajectory_starts_from_the_measured_or_the_desired_state(bench, from_desired, first):
    arm = bench(ARM | {"interpolate_from_desired_state": from_desired})
    arm.finish(trajectory_goal((0.2, [0.2, 0])))
    arm.sim.set_joint_state({"shoulder": 0.9})
    arm.finish(trajectory_goal((0.2, [0, 0])))
    assert by_topic(arm.sent)["/applied/joint_trajectory"][-1][1].points[0].positions[0] == pytest.approx(first)


def test_a_mimic_joint_may_be_listed(bench):
    names = ["finger", "other_finger"]
    arm = bench(ARM | {"joints": names, "constraints": {"other_finger": {"goal": 0.002}}})
    assert arm.finish(trajectory_goal((0.5, [0.05, 0.05]), names=names))[0].state == "succeeded"


def test_a_joint_against_its_stop_is_reported_within_its_limits_as_moveit_demands(bench):
    arm = bench(ARM)

    def reported():
        state = by_topic(arm.sent[-30:])["/joint_states"][-1][1]
        return dict(zip(state.name, state.position, strict=True))

    arm.sim.command(effort={"shoulder": 5.0, "finger": -5.0})
    arm.run(1.5)
    assert arm.position("shoulder") > 1 and arm.position("finger") < 0 and arm.position("other_finger") < 0
    assert [reported()[joint] for joint in ("shoulder", "finger", "other_finger")] == [1, 0, 0]
    arm.sim.world.model.jnt_range[arm.sim.world.names.joint("shoulder"), 1] = 1.1
    arm.sim.refresh()
    arm.run(0.5)
    assert reported()["shoulder"] == pytest.approx(1.1, abs=0.01)  # More than a stop's give is not hidden.


def test_a_goal_is_aborted_when_another_command_takes_a_joint(bench):
    arm = bench(ARM)
    goal = arm.controller.start(trajectory_goal((1.0, [1.0, 1.0])))
    arm.run(0.3)
    arm.stream.commands[0].joints(messages.build("sensor_msgs/msg/JointState", name=["wrist"], position=[-0.5]))
    outcome = arm.run(0.02, goal)
    assert outcome.state == "aborted" and "took wrist" in outcome.result["error_string"]
    arm.run(0.5)
    assert [arm.position("shoulder"), arm.position("wrist")] == pytest.approx([0.3, -0.5], abs=0.015)


@pytest.mark.parametrize(("controller", "joint"), [(ARM, "shoulder"), (HAND, "finger")])
def test_a_reset_or_a_rewind_aborts_the_goal_and_the_next_one_repeats(bench, controller, joint):
    arm, ends = bench(controller), []
    request = trajectory_goal((0.5, [0.5, 0])) if controller is ARM else gripper_goal(0.08)
    for reset in (arm.sim.reset, arm.stream.rewind, arm.stream.rewind):
        goal = arm.controller.start(request)
        arm.run(0.2)
        reset()
        arm.set.update()
        assert goal.outcome.result(0)[::2] == ("aborted", "the simulation was reset")
        arm.run(0.1)
        assert abs(arm.position(joint)) < 1e-3
        outcome, time = arm.finish(request)
        ends.append((outcome, time, arm.position(joint)))
        arm.sim.reset()
        arm.set.update()
    assert ends[0][0].state == "succeeded" and ends[1] == ends[2]


def test_a_gripper_reaches_its_goal_and_may_be_canceled_or_replaced(bench):
    hand, feedback = bench(HAND), []
    outcome, time = hand.finish(gripper_goal(0.06))
    assert (outcome.state, outcome.result["reached_goal"], outcome.result["stalled"]) == ("succeeded", True, False)
    assert outcome.result["position"] == pytest.approx(0.06, abs=0.001) and 0.3 <= time < 0.45
    first = hand.controller.start(gripper_goal(0.1))
    second = hand.controller.start(gripper_goal(0.0))
    second.on_feedback = feedback.append
    with pytest.raises(ConfigError, match="not finite"):
        hand.controller.start(gripper_goal(math.nan))
    hand.run(0.15)
    held = hand.position("finger")
    hand.controller.cancel(second)
    hand.run(0.3)
    assert (first.outcome.result(0).state, second.outcome.result(0).state) == ("canceled", "canceled")
    assert 0.02 < held < 0.05 and hand.position("finger") == pytest.approx(held, abs=0.001)
    assert len(feedback) == 3 and feedback[0]["position"] > feedback[2]["position"] > held


@pytest.mark.parametrize(
    ("settings", "state", "force"),
    [
        ({}, "aborted", 20),  # The real position controller takes no notice of max_effort.
        ({"allow_stalling": True}, "succeeded", 20),
        ({"type": "effort_controllers/GripperActionController"}, "aborted", 5),
    ],
)
def test_a_gripper_stalls_on_a_block_and_keeps_its_grip(bench, settings, state, force):
    hand = bench(HAND | {"stall_timeout": 0.4} | settings, objects=BLOCK)
    outcome, time = hand.finish(gripper_goal(0.1, max_effort=5.0))
    assert (outcome.state, outcome.result["reached_goal"], outcome.result["stalled"]) == (state, False, True)
    assert outcome.result["position"] == pytest.approx(0.03, abs=0.002) and 0.15 + 0.4 < time < 0.9
    hand.run(0.1)
    assert [outcome.result["effort"], hand.effort("finger")] == pytest.approx([force, force], rel=0.03)
    hand.sim.command(position={"finger": 0.09})
    hand.run(0.3)
    assert hand.effort("finger") == pytest.approx(20, rel=0.03)


def test_a_trajectory_and_a_gentle_grip_go_on_when_an_entity_comes_or_goes(bench):
    ball = {"shape": "sphere", "radius": 0.1, "xyz": [3, 0, 1]}
    arm = bench(ARM, objects={"ball": ball})
    goal = arm.controller.start(trajectory_goal((0.6, [0.3, -0.6])))
    for change in (lambda: arm.sim.delete("ball"), lambda: arm.sim.spawn("other", ball)):
        assert arm.run(0.2, goal) is None
        change()
    assert arm.run(0.21, goal).state == "succeeded" and arm.position("wrist") == pytest.approx(-0.6, abs=0.01)

    hand = bench(HAND | {"type": "effort_controllers/GripperActionController", "stall_timeout": 0.1}, objects=BLOCK)
    hand.finish(gripper_goal(0.1, max_effort=5.0))
    hand.sim.spawn("ball", ball)
    hand.set.update()
    hand.sim.step()
    assert np.abs(hand.sim.world.drive_efforts()).max() == pytest.approx(5.0, rel=0.03)


def test_a_parallel_gripper_keeps_the_limits_for_which_it_has_interfaces(bench):
    interfaces = {"max_effort_interface": "finger/force", "max_velocity_interface": "finger/speed"}
    hand = bench(PARALLEL_HAND | interfaces | {"stall_timeout": 0.2}, objects=BLOCK)
    with pytest.raises(ConfigError, match="2 positions"):
        hand.controller.start(parallel_goal(position=[0.0, 0.0]))
    outcome, time = hand.finish(parallel_goal(position=[0.02], velocity=[0.04]))
    assert outcome.result["reached_goal"] and time == pytest.approx(0.019 / 0.04, abs=0.05)
    for command, force in (({}, 10), ({"effort": [3.0]}, 3)):
        outcome, _ = hand.finish(parallel_goal(position=[0.1], **command))
        assert outcome.result["stalled"] and outcome.result["state"]["effort"] == pytest.approx([force], rel=0.03)


def test_a_controller_that_cannot_work_is_named_and_the_others_are_served(open_stream, tmp_path, caplog):
    controllers = {
        "typo": ARM | {"joints": ["sholder"]},
        "no_joints": {"type": ARM["type"]},
        "bad_value": ARM | {"constraints": {"wrist": {"goal": "tight"}}},
        "bad-name": ARM,
        "follower": HAND | {"joint": "other_finger"},
        "scaled": ARM | {"type": "ur_controllers/ScaledJointTrajectoryController", "interpolation_method": "none"},
        "forward": {"type": "position_controllers/JointGroupPositionController"},
    }
    made = Bench(open_stream(None, world={"file": "ground"}, robots={"arm": write_arm(tmp_path, **controllers)})).set
    assert ([each.name for each in made.controllers], made.of_other_types) == (["scaled"], ["forward"])
    for text in ("mean 'shoulder'", "joints: this value", "constraints.wrist.goal", "forbids", "joint 'other_finger'"):
        assert text in caplog.text
    assert "scaled: interpolation_method is not supported" in caplog.text


def test_the_controllers_of_topic_based_hardware_are_left_to_ros2_control(open_stream, tmp_path):
    robots = {"arm": write_arm(tmp_path, TOPIC_BASED, arm=ARM, hand=HAND)}
    assert Bench(open_stream(None, world={"file": "ground"}, robots=robots)).set.controllers == []
