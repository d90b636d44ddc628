"""`tf.per_robot`: each robot of a fleet sends what it would send alone, but in its own namespace."""

import dataclasses

import pytest
from rviz_kit import layout_of
from stream_kit import ROVER, by_topic, run_out

from sensor_sim.analysis.report.page import read_panels
from sensor_sim.base.errors import ConfigError
from sensor_sim.base.ros_arguments import NodeNames
from sensor_sim.recording.reading import open_reader
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

GROUND = {"file": "ground"}
ALPHA = ROVER | {"gazebo_sensors": ["laser", "imu", "bumper"]}
FLEET = {"a": ALPHA, "b": ALPHA | {"xyz": [0, 1, 0.06], "namespace": "fleet/b", "frame_prefix": "b_"}}


def edges(found, topic):
    sent = [message for name in (topic, f"{topic}_static") for _, message in found[name]]
    return {each.child_frame_id: each.header.frame_id for message in sent for each in message.transforms}


def frames_in(value):
    """Every frame that a message names, however deep."""
    if isinstance(value, list):
        return set().union(*map(frames_in, value))
    fields = vars(value) if dataclasses.is_dataclass(value) else {}
    own = {text for name, text in fields.items() if name.endswith("frame_id")}
    return own.union(*map(frames_in, fields.values()))


def more_sensors(prefix):
    """With every way of naming a frame."""
    base = {"link": f"{prefix}base_link", "truth": True, "timing": True, "draw_debug": True}
    eye = {"type": "camera", "width": 4, "height": 3, "optical_frame_id": f"{prefix}lens"}
    return {"eye": base | eye, "vio": base | {"type": "odometry", "origin": "start", "xyz": [0, 0, 0.1]}}


@pytest.mark.parametrize("tf", [{}, {"base": "odometry"}, {"base": "odometry", "links": False}, {"base": "none"}])
def test_a_robot_has_the_frames_that_it_would_have_alone(open_stream, tf):
    def run(**parameters):
        stream = open_stream(0.11, world=GROUND, **parameters)
        sent = stream.changes() + stream.step()
        stream.simulation.reset()  # This also clears the markers.
        return by_topic(sent + run_out(stream))

    alone = run(robots={"a": ALPHA}, sensors=more_sensors(""), tf=tf)
    fleet = run(robots=FLEET, sensors=more_sensors("a/"), tf=tf | {"per_robot": True})
    topics = [name for name in alone if not name.startswith(("/clock", "/sensor_sim"))]
    assert {"/scan", "/odom", "/eye/color/camera_info", "/vio/truth/odom", "/vio/markers", "/tf_static"} < {*topics}
    for name in topics:
        assert frames_in([each for _, each in fleet[f"/a{name}"]]) == frames_in([each for _, each in alone[name]]), name
    assert edges(fleet, "/a/tf") == edges(alone, "/tf")
    others = {child: parent for child, parent in edges(alone, "/tf").items() if child not in ("eye", "lens", "vio")}
    assert edges(fleet, "/fleet/b/tf") == others


def test_each_tree_places_its_own_robot_and_the_shared_one_all_of_the_scene(open_stream):
    objects = {"crate": {"shape": "box", "size": [0.1] * 3, "mass": 1.0, "xyz": [2, 0, 0.05]}}
    found = by_topic(run_out(open_stream(0.02, world=GROUND, robots=FLEET, objects=objects, tf={"per_robot": True})))
    for topic, frame, y in (("/a/tf", "base_link", 0), ("/fleet/b/tf", "base_link", 1), ("/tf", "b_base_link", 1)):
        (base,) = (each for each in found[topic][-1][1].transforms if each.child_frame_id == frame)
        assert (base.header.frame_id, base.transform.translation.y) == ("world", pytest.approx(y, abs=1e-3))
    assert "crate" not in edges(found, "/a/tf")
    assert {"crate", "a/base_link"} < frames_in(found["/sensor_sim/scene"][0][1]) <= {"", "world", *edges(found, "/tf")}


@pytest.mark.parametrize(("namespace", "topic"), [("", "/tf"), ("lab", "/lab/tf")])
def test_a_lone_robots_tree_is_in_the_nodes_namespace(open_stream, namespace, topic):
    tf = {"per_robot": True, "base": "odometry"}
    found = by_topic(run_out(open_stream(0.02, namespace, world=GROUND, robots={"a": ALPHA}, tf=tf)))
    assert edges(found, topic)["base_link"] == "odom"
    assert {name for name in found if name.endswith("/tf")} == {"/tf", topic}


def test_beside_robot_state_publisher_an_sdf_models_sensors_need_only_its_base(open_stream, tmp_path):
    """That node's URDF may have `mast` elsewhere, and has `gyro_frame`."""
    (tmp_path / "post.sdf").write_text("""<sdf version="1.9"><model name="post">
      <link name="foot"/>
      <link name="mast"><pose>0.1 0 0.2 0 0 1.5707963267948966</pose>
        <sensor name="gyro" type="imu"><pose>0.3 0 0 0 0 0</pose><gz_frame_id>gyro_frame</gz_frame_id></sensor></link>
      <joint name="weld" type="fixed"><parent>foot</parent><child>mast</child></joint>
    </model></sdf>""")

    def mounts(links):
        stream = open_stream(0.02, world=GROUND, robots={"post": {"file": "post.sdf"}}, tf={"links": links})
        found = by_topic(run_out(stream))
        frame = next(sent[0][1].header.frame_id for topic, sent in found.items() if topic.endswith(("/imu", "/data")))
        (placed,) = (each for each in found["/tf_static"][0][1].transforms if each.child_frame_id == frame)
        return placed.header.frame_id, frame, [getattr(placed.transform.translation, axis) for axis in "xyz"]

    assert mounts(links=True) == ("mast", "gyro_frame", pytest.approx([0.3, 0, 0]))
    assert mounts(links=False) == ("foot", "gyro", pytest.approx([0.1, 0.3, 0.2]))


def test_two_frames_that_would_become_one_are_refused(open_stream):
    sensors = {"extra": {"type": "imu", "link": "a/base_link", "xyz": [0, 0, 1], "frame_id": "laser"}}
    with pytest.raises(ConfigError, match="'a/laser' and 'laser' would both be 'laser' on a/tf"):
        open_stream(world=GROUND, robots=FLEET, sensors=sensors, tf={"per_robot": True})


def test_a_report_places_each_robots_scans_by_its_own_tree(open_stream, tmp_path):
    record(open_stream(0.11, world={"file": "room"}, robots=FLEET, tf={"per_robot": True}), tmp_path / "bag")
    with open_reader(tmp_path / "bag") as reader:
        panels = {panel.topic: panel for panel in read_panels(reader)[0]}
    assert [panels[f"/{name}/scan/points"].path[-1][1] for name in ("a", "fleet/b")] == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize("topics", [["tf"], ["tf_static"], ["tf", "tf_static"]], ids=str)
def test_rviz2_is_given_the_sensors_whichever_tf_topics_are_remapped(open_stream, topics):
    rules = ["__ns:=/lab", *(f"/{topic}:={topic}" for topic in topics)]
    names = NodeNames("sensor_sim", [word for rule in rules for word in ("-r", rule)])
    simulation = open_stream(sensors={"imu": {"type": "imu", "link": "rim"}}).simulation
    assert "/lab/imu/data" in layout_of(Stream(simulation, None, names.resolve)).displays
