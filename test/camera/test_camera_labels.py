"""Detections, flow, and segmentation by entity and label."""

import logging

import cv2
import numpy as np
import pytest
from camera_kit import (
    BALL,
    EVERY_GEOM_ASSETS,
    OPTICAL_AXES,
    STUDIO,
    WALL,
    each_renderer,
    picture,
    pinhole_rays,
    pixels,
    published,
)
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.analysis import pictures

LABELLED = {"channels": ["segmentation", "detections"], "segmentation_level": "entity"}
LENSES = {
    "pinhole": {},
    "barrel": {"distortion": [-0.25, 0.05, 0.01, -0.01, 0]},
    "fisheye": {"distortion_model": "equidistant", "fx": 22, "distortion": [0.01, 0, 0, 0], "cutoff_angle_deg": 100},
}
THINGS = {
    "ball_1": '<geom size=".5" pos="3 1.2 .5"/>',
    "ball_2": '<geom type="ellipsoid" size=".5 .3 .6" pos="2.5 -2 -.9" euler="20 0 0"/>',
    "cart": '<geom type="capsule" size=".2 .5" pos="3 -.6 .8" euler="60 20 0"/>'
    '<body pos="3 -.2 0"><joint/><geom type="cylinder" size=".2 .3" euler="20 30 0"/></body>',
    "wedge": '<geom type="mesh" mesh="wedge" pos="2.5 .2 -.9"/>',
    "hills": '<geom type="hfield" hfield="hills" pos="2 .9 -1.1"/>',
    "rail": '<geom type="box" size="3 .1 .1" pos="1 .8 .2"/>',  # It reaches behind the camera.
    "post": '<geom type="box" size=".05 .12 2" pos="1.5 .25 0"/><geom type="box" size=".05 2 .1" pos="1.5 0 .35"/>',
}
CLOTH = """<flexcomp name="cloth" type="grid" dim="2" count="3 3 1" spacing=".4 .4 .4" pos="3 -1.5 .9" euler="0 90 0"
  radius="1e-5"><contact selfcollide="none"/><edge damping="1"/></flexcomp>"""


def detected(sim, frame=None):
    """Each detection's fields, by the name of its entity."""
    frame, names = frame or picture(sim), sim.sensors["camera"].model.label_names("camera", "entity")
    fields = {key[10:]: value for key, value in vars(frame).items() if key.startswith("detection_")}
    count = fields.pop("count")
    assert not any(values[count:].any() for values in fields.values())
    return {names[fields["ids"][row]]: {key: values[row] for key, values in fields.items()} for row in range(count)}


def box_around(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min() - 0.5, rows.min() - 0.5, columns.max() + 0.5, rows.max() + 0.5]


def mask_of(sim, name):
    return picture(sim).segmentation == sim.sensors["camera"].model.label_names("camera").index(name)


@pytest.mark.parametrize("lens", LENSES)
def test_whole_boxes_and_shares_are_those_of_each_thing_rendered_alone(studio, lens):
    things = {name: f'<body name="{name}">{geoms}</body>' for name, geoms in THINGS.items()} | {"flex/cloth": CLOTH}
    keys = {"assets": EVERY_GEOM_ASSETS, **LENSES[lens]}
    sim = studio(WALL + "".join(things.values()), **keys, **LABELLED)
    found = detected(sim)
    assert found.keys() == {"world/wall", *things}
    for name, xml in (things | {"world/wall": WALL}).items():
        mask, alone = mask_of(sim, name), picture(studio(xml, **keys, channels=["segmentation"])).segmentation > 0
        assert found[name]["boxes"].tolist() == box_around(mask)
        assert found[name]["whole_boxes"].tolist() == box_around(alone), name
        is_small = np.ptp(np.reshape(box_around(alone), (2, 2)), axis=0).max() <= 24
        assert found[name]["visible_shares"] == pytest.approx(mask.sum() / alone.sum(), abs=1e-6 if is_small else 0.04)
    assert sum((each["boxes"] != each["whole_boxes"]).any() for each in found.values()) >= 2
    assert sum(each["visible_shares"] < 0.9 for each in found.values()) >= 3


