import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sensor_sim

CALLER = """
from sensor_sim.inner import {name}
from sensor_sim.kernel import kernel

@kernel
def outer():
    return {use}
"""
SHADER = "from sensor_sim.wrapper import shader\n\n@shader\ndef inner():\n    return {}\n"


@pytest.mark.parametrize(("name", "use", "inner"), [("inner", "inner()", SHADER), ("SIZE", "SIZE", "SIZE = {}")])
def test_a_cached_kernel_follows_a_change_in_a_file_that_it_imports(tmp_path, name, use, inner):
    package = tmp_path / "sensor_sim"
    package.mkdir()
    for file in ("kernel.py", "compile_progress.py"):
        shutil.copy(Path(sensor_sim.__file__).with_name(file), package)
    (package / "__init__.py").touch()
    (package / "wrapper.py").write_text("from sensor_sim.kernel import kernel as shader")
    (package / "caller.py").write_text(CALLER.format(name=name, use=use))
    command = [sys.executable, "-B", "-c", "from sensor_sim.caller import outer; print(outer())"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for value in (1, 2):
        (package / "inner.py").write_text(inner.format(value))
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value
        assert list(tmp_path.glob("cache/*/caller.outer*.nbi"))
