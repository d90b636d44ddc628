"""Faults as the rest of the product meets them: in a shared parameter file, and in a report."""

import pytest
from fault_kit import fault

from sensor_sim import ConfigError
from sensor_sim.analysis.report.timing import TopicTimes
from sensor_sim.config.files import load_config


def shared_file(tmp_path, line):
    (tmp_path / "all.yaml").write_text(f"/**:\n  ros__parameters:\n    sensors.imu.type: imu\n    {line}\n")
    return [tmp_path / "all.yaml"]


@pytest.mark.parametrize("line", ["defaults: {planner: {type: grid}}", "defaults: 3", "fault: true", "object: cup"])
def test_another_nodes_key_is_not_taken_for_a_misspelling(tmp_path, caplog, line):
    assert list(load_config(shared_file(tmp_path, line)).sensors) == ["imu"]
    assert f"meant for another node: {line.partition(':')[0]!r}" in caplog.text


@pytest.mark.parametrize(
    "line, meant", [("fault: {gap: {sensor: imu, type: outage}}", "faults"), ("object.ball.shape: sphere", "objects")]
)
def test_a_misspelt_section_is_refused(tmp_path, line, meant):
    with pytest.raises(ConfigError, match=f"Did you mean '{meant}'"):
        load_config(shared_file(tmp_path, line))


def test_the_reports_rate_is_right_when_a_clock_jumps_and_comes_back(spin):
    sim = spin(jump=fault("set", values={"clock_offset": -5}))
    times = TopicTimes("/imu/data", "sensor_msgs/msg/Imu", True)
    for sample in sim.step(100):
        ((_, data),) = sim.sensors["imu"].encode(sample, ["data"])
        times.add(sample.available_ns, data)
    assert times.rate == pytest.approx(100)
