import threading
from typing import NamedTuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from sensor_sim import Change, ConfigError, Context, ImageOptions, ImageSensor, SensorModel, SensorOptions, messages
from sensor_sim.messages import markers

pytestmark = pytest.mark.usefixtures("own_registry")
GLIDER = """<mujoco><option gravity="0 0 0"/>
<worldbody><body name="ball"><freejoint/><geom size="0.1"/></body></worldbody>
<keyframe><key name="go" qvel="500 0 0 0 0 0"/></keyframe></mujoco>"""
GO = {"keyframe": "go"}  # x is then the number of steps


class Position(SensorModel[SensorOptions]):
    @classmethod
    def shape(cls, options):
        return ()

    def measure(self, state, out):
        out[...] = state.position[..., 0]


def values(samples, is_truth=False, env=0):
    return [round(sample.data[env].item(), 4) for sample in samples if sample.is_truth == is_truth]


def test_each_branch_gets_its_stages_in_order(simulate):
    class Staged(Position, name="staged"):
        dtype, internal_dtype = torch.int32, torch.float64

        def disturb(self, state, value):
            value += 1

        def respond(self, state, value, branch):
            value *= 2 if branch.is_truth else 3

        def readout(self, state, value):
            super().readout(state, value)
            value *= 10

        def project(self, state, value, out, branch):
            out[...] = value.round() - 1

    sim = simulate(GLIDER, {"a": {"type": "staged", "xyz": [4, 0, 0], "bias": 0.5}})
    assert sim.step()[0].data.dtype == torch.int32
    assert sim.sensors["a"].read_truth().data.item() == 4 * 2 - 1
    assert sim.sensors["a"].read().data.item() == ((4 + 1) * 3 + 0.5) * 10 - 1


def test_a_filter_sees_its_own_branch_without_readout_errors_and_resets_per_environment(simulate):
    class Filtered(Position, name="filtered"):
        timeline_length = 2

        def disturb(self, state, value):
            value += 10

        def respond(self, state, value, branch):
            value += branch.previous() - branch.previous_input(2)

    keys = {"type": "filtered", "link": "ball", "bias": 100, "truth": True}
    sim = simulate(GLIDER, {"a": keys}, n_envs=2, world=GO)
    samples = sim.step(4, truth=True)
    # y_k = x_k + y_(k-1) - x_(k-2), starting settled: 0, 1, 3, 5, 7.
    assert values(samples, is_truth=True) == [0, 1, 3, 5, 7]
    assert values(samples) == [110, 111, 113, 115, 117]
    sim.reset(envs=[1])
    samples = sim.step(2, truth=True)
    assert (values(samples, True, env=0), values(samples, True, env=1)) == ([9, 11], [1, 2])


def test_one_pass_fills_both_branches_once_for_the_whole_group(simulate):
    calls = []

    class OnePass(Position, name="one_pass"):
        def measure_both(self, state, truth, measured):
            calls.append(tuple(truth.shape))
            truth[...], measured[...] = 1, 2

    sensors = {"a": {"type": "one_pass", "bias": 1}, "b": {"type": "one_pass", "delay": 0.002}}
    sim = simulate(GLIDER, sensors, n_envs=3)
    sim.step(2)
    assert calls == [(3, 2)] * 3
    assert [sensor.read().data.tolist() for sensor in sim.sensors.values()] == [[3] * 3, [2] * 3]
    assert sim.sensors["a"].read_truth().data.tolist() == [1] * 3


