"""The example consumer, in a process of its own, reads each layout over DDS."""

from pathlib import Path

import pytest

ROOM = '<mujoco><worldbody><geom type="box" size="4 3 2"/></worldbody></mujoco>'
# The far end wall is out of range. The nearest wall is on the left, where the last of the four columns points.
LIDAR = {"type": "lidar", "rings": 1, "columns": 4, "max_range": 4.2}
LEFT_WALL_AT = {"velodyne": 2.0, "ouster": 2.25, "livox": 2.5}


def test_the_example_consumer_finds_the_nearest_point_of_each_layout(peer, simulate, monkeypatch):
    pytest.importorskip("sensor_msgs_py", reason="it comes only with a full ROS install")
    from sensor_msgs.msg import PointCloud2

    sensors = {name: LIDAR | {"layout": name, "xyz": [0.5, 3 - gap, 0]} for name, gap in LEFT_WALL_AT.items()}
    sensors["livox"]["no_echo"] = "zero"
    sim = simulate(ROOM, sensors, start_time=100)
    monkeypatch.chdir(Path(__file__).parents[2] / "examples")
    consumer = peer.start("cloud_consumer")
    publisher = peer.publisher("/points", PointCloud2)
    for sample in sim.step(50):
        ((_, payload),) = sim.sensors[sample.sensor].encode(sample, ["points"])
        expected = f"3 points; the nearest at {LEFT_WALL_AT[sample.sensor]:.2f} m, +75 ms"
        peer.wait_until(lambda payload=payload, line=expected: publisher.publish(payload) or line in peer.output)
    assert peer.output.count("+75 ms") >= 3
    assert peer.stop(consumer) == 0
