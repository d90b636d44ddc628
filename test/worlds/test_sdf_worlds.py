"""The shapes, looks and lights of SDF worlds, against closed forms."""

import struct
import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image
from world_kit import (
    BOX,
    FULL_AMBIENT,
    GROUND,
    model,
    picture,
    polyline,
    square,
    top_at,
)

from sensor_sim import ConfigError
from sensor_sim.loading.sdf_world.height_maps import read_heights
from sensor_sim.loading.sdf_world.polylines import prism, trapezoids

IN_FULL_AMBIENT = 0.6  # the level at which Gazebo 10 shows a white surface then


@pytest.mark.parametrize(
    ("geometry", "x", "height"),
    [
        (BOX, 0.9, 0.5),
        (BOX, 1.1, None),
        ("<sphere><radius>0.5</radius></sphere>", 0.3, 0.4),
        ("<cylinder><radius>0.5</radius><length>3</length></cylinder>", 0.45, 1.5),
        ("<capsule><radius>0.5</radius><length>3</length></capsule>", 0.3, 1.9),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", 0.6, 2.4),
        ("<cone><radius>1</radius><length>2</length></cone>", 0.25, 0.5),
        ("<plane><normal>-1 0 1</normal><size>9 9</size></plane>", 0.7, 0.7),
        (polyline(square(2), 3) + polyline(square(1)), 1.5, 3),
        (polyline(square(2), 3) + polyline(square(1)), 0.5, None),
    ],
)
def test_a_shape_is_seen_and_collides_where_it_is(sdf_world, geometry, x, height):
    sim = sdf_world(model(geometry))
    assert [top_at(sim, x, 0, group) for group in (2, 3)] == pytest.approx([height] * 2, abs=1e-5)


def test_the_pieces_of_an_outline_have_its_volume():
    random = np.random.default_rng(0)
    for _ in range(20):
        angles = (np.arange(12) + random.uniform(0, 0.9, 12)) * np.pi / 6
        x, y = random.uniform(0.2, 2, 12) * [np.cos(angles), np.sin(angles)]
        pieces = [prism(corners, 2) for corners in trapezoids([np.column_stack([x, y])])]
        assert sum(np.linalg.det(piece).sum() / 6 for piece in pieces) == pytest.approx(
            x @ np.roll(y, -1) - y @ np.roll(x, -1)
        )


def test_a_height_map_has_its_top_row_at_the_greatest_y_and_blends_its_textures(sdf_world, tmp_path):
    Image.fromarray(np.array([[40000, 40000, 30000], [20000] * 3, [10000] * 3], np.uint16)).save(tmp_path / "hill.png")
    for color in ("red", "blue"):
        Image.new("RGB", (2, 2), color).save(tmp_path / f"{color}.png")
    hill = """<heightmap><uri>hill.png</uri><size>4 4 2</size><pos>0 0 1</pos>
      <texture><diffuse>red.png</diffuse></texture><texture><diffuse>blue.png</diffuse></texture>
      <blend><min_height>1</min_height><fade_dist>0.1</fade_dist></blend></heightmap>"""
    sim = sdf_world(model(hill))
    for x, y, height in ((-1.999, 1.999, 3), (1.999, 1.999, 2.5), (0.5, -1, 1.75)):
        assert [top_at(sim, x, y, group) for group in (2, 3)] == pytest.approx([height] * 2, abs=2e-3)
    color, heights = picture(sdf_world, FULL_AMBIENT + model(hill))
    assert heights[16, 16] == pytest.approx(2, abs=1e-3)
    assert color[[4, 28], 16] == pytest.approx(IN_FULL_AMBIENT * np.array([(0, 0, 255), (255, 0, 0)]), abs=2)


@pytest.mark.parametrize("kind", ["<i1", "<i2", ">i2", "<u2", ">u2", "<i4", ">i4", "<f4", ">f4"])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_dem_of_any_number_type_is_read_right_or_refused(tmp_path, kind, is_compressed):
    order, metres = kind[0], np.array([[10, 20], [30, 110]]) - 30 * (kind[1] != "u")
    data = (zlib.compress if is_compressed else bytes)(metres.astype(kind).tobytes())
    tags = {256: 2, 257: 2, 258: 8 * int(kind[2]), 259: 8 if is_compressed else 1, 262: 1, 273: 200, 278: 2}
    tags |= {279: len(data), 339: " uif".index(kind[1])}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    head += b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    (path := tmp_path / "dem.tif").write_bytes(head.ljust(200, b"\0") + data)
    if kind == "<i1" or (is_compressed and kind in (">i2", ">i4", ">f4")):
        with pytest.raises(ConfigError, match="gdal_translate"):
            read_heights(path)
    else:
        levels, elevation = read_heights(path)
        assert elevation + 100 * levels[::-1] == pytest.approx(metres, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "missing", "is_tagged"),
    [(np.float32, "nan", True), (np.int32, "-500", True), (np.float32, "-9999", False), (np.int32, "-32768", False)],
)
def test_a_dem_stands_at_its_elevation_and_is_made_square(sdf_world, tmp_path, kind, missing, is_tagged):
    metres = np.array([[-20, 20, 60], [20, float(missing), 0]], kind)
    Image.fromarray(metres).save(tmp_path / "bay.tif", tiffinfo={42113: missing} if is_tagged else {})
    sim = sdf_world(model("<heightmap><uri>bay.tif</uri><size>100 100 40</size><pos>0 0 5</pos></heightmap>"))
    for x, y, height in ((49.99, 49.99, 25), (-49.99, 0, 5), (0, 0, -15), (49.99, 0, -5), (30, -49.99, -15)):
        assert [top_at(sim, x, y, group) for group in (2, 3)] == pytest.approx([height] * 2, abs=0.02)
    with pytest.raises(ConfigError, match="needs a <size>"):
        sdf_world(model("<heightmap><uri>bay.tif</uri></heightmap>"))


