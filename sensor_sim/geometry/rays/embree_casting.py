"""Packets through Embree, and the callbacks through which it meets analytic shapes and copies of shared meshes."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, INNER, kernel, stack_allocator
from sensor_sim.compute.spatial import Array, subtract
from sensor_sim.geometry.affine import frame_of, turn_to_local
from sensor_sim.geometry.rays import embree_api as api
from sensor_sim.geometry.rays.analytic import (
    SHAPE,
    box_span,
    capsule_span,
    cylinder_span,
    ellipsoid_span,
    first_beyond,
    intersect_plane,
)
from sensor_sim.geometry.rays.packet import LANES, lane_vector, new_lanes, new_packet, packet_dtype, set_ray
from sensor_sim.geometry.rays.scene import MISS
from sensor_sim.geometry.tessellation import BOX, CAPSULE, CYLINDER, PLANE

TRIANGLES, ANALYTIC, COPIES = 0, 1, 2  # the ids of a part's geometries
SEEN, BLOCKS_LIGHT = 1, 2  # the bits of a mask
HALF = LANES // 2
# Embree groups a ray by the signs of its direction, but takes a component above -1e-18 as positive when it inverts
# it, and then the whole group misses. A robot at rest is turned by about that much.
_LEAST_COMPONENT = np.float32(1e-12)

_MESH = np.dtype([(name, "i8") for name in ("scene", "intersect", "occluded", "lanes")])  # as in `Handles`
USER_SHAPE = np.dtype([("shape", SHAPE), ("bounds", api.BOUNDS), ("mesh", _MESH)], align=True)
"""An element of the array that the user data of analytic shapes or of copies points to. Only a copy has a `mesh`."""

_USER_SHAPE_BYTES = USER_SHAPE.itemsize
_ROWS = packet_dtype(1).itemsize // 4
_new_query, _new_half_packet = stack_allocator(api.QUERY_ARGUMENTS), stack_allocator(packet_dtype(HALF))
_user_shape_at, _bounds_at = api.record_reader(USER_SHAPE), api.record_reader(api.BOUNDS)
_bounds_arguments_at = api.record_reader(api.BOUNDS_ARGUMENTS)
_intersect_arguments_at = api.record_reader(api.INTERSECT_ARGUMENTS)
_packet_at, _half_packet_at = api.record_reader(packet_dtype(LANES)), api.record_reader(packet_dtype(HALF))
_words_at = api.record_reader(np.dtype([("values", "i4", _ROWS * LANES)]))
_ACTIVE_ROW = _ROWS - 2


class Handles(NamedTuple):
    scene: int
    intersect: int  # the addresses of the functions for the widest native packet
    occluded: int
    lanes: int
    first_triangles: Array  # for each id in the top-level scene, where its primitives start in `triangles`
    triangles: Array


@kernel(**INNER, forceinline=False)
def cast_with_embree(handles: Handles, packet: Any, is_shadow: bool) -> None:
    any_active = 0
    for lane in range(LANES):
        any_active |= packet.active[lane]
        packet.mask[lane] = BLOCKS_LIGHT if is_shadow else SEEN
        packet.geometry[lane], packet.primitive[lane] = api.INVALID_ID, MISS
    if not any_active:
        return
    _query(handles, packet, is_shadow)
    for lane in range(LANES):
        if is_shadow:
            packet.primitive[lane] = 0 if packet.active[lane] and packet.distance[lane] < 0.0 else MISS
        elif packet.geometry[lane] in (ANALYTIC, COPIES):
            packet.primitive[lane] = packet.element[lane]
        elif packet.geometry[lane] == TRIANGLES:  # with no instance, it is a flex's
            first = handles.first_triangles[max(packet.instance[lane], 0)]
            packet.primitive[lane] = handles.triangles[first + packet.element[lane]]


@kernel(**INLINE)
def _query(handles: Any, packet: Any, is_shadow: bool) -> None:
    for axis in range(3):
        for lane in range(LANES):
            component = packet.direction[axis, lane]
            packet.direction[axis, lane] = _LEAST_COMPONENT if abs(component) < _LEAST_COMPONENT else component
    query, function = _new_query(), handles.occluded if is_shadow else handles.intersect
    query.flags, query.features = api.COHERENT_QUERY, -1
    if handles.lanes == LANES:
        api.call(function, (api.pointer_to(packet) + 4 * LANES * _ACTIVE_ROW, handles.scene, packet, query))
    else:
        half = _new_half_packet()
        words, half_words = _words_at(api.pointer_to(packet)).values, _words_at(api.pointer_to(half)).values
        for first in (0, HALF):
            for row in range(_ROWS):
                for lane in range(HALF):
                    half_words[row * HALF + lane] = words[row * LANES + first + lane]
            api.call(function, (api.pointer_to(half) + 4 * HALF * _ACTIVE_ROW, handles.scene, half, query))
            for row in range(_ROWS):
                for lane in range(HALF):
                    words[row * LANES + first + lane] = half_words[row * HALF + lane]


@kernel(_nrt=False)
def bounds_callback(address: int) -> None:
    arguments = _bounds_arguments_at(address)
    source = _user_shape_at(arguments.user_data + arguments.element * _USER_SHAPE_BYTES).bounds
    target = _bounds_at(arguments.bounds)
    for axis in range(3):
        target.lower[axis], target.upper[axis] = source.lower[axis], source.upper[axis]


@kernel(_nrt=False)
def packet_callback(address: int) -> None:
    arguments = _intersect_arguments_at(address)
    _meet_shape(arguments, _packet_at(arguments.packet), LANES)


@kernel(_nrt=False)
def half_packet_callback(address: int) -> None:
    arguments = _intersect_arguments_at(address)
    _meet_shape(arguments, _half_packet_at(arguments.packet), HALF)


@kernel(_nrt=False)
def copy_callback(address: int) -> None:
    arguments = _intersect_arguments_at(address)
    _meet_copy(arguments, _packet_at(arguments.packet), LANES)


@kernel(_nrt=False)
def half_copy_callback(address: int) -> None:
    arguments = _intersect_arguments_at(address)
    _meet_copy(arguments, _half_packet_at(arguments.packet), HALF)


@kernel(**INLINE)
def _meet_copy(arguments: Any, packet: Any, lanes: int) -> None:
    """Cast the rays again, at the shared mesh and in its frame. The parts use up Embree's one level of instances."""
    element = _user_shape_at(arguments.user_data + arguments.element * _USER_SHAPE_BYTES)
    inner, active, is_shadow = new_packet(), _words_at(arguments.active).values, False
    for lane in range(lanes):
        if active[lane]:
            start, step = _local_ray(element.shape, packet, lane)
            set_ray(inner, lane, start, step, packet.near[lane], packet.distance[lane], 0.0)
            inner.mask[lane], inner.geometry[lane] = packet.mask[lane], api.INVALID_ID
            is_shadow = packet.mask[lane] == BLOCKS_LIGHT
    _query(element.mesh, inner, is_shadow)
    for lane in range(lanes):
        if active[lane] and inner.distance[lane] < packet.distance[lane]:
            packet.distance[lane], packet.u[lane], packet.v[lane] = inner.distance[lane], inner.u[lane], inner.v[lane]
            packet.geometry[lane], packet.element[lane] = COPIES, element.shape.first + inner.element[lane]


