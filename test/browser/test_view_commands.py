"""What the page's controls do to a run, and that watching does nothing to it."""

import contextlib
import json
import threading
import time

import numpy as np
import pytest
from view_kit import PATIENCE, Visitor, clock_text, contents, link_node, program, shown, wait_for

from sensor_sim import BrowserView, Recording, Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.cli.view_command import record_in_view
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream
from sensor_sim.viewing.browser import page as page_module

ARM = """<mujoco><option timestep="0.005"/><worldbody><light pos="0 0 3"/><geom type="plane" size="3 3 1"/>
<body name="arm" pos="0 0 1"><joint name="elbow" axis="0 0 1" range="-90 90" damping="1"/><geom size=".1" pos=".2 0 0"/>
</body></worldbody><actuator><position joint="elbow" kp="20"/></actuator></mujoco>"""
ROVER = {"file": SHARE_DIRECTORY / "config/models/rover.urdf.xacro", "drive": {"timeout": 1e6}}
SENSORS = {
    "imu": {"type": "imu", "link": "arm", "jitter": 0.001, "delay": 0.004, "gyroscope": {"noise": 0.1}},
    "lidar": {"type": "lidar", "link": "arm", "rings": 4, "columns": 64, "noise": 0.01, "drop_probability": 0.2},
    "cam": {"type": "camera", "link": "arm", "width": 64, "height": 48, "delay": 0.03, "color": {"noise": 20.0}},
}


def section(watched, name):
    return next(each for each in watched.page._controls._sections if type(each).__name__ == name)


def test_a_watched_run_has_the_same_bag(simulate, watch, tmp_path):
    """With the truth on, which has each sensor make messages that the run itself does not."""
    sim = simulate(ARM, SENSORS)
    with Recording(sim, tmp_path / "alone"):
        sim.command(position={"elbow": 1})
        sim.step(120)
    sim.reset(rewind=True)
    watched = watch(sim)
    watched.visitor.set(watched.page._switches.truth)
    watched.until(lambda: "truth of /imu/data" in watched.page._wanted, "the switch")
    with Recording(sim, tmp_path / "watched"):
        sim.command(position={"elbow": 1})
        for _ in range(2):
            watched.step(0.3)
    assert shown(watched.page, "/cam/color/image_raw", "tile", is_truth=True)
    assert contents(tmp_path / "watched") == contents(tmp_path / "alone")


