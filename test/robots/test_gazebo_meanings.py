"""Sensor tags against what sdformat and Gazebo make of them, and what happens when two things want one name."""

import math
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from robot_kit import ROVER, inertial, joint, link, write_urdf
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.config import config_from_parameters
from sensor_sim.loading.gazebo.collisions import Collisions
from sensor_sim.stream.stream import Stream

SMALL = "<image><width>16</width><height>12</height></image>"
OPTICAL = f'<origin xyz="0.1 0 0" rpy="{-math.pi / 2} 0 {-math.pi / 2}"/>'
BODY = (
    link("base"),
    link("head", inertial(2.0, "0.25 0 0")),
    link("eye"),
    joint("neck", "base", "head", inside=f'<origin xyz="0 0 1" rpy="0 0 {math.pi / 2}"/>'),
    joint("lens", "head", "eye", inside=OPTICAL),
)


def sensor(kind, inside="", reference="head", name="it"):
    return f'<gazebo reference="{reference}"><sensor name="{name}" type="{kind}">{inside}</sensor></gazebo>'


def box(xyz, name=""):
    return f'<collision name="{name}"><origin xyz="{xyz}"/><geometry><box size="0.2 0.2 0.1"/></geometry></collision>'


@pytest.fixture
def load(tmp_path):
    made = []

    def simulation(*tags, body=BODY, robot=None, **parameters):
        robot = {"file": str(write_urdf(tmp_path / "robot.urdf", *body, *tags)), **(robot or {})}
        made.append(Simulation.from_parameters({"robots": {"robot": robot}, **parameters}))
        return made[-1]

    yield simulation
    for each in made:
        each.close()


def listen(stream, steps):
    """Every message, by topic."""
    found = {}
    for _, topic, data in [message for _ in range(steps) for message in stream.step()]:
        found.setdefault(topic.name, []).append(messages.deserialize(data, topic.type))
    return found


def matrix(position, quaternion):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), position
    return result


def in_world(frame, *tf_messages, top="world"):
    """A frame's pose, by following the transforms up."""
    transforms = [each for message in tf_messages for each in message.transforms]
    parents = {each.child_frame_id: each for each in transforms}
    assert len(parents) == len(transforms)
    pose = np.eye(4)
    while frame != top:
        step = parents.pop(frame)
        t, q = step.transform.translation, step.transform.rotation
        frame, pose = step.header.frame_id, matrix([t.x, t.y, t.z], [q.x, q.y, q.z, q.w]) @ pose
    return pose


# The base's first shape is on the floor, and its bar is in the air. So is the mast, while the foot is on the floor.
CART = (
    link("base", inertial() + box("0 0 0") + box("0.3 0 0.1", "bar")),
    link("mast", box("0 0 0.3")),
    link("foot", box("-0.3 0 0")),
    joint("b", "base", "mast"),
    joint("a", "base", "foot"),
)


@pytest.mark.parametrize(
    ("reference", "names", "pressed"),
    [
        ("base", ["base_collision"], True),
        ("base", ["base_fixed_joint_lump__bar_collision_1"], False),
        ("base", ["bar_collision_1"], False),
        ("base", ["bar"], False),
        ("base", ["base_fixed_joint_lump__mast_collision_3"], False),
        ("base", ["base_collision_mast"], False),
        ("base", ["bar", "foot_collision"], True),
        ("mast", ["base_fixed_joint_lump__foot_collision_2"], True),
        ("foot", ["mast_collision"], False),
    ],
)
def test_a_contact_sensor_feels_with_the_shapes_that_it_names(load, caplog, reference, names, pressed):
    inside = "<contact>" + "".join(f"<collision>{name}</collision>" for name in names) + "</contact>"
    sim = load(sensor("contact", inside, reference), body=CART, robot={"base": "floating"})
    assert bool(sim.step(50)[-1].data.in_contact[0]) == pressed
    assert not caplog.text


def test_a_contact_sensor_that_is_moved_to_another_link_leaves_its_shapes_behind(load):
    tags = sensor("contact", "<contact><collision>base_collision</collision></contact>", "base")
    sim = load(tags, body=(link("base", box("0 0 0")), *BODY[1:]), sensors={"it": {"link": "head"}})
    assert sim.sensors["it"].options.link == "head" and not sim.sensors["it"].options.collisions


def test_a_min_range_beyond_the_urdfs_max_range_wins(load, caplog):
    sim = load(sensor("ray", "<ray><range><max>2</max></range></ray>"), sensors={"it": {"min_range": 3.0}})
    assert sim.sensors["it"].options.max_range > 3 and "max_range" in caplog.text


