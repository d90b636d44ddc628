"""Spreading a sweep's runs over Ray's workers. Actors, unlike streaming tasks, also work through a `ray://` address."""

import asyncio
import collections
import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.base.process import stop_signal
from sensor_sim.sweep.folder import Folder
from sensor_sim.sweep.plan import Plan
from sensor_sim.sweep.worker import CHUNK_BYTES, Worker

_MOST_ATTEMPTS = 3
_CLEAN_UP_TIMEOUT = 5.0  # s
_log = logging.getLogger(__name__)


def run_sweep(plan: Plan, output: Path, address: str | None, jobs: int | None) -> None:
    """Record the bags that `output` lacks."""
    with Folder(output, plan) as folder:
        if missing := folder.missing():
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            with _connected(address) as ray, Progress(*columns) as progress:
                bar = progress.add_task("Recording", total=len(plan.runs), completed=len(plan.runs) - len(missing))
                cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
                sweep = _Sweep(ray, plan, folder, lambda: progress.advance(bar))
                try:
                    asyncio.run(sweep.run(min(jobs or cores, len(missing))))
                except KeyboardInterrupt:
                    _log.warning("the sweep was interrupted: give the same command again to record the rest")
                    raise
    index = output / "index.csv"
    if folder.failures:
        count, (name, failure) = len(folder.failures), next(iter(folder.failures.items()))
        raise SimulationError(f"{count} of {len(plan.runs)} runs failed, and {index} lists them. {name}: {failure}")
    print(f"All {len(plan.runs)} bags are recorded, and {index} lists them.")


@contextlib.contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:  # Ray's only switch, read on import, that keeps its own cluster off the network
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    try:
        local: dict[str, Any] = {} if address else {"include_dashboard": False}
        ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
    except (ConnectionError, ValueError) as error:
        raise ConfigError(f"cannot reach the Ray cluster at {address!r}: {error}") from None
    stop_signal.install()  # Ray has put its own in place, which abort the process
    try:
        yield ray
    finally:
        ray.shutdown()


class _Sweep:
    def __init__(self, ray: Any, plan: Plan, folder: Folder, on_finished: Callable[[], None]) -> None:
        self._ray, self._folder, self._on_finished = ray, folder, on_finished
        self._plan = ray.put(plan)
        self._waiting = collections.deque(folder.missing())
        self._attempts = collections.Counter[str]()
        # A second thread lets a worker clean up while it is still recording.
        self._worker_type = ray.remote(num_cpus=1, max_concurrency=2)(Worker)

    async def run(self, slots: int) -> None:
        try:
            await asyncio.gather(*(self._keep_busy() for _ in range(slots)))
        except OSError as error:
            raise SimulationError(
                f"cannot write to {self._folder.path}: {error}. Run the sweep again to resume"
            ) from None

    async def _keep_busy(self) -> None:
        """Record on one worker until no run is left, and replace it if it is lost."""
        failed_starts = 0
        while self._waiting:
            worker, name = self._worker_type.remote(), None
            try:
                await worker.prepare.remote(self._plan)
                failed_starts = 0
                while self._waiting:
                    name = self._waiting.popleft()
                    self._finish(name, await self._record(worker, name))
            except self._ray.exceptions.RayError as error:
                reason = str(getattr(error, "cause", None) or error).strip()
                if name is not None:
                    self._retry(name, reason)
                elif (failed_starts := failed_starts + 1) == _MOST_ATTEMPTS:
                    raise SimulationError(f"cannot start a worker: {reason}") from None
            finally:
                with contextlib.suppress(self._ray.exceptions.RayError, TimeoutError):
                    await asyncio.wait_for(worker.clean_up.remote(), _CLEAN_UP_TIMEOUT)
                self._ray.kill(worker)

    async def _record(self, worker: Any, name: str) -> str | None:
        """Returns why the run failed, if it did."""
        sizes = await worker.record.remote(name)
        if isinstance(sizes, str):
            return sizes
        bag = self._folder.begin(name)
        # metadata.yaml comes last, since it marks a bag as whole.
        for file_name in sorted(sizes, key=lambda file_name: file_name == "metadata.yaml"):
            with (bag / file_name).open("wb") as file:
                for offset in range(0, sizes[file_name], CHUNK_BYTES):
                    file.write(await worker.read.remote(name, file_name, offset))
        return None

    def _retry(self, name: str, reason: str) -> None:
        self._attempts[name] += 1
        if self._attempts[name] == _MOST_ATTEMPTS:
            self._finish(name, f"its worker was lost {_MOST_ATTEMPTS} times: {reason}")
        else:
            _log.warning("the worker of %s was lost, so it starts again", name)
            self._waiting.appendleft(name)

    def _finish(self, name: str, failure: str | None) -> None:
        self._folder.finish(name, failure)
        self._on_finished()
