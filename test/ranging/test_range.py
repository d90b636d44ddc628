import math

import numpy as np
import pytest
from ranging_kit import ball, free, scene, sent, wall

from sensor_sim import ConfigError, Simulation


def readings(simulate, mjcf, sensors, **parameters):
    sim = simulate(mjcf, {name: {"type": "range"} | keys for name, keys in sensors.items()}, **parameters)
    return [sensor.capture().data.range.item() for sensor in sim.sensors.values()]


def test_a_wall_is_at_its_nearest_point_within_the_cone(simulate):
    """That is the foot of the perpendicular while the cone holds it, and beyond that a point on the cone's rim."""
    turns = [0, 7, 14.5, 23, 50]
    sensors = {f"turned_{index}": {"rpy": [0.4, 0, math.radians(turn)]} for index, turn in enumerate(turns)}
    expected = [2 / math.cos(math.radians(max(turn - 15, 0))) for turn in turns]
    assert readings(simulate, scene(wall(2)), sensors) == pytest.approx(expected, abs=1e-5)


def test_a_wide_cone_meets_the_floor_and_a_flat_fan_does_not(simulate):
    views = {"cone": 30, "squat": [30, 10], "fan": [30, 0], "ray": 0, "all_round": 360}
    sensors = {name: {"xyz": [0, 0, 0.2], "field_of_view_deg": view} for name, view in views.items()}
    found = readings(simulate, scene(wall(3), '<geom type="plane" size="0 0 1"/>'), sensors)
    assert found == pytest.approx(
        [0.2 / math.sin(math.radians(15)), 0.2 / math.sin(math.radians(5)), 3, 3, 0.2], abs=1e-5
    )


def test_a_ball_is_found_inside_the_cone_and_not_outside(simulate):
    sensors = {"wide": {"field_of_view_deg": 50}, "narrow": {"field_of_view_deg": 20}}
    found = readings(simulate, scene(ball("ball", 2, 19, 0.1)), sensors)
    assert found == pytest.approx([2, math.inf], abs=0.03)


def test_a_slanting_wall_sends_the_echo_away(simulate):
    """The normal must lie within the cone's half angle plus `max_incidence_deg` of the axis."""
    sensors = {f"at_{turn}": {"rpy": [0, 0, math.radians(turn)], "max_incidence_deg": 5} for turn in (8, 19, 21)}
    expected = [2, 2 / math.cos(math.radians(4)), math.inf]
    assert readings(simulate, scene(wall(2)), sensors) == pytest.approx(expected, abs=1e-5)


def test_sound_finds_the_glass_that_infrared_passes_through(simulate):
    sensors = {"sonar": {}, "light": {"radiation": "infrared"}, "short": {"radiation": "infrared", "max_range": 2.5}}
    found = readings(simulate, scene(wall(1, "pane"), wall(3)), sensors, materials={"pane": {"material": "glass"}})
    assert found == pytest.approx([1, 3, math.inf], abs=1e-5)


def test_what_lies_beyond_the_limits_reads_as_rep_117_says(simulate):
    sensors = {
        "too_near": {"min_range": 2.1},
        "too_far": {"max_range": 1.9},
        "pushed_below": {"min_range": 1.95, "bias": -0.1},
        "pushed_beyond": {"max_range": 2.05, "bias": 0.1},
        "closed_switch": {"min_range": 2.1, "max_range": 2.1},
        "open_switch": {"min_range": 1.9, "max_range": 1.9},
    }
    assert readings(simulate, scene(wall(2)), sensors) == [-math.inf, math.inf] * 3


def test_published_limits_lie_within_the_span_that_nav2_accepts(simulate):
    limits = {"too_near": {"min_range": 2.1}, "within": {}, "too_far": {"max_range": 1.9}}
    sim = simulate(scene(wall(2)), {name: {"type": "range", "publish_limits": True} | limits[name] for name in limits})
    samples = sim.step(1)
    near, within, far = (sent(sim, sample)["range"] for sample in samples)
    assert (near.range, within.range, far.range) == (near.min_range, pytest.approx(2), far.max_range)
    assert samples[2].data.range.item() == math.inf


def test_the_message_and_the_marker_describe_the_beam(simulate):
    keys = {"type": "range", "link": "cart", "radiation": "infrared", "field_of_view_deg": [10, 40], "noise": 0.02}
    sim = simulate(scene(wall(2), free("cart", [0, 0, 0])), {"eye": keys | {"rate": 500, "draw_debug": True}})
    samples = sim.step(400)
    assert np.std([sample.data.range.item() for sample in samples]) == pytest.approx(0.02, rel=0.15)
    message, shapes = sent(sim, samples[0])["range"], sent(sim, samples[0])["markers"].markers
    assert (message.header.frame_id, message.radiation_type) == ("eye", message.INFRARED)
    found = message.field_of_view, message.min_range, message.max_range, message.variance, message.range
    assert found == pytest.approx((math.radians(40), 0.02, 4, 0.02**2, samples[0].data.range.item()))
    rim = np.array([[point.x, point.y, point.z] for point in shapes[1].points])
    assert rim[:, 1:].max(axis=0) == pytest.approx(message.range * np.sin(np.radians([5, 20])), rel=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"min_range": 5},
        {"field_of_view_deg": [1, 2, 3]},
        {"field_of_view_deg": []},
        {"publish_limits": True, "min_range": 4},
    ],
)
def test_impossible_keys_are_refused(simulate, keys):
    with pytest.raises(ConfigError, match=next(iter(keys))):
        readings(simulate, scene(), {"sonar": keys})


