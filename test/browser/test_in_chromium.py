"""The page in a real browser, used with the mouse and the keys."""

import contextlib
import html
import io
import json
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from chromium_kit import CHROMIUM, field, open_chromium, with_text
from PIL import Image
from view_kit import PATIENCE, program, row, wait_for, write_bag

from sensor_sim import BrowserView, Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.recording.reading import open_reader
from sensor_sim.viewing.browser.page import BrowserPage
from sensor_sim.viewing.browser.replay.player import open_player

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

WIDTH, HEIGHT = 1020, 640
MIDDLE = 557, HEIGHT / 2  # of the 3D view, between the panels
# The world moves under the camera, so this is the opposite of the followed robot's way from its start.
WORLD_SHIFT = "__viserMutable.nodeRefFromName['/world'].position.toArray()"
LOADED_MESHES = "__viserMutable.nodeRefFromName['/world'].getObjectsByProperty('isMesh', true).length"
STATE = "document.querySelector('.clock span').textContent"


@pytest.fixture(scope="module")
def chromium():
    with open_chromium(WIDTH, HEIGHT) as tab:
        yield tab


@pytest.fixture
def tab(chromium):
    yield chromium
    chromium.visit("about:blank")
    errors, chromium.errors = chromium.errors, []
    assert errors == []