def test_a_large_hidden_part_is_followed_to_its_last_pixel(studio):
    screen = '<geom name="screen" type="box" size=".01 1 1" pos="1 .95 0"/>'
    keys = {"width": 320, "height": 240, "fx": 600, **LABELLED}
    whole, ball = mask_of(studio(BALL, **keys), "ball"), detected(sim := studio(BALL + screen, **keys))["ball"]
    assert ball["whole_boxes"].tolist() == box_around(whole) != ball["boxes"].tolist()
    assert ball["visible_shares"] == pytest.approx(mask_of(sim, "ball").sum() / whole.sum(), abs=0.01)


def test_poses_and_3d_boxes_are_those_of_the_stamp_in_each_environment(studio):
    arm = """<body name="arm" pos="3 0 0"><freejoint/><geom type="box" size=".1 .2 .3" pos=".1 0 0"/>
      <body><joint name="slide" type="slide" axis="0 0 1"/><geom type="cylinder" size=".1 .4" euler="90 0 0"/></body>
    </body>"""
    sim = studio(arm, settings={"n_envs": 2}, rate=30, delay=0.02, **LABELLED)
    turns, velocity = Rotation.from_euler("xyz", [[0.1, 0.2, 0.3], [1, 0, -1]]), np.array([0.0, 2.0, 1.0])
    sim.set_pose("arm", [3, 0, 0], turns.as_quat())
    sim.set_joint_state({"slide": [0.0, 0.5]})
    sim.set_velocity("arm", velocity)
    sample = sim.step(30)[-1]
    assert sample.stamp_ns == 33_333_333
    data = sample.data.numpy()
    for env, top in enumerate((0.3, 0.6)):
        origin, turn = np.add((3, 0, 0), velocity / 30), Rotation.from_matrix(OPTICAL_AXES) * turns[env]
        centre = OPTICAL_AXES @ origin + turn.apply((0.05, 0, (top - 0.3) / 2))
        quaternion = turn.as_quat(canonical=True)
        assert data.detection_poses[env, 0] == pytest.approx([*OPTICAL_AXES @ origin, *quaternion], abs=1e-5)
        assert data.detection_boxes_3d[env, 0] == pytest.approx([*centre, *quaternion, 0.3, 0.8, top + 0.3], abs=1e-5)


def test_a_piece_of_the_world_has_its_frames_axes_and_a_mesh_its_files(studio):
    shelf = """<frame euler="0 0 20"><frame name="shelf_3" pos="3 0 0" euler="0 0 10">
      <geom type="capsule" size=".1 .2"/><frame pos="0 .5 0"><geom type="ellipsoid" size=".3 .2 .1"/></frame>
    </frame></frame><geom name="wedge" type="mesh" mesh="wedge" pos="3 -1 0"/>"""
    sim = studio(shelf, assets=EVERY_GEOM_ASSETS, channels=["detections"])
    found, optical = detected(sim), Rotation.from_matrix(OPTICAL_AXES)
    outer, turn = Rotation.from_euler("z", [[20], [30]], degrees=True)
    centre = OPTICAL_AXES @ (outer.apply((3, 0, 0)) + turn.apply((0, 0.3, 0)))
    expected = [*centre, *(optical * turn).as_quat(canonical=True), 0.6, 0.8, 0.6]
    assert found["world/shelf_3"]["boxes_3d"] == pytest.approx(expected, abs=1e-5)
    assert found["world/shelf_3"]["poses"] == pytest.approx(expected[:7], abs=1e-5)
    expected = [*OPTICAL_AXES @ (3.4, -0.7, 0.35), *optical.as_quat(canonical=True), 0.8, 0.6, 0.7]
    assert found["world/wedge"]["boxes_3d"] == pytest.approx(expected, abs=1e-5)
    assert sim.sensors["camera"].model.label_names("camera", "label")[found["world/shelf_3"]["labels"]] == "shelf"
    with pytest.raises(ConfigError, match="no ids at the level 'geom'"):
        sim.sensors["camera"].model.label_names("camera", "geom")


def test_poses_follow_the_cameras_link_and_mount(studio):
    sim = studio(BALL, xyz=[0.2, 0, 0.1], rpy=[0.3, 0, -0.5], channels=["detections"])
    link = Rotation.from_euler("xyz", [0.1, 0.1, 0.4])
    sim.set_pose("rig", [0, 0.2, 0], link.as_quat())
    back = Rotation.from_matrix(OPTICAL_AXES) * (link * Rotation.from_euler("xyz", [0.3, 0, -0.5])).inv()
    expected = [*back.apply((2, -0.2, 0) - link.apply((0.2, 0, 0.1))), *back.as_quat(canonical=True)]
    assert detected(sim)["ball"]["poses"] == pytest.approx(expected, abs=1e-5)


