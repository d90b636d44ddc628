"""An IMU's noise and biases, from the stretches in which it lay at rest."""

import math
from array import array

import numpy as np
from scipy.optimize import least_squares

from sensor_sim.analysis.fit.allan import AllanTerms, AllanWindow, allan_variance, fit_terms
from sensor_sim.analysis.fit.findings import SIGNIFICANT, Curve, Findings
from sensor_sim.analysis.fit.rest import ACCELEROMETER, GYROSCOPE, stretches_at_rest
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.recording.reading import stamp_ns

_TRIADS = {"gyroscope": (GYROSCOPE, "rad/s"), "accelerometer": (ACCELEROMETER, "m/s²")}
_GRAVITY = 9.80665
_MOST_WINDOWS = 4096  # A longer bag has longer windows.
_WINDOW, _LEAST_WINDOW = 0.5, 32  # in seconds, and in samples
_LONGEST_GAP_NS = 10**9
_LEAST_SPEED = 0.01  # Odometry that reads more than this, in m/s or rad/s, says that the robot moves.
_AXES_AGREE_BELOW = 9.2  # χ² of three values, which chance exceeds once in a hundred times
_FEWEST_ATTITUDES, _LEAST_SPREAD = 6, 0.15


class ImuFit:
    def __init__(self, count: int, duration: float) -> None:
        """Of the topic's messages, and of the time that they span [s]."""
        least = max(_LEAST_WINDOW, count / _MOST_WINDOWS, min(_WINDOW * count / max(duration, 1e-9), count / 4))
        self._size = 2 ** math.ceil(math.log2(least))
        self._samples, self._twists = array("d"), dict[str, Array]()
        self._windows: list[AllanWindow] = []
        self._follows: list[bool] = []
        self._is_driven: list[bool] = []
        self._last_ns, self._is_unbroken = 0, False

    def add(self, _: int, message: Message) -> None:
        turn, force, stamp = message.angular_velocity, message.linear_acceleration, stamp_ns(message)
        sample = (turn.x, turn.y, turn.z, force.x, force.y, force.z)
        if stamp and stamp == self._last_ns and sample == tuple(self._samples[-6:]):
            return
        if stamp and self._last_ns and abs(stamp - self._last_ns) > _LONGEST_GAP_NS:
            self._samples, self._is_unbroken = array("d"), False
        self._last_ns = stamp
        if abs(sum(sample)) < 1e6:  # NaN fails this too.
            self._samples.extend(sample)
        if len(self._samples) == 6 * self._size:
            self._windows.append(AllanWindow.of(np.reshape(self._samples, (-1, 6))))
            self._follows.append(self._is_unbroken)
            self._is_driven.append(any(map(_moves, self._twists.values())))
            self._samples, self._twists, self._is_unbroken = array("d"), {}, True

    def add_odometry(self, topic: str, message: Message) -> None:
        """A robot that glides at a steady speed looks to an IMU as if it stood."""
        linear, angular = message.twist.twist.linear, message.twist.twist.angular
        twist = np.array([linear.x, linear.y, angular.z])
        self._twists[topic] = self._twists.get(topic, 0) + np.array([np.ones(3), twist, twist**2])

    def fit(self, found: Findings) -> None:
        keys = "noise_density, bias and random_walk"
        windows = self._in_si_units(found)
        stretches = stretches_at_rest(windows, np.array(self._follows), np.array(self._is_driven))
        if not stretches or "rate" not in found.told:
            seconds = 3 * self._size / found.value("rate", self._size)
            wheels = ", by its own readings and the odometry" if any(self._is_driven) else ""
            found.untold[keys] = f"it is never at rest for {seconds:.2g} s{wheels}"
            return
        rate, kept_share = found.value("rate"), 1 - found.value("drop_probability", 0)
        at_rest = [[windows[index] for index in each] for each in stretches]
        sizes, variances, counts = allan_variance(at_rest)
        window_time = self._size / rate / kept_share
        seconds, longest = (window_time * each(map(len, stretches)) for each in (sum, max))
        found.remarks.append(f"It is at rest for {seconds:.1f} s, of which {longest:.1f} s are in one stretch.")
        for name, (triad, unit) in _TRIADS.items():
            means = [np.array([window.mean[triad] for window in each]) for each in at_rest]
            if not any(window.mean[triad].any() for window in windows):
                found.untold[name] = "it reads only zeros"
                continue
            deviations = np.sqrt(variances[:, triad].mean(axis=1))
            if deviations.min() > 1e-12:
                labels = "averaging time [s]", f"Allan deviation [{unit}]"
                found.curves[name.capitalize()] = Curve(sizes / rate, deviations, *labels, is_logarithmic=True)
            terms = fit_terms(sizes / rate, variances[:, triad], counts, kept_share)
            _write_terms(found, name, unit, terms, seconds, _rises(variances[sizes / rate >= terms.shortest, triad]))
            if triad == GYROSCOPE:
                _write_turn_bias(found, means[0], terms, window_time)
            else:
                _write_force_bias(found, means, terms, window_time, len(windows) * window_time)

    def _in_si_units(self, found: Findings) -> list[AllanWindow]:
        """Livox's driver, among others, gives accelerations in g."""
        forces = [np.linalg.norm(window.mean[ACCELEROMETER]) for window in self._windows]
        if not forces or abs(np.median(forces) - 1) > 0.05:
            return self._windows
        found.remarks.append("Its accelerations are in g. The figures here, and the simulated messages, are in m/s².")
        scale = np.repeat([1, _GRAVITY], 3)
        powers = (1, 2, 2, 1, 1)
        return [AllanWindow(*(part * scale**n for part, n in zip(each, powers, strict=True))) for each in self._windows]


