"""What is due: how far physics may run by itself, and the captures and deliveries that follow each stretch."""

import dataclasses
import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping

from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.faults.course import FaultCourse
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.schedule import NEVER_NS
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.world import World

_AVAILABILITY, _FIRST = operator.attrgetter("available_ns"), operator.itemgetter(0)


@dataclasses.dataclass(slots=True)
class _GroupTimes:
    group: Group
    members: list[tuple[int, Sensor]]
    """Its sensors, each with its rank among all."""
    course: FaultCourse | None
    later_ends_ns: Iterator[int]
    end_ns: int
    """Of its next capture."""


class Timetable:
    """Two queues by time: of the groups' next captures, and of the sensors' next deliveries.

    Whatever the stretches, samples come in one order: by their times, then the truths by their groups, and then the
    measured ones by their sensors.
    """

    def __init__(
        self,
        world: World,
        groups: Iterable[Group],
        sensors: Mapping[str, Sensor],
        course_of: Callable[[Group], FaultCourse | None],
    ) -> None:
        self._world, self._ranked = world, list(sensors.values())
        ranks = {name: rank for rank, name in enumerate(sensors)}
        self._plans: list[_GroupTimes] = []
        # A debug view goes last, to show the markers of its own instant.
        for group in sorted(groups, key=lambda group: group.model.shows_markers):
            if not group.schedule.is_on_demand:
                members = [(ranks[name], sensors[name]) for name in group.model.names]
                ends_ns = group.schedule.ends_ns(group.next_index)
                self._plans.append(_GroupTimes(group, members, course_of(group), ends_ns, next(ends_ns)))
        self._views = [plan for plan in self._plans if plan.group.model.shows_markers]
        self._captures = sorted((plan.end_ns, order) for order, plan in enumerate(self._plans))
        self._due_ns = [
            each.delivery.pending[0].available_ns if each.delivery.pending else NEVER_NS for each in self._ranked
        ]
        self._deliveries = sorted((due_ns, rank) for rank, due_ns in enumerate(self._due_ns) if due_ns != NEVER_NS)
        self._truths: list[tuple[int, list[Sample]]] = []

    def steps_until_due(self, most: int, sees_all: bool) -> int:
        """How many steps physics can take by itself, from 1 to `most`.

        It stops where a capture ends or a sample arrives: any if the caller `sees_all`, or else one that cannot wait.
        """
        due_ns = NEVER_NS
        for plan in self._plans:
            if sees_all or not plan.group.stacks:
                due_ns = min(due_ns, plan.end_ns, *[self._due_ns[rank] for rank, _ in plan.members])
        return max(min(most, -((self._world.time_ns - due_ns) // self._world.step_ns)), 1)

    def capture(self, with_truth: bool) -> None:
        """After a stretch: start the captures that have ended in it."""
        now_ns, captures = self._world.time_ns, self._captures
        while captures and captures[0][0] <= now_ns:
            end_ns, order = captures[0]
            plan = self._plans[order]
            group, members, course, later_ns = plan.group, plan.members, plan.course, next(plan.later_ends_ns)
            time_ns = end_ns - group.schedule.span_ns
            # A debug camera may be reading the markers of a sensor that nobody else wants.
            wanted = [each.wanted or each.options.draw_debug for _, each in members] if group.model.skippable else ()
            faulty_truths = None
            if course is not None and time_ns >= course.next_ns:
                faulty_truths = course.capture(time_ns, wanted)
            elif later_ns <= now_ns and group.stacks:
                times_ns, last_ns = [time_ns], min([now_ns, *[view.end_ns for view in self._views]])
                while later_ns <= last_ns and (course is None or later_ns < course.next_ns):
                    times_ns.append(later_ns)
                    later_ns = next(plan.later_ends_ns)
                taken = group.capture_stack(times_ns)
            else:
                taken = [group.capture_next(time_ns, wanted)]
            plan.end_ns = later_ns
            heapq.heapreplace(captures, (later_ns, order))
            for column, (rank, sensor) in enumerate(members):
                delivery = sensor.delivery
                if faulty_truths is None:
                    truths = delivery.accept(taken, not wanted[column] if wanted else False)
                else:
                    truths = faulty_truths[column]
                if truths and with_truth and delivery.options.truth:
                    self._truths.append((order, truths))
                if (due_ns := delivery.pending[0].available_ns) < self._due_ns[rank]:
                    self._due_ns[rank] = due_ns
                    heapq.heappush(self._deliveries, (due_ns, rank))

    def deliver(self, until_ns: int) -> list[Sample]:
        """The samples that have arrived by then."""
        deliveries, ranks, samples = self._deliveries, [], list[Sample]()
        if self._truths:
            by_group, self._truths = sorted(self._truths, key=_FIRST), []
            samples = [truth for _, truths in by_group for truth in truths if truth.available_ns <= until_ns]
        while deliveries and deliveries[0][0] <= until_ns:
            ranks.append(heapq.heappop(deliveries)[1])
        ranks.sort()
        for rank in ranks:
            due_ns = self._due_ns[rank] = self._ranked[rank].delivery.deliver(until_ns, samples)
            if due_ns != NEVER_NS:
                heapq.heappush(deliveries, (due_ns, rank))
        samples.sort(key=_AVAILABILITY)
        return samples
