import re

import numpy as np
import pytest
from robot_kit import FIRST, ROVER, inertial, joint, link, make_world, pendulum, position_of, run, shape, write_urdf
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.robot_plan import plan_robots
from sensor_sim.model.options import WorldOptions

BOX = '<box size="0.2 0.2 0.2"/>'
LIMIT = '<limit lower="-1" upper="1" effort="10" velocity="5"/>'


def test_links_are_where_the_urdf_puts_them_and_start_within_their_limits(tmp_path):
    hinge = '<origin xyz="0 0 1" rpy="0.1 0.2 0.3"/><axis xyz="0 0 2"/><limit lower="0.5" upper="1" effort="9"/>'
    file = write_urdf(
        tmp_path / "arm.urdf",
        *(link("base"), link("arm", inertial()), link("tip")),
        joint("hinge", "base", "arm", "revolute", hinge),
        joint("mount", "arm", "tip", inside='<origin xyz="1 0 0"/>'),
    )
    world = make_world({"file": file})
    turned = Rotation.from_euler("xyz", [0.1, 0.2, 0.3]) * Rotation.from_rotvec([0, 0, 0.5])
    assert world.qpos[0] == pytest.approx([0.5])
    assert position_of(world, "tip") == pytest.approx(turned.apply([1, 0, 0]) + np.array([0, 0, 1]))
    assert list(world.robots) == ["base"]


def test_a_root_is_fixed_unless_it_is_asked_to_float(tmp_path):
    file = write_urdf(tmp_path / "box.urdf", link("box", inertial() + shape(BOX, "collision")))
    for base, height in ((None, 1.0), ("floating", 0.1)):
        world = make_world(box={"file": file, "xyz": [0, 0, 1], "base": base})
        run(world, 1.5)
        assert position_of(world, "box")[2] == pytest.approx(height, abs=1e-3)
    assert position_of(make_world(box={"file": file, "base": "floating"}), "box")[2] == pytest.approx(0.1)


def test_a_root_link_named_world_is_the_world(tmp_path):
    mount = joint("mount", "world", "base", inside='<origin xyz="0 0 2"/>')
    file = write_urdf(tmp_path / "arm.urdf", link("world"), link("base", inertial()), mount)
    world = make_world(arm={"file": file, "xyz": [1, 0, 0]})
    assert world.names.links == ["world", "base"]
    assert position_of(world, "base") == pytest.approx([1, 0, 2])
    assert make_world(arm={"file": file, "base": "floating"}).model.nv == 6


def test_a_mimic_follows_its_leader_with_multiplier_and_offset(tmp_path):
    mimic = '<mimic joint="leader" multiplier="-2" offset="0.1"/>'
    file = write_urdf(
        tmp_path / "hand.urdf",
        *(link("palm"), link("a", inertial(0.01, moments=[1e-6] * 3)), link("b", inertial(0.01, "0 0.05 0"))),
        joint("leader", "palm", "a", "revolute", LIMIT),
        joint("follower", "palm", "b", "revolute", LIMIT + mimic),
    )
    world = make_world(hand={"file": file, "joints": {"leader": {"position": 0.2}}})
    assert world.qpos[0] == pytest.approx([0.2, -0.3])
    world.actuation.command(FIRST, position={"leader": -0.4, "follower": 0.0})
    assert run(world, 1)[0][-1] == pytest.approx([-0.4, 0.9], abs=2e-3)
    with pytest.raises(ConfigError, match="follower"):
        world.actuation.command(FIRST, position={"follower": 0.0})


@pytest.mark.parametrize(
    "broken", ["", inertial(0), inertial(-1), inertial(moments=(0, 0, 0)), inertial(moments=(0.01, 0.01, 1))]
)
def test_an_impossible_inertia_is_mended_with_a_warning(tmp_path, caplog, broken):
    arm = link("arm", broken + shape(BOX))
    file = write_urdf(tmp_path / "arm.urdf", link("base"), arm, joint("hinge", "base", "arm", "revolute", LIMIT))
    world = make_world({"file": file})
    assert "inertia of arm" in caplog.text
    world.actuation.command(FIRST, position={"hinge": 0.5})
    assert run(world, 1.5)[0][-1] == pytest.approx([0.5], abs=1e-3)


