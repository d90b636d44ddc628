import mujoco
import numpy as np
import pytest
from core_models import mjcf

from sensor_sim import ConfigError

SCENE = mjcf(
    '<body name="table" pos="0 0 1"><geom name="top" type="box" size="0.5 0.5 0.05"/></body>'
    '<body name="shelf" pos="3 0 1"><geom type="box" size="0.5 0.5 0.05"/><geom size="0.01" pos="0 0 -1"/></body>'
    '<body name="ball" pos="0 0 1.15"><freejoint/><geom size="0.1" mass="1"/></body>'
    '<body name="lamp" pos="0 5 2"><joint name="swing" axis="0 1 0"/><geom size="0.1" pos="0 0 -0.5" mass="2"/></body>'
)
SENSORS = {
    "hook": {"type": "force_torque", "link": "lamp", "delay": 0.01},
    "imu": {"type": "imu", "link": "lamp", "gyroscope": {"random_walk": 0.1, "bias_sigma": 0.1}},
    "beam": {"type": "lidar", "xyz": [-2, 0, 1], "rings": 1, "azimuth_angles_deg": [0.0], "rate": 100},
}


@pytest.mark.parametrize("n_envs", [1, 2])
def test_refresh_gives_edits_to_physics_and_sensors_and_the_run_goes_on(simulate, caplog, n_envs):
    sim, unedited = simulate(SCENE, SENSORS, n_envs), simulate(SCENE, SENSORS, n_envs)
    before = sim.step(13)
    model = sim.world.model
    model.body("lamp").mass, model.opt.gravity[2], model.geom("top").size[0] = 3.0, -5.0, 0.8
    sim.refresh()
    samples, expected = before + sim.step(40), unedited.step(53)
    assert [(each.sensor, each.capture_ns) for each in samples] == [(each.sensor, each.capture_ns) for each in expected]
    weights = [-float(each.data.force[-1, 2]) for each in samples if each.sensor == "hook"]
    assert weights == pytest.approx([2 * 9.81] * 14 + [3 * 5.0] * (len(weights) - 14))
    imu = sim.sensors["imu"].read().data
    assert imu.linear_acceleration[-1, 2] == pytest.approx(5.0)
    assert imu.gyroscope_bias.equal(unedited.sensors["imu"].read().data.gyroscope_bias)
    assert sim.sensors["beam"].read().data.ranges[-1].item() == pytest.approx(1.2)
    sim.close()
    assert caplog.messages == []


def test_a_harmless_edit_changes_nothing_for_sensors_that_look_back(simulate):
    mount = {"link": "lamp", "rate": 20}
    sensors = {
        "imu": {"type": "imu", **mount},
        "sweep": {"type": "lidar", "xyz": [0.2, 0, 0], "rpy": [0, 0.5, 0], "rings": 4, "columns": 90, **mount},
    }
    scene = SCENE.replace('<body name="lamp"', '<geom type="plane" size="0 0 1"/><body name="lamp" euler="0 40 0"')
    runs = []
    for is_edited in (False, True):
        sim = simulate(scene, sensors)
        sim.step(60)
        if is_edited:
            sim.world.model.geom("top").rgba[0] = 0.1
            sim.refresh()
        samples = sim.step(200)
        spins = [each.data.angular_velocity[0] for each in samples if each.sensor == "imu"]
        runs.append((np.array(spins), np.array([each.data.ranges[0] for each in samples if each.sensor == "sweep"])))
    for unedited, edited in zip(*runs, strict=True):
        assert np.ptp(unedited[np.isfinite(unedited)]) > 1 and edited == pytest.approx(unedited, abs=1e-5)


def test_a_sensor_is_built_anew_with_the_edited_gravity_unless_it_refuses(simulate, monkeypatch):
    sim, seen = simulate(SCENE, {"imu": SENSORS["imu"]}), []

    def build(model):
        seen.append(model.world.gravity[2])
        raise ConfigError("too light")

    monkeypatch.setattr(type(sim.sensors["imu"].model), "build", build)
    sim.world.model.opt.gravity[2] = -3.7
    with pytest.raises(ConfigError, match="too light"):
        sim.refresh()
    sim.step(5)
    assert seen == [-3.7] and sim.sensors["imu"].read().data.linear_acceleration[0, 2] == pytest.approx(9.81)


def test_a_fixed_body_that_was_moved_collides_where_it_now_is(simulate):
    sim = simulate(SCENE)
    sim.world.model.body("table").pos, sim.world.model.body("shelf").pos = (9, 9, 1), (0, 0, 0.8)
    sim.refresh()
    sim.step(500)
    assert sim.link_state("ball")[0, 2] == pytest.approx(0.95, abs=1e-3)


def test_an_edit_that_is_never_applied_is_named_once(simulate, caplog):
    sim = simulate(SCENE)
    sim.world.model.body("ball").mass = 2.0
    sim.step(2)
    assert len(caplog.messages) == 1 and "(body_mass)" in caplog.text and "sim.refresh()" in caplog.text
    sim.world.model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    sim.close()
    assert len(caplog.messages) == 2 and "(opt.cone)" in caplog.text


def test_an_edit_of_the_step_is_refused_and_the_run_goes_on(simulate):
    sim = simulate(SCENE, SENSORS)
    sim.world.model.opt.timestep *= 2
    with pytest.raises(ConfigError, match=r"world\.timestep"):
        sim.refresh()
    assert sim.step(5)
