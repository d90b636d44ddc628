"""One environment is stepped in place, and several in MuJoCo's batch: both must be plain MuJoCo, bit for bit."""

import mujoco
import numpy as np
import pytest
from core_models import ARM, CUBE, FLOOR, fingerprint, mjcf, swing

from sensor_sim import SimulationError

RIG = {
    "imu": {"type": "imu", "link": "hand"},
    "crate": {"type": "contact_force", "link": "crate"},
    "wrist": {"type": "force_torque", "link": "hand"},
}


@pytest.mark.parametrize("substeps", [1, 3])
@pytest.mark.parametrize("integrator", ["Euler", "implicit", "implicitfast", "discrete", "RK4"])
@pytest.mark.parametrize("n_envs", [1, 2])
def test_the_motion_is_that_of_mj_step(simulate, n_envs, integrator, substeps):
    model = ARM.replace("implicitfast", integrator)
    sim = simulate(model, RIG, n_envs, {"substeps": substeps})
    data = mujoco.MjData(sim.world.model)
    sim.command(position={"joint2": 0.3})
    data.ctrl[1] = 0.3
    for height in (0.12, 0.15):
        sim.set_pose("crate", [0, 1.4, height])
        sim.sensors["crate"].capture()  # takes a step, and takes it back
        data.qpos[:3] = 0, 1.4, height
        sim.step(60)
        mujoco.mj_step(sim.world.model, data, 60 * substeps)
        assert data.ncon and np.array_equal(sim.world.qpos[-1], data.qpos)


@pytest.mark.parametrize("integrator", ["implicitfast", "discrete"])
def test_one_environment_reads_as_the_first_of_two_through_resets_and_effort_mode(simulate, integrator):
    def run(n_envs):
        sim = simulate(ARM.replace("implicitfast", integrator), RIG, n_envs)
        samples = swing(sim, 130)
        sim.command(effort={"joint3": 2.0})
        samples += sim.step(20)
        sim.reset(envs=[])
        samples += sim.step(5)
        sim.reset(envs=[0])
        return fingerprint(samples + swing(sim, 30))

    assert run(1) == run(2)


@pytest.mark.parametrize("n_envs", [1, 2])
def test_an_error_inside_mujoco_stops_the_run_with_its_reason(simulate, n_envs):
    cubes = "".join(CUBE.replace("cube", f"cube{i}").replace("0 0 0.05", f"{i * 0.2} 0 0.06") for i in range(12))
    sim = simulate(mjcf(FLOOR + cubes, 'integrator="implicit"', '<size memory="50K"/>'), n_envs=n_envs)
    start, failed_ns = sim.snapshot(), []
    for _ in range(2):
        with pytest.raises(SimulationError, match=r"physics failed .*out of memory"):
            sim.step(100)
        failed_ns.append(sim.time_ns)
        sim.restore(start)
    assert failed_ns[0] == failed_ns[1] > 0