def test_a_rolling_shutter_skews_the_hidden_pixels_too(studio):
    def last_frame(bodies):
        sim = studio(bodies, rate=10, readout_time=0.1, **LABELLED)
        sim.set_velocity("ball", [0, 12, 0])
        data = sim.step(51)[-1].data.numpy()
        vars(data).update({key: value[0] for key, value in vars(data).items()})
        return detected(sim, data)["ball"]

    alone, ball = last_frame(BALL), last_frame(BALL + '<geom type="box" size=".01 1 1" pos="1 1.3 0"/>')
    assert ball["whole_boxes"].tolist() == alone["boxes"].tolist() != ball["boxes"].tolist()
    assert ball["poses"][:3] == pytest.approx([0, 0, 2], abs=1e-6)


def test_the_messages_name_each_detections_pixels_across_a_spawn_and_a_deletion(studio):
    sim = studio(WALL + BALL, rate=500, **LABELLED)
    sim.spawn("box_1", {"shape": "box", "size": [0.2, 0.3, 0.4], "xyz": [1.5, 0.2, 0], "label": "Küchenbox"})
    for expected in (["world/wall", "ball", "box_1"], ["world/wall", "box_1"]):
        sent, names = published(sim, 2), sim.sensors["camera"].model.label_names("camera")
        image = sent["camera/segmentation/image_raw"]
        arrays = [sent[f"camera/detections/{name}"] for name in ("boxes", "whole_boxes", "boxes_3d")]
        for array in arrays:
            assert [each.id for each in array.detections] == expected
            assert all(each.header == array.header == image.header for each in array.detections)
        for each in arrays[0].detections:
            left, top, right, bottom = box_around(pixels(image, np.uint16) == names.index(each.id))
            box = each.bbox.center.position.x, each.bbox.center.position.y, each.bbox.size_x, each.bbox.size_y
            assert box == ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
        box = arrays[2].detections[-1]
        (result,) = box.results
        assert (result.hypothesis.class_id, result.hypothesis.score) == ("Küchenbox", 1.0)
        assert (box.bbox.size.x, box.bbox.size.y, box.bbox.size.z) == pytest.approx((0.2, 0.3, 0.4))
        assert (result.pose.pose.position.x, box.bbox.center.position.z) == pytest.approx((-0.2, 1.5))
        assert 0 < arrays[0].detections[0].results[0].hypothesis.score < 1
        if "ball" in expected:
            sim.delete("ball")


