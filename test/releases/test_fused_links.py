"""That release fused a robot's fixed base if the world had `fusestatic`. Its snapshot lacks `stand`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sensor_sim import ConfigError, Simulation, Snapshot

FOLDER = Path(__file__).with_name("f81796e_fused")


def test_the_fused_links_are_where_a_run_from_the_start_has_them():
    with Simulation.from_file(FOLDER / "rig.yaml") as restored, Simulation.from_file(FOLDER / "rig.yaml") as whole:
        restored.restore(Snapshot.load(FOLDER / "snapshot.npz"))
        whole.step(100)
        contacts, model = restored.world.forces_at(restored.time_ns).contacts, restored.world.model
        assert contacts.count.tolist() == [1]
        assert {model.geom(geom).name for geom in contacts.geoms[0, 0]} == {"ball", "rim"}
        assert {model.body(body).name for body in contacts.bodies[0, 0]} == {"ball", "stand"}
        for _ in range(2):
            for link in ("stand", "arm", "ball"):
                assert np.allclose(restored.link_state(link), whole.link_state(link), atol=1e-6)
            assert [each.stamp_ns for each in restored.step(50)] == [each.stamp_ns for each in whole.step(50)]
            assert np.allclose(restored.read_all().data, whole.read_all().data, atol=1e-4)


def test_it_does_not_fit_a_world_that_has_more_links_for_another_reason(tmp_path):
    scene = shutil.copytree(FOLDER, tmp_path / "copy") / "scene.xml"
    scene.write_text(scene.read_text().replace('fusestatic="true"', ""))
    with (
        Simulation.from_file(scene.with_name("rig.yaml")) as sim,
        pytest.raises(ConfigError, match="another simulation"),
    ):
        sim.restore(Snapshot.load(FOLDER / "snapshot.npz"))


def test_a_link_still_has_the_shapes_of_the_fixed_links_that_are_fused_with_it(tmp_path, caplog):
    foot = '<body name="foot"><geom type="box" size="0.2 0.2 0.1" mass="2"/></body>'
    robot = f'<mujoco><worldbody><body name="base" pos="0 0 0.1"><freejoint/>{foot}</body></worldbody></mujoco>'
    (tmp_path / "robot.xml").write_text(robot)
    parameters = {"world": {"file": FOLDER / "scene.xml"}, "robots": {"robot": {"file": tmp_path / "robot.xml"}}}
    with Simulation.from_parameters(
        parameters | {"sensors": {"touch": {"type": "contact_force", "link": "base"}}}
    ) as sim:
        sim.step(300)
        assert sim.sensors["touch"].read().data.norm() == pytest.approx(2 * 9.81, rel=1e-3)
    assert "fusestatic> also fuses the fixed links" in caplog.text
