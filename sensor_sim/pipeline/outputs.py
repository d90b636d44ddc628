"""A sensor's topics and frames, and its samples as messages."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError, SimulationError, unknown_name
from sensor_sim.compute.spatial import POSE_SIZE
from sensor_sim.messages import markers
from sensor_sim.pipeline.frames import Frame, SensorFrames
from sensor_sim.pipeline.samples import Sample
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.outgoing import Outgoing

_TRUTH = "truth/"
_MARKER_RATE = 30  # Hz at most: rviz2 draws no faster, and markers are slow to encode


class Topic(NamedTuple):
    name: str
    """Relative to the node's namespace, unless `topics` gave an absolute one."""
    type: str
    latched: bool = False

    @property
    def absolute_name(self) -> str:
        """Its name in a bag, or under a node with no namespace."""
        return "/" + self.name.replace("~", "sensor_sim").lstrip("/")


class Encoder:
    def __init__(self, name: str, model: SensorModel[Any], column: int) -> None:
        self._model, self._column = model, column
        options, names, body = model.options[column], model.world.names, model.bodies[column]
        self._frames = SensorFrames(name, model, column)
        self._outputs = model.topics(options)
        latched = {output: message.__msgtype__ for output, message in model.latched(column).items()}
        types = self._outputs | latched
        if options.truth:
            types |= {_TRUTH + output: message_type for output, message_type in self._outputs.items()}
        if options.timing:
            types["timing"] = "sensor_sim/msg/Timing"
        if options.draw_debug:
            types["markers"] = "visualization_msgs/msg/MarkerArray"
        if unknown := options.topics.keys() - types.keys():
            raise ConfigError(f"sensors.{name}.topics: {unknown_name('output', min(unknown), types)}")
        self.topics: dict[str, Topic] = {}
        is_plug_in = not type(model).__module__.startswith("sensor_sim.sensors.")  # the type store is slow to load
        for output, message_type in types.items():
            if is_plug_in and message_type not in messages.typestore().types:
                raise ConfigError(f"sensors.{name}: the message type {message_type!r} needs `messages.register`")
            topic = options.topics.get(output, f"{name}/{output}")
            if names.namespaces[body] and topic[0] not in "/~":
                topic = f"{names.namespaces[body]}/{topic}"
            self.topics[output] = Topic(topic, message_type, output in latched)
        self._marker_stride = max(1, int(np.ceil(1 / (_MARKER_RATE * model.period) - 1e-9))) if options.rate != 0 else 1

    @property
    def frame_id(self) -> str:
        return self._frames.named(self._model.options[self._column]).frame_id

    def frames(self, options: SensorOptions) -> list[Frame]:
        return list(self._frames.named(options).frames)

    def outgoing(self, sample: Sample, env: int) -> Outgoing:
        capture, column = sample._capture, self._column
        named = self._frames.named(capture.options[column])
        return Outgoing(
            capture.layout.views(capture.fields(sample.is_truth), env, column),
            named.options,
            column,
            sample.stamp_ns,
            capture.span_ns,
            named.frame_id,
            capture.mounts[env, column, :POSE_SIZE],
            sample.is_truth,
        )

    def encode(self, sample: Sample, env: int, outputs: Container[str]) -> Iterator[tuple[Topic, bytes]]:
        outgoing = self.outgoing(sample, env)
        for output in self._outputs:
            if (key := _TRUTH + output if sample.is_truth else output) in outputs:
                try:
                    message = self._model.encode(output, outgoing)
                    payload = message if message is None or isinstance(message, bytes) else messages.serialize(message)
                except Exception as error:
                    raise SimulationError(
                        f"{type(self._model).__name__}.encode failed on {output!r}: {error!r}"
                    ) from error
                if payload is not None:
                    yield self.topics[key], payload
        if sample.is_truth:
            return
        if "timing" in outputs:
            yield self.topics["timing"], messages.serialize(_timing(sample, outgoing))
        if "markers" in outputs and sample.index % self._marker_stride == 0:
            shapes = self._model.markers(outgoing)
            yield self.topics["markers"], self.encode_markers(shapes, sample.capture_ns, outgoing.frame_id)

    def encode_markers(self, shapes: list[markers.Marker], time_ns: int, frame_id: str = "") -> bytes:
        """Stamped on the true clock, so that TF puts them where the sensor was."""
        header = messages.header(time_ns, frame_id or self.frame_id)
        return messages.serialize(markers.marker_array(shapes, header, self._frames.asked_frame))


def _timing(sample: Sample, outgoing: Outgoing) -> messages.Message:
    return messages.build(
        "sensor_sim/msg/Timing",
        header=messages.header(sample.stamp_ns, "world"),
        sequence=sample.index,
        capture_time=messages.time(sample.capture_ns),
        available_time=messages.time(sample.available_ns),
        pose=messages.pose(outgoing.pose),
    )
