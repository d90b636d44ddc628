"""Finishing the captures that were under way when the entities changed, in the world in which they began.

A LiDAR's sweep is computed when it ends, and must not show what was spawned after its stamp. So the replaced world is
kept for that long. At the sweep's end it is given the motion of all that it shares with the present one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sensor_sim.model.correspondence import Correspondence
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.group import Capture, Group
from sensor_sim.pipeline.manager import Manager, close_all
from sensor_sim.spawning.carrying import carry_state
from sensor_sim.spawning.roster import Roster
from sensor_sim.world import World


class FormerWorld(NamedTuple):
    until_ns: int
    roster: Roster
    world: World
    contexts: Contexts


class FormerWorlds:
    def __init__(self, manager: Manager, present_roster: Callable[[], Roster]) -> None:
        self._manager, self._present_roster = manager, present_roster
        self.kept: list[FormerWorld] = []
        """The oldest first."""

    def keep(self, candidates: Sequence[FormerWorld]) -> None:
        """Keep those in which a capture is under way, and close all others."""
        if not (candidates or self.kept):
            return
        needed, now_ns = set[int](), self._manager.world.time_ns
        for group in self._manager.groups.values():
            begun = range(group.next_index, group.schedule.count_until(now_ns)) if group.schedule.span_ns else ()
            places = {_place_at(candidates, group.schedule.capture_ns(index)) for index in begun} - {len(candidates)}
            group.stand_in = self._capture if places else None
            needed |= places
        known = {former.contexts for former in (*self.kept, *candidates)}
        self.kept = [candidates[place] for place in sorted(needed)]
        close_all(known - {former.contexts for former in self.kept})

    def _capture(
        self, group: Group, time_ns: int, wanted: Sequence[bool], take: Callable[..., Capture] = Group.capture_next
    ) -> Capture:
        former, world = self.kept[_place_at(self.kept, time_ns)], self._manager.world
        unrelated = former.roster.unrelated(self._present_roster())
        back = Correspondence(world.model, former.world.model, unrelated)
        carry_state(world, former.world, back)
        twin = self._manager.twin(group, former.world, former.contexts)
        try:
            twin.take_over(group, back)
            capture = take(twin, time_ns, wanted)
            group.take_over(twin, Correspondence(former.world.model, world.model, unrelated))
        finally:
            twin.close()
        self.keep(self.kept)
        return capture


def _place_at(formers: Sequence[FormerWorld], time_ns: int) -> int:
    """That of the world of that time. The present one comes after them all."""
    return sum(former.until_ns <= time_ns for former in formers)
