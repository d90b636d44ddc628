"""A robot's wheels as its compiled model shows them, in the level frame of its root, with the steering straight."""

import dataclasses

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.floor_probe import floor_probe
from sensor_sim.loading.sdf.conversion import ConvertedModel
from sensor_sim.model.drive import ROLLER_GROUP

UP = np.array([0.0, 0.0, 1.0])
_UPRIGHT = 0.9  # the least z of a steering axis, which may lean
_LEVEL = 0.45  # the most z of an axle, which may have camber
_ENDLESS = 1e3  # rad; files write many large numbers for no limit
_LEAST_ROLLERS = 3


@dataclasses.dataclass(frozen=True, eq=False)
class Wheel:
    name: str
    """Its joint's, with no frame prefix."""
    joint: int
    hub: Array
    axis: Array
    radius: float | None
    """None if nothing solid turns with it."""
    tyre: int | None
    """The largest solid geom that turns with it."""
    pivot: int | None
    """The upright hinge that carries it, if one does."""
    roller: Array | None
    """The axis of the roller that touches the floor, if it has rollers."""

    @property
    def rolling(self) -> Array:
        """The level direction in which it rolls when its joint's angle grows."""
        direction = np.cross(self.axis, UP)
        return direction / (np.linalg.norm(direction) or 1.0)


