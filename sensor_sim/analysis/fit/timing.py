"""A topic's rate, losses, delay and jitter, from its stamps and its log times."""

import math
from array import array

import numpy as np
from scipy.optimize import brentq

from sensor_sim.analysis.fit.findings import Curve, Excerpts, Findings
from sensor_sim.analysis.report.panel import is_absence
from sensor_sim.compute.spatial import Array

_FEWEST_FOR_LAGS = 10
_FEWEST_FOR_JITTER = 45  # So many lags give it within a tenth in 98 of 100 bags.
_LONGEST_LAG = 5.0  # A message that is logged more seconds than this after its stamp was stamped by another clock.
_LEAST_JUMP = 0.25  # A clock has jumped if it gains or loses this many seconds against the log between two messages.
_ON_THE_BEAT, _LEAST_ON_THE_BEAT = 0.25, 0.9  # a share of the period, and the share of intervals that must be so near
_HIGH_SHARE = 0.95  # The latest messages are left out of the jitter, since a real computer has rare long stalls.
_PIECES, _LEAST_PIECE = 8, 20  # The lag's floor is followed through this many pieces, of at least so many messages.
_MOST_OUTAGES = 5  # Long gaps that come more often are the pauses between bursts.
_SHARES = np.linspace(0.005, 0.995, 199)


