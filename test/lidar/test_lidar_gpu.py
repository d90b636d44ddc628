"""`device: cuda` against the CPU: under Numba's simulator or, with NUMBA_ENABLE_CUDASIM=0, on a real GPU."""

import numba
import numpy as np
import pytest
import torch

from sensor_sim import ConfigError
from sensor_sim.compute.gpu import open_gpu
from sensor_sim.pipeline.snapshots import Snapshot

CLUTTER = """
<mujoco>
  <option timestep="0.01" gravity="0 0 0"><flag contact="disable"/></option>
  <asset>
    <mesh name="wedge" vertex="0 0 0  1.6 0 0  0 1.2 0  0 0 1.4  1 1 1"/>
    <hfield name="hills" nrow="3" ncol="4" size="1.2 1.2 .5 .2" elevation="0 1 0 .3  .2 .9 .1 1  1 0 .5 .2"/>
  </asset>
  <worldbody>
    <geom type="plane" size="4 4 1" pos="0 0 -1.5" rgba=".1 .1 .1 1"/>
    <geom type="hfield" hfield="hills" pos="1 1 -1.2" rgba=".2 .2 .2 1"/>
    <geom type="sphere" size=".7" pos="-1.5 1 0" rgba=".3 .3 .3 1"/>
    <geom type="cylinder" size=".5 .8" pos="-1.5 -1 0" euler="20 30 0" rgba=".4 .4 .4 1"/>
    <geom type="ellipsoid" size=".9 .3 .6" pos="0 2 .5" rgba=".6 .6 .6 1"/>
    <body name="cart" pos="2 -1 0"><freejoint/>
      <geom type="capsule" size=".4 .6" euler="30 40 0"/><geom type="box" size=".2 .6 .5" pos="0 1.5 0"/>
    </body>
    <body pos="-.5 -2.5 -.5" mocap="true"><geom type="mesh" mesh="wedge"/></body>
    <flexcomp name="cloth" type="grid" dim="2" count="3 3 1" spacing="1 1 1" pos="0 0 .8" radius="1e-3">
      <contact selfcollide="none"/><edge damping="1"/>
    </flexcomp>
    <body name="rig"><freejoint/><geom size=".05"/></body>
  </worldbody>
</mujoco>"""
IS_SIMULATED = numba.config.ENABLE_CUDASIM
LIDAR = {"type": "lidar", "link": "rig", "xyz": [0, 0, 0.01], "elevation_deg": [-50, 50]}
LIDAR |= {"rings": 5, "columns": 24} if IS_SIMULATED else {"rings": 63, "columns": 500}
TINY = LIDAR | {"rings": 2, "columns": 6}


@pytest.fixture
def on_both(simulate):
    """Gives what a function returns for a moving simulation of two environments on the CPU, and for one on the GPU."""

    def run(function, **sensors):
        for device in ("cpu", "cuda"):
            sim = simulate(CLUTTER, sensors, n_envs=2, device=device)
            sim.set_velocity("rig", [(1, 0, 0), (0, -1, 1)], (0, 1, 2))
            sim.set_velocity("cart", (-2, 1, 0), (3, 0, 0), envs=[1])
            yield function(sim)

    return run


def assert_same_scan(on_cpu, on_gpu):
    for name, expected in on_cpu._asdict().items():
        actual = getattr(on_gpu, name)
        assert actual.is_cuda != IS_SIMULATED
        tolerance = 0.1 if name == "intensities" else 1e-3
        assert np.isclose(actual.cpu(), expected, rtol=0, atol=tolerance, equal_nan=True).mean() >= 0.999, name


