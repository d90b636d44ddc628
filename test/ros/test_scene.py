"""The `~/scene` message, and the frames that are repeated while the clock stands."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from stream_kit import ROVER, by_topic, run_out, stamp_ns

from sensor_sim import messages
from sensor_sim.messages import shapes
from sensor_sim.stream.scene import scene_message
from sensor_sim.stream.scene_textures import thumbnails

PAINTED = """
<mujoco>
  <asset>
    <texture name="paint" type="2d" file="paint.png"/>
    <material name="paint" texture="paint" texrepeat="2 1" emission="1" specular="0"/>
    <mesh name="wedge" vertex="0 0 0  2 0 0  0 2 0  0 0 -1" face="0 1 2  0 3 1  0 2 3  1 3 2"
          texcoord="0 0  1 0  0.2 0.9  0 0"/>
  </asset>
  <visual><headlight active="0"/></visual>
  <worldbody><geom material="paint" {}/><geom type="box" size="1 1 1" pos="9 0 0" material="paint"/></worldbody>
</mujoco>
"""
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8)


@pytest.fixture
def painted(tmp_path, open_stream):
    Image.fromarray(QUARTERS.repeat(32, axis=0).repeat(32, axis=1)).save(tmp_path / "paint.png")
    return lambda geom, **parameters: open_stream(model=PAINTED.format(geom), **parameters)


def test_an_outside_reader_finds_each_image_once(painted):
    data = scene_message(painted('type="mesh" mesh="wedge"').simulation.world)
    array = messages.deserialize(data, shapes.MARKER_ARRAY)
    assert messages.serialize(array) == data
    wedge, box = array.markers
    assert (wedge.type, box.type, len(wedge.points), len(wedge.uv_coordinates)) == (box.TRIANGLE_LIST, box.CUBE, 12, 12)
    assert wedge.text == box.text and not len(box.texture.data)
    assert not wedge.texture_resource and (box.color.r, box.color.g) == pytest.approx((0.5, 0.5))
    assert [each.image for each in shapes.unpack(data)] == [wedge.texture.data.tobytes()] * 2


def test_only_a_scene_that_follows_a_change_clears_the_earlier_one(painted):
    simulation = painted('size="1"').simulation

    def markers():
        return messages.deserialize(scene_message(simulation.world), shapes.MARKER_ARRAY).markers

    def spawn():
        simulation.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [0, 4, 0]})

    def hide_one():
        simulation.world.model.geom_rgba[1, 3] = 0
        simulation.refresh()

    first = markers()
    assert [each.action for each in first] == [first[0].ADD] * 2
    for change, count in ((spawn, 3), (lambda: simulation.reset(rewind=True), 2), (hide_one, 1)):
        change()
        clear, *others = markers()
        assert (clear.action, clear.ns) == (clear.DELETEALL, "")
        assert [each.action for each in others] == [clear.ADD] * count


@pytest.mark.parametrize(
    ("geom", "eye"),
    [
        ('type="plane" size="1.5 1.2 1"', (0.5, 0.4, 2)),
        ('type="plane" size="0 0 1"', (0.5, 0.4, 2)),
        ('type="box" size="1.5 1.2 0.1"', (0.5, 0.4, 2)),
        ('type="box" size="1.5 0.1 1.2" euler="90 0 0"', (0.5, 0.4, 2)),
        ('type="box" size="0.1 1.5 1.2" euler="0 90 0"', (0.4, 0.4, 2)),
        ('type="mesh" mesh="wedge"', (0.5, 0.5, 2)),
    ],
)
def test_a_texture_lies_as_a_camera_sees_it(painted, geom, eye):
    lens = {
        "width": 24,
        "height": 24,
        "vertical_fov_deg": 25.0,
        "channels": ["color", "points"],
        "points_frame": "world",
    }
    simulation = painted(
        geom, sensors={"eye": {"type": "camera", "xyz": eye, "rpy": [0, 1.5707, 0], **lens}}
    ).simulation
    seen, shape = simulation.sensors["eye"].capture().data, shapes.unpack(scene_message(simulation.world))[0]
    points = Rotation.from_quat(shape.pose[3:]).inv().apply(seen.points[0].reshape(-1, 3).numpy() - shape.pose[:3])
    gaps = [
        trimesh.triangles.closest_point(np.tile(each, (len(points), 1, 1)), points) - points for each in shape.triangles
    ]
    faces = np.linalg.norm(gaps, axis=2).argmin(axis=0)
    weights = trimesh.triangles.points_to_barycentric(shape.triangles[faces], points)
    column, row = (np.einsum("pc,pcu->up", weights, shape.texcoords[faces]) % 1 * 64).astype(int)
    drawn = np.asarray(Image.open(io.BytesIO(shape.image)))[row, column] > 127
    assert len(np.unique(drawn, axis=0)) > 1
    assert (drawn == (seen.color[0].reshape(-1, 3).numpy() > 127)).all(axis=1).mean() > 0.85


def test_a_new_blueprint_reuses_the_images_that_have_not_changed(painted):
    simulation = painted('size="1"').simulation

    def image():
        simulation.world.model.geom_pos[0, 0] += 1  # With no edit, there would be no new blueprint.
        simulation.refresh()
        return thumbnails(simulation.world.blueprint, np.array([0]))[0]

    before = image()
    assert image() is before
    simulation.world.model.tex_data[:] = 255
    assert image().mean == pytest.approx((1, 1, 1))


@pytest.mark.parametrize(("base", "parent"), [("truth", "world"), ("odometry", "odom")])
def test_standing_frames_are_those_of_now_and_leave_the_stream_as_it_was(open_stream, base, parent):
    settings = {"world": {"file": "ground"}, "robots": {"rover": ROVER | {"gazebo_sensors": False}}, "start_time": 5.0}
    plain, paused = (open_stream(0.1, tf={"base": base}, **settings) for _ in range(2))
    sent = paused.changes()
    while not paused.is_over:
        standing = [each for _, message in by_topic(paused.standing_frames())["/tf"] for each in message.transforms]
        (top,) = [each for each in standing if each.child_frame_id == "base_link"]
        assert top.header.frame_id == parent and max(map(stamp_ns, standing)) == paused.simulation.time_ns
        sent += paused.step()
    assert [data for *_, data in sent] == [data for *_, data in run_out(plain)]
