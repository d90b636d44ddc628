"""The scene and the transforms that the relay gives rviz2."""

import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from rviz_kit import file_of, layout_of, mesh_of, remaps_in, root_of, start_viewer, surveyed
from stream_kit import ROVER, write_parameters

from sensor_sim import messages
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.stream.scene import scene_message
from sensor_sim.viewing.frame_tree import Edge, HeardFrames
from sensor_sim.viewing.mesh_scene import CEILINGS, MeshScene

TF = "tf2_msgs/msg/TFMessage"
IMU = {"imu": {"type": "imu", "link": "cart"}}


def boxes(height, lift=0.0):
    """The middles and half sizes of a room's floor, ceiling and four walls."""
    walls = [
        ((side * 3 * (1 - axis), side * 3 * axis), (0.1, 3)[:: 1 - 2 * axis]) for side in (-1, 1) for axis in (0, 1)
    ]
    slabs = [((0, 0, lift + z), (3, 3, 0.05)) for z in (-0.05, height + 0.05)]
    return slabs + [((*middle, lift + height / 2), (*half, height / 2)) for middle, half in walls]


def words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def as_boxes(parts):
    return "", "".join(f'<geom type="box" pos="{words(middle)}" size="{words(half)}"/>' for middle, half in parts)


def as_one_mesh(parts):
    whole = trimesh.util.concatenate(
        [trimesh.creation.box(2 * np.array(half)).apply_translation(at) for at, half in parts]
    )
    asset = f'<mesh name="house" vertex="{words(whole.vertices)}" face="{words(whole.faces)}"/>'
    return asset, '<geom type="mesh" mesh="house" contype="0" conaffinity="0"/>'


def model(asset, scenery, z=0.0):
    cart = f'<body name="cart" pos="0 0 {z + 0.1}"><freejoint/><geom type="box" size=".2 .2 .1"/></body>'
    return f"<mujoco><asset>{asset}</asset><worldbody>{scenery}{cart}</worldbody></mujoco>"


@pytest.fixture
def scene_of(open_stream, tmp_path):
    def make(text):
        survey, folder = surveyed(open_stream(model=text, sensors=IMU)), tmp_path / "é #1"
        folder.mkdir(exist_ok=True)
        scene = MeshScene(folder, survey)
        scene.replace(survey.scene)
        return scene, survey

    return make


def markers_of(scene, tree):
    return messages.deserialize(scene.message(tree), MARKER_ARRAY).markers


def blocks(markers, start, end):
    """Whether an opaque marker of the scenery that a layout shows lies between two points."""
    opaque = [each for each in markers if each.action == each.ADD and each.ns == "world" and each.color.a == 1]
    mesh = trimesh.util.concatenate([mesh_of(each) for each in opaque])
    a, b, c = mesh.triangles.transpose(1, 0, 2)
    systems = np.stack([b - a, c - a, np.tile(np.subtract(start, end), (len(a), 1))], axis=-1)
    solvable = np.abs(np.linalg.det(systems)) > 1e-9
    u, v, along = np.linalg.solve(systems[solvable], (start - a)[solvable, :, None])[..., 0].T
    return bool(((u >= 0) & (v >= 0) & (u + v <= 1) & (along > 0) & (along < 1)).any())


@pytest.mark.parametrize("build", [as_boxes, as_one_mesh])
@pytest.mark.parametrize(("height", "z"), [(2.5, 0), (0.8, 0), (9.0, 0), (2.5, 2.6)])
def test_no_ceiling_hides_the_robot_and_no_wall_its_points_but_floor_and_furniture_stay(scene_of, build, height, z):
    table = [((1.5, 1, z + 0.5), (0.4, 0.4, 0.02))]
    scene, survey = scene_of(model(*build(boxes(height) + boxes(height, height + 0.1) + table), z))
    markers = markers_of(scene, survey.tree)
    assert not blocks(markers, (0.1, 0.2, 30), (0, 0, z + 0.2))
    assert not blocks(markers, (-8, -0.3, z + 0.6), (-2.89, 0.1, z + 0.3))
    assert blocks(markers, (0.1, 0.2, z + 0.2), (0.1, 0.2, z - 0.2)) and blocks(
        markers, (1.4, 1, 30), (1.5, 1.1, z + 0.1)
    )
    assert any(each.ns == CEILINGS for each in markers) and any(0 < each.color.a < 1 for each in markers)


