"""What friction should hold stays put, in every direction, and what slides does so smoothly."""

import mujoco
import numpy as np
import pytest
from robot_kit import FIRST, inertial, joint, link, make_world, pendulum, position_of, run, shape, write_urdf

from sensor_sim.base.errors import ConfigError

ELLIPTIC, PYRAMIDAL = mujoco.mjtCone.mjCONE_ELLIPTIC.value, mujoco.mjtCone.mjCONE_PYRAMIDAL.value
FLOOR = '<worldbody><geom type="plane" size="0 0 1"/></worldbody>'


def friction(name, coefficient):
    return f'<gazebo reference="{name}"><mu1>{coefficient}</mu1><mu2>{coefficient}</mu2></gazebo>'


def tile(folder, *more):
    solid = inertial(0.1, moments=[1e-4] * 3) + shape('<box size="0.1 0.1 0.02"/>', "collision")
    return {"file": write_urdf(folder / "tile.urdf", link("tile", solid), *more), "base": "floating"}


def wheel(name, x, y, radius=0.04):
    tyre = shape(f'<cylinder radius="{radius}" length="0.02"/>', "collision", f'<origin rpy="{np.pi / 2} 0 0"/>')
    hub = joint(name, "base", name, "continuous", f'<origin xyz="{x} {y} 0"/><axis xyz="0 1 0"/>')
    return link(name, inertial(0.2, moments=[2e-4] * 3) + tyre) + hub


def mjcf(folder, inside, name="world.xml"):
    (folder / name).write_text(f"<mujoco>{inside}</mujoco>")
    return folder / name


def test_a_gripped_tile_does_not_sink(tmp_path):
    solid = inertial(0.05, moments=[1e-5] * 3) + shape('<box size="0.04 0.01 0.08"/>', "collision")
    slide = '<origin xyz="0 {} 0"/><axis xyz="0 {} 0"/><limit lower="0" upper="0.03" effort="20"/>'
    fingers = [
        link(name, solid) + joint(name, "palm", name, "prismatic", slide.format(0.055 * side, -side))
        for name, side in (("a", 1), ("b", -1))
    ]
    hand = {"file": write_urdf(tmp_path / "hand.urdf", link("palm"), *fingers), "xyz": [0, 0, 1]}
    world = make_world(hand=hand, load=tile(tmp_path) | {"xyz": [0, 0, 1]})
    world.actuation.command(FIRST, effort={"hand/a": 20.0})
    run(world, 0.5)
    before = position_of(world, "load/tile")[2]
    run(world, 1)
    assert before > 0.995
    assert abs(before - position_of(world, "load/tile")[2]) * 60 < 0.001


@pytest.mark.parametrize("heading", [0.0, 0.4, np.pi / 4])
def test_a_slope_holds_or_lets_go_at_the_same_angle_in_every_direction(tmp_path, heading):
    downhill = np.array([np.cos(heading), np.sin(heading)])
    for pull, acceleration in ((4.5, 0.0), (6.0, 1.0)):
        physics = {"gravity": [*(pull * downhill).tolist(), -10.0]}
        world = make_world({"physics": physics}, tile=tile(tmp_path, friction("tile", 0.5)))
        velocities = run(world, 0.12)[1][:, :2]
        assert (velocities[-1] - velocities[-26]) / 0.05 == pytest.approx(acceleration * downhill, abs=0.02)
        assert acceleration or np.linalg.norm(velocities[-1]) * 60 < 0.005


@pytest.mark.parametrize(("holding", "acceleration"), [(2.0, 0.0), (0.5, (0.981 - 0.5) / 0.03)])
def test_a_joints_friction_holds_up_to_its_value(tmp_path, holding, acceleration):
    hinge = joint("swing", "base", "arm", "continuous", f'<axis xyz="0 1 0"/><dynamics friction="{holding}"/>')
    file = write_urdf(tmp_path / "a.urdf", link("base"), link("arm", inertial(0.5, "0.2 0 0")), hinge)
    assert run(make_world(r={"file": file}), 0.1)[1][-1, 0] == pytest.approx(0.1 * acceleration, rel=0.01, abs=1e-4)


def test_a_skid_steer_turns_at_one_rate_at_every_heading(tmp_path):
    wheels = [
        wheel(f"{end}{side}", x, y) for end, x in (("f", 0.13), ("r", -0.13)) for side, y in (("l", 0.19), ("r", -0.19))
    ]
    file = write_urdf(tmp_path / "a.urdf", link("base", inertial(16, moments=(0.3, 0.4, 0.45))), *wheels)
    world = make_world(r={"file": file, "drive": {"left": ["fl", "rl"], "right": ["fr", "rr"], "timeout": 0}})
    world.actuation.drive(FIRST, 0, 0.0, 1.5, None)
    run(world, 0.5)
    rates = run(world, 2)[1][:, 5].reshape(20, -1).mean(1)
    assert rates.mean() * 2 > np.pi / 2
    assert np.ptp(rates) < 0.05 * rates.mean()


