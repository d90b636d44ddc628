import math

import numpy as np
import pytest
from robot_kit import ROVER, inertial, joint, link, write_urdf

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.config import config_from_parameters

OPTICAL = '<origin xyz="0.1 0 0" rpy="-1.57 0 -1.57"/>'
SMALL = "<horizontal_fov>1.2</horizontal_fov><image><width>32</width><height>24</height><format>B8G8R8</format></image>"
RAYS = """<ray><scan><horizontal><samples>90.0</samples><resolution>2</resolution>
    <min_angle>-3.1416</min_angle><max_angle>3.1416</max_angle></horizontal></scan>
    <range><min>0.2</min><max>8</max><resolution>0.01</resolution></range></ray>"""


def sensor(kind, inside="", reference="head", name="it"):
    return f'<gazebo reference="{reference}"><sensor name="{name}" type="{kind}">{inside}</sensor></gazebo>'


def plugin(kind, inside):
    return f'<plugin name="driver" filename="libgazebo_ros_{kind}.so">{inside}</plugin>'


@pytest.fixture
def load(tmp_path):
    def simulation(*tags, sensors=None, **robot):
        links = link("base"), link("head", inertial(2.0, "0.25 0 0")), link("eye")
        joints = (
            joint("neck", "base", "head", inside='<origin xyz="0 0 1"/>'),
            joint("j", "head", "eye", inside=OPTICAL),
        )
        robot["file"] = str(write_urdf(tmp_path / "robot.urdf", *links, *joints, *tags))
        return Simulation.from_parameters({"robots": {"robot": robot}, "sensors": sensors or {}})

    return simulation


def published(sim, steps=1):
    """The last message of each topic."""
    encoded = [each for sample in sim.step(steps) for each in sim.sensors[sample.sensor].encode(sample)]
    return {topic.name: messages.deserialize(data, topic.type) for topic, data in encoded}


def test_the_rover_publishes_what_its_tags_say_and_nothing_is_warned_of(caplog):
    robot = {"file": str(ROVER), "arguments": {"scan_rate": 20}}
    with Simulation.from_parameters({"world": {"file": "room"}, "robots": {"rover": robot}}) as sim:
        rates = {name: each.rate for name, each in sim.sensors.items()}
        assert rates == {"odom": 50, "bumper": 50, "laser": 20, "imu": 100, "camera": 15}
        frames = {topic: message.header.frame_id for topic, message in published(sim).items()}
        expected = {"scan": "laser", "scan/points": "laser", "imu": "imu_link", "odom": "odom", "bumper": "base_link"}
        expected |= {f"camera/{name}": "camera_optical" for name in ("image", "depth_image", "camera_info", "points")}
        assert frames.items() >= expected.items()
        scan = published(sim, 25)["scan"]
        assert (scan.angle_min, len(scan.ranges)) == (pytest.approx(-0.75 * math.pi), 271)
        assert scan.ranges[135] == pytest.approx(3.5, abs=0.04)  # the east wall
        assert config_from_parameters(sim.config.parameters()).parameters() == sim.config.parameters()
    assert not caplog.records


def test_several_robots_keep_their_topics_and_frames_apart():
    robots = {name: {"file": str(ROVER), "xyz": [x, 0, 0.06], "gazebo_sensors": "laser"} for x, name in enumerate("ab")}
    with Simulation.from_parameters({"robots": robots, "sensors": {"b_laser": {"noise": 0}}}) as sim:
        found = published(sim)
        assert found.keys() == {f"{robot}/{topic}" for robot in "ab" for topic in ("odom", "scan", "scan/points")}
        assert (found["b/odom"].header.frame_id, found["b/odom"].child_frame_id) == ("b/odom", "b/base_link")
        assert found["a/scan"].header.frame_id == "a/laser"
        assert found["a/scan"].ranges[135] == pytest.approx(1 - 0.035, abs=0.04)  # the other's LiDAR
        sim.drive(0.2, robot="b")
        sim.step(200)
        assert sim.link_state("a/base_link")[0, 0] < 0.001 < sim.link_state("b/base_link")[0, 0] - 1.05


