"""The script and the courses of a run, each read once, however often the world is made anew."""

from pathlib import Path

from sensor_sim.control.course import object_course, rig_course
from sensor_sim.control.pose_curve import Course
from sensor_sim.control.script import Script, read_script
from sensor_sim.control.servos import Servos
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.robot_plan import RobotPlan


class MotionFiles:
    def __init__(self) -> None:
        self._script: Script | None = None
        self._courses: dict[str, tuple[RobotPlan | ObjectPlan, Course]] = {}

    def script(self, path: Path, servos: Servos) -> Script:
        """It is checked against the first world's servos."""
        self._script = self._script or read_script(path, servos)
        return self._script

    def course(self, plan: RobotPlan | ObjectPlan) -> Course:
        if plan.name not in self._courses or self._courses[plan.name][0] is not plan:
            self._courses[plan.name] = plan, _read_course(plan)
        return self._courses[plan.name][1]


def _read_course(plan: RobotPlan | ObjectPlan) -> Course:
    if isinstance(plan, ObjectPlan):
        with plan.blamed():
            return object_course(plan)
    assert plan.options.trajectory
    return rig_course(plan.options, plan.options.trajectory)