def test_a_valid_inertia_is_kept_exactly(tmp_path, caplog):
    tensor = np.array([[0.05, 0.004, -0.002], [0.004, 0.06, 0.003], [-0.002, 0.003, 0.07]])
    given = 'ixx="0.05" ixy="0.004" ixz="-0.002" iyy="0.06" iyz="0.003" izz="0.07"'
    text = f'<inertial><origin rpy="0.3 0 1"/><mass value="2"/><inertia {given}/></inertial>'
    body = make_world({"file": write_urdf(tmp_path / "a.urdf", link("a", text))}).model.body("a")
    axes = Rotation.from_quat(np.roll(body.iquat, -1)).as_matrix()
    frame = Rotation.from_euler("xyz", [0.3, 0, 1]).as_matrix()
    assert axes @ np.diag(body.inertia) @ axes.T == pytest.approx(frame @ tensor @ frame.T)
    assert not caplog.text


@pytest.mark.parametrize("friction", [0.0, 0.2])
def test_gazebo_friction_decides_how_a_link_slides(tmp_path, friction):
    surface = f'<gazebo reference="box"><mu1>{friction}</mu1><mu2>{friction}</mu2></gazebo>'
    file = write_urdf(tmp_path / "box.urdf", link("box", inertial() + shape(BOX, "collision")), surface)
    world = make_world(box={"file": file, "base": "floating"})
    world.set_velocity("box", [2, 0, 0], None, FIRST)
    assert run(world, 0.5)[1][-1, 0] == pytest.approx(2 - friction * 9.81 * 0.5, abs=0.05)


def test_links_collide_with_each_other_only_if_asked(tmp_path):
    solid, slide = inertial() + shape(BOX, "collision"), '<axis xyz="1 0 0"/>' + LIMIT
    file = write_urdf(
        tmp_path / "jaws.urdf",
        *(link("base", solid), link("a", solid), link("b", solid)),
        joint("a", "base", "a", "prismatic", slide),
        joint("b", "base", "b", "prismatic", '<origin xyz="0.5 0 0"/>' + slide),
    )
    for self_collision, gap in ((False, 0.0), (True, 0.2)):
        world = make_world(jaws={"file": file, "xyz": [0, 0, 1], "self_collision": self_collision})
        world.actuation.command(FIRST, position={"a": 0.25, "b": -0.25})
        run(world, 1.5)
        assert position_of(world, "b")[0] - position_of(world, "a")[0] == pytest.approx(gap, abs=2e-3)


def test_xacro_takes_arguments_and_finds_packages_without_ros(tmp_path, monkeypatch):
    macros = tmp_path / "install/share/parts/post.xacro"
    macros.parent.mkdir(parents=True)
    namespace = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    post = joint("post", "base", "top", inside='<origin xyz="0 0 ${2 * height}"/>')
    macros.write_text(f'<robot {namespace}><xacro:macro name="post" params="height">{post}</xacro:macro></robot>')
    file = tmp_path / "robot.xacro"
    file.write_text(
        f'<robot name="r" {namespace}><xacro:arg name="height" default="1"/>{link("base")}{link("top")}'
        '<xacro:include filename="$(find parts)/post.xacro"/><xacro:post height="$(arg height)"/>'
        "<gazebo><plugin><parameters>$(find absent)/controllers.yaml</parameters></plugin></gazebo></robot>"
    )
    with pytest.raises(ConfigError, match="package 'parts'"):
        make_world({"file": file})
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert position_of(make_world({"file": file}), "top")[2] == 2
    assert position_of(make_world(r={"file": file, "arguments": {"height": 0.25}}), "top")[2] == 0.5
    with pytest.raises(ConfigError, match="Did you mean 'height'"):
        make_world(r={"file": file, "arguments": {"heigth": 0.25}})


def test_several_robots_get_their_own_names_and_poses():
    world = make_world(
        {"file": "room"},
        a={"file": ROVER, "xyz": [0, -1, 0.06]},
        b={"file": ROVER, "xyz": [1, -1, 0.06], "rpy": [0, 0, np.pi], "namespace": "fleet/b", "frame_prefix": "b_"},
    )
    a, b = world.robots.values()
    assert (a.namespace, a.frame_prefix, b.namespace, b.frame_prefix) == ("/a", "a/", "/fleet/b", "b_")
    assert "b_left_wheel" in b.joints
    assert {world.names.robots[body] for body in b.bodies} == {"b"}
    for _ in range(10):  # head on: they meet halfway and stop each other
        for robot in "ab":
            world.actuation.drive(FIRST, world.time_ns, 0.3, 0.0, robot)
        run(world, 0.2)
    assert position_of(world, "a/base_link")[0] == pytest.approx(0.5 - 0.11, abs=0.03)
    assert position_of(world, "b_base_link")[0] == pytest.approx(0.5 + 0.11, abs=0.03)


