"""One pass over the bag, which feeds each topic's panel, and then the page."""

import collections
import difflib
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import jinja2
import matplotlib
from rosbags.highlevel import AnyReader

from sensor_sim.analysis.pictures import IMAGE_TYPES
from sensor_sim.analysis.report.cameras import Filmstrip
from sensor_sim.analysis.report.clock import BagClock, is_on_another_clock
from sensor_sim.analysis.report.events import EventPlots
from sensor_sim.analysis.report.faults import fault_chart, read_faults
from sensor_sim.analysis.report.lidar_map import LidarMap
from sensor_sim.analysis.report.panel import STYLE, Card, Panel
from sensor_sim.analysis.report.plots import VECTORS, Plot
from sensor_sim.analysis.report.ranging import RANGE, RadarPlots, RangePlot
from sensor_sim.analysis.report.timing import TopicTimes, timing_charts
from sensor_sim.analysis.report.touch import PADS, HeatMaps
from sensor_sim.analysis.report.transforms import Transforms
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.rosbags_internals import message_fields
from sensor_sim.messages.events import EVENT_PACKET
from sensor_sim.messages.radar import is_radar_cloud
from sensor_sim.recording.reading import bag_folder, new_file, open_reader, stamp_ns
from sensor_sim.stream.frames import tree_namespace

_log = logging.getLogger(__name__)

_TF, _CLOUD, _SCAN = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/LaserScan"
_PANELS: dict[str | None, type[Panel]] = {
    **dict.fromkeys(IMAGE_TYPES, Filmstrip),
    **dict.fromkeys(VECTORS, Plot),
    **dict.fromkeys(PADS, HeatMaps),
    RANGE: RangePlot,
    EVENT_PACKET: EventPlots,
}
_MOST_CHANGES = 50
_HEADINGS = (Filmstrip.heading, LidarMap.heading, RangePlot.heading, Plot.heading, HeatMaps.heading)


def write_report(bag: Path, output: Path | None = None) -> Path:
    """Returns where the page is: by default `report.html` in the bag's folder."""
    with open_reader(bag) as reader, new_file(output, default := bag_folder(bag) / "report.html") as path:
        if not reader.message_count:
            raise ConfigError(f"the bag {bag} has no messages")
        clock = BagClock(reader)
        panels, times, configs = read_panels(reader, clock)
        faults = read_faults(reader, clock)
        for panel in panels:
            panel.faults = [(each.name, each.start, each.end) for each in faults if panel.topic in each.topics]
        with matplotlib.rc_context(STYLE):
            sections = {"Faults": list(fault_chart(faults, times, clock))}
            sections |= {heading: _cards(each for each in panels if each.heading == heading) for heading in _HEADINGS}
            sections["Timing"] = list(timing_charts(times, clock.start_ns, clock.duration_ns))
        template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
            name=bag_folder(bag).resolve().name,
            start_ns=clock.start_ns,
            duration=clock.duration_ns / 1e9,
            is_converted=clock.is_converted,
            sections={heading: cards for heading, cards in sections.items() if cards},
            topics=times,
            configs=configs,
            changes=list(_changes(configs)),
            most_changes=_MOST_CHANGES,
        )
        path.write_text(page, encoding="utf-8", errors="replace")
    return output or default


def read_panels(
    reader: AnyReader, clock: BagClock | None = None
) -> tuple[list[Panel], list[TopicTimes], list[tuple[int, str]]]:
    """The panels that were given a message, every topic's times, and each configuration with its time."""
    clock = clock or BagClock(reader)
    start_ns = clock.start_ns
    counts = collections.Counter[tuple[str, str]]()  # By name and type, since a name can come back with another type.
    for connection in reader.connections:
        counts[connection.topic, connection.msgtype] += connection.msgcount
    topics, names = sorted(+counts), {name for name, _ in +counts}
    # In a fleet each robot may have a tree of its own, with the same names of frames as the others.
    tf_topics = [name for name, type_name in topics if type_name == _TF]
    trees = collections.defaultdict[str, Transforms](lambda: Transforms(lambda data: reader.deserialize(data, _TF)))
    transforms = {name: trees[tree_namespace(name, tf_topics)] for name in names}
    times, panels, configs = {}, dict[tuple[str, str], Panel](), []
    # Made for rviz2; the pad's own panel shows the same with a scale.
    pads_pictures = {f"{name.rpartition('/')[0]}/heatmap" for name, type_name in topics if type_name in PADS}
    for name, type_name in topics:
        fields = list(message_fields(reader.typestore, type_name))
        is_stamped = bool(fields) and (fields[0].item_type, fields[0].length) == ("std_msgs/msg/Header", None)
        times[name, type_name] = TopicTimes(name, type_name, is_stamped)
        has_cloud = not names.isdisjoint([f"{name}/points", f"{name.rpartition('/')[0]}/points"])
        if type_name == _CLOUD or (type_name == _SCAN and not has_cloud):
            panels[name, type_name] = LidarMap(name, start_ns, transforms[name])
        elif type_name in _PANELS and name not in pads_pictures:
            panels[name, type_name] = _PANELS[type_name](name, start_ns)
    strides = {topic: math.ceil(counts[topic] / panel.most_messages) for topic, panel in panels.items()}
    for connection, logged_ns, data in reader.messages():
        time_ns = clock.time_ns(logged_ns)
        name, type_name = topic = connection.topic, connection.msgtype
        if type_name == _TF:
            transforms[name].add(data, name.endswith("tf_static"))
        elif name.endswith("/config") and type_name == "std_msgs/msg/String":
            configs.append((time_ns, reader.deserialize(data, type_name).data))  # type: ignore[attr-defined]
        elif topic in panels and times[topic].count % strides[topic] == 0:
            try:
                message = reader.deserialize(data, type_name)
                if not times[topic].count and type_name == _CLOUD and is_radar_cloud(message):
                    panels[topic] = RadarPlots(name, start_ns)
                    strides[topic] = math.ceil(counts[topic] / RadarPlots.most_messages)
                if not times[topic].count and is_on_another_clock(delay_ns := time_ns - stamp_ns(message)):
                    panels[topic].start_ns -= delay_ns
                panels[topic].add(message)
            except ConfigError as error:
                _log.warning("%s is not shown: %s", name, error)
                del panels[topic]
        times[topic].add(time_ns, data)
    return [panel for topic, panel in panels.items() if times[topic].count], list(times.values()), configs


def _changes(configs: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """When the configuration changed, and the lines that did."""
    for (_, before), (time_ns, after) in itertools.pairwise(configs[: _MOST_CHANGES + 1]):
        if lines := list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]:
            yield time_ns, "\n".join("..." if line.startswith("@@") else line for line in lines)


def _cards(panels: Iterable[Panel]) -> list[Card]:
    return [card for panel in panels if (card := panel.card())]
