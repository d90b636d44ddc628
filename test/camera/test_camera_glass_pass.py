"""A depth camera draws again only the pixels that show glass, unless its own labels are in use."""

import numpy as np
import pytest
from camera_kit import EVERY_GEOM_ASSETS, RIGID_GEOMS

PANES = """
<body name="pane" pos="1.5 .4 0" euler="20 0 15"><geom type="box" size=".01 .5 .4"/></body>
<body name="visor" pos=".2 -.1 0"><geom type="box" size=".002 .03 .05"/></body>
<body name="mirror" pos="2 -.9 .3"><geom type="box" size=".01 .2 .2"/></body>"""
MATERIALS = {"pane": {"material": "glass"}, "visor": {"material": "glass"}, "mirror": {"material": "mirror"}}


@pytest.mark.parametrize("keys", [{}, {"readout_time": 0.02}, {"depth": {"signal_range": 3}, "antialiasing": True}])
def test_depth_is_that_of_a_camera_which_draws_every_pixel_again(studio, keys):
    def depths(*channels):
        settings = {"materials": MATERIALS, "n_envs": 2}
        lens = {"width": 83, "height": 61, "near": 0.3, "channels": ["color", "depth", *channels]}
        sim = studio(RIGID_GEOMS + PANES, EVERY_GEOM_ASSETS, settings=settings, **lens | keys)
        sim.set_velocity("rig", (0, 0, 0), [(0, 0, 0.5), (0, 0, 30)])
        frames = [sample.data.numpy().depth for sample in sim.step(50)]
        return np.array(frames)

    expected = depths("segmentation")
    assert 0.03 < np.isnan(expected[:, 0]).mean() < 0.5
    np.testing.assert_allclose(depths(), expected, atol=1e-4)
