import numpy as np
import pytest
from core_models import ARM, BALL, CUBE, FLOOR, ROTOR, mjcf, series, swing
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from sensor_sim import ConfigError, messages

RPY = np.radians([10, 20, 30]).tolist()
STILL = mjcf("")


def imu(**keys):
    return {"imu": {"type": "imu", **keys}}


def decode(sim, sample, output):
    ((topic, payload),) = sim.sensors[sample.sensor].encode(sample, [output])
    return messages.deserialize(payload, topic.type)


def test_resting_reads_gravity_in_the_mount_frame(simulate):
    sim = simulate(mjcf(FLOOR + CUBE), imu(link="cube", rpy=RPY, magnetic_field=[0, 0, 0.5]))
    data = sim.step(500)[-1].data
    assert_allclose(data.linear_acceleration[0], [-3.355217606, 1.600755689, 9.078336634], atol=1e-5)
    assert_allclose(data.magnetic_field[0], [-0.1710100717, 0.08158795558, 0.4627082892], atol=1e-6)
    assert_allclose(data.orientation[0], Rotation.from_euler("xyz", RPY).as_quat(), atol=1e-6)


def test_free_fall_reads_zero_from_the_first_sample_while_spinning(simulate):
    sim = simulate(mjcf(BALL), imu(link="ball", rate=400))
    sim.set_velocity("ball", angular=[1, 2, 3])
    assert_allclose(series(sim.step(100), "linear_acceleration"), 0, atol=1e-6)


@pytest.mark.parametrize("averaging", [True, False])
def test_turntable_reads_omega_squared_r_on_a_fixed_child_link(simulate, averaging):
    table = '<body><joint name="j" axis="0 0 1"/><geom size="0.5"/><body name="rim" pos="0.3 0 0"/></body>'
    sim = simulate(mjcf(table), imu(link="rim", xyz=[0.1, 0, 0], rate=130, averaging=averaging))
    sim.set_joint_state(velocity={"j": 5})
    samples = sim.step(200)
    assert_allclose(series(samples, "linear_acceleration") - [-25 * 0.4, 0, 9.81], 0, atol=1e-4)
    assert_allclose(series(samples, "angular_velocity") - [0, 0, 5], 0, atol=1e-6)


def test_accelerating_rotor_matches_the_lever_arm_formula(simulate):
    keys = imu(link="rotor", xyz=[0.2, 0.1, 0.05], rpy=RPY, averaging=False)
    sim = simulate(ROTOR, keys, world={"keyframe": "go"})
    sim.command(effort={"j": 1.65})
    data = sim.step(100)[-1].data
    assert_allclose(data.linear_acceleration[0], [-5.734234041, 2.007349999, 8.127394151], atol=1e-5)
    assert_allclose(data.angular_velocity[0], [-1.157488731, 0.5522314463, 3.131860161], atol=1e-5)


@pytest.mark.parametrize("rate", [500, 400])
def test_integrating_gives_the_true_velocity(simulate, rate):
    sim = simulate(ARM, imu(link="hand", xyz=[0.02, 0.01, 0.1], rpy=RPY, rate=rate))
    samples, worst = swing(sim, 50), 0.0
    velocity = np.zeros(3)
    for _ in range(100):
        samples = [sample for sample in samples if sample.index]
        to_world = Rotation.from_quat(series(samples, "orientation")[:, 0])
        velocity += (to_world.apply(series(samples, "linear_acceleration")[:, 0]) - [0, 0, 9.81]).sum(axis=0) / rate
        hand = sim.link_state("hand")[0].numpy()
        true = hand[7:10] + np.cross(hand[10:], Rotation.from_quat(hand[3:7]).apply([0.02, 0.01, 0.1]))
        worst, samples = max(worst, np.linalg.norm(velocity - true)), swing(sim, 50)
    assert worst < 0.03