def parameter_file(folder, **parameters):
    (folder / "more.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    return folder / "more.yaml"


def end(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0


def test_the_demo_loads_pauses_steps_and_resumes(tab, tmp_path):
    pytest.importorskip("rclpy")
    slowly = parameter_file(tmp_path, real_time_factor=0.05)
    with program("run", SHARE_DIRECTORY / "config/demo.yaml", slowly) as (process, address):
        tab.open_view(address, sharpness=0.5)
        tab.until("document.querySelectorAll('img[src^=blob]').length === 3")
        tab.press("Pause")
        tab.until(f"{STATE} === 'paused'")
        paused = tab.seconds()
        tab.fill("Step [ms]", "250")
        tab.press("Step")
        wait_for(lambda: tab.seconds() == pytest.approx(paused + 0.25, abs=1e-6), "the step")
        assert [row.split("\t")[:2] for row in tab.text(".figures").splitlines()[1:]] == [
            [name, f"{rate} Hz"]
            for name, rate in (("imu", 400), ("lidar", 10), ("camera", 30), ("wrist", 500), ("pad", 100))
        ]

        def shows_the_robot():
            """Its deck is the only strong orange near the middle. Only a textured floor has so many shades."""
            picture = np.asarray(Image.open(io.BytesIO(tab.screenshot())).convert("RGB")).astype(int)
            red, green, blue = picture[250:450, 480:640].transpose(2, 0, 1)
            is_orange = (red > 190) & (green > 70) & (green < 130) & (blue < 50)
            return is_orange.sum() > 500 and len(np.unique(picture[560:, 420:700].reshape(-1, 3), axis=0)) > 300

        wait_for(shows_the_robot, "the robot")
        assert tab.seconds() == pytest.approx(paused + 0.25, abs=1e-6)
        tab.click(with_text("form div", "Delay and noise"))
        tab.fill("delay [s]", "-1")
        tab.press("Apply")
        tab.until("document.body.innerText.includes('Refused')")
        tab.fill("delay [s]", "0.03")
        tab.fill("gyroscope.noise_density", "0.1, 0.2, 0.3")
        tab.press("Apply")
        tab.press("Resume")
        wait_for(lambda: "imu\t400 Hz\t30." in tab.text(".figures"), "the new delay")
        assert tab.seconds() > paused + 0.26
        end(process)


def test_the_rover_is_driven_by_a_key_and_a_button_and_its_bag_is_scrubbed(tab, tmp_path):
    pytest.importorskip("rclpy")
    rover = {"file": str(SHARE_DIRECTORY / "config/models/rover.urdf.xacro")}
    settings = {"start_paused": True, "world": {"file": "ground"}, "robots": {"rover": rover}}
    file, bag = parameter_file(tmp_path, **settings, sensors={"camera": {"rate": 1.0}}), tmp_path / "bag"
    with program("run", file, "--record", bag) as (process, address):
        tab.open_view(address, sharpness=0.1)
        start = np.array(tab.until(WORLD_SHIFT))
        tab.press("Resume")
        tab.box(with_text("button", "Forward"))
        tab.key("Down", "ArrowUp")
        wait_for(lambda: (start - tab.evaluate(WORLD_SHIFT))[0] > 0.4, "the rover to go ahead")
        tab.key("Up", "ArrowUp")
        left, top, width, height = tab.box(with_text("button", "Back"))
        tab.mouse("Pressed", left + width / 2, top + height / 2)
        wait_for(lambda: (start - tab.evaluate(WORLD_SHIFT))[0] < 0.1, "the rover to come back")
        tab.mouse("Released", left + width / 2, top + height / 2)
        tab.press("Reset")
        wait_for(lambda: abs(start - tab.evaluate(WORLD_SHIFT))[0] < 0.01, "the reset")
        tab.visit("about:blank")
        end(process)

    with open_reader(bag) as reader:

        def read(topic):
            for connection, time_ns, data in reader.messages(reader.topics[topic].connections):
                yield time_ns / 1e9, reader.deserialize(data, connection.msgtype)

        speeds = {(each.twist.linear.x, each.twist.angular.z) for _, each in read("/applied/cmd_vel")}
        assert speeds - {(0, 0)} == {(0.5, 0), (-0.5, 0)}
        way = [
            (time, each.transform.translation.x)
            for time, tf in read("/tf")
            for each in tf.transforms
            if each.child_frame_id == "base_link"
        ]
    times, places = np.transpose(way)

    with program("view", bag) as (process, address):
        tab.open_view(address, sharpness=0.1)
        tab.press("Pause")
        tab.until(f"{STATE} === 'paused'")
        for share in (times[places.argmax()] / times[-1], 0.1):
            tab.click("document.querySelector('.mantine-Slider-track')", share)
            wait_for(lambda share=share: abs(tab.seconds() / times[-1] - share) < 0.03, "the slider's time")
            expected = np.interp(tab.seconds(), times, places)
            wait_for(lambda x=expected: abs((start - tab.evaluate(WORLD_SHIFT))[0] - x) < 0.02, "the rover's place")
        scrubbed = tab.seconds()
        tab.press("Play")
        wait_for(lambda: tab.seconds() > scrubbed, "the bag to play")
        end(process)


@contextlib.contextmanager
def opened(tab, sim, is_stepped=False):
    """Another thread serves the page meanwhile."""
    is_done = threading.Event()
    with BrowserView(sim, port=0, real_time_factor=float(is_stepped)) as view:
        serve = sim.step if is_stepped else view._follower.idle
        server = threading.Thread(target=wait_for, args=[is_done.is_set, "the test's end", serve])
        server.start()
        try:
            tab.open_view(view.address, sharpness=0.1)
            yield
        finally:
            is_done.set()
            server.join()


def test_an_object_is_dragged(tab, simulate):
    """The camera looks at the crate from 50° right of x. So to the right on the screen is 40° left of x."""
    model = """<mujoco><worldbody><geom type="plane" size="3 3 1"/></worldbody></mujoco>"""
    sim = simulate(model, objects={"crate": {"shape": "box", "size": [0.4] * 3, "mass": 1.0, "xyz": [0, 0, 0.2]}})
    with opened(tab, sim):
        tab.until(f"{LOADED_MESHES} === 2")
        x, y = MIDDLE
        tab.mouse("Moved", x, y)
        tab.mouse("Pressed", x, y)
        for across in (20, 50, 80):
            tab.mouse("Moved", x + across, y, buttons=1)
        tab.mouse("Released", x + 80, y)
        place = wait_for(lambda: (now := sim.link_state("crate")[0, :3].tolist())[0] > 0.1 and now, "the crate")
        assert np.degrees(np.arctan2(place[1], place[0])) == pytest.approx(40, abs=3) and place[2] == pytest.approx(0.2)


def test_shift_and_an_arrow_key_slide_a_mecanum_drive(tab):
    robot = {"file": Path(__file__).parents[1] / "releases/f81796e_mecanum/robot.urdf", "xyz": [0, 0, 0.1]}
    robot["drive"] = {"type": "mecanum", "left": ["fl", "rl"], "right": ["fr", "rr"]}
    with Simulation.from_parameters({"robots": {"cart": robot}}) as sim, opened(tab, sim, is_stepped=True):
        tab.box(with_text("button", "Slide left"))
        tab.key("Down", "ArrowLeft", modifiers=8)
        x, y, _ = wait_for(lambda: (shift := tab.evaluate(WORLD_SHIFT))[1] < -0.3 and shift, "the slide")
        tab.key("Up", "ArrowLeft")
        assert abs(x / y) < 0.1


def test_a_name_stays_text(tab, simulate):
    name = "<img src=x onerror=window.ran=1>**a**"
    quoted = html.escape(name)
    model = f"""<mujoco><worldbody><body name="{quoted}"><joint name="{quoted}"/><geom size=".1"/></body></worldbody>
    <actuator><position joint="{quoted}"/></actuator></mujoco>"""
    with opened(tab, simulate(model)):
        tab.until(f"Boolean({with_text('label', name)})")
        tab.until(f"{field('Follow')}?.value === {json.dumps(name)}")
        assert tab.evaluate("[window.ran, document.querySelector('img[src=x]')]") == [None, None]


def test_a_bags_names_stay_text_and_an_infinite_range_leaves_its_plot_a_scale(tab, tmp_path):
    """They stand in the caption, the table, a picture's label, a plot's title, a switch and a warning."""
    name = "<img src=x onerror=window.ran=1>**a**"
    pixel = {"width": 1, "height": 1, "step": 1, "encoding": "mono8", "data": np.zeros(1, np.uint8)}
    rows = [row(f"/{name}eye", "sensor_msgs/msg/Image", **pixel), row(f"/{name}bad", "sensor_msgs/msg/Image")]
    rows.append(row(f"/{name}sonar", "sensor_msgs/msg/Range", range=np.inf))
    with open_player(write_bag(tmp_path / name, rows)) as player, BrowserPage("127.0.0.1", 0) as page:
        page.show(player)
        tab.open_view(page.address, sharpness=0.1)
        for text in (f"{name}eye · ", f"{name}sonar · [m]", f"{name}bad is not shown", f"{name}sonar2 Hz"):
            tab.until(f"document.body.textContent.includes({json.dumps(text)})")
        assert tab.evaluate("[window.ran, document.querySelector('img[src=x]')]") == [None, None]
        assert 1 <= tab.until("Object.values(__viserTestpoints.uplots)[0]?.chart.scales.y.max") < 2
