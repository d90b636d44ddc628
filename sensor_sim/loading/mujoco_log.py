"""MuJoCo's log, whose settings belong to the whole process. They are changed only for as long as we need that."""

import contextlib
import logging
import threading
import warnings
import weakref
from collections.abc import Iterator

import mujoco

_log = logging.getLogger(__name__)

_DEFAULT_LOG_FILE = "MUJOCO_LOG.TXT"
_lock = threading.RLock()
_owners: set[int] = set()


def keep_no_log_file(owner: object) -> None:
    """Until the last owner is gone, keep MuJoCo from leaving a file in the working directory at its first warning.

    A program that has named a log file of its own keeps it.
    """
    with _lock:
        settings = mujoco.MjLogConfig.get()
        if _owners or (settings.logto_file and settings.logfile == _DEFAULT_LOG_FILE):
            _owners.add(id(owner))
            _log_to_file(False)
            weakref.finalize(owner, _release, id(owner))


def _release(owner_id: int) -> None:
    with _lock:
        _owners.remove(owner_id)
        if not _owners:
            _log_to_file(True)


def _log_to_file(is_on: bool) -> None:
    settings = mujoco.MjLogConfig.get()
    settings.logto_file = is_on
    settings.set()


@contextlib.contextmanager
def caught_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect the warnings of loading a model, which MuJoCo would both print and raise as Python warnings."""
    with _lock:  # Two threads that overlapped here would put back each other's hooks.
        printer = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(lambda text: None)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                yield caught
        finally:
            mujoco.set_mju_user_warning(printer)


@contextlib.contextmanager
def warnings_logged(warned: set[str] | None = None) -> Iterator[None]:
    """Put each warning of loading a model into our log and into `warned`, unless it is in that already."""
    warned = set() if warned is None else warned
    with caught_warnings() as caught:
        yield
    for text in (str(warning.message) for warning in caught if warning.category is UserWarning):
        if text not in warned and "empty prefix" not in text:  # That one matters only to saving the model.
            warned.add(text)
            _log.warning("%s", text)
