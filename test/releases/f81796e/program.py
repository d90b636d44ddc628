"""A user's program, with each Python name that this release's manual shows. It runs beside `rig.yaml`."""

import tempfile
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from sensor_sim import (
    Branch,
    Change,
    ConfigError,
    Context,
    ErrorOptions,
    ImageOptions,
    ImageSensor,
    Outgoing,
    Reading,
    Record,
    Sample,
    Sensor,
    SensorModel,
    SensorOptions,
    Simulation,
    SimulationError,
    Snapshot,
    State,
    Streams,
    View,
    messages,
)
from sensor_sim.kernel import kernel
from sensor_sim.messages import markers
from sensor_sim.options import NonNegative, Positive
from sensor_sim.spatial import norm, vector_at

HERE = Path(__file__).parent
calls = set()
messages.register("released_msgs/msg/Height", "std_msgs/Header header\nfloat64 height")


@kernel(cache=False)
def distances_from_origin(mounts, out):
    for env in range(mounts.shape[0]):
        for sensor in range(mounts.shape[1]):
            out[env, sensor] = norm(vector_at(mounts[env, sensor], 0))


class Clock(Context):
    def __init__(self, world):
        super().__init__(world)
        assert world.model.nbody > 1

    def update(self, time_ns):
        return time_ns

    def reset(self, envs):
        calls.add("context reset")

    def close(self):
        calls.add("context close")