def test_the_node_records_the_same_bag_while_a_browser_watches(tmp_path):
    pytest.importorskip("rclpy")
    (tmp_path / "arm.xml").write_text(ARM)
    parameters = {"world": {"file": "arm.xml"}, "sensors": SENSORS, "start_paused": True}
    (file := tmp_path / "arm.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    with Simulation.from_file(file) as sim:
        record(Stream(sim, 1.0), tmp_path / "alone")
    with (
        program("run", file, "--duration=1", "--record", tmp_path / "watched") as (process, address),
        contextlib.closing(Visitor(address)) as visitor,
    ):
        visitor.set_labelled("Truth")
        wait_for(lambda: "paused" in str([each.get("updates") for each in visitor.received]), "the page")
        visitor.set_labelled("Step [ms]", 1000.0)
        visitor.set_labelled("Step")
        assert process.wait(PATIENCE) == 0
    assert contents(tmp_path / "watched") == contents(tmp_path / "alone")


def test_a_stalled_browser_holds_up_nothing_and_soon_has_nothing_made_for_it(simulate, monkeypatch):
    monkeypatch.setattr(page_module, "_LONGEST_SILENCE", 0.5)
    sim = simulate(ARM, SENSORS)
    with BrowserView(sim, port=0) as view, contextlib.closing(Visitor(view.address, is_stalled=True)):
        page = view._page
        wait_for(lambda: clock_text(page) and page._wanted == frozenset(), "the view to give up", sim.step)
        sent = page._server.messages_sent
        sim.step(400)
        assert page._server.messages_sent == sent
        assert max(map(len, view._follower.feed.inbox.take().by_topic.values())) <= 4096
        with contextlib.closing(Visitor(view.address)):
            wait_for(lambda: shown(page, "/cam/color/image_raw", "tile"), "another browser's frame", sim.step)


def test_with_no_browser_the_simulation_has_no_hook_and_a_closed_one_ends_its_pause(simulate, watch):
    sim = simulate(ARM, SENSORS)
    with BrowserView(sim, port=0):
        sim.step(10)
        assert not sim.listeners and not sim._callbacks
    watched = watch(sim)
    watched.visitor.set(watched.page._controls._pause)
    watched.until(lambda: "paused" in clock_text(watched.page), "the pause")
    paused_ns, stepper = sim.time_ns, threading.Thread(target=sim.step, args=[10], daemon=True)
    stepper.start()
    stepper.join(0.5)
    assert stepper.is_alive() and sim.time_ns == paused_ns
    watched.visitor.close()
    wait_for(lambda: not stepper.is_alive(), "the program to go on")
    assert sim.time_ns == paused_ns + 10 * sim.step_ns and not sim.listeners and not sim._callbacks


def test_with_no_ros_the_demos_loop_records_the_same_bag_at_the_pages_speed(simulate, tmp_path):
    sim = simulate(ARM, SENSORS, real_time_factor=1e-4)
    record(Stream(sim, 0.3), tmp_path / "alone")
    sim.reset(rewind=True)
    with page_module.BrowserPage("127.0.0.1", 0) as page, contextlib.closing(Visitor(page.address)) as visitor:

        def speed_up():
            wait_for(lambda: clock_text(page), "the page")
            visitor.set(page._controls._factor, 0)

        threading.Thread(target=speed_up, daemon=True).start()
        record_in_view(Stream(sim, 0.3), tmp_path / "watched", page)
    assert contents(tmp_path / "watched") == contents(tmp_path / "alone")


def test_a_slider_moves_its_joint_in_the_shown_environment_alone(simulate, watch):
    watched = watch(simulate(ARM, n_envs=2), env=1)
    slider = section(watched, "JointSliders")._sliders["elbow"]
    assert (slider.min, slider.max) == (-1.571, 1.571)
    watched.visitor.set(slider, 0.7)
    wait_for(lambda: abs(watched.sim.world.qpos[1, 0] - 0.7) < 1e-3, "the joint", lambda: watched.step(1.0))
    assert watched.sim.world.qpos[0, 0] == 0


def test_a_changed_delay_and_noise_take_effect_and_are_in_the_saved_file(simulate, watch, tmp_path):
    watched = watch(simulate(ARM, {"imu": SENSORS["imu"] | {"jitter": 0.0}}))
    form, imu = section(watched, "SensorForm"), watched.sim.sensors["imu"]

    def submit(**values):
        for key, text in values.items():
            watched.visitor.set(form._fields[key], text)
        watched.visitor.send("GuiFormSubmitMessage", uuid=form.folder._impl.uuid)

    for count, (text, cause) in enumerate([("0,05", "'0,05'"), ("-1", "delay"), ("nan", "delay"), ("1 2", "delay")], 1):
        submit(delay=text)
        watched.until(lambda count=count: len(watched.visitor.refusals()) == count, "a refusal")
        assert cause in watched.visitor.refusals()[-1] and imu.options.delay == 0.004
    submit(**{"delay": "0.05", "gyroscope.noise": "0, 0, 2"})
    watched.until(lambda: imu.options.delay == 0.05, "the change")
    samples = watched.sim.step(400)
    assert {sample.available_ns - sample.stamp_ns for sample in samples} == {50_000_000}
    rates = np.array([sample.data.angular_velocity[0] for sample in samples])
    assert rates.std(axis=0) == pytest.approx([0, 0, 2], rel=0.2, abs=1e-6)
    watched.visitor.set(form._save)
    (part,) = watched.until(lambda: [each for each in watched.visitor.received if "content" in each], "the file")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/saved.yaml").write_bytes(part["content"])
    with Simulation.from_file(tmp_path / "elsewhere/saved.yaml") as saved:
        assert saved.sensors["imu"].options == imu.options


def test_the_robot_stops_when_its_button_falls_silent(watch):
    """As it does when the page is lost while a button is held."""
    with Simulation.from_parameters({"world": {"file": "ground"}, "robots": {"rover": ROVER}}) as sim:
        watched = watch(sim)
        button = section(watched, "DrivePad")._buttons["Forward"]

        def hold():
            watched.visitor.send("GuiButtonHoldMessage", uuid=button._impl.uuid, frequency=10.0)
            time.sleep(0.05)
            sim.step(10)

        def speed():
            return float(sim.link_state("base_link")[0, 7])

        wait_for(lambda: speed() > 0.49, "the rover to go", hold)
        wait_for(lambda: abs(speed()) < 0.01, "the rover to stop", lambda: watched.step(0.2))
        assert link_node(watched.page, "base_link").position[0] > 0