class TimingFit:
    excerpts = Excerpts(2048, 32)

    def __init__(self) -> None:
        self._rows = array("q")

    def add(self, number: int, stamp_ns: int, logged_ns: int) -> None:
        self._rows.extend((number, stamp_ns, logged_ns))

    @property
    def first_stamps(self) -> Array:
        return np.unique(self._rows[1 : 3 * self.excerpts.length : 3])

    def shares_stamps(self, other: "TimingFit") -> bool:
        """Whether the two capture together, as a stereo pair does."""
        ours, theirs = self.first_stamps, other.first_stamps
        return len(np.intersect1d(ours, theirs)) > max(1, 0.6 * max(len(ours), len(theirs)))

    def fit_rate(self, found: Findings) -> None:
        numbers, stamps, logged, is_stamped = self._times()
        if not is_stamped:
            stamps = logged
            found.remarks.append("Its stamps are zero or stand still, so its rate is that of the log times.")
        breaks, jumps = _breaks(numbers, stamps, logged)
        if jumps:
            found.remarks.append("Its clock jumps or restarts " + ("once." if jumps == 1 else f"{jumps} times."))
        runs = [np.unique(run) for run in np.split(stamps, breaks)]
        if repeats := len(stamps) - sum(map(len, runs)):
            found.remarks.append(f"{repeats} messages repeat an earlier stamp.")
        intervals = np.concatenate([np.diff(run) for run in runs])
        if len(intervals) < 2:  # One interval does not show how far it may be off.
            found.untold["rate, drop_probability"] = "it takes three messages with different times"
            return
        if 0 < (absent := is_absence(intervals)).sum() <= max(_MOST_OUTAGES, len(intervals) / 500):
            found.remarks.append(
                f"It falls silent for {intervals[absent].sum():.3g} s in all, which is not counted as loss."
            )
            longest = intervals[~absent].max()
            runs = [part for run in runs for part in np.split(run, 1 + np.flatnonzero(np.diff(run) > longest))]
            intervals = intervals[~absent]
        found.curves["Between stamps"] = Curve(np.quantile(intervals, _SHARES) * 1e3, _SHARES, "[ms]", "share below")
        period = _period(intervals)
        steps = [np.rint(np.diff(run) / period) if period else np.ones(len(run) - 1) for run in runs]
        slots = sum(each.sum() for each in steps)
        rate = slots / intervals.sum()
        # Only the two ends of each run set the rate, and they stray as far as the stamps between them do.
        strays = [np.var(run - np.r_[0, each.cumsum()] / rate) for run, each in zip(runs, steps, strict=True)]
        sigma = (
            rate
            * math.sqrt(max(2 * sum(strays), 2 * np.var(intervals - np.concatenate(steps) / rate)))
            / intervals.sum()
        )
        found.estimate("rate", rate, sigma, "Hz", f"from {len(intervals)} intervals")
        if not period or len(intervals) < _FEWEST_FOR_LAGS:
            reason = (
                "there are too few messages" if period else "the intervals are too uneven to show a missing message"
            )
            found.untold["drop_probability"] = f"{reason}, so the rate is that of the messages that came"
            return
        lost = max(slots - len(intervals), 0)
        sigma = math.sqrt(max(lost, 1) * (1 - lost / slots)) / slots
        found.estimate("drop_probability", lost / slots, sigma, "", f"{lost:.0f} of {slots:.0f} are missing")

    def fit_lags(self, found: Findings, span: float) -> None:
        """`span` is how long after its stamp a capture ends [s]."""
        numbers, stamps, logged, is_stamped = self._times()
        lags = logged - stamps
        if not is_stamped:
            found.untold["delay, jitter"] = "the messages are not stamped"
        elif len(lags) < _FEWEST_FOR_LAGS:
            found.untold["delay, jitter"] = f"it takes {_FEWEST_FOR_LAGS} messages"
        elif np.abs(lags).max() < 1e-6:
            found.untold["delay, jitter"] = "the log times are the stamps themselves, as a converter writes them"
        else:
            breaks, jumps = _breaks(numbers, stamps, logged)
            steady, wander = _without_wander(logged, lags, breaks)
            least, least_sigma, jitter, jitter_sigma = _uniform_fit(steady, 1 / found.value("rate", 1e-9))
            if len(steady) >= _FEWEST_FOR_JITTER or not jitter:
                found.estimate("jitter", jitter, jitter_sigma, "s", "from the spread of log time less stamp")
            else:
                found.untold["jitter"] = (
                    f"it takes {_FEWEST_FOR_JITTER} messages. These {len(steady)} spread over {np.ptp(steady):.2g} s"
                )
            if jitter > 1e-4 and len(steady) > 100 and np.median(steady) - least < 0.3 * jitter:
                found.remarks.append(
                    "Most messages come early in the jitter. The simulated ones spread evenly over it."
                )
            if reason := _other_clock(lags, jumps, wander):
                found.untold["delay"] = f"the two clocks cannot be compared, since {reason}"
                return
            found.curves["Stamp to log time"] = Curve(np.quantile(lags, _SHARES) * 1e3, _SHARES, "[ms]", "share below")
            found.observe("mean time from stamp to log", lags.mean(), max(lags.std() / len(lags) ** 0.5, 1e-6), "s")
            sigma = math.hypot(least_sigma, wander / 2, 1e-6)
            if span and least - span < -max(3 * sigma, 1e-4):
                found.untold["delay"] = (
                    f"messages come {least:.3g} s after their stamps, and the simulated sweep takes {span:.3g} s"
                )
            else:
                source = "log time less stamp" + (", less the sweep" if span else "")
                found.estimate("delay", max(least - span, 0), sigma, "s", f"{source}, if both are on one clock")

    def _times(self) -> tuple[Array, Array, Array, bool]:
        """Numbers; stamps and log times, in seconds from the first of those; and whether the stamps are any use."""
        rows = np.reshape(self._rows, (-1, 3))
        is_stamped = len(np.unique(rows[rows[:, 1] != 0, 1])) > (len(rows) / 4 if len(rows) > 4 else len(rows) > 1)
        numbers, stamps_ns, logged_ns = rows[rows[:, 1] != 0].T if is_stamped else rows.T
        # Between clocks that are years apart, a float would lose the microseconds.
        apart_ns = int(np.clip(logged_ns[0] - stamps_ns[0], -(10**14), 10**14))
        return numbers, (stamps_ns - stamps_ns[0] - apart_ns) / 1e9, (logged_ns - logged_ns[0]) / 1e9, is_stamped


def _breaks(numbers: Array, stamps: Array, logged: Array) -> tuple[Array, int]:
    """Where messages were passed over or the clock has jumped, and how often it has."""
    steps = np.diff(stamps)
    usual = np.median(np.abs(steps)) if len(steps) else 0.0
    # A stall of the recorder moves only the log times, and an outage both.
    slips = np.abs(steps - np.diff(logged))
    is_jump = (slips > max(_LEAST_JUMP, 3 * usual)) & (np.abs(steps - usual) > slips / 2)
    return 1 + np.flatnonzero((np.diff(numbers) > 1) | is_jump), int(is_jump.sum())