def test_a_keyframe_of_the_world_leaves_an_added_robot_at_its_start(tmp_path):
    (file := tmp_path / "world.xml").write_text(
        '<mujoco><worldbody><body name="lift"><joint type="slide"/><geom size="0.1"/></body></worldbody>'
        '<keyframe><key name="up" qpos="3"/></keyframe></mujoco>'
    )
    world = make_world(
        {"file": file, "keyframe": "up"}, rover={"file": ROVER, "joints": {"camera_tilt": {"position": 0.3}}}
    )
    assert world.qpos[0] == pytest.approx([3, 0, 0, 0.06, 1, 0, 0, 0, 0, 0, 0.3])


def test_robot_description_is_a_robot(tmp_path):
    (plan,) = plan_robots(WorldOptions(), {}, pendulum(tmp_path).read_text())
    assert (plan.name, plan.namespace, plan.frame_prefix) == ("base", "", "")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([link("a"), link("b")], "exactly one root link, but this has 2: a, b"),
        ([link("a"), link("a")], "two links are named 'a'"),
        ([link("a"), link("arm"), joint("j", "a", "armm")], "Did you mean 'arm'"),
        ([link("a"), link("b"), joint("j", "a", "b", "hinge")], "joint 'j': unknown type 'hinge'"),
        ([link("a"), link("b"), link("c"), joint("j", "b", "c"), joint("k", "c", "b")], "loop"),
        ([link("a", shape('<box size="1,5 1 1"/>'))], "link 'a': <box size> is '1,5 1 1'"),
        ([link("a", shape('<mesh filename="gone.stl"/>'))], "no mesh file .*gone.stl"),
        ([link("a"), link("world"), joint("j", "a", "world")], "can only be the root"),
        ([link("a", "<a>" * 3000 + "</a>" * 3000)], "nested more than"),
        ([link("a", shape('<sphere radius="1e300"/>'))], "absurd size"),
        (["<link"], "not well-formed"),
    ],
)
def test_a_faulty_urdf_is_refused_with_its_cause(tmp_path, parts, message):
    with pytest.raises(ConfigError, match=rf"bad\.urdf.*{message}"):
        make_world(bad={"file": write_urdf(tmp_path / "bad.urdf", *parts)})


def test_a_misspelt_tag_is_named_but_another_tools_is_not(tmp_path, caplog):
    inside = shape('<sphere radius="1"/>', "colision") + shape('<sphere radius="1"/>', inside='<origin ryp="0 0 1"/>')
    make_world(robot={"file": write_urdf(tmp_path / "a.urdf", link("a", inside + "<collision_checking/><contact/>"))})
    assert re.findall(r"'(\w+)' in <.*Did you mean '(\w+)'", caplog.text) == [("colision", "collision"), ("ryp", "rpy")]


@pytest.mark.parametrize("inside", ["<xacro:include/>", '<xacro:include filename="a.xacro"/>', link("${1 / 0}")])
def test_a_faulty_xacro_file_is_refused(tmp_path, inside):
    (file := tmp_path / "a.xacro").write_text(f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{inside}</robot>')
    with pytest.raises(ConfigError, match=r"a\.xacro\): xacro: "):
        make_world(robot={"file": file})


@pytest.mark.parametrize(
    ("kind", "axis", "downhill"),
    [("floating", "0 0 1", (0, 0, -1)), ("planar", "0 0 1", (0, 0, 0)), ("planar", "0.6 0 0.8", (0.48, 0, -0.36))],
)
def test_a_floating_or_planar_joint_lets_its_link_fall_as_far_as_it_can(tmp_path, kind, axis, downhill):
    free = joint("free", "base", "puck", kind, f'<axis xyz="{axis}"/>')
    world = make_world(robot={"file": write_urdf(tmp_path / "a.urdf", link("base"), link("puck", inertial()), free)})
    start = position_of(world, "puck")
    run(world, 1)
    assert position_of(world, "puck") - start == pytest.approx(9.81 / 2 * np.array(downhill), abs=0.02)
