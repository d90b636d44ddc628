"""nav2's maps as worlds, and worlds as maps."""

import errno

import mujoco
import numpy as np
import pytest
import trimesh
import typer
import yaml
from PIL import Image
from typer.testing import CliRunner

from sensor_sim import Simulation
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.cli.map_command import map_command
from sensor_sim.loading.free_space import free_place
from sensor_sim.loading.maps import walls
from sensor_sim.loading.maps.files import FREE, OCCUPIED, UNKNOWN, read_map
from sensor_sim.model.options import WorldOptions

ROVER = {"file": str(SHARE_DIRECTORY / "config/models/rover.urdf.xacro"), "gazebo_sensors": False}
KEYS = {"resolution": 0.1, "origin": [0, 0, 0], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}


def save_map(folder, pixels, image="plan.png", dtype=np.uint8, **keys):
    Image.fromarray(np.array(pixels, dtype)).save(folder / image)
    keys = {key: value for key, value in (KEYS | {"image": image} | keys).items() if value is not None}
    (folder / "plan.yaml").write_text(yaml.safe_dump(keys))
    return folder / "plan.yaml"


def parameter_file(folder, world, **sections):
    parameters = {"world": {"file": str(world)}, **sections}
    (folder / "run.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    return folder / "run.yaml"


def exported(folder, world, robots=None, **options):
    """The written image, with its bottom row first, and the x and y of each pixel's centre if the map has no yaw."""
    map_command([parameter_file(folder, world, robots=robots or {})], folder / "out.yaml", **options)
    keys = yaml.safe_load((folder / "out.yaml").read_text())
    pixels = np.array(Image.open(folder / keys["image"]))[::-1]
    rows, columns = (np.indices(pixels.shape) + 0.5) * keys["resolution"]
    return pixels, columns + keys["origin"][0], rows + keys["origin"][1], keys


def mjcf(folder, bodies):
    (folder / "world.xml").write_text(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>")
    return folder / "world.xml"


@pytest.mark.parametrize(
    ("pixels", "keys", "cells"),
    [
        ([0, 89, 90, 205, 206], {}, "##??."),
        ([0, 89, 90, 205, 206], {"mode": "Scale", "free_thresh": 0.25, "saved_by": "me"}, "##?.."),
        ([0, 49, 50, 165, 166], {"negate": 1}, "..??#"),
        ([0, 255], {"negate": True}, ".#"),
        ([0, 64, 65, 100, 101, 255], {"mode": "raw", "negate": 1}, ".?##??"),
        ([(0, 255), (0, 254), (255, 0)], {}, "#??"),
        ([(0, 0, 255), (0, 255, 0), (255, 255, 255)], {}, "#?."),
        ([20000, 30000, 65535], {"dtype": np.uint16}, "#?."),
        ([0, 205, 254], {"image": "plan.pgm"}, "#?."),
    ],
)
def test_pixels_mean_what_they_do_to_nav2(tmp_path, pixels, keys, cells):
    meanings = {"#": OCCUPIED, ".": FREE, "?": UNKNOWN}
    assert read_map(save_map(tmp_path, [pixels], **keys)).cells.tolist() == [[meanings[cell] for cell in cells]]


def test_walls_are_seen_and_solid_where_the_origin_and_yaw_put_them(tmp_path):
    pixels = np.full((20, 30), 254)
    pixels[:10, 25] = 0  # From y = 1 to 2 m in the map, at x = 2.5 m. In the world, that is across the y axis at 1.5 m.
    world = {"file": str(save_map(tmp_path, pixels, origin=[1.5, -1, np.pi / 2])), "map": {"height": 0.7}}
    robots = {"rover": ROVER | {"rpy": [0, 0, np.pi / 2], "drive": {"timeout": 0}}}
    with Simulation.from_parameters({"world": world, "robots": robots}) as sim:
        starts = [(0.45, 0, 0.65), (0.55, 0, 0.65), (-0.45, 0, 0.65), (-0.55, 0, 0.65), (0, 0, 0.75)]
        rays = [sim.world.blueprint.distances_at_rest(np.array(start), np.array([(0, 1.0, 0)])) for start in starts]
        assert np.ravel(rays) == pytest.approx([1.5, -1, 1.5, -1, -1], abs=1e-5)
        assert sim.world.entities["walls"].kind == "scenery"
        sim.world.actuation.drive(np.array([0]), 0, 0.5, 0.0, None)
        sim.step(2200)
        assert 1.1 < sim.world.qpos[0, 1] < 1.5


@pytest.mark.parametrize("collision", [False, True])
def test_a_map_made_into_a_world_and_back_is_the_same(tmp_path, collision):
    pixels = np.random.default_rng(0).choice([0, 205, 254], (40, 50), p=[0.45, 0.1, 0.45])
    pixels[5:15, 5:25] = 0
    source = save_map(tmp_path, pixels, resolution=0.03, origin=[-71.3, 20.17, 0.4])
    cells, _, _, keys = exported(tmp_path, source, collision=collision)
    assert (cells[::-1] == pixels).all() and (keys["resolution"], keys["origin"]) == (0.03, [-71.3, 20.17, 0.4])
    assert (read_map(tmp_path / "out.yaml").cells == cells).all()


def test_a_ragged_wall_is_cut_along_its_length(tmp_path):
    pixels = np.full((200, 200), 254)
    pixels[:, :2] = pixels[:2] = pixels[10::10, 2] = pixels[2, 10::10] = 0
    with Simulation.from_parameters({"world": {"file": str(save_map(tmp_path, pixels))}}) as sim:
        assert sim.world.blueprint.geoms.collides.sum() <= 1 + 3 + 2 * 19


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resolution": None}, "plan.yaml: resolution: this value is required"),
        ({"resolution": 0}, "resolution: .*greater than 0"),
        ({"origin": [1, 2]}, "origin: .*too few"),
        ({"mode": "binary"}, "mode: .*trinary"),
        ({"occupied_thresh": 65}, "occupied_thresh: "),
    ],
)
def test_a_wrong_key_is_named(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        read_map(save_map(tmp_path, [[0]], **keys))


def test_wrong_files_are_named(tmp_path, monkeypatch):
    path = save_map(tmp_path, 255 - 255 * np.eye(9), "plan.pgm")
    monkeypatch.setattr(walls, "_MOST_BOXES", 3)
    with pytest.raises(ConfigError, match="the limit is 3"):
        Simulation.from_parameters({"world": {"file": str(path)}})
    (tmp_path / "plan.pgm").write_bytes((tmp_path / "plan.pgm").read_bytes()[:-9])
    with pytest.raises(ConfigError, match=r"cannot read the image .*plan\.pgm"):
        read_map(path)
    (tmp_path / "plan.pgm").unlink()
    with pytest.raises(ConfigError, match="image: there is no file"):
        read_map(path)
    with pytest.raises(ConfigError, match="no nav2 map"):
        read_map(parameter_file(tmp_path, "ground"))


@pytest.mark.parametrize(("shade", "warning"), [(254, "no occupied cell"), (0, "negate")])
def test_a_map_with_no_walls_or_nothing_else_is_warned_of(tmp_path, caplog, shade, warning):
    Simulation.from_parameters({"world": {"file": str(save_map(tmp_path, [[shade]]))}}).close()
    assert warning in caplog.text


def test_solids_are_filled_at_the_height_and_robots_are_left_out(tmp_path):
    ball, shelf = '<geom size="1" pos="3 1 0"/>', '<geom type="box" size="1 1 0.1" pos="0 -3 1"/>'
    pixels, x, y, _ = exported(
        tmp_path, mjcf(tmp_path, ball + shelf), {"rover": ROVER | {"xyz": [0, 0, 0.58]}}, height=0.6
    )
    gaps = np.hypot(*((np.abs([x - 3, y - 1]) - 0.025).clip(0))) - 0.8  # from each cell's nearest point to the circle
    assert (pixels[gaps < -0.005] == OCCUPIED).all() and (pixels[gaps > 0] == FREE).all()
    assert x.min() < -0.9 and x.max() > 4.7


@pytest.mark.parametrize(("objects", "drawn"), [(True, [0, 1]), (False, [0])])
def test_loose_objects_can_be_left_out_and_led_ones_always_are(tmp_path, objects, drawn):
    box = '<geom type="box" size="0.1 0.1 0.5"/>'
    bodies = f'{box}<body pos="1 0 0"><freejoint/>{box}</body><body pos="2 0 0" mocap="true">{box}</body>'
    pixels, x, _, _ = exported(tmp_path, mjcf(tmp_path, bodies), objects=objects)
    assert sorted(x[pixels == OCCUPIED].round()) == sorted(drawn * 16)


def test_a_room_of_inner_faces_is_free_its_furniture_is_filled_and_sheets_are_lines(tmp_path):
    def box(low, high):
        return trimesh.creation.box(bounds=[low, high]).triangles

    panels = box((-1.525, -1, 0), (-0.525, 1, 1))
    panels = panels[np.ptp(panels[..., 0], axis=1) == 0]
    triangles = np.vstack([box((-2, -2, 0), (2, 2, 2))[:, ::-1], box((0.5, 0.5, 0), (1, 1, 1)), panels])
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles)).export(tmp_path / "room.stl")
    pixels, x, y, _ = exported(tmp_path, tmp_path / "room.stl")
    expected = (np.abs(np.maximum(np.abs(x), np.abs(y)) - 2.025) < 0.01) & (np.minimum(np.abs(x), np.abs(y)) < 2)
    expected |= (np.abs([x - 0.75, y - 0.75]) < 0.25).all(axis=0)
    expected |= (np.abs(np.abs(x + 1.025) - 0.5) < 0.01) & (np.abs(y) < 1)
    assert ((pixels == OCCUPIED) == expected).all()


