"""The process's one OpenGL context, and the thread that alone uses it.

It is never deleted, since with EGL that would take every other context of the process with it.
"""

import collections
import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.scheduling import background_pool

_Result = TypeVar("_Result")
_THREAD = background_pool(1, "sensor_sim OpenGL")
_deletions: collections.deque[Callable[[], None]] = collections.deque()


def delete_later(delete: Callable[[], None]) -> None:
    """For a finaliser, which must take no lock: the garbage collector may run it in a thread that holds that lock."""
    _deletions.append(delete)


def with_opengl(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function in the context, and wait for it."""

    def call() -> _Result:
        _context()
        while _deletions:
            _deletions.popleft()()
        return function(*arguments)

    return _THREAD.submit(call).result()


@functools.cache
def _context() -> Any:
    # PyOpenGL and pyrender take their platform from nowhere else, and the first to start binds the whole process to it.
    platform = os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        import pyrender

        class Lasting(pyrender.OffscreenRenderer):
            def __del__(self) -> None:
                """pyrender's would call OpenGL while Python shuts down, and print errors."""

        return Lasting(1, 1)
    except Exception as error:  # PyOpenGL reports a missing library in many ways
        raise ConfigError(
            f"renderer: pyrender could not start OpenGL through {platform} ({type(error).__name__}: {error})."
            " It needs `pip install pyrender2`, and `apt install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri`,"
            " or `apt install libosmesa6` with PYOPENGL_PLATFORM=osmesa. The other renderers need no OpenGL"
        ) from None
