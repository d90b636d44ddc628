"""What a mesh file is found to hold without reading it."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from PIL import Image
from world_kit import collada

from sensor_sim.loading.meshes import declared
from sensor_sim.loading.meshes.declared import declared_contents
from sensor_sim.loading.meshes.files import read_mesh


def triangles_read(path):
    return sum(len(part.triangles) for part in read_mesh(path))


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        ("stl", {}),
        ("STL", {"file_type": "stl_ascii"}),
        ("ply", {}),
        ("ply", {"encoding": "ascii"}),
        ("obj", {}),
        ("dae", {}),
        ("glb", {}),
        ("gltf", {}),
    ],
)
def test_each_format_declares_its_triangles(tmp_path, monkeypatch, suffix, settings):
    monkeypatch.setattr(declared, "_BLOCK", 97)  # Blocks then end at every place in a line.
    trimesh.creation.icosphere(2).export(path := tmp_path / f"ball.{suffix}", **settings)
    assert declared_contents(path).triangles == 320


def test_the_polygons_of_an_obj_count_as_their_triangles_however_it_was_saved(tmp_path):
    corners = "".join(f"v {np.cos(turn)} {np.sin(turn)} 0\n" for turn in range(6))
    text = f"# f 1 2 3\n{corners}vt 0 0\nf 1/1 2/1 3/1\n\nf\t1/1  2/1 3/1 4/1 \nl 1 2 3 4\nf 1/1 2/1 3/1 4/1 5/1 6/1"
    (path := tmp_path / "flat.obj").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert declared_contents(path).triangles == triangles_read(path) == 1 + 2 + 4


@pytest.mark.parametrize(
    ("tag", "count", "content", "triangles"),
    [
        ("triangles", 2, "<p>0 1 2 0 2 3</p>", 2),
        ("polylist", 2, "<vcount>3 4</vcount><p>0 1 2 0 1 2 3</p>", 3),
        ("polygons", 2, "<p>0 1 2</p><p>0 1 2 3</p>", 3),
        ("tristrips", 1, "<p>0 1 3 2</p>", 2),
        ("trifans", 1, "<p>0 1 2 3</p>", 2),
    ],
)
def test_a_dae_counts_each_copy_that_its_scene_places(tmp_path, tag, count, content, triangles):
    (path := tmp_path / "copies.dae").write_text(collada(3, tag, count, content))
    assert declared_contents(path).triangles == triangles_read(path) == triangles * 2**3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("n0", "square").encode(),
        lambda text: text.replace("square", "Tür").encode("latin-1"),
        lambda text: f'<?xml version="1.0" encoding="windows-1252"?>{text}'.replace("square", "Tür").encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: ElementTree.tostring(ElementTree.fromstring(text)),
    ],
    ids=["one id twice", "latin-1", "windows-1252", "utf-16", "prefixes"],
)
def test_a_dae_declares_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "copies.dae").write_bytes(saved(collada(30, image="red.png")))
    assert declared_contents(path) == (2**30, [tmp_path / "red.png"])


def test_a_gltf_counts_each_copy_that_its_scene_places(tmp_path):
    trimesh.creation.box().export(path := tmp_path / "copies.gltf")
    header = json.loads(path.read_text())
    header["nodes"] = [{"mesh": 0, "children": [1, 2]}, *({"mesh": 0, "translation": [x, 0, 0]} for x in (2, 4, 6))]
    header["scenes"] = [{"nodes": [0]}]
    path.write_text(json.dumps(header))
    assert declared_contents(path).triangles == triangles_read(path) == 36


@pytest.mark.parametrize(
    ("suffix", "settings"), [("obj", {}), ("glb", {}), ("gltf", {}), ("gltf", {"embed_buffers": True})]
)
def test_the_images_of_a_mesh_are_found_beside_it_and_within_it(tmp_path, suffix, settings):
    box = trimesh.creation.box()
    box.visual = trimesh.visual.TextureVisuals(box.vertices[:, :2], image=Image.new("RGB", (6, 5), "red"))
    box.export(path := tmp_path / f"box.{suffix}", **settings)
    (image,) = declared_contents(path).images
    with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as found:
        assert found.size == (6, 5)


def test_an_mtl_names_the_maps_that_are_shown_without_their_options(tmp_path):
    (path := tmp_path / "thing.obj").write_text("mtllib my looks.mtl\n")
    lines = ["newmtl a", "map_Kd -s 2 2 1 maps\\red brick.png ", "\tbump -bm 0.5 n.png", "map_Ks unshown.png"]
    (tmp_path / "my looks.mtl").write_bytes("\r\n".join(lines).encode())
    assert declared_contents(path).images == [tmp_path / "maps/red brick.png", tmp_path / "n.png"]
