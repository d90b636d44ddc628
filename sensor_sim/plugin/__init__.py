"""All that a sensor type may use. `exports.py` lists the names, and docs/custom-sensors.md explains them."""

import gc
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sensor_sim.base.large_import import import_large

if TYPE_CHECKING:
    from sensor_sim.plugin.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """The names are looked up on first use, since the built-in types import them from here too."""
        is_private = name.startswith("_") and name != "__all__"
        if is_private or not name.isidentifier() or find_spec(f"{__name__}.{name}"):  # Python imports a module itself
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # The built-in types take their names before any plug-in can.
        import_large("sensor_sim.sensors", gc.collect)
        return getattr(import_module(f"{__name__}.exports"), name)
