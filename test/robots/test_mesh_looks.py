"""Whatever a mesh file says of its looks is shown, or named in a warning."""

import base64
import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from robot_kit import link, make_world, mesh_points, shape, write_urdf
from scipy.ndimage import map_coordinates
from test_mesh_files import COLLADA, TEXTURED

from sensor_sim import Simulation
from sensor_sim.loading.meshes.cutting import cut_out
from sensor_sim.loading.meshes.files import read_mesh

SQUARE = np.float32([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
FACES = np.uint16([(0, 1, 2), (0, 2, 3)])
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUARTERS = np.uint8([[RED, GREEN], [BLUE, WHITE]]).repeat(8, axis=0).repeat(8, axis=1)
LEFT_QUARTER = np.dstack([QUARTERS, np.tile(np.uint8(255) * (np.arange(16) < 4), (16, 1))])
BASE = {"baseColorTexture": {"index": 0}}


def embedded(content):
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


def gltf(folder, material, pixels=QUARTERS, sampler=None, **attributes):
    """The unit square. Its texture coordinates are x and y, so the image's top row is at y = 0."""
    arrays = {"indices": FACES.reshape(-1, 1), "POSITION": SQUARE, "TEXCOORD_0": SQUARE[:, :2]} | attributes
    types = {"float32": 5126, "uint16": 5123, "uint8": 5121}
    Image.fromarray(pixels).save(png := io.BytesIO(), "png")
    primitive = {"indices": 0, "attributes": {name: index for index, name in enumerate(arrays) if index}}
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive | ({} if material is None else {"material": 0})]}],
        "materials": [material or {}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [sampler or {}],
        "images": [{"uri": embedded(png.getvalue())}],
        "buffers": [{"uri": embedded(array.tobytes()), "byteLength": array.nbytes} for array in arrays.values()],
        "bufferViews": [{"buffer": index, "byteLength": array.nbytes} for index, array in enumerate(arrays.values())],
        "accessors": [
            {
                "bufferView": index,
                "componentType": types[array.dtype.name],
                "count": len(array),
                "type": f"VEC{array.shape[1]}" if index else "SCALAR",
            }
            for index, array in enumerate(arrays.values())
        ],
    }
    (folder / "a.gltf").write_text(json.dumps(header))
    return folder / "a.gltf"


def obj(folder, lines, pixels=QUARTERS):
    """The unit square, with the image's bottom row at y = 0."""
    Image.fromarray(pixels).save(folder / "a b.png")
    (folder / "a.mtl").write_text(f"newmtl m\n{lines}\n")
    points = "".join(f"v {x} {y} 0\nvt {x} {y}\n" for x, y, _ in SQUARE)
    (folder / "a.obj").write_text(f"mtllib a.mtl\n{points}usemtl m\nf 1/1 2/2 3/3 4/4\n")
    return folder / "a.obj"


def dae(folder, diffuse="<color>1 0.5 0 1</color>", more="", pixels=QUARTERS, edits=()):
    """The same."""
    Image.fromarray(pixels).save(folder / "paint.png")
    text = COLLADA.format(diffuse=diffuse, effect="look").replace("</diffuse>", "</diffuse>" + more)
    for old, new in ((" 200 ", " 100 "), ("0 0 50", "0 0 0"), *edits):
        text = text.replace(old, new)
    (folder / "a.dae").write_text(text)
    return folder / "a.dae"


class Shown:
    """The file as the compiled model holds it."""

    def __init__(self, file):
        urdf = write_urdf(file.with_name("robot.urdf"), link("part", shape(f'<mesh filename="{file.name}"/>')))
        world = make_world(robot={"file": urdf})
        self.model = world.model
        self.triangles = mesh_points(world, "part_visual_0")[self.model.mesh_face]
        self.material = self.model.material(self.model.geom("part_visual_0").matid[0])

    def color(self, x, y):
        """At a point, filtered between texels that repeat; None where there is no surface."""
        weights = trimesh.triangles.points_to_barycentric(self.triangles, np.tile((x, y, 0), (len(self.triangles), 1)))
        if weights.min(axis=1).max() < -1e-6:
            return None
        face, texels = weights.min(axis=1).argmax(), self.model.texture(self.material.texid[1]).data
        at = (weights[face] @ self.model.mesh_texcoord[self.model.mesh_facetexcoord[face]])[::-1] * texels.shape[:2]
        levels = [map_coordinates(texels[..., c], at[:, None] - 0.5, float, 1, "grid-wrap")[0] for c in range(3)]
        return pytest.approx(levels * self.material.rgba[:3], abs=2)


