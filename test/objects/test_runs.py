"""Objects in batches, resets, snapshots, streams and sweeps."""

import collections
from pathlib import Path

import pytest
import yaml
from object_kit import CRATE, SQUARE, advance, path, write, write_bowl

from sensor_sim import ConfigError, Simulation, Snapshot, messages
from sensor_sim.stream import Stream
from sensor_sim.sweep.plan import make_plan


@pytest.fixture
def objects(place):
    stool = '<mujoco><worldbody><body name="seat"><freejoint/><geom size=".1"/></body></worldbody></mujoco>'
    return {
        "walker": {"shape": "person", "path": path(SQUARE, loop=True)},
        "cart": CRATE | {"xyz": [0, 1, 0.1], "path": path(SQUARE)},
        "crate": CRATE | {"xyz": [0.45, 1.1, 0.12], "color": [1, 0, 0]},
        "bowl": {"file": write_bowl(sections=6), "xyz": [0, 3, 0], "static": True},
        "stool": {"file": write("stool.xml", stool), "xyz": [0, 4, 0.1]},
    }


def everything(sim, env=0):
    return sim.world.motion.bodies_at([sim.time_ns])[env].tobytes()


def run_out(sim):
    stream = Stream(sim, 0.1)
    sent = stream.changes()
    while not stream.is_over:
        sent += stream.step()
    return sent


def test_a_batch_a_reset_and_a_snapshot_repeat_a_lone_run(place, objects):
    lone, batch = place(objects), place(objects, n_envs=2)
    advance(batch, 0.1)
    batch.reset(envs=1)
    advance(batch, 0.1)
    batch.snapshot().save("saved.npz")
    other = place(objects, n_envs=2)
    other.restore(Snapshot.load("saved.npz"))
    for sim in (batch, other):
        advance(sim, 0.1)
    for env, seconds in ((1, 0.2), (0, 0.1)):
        advance(lone, seconds)
        assert everything(lone) == everything(batch, env) == everything(other, env)


def test_a_snapshot_of_a_loose_object_does_not_fit_one_on_a_path(place, objects):
    with pytest.raises(ConfigError, match="objects on paths differ"):
        place({"cart": objects["cart"]}).restore(place({"cart": CRATE}).snapshot())


def test_the_stream_shows_them_and_its_config_starts_the_same_run(place, objects, monkeypatch):
    sent = run_out(place(objects))
    last = {topic.name.rpartition("/")[2]: messages.deserialize(data, topic.type) for _, topic, data in sent}
    assert "joint_states" not in last
    frames = {each.child_frame_id: each for topic in ("tf", "tf_static") for each in last[topic].transforms}
    assert (
        frames["walker"].header.frame_id == "world"
        and frames["walker/left_shin"].header.frame_id == "walker/left_thigh"
    )
    assert frames["walker"].transform.translation.x == pytest.approx(0.12, abs=0.02)
    markers = collections.defaultdict(set)
    for marker in last["scene"].markers:
        markers[marker.ns].add(marker.header.frame_id)
    assert markers.keys() == {"world", *objects} and set().union(*map(markers.get, objects)) <= frames.keys()

    again = Path(write("elsewhere/again.yaml", last["config"].data)).absolute()
    monkeypatch.chdir(again.parent)
    with Simulation.from_file(again) as sim:
        assert [data for *_, data in run_out(sim)] == [data for *_, data in sent]


def test_an_object_keeps_its_frames_where_robots_leave_theirs_to_other_nodes(place, objects):
    sensors = {"imu": {"type": "imu", "link": "walker/torso"}}
    sent = run_out(place({"walker": objects["walker"]}, tf={"base": "none", "links": False}, sensors=sensors))
    moving = next(messages.deserialize(data, topic.type) for _, topic, data in sent if topic.name == "/tf")
    assert {"walker", "walker/torso"} <= {each.child_frame_id for each in moving.transforms}


def test_a_sweep_takes_their_files_along(objects):
    write("rig.yaml", yaml.safe_dump({"/**": {"ros__parameters": {"objects": objects}}}))
    plan = make_plan("rig.yaml", 0.1, {"objects.crate.mass": [1.0, 2.0]})
    assert {Path(name).name for name in plan.files} >= {"path.csv", "bowl.stl", "stool.xml"}
