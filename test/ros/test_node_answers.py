"""The node answers and logs, however long or slow the work in hand is."""

import re

from stream_kit import MS, ROVER, ns, write_parameters


def test_a_node_that_is_busy_or_slow_answers_and_says_what_is_wrong(peer, tmp_path):
    """One node serves all of these, since starting it is what costs."""
    sensors = {"compass": {"type": "imu", "link": "base_link"}}
    robots = {"rover": ROVER | {"gazebo_sensors": False}}
    file = write_parameters(tmp_path, "<mujoco/>", seed=41, start_paused=True, robots=robots, sensors=sensors)
    node = peer.start("sensor_sim.cli", file, function="node_main")
    ticks = peer.collect("/clock", "rosgraph_msgs/msg/Clock")
    peer.wait_for_node(["/clock"])
    assert re.search(rf"running {re.escape(str(file))} with seed 41; sensors: .*compass\n", peer.output)
    pause_ends_a_huge_step(peer, ticks)
    calls_are_answered_at_a_tiny_factor(peer, ticks)
    a_second_clock_is_warned_of(peer)
    every_refusal_is_logged_or_counted(peer, node)


def set_factor(peer, factor):
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter

    parameters = [Parameter("real_time_factor", value=factor).to_parameter_msg()]
    assert peer.call("/sensor_sim/set_parameters", SetParameters, parameters=parameters).results[0].successful


def pause_ends_a_huge_step(peer, ticks):
    from sensor_sim.srv import Step

    for factor in (1.0, 1e-9):
        set_factor(peer, factor)
        before = ns(peer.call("/sensor_sim/step", Step, steps=0).time)
        call = peer.send("/sensor_sim/step", Step, steps=2**32 - 1)
        peer.listen(0.3)
        # The two services have no order between them, so the first pause may come before the step.
        peer.wait_until(lambda call=call: peer.trigger("pause") or call.done())
        reply = call.result()
        done = int(re.search(r"stopped the stepping after (\d+) of 4294967295", reply.message)[1])
        assert not reply.success and ns(reply.time) == before + done * 2 * MS
        peer.wait_until(lambda reply=reply: ticks[-1].clock == reply.time)


def calls_are_answered_at_a_tiny_factor(peer, ticks):
    from sensor_sim.srv import Step

    before = ns(ticks[-1].clock)
    peer.trigger("resume")
    for _ in range(10):
        assert "pause it" in peer.call("/sensor_sim/step", Step).message
    peer.trigger("pause")
    set_factor(peer, 0.0)
    assert ns(peer.call("/sensor_sim/step", Step, steps=5).time) - before in (10 * MS, 12 * MS)  # no call hurried it
    times = [ns(tick.clock) for tick in ticks]
    assert times == sorted(times)


def a_second_clock_is_warned_of(peer):
    from rosgraph_msgs.msg import Clock

    assert "publishers" not in peer.output
    peer.node.create_publisher(Clock, "/clock", 1)
    peer.wait_until(lambda: "/clock has 2 publishers (/peer, /sensor_sim)" in peer.output)


def every_refusal_is_logged_or_counted(peer, node):
    from sensor_msgs.msg import JointState

    from sensor_sim.srv import SetPose

    commands = peer.publisher("/joint_commands", JointState)
    for name in ("first", "second"):
        commands.publish(JointState(name=[name], position=[0.0]))
    peer.wait_until(lambda: all(re.search(f"refused: .*'{name}'", peer.output) for name in ("first", "second")))
    for _ in range(20):
        assert not peer.call("/sensor_sim/set_pose", SetPose, body="nowhere").success
    assert peer.stop(node) == 0 and peer.output.count("/clock has") == 1
    counts = re.findall(r"refused(?: (\d+) more)?: .*'nowhere'", peer.output)
    assert sum(int(count or 1) for count in counts) == 20