def test_a_cut_out_is_open_to_colour_depth_and_lidar(tmp_path):
    file = gltf(tmp_path, {"pbrMetallicRoughness": BASE, "alphaMode": "MASK"}, LEFT_QUARTER)
    placement = {"xyz": [1, 0.5, 1.5], "rpy": [-np.pi / 2, 0, -np.pi / 2]}  # the kept strip is on the left
    sensors = {
        "cam": {"type": "camera", "xyz": [0, 0, 1], "width": 32, "height": 24},
        "laser": {"type": "lidar", "xyz": [0, 0, 1], "rings": 1, "azimuth_angles_deg": [0.0, 20.0]},
    }
    with Simulation.from_parameters({"world": {"file": file, "mesh": placement}, "sensors": sensors}) as sim:
        frame, ranges = sim.sensors["cam"].capture().data, sim.sensors["laser"].capture().data.ranges.numpy().ravel()
    assert ranges == pytest.approx([np.inf, 1 / np.cos(np.radians(20))])
    is_near, (red, green, _) = np.isclose(frame.depth[0, 8].numpy(), 1), frame.color[0, 8].numpy().astype(int).T
    assert is_near[:16].any() and not is_near[12:].any()
    assert np.array_equal(is_near, red > green + 50)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: gltf(folder, {"pbrMetallicRoughness": BASE, "alphaMode": "MASK"}, LEFT_QUARTER),
        lambda folder: gltf(folder, {"pbrMetallicRoughness": BASE, "alphaMode": "BLEND"}, LEFT_QUARTER),
        lambda folder: obj(folder, "map_Kd a b.png\nmap_d a b.png", LEFT_QUARTER),
        lambda folder: obj(folder, "Kd 1 0 0\nmap_d -bm 1 a b.png", LEFT_QUARTER[..., 3]),
        lambda folder: dae(folder, TEXTURED, f'<transparent opaque="A_ONE">{TEXTURED}</transparent>', LEFT_QUARTER),
    ],
)
def test_each_format_cuts_out_what_is_clear(tmp_path, caplog, write):
    triangles = Shown(write(tmp_path)).triangles
    assert trimesh.triangles.area(triangles).sum() == pytest.approx(0.25) == triangles[..., 0].max()
    assert not caplog.text


def test_a_cut_follows_every_texel_of_a_repeating_mask_or_keeps_to_its_limit():
    random = np.random.default_rng(0)
    mask, uv = random.random((13, 21)) < 0.6, np.array([(-1, -2), (2, -2), (2, 1), (-1, 1)], float)
    corners = np.hstack([SQUARE, uv])[FACES]
    pieces, is_exact = cut_out(corners, mask, 100_000)
    areas = trimesh.triangles.cross(pieces[..., :3])[:, 2] / 2
    columns, rows = np.floor(pieces[areas > 1e-9, :, 3:].mean(axis=1) % 1 * (21, 13)).astype(int).T
    assert is_exact and areas.sum() == pytest.approx(mask.mean()) and mask[rows, columns].all()
    pieces, is_exact = cut_out(corners, mask, 500)
    assert not is_exact and 100 < len(pieces) < 750


def test_what_is_cut_out_still_collides_and_a_clear_part_is_not_seen(tmp_path):
    file = gltf(tmp_path, {"pbrMetallicRoughness": BASE, "alphaMode": "MASK"}, 0 * LEFT_QUARTER)
    assert Shown(file).material.rgba[3] == 0 and len(read_mesh(file)[0].triangles) == 2


def transparent(color, mode, amount):
    return (
        f"<transparent {mode}><color>{color}</color></transparent><transparency><float>{amount}</float></transparency>"
    )


