"""A robot's topics under the names that its ros_gz_bridge file gives them."""

import pytest
import yaml
from stream_kit import ROVER

from sensor_sim import ConfigError, Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.config.schema import config_from_parameters
from sensor_sim.stream import Stream

SCAN, IMU, IMAGE, INFO = (f"sensor_msgs/msg/{name}" for name in ("LaserScan", "Imu", "Image", "CameraInfo"))
ODOMETRY, TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/Twist"


def entry(gazebo_name, ros_name, ros_type, **more):
    names = {"gz_topic_name": gazebo_name, "ros_topic_name": ros_name}
    return names | {"ros_type_name": ros_type, "gz_type_name": "gz.msgs.Any", **more}


@pytest.fixture
def bridged(tmp_path):
    """The settings of rovers with these entries. Without `has_topics`, their tags name no topic."""

    def make(entries, names=("rover",), has_topics=True, sensors=None, **keys):
        (tmp_path / "bridge.yaml").write_text(yaml.safe_dump(entries))
        robot = ROVER | {"bridge": "bridge.yaml", **keys}
        if not has_topics:
            urdf = config_from_parameters({"robots": {"rover": ROVER}}, SHARE_DIRECTORY).plan_robots()[0].description
            (tmp_path / "rover.urdf").write_text(urdf.replace("<topic>", "<!--").replace("</topic>", "-->"))
            robot["file"] = "rover.urdf"
        robots = {name: robot | {"xyz": [0, index, 0.06]} for index, name in enumerate(names)}
        return config_from_parameters({"robots": robots, "sensors": sensors}, tmp_path)

    return make


def command_topics(config):
    return [plan.drive.topic for plan in config.plan_robots()]


def test_topics_get_their_ros_names_and_the_configuration_repeats_them(bridged, caplog):
    config = bridged(
        [
            {"topic_name": "/clock", "ros_type_name": "rosgraph_msgs/msg/Clock", "direction": "GZ_TO_ROS"},
            {"ros_topic_name": "tf", "ros_type_name": "tf2_msgs/msg/TFMessage", "lazy": True},
            entry("/world/w/model/rover/joint_state", "joint_states", "sensor_msgs/msg/JointState"),
            entry("/scan", "front/scan", SCAN),
            entry("odom", "/wheel/odometry", ODOMETRY),
            entry("/camera/depth_image", "depth", IMAGE),
            entry("/imu", "camera/image", IMU),  # This takes the name that the colour image has in Gazebo.
            entry("/cmd_vel", "base/cmd_vel", f"{TWIST}Stamped", direction="ROS_TO_GZ"),
        ]
    )
    expected = {"/front/scan": SCAN, "/wheel/odometry": ODOMETRY, "/depth": IMAGE, "/camera/image": IMU}
    expected |= {"/camera/color/image_raw": IMAGE, "/camera/camera_info": INFO}
    for each in (config, config_from_parameters(config.parameters())):
        with Simulation(each) as simulation:
            types = {topic.name: topic.type for topic in Stream(simulation).topics}
            assert simulation.world.robots["rover"].drive.topic == "base/cmd_vel"
        assert expected.items() <= types.items() and not {"/scan", "/odom", "/imu"} & types.keys()
    assert caplog.messages == []


def test_gazebos_default_names_tell_the_robots_of_a_fleet_apart(bridged, caplog):
    def entries(model):
        sensor = f"/world/depot/model/{model}/link/base_link/sensor"
        return [
            entry(f"{sensor}/laser/scan", f"/{model}/{model}_scan", SCAN),
            entry(f"{sensor}/camera/image", f"/{model}/rgb", IMAGE),
            entry(f"{sensor}/camera/camera_info", f"/{model}/info", INFO),
            entry(f"/model/{model}/odometry", f"/{model}/{model}_odom", ODOMETRY),
            entry(f"/model/{model}/cmd_vel", f"/{model}/{model}_go", TWIST),
        ]

    config = bridged(entries("a") + entries("b"), names="ab", has_topics=False)
    assert command_topics(config) == ["a_go", "b_go"] and caplog.messages == []
    assert (config.sensors["b_laser"].topics["scan"], config.sensors["a_odom"].topics["odom"]) == ("b_scan", "a_odom")
    camera = config.sensors["b_camera"].topics
    assert (camera["color/image_raw"], camera["color/camera_info"]) == ("rgb", "info")
    assert command_topics(bridged(entries("other"), has_topics=False)) == ["other/other_go"]
    with pytest.raises(ConfigError, match="/model/a/cmd_vel and /model/b/cmd_vel fit equally well"):
        bridged(entries("a") + entries("b"), has_topics=False)


def test_the_parameter_file_comes_first(bridged):
    entries = [entry("scan", "bridged", SCAN), entry("cmd_vel", "go", TWIST)]
    config = bridged(entries, sensors={"laser": {"topics": {"scan": "mine"}}}, drive={"topic": "cmd_vel"})
    assert (config.sensors["laser"].topics["scan"], command_topics(config)) == ("mine", ["cmd_vel"])


@pytest.mark.parametrize(
    ("unserved", "text"),
    [
        (entry("sonar", "range", SCAN), "no sensor_msgs/msg/LaserScan on 'range': nothing here stands for /sonar"),
        (entry("bumper", "hit", "ros_gz_interfaces/msg/Contacts"), "on 'hit': it carries "),
        (entry("cmd_vel", "go", TWIST, direction="GZ_TO_ROS"), "no geometry_msgs/msg/Twist on 'go'"),
        (entry("joints", "joints", "sensor_msgs/msg/JointState"), "always 'joint_states'"),
        (entry("scan", "scan", SCAN, frame_id="eye"), "frame_id of 'scan' has no effect"),
        ({"service_name": "/world/w/control"}, "service '/world/w/control' is not served"),
    ],
)
def test_what_is_asked_for_in_vain_is_named(bridged, caplog, unserved, text):
    bridged([unserved])
    (message,) = caplog.messages
    assert text in message and "bridge.yaml" in message


@pytest.mark.parametrize(
    ("entries", "text"),
    [
        ({"/**": {}}, "must be a list"),
        (["scan"], "entry 1: 'scan' has no keys"),
        ([entry("a", "b", SCAN), entry("a", "b", SCAN, topic_name="c")], "entry 2: give either topic_name"),
        ([{"topic_name": "scan"}], "give its ros_type_name"),
        ([entry("a", "b", SCAN, direction="gz_to_ros")], "Did you mean 'GZ_TO_ROS'"),
        ([entry("cmd_vel", "go fast", TWIST)], "go fast"),
    ],
)
def test_refusals(bridged, entries, text):
    with pytest.raises(ConfigError, match=rf"robots\.rover\.bridge .*{text}"):
        bridged(entries)