def test_lumped_shapes_are_counted_depth_first_by_joint_name_and_not_across_a_preserved_joint():
    parts = "".join((*CART, link("base_toe", box("0 0 0")), joint("z", "foot", "base_toe")))
    lumped = [f"base_fixed_joint_lump__{name}" for name in ("bar_collision_1", "foot_collision_2", "mast_collision_4")]
    expected = ["base_collision", *lumped[:2], "base_toe_collision_3", lumped[2]]
    assert list(Collisions(fromstring(f"<robot>{parts}</robot>"), "mast").by_name) == expected
    parts += '<gazebo reference="a"><preserveFixedJoint>true</preserveFixedJoint></gazebo>'
    expected = ["foot_collision", "foot_fixed_joint_lump__base_toe_collision_1"]
    assert list(Collisions(fromstring(f"<robot>{parts}</robot>"), "foot").by_name) == expected


def test_a_collision_that_is_not_there_is_warned_of(load, caplog):
    sim = load(sensor("contact", "<contact><collision>skirt</collision></contact>", "base"), body=CART)
    assert "feels with all of 'base': unknown collision 'skirt'" in caplog.text
    with pytest.raises(ConfigError, match=r"sensors\.toe\.collisions: unknown geom 'foot_colision_0'"):
        sim.add_sensor("toe", {"type": "contact", "link": "base", "collisions": "foot_colision_0"})


def test_every_hull_of_a_named_mesh_feels_and_the_shapes_after_it_keep_their_numbers(load, tmp_path):
    parts = {f"part{z}": trimesh.creation.box((0.4, 0.4, 0.1)).apply_translation((0, 0, z)) for z in (0.3, 0)}
    for part, color in zip(parts.values(), ([255, 0, 0], [0, 255, 0]), strict=True):
        part.visual = trimesh.visual.TextureVisuals(material=trimesh.visual.material.PBRMaterial(baseColorFactor=color))
    trimesh.Scene(parts).export(tmp_path / "two.glb")
    mesh = '<collision><geometry><mesh filename="two.glb"/></geometry></collision>'
    sensors = {f"f{n}": {"type": "contact_force", "link": "base", "collisions": f"base_collision_{n}"} for n in (0, 1)}
    body = [link("base", inertial() + mesh + box("0 0 1"))]
    sim = load(body=body, robot={"base": "floating", "gltf_up": "z"}, sensors=sensors)
    sim.step(300)
    assert np.count_nonzero(sim.world.model.geom_bodyid) == 3
    assert [sim.sensors[name].read().data[0, 2].item() for name in sensors] == pytest.approx([9.81, 0], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "torque"),
    [
        ("<frame>child</frame>", [0, 4.905, 0]),
        ("<frame>parent</frame>", [-4.905, 0, 0]),
        ("<frame>sensor</frame>", [0, -4.905, 0]),
        ("<measure_direction>parent_to_child</measure_direction>", [0, -4.905, 0]),
    ],
)
def test_a_wrench_has_the_asked_axes_and_direction(load, caplog, settings, torque):
    inside = f"<pose>0 0 0 0 0 {math.pi}</pose><force_torque>{settings}</force_torque>"
    data = load(sensor("force_torque", inside, "neck")).step(2)[-1].data
    assert_allclose(data.torque[0], torque, atol=1e-4)
    assert data.force[0, 2] == pytest.approx(19.62 if "direction" in settings else -19.62)
    assert not caplog.text


def test_a_wrench_on_an_empty_leaf_is_warned_of_with_the_link_to_use(load, caplog):
    sensors = {"wrist": {"type": "force_torque", "link": "eye"}}
    load(sensors=sensors)
    load(link("tool", inertial()), joint("flange", "head", "tool"), sensors=sensors)
    bare, with_tool = caplog.messages
    assert "will always read 0" in bare and "load, 'head'," in bare and "load, 'tool'," in with_tool


@pytest.mark.parametrize(
    ("frame", "position", "yaw"),
    [
        ("head", [0, 1, 1], 90),
        ("neck", [0, 1, 1], 90),
        ("base", [1, 0, 0], 0),
        ("__model__", [1, 0, 0], 0),
        ("eye", [1, 0.1, 1], 0),
        ("shelf", [0, 3, 1], 90),
    ],
)
def test_a_pose_may_be_relative_to_a_link_a_joint_or_a_frame(load, frame, position, yaw):
    shelf = '<gazebo><frame name="shelf" attached_to="head"><pose>2 0 0 0 0 0</pose></frame></gazebo>'
    sim = load(shelf, sensor("navsat", f'<pose relative_to="{frame}">1 0 0 0 0 0</pose>'))
    pose = sim.step()[0].pose[0].numpy()
    assert_allclose(pose[:3], position, atol=1e-9)
    forward = [math.cos(math.radians(yaw)), math.sin(math.radians(yaw)), 0]
    assert_allclose(Rotation.from_quat(pose[3:]).apply([1, 0, 0]), forward, atol=1e-9)


