import pytest

from sensor_sim import messages

MS = 1_000_000
POINT = "geometry_msgs/msg/PointStamped"


@pytest.fixture
def make_queue(rclpy):
    from sensor_sim.ros.delay_relay import DelayQueue, RelayOptions

    return lambda **options: DelayQueue(RelayOptions(**options))


def test_jitter_stays_in_its_range_and_keeps_the_order(make_queue):
    queue = make_queue(delay=0.05, jitter=0.03, seed=3)
    for index in range(200):
        queue.add(index * 10 * MS, index)
    released = [(now, index) for now in range(2200) for index in queue.release(now * MS)]
    assert [index for _, index in released] == list(range(200))
    delays = [now - 10 * index for now, index in released]
    assert 50 <= min(delays) < 55 and 77 < max(delays) <= 80


def test_a_full_queue_refuses_more(make_queue):
    queue = make_queue(delay=1.0, queue_size=3)
    assert [queue.add(index, index) for index in range(5)] == [True, True, True, False, False]
    assert queue.release(2000 * MS) == [0, 1, 2]


def test_a_jump_back_drops_the_old_timeline_in_whatever_order_it_is_seen(make_queue):
    queue = make_queue(delay=0.1)
    queue.release(900 * MS)
    queue.add(900 * MS, "waiting at the jump")
    queue.release(0)
    queue.add(910 * MS, "sent before the jump, received after")
    queue.add(10 * MS, "new")
    assert queue.release(110 * MS) == ["new"]
    assert queue.release(2000 * MS) == []
    queue.add(2000 * MS, "waiting at the second jump")
    queue.add(0, "ahead of its clock message")
    queue.release(0)
    assert queue.release(3000 * MS) == ["ahead of its clock message"]


def relayed(make_queue, start_time=None, **fault):
    """The time [ms], stamp [ms] and value of each message, when one is sent every 10 ms from 1 s on."""
    queue, found = (
        make_queue(delay=0.004, start_time=start_time, faults={"bad": {"start": 0.02, "end": 0.05} | fault}),
        [],
    )
    for now in range(1000, 1070):
        if now % 10 == 0:
            point = messages.build(POINT, header=messages.header(now * MS, "map"), point=messages.point((now, 0, 0)))
            queue.add(now * MS, messages.serialize(point))
        for point in (messages.deserialize(data, POINT) for data in queue.release(now * MS)):
            found.append((now - 1000, point.header.stamp.nanosec // MS, point.point.x - 1000))
    return [list(column) for column in zip(*found, strict=True)]


def test_the_faults_that_need_no_knowledge_of_the_message(make_queue):
    every = [0, 10, 20, 30, 40, 50, 60]
    assert relayed(make_queue, type="outage")[1] == [0, 10, 50, 60]
    assert relayed(make_queue, type="outage", start_time=0.99)[1] == [0, 40, 50, 60]
    assert relayed(make_queue, type="freeze")[1:] == [every, [0, 10, 10, 10, 10, 50, 60]]
    assert relayed(make_queue, type="stall") == [[4, 14, 50, 50, 50, 54, 64], every, every]
    assert relayed(make_queue, type="duplicate")[1] == [0, 10, 20, 20, 30, 30, 40, 40, 50, 60]
    assert relayed(make_queue, type="duplicate", probability=0)[1] == every
    assert relayed(make_queue, type="reorder")[:2] == [[4, 14, 34, 34, 54, 54, 64], [0, 10, 30, 20, 50, 40, 60]]
    with pytest.raises(ValueError, match="bad is a spike, which needs a sensor"):
        relayed(make_queue, type="spike")


def test_the_node_republishes_the_same_bytes_on_the_simulated_clock(peer):
    from geometry_msgs.msg import PointStamped
    from rosgraph_msgs.msg import Clock

    remaps = ["-r", "input:=/point", "-r", "output:=/late", "-p", "delay:=2", "-p", "use_sim_time:=true"]
    remaps += ["-p", "faults.echo.type:=duplicate", "-p", "faults.gap.type:=outage", "-p", "faults.gap.sensor:=imu"]
    relay = peer.start("sensor_sim.ros.delay_relay", "--ros-args", *remaps, "-p", "robot_radius:=0.2")
    received = peer.collect_raw("/late", POINT)
    points, clock = peer.publisher("/point", PointStamped), peer.publisher("/clock", Clock)
    peer.wait_until(lambda: peer.node.count_publishers("/late"))
    peer.listen(0.3)

    def set_clock(time_ms):
        clock.publish(messages.serialize(messages.build("rosgraph_msgs/msg/Clock", clock=messages.time(time_ms * MS))))

    sent = messages.serialize(messages.build(POINT, header=messages.header(10_500 * MS, "map")))
    points.publish(sent)
    set_clock(12_499)
    peer.listen(0.3)
    assert received == []
    set_clock(12_500)
    peer.wait_until(lambda: len(received) > 1)
    assert [data for data, _ in received] == [sent, sent] and "faults.gap: ignored" in peer.output
    assert peer.stop(relay) == 0 and "another node: 'robot_radius'" in peer.output


def test_a_misspelt_parameter_is_named(peer):
    assert peer.start("sensor_sim.ros.delay_relay", "--ros-args", "-p", "dealy:=0.1").wait() == 2
    assert "Did you mean 'delay'?" in peer.output and "Traceback" not in peer.output
    assert peer.start("sensor_sim.ros.delay_relay", "--ros-args", "--", "delay:=0.1").wait() == 2
    assert "'delay:=0.1' is no argument" in peer.output
