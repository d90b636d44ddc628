"""Everything that moves the entities: commands, the motion script, joint trajectories, drives, rigs and paths."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvIndices, Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.control.drive import DriveController, drive_controller
from sensor_sim.control.joint_trajectory import JointTrajectories
from sensor_sim.control.motion_files import MotionFiles
from sensor_sim.control.rig import Follower
from sensor_sim.control.script import ScriptPlayer
from sensor_sim.control.servo_law import MODES, POSITION
from sensor_sim.control.servos import Servos
from sensor_sim.loading.assembly import LoadedModel
from sensor_sim.model.names import per_env
from sensor_sim.model.options import WorldOptions
from sensor_sim.physics.engine import Physics


class Actuation:
    """A joint obeys whatever addressed it last. A reset gives it back to the script, which starts over."""

    def __init__(
        self, options: WorldOptions, loaded: LoadedModel, physics: Physics, step_ns: int, files: MotionFiles
    ) -> None:
        self._servos = servos = Servos(physics, loaded.names, loaded.servos, step_ns)
        self._leaders = _mimicked_joints(loaded)
        self._trajectories = JointTrajectories(servos, step_ns)
        self._drives = {
            name: drive_controller(name, robot.drive, servos, step_ns)
            for name, robot in loaded.entities.items()
            if robot.drive
        }
        self._script = ScriptPlayer(files.script(options.script, servos), servos) if options.script else None
        self._sources: list[ScriptPlayer | JointTrajectories | DriveController] = [
            *filter(None, [self._script]),
            self._trajectories,
            *self._drives.values(),
        ]
        self._rigs = {
            plan.name: Follower(files.course(plan), physics, loaded.entities[plan.name].root, step_ns, options.substeps)
            for plan in loaded.plans
            if plan.options.trajectory
        }
        self.paths: dict[str, Follower] = {}
        """What carries each object that is on a path."""
        for each in loaded.objects:
            if each.is_on_path:
                course, root = files.course(each), loaded.entities[each.name].root
                is_person = each.options.shape == "person"
                self.paths[each.name] = Follower(course, physics, root, step_ns, options.substeps, is_person)
        self._followers = [*self._rigs.values(), *self.paths.values()]
        moving_joints = [*self._sources, servos] if servos.names else []
        self.operations = [part.operation for part in (*moving_joints, *self._followers)]
        """They set the controls of a step."""

    def command(self, envs: EnvIndices, **targets_by_mode: Mapping[str, Any] | None) -> None:
        """Apply all of the targets or, if one is refused, none."""
        named = {joint for targets in targets_by_mode.values() for joint in targets or ()}
        writes = [
            (
                self._servos.channel(mode, joint),
                MODES.index(mode),
                per_env(f"the {mode} of {joint!r}", value, len(envs)),
            )
            for mode, targets in targets_by_mode.items()
            for joint, value in (targets or {}).items()
            if self._leaders.get(joint) not in named  # Controllers list mimic joints too.
        ]
        self._release(envs, np.array([channel for channel, _, _ in writes], np.int64))
        goals = self._servos.goals
        for channel, mode, values in writes:
            goals[:, channel, mode][envs] = values  # One array of indices costs a third of what three do.

    def position_targets(self, env: int, joints: Sequence[str]) -> Array:
        """Where the joints were last told to be; NaN for one that follows no position."""
        return self._servos.goals[env, [self._servos.channel("position", joint) for joint in joints], POSITION]

    def limit(self, joint: str, max_effort: float, max_velocity: float) -> None:
        """Keep a joint's servo below these as well as its own limits. No snapshot or reset knows of it."""
        self._servos.limit(joint, max_effort, max_velocity)

    @property
    def channels(self) -> list[str]:
        """The names of the joints and actuators, in the order that a snapshot has them in."""
        return self._servos.names

    def position_limits(self) -> dict[str, tuple[float, float]]:
        """Of each joint or actuator that takes a position; infinite where it has none."""
        return self._servos.position_limits()

    def drive(
        self, envs: EnvIndices, time_ns: int, linear: Any, angular: Any, robot: str | None, lateral: Any = 0.0
    ) -> None:
        if robot is None and len(self._drives) == 1:
            (robot,) = self._drives
        if robot not in self._drives:
            raise ConfigError(unknown_name("robot with a drive", robot, self._drives))
        velocities = {"linear": linear, "lateral": lateral, "angular": angular}
        twist = np.column_stack([per_env(name, value, len(envs)) for name, value in velocities.items()])
        drive = self._drives[robot]
        self._release(envs, drive.channels, keeping=drive)
        drive.command(envs, time_ns, twist)

    def follow(
        self,
        envs: EnvIndices,
        time_ns: int,
        joints: Sequence[str],
        times: Any,
        derivatives: Sequence[Any],
        start_ns: int,
    ) -> None:
        """`derivatives` are the points' positions, velocities and accelerations; the last two may be None."""
        started = self._trajectories.prepare(envs, time_ns, joints, times, derivatives, start_ns)
        for trajectory in started:
            self._release(np.array([trajectory.env]), trajectory.channels)
        self._trajectories.start(started)

    def reset(self, envs: EnvIndices, time_ns: int) -> None:
        self._servos.reset(envs, time_ns)
        for part in (*self._sources, *self._followers):
            part.reset(envs, time_ns)

    def snapshot(self) -> dict[str, Any]:
        """Copies of all that changes."""
        return {
            "servos": self._servos.snapshot(),
            "script": self._script and self._script.snapshot(),
            "trajectories": self._trajectories.snapshot(),
            "drives": {robot: drive.snapshot() for robot, drive in self._drives.items()},
            "rigs": {robot: rig.snapshot() for robot, rig in self._rigs.items()},
            "paths": {name: follower.snapshot() for name, follower in self.paths.items()},
        }

    def misfit(self, saved: dict[str, Any]) -> str | None:
        """What keeps a snapshot from being restored here, if anything does."""
        if (saved["script"] is None) != (self._script is None):
            return f"world.script is {'given' if self._script is None else 'not given'}"
        if saved["servos"]["goals"].shape != self._servos.goals.shape:
            return "joints or actuators differ"
        set_points = {robot: drive.snapshot()["wanted"].shape for robot, drive in self._drives.items()}
        if set_points != {robot: drive["wanted"].shape for robot, drive in saved["drives"].items()}:
            return "drives differ"
        if saved.get("paths", {}).keys() != self.paths.keys():
            return "objects on paths differ"
        return None if saved["rigs"].keys() == self._rigs.keys() else "rigs differ"

    def restore(self, saved: dict[str, Any]) -> None:
        self._servos.restore(saved["servos"])
        if self._script:
            self._script.restore(saved["script"])
        self._trajectories.restore(saved["trajectories"])
        for robot, drive in self._drives.items():
            drive.restore(saved["drives"][robot])
        for robot, rig in self._rigs.items():
            rig.restore(saved["rigs"][robot])
        for name, follower in self.paths.items():
            follower.restore(saved["paths"][name])

    def _release(self, envs: EnvIndices, channels: Ids, keeping: object = None) -> None:
        """Take those joints from whatever moves them now."""
        for source in self._sources:
            if source is not keeping:
                source.release(envs, channels)
        self._servos.goals[envs[:, None], channels] = np.nan


def _mimicked_joints(loaded: LoadedModel) -> dict[str, str]:
    """The leader of each joint that is coupled to another and has no actuator."""
    model, names = loaded.model, {joint: name for name, joint in loaded.names.joints.items()}
    actuated = model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value, 0]
    couplings = np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value) & (model.eq_obj2id >= 0))
    pairs = zip(model.eq_obj1id[couplings], model.eq_obj2id[couplings], strict=True)
    return {names[follower]: names[leader] for follower, leader in pairs if follower not in actuated}
