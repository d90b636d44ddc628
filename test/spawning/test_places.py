"""Where what is spawned stands, which names it may take, and what a deletion leaves."""

import pytest
import trimesh
from spawn_kit import BALL, ROVER, advance, state, write

from sensor_sim import ConfigError

DECK = {"shape": "box", "size": [4, 4, 0.2], "xyz": [0, 0, 1.5], "static": True}
HILL = """<mujoco><asset><hfield name="hill" nrow="2" ncol="2" size="3 3 0.01 1" elevation="0 0 0 1"/></asset>
  <worldbody><geom type="plane" size="0 0 1"/><geom type="hfield" hfield="hill" pos="0 0 0.8"/></worldbody></mujoco>"""


def height_on_open_ground(make):
    return state(make(robots={"rover": ROVER}), "base_link")[2]


@pytest.mark.parametrize(("start", "floor"), [([0, 0, 3], 1.6), ([0, 0, 1.5], 1.6), ([0, 0, 1], 0), ([5, 0, 2], 0)])
def test_on_floor_stands_a_robot_on_the_floor_under_its_place(make, start, floor):
    keys = ROVER | {"xyz": start, "on_floor": True, "frame_prefix": "rover/"}
    filed, spawned = make(objects={"deck": DECK}, robots={"rover": keys}), make(objects={"deck": DECK})
    spawned.spawn_robot("rover", keys)
    for sim in (filed, spawned):
        assert state(sim, "rover/base_link")[:3] == pytest.approx([*start[:2], floor + height_on_open_ground(make)])


def test_on_floor_lifts_a_robot_out_of_a_terrain(make):
    sim = make(world={"file": write("hill.xml", HILL)})
    sim.spawn_robot("rover", ROVER | {"on_floor": True})
    assert state(sim, "rover/base_link")[2] == pytest.approx(0.805 + height_on_open_ground(make), abs=0.006)


@pytest.mark.parametrize(
    "more",
    [
        '<geom type="hfield" hfield="hill" pos="0 0 3"/>',
        '<geom type="hfield" hfield="hill" pos="0 0 0.6" euler="180 0 0"/>',
        '<geom type="box" size="2 2 0.01" pos="0 0 0.1" contype="8" conaffinity="8"/>',
        '<geom type="box" size="0.01 0.01 1"/>',
    ],
    ids=["roof", "ceiling", "what it passes through", "post"],
)
@pytest.mark.parametrize(
    "floor",
    [
        '<geom type="plane" size="1 1 1" pos="5 0 0"/>',
        '<geom type="plane" size="0 0 1" pos="0 0 -3"/>'
        + "".join(f'<geom type="box" size="2 1 0.05" pos="0 {y} -0.05"/>' for y in (-1.005, 1.005)),
    ],
    ids=["plane that is drawn elsewhere", "plates with a gap"],
)
def test_on_floor_is_not_misled(make, floor, more):
    assets = HILL.partition("<worldbody>")[0]
    sim = make(world={"file": write("world.xml", f"{assets}<worldbody>{floor}{more}</worldbody></mujoco>")})
    sim.spawn_robot("rover", ROVER | {"on_floor": True})
    assert state(sim, "rover/base_link")[2] == pytest.approx(height_on_open_ground(make))


def test_on_floor_says_when_there_is_none(make, caplog):
    sim = make(world={"file": write("void.xml", "<mujoco/>")})
    sim.spawn_robot("rover", ROVER | {"xyz": [0, 0, 2], "on_floor": True})
    assert state(sim, "rover/base_link")[2] == 2 and "no floor under" in caplog.text


@pytest.mark.parametrize("name", ["probe", "eye_optical", "odom"])
def test_a_running_sensors_frame_cannot_name_an_object(make, name):
    sensors = {"probe": {"type": "imu", "link": "base_link", "xyz": [0, 0, 0.1]}}
    sensors["eye"] = {"type": "camera", "width": 8, "height": 8}
    sim = make(robots={"rover": ROVER | {"gazebo_sensors": False}}, sensors=sensors)
    with pytest.raises(ConfigError, match=f"'{name}' has the name of a frame"):
        sim.spawn(name, BALL)
    assert not sim.spawned and sim.sensors["probe"].frame_id == "probe"


@pytest.mark.parametrize(("deleted", "words"), [("small", "stays, unseen"), ("large", "is gone"), ("apart", None)])
def test_deleting_part_of_a_mesh_worlds_floor_says_what_still_collides(make, caplog, deleted, words):
    scene = trimesh.Scene()
    for name, (start, end) in {"large": (0, 4), "small": (4, 7), "apart": (9, 12)}.items():
        scene.add_geometry(trimesh.creation.box(bounds=[(start, -3, 0), (end, 3, 0.5)]), name)
    scene.export("stages.glb")
    sim = make(world={"file": "stages.glb", "mesh": {"nodes": True}})
    sim.delete(deleted)
    assert ("collides as one solid" in caplog.text) == bool(words) and (words or "") in caplog.text


def test_the_many_contacts_of_detailed_objects_fit_in_the_arena(make):
    """Each piece of their undersides touches the floor."""
    ribs = [(0.02 + 0.015 * k, -1e-4 * (k % 2)) for k in range(13)]
    profile = [(0, 0), *ribs, (0.2, 0.05), (0.19, 0.05), (0, 0.01)]
    trimesh.creation.revolve(profile, sections=60).export("tray.stl")
    sim = make(objects={f"tray_{k}": {"file": "tray.stl", "xyz": [k, 0, 0]} for k in range(4)})
    advance(sim, 0.01)
    data = sim.world.physics.data(0)
    assert data.ncon > 7000 and data.nefc == 3 * data.ncon and not data.warning.number.any()
    assert state(sim, "tray_3")[2] == pytest.approx(0, abs=1e-3)


def test_a_spawned_robot_has_the_place_on_earth_that_the_worlds_file_gave_at_the_start(make):
    earth = "<spherical_coordinates><latitude_deg>48</latitude_deg></spherical_coordinates>"
    sim = make(world={"file": write("earth.sdf", f'<sdf version="1.9"><world name="w">{earth}</world></sdf>')})
    write("earth.sdf", "<sdf><world>half saved")
    sim.spawn_robot("rover", ROVER, {"fix": {"type": "gnss", "link": "rover/base_link"}})
    assert sim.sensors["fix"].options.latitude_deg == 48
