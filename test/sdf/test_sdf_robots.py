import contextlib
import math

import numpy as np
import pytest
from sdf_kit import GROUND, ball, box, cart, fixture, include, inertial, joint, solid, write_model, write_world

from sensor_sim import ConfigError, Simulation
from sensor_sim.cli import commands as cli
from sensor_sim.sensors.gnss import GnssOptions
from sensor_sim.stream import Stream
from sensor_sim.sweep.plan import make_plan
from sensor_sim.sweep.worker import Worker

WALL = fixture("wall", "0 3.5 0.5 0 0 0", solid(box("10 1 1")))
IMU = '<sensor name="imu" type="imu"><update_rate>50</update_rate></sensor>'


@pytest.fixture
def start(tmp_path):
    """Simulates the inside of a model as the robot `r`, or the inside of a world, or both."""
    with contextlib.ExitStack() as stack:

        def make(model=None, world=None, keys=None, **parameters):
            if model:
                parameters["robots"] = {"r": {"file": write_model(tmp_path / "r", model), **(keys or {})}}
            if world:
                parameters["world"] = {"file": write_world(tmp_path / "w.sdf", world), "timestep": 0.002}
            return stack.enter_context(Simulation.from_parameters(parameters))

        yield make


def position(sim, link):
    return sim.link_state(link)[0, :3].tolist()


def test_a_model_stands_and_drives_on_a_skid_with_friction_of_its_own(start):
    sim = start(cart())
    assert position(sim, "left_wheel") == pytest.approx([0, 0.15, 0.05])
    sim.drive(0.4, 1.0)
    sim.step(240)
    assert sim.link_state("base")[0, 7:9].norm() == pytest.approx(0.4, abs=0.02)
    assert sim.link_state("base")[0, 12] == pytest.approx(1.0, abs=0.05)


def test_a_worlds_own_robot_scans_from_where_the_world_puts_it(start, tmp_path):
    write_model(tmp_path / "cart", cart())
    nested = f'<model name="bot"><pose degrees="true">1 1 0.05 0 0 90</pose>{include("cart")}</model>'
    sim = start(world=GROUND + WALL + nested)
    assert {"/scan", "/odom"} <= {topic.name for topic in Stream(sim).topics}
    sim.drive(0.4, 0)
    sim.step(200)
    sim.drive(0, 0)
    sim.step(300)
    x, y, _ = position(sim, "cart::base")
    assert (x, y) == pytest.approx((1, 1.16), abs=0.02)
    np.testing.assert_allclose(sim.sensors["laser"].read().data.ranges.ravel(), (3 - y) / np.cos([-0.2, 0, 0.2]), 1e-3)


def test_a_worlds_sensors_leave_the_plain_names_to_the_users_robot(start):
    sim = start(cart(), GROUND + fixture("post", "2 0 1 0 0 0", IMU))
    assert set(sim.sensors) == {"odom", "laser", "post_imu"}
    sim.step(50)
    assert position(sim, "post/link") == pytest.approx([2, 0, 1])
    with pytest.raises(ConfigError, match="has the name of another robot"):
        start(cart(), fixture("r", "0 0 0 0 0 0", IMU))


def test_a_section_of_its_name_configures_a_worlds_robot(start):
    posts = fixture("a", "2 0 1 0 0 0", IMU) + fixture("b", "3 0 1 0 0 0", IMU)
    sim = start(world=posts, robots={"a": {"xyz": [0, 5, 1]}})
    assert set(sim.sensors) == {"imu", "b_imu"}
    assert position(sim, "link") == pytest.approx([0, 5, 1])


@pytest.mark.parametrize("kind", ["revolute", "reversed", "ball", "universal"])
def test_a_joint_with_no_plugin_swings_with_a_pendulums_period(start, kind):
    length, angle = 0.5, 0.1
    bob = f'<link name="bob"><pose>{length * math.sin(angle)} 0 {2 - length * math.cos(angle)} 0 0 0</pose>'
    axes = "<axis><xyz>0 1 0</xyz></axis><axis2><xyz>1 0 0</xyz></axis2>"
    ends = ("revolute", "bob", "world") if kind == "reversed" else (kind, "world", "bob")
    pivot = joint("j", *ends, f'<pose relative_to="__model__">0 0 2 0 0 0</pose>{axes}')
    sim = start(f"{bob}{inertial(1, 1e-6)}</link>{pivot}")
    assert position(sim, "bob") == pytest.approx([0, 0, 2])
    sim.step(round(math.pi * math.sqrt(length / 9.81) * 1e9 / sim.step_ns))
    assert 2 * math.asin(sim.link_state("bob")[0, 4]) == pytest.approx(2 * angle, rel=0.03)
    if kind in ("revolute", "reversed"):
        assert sim.joint_state("j")[0, 0] == pytest.approx(2 * angle * (1 if kind == "revolute" else -1), rel=0.03)


