"""The echoes of one pulse, and which of them a receiver reports."""

import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from sensor_sim.compute.kernel import INLINE, INNER, kernel, stack_allocator

Returns = Literal["strongest", "first", "last", "dual"]
RETURNS = get_args(Returns)
NO_ECHO = -1

_FIRST, _LAST, _DUAL = (RETURNS.index(name) for name in ("first", "last", "dual"))
_MOST_ECHOES = 64
_NEAREST = 1e-3  # m; it keeps an echo's power finite

new_pulse = stack_allocator(
    np.dtype(
        [
            ("count", "i4"),
            ("distance", "f4", (_MOST_ECHOES,)),
            ("intensity", "f4", (_MOST_ECHOES,)),
            ("label", "i4", (_MOST_ECHOES,)),
            ("clear_share", "f4", (_MOST_ECHOES,)),  # how much of its light the weather has left it
        ]
    )
)


class Receiver(NamedTuple):
    returns: int  # its place in RETURNS
    separation: float  # echoes that are closer together become one [m]
    weakest: float  # the least intensity over range squared that is seen
    reach: float  # with no `weakest`, the range at which any surface is just seen in clear air


@kernel(**INNER)
def add_echo(pulse: Any, distance: float, intensity: float, label: int, clear_share: float) -> None:
    """They are kept in the order of their distances. Of too many, the furthest is lost."""
    place = pulse.count + 0
    pulse.count = min(place + 1, _MOST_ECHOES)
    while place > 0 and pulse.distance[place - 1] > distance:
        if place < _MOST_ECHOES:
            before = place - 1
            _set(pulse, place, pulse.distance[before], pulse.intensity[before], pulse.label[before])
            pulse.clear_share[place] = pulse.clear_share[before]
        place -= 1
    if place < _MOST_ECHOES:
        _set(pulse, place, distance, intensity, label)
        pulse.clear_share[place] = clear_share


@kernel(**INNER)
def choose_echoes(pulse: Any, receiver: Receiver) -> tuple[int, int]:
    """The places in the pulse of the echo that is reported and of the second one, or NO_ECHO."""
    _merge(pulse, receiver)
    last = pulse.count - 1
    if last < 0 or receiver.returns == _LAST:
        return last, NO_ECHO
    if receiver.returns == _FIRST:
        return 0, NO_ECHO
    strongest = _strongest(pulse, last + 1)
    if receiver.returns != _DUAL or last == 0:
        return strongest, NO_ECHO
    return strongest, _strongest(pulse, last) if strongest == last else last


@kernel(**INLINE)
def _merge(pulse: Any, receiver: Receiver) -> None:
    """Each run of close echoes becomes one, at their mean distance by power, unless it is too weak to be seen."""
    kept, first = 0, 0
    while first < pulse.count:
        end, strongest, power, moment, intensity = first, first, 0.0, 0.0, 0.0
        while end < pulse.count and (
            end == first or pulse.distance[end] - pulse.distance[end - 1] <= receiver.separation
        ):
            own = _power(pulse, end)
            strongest = end if own > _power(pulse, strongest) else strongest
            power, intensity = power + own, intensity + pulse.intensity[end]
            moment += own * (pulse.distance[end] - pulse.distance[first])
            end += 1
        if power > 0.0 and power >= receiver.weakest:
            distance = pulse.distance[first] + moment / power
            if distance <= receiver.reach * math.sqrt(pulse.clear_share[strongest]) or receiver.weakest > 0.0:
                _set(pulse, kept, distance, intensity, pulse.label[strongest])
                kept += 1
        first = end
    pulse.count = kept


@kernel(**INLINE)
def _strongest(pulse: Any, count: int) -> int:
    strongest = 0
    for place in range(1, count):
        strongest = place if _power(pulse, place) > _power(pulse, strongest) else strongest
    return strongest


@kernel(**INLINE)
def _power(pulse: Any, place: int) -> float:
    distance = max(pulse.distance[place] * 1.0, _NEAREST)
    return pulse.intensity[place] / (distance * distance)


@kernel(**INLINE)
def _set(pulse: Any, place: int, distance: float, intensity: float, label: int) -> None:
    pulse.distance[place], pulse.intensity[place], pulse.label[place] = distance, intensity, label
