"""The scheduling hints, each on a thread of its own since they last."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sensor_sim.compute.scheduling import background_pool, wake_promptly

_STATE = Path("/proc/thread-self/sched")
_LINUX = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])


def on_new_thread(function, policy=os.SCHED_OTHER):
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(os.sched_setscheduler, 0, policy, os.sched_param(0)).result()
        except OSError:
            pytest.skip("this system refuses scheduling policies")
        return thread.submit(function).result()


@pytest.mark.parametrize(("own", "workers"), [(os.SCHED_OTHER, os.SCHED_BATCH), (os.SCHED_IDLE, os.SCHED_IDLE)])
def test_only_workers_with_the_default_policy_go_to_the_background(own, workers):
    def policies():
        with background_pool(1, "test") as pool:
            return pool.submit(os.sched_getscheduler, 0).result(), os.sched_getscheduler(0)

    assert on_new_thread(policies, own) == (workers, own)


def test_waking_promptly_keeps_a_policy_that_the_user_chose():
    def policy():
        wake_promptly()
        return os.sched_getscheduler(0)

    assert on_new_thread(policy, os.SCHED_BATCH) == os.SCHED_BATCH


def slice_ns():
    return int(re.search(r"se\.slice\s*:\s*(\d+)", _STATE.read_text())[1])


@pytest.mark.skipif(_LINUX < (6, 12) or not _STATE.exists(), reason="the kernel has or shows no time slice of a thread")
def test_waking_promptly_shortens_one_threads_slice_and_keeps_its_niceness():
    def changes():
        usual, niceness = slice_ns(), os.nice(3)
        wake_promptly()
        with ThreadPoolExecutor(1) as later:
            return slice_ns(), later.submit(slice_ns).result() - usual, os.nice(0) - niceness

    assert on_new_thread(changes) == (300_000, 0, 0)


@pytest.mark.parametrize("call", ["sched_getscheduler", "sched_setscheduler", "getpriority"])
def test_a_refused_hint_stops_nothing(monkeypatch, call):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, call, refuse)
    with ThreadPoolExecutor(1) as thread, background_pool(1, "test") as pool:
        thread.submit(wake_promptly).result()
        assert pool.submit(abs, -1).result() == 1
