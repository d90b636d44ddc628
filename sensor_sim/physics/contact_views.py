"""The one place that relies on how MuJoCo lays out its arena, which MuJoCo does not promise.

Asking Python's `MjData` for its contacts costs more than a small step does. But they always start the arena, so views
that are made once can serve every step. test/robots/test_contact_views.py fails if a release of MuJoCo changes that.
"""

import mujoco
from numpy.lib.stride_tricks import as_strided

from sensor_sim.compute.spatial import Array

CONTACT_FIELDS = ("geom", "pos", "frame", "dist", "friction", "adhesion", "dim", "efc_address")


def lasting_contact_views(data: mujoco.MjData) -> list[Array]:
    """One view for each of `CONTACT_FIELDS`, of which the first `data.ncon` rows are in use after any later step.

    `data` must hold a contact now, and must outlive the views.
    """
    views = [getattr(data.contact, name) for name in CONTACT_FIELDS]
    room = data.narena // views[0].strides[0]
    return [as_strided(view, (room, *view.shape[1:]), view.strides) for view in views]
