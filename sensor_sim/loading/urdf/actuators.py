"""Which of a URDF's joints have a servo, and which of those move freely until they are commanded."""

import logging
from collections.abc import Mapping
from xml.etree.ElementTree import Element

from sensor_sim.loading.gazebo import extensions as gazebo
from sensor_sim.loading.gazebo.physics import PhysicsTags
from sensor_sim.loading.urdf.elements import child, number
from sensor_sim.loading.urdf.joints import Joint
from sensor_sim.loading.urdf.loops import ClosingJoint
from sensor_sim.model.options import JointOptions

_log = logging.getLogger(__name__)


def servo_settings(
    robot: Element,
    joints: list[Joint],
    loops: list[ClosingJoint],
    tags: PhysicsTags,
    settings: Mapping[str, JointOptions],
    wheels: tuple[str, ...],
) -> dict[str, JointOptions]:
    """For each joint that gets a servo, the URDF's limits under the user's own settings."""
    controlled = gazebo.controlled_joints(robot).union(wheels)
    in_loops = {joint.name for loop in loops for joint in loop.tree_joints(joints)}
    servos = {}
    for joint in joints:
        if joint.is_scalar and not joint.leader:
            effort, velocity = (number(child(joint.element, "limit"), key, "0") for key in ("effort", "velocity"))
            is_idler = (joint.type == "continuous" or joint.name in in_loops) and (bool(controlled) or effort <= 0)
            is_sprung = bool(tags.spring_stiffness.get(joint.name))
            servos[joint.name] = JointOptions(
                max_effort=effort if effort > 0 else None,
                max_velocity=velocity if velocity > 0 else None,
                passive=(is_idler or is_sprung) and joint.name not in controlled and not tags.is_static,
            ).model_copy(update=settings.get(joint.name, JointOptions()).model_dump(exclude_none=True))

    chosen = controlled | {name for name, joint in settings.items() if joint.passive is not None}
    for loop in loops:
        names = [joint.name for joint in loop.tree_joints(joints) if joint.name in servos and not joint.is_locked]
        held = [name for name in names if not servos[name].passive]
        if len(held) > 1 and not chosen.issuperset(held):
            warning = "the servos of %s may fight in the loop that %r closes: set `passive` to say which have no motor"
            _log.warning(warning, ", ".join(held), loop.name)
    return servos