@pytest.mark.parametrize("timestep", [0.002, 0.005])
@pytest.mark.parametrize("twist", [(0.3, 0.0), (0.0, 1.0)])
def test_a_robot_that_drags_its_caster_and_scrubs_its_tyres_does_not_hop(tmp_path, twist, timestep):
    file = write_urdf(
        tmp_path / "a.urdf",
        link("base", inertial(5, "0.03 0 0.05", [0.05] * 3)),
        *(wheel("left", 0, 0.12), wheel("right", 0, -0.12), friction("left", 1), friction("right", 1)),
        link("caster", shape('<sphere radius="0.01"/>', "collision")) + friction("caster", 0.1),
        joint("caster", "base", "caster", inside='<origin xyz="0.12 0 -0.03"/>'),
    )
    drive = {"left": "left", "right": "right", "timeout": 0}
    world = make_world({"timestep": timestep}, r={"file": file, "drive": drive})
    world.actuation.drive(FIRST, 0, *twist, None)
    run(world, 1)
    velocities = run(world, 0.3)[1]
    assert velocities[-1, [0, 5]] == pytest.approx(twist, abs=0.03)
    assert np.abs(np.diff(velocities[:, 2:5], axis=0)).max() / timestep < 0.02


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("", (ELLIPTIC, 100)),
        ('timestep="0.001"', (ELLIPTIC, 100)),
        ('cone="pyramidal"', (PYRAMIDAL, 1)),
        ('impratio="1"', (PYRAMIDAL, 1)),
        ('cone="elliptic" impratio="7"', (ELLIPTIC, 7)),
    ],
)
@pytest.mark.parametrize("is_included", [False, True])
def test_a_urdf_brings_firm_friction_to_a_world_that_does_not_choose(tmp_path, option, expected, is_included):
    text = f"<option {option}/>"
    if is_included:
        text = f'<include file="{mjcf(tmp_path, text, "options.xml").name}"/>'
    model = make_world({"file": mjcf(tmp_path, text + FLOOR)}, r={"file": pendulum(tmp_path)}).model
    assert (model.opt.cone, model.opt.impratio) == expected


def test_our_worlds_and_mesh_worlds_have_firm_friction(tmp_path):
    (mesh := tmp_path / "floor.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    for file in ("ground", "room", mesh):
        model = make_world({"file": file}).model
        assert (model.opt.cone, model.opt.impratio) == (ELLIPTIC, 100)


def test_a_run_that_is_all_mjcf_is_mujocos_own(tmp_path):
    box = '<worldbody><body name="b" pos="0 0 .1"><freejoint/><geom type="box" size=".1 .1 .1"/></body></worldbody>'
    slope = '<option gravity="3 2 -9"/>' + FLOOR
    model = mujoco.MjModel.from_xml_path(str(whole := mjcf(tmp_path, slope + box, "whole.xml")))
    mujoco.mj_step(model, data := mujoco.MjData(model), 100)
    joined = make_world({"file": mjcf(tmp_path, slope)}, r={"file": mjcf(tmp_path, box, "box.xml")})
    for world in (make_world({"file": whole}), joined):
        assert run(world, 0.2)[0][-1].tolist() == data.qpos.tolist()


def test_world_physics_overrides_the_file(tmp_path):
    file = mjcf(tmp_path, '<option cone="pyramidal" impratio="3"><flag gravity="disable"/></option>')
    physics = {"cone": "elliptic", "impratio": 10, "noslip_iterations": 2, "gravity": [0, 0, -1.62]}
    world = make_world({"file": file, "physics": physics}, tile=tile(tmp_path))
    option = world.model.opt
    assert (option.cone, option.impratio, option.noslip_iterations) == (ELLIPTIC, 10, 2)
    assert world.gravity.tolist() == [0, 0, -1.62]
    assert run(world, 1)[1][-1, 2] == pytest.approx(-1.62)
    assert make_world({"file": file, "physics": {"cone": "pyramidal"}}).model.opt.impratio == 3
    assert make_world({"physics": {"cone": "pyramidal"}}).model.opt.impratio == 1


@pytest.mark.parametrize("physics", [{"cone": "round"}, {"impratio": 0}, {"noslip_iterations": -1}, {"gravity": 9.81}])
def test_a_bad_physics_key_is_refused(physics):
    with pytest.raises(ConfigError, match=f"physics.{next(iter(physics))}"):
        make_world({"physics": physics})