def test_reports_the_mean_over_its_period(simulate):
    spinner = '<body name="b"><joint name="j" axis="0 0 1"/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body>'
    sensors = {name: {"type": "imu", "link": "b", "rate": 30, "averaging": name == "mean"} for name in ("mean", "now")}
    sim = simulate(mjcf(spinner), sensors)
    sim.command(effort={"j": 2})
    samples, times = sim.step(100), np.arange(7) / 30
    assert_allclose(series(samples, "angular_velocity", "now")[:, 0, 2], 2 * times, atol=1e-6)
    assert_allclose(series(samples, "angular_velocity", "mean")[1:, 0, 2], 2 * (times[1:] - 1 / 60), atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"cross_axis": [0.01, 0.02, 0.03]}, [0.2943, 0.2943, 9.81]),
        ({"cross_axis": 0.01}, [0.0981, 0.0981, 9.81]),
        ({"cross_axis": [1, 0, 0.1, 0, 1, 0, 0, 0, 2]}, [0.981, 0, 19.62]),
        ({"bias": 0.1, "quantization": 0.25}, [0, 0, 10]),
        ({"bias": [1, 2, 3], "limit": 5}, [1, 2, 5]),
    ],
)
def test_axis_and_readout_errors(simulate, keys, expected):
    assert_allclose(simulate(STILL, imu(accelerometer=keys)).step()[0].data.linear_acceleration[0], expected, atol=1e-5)


@pytest.mark.parametrize("rate", [500, 125])
def test_bandwidth_gives_the_first_order_step_response(simulate, rate):
    sim = simulate(mjcf(BALL, 'gravity="0 0 0"'), imu(link="ball", rate=rate, gyroscope={"bandwidth": 2}))
    sim.step(4)
    sim.set_velocity("ball", angular=[0, 0, 1])
    assert sim.step(40)[-1].data.angular_velocity[0, 2] == pytest.approx(1 - np.exp(-2 * np.pi * 2 * 0.08), abs=1e-5)


def test_covariances_equal_the_measured_variance(simulate):
    errors = {
        "accelerometer": {"noise_density": [0.002, 0.004, 0.006]},
        "gyroscope": {"noise": 0.01, "quantization": 0.015},
        "magnetometer": {"noise": 1e-6},
    }
    sim = simulate(STILL, imu(rate=250, orientation_noise=0.02, **errors), n_envs=50)
    samples = sim.step(800)
    for output, field in (("data", "linear_acceleration"), ("data", "angular_velocity"), ("mag", "magnetic_field")):
        stated = getattr(decode(sim, samples[0], output), f"{field}_covariance")[::4]
        assert_allclose(series(samples, field).var(axis=(0, 1)), stated, rtol=0.04)
    angles = Rotation.from_quat(series(samples, "orientation").reshape(-1, 4)).as_rotvec()
    assert_allclose(angles.var(axis=0), decode(sim, samples[0], "data").orientation_covariance[::4], rtol=0.04)


def test_absent_orientation_is_flagged(simulate):
    sim = simulate(STILL, imu(orientation=False))
    assert decode(sim, sim.step()[0], "data").orientation_covariance[0] == -1


def test_the_true_bias_is_what_the_reading_is_off_by(simulate):
    sim = simulate(
        STILL, imu(publish_bias=True, gyroscope={"bias": 0.1, "bias_sigma": 0.2, "random_walk": 0.3}), n_envs=2
    )
    samples = sim.step(20)
    assert_allclose(series(samples, "gyroscope_bias"), series(samples, "angular_velocity"), atol=1e-7)
    assert np.ptp(series(samples, "gyroscope_bias"), axis=0).min() > 0
    assert decode(sim, samples[-1], "bias").twist.angular.z == samples[-1].data.gyroscope_bias[0, 2]