@pytest.mark.parametrize(
    "imu",
    [
        "<angular_velocity>{}</angular_velocity>".format(
            "".join(f"<{a}><noise type='gaussian'><mean>0.5</mean><stddev>0.1</stddev></noise></{a}>" for a in "xyz")
        ),
        "<noise><type>gaussian</type><rate><bias_mean>0.5</bias_mean><stddev>0.1</stddev></rate></noise>",
    ],
)
def test_an_imu_has_gazebos_noise_per_sample_and_its_pose(load, caplog, imu):
    with load(
        sensor("imu", f'<pose degrees="true">0 0 0 90 0 0</pose><update_rate>1000</update_rate><imu>{imu}</imu>')
    ) as sim:
        samples = sim.step(500)
        spins = np.concatenate([sample.data.angular_velocity for sample in samples])
        assert (spins.mean(), spins.std()) == pytest.approx((0.5, 0.1), abs=0.01)
        assert samples[-1].data.linear_acceleration[0].tolist() == pytest.approx([0, 9.81, 0], abs=1e-5)
    turned, slowed = caplog.messages
    assert "gives its orientation in the world's axes, and starts turned from them" in turned
    assert slowed == "sensor 'it' runs at the physics' 500 Hz, not 1000: lower world.timestep"


@pytest.mark.parametrize(
    "tag",
    [
        sensor("force_torque", "<pose>1 0 0 0 1 0</pose><topic>/load</topic>", "neck"),
        f"<gazebo>{plugin('ft_sensor', '<jointName>neck</jointName><topicName>load</topicName>')}</gazebo>",
    ],
)
def test_a_force_torque_sensor_reads_about_its_joint_in_the_childs_axes(load, tag):
    with load(tag) as sim:
        message = published(sim, 5)["load"]
    force, torque = message.wrench.force, message.wrench.torque
    assert (message.header.frame_id, force.z, torque.y) == ("head", pytest.approx(-19.62), pytest.approx(4.905))


def test_a_classic_lidar_and_receiver_follow_their_plugins(load, caplog):
    ros = "<ros><namespace>/front</namespace><remapping>~/out:=scan</remapping></ros><frame_name>rays</frame_name>"
    scanner = sensor("ray", RAYS + plugin("ray_sensor", ros + "<output_type>sensor_msgs/LaserScan</output_type>"))
    noise = "<gps><position_sensing><vertical><noise><stddev>2</stddev></noise></vertical></position_sensing></gps>"
    with load(scanner, sensor("gps", noise + plugin("gps_sensor", ""), "base")) as sim:
        found = published(sim)
    scan = found["front/scan"]
    assert (scan.header.frame_id, len(scan.ranges), scan.range_max) == ("rays", 180, 8)
    assert scan.angle_increment == pytest.approx(math.radians(2))
    assert found["driver/out"].position_covariance[[0, 8]].tolist() == [0, 4]
    assert not caplog.records


@pytest.mark.parametrize(("asked", "frame"), [("eye", "eye"), ("lens", "lens"), ("head", "it_optical")])
def test_a_camera_is_stamped_with_the_asked_frame_only_if_that_is_its_optical_frame(load, caplog, asked, frame):
    driver = plugin("camera", f"<camera_name>cam</camera_name><frame_name>{asked}</frame_name>")
    with load(sensor("depth", f"<pose>0.1 0 0 0 0 0</pose><camera>{SMALL}</camera>{driver}")) as sim:
        found = published(sim)
        assert (frame in [each.name for each in sim.sensors["it"].frames]) == (frame != "eye")
    topics = ("image_raw", "camera_info", "depth/image_raw", "depth/camera_info", "points")
    assert {topic: message.header.frame_id for topic, message in found.items()} == {f"cam/{t}": frame for t in topics}
    assert found["cam/image_raw"].encoding == "bgr8"
    assert found["cam/camera_info"].k[0] == pytest.approx(16 / math.tan(0.6))
    assert ("not where its sensor measures" in caplog.text) == (asked != frame)


