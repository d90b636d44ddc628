"""A drive that only a URDF asks for, and that its model cannot carry, does not keep the robot from loading."""

import logging
from collections.abc import Callable
from typing import TypeVar

from sensor_sim.base.errors import ConfigError
from sensor_sim.config.schema import Config
from sensor_sim.loading.robot_plan import RobotPlan, subject_of
from sensor_sim.model.drive import DriveOptions

_log = logging.getLogger(__name__)
_BuiltT = TypeVar("_BuiltT")


def without_unfit_drives(config: Config, build: Callable[[Config], _BuiltT]) -> tuple[Config, _BuiltT]:
    """The settings that `build` took, and its result. A drive is to blame if its robot loads without it."""
    try:
        return config, build(config)
    except ConfigError as error:
        unasked = [plan for plan in config.plan_robots() if plan.drive and not (plan.options.drive or plan.sdf)]
        subjects = {f"{subject_of(plan.name, plan.options)}: ": plan for plan in unasked}
        if not (subject := next(filter(str(error).startswith, subjects), None)):
            raise
        plan, cause = subjects[subject], str(error).removeprefix(subject).removeprefix("drive: ")
    result = without_unfit_drives(_without_drive(config, plan), build)
    _log.warning("robot %r gets no drive and no odometry from its files: %s", plan.name, cause)
    return result


def _without_drive(config: Config, plan: RobotPlan) -> Config:
    robots = config.robots | {plan.name: plan.options.model_copy(update={"drive": DriveOptions(type="none")})}
    sensors = {
        name: options
        for name, options in config.sensors.items()
        if (name, options.type) != (plan.odometry_sensor, "wheel_odometry")
    }
    return config.model_copy(update={"robots": robots, "sensors": sensors})
