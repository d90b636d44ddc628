"""How an SDF world's models move and carry a robot, against closed forms."""

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image
from world_kit import BOX, GROUND, ROVER, friction, model, position, top_at


def test_models_are_entities_and_fall_by_the_worlds_gravity_and_step(sdf_world):
    physics = """<gravity>0 0 -2</gravity><physics name="a"><max_step_size>0.01</max_step_size></physics>
      <physics name="b" default="true"><max_step_size>0.004</max_step_size></physics>"""
    afloat = model(BOX, "balloon", "5 0 9 0 0 0", False, link="<gravity>false</gravity>")
    sim = sdf_world(physics + model(BOX, "world") + model(BOX, "crate_2", "0 0 9 0 0 0", False) + afloat)
    kinds = {name: (entity.kind, entity.label) for name, entity in sim.world.entities.items()}
    assert kinds == {
        "world_model": ("scenery", "world_model"),
        "crate_2": ("object", "crate"),
        "balloon": ("object", "balloon"),
    }
    sim.step(250)
    assert position(sim, "crate_2") == pytest.approx([0, 0, 8], abs=0.005)
    assert position(sim, "balloon") == pytest.approx([5, 0, 9])


@pytest.mark.parametrize(("ends", "sign"), [(("frame", "leaf"), 1), (("leaf", "frame"), -1)])
def test_a_door_swings_about_its_hinge_to_its_stop(sdf_world, ends, sign):
    shape = "<collision name='c'><geometry><box><size>1.2 0.1 1</size></box></geometry></collision>"
    sim = sdf_world(f"""<gravity>0 9 0</gravity><model name="door"><pose>1 0 0 0 0 0</pose>
      <link name="leaf"><pose>0.5 0 0 0 0 0</pose>{shape}</link><link name="frame">{shape}</link>
      <joint name="fix" type="fixed"><parent>world</parent><child>frame</child></joint>
      <joint name="hinge" type="revolute"><pose relative_to="frame"/><parent>{ends[0]}</parent><child>{ends[1]}</child>
        <axis><xyz>0 0 1</xyz><limit><lower>-0.5</lower><upper>0.5</upper></limit></axis></joint></model>""")
    sim.step(1500)
    assert sim.world.entities["door"].joints == ("door/hinge",)
    assert position(sim, "door/leaf") == pytest.approx([1 + 0.5 * np.cos(0.5), 0.5 * np.sin(0.5), 0], abs=1e-3)
    assert float(sim.joint_state("door/hinge")[0][0]) == pytest.approx(0.5 * sign, abs=2e-3)


@pytest.mark.parametrize(("floor", "block", "least"), [(0.2, 1, 0.2), (100, 0.3, 0.3), (0.4, 0.1, 0.1), (0, 1, 0)])
def test_the_lesser_friction_counts(sdf_world, floor, block, least):
    plane = model("<plane/>", "floor", collision=friction(floor))
    sim = sdf_world(
        "<gravity>5 0 -10</gravity>" + plane + model(BOX, "block", "0 0 0.5 0 0 0", False, collision=friction(block))
    )
    sim.step(1000)
    assert position(sim, "block")[0] == pytest.approx((5 - 10 * least) / 2, rel=0.03)


def test_a_caster_stays_frictionless_on_a_slippery_floor(sdf_world):
    sim = sdf_world(
        model("<plane/>", collision=friction(0.5)), robots={"rover": {"file": ROVER, "gazebo_sensors": False}}
    )
    sim.step(100)
    data = mujoco.MjData(sim.world.model)
    data.qpos[2] -= 0.001
    mujoco.mj_forward(sim.world.model, data)
    assert {0.0 if each.dim == 1 else each.friction[0] for each in data.contact} == {0.0, 0.5}


def test_an_inertia_keeps_its_frame_and_an_impossible_one_is_mended(sdf_world, caplog):
    inertial = """<pose>0 0 1 0 0 1.5707963</pose><inertial><pose>0.1 0 0 0 0 0</pose><mass>2</mass>
      <inertia><ixx>{}</ixx><iyy>2</iyy><izz>2.5</izz></inertia></inertial>"""
    sim = sdf_world(
        model(BOX, "good", static=False, link=inertial.format(1))
        + model(BOX, "bad", static=False, link=inertial.format(9))
    )
    body, axes = sim.world.model.body("good"), np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    assert body.ipos == pytest.approx([0, 0.1, 1], abs=1e-6)
    assert axes.reshape(3, 3) ** 2 @ body.inertia == pytest.approx([2, 1, 2.5])
    assert caplog.messages == ["mended the missing or impossible inertia of bad"]