def test_the_types_are_those_of_vision_msgs_and_rclpy_reads_our_bytes(studio):
    """The hashes are those of vision_msgs 4.1.1. They cover every message within an array."""
    for name, expected in {
        "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
        "Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    }.items():
        assert messages.typestore().hash_rihs01(f"vision_msgs/msg/{name}") == f"RIHS01_{expected}"
    serialization = pytest.importorskip("rclpy.serialization")
    from vision_msgs import msg

    sim = studio(WALL + BALL, channels=["detections"])
    sent = {topic.name: data for topic, data in sim.sensors["camera"].encode(sim.step()[0])}
    for name, kind in {"boxes": msg.Detection2DArray, "boxes_3d": msg.Detection3DArray}.items():
        wall, ball = serialization.deserialize_message(sent[f"camera/detections/{name}"], kind).detections
        assert (wall.id, ball.id, ball.results[0].pose.pose.position.z) == ("world/wall", "ball", 2.0)


def test_an_empty_view_has_no_detections_and_a_crowded_one_keeps_the_largest(studio, caplog):
    assert published(studio("", channels=["detections"]))["camera/detections/boxes_3d"].detections == []
    with caplog.at_level(logging.WARNING):
        assert list(detected(studio(WALL + BALL, max_detections=1, **LABELLED))) == ["world/wall"]
    assert "more than max_detections" in caplog.text


def test_labels_change_no_other_channel(studio):
    channels = ["color", "depth", "segmentation"]
    plain, labelled = (
        studio(WALL + BALL, channels=channels + more, shadows=False) for more in ([], ["detections", "flow"])
    )
    for sim in (plain, labelled):
        sim.set_velocity("ball", [0, 3, 0])
    pairs = list(zip(plain.step(60)[:3], labelled.step(60), strict=True))
    for one, other in pairs:
        assert one.stamp_ns == other.stamp_ns
        assert all(getattr(one.data, name).equal(getattr(other.data, name)) for name in channels)


def test_labels_repeat_after_a_snapshot_and_a_reset_and_a_spawn_spares_the_frame_before_it(studio):
    sim = studio(WALL + BALL, rate=50, channels=["detections", "flow"])

    def run():
        sim.step(5)
        sim.spawn("box", {"shape": "box", "size": [0.2, 0.3, 0.4], "xyz": [1.5, 0.2, 0]})
        sim.set_velocity("box", [0, 1.4, 0])
        return [sample.data.numpy() for sample in sim.step(25)]

    saved, first = sim.snapshot(), run()
    assert [each.detection_count[0] for each in first] == [2, 3]
    assert abs(first[0].flow).max() < 1e-6 and first[1].flow[..., 0].min() == pytest.approx(-1, abs=1e-4)
    for go_back in (lambda: sim.restore(saved), sim.reset):
        go_back()
        for one, other in zip(first, run(), strict=True):
            np.testing.assert_equal(vars(one), vars(other))


def test_a_world_with_no_geom_has_no_labels(simulate):
    camera = {"type": "camera", "width": 8, "height": 6, "channels": ["detections", "flow"]}
    data = simulate("<mujoco/>", {"camera": camera}).step(17)[0].data
    assert data.detection_count[0] == 0 and data.flow.isnan().all()


def test_the_rooms_walls_and_furniture_have_names_and_classes():
    camera = {"type": "camera", "width": 160, "height": 120, "xyz": [-2, -2, 1.5], "look_at": [2, 2, 0.5]}
    camera |= {"channels": ["segmentation"], "vertical_fov_deg": 100}
    sensors = {level: camera | {"segmentation_level": level} for level in ("entity", "label")}
    with Simulation.from_parameters({"world": {"file": "room"}, "sensors": sensors}) as sim:
        entities, labels = (
            np.array(sim.sensors[level].model.label_names(level))[picture(sim, level).segmentation] for level in sensors
        )
    assert {"floor", "ceiling", "wall", "window", "sofa", "chair", "plant", "coffee_table"} <= set(labels.flat)
    assert {"world/wall_1", "world/wall_4"} <= set(entities[labels == "wall"]) and "geom" not in labels
    assert set(entities[labels == "sofa"]) == {"world/sofa"}


def test_flow_is_the_closed_form_for_a_moving_camera_and_a_spinning_ball(studio):
    sim = studio(WALL + BALL, rate=30, channels=["depth", "segmentation", "flow"], depth={"noise": 0.1})
    sim.set_velocity("rig", [0.9, 0.6, 0])
    sim.set_velocity("ball", [0, 0, 0.3], [0, 0, 3])
    (sample,) = sim.step(17)
    assert sample.stamp_ns == 0
    data, rays = sample.data.numpy(), pinhole_rays() @ OPTICAL_AXES
    squares = (rays**2).sum(axis=-1)
    is_ball = (root := 4 - squares * (4 - 0.25**2)) > 0
    points = rays * np.where(is_ball, (2 - np.sqrt(abs(root))) / squares, 4)[..., None]
    points[is_ball] = Rotation.from_rotvec([0, 0, 0.1]).apply(points[is_ball] - (2, 0, 0)) + np.array([2, 0, 0.01])
    later = (points - (0.03, 0.02, 0)) @ OPTICAL_AXES.T
    assert data.flow[0] == pytest.approx(50 * (later[..., :2] / later[..., 2:] - pinhole_rays()[..., :2]), abs=1e-3)
    assert is_ball.sum() > 100 and np.isnan(picture(sim).flow).all()


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_flow_under_distortion_agrees_with_opencv(studio, model):
    distortion, matrix = np.array([-0.1, 0.02, 0.003, -0.002]), np.array([[50, 0, 39.5], [0, 50, 29.5], [0, 0, 1]])
    sim = studio(rate=50, channels=["flow"], distortion_model=model, distortion=distortion.tolist())
    sim.set_velocity("rig", [0, 1, 0], [0, 0, 1])
    flow = pixels(image := published(sim, 11)["camera/flow/image_raw"], np.float32)
    lens, grid = cv2.fisheye if model == "equidistant" else cv2, np.mgrid[:80, :60].T.reshape(-1, 1, 2) * 1.0
    points = 4 * np.dstack([lens.undistortPoints(grid, matrix, distortion), np.ones((4800, 1))])
    later = Rotation.from_rotvec([0, 0.02, 0]).apply(np.add(points[:, 0], (0.02, 0, 0)))[:, None]
    expected = (lens.projectPoints(later, np.zeros(3), np.zeros(3), matrix, distortion)[0] - grid).reshape(60, 80, 2)
    assert flow[2:-2, 2:-2] == pytest.approx(expected[2:-2, 2:-2], abs=2e-3)
    assert image.encoding == "32FC2" and pictures.colored(pictures.pixels(image), None)[30, 40].argmax() == 0


def test_flow_is_nan_on_the_background_and_on_cloth(studio):
    data = studio(BALL + CLOTH, channels=["segmentation", "flow"]).step(17)[0].data.numpy()
    assert len(np.unique(data.segmentation)) == 3
    assert np.array_equal(np.isfinite(data.flow).all(axis=-1), data.segmentation == data.segmentation[0, 30, 40])
    assert np.nanmax(abs(data.flow)) < 1e-6


def in_env(sample, env=0):
    data = sample.data.numpy()
    vars(data).update({key: value[env] for key, value in vars(data).items()})
    return data


@pytest.mark.parametrize("steps", [1, 10])
def test_flow_leads_to_the_next_frame_when_poses_are_set(studio, steps):
    sim, samples = studio(rate=50, delay=0.004, channels=["detections", "flow"]), []
    for step in range(0, 40, steps):
        sim.set_pose("rig", [0, 0.016 * step, 0])
        samples += sim.step(steps)
    assert [each.available_ns - each.stamp_ns for each in samples] == [24_000_001] * 3
    for index, data in enumerate(map(in_env, samples)):
        assert data.detection_poses[0, 0] == pytest.approx(0.16 * index, abs=1e-6)
        assert abs(data.flow - (50 * 0.16 / 4, 0)).max() < 1e-4


@pytest.mark.parametrize("rate", [50, 30])
def test_a_frame_that_waits_for_its_flow_is_not_blurred_across_a_set_pose(studio, rate):
    keys = {"channels": ["color", "segmentation", "flow"], "exposure_time": 0.01, "shadows": False}
    sim, samples = studio(BALL, rate=rate, **keys), []
    for frame in range(4):
        sim.set_pose("ball", [2, 0.6 * (-1) ** frame, 0])
        samples += sim.step(500 * (frame + 1) // rate - 500 * frame // rate)
    assert len(samples) == 3
    for data in map(in_env, samples):
        assert np.array_equal(data.color[..., 0], 255 * (data.segmentation > 0))


def test_what_is_deleted_has_the_flow_of_stopping_there(studio):
    sim = studio('<body name="ball" pos="3 0 0"><freejoint/><geom type="box" size="1 1 1"/></body>', channels=["flow"])
    sim.set_velocity("ball", [0, 0, 2])
    sim.step(10)
    sim.delete("ball")
    assert in_env(sim.step(7)[0]).flow[30, 40] == pytest.approx([0, -50 * 0.04 / 2], abs=1e-4)


@pytest.mark.parametrize("screen", ["", '<geom type="box" size=".01 .1 1" pos="1 .37 0"/>'])
def test_a_pose_that_is_set_during_a_readout_hides_nothing_by_itself(studio, screen):
    def frames(bodies):
        sim = studio(bodies, settings={"n_envs": 2}, rate=10, readout_time=0.1, **LABELLED)
        sim.step(27)
        sim.set_pose("ball", [2, 0.6, 0], envs=[1])
        (sample,) = sim.step(30)
        return [detected(sim, data := in_env(sample, env))["ball"] | {"ids": data.segmentation} for env in (0, 1)], sim

    (alone, _), (found, sim) = frames(BALL), frames(WALL + BALL + screen)
    for whole, ball in zip(alone, found, strict=True):
        seen = ball["ids"] == sim.sensors["camera"].model.label_names("camera").index("ball")
        assert ball["whole_boxes"].tolist() == whole["boxes"].tolist()
        assert ball["visible_shares"] == pytest.approx(seen.sum() / (whole["ids"] > 0).sum(), abs=0.03 * bool(screen))
    assert (found[1]["visible_shares"] < 0.95) == bool(screen)


def test_a_shaking_thing_is_not_hidden_from_a_rolling_shutter(studio):
    bar = """<body name="bar" pos="2 0 0"><joint name="shake" type="slide" axis="0 1 0" stiffness="60000"/>
      <geom type="box" size=".05 .05 1" mass="1"/></body>"""
    sim = studio(WALL + bar, readout_time=0.03, width=320, height=240, fx=200, **LABELLED)
    sim.set_joint_state({"shake": 0.05})
    assert [detected(sim, in_env(sample))["bar"]["visible_shares"] for sample in sim.step(70)] == [1] * 4


@each_renderer
def test_labels_depend_on_no_renderer_blur_or_depth_lens(studio, renderer):
    def frame(**keys):
        channels = ["color", "depth", "segmentation", "detections", "flow"]
        sim = studio(WALL + BALL, rate=50, channels=channels, **keys)
        sim.set_velocity("ball", [0, 6, 0], [0, 0, 3])
        return vars(in_env(sim.step(21)[1]))

    blurs = {"raycast": {"exposure_time": 0.02}, "pathtrace": {"aperture": 0.2}, "pyrender": {"antialiasing": True}}
    plain, other = frame(), frame(renderer=renderer, depth={"fx": 20, "xyz": [0, 0.1, 0]}, **blurs[renderer])
    for name in plain.keys() - {"color", "depth"}:
        np.testing.assert_allclose(other[name], plain[name], atol=1e-4, err_msg=name)


def test_glass_hides_and_the_cameras_own_robot_is_boxed_without_what_it_sees_through(simulate):
    pane = '<geom type="box" size=".01 1 .2" pos="1 1 0" rgba="1 1 1 .1"/>'
    hand = '<body name="{}" pos="1.2 {} -.5"><geom size=".1"/></body>'
    world = STUDIO.format(bodies=BALL + pane, assets="", ambient=1)
    world = world.replace("</body>", hand.format("left", 0.5) + hand.format("right", -0.5) + "</body>", 1)
    camera = {"type": "camera", "link": "rig", "width": 80, "height": 60, "fx": 50, "ignore_links": ["left"]}
    found = detected(simulate(world, {"camera": camera | LABELLED}))
    assert found["ball"]["visible_shares"] == 0.5 and found["rig"]["visible_shares"] == 1
    assert found["rig"]["boxes_3d"][[0, 1, 2, 7, 8, 9]] == pytest.approx([0.5, 0.5, 1.2, 0.2, 0.2, 0.2])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"channels": ["flow"], "rate": 0}, "next frame"),
        ({"channels": ["flow"], "readout_time": 0.01}, "global shutter"),
        ({"max_detections": 5}, "does nothing unless channels has detections"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(studio, keys, message):
    with pytest.raises(ConfigError, match=message):
        studio(**keys)


def test_a_walking_person_is_one_entity_whose_box_follows_the_limbs(tmp_path):
    (path := tmp_path / "walk.csv").write_text("time,x,y\n0,3,-1\n2,3,1\n")
    camera = {"type": "camera", "xyz": [0, 0, 1], "width": 80, "height": 60, "rate": 10, "channels": ["detections"]}
    objects = {"walker_1": {"shape": "person", "path": {"file": str(path)}}}
    with Simulation.from_parameters({"objects": objects, "sensors": {"camera": camera}}) as sim:
        found = [detected(sim, in_env(each))["walker_1"] for each in sim.step(350_000_000 // sim.world.step_ns)]
    poses, boxes = (np.array([each[key] for each in found]) for key in ("poses", "boxes_3d"))
    assert poses[:, :3] == pytest.approx(np.array([(1 - frame / 10, 1, 3) for frame in range(4)]), abs=1e-5)
    assert boxes[:, 9] == pytest.approx(1.75, abs=0.03) and np.ptp(boxes[:, 7]) > 0.2
