"""A robot that names no file is taken from `robot_description`, as robot_state_publisher sends it."""

import pytest
from stream_kit import write_parameters

from sensor_sim import ConfigError, Simulation
from sensor_sim.base.yaml_text import parse_yaml

STRING = "std_msgs/msg/String"
ROBOTS = {"a": {"xyz": [1, 0, 0]}, "b": {"xyz": [2, 0, 0], "namespace": "fleet/b"}}


def post(link):
    return f'<robot name="post"><link name="{link}"/></robot>'


def test_the_node_waits_for_each_robots_urdf_and_its_configuration_repeats_the_run(peer, tmp_path):
    from std_msgs.msg import String

    from sensor_sim.ros.publishers import qos_profile
    from sensor_sim.stream.topics import LATCHED

    early, late = (
        peer.node.create_publisher(String, f"/lab/{namespace}/robot_description", qos_profile(LATCHED))
        for namespace in ("a", "fleet/b")
    )
    early.publish(String(data=post("foot")))
    config = peer.collect("/lab/sensor_sim/config", STRING, durability="transient_local")
    file = write_parameters(tmp_path, robots=ROBOTS)
    peer.start("sensor_sim.cli", "run", file, "--ros-args", "-r", "__ns:=/lab")
    peer.wait_until(lambda: "/lab/fleet/b/robot_description, since robots.b has no file" in peer.output)
    late.publish(String(data=post("stand")))
    peer.wait_until(lambda: config)
    with Simulation.from_parameters(parse_yaml(config[0].data)["/**"]["ros__parameters"]) as again:
        assert [again.link_state(link)[0, 0] for link in ("a/foot", "b/stand")] == [1, 2]


@pytest.mark.parametrize(
    ("robot", "text"),
    [
        ({}, r"robots\.a: give one of file, .* Only the node can wait for /robot_description"),
        ({"description": "<robot"}, r"robots\.a: "),
        ({"description": post("foot"), "file": "package://sensor_sim/config/models/rover.urdf.xacro"}, "only one"),
    ],
)
def test_refusals(robot, text):
    with pytest.raises(ConfigError, match=text):
        Simulation.from_parameters({"robots": {"a": robot}})
