"""A bag on the page."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from view_kit import PATIENCE, Visitor, clock_text, in_world, link_node, meshes, row, shown, wait_for, write_bag

from sensor_sim import ConfigError, Recording, Simulation, messages
from sensor_sim.messages.events import Events, event_packet
from sensor_sim.messages.point_cloud import point_cloud
from sensor_sim.messages.radar import RADAR_POINT
from sensor_sim.recording.reading import open_reader
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream
from sensor_sim.viewing.browser.page import BrowserPage
from sensor_sim.viewing.browser.replay.player import open_player

# A cart glides along x at 1 m/s, towards a wall whose face is at x = 6.
CART = """<mujoco><option timestep="0.005" gravity="0 0 0"/>
<asset><texture name="t" type="2d" file="wall.png"/><material name="m" texture="t"/></asset>
<worldbody><geom type="box" size="0.1 9 2" pos="6.1 0 1" material="m"/>
<body name="cart" pos="0 0 1"><freejoint/><geom type="box" size="0.02 0.03 0.04"/></body></worldbody></mujoco>"""
LIDAR = {"type": "lidar", "link": "cart", "rate": 5.0, "rings": 2, "columns": 180, "min_range": 0.2, "max_range": 9.0}


@pytest.fixture
def record_cart(simulate, tmp_path):
    def make(**parameters):
        Image.new("RGB", (8, 8), (200, 100, 50)).save(tmp_path / "wall.png")
        imu = {"type": "imu", "link": "cart", "rate": 100.0}
        sim = simulate(CART, {"lidar": LIDAR | {"delay": 0.3, "noise": 0.02, "truth": True}, "imu": imu}, **parameters)
        sim.set_velocity("cart", (1, 0, 0), (0, 0, 0))
        record(Stream(sim, 5.0), tmp_path / "bag")
        for file in (*tmp_path.glob("*.xml"), tmp_path / "wall.png"):
            file.unlink()
        return tmp_path / "bag"

    return make


@contextlib.contextmanager
def playing(bag):
    with open_player(bag) as player, BrowserPage("127.0.0.1", 0) as page:
        player.playhead.play(False)
        page.show(player)
        with contextlib.closing(Visitor(page.address)) as visitor:
            wait_for(lambda: clock_text(page) or page._source is None, "the first frame")

            def go_to(seconds):
                visitor.set(page._controls._slider, seconds)
                clock = f"{player.playhead.start_ns / 1e9 + seconds:.3f} s"
                wait_for(lambda: clock in clock_text(page) or page._source is None, clock)
                assert page._source is player, page._notes.content

            yield page, visitor, go_to


def warning(page):
    return wait_for(lambda: "warning" in page._notes.content and page._notes.content, "a warning")


def test_the_slider_goes_both_ways_and_the_world_has_its_textures_with_its_files_gone(record_cart):
    with playing(record_cart()) as (page, visitor, go_to):
        visitor.set(page._switches.truth)
        wait_for(lambda: "/lidar/truth/points" in page._wanted, "the switch")
        for seconds in (4.5, 1.0):
            go_to(seconds)
            assert link_node(page, "cart").position == pytest.approx([seconds, 0, 1])
            delivered = wait_for(lambda: shown(page, "/lidar/points", "dots"), "the cloud")
            truth = shown(page, "/lidar/points", "dots", is_truth=True)
            # Each is of the last sweep that had arrived. Its 0.2 s began where the cart was then.
            sweeps = [cloud.position[0] // 0.2 * 0.2 for cloud in (delivered, truth)]
            assert sweeps == pytest.approx({4.5: [4.0, 4.2], 1.0: [0.4, 0.8]}[seconds])
            assert np.abs(in_world(delivered, delivered.points)[:, 0] - 6).mean() < 0.016
            assert np.abs(in_world(truth, truth.points)[:, 0] - 6).max() < 0.003
        plot = shown(page, "/imu/data", "turn rate [rad/s]")
        wait_for(lambda: plot.data[0][0] == pytest.approx(-1.0, abs=0.02), "the plot to reach back to the start")
        assert "<td>lidar/points</td><td>4.6 Hz</td><td>500.0 ms</td>" in page._controls._table.content
        ((_, wall),) = page._stage._screens
        material = meshes(wall)[0].visual.material
        assert material.baseColorTexture.getpixel((0, 0)) == pytest.approx((200, 100, 50), abs=4)
        assert material.baseColorFactor == pytest.approx([255] * 4, abs=8) and page._notes.content == ""


def test_it_plays_and_starts_over_at_the_end(record_cart):
    with playing(record_cart()) as (page, visitor, go_to):
        go_to(4.9)
        visitor.set(page._controls._play)
        wait_for(lambda: 0.1 < link_node(page, "cart").position[0] < 4.5, "the second round")


def test_a_robot_that_the_bag_does_not_place_is_said_to_be_left_out(record_cart):
    with playing(record_cart(tf={"base": "none"})) as (page, _, _):
        assert "The bag does not say where &#x27;cart&#x27; is in the world" in warning(page)


def test_clouds_that_the_bag_does_not_place_are_warned_of_with_no_links_on_tf(tmp_path):
    """As beside nav2's robot_state_publisher. The robot starts away from the origin, where its scan is drawn."""
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": "laser", "xyz": [2, 0, 0]}
    parameters = {"world": {"file": "ground"}, "robots": {"rover": rover}, "tf": {"base": "odometry", "links": False}}
    with Simulation.from_parameters(parameters) as sim:
        record(Stream(sim, 0.3), tmp_path / "bag")
    with playing(tmp_path / "bag") as (page, _, _):
        assert re.search("where &#x27;odom&#x27; is in the world.*clouds may be out of place", warning(page))


