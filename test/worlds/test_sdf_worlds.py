"""SDF worlds, against closed forms."""

import struct
import zlib
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image

from sensor_sim import ConfigError
from sensor_sim.loading.sdf_world import sources
from sensor_sim.loading.sdf_world.height_maps import read_heights
from sensor_sim.loading.sdf_world.polylines import prism, trapezoids

ROVER = Path(__file__).parents[2] / "config/models/rover.urdf.xacro"
GROUND = "<include><uri>model://ground_plane</uri></include>"
FULL_AMBIENT = "<scene><ambient>1 1 1</ambient><background>0 0.2 1</background></scene>"
IN_FULL_AMBIENT = 0.6  # the level at which Gazebo 10 shows a white surface then
BOX = "<box><size>2 2 1</size></box>"
FROM_ABOVE = {
    "type": "camera",
    "xyz": [0, 0, 10],
    "rpy": [0, np.pi / 2, np.pi / 2],
    "width": 33,
    "height": 33,
    "vertical_fov_deg": 20,
    "channels": ["color", "depth"],
    "rate": 0,
}


def model(geometry, name="thing", pose="0 0 0 0 0 0", static=True, visual="", collision="", link=""):
    shape = f"<geometry>{geometry}</geometry>"
    return f"""<model name="{name}"><static>{static}</static><pose>{pose}</pose><link name="link">{link}
      <visual name="v">{shape}{visual}</visual><collision name="c">{shape}{collision}</collision></link></model>"""


def polyline(points, height=1):
    return f"<polyline>{''.join(f'<point>{x} {y}</point>' for x, y in points)}<height>{height}</height></polyline>"


def square(half):
    return [(-half, -half), (half, -half), (half, half), (-half, half)]


def friction(mu):
    return f"<surface><friction><ode><mu>{mu}</mu><mu2>{mu}</mu2></ode></friction></surface>"


def picture(sdf_world, content):
    """From above, with x to the right and y upwards."""
    data = sdf_world(content, {"eye": FROM_ABOVE}).sensors["eye"].capture(truth=True).data
    return data.color[0].numpy().astype(int), 10 - data.depth[0].numpy()


def top_at(sim, x, y, group):
    """The height of the visual (2) or colliding (3) shapes, by MuJoCo's own rays."""
    data = mujoco.MjData(sim.world.model)
    mujoco.mj_forward(sim.world.model, data)
    groups = (np.arange(6) == group).astype(np.uint8)
    distance = mujoco.mj_ray(sim.world.model, data, np.array([x, y, 50.0]), np.array([0, 0, -1.0]), groups, 1, -1, None)
    return 50 - distance if distance >= 0 else None


def position(sim, link):
    return sim.link_state(link)[0, :3].numpy()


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


def test_models_are_entities_and_fall_by_the_worlds_gravity_and_step(sdf_world):
    physics = """<gravity>0 0 -2</gravity><physics name="a"><max_step_size>0.01</max_step_size></physics>
      <physics name="b" default="true"><max_step_size>0.004</max_step_size></physics>"""
    afloat = model(BOX, "balloon", "5 0 9 0 0 0", False, link="<gravity>false</gravity>")
    sim = sdf_world(physics + model(BOX, "world") + model(BOX, "crate_2", "0 0 9 0 0 0", False) + afloat)
    kinds = {name: (entity.kind, entity.label) for name, entity in sim.world.entities.items()}
    assert kinds == {
        "world_model": ("scenery", "world_model"),
        "crate_2": ("object", "crate"),
        "balloon": ("object", "balloon"),
    }
    sim.step(250)
    assert position(sim, "crate_2") == pytest.approx([0, 0, 8], abs=0.005)
    assert position(sim, "balloon") == pytest.approx([5, 0, 9])