@kernel(**INLINE)
def _meet_shape(arguments: Any, packet: Any, lanes: int) -> None:
    """Serves both kinds of query, since the rays of a shadow query are those of a whole packet too."""
    element = _user_shape_at(arguments.user_data + arguments.element * _USER_SHAPE_BYTES)
    distances, active = new_lanes().values, _words_at(arguments.active).values
    _intersect_lanes(element.shape, packet, lanes, distances)
    for lane in range(lanes):
        if active[lane] and distances[lane] < packet.distance[lane]:
            packet.distance[lane] = -math.inf if packet.mask[lane] == BLOCKS_LIGHT else distances[lane]
            packet.geometry[lane], packet.element[lane] = ANALYTIC, element.shape.first
            packet.u[lane] = packet.v[lane] = 0.0


@kernel(**INLINE)
def _intersect_lanes(shape: Any, packet: Any, lanes: int, distances: Array) -> None:
    """`intersect_shape` with a loop for each kind, which the compiler turns into vector instructions."""
    size, near = shape.size, packet.near
    if shape.kind == PLANE:
        for lane in range(lanes):
            start, step = _local_ray(shape, packet, lane)
            distances[lane] = intersect_plane(size, start, step, near[lane])
    elif shape.kind == BOX:
        for lane in range(lanes):
            distances[lane] = first_beyond(box_span(size, *_local_ray(shape, packet, lane)), near[lane])
    elif shape.kind == CYLINDER:
        for lane in range(lanes):
            distances[lane] = first_beyond(cylinder_span(size, *_local_ray(shape, packet, lane)), near[lane])
    elif shape.kind == CAPSULE:
        for lane in range(lanes):
            distances[lane] = first_beyond(capsule_span(size, *_local_ray(shape, packet, lane)), near[lane])
    else:
        for lane in range(lanes):
            distances[lane] = first_beyond(ellipsoid_span(size, *_local_ray(shape, packet, lane)), near[lane])


@kernel(**INLINE)
def _local_ray(shape: Any, packet: Any, lane: int) -> Any:
    frame = frame_of(shape.frame)
    start = turn_to_local(frame, subtract(lane_vector(packet.origin, lane), frame[3]))
    return start, turn_to_local(frame, lane_vector(packet.direction, lane))
