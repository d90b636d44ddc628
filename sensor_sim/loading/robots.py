"""Finding the robots in a compiled model, and measuring their drives."""

import dataclasses
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.model.entities import Drive, Robot
from sensor_sim.model.names import Names
from sensor_sim.model.options import DriveOptions


def describe_robots(
    model: mujoco.MjModel, names: Names, plans: Sequence[RobotPlan], roots: Mapping[str, list[int]]
) -> dict[str, Robot]:
    """The planned robots, then each other tree of bodies under the name of its root."""

    def robot_at(name: str, tops: list[int]) -> Robot:
        within = np.isin(model.body_rootid, tops)
        joints = tuple(joint for joint, index in names.joints.items() if within[model.jnt_bodyid[index]])
        return Robot(name, tops[0], tuple(np.flatnonzero(within).tolist()), joints)

    robots = {}
    for plan in plans:
        robot = robot_at(plan.name, roots[plan.name])
        with errors_of(plan.name, plan.options):
            robots[plan.name] = dataclasses.replace(
                robot,
                namespace=plan.namespace,
                frame_prefix=plan.frame_prefix,
                description=plan.description,
                drive=_measure_drive(model, robot, plan, plan.drive) if plan.drive else None,
            )
    for root in np.setdiff1d(model.body_rootid[1:], [root for tops in roots.values() for root in tops]).tolist():
        if (name := names.links[root]) in robots:
            raise ConfigError(f"robots.{name} has the name of another robot, in the world's file: rename it")
        robots[name] = robot_at(name, [root])
    return robots


def _measure_drive(model: mujoco.MjModel, robot: Robot, plan: RobotPlan, options: DriveOptions) -> Drive:
    choices = [joint.removeprefix(plan.frame_prefix) for joint in robot.joints]
    for name in sorted({*options.left, *options.right}.difference(choices)):
        raise ConfigError(f"drive: {unknown_name('joint', name, choices)}")
    wheels = tuple(plan.frame_prefix + name for name in (*options.left, *options.right))
    joints = [model.joint(name).id for name in wheels]
    tyres = [_tyre(model, joint) for joint in joints]
    sides = np.repeat([1.0, -1.0], [len(options.left), len(options.right)])

    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    root_to_world = data.xmat[robot.root].reshape(3, 3)
    hubs = np.array([data.xanchor[j] if t is None else data.geom_xpos[t] for j, t in zip(joints, tyres, strict=True)])
    hubs = (hubs - data.xpos[robot.root]) @ root_to_world
    left, right = hubs[sides > 0].mean(0), hubs[sides < 0].mean(0)
    track = np.linalg.norm(left - right)
    alignments = data.xaxis[joints] @ root_to_world @ (left - right)
    if not track or (np.abs(alignments) < 0.9 * track).any():
        raise ConfigError("drive: the wheels must turn about the line from the right ones to the left ones")
    if options.wheel_radius is None and tyres[0] is None:
        raise ConfigError(f"drive: {wheels[0]!r} has no collision shape to measure: give wheel_radius")
    radius = options.wheel_radius or _radius(model, tyres[0] or 0)
    separation = options.wheel_separation or float(track)
    turning = -sides * separation / 2
    twist_to_wheels = np.sign(alignments)[:, None] * np.column_stack([np.ones_like(turning), turning]) / radius
    heading = np.arctan2(right[0] - left[0], left[1] - right[1])
    axle = np.array([*(left + right)[:2] / 2, heading])
    return Drive(options, wheels, twist_to_wheels, radius, separation, axle, plan.odometry_sensor)


def _tyre(model: mujoco.MjModel, joint: int) -> int | None:
    """The largest solid geom that turns with the joint."""
    turns_with = model.body_weldid[model.geom_bodyid] == model.jnt_bodyid[joint]
    geoms = np.flatnonzero(turns_with & ((model.geom_contype | model.geom_conaffinity) != 0))
    return int(geoms[model.geom_rbound[geoms].argmax()]) if len(geoms) else None


def _radius(model: mujoco.MjModel, geom: int) -> float:
    """Of a wheel's three half sides two are its radius, so the middle one is, however wide the wheel."""
    return float(np.median(model.geom_aabb[geom, 3:]))