@pytest.mark.parametrize(
    "keys",
    [
        {"points_frame": "world", "min_range": 1.15, "labels": True},
        {"pattern": "non_repeating", "noise": 0.02, "bias_sigma": 0.1, "random_walk": 0.1, "dropout_probability": 0.2},
        {"pattern": "grid", "elevation_deg": [-15, 15], "spacing": 0.15, "rolling": False, "capture_offset": 0.05},
    ],
)
def test_a_moving_scan_of_every_geom_type_is_the_cpus(on_both, keys):
    on_cpu, on_gpu = on_both(lambda sim: sim.step(10)[0].data, lidar=LIDAR | keys)
    assert on_cpu.ranges.isfinite().any()
    assert not torch.equal(*on_cpu.ranges)
    assert_same_scan(on_cpu, on_gpu)


@pytest.mark.parametrize("keys", [{"labels": True}, {"beam_divergence": 0.1, "echo_separation": 0.3}])
def test_textures_glass_mirrors_wide_beams_and_weather_are_the_cpus(simulate, keys):
    checked = """<texture name="t" type="2d" builtin="checker" width="8" height="8" rgb1=".2 .2 .2" rgb2="1 1 1"/>
      <material name="tiles" texture="t" texrepeat="3 3"/></asset>"""
    scene = CLUTTER.replace("</asset>", checked).replace('rgba=".1 .1 .1 1"', 'material="tiles"')
    sensors = {
        "lidar": LIDAR
        | keys
        | {"returns": "dual", "rpy": [0, 0, 0.1], "texel_intensity": True}
        | ({"rings": 3, "columns": 8} if IS_SIMULATED else {})
    }
    settings = {"materials": {"cart": {"material": "mirror"}, "cloth": {"material": "glass"}}}
    settings["world"] = {"weather": {"visibility": 8, "rain_rate": 200}}
    on_cpu, on_gpu = (simulate(scene, sensors, device=each, **settings).step(10)[0].data for each in ("cpu", "cuda"))
    assert on_cpu.second_ranges.isfinite().any()
    assert_same_scan(on_cpu, on_gpu)


def test_two_lidars_and_a_teleport_during_their_sweep(on_both):
    def scans(sim):
        sim.step(4)
        sim.set_pose("rig", (0.5, 0.2, -0.3), envs=[1])
        return [sample.data for sample in sim.step(6)]

    on_cpu, on_gpu = on_both(scans, front=TINY, back=TINY | {"rpy": [0, 0.3, 2], "ignore_links": "cart"})
    assert len(on_gpu) == 2
    for pair in zip(on_cpu, on_gpu, strict=True):
        assert_same_scan(*pair)


def test_readings_messages_and_snapshots_of_tensors_on_the_gpu(simulate, tmp_path):
    sensors = {"lidar": TINY | {"history": 2, "delay": 0.03, "noise": 0.01}, "imu": {"type": "imu", "link": "rig"}}
    sim = simulate(CLUTTER, sensors, n_envs=2, device="cuda")
    lidar = sim.sensors["lidar"]
    sim.step(11)
    sim.snapshot().save(tmp_path / "saved.npz")
    (sample,) = [sample for sample in sim.step(2) if sample.sensor == "lidar"]
    sim.restore(Snapshot.load(tmp_path / "saved.npz"))
    sim.step(2)
    sim.reset(envs=[0])
    ranges, history, packed = sample.data.ranges[1], lidar.read_history().data.ranges, sim.read_all()
    assert torch.equal(history[1, 0], ranges)
    assert history.count_nonzero() == ranges.numel()
    assert torch.equal(packed.data[1, packed.layout["lidar.ranges"].columns], history[1].ravel())
    ((_, payload),) = lidar.encode(sample, env=1)
    assert sample.data.numpy().intensities[1].max().tobytes() in bytes(payload)
    assert lidar.capture().data.ranges.device == ranges.device


def test_cuda_without_a_gpu_is_refused(simulate, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("there is a GPU")
    monkeypatch.setattr(numba.config, "ENABLE_CUDASIM", 0)
    open_gpu.cache_clear()
    with pytest.raises(ConfigError, match=r"device is 'cuda', but PyTorch .* cannot use it: .*Use device: cpu"):
        simulate(CLUTTER, device="cuda")
