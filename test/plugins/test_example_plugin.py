import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sensor_sim import messages
from sensor_sim.messages.point_cloud import cloud_points

EXAMPLES = [Path(__file__).parents[2] / "examples" / f"{name}_plugin" for name in ("barometer", "obstacles")]
WALL_AND_CART = """
<mujoco>
  <option gravity="0 0 0"/>
  <worldbody>
    <geom type="box" size=".5 1.5 1" pos="2.5 0 0"/>
    <body name="cart"><freejoint/><geom type="box" size=".1 .1 .1"/></body>
  </worldbody>
</mujoco>"""
LIFT = '<mujoco><worldbody><body name="lift" mocap="true"/></worldbody></mujoco>'


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    """Installed by pip, and never imported here: only their entry points can find them."""
    folder = tmp_path_factory.mktemp("plugin")
    sources = [shutil.copytree(example, folder / example.name) for example in EXAMPLES]
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", folder / "site", *sources]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, env=os.environ | {"PIP_CONSTRAINT": ""})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        yield


@pytest.mark.parametrize("rate", [50, 250])
def test_the_filter_has_its_time_constant_at_any_rate(simulate, rate):
    sim = simulate(LIFT, {"air": {"type": "barometer", "link": "lift", "time_constant": 0.1, "rate": rate}})
    assert sim.step(50)[-1].data.item() == 101_325
    sim.set_pose("lift", position=[0, 0, 100])
    above = 101_325 * np.exp(-100 / 8434)
    assert sim.step(50)[-1].data.item() == pytest.approx(above + (101_325 - above) / np.e, abs=1e-6)


def test_gusts_pass_through_the_filter_and_readout_noise_does_not(simulate):
    filtered = {"type": "barometer", "time_constant": 0.1}
    sim = simulate(LIFT, {"gusty": filtered | {"gusts": 10}, "noisy": filtered | {"noise": 10}}, n_envs=2000)
    sim.step(500)
    kept = np.exp(-0.02 / 0.1)
    assert sim.sensors["gusty"].read().data.std() == pytest.approx(10 * np.sqrt((1 - kept) / (1 + kept)), rel=0.05)
    assert sim.sensors["noisy"].read().data.std() == pytest.approx(10, rel=0.05)
    assert (sim.sensors["gusty"].read_truth().data == 101_325).all()


def test_it_publishes_its_own_message_and_markers(simulate):
    sim = simulate(LIFT, {"air": {"type": "barometer", "xyz": [0, 0, 2], "noise": 1e-3, "draw_debug": True}})
    (sample,) = sim.step()
    published = {
        topic.name: messages.deserialize(data, topic.type) for topic, data in sim.sensors["air"].encode(sample)
    }
    assert published["air/pressure"].fluid_pressure == pytest.approx(101_325 * np.exp(-2 / 8434), abs=0.01)
    assert published["air/pressure"].variance == pytest.approx(1e-6)
    assert published["air/markers"].markers[-1].points[0].z == pytest.approx(-2, abs=0.01)


def test_the_obstacle_detector_lists_only_the_rays_that_hit(simulate):
    fan = {"type": "obstacles", "link": "cart", "rays": 5, "draw_debug": True}
    sim = simulate(WALL_AND_CART, {"wide": fan, "narrow": fan | {"fov_deg": 40, "range_rate": {"bias": 1}}}, n_envs=2)
    sim.set_pose("cart", orientation=[0, 0, 1, 0], envs=[1])  # it faces away from the wall
    sim.set_velocity("cart", linear=[3, 0, 0])
    samples = {sample.sensor: sample for sample in sim.step()}
    for name, degrees, bias in (("wide", [-30, 0, 30], 0), ("narrow", [-20, -10, 0, 10, 20], 1)):
        angles, sample = np.radians(degrees), samples[name]
        assert sample.data.count.tolist() == [len(angles), 0] and not sample.data.position[1].any()
        seen, away = (
            {
                topic.name: messages.deserialize(data, topic.type)
                for topic, data in sim.sensors[name].encode(sample, env=env)
            }
            for env in range(2)
        )
        expected = [(2, 2 * np.tan(angle), 0, bias - 3 * np.cos(angle)) for angle in angles]
        np.testing.assert_allclose(cloud_points(seen[f"{name}/points"]).tolist(), expected, atol=1e-5)
        assert len(seen[f"{name}/markers"].markers[-1].points) == len(angles) and away[f"{name}/points"].width == 0