@pytest.mark.parametrize(("ends", "sign"), [(("frame", "leaf"), 1), (("leaf", "frame"), -1)])
def test_a_door_swings_about_its_hinge_to_its_stop(sdf_world, ends, sign):
    shape = "<collision name='c'><geometry><box><size>1.2 0.1 1</size></box></geometry></collision>"
    sim = sdf_world(f"""<gravity>0 9 0</gravity><model name="door"><pose>1 0 0 0 0 0</pose>
      <link name="leaf"><pose>0.5 0 0 0 0 0</pose>{shape}</link><link name="frame">{shape}</link>
      <joint name="fix" type="fixed"><parent>world</parent><child>frame</child></joint>
      <joint name="hinge" type="revolute"><pose relative_to="frame"/><parent>{ends[0]}</parent><child>{ends[1]}</child>
        <axis><xyz>0 0 1</xyz><limit><lower>-0.5</lower><upper>0.5</upper></limit></axis></joint></model>""")
    sim.step(1500)
    assert sim.world.entities["door"].joints == ("door/hinge",)
    assert position(sim, "door/leaf") == pytest.approx([1 + 0.5 * np.cos(0.5), 0.5 * np.sin(0.5), 0], abs=1e-3)
    assert float(sim.joint_state("door/hinge")[0][0]) == pytest.approx(0.5 * sign, abs=2e-3)


@pytest.mark.parametrize(("floor", "block", "least"), [(0.2, 1, 0.2), (100, 0.3, 0.3), (0.4, 0.1, 0.1), (0, 1, 0)])
def test_the_lesser_friction_counts(sdf_world, floor, block, least):
    plane = model("<plane/>", "floor", collision=friction(floor))
    sim = sdf_world(
        "<gravity>5 0 -10</gravity>" + plane + model(BOX, "block", "0 0 0.5 0 0 0", False, collision=friction(block))
    )
    sim.step(1000)
    assert position(sim, "block")[0] == pytest.approx((5 - 10 * least) / 2, rel=0.03)


def test_a_caster_stays_frictionless_on_a_slippery_floor(sdf_world):
    sim = sdf_world(
        model("<plane/>", collision=friction(0.5)), robots={"rover": {"file": ROVER, "gazebo_sensors": False}}
    )
    sim.step(100)
    data = mujoco.MjData(sim.world.model)
    data.qpos[2] -= 0.001
    mujoco.mj_forward(sim.world.model, data)
    assert {0.0 if each.dim == 1 else each.friction[0] for each in data.contact} == {0.0, 0.5}


def test_an_inertia_keeps_its_frame_and_an_impossible_one_is_mended(sdf_world, caplog):
    inertial = """<pose>0 0 1 0 0 1.5707963</pose><inertial><pose>0.1 0 0 0 0 0</pose><mass>2</mass>
      <inertia><ixx>{}</ixx><iyy>2</iyy><izz>2.5</izz></inertia></inertial>"""
    sim = sdf_world(
        model(BOX, "good", static=False, link=inertial.format(1))
        + model(BOX, "bad", static=False, link=inertial.format(9))
    )
    body, axes = sim.world.model.body("good"), np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    assert body.ipos == pytest.approx([0, 0.1, 1], abs=1e-6)
    assert axes.reshape(3, 3) ** 2 @ body.inertia == pytest.approx([2, 1, 2.5])
    assert caplog.messages == ["mended the missing or impossible inertia of bad"]


def test_an_automatic_inertia_is_exact_for_a_simple_shape(sdf_world):
    ball = model("<sphere><radius>0.1</radius></sphere>", static=False, link='<inertial auto="true"/>')
    body, mass = sdf_world(ball).world.model.body("thing"), 1000 * 4 / 3 * np.pi * 0.1**3
    assert [*body.mass, *body.inertia] == pytest.approx([mass, *[0.4 * mass * 0.1**2] * 3])


