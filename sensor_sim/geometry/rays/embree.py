"""The Embree engine: a sub-scene for each part, built once, and a top level of instances for each job."""

import weakref

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays import embree_api as api
from sensor_sim.geometry.rays import embree_casting as casting
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.geometry.rays.scene import GEOM, Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden

_FLEX_ID, _FIRST_INSTANCE_ID = 0, 1
_EVERY_RAY = casting.SEEN | casting.BLOCKS_LIGHT


def native_lanes() -> int:
    """The widest packet that the processor traverses at once."""
    return LANES if api.library().rtcGetDeviceProperty(api.device(), api.NATIVE_RAY16_SUPPORTED) else casting.HALF


class _OwnedScene:
    """An RTCScene that lives as long as this object, with the arrays that it reads."""

    def __init__(self) -> None:
        self.embree = api.library()
        self.handle = self.embree.rtcNewScene(api.device())
        self.embree.rtcSetSceneFlags(self.handle, api.ROBUST_SCENE)  # no ray slips between two triangles
        self._buffers: dict[tuple[int, int, int], Array] = {}
        weakref.finalize(self, self.embree.rtcReleaseScene, self.handle).atexit = False

    def attach(self, kind: int, identifier: int, mask: int = _EVERY_RAY) -> int:
        geometry = self.embree.rtcNewGeometry(api.device(), kind)
        self.embree.rtcSetGeometryMask(geometry, mask)
        self.embree.rtcAttachGeometryByID(self.handle, geometry, identifier)
        self.embree.rtcReleaseGeometry(geometry)  # the scene holds it now
        return geometry

    def share(self, geometry: int, kind: int, slot: int, rows: Array) -> None:
        """Let Embree read (n, 3) vertices or faces in place."""
        self._buffers[geometry, kind, slot] = rows
        layout = api.FLOAT3 if kind == api.VERTEX_BUFFER else api.UINT3
        self.embree.rtcSetSharedGeometryBuffer(geometry, kind, slot, layout, rows.ctypes.data, 0, 12, len(rows))

    def commit(self) -> None:
        self.embree.rtcCommitScene(self.handle)
        api.check_device()


class _PartScene(_OwnedScene):
    def __init__(self, geometry: SceneGeometry, part: Part) -> None:
        super().__init__()
        is_analytic = geometry.primitives[part.primitives, 0] < 0
        self.triangles = part.primitives[~is_analytic]
        if len(self.triangles):
            handle = self.attach(api.TRIANGLE_GEOMETRY, casting.TRIANGLES)
            self.share(handle, api.VERTEX_BUFFER, 0, geometry.vertices[:-1])
            self.share(handle, api.INDEX_BUFFER, 0, np.ascontiguousarray(geometry.primitives[self.triangles, :3]))
            self.embree.rtcCommitGeometry(handle)
        if is_analytic.any():
            self._attach_shapes(geometry, part.primitives[is_analytic])
        self.commit()

    def _attach_shapes(self, geometry: SceneGeometry, primitives: Array) -> None:
        self._shapes = shapes = np.zeros(len(primitives), casting.USER_SHAPE)
        shapes["shape"], shapes["primitive"] = geometry.shapes[geometry.primitives[primitives, GEOM]], primitives
        shapes["bounds"]["lower"][:, :3], shapes["bounds"]["upper"][:, :3] = geometry.bounds(primitives)
        callback = casting.packet_callback if native_lanes() == LANES else casting.half_packet_callback
        handle = self.attach(api.USER_GEOMETRY, casting.ANALYTIC)
        self.embree.rtcSetGeometryUserPrimitiveCount(handle, len(shapes))
        self.embree.rtcSetGeometryUserData(handle, shapes.ctypes.data)
        self.embree.rtcSetGeometryBoundsFunction(handle, api.callback_address(casting.bounds_callback), None)
        self.embree.rtcSetGeometryIntersectFunction(handle, api.callback_address(callback))
        self.embree.rtcSetGeometryOccludedFunction(handle, api.callback_address(callback))
        self.embree.rtcCommitGeometry(handle)


def _view(geometry: SceneGeometry, hidden: Hidden) -> tuple[list[tuple[Part, _PartScene]], Array, Array]:
    """The parts without the hidden surfaces, and the tables that turn Embree's triangle ids into primitives."""
    parts = [(part, geometry.shared(_PartScene, part.key, part)) for part in geometry.parts(hidden)]
    triangles = [geometry.flex_primitives, *(scene.triangles for _, scene in parts)]
    return parts, np.cumsum([0, *map(len, triangles)]), np.concatenate(triangles)


class EmbreeEngine(_OwnedScene):
    def __init__(self, geometry: SceneGeometry, hidden: Hidden) -> None:
        super().__init__()
        self._parts, *tables = geometry.shared(_view, hidden, hidden)
        self._instances = np.empty((len(self._parts), 2), np.int64)
        for index, (part, scene) in enumerate(self._parts):
            mask = _EVERY_RAY if part.casts_shadow else casting.SEEN
            handle = self.attach(api.INSTANCE_GEOMETRY, _FIRST_INSTANCE_ID + index, mask)
            self.embree.rtcSetGeometryInstancedScene(handle, scene.handle)
            self._instances[index] = handle, part.part
        self._flex = None
        if len(geometry.flex_primitives):
            self._flex = self.attach(api.TRIANGLE_GEOMETRY, _FLEX_ID)
            faces = np.ascontiguousarray(geometry.primitives[geometry.flex_primitives, :3])
            self.share(self._flex, api.INDEX_BUFFER, 0, faces)
        lanes = native_lanes()
        queries = api.address_of(f"rtcIntersect{lanes}"), api.address_of(f"rtcOccluded{lanes}")
        self._handles = casting.Handles(self.handle, *queries, lanes, *tables)
        names = "rtcSetGeometryTimeStepCount", "rtcSetGeometryTransform", "rtcCommitGeometry"
        self._functions = tuple(map(api.address_of, names))

    def update(self, frames: Array, key_counts: Array, flex_vertices: Array) -> casting.Handles:
        """Move the instances and the flexes, and build the top level over them."""
        _move_instances(self._functions, self._instances, frames, key_counts)
        if self._flex is not None:
            self.embree.rtcSetGeometryTimeStepCount(self._flex, len(flex_vertices))
            for key, padded in enumerate(np.pad(flex_vertices, ((0, 0), (0, 1), (0, 0)))):
                self.share(self._flex, api.VERTEX_BUFFER, key, padded[:-1])
            self.embree.rtcCommitGeometry(self._flex)
        self.commit()
        return self._handles


@kernel(_nrt=False)
def _move_instances(functions: tuple[int, int, int], instances: Array, frames: Array, key_counts: Array) -> None:
    set_key_count, set_transform, commit = functions
    for index in range(len(instances)):
        handle, part = instances[index, 0], instances[index, 1]
        api.call(set_key_count, (handle, key_counts[part]))
        for key in range(key_counts[part]):
            frame = frames[part, key].ctypes.data
            api.call(set_transform, (handle, key, api.FLOAT3X4_COLUMN_MAJOR, frame))
        api.call(commit, (handle,))
