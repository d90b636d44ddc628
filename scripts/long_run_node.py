"""Runs the demo for ten minutes with every topic subscribed, and fails on a lost message or growing memory."""

import argparse
import sys
from fractions import Fraction
from pathlib import Path

from sensor_sim import Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.stream import Stream

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
import listener
import memory

_MOST_GROWTH_MB = 20.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="simulated time to run for")
    seconds, file = parser.parse_args().seconds, SHARE_DIRECTORY / "config" / "demo.yaml"
    with Simulation.from_file(file) as simulation:
        topics, start_ns = [topic for topic in Stream(simulation).topics if topic.rate], simulation.time_ns
        most_jitter = max(sensor.options.jitter for sensor in simulation.sensors.values())
    run = listener.listen([file], seconds)

    faults = []
    for topic in topics:
        stamps, period_ns = list(run.topics[topic.name].stamps_ns), 10**9 / Fraction(topic.rate)
        is_exact = stamps == [start_ns + round(index * period_ns) for index in range(len(stamps))]
        least, most = (int((seconds - topic.delay - late) * topic.rate + 1e-6) + 1 for late in (most_jitter, 0))
        print(f"{topic.name:30} {len(stamps):8} messages of {least} to {most}; stamps exact, with no gap: {is_exact}")
        if not (is_exact and least <= len(stamps) <= most):
            faults.append(topic.name)
    early, late = memory.early_and_late(run.allocated_mb, parts=5)
    print(f"Real-time factor {run.real_time_factor:.3f}; memory {early:.0f} MB early and {late:.0f} MB late")
    if late - early > _MOST_GROWTH_MB:
        faults.append("memory")
    sys.exit(f"Failed: {', '.join(faults)}" if faults else 0)


if __name__ == "__main__":
    main()
