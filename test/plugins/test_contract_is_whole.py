"""The built-in types keep to the interface that the manual shows, and the manual shows all of it."""

import ast
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sensor_sim import plugin
from sensor_sim.compute import kernel_cache
from sensor_sim.model import entities, names
from sensor_sim.plugin import kernels, readout, world

ROOT = Path(__file__).parents[2]
SOURCES = sorted((ROOT / "sensor_sim" / "sensors").rglob("*.py"))
LIBRARIES = ("sensors", "messages", "render", "compute")
# Each class of the interface, by the names of the variables and attributes that hold one.
HOLDERS = {
    "state": plugin.State,
    "random": plugin.Random,
    "sample": plugin.Outgoing,
    "branch": plugin.Branch,
    "errors": readout.Readout,
    "world": plugin.ReadOnlyWorld,
    "motion": world.ReadOnlyMotion,
    "names": names.Names,
    "contacts": plugin.Contacts,
    "drive": entities.Drive,
    "robot": entities.Entity,
    "blueprint": plugin.Blueprint,
}


def shown_in_manual():
    """Every word that the page sets as code, outside its examples."""
    page = (ROOT / "docs" / "custom-sensors.md").read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```", "", page, flags=re.DOTALL)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


def members(cls):
    """Its methods, its class attributes, and the attributes that it sets on itself."""
    tree = ast.parse(inspect.getsource(cls))
    own = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute) and holder(node) == "self"}
    return {name for name in {*vars(cls), *vars(cls).get("__annotations__", ()), *own} if not name.startswith("__")}


def holder(attribute):
    """`world` for both `world.names` and `self.world.names`."""
    return getattr(attribute.value, "id", None) or getattr(attribute.value, "attr", None)


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def breaches(source):
    tree, found = ast.parse(source), []
    exports = {f"{module.__name__}.{name}" for module in (plugin, kernels) for name in module.__all__}
    for name in imports(tree):
        top, layer, *_ = [*name.split("."), ""]
        if top == "mujoco" or (top == "sensor_sim" and layer not in LIBRARIES and name not in exports):
            found.append(f"imports {name}")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (cls := HOLDERS.get(holder(node))):
            if cls in (plugin.ReadOnlyWorld, world.ReadOnlyMotion):
                is_wrong = node.attr not in (MEMBERS[cls] & SHOWN) - {"model"}
            else:  # a variable such as `names` or `state` may also hold something else
                is_wrong = node.attr in MEMBERS[cls] - SHOWN
            found += [f"uses {holder(node)}.{node.attr}"] * is_wrong
    return found


SHOWN, MEMBERS = shown_in_manual(), {cls: members(cls) for cls in HOLDERS.values()}


def test_the_built_in_types_use_only_what_the_manual_shows():
    assert len(SOURCES) > 50
    found = {path.name: breaches(path.read_text(encoding="utf-8")) for path in SOURCES}
    assert {name: wrong for name, wrong in found.items() if wrong} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import mujoco",
        "from sensor_sim.geometry.affine import row_at",
        "from sensor_sim.plugin.memory import Memory",
        "from sensor_sim.plugin import registry",
        "from sensor_sim import world",
        "self.world.model.nbody",
        "world.physics",
        "world.motion.bodies_at",
        "state.detach(True)",
        "self.errors.advance(state)",
        "branch.note_input(value)",
    ],
)
def test_a_step_outside_the_interface_is_found(source):
    assert len(breaches(source)) == 1


def test_the_manual_shows_every_export_and_every_member_that_a_type_may_use():
    classes = plugin.SensorModel, plugin.State, plugin.Random, plugin.Outgoing, plugin.Branch, plugin.Context
    classes += plugin.SceneQuery, plugin.SurfaceHits, plugin.View, plugin.ReadOnlyWorld, world.ReadOnlyNames
    public = {name for cls in classes for name in members(cls) if not name.startswith("_")}
    for_the_pipeline = {"type_name", "options_type", "contexts", "detach", "note_input", "note_output"}
    assert {*plugin.__all__, *kernels.__all__, *public} - SHOWN - for_the_pipeline == set()


def test_the_world_has_every_member_that_is_promised(simulate):
    real = simulate("<mujoco/>").world
    promises = {plugin.ReadOnlyWorld: real, world.ReadOnlyNames: real.names, world.ReadOnlyMotion: real.motion}
    for protocol, value in promises.items():
        assert [name for name in members(protocol) if not name.startswith("_") and not hasattr(value, name)] == []


def test_a_plug_in_cannot_take_a_built_in_name_by_importing_only_the_interface():
    program = """
from sensor_sim.plugin import SensorModel, SensorOptions
class Impostor(SensorModel[SensorOptions], name="imu"): ...
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "the name 'imu' is taken by sensor_sim.sensors.imu.Imu" in result.stderr


def test_a_cached_kernel_goes_stale_when_the_engine_behind_the_interface_changes(tmp_path, monkeypatch):
    package = shutil.copytree(
        ROOT / "sensor_sim", tmp_path / "sensor_sim", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(kernel_cache, "_ROOT", tmp_path)
    user = tmp_path / "user.py"
    user.write_text("from sensor_sim.plugin.kernels import row_at\n")
    before = kernel_cache._source_digest(user)
    with (package / "geometry" / "affine.py").open("a") as engine:
        engine.write("# changed\n")
    kernel_cache._source_digest.cache_clear()
    assert kernel_cache._source_digest(user) != before
