"""A sensor's outputs, and its samples as their messages."""

import itertools
from collections.abc import Container, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError, SimulationError, unknown_name
from sensor_sim.compute.spatial import POSE_SIZE
from sensor_sim.messages import markers
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.frames import SensorFrames
from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.plugin.layout import on_host
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.outgoing import Outgoing, OutgoingStack
from sensor_sim.plugin.registry import overrides
from sensor_sim.world import World

_TRUTH = "truth/"
_MARKER_RATE = 30  # Hz at most: rviz2 draws no faster, and markers are slow to encode


class Output(NamedTuple):
    """The topic that a sensor asks for, for one kind of its messages."""

    name: str
    """Relative to the node's namespace, unless `topics` gave an absolute one."""
    type: str
    """The message type, such as `sensor_msgs/msg/Imu`."""
    latched: bool = False
    """Whether its message is published once, and kept for subscribers that come later."""

    @property
    def absolute_name(self) -> str:
        """Its name in a bag, or under a node with no namespace."""
        return "/" + self.name.replace("~", "sensor_sim").lstrip("/")


class Encoder:
    def __init__(self, name: str, group: Group, world: World) -> None:
        model, self._model_in = group.model, group.model_in
        self._model, self._world, self._column = model, world, model.names.index(name)
        options = model.options[self._column]
        self.frames = SensorFrames(name, model, world)
        self._named_options, self._dropped_prefix, self._named = options, "", self.frames.named(options)
        self._own_outputs = model.topics(options)
        latched = {output: message.__msgtype__ for output, message in model.latched(self._column).items()}
        types = self._own_outputs | latched
        if options.truth:
            types |= {_TRUTH + output: message_type for output, message_type in self._own_outputs.items()}
        if options.timing:
            types["timing"] = "sensor_sim/msg/Timing"
        if options.draw_debug:
            types["markers"] = "visualization_msgs/msg/MarkerArray"
        if unknown := options.topics.keys() - types.keys():
            raise ConfigError(f"sensors.{name}.topics: {unknown_name('output', min(unknown), types)}")
        self.outputs: dict[str, Output] = {}
        namespace = world.names.namespaces[world.names.body(options.link)]
        for output, message_type in types.items():
            if not messages.is_known(message_type):
                raise ConfigError(f"sensors.{name}: the message type {message_type!r} needs `messages.register`")
            topic = options.topics.get(output, f"{name}/{output}")
            if namespace and topic[0] not in "/~":
                topic = f"{namespace}/{topic}"
            self.outputs[output] = Output(topic, message_type, output in latched)
        hooks = [overrides(type(model), SensorModel, hook) for hook in ("encode_stack", "encode")]
        self._encodes_stacks = hooks == [True, False] and not (group.layout.gpu or group.layout.lengths)
        self._marker_stride = max(1, int(np.ceil(1 / (_MARKER_RATE * model.period) - 1e-9))) if options.rate != 0 else 1

    def _name_frames(self, options: Any, dropped_prefix: str) -> None:
        if options is not self._named_options or dropped_prefix != self._dropped_prefix:
            self._named_options, self._dropped_prefix = options, dropped_prefix
            self._named = self.frames.named(options).without_prefix(dropped_prefix)

    def outgoing(self, sample: Sample, env: int, dropped_prefix: str = "") -> Outgoing:
        capture, column = sample.capture, self._column
        self._name_frames(capture.options_in(env)[column], dropped_prefix)
        return Outgoing(
            _own_arrays(sample, env),
            self._named.options,
            column,
            sample.stamp_ns,
            capture.span_ns,
            self._named.frame_id,
            capture.mounts[env, column, :POSE_SIZE],
            sample.is_truth,
            capture.extras and {name: array[env, column] for name, array in capture.extras.items()},
        )

    def _outgoing_stack(self, samples: list[Sample], env: int, dropped_prefix: str) -> OutgoingStack:
        """They were taken together."""
        first, column = samples[0], self._column
        stack = _stack_of(first)
        self._name_frames(stack.options_in(env)[column], dropped_prefix)
        rows = [sample.capture.first_row + env for sample in samples]
        chosen = slice(rows[0], rows[0] + 1) if len(rows) == 1 else np.array(rows)
        arrays = {name: array[chosen, column] for name, array in stack.fields(first.is_truth).items()}
        data = SimpleNamespace(**arrays) if stack.layout.container else arrays["data"]
        stamps_ns = [sample.stamp_ns for sample in samples]
        return OutgoingStack(data, self._named.options, column, stamps_ns, self._named.frame_id, first.is_truth)

    def encode(
        self, sample: Sample, env: int, chosen: Container[str], dropped_prefix: str = ""
    ) -> Iterator[tuple[Output, bytes]]:
        """One environment's messages, for the chosen outputs and with a prefix left off their frames. None if lost."""
        if sample.lost is None or not sample.lost[env]:
            (encoded,) = self.encode_all([sample], env, chosen, dropped_prefix)
            yield from ((self.outputs[output], payload) for output, payload in encoded)

    def encode_all(
        self, samples: Sequence[Sample], env: int, chosen: Container[str], dropped_prefix: str
    ) -> list[Sequence[tuple[str, bytes]]]:
        """For each sample, its outputs' names and messages. None of them is lost, and either all are truths or none."""
        model, prefix = self._model_in(env), _TRUTH * samples[0].is_truth
        outputs = [own for own in self._own_outputs if prefix + own in chosen]
        encoded: list[Any] = []
        if self._encodes_stacks and outputs:
            for _, together in itertools.groupby(samples, _stack_of):
                stack = self._outgoing_stack(list(together), env, dropped_prefix)
                columns = [zip(itertools.repeat(prefix + own), _encode_stack(model, own, stack)) for own in outputs]
                encoded += zip(*columns, strict=True)
        else:
            for sample in samples:
                outgoing = self.outgoing(sample, env, dropped_prefix) if outputs else None
                payloads = [(prefix + own, _encode_one(model, own, outgoing)) for own in outputs]
                encoded.append([each for each in payloads if each[1] is not None])
        if not prefix and ("timing" in chosen or "markers" in chosen):
            for place, sample in enumerate(samples):
                encoded[place] = [*encoded[place], *self._about(sample, env, chosen, dropped_prefix)]
        return encoded

    def _about(
        self, sample: Sample, env: int, chosen: Container[str], dropped_prefix: str
    ) -> Iterator[tuple[str, bytes]]:
        outgoing = self.outgoing(sample, env, dropped_prefix)
        if "timing" in chosen and "timing" in self.outputs:
            yield "timing", messages.serialize(_timing(sample, outgoing))
        if "markers" in chosen and "markers" in self.outputs and sample.index % self._marker_stride == 0:
            shapes = self._model_in(env).markers(outgoing)
            yield "markers", self._markers(shapes, sample.capture_ns, outgoing.frame_id)[1]

    def latched(self, env: int = 0) -> list[tuple[Output, bytes]]:
        """The messages that are published once."""
        kept = self._model_in(env).latched(self._column)
        return [(self.outputs[output], messages.serialize(message)) for output, message in kept.items()]

    def cleared_markers(self, dropped_prefix: str, env: int = 0) -> list[tuple[Output, bytes]]:
        """The message that takes the sensor's markers off the screen, once the state has been set."""
        frame_id = self.frames.named(self._model_in(env).options[self._column]).frame_id.removeprefix(dropped_prefix)
        return [self._markers([], self._world.time_ns, frame_id)] if "markers" in self.outputs else []

    def _markers(self, shapes: list[markers.Marker], time_ns: int, frame_id: str) -> tuple[Output, bytes]:
        """Stamped on the true clock, so that TF puts them where the sensor was."""
        array = markers.marker_array(shapes, messages.header(time_ns, frame_id), self.frames.asked_frame)
        return self.outputs["markers"], messages.serialize(array)


