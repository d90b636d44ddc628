import re
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from robot_kit import ROVER, inertial, joint, link, pendulum, shape, write_urdf

from sensor_sim import ConfigError, Simulation
from sensor_sim.cli import commands as cli
from sensor_sim.stream import Stream


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cart(path, left="left", scanner="laser"):
    """Two wheels and a skid, as described for ros2_control: no plug-in says that it is a differential drive."""
    ball = inertial(0.5) + shape('<sphere radius="0.05"/>', "collision")
    parts = [link("base", inertial(3, "-0.05 0 0")), link(scanner), joint("mast", "base", scanner)]
    for name, y in ((left, 0.15), ("right", -0.15)):
        placed = f'<origin xyz="0 {y} 0" rpy="-1.5708 0 0"/><axis xyz="0 0 1"/>'
        parts += [link(f"{name}_wheel", ball), joint(name, "base", f"{name}_wheel", "continuous", placed)]
    parts += [link("skid", ball), joint("tail", "base", "skid", inside='<origin xyz="-0.2 0 0"/>')]
    return write_urdf(path, *parts, '<gazebo reference="skid"><mu1>0</mu1></gazebo>')


def test_a_cart_with_no_plugin_drives_and_scans_from_its_starter_file(tmp_path):
    cli.init(cart(tmp_path / "my robots" / "cart.urdf"))
    with Simulation.from_file("cart.yaml") as sim:
        assert {name: each.options.link for name, each in sim.sensors.items()} == {
            "odom": "base",
            "imu": "base",
            "lidar": "laser",
        }
        assert {"/scan", "/odom"} <= {topic.name for topic in Stream(sim).topics}
        sim.drive(0.4, 1.0)
        sim.step(240)
        assert sim.link_state("base")[0, 7:9].norm() == pytest.approx(0.4, abs=0.03)
        assert sim.link_state("base")[0, 12] == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("make", [lambda folder: ROVER, pendulum, lambda folder: cart(folder / "cart.urdf")])
def test_the_commented_lines_work_too(tmp_path, make):
    (tmp_path / "elsewhere").mkdir()
    cli.init(make(tmp_path), output=(file := Path("elsewhere/robot.yaml")))
    file.write_text(re.sub(r"(?m)^( +)# (?= *[a-z]\w*:)", r"\1", file.read_text(encoding="utf-8")), encoding="utf-8")
    with Simulation.from_file(file) as sim:
        assert {each.options.type for each in sim.sensors.values()} >= {"imu", "lidar", "camera"}
        (robot,) = sim.config.robots.values()
        assert robot.xyz == (0, 0, 0.2)
        assert [servo.stiffness for servo in robot.joints.values()] == [100]


@pytest.mark.parametrize("name", ["on", "1e3", "a: [b], #c", "é'\"{{x}}", "two\nseed: 5"])
def test_names_stay_names(tmp_path, name):
    written = escape(name, {'"': "&quot;", "\n": "&#10;"})
    cli.init(cart(tmp_path / "é #1.urdf", written, f"{written} laser"), output=Path("cart.yaml"))
    with Simulation.from_file("cart.yaml") as sim:
        (robot,) = sim.config.robots.values()
        assert (robot.drive.left, sim.sensors["lidar"].options.link, sim.config.seed) == ((name,), f"{name} laser", 0)


def test_xacro_arguments_are_kept_and_a_file_is_never_overwritten(tmp_path):
    cli.init(ROVER, ["scan_rate:=25"])
    with pytest.raises(ConfigError, match=r"rover\.yaml exists already"):
        cli.init(ROVER)
    for arguments, message in (["scan_rat:=5"], "Did you mean 'scan_rate'"), (["scan_rate=5"], "NAME:=VALUE"):
        with pytest.raises(ConfigError, match=message):
            cli.init(ROVER, arguments, Path("other.yaml"))
    assert [path.name for path in tmp_path.iterdir()] == ["rover.yaml"]
    with Simulation.from_file("rover.yaml") as sim:
        assert sim.sensors["laser"].rate == 25
