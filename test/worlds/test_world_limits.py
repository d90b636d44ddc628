"""What an SDF world reads only once, and what it refuses."""

import struct

import pytest
import trimesh
from PIL import Image
from world_kit import (
    BOX,
    collada,
    model,
    polyline,
)

from sensor_sim import ConfigError
from sensor_sim.loading.sdf_world import limits, sources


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
    monkeypatch.setattr(limits, "MOST_TEXELS", 4200)
    with pytest.raises(ConfigError, match="more than 4200 texels"):
        sdf_world("", robots={"r": {"file": robot}})
    with pytest.raises(ConfigError, match="more than 4200 texels"):
        sdf_world(content)
    trimesh.creation.box().export(tmp_path / "box.stl")
    monkeypatch.setattr(limits, "MOST_TRIANGLES", 11)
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


def mesh(name, scale=1, more=""):
    return f"<mesh><uri>{name}</uri><scale>{scale} 1 1</scale>{more}</mesh>"


@pytest.fixture
def refusal(sdf_world, tmp_path, monkeypatch):
    """Checks that models are refused, as a world, an object and a robot, with no mesh or texture decoded."""

    def check(content, message):
        for name in ("read_mesh", "read_texture"):
            monkeypatch.setattr(sources, name, lambda path, *_, **__: pytest.fail(f"{path} was read"))
        (whole := tmp_path / "whole.sdf").write_text(f'<sdf version="1.9"><model name="m">{content}</model></sdf>')
        for arguments in (
            {"content": content},
            {"objects": {"m": {"file": whole}}},
            {"robots": {"m": {"file": whole}}},
        ):
            with pytest.raises(ConfigError, match=message):
                sdf_world(**{"content": ""} | arguments)

    return check


@pytest.mark.parametrize("place", ["albedo", "normal", "script", "dae", "obj", "terrain"])
def test_many_large_images_are_refused_before_any_is_decoded(refusal, tmp_path, place):
    """Of 13 images with 81 million texels each, 12 are within the limit."""
    Image.new("L", (2, 2)).save(tmp_path / "heights.png")
    content = ""
    for number in range(13):
        (tmp_path / (image := f"{number}.pgm")).write_bytes(b"P5 9000 9000 255\n" + bytes([number]))
        (tmp_path / f"{number}.dae").write_text(collada(image=image))
        (tmp_path / f"{number}.obj").write_text(f"mtllib {number}.mtl")
        (tmp_path / f"{number}.mtl").write_text(f"newmtl m\nmap_Kd {image}")
        unit = f"technique {{ pass {{ texture_unit {{\ntexture {image}\n}} }} }}"
        (tmp_path / f"{number}.material").write_text(f"material m {{ {unit} }}")
        terrain = f"<heightmap><uri>heights.png</uri><texture><diffuse>{image}</diffuse></texture></heightmap>"
        shape = {"dae": mesh(f"{number}.dae"), "obj": mesh(f"{number}.obj"), "terrain": terrain}.get(place, BOX)
        look = f"<pbr><metal><{place}_map>{image}</{place}_map></metal></pbr>"
        if place == "script":
            look = f"<script><uri>{number}.material</uri><name>m</name></script>"
        content += model(shape, f"m{number}", visual=f"<material>{look}</material>")
    refusal(content, r"more than 1000000000 texels.*\.pgm', with 81000000")


def test_meshes_are_refused_by_what_they_declare_at_each_scale(refusal, tmp_path):
    (tmp_path / "small.dae").write_text(collada(2))
    (tmp_path / "large.dae").write_text(collada(22))  # 4.2 million triangles
    content = model(mesh("small.dae"), "small") + "".join(model(mesh("large.dae", n), f"m{n}") for n in (1, 2))
    only_collides = f'<collision name="third"><geometry>{mesh("large.dae", 3)}</geometry></collision>'
    refusal(content + model(BOX, link=only_collides), r"10000000 triangles.*large\.dae', with 4194304")


def test_height_maps_count_before_any_mesh_is_read(refusal, tmp_path):
    (tmp_path / "large.dae").write_text(collada(21))
    Image.new("L", (2049, 2049)).save(tmp_path / "heights.png")
    terrain = model("<heightmap><uri>heights.png</uri></heightmap>", "terrain")
    refusal(model(mesh("large.dae")) + terrain, rf"heights\.png', with {2 * 2049**2}")


def test_input_at_the_limits_loads_however_often_it_is_used(sdf_world, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_TRIANGLES", 24)
    monkeypatch.setattr(limits, "MOST_TEXELS", 64)
    boxes = {name: trimesh.creation.box((1, 1, height)) for name, height in (("low", 1), ("high", 2))}
    trimesh.Scene(boxes).export(tmp_path / "boxes.obj")
    content = ""
    for number, (name, scale) in enumerate([("low", 3), ("high", 4)] * 2):
        Image.new("RGB", (8, 8), "red").save(tmp_path / f"{number}.png")
        look = f"<material><pbr><metal><albedo_map>{number}.png</albedo_map></metal></pbr></material>"
        shape = mesh("boxes.obj", scale, f"<submesh><name>{name}</name></submesh>")
        content += model(shape, f"m{number}", visual=look)
    assert len(sdf_world(content).world.entities) == 4


def test_a_file_that_is_used_whole_is_not_counted_again_for_a_submesh(sdf_world, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_TRIANGLES", 332 + 12)
    trimesh.Scene({"ball": trimesh.creation.icosphere(2), "box": trimesh.creation.box()}).export(tmp_path / "two.obj")
    part = model(mesh("two.obj", 0.5, "<submesh><name>box</name></submesh>"), "part")
    assert len(sdf_world(part + model(mesh("two.obj", 0.5))).world.entities) == 2


@pytest.mark.parametrize("suffix", ["dae", "obj"])
def test_images_that_were_not_foreseen_count_when_they_are_read(sdf_world, tmp_path, monkeypatch, suffix):
    box = trimesh.creation.box()
    box.visual = trimesh.visual.TextureVisuals(box.vertices[:, :2], image=Image.new("RGB", (8, 8), "red"))
    box.export(tmp_path / "box.obj")
    (image,) = tmp_path.glob("*.png")
    (tmp_path / "box.dae").write_text(collada(image=image.name))
    monkeypatch.setattr(limits, "MOST_TEXELS", 63)
    monkeypatch.setattr(limits, "declared_contents", lambda _: (0, ()))
    with pytest.raises(ConfigError, match="more than 63 texels"):
        sdf_world(model(mesh(f"box.{suffix}")))


def test_a_wrong_count_or_an_unusable_name_in_a_mesh_does_not_refuse_it(sdf_world, tmp_path):
    (tmp_path / "odd.dae").write_text(collada(count=2**32 - 1, image="a%00b.png"))
    assert "thing" in sdf_world(model(mesh("odd.dae"))).world.entities


def test_a_map_that_is_not_read_is_not_missed(sdf_world, caplog):
    look = '<diffuse>1 0 0 1</diffuse><pbr><metal><normal_map type="object">none.png</normal_map></metal></pbr>'
    sdf_world(model(BOX, visual=f"<material>{look}</material>"))
    assert "normal maps" in caplog.text and "none.png" not in caplog.text


def test_a_mesh_that_holds_more_than_it_declares_is_refused_once_it_is_read(sdf_world, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_TRIANGLES", 1)
    (tmp_path / "square.dae").write_text(collada(count=1, content="<p>0 1 2 0 2 3</p>"))
    with pytest.raises(ConfigError, match="more than 1 triangles"):
        sdf_world(model(mesh("square.dae")))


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
