"""A URDF's joints, and its <gazebo> tags for links, joints, the model and the drive, mean what they do in Gazebo."""

import numpy as np
import pytest
from robot_kit import FIRST, ROVER, inertial, joint, link, make_world, position_of, run, shape, write_urdf
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation

ABOUT_Y = '<axis xyz="0 1 0"/>'
BOX = shape('<box size="0.2 0.2 0.2"/>', "collision")


def limit(lower=-1, upper=1, effort=10):
    return f'<limit lower="{lower}" upper="{upper}" effort="{effort}" velocity="5"/>'


def robot(folder, *parts, **options):
    return {"file": write_urdf(folder / "a.urdf", *parts), "xyz": [0, 0, 1]} | options


def arm(folder, inside, *more, kind="revolute", mass=5.0, **options):
    hinge = joint("j", "base", "arm", kind, ABOUT_Y + inside)
    return robot(folder, link("base"), link("arm", inertial(mass, "0.4 0 0")), hinge, *more, **options)


def load(options):
    """The whole simulation, which also warns of unread tags."""
    Simulation.from_parameters({"threads": 1, "robots": {"r": options | {"file": str(options["file"])}}}).close()


@pytest.mark.parametrize("kind", ["revolute", "prismatic"])
@pytest.mark.parametrize("at", [0.0, 0.3])
def test_equal_limits_lock_a_joint_against_any_load_and_command(tmp_path, caplog, kind, at):
    world = make_world({"physics": {"gravity": [0, 30, -30]}}, r=arm(tmp_path, limit(at, at), kind=kind))
    assert "'j' is locked" in caplog.text
    assert (world.model.nv, world.model.nu, world.model.neq) == (1, 1, 0)
    for command in ({"position": {"j": 1.0}}, {"velocity": {"j": -1.0}}, {"effort": {"j": 10.0}}):
        world.actuation.command(FIRST, **command)
        positions, velocities = run(world, 0.3)
        assert np.abs(positions - at).max() < 1e-4
        assert np.abs(velocities).max() < 1e-3


def test_limits_the_wrong_way_round_are_swapped(tmp_path, caplog):
    world = make_world(r=arm(tmp_path, limit(0.2, -0.5), joints={"j": {"position": -2}}))
    assert "swapped" in caplog.text
    assert "it starts at -0.5" in caplog.text
    assert run(world, 1)[0][-1] == pytest.approx([0.2], abs=1e-3)  # the load is beyond the servo


def test_a_joint_with_blank_limits_or_a_drive_wheel_is_not_locked(tmp_path, caplog):
    for blank in ("", '<limit lower="0" upper="0" effort="0" velocity="0"/>'):
        assert not make_world(r=arm(tmp_path, blank)).model.jnt_limited.any()
    wheels = [
        link(name, inertial()) + joint(name, "base", name, "revolute", f'<origin xyz="0 {y} 0"/>{ABOUT_Y}{limit(0, 0)}')
        for name, y in (("left", 1), ("right", -1))
    ]
    drive = {"left": "left", "right": "right", "wheel_radius": 0.1}
    assert not make_world(r=robot(tmp_path, link("base", inertial()), *wheels, drive=drive)).model.jnt_limited.any()
    assert caplog.text.count("gets no stops") == 4


@pytest.mark.parametrize(
    ("normal", "x", "y"),
    [
        ((0, 0, 1), (1, 0, 0), (0, 1, 0)),
        ((0, 0, -1), (1, 0, 0), (0, -1, 0)),
        ((0, 1, 0), (1, 0, 0), (0, 0, -1)),
        ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
        ((0.6, 0, 0.8), (0.8, 0, -0.6), (0, 1, 0)),
    ],
)
def test_a_planar_joints_axes_are_right_handed_and_near_the_joints_own(tmp_path, normal, x, y):
    plane = joint("p", "base", "puck", "planar", '<origin rpy="0 0 1"/><axis xyz="{} {} {}"/>'.format(*normal))
    world = make_world(r=robot(tmp_path, link("base"), link("puck", inertial()), plane, xyz=[0, 0, 0]))
    world.set_joint_state({"p_x": 1.0, "p_y": 2.0, "p_turn": 0.5}, {}, FIRST)
    in_joint = np.add(x, np.multiply(2, y))
    assert position_of(world, "puck") == pytest.approx(Rotation.from_rotvec([0, 0, 1]).apply(in_joint))


