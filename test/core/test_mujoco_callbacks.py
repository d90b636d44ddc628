"""MuJoCo's own callbacks, as Python functions and as C functions."""

import ctypes

import mujoco
import pytest
from core_models import ARM, fields, mjcf

from sensor_sim import SimulationError

SLIDER = mjcf('<body name="slider"><joint name="rail" type="slide" axis="1 0 0"/><geom size=".1" mass="2"/></body>')
SENSORS = {
    "imu": {"type": "imu", "link": "hand"},
    "wrist": {"type": "force_torque", "link": "hand"},
    "crate": {"type": "contact_force", "link": "crate"},
}


@pytest.fixture(autouse=True)
def no_callbacks_afterwards():
    yield
    mujoco.set_mjcb_passive(None)
    mujoco.set_mjcb_control(None)


@pytest.mark.parametrize("substeps", [1, 3])
@pytest.mark.parametrize("name, field", [("passive", "qfrc_passive"), ("control", "qfrc_applied")])
def test_a_python_callback_pushes_a_lone_environment_once_in_each_substep(simulate, name, field, substeps):
    sim, times = simulate(SLIDER, {"imu": {"type": "imu", "link": "slider"}}, world={"substeps": substeps}), []

    def push(model, data):
        times.append(data.time)
        getattr(data, field)[model.joint("rail").dofadr] = 3.0

    getattr(mujoco, f"set_mjcb_{name}")(push)
    sim.step(100)
    assert times == pytest.approx([index * 0.002 / substeps for index in range(100 * substeps + 1)])
    assert sim.joint_state("rail")[0, 1].item() == pytest.approx(1.5 * 0.2)
    assert sim.sensors["imu"].read().data.linear_acceleration[0, 0].item() == pytest.approx(1.5)


def test_a_python_callback_that_does_nothing_changes_no_bit(simulate):
    def run(callback):
        sim = simulate(ARM, SENSORS)
        samples = sim.step(5)
        mujoco.set_mjcb_passive(callback)
        sim.command(position={"joint2": 0.5})
        samples += sim.step(40)
        saved = sim.snapshot()
        sim.command(effort={"joint2": 0.1})
        samples += sim.step(20)
        sim.restore(saved)
        sim.world.model.opt.gravity[2] = -5.0
        sim.refresh()
        samples += sim.step(20)
        sim.reset()
        samples += sim.step(20)
        mujoco.set_mjcb_passive(None)
        samples += sim.step(20)
        return [tensor.numpy().tobytes() for each in samples for tensor in fields(each.data).values()]

    assert run(lambda model, data: None) == run(None)


def test_the_exception_of_a_python_callback_reaches_the_program(simulate):
    sim = simulate(SLIDER)
    mujoco.set_mjcb_passive(lambda model, data: 1 / (data.time < 0.01))
    with pytest.raises(ZeroDivisionError):
        sim.step(50)
    sim.reset(rewind=True)
    sim.step(3)
    assert sim.time_ns == 3 * sim.step_ns


def test_a_python_callback_is_refused_by_name_where_mujoco_cannot_call_it(simulate):
    lone, batch = simulate(SLIDER), simulate(SLIDER, {}, 2)
    mujoco.set_mjcb_passive(lambda model, data: None)
    for call in (batch.step, lambda: simulate(SLIDER), lambda: lone.spawn("ball", {"shape": "sphere", "radius": 0.1})):
        with pytest.raises(SimulationError, match="mjcb_passive is a Python function"):
            call()


def test_a_c_function_is_called_in_a_batch_and_ends_no_stretch(simulate):
    sim, calls = simulate(SLIDER, {}, 2), []
    mujoco.set_mjcb_control(ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: calls.append(None)))
    sim.step()
    assert sim.world.take_stretch(9) == 9 and len(calls) == 20
