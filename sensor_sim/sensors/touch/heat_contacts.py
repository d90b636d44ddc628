"""The thermal conductances of the solver's contacts."""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    Array,
    Vector,
    add,
    cross,
    dot,
    lerp,
    norm,
    quaternion_at,
    scale,
    subtract,
    to_local,
    unrotate,
    vector_at,
)
from sensor_sim.plugin import Contacts
from sensor_sim.plugin.kernels import row_at
from sensor_sim.sensors.touch.contact_patch import carried_position, pair_end

_MOST_SAMPLES = 64  # along a side of each triangle of a contact's polygon
_FLATTEST_WEDGE = 1e-4  # its area over the square of its length
_LINE_WIDTH = 1e-9  # m: too little to count beside a face


class ThermalLinks(NamedTuple):
    """The masses are numbered: every link by its body id, and then the cells of the sensor's link."""

    conductivity: Array  # W/mK by body; 0 for a link that takes no part
    sizes: Array  # m by body: the sides of a lump, or of one of the sensor's cells; 0 for a reservoir
    radii: Array  # m by geom: how sharply it curves, for the area of a point contact
    body: int
    corner: Vector  # the grid's lowest, in the link's frame
    cells: tuple[int, int, int]
    depth_weight: float


@kernel
def contact_conductances(
    links: ThermalLinks, contacts: Contacts, env: int, age: float, bodies: Array, pairs: Array, conductances: Array
) -> tuple[Array, Array]:
    """`pairs` of masses and their `conductances` [W/K], with those that the contacts add."""
    body_count = len(links.conductivity)
    fractions = np.empty(links.cells[0] * links.cells[1] * links.cells[2])
    added, end = [(0, 0, 0.0) for _ in range(0)], 0
    while end < contacts.count[env]:
        start, end = end, pair_end(contacts, env, end)
        first, second = contacts.bodies[env, start, 0] + 0, contacts.bodies[env, start, 1] + 0  # as int64
        first, second = (second, first) if second == links.body else (first, second)
        depth = 0.0
        for contact in range(start, end):
            depth = max(depth, -contacts.distance[env, contact])
        if min(first, second) < 0 or min(links.conductivity[first], links.conductivity[second]) == 0.0 or depth == 0.0:
            continue
        normal = vector_at(contacts.normal[env, start], 0)
        near, far = _half_extent(links, bodies, first, normal), _half_extent(links, bodies, second, normal)
        if near + far == 0.0:
            continue
        # A reservoir holds its temperature as far from the contact as the other side's middle is.
        resistance = (near or far) / links.conductivity[first] + (far or near) / links.conductivity[second]
        points = contacts.position[env, start:end]
        radius = min(links.radii[contacts.geoms[env, start, 0]], links.radii[contacts.geoms[env, start, 1]])
        fractions.fill(0.0)
        area = _cover(links, points, normal, bodies[first], age, fractions)
        area = max(area, links.depth_weight * _indented_area(points, radius, depth))
        if first != links.body:
            added.append((first, second, area / resistance))
            continue
        for cell in range(len(fractions)):
            if fractions[cell] > 0.0:
                added.append((body_count + cell, second, fractions[cell] * area / resistance))

    known = len(conductances)
    all_pairs, all_conductances = np.empty((known + len(added), 2), np.int64), np.empty(known + len(added))
    for index in range(len(all_conductances)):
        link = (pairs[index, 0], pairs[index, 1], conductances[index]) if index < known else added[index - known]
        all_pairs[index, 0], all_pairs[index, 1], all_conductances[index] = link
    return all_pairs, all_conductances


@kernel(**INNER)
def _half_extent(links: ThermalLinks, bodies: Array, body: int, normal: Vector) -> float:
    x, y, z = unrotate(quaternion_at(bodies[body], ORIENTATION), normal)
    return dot((abs(x), abs(y), abs(z)), row_at(links.sizes, body)) / 2


@kernel(**INNER)
def _indented_area(points: Array, radius: float, depth: float) -> float:
    """Hertz's disc for a point; for a line, the strip that it sweeps."""
    length = norm(subtract(row_at(points, len(points) - 1), row_at(points, 0))) if len(points) == 2 else 0.0
    return math.pi * radius * depth + 2.0 * length * math.sqrt(radius * depth)


@kernel(**INNER)
def _cover(links: ThermalLinks, points: Array, normal: Vector, body: Array, age: float, fractions: Array) -> float:
    """The area of the polygon of contact points; `fractions` gets the part of it, or of their line, over each cell."""
    middle = (0.0, 0.0, 0.0)
    for point in range(len(points)):
        middle = add(middle, scale(row_at(points, point), 1.0 / len(points)))
    size, area, total = row_at(links.sizes, links.body), 0.0, 0.0
    for point in range(len(points)):
        start, finish = row_at(points, point), row_at(points, _next_around(points, point, middle, normal))
        wedge = abs(dot(cross(subtract(start, middle), subtract(finish, middle)), normal)) / 2
        longest = max(norm(subtract(start, middle)), norm(subtract(finish, start)))
        samples = min(int(4 * longest / min(size[0], size[1], size[2])) + 1, _MOST_SAMPLES)
        area += wedge
        along_line = 0.0
        if wedge <= _FLATTEST_WEDGE * longest**2:  # a line or a point: spread evenly from the middle to this end
            finish, wedge, along_line = start, 0.0, _LINE_WIDTH * (norm(subtract(start, middle)) + _LINE_WIDTH)
        for ring in range(samples):
            for step in range(samples):
                outward = (ring + 0.5) / samples
                sample = lerp(middle, lerp(start, finish, (step + 0.5) / samples), outward)
                weight = (wedge * outward + along_line) / samples**2
                fractions[_cell_at(links, to_local(body, carried_position(sample, body, age)))] += weight
                total += weight
    for cell in range(len(fractions)):
        fractions[cell] /= total
    return area


@kernel(**INNER)
def _next_around(points: Array, point: int, middle: Vector, normal: Vector) -> int:
    """The point that follows another, anticlockwise about the middle."""
    own = subtract(row_at(points, point), middle)
    least, following = math.inf, point
    for other in range(len(points)):
        offset = subtract(row_at(points, other), middle)
        turn = math.atan2(dot(cross(own, offset), normal), dot(own, offset))
        if turn != 0.0 and turn % (2 * math.pi) < least:
            least, following = turn % (2 * math.pi), other
    return following


@kernel(**INNER)
def _cell_at(links: ThermalLinks, point: Vector) -> int:
    cell = 0
    for axis in range(3):
        place = int((point[axis] - links.corner[axis]) / links.sizes[links.body, axis])
        cell = cell * links.cells[axis] + min(max(place, 0), links.cells[axis] - 1)
    return cell
