"""A sample on its way into a message."""

import dataclasses
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from sensor_sim import messages
from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import Array


@dataclasses.dataclass(slots=True)
class Outgoing:
    """One sensor's sample in one environment, as `SensorModel.encode` and `SensorModel.markers` see it."""

    data: Any
    """A NumPy array, or arrays read by attribute, with no environment axis. They must not be written to."""
    options: Any
    """The sensor's options as they were at capture."""
    sensor_index: int
    """The sensor's place in its model's `options`."""
    stamp_ns: int
    """The time for its header, by the sensor's own clock."""
    span_ns: int
    """How long the capture lasted."""
    frame_id: str
    """The mount's TF frame."""
    pose: Pose
    """The mount's pose in the world at capture."""
    is_truth: bool
    """Whether this is the truth, and not the measured value."""
    extras: Mapping[str, Array]
    """Its share of what the capture's hooks left in `State.extras`."""

    def header(self, frame_suffix: str = "") -> messages.Message:
        """A std_msgs/Header in the mount's frame, or in the one of the model's `frames` that has this suffix."""
        return messages.header(self.stamp_ns, self.options.frame_name(self.frame_id, frame_suffix))


@dataclasses.dataclass(slots=True)
class OutgoingStack:
    """Several samples of one sensor in one environment, as `SensorModel.encode_stack` sees them."""

    data: Any
    """As in an `Outgoing`, with a first axis of samples."""
    options: Any
    """The sensor's options as they were at these captures."""
    sensor_index: int
    """The sensor's place in its model's `options`."""
    stamps_ns: Sequence[int]
    """The time for each one's header."""
    frame_id: str
    """The mount's TF frame."""
    is_truth: bool
    """Whether these are the truth, and not the measured values."""


def stack_of_one(sample: Outgoing) -> OutgoingStack:
    if isinstance(sample.data, np.ndarray):
        data: Any = sample.data[None]
    else:
        data = SimpleNamespace(**{name: array[None] for name, array in vars(sample.data).items()})
    return OutgoingStack(data, sample.options, sample.sensor_index, [sample.stamp_ns], sample.frame_id, sample.is_truth)


def generic_array(sample: Outgoing) -> messages.Message:
    arrays = {"data": sample.data} if isinstance(sample.data, np.ndarray) else vars(sample.data)
    offsets = np.cumsum([0, *(array.size for array in arrays.values())]).tolist()
    fields = [
        messages.build("sensor_sim/msg/ArrayField", name=name, offset=offset, shape=array.shape)
        for (name, array), offset in zip(arrays.items(), offsets, strict=False)
    ]
    data = np.concatenate([array.reshape(-1) for array in arrays.values()], dtype=np.float64)
    return messages.build("sensor_sim/msg/Array", header=sample.header(), fields=fields, data=data)
