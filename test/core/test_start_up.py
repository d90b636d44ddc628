"""Work that a new process is spared. The benchmarks measure the time itself."""

import subprocess
import sys


def test_the_commands_leave_the_garbage_collector_on():
    program = "import gc, sensor_sim.cli as cli; cli._load_simulator(); print(gc.isenabled(), gc.get_freeze_count())"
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