def test_a_multicamera_is_one_camera_for_each_of_its_own(load, caplog):
    cameras = f'<camera name="left">{SMALL}</camera><camera name="right"><pose>0 -0.07 0 0 0 0</pose>{SMALL}</camera>'
    plugin = '<plugin name="p" filename="libgazebo_ros_camera.so"><camera_name>stereo</camera_name></plugin>'
    tag = sensor("multicamera", f"<pose>0.1 0 0 0 0 0</pose><update_rate>20</update_rate>{cameras}{plugin}")
    sim = load(tag, robot={"gazebo_sensors": "it"})
    assert {name: each.rate for name, each in sim.sensors.items()} == {"it_left": 20, "it_right": 20}
    found = listen(Stream(sim), 2)
    for side, x in (("left", 0), ("right", 0.07)):
        image = found[f"/stereo/{side}/image_raw"][0]
        assert image.width == found[f"/stereo/{side}/camera_info"][0].width == 16
        assert_allclose(in_world(image.header.frame_id, found["/tf_static"][0])[:3, 3], [x, 0.1, 1], atol=1e-9)
    assert not caplog.text


def test_a_magnetometer_reads_the_field_with_its_noise(load, caplog):
    noise = "<x><noise type='gaussian'><stddev>1e-6</stddev></noise></x>"
    sim = load(sensor("magnetometer", f"<topic>compass</topic><magnetometer>{noise}</magnetometer>"))
    fields = [each.magnetic_field for each in listen(Stream(sim), 300)["/compass"]]
    fields = np.array([(each.x, each.y, each.z) for each in fields])
    assert_allclose(fields.mean(0), [2.1e-5, 0, -4.4e-5], atol=2e-7)  # the head faces north
    assert_allclose(fields.std(0), [1e-6, 0, 0], atol=1.5e-7)
    assert not caplog.text


@pytest.mark.parametrize(("deviation", "metres"), [(1e-5, 1.1132), (2.0, 2.0)])
def test_a_receivers_horizontal_noise_is_in_degrees_unless_that_is_absurd(load, caplog, deviation, metres):
    noise = f"<horizontal><noise type='gaussian'><stddev>{deviation}</stddev></noise></horizontal>"
    sim = load(sensor("navsat", f"<navsat><position_sensing>{noise}</position_sensing></navsat>"))
    assert sim.sensors["it"].options.noise == pytest.approx((metres, metres, 0))
    assert ("taken as metres" in caplog.text) == (deviation == metres)


@pytest.mark.parametrize(("time", "settled"), [(0, 0), (200, 1.0)])
def test_a_bias_wanders_only_with_a_correlation_time(load, time, settled):
    tags = f"<dynamic_bias_stddev>0.1</dynamic_bias_stddev><dynamic_bias_correlation_time>{time}"
    noise = f"<x><noise type='gaussian'>{tags}</dynamic_bias_correlation_time></noise></x>"
    sim = load(sensor("imu", f"<imu><angular_velocity>{noise}</angular_velocity></imu>", "base"))
    errors = sim.sensors["it"].options.gyroscope
    assert (errors.bias_instability[0], errors.bias_correlation_time[0], errors.random_walk[0]) == (settled, time, 0)


def test_a_receivers_velocity_has_its_noise_and_its_correlation_time_stays_in_seconds(load):
    tags = "<dynamic_bias_stddev>1e-6</dynamic_bias_stddev>"
    tags += "<dynamic_bias_correlation_time>200</dynamic_bias_correlation_time>"
    position = f"<position_sensing><horizontal><noise type='gaussian'>{tags}</noise></horizontal></position_sensing>"
    velocity = (
        "<velocity_sensing><vertical><noise type='gaussian'><stddev>0.2</stddev></noise></vertical></velocity_sensing>"
    )
    receiver = load(sensor("navsat", f"<navsat>{position}{velocity}</navsat>")).sensors["it"]
    assert receiver.options.bias_instability == pytest.approx((1.1132, 1.1132, 0))
    assert receiver.options.bias_correlation_time == (200, 200, 0)
    assert receiver.options.velocity.noise == (0, 0, 0.2) and "fix_velocity" in receiver.topics


@pytest.mark.parametrize("topic", ["b/data", "clock", "/joint_states", "robot_description", "sensor_sim/config"])
def test_a_topic_that_two_want_goes_to_one_and_is_warned_of(load, caplog, topic):
    sim = load(sensor("imu", f"<topic>{topic}</topic>", "base", "a"), sensor("imu", "", "base", "b"))
    found = listen(Stream(sim), 1)
    assert [len(found[each.topics["data"].absolute_name]) for each in sim.sensors.values()] == [2, 2]
    assert "is taken or forbidden" in caplog.text
    assert config_from_parameters(sim.config.parameters()).parameters() == sim.config.parameters()