def test_an_automatic_inertia_is_exact_for_a_simple_shape(sdf_world):
    ball = model("<sphere><radius>0.1</radius></sphere>", static=False, link='<inertial auto="true"/>')
    body, mass = sdf_world(ball).world.model.body("thing"), 1000 * 4 / 3 * np.pi * 0.1**3
    assert [*body.mass, *body.inertia] == pytest.approx([mass, *[0.4 * mass * 0.1**2] * 3])


def test_a_joint_swings_alike_in_scenery_in_an_object_and_in_a_robot(sdf_world, tmp_path):
    """The object is in an MJCF world, whose angles are degrees."""
    gate = """<model name="gate"><link name="leaf"><pose>0 0 1 0 0 0</pose></link>
      <joint name="hinge" type="revolute"><parent>world</parent><child>leaf</child><axis><xyz>0 0 1</xyz>
        <limit><lower>-inf</lower><upper>1.5</upper></limit><dynamics><damping>0.4</damping>
        <spring_stiffness>4</spring_stiffness><spring_reference>0.5</spring_reference></dynamics></axis></joint></model>"""
    (file := tmp_path / "gate.sdf").write_text(f'<sdf version="1.9">{gate}</sdf>')
    ground = {"file": "ground", "timestep": 0.001}
    frequency = np.sqrt(4 - 0.2**2)
    expected = 0.5 - 0.5 * np.exp(-0.2) * (np.cos(frequency) + 0.2 / frequency * np.sin(frequency))
    for sim, joint in (
        (sdf_world(gate), "gate/hinge"),
        (sdf_world("", world=ground, objects={"gate": {"file": file}}), "gate/hinge"),
        (sdf_world("", robots={"gate": {"file": file}}), "hinge"),
    ):
        sim.step(1000)
        assert float(sim.joint_state(joint)[0][0]) == pytest.approx(expected, abs=0.003)
        assert sim.world.model.joint(joint).range[1] == pytest.approx(1.5)


@pytest.mark.parametrize("upper", [0.5, 0.9])
@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("revolute", [np.cos(0.5), np.sin(0.5), 1]),
        ("prismatic", [1, 0, 1.5]),
        ("universal", [np.cos(0.5) ** 2, np.sin(0.5) * np.cos(0.5), 1 - np.sin(0.5)]),
    ],
)
def test_a_joint_whose_limits_leave_out_0_starts_at_rest_at_the_nearer(sdf_world, kind, place, upper):
    limit = f"<limit><lower>0.5</lower><upper>{upper}</upper></limit>"
    sim = sdf_world(f"""<gravity>0 0 0</gravity><model name="gate"><link name="leaf"><pose>1 0 1 0 0 0</pose></link>
      <joint name="j" type="{kind}"><pose>-1 0 0 0 0 0</pose><parent>world</parent><child>leaf</child>
      <axis><xyz>0 0 2</xyz>{limit}</axis><axis2><xyz>0 1 0</xyz>{limit}</axis2></joint></model>""")
    for steps in (0, 100):
        sim.step(steps)
        assert position(sim, "gate/leaf") == pytest.approx(place, abs=1e-5)
        assert float(sim.joint_state("gate/j")[0][0]) == pytest.approx(0.5, abs=1e-5)
    mujoco.mj_kinematics(sim.world.model, data := mujoco.MjData(sim.world.model))
    assert data.joint("gate/j").xaxis == pytest.approx([0, 0, 1])


def test_a_floor_with_an_inward_corner_is_smooth_under_wheels(sdf_world, tmp_path):
    corners = [(-1, -2), (0.5, -2), (5, -2), (5, 2), (0.5, 2), (0.5, 1), (-1, 1)]
    faces = [(0, 1, 5), (0, 5, 6), (1, 2, 5), (2, 3, 5), (3, 4, 5)]
    trimesh.Trimesh([(x, 0, -y) for x, y in corners], faces).export(tmp_path / "floor.stl")
    floor = model("<mesh><uri>floor.stl</uri></mesh>", pose=f"0 0 0 {np.pi / 2} 0 0")
    imu = {"type": "imu", "link": "imu_link", "rate": 1000}
    sim = sdf_world(
        floor, {"imu": imu}, robots={"rover": {"file": ROVER, "gazebo_sensors": False, "drive": {"timeout": 0}}}
    )
    sim.drive(0.5)
    sim.step(700)
    upwards = [float(sample.data.linear_acceleration[0, 2]) for sample in sim.step(2000) if sample.sensor == "imu"]
    assert position(sim, "imu_link")[0] > 1
    assert upwards == pytest.approx([9.8] * 2000, abs=0.05)