def test_shapes_are_per_sensor_and_a_named_tuple_is_returned_as_one(simulate):
    class Peak(NamedTuple):
        height: torch.Tensor
        is_high: torch.Tensor

    class PeakOptions(SensorOptions):
        cells: int

    class Peaks(SensorModel[PeakOptions], name="peaks"):
        dtype = Peak(torch.float32, torch.bool)
        internal_dtype = torch.float64

        @classmethod
        def shape(cls, options):
            return Peak((options.cells,), ())

        @classmethod
        def internal_shape(cls, options):
            return (options.cells, 4)

        def measure(self, state, out):
            out[...] = torch.arange(out[0, 0].numel()).reshape(out.shape[2:])

        def project(self, state, value, out, branch):
            out.height[...] = value.amax(-1)
            out.is_high[...] = out.height.amax(-1) > 10

    sim = simulate(GLIDER, {"few": {"type": "peaks", "cells": 2}, "many": {"type": "peaks", "cells": 3, "limit": 9}})
    few, many = sim.step()[:2]
    assert type(few.data) is Peak
    assert (few.data.height.tolist(), few.data.is_high.tolist()) == ([[3, 7]], [False])
    assert (many.data.height.tolist(), many.data.is_high.item()) == ([[3, 7, 9]], False)
    assert sim.sensors["many"].read_truth().data.is_high.item()
    ((topic, payload),) = sim.sensors["many"].encode(many)
    message = messages.deserialize(payload, topic.type)
    assert [(field.name, field.offset) for field in message.fields] == [("height", 0), ("is_high", 3)]
    assert message.data.tolist() == [3, 7, 9, 0]


