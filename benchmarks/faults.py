"""The CPU time of a small step with no faults, with a timeline of which none is active, and within each type of fault.

An IMU with noise is sampled at every step, so that nothing hides the pipeline's own cost.
"""

import contextlib
import statistics
import time

from sensor_sim import Simulation

SENSORS = {"imu": {"type": "imu", "link": "base_link", "gyroscope": {"noise": 0.01}}}
TYPES = {"outage": {}, "freeze": {}, "duplicate": {}, "spike": {"size": 1}, "set": {"values": {"gyroscope.bias": 1}}}
ROUNDS, STEPS, STEPS_IN_A_FAULT = 200, 100, 5


def cost(sim: Simulation, steps: int) -> float:
    start = time.thread_time()
    for _ in range(steps):
        sim.step()
    return (time.thread_time() - start) / steps


def main() -> None:
    faults = {kind: {"sensor": "imu", "type": kind, **keys} for kind, keys in TYPES.items()}
    later = {
        f"{kind}_{n}": keys | {"start": 1e4 + n, "end": 1e4 + n + 1} for kind, keys in faults.items() for n in range(20)
    }
    timelines = {"no faults": {}, "no faults, again": {}, f"{len(later)} faults to come": later}
    timelines |= {f"within {kind}": {kind: keys} for kind, keys in faults.items()}
    world = {"file": "package://sensor_sim/config/models/demo.xml"}
    with contextlib.ExitStack() as stack:
        sims = {
            name: stack.enter_context(Simulation.from_parameters({"world": world, "sensors": SENSORS, "faults": each}))
            for name, each in timelines.items()
        }
        # The runs take turns, so that whatever else the machine does slows them alike.
        rounds = [
            {name: cost(sim, STEPS_IN_A_FAULT if "within" in name else STEPS) for name, sim in sims.items()}
            for _ in range(ROUNDS)
        ]
    for name in sims:
        ratio = statistics.median(each[name] / each["no faults"] for each in rounds)
        print(f"{name}: {statistics.median(each[name] for each in rounds) * 1e6:.1f} µs a step, {ratio:.3f} times")


if __name__ == "__main__":
    main()
