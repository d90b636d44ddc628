"""Casting a packet of rays."""

from typing import NamedTuple

from sensor_sim.compute.kernel import on_gpu
from sensor_sim.compute.lane_memory import load, save
from sensor_sim.compute.lanes import Floats, Ints, Vectors, lane, splat, to_ints, where
from sensor_sim.compute.spatial import Array, lerp
from sensor_sim.geometry.affine import frame_of, knots_around, real
from sensor_sim.geometry.rays.casting import cast, occlude
from sensor_sim.geometry.rays.packet import new_packet
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.geometry.rays.traversal import trace
from sensor_sim.render.shader import shader


class Rays(NamedTuple):
    origin: Vectors
    direction: Vectors  # unit
    near: Floats
    far: Floats  # 0 in an idle lane
    time: Floats  # from 0 to 1 across the scene's knots


class Hits(NamedTuple):
    distance: Floats  # 0 where the primitive is MISS
    primitive: Ints
    u: Floats  # the weights of a triangle's second and third corners
    v: Floats


@shader
def cast_rays(scene: Scene, rays: Rays, is_shadow: bool) -> Hits:
    """The nearest hits, from the ray engine. Of shadow rays, only whether the primitive is MISS means anything."""
    packet = new_packet()
    save_vectors(packet.origin, rays.origin)
    save_vectors(packet.direction, rays.direction)
    save(packet.near, rays.near)
    save(packet.distance, rays.far)
    save(packet.time, rays.time)
    save(packet.active, where(rays.far > 0.0, -1, 0))
    if is_shadow:
        occlude(scene, packet)
    else:
        cast(scene, packet)
    primitive = load(packet.primitive)
    return Hits(where(primitive == MISS, 0.0, load(packet.distance)), primitive, load(packet.u), load(packet.v))


@shader
def load_vectors(rows: Array) -> Vectors:
    return load(rows[0]), load(rows[1]), load(rows[2])


@shader
def save_vectors(rows: Array, vectors: Vectors) -> None:
    save(rows[0], vectors[0])
    save(rows[1], vectors[1])
    save(rows[2], vectors[2])


@shader
def _cast_one_ray(scene: Scene, rays: Rays, is_shadow: bool) -> Hits:
    if not rays.far > 0.0:
        return Hits(0.0, to_ints(MISS), 0.0, 0.0)
    distance, primitive, u, v = trace(scene, rays.origin, rays.direction, rays.near, rays.far, rays.time, is_shadow)
    return Hits(0.0 if primitive == MISS else distance, to_ints(primitive), u, v)


on_gpu(globals(), cast_rays=_cast_one_ray)


@shader
def frames_at(knots: Array, count: int, time: Floats) -> tuple[Vectors, Vectors, Vectors, Vectors]:
    """As `frame_at`. A packet's times are so close that one pair of knots serves all its lanes."""
    if count == 1:
        return splat(frame_of(knots[0]))
    before, after, _ = knots_around(count, lane(time, 0) * 1.0)
    a, b, share = splat(frame_of(knots[before])), splat(frame_of(knots[after])), time * real(count - 1) - real(before)
    return lerp(a[0], b[0], share), lerp(a[1], b[1], share), lerp(a[2], b[2], share), lerp(a[3], b[3], share)
