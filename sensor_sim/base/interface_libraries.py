"""For a pip install beside a sourced ROS, whose library path does not include the environment's `lib/`."""

import ctypes
from pathlib import Path


def load(generated_module: str) -> None:
    """Load the messages' type support, so that ROS, which asks for it by name alone, finds it.

    setup.py makes the generated `sensor_sim.msg` and `sensor_sim.srv` call this with their `__file__`.
    """
    for prefix in Path(generated_module).parents:
        if libraries := sorted(prefix.glob("lib/libsensor_sim__*.so")):
            for library in libraries:
                ctypes.CDLL(str(library))
            return
