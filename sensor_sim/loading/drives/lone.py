"""The wheels of a robot that is loaded by itself."""

from sensor_sim.loading.assembly import load_model
from sensor_sim.loading.drives.chassis import Chassis
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.model.options import WorldOptions


def lone_chassis(world: WorldOptions, plan: RobotPlan) -> Chassis:
    loaded = load_model(world, [plan])
    return Chassis(loaded.model, loaded.entities[plan.name].root, plan.frame_prefix, plan.sdf)
