"""What users wrote and stored with each release keeps working. A release's folder is never edited.

Each was made by that release itself. Its `rig.yaml` has every sensor type. The snapshot is of two environments after a
drive command, a reset, a joint trajectory and a `configure`. `continuation.npz` holds what the 40 steps after it
delivered: by sensor, capture time and availability time, each environment's validity and values.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from rosbags.highlevel import AnyReader

from sensor_sim import Simulation, Snapshot, messages
from sensor_sim.cli import app

each_release = pytest.mark.parametrize("release", [Path(__file__).with_name("f81796e")], ids=lambda path: path.name)
# These ride on models that the loader builds, whose motion a later release may correct.
ON_BUILT_MODELS = ("laser", "odom", "gnss", "lidar")


def command(*words):
    app(list(map(str, words)), standalone_mode=False)


def decoded(bag):
    """The messages by topic and type. Ours are decoded by today's definitions, not by those in the bag."""
    found = {}
    with AnyReader([bag]) as reader:
        for connection, time_ns, payload in reader.messages():
            message = messages.deserialize(payload, connection.msgtype)
            found.setdefault((connection.topic, connection.msgtype), []).append((time_ns, message))
    return found


def frames(found):
    sent = [message for (_, kind), each in found.items() if kind == "tf2_msgs/msg/TFMessage" for _, message in each]
    return {(each.header.frame_id, each.child_frame_id) for message in sent for each in message.transforms}


@each_release
def test_the_program_runs(release, own_registry):
    runpy.run_path(str(release / "program.py"))


@each_release
def test_the_parameter_file_gives_the_same_topics_times_and_frames(release, tmp_path):
    command("record", release / "rig.yaml", "--duration", 0.08, "--output", tmp_path / "bag")
    then, now = decoded(release / "bag"), decoded(tmp_path / "bag")
    assert len(then) > 30
    for topic, sent in then.items():
        assert [time_ns for time_ns, _ in now[topic]] == [time_ns for time_ns, _ in sent], topic
    assert frames(now) == frames(then)


@each_release
def test_the_configuration_in_the_bag_starts_a_run_with_no_warning(release, tmp_path, caplog):
    ((_, text),) = decoded(release / "bag")["/sensor_sim/config", "std_msgs/msg/String"]
    (tmp_path / "config.yaml").write_text(text.data.replace("/srv/rig", str(release)))
    with Simulation.from_file(tmp_path / "config.yaml") as sim:
        assert len(sim.sensors) == 20 and sim.step(20)
    assert caplog.messages == []


@each_release
def test_the_bag_opens_in_every_command(release, tmp_path, capsys):
    command("repair", release / "bag")
    assert "closed properly" in capsys.readouterr().out
    command("report", release / "bag", "--output", tmp_path / "report.html")
    command("rviz", release / "bag", "--output", tmp_path / "layout.rviz")
    command("video", release / "bag", "/eye/color/image_raw", "--output", tmp_path / "eye.mp4")
    for page in ("report.html", "layout.rviz"):
        assert "/lidar/points" in (tmp_path / page).read_text()
    assert (tmp_path / "eye.mp4").stat().st_size > 500


@each_release
def test_the_bag_is_repaired_after_a_kill(release, tmp_path):
    (original,) = (release / "bag").glob("*.mcap")
    (tmp_path / original.name).write_bytes(original.read_bytes()[:-500])
    command("repair", tmp_path)
    with AnyReader([release / "bag"]) as then, AnyReader([tmp_path]) as now:
        before, after = ([(each.topic, each.digest, *rest) for each, *rest in bag.messages()] for bag in (then, now))
    assert sorted(after) == sorted(before)


@each_release
def test_the_snapshot_delivers_its_pending_samples_and_goes_on_as_it_did(release):
    snapshot, expected = Snapshot.load(release / "snapshot.npz"), np.load(release / "continuation.npz")
    with Simulation.from_file(release / "rig.yaml", n_envs=2) as sim:
        sim.restore(snapshot)
        samples = sim.step(40)
    assert [f"{each.sensor} {each.capture_ns} {each.available_ns}" for each in samples] == expected.files
    assert len({each.sensor for each in samples if each.capture_ns <= snapshot.time_ns}) == 20
    for sample, name in zip(samples, expected.files, strict=True):
        fields = [sample.data] if isinstance(sample.data, torch.Tensor) else sample.data._asdict().values()
        values = np.hstack([tensor.reshape(2, -1).double().numpy() for tensor in (sample.valid, *fields)])
        if sample.capture_ns + sim.sensors[sample.sensor].span_ns <= snapshot.time_ns:
            np.testing.assert_array_equal(values, expected[name], name)
        else:  # another processor may round a pixel the other way
            tolerance = 1 if sample.sensor in ("eye", "gel") else 0.02 if sample.sensor in ON_BUILT_MODELS else 1e-4
            np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=tolerance, err_msg=name)


def test_a_snapshot_goes_on_with_a_robot_that_has_since_gained_a_drive_and_rollers():
    """Its wheels had been told to turn at 3 rad/s for 0.4 s, and it had come 0.111 m."""
    folder = Path(__file__).with_name("f81796e_mecanum")
    with Simulation.from_file(folder / "rig.yaml") as sim:
        sim.restore(Snapshot.load(folder / "snapshot.npz"))
        assert sim.joint_state("rr")[0].tolist() == pytest.approx([-1.2, -3.0], abs=1e-3)
        assert "load" in {sample.sensor for sample in sim.step(100)}
        assert sim.link_state("base")[0, :2].tolist() == pytest.approx([0.111 + 0.06, 0], abs=0.003)


def test_a_plugin_copied_from_the_releases_own_sensor_still_measures(simulate, own_registry):
    """The release's manual pointed to its force_torque.py as the example of a fast type."""
    runpy.run_path(str(Path(__file__).with_name("f81796e") / "copied_plugin.py"))
    load = '<body name="load"><joint type="slide" range="0 1"/><geom size=".1" mass="2"/></body>'
    sim = simulate(
        f"<mujoco><worldbody>{load}</worldbody></mujoco>", {"cell": {"type": "copied_force_torque", "link": "load"}}
    )
    sim.step(500)
    assert sim.sensors["cell"].read().data.force[0].tolist() == pytest.approx([0, 0, -2 * 9.81], abs=0.01)
