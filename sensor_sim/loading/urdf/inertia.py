"""Links' inertias, mended where they are missing or could not exist."""

from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.urdf.elements import child, number, origin

_LEAST_MASS = 1e-9  # kg
_LEAST_MOMENT = 1e-13  # kg m²
_DENSITY = 500.0  # kg/m³ of a link's bounding box, which the link seldom fills
_TOKEN_SIDE = 0.03  # m; of a link with no shape


def has_mass(link: Element) -> bool:
    return number(child(child(link, "inertial"), "mass"), "value", "0") >= _LEAST_MASS


def set_inertia(body: mujoco.MjsBody, link: Element, bounds: Array | None, needs_mass: bool) -> bool:
    """Give the body the link's inertia, and say whether it had to be mended.

    `bounds` are the lowest and highest corner of the link's shapes. A link may stay massless unless it `needs_mass`.
    """
    inertial = child(link, "inertial")
    mass, frame = number(child(inertial, "mass"), "value", "0"), origin(inertial)
    sides = np.full(3, _TOKEN_SIDE) if bounds is None else np.maximum(bounds[1] - bounds[0], _TOKEN_SIDE / 10)
    box_moments_per_kg = (sides @ sides - sides**2) / 12
    if mass < _LEAST_MASS:
        if needs_mass:
            mass = _DENSITY * sides.prod()
            _assign(body, mass, np.zeros(3) if bounds is None else bounds.mean(0), mass * box_moments_per_kg, np.eye(3))
        return needs_mass or mass < 0

    xx, xy, xz, yy, yz, zz = (
        number(child(inertial, "inertia"), f"i{axes}", "0") for axes in ("xx", "xy", "xz", "yy", "yz", "zz")
    )
    moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    if moments[0] < _LEAST_MOMENT:
        _assign(body, mass, frame[:3], np.maximum(mass * box_moments_per_kg, _LEAST_MOMENT), np.eye(3))
        return True
    # No body has one moment above the sum of the other two; a rounded flat plate is not worth a warning.
    shortfall = max(moments[2] * (1 + 1e-9) - moments[0] - moments[1], 0.0)
    moments[:2] += shortfall / 2
    _assign(body, mass, frame[:3], moments, rotation_matrices(frame[3:]) @ axes * np.linalg.det(axes))
    return bool(shortfall > 1e-3 * moments[2])


def _assign(body: mujoco.MjsBody, mass: float, center: Array, moments: Array, axes: Array) -> None:
    body.explicitinertial = True
    body.mass, body.ipos, body.inertia = mass, center, moments
    body.iquat = np.roll(Rotation.from_matrix(axes).as_quat(), 1)
