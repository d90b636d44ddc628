"""What lies behind the standard services, which need a package that only a full ROS has."""

import math

import numpy as np
import pytest
import trimesh
from spawn_kit import BALL, PENDULUM, ROVER, state, write

from sensor_sim.ros import entity_search
from sensor_sim.ros.entity_resources import ResourceSpawner, SpawnOrder, StandardRefusalError

CRATE = """<?xml version="1.0"?><sdf version="1.9"><model name="crate"><link name="link">
  <collision name="c"><geometry><box><size>2 1 0.5</size></box></geometry></collision>%s</link></model></sdf>"""
IMU = '<sensor name="imu" type="imu"><update_rate>50</update_rate></sensor>'
BRICK = (
    '<robot name="brick"><link name="a"><collision><geometry><box size="1 1 1"/></geometry></collision></link></robot>'
)
TURNED = np.array([1, 2, 3, 0, 0, math.sqrt(0.5), math.sqrt(0.5)])


def order(name="", renames=False, uri="", text="", namespace="", frame="", pose=TURNED):
    return SpawnOrder(name, renames, uri, text, namespace, frame, pose)


@pytest.fixture
def spawning(make, tmp_path):
    for name, sensor in (("crate", ""), ("probe", IMU)):
        (folder := tmp_path / "models" / name).mkdir(parents=True)
        (folder / "model.sdf").write_text(CRATE % sensor)
        (folder / "model.config").write_text('<model><sdf version="1.9">model.sdf</sdf></model>')
    sim = make(world={"model_paths": ["models"]})
    spawner = ResourceSpawner(sim)
    yield sim, spawner
    spawner.close()


def test_each_format_becomes_an_object_or_a_robot(spawning, tmp_path):
    sim, spawner = spawning
    trimesh.creation.box().export("cube.stl")
    assert spawner.spawnables() == ["model://crate", "model://probe"]
    orders = {
        "rover": (order("rover", uri=f"file://{ROVER['file']}"), "robot"),
        "crate": (order(uri="model://crate"), "object"),
        "crate_2": (order(renames=True, text=CRATE % ""), "object"),
        "probe": (order("probe", uri="model://probe", namespace="fleet/one"), "robot"),
        "brick": (order(text=f"\n{BRICK}"), "object"),
        "arm": (order("arm", text=PENDULUM), "robot"),
        "my_cube": (order("my cube", renames=True, uri=(tmp_path / "cube.stl").as_uri()), "object"),
    }
    for name, (each, kind) in orders.items():
        assert (spawner.spawn(each), sim.world.entities[name].kind) == (name, kind)
    assert [sim.world.entities[name].namespace for name in ("rover", "probe", "arm")] == ["", "/fleet/one", "/arm"]
    assert state(sim, "crate")[:7] == pytest.approx(TURNED)
    spawner.spawn(order("beside", text=BRICK, frame="crate", pose=np.array([1, 0, 0, 0, 0, 0, 2.0])))
    assert state(sim, "beside")[:7] == pytest.approx([1, 3, *TURNED[2:]])


@pytest.mark.parametrize(
    ("refused", "code"),
    [
        (order("x"), "NO_RESOURCE"),
        (order("world", text=BRICK), "NAME_NOT_UNIQUE"),
        (order("a b", text=BRICK), "NAME_INVALID"),
        (order(text="<usd/>"), "UNSUPPORTED_FORMAT"),
        (order(text="no XML"), "RESOURCE_PARSE_ERROR"),
        (order(uri="model://absent"), "RESOURCE_PARSE_ERROR"),
        (order(uri="model://probe", namespace="1 2"), "NAMESPACE_INVALID"),
        (order(text=BRICK, pose=np.zeros(7)), "INVALID_POSE"),
        (order(text=BRICK, frame="map"), "INVALID_POSE"),
    ],
)
def test_a_refusal_has_the_standards_code(spawning, refused, code):
    sim, spawner = spawning
    with pytest.raises(StandardRefusalError) as caught:
        spawner.spawn(refused)
    assert (caught.value.code, sim.spawned) == (code, [])


def test_a_robot_at_the_default_height_stands_on_the_floor(spawning):
    sim, spawner = spawning
    spawner.spawn(order("rover", uri=ROVER["file"], pose=np.array([4, 5, 0, 0, 0, 0, 1.0])))
    assert state(sim, "base_link")[:3] == pytest.approx([4, 5, 0.06], abs=1e-3)  # That is its wheels' radius.


def test_categories_tags_and_bounds(make):
    plank = {"shape": "box", "size": [4, 0.2, 0.2], "xyz": [10, 0, 1], "rpy": [0, 0, math.pi / 4], "static": True}
    objects = {"plank_1": plank, "ball": BALL, "walker": {"shape": "person", "xyz": [0, 4, 0]}}
    world = make(objects=objects, robots={"arm": {"file": write("arm.xml", PENDULUM)}}).world
    categories = {name: entity_search.category_of(world, entity) for name, entity in world.entities.items()}
    assert categories == {"arm": "ROBOT", "plank_1": "STATIC_OBJECT", "ball": "DYNAMIC_OBJECT", "walker": "HUMAN"}
    plank = world.entities["plank_1"]
    assert entity_search.tags_of(plank) == ["plank", "scenery"]
    assert entity_search.box_of(world, plank)[1] == pytest.approx(np.array([[-2, -0.1, -0.1], [2, 0.1, 0.1]]))
    # This point is within the plank's box along the world's axes, and 1.314 m from the plank.
    beside = np.array([11.0, -1, 1])
    assert [entity_search.meets_sphere(world, plank, beside, radius) for radius in (1.31, 1.32)] == [False, True]
    reaches = [entity_search.meets_box(world, plank, np.array([beside + half, beside - half])) for half in (0.92, 0.94)]
    assert reaches == [False, True]