@pytest.mark.parametrize("parts", [boxes(1.5), [((-1.5, 0, 1.8), (0.3, 5, 0.3))]], ids=["ceiling", "beam"])
def test_with_no_relay_the_eye_is_nearer_than_what_would_hide_the_robot(open_stream, parts):
    stream = open_stream(model=model(*as_boxes(parts)), sensors=IMU)
    focus, eye = layout_of(stream).focus_and_eye((0, 0, 0.1))
    markers = messages.deserialize(scene_message(stream.simulation.world), MARKER_ARRAY).markers
    assert not blocks(markers, focus, eye) and blocks(markers, focus, focus + 1.3 * (eye - focus))


def test_the_cut_follows_the_robot_to_another_storey(scene_of):
    scene, survey = scene_of(model(*as_boxes(boxes(2.5) + boxes(2.5, 2.6)), 2.6))
    assert blocks(markers_of(scene, survey.tree), (0.1, 0.2, 30), (0, 0, 0.2))
    survey.tree.edges["cart"].pose[2, 3] = 0.1
    assert not blocks(markers_of(scene, survey.tree), (0.1, 0.2, 30), (0, 0, 0.2))


def test_a_scene_that_comes_before_the_robots_transform_is_cut_for_where_it_starts(scene_of):
    scene, _ = scene_of(model(*as_boxes(boxes(2.5, 0.1) + boxes(2.5, 2.7)), 2.7))
    markers = markers_of(scene, HeardFrames())
    assert blocks(markers, (0.1, 0.2, 3), (0, 0, 2)) and not blocks(markers, (0.1, 0.2, 30), (0, 0, 3))


def test_a_hill_is_no_ceiling(scene_of):
    asset = '<hfield name="hill" nrow="2" ncol="4" size="15 5 6 0.1" elevation="0 0 0.5 1  0 0 0.5 1"/>'
    scene, survey = scene_of(model(asset, '<geom type="hfield" hfield="hill" pos="10 0 0"/>'))
    assert blocks(markers_of(scene, survey.tree), (24, 1, 30), (24, 1, 3))


def test_meshes_are_files_with_their_textures_and_a_change_deletes_only_what_is_gone(scene_of, tmp_path):
    halves = np.array([[(255, 255, 255)], [(0, 0, 0)]], np.uint8)
    Image.fromarray(halves.repeat(32, axis=0).repeat(16, axis=1)).save(tmp_path / "paint.png")
    asset = '<texture name="a" type="2d" file="paint.png"/><material name="a" texture="a" rgba="1 0.5 0.2 1"/>'
    rods = "".join(f'<geom type="capsule" size="0.1 0.2" pos="{x} 0 0.3"/>' for x in (1, 2))
    scene, survey = scene_of(model(asset, f'<geom type="plane" size="1 1 1" material="a"/>{rods}'))
    floor, rod, other_rod, cart = markers_of(scene, survey.tree)
    assert rod.mesh_resource == other_rod.mesh_resource and cart.type == cart.CUBE
    assert mesh_of(rod).bounds == pytest.approx(np.array([(0.9, -0.1, 0), (1.1, 0.1, 0.6)]), abs=1e-6)
    loaded = mesh_of(floor)
    assert (
        sorted(loaded.face_normals[:, 2]) == [-1, -1, 1, 1] and mesh_of(rod).volume > 0
    )  # Only a sheet has two sides.
    assert floor.mesh_use_embedded_materials and not any(len(each.points) for each in (floor, rod))
    assert loaded.visual.material.diffuse[:3] / 255 == pytest.approx((1, 0.5, 0.2), abs=0.02)
    north = loaded.visual.uv[loaded.vertices[:, 1].argmax()] * 0.8 + 0.1
    assert trimesh.visual.uv_to_color([north], loaded.visual.material.image)[0, 0] > 240
    written = os.stat(file_of(rod)).st_mtime_ns
    scene.replace([each for each in survey.scene if each.id != 2])
    for _ in range(2):
        deleted = [each.id for each in markers_of(scene, survey.tree) if each.action != each.ADD]
        assert deleted == [other_rod.id] and os.stat(file_of(rod)).st_mtime_ns == written
    assert "cart" not in {each.ns for each in markers_of(scene, HeardFrames()) if each.action == each.ADD}


