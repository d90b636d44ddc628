"""What pytest sees: the options, the fixture, and what a failed test leaves behind."""

import re
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import sensor_sim

if TYPE_CHECKING:
    from sensor_sim.config.files import Files
    from sensor_sim.testing.lockstep import LockstepSim

_STARTED = pytest.StashKey[list["LockstepSim"]]()
_HAS_FAILED = pytest.StashKey[bool]()
_LONGEST_NAME = 80


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sensor_sim")
    group.addoption(
        "--sim-results", metavar="DIR", help="where failed tests leave their bags; by default pytest's temporary folder"
    )
    group.addoption("--sim-keep", action="store_true", help="keep the bags of tests that pass, too")
    group.addoption(
        "--sim-patience",
        type=float,
        default=120.0,
        metavar="SECONDS",
        help="the wall-clock time that a process has to start, or to answer (default 120)",
    )


@pytest.fixture
def start_sim(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., "LockstepSim"]]:
    """`start_sim(files, overrides)` starts the simulator's node, paused, on a ROS domain of the test's own.

    It takes what `Simulation.from_file` takes. A second call closes the first simulator.
    """
    options, started = request.config.option, request.node.stash.setdefault(_STARTED, [])
    folders: list[Path] = []

    def start(files: "Files" = (), overrides: Mapping[str, object] | None = None) -> "LockstepSim":
        sensor_sim.Simulation  # noqa: B018 (the package's own way of loading its libraries is the fastest)
        from sensor_sim.testing.lockstep import LockstepSim

        if started:
            started[-1].close()
        results = request.config.invocation_params.dir / (options.sim_results or tmp_path_factory.getbasetemp())
        results.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"\W+", "_", request.node.name, flags=re.ASCII)[:_LONGEST_NAME]
        folders.append(Path(tempfile.mkdtemp(prefix=f"{name}_", dir=results)))
        started.append(LockstepSim(files, overrides or {}, folders[-1], options.sim_patience))
        return started[-1]

    yield start
    kept = [sim.folder for sim in started] if options.sim_keep or request.node.stash.get(_HAS_FAILED, False) else []
    if started:
        started[-1].close()
    started.clear()
    for folder in set(folders).difference(kept):
        shutil.rmtree(folder)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and (started := item.stash.get(_STARTED, [])):
        item.stash[_HAS_FAILED] = True
        report.sections += [("sensor_sim", sim.describe_failure()) for sim in started]
