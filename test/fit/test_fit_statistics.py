"""The estimators against an outside library, and their uncertainties against many draws."""

import allantools
import numpy as np
import pytest
from fit_kit import START_NS, at_rest, fit, imu_rows, write
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from sensor_sim import messages
from sensor_sim.analysis.fit.allan import AllanWindow, allan_variance
from sensor_sim.analysis.fit.depth import DepthFit
from sensor_sim.analysis.fit.findings import Findings
from sensor_sim.analysis.fit.imu import ImuFit
from sensor_sim.analysis.fit.lidar import LidarFit
from sensor_sim.analysis.fit.timing import TimingFit


def assert_honest(runs, truths):
    """Nine in ten figures lie within two of their σ, and σ is no more than three times their true scatter."""
    for key, truth in truths.items():
        errors = np.ravel([np.subtract(found.value(key), truth) / found.told[key].sigma for found in runs])
        assert np.mean(np.abs(errors) < 2) >= 0.9 and np.sqrt(np.mean(errors**2)) > 1 / 3, (key, errors.round(1))


def timing(stamps, logged, span=0.0):
    fitted, found = TimingFit(), Findings()
    for number, (stamp, log) in enumerate(zip(stamps, logged, strict=True)):
        fitted.add(
            number, stamp if isinstance(stamp, int) else START_NS + round(stamp * 1e9), START_NS + round(log * 1e9)
        )
    fitted.fit_rate(found)
    fitted.fit_lags(found, span)
    return found


def test_the_allan_deviation_is_that_of_allantools():
    random = np.random.default_rng(0)
    values = random.normal(size=(37 * 64, 2)) + random.normal(0, 0.1, (37 * 64, 2)).cumsum(axis=0)
    sizes, variances, counts = allan_variance([[AllanWindow.of(each) for each in np.split(values, 37)]])
    assert sizes.tolist() == [2**level for level in range(10)]
    for axis in range(2):
        _, deviations, _, theirs = allantools.adev(values[:, axis], 1.0, "freq", sizes.astype(float))
        assert np.sqrt(variances[:, axis]) == pytest.approx(deviations, rel=1e-9)
        assert counts.tolist() == theirs.tolist()


@pytest.mark.parametrize(("jitter", "lost"), [(0.004, 0.05), (0.004, 0.6), (0.035, 0.0)])
def test_the_uncertainties_of_timing_are_honest(jitter, lost):
    """The last jitter is longer than the period, so that samples wait for each other."""
    runs = []
    for random in map(np.random.default_rng, range(60)):
        stamps = np.arange(800) / 100
        logged = np.maximum.accumulate(stamps + 0.02 + random.uniform(0, jitter, 800))
        kept = random.random(800) >= lost
        runs.append(timing(stamps[kept], logged[kept]))
    assert_honest(runs, {"delay": 0.02, "jitter": jitter} | ({"drop_probability": lost} if lost else {}))
    assert {found.value("rate") for found in runs} == {100}


def test_the_rate_of_unsteady_stamps_has_an_honest_uncertainty():
    draws = [np.arange(300) / 29.97 + random.normal(0, 0.002, 300) for random in map(np.random.default_rng, range(60))]
    runs = [timing(stamps, stamps + 0.01) for stamps in draws]
    assert_honest(runs, {"rate": 29.97})
    assert {found.value("drop_probability") for found in runs} == {0}


def imu_findings(values, rate):
    imu, found = ImuFit(len(values), len(values) / rate), Findings()
    message = imu_rows(np.zeros((1, 6)), stamps_ns=[0])[0][2]
    turn, force = message.angular_velocity, message.linear_acceleration
    for row in values.tolist():
        turn.x, turn.y, turn.z, force.x, force.y, force.z = row
        imu.add(0, message)
    found.state("rate", rate, "")
    imu.fit(found)
    return found


def test_the_uncertainties_of_an_imu_are_honest():
    runs = []
    for seed in range(30):
        values = at_rest(2048, seed) + np.random.default_rng(100 + seed).normal(0, 1e-3 / 20**0.5, (2048, 6)).cumsum(0)
        runs.append(imu_findings(values + np.r_[0.02, 0, 0, 0, 0, 0], 20.0))
    for found in runs:  # One number stands for three axes that agree.
        for key in ("gyroscope.noise_density", "gyroscope.random_walk"):
            found.told[key] = found.told[key]._replace(value=np.broadcast_to(found.value(key), 3))
    truths = {"noise_density": 0.002 / 20**0.5, "random_walk": 1e-3, "bias": [0.02, 0, 0]}
    assert_honest(runs, {f"gyroscope.{key}": truth for key, truth in truths.items()})


