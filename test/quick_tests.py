"""`pytest --quick`, which `make quick` runs: the cheapest tests that fit in a budget of CPU time.

Nobody marks a test as slow. Every run notes in pytest's cache what each passing test cost. A test with no such note
always runs, so `--quick` includes those that are new, whose file has changed, or that failed last time.
"""

import hashlib
import resource
import time

import pytest

_BUDGET = 70.0  # s of CPU time; with the start of two processes, that is about a minute on two cores
_CACHE_ENTRY = "sensor_sim/test_costs"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the cheapest tests, and those not yet measured")
    parser.addoption("--quick-budget", type=float, default=_BUDGET, help="seconds of CPU time for the cheapest tests")


def pytest_configure(config):
    if hasattr(config, "cache"):  # `-p no:cacheprovider` takes it away
        config.pluginmanager.register(QuickTests(config))


def cpu_seconds():
    """Of this process and the programs that it has waited for. Unlike wall time, it hardly grows on a busy machine."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def name_of(item):
    """A test's name, and a digest of its file."""
    file, _, name = item.location
    return f"{file}::{name}", hashlib.sha256(item.path.read_bytes()).hexdigest()[:16]


class QuickTests:
    def __init__(self, config):
        self._config = config
        self._known = config.cache.get(_CACHE_ENTRY, {})  # by a test's name, its file's digest and its cost
        self._shared_costs = {}  # of the fixtures that several tests share, by name
        self._not_passed = set()
        self._started = 0.0

    def _cost(self, name, digest):
        noted_digest, cost = self._known.get(name, (None, None))
        return cost if noted_digest == digest else None

    @pytest.hookimpl(trylast=True)  # after -k has chosen
    def pytest_collection_modifyitems(self, items):
        if self._config.getoption("quick"):
            costs = {item: self._cost(*name_of(item)) or 0.0 for item in items}
            spent, left_out = 0.0, set()
            for item in sorted(items, key=costs.get):
                spent += costs[item]
                if spent > self._config.getoption("quick_budget"):
                    left_out.add(item)
            self._config.hook.pytest_deselected(items=list(left_out))
            items[:] = [item for item in items if item not in left_out]

    def pytest_runtest_logstart(self):
        self._started = cpu_seconds()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        """A shared fixture is charged to each test that uses it, since any of them may be the only one chosen."""
        started = cpu_seconds()
        value = yield
        if fixturedef.scope != "function":
            self._shared_costs[fixturedef.argname] = cpu_seconds() - started
            self._started += self._shared_costs[fixturedef.argname]
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        """The report carries the cost from a parallel run's processes to the one that writes the cache."""
        report = yield
        shared = sum(self._shared_costs.get(name, 0.0) for name in item.fixturenames)
        report.cpu_cost = *name_of(item), cpu_seconds() - self._started + shared
        return report

    def pytest_runtest_logreport(self, report):
        if not hasattr(report, "cpu_cost"):  # pytest-xdist wrote it, for a process that crashed
            return
        name, digest, cost = report.cpu_cost
        if not report.passed:
            self._known.pop(name, None)
            self._not_passed.add(name)
        elif report.when == "teardown" and name not in self._not_passed:
            # The least is kept, since whichever test comes first also pays for imports and for compiling kernels.
            earlier = self._cost(name, digest)
            self._known[name] = digest, cost if earlier is None else min(cost, earlier)

    def pytest_sessionfinish(self):
        if not hasattr(self._config, "workerinput"):
            self._config.cache.set(_CACHE_ENTRY, self._known)
