"""Who gets a topic or a frame that several want: the simulator, then the parameter file, then the robots' sensors."""

import itertools
import logging
from collections.abc import Collection, Iterable, Sequence

import pydantic

from sensor_sim.base.options import TopicName
from sensor_sim.loading.gazebo.sensors import RobotSensor
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.pipeline.outputs import Output
from sensor_sim.plugin import registry
from sensor_sim.plugin.options import SensorOptions

_log = logging.getLogger(__name__)

FRAME_KEYS = ("frame_id", "optical_frame_id", "depth_optical_frame_id")
_NODE_TOPICS = ("/clock", "/tf", "/tf_static", "/rosout", "/parameter_events", "/diagnostics", "~/config", "~/scene")
_COMMAND_TOPICS = ("joint_commands", "joint_trajectory")


class TopicClaims:
    def __init__(self, plans: Sequence[RobotPlan]) -> None:
        self._taken = {absolute_topic(None, topic) for topic in _NODE_TOPICS}
        for plan in plans:
            topics = [
                "robot_description",
                "joint_states",
                *_COMMAND_TOPICS,
                *([plan.drive.topic] if plan.drive else []),
            ]
            topics += [f"applied/{command}" for command in (*_COMMAND_TOPICS, "cmd_vel")]
            self._taken.update(absolute_topic(plan, topic) for topic in topics)

    def reserve(self, carrier: RobotPlan | None, name: str, options: SensorOptions, with_defaults: bool) -> None:
        """The topics that the parameter file names or switches on and, `with_defaults`, all of the sensor's others."""
        outputs = list(registry.find_for(options).topics(options))
        defaults = outputs * with_defaults + [f"truth/{output}" for output in outputs] * options.truth
        defaults += ["timing"] * options.timing + ["markers"] * options.draw_debug
        topics = {output: f"{name}/{output}" for output in defaults} | options.topics
        self._taken.update(absolute_topic(carrier, topic) for topic in topics.values())

    def settle(self, plan: RobotPlan, sensor: RobotSensor, options: SensorOptions) -> dict[str, str]:
        """For each output: the parameter file's name, else the URDF's, else one that starts with the sensor's."""
        topics = {}
        for output in registry.find_for(options).topics(options):
            if output in options.topics:
                continue
            default = f"{sensor.name}/{output}"
            asked = plan.within_namespace(sensor.keys["topics"].get(output, "")) or default
            numbered = (f"{sensor.name}_{number}/{output}" for number in itertools.count(2))
            choices = itertools.chain([asked] * _is_topic_name(asked), [default], numbered)
            topic = topics[output] = next(each for each in choices if absolute_topic(plan, each) not in self._taken)
            self._taken.add(absolute_topic(plan, topic))
            if topic != asked:
                _log.warning("robot %r: the topic %r is taken or forbidden, so %r serves", plan.name, asked, topic)
        return topics | options.topics


class FrameClaims:
    """Links are no part of it: any number of sensors may share one's frame, and those that are elsewhere leave it."""

    def __init__(self, plans: Sequence[RobotPlan]) -> None:
        robots = [(plan.frame_prefix, plan.urdf) for plan in plans if plan.urdf is not None]
        self._links = {prefix + link.attrib["name"] for prefix, urdf in robots for link in urdf.iterfind("link")}
        self._taken: set[str] = set()

    def reserve(self, carrier: RobotPlan | None, name: str, options: SensorOptions) -> None:
        self._taken |= self._frames(options, options.frame_id or (carrier.frame_prefix if carrier else "") + name)

    def reserve_keys(self, options: SensorOptions, keys: Iterable[str]) -> None:
        self._taken.update(getattr(options, key) for key in keys)

    def settle(self, plan: RobotPlan, name: str, options: SensorOptions, chosen: Collection[str]) -> SensorOptions:
        """The options with frames that are free. `chosen` are the keys that the parameter file sets, which stay."""
        if options.frame_id is None:
            return options
        own = {getattr(options, key) for key in chosen}
        if clashes := (self._frames(options, options.frame_id) - own) & self._taken:
            changes: dict[str, str | None] = {}
            if getattr(options, "optical_frame_id", None) in clashes:
                changes["optical_frame_id"] = None
            frame_id, options = options.frame_id, options.model_copy(update=changes)
            while "frame_id" not in chosen and (self._frames(options, frame_id) - own) & self._taken:
                frame_id += "_frame"
            options = options.model_copy(update={"frame_id": frame_id})
            warning = "robot %r: the frame %r is taken, so the sensor %r is mounted in %r"
            _log.warning(warning, plan.name, min(clashes), name, frame_id)
        self.reserve(plan, name, options)
        return options

    def without_foreign(self, options: SensorOptions, chosen: Collection[str]) -> SensorOptions:
        """A frame that an SDF model names and does not have is one of robot_state_publisher's, if that runs."""
        named = (key for key in FRAME_KEYS if key not in chosen and getattr(options, key, None))
        return options.model_copy(update={key: None for key in named if getattr(options, key) not in self._links})

    def _frames(self, options: SensorOptions, frame_id: str) -> set[str]:
        further = (options.frame_name(frame_id, suffix) for suffix in registry.find_for(options).frames(options))
        return {frame_id, *further} - self._links


def absolute_topic(robot: RobotPlan | None, topic: str) -> str:
    return Output(topic if robot is None or topic[0] in "/~" else f"{robot.namespace}/{topic}", "").absolute_name


def _is_topic_name(name: str) -> bool:
    try:
        return bool(pydantic.TypeAdapter(TopicName).validate_python(name))
    except pydantic.ValidationError:
        return False