TINTED = {"baseColorFactor": [1, 0.5, 0, 0.4]}


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda f: gltf(f, {"pbrMetallicRoughness": TINTED}), {"rgba": [1, 0.5, 0, 1]}),
        (lambda f: gltf(f, {"pbrMetallicRoughness": TINTED, "alphaMode": "BLEND"}), {"rgba": [1, 0.5, 0, 0.4]}),
        (
            lambda f: gltf(f, {"pbrMetallicRoughness": BASE, "alphaMode": "BLEND"}, np.full((2, 2, 4), 102, np.uint8)),
            {"rgba": [1, 1, 1, 0.4]},
        ),
        (lambda f: gltf(f, {"pbrMetallicRoughness": TINTED, "emissiveFactor": [0.6, 0.3, 0]}), {"emission": 0.6}),
        (lambda f: gltf(f, {"pbrMetallicRoughness": {"roughnessFactor": 0.3}}), {"roughness": 0.3, "metallic": 1}),
        (lambda f: obj(f, "Kd 1 0 0\nd 0.4\nKs .5 .5 .5\nNs 32"), {"rgba": [1, 0, 0, 0.4], "shininess": 0.25}),
        (lambda f: obj(f, "Kd 0 0 0\nKe 0 1 0\nTr 0.25\nPm 0.5"), {"rgba": [0, 1, 0, 0.75], "emission": 1}),
        (lambda f: dae(f, more=transparent("1 1 1 0.8", 'opaque="A_ONE"', 0.5)), {"rgba": [1, 0.5, 0, 0.4]}),
        (lambda f: dae(f, more=transparent("1 1 1 1", 'opaque="RGB_ZERO"', 0.25)), {"rgba": [1, 0.5, 0, 0.75]}),
        (lambda f: dae(f, more=transparent("1 1 1 1", "", 0)), {"rgba": [1, 0.5, 0, 1]}),
        (lambda f: dae(f, more="<emission><color>0.5 0.25 0 1</color></emission>"), {"emission": 0.5}),
        (lambda f: dae(f, more="<specular><color>0.7 0.7 0.7 1</color></specular>"), {"specular": 0.7}),
    ],
)
def test_opacity_glow_and_gloss_reach_the_material(tmp_path, caplog, write, expected):
    shown = Shown(write(tmp_path))
    for name, value in expected.items():
        assert getattr(shown.model, f"mat_{name}")[shown.material.id] == pytest.approx(value, abs=0.005)
    assert not caplog.text


def placed(**transform):
    return {
        "pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "extensions": {"KHR_texture_transform": transform}}}
    }


MAYA = TEXTURED.replace("/>", '><extra><technique profile="MAYA"><repeatU>2</repeatU></technique></extra></texture>')
MIRRORED = [("</source></sampler2D>", "</source><wrap_s>MIRROR</wrap_s></sampler2D>")]
SECOND_SET = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "texCoord": 1}}}


@pytest.mark.parametrize(
    ("write", "row"),
    [
        (lambda f: gltf(f, placed()), [RED, RED, GREEN, GREEN]),
        (lambda f: gltf(f, placed(scale=[2, 1], offset=[0, 0.5])), [BLUE, WHITE, BLUE, WHITE]),
        (lambda f: gltf(f, placed(rotation=np.pi / 2)), [BLUE, BLUE, RED, RED]),
        (lambda f: gltf(f, placed(scale=[2, 1]), sampler={"wrapS": 33071}), [RED, GREEN, GREEN, GREEN]),
        (lambda f: gltf(f, placed(scale=[2, 1]), sampler={"wrapS": 33648}), [RED, GREEN, GREEN, RED]),
        (lambda f: gltf(f, placed(offset=[0, 1]), sampler={"wrapT": 33648}), [BLUE, BLUE, WHITE, WHITE]),
        (lambda f: gltf(f, SECOND_SET, TEXCOORD_1=np.uint16(65535 * SQUARE[:, 1::-1])), [RED, RED, BLUE, BLUE]),
        (lambda f: obj(f, "map_Kd -s 2 1 1 -o 0 -0.5 a b.png"), [RED, GREEN, RED, GREEN]),
        (lambda f: obj(f, "map_Kd -clamp on -s 2 a b.png"), [BLUE, WHITE, WHITE, WHITE]),
        (lambda f: dae(f, MAYA), [BLUE, WHITE, BLUE, WHITE]),
        (lambda f: dae(f, MAYA, edits=MIRRORED), [BLUE, WHITE, WHITE, BLUE]),
    ],
)
def test_a_texture_lies_where_its_transform_and_wrap_mode_put_it(tmp_path, caplog, write, row):
    shown = Shown(write(tmp_path))
    assert [shown.color(x, 0.25) for x in (0.125, 0.375, 0.625, 0.875)] == row and not caplog.text


CORNERS = np.uint8([(200, 0, 50), (100, 100, 50), (100, 200, 100), (200, 100, 100)])


def exported(file, **colors):
    trimesh.Trimesh(SQUARE, FACES, **colors).export(file)
    return file


def dae_with_colors(folder):
    source = f"""<source id="rgb"><float_array id="rgb-array" count="12">{" ".join(map(str, CORNERS.ravel() / 255))}
    </float_array><technique_common><accessor source="#rgb-array" count="4" stride="3"><param name="R"/>
    <param name="G"/><param name="B"/></accessor></technique_common></source><vertices"""
    edits = [("<vertices", source), ("<vcount>", '<input semantic="COLOR" source="#rgb" offset="0"/><vcount>')]
    return dae(folder, "<color>1 1 1 1</color>", edits=edits)


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: exported(folder / "a.ply", vertex_colors=CORNERS),
        lambda folder: exported(folder / "a.obj", vertex_colors=CORNERS),
        lambda folder: exported(folder / "a.glb", vertex_colors=CORNERS),
        lambda folder: gltf(folder, {}, COLOR_0=CORNERS * np.uint16(257)),
        lambda folder: gltf(folder, None, COLOR_0=CORNERS / np.float32(255)),
        dae_with_colors,
    ],
)
def test_vertex_colours_blend_over_each_face(tmp_path, caplog, write):
    shown = Shown(write(tmp_path))
    for x, y in np.random.default_rng(0).random((10, 2)):
        assert shown.color(x, y) == [200 - 100 * x, 100 * (x + y), 50 + 50 * y]
    assert not caplog.text