def test_the_parameter_file_overrides_key_by_key(load):
    tags = [sensor("gpu_lidar", f"<topic>scan</topic><update_rate>5</update_rate>{RAYS}", name=name) for name in "abc"]
    tags.append(sensor("rgbd", f"<topic>rgbd</topic><camera>{SMALL}</camera>", name="d"))
    overrides = {
        "a": {"delay": 0.1, "xyz": [0, 0, 0.1], "rings": 2, "topics": {"points": "/cloud"}},
        "b": {"preset": "ust10lx"},
        "c": {"type": "imu"},
        "d": {"channels": "depth"},
    }
    with load(*tags, sensors=overrides) as sim:
        a, b, c, d = (sim.sensors[name] for name in "abcd")
        assert (a.rate, a.options.delay, a.options.max_range, a.frame_id) == (5, 0.1, 8, "a")
        assert {topic.name for topic in a.topics.values()} == {"/cloud"}
        assert (b.rate, b.frame_id, b.topics["scan"].name) == (40, "head", "scan")
        assert (c.options.link, c.topics["data"].name) == ("world", "c/data")
        assert d.topics["depth/image_raw"].name == "rgbd/depth_image"
    with pytest.raises(ConfigError, match=r"unknown sensor 'lasr'\. Did you mean 'laser'"):
        load(sensor("imu", name="laser"), sensors={"lasr": {"delay": 0.1}})
    with pytest.raises(ConfigError, match="Did you mean 'laser'"):
        load(sensor("imu", name="laser"), gazebo_sensors=["lasr"])


def test_each_tag_that_does_nothing_is_named_and_a_broken_sensor_costs_only_itself(load, caplog):
    tags = (
        sensor("imu", "<always_on>1</always_on><topic>2 fast</topic><imu><sparkle>1</sparkle></imu>"),
        sensor("thermal", name="heat"),
        sensor("imu", reference="haed", name="lost"),
        f'<gazebo reference="head"><mu1>1</mu1><kp>1e6</kp></gazebo><gazebo>{plugin("control", "<a/>")}</gazebo>',
    )
    with load(*tags) as sim:
        assert list(sim.sensors) == ["it"]
        assert sim.sensors["it"].topics["data"].name == "it/data"
    assert "do nothing: sensor 'it'/imu, sensor 'heat', kp, plugin 'libgazebo_ros_control.so'\n" in caplog.text
    assert "'lost' is left out: unknown link or joint 'haed'. Did you mean 'head'" in caplog.text
    assert "'2 fast' is taken or forbidden" in caplog.text


def test_a_surface_is_warned_of_only_where_it_has_no_effect(load, caplog):
    friction = "<collision><surface><friction><ode><mu>0</mu></ode></friction></surface></collision>"
    load(f'<gazebo reference="head">{friction}<material>Gazebo/Red</material></gazebo>').close()
    assert not caplog.text
    load('<gazebo reference="haed"><mu1>0</mu1></gazebo>').close()
    assert "does nothing: unknown link or joint 'haed'. Did you mean 'head'" in caplog.text
    load('<gazebo reference="head"><material>Gazebo/Bricks</material></gazebo>').close()
    assert "do nothing: material\n" in caplog.text


@pytest.mark.parametrize(("kind", "is_understood"), [("LaserScan", True), ("PointCloud2", True), ("PointCloud", False)])
def test_an_output_type_that_is_not_published_is_warned_of(load, caplog, kind, is_understood):
    tags = f"<frame_name>head</frame_name><output_type>sensor_msgs/{kind}</output_type>"
    load(sensor("ray", RAYS + plugin("ray_sensor", tags))).close()
    assert ("output_type" not in caplog.text) == is_understood


def test_an_empty_section_changes_nothing_and_odd_channels_are_refused(load):
    camera = sensor("camera", f"<camera>{SMALL}</camera>")
    with load(camera) as plain, load(camera, sensors={"it": None}) as emptied:
        assert emptied.sensors["it"].options == plain.sensors["it"].options
    for channels in (3, None):
        with pytest.raises(ConfigError, match=r"sensors\.it\.channels"):
            load(camera, sensors={"it": {"channels": channels}})
