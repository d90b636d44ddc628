"""Simulates an hour with every sensor type, and fails unless counts and stamps are exact and memory stays flat.

A gripper lifts and lowers a jar while a rover circles it. Every message is encoded, as for a bag.
"""

import argparse
import collections
import math
import sys
import time
from fractions import Fraction
from pathlib import Path
from typing import Any

from sensor_sim import Simulation
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.plugin import registry

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
import memory

_MOST_GROWTH_MB = 10.0
_CONTROL_STEPS = 20
_PAD = {"link": "left_finger", "rows": 8, "columns": 8, "spacing": 0.004, "noise": 1e-5}
_GRIPPER_SENSORS: dict[str, dict[str, Any]] = {
    "wrist": {"type": "force_torque", "link": "palm", "rate": 17, "force": {"random_walk": 1e-3}},
    "touch": {"type": "contact", "link": "jar", "rate": 13},
    "grip": {"type": "contact_force", "link": "jar", "rate": 29.97, "noise": 0.01},
    "joints": {"type": "joint_torque", "link": "palm", "rate": 13},
    "taxels": _PAD | {"type": "tactile_array", "rate": 9, "history": 8},
    "depths": _PAD | {"type": "contact_depth_probe", "rate": 7},
    "probes": _PAD | {"type": "contact_probe", "rate": 7},
    "kinematic": _PAD | {"type": "kinematic_taxel", "rate": 11},
    "proximity": _PAD | {"type": "proximity_taxel", "rate": 11},
    "distances": _PAD | {"type": "surface_distance", "rate": 3},
    "elastomer": _PAD | {"type": "elastomer_taxel", "rate": 9},
    "gel": {"type": "optical_tactile", "link": "right_finger", "width": 64, "height": 48, "rate": 7},
    "warmth": {"type": "temperature_grid", "link": "left_finger", "rate": 3},
}
_ROVER_SENSORS: dict[str, dict[str, Any]] = {
    "imu": {"rate": 70, "gyroscope": {"random_walk": 1e-5}, "drop_probability": 0.01},
    "laser": {"rolling": True},
    "camera": {"width": 80, "height": 60, "rate": 7},
    "odom": {"slip_noise": 0.005, "rate": 19},
    "bumper": {"rate": 6},
    "gnss": {"type": "gnss", "link": "base_link", "rate": 0.7},
    "pose": {"type": "odometry", "link": "base_link", "rate": 9},
}


def parameters() -> dict[str, Any]:
    models, late = SHARE_DIRECTORY / "config" / "models", {"delay": 0.05, "jitter": 0.002}
    return {
        "start_time": 1.7e9,  # where a float no longer holds nanoseconds
        "world": {"file": str(models / "gripper.xml"), "timestep": 0.01},
        "robots": {
            "rover": {
                "file": str(models / "rover.urdf.xacro"),
                "xyz": [0, -2, 0.06],
                "namespace": "",
                "frame_prefix": "",
            }
        },
        "sensors": {name: keys | late for name, keys in (_GRIPPER_SENSORS | _ROVER_SENSORS).items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600, help="simulated time to run for")
    seconds, started = parser.parse_args().seconds, time.perf_counter()
    faults: set[str] = set()
    received, memory_mb = collections.Counter[str](), []
    with Simulation.from_parameters(parameters()) as sim:
        start_ns = sim.time_ns
        periods_ns = {name: 10**9 / Fraction(repr(sensor.rate)) for name, sensor in sim.sensors.items()}
        faults |= set(registry.registered()) - {sensor.model.type_name for sensor in sim.sensors.values()}
        while (elapsed := (sim.time_ns - start_ns) / 1e9) < seconds:
            lift = 0.03 * (1 - math.cos(max(elapsed - 2, 0)))
            sim.command(position={"lift": lift, "left_finger": 0.018, "right_finger": 0.018})
            sim.drive(0.4, 0.2)
            for sample in sim.step(_CONTROL_STEPS):
                sensor = sim.sensors[sample.sensor]
                received[sensor.name] += bool(list(sensor.encode(sample)))
                lateness_ns = sample.available_ns - sample.stamp_ns - sensor.span_ns - round(sensor.options.delay * 1e9)
                is_exact = sample.stamp_ns == start_ns + round(sample.index * periods_ns[sensor.name])
                if not (is_exact and 0 <= lateness_ns <= round(sensor.options.jitter * 1e9)):
                    faults.add(sensor.name)
            memory_mb.append(memory.allocated_mb())

        print(f"{'sensor':12}{'expected':>10}{'scheduled':>10}{'received':>10}{'pending':>10}{'dropped':>10}")
        for name, sensor in sim.sensors.items():
            expected = math.floor(seconds * 10**9 / periods_ns[name]) + 1
            counts = sensor.counts()
            scheduled, pending, dropped = (
                int(count[0]) for count in (counts.scheduled, counts.pending, counts.dropped)
            )
            print(f"{name:12}{expected:10}{scheduled:10}{received[name]:10}{pending:10}{dropped:10}")
            if not expected == scheduled == received[name] + pending + dropped:
                faults.add(name)

    early, late = memory.early_and_late(memory_mb, parts=10)
    print(f"Memory {early:.0f} MB early and {late:.0f} MB late; {time.perf_counter() - started:.0f} s of wall time")
    if late - early > _MOST_GROWTH_MB:
        faults.add("memory")
    sys.exit(f"Failed or missing: {', '.join(sorted(faults))}" if faults else 0)


if __name__ == "__main__":
    main()
