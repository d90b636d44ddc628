"""Every example in the manual runs. What needs a full ROS install, a GPU or the reader's files is a `console` block."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sensor_sim import Simulation
from sensor_sim.base.yaml_text import parse_yaml

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def load_yaml(text):
    """A first line such as `# rig.yaml` names the file, for the commands that follow."""
    named = re.match(r"# ([\w.]+\.yaml)\n", text)
    path = Path(named[1] if named else "example.yaml")
    if "ros__parameters" in text:
        path.write_text(text, encoding="utf-8")
        return Simulation.from_file(path)
    return Simulation.from_parameters({"world": {"file": "config/models/demo.xml"}} | parse_yaml(text))


def run_commands(text):
    for line in text.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["make"]:  # these call this very test, or are tested by what they call
            subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
        elif words:
            assert Path(words[0]).name == "sensor_sim", f"cannot run {line!r}"
            if words[1] == "run":
                pytest.importorskip("rclpy", reason="the rest of the page needs the node, and so ROS")
            subprocess.run([sys.executable, "-m", "sensor_sim", *words[1:]], check=True, timeout=300)


@each_page
def test_every_example_runs(page, tmp_path, monkeypatch, own_registry):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    namespace = {"__name__": "example"}
    for language, text in blocks(page):
        assert language in ("python", "yaml", "sh", "console", "text", "xml"), text
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "yaml":
            load_yaml(text).close()
        elif language == "sh":
            run_commands(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_and_picture_exists(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose) + re.findall(r'src="([^"]+)"', prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text(encoding="utf-8")] == []


def test_the_configuration_reference_is_that_of_the_options():
    script = runpy.run_path(ROOT / "scripts" / "write_configuration_reference.py")
    page = script["page"]()
    assert page == script["PAGE"].read_text(encoding="utf-8"), "run scripts/write_configuration_reference.py"
    assert re.findall(r"^\| (\S+) .*\|  \|$", page, re.MULTILINE) == [], "these keys have no description"
