"""Running `gz sim` with no window, and what it costs (standard library only)."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path


def plugin(file: str, name: str, body: str = "") -> str:
    return f'<plugin filename="gz-sim-{file}-system" name="gz::sim::systems::{name}">{body}</plugin>'


@contextlib.contextmanager
def running(world: str) -> Iterator[subprocess.Popen[bytes]]:
    """The server leads a process group of its own."""
    server = subprocess.Popen(["gz", "sim", "-s", "-r", "--headless-rendering", world], stdout=2, process_group=0)
    try:
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def usage(group: int) -> tuple[float, float]:
    """CPU seconds and peak RSS in MB, summed over a process group."""
    cpu = rss = 0.0
    for proc in Path("/proc").glob("[0-9]*"):
        try:
            fields = (proc / "stat").read_text().rpartition(")")[2].split()
            if int(fields[2]) == group:
                cpu += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                rss += int((proc / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        except (OSError, IndexError):
            continue  # the process ended while being read
    return cpu, rss