def test_the_uncertainties_of_a_bounded_bias_are_honest():
    runs, kept = [], np.exp(-1 / (5 * 6.0))
    for seed in range(30):
        values, kicks = at_rest(4096, seed), np.random.default_rng(100 + seed).normal(size=(4500, 3))
        values[:, 3:] += lfilter([0.01 * np.sqrt(1 - kept**2)], [1, -kept], kicks, axis=0)[-4096:]
        runs.append(found := imu_findings(values, 5.0))
        key = "accelerometer.bias_instability"
        found.told[key] = found.told[key]._replace(value=np.broadcast_to(found.value(key), 3))
    assert_honest(runs, {"accelerometer.bias_instability": 0.01, "accelerometer.bias_correlation_time": 6.0})


def test_a_bias_that_the_noise_hides_is_not_told():
    found = imu_findings(at_rest(1000), 100.0)
    assert "gyroscope.bias" not in found.told and "only that it is below" in found.untold["gyroscope.bias"]


def test_few_messages_tell_no_jitter_and_two_no_rate():
    few = timing(STAMPS[:19], LOGGED[:19])
    assert "jitter" not in few.told and "it takes 45 messages" in few.untold["jitter"]
    assert few.value("delay") == pytest.approx(0.02, rel=0.1)
    assert "rate" not in timing(STAMPS[:2], LOGGED[:2]).told


def test_glass_in_view_is_not_taken_for_the_sensors_own_holes():
    random, camera, found = np.random.default_rng(0), DepthFit(is_in_millimetres=False), Findings()
    lost = np.full((90, 120), 0.03)
    lost[20:60, 10:70] = 0.5
    for number in range(24):
        image = np.linspace(1.0, 1.3, 120) + random.normal(0, 0.003, lost.shape)
        camera.add(number, np.where(random.random(lost.shape) < lost, np.nan, image))
    camera.fit(found)
    assert found.value("depth.hole_probability") == pytest.approx(0.03, rel=0.1)


def test_the_uncertainties_of_range_and_depth_noise_are_honest():
    angles, scans, depths = np.linspace(-1, 1, 200), [], []
    for random in map(np.random.default_rng, range(30)):
        keys = {"angle_min": -1.0, "angle_increment": 2 / 199, "range_max": 9.0}
        ranges = 2 / np.cos(angles) + random.normal(0, 0.01, (12, 200))
        sweeps = [messages.build("sensor_msgs/msg/LaserScan", ranges=each, **keys) for each in ranges]
        lidar, camera = LidarFit(sweeps[0]), DepthFit(is_in_millimetres=False)
        for number, sweep in enumerate(sweeps):
            lidar.add(number, sweep)
        for number in range(16):
            image = np.linspace(1.0, 1.3, 40) + random.normal(0, 0.003, (30, 40))
            camera.add(number, np.where(random.random((30, 40)) < 0.05, np.nan, image))
        for each, runs in ((lidar, scans), (camera, depths)):
            runs.append(Findings())
            each.fit(runs[-1])
    assert_honest(scans, {"noise": 0.01})
    assert_honest(depths, {"depth.noise": 0.003, "depth.hole_probability": 0.05})


STAMPS = np.arange(2000) / 100
LOGGED = STAMPS + 0.02 + np.random.default_rng(1).uniform(0, 0.004, 2000)


@pytest.mark.parametrize(
    ("stamps", "reason"),
    [
        ([round(each * 1e9) + 10**9 for each in STAMPS], "the stamps are over a day behind"),
        (STAMPS - 37, "the stamps are 37.0 s behind"),
        (STAMPS + 0.5, "logged before their stamps"),
        (STAMPS * 0.999, "they drift"),
        (np.where(STAMPS < 12, STAMPS, STAMPS - 12), "the stamps jump"),
        (np.where(STAMPS < 12, STAMPS - 3, STAMPS), "the stamps jump"),
    ],
)
def test_clocks_that_cannot_be_compared_are_named_and_still_tell_rate_and_jitter(stamps, reason):
    found = timing(stamps, LOGGED)
    assert "delay" not in found.told
    assert "the two clocks cannot be compared" in found.untold["delay"] and reason in found.untold["delay"]
    assert found.value("rate") == pytest.approx(100, rel=2e-3) and found.value("drop_probability") == 0
    assert found.value("jitter") == pytest.approx(0.004, rel=0.1)


@pytest.mark.parametrize("stamp", [0, START_NS])
def test_with_no_stamps_the_log_tells_the_rate(stamp):
    found = timing([stamp] * 2000, LOGGED)
    assert found.value("rate") == pytest.approx(100, rel=1e-3)
    assert not {"delay", "jitter"} & {*found.told} and found.untold["delay, jitter"] == "the messages are not stamped"


