"""One pass over the bag, which feeds each topic's panel, and then the page."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path

import jinja2
import matplotlib
from rosbags.highlevel import AnyReader

from sensor_sim.analysis.pictures import IMAGE_TYPES
from sensor_sim.analysis.report.cameras import Filmstrip
from sensor_sim.analysis.report.lidar_map import LidarMap
from sensor_sim.analysis.report.panel import STYLE, Card, Panel
from sensor_sim.analysis.report.plots import VECTORS, Plot
from sensor_sim.analysis.report.timing import TopicTimes, timing_chart
from sensor_sim.analysis.report.touch import PADS, HeatMaps
from sensor_sim.analysis.report.transforms import Transforms
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.rosbags_internals import message_fields
from sensor_sim.recording.reading import bag_folder, new_file, open_reader

_log = logging.getLogger(__name__)

_TF, _CLOUD, _SCAN = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/LaserScan"
_PANELS: dict[str | None, type[Panel]] = {
    **dict.fromkeys(IMAGE_TYPES, Filmstrip),
    **dict.fromkeys(VECTORS, Plot),
    **dict.fromkeys(PADS, HeatMaps),
}
_HEADINGS = (Filmstrip.heading, LidarMap.heading, Plot.heading, HeatMaps.heading)


def write_report(bag: Path, output: Path | None = None) -> Path:
    """Returns where the page is: by default `report.html` in the bag's folder."""
    with open_reader(bag) as reader, new_file(output, default := bag_folder(bag) / "report.html") as path:
        if not reader.message_count:
            raise ConfigError(f"the bag {bag} has no messages")
        panels, times, config = read_panels(reader)
        with matplotlib.rc_context(STYLE):
            sections = {heading: _cards(each for each in panels if each.heading == heading) for heading in _HEADINGS}
            sections["Timing"] = list(filter(None, [timing_chart(times, reader.start_time)]))
        template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
            name=bag_folder(bag).resolve().name,
            start=reader.start_time / 1e9,
            duration=reader.duration / 1e9,
            sections={heading: cards for heading, cards in sections.items() if cards},
            topics=times,
            config=config,
        )
        path.write_text(page, encoding="utf-8", errors="replace")
    return output or default


def read_panels(reader: AnyReader) -> tuple[list[Panel], list[TopicTimes], str]:
    """The panels that were given a message, every topic's times, and the configuration if the bag has it."""
    transforms, start_ns, config = Transforms(lambda data: reader.deserialize(data, _TF)), reader.start_time, ""
    topics = {name: info for name, info in reader.topics.items() if info.msgcount}
    times, panels = {}, dict[str, Panel]()
    # Made for rviz2; the pad's own panel shows the same with a scale.
    pads_pictures = {f"{name.rpartition('/')[0]}/heatmap" for name, info in topics.items() if info.msgtype in PADS}
    for name, info in topics.items():
        fields = list(message_fields(reader.typestore, info.msgtype or ""))
        is_stamped = bool(fields) and (fields[0].item_type, fields[0].length) == ("std_msgs/msg/Header", None)
        times[name] = TopicTimes(name, info.msgtype or "", is_stamped, start_ns + reader.duration // 3)
        has_cloud = not topics.keys().isdisjoint([f"{name}/points", f"{name.rpartition('/')[0]}/points"])
        if info.msgtype == _CLOUD or (info.msgtype == _SCAN and not has_cloud):
            panels[name] = LidarMap(name, start_ns, transforms)
        elif info.msgtype in _PANELS and name not in pads_pictures:
            panels[name] = _PANELS[info.msgtype](name, start_ns)
    strides = {name: math.ceil(topics[name].msgcount / panel.most_messages) for name, panel in panels.items()}
    for connection, time_ns, data in reader.messages():
        name = connection.topic
        if connection.msgtype == _TF:
            transforms.add(data, name.endswith("tf_static"))
        elif name.endswith("/config") and connection.msgtype == "std_msgs/msg/String" and not config:
            config = reader.deserialize(data, connection.msgtype).data  # type: ignore[attr-defined]
        elif name in panels and times[name].count % strides[name] == 0:
            try:
                panels[name].add(reader.deserialize(data, connection.msgtype))
            except ConfigError as error:
                _log.warning("%s is not shown: %s", name, error)
                del panels[name]
        times[name].add(time_ns, data)
    return [panel for name, panel in panels.items() if times[name].count], list(times.values()), config


def _cards(panels: Iterable[Panel]) -> list[Card]:
    return [card for panel in panels if (card := panel.card())]
