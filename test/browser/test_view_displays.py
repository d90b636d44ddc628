"""What the page is sent of a running simulation, against closed forms."""

import numpy as np
import pytest
from PIL import Image
from view_kit import CAMERA, contents, in_world, link_node, meshes, shown, wait_for

from sensor_sim import Recording
from sensor_sim.plugin import registry
from sensor_sim.viewing.browser.displays import gallery

# A cart glides along x at 1 m/s, towards a wall whose face is at x = 4.
CART = """<mujoco><option timestep="0.005" gravity="0 0 0"/><worldbody>
<geom name="wall" type="box" size="0.1 9 2" pos="4.1 0 1"/>
<body name="cart" pos="0 0 1"><freejoint/><geom type="box" size="0.02 0.03 0.04" rgba="1 0 0 1"/></body>
</worldbody></mujoco>"""
LIDAR = {"type": "lidar", "link": "cart", "rate": 5.0, "rings": 2, "columns": 180, "min_range": 0.2, "max_range": 7.0}
CAMERA_ON_CART = {"type": "camera", "link": "cart", "xyz": [0.1, 0, 0], "rate": 10.0, "width": 32, "height": 24}


def gliding(simulate, sensors, **parameters):
    sim = simulate(CART, sensors, **parameters)
    sim.set_velocity("cart", (1, 0, 0), (0, 0, 0))
    return sim


def show_truth(watched):
    watched.visitor.set(watched.page._switches.truth)
    watched.until(lambda: any("truth" in name for name in watched.page._wanted), "the switch")
    watched.settle()


@pytest.mark.parametrize("base", ["truth", "none"])
def test_a_link_is_drawn_at_its_true_place_whatever_tf_has(simulate, watch, base):
    watched = watch(gliding(simulate, {"lidar": LIDAR}, tf={"base": base}))
    watched.step(0.5)
    node = link_node(watched.page, "cart")
    (box,) = meshes(node)
    corners = in_world(node, box.vertices)
    assert np.array([corners.min(0), corners.max(0)]) == pytest.approx(
        np.array([[0.48, -0.03, 0.96], [0.52, 0.03, 1.04]])
    )
    assert box.visual.material.baseColorFactor.tolist() == [255, 0, 0, 255]


def test_a_late_rolling_sweep_lies_on_the_wall_and_its_truth_has_no_bias(simulate, watch):
    """The cart moves 0.2 m during a sweep, and 0.3 m more before it arrives."""
    watched = watch(gliding(simulate, {"lidar": LIDAR | {"delay": 0.3, "noise": 0.02}}))
    show_truth(watched)
    watched.step(0.45)
    assert shown(watched.page, "/lidar/points", "dots") is None
    watched.step(0.3)
    delivered, truth = (shown(watched.page, "/lidar/points", "dots", is_truth) for is_truth in (False, True))
    depths = in_world(delivered, delivered.points)[:, 0] - 4
    assert len(depths) > 80 and abs(depths.mean()) < 0.006 and 0.008 < depths.std() < 0.03
    assert np.abs(in_world(truth, truth.points)[:, 0] - 4).max() < 0.003


def test_a_camera_trails_its_truth_by_the_delay(simulate, watch):
    watched = watch(gliding(simulate, {"cam": CAMERA_ON_CART | {"delay": 0.3, "channels": ["color"]}}))
    show_truth(watched)
    watched.step(0.75)
    topic = "/cam/color/camera_info"
    watched.until(lambda: (truth := shown(watched.page, topic, "frustum", True)) and truth.position[0] > 0.79, "truth")
    places = [shown(watched.page, topic, "frustum", is_truth).position[0] for is_truth in (False, True)]
    assert places == pytest.approx([0.1 + 0.4, 0.1 + 0.7])
    tile = shown(watched.page, "/cam/color/image_raw", "tile")
    assert tile.label == "cam/color · 300 ms late"
    assert np.array_equal(tile.image, watched.sim.sensors["cam"].read().data.color[0].numpy())


def test_compressed_depth_is_drawn_as_the_raw_image_is_and_starts_off_beside_it(simulate, watch):
    camera = CAMERA_ON_CART | {"channels": ["depth"], "depth": {"encoding": "16UC1", "compressed": "png"}}
    apart = camera | {"topics": {"depth/image_raw/compressedDepth": "/packed"}}
    watched = watch(gliding(simulate, {"cam": camera, "apart": apart}))
    watched.step(0.3)
    raw, packed = (shown(watched.page, topic, "tile").image for topic in ("/cam/depth/image_raw", "/packed"))
    assert raw.std() > 10 and np.abs(raw - packed.astype(int)).mean() < 3
    assert not watched.page._gallery.is_on["/cam/depth/image_raw/compressedDepth"]


