"""Drawing the values of `randomize`, changing some environments' options, and splitting the groups that then differ."""

import contextlib
import itertools
import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.spatial import Array
from sensor_sim.model.names import Envs, env_indices
from sensor_sim.model.random_options import Distribution
from sensor_sim.pipeline.group import Group, Ingredients
from sensor_sim.pipeline.variety.env_changes import Changes, EnvChanges, dotted, plain, rows_by_key, with_changes
from sensor_sim.pipeline.variety.parts import Parts
from sensor_sim.pipeline.variety.world_draws import WorldDraws
from sensor_sim.plugin.ray_context import RayContext

if TYPE_CHECKING:
    from sensor_sim.pipeline.manager import Manager

_log = logging.getLogger(__name__)


class Variety:
    def __init__(self, manager: "Manager") -> None:
        self._manager = manager
        self.changes = EnvChanges()
        self.values: dict[str, list[Any]] = {}
        """The present draws, by key and environment."""
        self._distributions: Mapping[str, Distribution] = {}
        self._sensor_keys: dict[str, tuple[str, str]] = {}
        self._world_draws: WorldDraws | None = None

    def begin(self, distributions: Mapping[str, Distribution]) -> None:
        """Check the keys against the world and its sensors, and start the run over with the first draws."""
        manager, world = self._manager, self._manager.world
        for key, distribution in distributions.items():
            if key.startswith("sensors."):
                name, _, inner = key.removeprefix("sensors.").partition(".")
                with errors_about(f"randomize.{key}"):
                    for value in distribution.extremes():
                        self._checked(name, {inner: value})
                self._sensor_keys[key] = name, inner
        if of_world := {key: each for key, each in distributions.items() if key not in self._sensor_keys}:
            world.draws = self._world_draws = WorldDraws(of_world, self.values, world)
        self._distributions = distributions
        self._recall_draws()
        self.draw(np.arange(world.n_envs), manager.episodes)
        world.rewind()
        manager.rewind()
        keys = self._sensor_keys.values()
        self._warn_of_idle_keys(
            {name: {key for of, key in keys if of == name} for name, _ in keys}, range(world.n_envs)
        )

    def _warn_of_idle_keys(self, keys_by_sensor: Mapping[str, Container[str]], envs: Iterable[int]) -> None:
        """Name those of the keys that do nothing in an environment that has a value of its own for them."""
        manager = self._manager
        for env, (name, keys) in itertools.product(envs, keys_by_sensor.items()):
            own = self.changes.by_sensor.get(name, {}).get(env, {})
            for key, reason in manager.sensors[name].options_in(env).idle_keys().items():
                if key in keys and key in own:
                    manager.world.warn_once(_log, f"sensors.{name}.{key} does nothing, since {reason}")

    def _checked(self, name: str, changes: Changes) -> Changes:
        if name not in self._manager.sensors:
            raise ConfigError(unknown_name("sensor", name, self._manager.sensors))
        options = self._manager.sensors[name].options
        self._manager.check_change(name, with_changes(name, options, changes))
        return plain(name, options, changes)

    def draw(self, envs: EnvIndices, episodes: Array) -> None:
        """Draw for these environments, in these episodes. A reset of them must follow, unless this is refused."""
        if not (self._distributions and len(envs)):
            return
        seed, sensors = self._manager.seed, self._manager.sensors
        drawn = {key: each.draw(seed, key, envs, episodes) for key, each in self._distributions.items()}
        before = {key: list(values) for key, values in self.values.items()}
        with self._all_or_nothing(envs, before), errors_about("randomize: a draw was refused"):
            for key, values in drawn.items():
                name, inner = self._sensor_keys.get(key, ("", ""))
                for env, value in zip(envs.tolist(), values, strict=True):
                    self.values[key][env] = value
                    if name in sensors and sensors[name].owner is None:
                        self.changes.add(name, env, {inner: value})
            self._check_memory()
            self.follow(envs)
        if self._world_draws:
            self._world_draws.alter_physics(self._manager.world, envs)

    def configure(self, changes_by_name: Mapping[str, Mapping[str, Any]], envs: Envs = None) -> None:
        """Make all of these changes in these environments or, if one is refused, none."""
        manager, n_envs = self._manager, self._manager.world.n_envs
        chosen = env_indices(envs, n_envs).tolist()
        flat, rows = {}, {}
        for name, changes in changes_by_name.items():
            if name not in manager.sensors:
                raise ConfigError(unknown_name("sensor", name, manager.sensors))
            flat[name] = dotted(manager.sensors[name].options, changes)
            rows[name] = rows_by_key(name, manager.sensors[name].options, flat[name], len(chosen))
        is_for_all = len(set(chosen)) == n_envs and not any(rows.values())
        if is_for_all and not self.changes.by_sensor:
            manager.configure(changes_by_name)
            return
        with self._all_or_nothing(None, {}):
            for name, changes in flat.items():
                if is_for_all:
                    self.changes.remove(name, changes)
                    continue
                for row, env in enumerate(chosen):
                    own = self.changes.by_sensor.get(name, {}).get(env, {})
                    given = changes | {key: values[row] for key, values in rows[name].items()}
                    self.changes.add(name, env, self._checked(name, own | given))
            if is_for_all:
                manager.configure(changes_by_name)
            else:
                self._check_memory()
            self.follow()
        self._warn_of_idle_keys(flat, chosen)
        manager.reconfigurations += 1

    @contextlib.contextmanager
    def _all_or_nothing(self, envs: EnvIndices | None, values: Mapping[str, list[Any]]) -> Iterator[None]:
        before = self.changes.copy()
        try:
            yield
        except BaseException:
            self.changes.by_sensor = before
            self.values.update(values)
            self.follow(envs)
            raise

    def follow(self, envs: EnvIndices | None = None) -> None:
        """Have the running groups take up what has changed in these environments."""
        for group in self._manager.groups.values():
            self.fit(group, self._manager.ingredients(group), envs)

    def fit(self, group: Group, ingredients: Ingredients, envs: EnvIndices | None = None) -> None:
        """Split a group if its environments differ, and make it whole again if they no longer do."""
        if self._differs(group, ingredients):
            group.split(group.parts or Parts(group, ingredients, self, self._has_own_blueprints(group)), envs)
        elif group.parts is not None:
            group.split(None)

    def _has_own_blueprints(self, group: Group) -> bool:
        # A sensor whose `friction` is left open takes that of the shapes which it touches.
        return (draws := self._world_draws) is not None and (
            (draws.changes_looks and RayContext in group.context_types)
            or (draws.changes_friction and any(getattr(each, "friction", 0) is None for each in group.model.options))
        )

    def _differs(self, group: Group, ingredients: Ingredients) -> bool:
        # A model may read the options of others of its type, as a stereo camera does.
        own_type, options = type(group.model.options[0]), ingredients.options_by_sensor
        is_changed = any(type(options.get(name)) is own_type for name in self.changes.by_sensor)
        return is_changed or self._has_own_blueprints(group)

    def _check_memory(self) -> None:
        """This comes before any group is split."""
        manager = self._manager
        groups = [group for group in manager.groups.values() if self._differs(group, manager.ingredients(group))]
        if any(group.parts is None for group in groups):
            manager.check_split({name for group in groups for name in group.model.names})

    def keep_only(self, names: Container[str]) -> None:
        """Forget the changes of all other sensors, whose names may go to new ones."""
        self.changes.by_sensor = {name: each for name, each in self.changes.by_sensor.items() if name in names}

    def settings(self) -> dict[str, Any]:
        """What must be equal for a snapshot to fit. Images are only counted, since their folder may have moved."""
        return {
            key: len(each.choice or ()) if key.endswith(".texture") else each.model_dump(mode="json")
            for key, each in self._distributions.items()
        }

    def snapshot(self) -> dict[str, Any]:
        changes = {name: list(by_env.items()) for name, by_env in self.changes.by_sensor.items()}
        return {"randomize": self.settings(), "changes": changes}

    def restore(self, saved: Mapping[str, Any]) -> None:
        """The episodes must be back, and the groups must `follow` once the shared options are too."""
        self.changes.by_sensor = {name: dict(by_env) for name, by_env in saved.get("changes", {}).items()}
        self._recall_draws()

    def _recall_draws(self) -> None:
        manager, envs = self._manager, np.arange(self._manager.world.n_envs)
        for key, each in self._distributions.items():
            self.values[key] = each.draw(manager.seed, key, envs, manager.episodes)
        if self._world_draws:
            self._world_draws.alter_physics(manager.world, envs)
