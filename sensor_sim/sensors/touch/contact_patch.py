"""The solver's contacts on a pad, spread over the taxels that each object touches."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    Array,
    Vector,
    add,
    cross,
    dot,
    norm,
    point_velocity,
    quaternion_at,
    scale,
    subtract,
    to_local,
    unrotate,
    vector_at,
)
from sensor_sim.plugin import Contacts
from sensor_sim.plugin.kernels import Solids, gap_along, mount_in_geom, row_at
from sensor_sim.sensors.touch.load_sharing import share_load, tangents_of

IGNORED, FELT, BESIDE_PAD, UNDER_PAD = range(4)  # what a geom is to a pad

_LEAST_FACING = 0.25  # the cosine between a taxel's normal and a contact's, below which the contact is on another face
_CELL_RADIUS, _NEIGHBOURHOOD = 0.75, 1.5  # in pitches: enough to reach a cell's corners, and the taxels around a point
_CLOSE_ENOUGH = 0.01  # pitches by which the centre of pressure may miss


class Pads(NamedTuple):
    """The leading axis is the sensors'."""

    positions: Array
    normals: Array  # zero for a filler, which so faces no contact
    roles: Array  # by geom; the last stands for every flex
    settings: Array  # records of body, pitch, skin_depth, slip_ratio and is_pyramidal


class _Press(NamedTuple):
    """The contacts between two geoms, summed in the mount's frame."""

    load: float  # N along the normals
    force: Vector
    torque: Vector
    centre: Vector
    normal: Vector  # out of the pad
    level: float  # m from the taxels out to the object's surface
    overlap: float  # m
    friction_used: float  # 1 at the edge of the friction cone


@kernel(**INNER)
def pair_end(contacts: Contacts, env: int, start: int) -> int:
    """Where the run of contacts between the same two geoms ends."""
    geoms, end = contacts.geoms[env], start + 1
    while end < contacts.count[env] and geoms[end, 0] == geoms[start, 0] and geoms[end, 1] == geoms[start, 1]:
        end += 1
    return end


@kernel(**INNER)
def carried_position(position: Vector, body: Array, age: float) -> Vector:
    """Where a body has carried a contact that the solver found `age` seconds ago."""
    return add(position, scale(point_velocity(body, position), age))


@kernel
def spread_contacts(
    pads: Pads,
    solids: Solids,
    contacts: Contacts,
    ages: Array,
    bodies: Array,
    mounts: Array,
    forces: Array,
    torques: Array,
    slipping: Array,
) -> None:
    """Add to each taxel's force, torque about the mount and slip flag, which are (envs, sensors, taxels, ...)."""
    count = forces.shape[2]
    weights, shares, nearby = np.empty(count), np.empty(count), np.empty(count)
    for env in range(forces.shape[0]):
        for sensor in range(forces.shape[1]):
            positions, normals, roles = pads.positions[sensor], pads.normals[sensor], pads.roles[sensor]
            pad, mount, end = pads.settings[sensor], mounts[env, sensor], 0
            while end < contacts.count[env]:
                start, end = end, pair_end(contacts, env, end)
                side = 1 if roles[contacts.geoms[env, start, 1]] >= BESIDE_PAD else 0
                own, other = contacts.geoms[env, start, side], contacts.geoms[env, start, 1 - side]
                if roles[own] < BESIDE_PAD or roles[other] != FELT:
                    continue
                run, body = (env, start, end, side), bodies[env, pad.body]
                press = _sum_press(pad, positions, normals, roles[own], contacts, run, ages[env], body, mount, nearby)
                if not press.load > 0.0:
                    continue
                weights.fill(0.0)
                if other >= 0:
                    solid = solids.geoms[other]
                    frame = mount_in_geom(solid, bodies[env], mount)
                    _find_patch(solids, solid, frame, positions, normals, press, pad.skin_depth, weights)
                miss = share_load(positions, weights, press.centre, press.normal, pad.pitch, shares)
                if miss > _CLOSE_ENOUGH:  # the object, or the edge that bears its load, lies between taxels
                    for taxel in range(len(weights)):
                        weights[taxel] += pad.skin_depth * nearby[taxel]
                    miss = share_load(positions, weights, press.centre, press.normal, pad.pitch, shares)
                if miss < math.inf:
                    _add_press(pad, positions, press, shares, forces[env, sensor], torques[env, sensor])
                    if press.friction_used >= pad.slip_ratio:
                        for taxel in range(count):
                            slipping[env, sensor, taxel] |= shares[taxel] > 0.0