def test_a_ply_keeps_its_face_colours_and_its_texture(tmp_path):
    shown = Shown(exported(tmp_path / "a.ply", face_colors=[RED, BLUE]))
    assert [shown.color(0.9, 0.1), shown.color(0.1, 0.9)] == [RED, BLUE]
    Image.fromarray(QUARTERS).save(tmp_path / "paint.png")
    properties = "".join(f"property float {name}\n" for name in "xyzst")
    (tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\ncomment TextureFile paint.png\nelement vertex 3\n{properties}element face 1\n"
        "property list uchar int vertex_indices\nend_header\n0 0 0 0 0\n1 0 0 1 0\n1 1 0 1 1\n3 0 1 2\n"
    )
    assert Shown(tmp_path / "a.ply").color(0.8, 0.7) == GREEN


GRADIENT = np.dstack([QUARTERS, np.tile(np.uint8(np.linspace(30, 220, 16)), (16, 1))])
NOISE = np.random.default_rng(0).integers(0, 255, (512, 512, 4), np.uint8)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda f: gltf(f, {"occlusionTexture": {"index": 0}}), "occlusion maps"),
        (lambda f: gltf(f, {"pbrMetallicRoughness": BASE, "normalTexture": {"index": 0, "texCoord": 1}}), "otherwise"),
        (lambda f: obj(f, "map_Kd a b.png\nmap_Pr -s 2 2 a b.png"), "laid otherwise"),
        (lambda f: gltf(f, {"pbrMetallicRoughness": TINTED, "emissiveFactor": [0, 0, 1]}), "another colour"),
        (lambda f: gltf(f, {"extensions": {"KHR_materials_transmission": {}}}), "KHR_materials_transmission"),
        (lambda f: gltf(f, {"pbrMetallicRoughness": BASE, "alphaMode": "BLEND"}, GRADIENT), "opacity that varies"),
        (lambda f: gltf(f, {"pbrMetallicRoughness": BASE, "alphaMode": "MASK"}, NOISE), "finest detail"),
        (lambda f: gltf(f, {"pbrMetallicRoughness": BASE}, COLOR_0=SQUARE), "vertex colours on top"),
        (lambda f: gltf(f, SECOND_SET), "no texture coordinates"),
        (lambda f: exported(f / "a.ply", vertex_colors=np.full((4, 4), 99, np.uint8)), "opacity of vertices"),
        (lambda f: obj(f, "Kd 1 1 1\nmap_Bump -bm 1 a b.png\nmap_Ks a b.png"), "own frame; specular maps"),
        (lambda f: obj(f, "Kd 1 1 1\nTr 1"), "full transparency"),
        (lambda f: dae(f, more=f"<specular>{TEXTURED}</specular>"), "specular maps"),
        (lambda f: dae(f, edits=[("</lambert>", f"</lambert><extra><bump>{TEXTURED}</bump></extra>")]), "bump maps"),
    ],
)
def test_what_cannot_be_shown_is_named_with_its_file(tmp_path, caplog, write, words):
    file = write(tmp_path)
    read_mesh(file)
    assert not caplog.text  # a mesh that only collides has no looks to lose
    Shown(file)
    assert words in caplog.text and file.name in caplog.text and len(caplog.records) == 1


@pytest.mark.parametrize(
    "edit",
    [
        ("0 0 0</translate>", "541234581.5 0 0</translate>"),
        ("<translate>0 0 0</translate>", "<matrix>1 0 0 541234581.5 0 1 0 0 0 0 1 0 0 0 0 1</matrix>"),
        (">0 0 0 100 0 0 100 100 0 0 100 0<", ">541234581.5 0 0 541234681.5 0 0 541234681.5 1 0 541234581.5 1 0<"),
    ],
)
def test_collada_keeps_map_coordinates(tmp_path, edit):
    east = read_mesh(dae(tmp_path, edits=[edit]))[0].triangles[..., 0]
    assert (east.min(), east.max()) == pytest.approx((5412345.815, 5412346.815), abs=1e-6)
