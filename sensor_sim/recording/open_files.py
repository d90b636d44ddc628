"""Whether any program has a file open. `ros2 bag record` takes no lock, and may run in another container."""

import contextlib
import fcntl
import os
import signal
from collections.abc import Iterable
from pathlib import Path

from sensor_sim.base.errors import ConfigError


def refuse_open(files: Iterable[Path]) -> bool:
    """Raises ConfigError if one of a bag's files is open. Returns whether it is certain that none is."""
    is_certain = True
    for path in files:
        is_open = _is_open(path)
        if is_open is not False and ((holder := _holder(path)) or is_open):
            unseen = "another program, perhaps in a container. A network disk can seem so too; use a local copy then"
            raise ConfigError(
                f"{path.parent} is still being recorded or read: stop that first. "
                f"{path.name} is open in {holder or unseen}"
            )
        is_certain &= is_open is False
    return is_certain


def _is_open(path: Path) -> bool | None:
    """Linux grants a write lease only on a file that nobody else has open. None where it will not say."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # Whoever opens the file during the lease sends us a signal, and the default one would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except (OSError, AttributeError):  # The file is another user's, or its file system or the system has no leases.
        return None
    return False


def _holder(path: Path) -> str | None:
    """A process that has the file open, among those that we may look into."""
    target = str(path.resolve())
    for process in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError):
            for descriptor in Path("/proc", process, "fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(descriptor) == target:
                        return (
                            f"{Path('/proc', process, 'comm').read_text(errors='replace').strip()} (process {process})"
                        )
    return None
