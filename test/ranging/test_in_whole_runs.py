"""The three types as outside plug-ins, through snapshots and spawns, in a bag, and in each view of that."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ranging_kit import ball, free, scene, wall

from sensor_sim import Simulation, sensors
from sensor_sim.analysis.report.page import read_panels, write_report
from sensor_sim.plugin import registry
from sensor_sim.recording.reading import open_reader
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream
from sensor_sim.viewing.rviz import layout
from sensor_sim.viewing.survey import survey_bag, survey_stream

WORLD = scene(wall(3), ball("ball", 1.5, 10), free("cart", [0, 0, 0])).replace(
    "</mujoco>", '<keyframe><key name="go" qvel="0 -2 0 0 0 0 1 0 0 0 0 0"/></keyframe></mujoco>'
)
SENSORS = {
    "sonar": {"type": "range", "noise": 0.01},
    "radar": {"type": "radar", "ray_spacing_deg": 2, "fluctuation": True, "false_alarms": 2, "radar_scan": True},
    "eye": {"type": "event_camera", "width": 32, "height": 24, "threshold_sigma": 0.03, "refractory_period": 0.002},
}
SENSORS = {name: keys | {"link": "cart", "rate": 50, "draw_debug": True} for name, keys in SENSORS.items()}
FILES = {"range": "range_finder", "radar": "radar", "event_camera": "event_camera"}


@pytest.fixture
def start(simulate):
    return lambda n_envs=1, chosen=SENSORS, **keys: simulate(WORLD, chosen, n_envs, {"keyframe": "go"}, **keys)


def published(sim, steps=30, env=0):
    encoded = [each for sample in sim.step(steps) for each in sim.sensors[sample.sensor].encode(sample, env=env)]
    found = {}
    for topic, data in encoded:
        found.setdefault(topic.name, []).append(bytes(data))
    assert {"sonar/range", "radar/points", "eye/events"} <= found.keys()
    return found


@pytest.mark.usefixtures("own_registry")
def test_a_copy_of_each_file_works_as_an_installed_plug_in_and_takes_the_name(start, tmp_path, monkeypatch):
    expected, built_in = published(start()), registry.registered()
    for kind, file in FILES.items():
        monkeypatch.setattr(built_in[kind], "type_name", kind)
        shutil.copy(Path(sensors.__file__).with_name(f"{file}.py"), tmp_path / f"my_{file}.py")
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    entries = [f"{kind} = my_{file}:{built_in[kind].__name__}" for kind, file in FILES.items()]
    (package / "entry_points.txt").write_text("\n".join(["[sensor_sim.sensors]", *entries]))
    monkeypatch.syspath_prepend(tmp_path)
    try:
        sim = start()
        assert [type(each.model).__module__ for each in sim.sensors.values()] == [f"my_{f}" for f in FILES.values()]
        assert published(sim) == expected
        assert registry.find_by_name(built_in["radar"].type_name) is built_in["radar"]
    finally:
        for file in FILES.values():
            sys.modules.pop(f"my_{file}", None)


def test_a_run_repeats_in_a_batch_beside_others_after_a_rewind_and_from_a_snapshot(start):
    alone = start()
    first, saved, second = published(alone, 25), alone.snapshot(), published(alone)
    (restored := start()).restore(saved)
    assert published(restored) == second
    alone.reset(rewind=True)
    assert published(alone, 25) == first
    others = {"sonar": {"ray_rings": 9}, "radar": {"ray_spacing_deg": 1}, "eye": {"contrast_threshold": 0.5}}
    crowd = {f"other_{name}": SENSORS[name] | keys for name, keys in others.items()} | SENSORS
    assert published(start(3, crowd), 25).items() >= first.items()


def test_environments_may_differ(start):
    sim, changes = start(2), {"sonar": {"max_range": 1}, "radar": {"min_rcs": 0}, "eye": {"contrast_threshold": 0.5}}
    for name, keys in changes.items():
        sim.sensors[name].configure(**keys, envs=[0])
    assert published(sim) == published(start(1, {name: SENSORS[name] | keys for name, keys in changes.items()}))


def test_a_freeze_repeats_the_data_under_new_stamps_and_an_outage_loses_it(start):
    times = {"freeze": {"start": 0.02, "end": 0.04}, "outage": {"start": 0.04, "end": 0.06}}
    faults = {f"{kind}_{name}": {"type": kind, "sensor": name} | times[kind] for kind in times for name in SENSORS}
    found, usual = published(start(faults=faults), 45), published(start(), 45)
    for topic in ("sonar/range", "radar/points", "eye/image_raw"):
        (first, frozen, *rest), expected = found[topic], usual[topic]
        assert [first, *rest] == [expected[0], *expected[3:]]
        assert frozen == expected[1][:12] + first[12:] != expected[1]  # The stamp ends at the twelfth byte.


def test_a_spawn_shows_in_each_and_one_that_is_out_of_sight_changes_nothing(start):
    usual, sim = start(), start()
    assert published(sim, 15) == published(usual, 15)
    sim.spawn("behind", {"shape": "sphere", "radius": 0.1, "xyz": [-2, 0, 0], "static": True})
    assert published(sim) == published(usual)
    sim.spawn("ahead", {"shape": "sphere", "radius": 0.2, "xyz": [1, 0, 0], "static": True, "color": [1, 1, 1, 1]})
    found, expected = published(sim), published(usual)
    assert all(found[topic][-1] != expected[topic][-1] for topic in ("sonar/range", "radar/points", "eye/events"))
    sim.delete("ahead")
    found, expected = published(sim), published(usual)
    assert all(found[topic][-1] == expected[topic][-1] for topic in ("sonar/range", "radar/points"))


def test_a_recording_has_each_in_its_report_and_its_rviz_layout(start, tmp_path):
    (tmp_path / "world.xml").write_text(WORLD)
    parameters = {"world": {"file": "world.xml", "keyframe": "go"}, "sensors": SENSORS}
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    with Simulation.from_file(tmp_path / "rig.yaml") as sim:
        surveys = [survey_stream(Stream(sim), lambda name: "/" + name.lstrip("/"))]
        record(Stream(sim, 0.1), tmp_path / "bag")
    expected = published(start(), 50)
    with open_reader(tmp_path / "bag") as reader:
        for topic in ("sonar/range", "radar/points", "radar/scan", "eye/events"):
            own = [each for each in reader.connections if each.topic == f"/{topic}"]
            assert [bytes(data) for _, _, data in reader.messages(own)] == expected[topic]
        panels = {panel.topic: type(panel).__name__ for panel in read_panels(reader)[0]}
    assert panels.items() >= {
        ("/sonar/range", "RangePlot"),
        ("/radar/points", "RadarPlots"),
        ("/eye/events", "EventPlots"),
    }
    page = write_report(tmp_path / "bag").read_text()
    assert "ultrasound, 30° wide" in page and "detections a scan" in page and "events each in 5 packets" in page
    for survey in (*surveys, survey_bag(tmp_path / "bag")):
        displays = yaml.safe_load(layout(survey))["Visualization Manager"]["Displays"]
        shown = {each["Name"]: each for each in displays if each["Enabled"]}
        kinds = [shown[name]["Class"].partition("/")[2] for name in ("/sonar/range", "/radar/points", "/eye/image_raw")]
        assert kinds == ["Range", "PointCloud2", "Image"] and shown["/radar/points"]["Channel Name"] == "range_rate"