def test_a_plot_steps_a_delay_after_its_truth(simulate, watch):
    watched = watch(simulate(CART, {"imu": {"type": "imu", "link": "cart", "rate": 100.0, "delay": 0.2}}))
    show_truth(watched)
    watched.step(0.5)
    watched.sim.set_velocity("cart", (0, 0, 0), (0, 0, 2))
    watched.step(0.5)
    ago, _, _, delivered, _, _, truth, _ = shown(watched.page, "/imu/data", "turn rate [rad/s]").data
    assert [ago[np.argmax(each > 1)] for each in (delivered, truth)] == pytest.approx([-0.3, -0.5], abs=0.011)
    assert (delivered[-1], truth[-1]) == pytest.approx((2, 2))


def test_no_curve_is_drawn_back_before_its_first_message(simulate, watch):
    watched = watch(simulate(CART, {"imu": {"type": "imu", "link": "cart", "rate": 100.0}}))
    watched.step(0.5)
    watched.sim.set_velocity("cart", (0, 0, 0), (0, 0, 2))
    watched.step(0.2)
    show_truth(watched)
    watched.step(0.1)
    ago, _, _, delivered, _, _, truth, _ = shown(watched.page, "/imu/data", "turn rate [rad/s]").data
    assert np.isfinite(delivered).all() and ago[np.isfinite(truth)][0] == pytest.approx(-0.1, abs=0.011)


def test_a_fix_is_plotted_in_metres(simulate, watch):
    watched = watch(simulate(CART, {"gps": {"type": "gnss", "link": "cart", "rate": 10.0, "latitude_deg": 60.0}}))
    watched.step(0.2)
    watched.sim.set_pose("cart", (-30, 40, 3))
    watched.step(0.2)
    _, *curves, _ = shown(watched.page, "/gps/fix", "east, north, up [m]").data
    assert [curve[-1] for curve in curves] == pytest.approx([-30, 40, 2], rel=0.006)


def test_a_lost_fix_runs_off_the_chart_and_the_first_good_one_is_the_origin(simulate, watch):
    roof = {"shape": "box", "size": [60, 60, 0.1], "xyz": [0, 0, 3], "static": True}
    receiver = {"type": "gnss", "link": "cart", "rate": 10.0, "occlusion": True}
    watched = watch(simulate(CART, {"gps": receiver}, objects={"roof": roof}))
    watched.step(0.2)
    watched.sim.set_pose("cart", (200, 0, 1))
    watched.step(0.2)
    _, *curves, scale = shown(watched.page, "/gps/fix", "east, north, up [m]").data
    assert all(curve[0] < scale.min() and curve[-1] == 0 for curve in curves)


def test_a_sensor_that_falls_silent_is_said_to_be(simulate, watch):
    """Its last picture stays, and would pass for a fresh one."""
    faults = {"gone": {"sensor": "cam", "type": "outage", "start": 0.25, "end": 1.0}}
    watched = watch(gliding(simulate, {"cam": CAMERA_ON_CART | {"channels": ["color"]}}, faults=faults))
    watched.step(0.9)
    assert "/cam/color/image_raw has sent nothing since 0.200 s" in watched.page._notes.content
    watched.step(0.3)
    assert watched.page._notes.content == ""


def test_a_wrench_points_along_its_force_and_a_pad_shows_where_it_is_pressed(simulate, watch):
    model = """<mujoco><worldbody><body name="post" pos="0 0 1" euler="30 0 0"><geom size="0.01" mass="2"/></body>
    <body name="plate"><geom type="box" size="0.05 0.05 0.01" pos="0 0 -0.01"/></body>
    <body pos="0.02 0 0.01"><joint type="slide"/><geom type="box" size="0.008 0.008 0.01" mass="0.5"/></body>
    </worldbody></mujoco>"""
    pad = {"type": "tactile_array", "link": "plate", "rows": 8, "columns": 8, "spacing": 0.01}
    watched = watch(simulate(model, {"wrist": {"type": "force_torque", "link": "post"}, "pad": pad}))
    watched.step(0.5)
    arrow = shown(watched.page, "/wrist/wrench", "force")
    start, tip = in_world(arrow, arrow.points[0])
    assert start == pytest.approx([0, 0, 1]) and (tip - start)[:2] == pytest.approx([0, 0], abs=1e-6) and tip[2] < 0.999
    probes = shown(watched.page, "/pad/taxels", "probes")
    is_lit = probes.colors.sum(axis=1) > 300
    assert in_world(probes, probes.points)[is_lit].mean(axis=0) == pytest.approx([0.02, 0, 0], abs=1e-3)
    assert shown(watched.page, "/pad/taxels", "tile").label == "pad/taxels · 4.9 N"


