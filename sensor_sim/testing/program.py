"""A process under test, which cannot outlive the test."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sensor_sim.base.errors import ConfigError

_GRACE = 10.0  # s from Ctrl-C until it is killed
_LINES_SHOWN = 30
# This shell waits until its input closes, which also happens if pytest is killed, and then kills a process group.
_UNDERTAKER = 'read line; kill -s KILL -- "-$0"'


class Program:
    def __init__(self, command: Sequence[str], name: str, log: Path) -> None:
        self.name, self._log = name, log
        with log.open("wb") as output:
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=os.environ | {"PYTHONUNBUFFERED": "1"},
                    start_new_session=True,
                )
            except OSError as error:
                raise ConfigError(f"cannot start {command[0]!r}: {error.strerror}") from None
        self._undertaker = subprocess.Popen(
            ["/bin/sh", "-c", _UNDERTAKER, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def last_words(self) -> str:
        lines = self._log.read_text(encoding="utf-8", errors="replace").splitlines()
        return "\n".join([f"{self.name} wrote to {self._log}:", *lines[-_LINES_SHOWN:]])

    def stop(self) -> None:
        """Ctrl-C for it and its children, as from a terminal. What is left after that is killed."""
        try:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.process.pid, signal.SIGINT)
                self.process.wait(_GRACE)
        finally:
            self._undertaker.communicate()
            self.process.wait()
