"""The recent past of every body and joint, and the state at any time within it."""

import copy
from typing import Annotated, NamedTuple

import mujoco
import numba
import numpy as np
from numpy.typing import ArrayLike

from sensor_sim.compute.arrays import BodyStates, BodyStatesInTime, Coordinates, Ids, Poses
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Floats2, Floats3, Ints1, Pinned, unpinner
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSITION,
    STATE_SIZE,
    Array,
    Vector,
    add,
    cross,
    lerp,
    multiply,
    point_velocity,
    quaternion_at,
    scale,
    slerp,
    store,
    subtract,
    to_parent,
    unrotate,
    vector_at,
)
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.routine import Operation, steps_that_fit

# The two states at a step boundary: as the last step left it, and as the next finds it. They differ only where the
# state was set in between, and nothing is interpolated from one to the other.
ARRIVED, DEPARTED = 0, 1
_DIVERGED_ABOVE = mujoco.mjMAXVAL
_AT_ONCE = np.zeros(1, np.int64)


class _Recording(NamedTuple):
    start_ns: int
    step_ns: int
    roots: Ints1
    positions: Annotated[Array, numba.float64[:, :, ::1]]
    quaternions_wxyz: Annotated[Array, numba.float64[:, :, ::1]]
    spatial_velocities: Annotated[Array, numba.float64[:, :, ::1]]
    subtree_centres: Annotated[Array, numba.float64[:, :, ::1]]
    qpos: Floats2
    qvel: Floats2
    flex_vertices: Floats3
    bodies: Annotated[Array, numba.float64[:, :, :, :, ::1]]
    coordinates: Annotated[Array, numba.float64[:, :, :, ::1]]


