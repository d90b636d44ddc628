"""However steps are grouped into calls, a run is the same bit for bit: samples, readings, snapshots and messages."""

import contextlib
import gc
import signal
import weakref
from pathlib import Path

import mujoco
import numpy as np
import pytest
from core_models import ARM, CUBE, FLOOR, fields, mjcf
from rosbags.rosbag2 import Reader

from sensor_sim import Recording, SensorModel, SensorOptions, Simulation, SimulationError
from sensor_sim.model import c_structures
from sensor_sim.recording.recorder import record
from sensor_sim.sensors.imu import Imu
from sensor_sim.stream import Stream

CONFIG = Path(__file__).parents[2] / "config"
LINKS = ["base_link", "camera_link", "left_wheel_link"]
ERRORS = {"noise": 0.02, "random_walk": 0.1, "bias_sigma": 0.1, "bias_instability": 0.1, "bias_correlation_time": 0.5}
FAULTS = [
    {"type": "outage"},
    {"type": "freeze"},
    {"type": "stall"},
    {"type": "duplicate", "probability": 0.5},
    {"type": "reorder", "probability": 0.5},
    {"type": "spike", "size": 2.0, "probability": 0.5},
    {"type": "set", "ramp": 0.02, "values": {"gyroscope.random_walk": 1.0, "delay": 0.02}},
]


