import re
from pathlib import Path

import numpy as np
import pytest
import trimesh
from object_kit import CRATE, advance, state, write, write_bowl

from sensor_sim import ConfigError

BALL = {"shape": "sphere", "radius": 0.01, "mass": 0.02}
INERTIAL = '<inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial>'
BOX = '<collision><geometry><box size=".2 .2 .2"/></geometry></collision>'


def test_primitives_rest_at_half_their_height_and_weigh_what_their_volume_does(place):
    shapes = {
        "box": ({"size": [0.4, 0.3, 0.2]}, 0.1, 0.024),
        "sphere": ({"radius": 0.1}, 0.1, 4e-3 / 3 * np.pi),
        "cylinder": ({"radius": 0.2, "length": 0.1}, 0.05, 4e-3 * np.pi),
        "capsule": ({"radius": 0.1, "length": 0.4}, 0.3, (4e-3 + 4e-3 / 3) * np.pi),
        "ellipsoid": ({"size": [0.4, 0.3, 0.2]}, 0.1, 4e-3 * np.pi),
    }
    sim = place(
        {
            shape: {"shape": shape, "xyz": [x, 0, height + 0.02], **keys}
            for x, (shape, (keys, height, _)) in enumerate(shapes.items())
        }
    )
    advance(sim, 0.4)
    for shape, (_, height, volume) in shapes.items():
        assert state(sim, shape)[2] == pytest.approx(height, abs=1e-3)
        assert sim.world.model.body(shape).mass[0] == pytest.approx(500 * volume)


def test_kinds_labels_and_moving_by_name(place):
    objects = {
        "crate_2": CRATE | {"xyz": [0, 0, 1]},
        "shelf": CRATE | {"xyz": [2, 0, 1], "static": True, "label": "rack"},
    }
    sim = place(objects, n_envs=2)
    assert [(each.kind, each.label) for each in sim.world.entities.values()] == [
        ("object", "crate"),
        ("scenery", "rack"),
    ]
    sim.set_pose("crate_2", (5, 0, 3), envs=1)
    advance(sim, 0.2)
    fallen = 9.81 * 0.2 * 0.202 / 2
    np.testing.assert_allclose(sim.link_state("crate_2")[:, :3], [(0, 0, 1 - fallen), (5, 0, 3 - fallen)], atol=1e-9)
    assert state(sim, "shelf")[:3].tolist() == [2, 0, 1]
    with pytest.raises(ConfigError, match="'shelf' is fixed"):
        sim.set_pose("shelf", (0, 0, 0))


def bowl_of(kind):
    mesh = write_bowl(**({"sections": 96, "rings": 10} if "fine" in kind else {}))
    if "urdf" in kind:
        shape = (
            INERTIAL * ("massless" not in kind)
            + f'<collision><geometry><mesh filename="{mesh}"/></geometry></collision>'
        )
        return {"file": write("bowl.urdf", f'<robot name="b"><link name="b">{shape}</link></robot>')}
    if "sdf" in kind:
        shape = f'<collision name="c"><geometry><mesh><uri>{mesh}</uri></mesh></geometry></collision>'
        return {
            "file": write("bowl.sdf", f'<sdf version="1.9"><model name="b"><link name="b">{shape}</link></model></sdf>')
        }
    return {"file": mesh, "static": kind == "static"}


@pytest.mark.parametrize("kind", ["loose", "static", "fine", "urdf", "massless urdf", "fine sdf"])
def test_a_ball_rests_in_a_bowl(place, kind):
    bowl = bowl_of(kind)
    sim = place({"bowl": bowl | {"xyz": [0, 0, 0.01 * (kind != "static")]}, "ball": BALL | {"xyz": [0.01, 0, 0.05]}})
    advance(sim, 0.5)
    assert state(sim, "bowl")[2] == pytest.approx(0, abs=1e-3)
    assert state(sim, "ball")[2] == pytest.approx(0.02, abs=1.5e-3)


@pytest.mark.parametrize("kind", ["loose", "urdf", "sdf"])
def test_a_ball_that_is_dropped_into_a_bowl_does_not_sink_through(place, kind):
    sim = place({"bowl": bowl_of(kind), "ball": BALL | {"xyz": [0.01, 0.005, 0.5]}})
    advance(sim, 0.8)
    assert state(sim, "ball")[2] == pytest.approx(0.02, abs=1e-3)


def test_a_mesh_that_is_inside_out_has_the_same_mass_and_floor(place):
    right = trimesh.load(write_bowl())
    trimesh.Trimesh(right.vertices, right.faces[:, ::-1]).export("inverted.stl")
    sim = place({"bowl": {"file": "inverted.stl"}, "ball": BALL | {"xyz": [0.01, 0, 0.05]}})
    advance(sim, 0.5)
    assert sim.world.model.body("bowl").mass[0] == pytest.approx(500 * right.volume)
    assert state(sim, "ball")[2] == pytest.approx(0.02, abs=1.5e-3)