def test_a_texture_is_named_until_its_material_has_been_read(scene_of):
    asset = '<texture name="a" type="2d" builtin="checker" width="8" height="8"/><material name="a" texture="a"/>'
    scene, survey = scene_of(model(asset, '<geom type="plane" size="1 1 1" material="a"/>'))
    for _ in range(3):
        material = Path(file_of(markers_of(scene, survey.tree)[0])).with_suffix(".mtl")
    assert "map_Kd" in material.read_text()
    if not material.stat().st_atime:
        pytest.skip("this file system does not note when a file is read")
    for _ in range(2):
        scene.message(survey.tree)
    assert "Kd" in material.read_text() and "map_Kd" not in material.read_text()


def test_an_anchor_joins_only_the_root_of_a_separate_tree():
    shifted = trimesh.transformations.translation_matrix
    anchors = {"odom": shifted((5, 0, 0))}
    localised = HeardFrames({"odom": Edge("map", shifted((0, 1, 0)), False)}).joined(anchors)
    assert (localised.edges["odom"].parent, localised.edges["map"].parent) == ("map", "world")
    assert localised.pose("odom", "world") == pytest.approx(anchors["odom"])
    assert HeardFrames({"world": Edge("odom", np.eye(4), True)}).joined(anchors).edges.keys() == {"world"}


def test_a_paused_run_is_given_to_rviz2_again_and_again_with_every_robot_joined(peer, tmp_path, monkeypatch):
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    from sensor_sim.ros.publishers import qos_profile
    from sensor_sim.stream.topics import LATCHED

    rover = ROVER | {"gazebo_sensors": False}
    settings = {"robots": {"a": rover, "b": rover | {"xyz": [0, 2, 0]}}, "tf": {"base": "odometry"}}
    file = write_parameters(tmp_path, world={"file": "ground"}, start_paused=True, **settings)
    (tmp_path / "own.rviz").touch()
    peer.start("sensor_sim.cli", "run", file)
    arguments = start_viewer(peer, monkeypatch, file, "--layout", tmp_path / "own.rviz")
    viewer, remaps = peer.program, remaps_in(arguments)
    assert arguments[:2] == ["-d", str(tmp_path / "own.rviz")]
    scenes, moving = peer.collect(remaps["/sensor_sim/scene"], MARKER_ARRAY), peer.collect("/tf", TF)
    static = peer.collect(remaps["/tf_static"], TF, durability="transient_local")

    def whole_scenes():
        return [each for each in scenes if {"a", "b", "world"} <= {m.ns for m in each.markers if m.action == m.ADD}]

    def edges():
        return {each.child_frame_id: each for message in moving + static for each in message.transforms}

    peer.wait_until(lambda: len(whole_scenes()) > 1 and len(moving) > 3 and "b/odom" in edges())
    parents, markers = {child: each.header.frame_id for child, each in edges().items()}, whole_scenes()[-1].markers
    assert {root_of(each.header.frame_id, parents) for each in markers} == {"world"}
    assert edges()["b/odom"].transform.translation.y == pytest.approx(2)
    files = [Path(file_of(each)) for each in markers if each.mesh_resource]
    assert files and all(map(Path.is_file, files))

    above = TransformStamped(child_frame_id="world")
    above.header.frame_id = "a/odom"
    peer.node.create_publisher(TFMessage, "/tf_static", qos_profile(LATCHED)).publish(TFMessage(transforms=[above]))
    peer.wait_until(lambda: "world" in edges())
    assert edges()["a/odom"].header.frame_id != "world"  # That would be a loop.
    assert peer.stop(viewer) == 0 and not files[0].exists()
