"""Each private part of Numba that the kernels build on, tried alone, so that a new release of it fails here by name."""

import contextlib
import ctypes
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
from numba.extending import lower_builtin
from packaging.requirements import Requirement

from sensor_sim.compute import numba_internals

ROOT = Path(__file__).parents[2]
SOURCES = {path.relative_to(ROOT).as_posix(): path.read_text() for path in (ROOT / "sensor_sim").rglob("*.py")}


def first(_a, _b):
    """Has a meaning only in compiled code."""


def double(value):
    return 2 * value


def test_numba_is_within_a_bound_that_excludes_its_next_release():
    requirements = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (allowed,) = (requirement.specifier for requirement in requirements if requirement.name == "numba")
    major, minor = numba.version_info.short
    assert numba.__version__ in allowed, "if the other tests here pass, raise the bound in pyproject.toml"
    assert f"{major}.{minor + 1}.0" not in allowed


def test_only_the_adapter_imports_numbas_core():
    assert [name for name, text in SOURCES.items() if "numba.core" in text] == ["sensor_sim/compute/numba_internals.py"]


def test_the_helpers_for_llvm_exist():
    used = {name for text in SOURCES.values() for name in re.findall(r"cgutils\.(\w+)", text)}
    assert used and [name for name in used if not hasattr(numba_internals.cgutils, name)] == []


def test_a_store_takes_the_place_of_numbas_cache():
    class InMemory(dict):
        load, save, flush = dict.get, dict.__setitem__, dict.clear
        turn = contextlib.nullcontext

    store, failures, hits = InMemory(), [], []
    for _ in range(2):
        compiled = numba.njit(double)
        numba_internals.cache_in(compiled, lambda _stem: store, failures.append)
        assert compiled(4) == 8
        hits.append(len(compiled.stats.cache_hits))
    assert (hits, len(store), failures) == ([0, 1], 1, [])


def test_a_pipeline_sees_each_function_and_a_merged_one_works_in_its_caller():
    seen = []

    @contextlib.contextmanager
    def around(function):
        seen.append(function.__name__)
        yield

    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    merged = numba.njit(double, pipeline_class=numba_internals.pipeline(around, is_merged=True), **options)

    @numba.njit(pipeline_class=numba_internals.pipeline(around, is_merged=False))
    def caller(value):
        return merged(value) + 1

    assert caller(4) == 9 and seen == ["caller", "double"]


def test_a_function_can_be_given_further_signatures():
    numba_internals.type_calls(first, lambda kinds: kinds[0](*kinds))
    lower_builtin(first, numba.int64, numba.int64)(lambda _context, _builder, _signature, values: values[0])
    assert numba.njit(lambda a, b: first(a, b))(3, 4) == 3


def test_the_class_of_a_named_tuple_is_known_from_its_type():
    from sensor_sim.geometry.bvh import Bvh

    assert [numba_internals.tuple_class(numba.typeof(value)) for value in (Bvh(1, 2, 3), (1, 2, 3))] == [Bvh, None]


def test_c_can_call_a_kernel():
    compiled = numba.njit(double)
    address = numba_internals.c_entry_point(compiled, numba.int64(numba.int64))
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(21) == 42


def test_importing_the_kernels_and_renderers_changes_nothing_in_the_process():
    program = """
import os, threading, warnings
import mujoco, numba.extending, PIL.Image, scipy.sparse, scipy.spatial, scipy.ndimage, torch
from numba.core import event

def process():
    listeners = {kind: list(each) for kind, each in event._registered.items() if each}
    return dict(os.environ), list(warnings.filters), listeners, threading.active_count()

before = process()
import sensor_sim.compute.gpu, sensor_sim.render.pathtrace, sensor_sim.render.opengl.renderer
assert process() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)
