"""Bags that a Python program records while it steps the simulation itself."""

import resource
import subprocess
import sys
import threading

import pytest
import yaml
from stream_kit import MS, ROVER, ns, read_bag, write_parameters

from sensor_sim import ConfigError, Recording, SensorModel, SensorOptions, Simulation, SimulationError, messages

IMU = {"type": "imu", "link": "rim", "rate": 30, "delay": 0.013, "jitter": 0.004, "gyroscope": {"noise": 0.1}}
SENSORS = {"imu": IMU | {"truth": True, "timing": True, "draw_debug": True}}
TF, JOINTS = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/JointState"


@pytest.fixture
def file(tmp_path):
    return write_parameters(tmp_path, sensors=SENSORS, start_time=7.0, tf={"rate": 43.0}, joint_states={"rate": 17.0})


def on(bag, topic, type_name):
    return [(time_ns, messages.deserialize(data, type_name)) for time_ns, name, data in read_bag(bag) if name == topic]


def metadata(bag):
    text = (bag / "metadata.yaml").read_text().replace(f"{bag.name}_0.mcap", "bag_0.mcap")
    return yaml.safe_load(text)["rosbag2_bagfile_information"]


def test_the_bag_is_that_of_the_record_command_however_the_steps_are_grouped(tmp_path):
    world = {"file": "package://sensor_sim/config/models/ground.xml", "timestep": 0.002}
    rates = {"tf": {"base": "odometry", "rate": 43.0}, "joint_states": {"rate": 17.0}}
    sensors = {"extra": SENSORS["imu"] | {"link": "base_link"}}
    file = write_parameters(tmp_path, world=world, robots={"rover": ROVER}, sensors=sensors, **rates)
    command = [sys.executable, "-m", "sensor_sim", "record", file, "--duration", "0.3", "--output", tmp_path / "cli"]
    subprocess.run(command, check=True, capture_output=True)
    for name, counts in {"whole": [150], "uneven": [1, 0, 70, 3, 76]}.items():
        with Simulation.from_file(file) as sim, Recording(sim, tmp_path / name):
            for count in counts:
                sim.step(count)
                sim.read_all(), sim.sensors["extra"].capture()
        assert read_bag(tmp_path / name) == read_bag(tmp_path / "cli")
        assert metadata(tmp_path / name) == metadata(tmp_path / "cli")


def test_recording_changes_nothing_that_the_program_sees(file, tmp_path):
    def seen(sim):
        samples = sim.step(60) + sim.step(60, truth=True)
        return [(each.available_ns, each.is_truth, each.data.angular_velocity.tolist()) for each in samples]

    with Simulation.from_file(file) as plain, Simulation.from_file(file) as sim, Recording(sim, tmp_path / "bag"):
        assert seen(sim) == seen(plain)


def test_each_chosen_environment_has_its_own_bag_with_no_trace_of_the_others(file, tmp_path):
    with Simulation.from_file(file) as sim, Recording(sim, tmp_path / "lone"):
        sim.step(100)
    with Simulation.from_file(file, n_envs=3) as sim, Recording(sim, tmp_path / "batch", envs=[2, 0]) as recording:
        sim.set_joint_state(velocity={"spin": -2.0}, envs=[2])
        samples = sim.step(50)
        sim.reset(envs=[1])
        sim.set_pose("ball", (1, 2, 3), envs=[2])
        samples += sim.step(50)
    first, third = recording.bags
    assert recording.bags == sorted((tmp_path / "batch").iterdir()) and third.name == "env_2"
    assert read_bag(first) == read_bag(tmp_path / "lone")
    recorded = [message.angular_velocity.z for _, message in on(third, "/imu/data", "sensor_msgs/msg/Imu")]
    assert recorded == [sample.data.angular_velocity[2, 2].item() for sample in samples] and len(recorded) == 6
    assert [message.velocity[0] for _, message in on(third, "/joint_states", JOINTS)] == pytest.approx([-2] * 5)
    heights = {time_ns: message.transforms[-1].transform.translation.z for time_ns, message in on(third, "/tf", TF)}
    assert heights == {time_ns: 3 * (time_ns >= 7100 * MS) for time_ns in heights} and 7100 * MS in heights
    assert metadata(third)["custom_data"]["env"] == "2"


def test_a_recording_that_starts_late_has_the_present_state_and_then_the_rest_of_the_run(file, tmp_path):
    with Simulation.from_file(file) as sim, Recording(sim, tmp_path / "whole"):
        sim.step(37)
        with Recording(sim, tmp_path / "late", envs=0):
            sim.step(100)
    start_ns, late = 7074 * MS, read_bag(tmp_path / "late")
    opening = ["/clock", "/tf_static", "/sensor_sim/config", "/sensor_sim/scene", "/tf", "/joint_states"]
    assert [(time_ns, topic) for time_ns, topic, _ in late[:6]] == [(start_ns, topic) for topic in opening]
    assert late[6:] == [message for message in read_bag(tmp_path / "whole") if message[0] > start_ns]
    state = on(tmp_path / "late", "/joint_states", JOINTS)[0][1]
    assert (ns(state.header.stamp), state.position[0]) == (start_ns, pytest.approx(0.074))


