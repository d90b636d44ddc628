"""A material's normal, roughness, metal and emissive maps, against closed forms, from each format that has them."""

import base64
import json

import numpy as np
import pytest
from camera_kit import picture, pinhole_rays
from PIL import Image

from sensor_sim import Simulation

WALL = '<geom type="box" size="4 4 .5" pos="4.5 0 0" xyaxes="0 -1 0 0 0 1" material="mapped"/>'
SUN = '<light type="directional" dir="{}" diffuse="{level} {level} {level}" specular="0 0 0" bulbradius="0"/>'
TILTED = (128 + 64, 128 + 32, 233)
both_tracers = pytest.mark.parametrize(
    "keys", [{}, {"renderer": "pathtrace", "bounces": 0}], ids=["raycast", "pathtrace"]
)


def facing(texel, toward_light):
    """For a wall that faces -x, whose image has its right along -y and its top along +z."""
    right, up, out = np.subtract(texel, 128)
    normal = np.array([-out, -right, up])
    return normal @ toward_light / np.linalg.norm(normal) / np.linalg.norm(toward_light)


def halves(path, left, right):
    Image.fromarray(np.uint8([[left, right]]).repeat(32, axis=0).repeat(16, axis=1)).save(path)
    return path


@pytest.fixture
def wall(studio, tmp_path):
    """The picture of a wall whose layers each have one texel on the left and another on the right."""

    def make(layers, light="", attributes='rgba="1 1 1 1"', **keys):
        assets = "".join(
            f'<texture name="{role}" type="2d" file="{halves(tmp_path / f"{role}.png", *texels)}"/>'
            for role, texels in layers.items()
        )
        named = "".join(f'<layer role="{role}" texture="{role}"/>' for role in layers)
        assets += '<material name="lamp" emission="1"/>'
        assets += f'<material name="mapped" specular="0" {attributes}>{named}</material>'
        return picture(studio(WALL + light, assets, 0, channels=["color", "normals"], **keys))

    return make


@both_tracers
@pytest.mark.parametrize("toward", [(-1, -1, 0), (-1, 1, 0), (-1, 0, 1)])
def test_a_normal_map_tilts_the_shading_and_not_the_normals_channel(wall, keys, toward):
    sun = SUN.format(" ".join(str(-each) for each in toward), level=1)
    frame = wall({"normal": ((128, 128, 255), TILTED)}, sun, **keys)
    expected = np.array([facing((128, 128, 255), toward), facing(TILTED, toward)]) ** (0.5 if keys else 1)
    np.testing.assert_allclose(frame.color[30, [20, 60], 0], 255 * expected, atol=1.5)
    np.testing.assert_allclose(frame.normals[30, 60], (0, 0, -1), atol=1e-5)


@both_tracers
def test_an_emissive_map_glows_in_its_own_colours(wall, keys):
    color = wall({"emissive": ((0, 0, 0), (10, 200, 90))}, attributes='rgba="1 0 0 1"', **keys).color
    assert color[30, [20, 60]].tolist() == [[0, 0, 0], [10, 200, 90]]


@both_tracers
@pytest.mark.parametrize("is_packed", [False, True])
def test_roughness_and_metal_maps_give_the_highlight_of_microfacets(wall, keys, is_packed):
    layers = {"orm": ((0, 128, 0), (0, 178, 255))} if is_packed else {"roughness": (128, 178), "metallic": (0, 255)}
    color = wall(layers, SUN.format("1 0 0", level=0.5), 'rgba=".8 .4 .2 1"', **keys).color[30]
    gamma, half_angle = 2 if keys else 1, np.arccos(1 / np.linalg.norm(pinhole_rays()[30], axis=1))[:, None] / 2
    albedo = np.array([0.8, 0.4, 0.2]) ** gamma
    for columns, roughness, diffuse, head_on in ((np.s_[5:35], 128, albedo, 0.04), (np.s_[45:75], 178, 0, albedo)):
        exponent = 2 / (roughness / 255) ** 4 - 2
        light = 0.5**gamma * (diffuse + head_on * (exponent + 8) / 8 * np.cos(half_angle[columns]) ** exponent)
        np.testing.assert_allclose(color[columns], 255 * light ** (1 / gamma), atol=1.5)