def test_a_joint_swings_alike_in_scenery_in_an_object_and_in_a_robot(sdf_world, tmp_path):
    """The object is in an MJCF world, whose angles are degrees."""
    gate = """<model name="gate"><link name="leaf"><pose>0 0 1 0 0 0</pose></link>
      <joint name="hinge" type="revolute"><parent>world</parent><child>leaf</child><axis><xyz>0 0 1</xyz>
        <limit><lower>-inf</lower><upper>1.5</upper></limit><dynamics><damping>0.4</damping>
        <spring_stiffness>4</spring_stiffness><spring_reference>0.5</spring_reference></dynamics></axis></joint></model>"""
    (file := tmp_path / "gate.sdf").write_text(f'<sdf version="1.9">{gate}</sdf>')
    ground = {"file": "ground", "timestep": 0.001}
    frequency = np.sqrt(4 - 0.2**2)
    expected = 0.5 - 0.5 * np.exp(-0.2) * (np.cos(frequency) + 0.2 / frequency * np.sin(frequency))
    for sim, joint in (
        (sdf_world(gate), "gate/hinge"),
        (sdf_world("", world=ground, objects={"gate": {"file": file}}), "gate/hinge"),
        (sdf_world("", robots={"gate": {"file": file}}), "hinge"),
    ):
        sim.step(1000)
        assert float(sim.joint_state(joint)[0][0]) == pytest.approx(expected, abs=0.003)
        assert sim.world.model.joint(joint).range[1] == pytest.approx(1.5)


@pytest.mark.parametrize("upper", [0.5, 0.9])
@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("revolute", [np.cos(0.5), np.sin(0.5), 1]),
        ("prismatic", [1, 0, 1.5]),
        ("universal", [np.cos(0.5) ** 2, np.sin(0.5) * np.cos(0.5), 1 - np.sin(0.5)]),
    ],
)
def test_a_joint_whose_limits_leave_out_0_starts_at_rest_at_the_nearer(sdf_world, kind, place, upper):
    limit = f"<limit><lower>0.5</lower><upper>{upper}</upper></limit>"
    sim = sdf_world(f"""<gravity>0 0 0</gravity><model name="gate"><link name="leaf"><pose>1 0 1 0 0 0</pose></link>
      <joint name="j" type="{kind}"><pose>-1 0 0 0 0 0</pose><parent>world</parent><child>leaf</child>
      <axis><xyz>0 0 2</xyz>{limit}</axis><axis2><xyz>0 1 0</xyz>{limit}</axis2></joint></model>""")
    for steps in (0, 100):
        sim.step(steps)
        assert position(sim, "gate/leaf") == pytest.approx(place, abs=1e-5)
        assert float(sim.joint_state("gate/j")[0][0]) == pytest.approx(0.5, abs=1e-5)
    mujoco.mj_kinematics(sim.world.model, data := mujoco.MjData(sim.world.model))
    assert data.joint("gate/j").xaxis == pytest.approx([0, 0, 1])


def test_a_floor_with_an_inward_corner_is_smooth_under_wheels(sdf_world, tmp_path):
    corners = [(-1, -2), (0.5, -2), (5, -2), (5, 2), (0.5, 2), (0.5, 1), (-1, 1)]
    faces = [(0, 1, 5), (0, 5, 6), (1, 2, 5), (2, 3, 5), (3, 4, 5)]
    trimesh.Trimesh([(x, 0, -y) for x, y in corners], faces).export(tmp_path / "floor.stl")
    floor = model("<mesh><uri>floor.stl</uri></mesh>", pose=f"0 0 0 {np.pi / 2} 0 0")
    imu = {"type": "imu", "link": "imu_link", "rate": 1000}
    sim = sdf_world(
        floor, {"imu": imu}, robots={"rover": {"file": ROVER, "gazebo_sensors": False, "drive": {"timeout": 0}}}
    )
    sim.drive(0.5)
    sim.step(700)
    upwards = [float(sample.data.linear_acceleration[0, 2]) for sample in sim.step(2000) if sample.sensor == "imu"]
    assert position(sim, "imu_link")[0] > 1
    assert upwards == pytest.approx([9.8] * 2000, abs=0.05)


def test_a_robot_that_starts_within_a_solid_floor_comes_up_onto_it(sdf_world, tmp_path):
    trimesh.creation.box((9, 9, 0.2)).export(tmp_path / "floor.stl")
    heights = []
    for geometry in ("<mesh><uri>floor.stl</uri></mesh>", "<box><size>9 9 0.2</size></box>"):
        rover = {"file": ROVER, "gazebo_sensors": False, "xyz": [0, 0, 0.06]}
        sim = sdf_world(model(geometry, pose="0 0 -0.066 0 0 0"), robots={"rover": rover})
        sim.step(1500)
        heights.append(position(sim, "imu_link")[2])
    assert heights[0] == pytest.approx(heights[1], abs=5e-4)