def test_a_robot_that_starts_within_a_solid_floor_comes_up_onto_it(sdf_world, tmp_path):
    trimesh.creation.box((9, 9, 0.2)).export(tmp_path / "floor.stl")
    heights = []
    for geometry in ("<mesh><uri>floor.stl</uri></mesh>", "<box><size>9 9 0.2</size></box>"):
        rover = {"file": ROVER, "gazebo_sensors": False, "xyz": [0, 0, 0.06]}
        sim = sdf_world(model(geometry, pose="0 0 -0.066 0 0 0"), robots={"rover": rover})
        sim.step(1500)
        heights.append(position(sim, "imu_link")[2])
    assert heights[0] == pytest.approx(heights[1], abs=5e-4)


@pytest.mark.parametrize("top", [-0.05, 0.034])
def test_a_robot_with_no_xyz_starts_at_rest_on_the_floor(sdf_world, caplog, top):
    robots = {"rover": {"file": ROVER, "gazebo_sensors": False}}
    on_ground = position(sdf_world(GROUND, robots=robots), "imu_link")[2]
    sim = sdf_world(model("<box><size>9 9 0.2</size></box>", pose=f"0 0 {top - 0.1} 0 0 0"), robots=robots)
    for steps in (0, 30, 200):
        sim.step(steps)
        assert position(sim, "imu_link")[2] == pytest.approx(on_ground + top, abs=1e-3)
    assert "starts inside" not in caplog.text


def test_a_robot_with_no_xyz_that_starts_in_a_wall_is_warned_of(sdf_world, caplog):
    wall = model("<box><size>0.1 4 2</size></box>", "wall", "0.1 0 1 0 0 0")
    sdf_world(GROUND + wall, robots={"rover": {"file": ROVER, "gazebo_sensors": False}})
    assert "starts inside 'wall'" in caplog.text


def test_a_detailed_terrain_that_is_stored_with_y_up_collides_where_it_is_seen(sdf_world, tmp_path):
    x, y = np.mgrid[:111, :111].reshape(2, -1)
    heights = np.random.default_rng(0).uniform(0, 0.01, len(x)) + 0.02 * x - 0.01 * y
    faces = np.flatnonzero((x < 110) & (y < 110))[:, None, None] + np.array([(0, 111, 112), (0, 112, 1)])
    trimesh.Trimesh(np.column_stack([0.2 * x, heights, -0.2 * y]), faces.reshape(-1, 3)).export(tmp_path / "hill.stl")
    sim = sdf_world(model("<mesh><uri>hill.stl</uri></mesh>", pose=f"1 -2 3 {np.pi / 2} 0 0.3"))
    assert sim.world.model.ngeom < 100
    for place in ((3, 4), (12, 9), (2, 15)):
        assert top_at(sim, *place, 3) == pytest.approx(top_at(sim, *place, 2), abs=0.01)


def test_a_robot_with_no_place_starts_on_a_height_map_above_the_ground(sdf_world, tmp_path):
    Image.new("L", (3, 3), 255).save(tmp_path / "plateau.png")
    plateau = model("<heightmap><uri>plateau.png</uri><size>20 20 2</size></heightmap>")
    robots = {"rover": {"file": ROVER, "gazebo_sensors": False}}
    low, high = (sdf_world(GROUND + each, robots=robots).link_state("base_link")[0, 2] for each in ("", plateau))
    assert high - low == pytest.approx(2, abs=2e-3)


def test_a_worlds_joint_holds_a_model_that_would_fall(sdf_world):
    hook = '<joint name="hook" type="fixed"><parent>world</parent><child>held::link</child></joint>'
    boxes = (model(BOX, name, f"{x} 0 3 0 0 0", static=False) for name, x in (("held", 0), ("loose", 5)))
    sim = sdf_world("".join(boxes) + hook)
    sim.step(500)
    assert [position(sim, name)[2] for name in ("held", "loose")] == pytest.approx([3, 3 - 9.8 * 0.5**2 / 2], abs=0.01)
