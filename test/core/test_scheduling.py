"""The scheduling hints, as the kernel reports them. Each case has a thread of its own, since they last."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sensor_sim.scheduling import background_pool, wake_promptly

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


@pytest.mark.parametrize("policy", [os.SCHED_OTHER, os.SCHED_BATCH])
def test_waking_promptly_keeps_the_policy_and_niceness_that_the_user_chose(policy):
    def change():
        niceness = os.nice(3)
        wake_promptly()
        return os.sched_getscheduler(0), os.nice(0) - niceness

    assert on_new_thread(change, policy) == (policy, 0)


@pytest.mark.skipif(_LINUX < (6, 12) or not _STATE.exists(), reason="the kernel has or shows no time slice of a thread")
def test_waking_promptly_shortens_the_time_slice():
    def slice_ns():
        wake_promptly()
        return int(re.search(r"se\.slice\s*:\s*(\d+)", _STATE.read_text())[1])

    assert on_new_thread(slice_ns) == 300_000