def test_a_texture_lies_as_a_camera_sees_it(simulate, watch, tmp_path):
    quarters = np.array([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (250, 250, 0)]], np.uint8)
    Image.fromarray(quarters.repeat(16, 0).repeat(16, 1)).save(tmp_path / "quarters.png")
    model = """<mujoco><asset><texture name="t" type="2d" file="quarters.png"/><material name="m" texture="t"/></asset>
    <worldbody><light pos="0 0 3"/><geom type="plane" size="1 1 1" material="m"/></worldbody></mujoco>"""
    above = {"type": "camera", "xyz": [0, 0, 1], "rpy": [0, np.pi / 2, np.pi / 2], "vertical_fov_deg": 90.0}
    watched = watch(simulate(model, {"cam": above | {"width": 8, "height": 8, "channels": ["color"]}}))
    watched.step(0.1)
    seen = watched.sim.sensors["cam"].read().data.color[0].numpy()
    (floor,) = (mesh for node in watched.page._stage._nodes.values() for mesh in meshes(node))
    to_uv = np.linalg.lstsq(np.c_[floor.vertices[:, :2], np.ones(len(floor.vertices))], floor.visual.uv)[0]
    for (row, y), (column, x) in [(r, c) for r in ((1, 0.6), (6, -0.6)) for c in ((1, -0.6), (6, 0.6))]:
        drawn = floor.visual.material.to_color(np.array([[x, y, 1]]) @ to_uv)[0, :3]
        assert (drawn > 100).tolist() == (seen[row, column] > seen[row, column].max() / 2).tolist()


def test_a_wall_goes_only_while_it_hides_the_robot(simulate, watch):
    watched = watch(simulate(CART, {"lidar": LIDAR}))
    ((_, wall),) = watched.page._stage._screens
    for position, is_visible in (((6, 0, 1), False), ((-6, 0, 1), True)):
        watched.settle()
        watched.visitor.send("ViewerCameraMessage", **CAMERA | {"position": position})
        watched.until(lambda is_visible=is_visible: wall.visible == is_visible, "the wall")


def test_a_floor_stays_under_a_low_robot_among_low_furniture(simulate, watch):
    model = """<mujoco><worldbody><geom type="box" size="5 5 0.01" pos="0 0 -0.01"/>
    <geom type="box" size="0.3 0.3 0.11" pos="2 2 0.11"/>
    <body name="cart" pos="0 0 0.03"><freejoint/><geom size="0.03"/></body></worldbody></mujoco>"""
    watched = watch(simulate(model))
    watched.settle()
    assert [node.visible for node in watched.page._stage._nodes.values()] == [True] * 3


def test_the_table_has_each_sensors_rate_delay_drops_and_cost(simulate, watch):
    imu = {"type": "imu", "link": "cart", "rate": 50.0, "delay": 0.015, "drop_probability": 0.5}
    watched = watch(simulate(CART, {"imu": imu}))
    table = watched.page._controls._table
    wait_for(lambda: "%" in table.content, "a cost", lambda: watched.step(0.5))
    dropped = int(watched.sim.sensors["imu"].counts().dropped[0])
    assert dropped and f"<td>imu</td><td>50 Hz</td><td>15.0 ms</td><td>{dropped}</td>" in table.content
    assert 0 < watched.page._controls._report.sensors["imu"].cost < 100


def test_the_page_and_the_program_choose_an_environment(simulate, watch):
    sim = simulate(CART, n_envs=3)
    sim.set_pose("cart", [(0, 0, 1), (0, 1, 1), (0, 2, 1)])
    watched = watch(sim, env=1)
    watched.settle()
    assert link_node(watched.page, "cart").position[1] == 1
    watched.visitor.set(watched.page._controls._env, 2)
    watched.until(lambda: link_node(watched.page, "cart").position[1] == 2, "the last environment")
    assert watched.view.env == 2
    watched.view.show(0)
    watched.until(lambda: link_node(watched.page, "cart").position[1] == 0, "the first environment")


def test_a_rewind_clears_what_came_after(simulate, watch):
    watched = watch(gliding(simulate, {"lidar": LIDAR}))
    watched.step(0.5)
    assert shown(watched.page, "/lidar/points", "dots")
    watched.sim.reset(rewind=True)
    watched.settle()
    assert shown(watched.page, "/lidar/points", "dots") is None and link_node(watched.page, "cart").position[0] == 0


def test_a_browser_that_comes_late_gets_the_last_image_and_no_cloud_in_a_wrong_place(simulate, watch):
    sim = gliding(simulate, {"lidar": LIDAR, "cam": CAMERA_ON_CART})
    sim.step(90)
    watched = watch(sim)
    watched.settle()
    assert shown(watched.page, "/cam/color/image_raw", "tile") and not shown(watched.page, "/lidar/points", "dots")
    assert "/lidar/points is not in the 3D view" in watched.page._notes.content
    watched.step(0.4)
    assert shown(watched.page, "/lidar/points", "dots") and watched.page._notes.content == ""


