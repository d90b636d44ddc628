"""Labels through the node, in a bag, and in what shows a bag."""

import logging

from rviz_kit import Layout, layout_of
from stream_kit import write_parameters

from sensor_sim.analysis.report.page import write_report
from sensor_sim.recording import recorder
from sensor_sim.recording.reading import open_reader
from sensor_sim.viewing.rviz import layout
from sensor_sim.viewing.survey import survey_bag

CAMERA = {"type": "camera", "xyz": [0, 5, 1], "width": 32, "height": 24, "channels": ["color", "detections", "flow"]}
SENSORS = {"eye": CAMERA, "lidar": {"type": "lidar", "xyz": [0, 5, 1], "rings": 2, "columns": 90, "labels": True}}
OBJECTS = {"crate_7": {"shape": "box", "size": [1, 1, 1], "xyz": [3, 5, 1], "static": True}}


def test_a_bag_holds_labels_and_the_report_and_the_layout_take_them(open_stream, tmp_path, caplog):
    bag, settings = tmp_path / "bag", {"sensors": SENSORS, "objects": OBJECTS}
    recorder.record(open_stream(0.11, **settings), bag)
    with open_reader(bag) as reader:
        last = {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}
    assert "crate_7" in {each.id for each in last["/eye/detections/boxes"].detections} & {*last["/lidar/labels"].names}
    with caplog.at_level(logging.WARNING):
        assert "32FC2" in write_report(bag).read_text(encoding="utf-8")
    assert not caplog.text
    for shown in (layout_of(open_stream(**settings), has_relay=True), Layout(layout(survey_bag(bag), has_relay=True))):
        assert {"/eye/color/image_raw", "/lidar/points"} <= shown.displays.keys()
        # rviz2's own displays draw neither flow nor detections, so nothing subscribes to them.
        subscribed = {name for name, display in shown.displays.items() if "Topic" in display}
        assert subscribed == {"/eye/color/image_raw", "/lidar/points", "/sensor_sim/scene"}


def test_the_node_publishes_detections(peer, tmp_path):
    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, sensors={"eye": CAMERA}, objects=OBJECTS))
    sent = peer.collect("/eye/detections/boxes_3d", "vision_msgs/msg/Detection3DArray")
    peer.wait_until(lambda: sent)
    (crate,) = (each for each in sent[0].detections if each.id == "crate_7")
    assert (crate.results[0].hypothesis.class_id, crate.bbox.center.position.z) == ("crate", 3.0)
