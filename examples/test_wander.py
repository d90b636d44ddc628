"""`pytest examples/test_wander.py` checks that wander.py stops the rover when its LiDAR falls silent."""

import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_it_stops_within_half_a_second_of_a_lidar_outage(start_sim):
    sim = start_sim(HERE / "wander.yaml")
    sim.start_process([sys.executable, HERE / "wander.py"], answers={"/cmd_vel": ["/scan", 0.05]})
    sim.wait_until(lambda: sim.truth("base_link").speed > 0.35, within=2.0)

    sim.add_fault("unplugged", {"sensor": "laser", "type": "outage"})
    sim.wait_until(lambda: sim.truth("base_link").speed < 0.01, within=0.5)
    sim.run(0.5)
    assert sim.truth("base_link").speed < 0.01