FAN = "<{0}><samples>5</samples><min_angle>-0.1</min_angle><max_angle>0.1</max_angle></{0}>"
RAYS = f"<ray><scan>{FAN.format('horizontal')}</scan><range><min>0.05</min><max>4</max></range></ray>"
ROS_2 = """<plugin name="driver" filename="libgazebo_ros_ray_sensor.so"><ros><remapping>~/out:=near</remapping></ros>
    <output_type>sensor_msgs/Range</output_type>{}</plugin>"""
ROS_1 = """<plugin name="driver" filename="libgazebo_ros_range.so"><topicName>near</topicName><fov>0.2</fov>
    <gaussianNoise>0.0001</gaussianNoise>{}</plugin>"""
SONAR = f"""<topic>near</topic><pose>0 0 0 0 {-math.pi / 2} 0</pose>
    <sonar><min>0.05</min><max>4</max><radius>{3.95 * math.tan(0.1)}</radius></sonar>"""
BRIDGE = "[{ros_topic_name: near, gz_topic_name: rays, ros_type_name: sensor_msgs/msg/Range, direction: GZ_TO_ROS}]"


@pytest.fixture
def imported(tmp_path):
    def load(kind, tags, is_sdf=False, overrides=None):
        sensor = f'<sensor name="it" type="{kind}"><update_rate>10</update_rate>{tags}</sensor>'
        urdf = f'<robot name="r"><link name="base"/><gazebo reference="base">{sensor}</gazebo></robot>'
        sdf = f'<sdf version="1.7"><model name="r"><static>1</static><link name="base">{sensor}</link></model></sdf>'
        robot = {"file": tmp_path / ("r.sdf" if is_sdf else "r.urdf"), "xyz": [0.5, 0, 0]}
        robot["file"].write_text(sdf if is_sdf else urdf)
        (tmp_path / "world.xml").write_text(scene(wall(2)))
        if kind == "gpu_lidar":
            robot["bridge"] = tmp_path / "bridge.yaml"
            robot["bridge"].write_text(BRIDGE)
        parameters = {"world": {"file": tmp_path / "world.xml"}, "robots": {"r": robot}}
        with Simulation.from_parameters(parameters | {"sensors": {"it": overrides or {}}}) as sim:
            return sent(sim, sim.step(2)[0])

    return load


@pytest.mark.parametrize("is_sdf", [False, True])
@pytest.mark.parametrize(
    ("kind", "tags", "radiation"),
    [
        ("ray", RAYS + ROS_2.format(""), 1),
        ("ray", RAYS + ROS_2.format("<radiation_type>ultrasound</radiation_type>"), 0),
        ("ray", RAYS + ROS_1.format(""), 0),
        ("ray", RAYS + ROS_1.format("<radiation>INFRARED</radiation>"), 1),
        (
            "ray",
            RAYS + ROS_1.format("<frameId>base</frameId>").replace("gazebo_ros_range", "hector_gazebo_ros_sonar"),
            0,
        ),
        ("gpu_lidar", RAYS + "<topic>rays</topic>", 1),
        ("sonar", SONAR, 0),
    ],
    ids=["ros_2", "ros_2_sound", "ros_1", "ros_1_light", "hector", "bridged", "sonar"],
)
def test_gazebos_tags_become_a_range(imported, caplog, kind, tags, radiation, is_sdf):
    message = imported(kind, tags, is_sdf)["near"]
    found = message.range, message.field_of_view, message.min_range, message.max_range, message.radiation_type
    assert found == pytest.approx((1.5, 0.2, 0.05, 4, radiation), abs=1e-3)
    assert caplog.text == ""


@pytest.mark.parametrize("overrides", [{"type": "lidar"}, {"columns": 7}, {"topics": {"scan": "near"}}])
def test_a_file_that_treats_it_as_a_lidar_keeps_its_lidar(imported, caplog, overrides):
    assert min(imported("ray", RAYS + ROS_2.format(""), overrides=overrides)["near"].ranges) == pytest.approx(1.5)
    assert "has a LiDAR's keys" in caplog.text


def test_a_fan_that_is_off_its_axis_is_warned_of(imported, caplog):
    assert imported("ray", RAYS.replace("-0.1", "0") + ROS_2.format(""), overrides={"bias": 1})["near"].range == 2.5
    assert "has its rays 2.86° off its x axis" in caplog.text
