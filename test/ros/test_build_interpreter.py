"""Which Python a colcon build gives the programs, tried with CMake on a project that does nothing else."""

import shutil
import subprocess
import venv
from pathlib import Path

import pytest

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(trial NONE)
include("{module}")
file(WRITE ${{CMAKE_BINARY_DIR}}/shebang ${{SENSOR_SIM_SHEBANG}})
"""

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")


def cmake(*arguments):
    """Its warnings, on one line."""
    return " ".join(subprocess.run(["cmake", *arguments], capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize("is_beside_ros", [True, False])
def test_a_build_before_make_setup_warns_and_the_next_one_takes_its_python(tmp_path, monkeypatch, is_beside_ros):
    (source := tmp_path / "source").mkdir()
    module, build = Path(__file__).parents[2] / "cmake/interpreter.cmake", tmp_path / "build"
    (source / "CMakeLists.txt").write_text(PROJECT.format(module=module))
    venv.create(bare := tmp_path / "bare", symlinks=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(bare))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert "lacks sensor_sim's dependencies" in cmake("-S", source, "-B", build)

    venv.create(source / ".venv", system_site_packages=is_beside_ros, symlinks=True)
    cmake("--build", build)  # colcon does only this to a package that it has configured before.
    assert Path((build / "shebang").read_text()).parents[1] == (source / ".venv" if is_beside_ros else bare)

    cmake("-S", source, "-B", build, f"-DPython3_EXECUTABLE={bare}/bin/python")
    assert (build / "shebang").read_text() == f"{bare}/bin/python"