def _period(intervals: Array) -> float | None:
    """The longest time of which nearly all intervals are whole multiples, if there is one."""
    for guess in np.quantile(intervals, [0.5, 0.25, 0.1], method="lower"):
        period = float(intervals[np.abs(intervals / guess - 1) < 0.5].mean())
        ratios = intervals / period
        is_on_beat = np.abs(ratios - np.maximum(np.rint(ratios), 1)) < _ON_THE_BEAT
        counts = np.bincount(np.rint(ratios).clip(0, 4).astype(int), minlength=5)
        # Stamps on a coarse clock's ticks are multiples too, but then a single period is not the commonest interval.
        is_ticking = counts[1] < 0.7 * counts[2:4].max()
        is_in_bursts = counts[4] > 2 * counts[2:4].sum() and ratios[ratios > 3.5].sum() > ratios.sum() / 2
        if is_on_beat.mean() >= _LEAST_ON_THE_BEAT and not (is_ticking or is_in_bursts):
            return period
    return None


def _without_wander(logged: Array, lags: Array, breaks: Array) -> tuple[Array, float]:
    """The lags with any drift and jumps between the clocks taken out, and how far those go [s]."""
    size = max(_LEAST_PIECE, len(lags) // _PIECES)
    runs = np.split(np.arange(len(lags)), breaks)
    pieces = [piece for run in runs if len(run) > 2 for piece in np.array_split(run, max(len(run) // size, 1))]
    if len(pieces) < 2:
        return lags, 0.0
    residuals = []
    for piece in pieces:
        times = logged[piece] - logged[piece].mean()
        early, late = np.array_split(np.arange(len(piece)), 2)
        rise = np.median(lags[piece][late]) - np.median(lags[piece][early])
        level = lags[piece] - times * rise / max(np.median(times[late]) - np.median(times[early]), 1e-9)
        residuals.append(level - np.median(level))
    spreads = np.array([np.ptp(np.quantile(each, [0.05, 0.95])) for each in residuals])
    wander = float(np.ptp([np.quantile(lags[piece], 0.25) for piece in pieces]))
    if wander <= np.median(spreads) + 1e-6:
        return lags, 0.0
    calm = [each for each, spread in zip(residuals, spreads, strict=True) if spread <= 3 * np.median(spreads)]
    return np.concatenate(calm) + np.median(lags), wander


def _other_clock(lags: Array, jumps: int, wander: float) -> str | None:
    usual = float(np.median(lags))
    if jumps:
        return "the stamps jump against the log times"
    if np.quantile(lags, 0.05) < -1e-6:
        return "messages are logged before their stamps"
    if usual > _LONGEST_LAG:
        return f"the stamps are {'over a day' if usual > 86_400 else f'{usual:.1f} s'} behind the log times"
    if wander > 0.25 * usual:
        return f"they drift {wander * 1e3:.3g} ms apart"
    return None


def _uniform_fit(lags: Array, period: float) -> tuple[float, float, float, float]:
    """The least lag and the jitter that give these lags' low and high quantiles, each with its uncertainty."""
    lags, count = np.sort(lags), len(lags)
    ranks = np.array([count // 200, min(round(_HIGH_SHARE * count), count - 1)])
    low, high = shares = (ranks + 1) / (count + 1)
    spread = float(np.ptp(lags[ranks]))
    if spread < 1e-8:
        return float(lags[ranks[0]]), 0.0, 0.0, 1e-6
    jitter = spread / (high - low)
    if jitter > period:
        most = 1e3 * spread
        jitter = brentq(lambda each: _waited(high, each, period) - _waited(low, each, period) - spread, spread, most)
    # How far a quantile may be off shows in its neighbours, whatever the distribution.
    reach = np.sqrt(count * shares * (1 - shares))
    above, below = (ranks + np.ceil(2 * reach)).clip(0, count - 1), (ranks - np.ceil(2 * reach)).clip(0)
    seen = (lags[above.astype(int)] - lags[below.astype(int)]) / (above - below)
    sigmas = np.maximum(seen, jitter / count) * reach * math.sqrt(max(1, jitter / period))
    waited, jitter_sigma = _waited(low, jitter, period), math.hypot(*sigmas) * jitter / spread
    return lags[ranks[0]] - waited, math.hypot(sigmas[0], jitter_sigma * waited / jitter), jitter, jitter_sigma


def _waited(share: float, jitter: float, period: float) -> float:
    """That quantile of the random part of a delay. A sample never overtakes, so it also waits for those before it."""
    earlier = period * np.arange(min(math.ceil(jitter / period), 10_000))
    return float(brentq(lambda wait: np.minimum((wait + earlier) / jitter, 1).prod() - share, 0, jitter))
