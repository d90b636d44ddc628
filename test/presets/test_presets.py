"""Presets give their devices' figures, and yield to the user's keys."""

import numpy as np
import pytest

from sensor_sim import ConfigError, Simulation
from sensor_sim.config.schema import sensor_options
from sensor_sim.presets import presets
from sensor_sim.presets.listing import listing
from sensor_sim.sensors.lidar.options import LidarOptions

ROOM = """
<mujoco>
  <option timestep="0.001" gravity="0 0 0"><flag contact="disable"/></option>
  <worldbody><geom type="box" size="4 3 2"/><body name="rig"><freejoint/><geom size=".01"/></body></worldbody>
</mujoco>"""
KALIBR = """\
accelerometer_noise_density: 1e-2  # as PyYAML alone would read it, this is text
accelerometer_random_walk: 2.0e-4
gyroscope_noise_density: 0.005
gyroscope_random_walk: 4.0e-06
rostopic: /imu0
"""
OPEN_VINS = "%YAML:1.0\n\nimu0:\n  update_rate: 250.0\n" + "".join(f"  {line}\n" for line in KALIBR.splitlines())


@pytest.mark.parametrize("name", presets())
def test_each_preset_is_valid_alone_and_says_where_its_figures_are_from(name):
    options = sensor_options("sensor", {"preset": name})
    assert all(bool(figures.source) != bool(figures.estimate) for figures in presets()[name].figures)
    saved = options.model_dump(mode="json", exclude_none=True)
    assert "preset" not in saved
    assert sensor_options("sensor", saved).model_dump() == options.model_dump()


@pytest.mark.parametrize(
    ("name", "rays_a_second", "elevations"),
    [
        ("vlp16", 16 / 55.296e-6, (-15, 15)),
        ("os1_64", 655_360, (-21.95, 20.21)),
        ("os1_128", 1_310_720, (-21.95, 20.47)),
        ("mid360", 200_000, (-7, 52)),
        ("ust10lx", 1081 * 40, (0, 0)),
    ],
)
def test_a_lidar_preset_scans_as_its_device(simulate, name, rays_a_second, elevations):
    def points(bias):
        samples = simulate(ROOM, {"lidar": {"preset": name, "link": "rig", "bias": bias}}).step(110)
        return np.concatenate([sample.data.points.numpy().reshape(-1, 3) for sample in samples])

    x, y, z = (points(0.5) - points(0)).T  # A bias moves each point along its ray, wherever that starts.
    assert len(x) / 0.1 == pytest.approx(rays_a_second, rel=1e-3)
    angles = np.degrees(np.arctan2(z, np.hypot(x, y)))
    assert (angles.min(), angles.max()) == pytest.approx(elevations, abs=0.05)


def test_each_key_can_be_overridden_at_any_depth():
    imu = sensor_options("imu", {"preset": "bmi088", "rate": 400, "gyroscope": {"noise": 0.1}})
    assert (imu.rate, imu.gyroscope.noise, imu.gyroscope.noise_density) == (400, (0.1,), (0.0,))
    assert (imu.gyroscope.limit, imu.accelerometer.limit) == ((34.907,), (235.36,))
    lidar = LidarOptions(preset="vlp16", elevation_angles_deg=[1, 2])
    assert (lidar.rings, lidar.elevation_angles_deg, lidar.columns) == (None, (1, 2), 1808)


def test_a_camera_preset_keeps_its_view_at_another_size():
    half = sensor_options("camera", {"preset": "euroc_camera", "width": 376, "height": 240}).lens()
    binned = 458.654 / 2, 457.296 / 2, (367.215 - 0.5) / 2, (248.375 - 0.5) / 2
    assert (half.fx, half.fy, half.cx, half.cy) == pytest.approx(binned)
    cropped = sensor_options("camera", {"preset": "euroc_camera", "width": 640, "fy": 400}).lens()
    assert (cropped.fx, cropped.fy, cropped.cx, cropped.cy) == pytest.approx((458.654, 400, 367.215 - 56, 248.375))
    assert sensor_options("camera", {"preset": "d435", "depth": {"width": 424, "height": 240}}).depth.fx == 212
    with pytest.raises(ConfigError, match="height"):
        sensor_options("camera", {"preset": "euroc_camera", "height": "tall"})


@pytest.mark.parametrize("preset", ["d435", "euroc_camera"])
@pytest.mark.parametrize("channels", ["color", ["depth"], ["points"], ["segmentation"]])
def test_a_camera_preset_with_some_of_its_channels_loads_again_once_saved(preset, channels):
    options = sensor_options("camera", {"preset": preset, "channels": channels})
    saved = options.model_dump(mode="json", exclude_none=True)
    assert sensor_options("camera", saved).model_dump() == options.model_dump()
    assert bool(options.depth.baseline) == (preset == "d435" and channels in (["depth"], ["points"]))


@pytest.mark.parametrize(
    "text",
    [KALIBR + "update_rate: 250.0", KALIBR + "rate_hz: 250", OPEN_VINS, "\ufeff" + OPEN_VINS.replace("\n", "\r\n")],
)
def test_a_kalibr_file_beside_the_parameter_file_sets_an_imus_noise(tmp_path, text):
    (tmp_path / "imu.yaml").write_bytes(text.encode())
    (tmp_path / "room.xml").write_text(ROOM)
    parameters = "{world: {file: room.xml}, sensors: {imu: {preset: imu.yaml, link: rig}}}"
    (tmp_path / "rig.yaml").write_text(f"/**: {{ros__parameters: {parameters}}}")
    with Simulation.from_file(tmp_path / "rig.yaml", n_envs=200) as sim:
        sim.sensors["imu"].configure(delay=0.0)
        samples, options = sim.step(39), sim.sensors["imu"].options
    assert len(samples) == 10
    assert (options.accelerometer.random_walk, options.gyroscope.random_walk) == ((2e-4,), (4e-6,))
    assert np.std([sample.data.linear_acceleration for sample in samples]) == pytest.approx(0.01 * 250**0.5, rel=0.03)
    assert np.std([sample.data.angular_velocity for sample in samples]) == pytest.approx(0.005 * 250**0.5, rel=0.03)


def test_bad_presets_are_refused_with_the_cause(tmp_path):
    (tmp_path / "other.yaml").write_text("accelerometer_noise_density: 0.1")
    for values, message in [
        ({"preset": "VLP-16"}, "sensors.s.preset: unknown preset 'VLP-16'. Did you mean 'vlp16'"),
        ({"preset": "vlp16", "type": "imu"}, "sensors.s: the preset 'vlp16' is for a sensor of type 'lidar'"),
        ({"preset": "missing.yaml"}, "sensors.s.preset: there is no file .*missing.yaml"),
        ({"preset": str(tmp_path / "other.yaml")}, "not a Kalibr IMU file: it has no accelerometer_random_walk"),
    ]:
        with pytest.raises(ConfigError, match=message):
            sensor_options("s", values)


def test_the_listing_names_each_device_and_marks_estimates():
    assert [line.split()[0] for line in listing().splitlines()] == list(presets())
    source, estimate = listing("ust10lx").split("# Estimate")
    assert "columns: 1081" in source
    assert "noise: 0.015" in estimate