@pytest.mark.parametrize("frame", ["world", "odom", "two words", "sofa"])
def test_a_frame_that_cannot_be_had_is_warned_of(load, caplog, tmp_path, frame):
    (tmp_path / "world.xml").write_text('<mujoco><worldbody><body name="sofa"/></worldbody></mujoco>')
    sim = load(sensor("navsat", f"<gz_frame_id>{frame}</gz_frame_id>"), world={"file": str(tmp_path / "world.xml")})
    assert sim.sensors["it"].frame_id == "it"
    assert repr(frame) in caplog.text


def test_an_imported_sensor_gives_way_to_those_of_the_parameter_file(load):
    tags = (
        sensor("magnetometer", "<topic>shared</topic>", "base"),
        sensor("imu", "<topic>shared</topic>", "head"),
        sensor("magnetometer", "<topic>field</topic><gz_frame_id>needle</gz_frame_id>", name="compass"),
        sensor("imu", '<pose relative_to="head">1 0 0 0 0 0</pose>', name="stand_in"),
    )
    own = {
        "needle": {"type": "imu", "link": "head", "topics": {"mag": "field"}},
        "stand_in": {"type": "imu", "link": "base"},
    }
    sim = load(*tags, sensors=own)
    it, compass, needle, stand_in = (sim.sensors[name] for name in ("it", "compass", *own))
    assert (it.options.link, it.topics["data"].name) == ("head", "shared")
    assert (needle.frame_id, needle.topics["mag"].name) == ("needle", "field")
    assert (compass.frame_id, compass.topics["mag"].name) == ("needle_frame", "compass/mag")
    assert stand_in.options.xyz == (0, 0, 0)
    assert config_from_parameters(sim.config.parameters()).parameters() == sim.config.parameters()


def test_a_sensor_with_impossible_values_costs_only_itself(load, caplog):
    assert not load(sensor("navsat", "<update_rate>-1</update_rate>")).sensors
    assert "'it' is left out: sensors.it.rate" in caplog.text


@pytest.mark.parametrize("change", [{"xyz": [0.2, 0.1, 0]}, {"rpy": [0, 0.001, 0]}])
@pytest.mark.parametrize(("kind", "shared"), [("imu", "head"), ("camera", "eye")])
def test_a_sensor_moved_off_its_links_frame_names_one_that_is_true(load, kind, shared, change):
    camera = f"<pose>0.1 0 0 0 0 0</pose><camera>{SMALL}<optical_frame_id>eye</optical_frame_id></camera>"
    tag = sensor(kind, "<topic>out</topic><update_rate>100</update_rate>" + camera * (kind == "camera"))
    sim = load(tag, sensors={"it": {"delay": 0.02}})
    stream, snapshot = Stream(sim), sim.snapshot()
    listen(stream, 12)
    sim.sensors["it"].configure(**change)
    found = listen(stream, 20)
    first, *_, last = (each.header.frame_id for each in found["/out"])
    assert first == shared != last  # the first was captured before the change
    pose = sim.sensors["it"].read().pose[0].numpy()
    turn = matrix([0, 0, 0], [-0.5, 0.5, -0.5, 0.5]) if kind == "camera" else np.eye(4)
    assert_allclose(in_world(last, found["/tf_static"][-1]), matrix(pose[:3], pose[3:]) @ turn, atol=1e-9)
    with Simulation.from_parameters(sim.config.parameters()) as again:
        assert again.sensors["it"].options.mount().tolist() == sim.sensors["it"].options.mount().tolist()
    sim.restore(snapshot)
    assert listen(Stream(sim), 12)["/out"][0].header.frame_id == shared


@pytest.mark.parametrize("in_file", [{}, {"xyz": [0.3, 0, 0]}])
def test_a_moved_odometry_still_places_the_base(in_file):
    parameters = {"robots": {"rover": {"file": str(ROVER), "gazebo_sensors": False}}, "tf": {"base": "odometry"}}
    with Simulation.from_parameters(parameters | {"sensors": {"odom": in_file}}) as sim:
        sim.sensors["odom"].configure(xyz=[0.1, 0, 0.2])
        found = listen(Stream(sim), 1)
    odometry = found["/odom"][0]
    assert odometry.child_frame_id not in ("odom", "base_link")
    placed = next(each for each in found["/tf"] if each.transforms[0].header.frame_id == "odom")
    position = odometry.pose.pose.position
    mount = in_world(odometry.child_frame_id, placed, found["/tf_static"][0], top="odom")
    assert_allclose(mount[:3, 3], [position.x, position.y, position.z], atol=1e-9)