@pytest.mark.parametrize("root", ["base", "world"])
@pytest.mark.parametrize("kind", ["planar", "floating"])
def test_a_planar_or_floating_joint_has_its_damping_and_names_its_limits(tmp_path, caplog, kind, root):
    free = joint("p", root, "puck", kind, f'{ABOUT_Y}<dynamics damping="50"/>{limit()}')
    world = make_world(r=robot(tmp_path, link(root), link("puck", inertial()), free))
    assert np.linalg.norm(run(world, 0.3)[1][-1]) == pytest.approx(9.81 / 50, rel=1e-3)
    assert "its limits do nothing" in caplog.text


def four_bar(folder, closing, inside="", kind="continuous", *more, **options):
    """A parallelogram: two cranks of 0.2 m, which hang 0.3 m apart, and a coupler."""
    return robot(
        folder,
        link("base"),
        *(link(name, inertial(0.2, "0 0 -0.1", [1e-3] * 3)) for name in ("crank", "rocker")),
        link("coupler", inertial(0.2, "0.15 0 0", [1e-3] * 3)),
        joint("drive", "base", "crank", "revolute", ABOUT_Y + limit(effort=50)),
        joint("knee", "crank", "coupler", kind, '<origin xyz="0 0 -0.2"/>' + ABOUT_Y + limit() * (kind == "revolute")),
        joint("idle", "base", "rocker", kind, '<origin xyz="0.3 0 0"/>' + ABOUT_Y + limit() * (kind == "revolute")),
        f'<gazebo><joint name="closing" type="{closing}"><parent>coupler</parent><child>rocker</child>',
        inside or "<pose>0 0 -0.2 0 0 0</pose><axis><xyz>0 1 0</xyz></axis>",
        "</joint></gazebo>",
        *more,
        **options,
    )


def angles(world):
    return [world.qpos[0, world.model.joint(name).qposadr[0]] for name in ("drive", "knee", "idle")]


@pytest.mark.parametrize(
    ("closing", "inside"),
    [
        ("revolute", ""),
        ("ball", "<pose>0 0 -0.2 0 0 0</pose>"),
        ("continuous", '<pose degrees="true">0 0 -0.2 90 0 0</pose>'),
        ("revolute", '<pose relative_to="knee">0.3 0 0 1 0 0</pose><axis><xyz expressed_in="base">0 2 0</xyz></axis>'),
        (
            "revolute",
            "<pose>0 0 -0.2 1 0 0</pose><axis><xyz>0 1 0</xyz>"
            "<use_parent_model_frame>1</use_parent_model_frame></axis>",
        ),
    ],
)
def test_a_joint_in_a_gazebo_tag_closes_a_parallelogram(tmp_path, caplog, closing, inside):
    load(options := four_bar(tmp_path, closing, inside))
    world = make_world(r=options)
    world.actuation.command(FIRST, position={"drive": 0.5})
    run(world, 1)
    assert angles(world) == pytest.approx([0.5, -0.5, 0.5], abs=3e-3)
    assert not caplog.text


@pytest.mark.parametrize(("closing", "axis"), [("fixed", "0 1 0"), ("revolute", "1 0 0")])
def test_a_closing_joint_forbids_the_turns_that_it_does_not_have(tmp_path, closing, axis):
    world = make_world(r=four_bar(tmp_path, closing, f"<pose>0 0 -0.2 0 0 0</pose><axis><xyz>{axis}</xyz></axis>"))
    world.actuation.command(FIRST, effort={"drive": 2.0})
    run(world, 0.5)
    assert angles(world) == pytest.approx([0, 0, 0], abs=3e-3)


def test_a_loop_starts_closed_or_says_that_it_cannot(tmp_path, caplog):
    world = make_world(r=four_bar(tmp_path, "revolute", joints={"drive": {"position": 0.7}}))
    assert angles(world) == pytest.approx([0.7, -0.7, 0.7], abs=1e-6)
    assert np.abs(run(world, 0.2)[1]).max() < 0.1
    assert not caplog.text
    make_world(r=four_bar(tmp_path, "revolute", joints={"drive": {"position": 0.7}, "idle": {"position": 0}}))
    assert "'closing' open by" in caplog.text


def test_only_the_controlled_joints_of_a_loop_hold_it(tmp_path, caplog):
    control = '<transmission><joint name="drive"/></transmission>'
    world = make_world(r=four_bar(tmp_path, "revolute", "", "revolute", control))
    world.actuation.command(FIRST, position={"drive": 0.5})
    run(world, 1)
    assert angles(world) == pytest.approx([0.5, -0.5, 0.5], abs=3e-3)
    assert not caplog.text
    make_world(r=four_bar(tmp_path, "revolute", "", "revolute"))
    assert "servos of drive, knee, idle may fight" in caplog.text


