"""Gives Fast DDS as much shared memory as images need, and as the machine has room for."""

import contextlib
import importlib.metadata
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_log = logging.getLogger(__name__)

_PROFILE = Path(__file__).with_name("fastdds.xml")
_OLD_VARIABLE, _NEW_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_FIRST_RCLPY_WITH_FAST_DDS_3 = 9  # This is Kilted's. There the old variable is deprecated, and before it the only one.
_SHARED_MEMORY = "/dev/shm"
_MIB = 1 << 20
_FULL_SEGMENT, _FAIR_SEGMENT = 64 * _MIB, 16 * _MIB
_SHARE_OF_FREE_MEMORY = 3  # A segment takes at most a third, since every other node needs one too.


@contextlib.contextmanager
def dds_profile() -> Iterator[None]:
    """Within this, new nodes and child processes take our profile, unless the user has one.

    A segment that does not fit is not made at all, and images then go over UDP, which loses most of them.
    """
    if any(map(os.environ.get, (_OLD_VARIABLE, _NEW_VARIABLE))) or any(map(os.path.exists, _DEFAULT_FILES)):
        yield
        return
    variable = _profile_variable()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="sensor_sim_", suffix=".xml") as file:
        file.write(_PROFILE.read_text(encoding="utf-8").replace(f">{_FULL_SEGMENT}<", f">{_segment_size()}<"))
        file.flush()
        os.environ[variable] = file.name
        try:
            yield
        finally:
            del os.environ[variable]


def _profile_variable() -> str:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        if int(importlib.metadata.version("rclpy").partition(".")[0]) >= _FIRST_RCLPY_WITH_FAST_DDS_3:
            return _NEW_VARIABLE
    return _OLD_VARIABLE


def _segment_size() -> int:
    free = shutil.disk_usage(_SHARED_MEMORY).free if os.path.isdir(_SHARED_MEMORY) else 0
    size = min(max(free // _SHARE_OF_FREE_MEMORY // _MIB, 1) * _MIB, _FULL_SEGMENT)
    if size < _FAIR_SEGMENT:
        _log.warning(
            f"{_SHARED_MEMORY} has only {free // _MIB} MiB free, so best-effort subscribers may lose images. "
            "Give a container --shm-size=512m, or run `fastdds shm clean` to remove what killed nodes have left"
        )
    return size
