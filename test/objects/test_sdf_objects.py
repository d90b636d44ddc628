import numpy as np
import pytest
from object_kit import advance, path, state, track, turn_between, write, yaw

BOX = "<geometry><box><size>.2 .2 .2</size></box></geometry>"
LINK = f'<visual name="v">{BOX}</visual><collision name="c">{BOX}</collision>'


def write_model(name, inside):
    write(f"models/{name}/model.config", '<model><sdf version="1.9">model.sdf</sdf></model>')
    return write(f"models/{name}/model.sdf", f'<sdf version="1.9"><model name="{name}">{inside}</model></sdf>')


def actor_world(place, inside):
    world = write("w.sdf", f'<sdf version="1.9"><world name="w"><actor name="ann">{inside}</actor></world></sdf>')
    return place({}, world={"file": world, "timestep": 0.01})


def trajectory(*waypoints):
    points = "".join(f"<waypoint><time>{time}</time><pose>{pose}</pose></waypoint>" for time, pose in waypoints)
    return f'<trajectory id="0" type="walk">{points}</trajectory>'


def test_an_sdf_model_by_file_folder_or_address_is_fixed_loose_or_on_a_path(place):
    file = write_model("block", f'<static>true</static><link name="l"><pose>0 0 .1 0 0 0</pose>{LINK}</link>')
    sim = place(
        {
            "as_written": {"file": file, "xyz": [0, 0, 0.05]},
            "freed": {"file": "models/block", "xyz": [0, 1, 0.05], "static": False},
            "moved": {"file": "model://block", "xyz": [-0.4, 1, 0], "path": path("time,x,y\n0,0,0\n2,1,0\n")},
        }
    )
    advance(sim, 1.0)
    assert [each.kind for each in sim.world.entities.values()] == ["scenery", "object", "object"]
    positions = [state(sim, name)[:3] for name in sim.world.entities]
    np.testing.assert_allclose(positions, [(0, 0, 0.05), (0.3, 1, 0), (0.1, 1, 0)], atol=0.01)


def test_an_sdf_joint_keeps_its_limits_in_a_world_of_degrees(place):
    axis = "<axis><xyz>0 0 1</xyz><limit><lower>-1</lower><upper>1</upper></limit></axis>"
    joint = f'<joint name="hinge" type="revolute"><parent>world</parent><child>leaf</child>{axis}</joint>'
    sim = place({"door": {"file": write_model("gate", f'<link name="leaf">{LINK}</link>{joint}'), "xyz": [0, 0, 1]}})
    assert sim.world.model.joint("door/hinge").range.tolist() == [-1, 1]


@pytest.mark.parametrize(("height", "soles"), [(0, 0), (1.05, 0), (4, 3)])
def test_an_actor_walks_its_trajectories_in_turn_from_its_own_pose(place, caplog, height, soles):
    out = trajectory((0, "0 0 0 0 0 0"), (2, "2 0 0 0 0 0"))
    back = trajectory((5, "2 0 0 0 0 0"), (6, "2 0 0 0 0 3"), (8, "0 0 0 0 0 3"))
    skin = "<skin><filename>walk.dae</filename></skin>"
    script = f"<script><delay_start>1</delay_start>{out}{back}</script>"
    sim = actor_world(place, f"<pose>5 0 {height} 0 0 {np.pi / 2}</pose>{skin}{script}")
    states = track(sim, ["ann"], 8, 1.0)[[0, 1, 2, 3, 4, 7], 0]
    np.testing.assert_allclose(states[:, :3], [(5, y, soles) for y in (0, 1, 2, 2, 1, 1)], atol=0.01)
    assert turn_between(yaw(states), np.pi / 2 + np.array([0, 0, 0, 3, 3, 0])).max() < 0.02
    assert sim.world.entities["ann"].label == "person" and "our own person" in caplog.text


def test_an_actor_of_links_is_those_links(place):
    script = trajectory((0, "0 0 1 0 0 0"), (1, "1 0 1 0 0 0"))
    sim = actor_world(place, f'<link name="l">{LINK}</link><script><loop>false</loop>{script}</script>')
    np.testing.assert_allclose(track(sim, ["ann"], 1.5, 0.5)[:, 0, :3], [(0.5, 0, 1), (1, 0, 1), (1, 0, 1)], atol=1e-6)
    assert sim.world.names.links == ["world", "ann"]


def test_an_actor_with_no_script_stands(place):
    sim = actor_world(place, "<pose>1 2 1 0 0 0.5</pose><skin><filename>a.dae</filename></skin>")
    assert state(sim, "ann")[:3].tolist() == [1, 2, 0] and yaw(state(sim, "ann")) == pytest.approx(0.5)