def test_the_loops_of_several_robots_each_close_where_they_stand(tmp_path):
    options = four_bar(tmp_path, "revolute")
    world = make_world(a=options, b=options | {"xyz": [2, 1, 1], "rpy": [0, 0, 1]})
    world.actuation.command(FIRST, position={"a/drive": 0.5, "b/drive": -0.3})
    positions = run(world, 1)[0][-1]
    assert [positions[world.model.joint(f"{name}/idle").qposadr[0]] for name in "ab"] == pytest.approx(
        [0.5, -0.3], abs=3e-3
    )


@pytest.mark.parametrize("root", ["base", "world"])
def test_a_closing_joint_may_hold_a_link_to_the_world(tmp_path, root):
    ends = "<parent>world</parent><child>arm</child><pose>1 0 0 0 0 0</pose>"
    pin = f'<gazebo><joint name="pin" type="ball">{ends}</joint></gazebo>'
    hinge = joint("j", root, "arm", "continuous", ABOUT_Y)
    world = make_world(r=robot(tmp_path, link(root), link("arm", inertial(1, "0.4 0 0")), hinge, pin, rpy=[0, 0, 1]))
    assert np.abs(run(world, 0.5)[0]).max() < 1e-3


@pytest.mark.parametrize(
    ("closing", "inside", "message"),
    [
        ("prismatic", "", "'closing' is left out: its type is 'prismatic'"),
        ("universal", "", "becomes a ball joint"),
        ("revolute", "<pose>1 2</pose>", "left out: <pose>"),
        ("revolute", "<axis><xyz>0 0 0</xyz></axis>", "left out: its axis is all zeros"),
        ("revolute", '<pose relative_to="nee"/>', "Did you mean 'knee'"),
        ("revolute", "<axis><xyz>0 1 0</xyz><limit><upper>1</upper></limit></axis>", "do nothing: joint/axis/limit"),
    ],
)
def test_what_a_closing_joint_cannot_do_is_named_once(tmp_path, caplog, closing, inside, message):
    load(four_bar(tmp_path, closing, inside))
    assert message in caplog.text
    assert len(caplog.records) == 1


def test_a_spring_bears_its_load_and_its_joint_has_no_servo_against_it(tmp_path, caplog):
    spring = '<gazebo reference="j"><springStiffness>200</springStiffness><springReference value="0.3"/></gazebo>'
    slide = joint("j", "base", "arm", "prismatic", '<axis xyz="0 0 1"/><dynamics damping="40"/>' + limit(effort=500))
    load(
        options := robot(
            tmp_path, link("base"), link("arm", inertial(2)), slide, spring, joints={"j": {"position": 0.1}}
        )
    )
    assert run(make_world(r=options), 1.5)[0][-1] == pytest.approx([0.3 - 2 * 9.81 / 200], abs=1e-4)
    assert not caplog.text


@pytest.mark.parametrize(
    ("tag", "is_preserved", "falling_share"),
    [
        ("<gravity>false</gravity>", False, 0.0),
        ("<turnGravityOff>true</turnGravityOff>", False, 0.0),
        ("<gravity>0</gravity>", True, 0.25),
        ("<turnGravityOff>false</turnGravityOff>", False, 1.0),
    ],
)
def test_gravity_is_turned_off_for_a_link_and_those_lumped_with_it(tmp_path, caplog, tag, is_preserved, falling_share):
    options = robot(
        tmp_path,
        *(link("a", inertial(1)), link("b", inertial(3)), joint("j", "a", "b")),
        f'<gazebo reference="b">{tag}</gazebo>',
        f'<gazebo reference="j"><preserveFixedJoint>{is_preserved}</preserveFixedJoint></gazebo>',
        base="floating",
    )
    load(options)
    assert run(make_world(r=options), 0.1)[1][-1, 2] == pytest.approx(-0.981 * falling_share, abs=1e-9)
    assert not caplog.text


def jaws(folder, tag, solid=BOX, **options):
    slide = '<axis xyz="1 0 0"/>' + limit()
    world = make_world(
        r=robot(
            folder,
            *(link(name, inertial() + solid) for name in ("base", "a", "b")),
            joint("a", "base", "a", "prismatic", slide),
            joint("b", "base", "b", "prismatic", '<origin xyz="0.5 0 0"/>' + slide),
            tag,
            **options,
        )
    )
    world.actuation.command(FIRST, position={"a": 0.25, "b": -0.25})
    run(world, 1.5)
    return position_of(world, "b")[0] - position_of(world, "a")[0]