def test_a_controlled_joint_holds_its_load_and_its_sensor_feels_it(start):
    sensor = '<sensor name="load" type="force_torque"><update_rate>50</update_rate></sensor>'
    sim = start(
        f"""<link name="arm"><pose>0.5 0 1 0 0 0</pose>{inertial(2, 0.01)}</link>
        {joint("j", "revolute", "world", "arm", f"<pose>-0.5 0 0 0 0 0</pose><axis><xyz>0 1 0</xyz></axis>{sensor}")}
        <plugin filename="gz-sim-joint-position-controller-system"><joint_name>j</joint_name></plugin>"""
    )
    sim.step(500)
    assert sim.sensors["load"].read().data.torque[0].tolist() == pytest.approx([0, 2 * 9.81 * 0.5, 0], abs=0.05)


def test_a_second_joint_to_one_link_closes_a_loop(start):
    about_y = "<axis><xyz>0 1 0</xyz></axis>"
    text = f'<link name="bar"><pose>0.5 0 2 0 0 0</pose>{inertial(1, 0.1)}</link>'
    for name, x in (("a", 0), ("b", 1)):
        text += f'<link name="{name}"><pose>{x - 0.3} 0 2.4 0 0 0</pose>{inertial(0.1, 0.01)}</link>'
        text += joint(f"{name}_top", "revolute", "world", name, about_y)
        text += joint(f"{name}_end", "revolute", name, "bar", f"<pose>{x - 0.5} 0 0 0 0 0</pose>{about_y}")
    sim = start(text)
    sim.step(200)
    assert sim.joint_state("a_top")[0, 0] > 0.3
    assert sim.link_state("bar")[0, 4] == pytest.approx(0, abs=2e-3)


def test_inertias_are_sdfs_default_or_computed_or_mended(start, caplog):
    pair = solid(box("0.1 0.1 0.1"), "0.2 0 0 0 0 0") + solid(box("0.1 0.1 0.1"), "-0.2 0 0 0 0 0", name="d")
    wrong = "<inertial><inertia><ixx>1</ixx><iyy>1</iyy><izz>9</izz></inertia></inertial>"
    egg = solid("<ellipsoid><radii>0.1 0.2 0.3</radii></ellipsoid>")
    sim = start(
        f'<link name="plain"/><link name="auto"><inertial auto="true"/>{pair}</link>'
        + f'<link name="bad">{wrong}{egg}</link>'
        + joint("j", "fixed", "plain", "auto")
        + joint("k", "fixed", "plain", "bad")
    )
    plain, auto = (sim.world.model.body(name) for name in ("plain", "auto"))
    assert (plain.mass[0], auto.mass[0]) == pytest.approx((1, 2))
    assert sorted(auto.inertia) == pytest.approx(np.array([0, 0.08, 0.08]) + 2 * 0.01 / 6)
    assert "impossible inertia of bad" in caplog.text
    assert position(sim, "plain")[2] == pytest.approx(0.3)


def test_a_robot_has_sdfs_own_shapes_and_lights(start, caplog):
    cone = solid("<cone><radius>0.2</radius><length>1</length></cone>")
    lamp = '<light name="lamp" type="point"><pose>0 0 1 0 0 0</pose></light><battery/><battery/>'
    probe = {"type": "lidar", "xyz": [-1, 0, 0.25], "rings": 1, "columns": 4, "elevation_deg": [0, 0], "rolling": False}
    sim = start(f'<link name="a">{cone}{lamp}</link>', sensors={"probe": probe})
    sim.step(100)
    assert position(sim, "a") == pytest.approx([0, 0, 0.5], abs=2e-3)
    assert sim.sensors["probe"].read().data.ranges.min() == pytest.approx(1 - 0.15, abs=3e-3)
    assert sim.world.model.body("a").id in sim.world.model.light_bodyid
    assert caplog.text.count("<battery>") == 1


def test_a_link_with_no_visual_is_not_seen(start):
    hidden = f'<static>1</static><link name="a"><collision name="c"><geometry>{ball(0.5)}</geometry></collision></link>'
    probe = {"type": "lidar", "xyz": [-1, 0, 0.25], "rings": 1, "columns": 4, "elevation_deg": [0, 0], "rolling": False}
    sim = start(hidden, sensors={"probe": probe})
    sim.step(100)
    assert sim.sensors["probe"].read().data.ranges.isinf().all()


