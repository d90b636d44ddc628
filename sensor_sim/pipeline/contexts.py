"""One simulation's contexts: each is made once, and updated once for an instant."""

from typing import Any

from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.plugin.context import Context, ContextT
from sensor_sim.world import World


class Contexts:
    def __init__(self, world: World) -> None:
        self._world = world
        self._contexts: dict[type[Context], Any] = {}
        self._updates: dict[type[Context], tuple[tuple[int, int], Any]] = {}

    def get(self, context_type: type[ContextT]) -> ContextT:
        if context_type not in self._contexts:
            self._contexts[context_type] = context_type(self._world)
        return self._contexts[context_type]

    def updated(self, context_type: type[Context], time_ns: int) -> Any:
        instant = (time_ns, self._world.jumps)
        if context_type not in self._updates or self._updates[context_type][0] != instant:
            self._updates[context_type] = instant, self._contexts[context_type].update(time_ns)
        return self._updates[context_type][1]

    def reset(self, envs: EnvIndices) -> None:
        for context in self._contexts.values():
            context.reset(envs)

    def close(self) -> None:
        while self._contexts:
            self._contexts.popitem()[1].close()