class Chassis:
    def __init__(
        self, model: mujoco.MjModel, root: int, frame_prefix: str = "", sdf: ConvertedModel | None = None
    ) -> None:
        up = UP if sdf is None else rotation_matrices(sdf.root_pose[3:])[2]
        self.tilt = Rotation.align_vectors(UP, up)[0] if up[2] < 1 - 1e-9 else Rotation.identity()
        """Of the root in its level frame. A URDF's root is level, but an SDF model's may stand at any angle."""
        self.model, self._root, self._data = model, root, mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)
        self._level_to_world = self._data.xmat[root].reshape(3, 3) @ self.tilt.as_matrix().T
        is_hinge = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value
        self._hinges: list[int] = np.flatnonzero(is_hinge & (model.body_rootid[model.jnt_bodyid] == root)).tolist()
        self.names = {
            joint: (model.joint(joint).name or f"joint_{joint}").removeprefix(frame_prefix)
            for joint in self._hinges
            if model.jnt_group[joint] != ROLLER_GROUP
        }
        """Of its hinges, by id."""
        self._upright = [joint for joint in self.names if abs(self.axis(joint)[2]) > _UPRIGHT]
        self._data.qpos[model.jnt_qposadr[self._upright]] = 0.0
        mujoco.mj_kinematics(model, self._data)

    def hinge(self, name: str) -> int:
        ids = {name: joint for joint, name in self.names.items()}
        if name not in ids:
            raise ConfigError(unknown_name("joint", name, ids))
        return ids[name]

    def axis(self, joint: int) -> Array:
        return self._data.xaxis[joint] @ self._level_to_world

    def anchor(self, joint: int) -> Array:
        return self._place(self._data.xanchor[joint])

    def kingpin(self, wheel: Wheel) -> Array:
        """Where its pivot's axis passes the height of its hub; that hub, if it has no pivot."""
        if wheel.pivot is None:
            return wheel.hub
        anchor, axis = self.anchor(wheel.pivot), self.axis(wheel.pivot)
        return anchor + axis * (wheel.hub[2] - anchor[2]) / axis[2]

    def body_pose(self, body: int) -> tuple[Array, Array]:
        """Its position, and the matrix whose columns are its axes."""
        return self._place(self._data.xpos[body]), self._level_to_world.T @ self._data.xmat[body].reshape(3, 3)

    def is_endless(self, joint: int) -> bool:
        return not self.model.jnt_limited[joint] or np.ptp(self.model.jnt_range[joint]) > _ENDLESS

    def wheel(self, joint: int) -> Wheel:
        model, body = self.model, self.model.jnt_bodyid[joint]
        tyre, axis = self._largest_solid(body), self.axis(joint)
        hub = self.anchor(joint) if tyre is None else self._place(self._data.geom_xpos[tyre])
        radius = None if tyre is None else self._radius(tyre)
        own = [each for each in self._hinges if model.jnt_bodyid[each] == body and each not in self.names]
        roller = self.axis(own[0]) if own else None
        carried = [
            each for each in self.names if model.body_weldid[model.body_parentid[model.jnt_bodyid[each]]] == body
        ]
        solids = {each: geom for each in carried if (geom := self._largest_solid(model.jnt_bodyid[each])) is not None}
        if len(solids) >= _LEAST_ROLLERS:
            centres = self._place(self._data.geom_xpos[list(solids.values())])
            hub, lowest = centres.mean(axis=0), list(solids)[centres[:, 2].argmin()]
            outward = centres[centres[:, 2].argmin()] - hub
            outward -= (outward @ axis) * axis
            radius = float(np.linalg.norm(outward)) + self._radius(solids[lowest])
            # The lowest roller need not be straight below the hub.
            around = np.cross(axis, outward) / np.linalg.norm(outward)
            roller = (self.axis(lowest) @ axis) * axis - (self.axis(lowest) @ around) * np.cross(axis, UP)
        above = [each for each in self._upright if each != joint and self._carries(each, body)]
        return Wheel(self.names[joint], joint, hub, axis, radius, tyre, max(above, default=None), roller)

    def ground_wheels(self) -> list[Wheel]:
        """The endless hinges with a level axle and a tyre that reaches the floor, but for casters. Front first."""
        level = [joint for joint in self.names if self.is_endless(joint) and abs(self.axis(joint)[2]) < _LEVEL]
        wheels = [wheel for wheel in map(self.wheel, level) if wheel.radius]
        with_rollers = [wheel.joint for wheel in wheels if wheel.roller is not None]
        wheels = [
            wheel
            for wheel in wheels
            if not self._is_caster(wheel)
            and not any(
                each != wheel.joint and self._carries(each, self.model.jnt_bodyid[wheel.joint]) for each in with_rollers
            )
        ]
        bottoms = {wheel: wheel.hub[2] - (wheel.radius or 0) for wheel in wheels}
        floor = min(bottoms.values(), default=0.0)
        wheels = [wheel for wheel in wheels if bottoms[wheel] - floor < (wheel.radius or 0) / 2]
        return sorted(wheels, key=lambda wheel: (-round(wheel.hub[0], 3), -wheel.hub[1]))

    def depth_in_floor(self, wheel: Wheel) -> float:
        """How far it starts below the fixed surface under its hub [m]. It is negative above that, and NaN with none."""
        model, hub = self.model, self._data.xpos[self._root] + self._level_to_world @ wheel.hub
        is_floor = ((model.geom_contype | model.geom_conaffinity) != 0) & (model.body_weldid[model.geom_bodyid] == 0)
        with floor_probe(model, self._data, is_floor) as floor_below:
            return float(floor_below(hub[:2], hub[2]) - hub[2] + (wheel.radius or 0))

    def followers(self, joint: int) -> list[int]:
        """The joints that mimic it."""
        model = self.model
        return model.eq_obj1id[(model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value) & (model.eq_obj2id == joint)].tolist()

    def _is_caster(self, wheel: Wheel) -> bool:
        """A caster trails behind a pivot that turns without end."""
        if wheel.pivot is None or not self.is_endless(wheel.pivot):
            return False
        return bool(abs((wheel.hub - self.kingpin(wheel)) @ wheel.rolling) > 0.1 * (wheel.radius or 0))

    def _carries(self, joint: int, body: int) -> bool:
        while body > self.model.jnt_bodyid[joint]:
            body = self.model.body_parentid[body]
        return bool(body == self.model.jnt_bodyid[joint])

    def _place(self, in_world: Array) -> Array:
        return (in_world - self._data.xpos[self._root]) @ self._level_to_world

    def solids(self, body: int) -> Array:
        """The colliding geoms that turn with a body."""
        model = self.model
        turns_with = model.body_weldid[model.geom_bodyid] == body
        return np.flatnonzero(turns_with & ((model.geom_contype | model.geom_conaffinity) != 0))

    def _largest_solid(self, body: int) -> int | None:
        geoms = self.solids(body)
        return int(geoms[self.model.geom_rbound[geoms].argmax()]) if len(geoms) else None

    def _radius(self, geom: int) -> float:
        """Of a wheel's three half sides two are its radius, so the middle one is, however wide the wheel."""
        return float(np.median(self.model.geom_aabb[geom, 3:]))