def test_a_metal_map_mirrors_in_pathtrace_where_it_is_metal(wall):
    lamp = '<geom size="9" pos="-10 0 0" material="lamp"/>'
    color = wall({"orm": ((0, 0, 0), (0, 0, 255))}, lamp, renderer="pathtrace", bounces=1, samples=64).color[
        25:35, :, 0
    ]
    assert (color[:, 46:50] == 255).all() and color[:, 30:34].mean() == pytest.approx(255 * 9 / 14, abs=8)


# A square at x = 4, seen from the origin, with its image upright.
CORNERS, UV = np.float32([(4, 4, -4), (4, -4, -4), (4, -4, 4), (4, 4, 4)]), np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
FACES = np.uint16([0, 1, 2, 0, 2, 3])
BARE_OBJ = "".join(f"v {x} {y} {z}\nvt {u} {v}\n" for (x, y, z), (u, v) in zip(CORNERS, UV, strict=True))
PBR = """<material><diffuse>1 1 1 1</diffuse><emissive>.5 1 1 1</emissive>
<pbr><metal><normal_map>normal.png</normal_map>
<roughness_map>rough.png</roughness_map><metalness_map>metal.png</metalness_map><emissive_map>glow.png</emissive_map>
</metal></pbr></material>"""


def as_obj(folder):
    maps = "map_Bump -bm 1.0 normal.png\nmap_Pr rough.png\nmap_Pm metal.png\nmap_Ke glow.png"
    (folder / "a.mtl").write_text(f"newmtl m\nKd 1 1 1\nKe 0.5 1 1\nPr 0\nPm 0\n{maps}\n")
    (folder / "a.obj").write_text(f"mtllib a.mtl\n{BARE_OBJ}usemtl m\nf 1/1 2/2 3/3 4/4\n")
    return "<geometry><mesh><uri>a.obj</uri></mesh></geometry>"


def as_gltf(folder):
    arrays = {"SCALAR": FACES, "VEC3": CORNERS, "VEC2": UV * np.float32((1, -1)) + np.float32((0, 1))}
    material = {
        "pbrMetallicRoughness": {"metallicRoughnessTexture": {"index": 1}},
        "normalTexture": {"index": 0},
        "emissiveTexture": {"index": 2},
        "emissiveFactor": [0.5, 1, 1],
    }
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"indices": 0, "attributes": {"POSITION": 1, "TEXCOORD_0": 2}, "material": 0}]}],
        "materials": [material],
        "textures": [{"source": index} for index in range(3)],
        "images": [{"uri": f"{name}.png"} for name in ("normal", "orm", "glow")],
        "buffers": [
            {"uri": "data:;base64," + base64.b64encode(each.tobytes()).decode(), "byteLength": each.nbytes}
            for each in arrays.values()
        ],
        "bufferViews": [{"buffer": index, "byteLength": each.nbytes} for index, each in enumerate(arrays.values())],
        "accessors": [
            {"bufferView": index, "componentType": 5126 if index else 5123, "count": len(each), "type": kind}
            for index, (kind, each) in enumerate(arrays.items())
        ],
    }
    (folder / "a.gltf").write_text(json.dumps(header))
    return "<geometry><mesh><uri>a.gltf</uri></mesh></geometry>"


def as_sdf_mesh(folder):
    (folder / "a.obj").write_text(f"{BARE_OBJ}f 1/1 2/2 3/3 4/4\n")
    return f"<geometry><mesh><uri>a.obj</uri></mesh></geometry>{PBR}"


def as_sdf_box(_folder):
    return f"<pose>4.5 0 0 1.570796 0 -1.570796</pose><geometry><box><size>8 8 1</size></box></geometry>{PBR}"


