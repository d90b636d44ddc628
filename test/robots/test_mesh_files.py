import numpy as np
import pytest
import trimesh
from PIL import Image
from robot_kit import FIRST, ROVER, link, make_world, mesh_points, position_of, run, shape, write_urdf

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.meshes.files import read_mesh

BOX = trimesh.creation.box(bounds=[(0, 0, 0), (1, 2, 3)])
BLUE = '<material name="blue"><color rgba="0 0 1 1"/></material>'

# One quad, 100 by 200 units, raised 50 by its node; a unit is a centimetre.
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="cm" meter="0.01"/><up_axis>Y_UP</up_axis></asset>
<library_images><image id="picture"><init_from>paint.png</init_from></image></library_images>
<library_effects><effect id="look"><profile_COMMON>
  <newparam sid="surface"><surface type="2D"><init_from>picture</init_from></surface></newparam>
  <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
  <technique sid="common"><lambert><diffuse>{diffuse}</diffuse></lambert></technique>
</profile_COMMON></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#{effect}"/></material></library_materials>
<library_geometries><geometry id="quad"><mesh>
  <source id="xyz"><float_array id="xyz-array" count="12">0 0 0 100 0 0 100 200 0 0 200 0</float_array>
    <technique_common><accessor source="#xyz-array" count="4" stride="3">
    <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
    </accessor></technique_common></source>
  <source id="uv"><float_array id="uv-array" count="8">0 0 1 0 1 1 0 1</float_array>
    <technique_common><accessor source="#uv-array" count="4" stride="2">
    <param name="S" type="float"/><param name="T" type="float"/></accessor></technique_common></source>
  <vertices id="corners"><input semantic="POSITION" source="#xyz"/></vertices>
  <polylist material="slot" count="1"><input semantic="VERTEX" source="#corners" offset="0"/>
    <input semantic="TEXCOORD" source="#uv" offset="0" set="0"/><vcount>4</vcount><p>0 1 2 3</p></polylist>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene"><node id="node"><translate>0 0 50</translate>
  <instance_geometry url="#quad"><bind_material><technique_common>
  <instance_material symbol="slot" target="#paint"/></technique_common></bind_material></instance_geometry>
</node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""
TEXTURED = '<texture texture="sampler" texcoord="uv"/>'


def load(folder, address, scale="1 1 1", **options):
    mesh = f'<mesh filename="{address}" scale="{scale}"/>'
    file = write_urdf(folder / "robot.urdf", link("part", shape(mesh, inside=BLUE) + shape(mesh, "collision")))
    return make_world(robot={"file": file, **options})


def bounds(world, geom="part_visual_0"):
    points = mesh_points(world, geom)
    return np.array([points.min(0), points.max(0)])


def material(world, geom="part_visual_0"):
    return world.model.material(world.model.geom(geom).matid[0])


@pytest.mark.parametrize(
    ("name", "kind"), [("a.STL", "stl"), ("a.stl", "stl_ascii"), ("a.obj", "obj"), ("a.glb", "glb")]
)
def test_each_format_keeps_its_shape_under_a_mirroring_scale(tmp_path, name, kind):
    BOX.export(tmp_path / name, kind)
    world = load(tmp_path, name, "2 -1 0.5")
    for geom in ("part_visual_0", "part_collision_0"):
        assert bounds(world, geom) == pytest.approx(np.array([(0, -2, 0), (2, 0, 1.5)]), abs=1e-5)
    faces = world.model.mesh_face[:12]
    assert trimesh.Trimesh(mesh_points(world, "part_visual_0"), faces).volume == pytest.approx(6)
    assert material(world).rgba == pytest.approx([0, 0, 1, 1])


def test_a_y_up_gltf_is_stood_upright_and_keeps_its_colour(tmp_path):
    painted = BOX.copy()
    painted.visual = trimesh.visual.TextureVisuals(
        material=trimesh.visual.material.PBRMaterial(baseColorFactor=(0, 255, 0, 255))
    )
    painted.export(tmp_path / "a.glb")
    world = load(tmp_path, "a.glb", gltf_up="y")
    assert bounds(world) == pytest.approx(np.array([(0, -3, 0), (1, 0, 2)]), abs=1e-5)
    assert material(world).rgba == pytest.approx([0, 1, 0, 1])


def test_every_kind_of_address_is_found(tmp_path):
    package = tmp_path / "my robot é" / "my_description"
    (package / "meshes").mkdir(parents=True)
    BOX.export(mesh := package / "meshes" / "a.stl")
    for address in ("../meshes/a.stl", "package://my_description/meshes/a.stl", f"file://{mesh}", mesh.as_uri()):
        world = load(package / "urdf", address)
        assert bounds(world)[1] == pytest.approx([1, 2, 3], abs=1e-5)
        assert "file:///" in world.robots["robot"].description


