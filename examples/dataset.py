"""Record labelled images of a scene that is drawn anew for each: python examples/dataset.py BAG --images 1000"""

import argparse
from pathlib import Path

from sensor_sim import Recording, Simulation

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bag", help="a new folder")
parser.add_argument("--images", type=int, default=1000)
arguments = parser.parse_args()

with Simulation.from_file(Path(__file__).with_suffix(".yaml")) as sim, Recording(sim, arguments.bag):
    for image in range(arguments.images):
        if image:
            sim.reset()
        sim.step(round(1e9 / sim.sensors["cam"].rate / sim.step_ns))