def as_dae(folder):
    def sampled(name):
        return f"""<newparam sid="{name}_surface"><surface type="2D"><init_from>{name}</init_from></surface></newparam>
        <newparam sid="{name}_sampler"><sampler2D><source>{name}_surface</source></sampler2D></newparam>"""

    def source(name, values, letters):
        parameters = "".join(f'<param name="{letter}" type="float"/>' for letter in letters)
        return f"""<source id="{name}"><float_array id="{name}s" count="{values.size}">
        {" ".join(map(str, values.ravel()))}</float_array>
        <technique_common><accessor source="#{name}s" count="4" stride="{len(letters)}">{parameters}</accessor>
        </technique_common></source>"""

    halves(folder / "glow.png", (0, 0, 0), (20, 0, 60))
    (folder / "a.dae").write_text(f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <library_images><image id="normal"><init_from>normal.png</init_from></image>
    <image id="glow"><init_from>glow.png</init_from></image></library_images>
    <library_effects><effect id="look"><profile_COMMON>{sampled("normal")}{sampled("glow")}<technique sid="common">
    <lambert><emission><texture texture="glow_sampler" texcoord="uv"/></emission>
    <diffuse><color>1 1 1 1</color></diffuse>
    </lambert><extra><technique profile="FCOLLADA"><bump><texture texture="normal_sampler" texcoord="uv"/></bump>
    </technique></extra></technique></profile_COMMON></effect></library_effects>
    <library_materials><material id="paint"><instance_effect url="#look"/></material></library_materials>
    <library_geometries><geometry id="square"><mesh>{source("point", CORNERS, "XYZ")}{source("place", UV, "ST")}
    <vertices id="corners"><input semantic="POSITION" source="#point"/></vertices><triangles count="2" material="m">
    <input semantic="VERTEX" source="#corners" offset="0"/><input semantic="TEXCOORD" source="#place" offset="0"/>
    <p>0 1 2 0 2 3</p></triangles></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="scene"><node><instance_geometry url="#square"><bind_material>
    <technique_common><instance_material symbol="m" target="#paint"/></technique_common></bind_material>
    </instance_geometry></node></visual_scene></library_visual_scenes></COLLADA>""")
    return "<geometry><mesh><uri>a.dae</uri></mesh></geometry>"


@pytest.mark.parametrize("write", [as_obj, as_gltf, as_dae, as_sdf_mesh, as_sdf_box])
def test_each_formats_maps_are_shown(tmp_path, caplog, write):
    texels = {"normal": ((128, 128, 255), TILTED), "glow": ((0, 0, 0), (40, 0, 60)), "rough": (255, 255)}
    for name, pair in (texels | {"metal": (255, 0), "orm": ((0, 255, 255), (0, 255, 0))}).items():
        halves(tmp_path / f"{name}.png", *pair)
    (tmp_path / "world.sdf").write_text(f"""<sdf version="1.9"><world name="w"><scene><ambient>0 0 0 1</ambient></scene>
    <light type="directional" name="sun"><direction>1 1 -2</direction><diffuse>.7 .7 .7 1</diffuse>
    <specular>0 0 0 1</specular></light><model name="wall"><static>true</static><link name="link">
    <visual name="visual">{write(tmp_path)}</visual></link></model></world></sdf>""")
    camera = {"type": "camera", "width": 80, "height": 60, "fx": 50}
    with Simulation.from_parameters({"world": {"file": tmp_path / "world.sdf"}, "sensors": {"camera": camera}}) as sim:
        left, right = picture(sim).color[30, [20, 60]]
        has_metal, means = write is not as_dae, sim.world.blueprint.materials.metallic
    lit = [255 * 0.7 * facing(texel, (-1, -1, 2)) for texel in texels["normal"]]
    np.testing.assert_allclose(right, (1 + 0.04 * has_metal) * lit[1] + np.array([20, 0, 60]), atol=2)
    halfway = np.array([-1, -1, 2]) / 6**0.5 - np.array([1, 0.39, -0.01]) / np.hypot(1, 0.39)
    np.testing.assert_allclose(left, lit[0] * (9 / 8 * facing((128, 128, 255), halfway) if has_metal else 1), atol=2)
    assert not has_metal or means.max() == pytest.approx(0.5)  # for what shows no maps
    assert not caplog.text
