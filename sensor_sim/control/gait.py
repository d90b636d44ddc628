"""How a person walks along a course: which way they face, how they stride, and the angles of their joints."""

import functools

import numpy as np
import scipy
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.control.pose_curve import Course
from sensor_sim.control.pose_file import Poses
from sensor_sim.model.skeleton import ANKLE_HEIGHT, HEEL, HIP_HEIGHT, KNEE_HEIGHT, LIMBS, TOE

_INTERVAL = 0.05  # s between the samples of a walk
_LONGEST_WALK = 20_000.0  # s, which take 115 MB
_EASING = 0.15  # s; the σ of the Gaussian that smooths turning, starting and stopping
_MARGIN = 30  # samples beyond a walk's ends, which is further than the smoothing reaches
_LEAST_SPEED = 0.02  # m/s; anyone slower keeps facing as they did
_STRIDE = 1.42  # m for two steps, at a vigour of 1
_MOST_VIGOUR = 1.25
_USUAL_SPEED = 1.1  # m/s; the vigour at first grows by 1 for each of these
_TURNING_RADIUS = 0.12  # m at which the feet go round when a person turns on the spot

# Degrees at each tenth of a stride at a vigour of 1, from when the left heel lands.
_LEFT_ANGLES = {
    "thigh": (23, 21, 12, 1, -9, -17, -11, 8, 22, 26),
    "shin": (4, 15, 14, 8, 6, 12, 37, 61, 52, 19),
    "foot": (0, -4, 2, 7, 11, 8, -12, -6, 2, 2),
    "upper_arm": (-20, -17, -9, 1, 10, 14, 11, 3, -7, -16),
    "forearm": (8, 8, 11, 18, 26, 30, 27, 19, 12, 9),
}
_TORSO_ANGLES = (5, 4, 1.5, -1.5, -4, -5, -4, -1.5, 1.5, 4)
_PHASES, _HARMONICS = 80, 12


def with_strides(course: Course, waypoints: Poses, faces_ahead: bool) -> Course:
    """The course with two more columns: the stride's phase [rad], and its vigour, which is 0 at rest."""
    duration = float(waypoints.times[-1])
    if duration > _LONGEST_WALK:
        raise ConfigError(f"a person's path may last {_LONGEST_WALK:g} s, but this lasts {duration:g} s: use `loop`")
    count = int(np.ceil(duration / _INTERVAL))
    interval = duration / count
    steps = np.arange(-_MARGIN * course.is_closed, count + _MARGIN + 1)
    times = steps * interval
    poses = course.sample(times)[0] if course.is_closed else course.curve(times)

    def eased(values: Array) -> Array:
        return scipy.ndimage.gaussian_filter1d(values, _EASING / _INTERVAL, mode="nearest")

    # The curve overshoots a little where it stops, which must not turn anyone round. The straight lines do not.
    lap = np.linspace(0, duration, count + 1)
    lines = np.column_stack([np.interp(lap, waypoints.times, values) for values in waypoints.positions.T[:2]])
    velocities = np.diff(lines, axis=0) / interval
    in_lap = steps % count if course.is_closed else steps.clip(max=count - 1)
    speeds = np.hypot(*velocities.T)[in_lap] * (course.period is not None or steps < count)
    turns = Rotation.from_quat(poses[:, 3:])
    if faces_ahead:
        headings = eased(np.unwrap(_headings(velocities, course.is_closed)[in_lap]))
        turns = Rotation.from_rotvec(np.outer(headings, (0, 0, 1))) * turns
    quaternions = turns.as_quat()
    quaternions[1:] *= np.cumprod(np.where(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0, -1, 1))[:, None]
    turn_rates = 2 * np.linalg.norm(np.gradient(quaternions, interval, axis=0), axis=1)

    speeds = eased(np.hypot(speeds, _TURNING_RADIUS * turn_rates)) + 1e-12
    vigours = _MOST_VIGOUR * np.tanh(speeds / (_USUAL_SPEED * _MOST_VIGOUR))
    phases = 2 * np.pi * np.cumsum(speeds / (_STRIDE * vigours)) * interval
    phases -= phases[steps == 0]
    if course.is_closed:  # A lap has to hold a whole number of strides.
        strides = phases[steps == count][0] / (2 * np.pi)
        phases *= round(strides) / strides
    values = np.column_stack([poses[:, :3], quaternions, phases, vigours])
    curve = scipy.interpolate.CubicSpline(times, values)
    resting = np.zeros((4, 1, values.shape[1]))
    resting[-1, 0] = *values[-1, :-1], 0.0
    curve.extend(resting, times[-1:] + 1)
    return Course(curve, course.period, is_closed=course.is_closed)


