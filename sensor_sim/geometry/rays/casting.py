"""Casting packets of rays from kernels, with whichever engine the scene was built for."""

from typing import Any

from numba.extending import overload

from sensor_sim.compute.kernel import INLINE, INNER, kernel, on_gpu
from sensor_sim.compute.numba_internals import tuple_class
from sensor_sim.geometry.rays.embree_casting import Handles, cast_with_embree
from sensor_sim.geometry.rays.packet import LANES, lane_vector
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.geometry.rays.traversal import trace


@kernel(**INLINE)
def cast(scene: Scene, packet: Any) -> None:
    """Find each lane's nearest hit: its `primitive`, which may be MISS, its `distance`, and `u` and `v`."""
    _cast(scene, packet, False)


@kernel(**INLINE)
def occlude(scene: Scene, packet: Any) -> None:
    """Cast shadow rays: a lane's `primitive` is MISS only where nothing blocks it."""
    _cast(scene, packet, True)


def _cast(scene: Scene, packet: Any, is_shadow: bool) -> None:
    raise TypeError("rays are cast from kernels only")


@overload(_cast, jit_options={"forceinline": True}, strict=False)
def _choose_engine(scene: Any, packet: Any, is_shadow: Any) -> Any:
    """Choose by type, so that a run compiles only the engine that it uses."""
    if tuple_class(scene.types[-1]) is Handles:
        return lambda scene, packet, is_shadow: cast_with_embree(scene.engine, packet, is_shadow)
    return lambda scene, packet, is_shadow: _cast_lane_by_lane(scene, packet, is_shadow)


@kernel(**INNER, forceinline=False)
def _cast_lane_by_lane(scene: Scene, packet: Any, is_shadow: bool) -> None:
    for lane in range(LANES):
        packet.primitive[lane] = MISS
        if packet.active[lane]:
            origin, direction = lane_vector(packet.origin, lane), lane_vector(packet.direction, lane)
            near, far, time = packet.near[lane] * 1.0, packet.distance[lane] * 1.0, packet.time[lane] * 1.0
            hit = trace(scene, origin, direction, near, far, time, is_shadow)
            packet.distance[lane], packet.primitive[lane], packet.u[lane], packet.v[lane] = hit


on_gpu(globals(), _cast=_cast_lane_by_lane)