class AltimeterOptions(SensorOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset({"gain"})
    gain: Positive = 1.0
    gusts: NonNegative = 0.0


class Altimeter(SensorModel[AltimeterOptions], name="released_altimeter"):
    dtype = torch.float64
    internal_dtype = torch.float32
    default_rate = 100.0
    timeline_length = 2
    concerns = Change.POSE | Change.VELOCITY

    @classmethod
    def shape(cls, options):
        return (1,)

    @classmethod
    def internal_shape(cls, options):
        return ()

    def build(self):
        self.context(Clock)
        self.count = self.memory("count", (), 0.0)
        self.reconfigure()

    def reconfigure(self):
        self.gain = torch.tensor([options.gain for options in self.options])

    def reset(self, envs, random: Streams):
        assert random.uniform("offset").shape == self.count.shape

    def invalidate(self, envs, change: Change):
        calls.add("invalidate")

    def skips(self, stage):
        return stage == "disturb" and not any(options.gusts for options in self.options)

    def measure(self, state: State, out):
        assert state.shared(Clock) == state.time_ns and state.dt > 0
        self.count += 1
        out[...] = state.position[..., 2]

    def disturb(self, state, value):
        value += self.options[0].gusts * state.random.normal("gusts", ())

    def respond(self, state, value, branch: Branch):
        assert branch.previous(2).shape == branch.previous_input(1).shape == value.shape
        calls.add(f"respond {branch.is_truth}")

    def readout(self, state, value):
        super().readout(state, value)

    def project(self, state, value, out, branch):
        out[..., 0] = self.gain * value

    @classmethod
    def topics(cls, options):
        return {"height": "released_msgs/msg/Height"}

    def encode(self, output, sample: Outgoing):
        assert sample.options.gain and sample.is_truth in (True, False)
        return messages.build("released_msgs/msg/Height", header=sample.header(), height=float(sample.data[0]))

    def markers(self, sample):
        origin, corners = (0, 0, 0), np.array([(1, 1, 1), (1, -1, 1), (1, -1, -1), (1, 1, -1)])
        shapes = markers.points(origin, 0.01, markers.RED) + markers.spheres(origin, 0.02, markers.BLUE)
        shapes += markers.lines(origin, (1, 0, 0)) + markers.arrows(origin, (0, 0, 1)) + markers.frustum(corners)
        return shapes + markers.frame()


class Motion(NamedTuple):
    speed: tuple
    load: tuple


class Everything(SensorModel[SensorOptions], name="released_everything"):
    needs_forces = needs_wrenches = threaded = True

    @classmethod
    def shape(cls, options):
        return Motion((), (3,))

    @classmethod
    def lookback(cls, options, period):
        return 0.004

    @classmethod
    def span(cls, options, period):
        return 0.002

    def measure_both(self, state, truth, measured):
        envs, bodies = len(state.position), self.world.model.nbody
        assert state.orientation.shape[-1] == 4 and state.rotation.shape[-2:] == (3, 3)
        assert state.angular_velocity.shape == state.specific_force.shape == state.linear_velocity.shape
        assert state.bodies.shape == (envs, bodies, 13) and state.bodies_at([-4_000_000, 0]).shape[1] == 2
        assert state.joints[0].shape == (envs, self.world.model.nq) and state.index >= 0
        assert state.contacts.force.shape[0] == len(state.contacts.count) == len(state.efforts) == envs
        assert self.world.model.jnt_bodyid[self.world.names.joint("shoulder")] == self.world.names.body("arm")
        for out in (truth, measured):
            out.speed[...] = state.linear_velocity.norm(dim=-1)
            out.load[...] = torch.tensor(state.wrenches[:, None, self.world.names.body("arm"), :3])


class ReachOptions(SensorOptions):
    distance: ErrorOptions = ErrorOptions()


class Reach(SensorModel[ReachOptions], name="released_reach"):
    uses_numpy = skippable = True
    checks_every_capture = False
    error_sections: ClassVar = {"distance": "distance"}

    @classmethod
    def shape(cls, options):
        return {"distance": ()}

    def measure(self, state, out):
        distances_from_origin(state.mounts, out.distance)


class Glare(ImageSensor[ImageOptions], name="released_glare"):
    channels: ClassVar = {"glare": "mono8"}

    def render(self, view: View, out):
        out.glare[...] = int(100 * view.pose[2])


def refuses(call, error=ConfigError):
    try:
        call()
    except error:
        return True
    return False


def use_own_sensors():
    with Simulation.from_parameters({"world": {"file": str(HERE / "scene.xml")}}, n_envs=2) as sim:
        height = sim.add_sensor("height", AltimeterOptions(xyz=(0, 0, 2), gusts=1e-6, draw_debug=True))
        motion = sim.add_sensor("motion", {"type": "released_everything", "link": "arm", "rate": 100})
        reach = sim.add_sensor("reach", {"type": "released_reach", "xyz": [3, 4, 0], "distance": {"bias": 1.0}})
        glare = sim.add_sensor("glare", {"type": "released_glare", "xyz": [0, 0, 1.5], "width": 4, "height": 2})
        height.configure(gain=2.0)
        samples = sim.step(20)
        assert isinstance(height, Sensor) and abs(height.read().data[1, 0] - 4) < 1e-3
        assert isinstance(motion.read().data, Motion) and motion.read().data.load[0, 2] < 0
        assert isinstance(reach.read().data, Record) and reach.read().data.distance.tolist() == [6, 6]
        assert glare.capture().data.glare[0, 1, 3] == 150
        ((_, payload),) = height.encode(next(each for each in samples if each.sensor == "height"), ["height"])
        assert abs(messages.deserialize(payload, "released_msgs/msg/Height").height - 4) < 1e-3
        assert height.markers()
        sim.set_pose("ball", position=[0, 0, 1])
        sim.reset()
    assert calls == {"context reset", "context close", "invalidate", "respond True", "respond False"}


def use_the_simulation():
    overrides = {"sensors.imu.drop_probability": 0.0}
    sim = Simulation.from_file([HERE / "rig.yaml"], n_envs=2, overrides=overrides)
    steps = []
    remove = sim.before_step(lambda simulation: steps.append(simulation.time_ns))
    sim.command(position={"shoulder": [0.1, 0.2]}, velocity=None, effort=None, envs=None)
    sim.drive(linear=0.2, angular=0.0, robot="cart", envs=[0, 1])
    samples = sim.step(40, truth=True)
    remove()
    assert steps == [10**10 + step * sim.step_ns for step in range(40)]

    sample = next(each for each in samples if each.sensor == "imu" and not each.is_truth)
    assert isinstance(sample, Sample) and sample.capture_ns == sample.stamp_ns == 10**10 < sample.available_ns
    assert sample.valid.all() and sample.pose.shape == (2, 7) and sample.data.linear_acceleration.shape == (2, 3)

    imu = sim.sensors["imu"]
    reading = imu.read(envs=[1])
    assert isinstance(reading, Reading) and reading.valid.all() and reading.pose.shape == (1, 7)
    assert reading.age_ns == sim.time_ns - reading.capture_ns and reading.available_ns > reading.stamp_ns
    assert imu.read_truth().data.angular_velocity.shape == imu.capture(truth=True).data.angular_velocity.shape
    assert imu.read_history().data.orientation.shape == (2, 3, 4) and imu.options.rate == 100
    counts = imu.counts()
    assert (counts.scheduled == counts.delivered + counts.pending + counts.dropped + counts.discarded).all()
    assert not counts.skipped.any()
    imu.configure(delay=0.005, gyroscope={"bias": 0.01})
    assert refuses(lambda: imu.configure(rate=1))

    eye = sim.sensors["eye"]
    assert abs(eye.capture(truth=True).data.depth[0, 6, 8] - 1.5) < 1e-4
    assert "arm" in eye.model.label_names("eye")
    packed = sim.read_all()
    columns, shape = packed.layout["imu.angular_velocity"]
    assert packed.data[:, columns].reshape(2, *shape).shape == (2, 3, 3)
    assert "odom.position" in sim.read_all(robot="cart").layout
    assert "weight" in sim.read_all(robot="ball").layout

    sim.follow(["shoulder"], times=[0.1], positions=[[0.3]], velocities=[[0.0]], envs=[0])
    sim.set_pose("ball", position=[1.0, 1.0, 0.8], orientation=[0, 0, 0, 1], envs=[1])
    sim.set_velocity("ball", linear=[0.0, 0.5, 0.0], angular=[0.0, 0.0, 0.0], envs=[1])
    sim.set_joint_state(position={"shoulder": 0.25}, velocity={"shoulder": 0.0})
    assert sim.link_state("ball")[1, 2] == 0.8 and sim.joint_state("shoulder")[0, 0] == 0.25
    assert sim.world.model.body(sim.world.names.body("ball")).mass == 0.2

    with tempfile.TemporaryDirectory() as folder:
        sim.snapshot().save(Path(folder, "before.npz"))
        sim.step(30)
        first = sim.sensors["wrist"].read().data.force
        sim.restore(Snapshot.load(Path(folder, "before.npz")))
    sim.step(30)
    assert sim.sensors["wrist"].read().data.force.equal(first)
    sim.reset(envs=[0])
    assert imu.read().valid.tolist() == [False, True]
    sim.reset(rewind=True)
    assert sim.time_ns == 10**10
    sim.close()
    assert refuses(sim.step, SimulationError)


use_own_sensors()
use_the_simulation()
