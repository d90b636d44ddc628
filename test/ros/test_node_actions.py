"""The controllers' actions, from a second process, as MoveIt calls them."""

import json
from pathlib import Path

import pytest
from arm_kit import (
    ARM,
    BLOCK,
    HAND,
    PARALLEL_HAND,
    TOPIC_BASED,
    gripper_goal,
    parallel_goal,
    trajectory_goal,
    write_arm,
)
from stream_kit import MS, ns, write_parameters

action = pytest.importorskip("control_msgs.action", reason="ROS is not installed")
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
FOLLOW = "follow_joint_trajectory"


class Client:
    def __init__(self, peer, name, action_type):
        from rclpy.action import ActionClient

        self.peer, self.client, self.feedback = peer, ActionClient(peer.node, action_type, name), []
        peer.wait_until(self.client.server_is_ready)

    def wait(self, future):
        self.peer.wait_until(future.done)
        return future.result()

    def send(self, goal):
        self.handle = self.wait(self.client.send_goal_async(goal, lambda each: self.feedback.append(each.feedback)))
        return self.handle.get_result_async() if self.handle.accepted else None


def test_the_types_are_those_of_jazzy():
    """The hashes are those of control_msgs 5.8.0. They cover every message within an action."""
    ours = Path(__file__).parents[2] / "compat/control_msgs/package.xml"
    prefixes = [each for each in Path(action.__file__).parents if (each / "share/control_msgs").is_dir()]
    if not prefixes or (prefixes[0] / "share/control_msgs/package.xml").read_text() != ours.read_text():
        pytest.skip("control_msgs is ROS's own")
    for name, expected in {
        "FollowJointTrajectory": "738ebcb7a2d7cfa42f9f1001cc99ce3a4383d1cfe508015d9be8485e4b1c66f6",
        "GripperCommand": "e17c0e644eccf14bea84a0a93e0977182872c2eb7873ca6694900059b46dbc84",
        "ParallelGripperCommand": "adfd3c1ebe8abc38ebcc0e454b6423d291d4010dd5697d14eca5b9be4726ae18",
    }.items():
        hashes = json.loads((prefixes[0] / f"share/control_msgs/action/{name}.json").read_text())["type_hashes"]
        assert {"type_name": f"control_msgs/action/{name}", "hash_string": f"RIHS01_{expected}"} in hashes


