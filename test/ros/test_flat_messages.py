"""The messages that are packed straight from their numbers, against the `rosbags` library's serialiser."""

import numpy as np
import pytest

from sensor_sim import messages
from sensor_sim.messages import cdr, flat

STAMP_NS = 1_700_000_000_123_456_789
each_alignment = pytest.mark.parametrize("frame_id", [*("a" * length for length in range(9)), "épaule/左"])


def test_the_clock():
    assert flat.clock(STAMP_NS) == messages.serialize(
        messages.build("rosgraph_msgs/msg/Clock", clock=messages.time(STAMP_NS))
    )


@each_alignment
def test_a_header_and_numbers(frame_id):
    expected = messages.wrench_stamped(messages.header(STAMP_NS, frame_id), (1.5, -2, 3), (4, np.inf, 1e-300))
    assert flat.stamped_doubles(STAMP_NS, frame_id, [1.5, -2, 3, 4, np.inf, 1e-300]) == messages.serialize(expected)


@each_alignment
@pytest.mark.parametrize("count", [0, 1, 4])
def test_transforms(frame_id, count):
    poses = np.random.default_rng(0).normal(size=(count, 7))
    frames = [(frame_id, "child"[index:], pose) for index, pose in enumerate(poses)]
    stamped = messages.typestore().types["geometry_msgs/msg/TransformStamped"]
    transforms = [stamped(messages.header(STAMP_NS, a), b, messages.transform(pose)) for a, b, pose in frames]
    expected = messages.build("tf2_msgs/msg/TFMessage", transforms=transforms)
    assert flat.transforms(STAMP_NS, frames) == messages.serialize(expected)


@each_alignment
@pytest.mark.parametrize(
    "kind", ["TactileArray", "MarkerDisplacements", "ProbeContacts", "ProbeDepths", "SurfaceDistances"]
)
def test_grids_from_arrays_that_are_strided_or_empty(frame_id, kind):
    type_name, random = f"sensor_sim/msg/{kind}", np.random.default_rng(0)
    names = [name for name, _ in cdr.array_fields(type_name)]
    for empty in (None, *names):
        arrays = {name: () if name == empty else random.normal(size=(3, 5)).clip(0).T for name in names}
        expected = messages.build(type_name, header=messages.header(STAMP_NS, frame_id), rows=5, columns=3, **arrays)
        assert flat.stamped_grid(type_name, STAMP_NS, frame_id, (5, 3), arrays) == messages.serialize(expected)


@each_alignment
def test_rows_of_numbers(frame_id):
    forces, torque = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32), np.array([0.0, 1e-300, 0.0])
    stamps_ns = [STAMP_NS, 0, -5]
    expected = [
        messages.serialize(messages.wrench_stamped(messages.header(stamp_ns, frame_id), force.tolist(), torque))
        for stamp_ns, force in zip(stamps_ns, forces, strict=True)
    ]
    assert flat.stamped_rows(stamps_ns, frame_id, forces, torque) == expected


@each_alignment
@pytest.mark.parametrize("count", [1, 2, 5])
def test_joint_states(frame_id, count):
    names, values = tuple(frame_id + "j" * index for index in range(count)), np.arange(3.0 * count).reshape(3, -1)
    arrays = dict(zip(("position", "velocity", "effort"), values, strict=True))
    expected = messages.build("sensor_msgs/msg/JointState", header=messages.header(STAMP_NS, ""), name=names, **arrays)
    assert flat.joint_state(STAMP_NS, names, values) == messages.serialize(expected)