def test_an_object_is_there_only_between_its_spawn_and_its_deletion(simulate, tmp_path):
    sim = simulate("""<mujoco><option timestep="0.01" gravity="0 0 0"/></mujoco>""")
    with Recording(sim, tmp_path / "bag"):
        sim.step(100)
        sim.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [2, 0, 1]})
        sim.step(100)
        sim.delete("ball")
        sim.step(100)
    with playing(tmp_path / "bag") as (page, _, go_to):
        for seconds, places in ((1.5, [[2, 0, 1]]), (2.5, []), (0.5, [])):
            go_to(seconds)
            assert [node.position.tolist() for node in page._stage._nodes.values()] == places
            assert page._notes.content == ""


def test_a_fleets_scans_lie_on_the_wall_though_their_frames_have_one_name(watch, tmp_path):
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": "laser"}
    robots = {"near": rover | {"xyz": [0, 1, 0.1]}, "far": rover | {"xyz": [0, -1, 0.1], "rpy": [0, 0, 1.0]}}
    wall = {"shape": "box", "size": [3, 1, 1], "xyz": [0, 3, 0.5], "static": True}
    parameters = {"world": {"file": "ground"}, "robots": robots, "objects": {"wall": wall}, "tf": {"per_robot": True}}

    def check(page):
        for name in robots:
            dots = wait_for(lambda name=name: shown(page, f"/{name}/scan", "dots"), "a scan")
            assert np.median(in_world(dots, dots.points)[:, 1]) == pytest.approx(2.5, abs=0.01)
        assert set(page._stage.look.subjects) == {"near/base_link", "far/base_link"}

    with Simulation.from_parameters(parameters) as sim, Recording(sim, tmp_path / "bag"):
        watched = watch(sim)
        watched.step(0.7)
        check(watched.page)
    with playing(tmp_path / "bag") as (page, _, go_to):
        go_to(0.7)
        check(page)


def test_a_released_bag_opens():
    bag = Path(__file__).parents[1] / "releases/f81796e/bag"
    with open_reader(bag) as reader:
        seconds = round(reader.duration / 1e9, 2) - 0.01
    with playing(bag) as (page, _, go_to):
        go_to(seconds)
        assert page._stage.followed and meshes(link_node(page, page._stage.followed))
        assert not page._gallery.warnings and any(
            each._handles for all_of in page._gallery._displays.values() for each in all_of
        )


def test_another_recorders_bag_shows_what_it_can_and_names_the_rest(tmp_path):
    scan = {"angle_increment": np.pi / 2, "range_max": 9.0, "ranges": np.array([1, 2], np.float32)}
    scan = messages.build("sensor_msgs/msg/LaserScan", header=messages.header(10**9, "laser"), **scan)
    image = messages.build("sensor_msgs/msg/Image", header=messages.header(10**9, "eye"), encoding="<b>")
    rows = [(name, each.__msgtype__, messages.serialize(each)) for name, each in (("/scan", scan), ("/image", image))]
    rows.append(("/scene", "visualization_msgs/msg/MarkerArray", b"\0\1\0\0\7\0\0\0"))
    with playing(write_bag(tmp_path / "bag", rows)) as (page, _, go_to):
        go_to(1.0)
        dots = shown(page, "/scan", "dots")
        assert in_world(dots, dots.points) == pytest.approx(np.array([[1, 0, 0], [0, 2, 0]]), abs=1e-6)
        assert re.search("scene is not shown.*/image is not shown.*&lt;b&gt;", warning(page))


