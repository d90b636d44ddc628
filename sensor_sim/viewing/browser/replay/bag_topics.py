"""What a bag's topics are for, as far as their names and types tell."""

import re
from collections.abc import Mapping, Sequence

from sensor_sim.stream import Topic
from sensor_sim.stream.frames import TF_MESSAGE, tree_namespace
from sensor_sim.viewing.browser.source import OfferedTopic

SCENE = "scene"
_ROLES = {
    ("scene", "visualization_msgs/msg/MarkerArray"): SCENE,
    ("tf_static", TF_MESSAGE): TF_MESSAGE,
}
_OF_NO_SENSOR = re.compile(r".*/(clock|joint_states|diagnostics|rosout|parameter_events|labels|applied/\w+)")


def latched_role(topic: Topic) -> str | None:
    return _ROLES.get((topic.name.rpartition("/")[2], topic.type))


def offered_topics(topics: Sequence[Topic], rates: Mapping[str, float]) -> tuple[OfferedTopic, ...]:
    names = {topic.name for topic in topics}
    truths = {own: name for name in names if (own := "/".join(name.rsplit("/truth/", 1))) in names - {name}}
    trees = [topic.name for topic in topics if topic.type == TF_MESSAGE]
    return tuple(
        OfferedTopic(
            topic.name,
            topic.type,
            _prefix(tree_namespace(topic.name, trees), trees),
            truths.get(topic.name),
            1 / rates[topic.name],
        )
        for topic in sorted(topics, key=lambda each: each.name.replace("depth", "~"))  # Colour comes before depth.
        if topic.name not in truths.values()
        and topic.type != "std_msgs/msg/String"
        and not _OF_NO_SENSOR.fullmatch(topic.name)
    )


def _prefix(space: str, trees: Sequence[str]) -> str:
    """Beside the outermost tree, any other is a robot's own, whose frames have lost their prefix."""
    return "" if space == tree_namespace("", trees) else f"{space.rpartition('/')[2]}/"
