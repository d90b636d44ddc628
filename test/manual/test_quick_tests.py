"""`make quick` chooses its tests by what they cost before."""

import os
import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import subprocess, sys, pytest
BURN = "import time\\nend = time.process_time() + 0.3\\nwhile time.process_time() < end: pass"

@pytest.fixture(scope="module")
def shared(): exec(BURN, {})

def test_cheap(): pass
def test_dear(): exec(BURN, {})
def test_dear_program(): subprocess.run([sys.executable, "-c", BURN])
def test_first_to_share(shared): pass
def test_second_to_share(shared): pass
def test_dear_and_failing(): exec(BURN, {}); assert False
"""


def test_quick_runs_the_cheap_the_failed_and_the_edited_tests(tmp_path):
    def run(*options):
        plugins = ["-p", "quick_tests", "-p", "xdist.plugin"]
        command = [sys.executable, "-m", "pytest", *plugins, "-rA", "--quick-budget=0.2", *options]
        variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        said = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False).stdout
        return set(re.findall(r"^(?:PASSED|FAILED) \S+::test_(\w+)", said, re.MULTILINE))

    (tmp_path / "test_some.py").write_text(TESTS)
    everything = run("--numprocesses=1")
    assert len(everything) == 6
    assert run("--quick", "--numprocesses=1") == {"cheap", "dear_and_failing"}
    (tmp_path / "test_some.py").write_text(TESTS + "def test_new(): pass")
    assert run("--quick") == everything | {"new"}
