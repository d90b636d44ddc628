import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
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
ADAPTER = "compute/compile_progress.py", "compute/numba_internals.py"
SHADER = "from sensor_sim.wrapper import shader\n\n@shader\ndef inner():\n    return {}\n"


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "sensor_sim"
    (package / "compute").mkdir(parents=True)
    for file in ("kernel.py", "compute/kernel.py", "compute/kernel_cache.py", *ADAPTER):
        shutil.copy(Path(sensor_sim.__file__).parent / file, package / file)
    (package / "__init__.py").touch()
    (package / "wrapper.py").write_text("from sensor_sim.kernel import kernel as shader")
    (package / "caller.py").write_text(CALLER.format(name="inner", use="inner()"))
    (package / "inner.py").write_text(SHADER.format(1))
    return package


def call(package, before="", **variables):
    """The kernel's value, whether it came from the cache, and what was said on the way."""
    program = f"{before}\nfrom sensor_sim.caller import outer\nprint(outer(), len(outer.stats.cache_hits))"
    folders = {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command, environment = [sys.executable, "-B", "-c", program], os.environ | folders | variables
    done = subprocess.run(command, cwd=package.parent, env=environment, check=True, capture_output=True, text=True)
    return *map(int, done.stdout.split()), done.stderr


@pytest.mark.parametrize(("name", "use", "inner"), [("inner", "inner()", SHADER), ("SIZE", "SIZE", "SIZE = {}")])
def test_a_cached_kernel_follows_a_change_in_a_file_that_it_imports(package, name, use, inner):
    (package / "caller.py").write_text(CALLER.format(name=name, use=use))
    for value in (1, 2):
        (package / "inner.py").write_text(inner.format(value))
        assert call(package)[:2] == (value, False)
        assert list(package.parent.glob("cache/*/caller.outer*.nbc"))


def test_a_damaged_kernel_is_compiled_again_and_kept(package):
    call(package)
    (outer,), (inner,) = (package.parent.glob(f"cache/*/*.{name}*.nbc") for name in ("outer", "inner"))
    content = outer.read_bytes()
    start = content.index(b"\x7fELF")
    outer.write_bytes(content[:start] + bytes(512) + content[start + 512 :])
    inner.write_bytes(inner.read_bytes()[:100])
    assert [call(package)[:2] for _ in range(2)] == [(1, False), (1, True)]


def test_a_kernel_of_a_file_that_is_run_by_its_path_runs_a_second_time(package):
    (package / "inner.py").write_text("import numpy as np\n" + SHADER.format("int(np.ones(3).sum())"))
    before = "import runpy\nprint(runpy.run_path('sensor_sim/inner.py')['inner']())"
    for _ in range(2):
        assert call(package, before)[0] == 3


def test_with_a_full_cache_the_kernels_run_after_one_warning(package):
    value, _, said = call(package, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    assert value == 1 and said.count("cannot be kept (File too large)") == 1
    assert not list(package.parent.glob("cache/*/*"))


def test_with_nowhere_to_write_the_kernels_run_after_one_warning(package):
    (package / "__pycache__").touch()  # no folder can be made below a file, even by root
    nowhere = str(package / "__pycache__" / "cache")
    value, _, said = call(package, NUMBA_CACHE_DIR=nowhere, XDG_CACHE_HOME=nowhere)
    assert value == 1 and said.count("NUMBA_CACHE_DIR") == 1


def test_of_two_processes_that_need_a_kernel_one_compiles_it_and_the_other_waits(package):
    """Each meets the other before it calls the kernel, whose compilation then takes a while."""
    before = """
import os, pathlib, time, sensor_sim.caller
from sensor_sim.compute import compile_progress
compile_progress._progress._report = lambda: time.sleep(0.2)
pathlib.Path(f"{os.getpid()}.ready").touch()
while len(list(pathlib.Path().glob("*.ready"))) < 2:
    time.sleep(0.01)
"""
    with ThreadPoolExecutor() as pool:
        results = sorted(result[:2] for result in pool.map(call, [package] * 2, [before] * 2))
    assert results == [(1, 0), (1, 1)] and not list(package.parent.glob("cache/*/*.lock"))


def test_a_cached_kernel_that_allocates_loads_without_numbas_compiler(package):
    (package / "inner.py").write_text("import numpy\n" + SHADER.format("len(numpy.zeros(3))"))
    before = "import atexit, sys; atexit.register(lambda: print(int('numba.np.arraymath' in sys.modules)))"
    assert [call(package, before)[:3] for _ in range(2)] == [(3, 0, 1), (3, 1, 0)]