@pytest.fixture
def stack_sizes(own_registry):
    """Defines plug-ins that stack and that know nothing of it. Notes how many captures each call had, by type."""
    sizes = {"everything": [], "present": [], "derived": []}

    class Everything(SensorModel[SensorOptions], name="everything"):
        stacks_captures = needs_wrenches = uses_numpy = True
        dtype = np.float64

        @classmethod
        def shape(cls, options):
            return (14,)

        @classmethod
        def lookback(cls, options, period):
            return 0.005

        def measure(self, state, out):
            sizes["everything"].append(len(out) // self.n_envs)
            contacts = state.contacts
            is_used = np.arange(contacts.distance.shape[1]) < contacts.count[:, None]
            seen = (
                *(state.bodies, state.bodies_at([-5_000_000, -1]), state.mounts_at(-3_000_000), *state.joints),
                *(state.specific_force.numpy(), state.rotation.numpy(), state.contact_age, state.times_ns),
                *(state.wrenches, state.efforts, np.where(is_used, contacts.distance, 0), contacts.count),
                state.random.uniform_array("seen"),
            )
            for column, values in enumerate(seen):
                out[..., column] = np.cumsum(values.reshape(len(out), -1), axis=1)[:, -1:]

    class Present(SensorModel[SensorOptions], name="present"):
        """It reads the world's present, and its messages what it has kept outside its memory."""

        needs_forces = uses_numpy = True

        @classmethod
        def shape(cls, options):
            return ()

        def measure(self, state, out):
            sizes["present"].append(len(out) // self.n_envs)
            out[...] = (self.world.time_ns - state.time_ns + self.world.qpos[:, 0] + state.contacts.count)[:, None]

        def encode(self, output, sample):
            return f"{self.world.time_ns}".encode()

    class Derived(Imu, name="derived"):
        def readout(self, state, value):
            sizes["derived"].append(len(value.orientation) // self.n_envs)
            super().readout(state, value)
            value.angular_velocity[...] += state.index or 0

        def encode(self, output, sample):
            return super().encode(output, sample) + b"own"

    return sizes


def random_parameters(random, folder):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    def sensor(kind, rates=(None, None, 200, 333.3, 37), **keys):
        timing = {"rate": pick(*rates), "delay": pick(0, 0, 0.003, 0.15), "jitter": pick(0, 0, 0.01)}
        timing |= {"drop_probability": pick(0, 0, 0.3), "capture_offset": pick(0, 0, 0.0007)}
        timing |= {"truth": pick(False, True), "history": pick(0, 3), "clock_drift": pick(0, 1e-3)}
        timing = {key: value for key, value in timing.items() if value}
        return {"type": kind, "link": pick(*LINKS), "timing": pick(False, False, True), **timing, **keys}

    gyroscope = ERRORS | {"bandwidth": 40.0, "cross_axis": 0.01, "scale_error": 0.02}
    sensors = {
        "imu": sensor("imu", gyroscope=gyroscope, orientation_noise=0.01, publish_bias=True),
        "exact": sensor("imu", averaging=pick(False, True)),
        "force": sensor("contact_force", link="left_wheel_link", dead_band=0.01, **ERRORS),
        "touch": sensor("contact", link="left_wheel_link"),
        "wrist": sensor("force_torque", link="camera_link", torque=ERRORS),
        "joints": sensor("joint_torque", rates=(100,), effort=ERRORS),
        "everything": sensor("everything", noise=0.1),
        "present": sensor("present", rates=(7, 23)),
        "derived": sensor("derived", rates=(9,), gyroscope=ERRORS),
        "odom": {"rate": 5},
    }
    sensors["twin"] = sensors["imu"] | {"link": pick(*LINKS), "delay": pick(0, 0.004)}
    faults = {}
    for number in range(2):
        start = round(random.uniform(0.4 * number, 0.4 * number + 0.3), 3)
        faults[f"fault{number}"] = pick(*FAULTS) | {"sensor": "imu", "start": start, "end": start + 0.05}
    (folder / "path.csv").write_text("time,x,y\n0,2,0\n0.5,2.5,0.2\n1,2,0\n")
    return {
        "seed": int(random.integers(1000)),
        "start_time": pick(0, 100.0),
        "world": {"file": CONFIG / "models/ground.xml", "script": CONFIG / "rover_motion.csv", "substeps": pick(1, 2)},
        "robots": {"rover": {"file": CONFIG / "models/rover.urdf.xacro", "gazebo_sensors": False}},
        "objects": {
            "carried": {"shape": "sphere", "radius": 0.1, "xyz": [0, 0, 1], "path": {"file": folder / "path.csv"}},
            "crate": {"shape": "box", "size": [0.2] * 3, "xyz": [0, 2, 0.15]},
        },
        "sensors": sensors,
        "faults": faults,
    }


def calls(saved):
    return [
        lambda sim: sim.drive(0.5, 1.0),
        lambda sim: sim.command(effort={"camera_tilt": 0.01}, envs=[0]),
        lambda sim: sim.command(position={"camera_tilt": 0.2}),
        lambda sim: sim.follow(["camera_tilt"], [0.03, 0.07], [[0.1], [-0.1]], [[1.0], [0.0]]),
        lambda sim: sim.set_pose("base_link", [0.1, 0, 0.12], envs=[-1 % sim.n_envs]),
        lambda sim: sim.set_velocity("crate", [1, 0, 1]),
        lambda sim: sim.reset(envs=[0]),
        lambda sim: sim.sensors["imu"].configure(delay=0.001, gyroscope={"noise": 0.5}),
        lambda sim: sim.sensors["exact"].configure(envs=[0], accelerometer={"bias": 0.5}),
        lambda sim: (sim.set_velocity("base_link", [0.1, 0, 0], envs=[0]), sim.sensors["wrist"].capture()),
        lambda sim: sim.restore(saved),
    ]


def described(samples):
    return [
        (
            *(each.sensor, each.index, each.capture_ns, each.stamp_ns, each.available_ns, each.is_truth),
            *(tensor.numpy().tobytes() for tensor in (each.valid, each.pose, *fields(each.data).values())),
        )
        for each in samples
    ]


def assert_same_state(one, other):
    first, second = one.snapshot(), other.snapshot()
    assert first.tree == second.tree
    assert [each.tobytes() for each in first.arrays] == [each.tobytes() for each in second.arrays]
    assert one.read_all().data.numpy().tobytes() == other.read_all().data.numpy().tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_n_steps_equal_n_single_steps(seed, stack_sizes, tmp_path):
    random = np.random.default_rng(seed)
    parameters, n_envs = random_parameters(random, tmp_path), 1 + 2 * (seed % 2)
    with Simulation.from_parameters(parameters, n_envs) as whole, Simulation.from_parameters(parameters, n_envs) as one:
        saved = whole.snapshot()
        for turn in range(8):
            count = int(random.integers(2, 100))
            singly = [sample for _ in range(count) for sample in one.step(truth=True)]
            assert described(whole.step(count, truth=True)) == described(singly)
            assert_same_state(whole, one)
            if turn == 3:
                saved = whole.snapshot()
            for call in random.choice(calls(saved), 2):
                call(whole), call(one)
    assert max(stack_sizes["everything"]) > 1
    assert set(stack_sizes["present"]) == set(stack_sizes["derived"]) == {1}


def test_n_steps_equal_n_single_steps_with_draws_sweeps_and_spawns(stack_sizes, tmp_path):
    random = np.random.default_rng(50)
    parameters = random_parameters(random, tmp_path)
    parameters["sensors"]["scan"] = {"type": "lidar", "link": "base_link", "rate": 11, "columns": 8, "rings": 2}
    parameters["sensors"]["imu"]["rate"] = 29  # Its environments differ, so each of its captures ends a stretch.
    parameters["sensors"]["everything"]["rate"] = 400
    parameters["randomize"] = {
        "objects.crate.mass": {"low": 1, "high": 5},
        "sensors.imu.gyroscope.noise": {"low": 0.01, "high": 0.1},
    }
    rover = {"file": CONFIG / "models/rover.urdf.xacro", "gazebo_sensors": False, "xyz": [-2, 0, 0.2]}
    changes = [
        lambda sim: sim.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [0, 0, 0.5]}),
        lambda sim: sim.spawn_robot("other", rover, {"late": {"type": "imu", "link": "other/base_link", "rate": 70}}),
        lambda sim: sim.reset(envs=[1]),
        lambda sim: sim.delete("ball"),
        lambda sim: sim.reset(),
        lambda sim: None,
    ]
    with Simulation.from_parameters(parameters, 2) as whole, Simulation.from_parameters(parameters, 2) as one:
        for change in changes:
            count = int(random.integers(30, 90))
            singly = [sample for _ in range(count) for sample in one.step(truth=True)]
            assert described(whole.step(count, truth=True)) == described(singly)
            assert_same_state(whole, one)
            change(whole), change(one)
    assert max(stack_sizes["everything"]) > 1


def plain(messages):
    return [(time_ns, topic.name, data) for time_ns, topic, data in messages]


@pytest.mark.parametrize("seed", range(4))
def test_the_messages_are_the_same_step_by_step_as_the_node_and_record_take_them(seed, stack_sizes, tmp_path):
    parameters = random_parameters(np.random.default_rng(100 + seed), tmp_path)
    with Simulation.from_parameters(parameters, 1 + seed % 2) as sim:
        stream, by_most = Stream(sim, 0.801, env=seed % 2), {}
        for most in (1, 1000):
            by_most[most] = plain(stream.changes())
            while not stream.is_over:
                messages = stream.step(most)
                # The node is never more than a step ahead of a message that it has yet to send.
                assert all(sim.time_ns - time_ns <= sim.step_ns for time_ns, _, _ in messages)
                by_most[most] += plain(messages)
            stream.rewind()
        stretches = list(stream.run())
        assert len(stretches) < 200
        assert [message for each in stretches for message in plain(each)] == by_most[1] == by_most[1000]
    assert all(data.endswith(b"own") for _, name, data in by_most[1] if name == "/derived/data")
    assert {"/tf", "/joint_states", "/imu/bias", "/derived/data", "/present/data"} <= {each[1] for each in by_most[1]}


def read_bag(path):
    with Reader(path) as reader:
        return sorted((time_ns, connection.topic, bytes(data)) for connection, time_ns, data in reader.messages())


SMALL = {"imu": {"type": "imu", "link": "hand", "delay": 0.005}, "crate": {"type": "contact_force", "link": "crate"}}


def test_a_recording_is_the_same_however_the_program_steps(simulate, tmp_path):
    for count in (1, 150):
        sim = simulate(ARM, SMALL)
        sim.command(position={"joint2": 0.5})
        with Recording(sim, tmp_path / f"bag{count}"):
            for _ in range(150 // count):
                sim.step(count)
    one, whole = (
        [each for each in read_bag(tmp_path / name) if "config" not in each[1]] for name in ("bag1", "bag150")
    )
    assert whole == one and len(one) > 600


def test_more_contacts_than_there_was_room_for_may_come_within_a_stretch(simulate):
    cubes = "".join(
        CUBE.replace("cube", f"c{i}").replace("0 0 0.05", f"{i * 0.2} 0 {0.05 + i / 400}") for i in range(24)
    )
    sensors = {"last": {"type": "contact_force", "link": "c23"}, "first": {"type": "contact_force", "link": "c0"}}
    whole, one = simulate(mjcf(FLOOR + cubes), sensors, 2), simulate(mjcf(FLOOR + cubes), sensors, 2)
    assert described(whole.step(300)) == described([sample for _ in range(300) for sample in one.step()])
    assert whole.world.forces_at(whole.time_ns).contacts.count.tolist() == [96, 96]
    assert whole.sensors["last"].read().data[:, 2].tolist() == pytest.approx([9.81, 9.81], rel=1e-3)


@pytest.mark.parametrize("cause", ["more contacts", "a trajectory's end", "effort mode"])
def test_joint_states_have_each_steps_efforts_when_a_stretch_ends_early(simulate, cause):
    cubes = "".join(CUBE.replace("cube", f"c{i}").replace("0 0 0.05", f"{2 + i} 0 0.06") for i in range(5))
    model = ARM.replace("</worldbody>", cubes * (cause == "more contacts") + "</worldbody>")
    sim = simulate(model, SMALL)
    stream = Stream(sim, 0.2)

    def command():
        sim.follow(["joint2"], [0.05 if cause == "a trajectory's end" else 1.0], [[0.5]])
        if cause == "effort mode":
            sim.command(effort={"joint1": 1.0})

    command()  # Stretches come first, since a rewind keeps the room for contacts.
    recorded, expected = [message for each in stream.run() for message in plain(each)], []
    stream.rewind()
    command()
    while not stream.is_over:
        expected += plain(stream.step())
    assert recorded == expected


UNSTABLE = mjcf(
    '<body name="slider"><joint name="spring" type="slide" stiffness="3e6"/><geom size=".1" mass="1"/></body>'
)
SLIDING = {
    "imu": {"type": "imu", "link": "slider", "delay": 0.003},
    "wrist": {"type": "force_torque", "link": "slider"},
}


def test_an_environment_that_fails_within_a_stretch_keeps_the_samples_from_before(simulate):
    def run(count):
        sim, samples = simulate(UNSTABLE.replace("<option", '<option gravity="0 0 0"'), SLIDING, 2), []
        sim.set_joint_state({"spring": 1e-3}, envs=[1])
        with pytest.raises(SimulationError, match="diverged") as raised:
            while sim.time_ns < 10**9:
                samples += sim.step(count)
        sim.reset([1])
        return str(raised.value), described(samples + sim.step(3)), sim.time_ns

    assert run(50) == run(1) and 8 < run(1)[2] // 2_000_000 < 50


@pytest.mark.parametrize("cause", ["diverged", "Fragile.measure raised"])
def test_a_run_that_fails_within_a_stretch_records_all_that_came_before(simulate, own_registry, tmp_path, cause):
    class Fragile(SensorModel[SensorOptions], name="fragile"):
        @classmethod
        def shape(cls, options):
            return ()

        def measure(self, state, out):
            out[...] = 1 / (1 - state.index)

    model = UNSTABLE if cause == "diverged" else UNSTABLE.replace("3e6", "3")
    sim, expected = simulate(model, SLIDING | {"fragile": {"type": "fragile", "rate": 10}}), []
    stream = Stream(sim, 1.0)
    with pytest.raises(SimulationError, match=cause):
        while not stream.is_over:
            expected += plain(stream.step())
    stream.rewind()
    with pytest.raises(SimulationError, match=cause):
        record(stream, tmp_path / "bag")
    assert read_bag(tmp_path / "bag") == sorted(expected) and len(expected) > 30


def test_ctrl_c_within_the_compiled_call_waits_for_the_stretch_and_loses_nothing(simulate):
    sim, usual = simulate(ARM, SMALL), signal.signal(signal.SIGINT, signal.default_int_handler)
    samples = sim.step(2)
    timer = signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            sim.step(10**7)
    finally:
        signal.signal(signal.SIGVTALRM, timer), signal.signal(signal.SIGINT, usual)
    samples += sim.step(5)
    assert described(samples) == described(simulate(ARM, SMALL).step(sim.time_ns // sim.step_ns))


def test_a_warning_of_mujoco_within_a_stretch_reaches_the_handler_that_the_program_has_set(simulate):
    sim, heard, usual = simulate(UNSTABLE), [], mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(heard.append)
    try:
        with contextlib.suppress(SimulationError):
            sim.step(100)
    finally:
        mujoco.set_mju_user_warning(usual)
    assert any("unstable" in text for text in heard)


def test_a_debug_view_is_shown_the_markers_of_its_own_instant_from_within_a_stack(simulate, own_registry):
    class Watcher(SensorModel[SensorOptions], name="watcher"):
        dtype = np.float64

        @classmethod
        def shape(cls, options):
            return ()

        def build(self):
            self.shows_markers = True

        def measure(self, state, out):
            out[...] = hash(repr(state.markers)) % 2**50

    sensors = {"imu": {"type": "imu", "link": "hand", "draw_debug": True}, "watcher": {"type": "watcher", "rate": 37}}
    whole, one = simulate(ARM, sensors), simulate(ARM, sensors)
    for sim in (whole, one):
        sim.command(position={"joint2": 0.5})
    samples = whole.step(100)
    assert described(samples) == described([sample for _ in range(100) for sample in one.step()])
    assert len({each.data.item() for each in samples if each.sensor == "watcher"}) == 8


def test_a_replaced_worlds_physics_is_freed_with_no_collection(simulate):
    sim = simulate(ARM, SMALL | {"wrist": {"type": "force_torque", "link": "hand"}})
    sim.step(3)
    physics = weakref.ref(sim.world.physics)
    gc.disable()
    try:
        sim.spawn("ball", {"shape": "sphere", "radius": 0.1, "xyz": [2, 0, 1]})
        assert physics() is None
    finally:
        gc.enable()


def test_kernels_find_the_fields_of_mujocos_structures_where_its_bindings_do():
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 200)
    seen = c_structures.structure("mjData").from_address(c_structures.address_of(data))
    assert (seen.ncon, seen.nl, seen.time) == (data.ncon, data.nl, data.time) and data.ncon > 1
    for name in ("qpos", "cfrc_int", "efc_type", "efc_force"):
        assert getattr(seen, name) == getattr(data, name).ctypes.data
    last = (c_structures.structure("mjContact") * data.ncon).from_address(seen.contact)[-1]
    assert (list(last.pos), last.efc_address) == (data.contact.pos[-1].tolist(), data.contact.efc_address[-1])
