"""`device: cuda` against the CPU: under Numba's simulator or, with NUMBA_ENABLE_CUDASIM=0, on a real GPU."""

import numba
import numpy as np
import pytest
import torch
from camera_kit import ALL_CHANNELS, BALL, EVERY_GEOM, EVERY_GEOM_ASSETS, RIGID_GEOMS, WALL, pixels, published

IS_SIMULATED = numba.config.ENABLE_CUDASIM
LENS = {"width": 9, "height": 7, "fx": 6} if IS_SIMULATED else {"width": 203, "height": 150, "fx": 130}
NOISY = {"color": {"shot_noise": 3, "noise": 1}, "depth": {"baseline": 0.1, "disparity_noise": 0.01, "min_range": 1}}


@pytest.mark.parametrize(
    "keys",
    [
        {"channels": ALL_CHANNELS, "readout_time": 0.004, "distortion": [-0.1, 0.02, 0, 0], **NOISY},
        {"antialiasing": True, "shadows": False, "color": {"encoding": "mono8"}, "near": 2.7},
        {"renderer": "pathtrace", "samples": 1 if IS_SIMULATED else 16, "bounces": 1, "aperture": 0.01},
    ],
)
def test_a_moving_frame_of_every_geom_type_is_the_cpus(studio, keys):
    def frame(device):
        sim = studio(EVERY_GEOM, EVERY_GEOM_ASSETS, 0.3, settings={"n_envs": 2, "device": device}, **LENS, **keys)
        sim.set_pose("rig", (0.1, 0.13, 0), envs=[1])
        sim.set_velocity("cart", (0, 9, 0), (3, 0, 0))
        return sim.step(2)[0].data

    on_cpu, on_gpu = frame("cpu"), frame("cuda")
    assert not torch.equal(*on_cpu.color)
    for name, expected in on_cpu._asdict().items():
        actual = getattr(on_gpu, name)
        assert actual.is_cuda != IS_SIMULATED
        # A packet on the CPU takes as many taps of a texture as its most slanted ray, and a thread only its own.
        tolerance, share = (4, 0.9) if "color" in name else (1e-3, 0.999)
        agrees = torch.isclose(actual.cpu().float(), expected.float(), rtol=0, atol=tolerance, equal_nan=True)
        assert agrees.float().mean() >= share, (name, (~agrees).nonzero(), actual.cpu()[~agrees], expected[~agrees])


def test_fog_exposure_and_depth_errors_are_the_cpus(studio):
    color = {"vignetting": 0.5, "auto_exposure": True}
    depth = {"noise": 0.01, "noise_window": 3, "flying_pixels": 0.7, "edge_holes": 0.2, "signal_range": 6}
    scene = {"world": {"weather": {"visibility": 30}}, "materials": {"pane": {"material": "glass"}}}
    bodies = WALL + BALL.replace(".25", ".6") + '<geom name="pane" type="box" size=".01 .3 1" pos="1 .5 0"/>'

    def frame(device):
        lens = LENS | {"fx": None}
        sim = studio(bodies, settings={"device": device, **scene}, color=color, depth=depth | LENS, **lens)
        return sim.step()[0].data

    on_cpu, on_gpu = frame("cpu"), frame("cuda")
    assert on_cpu.depth.isnan().any() and ((on_cpu.depth > 2.0) & (on_cpu.depth < 3.8)).any()
    assert torch.isclose(on_gpu.depth.cpu(), on_cpu.depth, atol=1e-3, equal_nan=True).float().mean() > 0.99
    assert ((on_gpu.color.cpu().float() - on_cpu.color).abs() <= 2).float().mean() > 0.99


def test_light_buffers_indirect_light_and_maps_are_the_cpus(studio):
    # The image is even, since the two take different numbers of taps.
    layers = "".join(f'<layer role="{role}" texture="even"/>' for role in ("rgb", "normal", "orm"))
    even = '<texture name="even" type="2d" builtin="flat" rgb1=".7 .6 .9" rgb2=".7 .6 .9" width="2" height="2"/>'
    assets = EVERY_GEOM_ASSETS + f'{even}<material name="mapped">{layers}</material>'
    bodies = RIGID_GEOMS.replace('"tiles"', '"mapped"').replace('"cube"', '"mapped"')
    bodies += '<light type="directional" dir="1 1 -2"/>'

    def color(device):
        keys = {"indirect_light": True, "indirect_spacing": 1.0, "channels": ["color"], "rpy": [0, 0.3, 0], **LENS}
        return studio(bodies, assets, 0.3, settings={"device": device}, **keys).step(2)[0].data.color.cpu().float()

    assert ((color("cuda") - color("cpu")).abs() <= 1).float().mean() >= 0.999


def test_cameras_of_different_sizes_publish_from_the_gpu(studio):
    others = {"small": {"type": "camera", "link": "rig", "width": 2, "height": 3, "xyz": [0.05, 0, 0]}}
    topics = published(studio(others=others, settings={"device": "cuda"}, width=5, height=2))
    np.testing.assert_allclose(pixels(topics["camera/depth/image_raw"], np.float32), np.full((2, 5), 4), atol=1e-5)
    np.testing.assert_allclose(pixels(topics["small/depth/image_raw"], np.float32), np.full((3, 2), 3.95), atol=1e-5)
    assert (pixels(topics["small/color/image_raw"]) == (204, 102, 51)).all()