def test_a_mesh_has_the_inertia_of_its_solid_at_its_scale(place):
    trimesh.creation.box((400, 300, 200)).apply_translation((100, 0, 0)).export("box.stl")
    model = place({"mesh": {"file": "box.stl", "scale": 0.001, "mass": 2, "color": [1, 0, 0]}}).world.model
    np.testing.assert_allclose(model.body("mesh").ipos, (0.1, 0, 0), atol=1e-9)
    np.testing.assert_allclose(sorted(model.body("mesh").inertia), np.array([0.13, 0.2, 0.25]) * 2 / 12)
    assert model.mat_rgba[model.geom("mesh/shape_0").matid[0]].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("joint", "static", "falls"),
    [("<freejoint/>", None, True), ("<freejoint/>", True, False), ("", None, False), ("", False, True)],
)
def test_an_mjcf_model_is_loose_as_its_file_or_static_says(place, joint, static, falls):
    body = f'<body name="seat" pos="0 0 .1">{joint}<geom type="box" size=".1 .1 .1"/></body>'
    key = '<keyframe><key qpos="0 0 1 1 0 0 0"/></keyframe>' * bool(joint)
    stool = {"file": write("stool.xml", f"<mujoco><worldbody>{body}</worldbody>{key}</mujoco>"), "static": static}
    sim = place({"one": stool | {"xyz": [0, 0, 0.05]}, "two": stool | {"xyz": [1, 0, 0.05]}})
    advance(sim, 0.5)
    assert state(sim, "two/seat")[:3] == pytest.approx((1, 0, 0.1 if falls else 0.15), abs=1e-3)


def test_a_finely_made_ring_lies_flat_on_the_floor(place):
    trimesh.creation.torus(0.1, 0.03, major_sections=100, minor_sections=50).export("ring.stl")
    sim = place({"ring": {"file": "ring.stl", "xyz": [0, 0, 0.04]}})
    advance(sim, 0.3)
    assert state(sim, "ring")[2] == pytest.approx(0.03, abs=1.5e-3)


def test_an_mjcf_model_keeps_its_degrees_defaults_assets_and_actuators(place):
    Path("parts").mkdir()
    trimesh.creation.box((0.1, 0.1, 0.1)).export("parts/leaf.stl")
    model = """<mujoco><compiler meshdir="parts"/><default><geom friction="0.3"/></default>
      <asset><mesh file="leaf.stl"/></asset><actuator><motor joint="hinge"/></actuator><worldbody>
      <body euler="0 0 90"><joint name="hinge" range="0 90"/><geom name="leaf" type="mesh" mesh="leaf"/></body>
      </worldbody></mujoco>"""
    world = place({"gate": {"file": write("gate.xml", model), "xyz": [0, 0, 1]}}).world
    assert world.model.joint("gate/hinge").range == pytest.approx((0, np.pi / 2))
    assert world.model.body_quat[-1] == pytest.approx((0.5**0.5, 0, 0, 0.5**0.5))
    assert world.model.geom("gate/leaf").friction[0] == 0.3 and world.model.nu == 1
    assert world.entities["gate"].kind == "object"


def test_a_urdf_has_passive_joints_and_leaves_the_robots_names_alone(place):
    hinge = '<parent link="frame"/><child link="leaf"/><origin xyz="0 0 .3"/><axis xyz="0 0 1"/>'
    links = "".join(f'<link name="{name}">{INERTIAL}{BOX}</link>' for name in ("frame", "leaf"))
    door = write("door.urdf", f'<robot name="d">{links}<joint name="hinge" type="continuous">{hinge}</joint></robot>')
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": False}
    sim = place({"door": {"file": door, "xyz": [2, 0, 0.1], "static": True}}, robots={"rover": rover})
    rover, door = sim.world.entities.values()
    assert (rover.namespace, rover.frame_prefix) == ("", "")
    assert (door.kind, door.namespace, door.joints) == ("object", "/world_objects", ("door/hinge",))
    sim.set_joint_state(velocity={"door/hinge": 1.0})
    advance(sim, 0.2)
    assert sim.joint_state("door/hinge")[0].tolist() == pytest.approx([0.2, 1.0])


def test_the_worlds_defaults_and_keyframe_leave_an_object_alone(place):
    world = """<mujoco><default><geom contype="0" conaffinity="0"/></default><worldbody>
      <geom type="plane" size="1 1 1" contype="1"/><body name="arm"><joint name="turn"/><geom size=".1"/></body>
      </worldbody><keyframe><key name="home" qpos="0.5"/></keyframe></mujoco>"""
    sim = place({"crate": CRATE | {"xyz": [1, 0, 0.1]}}, world={"file": write("w.xml", world), "keyframe": "home"})
    advance(sim, 0.3)
    assert state(sim, "crate")[:3] == pytest.approx((1, 0, 0.1), abs=1e-3)
    assert sim.joint_state("turn")[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"a": {}}, "objects.a: give one of shape and file"),
        ({"a": {"shape": "cylinder", "radius": 1}}, "objects.a: the shape cylinder needs length"),
        ({"a": CRATE | {"radius": 1}}, "radius does not apply to the shape box"),
        ({"a": {"shape": "person", "mass": 70}}, "mass does not apply to the shape person"),
        ({"a": {"file": "two.xml", "scale": 2}}, "scale does not apply to a model"),
        ({"a": {"file": "two.xml"}}, "objects.a: an object is one thing"),
        ({"a": {"file": "tow.xml"}}, "objects.a.file: there is no file"),
        ({"a": CRATE | {"color": [255, 0, 0]}}, "objects.a.color"),
        ({"a": CRATE | {"static": True, "path": {"file": "two.xml"}}}, "cannot follow a path"),
        ({"world": CRATE}, "objects.world: there is already a link or a robot 'world'"),
        ({"my crate": CRATE}, "cannot name a frame"),
    ],
)
def test_refusals_name_their_cause(place, objects, message):
    write(
        "two.xml",
        f"<mujoco><worldbody>{2 * '<body><freejoint/><geom size=@1@/></body>'}</worldbody></mujoco>".replace("@", '"'),
    )
    with pytest.raises(ConfigError, match=re.escape(message)):
        place(objects)