@pytest.mark.parametrize("taken", ["out.yaml", "out.pgm"])
def test_no_file_is_overwritten(tmp_path, taken):
    (tmp_path / taken).write_text("mine")
    with pytest.raises(ConfigError, match=f"{taken} exists already"):
        exported(tmp_path, "room")
    assert {path.name for path in tmp_path.iterdir()} == {"run.yaml", taken} and (
        tmp_path / taken
    ).read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"height": 50}, "nothing to draw"),
        ({"resolution": 1e-5}, "larger --resolution"),
        ({"resolution": 0}, "above 0"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        exported(tmp_path, mjcf(tmp_path, '<geom size="1"/>'), **options)
    assert {path.name for path in tmp_path.iterdir()} == {"run.yaml", "world.xml"}


def test_a_disk_that_fills_between_the_two_files_leaves_neither(tmp_path, monkeypatch):
    def sync(_):
        if (tmp_path / "out.pgm").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises(ConfigError, match="No space left"):
        exported(tmp_path, mjcf(tmp_path, '<geom size="1"/>'))
    assert {path.name for path in tmp_path.iterdir()} == {"run.yaml", "world.xml"}


def test_the_command_takes_a_name_with_no_suffix_as_nav2s_saver_does(tmp_path):
    (app := typer.Typer()).command()(map_command)
    files = [str(parameter_file(tmp_path, mjcf(tmp_path, '<geom size="1"/>')))]
    result = CliRunner().invoke(app, [*files, "--output", str(tmp_path / "floor 1.5"), "--resolution", "0.1"])
    assert result.exit_code == 0 and read_map(tmp_path / "floor 1.5.yaml").resolution == 0.1


def test_a_wall_with_a_sensor_is_drawn_and_what_follows_a_path_is_not(tmp_path):
    shape = '<visual name="v"><geometry><box><size>0.2 0.2 1</size></box></geometry></visual>'
    wall = f'<static>1</static><link name="l">{shape}<sensor name="s" type="imu"/></link>'
    (tmp_path / "w.sdf").write_text(f'<sdf version="1.9"><world name="w"><model name="m">{wall}</model></world></sdf>')
    (tmp_path / "path.csv").write_text("time,x,y\n0,2,0\n9,4,0\n")
    objects = {"walker": {"shape": "person", "path": {"file": "path.csv"}}}
    map_command([parameter_file(tmp_path, tmp_path / "w.sdf", objects=objects)], tmp_path / "out.yaml")
    assert (read_map(tmp_path / "out.yaml").cells == OCCUPIED).sum() == 16


def test_what_lies_off_a_worlds_own_map_is_warned_of(tmp_path, caplog):
    world, ball = save_map(tmp_path, 255 - 255 * np.eye(9)), {"shape": "sphere", "radius": 0.5, "xyz": [30, 0, 0]}
    map_command([parameter_file(tmp_path, world, objects={"ball": ball})], tmp_path / "out.yaml")
    assert "beyond the edge" in caplog.text


def test_a_robot_is_started_where_the_map_is_free(tmp_path):
    pixels = np.full((60, 60), UNKNOWN)
    pixels[10:50, 20:50], pixels[11:49, 21:49] = 0, FREE
    world = WorldOptions(file=save_map(tmp_path, pixels, resolution=0.1, origin=[10, 20, np.pi / 2], free_thresh=0.19))
    x, y, z = free_place(world, radius=0.4, height=0.5)
    assert 5.5 <= x <= 8.5 and 22.5 <= y <= 24.5 and z == pytest.approx(0)


def test_deleted_walls_stop_nothing_and_a_reset_brings_them_back(tmp_path):
    world = {"file": save_map(tmp_path, np.zeros((10, 10)), origin=[3, 0, 1.0])}
    ball = {"shape": "sphere", "radius": 0.1, "xyz": [2.85, 0.7, 2.1]}
    with Simulation.from_parameters({"world": world, "objects": {"ball": ball}}) as sim:
        sim.delete("walls")
        sim.step(800)
        assert sim.link_state("ball")[0, 2] == pytest.approx(0.1, abs=0.005)
        sim.reset()
        sim.step(800)
        assert sim.link_state("ball")[0, 2] == pytest.approx(2.1, abs=0.005)


def test_a_map_of_many_boxes_is_stepped_with_mujocos_own_bits(tmp_path):
    specks = np.where(np.indices((80, 80)).sum(axis=0) % 2, 0, 254)
    world = {"file": save_map(tmp_path, specks), "map": {"height": 0.5}}
    balls = {f"ball_{k}": {"shape": "sphere", "radius": 0.08, "xyz": [1.02 + k, 2.01, 0.7]} for k in range(3)}
    with Simulation.from_parameters({"world": world, "objects": balls}) as sim:
        model, data = sim.world.model, mujoco.MjData(sim.world.model)
        assert sim.world.physics.stepped.model.opt.enableflags != model.opt.enableflags
        sim.step(400)
        mujoco.mj_step(model, data, 400)
        assert data.ncon >= 3 and np.array_equal(sim.world.qpos[0], data.qpos)


def test_an_image_of_floats_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="floating-point"):
        read_map(save_map(tmp_path, [[0.0, 1.0]], "plan.tif", np.float32))


def test_a_free_place_is_on_a_terrain_and_not_under_it(tmp_path):
    (tmp_path / "hill.xml").write_text("""<mujoco>
      <asset><hfield name="hill" nrow="2" ncol="2" size="30 30 0.01 2" elevation="0 0 0 1"/></asset>
      <worldbody><geom type="plane" size="0 0 1"/><geom type="hfield" hfield="hill" pos="0 0 1.5"/></worldbody>
    </mujoco>""")
    assert free_place(WorldOptions(file=tmp_path / "hill.xml"), 0.3, 0.3) == pytest.approx((0, 0, 1.505), abs=0.006)
