"""A batch of MuJoCo environments on one integer clock."""

import copy
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.compute.arrays import Coordinates, EnvIndices, Ids, Mask
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.control.actuation import Actuation
from sensor_sim.control.motion_files import MotionFiles
from sensor_sim.loading.assembly import LoadedModel, load_model
from sensor_sim.loading.mujoco_log import keep_no_log_file
from sensor_sim.loading.objects.plan import ObjectPlan
from sensor_sim.loading.robot_plan import RobotPlan, plan_robots
from sensor_sim.loading.surfaces import find_surfaces
from sensor_sim.model.blueprint import Blueprint, SharedAssets
from sensor_sim.model.blueprint_looks import shining_lights
from sensor_sim.model.drawn_parts import DrawnPart
from sensor_sim.model.edits import Edits, work_out_edits
from sensor_sim.model.instances import Instances, find_instances
from sensor_sim.model.names import Names, per_env
from sensor_sim.model.options import WorldOptions
from sensor_sim.model.surface_options import SurfaceOptions
from sensor_sim.physics.callbacks import refuse_python_callback
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.forces import DriveEfforts, Forces, StepForces
from sensor_sim.physics.merging import stepped_model
from sensor_sim.physics.motion import Motion
from sensor_sim.physics.routine import Routine, run_steps

_XYZW_TO_WXYZ = [3, 0, 1, 2]
_MOST_ENVS_NAMED = 20


class Draws(Protocol):
    """What `randomize` makes of each environment of a world."""

    def alter_physics(self, world: "World", envs: EnvIndices) -> None:
        """Write their masses and friction."""

    def start(self, world: "World", envs: EnvIndices) -> None:
        """Write their starting poses."""

    def blueprint(self, world: "World", env: int) -> Blueprint: ...


