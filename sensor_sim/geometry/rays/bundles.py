"""Casting any rays at a scene that is posed for one instant."""

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, add, scale, store
from sensor_sim.geometry.affine import row_at
from sensor_sim.geometry.rays.casting import cast
from sensor_sim.geometry.rays.packet import LANES, new_packet, set_ray, skip_ray
from sensor_sim.geometry.rays.scene import MISS, RAY_START, Scene
from sensor_sim.geometry.rays.surface import surface_at


@kernel(_nrt=False)
def cast_bundle(
    scene: Scene, origins: Array, directions: Array, far: float, distances: Array, normals: Array, geoms: Array
) -> None:
    """Cast (rays, 3) rays, given in the world frame, and fill in the last three arrays for those that hit."""
    packet = new_packet()
    for first in range(0, len(origins), LANES):
        count = min(LANES, len(origins) - first)
        for lane in range(count):
            set_ray(packet, lane, row_at(origins, first + lane), row_at(directions, first + lane), RAY_START, far, 0.0)
        for lane in range(count, LANES):
            skip_ray(packet, lane)
        cast(scene, packet)
        for lane in range(count):
            if packet.primitive[lane] != MISS:
                ray, distance = first + lane, packet.distance[lane] * 1.0
                direction = row_at(directions, ray)
                point = add(row_at(origins, ray), scale(direction, distance))
                hit = surface_at(scene, packet.primitive[lane], packet.u[lane], packet.v[lane], point, direction, 0.0)
                distances[ray], geoms[ray] = distance, hit.geom
                store(normals[ray], 0, hit.face_normal)
