from pathlib import Path

import numpy as np
import pytest
import torch
from random_kit import CAMERA, IMU, differences, scene, simulate, trace

from sensor_sim import ConfigError, Simulation

SENSORS = {
    "imu": IMU | {"accelerometer": {"random_walk": 0.1, "bias_sigma": 0.1, "bandwidth": 50}},
    "left": CAMERA | {"exposure_time": 0.004, "readout_time": 0.006},
    "right": CAMERA | {"xyz": [-1.5, -0.1, 1], "stereo_left": "left"},
}
CHANGES = {"imu": {"gyroscope": {"bias": 0.5}, "xyz": [0.1, 0, 0]}, "left": {"xyz": [-1.5, 0.1, 1], "fx": 30}}


def test_the_chosen_environments_change_as_all_would_and_the_others_go_on(tmp_path):
    file, runs = scene(tmp_path), {}
    for envs in ((), (1,), None):
        with simulate(file, SENSORS) as simulation:
            simulation.set_velocity("crate", [1, 0, 1], [0, 0, 3])
            simulation.step(7)
            simulation.configure_sensors(CHANGES, envs)
            runs[envs] = trace(simulation, 20)
    assert [differences(runs[1,][env], runs[None if env == 1 else ()][env]) for env in range(3)] == [set()] * 3
    assert {"imu/data", "right/color/camera_info"} <= differences(runs[1,][1], runs[()][1])


@pytest.mark.parametrize("demo", ["rover", "gripper"])
def test_the_demos_give_the_same_messages_with_a_model_for_each_environment(demo):
    with Simulation.from_file(Path(__file__).parents[2] / "config" / f"{demo}.yaml", 2) as simulation:
        runs = []
        for envs in ((), (1,)):
            simulation.reset(rewind=True)
            simulation.step(21)
            same = {name: {"xyz": sensor.options.xyz} for name, sensor in simulation.sensors.items()}
            simulation.configure_sensors(same, envs)
            runs.append(trace(simulation, 40, (0, 1)))
            simulation.reset([1])
            runs.append(trace(simulation, 40, (0, 1)))
        assert all(sensor.group.parts for sensor in simulation.sensors.values())
    assert [differences(runs[run][env], runs[run + 2][env]) for run in (0, 1) for env in (0, 1)] == [set()] * 4


def test_a_change_for_all_replaces_those_for_some_and_ends_their_cost(tmp_path):
    with simulate(scene(tmp_path), {"imu": {"type": "imu"}}) as simulation:
        imu = simulation.sensors["imu"]
        imu.configure(gyroscope={"bias": 0.5}, envs=torch.tensor([True, False, True]))
        imu.configure(gyroscope={"bias": 0.25}, envs=2)
        imu.configure(accelerometer={"bias": 1.0})
        simulation.reset()
        assert imu.capture().data.angular_velocity[:, 0].tolist() == [0.5, 0, 0.25]
        assert imu.capture().data.linear_acceleration[:, 0].tolist() == [1.0] * 3
        assert (imu.options.gyroscope.bias, imu.options_in(2).gyroscope.bias) == ((0,), (0.25,))
        imu.configure(gyroscope={"bias": 2.0})
        assert imu.capture().data.angular_velocity[:, 0].tolist() == [2.0] * 3
        assert imu.group.parts is None


def test_a_value_with_one_axis_more_has_a_row_for_each_chosen_environment(tmp_path):
    with simulate(scene(tmp_path), {"imu": {"type": "imu"}, "cam": CAMERA}) as simulation:
        imu, cam = simulation.sensors["imu"], simulation.sensors["cam"]
        imu.configure(gyroscope={"bias": torch.tensor([1.0, 2, 3])})  # These are x, y and z, though there are three.
        assert imu.capture().data.angular_velocity.tolist() == [[1, 2, 3]] * 3
        imu.configure(gyroscope={"bias": torch.tensor([[4.0], [5], [6]])})
        assert imu.capture().data.angular_velocity.tolist() == [[4] * 3, [5] * 3, [6] * 3]
        imu.configure(gyroscope={"bias": [[1, 2, 3], [7, 8, 9]]}, accelerometer={"bias": 1.0}, envs=[2, 0])
        assert imu.capture().data.angular_velocity.tolist() == [[7, 8, 9], [5] * 3, [1, 2, 3]]
        assert imu.capture().data.linear_acceleration[:, 0].tolist() == [1, 0, 1]
        cam.configure(fx=np.array([20, 30, 40]), xyz=np.eye(3))
        assert [cam.options_in(env).fx for env in range(3)] == [20, 30, 40]
        assert [list(cam.options_in(env).xyz) for env in range(3)] == np.eye(3).tolist()


def test_a_key_that_does_nothing_is_named_when_drawn_or_set_for_some(tmp_path, caplog):
    file, sensors = scene(tmp_path), {"cam": CAMERA | {"renderer": "pathtrace"}}
    warning = "sensors.cam.focus_distance does nothing"
    with simulate(file, sensors, randomize={"sensors.cam.focus_distance": {"low": 30, "high": 50}}):
        assert caplog.text.count(warning) == 1
    with simulate(file, sensors) as simulation:
        simulation.sensors["cam"].configure(focus_distance=33, envs=[0, 1])
        assert caplog.text.count(warning) == 2


def test_the_models_of_single_environments_count_against_the_memory_limit(tmp_path):
    file, sensors = scene(tmp_path), {"cam": CAMERA | {"width": 500, "height": 400}}
    with simulate(file, sensors, memory_limit=4.5e7) as simulation:
        with pytest.raises(ConfigError, match="above the memory_limit"):
            simulation.sensors["cam"].configure(fx=30, envs=[1])
        assert simulation.sensors["cam"].group.parts is None and simulation.sensors["cam"].options_in(1).fx is None
    with pytest.raises(ConfigError, match="above the memory_limit"):
        simulate(file, sensors, memory_limit=4.5e7, randomize={"lights.lamp.brightness": {"low": 0, "high": 1}})


@pytest.mark.parametrize(
    ("changes", "envs", "cause"),
    [
        ({"delay": 0.1}, [1], "cannot differ between environments"),
        ({"width": 8}, [1], "cannot change while running"),
        ({"fx": -1}, [1], "fx"),
        ({"fx": [30, -1]}, [1, 2], "fx"),
        ({"fx": [30, 31, 32]}, [1, 2], "has 3 values: give one, or one for each of the 2 chosen"),
        ({"fx": 30}, [3], "envs is"),
        ({"xyz": [-1.5, 0.5, 1]}, [1], "must be on the right"),
    ],
)
def test_a_refused_change_leaves_every_sensor_as_it_was(tmp_path, changes, envs, cause):
    with simulate(scene(tmp_path), SENSORS) as simulation:
        expected = trace(simulation, 10)
        simulation.reset(rewind=True)
        with pytest.raises(ConfigError, match=cause):
            simulation.configure_sensors({"imu": CHANGES["imu"], "right": changes}, envs)
        assert trace(simulation, 10) == expected