def test_the_worlds_place_and_field_are_the_sensors_defaults(start):
    place = "<latitude_deg>55</latitude_deg><longitude_deg>-3</longitude_deg><elevation>20</elevation>"
    world = f"<spherical_coordinates>{place}</spherical_coordinates><magnetic_field>1e-5 0 0</magnetic_field>"
    sensors = {"fix": {"type": "gnss"}, "own": {"type": "gnss", "latitude_deg": 10}}
    sim = start(world=world + fixture("post", "0 0 0 0 0 0", IMU), sensors=sensors)
    later = [sim.add_sensor("later", {"type": "gnss", "altitude": 3}), sim.add_sensor("typed", GnssOptions(altitude=3))]
    sim.step(500)
    for data in (sensor.read().data for sensor in later):
        assert (data.latitude_deg, data.longitude_deg, data.altitude) == pytest.approx((55, -3, 3))
    fix, own, imu = (sim.sensors[name].read().data for name in ("fix", "own", "imu"))
    assert (fix.latitude_deg, fix.altitude, own.latitude_deg, own.longitude_deg) == pytest.approx((55, 20, 10, -3))
    assert imu.magnetic_field[0].tolist() == pytest.approx([1e-5, 0, 0])


def test_init_starts_the_robot_on_free_floor(tmp_path):
    floor = fixture("floor", "0 0 0.05 0 0 0", solid(box("20 20 0.1")))
    things = fixture("block", "0 0 1 0 0 0", solid(box("2 2 2"))) + fixture(
        "mat", "0 -2 0.1 0 0 0", solid(box("2 2 0.2"))
    )
    write_model(tmp_path / "far/away/roof", f'<static>1</static><link name="l">{solid(box("20 20 0.1"))}</link>')
    roof = include("model://roof", "<pose>0 0 3 0 0 0</pose>")
    world = write_world(tmp_path / "my worlds/w.world", GROUND + floor + things + roof + include("model://absent"))
    robot, output = write_model(tmp_path / "cart", cart()), tmp_path / "cart/cart.yaml"
    cli.init(robot, output=output, world=str(world), model_path=[tmp_path / "far/away"], skip_missing=True)
    with Simulation.from_file(output) as sim:
        before = position(sim, "base")
        sim.step(200)
        assert position(sim, "base") == pytest.approx(before, abs=2e-3)
    assert before[2] == pytest.approx(0.15)
    assert 1.3 < max(map(abs, before[:2])) < 2


@pytest.mark.filterwarnings("error")
def test_init_keeps_clear_of_a_worlds_own_robot_and_refuses_a_urdf_as_the_world(tmp_path):
    robot, output = write_model(tmp_path / "cart", cart()), tmp_path / "cart.yaml"
    (urdf := tmp_path / "w.urdf").write_text('<robot name="w"><link name="l"/></robot>')
    with pytest.raises(ConfigError, match="--world is the URDF"):
        cli.init(robot, output=output, world=str(urdf))
    world = write_world(tmp_path / "w.sdf", GROUND + include("cart", "<pose>0 0 0.05 0 0 0</pose>"))
    cli.init(robot, output=output, world=str(world))
    with Simulation.from_file(output) as sim:
        assert math.dist(position(sim, "base"), position(sim, "cart/base")) > 0.45


def test_a_sweeps_worker_gets_the_models_from_wherever_they_were_found(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for folder in ("a/one", "b/two"):
        write_model(home / folder, f'<static>1</static><link name="l">{solid(box("1 1 1"))}</link>')
    write_world(home / "w.sdf", include("model://one") + include("model://two"))
    (file := home / "p.yaml").write_text("/**:\n  ros__parameters:\n    world: {file: w.sdf, model_paths: [a]}\n")
    with monkeypatch.context() as patch:
        patch.setattr("os.environ", {"GZ_SIM_RESOURCE_PATH": str(home / "b"), "HOME": str(home)})
        Simulation.from_file(file).close()
        plan, worker = make_plan([file], 0.01, {"seed": [1]}), Worker()
        home.rename(tmp_path / "gone")
        worker.prepare(plan)
        result = worker.record("run_0")
        worker.clean_up()
    assert "metadata.yaml" in result


def test_init_gives_the_robot_a_name_that_the_world_does_not_use(tmp_path):
    robot, output = write_model(tmp_path / "cart", cart()), tmp_path / "cart.yaml"
    world = write_world(tmp_path / "w.sdf", GROUND + include("cart", "<name>model</name><pose>0 0 0.05 0 0 0</pose>"))
    cli.init(robot, output=output, world=str(world))
    with Simulation.from_file(output) as sim:
        assert set(sim.world.robots) == {"model", "model_0"}
