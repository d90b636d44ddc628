"""The generated reference pages are those of the code, and say something of everything in them."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import sensor_sim

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts" / "write_reference.py")


@pytest.fixture(scope="module")
def pages():
    return SCRIPT["pages"]()


def members_shown(pages, name):
    section = next(iter(pages.values())).partition(f"### `{name}`\n")[2].partition("\n##")[0]
    return set(re.findall(rf"^\| `(?:{name}\.)?([a-z]\w*)", section, re.MULTILINE))


def test_the_pages_are_up_to_date(pages):
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run scripts/write_reference.py"


def test_everything_public_has_a_description(pages):
    undescribed = [line for text in pages.values() for line in text.splitlines() if SCRIPT["UNDESCRIBED"] in line]
    assert undescribed == [], "give these a docstring, or list them in the script's _NOT_PUBLIC"


def test_the_members_are_those_of_the_living_objects_without_the_pipelines_own(pages):
    parameters = {
        "world": {"file": "package://sensor_sim/config/models/ground.xml"},
        "sensors": {"imu": {"type": "imu"}},
    }
    with sensor_sim.Simulation.from_parameters(parameters) as sim:
        sensor = sim.sensors["imu"]
        for value in (sim, sensor, sim.step()[0], sensor.read(), sim.snapshot()):
            name = type(value).__name__
            living = {member for member, _ in inspect.getmembers_static(value) if not member.startswith("_")}
            assert members_shown(pages, name) == living - set(SCRIPT["_NOT_PUBLIC"].get(name, "").split())
    assert not members_shown(pages, "Sensor") & {"group", "delivery", "encoder"}
    assert not members_shown(pages, "Sample") & {"capture", "column"}
    assert members_shown(pages, "Snapshot") == {"time_ns", "save", "load"}