def test_after_a_rewind_or_a_restore_it_goes_on_in_a_new_bag(file, tmp_path):
    with Simulation.from_file(file) as sim, Recording(sim, tmp_path / "run") as recording:
        sim.step(20)
        saved = sim.snapshot()
        sim.step(40)
        sim.reset(rewind=True)
        sim.step(60)
        sim.restore(saved)
        sim.step(40)
    assert [bag.name for bag in recording.bags] == ["run", "run_2", "run_3"]
    first, second, third = map(read_bag, recording.bags)
    assert second == first
    assert third[6:] == [message for message in first if message[0] > saved.time_ns]


def test_a_refreshed_model_is_drawn_anew(file, tmp_path):
    with Simulation.from_file(file) as sim, Recording(sim, tmp_path / "bag"):
        sim.step(5)
        sim.world.model.geom_rgba[0] = (0, 1, 0, 1)
        sim.refresh()
    scenes = on(tmp_path / "bag", "/sensor_sim/scene", "visualization_msgs/msg/MarkerArray")
    walls = [(time_ns, next(each for each in scene.markers if each.action == each.ADD)) for time_ns, scene in scenes]
    assert [(time_ns, wall.color.g) for time_ns, wall in walls] == [(7000 * MS, 0), (7010 * MS, 1)]


def test_when_one_environment_diverges_the_others_lose_nothing(tmp_path):
    file = write_parameters(tmp_path, sensors={"imu": {"type": "imu", "link": "rim"}}, joint_states={"rate": 500.0})
    with Simulation.from_file(file) as sim, Recording(sim, tmp_path / "lone"):
        sim.step(20)
    with Simulation.from_file(file, n_envs=2) as sim, Recording(sim, tmp_path / "batch") as recording:
        sim.step(10)
        sim.set_velocity("ball", linear=(1e14, 0, 0), envs=[1])
        with pytest.raises(SimulationError) as failure:
            sim.step(10)
        sim.reset(failure.value.envs)
        sim.step(9)
    assert read_bag(recording.bags[0]) == read_bag(tmp_path / "lone")
    at_failure = [state for time_ns, state in on(recording.bags[1], "/joint_states", JOINTS) if time_ns == 22 * MS]
    assert [state.position[0] for state in at_failure] == [0]  # This is the state after the reset.


def test_a_failure_to_encode_ends_the_recording_whole_and_the_run_goes_on(file, tmp_path, own_registry):
    class FaultyOptions(SensorOptions):
        pass

    class Faulty(SensorModel[FaultyOptions], name="faulty"):
        @classmethod
        def shape(cls, options):
            return (1,)

        def measure(self, state, out):
            out[:] = 1

        def encode(self, output, sample):
            if sample.stamp_ns > 7010 * MS:
                raise ValueError("no")
            return super().encode(output, sample)

    with Simulation.from_file(file) as sim:
        sim.add_sensor("faulty", FaultyOptions())
        Recording(sim, tmp_path / "bag")
        with pytest.raises(SimulationError, match=r"Faulty\.encode"):
            sim.step(10)
        assert metadata(tmp_path / "bag")["message_count"] == len(read_bag(tmp_path / "bag"))
        assert read_bag(tmp_path / "bag")[-1][0] == 7010 * MS
        assert [sample.index for sample in sim.step(4) if sample.sensor == "faulty"] == list(range(11))


def test_a_refusal_leaves_no_trace(file, tmp_path):
    (tmp_path / "taken").mkdir()
    with Simulation.from_file(file, n_envs=40) as sim:
        for path, envs, reason in (("taken", None, "exists"), ("bag", [40], "0 to 39"), ("bag", [], "no environment")):
            with pytest.raises(ConfigError, match=reason):
                Recording(sim, tmp_path / path, envs)
        with Recording(sim, tmp_path / "early", 0), pytest.raises(ConfigError, match="before the recording starts"):
            sim.add_sensor("late", {"type": "imu"})
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (36, limits[1]))
        try:
            with pytest.raises(ConfigError, match="open files"):
                Recording(sim, tmp_path / "bag")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert not sim.listeners and "bag" not in {thread.name for thread in threading.enumerate()}
    with pytest.raises(SimulationError, match="closed"):
        Recording(sim, tmp_path / "bag")
    assert not (tmp_path / "bag").exists() and not any((tmp_path / "taken").iterdir())


def test_a_program_that_crashes_with_no_close_leaves_a_whole_bag(file, tmp_path):
    program = """
from sensor_sim import Recording, Simulation
sim = Simulation.from_file("rig.yaml")
Recording(sim, "left")
sim.step(50)
1 / 0
"""
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ended.stderr.strip().endswith("division by zero")
    with Simulation.from_file(file) as sim:
        Recording(sim, tmp_path / "closed")
        sim.step(50)
    assert read_bag(tmp_path / "left") == read_bag(tmp_path / "closed") and metadata(tmp_path / "left")
