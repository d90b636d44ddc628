import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from sensor_sim import __version__

ROOT = Path(__file__).parents[2]
MANIFEST = (ROOT / "package.xml").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_rosdep_installs_what_make_setup_needs_and_nothing_that_pip_replaces():
    assert set(re.findall(r">python3-([\w-]+)<", MANIFEST)) == {"dev", "numpy", "venv"}


def test_it_names_every_ros_package_that_is_imported_or_whose_messages_are_sent():
    paths = [path for folder in ("sensor_sim", "launch") for path in (ROOT / folder).rglob("*.py")]
    source = "".join(path.read_text() for path in paths if path.parent.name != "fit")  # It reads a bag's own types.
    used = re.findall(r'"(\w+)/msg/', source) + re.findall(r"from (\w+)\.(?:msg|srv|actions|packages) import", source)
    unknown_to_rosdep = {"livox_ros_driver2"}  # Naming it would make `rosdep install` fail.
    assert set(used) - set(re.findall(r">(\w+)</(?:name|depend|exec_depend)>", MANIFEST)) == unknown_to_rosdep


def test_the_lock_holds_every_dependency_at_an_allowed_version():
    locked = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text().lower(), re.MULTILINE))
    unlocked = ("cuda", "kilted")  # Kilted's wheels have the names of Jazzy's.
    extras = (
        line for name, lines in PROJECT["optional-dependencies"].items() if name not in unlocked for line in lines
    )
    for requirement in map(Requirement, [*PROJECT["dependencies"], *extras]):
        # A new environment comes with its own setuptools, and a CUDA build of torch pins its own NVRTC.
        if requirement.name not in ("setuptools", "nvidia-cuda-nvrtc"):
            assert locked[requirement.name.lower()] in requirement.specifier


def test_the_versions_agree():
    assert PROJECT["version"] == __version__ and f"<version>{__version__}</version>" in MANIFEST


def test_pip_takes_the_manuals_git_url():
    parser = pytest.importorskip("pip._vendor.packaging.requirements")  # That of pip 23 is stricter than today's.
    (line,) = re.findall(r'pip install "(.* @ .*)"', (ROOT / "docs/install.md").read_text(encoding="utf-8"))
    assert parser.Requirement(line).extras == {"ros"}