def test_goals_run_on_the_simulated_clock_until_ros2_control_takes_their_names(peer, tmp_path):
    from rclpy.node import Node
    from trajectory_msgs.msg import JointTrajectory

    from sensor_sim.srv import Reset

    hand = HAND | {"stall_timeout": 0.2}
    robots = {
        "arm": write_arm(tmp_path, arm=ARM, hand=hand, jaws=PARALLEL_HAND) | {"namespace": "left"},
    }
    (tmp_path / "real").mkdir()
    write_arm(tmp_path / "real", TOPIC_BASED, arm=ARM)
    robots["real"] = {"file": "real/arm.urdf", "controllers": "real/controllers.yaml", "xyz": [0, 2, 0]}
    settings = {"start_time": 10, "start_paused": True, "real_time_factor": 0, "world": {"file": "ground"}}
    file = write_parameters(tmp_path, robots=robots, objects=BLOCK, **settings)
    program = peer.start("sensor_sim.cli", "run", file, "--ros-args", "-r", "__ns:=/cell")
    peer.namespace = "/cell"
    arm = Client(peer, f"/cell/left/arm/{FOLLOW}", action.FollowJointTrajectory)
    hand = Client(peer, "/cell/left/hand/gripper_cmd", action.GripperCommand)
    jaws = Client(peer, "/cell/left/jaws/gripper_cmd", action.ParallelGripperCommand)
    peer.wait_for_node([f"/cell/left/arm/{FOLLOW}/_action/feedback"])
    assert not peer.node.count_publishers(f"/cell/real/arm/{FOLLOW}/_action/status")

    def outcome(future):
        ended = arm.wait(future)
        return ended.status, ended.result.error_code

    # A goal stands while the clock does, and takes just the steps that its trajectory lasts.
    assert arm.send(trajectory_goal((0.2, [0.1]), names=["elbow"])) is None
    result = arm.send(trajectory_goal((0.2, [0.0, 0.4])))
    peer.step(95)
    peer.wait_until(lambda: len(arm.feedback) == 4)
    assert not result.done()
    last = arm.feedback[-1]
    assert last.desired.positions[1] == pytest.approx(2 * (ns(last.header.stamp) - 10_000 * MS) / 1e9)
    peer.step(10)
    assert outcome(result) == (SUCCEEDED, 0)

    slow = trajectory_goal((1000.0, [0.0, 1.0]))
    replaced, canceled = arm.send(slow), arm.send(slow)
    assert arm.wait(arm.handle.cancel_goal_async()).goals_canceling
    assert (outcome(replaced), outcome(canceled)) == ((ABORTED, -1), (CANCELED, 0))
    replaced = arm.send(slow)
    peer.publisher("/cell/left/arm/joint_trajectory", JointTrajectory).publish(slow.trajectory)
    assert outcome(replaced) == (ABORTED, -1)
    rewound = arm.send(slow)
    peer.call("/cell/sensor_sim/reset", Reset, rewind=True)
    assert outcome(rewound) == (ABORTED, -1)

    replaced, stalled = hand.send(gripper_goal(0.01)), hand.send(gripper_goal(0.1))
    peer.step(400)
    assert (hand.wait(replaced).status, hand.wait(stalled).status) == (CANCELED, ABORTED)
    assert stalled.result().result.stalled and stalled.result().result.position == pytest.approx(0.03, abs=0.002)
    opened = jaws.send(parallel_goal(position=[0.01]))
    peer.step(200)
    assert jaws.wait(opened).status == SUCCEEDED
    assert list(opened.result().result.state.position) == pytest.approx([0.01], abs=0.001)

    given_up, cut_short = arm.send(slow), hand.send(gripper_goal(0.0))
    real_controller = Node("arm", namespace="/cell/left")
    assert outcome(given_up) == (ABORTED, -1)
    peer.wait_until(lambda: not arm.client.server_is_ready())
    real_controller.destroy_node()
    assert peer.stop(program) == 0 and hand.wait(cut_short).status == ABORTED
    for text in ("unknown joint 'elbow'", "ros2_control runs /cell/left/arm", "--switch-timeout", "finger stalled"):
        assert text in peer.output
    assert "not serving arm: their joints have topic-based hardware" in peer.output
    assert "-r real/joint_states:=/robot_joint_states" in peer.output and "Traceback" not in peer.output


def test_a_robots_actions_come_and_go_with_it(peer, tmp_path):
    from sensor_sim.srv import Delete, SpawnRobot

    robot = write_arm(tmp_path, arm=ARM, hand=HAND)
    file = write_parameters(tmp_path, robots={"one": robot}, world={"file": "ground"}, start_paused=True)
    program = peer.start("sensor_sim.cli", "run", file)
    first = Client(peer, f"/arm/{FOLLOW}", action.FollowJointTrajectory)
    lasting = first.send(trajectory_goal((0.1, [0.0, 0.2])))
    peer.step(10)
    options = json.dumps(robot | {"xyz": [0, 2, 0]})
    assert peer.call("/sensor_sim/spawn_robot", SpawnRobot, name="two", options=options).success
    arm = Client(peer, f"/two/arm/{FOLLOW}", action.FollowJointTrajectory)
    hand = Client(peer, "/two/hand/gripper_cmd", action.GripperCommand)
    cut_short = [arm.send(trajectory_goal((9.0, [0.0, 1.0]))), hand.send(gripper_goal(0.1))]
    peer.step(10)
    assert peer.call("/sensor_sim/delete", Delete, name="two").success
    assert [arm.wait(each).status for each in cut_short] == [ABORTED, ABORTED]
    assert cut_short[0].result().result.error_string == "the robot was deleted"
    peer.wait_until(lambda: not arm.client.server_is_ready() and not hand.client.server_is_ready())
    assert not lasting.done()
    peer.step(40)
    assert first.wait(lasting).status == SUCCEEDED
    assert peer.stop(program) == 0 and "Traceback" not in peer.output
