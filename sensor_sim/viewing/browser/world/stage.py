"""The world's shapes in the page's scene, kept where their frames are."""

import collections
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import viser

from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.viewing.browser.poses import IDENTITY, WORLD, PoseTree
from sensor_sim.viewing.browser.world.cutaway import OrientedBoxes, find_screens
from sensor_sim.viewing.browser.world.dragging import Drag
from sensor_sim.viewing.browser.world.framing import FIELD_OF_VIEW, Viewpoint, frame_subject
from sensor_sim.viewing.browser.world.look import Cloth, RigidShape, WorldLook
from sensor_sim.viewing.browser.world.packing import pack_shapes

_ROOT = "/world"
_BACKDROP = (74, 96, 128), (24, 27, 33)  # These are its colours at the top and at the bottom.
_SLACK_IN_HEIGHT = 0.3  # The camera does not follow a bump of up to this many metres.


class WorldStage:
    """To follow a robot it moves the world, and not the camera. So it never fights the hand that turns the view."""

    def __init__(self, server: viser.ViserServer) -> None:
        self.poses, self.scene, self._server = PoseTree(), server.scene, server
        self.look = WorldLook(list, ())
        self.followed: str | None = None
        self._is_users_choice = False
        self.hides_screens = True
        self.move_object: Callable[[viser.ClientHandle, str, Pose], None] | None = None
        """What is told where an object has been dragged. Without it, none can be."""
        self.radius = 1.0
        """The size of the robot, for drawing arrows and dots to scale [m]."""
        self._root = self.scene.add_frame(_ROOT, show_axes=False)
        self._numbers = itertools.count()
        self._nodes: dict[Hashable, viser.GlbHandle] = {}
        self._batches: list[list[Hashable]] = []
        self._moving: list[tuple[str, viser.SceneNodeHandle]] = []
        self._screens: list[tuple[OrientedBoxes, viser.GlbHandle]] = []
        self._cloths: list[tuple[Cloth, viser.MeshHandle]] = []
        self._markers: list[viser.SceneNodeHandle] = []
        self._shot: Viewpoint | None = None
        self._origin, self._target_in_subject = np.zeros(3), np.zeros(3)
        self.scene.configure_default_lights(False)
        self.scene.configure_environment_map(None)
        self.scene.set_background_image(np.linspace(*_BACKDROP, 256).astype(np.uint8)[:, None], "png")
        self.scene.add_light_hemisphere("/sky", ground_color=(170, 160, 150), intensity=2.0, position=(0, 0, 1))
        self.sun = self.scene.add_light_directional("/sun", intensity=1.7, cast_shadow=True, position=(0.5, -0.35, 1))

    def new_name(self) -> str:
        """For a node in the world's frame. Users' own names would be read as paths."""
        return f"{_ROOT}/{next(self._numbers)}"

    def set_look(self, look: WorldLook) -> None:
        """Only the parts that have changed are sent again, so that a new object does not reload its world."""
        self.look, self._shapes = look, look.shapes()
        self.poses.rest, self.poses.still = look.rest, look.still
        likeliest = next(iter(look.subjects), None)
        self._is_users_choice &= self.followed in (None, *look.subjects)
        if self._shot is None or not (self._is_users_choice or likeliest == self.followed):
            self._point_cameras(likeliest)
        by_frame = collections.defaultdict(list)
        for shape in self._shapes:
            by_frame[shape.frame].append(shape)
        plain, screens = find_screens(by_frame.pop(WORLD, []), self._first_place)
        stale, self._nodes = self._nodes, {}
        self._moving = [(frame, self._node(shapes, stale)) for frame, shapes in by_frame.items()]
        for shapes in self._batches_of(plain):
            self._node(shapes, stale)
        self._screens = [(screen.box, self._node(screen.shapes, stale, casts_shadow=False)) for screen in screens]
        for node in (*stale.values(), *self._markers, *(node for _, node in self._cloths)):
            node.remove()
        self._cloths = [(cloth, self._cloth_node(cloth)) for cloth in look.cloths if len(cloth.faces)]
        self._mark_what_is_bare(look.subjects)

    def _batches_of(self, fixed: Sequence[RigidShape]) -> list[list[RigidShape]]:
        """The batches that are still whole stay as they were, and all other shapes make one more."""
        by_identity = {shape.identity: shape for shape in fixed}
        kept = [batch for batch in self._batches if all(each in by_identity for each in batch)]
        taken = set(itertools.chain(*kept))
        self._batches = [*kept, *filter(None, [[each for each in by_identity if each not in taken]])]
        return [[by_identity[each] for each in batch] for batch in self._batches]

    def _node(
        self, shapes: Sequence[RigidShape], stale: dict[Hashable, viser.GlbHandle], casts_shadow: bool = True
    ) -> viser.GlbHandle:
        frame = shapes[0].frame
        is_draggable = self.move_object is not None and frame in self.look.draggable
        key = frame, is_draggable, *(shape.identity for shape in shapes)
        if (node := stale.pop(key, None)) is None:
            node = self.scene.add_glb(self.new_name(), pack_shapes(shapes), cast_shadow=casts_shadow)
            if is_draggable:
                Drag(node, functools.partial(self._dragged, frame))
        self._nodes[key] = node
        return node

    def _dragged(self, frame: str, client: viser.ClientHandle, pose: Pose) -> None:
        if self.move_object:
            self.move_object(client, frame, pose)

    def _cloth_node(self, cloth: Cloth) -> viser.MeshHandle:
        red, green, blue = (round(255 * level) for level in cloth.color[:3].tolist())
        vertices = self._cloth_vertices(cloth)
        return self.scene.add_mesh_simple(
            self.new_name(), vertices, cloth.faces, color=(red, green, blue), side="double"
        )

    def _cloth_vertices(self, cloth: Cloth) -> Array:
        poses = np.array([self._pose(frame) for frame in cloth.frames])
        axes_and_origins = np.dstack([rotation_matrices(poses[:, 3:]), poses[:, :3]]).transpose(0, 2, 1)
        return (cloth.skinning @ axes_and_origins.reshape(-1, 3)).astype(np.float32)

    def _mark_what_is_bare(self, subjects: Sequence[str]) -> None:
        """A rig gets axes, and a world with no shapes a grid."""
        shown = {frame for carrier, _ in self._moving for frame in self.poses.ancestors(carrier)}
        shown.update(frame for cloth, _ in self._cloths for frame in cloth.frames)
        axes = [
            (frame, self.scene.add_frame(self.new_name(), axes_length=0.2, axes_radius=0.008))
            for frame in subjects
            if frame not in shown
        ]
        self._moving += axes
        self._markers = [node for _, node in axes]
        if not self._shapes:
            lines = {"cell_color": (50, 54, 60), "section_color": (80, 86, 94)}
            self._markers.append(self.scene.add_grid(self.new_name(), infinite_grid=True, **lines))  # type: ignore[arg-type]

    def follow(self, subject: str | None) -> None:
        """Until then it follows the likeliest subject, which a spawn may change."""
        self._is_users_choice = True
        self._point_cameras(subject)

    def _point_cameras(self, subject: str | None) -> None:
        """With None the view stays, unless there has been none yet."""
        self.followed = subject
        if subject is None and self._shot is not None:
            return
        shot = frame_subject(subject, self._shapes, self.poses, subject in self.look.roaming)
        if not self._is_users_choice:
            self._first_place, self.radius = self._pose(subject or WORLD)[:3], shot.radius
        self._shot, self._origin = shot, shot.target.copy()
        self._target_in_subject = shot.target - self._pose(subject or WORLD)[:3]
        cameras: list[Any] = [each.camera for each in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position, camera.look_at, camera.fov = shot.eye - shot.target, np.zeros(3), FIELD_OF_VIEW

    def _pose(self, frame: str) -> Pose:
        pose = self.poses.pose(frame)
        return IDENTITY if pose is None else pose

    def update(self) -> None:
        for frame, node in self._moving:
            pose = self.poses.pose(frame)
            node.visible = pose is not None
            if pose is not None:
                place(node, pose)
        for cloth, mesh in self._cloths:
            mesh.vertices = self._cloth_vertices(cloth)
        if self.followed is not None:
            target = self._pose(self.followed)[:3] + self._target_in_subject
            slack = np.array([0, 0, _SLACK_IN_HEIGHT])
            self._origin = self._origin.clip(target - slack, target + slack)
        self._root.position = -self._origin
        # All browsers share one scene, so the camera that has moved last decides.
        cameras = [client.camera for client in self._server.get_clients().values()]
        if camera := max(cameras, key=lambda each: each.update_timestamp, default=None):
            eye, target = camera.position + self._origin, camera.look_at + self._origin
            for box, screen in self._screens:
                screen.visible = not (self.hides_screens and box.between(eye, target)[0])


def place(node: viser.SceneNodeHandle, pose: Pose) -> None:
    node.position, node.wxyz = pose[:3], pose[[6, 3, 4, 5]]
