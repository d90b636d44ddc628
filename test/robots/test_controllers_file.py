"""Reading ros2_control's parameter files."""

import pytest
from robot_kit import pendulum

from sensor_sim import ConfigError, Simulation
from sensor_sim.loading.controllers_file import read_controllers
from sensor_sim.model.entities import Controller

TYPE = "joint_trajectory_controller/JointTrajectoryController"
ARM = Controller("arm", TYPE, {"joints": ["swing"], "constraints.swing.goal": 0.001})
MANAGER = f"{{ros__parameters: {{update_rate: 100, arm: {{type: {TYPE}}}}}}}"
OWN = "{ros__parameters: {joints: [swing], constraints: {swing: {goal: 1e-3}}}}"
PLAIN = f"controller_manager: {MANAGER}\narm: {OWN}"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"/**/controller_manager: {MANAGER}\n/**/arm: {OWN}",
        f"/*/controller_manager: {MANAGER}\n/*/arm: {OWN}",
        f"/**:\n  controller_manager: {MANAGER}\n/**:\n  arm: {OWN}",
        f"/cell/left:\n  controller_manager: {MANAGER}\n  arm: {OWN}",
        f"/**/controller_manager: {MANAGER}\n/left/arm: {OWN}",
        f"arm: {{ros__parameters: {{type: {TYPE}, joints: [old], joints: [swing], constraints.swing.goal: 0.001}}}}",
        f"\ufeff{PLAIN}\nuntyped: {OWN}\nfilter: {{ros__parameters: {{type: median}}}}".replace("\n", "\r\n"),
    ],
)
def test_every_way_to_write_a_controller_gives_the_same(tmp_path, text):
    assert read_controllers([write(tmp_path / "controllers.yaml", text)]) == (ARM,)


def test_wildcards_reach_every_controller_and_a_later_file_overrides(tmp_path):
    first = write(tmp_path / "first.yaml", f"/**: {{ros__parameters: {{use_sim_time: true}}}}\n{PLAIN}")
    second = write(tmp_path / "second.yaml", "arm: {ros__parameters: {joints: [other]}}")
    (arm,) = read_controllers([first, second])
    assert arm.parameters == {"use_sim_time": True, "joints": ["other"], "constraints.swing.goal": 0.001}


def test_a_file_for_two_robots_gives_each_its_own(tmp_path):
    text = f"/**/controller_manager: {MANAGER}\n/a/arm: {OWN}\n/b/arm: {OWN.replace('swing', 'lift')}"
    path = write(tmp_path / "controllers.yaml", text)
    assert read_controllers([path], ["/a"]) == (ARM,)
    assert read_controllers([path], ["", "/b"])[0].parameters["joints"] == ["lift"]
    with pytest.raises(ConfigError, match="namespaces /a and /b, but the robot is in neither"):
        read_controllers([path], ["/c"])


def controllers_of(folder, address, plugin="gz_ros2_control-system", **keys):
    urdf = pendulum(folder)
    tags = f'<gazebo><plugin filename="{plugin}" name="control"><parameters>{address}</parameters></plugin></gazebo>'
    urdf.write_text(urdf.read_text().replace("</robot>", f"{tags}</robot>"))
    with Simulation.from_parameters({"robots": {"bot": {"file": str(urdf), **keys}}}) as sim:
        return sim.world.entities["bot"].controllers


@pytest.mark.parametrize(
    ("plugin", "address"),
    [
        ("gz_ros2_control-system", "$(find bringup)/controllers.yaml"),
        ("libign_ros2_control-system.so", "package://bringup/controllers.yaml"),
        ("libgazebo_ros2_control.so", "\n  bringup/controllers.yaml\n"),
    ],
)
def test_the_default_is_the_file_that_the_plugin_names(tmp_path, caplog, plugin, address):
    write(tmp_path / "bringup/controllers.yaml", PLAIN)
    assert controllers_of(tmp_path, address, plugin) == (ARM,)
    assert not caplog.messages


def test_a_default_that_cannot_be_read_is_one_warning_and_a_given_file_an_error(tmp_path, caplog):
    assert controllers_of(tmp_path, "gone.yaml", controllers=False) == ()
    assert controllers_of(tmp_path, "gone.yaml", controllers=str(write(tmp_path / "own.yaml", PLAIN))) == (ARM,)
    assert not caplog.messages
    assert controllers_of(tmp_path, "gone.yaml") == ()
    (warning,) = caplog.messages
    assert "gone.yaml" in warning
    for text, error in (
        ("arm: [", "bad.yaml: line 1: not valid YAML"),
        ("arm: {joints: []}", "no controller a `type`"),
    ):
        with pytest.raises(ConfigError, match=error):
            controllers_of(tmp_path, "gone.yaml", controllers=str(write(tmp_path / "bad.yaml", text)))
    with pytest.raises(ConfigError, match=r"robots.bot.controllers.*there is no file"):
        controllers_of(tmp_path, "gone.yaml", controllers=str(tmp_path / "gone.yaml"))