def test_a_converted_bag_tells_no_delay():
    assert "the log times are the stamps" in timing(STAMPS, STAMPS).untold["delay, jitter"]


def test_outages_stalls_repeats_and_swaps_are_no_losses():
    order = np.r_[0:500, 499, 501, 500, 502:800, 1200:2000]
    logged = np.maximum.accumulate(np.where((STAMPS > 15) & (STAMPS < 15.5), 15.52, LOGGED)[order])
    found = timing(STAMPS[order], logged)
    assert (found.value("rate"), found.value("drop_probability")) == (100, 0)
    assert [found.value("delay"), found.value("jitter")] == pytest.approx([0.02, 0.004], rel=0.1)
    assert "silent for 4.01 s" in " ".join(found.remarks)


def test_stamps_that_come_in_bursts_tell_no_losses():
    stamps = np.arange(2000) // 4 * 0.04 + np.arange(2000) % 4 * 1e-4
    found = timing(stamps, stamps + 0.001)
    assert found.value("rate") == pytest.approx(100, rel=0.01) and "drop_probability" not in found.told


def test_only_the_stretches_at_rest_count(tmp_path):
    """Between them it is swung, turned steadily, shaken, and frozen by its driver."""
    values, seconds = at_rest(7000) + np.r_[0.003, 0, 0, 0, 0, 0], np.arange(1000)[:, None] / 100
    values[1000:2000] += 0.03 * np.sin(2 * seconds)
    values[3000:4000, 2] += 0.05
    values[4000:5000] += np.random.default_rng(5).normal(0, [0.006] * 3 + [0.06] * 3, (1000, 6))
    values[5000:6000] = values[5000]
    imu = fit(write(tmp_path / "bag", imu_rows(values)))["imu"]
    assert [imu["gyroscope.noise_density"], imu["accelerometer.noise_density"]] == pytest.approx([2e-4, 2e-3], rel=0.04)
    assert imu["gyroscope.bias"] == pytest.approx([0.003, 0, 0], abs=3e-4) and "gyroscope.random_walk" not in imu


def test_a_curve_that_only_levels_off_tells_no_random_walk(tmp_path):
    """Flicker noise, as real devices have it, in short stretches."""
    spectrum = np.fft.rfft(at_rest(6000, seed=2)[:, :3], axis=0)
    values = at_rest(6000)
    values[:, :3] += np.fft.irfft(0.12 * spectrum / np.sqrt(np.fft.rfftfreq(6000).clip(1 / 6000))[:, None], axis=0)
    stamps_ns = START_NS + np.arange(6000) * 10**7 + np.arange(6000) // 400 * 2 * 10**9
    twin = fit(write(tmp_path / "bag", imu_rows(values, stamps_ns=stamps_ns, logged_ns=stamps_ns)))
    assert "gyroscope.noise_density" in twin["imu"] and "Not told: gyroscope.random_walk" in twin.comments


def test_a_robot_that_glides_is_not_at_rest(tmp_path):
    rows = imu_rows(at_rest(1000))
    for _, time_ns, _ in rows[::10]:
        odometry = messages.build("nav_msgs/msg/Odometry", header=messages.header(int(time_ns), "odom"))
        twist = messages.build("geometry_msgs/msg/Twist", linear=messages.vector(np.array([0.5, 0, 0])))
        odometry.twist = messages.build("geometry_msgs/msg/TwistWithCovariance", twist=twist)
        rows.append(("/odom", time_ns, odometry))
    assert (
        "never at rest for 1.9 s, by its own readings and the odometry" in fit(write(tmp_path / "bag", rows)).comments
    )


def test_a_low_pass_filter_and_readings_in_g_leave_the_density_as_it_is(tmp_path):
    values = np.lib.stride_tricks.sliding_window_view(at_rest(8003), 4, axis=0).mean(axis=2) / np.repeat(
        [1, 9.80665], 3
    )
    twin = fit(write(tmp_path / "bag", imu_rows(values, 400)))
    assert twin["imu"]["accelerometer.noise_density"] == pytest.approx(0.02 / 20, rel=0.1)
    assert "Its accelerations are in g" in twin.comments


def test_resting_on_six_sides_tells_the_accelerometers_bias(tmp_path):
    ups = Rotation.from_rotvec([0.1, 0.2, 0]).apply(np.r_[np.eye(3), -np.eye(3)])
    values = at_rest(3000)
    values[:, 3:] += np.repeat(9.8 * ups, 500, axis=0) + np.array([0.1, -0.2, 0.3 - 9.81])
    assert fit(write(tmp_path / "bag", imu_rows(values)))["imu"]["accelerometer.bias"] == pytest.approx(
        [0.1, -0.2, 0.3], abs=0.005
    )
