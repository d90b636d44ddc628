"""Settings do what they say."""

import numpy as np
import pytest
from core_models import mjcf

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.config import load_config
from sensor_sim.sweep.plan import parse_axes

PAD = mjcf('<body name="pad"><geom type="box" size="0.1 0.1 0.01"/></body>')
KALIBR = "\n".join(
    f"{part}_{error}: 0.001" for part in ("accelerometer", "gyroscope") for error in ("noise_density", "random_walk")
)
NAMED_BY_ARGUMENT = """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="version" default=""/><link name="base_$(arg version)"/></robot>"""


def parameter_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"/**:\n  ros__parameters:\n    {text}\n")
    return path


@pytest.mark.parametrize(
    ("keys", "variance"),
    [
        ({"preset": "bmi088"}, -1),
        ({"preset": "euroc_imu"}, -1),
        ({"preset": "kalibr.yaml"}, -1),
        ({"preset": "bmi088", "orientation_noise": 0.1}, 0.01),
    ],
)
def test_a_device_with_no_orientation_publishes_none(simulate, tmp_path, monkeypatch, keys, variance):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kalibr.yaml").write_text(KALIBR)
    sim = simulate(PAD, {"imu": keys})
    ((topic, payload),) = sim.sensors["imu"].encode(sim.step()[0], ["data"])
    assert messages.deserialize(payload, topic.type).orientation_covariance[0] == pytest.approx(variance)


@pytest.mark.parametrize(
    ("keys", "idle", "remedy"),
    [
        ({"type": "imu", "orientation": False, "orientation_noise": 0.1}, "orientation_noise", {"orientation": True}),
        ({"type": "contact_probe", "full_scale": 2.0}, "full_scale", {"publish_heatmap": True}),
        ({"type": "tactile_array", "probe_radius": 0.002}, "probe_radius", {"columns": 2, "probe_radius": [0, 1]}),
        ({"type": "elastomer_taxel", "probe_radius": 0.002}, "probe_radius", {"probe_radius": 0.01}),
    ],
)
def test_a_key_that_does_nothing_gets_a_warning(simulate, caplog, keys, idle, remedy):
    simulate(PAD, {"own": {"link": "pad"} | keys | remedy})
    assert caplog.messages == []
    simulate(PAD, {"own": {"link": "pad"} | keys}).sensors["own"].configure(delay=0.1)
    (warning,) = caplog.messages
    assert warning.startswith(f"sensors.own.{idle} does nothing")


@pytest.mark.parametrize("typed", ["1.10", "on", "No", "1e3", "0x1F", "+5", "null", "True"])
def test_a_xacro_argument_arrives_as_it_was_typed(tmp_path, typed):
    (tmp_path / "robot.xacro").write_text(NAMED_BY_ARGUMENT)
    for text in (
        f"robots: {{r: {{file: robot.xacro, arguments: {{version: {typed}}}}}}}",
        f"robots.r.file: robot.xacro\n    robots.r.arguments.version: {typed}",
    ):
        with Simulation.from_file(parameter_file(tmp_path / "rig.yaml", text)) as sim:
            assert sim.world.names.links == ["world", f"base_{typed}"]
    assert parse_axes(None, [f"robots.r.arguments.version={typed},2"]) == {"robots.r.arguments.version": [typed, "2"]}


@pytest.mark.parametrize(
    ("typed", "links"), [("yes", ["base_on", "lamp"]), ("Off", ["base_on"]), ("FALSE", ["base_on"])]
)
def test_a_condition_still_takes_yamls_words_for_true_and_false(tmp_path, caplog, typed, links):
    lamp = '<link name="lamp"/><joint name="j" type="fixed"><parent link="base_on"/><child link="lamp"/></joint>'
    lit = NAMED_BY_ARGUMENT.replace("</robot>", f'<xacro:if value="$(arg lit)">{lamp}</xacro:if></robot>')
    (tmp_path / "robot.xacro").write_text(lit)
    text = f"robots.r: {{file: robot.xacro, arguments: {{version: on, lit: {typed}}}}}"
    with Simulation.from_file(parameter_file(tmp_path / "rig.yaml", text)) as sim:
        assert sim.world.names.links[1:] == links
    assert f"a condition cannot take lit: {typed}" in caplog.text


@pytest.mark.parametrize(("mast", "height"), [("off", 2), ("No", 2), ("FALSE", 2), ("yes", 3), ("True", 3)])
def test_a_switch_and_a_list_keep_their_meaning_in_an_expression(tmp_path, caplog, mast, height):
    (tmp_path / "robot.xacro").write_text(
        """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
          <xacro:arg name="mast" default="true"/><xacro:property name="mast" value="$(arg mast)"/>
          <link name="height_${$(arg at)[2] * 2 + (1 if mast else 0)}"/></robot>"""
    )
    text = f"robots.r: {{file: robot.xacro, arguments: {{mast: {mast}, at: [0, 0, 1]}}}}"
    with Simulation.from_file(parameter_file(tmp_path / "rig.yaml", text)) as sim:
        assert sim.world.names.links[1] == f"height_{height}" and caplog.messages == []


def test_an_alias_of_a_xacro_argument_stays_a_number(tmp_path):
    (tmp_path / "robot.xacro").write_text(NAMED_BY_ARGUMENT)
    text = "robots.r: {file: robot.xacro, arguments: {version: &flag on}}\n    start_paused: *flag"
    config = load_config(parameter_file(tmp_path / "rig.yaml", text))
    assert config.robots["r"].arguments == {"version": "on"} and config.start_paused is True


def test_in_a_second_file_only_paths_start_from_its_folder(tmp_path):
    first = parameter_file(tmp_path / "first" / "rig.yaml", "sensors.imu: {type: imu, link: pad}")
    text = "world.file: pad.xml\n    sensors.imu: {preset: kalibr.yaml, topics: {data: imu_data}}\n    tf.base: none"
    second = parameter_file(tmp_path / "second" / "more.yaml", text)
    for name, content in {"pad.xml": PAD, "kalibr.yaml": KALIBR, "imu_data": "", "none": ""}.items():
        second.with_name(name).write_text(content)
    config = load_config([first, second])
    assert config.world.file == second.with_name("pad.xml") and config.sensors["imu"].gyroscope.random_walk == (0.001,)
    assert config.sensors["imu"].topics == {"data": "imu_data"} and config.tf.base == "none"
    second.with_name("pad.xml").rename(first.with_name("pad.xml"))
    assert load_config([first, second]).world.file == first.with_name("pad.xml")
    first.with_name("pad.xml").unlink()
    with pytest.raises(ConfigError, match=r"there is no file '.*/second/pad\.xml'"):
        load_config([first, second])


def test_history_is_each_environments_last_deliveries_whatever_is_dropped_or_reset(simulate):
    sim = simulate(PAD, {"imu": {"type": "imu", "history": 5, "drop_probability": 0.4}}, n_envs=4)
    random, delivered = np.random.default_rng(0), [[] for _ in range(4)]
    for step in range(200):
        for sample in sim.step():
            for env in np.flatnonzero(sample.valid):
                delivered[env].insert(0, sample.capture_ns)
        if random.random() < 0.1:
            sim.reset(env := int(random.integers(4)))
            delivered[env].clear()
        if step % 30 == 0:
            sim.restore(sim.snapshot())
        expected = [(times + [-1] * 5)[:5] for times in delivered]
        assert sim.sensors["imu"].read_history().capture_ns.tolist() == expected
        assert sim.sensors["imu"].read([3, 1]).capture_ns.tolist() == [expected[3][0], expected[1][0]]