@pytest.mark.parametrize(
    ("tag", "option", "gap"),
    [
        ('<gazebo reference="a"><selfCollide>true</selfCollide></gazebo>', None, 0.2),
        ("<gazebo><self_collide>1</self_collide></gazebo>", None, 0.2),
        ("<gazebo><self_collide>1</self_collide></gazebo>", False, 0.0),
        ('<gazebo reference="a"><selfCollide>false</selfCollide></gazebo>', None, 0.0),
    ],
)
def test_self_collide_counts_unless_the_parameter_file_decides(tmp_path, tag, option, gap):
    assert jaws(tmp_path, tag, self_collision=option) == pytest.approx(gap, abs=2e-3)


def test_self_collide_names_the_meshes_that_it_leaves_out(tmp_path, caplog):
    mesh = shape(f'<mesh filename="{ROVER.parent}/assets/chassis.obj"/>', "collision")
    assert jaws(tmp_path, "<gazebo><self_collide>1</self_collide></gazebo>", mesh) == pytest.approx(0, abs=2e-3)
    assert "does nothing for the meshes of a, b:" in caplog.text


def test_any_robot_may_say_that_it_has_no_self_collision(tmp_path):
    (file := tmp_path / "a.xml").write_text('<mujoco><worldbody><body name="a"/></worldbody></mujoco>')
    assert list(make_world(r={"file": file, "self_collision": False}).robots) == ["r"]


def test_a_static_model_holds_even_its_free_joints(tmp_path, caplog):
    load(options := arm(tmp_path, "", "<gazebo><static>true</static></gazebo>", kind="continuous"))
    assert np.abs(run(make_world(r=options), 0.5)[0]).max() < 0.003
    assert not caplog.text


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        ("<gazebo><static>false</static></gazebo>", "give it `base: floating`"),
        ("<gazebo><selfCollide>true</selfCollide></gazebo>", "do nothing: selfCollide"),
        ('<gazebo reference="arm"><gravity>maybe</gravity></gazebo>', "do nothing: gravity"),
        ('<gazebo reference="j"><springStiffness>stiff</springStiffness></gazebo>', "do nothing: springStiffness"),
        ('<gazebo reference="arm"><springStiffness>1</springStiffness></gazebo>', "do nothing: springStiffness"),
        ('<ros2_control><joint name="j"><param name="mimic">k</param></joint></ros2_control>', "'j' follows 'k' only"),
        (
            '<gazebo><plugin filename="libmimic_joint.so"><joint>k</joint><mimicJoint>j</mimicJoint></plugin></gazebo>',
            "'j' follows 'k' only",
        ),
    ],
)
def test_a_tag_that_has_no_effect_is_named(tmp_path, caplog, tag, message):
    load(arm(tmp_path, limit(), tag))
    assert message in caplog.text


def test_the_drive_plug_in_limits_speed_and_acceleration(tmp_path, caplog):
    wheels = [
        link(name, inertial()) + joint(name, "base", name, "continuous", f'<origin xyz="0 {y} 0"/>{ABOUT_Y}')
        for name, y in (("left", 0.25), ("right", -0.25))
    ]
    tags = {"left_joint": "left", "right_joint": "right", "wheel_radius": 0.1, "max_wheel_acceleration": 1}
    tags |= {"max_velocity": 0.5, "min_velocity": -0.5, "max_angular_velocity": 2, "min_angular_velocity": -1}
    inside = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags.items())
    plugin = f'<gazebo><plugin filename="gz-sim-diff-drive-system">{inside}</plugin></gazebo>'
    load(options := robot(tmp_path, link("base", inertial()), *wheels, plugin, base="fixed", drive={"timeout": 0}))
    assert caplog.messages[0].endswith("do nothing: plugin 'gz-sim-diff-drive-system'/min_angular_velocity")
    world = make_world(r=options)
    world.actuation.drive(FIRST, 0, -3.0, 9.0, None)
    rims = 0.1 * run(world, 1.3)[1]
    assert rims[249] == pytest.approx([-0.5, 0], abs=0.01)
    assert rims[-1] == pytest.approx([-0.5 - 2 * 0.25, -0.5 + 2 * 0.25], abs=1e-3)