def test_what_is_spawned_appears_and_what_is_deleted_goes(simulate, watch):
    watched = watch(simulate("""<mujoco><worldbody><geom type="plane" size="3 3 1"/></worldbody></mujoco>"""))
    sim, page, stage = watched.sim, watched.page, watched.page._stage
    (floor,) = stage._nodes.values()
    sim.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [2, 0, 1]})
    sim.spawn("wall", {"shape": "box", "size": [3, 1, 1], "xyz": [0, 2, 0.5], "static": True})
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": "laser"}
    sim.spawn_robot("rover", rover)
    watched.step(0.3)
    assert link_node(page, "ball").position == pytest.approx([2, 0, 1 - 9.81 * 0.3**2 / 2], abs=0.01)
    (scan,) = (name for name in page._gallery.is_on if name.endswith("scan"))
    dots = shown(page, scan, "dots")
    assert in_world(dots, dots.points)[:, 1] == pytest.approx(1.5, abs=0.06)
    assert stage.followed == "rover/base_link" and "rover_laser" in page._controls._table.content
    assert floor in stage._nodes.values() and page._notes.content == ""
    for name in ("rover", "ball", "wall"):
        sim.delete(name)
    sim.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [0, 1, 2], "static": True})
    watched.settle()
    assert not page._gallery.is_on and page._controls._table.content == ""
    corners = np.vstack([in_world(node, mesh.vertices) for node in stage._nodes.values() for mesh in meshes(node)])
    assert corners[corners[:, 2] > 0].mean(axis=0) == pytest.approx([0, 1, 2], abs=0.02)


def test_every_built_in_type_is_shown_with_its_truth_and_records_what_it_does_unwatched(
    simulate, watch, tmp_path, monkeypatch
):
    model = """<mujoco><worldbody><light pos="0 0 3"/><geom type="plane" size="3 3 1"/><geom size="1" pos="3 0 1"/>
    <body name="plate" pos="0 0 0.1"><joint name="hinge"/><geom type="box" size="0.05 0.05 0.01" pos="0 0 -0.01"/>
    </body><body name="load" pos="0 0 0.11"><joint type="slide"/><geom size="0.01" mass="0.5"/></body>
    </worldbody></mujoco>"""
    built_in = [name for name, kind in registry._by_name.items() if kind.__module__.startswith("sensor_sim.sensors")]
    more = {
        "camera": {"width": 32, "height": 24},
        "lidar": {"rings": 2, "columns": 64},
        "joint_torque": {"joints": ["hinge"]},
        "radar": {"xyz": [0, 0, 0.9]},  # level with the ball
    }
    monkeypatch.setattr(gallery, "_MOST_ON_AT_FIRST", 100)
    sensors = {
        kind: {"type": kind, "link": "plate", **more.get(kind, {})} for kind in built_in if kind != "wheel_odometry"
    }
    sim = simulate(model, sensors)
    with Recording(sim, tmp_path / "alone"):
        sim.step(150)
    sim.reset(rewind=True)
    with Recording(sim, tmp_path / "watched"):
        sim.step(50)
        watched = watch(sim)
        show_truth(watched)
        watched.step(0.2)
    assert contents(tmp_path / "watched") == contents(tmp_path / "alone")
    assert len(sensors) > 15 and watched.page._notes.content == ""

    def lacking():
        displays = [each for all_of in watched.page._gallery._displays.values() for each in all_of]
        drawn = [
            each
            for each in displays
            if {key[1] for key in list(each._handles)} == {False, True} or getattr(each, "_rows", {}).get(True)
        ]
        return sensors.keys() - {each.topic.name.split("/")[1] for each in drawn}

    watched.until(lambda: not lacking(), "every sensor")


def test_a_cloth_is_drawn_where_it_hangs(simulate, watch):
    model = """<mujoco><option gravity="0 0 -2"/><worldbody><flexcomp name="cloth" type="grid" count="3 3 1"
    spacing="0.1 0.1 0.1" pos="0 0 2" dim="2" radius="0.001"><edge equality="true"/></flexcomp></worldbody></mujoco>"""
    watched = watch(simulate(model))
    watched.step(0.5)
    ((_, cloth),) = watched.page._stage._cloths
    assert cloth.vertices[:, 2] == pytest.approx(2 - 0.5**2, abs=0.01)
    assert np.ptp(cloth.vertices, axis=0)[:2] == pytest.approx([0.2, 0.2], abs=0.005)
