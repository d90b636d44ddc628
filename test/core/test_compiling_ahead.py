"""`sensor_sim compile`, and the processes that compile beside a first run."""

import os
import signal
import subprocess
import sys

import pytest

from sensor_sim import SensorModel, SensorOptions
from sensor_sim.cli.compile_worker import run_briefly

RIG = """/**:
  ros__parameters:
    sensors:
      fix: {type: gnss, rate: 100}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The tests share one cache, which starts empty."""
    (folder := tmp_path_factory.mktemp("compiling")).joinpath("rig.yaml").write_text(RIG)
    return folder


def run(folder, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def kernels(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("cache/*/*.nbc")}


@pytest.mark.xdist_group("compiling")
def test_a_program_that_has_to_compile_has_other_processes_compile_for_its_sensors(folder):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is no other core")
    program = """
import os
from sensor_sim.cli.compile_command import compile_beside_this_program
from sensor_sim.compute import compile_progress, spatial
from sensor_sim.config import load_config
compile_progress._QUIET_START = 0
compile_beside_this_program()
load_config("rig.yaml")
spatial.norm((3, 4, 0))  # Nothing else calls it with integers.
print(os.wait()[1])
"""
    assert run(folder, "-c", program).stdout == "0\n"
    types = {name.partition(".")[0] for name in kernels(folder)}
    assert "gnss" in types and "imu" not in types


@pytest.mark.xdist_group("compiling")
def test_after_compile_a_run_compiles_nothing(folder):
    assert run(folder, "-m", "sensor_sim", "compile", "rig.yaml").returncode == 0
    before = kernels(folder)
    assert run(folder, "-m", "sensor_sim", "record", "rig.yaml", "--duration=0.1", "--output=bag").returncode == 0
    assert before and kernels(folder) == before


@pytest.mark.xdist_group("compiling")
def test_compile_names_the_fault_in_a_parameter_file(folder):
    (folder / "wrong.yaml").write_text(RIG.replace("rate: 100", "link: nowhere"))
    result = run(folder, "-m", "sensor_sim", "compile", "wrong.yaml")
    assert result.returncode == 2 and "nowhere" in result.stderr and "Traceback" not in result.stderr


def test_compile_reaches_what_a_sensor_first_does_when_it_is_touched(tmp_path, own_registry):
    touches = []

    class Feeler(SensorModel[SensorOptions], name="feeler"):
        needs_forces = uses_numpy = True

        @classmethod
        def shape(cls, options):
            return ()

        def measure(self, state, out):
            out[...] = state.contacts.count
            touches.append(out.any())

    ball = "    objects: {ball: {shape: sphere, radius: 0.1, xyz: [0, 0, 5]}}\n"  # It falls for a second.
    (tmp_path / "rig.yaml").write_text(RIG.replace("gnss", "feeler") + ball)
    run_briefly([str(tmp_path / "rig.yaml")])
    assert any(touches) and not touches[0]


def test_compile_fails_if_it_cannot_keep_the_kernels(tmp_path):
    (tmp_path / "rig.yaml").write_text(RIG)
    program = "from resource import *; setrlimit(RLIMIT_FSIZE, (1, 1)); from sensor_sim.cli import main; main()"
    result = run(tmp_path, "-B", "-c", program, "compile", "rig.yaml")
    assert result.returncode == 1 and "cannot be kept (File too large)" in result.stderr
    assert "ready" not in result.stdout


def test_the_other_processes_end_with_a_program_that_is_killed(tmp_path):
    os.mkfifo(tmp_path / "never.yaml")
    program = """
import os, signal
from sensor_sim.cli.compile_command import _start
_start([["never.yaml"]], is_quiet=False)
open("never.yaml", "w")  # This waits until the other process has begun its job.
os.kill(os.getpid(), signal.SIGKILL)
"""
    # While this is open the job cannot end, and the output ends only once both processes have.
    parent = subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE)
    with (tmp_path / "never.yaml").open("w"):
        parent.communicate(timeout=60)
    assert parent.returncode == -signal.SIGKILL
