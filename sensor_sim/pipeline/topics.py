"""A sensor's topics and frames, and its samples as messages."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from sensor_sim import messages
from sensor_sim.errors import ConfigError, SimulationError, unknown_name
from sensor_sim.messages import markers
from sensor_sim.pipeline.model import SensorModel
from sensor_sim.pipeline.options import SensorOptions
from sensor_sim.pipeline.outgoing import Outgoing
from sensor_sim.pipeline.sample import Sample
from sensor_sim.spatial import POSE_SIZE, Array, compose, is_same_pose

_TRUTH = "truth/"
_MARKER_RATE = 30  # Hz at most: rviz2 draws no faster, and markers are slow to encode
_IDENTITY = np.array([0, 0, 0, 0, 0, 0, 1.0])


class Topic(NamedTuple):
    name: str
    """Relative to the node's namespace, unless `topics` gave an absolute one."""
    type: str
    latched: bool = False

    @property
    def absolute_name(self) -> str:
        """Its name in a bag, or under a node with no namespace."""
        return "/" + self.name.replace("~", "sensor_sim").lstrip("/")


class Frame(NamedTuple):
    parent: str
    name: str
    pose: Array


class Encoder:
    def __init__(self, name: str, model: SensorModel[Any], column: int) -> None:
        self._model, self._column = model, column
        options, names, body = model.options[column], model.world.names, model.bodies[column]
        self.frame_id: str = options.frame_id or names.frame_prefixes[body] + name
        self._outputs = model.topics(options)
        latched = {output: message.__msgtype__ for output, message in model.latched(column).items()}
        types = self._outputs | latched
        if options.truth:
            types |= {_TRUTH + output: message_type for output, message_type in self._outputs.items()}
        if options.timing:
            types["timing"] = "sensor_sim/msg/Timing"
        if options.draw_debug:
            types["markers"] = "visualization_msgs/msg/MarkerArray"
        for output in options.topics.keys() - types.keys():
            raise ConfigError(f"sensors.{name}.topics: {unknown_name('output', output, types)}")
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

    def frames(self, options: SensorOptions) -> list[Frame]:
        mount = options.mount()
        reuses_link = self.frame_id == options.link and np.array_equal(mount, _IDENTITY)
        own = [] if reuses_link else [Frame(options.link, self.frame_id, mount)]
        for suffix, pose in self._model.frames(options).items():
            if not self._is_link_at(name := options.frame_name(self.frame_id, suffix), compose(mount, pose)):
                own.append(Frame(self.frame_id, name, pose))
        return own

    def _is_link_at(self, name: str, pose_in_link: Array) -> bool:
        """Whether the model has that frame already, as URDFs have their cameras' optical frames."""
        world, body = self._model.world, self._model.bodies[self._column]
        if name not in world.names.links:
            return False
        other, poses = world.names.body(name), world.motion.bodies_at([world.time_ns])[0, 0, :, :POSE_SIZE]
        is_rigid = world.model.body_weldid[other] == world.model.body_weldid[body]
        return is_rigid and is_same_pose(poses[other], compose(poses[body], pose_in_link))

    def outgoing(self, sample: Sample, env: int) -> Outgoing:
        capture, column = sample._capture, self._column
        return Outgoing(
            capture.layout.views(capture.fields(sample.is_truth), env, column),
            capture.options[column],
            column,
            sample.stamp_ns,
            capture.span_ns,
            self.frame_id,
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
            yield self.topics["markers"], self.encode_markers(self._model.markers(outgoing), sample.capture_ns)

    def encode_markers(self, shapes: list[markers.Marker], time_ns: int) -> bytes:
        """Stamped on the true clock, so that TF puts them where the sensor was."""
        return messages.serialize(markers.marker_array(shapes, messages.header(time_ns, self.frame_id), self.frame_id))


def _timing(sample: Sample, outgoing: Outgoing) -> messages.Message:
    return messages.build(
        "sensor_sim/msg/Timing",
        header=messages.header(sample.stamp_ns, "world"),
        sequence=sample.index,
        capture_time=messages.time(sample.capture_ns),
        available_time=messages.time(sample.available_ns),
        pose=messages.pose(outgoing.pose),
    )