@pytest.mark.parametrize("rate", [100, 1000])
def test_allan_deviation_returns_the_density_and_the_random_walk(simulate, rate):
    density, walk = 2e-3, 2e-2  # the two cross at 0.17 s, so that a short run shows both
    keys = imu(rate=rate, gyroscope={"noise_density": density, "random_walk": walk})
    sim = simulate(STILL, keys, n_envs=32, threads=1, world={"timestep": 1 / rate})
    angles = np.cumsum(series(sim.step(20 * rate), "angular_velocity"), axis=0) / rate

    def allan_variance(tau):
        m = round(tau * rate)
        return np.mean((angles[2 * m :] - 2 * angles[m:-m] + angles[: -2 * m]) ** 2) / (2 * tau**2)

    taus = np.array([0.02, 1.0])
    squares = np.linalg.solve(np.column_stack([1 / taus, taus / 3]), [allan_variance(tau) for tau in taus])
    assert_allclose(np.sqrt(squares), [density, walk], rtol=0.05)


@pytest.mark.parametrize("rate", [10, 100])
def test_an_unstable_bias_keeps_its_size_from_the_start_and_forgets_its_past(simulate, rate):
    deviations, times = np.array([0.1, 0.2, 0.3]), np.array([0.1, 0.2, 0.4])
    errors = {"bias_instability": deviations.tolist(), "bias_correlation_time": times.tolist()}
    sim = simulate(STILL, imu(rate=rate, gyroscope=errors), n_envs=256, threads=1, world={"timestep": 1 / rate})
    samples = sim.step(8 * rate)
    biases, lag = series(samples, "angular_velocity"), rate // 5
    assert_allclose(series(samples, "gyroscope_bias"), biases, atol=1e-7)
    assert_allclose(biases[0].std(axis=0), deviations, rtol=0.15)
    assert_allclose(biases[4 * rate :].std(axis=(0, 1)), deviations, rtol=0.05)
    correlation = np.mean(biases[lag:] * biases[:-lag], axis=(0, 1)) / biases.var(axis=(0, 1))
    assert_allclose(correlation, np.exp(-0.2 / times), atol=0.03)


def test_an_unstable_bias_goes_on_from_a_snapshot_beside_a_walk_and_can_be_turned_off(simulate):
    unstable = {"bias_instability": 0.1, "bias_correlation_time": 1}
    sim, plain = (simulate(STILL, imu(gyroscope={"random_walk": 0.1} | keys)) for keys in (unstable, {}))
    sim.step(5), plain.step(10)
    snapshot, first = sim.snapshot(), series(sim.step(5), "angular_velocity")
    sim.restore(snapshot)
    assert (series(sim.step(5), "angular_velocity") == first).all()
    sim.sensors["imu"].configure(gyroscope={"bias_instability": 0})
    assert (series(sim.step(5), "angular_velocity") == series(plain.step(5), "angular_velocity")).all()


def test_an_unstable_bias_needs_a_time_on_each_of_its_axes(simulate):
    with pytest.raises(ConfigError, match="bias_instability needs a bias_correlation_time"):
        simulate(STILL, imu(gyroscope={"bias_instability": 0.1, "bias_correlation_time": [1, 0, 1]}))


def test_a_scale_error_multiplies_the_reading_but_not_its_bias_or_the_truth(simulate):
    sim = simulate(STILL, imu(accelerometer={"scale_error": [0, 0, 0.01], "bias": 1}))
    assert_allclose(sim.step(2)[-1].data.linear_acceleration[0], [1, 1, 9.81 * 1.01 + 1], rtol=1e-6)
    assert_allclose(sim.sensors["imu"].read_truth().data.linear_acceleration[0], [0, 0, 9.81], rtol=1e-6)
    sim.sensors["imu"].configure(accelerometer={"scale_error": -0.5, "bias": 0})
    assert_allclose(sim.step(2)[-1].data.linear_acceleration[0], [0, 0, 9.81 / 2], rtol=1e-6)


def test_error_keys_belong_under_a_quantity(simulate):
    with pytest.raises(ConfigError, match=r"sensors\.imu\.noise: put it under accelerometer or gyroscope"):
        simulate(STILL, imu(noise=0.1))