def _headings(velocities: Array, is_closed: bool) -> Array:
    """The direction of each velocity or, during a stop, of the last one before it."""
    moving = np.flatnonzero(np.hypot(*velocities.T) > _LEAST_SPEED)
    if not len(moving):
        return np.zeros(len(velocities))
    before = np.searchsorted(moving, np.arange(len(velocities)), side="right") - 1
    x, y = velocities[moving[before if is_closed else before.clip(0)]].T
    return np.arctan2(y, x)


@functools.cache
def stride_series() -> Array:
    """(joints, 2, harmonics): each joint's Fourier series over the phase, for the vigour and for its square."""
    angles = {"torso": _over_phases(_TORSO_ANGLES)}
    for limb, degrees in _LEFT_ANGLES.items():
        angles[f"left_{limb}"] = _over_phases(degrees)
        angles[f"right_{limb}"] = np.roll(angles[f"left_{limb}"], _PHASES // 2)
    half, full = (_pelvis_rise(angles, vigour) for vigour in (0.5, 1.0))
    terms = {link: (values, np.zeros(_PHASES)) for link, values in angles.items()}
    terms["pelvis"] = 4 * half - full, 2 * full - 4 * half
    series = np.fft.rfft([terms[link] for link in LIMBS])[..., :_HARMONICS] * 2 / _PHASES
    series[..., 0] /= 2
    return series


def _over_phases(degrees: tuple[float, ...]) -> Array:
    """A smooth, periodic curve through the angles, in radians."""
    return np.fft.irfft(np.fft.rfft(np.radians(degrees))[:-1], _PHASES) * _PHASES / len(degrees)


def _pelvis_rise(angles: dict[str, Array], vigour: float) -> Array:
    """How far the pelvis must rise at each phase, so that the lowest heel or toe is on the floor."""
    reaches = []
    for side in ("left", "right"):
        thigh = vigour * angles[f"{side}_thigh"]
        shin = thigh - vigour * angles[f"{side}_shin"]
        foot = shin + vigour * angles[f"{side}_foot"]
        ankle = (HIP_HEIGHT - KNEE_HEIGHT) * np.cos(thigh) + (KNEE_HEIGHT - ANKLE_HEIGHT) * np.cos(shin)
        reaches += [ankle + ANKLE_HEIGHT * np.cos(foot) - x * np.sin(foot) for x in (HEEL, TOE)]
    return np.max(reaches, axis=0) - HIP_HEIGHT


@kernel
def limb_motion(series: Array, values: Array, rates: Array) -> tuple[Array, Array]:
    """(envs, joints) positions and velocities, from a course's values and their rates of change."""
    positions, velocities = np.zeros((len(values), len(series))), np.zeros((len(values), len(series)))
    for env in range(len(values)):
        phase, vigour, phase_rate, vigour_rate = values[env, 7], values[env, 8], rates[env, 7], rates[env, 8]
        for harmonic in range(series.shape[2]):
            wave = np.exp(1j * harmonic * phase)
            for joint in range(len(series)):
                linear, square = series[joint, 0, harmonic] * wave, series[joint, 1, harmonic] * wave
                term = vigour * (linear + vigour * square)
                positions[env, joint] += term.real
                velocities[env, joint] += (linear + 2 * vigour * square).real * vigour_rate
                velocities[env, joint] -= term.imag * harmonic * phase_rate
    return positions, velocities
