import numpy as np
import pytest
import trimesh
from PIL import Image
from robot_kit import joint, link, make_world, mesh_points, shape, write_urdf

from sensor_sim import Simulation
from sensor_sim.loading.meshes.coarse import coarsened
from sensor_sim.messages.shapes import unpack
from sensor_sim.stream.scene import scene_message

ROCK = '<mesh filename="rock.stl"/>'
PAINT = '<material name="paint"><texture filename="paint.png"/></material>'


def write_rock(folder, radius=0.2):
    folder.mkdir(exist_ok=True)
    trimesh.creation.icosphere(3, radius).export(folder / "rock.stl")
    Image.new("RGB", (8, 8), (200, 40, 0)).save(folder / "paint.png")


def test_robots_share_their_meshes_and_textures(tmp_path):
    write_rock(tmp_path)
    shapes = shape(ROCK) + shape(ROCK, "collision") + shape('<box size="1 1 1"/>', inside=PAINT)
    file = write_urdf(tmp_path / "rock.urdf", link("rock", shapes))
    one = make_world(a={"file": file}).model
    world = make_world(**{name: {"file": file, "xyz": [index, 0, 0]} for index, name in enumerate("abc")})
    assert (world.model.nmeshvert, world.model.ntexdata) == (one.nmeshvert, one.ntexdata)
    assert mesh_points(world, "c/rock_visual_0").mean(axis=0) == pytest.approx([2, 0, 0], abs=1e-6)


def test_files_of_one_name_in_two_folders_stay_apart(tmp_path):
    robots = {}
    for name, radius in (("small", 0.1), ("large", 0.3), ("twin", 0.3)):
        folder = tmp_path / ("small" if name == "small" else "large")
        write_rock(folder, radius)
        (file := folder / "rock.xml").write_text(
            '<mujoco><asset><mesh file="rock.stl"/></asset>'
            '<worldbody><body name="rock"><geom name="rock" type="mesh" mesh="rock"/></body></worldbody></mujoco>'
        )
        robots[name] = {"file": file}
    world = make_world(**robots)
    radii = [np.linalg.norm(mesh_points(world, f"{name}/rock"), axis=1).max() for name in robots]
    assert radii == pytest.approx([0.1, 0.3, 0.3], abs=1e-6) and world.model.nmesh == 2


def test_a_worlds_plain_textures_can_still_be_painted_one_by_one(tmp_path):
    assets = "".join(
        f'<texture name="{name}" type="2d" builtin="flat" width="4" height="4"/>'
        f'<material texture="{name}" name="{name}"/>'
        for name in "ab"
    )
    (tmp_path / "world.xml").write_text(f"<mujoco><asset>{assets}</asset></mujoco>")
    model = make_world({"file": tmp_path / "world.xml"}).model
    assert model.material("b").texid.max() == model.texture("b").id != model.texture("a").id


def test_a_worlds_equal_meshes_and_images_keep_their_names(tmp_path):
    write_rock(tmp_path)
    assets = "".join(
        f'<mesh name="{name}" file="rock.stl"/><texture name="{name}" type="2d" file="paint.png"/>' for name in "ab"
    )
    geoms = "".join(f'<geom name="{name}" type="mesh" mesh="{name}"/>' for name in "ab")
    (tmp_path / "world.xml").write_text(f"<mujoco><asset>{assets}</asset><worldbody>{geoms}</worldbody></mujoco>")
    model = make_world({"file": tmp_path / "world.xml"}).model
    assert model.geom("b").dataid == model.mesh("b").id != model.mesh("a").id
    assert model.texture("b").id != model.texture("a").id


@pytest.mark.parametrize(("count", "is_whole"), [(40, True), (200, False)])
def test_the_scene_has_a_mesh_whole_once_however_often_it_is_placed(tmp_path, caplog, count, is_whole):
    write_rock(tmp_path)
    parts = [link(f"rock{index}", shape(ROCK)) + joint(f"{index}", "field", f"rock{index}") for index in range(count)]
    world = make_world(field={"file": write_urdf(tmp_path / "field.urdf", link("field"), *parts)})
    assert world.model.nmesh == 1
    first, *copies = [each.triangles for each in unpack(scene_message(world)) if each.namespace == "field"]
    assert len(first) == 1280 and len(copies) == count - 1 and sum(map(len, copies)) <= 50_000
    assert (len(copies[-1]) == len(first)) == is_whole == ("fewer triangles" not in caplog.text)
    assert np.linalg.det(copies[-1]).sum() / 6 == pytest.approx(4 / 3 * np.pi * 0.2**3, rel=0.15)


def test_a_flat_mesh_is_coarsened_to_its_corners():
    sheet = trimesh.Trimesh([(0, 0, 0), (2, 0, 0), (2, 1, 0), (0, 1, 0)], [(0, 1, 2), (0, 2, 3)])
    fine = sheet.subdivide().subdivide().subdivide()
    faces = coarsened(fine.vertices, fine.faces, 2)
    assert len(faces) == 2 and trimesh.Trimesh(fine.vertices, faces).area == pytest.approx(2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compiler", ["", 'meshdir="rocks"', 'strippath="true" assetdir="rocks"'])
def test_copies_of_a_concave_model_share_its_pieces_beside_meshes_from_files(tmp_path, compiler):
    write_rock(tmp_path / "rocks")
    (rock := tmp_path / "rock.xml").write_text(
        '<mujoco><compiler meshdir="rocks"/><asset><mesh file="rock.stl"/></asset>'
        '<worldbody><body name="rock"><geom type="mesh" mesh="rock"/></body></worldbody></mujoco>'
    )
    (tmp_path / "world.xml").write_text(f"<mujoco><compiler {compiler}/></mujoco>")
    legs = [trimesh.creation.box([0.25, 0.25, 1]).apply_translation([x, 0, 0]) for x in (-0.5, 0.5)]
    trimesh.util.concatenate(legs).export(tmp_path / "legs.stl")
    file = str(write_urdf(tmp_path / "legs.urdf", link("legs", shape('<mesh filename="legs.stl"/>', "collision"))))
    objects = {name: {"file": file, "static": True, "xyz": [0, y, 0]} for name, y in (("a", 1), ("b", 2))}
    parameters = {"world": {"file": tmp_path / "world.xml"}, "objects": objects | {"rock": {"file": str(rock)}}}
    with Simulation.from_parameters(parameters) as sim:
        sim.spawn_robot("c", {"file": file, "xyz": [0, 3, 0]})
        sim.spawn_robot("other_rock", {"file": rock})
        sim.delete("a")
        model = sim.world.model
        legs = [geom for geom in range(model.ngeom) if "legs_collision" in model.geom(geom).name]
        centres = sorted(mesh_points(sim.world, geom).mean(axis=0).round(5).tolist() for geom in legs)
        assert centres == [[x, y, 0] for x in (-0.5, 0.5) for y in (2, 3)]
        assert len(set(model.geom_dataid[legs])) == 2