@pytest.mark.parametrize("top", [-0.05, 0.034])
def test_a_robot_with_no_xyz_starts_at_rest_on_the_floor(sdf_world, caplog, top):
    robots = {"rover": {"file": ROVER, "gazebo_sensors": False}}
    on_ground = position(sdf_world(GROUND, robots=robots), "imu_link")[2]
    sim = sdf_world(model("<box><size>9 9 0.2</size></box>", pose=f"0 0 {top - 0.1} 0 0 0"), robots=robots)
    for steps in (0, 30, 200):
        sim.step(steps)
        assert position(sim, "imu_link")[2] == pytest.approx(on_ground + top, abs=1e-3)
    assert "starts inside" not in caplog.text


def test_a_robot_with_no_xyz_that_starts_in_a_wall_is_warned_of(sdf_world, caplog):
    wall = model("<box><size>0.1 4 2</size></box>", "wall", "0.1 0 1 0 0 0")
    sdf_world(GROUND + wall, robots={"rover": {"file": ROVER, "gazebo_sensors": False}})
    assert "starts inside 'wall'" in caplog.text


def test_a_detailed_terrain_that_is_stored_with_y_up_collides_where_it_is_seen(sdf_world, tmp_path):
    x, y = np.mgrid[:111, :111].reshape(2, -1)
    heights = np.random.default_rng(0).uniform(0, 0.01, len(x)) + 0.02 * x - 0.01 * y
    faces = np.flatnonzero((x < 110) & (y < 110))[:, None, None] + np.array([(0, 111, 112), (0, 112, 1)])
    trimesh.Trimesh(np.column_stack([0.2 * x, heights, -0.2 * y]), faces.reshape(-1, 3)).export(tmp_path / "hill.stl")
    sim = sdf_world(model("<mesh><uri>hill.stl</uri></mesh>", pose=f"1 -2 3 {np.pi / 2} 0 0.3"))
    assert sim.world.model.ngeom < 100
    for place in ((3, 4), (12, 9), (2, 15)):
        assert top_at(sim, *place, 3) == pytest.approx(top_at(sim, *place, 2), abs=0.01)


def test_files_are_read_and_stored_once_and_what_has_no_effect_is_named_once(sdf_world, tmp_path, monkeypatch, caplog):
    trimesh.creation.icosphere(1).export(tmp_path / "ball.stl")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    reads = []
    for name in ("read_mesh", "read_texture"):
        read = getattr(sources, name)
        monkeypatch.setattr(
            sources, name, lambda path, *more, read=read, **named: reads.append(path.name) or read(path, *more, **named)
        )
    look = "<material><pbr><metal><albedo_map>red.png</albedo_map><light_map>n.png</light_map></metal></pbr></material>"
    shapes = ["<mesh><uri>ball.stl</uri></mesh>", BOX] * 10
    sim = sdf_world(
        "".join(
            model(shape, f"m{i}", f"{3 * i} 0 0 0 0 0", visual=look, link="<battery/>")
            for i, shape in enumerate(shapes)
        )
    )
    assert sorted(reads) == ["ball.stl", "red.png"]
    assert (sim.world.model.nmesh, sim.world.model.ntex) == (2, 2)  # seen and colliding; the sky and the image
    assert len(caplog.messages) == 1
    assert caplog.text.count("light maps") == caplog.text.count("<battery>") == 1


