"""What a new process shows, and the work that it is spared. The benchmarks measure the time itself."""

import os
import re
import subprocess
import sys


def test_the_commands_leave_the_garbage_collector_on():
    program = (
        "import gc, sensor_sim.cli.commands as cli; cli._load_simulator(); print(gc.isenabled(), gc.get_freeze_count())"
    )
    is_enabled, frozen = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert is_enabled == "True" and int(frozen) > 100_000


def test_built_in_sensors_sample_without_loading_the_message_types(tmp_path):
    program = """
from sensor_sim import Simulation, messages
sensors = {"imu": {"type": "imu"}, "camera": {"type": "camera", "width": 8, "height": 6}}
with Simulation.from_parameters({"world": {"file": "empty.xml"}, "sensors": sensors}) as sim:
    print(len({sample.sensor for sample in sim.step()}), messages.typestore.cache_info().misses)
"""
    (tmp_path / "empty.xml").write_text("<mujoco/>")
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() == ["2", "0"]


def test_progress_is_shown_while_kernels_compile_and_not_once_they_are_cached(tmp_path):
    program = """
from sensor_sim.compute import compile_progress
compile_progress._QUIET_START = compile_progress._PERIOD = 0  # or a fast machine would have nothing to say
from sensor_sim.compute.spatial import norm
print(norm((3.0, 4.0, 0.0)))
"""
    settings = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True, "text": True}
    cold, cached = (subprocess.run([sys.executable, "-c", program], check=True, **settings) for _ in range(2))
    assert cold.stdout == cached.stdout == "5.0\n"
    # `norm` starts, then the `dot` that it calls; they end in the other order.
    assert re.findall(r"Compiling kernels.*: (\d+) done", cold.stderr) == ["0", "0", "1", "2"]
    assert "Compiling" not in cached.stderr
