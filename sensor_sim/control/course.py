"""Where a rig or an object on a path is at each time."""

import logging

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.control.gait import with_strides
from sensor_sim.control.pose_curve import Course, fit_curve
from sensor_sim.control.pose_file import Poses, read_path, read_poses
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.model.options import RobotOptions, TrajectoryOptions

_log = logging.getLogger(__name__)

_SAME_POSE = (0.01, 0.02)  # m and rad by which a loop's last row may miss its first, as with a typed 6.28
_JUMP_TIME = 0.01  # s
_LARGEST_MISS = 0.05  # m
_POSES_BEYOND_A_LAP = 24  # So far from a spline's ends, it is the same in each lap.


def rig_course(robot: RobotOptions, options: TrajectoryOptions) -> Course:
    times, positions, rotations = read_poses(options.file)
    turn = Rotation.from_euler("xyz", robot.rpy)
    placed = Poses(times, turn.apply(positions) + (robot.xyz or 0.0), turn * rotations)
    return Course(fit_curve(options.file, placed, options.smoothing))


def object_course(plan: ObjectPlan) -> Course:
    options = plan.options
    if plan.script:
        times, poses, loops = plan.script
        waypoints, has_turns = Poses(times, poses[:, :3], Rotation.from_quat(poses[:, 3:])), True
    else:
        assert options.path
        (times, positions, rotations), has_turns = read_path(options.path.file)
        waypoints = Poses(times, positions + options.xyz, rotations * Rotation.from_euler("xyz", options.rpy))
        loops = options.path.loop
    waypoints = _with_time_for_jumps(waypoints)
    course = _loop(plan, waypoints) if loops else Course(fit_curve(None, waypoints))
    misses = np.linalg.norm(course.sample(waypoints.times[:-1])[0][:, :3] - waypoints.positions[:-1], axis=1)
    if misses.max() > _LARGEST_MISS:
        message = "%r misses the row of its path at %.3f s by %.2f m, since others have almost the same time"
        _log.warning(message, plan.name, waypoints.times[misses.argmax()], misses.max())
    return with_strides(course, waypoints, faces_ahead=not has_turns) if options.shape == "person" else course


def _with_time_for_jumps(waypoints: Poses) -> Poses:
    """Part each lone pair of rows that are almost at one time, of which the curve would otherwise keep only one."""
    times, positions, rotations = waypoints
    intervals = np.r_[np.inf, np.diff(times), np.inf]
    is_lone = np.minimum(intervals[:-2], intervals[2:]) > 3 * _JUMP_TIME
    is_jump = np.r_[False, (intervals[1:-1] < _JUMP_TIME) & is_lone]
    return Poses(np.where(is_jump, np.roll(times, 1) + _JUMP_TIME, times), positions, rotations)


def _loop(plan: ObjectPlan, waypoints: Poses) -> Course:
    times, positions, rotations = waypoints
    period = float(times[-1])
    misses = np.linalg.norm(positions[-1] - positions[0]), (rotations[-1] * rotations[0].inv()).magnitude()
    if np.greater(misses, _SAME_POSE).any():
        if not plan.is_actor:  # An actor jumps in Gazebo too.
            message = "the path of %r ends %.2f m and %.2f rad from its start, so it jumps back in each lap. %s"
            _log.warning(message, plan.name, *misses, "Add a last row that repeats the first pose")
        return Course(fit_curve(None, waypoints), period)
    count = len(times) - 1
    laps, rows = np.divmod(np.arange(-_POSES_BEYOND_A_LAP, count + _POSES_BEYOND_A_LAP + 1), count)
    repeated = times[rows] + laps * period
    curve = fit_curve(None, Poses(repeated - repeated[0], positions[rows], rotations[rows]))
    return Course(curve, period, -repeated[0], is_closed=True)