def test_the_largest_textures_are_halved_to_fit_and_input_past_a_limit_is_refused(sdf_world, tmp_path, monkeypatch):
    content = ""
    for side in (64, 16):
        Image.new("RGB", (side, side), "red").save(tmp_path / f"{side}.png")
        content += model(
            BOX,
            f"m{side}",
            visual=f"<material><pbr><metal><albedo_map>{side}.png</albedo_map></metal></pbr></material>",
        )
    monkeypatch.setattr(sources, "MOST_STORED_TEXELS", 1500)
    assert sdf_world(content).world.model.tex_width[1:].tolist() == [32, 16]
    (robot := tmp_path / "robot.sdf").write_text(f'<sdf version="1.9"><model name="r">{content}</model></sdf>')
    assert sdf_world("", robots={"r": {"file": robot}}).world.model.tex_width[1:].tolist() == [32, 16]
    monkeypatch.setattr(sources, "MOST_TEXELS", 4200)
    with pytest.raises(ConfigError, match="more than 4200 texels"):
        sdf_world("", robots={"r": {"file": robot}})
    with pytest.raises(ConfigError, match="more than 4200 texels"):
        sdf_world(content)
    trimesh.creation.box().export(tmp_path / "box.stl")
    monkeypatch.setattr(sources, "MOST_TRIANGLES", 11)
    with pytest.raises(ConfigError, match="more than 11 triangles"):
        sdf_world(model("<mesh><uri>box.stl</uri></mesh>"))


def test_copies_of_an_image_count_once_towards_the_texels_that_are_kept(sdf_world, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_STORED_TEXELS", 64 * 64)
    content = ""
    for name in "abc":
        Image.new("RGB", (64, 64), "red").save(tmp_path / f"{name}.png")
        look = f"<material><pbr><metal><albedo_map>{name}.png</albedo_map></metal></pbr></material>"
        content += model(BOX, name, visual=look)
    assert sdf_world(content).world.model.tex_width[1:].tolist() == [64]


def test_files_past_a_limit_are_refused_by_their_headers(sdf_world, tmp_path):
    """Neither holds anything that could be read."""
    with (tmp_path / "huge.stl").open("wb") as file:
        file.write(bytes(80) + struct.pack("<I", 10_000_001))
        file.truncate(84 + 50 * 10_000_001)
    with pytest.raises(ConfigError, match="more than 10000000 triangles"):
        sdf_world(model("<mesh><uri>huge.stl</uri></mesh>"))
    (tmp_path / "huge.pgm").write_bytes(b"P5 40000 40000 255\n")
    material = "<material><pbr><metal><albedo_map>huge.pgm</albedo_map></metal></pbr></material>"
    with pytest.raises(ConfigError, match=r"huge\.pgm' is too large"):
        sdf_world(model(BOX, visual=material))


def test_a_robot_with_no_place_starts_on_a_height_map_above_the_ground(sdf_world, tmp_path):
    Image.new("L", (3, 3), 255).save(tmp_path / "plateau.png")
    plateau = model("<heightmap><uri>plateau.png</uri><size>20 20 2</size></heightmap>")
    robots = {"rover": {"file": ROVER, "gazebo_sensors": False}}
    low, high = (sdf_world(GROUND + each, robots=robots).link_state("base_link")[0, 2] for each in ("", plateau))
    assert high - low == pytest.approx(2, abs=2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (model("<box><size>1 -1 1</size></box>"), "model 'thing': link 'link': the <size> of a <box> is negative"),
        (model("<sphere><radius>1,5</radius></sphere>"), "<radius> is '1,5'"),
        (model(BOX, static="yes"), "a switch is 'yes'"),
        (model(polyline([(0, 0), (1, 1)])), "encloses nothing"),
        (model("<heightmap><uri>world_0.sdf</uri></heightmap>"), "is no PNG or JPEG image"),
        (model(BOX, visual="<material><diffuse>red</diffuse></material>"), "model 'thing': <diffuse> is 'red'"),
        ('<light name="lamp" type="area"/>', "light 'lamp'.*'area'"),
        ("<physics><max_step_size>0</max_step_size></physics>", "<max_step_size> is 0"),
    ],
)
def test_bad_input_is_refused_by_name(sdf_world, content, message):
    with pytest.raises(ConfigError, match=message):
        sdf_world(content)


def test_a_worlds_joint_holds_a_model_that_would_fall(sdf_world):
    hook = '<joint name="hook" type="fixed"><parent>world</parent><child>held::link</child></joint>'
    boxes = (model(BOX, name, f"{x} 0 3 0 0 0", static=False) for name, x in (("held", 0), ("loose", 5)))
    sim = sdf_world("".join(boxes) + hook)
    sim.step(500)
    assert [position(sim, name)[2] for name in ("held", "loose")] == pytest.approx([3, 3 - 9.8 * 0.5**2 / 2], abs=0.01)