def test_every_object_of_an_obj_is_kept_with_its_material(tmp_path, caplog):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl torn\nKd 0 1 0\nmap_Kd gone.png\n")
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\no one\nusemtl red\nf 1 2 3\no two\nusemtl torn\nf 1 2 4\n"
    )
    world = load(tmp_path, "a.obj")
    colors = {tuple(material(world, f"part_visual_{index}").rgba) for index in range(2)}
    assert colors == {(1, 0, 0, 1), (0, 1, 0, 1)}
    assert "gone.png" in caplog.text


@pytest.mark.parametrize(
    ("diffuse", "effect", "rgba", "warning"),
    [
        ("<color>1 0.5 0 1</color>", "look", [1, 0.5, 0, 1], ""),
        ("<color>1 0.5 0 1</color>", "missing", [0, 0, 1, 1], "a.dae"),
        (TEXTURED, "look", [0, 0, 1, 1], "paint.png"),
    ],
)
def test_collada_keeps_its_unit_and_its_triangles_whatever_its_material(
    tmp_path, caplog, diffuse, effect, rgba, warning
):
    (tmp_path / "a.dae").write_text(COLLADA.format(diffuse=diffuse, effect=effect))
    world = load(tmp_path, "a.dae")
    assert bounds(world) == pytest.approx(np.array([(0, 0, 0.5), (1, 2, 0.5)]), abs=1e-5)
    assert material(world).rgba == pytest.approx(rgba)
    assert warning in caplog.text if warning else not caplog.text


def test_a_texture_is_the_right_way_up(tmp_path):
    Image.fromarray(np.uint8([[(255, 0, 0)] * 2, [(0, 255, 0)] * 2])).save(tmp_path / "paint.png")  # red on top
    (tmp_path / "a.dae").write_text(COLLADA.format(diffuse=TEXTURED, effect="look"))
    world = load(tmp_path, "a.dae")
    model, texture = world.model, world.model.texture(material(world).texid[1])
    heights = mesh_points(world, "part_visual_0")[model.mesh_face[:2].ravel(), 1]
    rows = model.mesh_texcoord[model.mesh_facetexcoord[:2].ravel(), 1].astype(int)
    assert [tuple(pixel) for pixel in texture.data[rows, 0]] == [(255, 0, 0) if y > 1 else (0, 255, 0) for y in heights]


@pytest.mark.parametrize("name", ["a.stl", "a.obj", "a.dae", "a.glb", "a.step"])
@pytest.mark.parametrize("content", [b"", b"\xff\x00 no mesh" * 20])
def test_a_damaged_mesh_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConfigError, match=name):
        load(tmp_path, name)


def test_a_missing_mesh_gets_its_neighbours_name_and_an_absurd_scale_is_named(tmp_path):
    BOX.export(tmp_path / "wheel.STL", "stl")
    with pytest.raises(ConfigError, match=r"Did you mean 'wheel\.STL'"):
        load(tmp_path, "wheel.stl")
    with pytest.raises(ConfigError, match="no mesh file"):
        load(tmp_path, "x" * 5000 + ".stl")
    for scale in ("1e-9", "1e300"):
        with pytest.raises(ConfigError, match=r"wheel\.STL.*check its scale"):
            load(tmp_path, "wheel.STL", scale)


def test_a_speck_in_a_mesh_does_not_lose_the_rest(tmp_path):
    (tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1e-9 0 0\nv 0 1e-9 0\no plate\nf 1 2 3\no speck\nf 1 4 5\n"
    )
    assert bounds(load(tmp_path, "a.obj"))[1] == pytest.approx([1, 1, 0], abs=1e-5)


