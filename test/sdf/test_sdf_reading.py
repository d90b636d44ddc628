import math

import numpy as np

from sensor_sim.loading.sdf import read_world
from sensor_sim.model.options import WorldOptions


def test_an_include_is_placed_by_its_pose(tmp_path):
    (tmp_path / "models/crate").mkdir(parents=True)
    (tmp_path / "models/crate/model.sdf").write_text(
        '<sdf version="1.9"><model name="crate"><link name="a"><pose>1 0 0 0 0 0</pose></link></model></sdf>'
    )
    (tmp_path / "w.sdf").write_text(
        """<sdf version="1.9"><world name="w"><include><uri>model://sun</uri></include><model name="outer">
        <include><uri>model://crate</uri><pose degrees="true">0 0 2 0 0 90</pose></include></model></world></sdf>"""
    )
    document = read_world(WorldOptions(file=tmp_path / "w.sdf"))
    [link] = document.models[0].links
    assert (link.name, document.lights[0].name) == ("crate::a", "sun")
    np.testing.assert_allclose(link.pose, [0, 1, 2, 0, 0, math.sqrt(0.5), math.sqrt(0.5)], atol=1e-12)
