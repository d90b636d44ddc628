"""Servos for joints that have no actuator, with gains to suit what each joint carries."""

from collections.abc import Mapping

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.model.options import JointOptions

_GRAVITY = 9.81  # m/s²
_BANDWIDTH = 100.0  # rad/s
_LAG = 2 / _BANDWIDTH  # s; damping over stiffness, critical at that bandwidth
# How far a servo gives [rad, or a tenth of it in m] under each load that it may have to bear.
_SAG_UNDER_OWN_LINKS, _SAG_UNDER_WHOLE_ROBOT, _SAG_AT_FULL_EFFORT = 0.002, 0.05, 0.1
_LARGEST_CREDIBLE_EFFORT = 1000.0  # URDFs say 1e6 for "no limit"


def servo_name(joint: str) -> str:
    return f"{joint}_servo"


def add_servo(spec: mujoco.MjSpec, joint: str) -> None:
    """An actuator whose force is its control, less stiffness times position and damping times velocity."""
    scalar = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
    choices = [each.name for each in spec.joints if each.name and each.type in scalar]
    if joint not in choices:
        raise ConfigError(f"joints: {unknown_name('joint', joint, choices)}")
    on_joint = mujoco.mjtTrn.mjTRN_JOINT
    if any(actuator.trntype == on_joint and actuator.target == joint for actuator in spec.actuators):
        raise ConfigError(f"joints.{joint}: this joint has an actuator, whose gains are set in the MJCF file")
    servo = spec.add_actuator(name=servo_name(joint), target=joint, trntype=on_joint)
    # Set everything that the world's default class might have set otherwise.
    servo.set_to_position(kp=1.0)
    servo.dyntype, servo.gear[0], servo.inheritrange = mujoco.mjtDyn.mjDYN_NONE, 1.0, 0.0
    servo.ctrllimited = servo.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE


def tune_servos(model: mujoco.MjModel, servos: Mapping[str, JointOptions]) -> None:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    for name, options in servos.items():
        joint = model.joint(name).id
        inertia = model.dof_M0[model.jnt_dofadr[joint]]
        stiffness = options.stiffness or max(inertia * _BANDWIDTH**2, _load_stiffness(model, data, joint, options))
        damping = options.damping
        if damping is None:
            damping = max(_LAG * stiffness, 2 * np.sqrt(stiffness * inertia))
        model.actuator(servo_name(name)).biasprm[:3] = (0.0, -stiffness, -damping)


def _load_stiffness(model: mujoco.MjModel, data: mujoco.MjData, joint: int, options: JointOptions) -> float:
    body = model.jnt_bodyid[joint]
    root = model.body_rootid[body]
    carried = np.arange(model.nbody) == body
    for other in range(body + 1, model.nbody):
        carried[other] = carried[model.body_parentid[other]]
    is_slide = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE.value
    # Any pose may turn a link's whole distance from the joint into a lever.
    levers = np.ones(model.nbody) if is_slide else np.linalg.norm(data.xipos - data.xanchor[joint], axis=1)
    moments = _GRAVITY * model.body_mass * levers
    stands_on_its_links = model.body_dofnum[root] == 6
    stiffness = max(
        moments[carried].sum() / _SAG_UNDER_OWN_LINKS,
        moments[model.body_rootid == root].sum() / _SAG_UNDER_WHOLE_ROBOT * stands_on_its_links,
        min(options.max_effort or 0.0, _LARGEST_CREDIBLE_EFFORT) / _SAG_AT_FULL_EFFORT,
    )
    return stiffness * (10 if is_slide else 1)
