"""Topics and their quality of service, the same for the node and for a bag."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from sensor_sim.base.errors import ConfigError, is_misspelling, unknown_name
from sensor_sim.base.ros_arguments import NodeNames
from sensor_sim.config.outputs import Qos, QosOverride

_log = logging.getLogger(__name__)

LATCHED = Qos(durability="transient_local", depth=1)
_SHALLOWEST_QUEUE, _DEEPEST_QUEUE = 10, 1000


@dataclass(frozen=True, eq=False)
class Topic:
    """One output of a stream."""

    name: str
    """Absolute, after any namespace and remapping."""
    type: str
    """Such as `sensor_msgs/msg/Imu`."""
    qos: Qos
    requested_name: str = ""
    """Before namespace and remapping."""
    rate: float = 0.0
    """[Hz]; 0 for a topic that is sent when something happens."""
    delay: float = 0.0
    """From stamp to delivery at the start of the run, without jitter [s]."""

    @property
    def is_latched(self) -> bool:
        return self.qos.durability == "transient_local"


Message = tuple[int, Topic, bytes]
"""The availability time in nanoseconds, the topic and the CDR bytes."""
Resolver = Callable[[str], str]
"""Turns a topic's name into an absolute one."""


def resolve_in_namespace(namespace: str) -> Resolver:
    """Resolve names as a node called sensor_sim does in `namespace`, with no remapping."""
    return NodeNames("sensor_sim", ["-r", f"__ns:={namespace}"]).resolve


def within(robot_namespace: str, name: str) -> str:
    """A robot's topic, still relative to the node's namespace."""
    return name if name[0] in "/~" else f"{robot_namespace}/{name}".lstrip("/")


class TopicTable:
    def __init__(self, resolve: Resolver, overrides: Mapping[str, QosOverride], earlier: Iterable[Topic] = ()) -> None:
        """A topic that is among the `earlier` ones stays the same object, so that its publisher stays too."""
        self._earlier = {
            (topic.requested_name, topic.type, topic.rate, topic.qos.durability): topic for topic in earlier
        }
        self.by_name: dict[str, Topic] = {}
        self._resolve, self._overrides = resolve, overrides

    def add(self, name: str, type_name: str, rate: float = 0.0, delay: float = 0.0, qos: Qos | None = None) -> Topic:
        """By default a second of messages is kept, so that a subscriber that falls behind for a moment loses none."""
        resolved = self._resolve(name)
        if resolved in self.by_name:
            raise ConfigError(f"two outputs would share the topic {resolved}: rename a sensor's with `topics`")
        qos = qos or Qos(depth=min(max(round(rate), _SHALLOWEST_QUEUE), _DEEPEST_QUEUE))
        if resolved in self._overrides:
            qos = qos.model_copy(update=self._overrides[resolved].publisher.model_dump(exclude_unset=True))
        topic = self._earlier.get((name, type_name, rate, qos.durability)) or Topic(
            resolved, type_name, qos, name, rate, delay
        )
        self.by_name[resolved] = topic
        return topic

    def check_overrides(self) -> None:
        """A file may serve other nodes too, so only a topic that is nearly one of ours is refused."""
        requested = (f"/{topic.requested_name.lstrip('/~')}" for topic in self.by_name.values())
        spellings = [*self.by_name, *requested]
        for name in self._overrides:
            if name not in self.by_name and is_misspelling(name, spellings):
                raise ConfigError(f"qos_overrides: {unknown_name('topic', name, self.by_name)}")
            if name not in self.by_name:
                _log.warning("qos_overrides: ignored, as meant for another node: %r", name)
