"""The names and the lights of a world that is a mesh."""

import mujoco
import numpy as np
import pytest
import trimesh

from sensor_sim import ConfigError, Simulation

ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": False}


def save(folder, suffix, edit=lambda header: None):
    scene = trimesh.Scene()
    for name, x in (("Crate.001", 1), ("shelf", -2)):
        scene.add_geometry(trimesh.creation.box(bounds=[(x, -1, 0), (x + 1, 1, 1)]), name, name)
    path = folder / f"world{suffix}"
    scene.export(path, **({"tree_postprocessor": edit} if suffix == ".glb" else {}))
    return path


def load(path, robots=None, **mesh):
    return Simulation.from_parameters({"world": {"file": str(path), "mesh": mesh}, "robots": robots or {}})


@pytest.mark.parametrize("suffix", [".glb", ".obj"])
def test_nodes_become_scenery_that_is_seen_and_touched_by_name(tmp_path, suffix):
    path = save(tmp_path, suffix)
    with load(path) as sim:
        assert sim.world.names.links == ["world"]
    with load(path, {"rover": ROVER | {"xyz": [0.9, 0, 0.06]}}, nodes=True) as sim:
        world, geoms = sim.world, sim.world.blueprint.geoms
        crate = world.entities["Crate_001"]
        assert (crate.kind, crate.label, world.entities["shelf"].kind) == ("scenery", "Crate", "scenery")
        assert world.blueprint.bodies.rest.positions[crate.root] == pytest.approx([1.5, 0, 0.5])
        look, top, solid = geoms.rest_positions[geoms.body == crate.root]  # Its top is wide enough to be a floor.
        assert [*look, *top, *solid] == pytest.approx([1.5, 0, 0.5, 1.5, 0, 0.9975, 1.5, 0, 0.4995], abs=1e-6)
        assert geoms.is_seen[geoms.body == crate.root].tolist() == [True, False, False]
        mujoco.mj_forward(world.model, data := mujoco.MjData(world.model))
        touched = {world.names.links[body] for body in geoms.body[data.contact.geom.ravel()]}
        assert "Crate_001" in touched and "shelf" not in touched


def test_a_node_of_two_materials_is_one_link_and_one_with_no_name_is_none(tmp_path):
    def edit(header):
        header["meshes"][0]["primitives"] += header["meshes"][1]["primitives"]
        next(node for node in header["nodes"] if node.get("name") == "shelf").pop("name")

    with load(save(tmp_path, ".glb", edit), nodes=True) as sim:
        assert sim.world.names.links == ["world", "Crate_001"]


def test_a_file_with_no_names_or_lights_is_warned_of(tmp_path, caplog):
    with load(save(tmp_path, ".stl"), nodes=True, file_lights=True) as sim:
        assert sim.world.names.links == ["world"]
    assert "names no node" in caplog.text and "has none" in caplog.text


def test_a_lamp_is_half_as_bright_at_its_reach(tmp_path):
    def floor_level(**lamp):
        mesh = {"daylight": 0, "lights": {"lamp": {"xyz": [0, 0, 2], "color": [1, 0, 0], **lamp}}}
        (tmp_path / "floor.obj").write_text("v -9 -9 0\nv 9 -9 0\nv 0 9 0\nf 1 2 3\n")
        eye = {"type": "camera", "link": "world", "xyz": [0, 0, 1], "rpy": [0, np.pi / 2, 0], "width": 8, "height": 8}
        parameters = {"world": {"file": str(tmp_path / "floor.obj"), "mesh": mesh}, "sensors": {"eye": eye}}
        with Simulation.from_parameters(parameters) as sim:
            return sim.step(50)[0].data.color[0, 4, 4].numpy().astype(float)

    far, near = floor_level(reach=1e3), floor_level(reach=2)
    assert far[0] > 150 and near == pytest.approx([far[0] / 2, 0, 0], abs=2)


def test_a_gltf_files_lights_follow_their_nodes_and_keep_their_ratios(tmp_path):
    def edit(header):
        spot = {"type": "spot", "intensity": 200, "color": [1, 0.5, 0], "spot": {"outerConeAngle": np.pi / 6}}
        header["extensions"] = {"KHR_lights_punctual": {"lights": [spot, {"type": "point", "intensity": 800}]}}
        lit, first = (
            [{"extensions": {"KHR_lights_punctual": {"light": index}}} for index in (0, 1)],
            len(header["nodes"]),
        )
        quarter_turn_about_x = [-(0.5**0.5), 0, 0, 0.5**0.5]
        header["nodes"] += [
            {"translation": [0, 3, 0], "rotation": quarter_turn_about_x, "children": [first + 1]},
            lit[0] | {"translation": [1, 0, -0.5]},
            lit[1] | {"matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 4, 2, 0, 1]},
        ]
        header["scenes"][0]["nodes"] += [first, first + 2]

    path = save(tmp_path, ".glb", edit)
    with load(path) as sim:
        assert len(sim.world.blueprint.lights) == 1
    with load(path, file_lights=True, rpy=[np.pi / 2, 0, 0], scale=2) as sim:
        _, spot, point = sim.world.blueprint.lights
    assert (spot.kind, point.kind, spot.cutoff) == ("spot", "point", pytest.approx(30))
    assert [*spot.position, *spot.direction, *point.position] == pytest.approx([2, 0, 5, 0, 0, -1, 8, 0, 4], abs=1e-6)
    assert [*spot.glow.diffuse, *point.glow.diffuse] == pytest.approx([0.25, 0.125, 0, 1, 1, 1])


def test_a_light_that_points_nowhere_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"world.mesh.lights.lamp.direction: .* points nowhere"):
        load(save(tmp_path, ".stl"), lights={"lamp": {"direction": [0, 0, 0]}})