class Motion:
    """A ring of the states at the last step boundaries. Boundary k is at `start_ns + k * step_ns`.

    Bodies go by their ids in the whole model. Those that physics has merged never move, and take no room in the ring.
    """

    def __init__(self, physics: Physics, start_ns: int, step_ns: int) -> None:
        self._stepped, model = physics.stepped, physics.stepped.model
        self._columns, self._fixed_states = physics.stepped.columns, physics.stepped.fixed_states
        self.start_ns, self.step_ns = start_ns, step_ns
        self._nq, self._nv = model.nq, model.nv
        self.kept_ns = 0
        """The furthest that the ring has been asked to reach back, from any step of the last stretch."""
        self._kept_rows, widths = 3, (model.nbody * STATE_SIZE, model.nq + model.nv + 3 * model.nflexvert)
        self.longest_stretch = steps_that_fit(2 * physics.n_envs * sum(widths) * 8)
        rows = self._kept_rows + self.longest_stretch - 1
        self._ring = np.zeros((rows, 2, physics.n_envs, model.nbody, STATE_SIZE))
        """(boundaries, ARRIVED or DEPARTED, envs, stepped bodies, 13); boundary k is in row k modulo the length."""
        self.coordinates = np.zeros((rows, 2, physics.n_envs, widths[1]))
        sources = map(physics.bind, ("xpos", "xquat", "cvel", "subtree_com", "qpos", "qvel", "flexvert_xpos"))
        recording = _Recording._make([start_ns, step_ns, model.body_rootid, *sources, self._ring, self.coordinates])
        self.operation = Operation(_record_step, Pinned(recording))
        """Stores the state at a step's end. It ends the stretch if that has diverged."""

    def _use(self, ring: Array, coordinates: Array) -> None:
        self._ring, self.coordinates = np.ascontiguousarray(ring), np.ascontiguousarray(coordinates)
        self.operation.data.replace(bodies=self._ring, coordinates=self.coordinates)

    def sides_of(self, body: int, boundaries: Ids) -> Array:
        """(boundaries, ARRIVED or DEPARTED, envs, 13)"""
        columns, fixed_states = self._columns, self._fixed_states
        if columns[body] < 0:
            return np.broadcast_to(fixed_states[body], (len(boundaries), *self._ring.shape[1:3], STATE_SIZE))
        return self._ring[:, :, :, columns[body]][boundaries % len(self._ring)]

    def _with_merged(self, states: Array) -> Array:
        """From (..., stepped bodies, 13) to (..., bodies, 13)."""
        if not self._stepped.is_merged:
            return states
        whole = np.empty((*states.shape[:-2], *self._stepped.fixed_states.shape))
        whole[...] = self._stepped.fixed_states
        whole[..., self._stepped.bodies, :] = states
        return whole

    def bytes_to_keep(self, duration_ns: int) -> int:
        return self._rows(duration_ns) * (self._ring[0].nbytes + self.coordinates[0].nbytes)

    def keep(self, duration_ns: int, boundary: int) -> None:
        """Make the ring reach back at least this far from the present boundary. Its oldest state is repeated."""
        self.kept_ns = max(self.kept_ns, duration_ns)
        if (kept_rows := self._rows(duration_ns)) > self._kept_rows:
            rows = kept_rows + self.longest_stretch - 1
            ages = np.minimum((boundary - np.arange(rows)) % rows, min(self._kept_rows - 2, boundary))
            sources, self._kept_rows = (boundary - ages) % len(self._ring), kept_rows
            self._use(self._ring[sources], self.coordinates[sources])

    def _rows(self, duration_ns: int) -> int:
        # Either end may lie inside a step, and a preview writes one boundary ahead.
        return duration_ns // self.step_ns + 4

    def record_jump(self, boundary: int) -> None:
        """Store the present state as the one from which the next step departs."""
        _record(self.operation.data.address, boundary, DEPARTED)

    def diverged(self, boundary: int) -> list[int]:
        """The environments whose state has."""
        values = self.coordinates[boundary % len(self._ring), DEPARTED, :, : self._nq + self._nv]
        return np.flatnonzero(~(np.abs(values) < _DIVERGED_ABOVE).all(axis=1)).tolist()

    def hold(self, boundary: int, envs: list[int]) -> None:
        """Keep these environments as they were at the boundary before, so that no sensor meets a broken state."""
        for ring in (self._ring, self.coordinates):
            ring[boundary % len(ring)][:, envs] = ring[(boundary - 1) % len(ring), DEPARTED, envs]

    def excerpt(self, first_ns: int, last_ns: int) -> "Motion":
        """A copy of the part between two times, for a worker to read while physics goes on."""
        first = max(0, (first_ns - self.start_ns) // self.step_ns)
        rows = np.arange(first, (last_ns - self.start_ns) // self.step_ns + 2) % len(self._ring)
        part = copy.copy(self)
        part.narrow_to(rows, self.start_ns + first * self.step_ns)
        return part

    def narrow_to(self, rows: Ids, start_ns: int) -> None:
        """Keep copies of only these rows, of which the first is then boundary 0."""
        self.start_ns, self._ring, self.coordinates = start_ns, self._ring[rows], self.coordinates[rows]

    def bodies_at(self, times_ns: ArrayLike) -> BodyStatesInTime:
        """A time before the start gives the initial state."""
        _, _, envs, bodies, _ = self._ring.shape
        times_ns = np.asarray(times_ns, np.int64)
        states = np.empty((envs, len(times_ns), bodies, STATE_SIZE))
        _bodies_at(self._ring, self.step_ns, self.start_ns, times_ns, states)
        return self._with_merged(states)

    def bodies_at_instant(self, time_ns: int) -> BodyStates:
        boundary, rest_ns = divmod(time_ns - self.start_ns, self.step_ns)
        if rest_ns or boundary < 0:
            return self.bodies_at((time_ns,))[:, 0]
        return self._with_merged(self._ring[boundary % len(self._ring), DEPARTED].copy())

    def chosen_bodies_at(self, time_ns: int, bodies: Ids) -> BodyStates:
        """The states of some bodies, at a cost that does not grow with the number of the others."""
        states = np.empty((self._ring.shape[2], len(bodies), STATE_SIZE))
        places = self._columns, self._fixed_states
        _chosen_bodies_at(self._ring, *places, self.step_ns, time_ns - self.start_ns, bodies, states)
        return states

    def mounts_at(self, time_ns: int, bodies: Ids, poses_in_body: Poses, later_ns: Array = _AT_ONCE) -> BodyStates:
        """The states of frames fixed to bodies. The first axis has all environments for each of `later_ns`."""
        # A kernel is slower to return an array.
        states = np.empty((len(later_ns) * self._ring.shape[2], len(bodies), STATE_SIZE))
        _mounts_at(
            self._ring, self._columns, self._fixed_states, self.step_ns, time_ns - self.start_ns, later_ns, bodies,
            poses_in_body, states,
        )  # fmt: skip
        return states

    def mean_inertial(
        self,
        jump_ns: Array,
        gravity: Array,
        time_ns: int,
        later_ns: Array,
        windows_ns: Array,
        bodies: Array,
        poses_in_body: Array,
        specific_force: Array,
        angular_velocity: Array,
    ) -> None:
        """Fill two arrays with rows as in `mounts_at`, in the mounts' frames, with means over windows that end then.

        A window stops at the environment's last jump. An empty one gives the value of the step that ends at or
        contains the time or, at the jump itself, of the step that starts there.

        They come from differences of the velocities that the bodies really had. MuJoCo's own accelerometer disagrees
        with the motion under implicit integration or joint damping, by metres a second within ten seconds.
        """
        _mean_inertial(
            self._ring, self._columns, self._fixed_states, self.step_ns, self.start_ns, jump_ns, gravity, time_ns,
            later_ns, windows_ns, bodies, poses_in_body, specific_force, angular_velocity,
        )  # fmt: skip

    def joints_at(self, time_ns: int) -> tuple[Coordinates, Coordinates]:
        """MuJoCo's `qpos` and `qvel`, each with a leading environment axis; exact for hinges and slides."""
        values = _coordinates_at(self.coordinates, self.step_ns, time_ns - self.start_ns)
        return values[:, : self._nq], values[:, self._nq : self._nq + self._nv]

    def flex_vertices_at(self, time_ns: int) -> Array:
        """(envs, vertices, 3) in the world frame."""
        values = _coordinates_at(self.coordinates, self.step_ns, time_ns - self.start_ns)
        return values[:, self._nq + self._nv :].reshape(len(values), -1, 3)

    def snapshot(self, boundary: int) -> dict[str, Array]:
        """The boundaries up to this one, oldest first. One row is spare, for a preview of the next."""
        rows = np.arange(boundary + 2 - self._kept_rows, boundary + 1) % len(self._ring)
        qpos, qvel, flex_vertices = np.split(self.coordinates[rows], [self._nq, self._nq + self._nv], axis=-1)
        return {
            "bodies": self._with_merged(self._ring[rows]),
            "qpos": qpos,
            "qvel": qvel,
            "flex_vertices": flex_vertices,
        }

    def restore(self, saved: dict[str, Array], boundary: int) -> None:
        """Where the saved part does not reach back far enough, its oldest state is repeated."""
        ages = (boundary - np.arange(len(self._ring))) % len(self._ring)
        rows = np.maximum(len(saved["bodies"]) - 1 - ages, 0)
        coordinates = np.concatenate([saved[name] for name in ("qpos", "qvel", "flex_vertices")], axis=-1)
        self._use(saved["bodies"].take(self._stepped.bodies, axis=3)[rows], coordinates[rows])


_recording_at = unpinner(_Recording)


@kernel(_nrt=False)
def _record_step(address: int, time_ns: int, _row: int) -> bool:
    recording = _recording_at(address)
    return _record(address, (time_ns - recording.start_ns) // recording.step_ns + 1, np.int64(ARRIVED))


@kernel(_nrt=False)
def _record(address: int, boundary: int, first_side: int) -> bool:
    """Returns whether an environment has diverged."""
    recording = _recording_at(address)
    roots, positions, quaternions_wxyz, spatial_velocities, subtree_centres, qpos, qvel, flex_vertices = recording[2:10]
    bodies, coordinates = recording.bodies, recording.coordinates
    row, has_diverged = boundary % len(bodies), False
    nq, nv = qpos.shape[1], qvel.shape[1]
    for side in range(first_side, 2):
        for env in range(len(positions)):
            for body in range(len(roots)):
                state, position = bodies[row, side, env, body], vector_at(positions[env, body], 0)
                w, x, y, z = quaternion_at(quaternions_wxyz[env, body], 0)
                # MuJoCo gives the velocity at the centre of mass of the body's whole tree.
                spin = vector_at(spatial_velocities[env, body], 0)
                lever = subtract(position, vector_at(subtree_centres[env, roots[body]], 0))
                store(state, POSITION, position)
                store(state, ORIENTATION, (x, y, z, w))
                store(state, LINEAR_VELOCITY, add(vector_at(spatial_velocities[env, body], 3), cross(spin, lever)))
                store(state, ANGULAR_VELOCITY, spin)
            values = coordinates[row, side, env]
            for index in range(nq + nv):
                values[index] = qpos[env, index] if index < nq else qvel[env, index - nq]
                has_diverged |= not abs(values[index]) < _DIVERGED_ABOVE
            for vertex in range(flex_vertices.shape[1]):
                store(values, nq + nv + 3 * vertex, vector_at(flex_vertices[env, vertex], 0))
    return has_diverged


@kernel
def _bracket(rows: int, step_ns: int, elapsed_ns: int) -> tuple[int, int, float]:
    """The rows before and after a time, and how far between them it lies."""
    boundary, rest_ns = divmod(max(elapsed_ns, 0), step_ns)
    return boundary % rows, (boundary + 1) % rows, rest_ns / step_ns


@kernel(_nrt=False)
def _interpolate(before: Array, after: Array, fraction: float, out: Array) -> None:
    if fraction == 0.0:  # `after` may not have happened yet.
        for index in range(STATE_SIZE):
            out[index] = before[index]
        return
    for start in (POSITION, LINEAR_VELOCITY, ANGULAR_VELOCITY):
        store(out, start, lerp(vector_at(before, start), vector_at(after, start), fraction))
    store(out, ORIENTATION, slerp(quaternion_at(before, ORIENTATION), quaternion_at(after, ORIENTATION), fraction))


@kernel(_nrt=False)
def _bodies_at(ring: Array, step_ns: int, start_ns: int, times_ns: Array, states: Array) -> None:
    rows, _, envs, bodies, _ = ring.shape
    for time in range(len(times_ns)):
        before, after, fraction = _bracket(rows, step_ns, times_ns[time] - start_ns)
        for env in range(envs):
            for body in range(bodies):
                out = states[env, time, body]
                _interpolate(ring[before, DEPARTED, env, body], ring[after, ARRIVED, env, body], fraction, out)


@kernel(_nrt=False)
def _chosen_bodies_at(
    ring: Array, columns: Array, fixed_states: Array, step_ns: int, elapsed_ns: int, bodies: Array, states: Array
) -> None:
    before, after, fraction = _bracket(len(ring), step_ns, elapsed_ns)
    for env in range(len(states)):
        for index, body in enumerate(bodies):
            column, state = columns[body], states[env, index]
            if column < 0:
                _interpolate(fixed_states[body], fixed_states[body], 0.0, state)
            else:
                _interpolate(ring[before, DEPARTED, env, column], ring[after, ARRIVED, env, column], fraction, state)


@kernel(_nrt=False)
def _mounts_at(
    ring: Array,
    columns: Array,
    fixed_states: Array,
    step_ns: int,
    elapsed_ns: int,
    later_ns: Array,
    bodies: Array,
    poses_in_body: Array,
    states: Array,
) -> None:
    envs = ring.shape[2]
    for index, offset_ns in enumerate(later_ns):
        rows = states[index * envs : (index + 1) * envs]
        _chosen_bodies_at(ring, columns, fixed_states, step_ns, elapsed_ns + offset_ns, bodies, rows)
    for row in range(len(states)):
        for mount in range(len(bodies)):
            state = states[row, mount]
            position = to_parent(state, vector_at(poses_in_body[mount], POSITION))
            orientation = multiply(quaternion_at(state, ORIENTATION), quaternion_at(poses_in_body[mount], ORIENTATION))
            store(state, LINEAR_VELOCITY, point_velocity(state, position))
            store(state, POSITION, position)
            store(state, ORIENTATION, orientation)


@kernel
def _coordinates_at(ring: Array, step_ns: int, elapsed_ns: int) -> Array:
    before, after, fraction = _bracket(len(ring), step_ns, elapsed_ns)
    values = ring[before, DEPARTED].copy()
    if fraction:
        for env in range(values.shape[0]):
            for index in range(values.shape[1]):
                values[env, index] += fraction * (ring[after, ARRIVED, env, index] - values[env, index])
    return values


@kernel(_nrt=False)
def _during_step(
    before: Array, after: Array, step_s: float, fraction: float, gravity: Vector, lever: Vector
) -> tuple[Vector, Vector]:
    """Specific force at `lever` and angular velocity, in the body's frame, at `fraction` of one step."""
    turn_before, turn_after = quaternion_at(before, ORIENTATION), quaternion_at(after, ORIENTATION)
    change = subtract(vector_at(after, LINEAR_VELOCITY), vector_at(before, LINEAR_VELOCITY))
    # A difference across the step is the acceleration at its middle, so that is the frame to express it in.
    at_origin = unrotate(slerp(turn_before, turn_after, 0.5), subtract(scale(change, 1 / step_s), gravity))
    spin_before = unrotate(turn_before, vector_at(before, ANGULAR_VELOCITY))
    spin_after = unrotate(turn_after, vector_at(after, ANGULAR_VELOCITY))
    spin = lerp(spin_before, spin_after, fraction)
    tangential = cross(scale(subtract(spin_after, spin_before), 1 / step_s), lever)
    return add(at_origin, add(tangential, cross(spin, cross(spin, lever)))), spin


@kernel(_nrt=False)
def _mean_inertial(
    ring: Array,
    columns: Array,
    fixed_states: Array,
    step_ns: int,
    start_ns: int,
    jump_ns: Array,
    gravity: Array,
    first_ns: int,
    later_ns: Array,
    windows_ns: Array,
    bodies: Array,
    poses_in_body: Array,
    specific_force: Array,
    angular_velocity: Array,
) -> None:
    for row in range(len(later_ns) * len(jump_ns)):
        time_ns, env = first_ns + later_ns[row // len(jump_ns)], row % len(jump_ns)
        end_ns = time_ns - start_ns
        for mount, body in enumerate(bodies):
            begin_ns = max(time_ns - windows_ns[mount], jump_ns[env]) - start_ns
            last = (end_ns - (time_ns > jump_ns[env])) // step_ns
            column, force, spin = columns[body], (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
            for step in range(min(begin_ns // step_ns, last), last + 1):
                from_ns, to_ns = max(begin_ns - step * step_ns, 0), min(end_ns - step * step_ns, step_ns)
                weight = (to_ns - from_ns) / (end_ns - begin_ns) if end_ns > begin_ns else 1.0
                step_force, step_spin = _during_step(
                    fixed_states[body] if column < 0 else ring[step % len(ring), DEPARTED, env, column],
                    fixed_states[body] if column < 0 else ring[(step + 1) % len(ring), ARRIVED, env, column],
                    step_ns * 1e-9,
                    (from_ns + to_ns) / (2 * step_ns),
                    vector_at(gravity, 0),
                    vector_at(poses_in_body[mount], POSITION),
                )
                force, spin = add(force, scale(step_force, weight)), add(spin, scale(step_spin, weight))
            mount_to_body = quaternion_at(poses_in_body[mount], ORIENTATION)
            store(specific_force[row, mount], 0, unrotate(mount_to_body, force))
            store(angular_velocity[row, mount], 0, unrotate(mount_to_body, spin))