def painted_box(folder, name):
    """Returns the file that holds its texture."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (32, 32, 3), np.uint8))
    box = BOX.copy()
    box.visual = trimesh.visual.TextureVisuals(uv=BOX.vertices[:, :2], image=noise)
    box.export(folder / name)
    return next(folder.glob("*.png"), folder / name)


@pytest.mark.parametrize("name", ["a.obj", "a.glb"])
@pytest.mark.parametrize("offset", [None, 0, 41], ids=["whole", "header", "pixels"])
def test_a_damaged_texture_is_named_and_the_mesh_stays(tmp_path, caplog, name, offset):
    file = painted_box(tmp_path, name)
    if offset is not None:
        content = bytearray(file.read_bytes())
        start = content.index(b"\x89PNG") + offset
        content[start : start + 50] = b"x" * 50
        file.write_bytes(content)
    world = load(tmp_path, name)
    assert bounds(world)[1] == pytest.approx([1, 2, 3], abs=1e-5)
    assert (material(world).texid[1] >= 0) == (file.name not in caplog.text) == (offset is None)


@pytest.mark.parametrize(("text", "warning"), [(None, "a.mtl"), ("", "a.mtl"), ("newmtl m\nKd red\n", "'red'")])
def test_a_damaged_material_file_is_named(tmp_path, caplog, text, warning):
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl m\nf 1 2 3\n")
    if text is not None:
        (tmp_path / "a.mtl").write_text(text)
    assert material(load(tmp_path, "a.obj")).rgba == pytest.approx([0, 0, 1, 1])
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("inside", "warning"),
    [
        ('<texture filename="package://absent/a.png"/>', "package://absent/a.png"),
        ('<texture filename="gone.png"/>', "gone.png"),
        ('<color rgba="1 0 0"/>', "rgba is '1 0 0'"),
        ('<color rgba="255 128 0 1"/>', "from 0 to 1"),
        ("", "Did you mean 'blue'"),
    ],
)
def test_a_broken_material_in_the_urdf_is_named_and_the_mesh_stays(tmp_path, caplog, inside, warning):
    BOX.export(tmp_path / "a.stl")
    visual = shape('<mesh filename="a.stl"/>', inside=f'<material name="bleu">{inside}</material>')
    world = make_world(robot={"file": write_urdf(tmp_path / "robot.urdf", BLUE, link("part", visual))})
    assert bounds(world)[1] == pytest.approx([1, 2, 3], abs=1e-5)
    assert warning in caplog.text


def hall(folder):
    """One closed mesh in millimetres: a floor, and a wall across x = 1 with a doorway from y = -0.3 to 0.3."""
    solid = np.zeros((3, 3, 3), bool)
    solid[:, :, 0] = solid[1] = True
    solid[1, 1, 1] = False
    edges = np.array([(-1000, 1000, 1100, 4000), (-2000, -300, 300, 2000), (-100, 0, 1000, 1200)])
    cells = [trimesh.creation.box(bounds=[edges[range(3), at], edges[range(3), at + 1]]) for at in np.argwhere(solid)]
    mesh = trimesh.util.concatenate(cells)
    outside = mesh.triangles_center + mesh.face_normals
    mesh.update_faces(~np.any([trimesh.bounds.contains(cell.bounds, outside) for cell in cells], axis=0))
    mesh.export(folder / "hall.stl")
    return {"file": folder / "hall.stl", "mesh": {"scale": 0.001}}


@pytest.mark.parametrize(("y", "reached"), [(0.0, 1.96), (1.0, 1 - 0.11)])
def test_a_robot_drives_through_the_doorway_of_a_concave_world_but_not_through_its_wall(tmp_path, y, reached):
    world = make_world(hall(tmp_path), rover={"file": ROVER, "xyz": [0, y, 0.06], "drive": {"timeout": 0}})
    world.actuation.drive(FIRST, 0, 0.5, 0.0, None)
    run(world, 4)
    assert position_of(world, "base_link") == pytest.approx([reached, y, 0.06], abs=0.03)


@pytest.mark.parametrize(
    ("kind", "saved"),
    [
        ("stl", lambda content: content + b"\n"),
        ("obj", lambda content: content.replace(b" ", b"\t")),
        ("obj", lambda content: b"\xef\xbb\xbf" + content[content.index(b"\nv ") + 1 :]),
    ],
)
def test_a_mesh_as_editors_leave_it_is_whole(tmp_path, kind, saved):
    BOX.export(file := tmp_path / f"box.{kind}")
    file.write_bytes(saved(file.read_bytes()))
    assert np.array_equal(read_mesh(file)[0].triangles, BOX.triangles)


def test_indented_lines_of_an_obj_are_kept(tmp_path):
    (path := tmp_path / "corner.obj").write_text("v 0 0 0\n\tv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\n  f 1 2 4\nf 1 3 4\n")
    (part,) = read_mesh(path)
    assert part.triangles.sum(axis=1).tolist() == [[1, 1, 0], [1, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("name", ["my box.bin", "my%20box.bin"])
def test_an_address_in_a_gltf_may_be_escaped(tmp_path, name):
    trimesh.creation.box().export(path := tmp_path / "box.gltf", merge_buffers=True)
    (buffer,) = tmp_path.glob("*.bin")
    path.write_text(path.read_text().replace(buffer.name, "my%20box.bin"))
    buffer.rename(tmp_path / name)
    assert len(read_mesh(path)[0].triangles) == 12


def test_triangles_with_no_number_for_a_corner_are_named(tmp_path, caplog):
    (file := tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv nan 0 1\nf 1 2 3\nf 1 2 4\n")
    assert len(read_mesh(file)[0].triangles) == 1 and "1 triangles of" in caplog.text
