"""What an inertial sensor feels, from the velocities that the bodies really had.

MuJoCo's own accelerometer disagrees with the motion under implicit integration or joint damping, by metres a second
within ten seconds. Differences of velocity cannot.
"""

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    add,
    cross,
    lerp,
    quaternion_at,
    scale,
    slerp,
    store,
    subtract,
    unrotate,
    vector_at,
)
from sensor_sim.physics.motion import ARRIVED, DEPARTED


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
def mean_inertial(
    ring: Array,
    step_ns: int,
    start_ns: int,
    jump_ns: Array,
    gravity: Array,
    time_ns: int,
    windows_ns: Array,
    bodies: Array,
    poses_in_body: Array,
    specific_force: Array,
    angular_velocity: Array,
) -> None:
    """Fill two (envs, mounts, 3) arrays, in the mounts' frames, with the means over windows that end at `time_ns`.

    A window stops at the environment's last jump. An empty one gives the value of the step that ends at or contains
    the time or, at the jump itself, of the step that starts there.
    """
    end_ns = time_ns - start_ns
    for env in range(len(jump_ns)):
        for mount, body in enumerate(bodies):
            begin_ns = max(time_ns - windows_ns[mount], jump_ns[env]) - start_ns
            last = (end_ns - (time_ns > jump_ns[env])) // step_ns
            force, spin = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
            for step in range(min(begin_ns // step_ns, last), last + 1):
                from_ns, to_ns = max(begin_ns - step * step_ns, 0), min(end_ns - step * step_ns, step_ns)
                weight = (to_ns - from_ns) / (end_ns - begin_ns) if end_ns > begin_ns else 1.0
                step_force, step_spin = _during_step(
                    ring[step % len(ring), DEPARTED, env, body],
                    ring[(step + 1) % len(ring), ARRIVED, env, body],
                    step_ns * 1e-9,
                    (from_ns + to_ns) / (2 * step_ns),
                    vector_at(gravity, 0),
                    vector_at(poses_in_body[mount], POSITION),
                )
                force, spin = add(force, scale(step_force, weight)), add(spin, scale(step_spin, weight))
            mount_to_body = quaternion_at(poses_in_body[mount], ORIENTATION)
            store(specific_force[env, mount], 0, unrotate(mount_to_body, force))
            store(angular_velocity[env, mount], 0, unrotate(mount_to_body, spin))