def test_a_context_is_built_once_updated_once_an_instant_told_of_resets_and_closed(simulate):
    events = []

    class Shared(Context):
        def __init__(self, world):
            events.append("built")

        def update(self, time_ns):
            events.append((time_ns // 2_000_000, threading.current_thread() is threading.main_thread()))
            return time_ns / 2e6

        def reset(self, envs):
            events.append(f"reset {envs.tolist()}")

        def close(self):
            events.append("closed")

    class User(Position, name="user"):
        def build(self):
            self.context(Shared)

        def measure(self, state, out):
            out[...] = state.shared(Shared)

    class ThreadedUser(User, name="threaded_user"):
        threaded = True

    simulate(GLIDER, {"imu": {"type": "imu"}}).close()
    assert not events
    sim = simulate(GLIDER, {"a": {"type": "user"}, "b": {"type": "threaded_user", "rate": 250}}, n_envs=2)
    assert values(sim.step(2)) == [0, 0, 1, 2, 2]
    sim.reset(envs=[1])
    sim.close()
    assert events == ["built", (0, True), (1, True), (2, True), "reset [1]", "closed"]


def test_capture_renders_once_per_state_that_concerns_the_type(simulate):
    calls = []

    class Counted(Position, name="counted"):
        concerns = Change.POSE

        def measure(self, state, out):
            calls.append(state.time_ns)
            super().measure(state, out)

    sim = simulate(GLIDER, {"a": {"type": "counted", "link": "ball", "rate": 0}}, world=GO)
    sensor = sim.sensors["a"]
    assert sim.step(3) == [] and not sensor.read().valid
    assert [sensor.capture().data.item(), sensor.capture(truth=True).data.item(), sensor.read().data.item()] == [3] * 3
    sim.set_velocity("ball", linear=[0, 0, 0])
    assert (sensor.capture().data.item(), len(calls)) == (3, 1)
    sim.set_pose("ball", position=[7, 0, 0])
    assert (sensor.capture().data.item(), len(calls)) == (7, 2)


def test_an_image_sensor_only_renders(simulate):
    threads = set()

    class Ruler(ImageSensor[ImageOptions], name="ruler"):
        channels = {"depth": "32FC1"}  # noqa: RUF012

        def render(self, view, out):
            threads.add(threading.current_thread())
            out.depth[...] = view.pose[0]

    keys = {"type": "ruler", "link": "ball", "width": 4, "height": 2, "vertical_fov_deg": 90, "delay": 0.05}
    sim = simulate(GLIDER, {"eye": keys}, n_envs=2, world=GO)
    sample = sim.step(42)[-1]
    assert (sample.capture_ns, sample.data.depth.shape) == (33_333_333, (2, 2, 4))
    assert_allclose(sample.data.depth, 33_333_333 / 2e6, rtol=1e-6)
    assert threads and threading.main_thread() not in threads
    published = {
        topic.name: messages.deserialize(data, topic.type) for topic, data in sim.sensors["eye"].encode(sample)
    }
    image, info = published["eye/depth/image_raw"], published["eye/depth/camera_info"]
    assert (image.encoding, image.step, image.header) == ("32FC1", 16, info.header)
    assert info.header.frame_id == sim.sensors["eye"].frames[-1].name == "eye_optical"
    assert_allclose(info.k, [1, 0, 1.5, 0, 1, 0.5, 0, 0, 1])


def test_an_unregistered_message_type_is_refused_at_the_start(simulate):
    class Stranger(Position, name="stranger"):
        @classmethod
        def topics(cls, options):
            return {"reading": "my_robot_msgs/msg/Unheard"}

        def encode(self, output, sample):
            return b""

    with pytest.raises(ConfigError, match=r"sensors.a: .*'my_robot_msgs/msg/Unheard' needs `messages.register`"):
        simulate(GLIDER, {"a": {"type": "stranger", "link": "ball"}})


def test_a_message_type_of_the_plug_ins_own(simulate):
    messages.register("my_robot_msgs/msg/Mileage", "std_msgs/Header header\nfloat32 metres")

    class Mileage(Position, name="mileage"):
        @classmethod
        def topics(cls, options):
            return {"mileage": "my_robot_msgs/msg/Mileage"}

        def encode(self, output, sample):
            return messages.build("my_robot_msgs/msg/Mileage", header=sample.header(), metres=float(sample.data))

    keys = {"type": "mileage", "link": "ball", "bias": 1, "delay": 0.004, "truth": True, "timing": True}
    sim = simulate(GLIDER, {"a": keys}, world=GO)
    published = {}
    for sample in sim.step(5, truth=True):
        published |= {
            topic.name: messages.deserialize(data, topic.type) for topic, data in sim.sensors["a"].encode(sample)
        }
    assert (published["a/mileage"].metres, published["a/truth/mileage"].metres) == (4, 5)
    timing = published["a/timing"]
    assert (timing.sequence, timing.capture_time.nanosec, timing.available_time.nanosec) == (3, 6_000_000, 10_000_000)
    assert timing.pose.position.x == pytest.approx(3)


def test_markers_of_every_kind_follow_the_mount_and_are_never_stale(simulate):
    class Drawn(Position, name="drawn"):
        def markers(self, sample):
            return [
                *markers.points([(0, 1, 0), (np.inf, 0, 0)]),
                *markers.spheres((0, 0, 0), 0.1),
                *markers.lines((0, 0, 0), (0, 0, 1)),
                *markers.arrows((0, 0, 0), [(0, 0, 1), (0, 0, 0)]),
                *markers.box((0, 0, 0), (1, 2, 3)),
                *markers.mesh(np.eye(3), [(0, 1, 2)]),
                *markers.frustum([(1, 1, 1), (1, -1, 1), (1, -1, -1), (1, 1, -1)]),
                *markers.frame(),
            ]

    sim = simulate(GLIDER, {"a": {"type": "drawn", "link": "ball", "rpy": [0, 0, np.pi / 2], "draw_debug": True}})
    topic, payload = list(sim.sensors["a"].encode(sim.step()[0]))[-1]
    clear, *shapes = messages.deserialize(payload, topic.type).markers
    assert clear.action == clear.DELETEALL
    kinds = [
        clear.POINTS,
        clear.SPHERE_LIST,
        *[clear.LINE_LIST] * 2,
        *[clear.TRIANGLE_LIST] * 2,
        *[clear.LINE_LIST] * 4,
    ]
    assert [(shape.type, len(shape.points)) for shape in shapes] == list(
        zip(kinds, [1, 1, 2, 10, 36, 3, 16, 2, 2, 2], strict=True)
    )
    assert_allclose(sim.sensors["a"].markers()[0].vertices, [(-1, 0, 0)], atol=1e-12)
    sim.set_pose("ball", position=[0, 0, 5])
    assert_allclose(sim.sensors["a"].markers()[0].vertices, [(-1, 0, 5)], atol=1e-12)
