"""A person, 1.75 m tall, who stands on the origin and faces along x."""

import zlib
from collections.abc import Sequence

import mujoco
import numpy as np
import scipy

from sensor_sim.compute.spatial import Array
from sensor_sim.loading.meshes.assets import VISUAL, Assets
from sensor_sim.loading.meshes.part import MeshPart
from sensor_sim.loading.objects.steering import make_weightless
from sensor_sim.model.skeleton import LIMBS

_SIDES_OF_A_RING = 14

# A surface runs upwards through level ellipses, each given as z, its centre's x and y, and its half axes along x and y.
# They are in millimetres, and those of an arm or a leg are the left one's.
# fmt: off
_SURFACES = {
    "pelvis": [
        ("trousers", [(820, 0, 0, 30, 50), (860, -5, 0, 85, 140), (930, -10, 0, 108, 172),
                      (1000, -3, 0, 98, 155), (1050, 0, 0, 85, 135)]),
    ],
    "torso": [
        ("shirt", [(955, -4, 0, 108, 170), (975, -4, 0, 114, 176), (1100, 3, 0, 104, 155),
                   (1290, 8, 0, 120, 172), (1400, -5, 0, 100, 185), (1455, -12, 0, 72, 165),
                   (1500, -14, 0, 55, 65)]),
        ("skin", [(1470, -12, 0, 54, 56), (1530, -4, 0, 48, 48), (1590, 2, 0, 52, 52)]),
        ("skin", [(1522, 62, 0, 14, 16), (1540, 45, 0, 46, 43), (1580, 20, 0, 78, 64),
                  (1640, 8, 0, 94, 74), (1700, 8, 0, 84, 66), (1735, 5, 0, 40, 35)]),
        ("skin", [(1598, 98, 0, 8, 10), (1607, 102, 0, 17, 15), (1650, 96, 0, 6, 6)]),
        ("hair", [(1575, -30, 0, 36, 42), (1610, -25, 0, 64, 66), (1660, -12, 0, 86, 80),
                  (1700, 5, 0, 98, 77), (1732, 8, 0, 73, 57), (1750, 5, 0, 18, 15)]),
        *(("skin", [(1605, 8, y, 5, 4), (1635, 2, y, 15, 9), (1655, 2, y, 6, 5)])
          for y in (75, -75)),
        *(("shoes", [(1641, 92, y, 2, 3), (1647, 92, y, 5, 10), (1653, 92, y, 2, 3)])
          for y in (31, -31)),
    ],
    "thigh": [
        ("trousers", [(445, 0, 88, 25, 25), (500, 2, 88, 61, 58), (620, 5, 89, 73, 68),
                      (800, 2, 90, 90, 84), (920, -3, 87, 90, 83), (985, 0, 80, 40, 40)]),
    ],
    "shin": [
        ("trousers", [(85, -2, 88, 46, 42), (200, -6, 88, 48, 44),
                      (370, -10, 88, 62, 56), (500, 0, 88, 60, 57), (550, 0, 88, 28, 28)]),
    ],
    "foot": [
        ("soles", [(0, 60, 90, 125, 47), (10, 60, 90, 133, 52), (20, 60, 90, 132, 51)]),
        ("shoes", [(18, 60, 90, 130, 50), (45, 53, 90, 118, 47), (70, 20, 88, 78, 42),
                   (110, -2, 88, 40, 35)]),
    ],
    "upper_arm": [
        ("shirt", [(1092, -20, 223, 18, 18), (1130, -20, 222, 43, 40), (1270, -14, 210, 52, 45),
                   (1390, -10, 190, 58, 52), (1435, -10, 178, 47, 45), (1460, -10, 160, 20, 20)]),
    ],
    "forearm": [
        ("shirt", [(905, 15, 234, 31, 28), (1050, -8, 228, 43, 39), (1130, -20, 222, 42, 39),
                   (1165, -20, 220, 18, 18)]),
        ("skin", [(735, 34, 220, 12, 6), (765, 33, 228, 33, 12), (830, 27, 236, 41, 18),
                  (880, 19, 235, 26, 19), (920, 13, 234, 25, 20)]),
        ("skin", [(790, 73, 218, 5, 5), (810, 67, 220, 11, 10), (870, 34, 229, 14, 13)]),
    ],
}
# fmt: on
_COLORS = {
    "shirt": [(0.85, 0.4, 0.12), (0.18, 0.42, 0.7), (0.7, 0.17, 0.18), (0.2, 0.52, 0.38), (0.88, 0.72, 0.22)],
    "trousers": [(0.16, 0.22, 0.36), (0.22, 0.22, 0.24), (0.52, 0.45, 0.33)],
    "skin": [(0.93, 0.74, 0.62), (0.8, 0.6, 0.45), (0.62, 0.43, 0.3), (0.42, 0.28, 0.2)],
    "hair": [(0.1, 0.08, 0.07), (0.27, 0.17, 0.1), (0.45, 0.43, 0.42)],
    "shoes": [(0.12, 0.11, 0.11)],
    "soles": [(0.8, 0.79, 0.75)],
}


def person_model(name: str, shirt: Sequence[float] | None, has_joints: bool) -> mujoco.MjSpec:
    """The name picks the colours, so that a crowd is varied and a run repeats."""
    colors = {
        stuff: (*choices[zlib.crc32(f"{name} {stuff}".encode()) % len(choices)], 1.0)
        for stuff, choices in _COLORS.items()
    }
    spec = mujoco.MjSpec()
    assets, bodies = Assets(spec, "person"), {"": spec.worldbody}
    for link, limb in LIMBS.items():
        offset = np.subtract(limb.origin, LIMBS[limb.parent].origin if limb.parent else 0)
        body = bodies[link] = bodies[limb.parent].add_body(name=link, pos=offset)
        make_weightless(body)
        if has_joints:
            kind = mujoco.mjtJoint.mjJNT_HINGE if limb.parent else mujoco.mjtJoint.mjJNT_SLIDE
            body.add_joint(name=link, type=kind, axis=limb.axis)
        for stuff, rings in _SURFACES[link.removeprefix("left_").removeprefix("right_")]:
            mirrored = np.multiply(rings, (1, 1, -1 if link.startswith("right_") else 1, 1, 1)) / 1000
            part = MeshPart(_surface_through(mirrored) - limb.origin)
            color = shirt if shirt and stuff == "shirt" else colors[stuff]
            body.add_geom(mass=0, **VISUAL, **assets.visual_geom(part, color))
    return spec


def _surface_through(rings: Array) -> Array:
    """The triangles of a smooth, closed surface through the ellipses."""
    rows = np.arange(len(rings))
    between = scipy.interpolate.PchipInterpolator(rows, rings)(np.linspace(0, rows[-1], 2 * len(rings) - 1))
    z, x, y, half_x, half_y = np.vstack([rings[0] * (1, 1, 1, 0, 0), between, rings[-1] * (1, 1, 1, 0, 0)]).T[..., None]
    angles = np.linspace(0, 2 * np.pi, _SIDES_OF_A_RING, endpoint=False)
    points = np.stack(np.broadcast_arrays(x + half_x * np.cos(angles), y + half_y * np.sin(angles), z), axis=-1)
    following = np.roll(points, -1, axis=1)
    lower = np.stack([points[1:-1], following[1:-1], following[2:]], axis=2)
    upper = np.stack([points[:-2], following[1:-1], points[1:-1]], axis=2)
    return np.concatenate([lower, upper]).reshape(-1, 3, 3)
