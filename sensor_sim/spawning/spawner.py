"""Changing the entities of a running simulation.

A new world and new sensors are made aside, and given the state of the present ones. Only then do they take their
place, so a change that is refused leaves nothing behind.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.config.robot_sensors import Validator
from sensor_sim.config.schema import Config
from sensor_sim.loading.mujoco_log import warnings_logged
from sensor_sim.loading.revision import revise
from sensor_sim.model.correspondence import Correspondence, can_carry, has_later_assets
from sensor_sim.model.edits import work_out_edits
from sensor_sim.pipeline import admission
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.manager import Installation, Manager, close_all
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.spawning import roster as rosters
from sensor_sim.spawning.carrying import carry_state
from sensor_sim.spawning.former_worlds import FormerWorld, FormerWorlds
from sensor_sim.spawning.litter import litter
from sensor_sim.spawning.roster import Newcomer, Roster
from sensor_sim.world import World

_log = logging.getLogger(__name__)

_SET_AFTER_COMPILING = frozenset({"qpos0", "qpos_spring", "body_pos", "actuator_biasprm"})
_UNCHANGED = Roster()

Ledger = Mapping[str, list[str]]


class Spawner:
    def __init__(self, config: Config, validated: Validator, manager: Manager, announce: Callable[[], None]) -> None:
        """`announce` is called when the manager has another world. If it raises, that is taken back."""
        self._config, self._manager, self._announce = config, manager, announce
        self._validated = validated
        self._first = manager.world.loaded
        self.roster = _UNCHANGED
        self.has_changed = False
        """Whether anything has been spawned or deleted since the start, or since the reset that undid it."""
        self._own_sensors: dict[str, SensorOptions] = {}
        self._formers = FormerWorlds(manager, lambda: self.roster)

    def own_sensors(self) -> dict[str, SensorOptions]:
        """The sensors that did not come with a spawn, in their order. Those of deleted entities are among them."""
        present = {name: each.options for name, each in self._manager.sensors.items() if each.owner is None}
        return self._own_sensors | present

    def spawn(self, name: str, options: Any) -> None:
        rosters.check_name(name, self._manager.world)
        self._add(rosters.new_object(name, options, self._config, self._manager.world))

    def spawn_robot(self, name: str, options: Any, sensors: Any) -> None:
        rosters.check_name(name, self._manager.world)
        self._add(rosters.new_robot(name, options, sensors, self._config, self._manager.world, self._validated))

    def _add(self, newcomer: Newcomer) -> None:
        rosters.check_newcomer(newcomer, self._manager.world, self._manager.sensors)
        self._go_on_with(self.roster.with_newcomer(newcomer))
        for name in newcomer.sensors:
            admission.warn_of_idle_keys(name, self._manager.sensors[name].options)

    def delete(self, name: str) -> None:
        self._go_on_with(self.roster.without(name, self._manager.world))

    def _go_on_with(self, roster: Roster) -> None:
        world, earlier = self._manager.world, self.roster
        with self._switched(roster, world.ledger, carries_state=True) as former:
            self._announce()
        self.has_changed = True
        self._formers.keep([*self._formers.kept, FormerWorld(world.time_ns, earlier, world, former.contexts)])

    def undo(self, carries_state: bool) -> None:
        """Go back to the parameter file's entities. A reset of all environments must follow."""
        if self.has_changed:
            with self._switched(_UNCHANGED, {}, carries_state) as former:
                self._announce()
            self.has_changed = False
            former.contexts.close()
        self.forget_former_worlds()

    def forget_former_worlds(self) -> None:
        self._formers.keep([])

    def close(self) -> None:
        self.forget_former_worlds()
        litter.add(self._manager.world)

    def follow_rebuild(self) -> None:
        """The manager has made its groups anew."""
        self._formers.keep(self._formers.kept)

    def snapshot(self) -> dict[str, Any] | None:
        if not self.has_changed:
            return None
        formers = [
            {"until_ns": each.until_ns, "roster": each.roster.description(), "world": each.world.snapshot()}
            for each in self._formers.kept
        ]
        return {"roster": self.roster.description(), "ledger": self._manager.world.ledger, "former_worlds": formers}

    def restore(self, saved: Mapping[str, Any] | None, put_back: Callable[[], None]) -> None:
        """Take up a snapshot's entities, and call `put_back` for its state. If that raises, nothing changes."""
        roster, ledger = (self._described(saved["roster"]), saved["ledger"]) if saved else (_UNCHANGED, {})
        formers = [self._former_world(each, roster, ledger) for each in (saved["former_worlds"] if saved else ())]
        is_same = (roster, ledger) == (self.roster, self._manager.world.ledger) if saved else not self.has_changed
        if is_same:
            put_back()
        else:
            with self._switched(roster, ledger, carries_state=False) as former:
                put_back()
                self._announce()
            former.contexts.close()
        self.has_changed = saved is not None
        self._formers.keep(formers)

    def _described(self, saved: Mapping[str, Any], known: Roster | None = None) -> Roster:
        if unknown := set(saved["deleted"]) - self._first.entities.keys():
            raise ConfigError(f"the snapshot is of another simulation: that had an entity {min(unknown)!r}")
        return rosters.described_roster(saved, known or self.roster, self._config, self._manager.world, self._validated)

    def _former_world(self, saved: Mapping[str, Any], later: Roster, ledger: Ledger) -> FormerWorld:
        roster = self._described(saved["roster"], later)
        world = self._world_of(roster, ledger)
        if misfit := world.misfit(saved["world"]):
            raise ConfigError(f"the snapshot is of another simulation: its {misfit}")
        world.motion.keep(len(saved["world"]["motion"]["bodies"]) * world.step_ns, world.steps)
        world.restore(saved["world"])
        return FormerWorld(saved["until_ns"], roster, world, Contexts(world))

    @contextlib.contextmanager
    def _switched(self, roster: Roster, ledger: Ledger, carries_state: bool) -> Iterator[Installation]:
        """Run these entities, unless the block raises. It gives the replaced installation, whose contexts stay open."""
        manager, earlier, own_sensors = self._manager, self.roster, self.own_sensors()
        litter.add(manager.world)
        installation = self._install(roster, ledger, carries_state)
        former, self.roster = manager.switch(installation), roster
        try:
            yield former
        except BaseException:
            manager.switch(former)
            self.roster = earlier
            close_all([installation.contexts, *installation.groups.values()])
            self._announce()
            raise
        self._own_sensors = own_sensors
        close_all(former.groups.values())

    def _install(self, roster: Roster, ledger: Ledger, carries_state: bool) -> Installation:
        manager, present = self._manager, self._manager.world
        world = self._world_of(roster, ledger)
        match = Correspondence(present.model, world.model, roster.unrelated(self.roster))
        if carries_state:
            world.actuation.reset(np.arange(world.n_envs), present.time_ns)  # A new path starts now.
            carry_state(present, world, match)
        gone = {self._first.names.links[body] for name in roster.deleted for body in self._first.entities[name].bodies}
        options = {name: each for name, each in self.own_sensors().items() if each.link not in gone}
        owners: dict[str, Newcomer] = {}
        for newcomer in roster.newcomers:
            for name, given in newcomer.sensors.items():
                is_running = manager.runs(name, newcomer)
                options[name], owners[name] = manager.sensors[name].options if is_running else given, newcomer
        world.carried_sensors = {name for name in options if manager.runs(name, owners.get(name))}
        installation = manager.install(world, options, owners)
        try:
            if carries_state:
                manager.hand_over(installation, match)
        except BaseException:
            close_all([installation.contexts, *installation.groups.values()])
            raise
        return installation

    def _world_of(self, roster: Roster, ledger: Ledger) -> World:
        """A world with these entities, at its start. The user's edits take effect in it, as with a refresh."""
        present, first = self._manager.world, self._first
        edited = present.edited.union(present.new_edits())
        keeps_images = any(field.startswith("tex") for field in edited)
        carried = {field for field in edited | _SET_AFTER_COMPILING if can_carry(present.model, field)}

        if roster != _UNCHANGED and (lost := edited - carried):
            raise ConfigError(f"sim.world.model.{min(lost)} was edited, which a world with other entities cannot keep")

        if passing := [field for field in sorted(edited) if has_later_assets(present.model, first.model, field)]:
            present.warn_once(
                _log, f"sim.world.model.{passing[0]} was edited: spawned entities lose such edits at a change"
            )

        def carry_values(model: Any) -> None:
            for source, its_roster in ((first.model, _UNCHANGED), (present.model, self.roster)):
                match = Correspondence(source, model, roster.unrelated(its_roster))
                match.copy_fields(carried)
                match.copy_assets(carried, first.model)
            if edited:
                work_out_edits(model)

        additions = [each.addition for each in roster.newcomers]
        # The present spec has the earlier newcomers attached already, so it is the cheaper start.
        only_adds = roster.deleted == self.roster.deleted and roster.newcomers[:-1] == self.roster.newcomers
        with warnings_logged(present.warned):
            if roster == _UNCHANGED:
                carry_values(first.model)
                loaded = first
            elif only_adds:
                loaded = revise(present.options, present.loaded, (), additions[-1:], carry_values, keeps_images)
            else:
                loaded = revise(present.options, first, roster.deleted, additions, carry_values, keeps_images)
        return present.successor(loaded, edited, ledger, roster.deleted)
