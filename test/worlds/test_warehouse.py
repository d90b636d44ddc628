"""The shipped warehouse, and its demo."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.ndimage import distance_transform_edt
from typer.testing import CliRunner

from sensor_sim import ConfigError, Simulation
from sensor_sim.cli.commands import app
from sensor_sim.config import load_config

ROOT = Path(__file__).parents[2]
MODELS, DEMO = ROOT / "config" / "models", ROOT / "config" / "warehouse.yaml"


def command(*arguments):
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def clearance(tmp_path_factory):
    """The distance from places to the nearest cell that is occupied at a foot's, a hip's or a shoulder's height."""
    folder, maps = tmp_path_factory.mktemp("maps"), []
    for height in (0.12, 0.6, 1.15):
        command("map", DEMO, "--height", height, "--output", folder / f"{len(maps)}.yaml")
        maps.append(np.asarray(Image.open(folder / f"{len(maps)}.pgm"))[::-1])
    described = yaml.safe_load((folder / "0.yaml").read_text())
    distances = distance_transform_edt(np.min(maps, axis=0) > 250) * described["resolution"]

    def at(places):
        columns, rows = ((np.asarray(places) - described["origin"][:2]) / described["resolution"]).astype(int).T
        return distances[rows, columns]

    return at


def test_the_files_are_those_that_the_script_writes():
    script, advice = runpy.run_path(ROOT / "scripts" / "write_warehouse.py"), "run scripts/write_warehouse.py"
    assert (MODELS / "warehouse.sdf").read_text().splitlines() == script["world"]().splitlines(), advice
    for file, texture in script["textures"]().items():
        assert np.array_equal(Image.open(MODELS / file), texture), advice


def test_a_lidar_finds_the_walls_and_the_glass_and_nothing_is_warned_of(caplog):
    lidar = {"type": "lidar", "xyz": [-4, 0, 2.2], "rings": 1, "columns": 4, "elevation_deg": [0, 0], "max_range": 30}
    with Simulation.from_parameters({"world": {"file": "warehouse"}, "sensors": {"lidar": lidar}}) as sim:
        ranges = sim.sensors["lidar"].capture(truth=True).data.ranges.numpy().ravel()
    assert sorted(ranges) == pytest.approx([3.79, 4, 7, 13.93], abs=0.001)  # The glass, two walls and a door.
    assert not caplog.text


def test_the_demo_robot_keeps_clear_of_shelves_and_people(clearance):
    with Simulation(load_config(DEMO).model_copy(update={"sensors": {}})) as sim:
        places = []
        for _ in range(100):
            sim.step(50)
            places.append([sim.link_state(link)[0, :2].tolist() for link in ("base_link", "picker", "packer")])
    robot, *people = np.swapaxes(places, 0, 1)
    assert robot[[0, -1]] == pytest.approx(np.array([[-3, -3], [3.44, 0]]), abs=0.15)  # By the wheels' script.
    assert clearance(robot).min() > 1  # The robot reaches 0.45 m from its axle's middle.
    assert np.linalg.norm(people - robot, axis=-1).min() > 0.75


def test_the_people_walk_closed_loops_through_free_cells(clearance):
    with Simulation.from_parameters({"world": {"file": "warehouse", "timestep": 0.1}}) as sim:
        places = []
        for _ in range(300):
            sim.step(1)
            places.append([sim.link_state(name)[0, :2].tolist() for name in ("picker", "packer")])
    for walk, shelf in zip(np.swapaxes(places, 0, 1), (4.5 + 2j, 4.5 - 2j), strict=True):
        assert clearance(walk).min() > 0.4
        assert np.linalg.norm(np.diff(walk, axis=0), axis=1).max() < 0.13  # There is no jump between two laps.
        assert np.ptp(np.unwrap(np.angle(walk @ [1, 1j] - shelf))) > 2 * np.pi
    assert clearance([[0, 0]]) > 2
    assert clearance([[1.5, 1.54], [-4, 3.8]]).max() == 0  # A shelf's post and the glass are on the map.


def test_init_names_the_warehouse_and_a_users_file_needs_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS / "yard.sdf", "warehouse")
    command("init", MODELS / "rover.urdf.xacro", "--world", "warehouse")
    config = load_config(tmp_path / "rover.yaml")
    assert config.world.file.samefile(MODELS / "warehouse.sdf")
    assert config.robots["rover"].xyz[:2] == pytest.approx((0, 0), abs=0.05)
    command("init", MODELS / "rover.urdf.xacro", "--world", "./warehouse", "--output", "own.yaml")
    assert load_config(tmp_path / "own.yaml").world.file.samefile("warehouse")


def test_the_demo_command_knows_the_warehouse():
    with pytest.raises(ConfigError, match="Did you mean 'warehouse'"):
        command("demo", "warehose")
    assert load_config(DEMO).world.file == MODELS / "warehouse.sdf"