def test_a_reading_that_is_no_number_does_not_pass_for_zero(tmp_path):
    """An infinite range means that nothing is near, and a taxel of NaN is dead."""
    grid = {"positions": np.eye(3, dtype="f4").ravel(), "temperatures": np.array([-9, np.nan, -5], "f4")}
    rows = [row("/sonar", "sensor_msgs/msg/Range", range=np.inf), row("/ice", "sensor_sim/msg/TemperatureGrid", **grid)]
    with playing(write_bag(tmp_path / "bag", rows)) as (page, _, go_to):
        go_to(1.0)
        _, sonar, scale = shown(page, "/sonar", "[m]").data
        assert sonar[-1] > 2 * scale.max() > 0
        tile = shown(page, "/ice", "tile")
        assert tile.label == "ice · -5 °C" and shown(page, "/ice", "max [°C]").data[1][-1] == -5
        assert (tile.image == (130, 134, 140)).all(axis=2).any()


def test_a_plot_says_how_many_of_its_numbers_it_leaves_out(tmp_path):
    kind = "sensor_msgs/msg/JointState"
    rows = [row("/arm", kind, effort=np.arange(7.0)), row("/hand", kind, effort=np.arange(12.0))]
    with playing(write_bag(tmp_path / "bag", rows)) as (page, _, go_to):
        go_to(1.0)
        arm, hand = (shown(page, name, "effort") for name in ("/arm", "/hand"))
        assert [curve[-1] for curve in arm.data[1:-1]] == list(range(7))
        assert (arm.title, hand.title) == ("arm · effort", "hand · 8 of 12 · effort")


def test_stamps_of_another_clock_than_the_bags_give_no_delay(tmp_path):
    """`ros2 bag record` logs by the wall clock, unless it is told otherwise."""
    pixel = {"width": 1, "height": 1, "step": 1, "encoding": "mono8", "data": np.zeros(1, np.uint8)}
    rows = [row("/eye", "sensor_msgs/msg/Image", 1_800_000_000 * 10**9, **pixel)]
    with playing(write_bag(tmp_path / "bag", rows)) as (page, _, go_to):
        go_to(1.0)
        assert shown(page, "/eye", "tile").label == "eye"
        assert "<td>eye</td><td>2 Hz</td><td>–</td>" in page._controls._table.content


def test_what_is_no_bag_is_refused(tmp_path):
    for path, cause in ((tmp_path, "is not a bag"), (write_bag(tmp_path / "empty", []), "has no messages")):
        with pytest.raises(ConfigError, match=cause), open_player(path):
            pass


def test_in_a_terminal_the_demos_view_stays_up_until_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "sensor_sim", "demo", "rover", "--duration=0.2", "--view-port=0"]
    environment = {"ROS_DOMAIN_ID": str(1 + os.getpid() % 100)} | dict(os.environ)
    (screen, terminal), printed = pty.openpty(), bytearray()

    def read():
        assert process.poll() is None, printed.decode()
        if select.select([screen], [], [], 0.1)[0]:
            printed.extend(os.read(screen, 65536))

    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=terminal, stderr=terminal) as process:
        try:
            found = wait_for(lambda: re.search(rb"The view at (\S+) now plays the bag", printed), "the end", read)
            assert b"Open the view in a browser: " + found[1] in printed and list(tmp_path.glob("runs/*/report.html"))
            with contextlib.closing(Visitor(found[1].decode())) as visitor:
                wait_for(lambda: "playing a bag" in str([each.get("updates") for each in visitor.received]), "the bag")
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)


def test_a_range_has_a_cone_a_radar_has_dots_by_doppler_and_events_have_a_tile(tmp_path):
    beam = {"field_of_view": 1.0, "min_range": 0.1, "max_range": 4.0}
    points = np.array([(5, 0, 0, 5, 0, 0, -3, 0), (0, 2, 0, 2, 1.57, 0, 3, 0)], RADAR_POINT)
    header, events = messages.header(10**9, "eye"), Events(np.zeros(2), *np.array([[1, 2], [0, 1], [1, -1]]))
    rows = [row("/sonar", "sensor_msgs/msg/Range", range=2.0, **beam)]
    for name, message in (
        ("/radar", point_cloud(header, points, True)),
        ("/e", event_packet(header, (2, 3), 0, 1, events)),
    ):
        fields = {key: value for key, value in vars(message).items() if key not in ("header", "__msgtype__")}
        rows.append(row(name, message.__msgtype__, **fields))
    with playing(write_bag(tmp_path / "bag", rows)) as (page, _, go_to):
        go_to(1.0)
        rim = shown(page, "/sonar", "cone").points[:, 0]
        assert np.allclose(rim[:, 0], 2 * np.cos(0.5)) and np.allclose(np.linalg.norm(rim, axis=1), 2)
        dots = shown(page, "/radar", "dots")
        assert dots.points.tolist() == [[5, 0, 0], [0, 2, 0]] and dots.colors.argmax(axis=1).tolist() == [0, 2]
        tile = shown(page, "/e", "tile").image
        assert (tile[0, 1].argmax(), tile[1, 2].argmax(), (tile == 255).all(axis=2).sum()) == (0, 2, 4)
