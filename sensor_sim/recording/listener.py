"""Recording a simulation that a Python program steps."""

import contextlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.model.names import Envs, env_indices, without_tensors
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.recording.bag import BagWriter, refuse_existing, unused_path
from sensor_sim.recording.recorder import open_bag
from sensor_sim.simulation import Simulation
from sensor_sim.stream import Message, Stream


class Recording:
    """Records a simulation as bags from now until it is closed, while the program steps that simulation as usual.

    `path` is a new folder. It is the bag itself if the simulation has one environment and `envs` is left out, or if
    `envs` is one number. Otherwise it holds a bag `env_N` for each chosen environment. After a rewind or a restore the
    recording goes on in `path_2`, `path_3` and so on, since a bag's time cannot go back.
    """

    def __init__(self, simulation: Simulation, path: str | os.PathLike[str], envs: Envs = None) -> None:
        """Start recording the chosen environments, or all of them."""
        simulation.check_running()
        chosen = np.unique(env_indices(envs, simulation.n_envs)).tolist()
        if not chosen:
            raise ConfigError(f"envs is {envs!r}, which chooses no environment to record")
        is_lone = simulation.n_envs == 1 if envs is None else np.ndim(without_tensors(envs)) == 0
        subfolders = {env: "" if is_lone else f"env_{env}" for env in chosen}
        self._listener = _BagListener(simulation, Path(path).expanduser().absolute(), subfolders)

    @property
    def bags(self) -> list[Path]:
        """The folders of all the bags that it has begun, oldest first."""
        return list(self._listener.paths)

    def close(self) -> None:
        """Finish the bags. The end of a `with` block does this, and so does closing the simulation."""
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _BagListener:
    """Writes a stream of each chosen environment. If that fails it finishes its bags, and leaves the run as it is."""

    def __init__(self, simulation: Simulation, folder: Path, subfolders: dict[int, str]) -> None:
        self._simulation, self._folder, self._subfolders = simulation, folder, subfolders
        self.paths: list[Path] = []
        self._bags: dict[Stream, BagWriter] = {}
        self._begin(folder)
        simulation.listeners += (self,)
        simulation.world_hooks.append(self._follow_world)

    def _begin(self, folder: Path) -> None:
        """Make all of the bags or, if one cannot be made, none."""
        refuse_existing(folder)
        streams = [Stream(self._simulation, env=env) for env in self._subfolders]
        first_messages = [stream.changes() for stream in streams]
        with contextlib.ExitStack() as undo:
            if any(self._subfolders.values()):
                try:
                    folder.mkdir(parents=True)
                except OSError as error:
                    raise ConfigError(f"cannot create the folder {folder}: {error.strerror}") from None
                undo.callback(shutil.rmtree, folder)
            undo.callback(self._finish)
            for stream, messages in zip(streams, first_messages, strict=True):
                self._bags[stream] = open_bag(folder / self._subfolders[stream.env], stream)
                self._bags[stream].write(messages)
            undo.pop_all()
        self.paths += [bag.path for bag in self._bags.values()]

    def _finish(self) -> None:
        """Close every bag, whatever one of them raises."""
        bags, self._bags = self._bags, {}
        with contextlib.ExitStack() as stack:
            for bag in bags.values():
                stack.callback(bag.close)

    def _follow_world(self) -> None:
        for stream in self._bags:
            stream.follow_world()

    def _stop(self) -> None:
        self._simulation.world_hooks = [each for each in self._simulation.world_hooks if each != self._follow_world]
        self._simulation.listeners = tuple(each for each in self._simulation.listeners if each is not self)
        self._finish()

    def _write(self, messages_of: Callable[[Stream], list[Message]]) -> None:
        try:
            for stream, bag in self._bags.items():
                if messages := messages_of(stream):
                    bag.write(messages)
        except BaseException:
            self._stop()
            raise

    def before_change(self) -> None:
        self._write(Stream.changes)

    def after_steps(self, samples: Sequence[Sample]) -> None:
        self._write(lambda stream: stream.after_steps(samples))

    def after_clock_set(self) -> None:
        try:
            self._finish()
            self._begin(unused_path(self._folder))
        except BaseException as error:
            self._stop()
            if isinstance(error, ConfigError):  # That would promise that nothing has changed.
                raise SimulationError(f"the clock was set, but the recording has ended: {error}") from None
            raise

    def close(self) -> None:
        self.before_change()
        self._stop()
