"""The Embree engine: a sub-scene for each part, built once, and a top level of instances for each job."""

import weakref
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays import embree_api as api
from sensor_sim.geometry.rays import embree_casting as casting
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.geometry.rays.scene import Copy, Part
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden

_FLEX_ID, _FIRST_INSTANCE_ID = 0, 1
_NO_VERTEX = -1  # Embree leaves out a triangle that names it, and the others keep their numbers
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

    def attach_triangles(self, vertices: Array, faces: Array) -> None:
        """The last vertex is only there to be read past the others."""
        handle = self.attach(api.TRIANGLE_GEOMETRY, casting.TRIANGLES)
        self.share(handle, api.VERTEX_BUFFER, 0, vertices[:-1])
        self.share(handle, api.INDEX_BUFFER, 0, np.ascontiguousarray(faces))
        self.embree.rtcCommitGeometry(handle)

    def queries(self) -> tuple[int, int, int, int]:
        """The first fields of `Handles`."""
        lanes = native_lanes()
        return self.handle, api.address_of(f"rtcIntersect{lanes}"), api.address_of(f"rtcOccluded{lanes}"), lanes

    def commit(self) -> None:
        self.embree.rtcCommitScene(self.handle)
        api.check_device()


class _MeshScene(_OwnedScene):
    """A shared mesh in its own frame."""

    def __init__(self, geometry: SceneGeometry, copy: Copy) -> None:
        super().__init__()
        faces = geometry.primitives[copy.rows.start : copy.rows.stop, :3].copy()
        faces[copy.left_out] = _NO_VERTEX
        self.attach_triangles(geometry.vertices, faces)
        self.commit()


class _PartScene(_OwnedScene):
    def __init__(self, geometry: SceneGeometry, part: Part) -> None:
        super().__init__()
        self._user_data: list[Any] = []  # what the callbacks read, which has to live as long as the scene
        is_analytic, is_whole = geometry.are_analytic(part.primitives), native_lanes() == LANES
        self.triangles, analytic = part.primitives[~is_analytic], part.primitives[is_analytic]
        if len(self.triangles):
            self.attach_triangles(geometry.vertices, geometry.primitives[self.triangles, :3])
        if len(analytic):
            shapes = _user_shapes(geometry.shapes[geometry.geoms_of(analytic)], *geometry.bounds(analytic))
            callback = casting.packet_callback if is_whole else casting.half_packet_callback
            self._attach_shapes(casting.ANALYTIC, shapes, callback)
        if copies := part.copies:
            shapes = _user_shapes(geometry.shapes[[copy.geom for copy in copies]], *geometry.copy_bounds(copies))
            meshes = [
                _MeshScene(geometry, copy) if len(copy.left_out) else geometry.shared(_MeshScene, copy.rows, copy)
                for copy in copies
            ]
            shapes["mesh"] = [mesh.queries() for mesh in meshes]
            self._user_data += meshes
            self._attach_shapes(
                casting.COPIES, shapes, casting.copy_callback if is_whole else casting.half_copy_callback
            )
        self.commit()

    def _attach_shapes(self, identifier: int, shapes: Array, callback: Any) -> None:
        self._user_data.append(shapes)
        handle = self.attach(api.USER_GEOMETRY, identifier)
        self.embree.rtcSetGeometryUserPrimitiveCount(handle, len(shapes))
        self.embree.rtcSetGeometryUserData(handle, shapes.ctypes.data)
        self.embree.rtcSetGeometryBoundsFunction(handle, api.callback_address(casting.bounds_callback), None)
        self.embree.rtcSetGeometryIntersectFunction(handle, api.callback_address(callback))
        self.embree.rtcSetGeometryOccludedFunction(handle, api.callback_address(callback))
        self.embree.rtcCommitGeometry(handle)


def _user_shapes(shapes: Array, lower: Array, upper: Array) -> Array:
    elements = np.zeros(len(shapes), casting.USER_SHAPE)
    elements["shape"], elements["bounds"]["lower"][:, :3], elements["bounds"]["upper"][:, :3] = shapes, lower, upper
    return elements


def _view(geometry: SceneGeometry, hidden: Hidden) -> tuple[list[tuple[Part, _PartScene]], Array, Array]:
    """The parts without the hidden surfaces, and the tables that turn Embree's triangle ids into primitives."""
    parts = [(part, geometry.shared(_PartScene, part.identity, part)) for part in geometry.parts(hidden)]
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
        self._handles = casting.Handles(*self.queries(), *tables)
        names = "rtcSetGeometryTimeStepCount", "rtcSetGeometryTransform", "rtcCommitGeometry"
        self._functions = tuple(map(api.address_of, names))

    def update(self, frames: Array, knot_counts: Array, flex_vertices: Array) -> casting.Handles:
        """Move the instances and the flexes, and build the top level over them."""
        _move_instances(self._functions, self._instances, frames, knot_counts)
        if self._flex is not None:
            self.embree.rtcSetGeometryTimeStepCount(self._flex, len(flex_vertices))
            for knot, padded in enumerate(np.pad(flex_vertices, ((0, 0), (0, 1), (0, 0)))):
                self.share(self._flex, api.VERTEX_BUFFER, knot, padded[:-1])
            self.embree.rtcCommitGeometry(self._flex)
        self.commit()
        return self._handles


@kernel(_nrt=False)
def _move_instances(functions: tuple[int, int, int], instances: Array, frames: Array, knot_counts: Array) -> None:
    set_knot_count, set_transform, commit = functions
    for index in range(len(instances)):
        handle, part = instances[index, 0], instances[index, 1]
        api.call(set_knot_count, (handle, knot_counts[part]))
        for knot in range(knot_counts[part]):
            frame = frames[part, knot].ctypes.data
            api.call(set_transform, (handle, knot, api.FLOAT3X4_COLUMN_MAJOR, frame))
        api.call(commit, (handle,))
