import ast
import collections
import subprocess
import sys
from pathlib import Path

import pytest

from sensor_sim import Simulation
from sensor_sim.stream import Stream

PACKAGE = Path(__file__).parents[2] / "sensor_sim"
LAYERS = ["base", "compute", "model", "loading", "physics", "control", "world", "geometry", "render", "messages"]
LAYERS += ["presets", "plugin", "pipeline", "sensors", "config", "spawning", "simulation", "stream", "recording"]
LAYERS += ["analysis", "viewing", "sweep", "ros", "testing", "cli"]
# What users import, and so stays at the top. No layer imports these.
LAYERS += ["errors", "options", "kernel", "spatial", "__init__", "__main__"]
ROS_PACKAGES = {"rclpy", "rcl_interfaces", "rosidl_runtime_py", "sensor_sim.msg", "sensor_sim.srv"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def height(name):
    """What is no layer, such as `__version__` and the generated messages, is below them all."""
    return LAYERS.index(name) if name in LAYERS else -1


def test_every_module_is_in_a_layer():
    assert {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")} == set(LAYERS)


def test_imports_point_only_to_earlier_layers_and_only_the_nodes_use_ros():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, inner, *_ = [*name.split("."), ""]
            is_later = top == "sensor_sim" and height(inner) > height(layer)
            if is_later or (layer not in ("ros", "testing") and {top, f"{top}.{inner}"} & ROS_PACKAGES):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert wrong == []


def modules_loaded_by(statement):
    program = f"{statement}\nimport sys\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout.split()
    )


def test_a_subscriber_loads_neither_torch_nor_mujoco():
    pytest.importorskip("rclpy")
    loaded = modules_loaded_by("from sensor_sim.msg import TactileArray")
    assert "sensor_sim.msg" in loaded and not loaded & {"torch", "mujoco", "numba"}


def test_the_library_loads_no_ros():
    loaded = modules_loaded_by("from sensor_sim import Simulation\nimport sensor_sim.recording.recorder")
    assert "mujoco" in loaded and not loaded & ROS_PACKAGES


def test_a_second_thread_waits_for_the_built_in_types():
    loaded = modules_loaded_by("""
import sys, threading, time, sensor_sim
threading.Thread(target=lambda: sensor_sim.SensorModel).start()
while "sensor_sim.sensors" not in sys.modules:
    time.sleep(0.001)
sensor_sim.SensorModel
""")
    assert {"sensor_sim.sensors.imu", "sensor_sim.sensors.touch.optical_tactile"} <= loaded


def source_nodes(kind):
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
    return [(path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, kind)]


def test_no_two_classes_share_a_name():
    counts = collections.Counter(node.name for _, node in source_nodes(ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_loop_stands_for_an_if():
    loops = source_nodes(ast.For)
    assert [f"{path}:{node.lineno}" for path, node in loops if isinstance(node.body[-1], ast.Raise)] == []


def test_an_imu_sample_passes_few_files_and_the_architecture_page_names_each(tmp_path):
    """From the step of physics to the bytes, with noise, on a link that swings."""
    arm = '<body name="arm"><joint axis="0 1 0"/><geom size=".1" pos=".2 0 0"/></body>'
    (tmp_path / "arm.xml").write_text(f"<mujoco><worldbody>{arm}</worldbody></mujoco>")
    imu = {"type": "imu", "link": "arm", "accelerometer": {"noise": 0.1, "random_walk": 0.01}}
    parameters, passed = {"world": {"file": tmp_path / "arm.xml"}, "sensors": {"imu": imu}}, set()
    with Simulation.from_parameters(parameters) as sim:
        stream = Stream(sim)
        stream.select([topic for topic in stream.topics if topic.name == "/imu/data"])
        for _ in range(6):
            stream.step()
        sys.setprofile(lambda frame, *_: passed.add(Path(frame.f_code.co_filename)))
        try:
            messages = stream.step()
        finally:
            sys.setprofile(None)
    assert [topic.name for _, topic, _ in messages] == ["/clock", "/imu/data"]
    files = {str(path.relative_to(PACKAGE)) for path in passed if path.is_relative_to(PACKAGE)}
    page = (PACKAGE.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    account = page.partition("## One IMU sample")[2].partition("\n## ")[0]
    assert "sensors/imu.py" in files and len(files) <= 13
    assert [name for name in files if f"`{name}`" not in account] == []