def _stack_of(sample: Sample) -> Capture:
    return sample.capture.stack or sample.capture


def _encode_one(model: SensorModel[Any], output: str, sample: Any) -> bytes | None:
    try:
        message = model.encode(output, sample)
        return message if message is None or isinstance(message, bytes) else messages.serialize(message)
    except Exception as error:
        raise SimulationError(f"{type(model).__name__}.encode failed on {output!r}: {error!r}") from error


def _encode_stack(model: SensorModel[Any], output: str, samples: OutgoingStack) -> Sequence[bytes]:
    try:
        payloads = model.encode_stack(output, samples)
        if len(payloads) != len(samples.stamps_ns):
            raise ValueError(f"it gave {len(payloads)} messages for {len(samples.stamps_ns)} samples")
    except Exception as error:
        raise SimulationError(f"{type(model).__name__}.encode_stack failed on {output!r}: {error!r}") from error
    return payloads


def _own_arrays(sample: Sample, env: int) -> Any:
    """One sensor's NumPy arrays in one environment: a lone array, or fields read by attribute."""
    layout, fields = sample.capture.layout, sample.capture.fields(sample.is_truth)
    arrays = {name: array[env, sample.column, ...] for name, array in fields.items()}
    if layout.gpu:
        arrays = {name: on_host(array) for name, array in arrays.items()}
    for varying, length in layout.lengths:
        arrays[varying] = arrays[varying][: arrays[length]]
    return SimpleNamespace(**arrays) if layout.container else arrays["data"]


def _timing(sample: Sample, outgoing: Outgoing) -> messages.Message:
    return messages.build(
        "sensor_sim/msg/Timing",
        header=messages.header(sample.stamp_ns, "world"),
        sequence=sample.index,
        capture_time=messages.time(sample.capture_ns),
        available_time=messages.time(sample.available_ns),
        pose=messages.pose(outgoing.pose),
    )
