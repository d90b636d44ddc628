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


def test_an_actor_faces_as_each_trajectory_starts(place):
    out, back = (trajectory((0, f"{x} 0 0 0 0 {turn}"), (2, f"{2 - x} 0 0 0 0 {turn}")) for x, turn in ((0, 0), (2, 3)))
    sim = actor_world(place, f"<skin><filename>a.dae</filename></skin><script>{out}{back}</script>")
    assert turn_between(yaw(track(sim, ["ann"], 3, 1.0)[[0, 2], 0]), np.array([0, 3])).max() < 0.02


def test_an_actor_that_is_included_twice_gets_a_free_name(place):
    write("guest.sdf", '<sdf version="1.9"><actor name="guest"><skin><filename>a.dae</filename></skin></actor></sdf>')
    guest = "<include><uri>guest.sdf</uri></include>"
    sim = place({}, world={"file": write("w.sdf", f'<sdf version="1.9"><world name="w">{guest * 2}</world></sdf>')})
    assert list(sim.world.entities) == ["guest", "guest_0"]


def test_a_slippery_object_slides_on_a_slippery_world_by_the_lesser_friction(place):
    def solid(geometry, mu):
        surface = f"<surface><friction><ode><mu>{mu}</mu><mu2>{mu}</mu2></ode></friction></surface>"
        return f'<link name="l"><collision name="c">{geometry}{surface}</collision></link>'

    ice = f'<model name="ice"><static>1</static>{solid("<geometry><plane/></geometry>", 0.1)}</model>'
    world = write("w.sdf", f'<sdf version="1.9"><world name="w"><gravity>2 0 -10</gravity>{ice}</world></sdf>')
    sim = place({"puck": {"file": write_model("puck", solid(BOX, 0.3)), "xyz": [0, 0, 0.1]}}, world={"file": world})
    advance(sim, 1.0)
    assert state(sim, "puck")[7] == pytest.approx(2 - 0.1 * 10, rel=0.03)


def test_a_label_holds_for_all_of_a_models_loose_links(place):
    file = write_model("pair", f'<link name="a">{LINK}</link><link name="b"><pose>1 0 0 0 0 0</pose>{LINK}</link>')
    sim = place({"two": {"file": file, "label": "parcel"}, "can_clone_3": {"shape": "sphere", "radius": 0.1}})
    labels = {name: entity.label for name, entity in sim.world.entities.items()}
    assert labels == {"two": "parcel", "two/b": "parcel", "can_clone_3": "can"}
