"""All that happens in a step, as a list of compiled operations, and the loop that runs it for a stretch of steps."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.numba_internals import c_entry_point
from sensor_sim.compute.pinned import Pinned
from sensor_sim.compute.spatial import Array

_LONGEST_STRETCH = 64  # A Ctrl-C may have to wait for this many steps.
_BYTES_OF_A_STRETCH = 4_000_000
_SIGNATURE = numba.int64(numba.int64, numba.int64, numba.int64)


class Operation(NamedTuple):
    function: Any
    """A kernel of its `data`'s address, the time at which the step starts, and the step's place in its stretch. It
    returns True to have Python `attend` to something, and the stretch then ends with this step."""
    data: Pinned[Any]
    attend: Callable[[], bool | None] = lambda: None
    """It returns True if the kernel must then run again. An object whose method this is does not keep the operation,
    since that cycle would keep a replaced world's physics in memory."""


def steps_that_fit(bytes_a_step: int) -> int:
    """How long a stretch may be, for a ring that keeps this much of each step. Large steps gain nothing from more."""
    return min(max(_BYTES_OF_A_STRETCH // max(bytes_a_step, 1), 1), _LONGEST_STRETCH)


class Routine:
    """A *place* counts the operations from the start of a stretch, through all of its steps."""

    def __init__(self, operations: Sequence[Operation], step_ns: int) -> None:
        self._operations, self._step_ns = operations, step_ns
        entries = {function: c_entry_point(function, _SIGNATURE) for function in {each.function for each in operations}}
        self.table = np.array([(entries[each.function], each.data.address) for each in operations], np.int64)
        """Each operation's entry point and address, for `run_steps`."""

    def finish_step(self, start_ns: int, place: int, first_row: int) -> int:
        """Attend to the operation at which `run_steps` stopped, and end its step. Returns the steps taken in all."""
        steps = place // len(self._operations) + 1
        while place >= 0:
            must_repeat = self._operations[place % len(self._operations)].attend()
            place = run_steps(self.table, start_ns, self._step_ns, steps, first_row, place + (not must_repeat))
        return steps


def _type_call(_typing_context: Any, _entry: Any, _address: Any, _time_ns: Any, _row: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        entry, *given = arguments
        kind = ir.FunctionType(entry.type, [entry.type] * len(given))
        return builder.call(builder.inttoptr(entry, kind.as_pointer()), given)

    return numba.int64(*[numba.int64] * 4), generate


_call: Any = intrinsic(_type_call)


@kernel(_nrt=False)
def run_steps(table: Array, start_ns: int, step_ns: int, steps: int, first_row: int, first_place: int) -> int:
    """Returns the place of an operation that needs attending to, or -1 once all steps are taken."""
    for place in range(first_place, steps * len(table)):
        step, index = divmod(place, len(table))
        if _call(table[index, 0], table[index, 1], start_ns + step * step_ns, first_row + step):
            return place
    return -1
