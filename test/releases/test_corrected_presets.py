"""The release's own snapshot of each preset whose figures have since been corrected."""

from pathlib import Path

import numpy as np
import pytest

from sensor_sim import ConfigError, Simulation, Snapshot

FOLDER = Path(__file__).with_name("f81796e_presets")


def test_a_preset_goes_on_with_its_former_figures_unless_its_shape_has_changed(caplog):
    with Simulation.from_file(FOLDER / "rig.yaml") as sim:
        sim.restore(Snapshot.load(FOLDER / "snapshot.npz"))
        later, samples = sim.snapshot(), {sample.sensor: sample for sample in sim.step(20)}
        assert samples.keys() == sim.sensors.keys()
        assert samples["vlp16"].stamp_ns == samples["vlp16"].capture_ns
        x, y, z = samples["os1_64"].data.numpy().points[0, -1, 0]
        assert np.degrees(np.arctan2(z, np.hypot(x, y))) == pytest.approx(22.5, abs=1e-3)
        assert sim.sensors["d435"].options.depth.noise_window == 1
        assert sim.sensors["digit"].options.marker_rows == 9
    assert "digit will start afresh" in caplog.text

    with Simulation.from_file(FOLDER / "rig.yaml") as sim:
        todays = sim.snapshot()
        sim.restore(later)  # This is how the manual has one convert a snapshot.
        again = {sample.sensor: sample for sample in sim.step(20)}
        np.testing.assert_array_equal(again["os1_64"].data.ranges, samples["os1_64"].data.ranges)
    nearer = Simulation.from_file(FOLDER / "rig.yaml", overrides={"sensors.vlp16.max_range": 50})
    with nearer, pytest.raises(ConfigError, match=r"vlp16\.max_range differs"):
        nearer.restore(todays)