def _moves(sums: Array) -> bool:
    """Whether the mean twist is more than its own noise explains."""
    count, mean, square = sums[0, 0], sums[1] / sums[0], sums[2] / sums[0]
    return bool((np.abs(mean) > _LEAST_SPEED + 4 * np.sqrt(np.maximum(square - mean**2, 0) / count)).any())


def _rises(variances: Array) -> bool:
    """Whether the Allan variance grows again. One that only levels off is a bounded drift, and no random walk."""
    curve = variances.mean(axis=1)
    return bool((curve > 2.5 * np.minimum.accumulate(curve)).any())


def _write_terms(found: Findings, name: str, unit: str, terms: AllanTerms, seconds: float, rises: bool) -> None:
    keys = (("noise_density", f"{unit}/√Hz"), ("random_walk", f"{unit}/√s"), ("bias_instability", unit))
    for (key, key_unit), squares, sigmas in zip(keys, terms.squares, terms.sigmas, strict=False):
        source = f"by Allan deviation from {terms.shortest:.2g} s on"
        weights = (sigmas.min() / sigmas) ** 2
        if np.square((squares - weights @ squares / weights.sum()) / sigmas).sum() < _AXES_AGREE_BELOW:
            squares, sigmas, source = squares.mean(), math.hypot(*sigmas) / 3, f"{source}; the axes agree"
        is_shown = np.any(squares > SIGNIFICANT * sigmas) and (rises or key != "random_walk")
        if key == "noise_density" or is_shown:
            spread = (np.sqrt(squares + sigmas) - np.sqrt(np.maximum(squares - sigmas, 0))) / 2
            found.estimate(f"{name}.{key}", np.sqrt(squares), np.maximum(spread, 1e-9), key_unit, source)
        else:
            most = np.sqrt(np.max(squares + SIGNIFICANT * sigmas))
            found.untold[f"{name}.{key}"] = f"{seconds:.0f} s at rest show only that it is below {most:.2g} {key_unit}"
    if terms.correlation_time and f"{name}.bias_instability" in found.told:
        found.estimate(f"{name}.bias_correlation_time", *terms.correlation_time, "s", "where the curve's hump lies")
    if terms.misfit > 3 and terms.squares[0].max() > 1e-16:
        found.remarks.append(f"These keys fit the {name}'s Allan deviation poorly, as when the mount vibrates.")


def _wander(terms: AllanTerms, seconds: Array | float) -> Array:
    """The variance of each axis's bias, so long after the start."""
    bounded = terms.squares[2] if terms.correlation_time else 0.0
    return np.multiply.outer(seconds, terms.squares[1]) + bounded


def _write_turn_bias(found: Findings, means: Array, terms: AllanTerms, window_time: float) -> None:
    """That of the first stretch. Averaging for longer leaves less noise in it, but more of the random walk."""
    times = window_time * np.arange(1, len(means) + 1)
    variances = terms.squares[0] / times[:, None] + _wander(terms, times / 3)
    count = 1 + int(variances.sum(axis=1).argmin())
    source = f"the mean over its first {times[count - 1]:.3g} s at rest, with the Earth's turn of 7e-5 rad/s"
    bias, sigmas = means[:count].mean(axis=0), np.maximum(np.sqrt(variances[count - 1]), 1e-9)
    if (np.abs(bias) > SIGNIFICANT * sigmas).any():
        found.estimate("gyroscope.bias", bias, sigmas, "rad/s", source)
    else:
        most = (np.abs(bias) + SIGNIFICANT * sigmas).max()
        found.untold["gyroscope.bias"] = f"the first stretch at rest shows only that it is below {most:.2g} rad/s"


def _write_force_bias(
    found: Findings, stretches: list[Array], terms: AllanTerms, window_time: float, duration: float
) -> None:
    """At rest the readings lie on a sphere around the bias, whose radius is gravity."""
    forces = np.array([each.mean(axis=0) for each in stretches])
    lengths = np.linalg.norm(forces, axis=1)
    slopes = np.c_[forces / np.maximum(lengths, 1e-9)[:, None], np.ones(len(forces))]
    spread = np.linalg.svd(slopes, compute_uv=False)[-1] / math.sqrt(len(forces))
    if len(forces) < _FEWEST_ATTITUDES or spread < _LEAST_SPREAD or abs(np.median(lengths) / _GRAVITY - 1) > 0.2:
        found.untold["accelerometer.bias"] = (
            "it cannot be told from a tilt, unless the IMU rests on each of its six sides. "
            f"Gravity reads {lengths[0]:.3f} m/s²"
        )
        return
    sphere = least_squares(lambda fit: np.linalg.norm(forces - fit[:3], axis=1) - fit[3], [0, 0, 0, _GRAVITY])
    noise = terms.squares[0].mean() * np.mean([1 / (len(each) * window_time) for each in stretches])
    scatter = max(2 * sphere.cost / (len(forces) - 4), noise)
    sigmas = np.sqrt(scatter * np.diag(np.linalg.inv(slopes.T @ slopes))[:3] + _wander(terms, duration / 3))
    found.estimate("accelerometer.bias", sphere.x[:3], sigmas, "m/s²", f"from {len(forces)} attitudes at rest")