class World:
    def __init__(
        self,
        options: WorldOptions,
        n_envs: int = 1,
        start_ns: int = 0,
        threads: int = 1,
        plans: Sequence[RobotPlan] | None = None,
        objects: Sequence[ObjectPlan] = (),
        materials: Mapping[str, SurfaceOptions] | None = None,
    ) -> None:
        self.options, self.n_envs, self.start_ns, self._substeps = options, n_envs, start_ns, options.substeps
        refuse_python_callback()
        keep_no_log_file(self)
        self._threads, self._motion_files, self._materials = threads, MotionFiles(), materials or {}
        self.warned: set[str] = set()
        """The warnings that have been given, which a change of the world does not repeat."""
        loaded = load_model(options, plan_robots(options, {}) if plans is None else plans, objects, self.warned)
        self.edited: frozenset[str] = frozenset()
        """The fields in which the user has made the model differ from the spec."""
        self.ledger: dict[str, list[str]] = {}
        """What `lasting_ids` has numbered."""
        self.step_ns = round((options.timestep or loaded.model.opt.timestep) * 1e9)
        if self.step_ns < 1000:
            raise ConfigError(f"world.timestep: the model's {loaded.model.opt.timestep} s is below the least, 1e-06 s")
        self.carried_sensors: Collection[str] = ()
        """Those that come from the world before a spawn or a deletion, and so have been built before."""
        self.jumps = 0
        """Rises whenever the state changes other than by a step."""
        self.draws: Draws | None = None
        self.deleted: Collection[str] = ()
        """The parameter file's entities that it lacks."""
        self._begin(loaded, 0)
        self._first_blueprint = self.blueprint

    def successor(
        self,
        loaded: LoadedModel,
        edited: frozenset[str],
        ledger: Mapping[str, list[str]],
        deleted: Collection[str] = (),
    ) -> "World":
        """A world like this one with another model, at the start of a run. This one stays as it is."""
        other = copy.copy(self)
        keep_no_log_file(other)
        other.deleted = deleted
        other.edited, other.ledger = edited, {purpose: list(names) for purpose, names in ledger.items()}
        first = self._first_blueprint
        changed = ("mesh", "tex") if loaded.spec.compiler.discardvisual else edited
        meshes = () if any(field.startswith("mesh") for field in changed) else first.meshes
        textures = () if any(field.startswith("tex") for field in changed) else first.textures
        other._begin(loaded, self.blueprint.revision + 1, (meshes, textures))  # noqa: SLF001 (it is of this class)
        return other

    def _begin(self, loaded: LoadedModel, revision: int, shared: SharedAssets = ((), ())) -> None:
        options, n_envs, start_ns = self.options, self.n_envs, self.start_ns
        self.loaded, self.spec, self.names = loaded, loaded.spec, loaded.names
        self.model = model = loaded.model
        self.entities = loaded.entities
        """Every robot, object and piece of scenery, by name."""
        self.robots = {
            name: entity
            for name, entity in self.entities.items()
            if entity.kind == "robot" or entity.joints or entity.description
        }
        """The entities that have topics of their own: the robots, and any other with joints or a URDF."""
        model.opt.timestep = self.step_ns / 1e9 / options.substeps
        keyframes = {model.key(key).name: key for key in range(model.nkey)}
        self._keyframe = -1 if options.keyframe is None else Names.find("world.keyframe", options.keyframe, keyframes)

        self.blueprint = Blueprint(model, revision, shared, find_surfaces(loaded, self._materials), options.weather)
        """What is in the world. The layers above read this, and never `model`."""
        self._instances: tuple[Blueprint, Instances] | None = None
        self.gravity = _gravity(model)
        self._take_up_model()
        self.edits = Edits(model)
        self.failures: dict[int, str] = {}
        """What went wrong in each environment whose physics has failed, until it is reset."""
        self.steps, self.time_ns = 0, start_ns
        self.reset_ns = np.zeros(n_envs, np.int64)
        """When each environment last started over."""
        self.jump_ns = np.zeros(n_envs, np.int64)
        """When each environment's state was last set, by a reset or otherwise."""
        self.last_jump_ns = start_ns
        """The latest of those."""
        self._previewed_jump = -1
        self.rewind()
        self.check_failures()

    def _take_up_model(self) -> None:
        """Make all that holds a copy of the model, or of figures from it."""
        model = self.model
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET.value  # A reset would hide divergence.
        self.physics = Physics(model, stepped_model(self.spec, model, self.edited), self.n_envs, self._threads)
        if self.draws:
            self.draws.alter_physics(self, np.arange(self.n_envs))
        self.qpos, self.qvel = self.physics.bind("qpos"), self.physics.bind("qvel")
        self.actuation = Actuation(self.options, self.loaded, self.physics, self.step_ns, self._motion_files)
        self.motion = Motion(self.physics, self.start_ns, self.step_ns)
        self._efforts = DriveEfforts(self.physics, self.motion.longest_stretch, self.step_ns)
        self.forces: Forces | None = None
        self._last_row = 0
        """The last step's place in its stretch."""
        self._plan_steps()

    def _plan_steps(self) -> None:
        before, after = self.forces.operations() if self.forces else ([], [])
        physics = self.physics.operations(self._substeps, before, after)
        keeping = self._efforts.operation, self.motion.operation
        self._routine = Routine([*self.actuation.operations, *physics, *keeping], self.step_ns)

    def blueprint_of(self, env: int) -> Blueprint:
        """With the colours, textures, lights and friction that were drawn for one environment."""
        return self.draws.blueprint(self, env) if self.draws else self.blueprint

    def new_edits(self) -> list[str]:
        """The fields that have been edited since the model was taken up."""
        fields = self.edits.fields()
        if self.loaded.has_stand_ins and (lost := [field for field in fields if field.startswith("tex")]):
            raise ConfigError(
                f"sim.world.model.{lost[0]} was edited, but since the spawn or deletion it holds only stand-ins for the"
                " world's large images. Undo the edit, and make it before the first change or after a reset"
            )
        return fields

    def refresh(self, rebuild_sensors: Callable[[], None]) -> None:
        """Go on from the present state with the model as it has been edited, unless it or a sensor refuses."""
        if "opt.timestep" in self.new_edits():
            raise ConfigError("opt.timestep was edited, but the clock's step is set once, by world.timestep")
        work_out_edits(self.model)
        unedited = self.blueprint, self.gravity
        earlier, self.gravity = self.blueprint, _gravity(self.model)
        shared = (), self._first_blueprint.textures if self.loaded.has_stand_ins else ()
        self.blueprint = Blueprint(self.model, earlier.revision + 1, shared, earlier.surfaces, earlier.weather)
        try:
            rebuild_sensors()
        except BaseException:
            self.blueprint, self.gravity = unedited
            raise

        saved, forces, kept_ns = self.snapshot(), self.forces, self.motion.kept_ns
        self.edited = self.edited.union(self.edits.fields())
        self._take_up_model()
        self.motion.keep(kept_ns, self.steps)
        if forces:
            self.track_forces(forces.tracks_wrenches)
        self.restore(saved)
        self._jumped(np.arange(self.n_envs))
        self.edits.accept()

    def track_forces(self, wrenches: bool) -> None:
        """From now on keep each step's contacts in `forces` and, if asked, its wrenches and efforts."""
        former = self.forces
        if former is None or wrenches > former.tracks_wrenches:
            self.forces = Forces(self.physics, wrenches)
            if former:
                self.forces.restore(former.snapshot(self._last_row))
            self._last_row = 0
            self._plan_steps()
        self._previewed_jump = -1

    @property
    def longest_stretch(self) -> int:
        """For how many steps the states and forces can be kept."""
        return min(self.motion.longest_stretch, (self.forces or self.motion).longest_stretch)

    def take_stretch(self, most: int) -> int:
        """Take from 1 to `most` steps in one compiled call, and return how many. `most` is at most `longest_stretch`.

        An environment whose physics fails is entered in `failures`. The others finish that step, which is the last.
        """
        start_ns, count = self.time_ns, most
        if (place := run_steps(self._routine.table, start_ns, self.step_ns, most, 0, 0)) >= 0:
            count = self._routine.finish_step(start_ns, place, 0)
            self._hold_failures(self.steps + count, count - 1)
        self.steps, self.time_ns, self._last_row = self.steps + count, start_ns + count * self.step_ns, count - 1
        return count

    def step(self, count: int = 1) -> None:
        """Take steps that no sensor or program looks between, until they are done or an environment fails."""
        while count > 0:
            count -= self.take_stretch(min(count, self.longest_stretch))
            if self.failures:
                return

    def preview(self) -> None:
        """Give a state that was just set the accelerations and forces of its next step, without taking that step."""
        if self._previewed_jump != self.jumps and len(envs := np.flatnonzero(self.jump_ns == self.time_ns)):
            state, actuation, row = self.physics.state(), self.actuation.snapshot(), self._last_row
            try:
                with self.physics.stepping_only(envs):
                    if (place := run_steps(self._routine.table, self.time_ns, self.step_ns, 1, row, 0)) >= 0:
                        self._routine.finish_step(self.time_ns, place, row)
                        self._hold_failures(self.steps + 1, row)
            finally:
                self.actuation.restore(actuation)
                self.physics.set_state(state)
                self.physics.forward(None)
            self._previewed_jump = self.jumps
        self.check_failures()

    def _hold_failures(self, boundary: int, row: int) -> None:
        """Keep from the sensors the broken state of any environment that has failed in the step to this boundary."""
        if (diverged := self.motion.diverged(boundary)) or self.physics.failures:
            self._note_failures(diverged, self.start_ns + boundary * self.step_ns)
            self.motion.hold(boundary, list(self.failures))
            if self.forces:
                self.forces.clear(row, list(self.failures))

    def row_of(self, time_ns: Any) -> Any:
        """The place in the last stretch of the step that ends at or contains a time, or each of an array of times.

        The start of the run counts as part of the first step.
        """
        rows = self._last_row - (self.time_ns - time_ns) // self.step_ns
        return rows * (rows > 0)

    def has_failed_by(self, time_ns: int) -> bool:
        """Whether `failures` hold already at a recent time. They come about in the last step."""
        return bool(self.failures) and not self._steps_since(time_ns)

    def _steps_since(self, time_ns: int) -> int:
        """How many have followed the step of `row_of`, which here may be in an earlier stretch."""
        return max(min((self.time_ns - time_ns) // self.step_ns, self.steps - 1), 0)

    def forces_at(self, time_ns: int) -> StepForces | None:
        """Those of the step of `row_of`, if they are tracked."""
        return self.forces.of_step(self._last_row and self.row_of(time_ns)) if self.forces else None

    def _note_failures(self, diverged: list[int], time_ns: int) -> None:
        faults = {env: f"failed ({error})" for env, error in self.physics.take_failures().items()}
        for env, fault in (dict.fromkeys(diverged, "diverged") | faults).items():
            culprit = ""
            if self.model.nv:
                dof = int(np.argmax(np.abs(self.qvel[env])))  # NaN counts as the largest.
                joint, link = self.model.joint(self.model.dof_jntid[dof]), self.names.links[self.model.dof_bodyid[dof]]
                culprit = f", fastest at joint {joint.name or joint.id!r} of link {link!r}"
            self.failures.setdefault(env, f"physics {fault} at {time_ns / 1e9:.6f} s in environment {env}{culprit}")

    def check_failures(self, preamble: str = "") -> None:
        if envs := sorted(self.failures):
            named = ", ".join(map(str, envs[:_MOST_ENVS_NAMED])) + ", …" * (len(envs) > _MOST_ENVS_NAMED)
            revival = f". reset(envs=[{named}]) lets the batch go on" if self.n_envs > 1 else ""
            advice = "Try a smaller world.timestep, more world.substeps or softer gains"
            raise SimulationError(f"{preamble}{self.failures[envs[0]]}. {advice}{revival}", envs=envs)

    def reset(self, envs: EnvIndices) -> None:
        envs = np.unique(envs)
        self.failures = {env: failure for env, failure in self.failures.items() if env not in envs}
        self.physics.reset(envs, self._keyframe)
        if self.draws:
            self.draws.start(self, envs)
        self.actuation.reset(envs, self.time_ns)
        self.reset_ns[envs] = self.time_ns
        self._jumped(envs)

    def rewind(self) -> None:
        self.steps, self.time_ns = 0, self.start_ns
        self.reset(np.arange(self.n_envs))

    def set_pose(self, link: str, position: Any, orientation: Any, envs: EnvIndices) -> None:
        body = self.names.body(link)
        if (mocap := self.model.body_mocapid[body]) >= 0:
            positions, quaternions = self.physics.bind("mocap_pos")[:, mocap], self.physics.bind("mocap_quat")[:, mocap]
        else:
            start = self.model.jnt_qposadr[self._free_joint(link)]
            positions, quaternions = self.qpos[:, start : start + 3], self.qpos[:, start + 3 : start + 7]
        position = positions[envs] if position is None else per_env("position", position, len(envs), (3,))
        if orientation is not None:
            orientation = per_env("orientation", orientation, len(envs), (4,))
            if not (length := np.linalg.norm(orientation, axis=1, keepdims=True)).all():
                raise ConfigError("orientation is all zeros: give a quaternion as x, y, z, w")
            quaternions[envs] = (orientation / length)[:, _XYZW_TO_WXYZ]
        positions[envs] = position
        self._jumped(envs)

    def set_velocity(self, link: str, linear: Any, angular: Any, envs: EnvIndices) -> None:
        joint = self._free_joint(link)
        dof, turn = self.model.jnt_dofadr[joint], self.model.jnt_qposadr[joint] + 3
        velocity = self.qvel[envs, dof : dof + 6]
        if linear is not None:
            velocity[:, :3] = per_env("linear", linear, len(envs), (3,))
        if angular is not None:  # MuJoCo holds it in the body's frame.
            body_to_world = rotation_matrices(np.roll(self.qpos[envs, turn : turn + 4], -1, axis=1))
            velocity[:, 3:] = np.einsum("eij,ei->ej", body_to_world, per_env("angular", angular, len(envs), (3,)))
        self.qvel[envs, dof : dof + 6] = velocity
        self._jumped(envs)

    def link_state(self, link: str) -> Array:
        """(envs, 13): a link's pose and velocity now, in a new array."""
        return self.motion.bodies_at([self.time_ns])[:, 0, self.names.body(link)].copy()

    def set_joint_state(self, position: Mapping[str, Any], velocity: Mapping[str, Any], envs: EnvIndices) -> None:
        def checked(kind: str, values: Mapping[str, Any], columns: Array) -> Iterable[tuple[int, Array]]:
            return [
                (columns[self.names.joint(name)], per_env(f"the {kind} of {name!r}", value, len(envs)))
                for name, value in values.items()
            ]

        positions = checked("position", position, self.model.jnt_qposadr)
        velocities = checked("velocity", velocity, self.model.jnt_dofadr)
        for state, writes in ((self.qpos, positions), (self.qvel, velocities)):
            for column, values in writes:
                state[envs, column] = values
        self._jumped(envs)

    def drive_efforts(self, time_ns: int | None = None) -> Coordinates:
        """(envs, degrees of freedom): what the actuators and servos exerted in the last step, or at a recent time."""
        if time_ns is None or not (later := self._steps_since(time_ns)):
            return self._efforts.present()
        return self._efforts.of_step(self.time_ns - (later + 1) * self.step_ns)

    @property
    def instances(self) -> Instances:
        """What labels tell apart: the entities, the pieces of the world's own body, and the flexes."""
        if self._instances is None or self._instances[0] is not self.blueprint:
            self._instances = self.blueprint, find_instances(self.spec, self.model, self.blueprint, self.entities)
        return self._instances[1]

    def lasting_ids(self, purpose: str, names: Sequence[str]) -> tuple[Sequence[str], Ids]:
        """Numbers that names keep while entities come and go. Returns all names so far, and the places of these."""
        known = self.ledger.setdefault(purpose, [])
        free_places: dict[str, list[int]] = {}
        for place, name in enumerate(known):
            free_places.setdefault(name, []).append(place)
        places = []
        for name in names:
            if not free_places.get(name):
                free_places[name] = [len(known)]
                known.append(name)
            places.append(free_places[name].pop(0))
        return tuple(known), np.array(places, np.int64)

    def warn_once(self, log: logging.Logger, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            log.warning("%s", text)

    def bodies_of(self, part: DrawnPart) -> Ids:
        return part.bodies(self.model, self.names, self.entities)

    def geoms_of(self, part: DrawnPart) -> Mask:
        return part.geoms(self.model, self.names, self.entities)

    def light_of(self, part: DrawnPart) -> int | None:
        """Its place in `blueprint.lights`; None for the headlight, and -1 for a light that is switched off."""
        light, shining = part.light(self.model), shining_lights(self.model)
        return None if light is None else shining.index(light) if light in shining else -1

    def has_urdf(self, link: str) -> bool:
        """Whether the link is part of a robot that a URDF describes."""
        body = self.names.body(link)
        return body > 0 and bool(self.entities[self.names.robots[body]].description)

    def _free_joint(self, link: str) -> int:
        if link in self.actuation.paths:
            raise ConfigError(f"{link!r} follows a path, and so cannot be moved")
        if link in self.entities and self.entities[link].kind == "scenery":
            raise ConfigError(f"{link!r} is fixed to the world, and so is no free-floating link")
        free = np.flatnonzero(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value)
        joints = {self.names.links[self.model.jnt_bodyid[joint]]: int(joint) for joint in free}
        return Names.find("free-floating link", link, joints)

    def _jumped(self, envs: EnvIndices) -> None:
        self.physics.forward(np.unique(envs))
        self.motion.record_jump(self.steps)
        self._note_failures([], self.time_ns)
        self.jump_ns[envs] = self.last_jump_ns = self.time_ns
        self.jumps += 1

    def snapshot(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "physics": self.physics.named_state(),
            "reset_ns": self.reset_ns.copy(),
            "jump_ns": self.jump_ns.copy(),
            "control": self.actuation.snapshot(),
            "motion": self.motion.snapshot(self.steps),
            "forces": self.forces.snapshot(self._last_row) if self.forces else None,
        }

    def misfit(self, saved: dict[str, Any]) -> str | None:
        """What keeps a snapshot from being restored here, if anything does."""
        for name, part in self.physics.named_state().items():
            if saved["physics"][name].shape != part.shape:
                return f"{name} has {saved['physics'][name].shape[1]} values, not {part.shape[1]}"
        return self.actuation.misfit(saved["control"])

    def restore(self, saved: dict[str, Any]) -> None:
        self.steps, self.failures = saved["steps"], {}
        self.time_ns = self.start_ns + self.steps * self.step_ns
        self.reset_ns[:], self.jump_ns[:] = saved["reset_ns"], saved["jump_ns"]
        self.last_jump_ns = int(self.jump_ns.max())
        self.physics.set_named_state(saved["physics"])
        self.physics.forward(None)
        self.actuation.restore(saved["control"])
        self.motion.restore(saved["motion"], self.steps)
        if self.forces and saved["forces"]:
            self.forces.restore(saved["forces"])
            self._last_row = 0
        self.jumps += 1


def _gravity(model: mujoco.MjModel) -> Array:
    return model.opt.gravity * (not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY.value)