def test_a_files_many_parts_are_joined_and_a_wide_sofa_is_no_building(sdf_world, tmp_path):
    scene = trimesh.Scene(trimesh.creation.box(bounds=[(0, 0, 0), (2.5, 2, 0.4)]))
    for index in range(40):
        ring = trimesh.creation.torus(0.03, 0.005, 8, 4)
        scene.add_geometry(ring.apply_translation((0.1 + 0.3 * (index % 8), 0.2 + 0.3 * (index // 8), 0.6)))
    scene.export(tmp_path / "sofa.glb")
    sim = sdf_world(model("<mesh><uri>sofa.glb</uri></mesh>"))
    assert sim.world.blueprint.geoms.is_seen.sum() == 1
    assert sim.world.model.ngeom < 300  # Its 2 560 small triangles make 1 280 exact pieces.
    for x, y, height in ((0.25, 0.35, 0.4), (0.129, 0.2, 0.604), (2.229, 1.4, 0.604)):
        assert [top_at(sim, x, y, group) for group in (2, 3)] == pytest.approx([height] * 2, abs=0.005)


def test_small_meshes_collide_exactly_unless_a_world_is_crowded_with_them(sdf_world, tmp_path):
    trimesh.creation.torus(0.1, 0.02, 32, 15).export(tmp_path / "ring.stl")  # 960 triangles
    rings = [model("<mesh><uri>ring.stl</uri></mesh>", f"ring_{i}", f"{i} 0 0 0 0 0") for i in range(32)]
    alone, crowded = sdf_world(rings[0]), sdf_world("".join(rings))
    assert crowded.world.model.ngeom < alone.world.model.ngeom
    for sim, error in ((alone, 1e-5), (crowded, 0.02)):
        assert top_at(sim, 0, 0, 3) is None
        assert -1e-5 < top_at(sim, 0.06, 0.065, 3) - top_at(sim, 0.06, 0.065, 2) < error


def test_a_scripts_shader_is_named_and_its_normal_map_is_not_taken_for_colour(sdf_world, tmp_path, caplog):
    units = "".join(f"texture_unit {{ texture {name}.png }}" for name in ("Normals", "deep"))
    (tmp_path / "sea.material").write_text(f"material Sea {{ pass {{ fragment_program_ref waves {{ }} {units} }} }}")
    for name, color in (("Normals", "blue"), ("deep", "lime")):
        Image.new("RGB", (4, 4), color).save(tmp_path / f"{name}.png")
    material = "<material><script><uri>sea.material</uri><name>Sea</name></script></material>"
    color, _ = picture(sdf_world, FULL_AMBIENT + model(BOX, visual=material))
    assert color[16, 16] == pytest.approx([0, 255 * IN_FULL_AMBIENT, 0], abs=2)
    assert "the shaders of material scripts" in caplog.text


def test_a_submesh_is_chosen_centred_and_scaled(sdf_world, tmp_path):
    scene = trimesh.Scene()
    for name, x, height in (("low", 0, 1), ("high", 5, 3)):
        scene.add_geometry(trimesh.creation.box((1, 1, height)).apply_translation((x, 0, 2)), geom_name=name)
    scene.export(tmp_path / "two.obj")
    mesh = "<mesh><uri>two.obj</uri><scale>1 1 2</scale><submesh><name>{}</name><center>{}</center></submesh></mesh>"
    assert top_at(sdf_world(model(mesh.format("high", "true"))), 0, 0, 2) == pytest.approx(3)
    sim = sdf_world(model(mesh.format("high", "false")))
    assert [top_at(sim, x, 0, 3) for x in (0, 5)] == pytest.approx([None, 7])
    with pytest.raises(ConfigError, match=r"model 'thing'.*submesh 'hihg'.*high"):
        sdf_world(model(mesh.format("hihg", "true")))


def test_a_dae_submesh_has_the_name_of_its_node(sdf_world, tmp_path):
    boxes = [trimesh.creation.box((1, 1, height)) for height in (1, 3)]
    (tmp_path / "two.dae").write_bytes(trimesh.exchange.dae.export_collada(boxes))
    mesh = "<mesh><uri>two.dae</uri><submesh><name>node0</name></submesh></mesh>"
    assert top_at(sdf_world(model(mesh)), 0, 0, 2) == pytest.approx(0.5)


SCRIPT = """// material Paint/Old { texture none.png }
material Paint/Base { technique { pass { diffuse 0 1 0 1 } } }
material Paint/Child : Paint/Base { }
material "Paint/Picture"
{
  technique { pass { texture_unit
  {
    texture halves.png
    scale 0.5 1
  } } }
}"""


@pytest.mark.parametrize(
    ("material", "left", "right"),
    [
        ("<ambient>0 0 0 1</ambient><diffuse>1 0.4 0 1</diffuse>", (255, 102, 0), (255, 102, 0)),
        ("<ambient>0.2 0.4 0.6</ambient>", (51, 102, 153), (51, 102, 153)),
        ("<pbr><metal><albedo_map>textures/halves.png</albedo_map></metal></pbr>", (255, 0, 0), (0, 0, 255)),
        (
            "<script><uri>file://media/materials/scripts/gazebo.material</uri><name>Gazebo/Purple</name></script>",
            (255, 0, 255),
            (255, 0, 255),
        ),
        (
            "<script><uri>scripts</uri><name>Paint/Child</name></script><diffuse>0 0 0 1</diffuse>",
            (0, 255, 0),
            (0, 255, 0),
        ),
        ("<script><uri>scripts</uri><uri>textures</uri><name>Paint/Picture</name></script>", (0, 0, 255), (255, 0, 0)),
    ],
)
def test_a_material_gives_its_colours(sdf_world, tmp_path, caplog, material, left, right):
    for folder in ("scripts", "textures"):
        (tmp_path / folder).mkdir()
    (tmp_path / "scripts/paint.material").write_text("\ufeff" + SCRIPT, newline="\r\n")
    halves = Image.new("RGB", (16, 16), "red")
    halves.paste("blue", (8, 0, 16, 16))
    halves.save(tmp_path / "textures/halves.png")
    color, _ = picture(sdf_world, FULL_AMBIENT + model(BOX, visual=f"<material>{material}</material>"))
    assert color[16, [14, 18]] == pytest.approx(IN_FULL_AMBIENT * np.array([left, right]), abs=2)
    assert color[16, 0] == pytest.approx([0, 51, 255], abs=1)
    assert not caplog.text


def test_transparency_blends_and_a_link_with_no_visual_is_unseen(sdf_world):
    red = "<material><diffuse>1 0 0</diffuse></material><transparency>0.5</transparency>"
    sim = sdf_world(model(BOX, visual=red))
    assert sim.world.blueprint.geoms.color[0] == pytest.approx([1, 0, 0, 0.5])
    unseen = f"""<model name="m"><static>1</static><link name="l">
      <collision name="c"><geometry>{BOX}</geometry></collision></link></model>"""
    assert picture(sdf_world, GROUND + unseen)[1][16, 16] == pytest.approx(0, abs=1e-4)


def test_a_spot_lights_its_cone_and_its_own_shade_does_not_shut_it_in(sdf_world):
    spot = """<scene><ambient>0 0 0</ambient></scene><light name="spot" type="spot"><pose>0 0 2 0 1.5708 0</pose>
      <direction>1 0 0</direction>
      <cast_shadows>true</cast_shadows><spot><outer_angle>0.9273</outer_angle></spot></light>"""
    color, _ = picture(sdf_world, GROUND + spot + model("<sphere><radius>0.1</radius></sphere>", pose="0 0 2 0 0 0"))
    distances = np.abs(np.arange(33) - 16) * 20 * np.tan(np.radians(10)) / 33
    assert ((color[16, :, 0] > 0) == (distances < 1))[distances > 0.3].all()


def test_a_point_light_has_its_colour_and_falls_off_as_its_attenuation_says(sdf_world):
    lamp = """<scene><ambient>0 0 0</ambient></scene><light name="lamp" type="point"><pose>0 0 1 0 0 0</pose>
      <diffuse>0.8 0 0</diffuse><specular>0 0 0</specular>
      <attenuation><constant>1</constant><linear>0.5</linear><range>1000</range></attenuation></light>"""
    color, _ = picture(sdf_world, GROUND + lamp)
    distances = np.hypot((np.arange(33) - 16) * 20 * np.tan(np.radians(10)) / 33, 1)
    shares = 1 / distances / (1 + 0.5 * distances)  # The first factor is the cosine of the light's angle.
    assert color[16, 16, 0] > 60
    assert color[16, :, 0] == pytest.approx(color[16, 16, 0] * shares / shares[16], abs=2)
    assert not color[..., 1:].any()


def test_many_lights_do_not_burn_the_picture_out(sdf_world):
    sun = '<light name="sun_{}" type="directional"><diffuse>0.5 0.5 0.5</diffuse></light>'
    grey = model(BOX, visual="<material><diffuse>0.5 0.5 0.5</diffuse></material>")
    color, _ = picture(sdf_world, grey + "".join(map(sun.format, range(4))))
    assert color[16, 16, 0] == pytest.approx(255 * 0.5 * (0.4**2.2 + 2) ** (1 / 2.2), rel=0.1)
