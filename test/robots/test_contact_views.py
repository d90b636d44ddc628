import mujoco
import numpy as np

from sensor_sim.physics.contact_views import CONTACT_FIELDS, lasting_contact_views


def test_mujoco_still_keeps_its_contacts_at_the_start_of_the_arena():
    boxes = "".join(
        f'<body pos="{index} 0 {0.1 + 0.02 * index}"><freejoint/><geom type="box" size=".1 .1 .1"/></body>'
        for index in range(6)
    )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom type="plane" size="0 0 1"/>{boxes}</worldbody></mujoco>'
    )
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 5)
    first_count, views = data.ncon, lasting_contact_views(data)
    mujoco.mj_step(model, data, 300)
    assert data.ncon > first_count > 0
    for name, view in zip(CONTACT_FIELDS, views, strict=True):
        assert np.array_equal(view[: data.ncon], getattr(data.contact, name)), (
            f"MuJoCo {mujoco.__version__} moves its contacts between steps: rewrite physics/contact_views.py"
        )