@kernel(**INNER)
def _sum_press(
    pad: Any,
    positions: Array,
    normals: Array,
    role: int,
    contacts: Contacts,
    run: tuple[int, int, int, int],
    age: float,
    body: Array,
    mount: Array,
    nearby: Array,
) -> _Press:
    """Sum a run's contacts on the pad's face, and weigh in `nearby` the taxels around those within its outline."""
    env, start, end, side = run
    turn, sign = quaternion_at(mount, ORIENTATION), 2.0 * side - 1.0
    force = torque = centre = normal = (0.0, 0.0, 0.0)
    load = level = overlap = shear = grip = 0.0
    for taxel in range(len(nearby)):
        nearby[taxel] = 0.0
    for contact in range(start, end):
        axis, push = vector_at(contacts.normal[env, contact], 0), vector_at(contacts.force[env, contact], 0)
        position = to_local(mount, carried_position(vector_at(contacts.position[env, contact], 0), body, age))
        outward, pressing = unrotate(turn, scale(axis, -sign)), abs(dot(push, axis))
        taxel = _nearest_taxel(positions, normals, position)
        offset, facing = subtract(position, row_at(positions, taxel)), row_at(normals, taxel)
        if dot(outward, facing) < _LEAST_FACING or (role == BESIDE_PAD and norm(offset) > pad.pitch):
            continue
        if norm(cross(offset, facing)) <= _CELL_RADIUS * pad.pitch:
            _weigh_neighbours(positions, normals, position, facing, pad.pitch, nearby)

        on_pad, couple = unrotate(turn, scale(push, sign)), vector_at(contacts.torque[env, contact], 0)
        force, torque = (
            add(force, on_pad),
            add(torque, add(cross(position, on_pad), unrotate(turn, scale(couple, sign)))),
        )
        centre, normal = add(centre, scale(position, pressing)), add(normal, scale(facing, pressing))
        load, overlap = load + pressing, max(overlap, -contacts.distance[env, contact])
        level += pressing * (dot(offset, facing) + contacts.distance[env, contact] / 2)
        first, second = tangents_of(axis)
        along, across = abs(dot(push, first)), abs(dot(push, second))
        shear += along + across if pad.is_pyramidal else math.hypot(along, across)
        grip += contacts.friction[env, contact] * pressing
    centre, normal = scale(centre, 1.0 / load), scale(normal, 1.0 / norm(normal))
    return _Press(load, force, torque, centre, normal, level / load, overlap, shear / grip)


@kernel(**INNER)
def _nearest_taxel(positions: Array, normals: Array, point: Vector) -> int:
    least, nearest = math.inf, 0
    for taxel in range(len(positions)):
        offset = subtract(point, row_at(positions, taxel))
        if dot(offset, offset) < least and norm(row_at(normals, taxel)) > 0.0:
            least, nearest = dot(offset, offset), taxel
    return nearest


@kernel(**INNER)
def _weigh_neighbours(
    positions: Array, normals: Array, point: Vector, facing: Vector, pitch: float, out: Array
) -> None:
    for taxel in range(len(positions)):
        aside = cross(subtract(point, row_at(positions, taxel)), facing)
        if dot(aside, aside) < (_NEIGHBOURHOOD * pitch) ** 2 and dot(row_at(normals, taxel), facing) >= _LEAST_FACING:
            out[taxel] += (1.0 - norm(aside) / (_NEIGHBOURHOOD * pitch)) ** 4


@kernel(**INNER)
def _find_patch(
    solids: Solids, solid: Any, mount: Any, positions: Array, normals: Array, press: _Press, skin: float, out: Array
) -> None:
    """How far the object would sink into a skin over each taxel. Rays start a skin's depth short of the object."""
    reach = skin + press.overlap
    for taxel in range(len(positions)):
        normal = row_at(normals, taxel)
        if dot(normal, press.normal) >= _LEAST_FACING:
            origin = add(row_at(positions, taxel), scale(normal, press.level - skin))
            gap = gap_along(solids, solid, mount, origin, normal, reach + skin) - skin
            out[taxel] = max(reach - max(gap, 0.0), 0.0)


@kernel(**INNER)
def _add_press(pad: Any, positions: Array, press: _Press, shares: Array, forces: Array, torques: Array) -> None:
    """Share out the force, the twist as shear around the patch, and as couples whatever torque is still missing."""
    middle, spread = (0.0, 0.0, 0.0), (0.1 * pad.pitch) ** 2  # a patch of one taxel has no lever for a twist
    for taxel in range(len(shares)):
        middle = add(middle, scale(row_at(positions, taxel), shares[taxel]))
    for taxel in range(len(shares)):
        lever = cross(press.normal, subtract(row_at(positions, taxel), middle))
        spread += shares[taxel] * dot(lever, lever)
    twist = dot(subtract(press.torque, cross(middle, press.force)), press.normal) / spread
    missing = press.torque
    for taxel in range(len(shares)):
        if shares[taxel] > 0.0:
            position = row_at(positions, taxel)
            swirl = scale(cross(press.normal, subtract(position, middle)), twist)
            force = scale(add(press.force, swirl), shares[taxel])
            _increase(forces[taxel], force)
            _increase(torques[taxel], cross(position, force))
            missing = subtract(missing, cross(position, force))
    for taxel in range(len(shares)):
        _increase(torques[taxel], scale(missing, shares[taxel]))


@kernel(**INNER)
def _increase(values: Array, amount: Vector) -> None:
    for axis in range(3):
        values[axis] += amount[axis]
