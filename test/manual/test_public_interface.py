"""What a program may import: that it is typed, that it stays, and that importing it changes nothing else."""

import ast
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sensor_sim

ROOT = Path(__file__).parents[2]
RELEASED = {
    "": "Branch Change ConfigError Context ErrorOptions ImageOptions ImageSensor Outgoing Reading Record Sample Sensor"
    " SensorModel SensorOptions Simulation SimulationError Snapshot State Streams View",
    ".options": "ROS_KEYS Options OptionsT validate paths_relative_to resolve_path existing_file NonNegative Positive"
    " Probability Seconds Vector3 ExistingFile TopicName ItemT OneOrMany",
    ".kernel": "INNER INLINE kernel on_gpu gpu_variant stack_allocator",
    ".spatial": "Array Vector Quaternion POSITION ORIENTATION LINEAR_VELOCITY ANGULAR_VELOCITY POSE_SIZE STATE_SIZE"
    " vector_at quaternion_at store add subtract scale dot cross norm lerp conjugate multiply rotate unrotate"
    " normalized from_rotation_vector slerp to_parent to_local point_velocity pose_from_rpy OPTICAL_IN_MOUNT compose"
    " relative_pose is_same_pose rotation_matrices",
    ".messages": "Message build deserialize header point pose quaternion register serialize time transform typestore"
    " vector wrench_stamped",
}
USER_PROGRAM = """
import sensor_sim
from sensor_sim import Recording, Simulation, kernel, messages, options, spatial

with Simulation.from_file("robot.yaml", 2, {"seed": 3}) as sim, Recording(sim, "bag", envs=[1]) as recording:
    sim.command(position={"elbow": 1, "wrist": [0.1, 0.2]})
    sim.set_pose("block", (0, 0, 1), [[0, 0, 0, 1], [0, 0, 1, 0]])
    counts: sensor_sim.Counts = sim.sensors["imu"].counts()
    packed: sensor_sim.Packed = sim.read_all()
    stamp_ns: int = sim.step()[0].stamp_ns
    sim.step()[0].stamp  # attr-defined
    sim.step(0.5)  # arg-type
    sim.command(position=[0.1])  # arg-type
    sim.read_all(robot=1)  # arg-type
    recording.bag  # attr-defined
Simulation.from_fiel("robot.yaml")  # attr-defined
sensor_sim.Simulaton  # attr-defined
options.Positiv  # attr-defined
kernel.kernal  # attr-defined
spatial.rotat  # attr-defined
messages.heder  # attr-defined
messages.header("now", "world")  # arg-type
"""


@pytest.mark.parametrize("module", RELEASED)
def test_what_was_released_stays_importable(module):
    found = importlib.import_module(f"sensor_sim{module}")
    assert [name for name in RELEASED[module].split() if not hasattr(found, name) or name not in found.__all__] == []


def test_a_type_checker_and_python_see_the_same_exports():
    tree = ast.parse(Path(sensor_sim.__file__).read_text(encoding="utf-8"))
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    checked = {}
    exec(compile(ast.Module(branch.body, []), "exports", "exec"), {}, checked)
    assert checked == {name: getattr(sensor_sim, name) for name in sensor_sim.__all__}
    assert set(checked) <= set(dir(sensor_sim))


def test_mypy_finds_the_mistakes_in_a_program_and_nothing_else(tmp_path):
    imports = [f"import sensor_sim{module}" for module in RELEASED]
    imports += [f"sensor_sim{module}.{name}" for module, names in RELEASED.items() for name in names.split()]
    lines = [*USER_PROGRAM.splitlines(), *imports]
    (tmp_path / "user.py").write_text("\n".join(lines))
    # Reading the types of torch and the other libraries would take a minute.
    flags = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent", "--no-implicit-reexport"]
    command = [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={os.devnull}", *flags, "user.py"]
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    found = re.findall(r"^user\.py:(\d+): error: .*\[([\w-]+)\]$", printed, re.MULTILINE)
    expected = [(str(number), line.partition("# ")[2]) for number, line in enumerate(lines, 1) if "# " in line]
    assert found == expected, printed


PROCESS_STATE = """
import atexit, faulthandler, gc, importlib, json, locale, logging, os, random, signal, sys, threading, warnings

hooks = []
for owner, name in ((sys, "addaudithook"), (os, "register_at_fork"), (atexit, "register")):
    def noted(*arguments, _original=getattr(owner, name), _name=name, **keywords):
        if sys._getframe(1).f_globals["__name__"].startswith("sensor_sim"):
            hooks.append(_name)
        return _original(*arguments, **keywords)
    setattr(owner, name, noted)

for library in json.loads(sys.argv[1]):
    exec(library, {})
import mujoco, numba.core.event, numpy, torch

def state():
    loggers = [logging.root, *(each for each in logging.root.manager.loggerDict.values() if hasattr(each, "level"))]
    return {name: repr(value) for name, value in {
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), gc.callbacks),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "logging": [(each, each.handlers, each.filters) for each in loggers if each.level or each.handlers],
        "warnings": (warnings.filters, warnings.showwarning),
        "environment": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL)),
        "interpreter": (sys.path, sys.meta_path, sys.excepthook, sys.getswitchinterval(), sys.getrecursionlimit()),
        "threads": (threading.enumerate(), os.sched_getaffinity(0), faulthandler.is_enabled()),
        "hooks": hooks,
        "random": hash((random.getstate(), numpy.random.get_state()[1].tobytes(), torch.initial_seed())),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "torch": (torch.get_num_threads(), torch.get_num_interop_threads(), torch.get_default_dtype(),
                  torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()),
        "numba": {kind: listeners for kind, listeners in numba.core.event._registered.items() if listeners},
        "mujoco": (mujoco.MjLogConfig.get().logto_file, mujoco.get_mju_user_warning()),
    }.items()}

before = state()
from sensor_sim import *
for module in json.loads(sys.argv[2]):
    importlib.import_module(module)
print(json.dumps([before, state()]))
"""


def test_importing_the_library_changes_nothing_in_the_process():
    """What the libraries that it uses do when they are imported is theirs, so they are imported first."""
    programs = {"ros", "testing", "sweep", "cli", "__main__.py"}
    paths = [path.relative_to(ROOT) for path in (ROOT / "sensor_sim").rglob("*.py")]
    paths = [path for path in paths if path.parts[1] not in programs]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    nodes = [node for path in paths for node in ast.parse((ROOT / path).read_text(encoding="utf-8")).body]
    statements = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    libraries = sorted(statement for statement in statements if "sensor_sim" not in statement)
    optional = ("cuda", "pyrender", "OpenGL", "opengl")  # These are imported only once a sensor needs them.
    arguments = [[name for name in names if not any(map(name.count, optional))] for names in (libraries, modules)]
    printed = subprocess.check_output([sys.executable, "-c", PROCESS_STATE, *map(json.dumps, arguments)], text=True)
    before, after = json.loads(printed)
    assert after == before


def test_the_product_uses_no_mock():
    sources = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "sensor_sim").rglob("*.py")}
    assert [name for name, text in sources.items() if re.search(r"^\s*(from|import) (unittest|mock)", text, re.M)] == []
