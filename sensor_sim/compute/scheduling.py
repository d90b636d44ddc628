"""Who gets a busy core first: the thread that delivers, ahead of those that render. Neither hint needs a privilege."""

import contextlib
import ctypes
import os
import platform
import struct
from concurrent.futures import ThreadPoolExecutor

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # system call numbers: glibc has no function for it before 2.41
_ATTRIBUTES = struct.Struct("IIQiIQQQ")  # size, policy, flags, nice, priority, time slice, deadline, period
_RESET_ON_FORK = 1
_SHORT_SLICE_NS = 300_000


def background_pool(threads: int, name: str) -> ThreadPoolExecutor:
    """Its threads get their usual share of the cores, but do not take the core of the thread that gives them a job."""
    return ThreadPoolExecutor(threads, name, initializer=stop_preempting)


def stop_preempting() -> None:
    """Make the calling thread one of that kind."""
    with contextlib.suppress(OSError):  # a sandbox may refuse
        if _has_default_policy():
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def wake_promptly() -> None:
    """From Linux 6.12, the calling thread then need not wait out another's time slice. Its share stays the same."""
    with contextlib.suppress(OSError):
        if _has_default_policy() and (call := _SCHED_SETATTR.get(platform.machine())):
            nice = os.getpriority(os.PRIO_PROCESS, 0)
            # Later threads, such as the bag's, get the usual slice; but the flag would also undo a raised priority.
            flags = _RESET_ON_FORK if nice >= 0 else 0
            attributes = _ATTRIBUTES.pack(_ATTRIBUTES.size, os.SCHED_OTHER, flags, nice, 0, _SHORT_SLICE_NS, 0, 0)
            ctypes.CDLL(None).syscall(call, 0, attributes, 0)


def _has_default_policy() -> bool:
    """One that the user chose, as with `chrt`, is left alone."""
    return os.sched_getscheduler(0) == os.SCHED_OTHER
