"""Makes the pictures of docs/tutorial.md, from runs of the rover with the tutorial's own files."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]


def write_files():
    """The tutorial's rover.yaml and faults.yaml, in the current folder."""
    Path("config").symlink_to(ROOT / "config")
    subprocess.run([sys.executable, "-m", "sensor_sim", "init", "config/models/rover.urdf.xacro"], check=True)
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    Path("faults.yaml").write_text(re.search(r"# faults\.yaml\n.*?(?=```)", page, re.DOTALL)[0], encoding="utf-8")


def draw_sensors(figure):
    with Simulation.from_file("rover.yaml") as sim:
        sim.step(100)
        camera, scan = (sim.sensors[name].read().data.numpy() for name in ("camera", "laser"))
    color, depth, plan = figure.subplots(1, 3)
    color.imshow(camera.color[0])
    color.set_title("/camera/image")
    figure.colorbar(depth.imshow(camera.depth[0]), label="m", shrink=0.7)
    depth.set_title("/camera/depth_image")
    color.set_axis_off()
    depth.set_axis_off()
    plan.scatter(*scan.points[0, 0, :, :2].T, 4)
    plan.plot(0, 0, ">", color="C1")
    plan.set(title="/scan, from above", aspect="equal", xlabel="x [m]", ylabel="y [m]")


def draw_faults(figure):
    ages, rates = figure.subplots(1, 2)
    with Simulation.from_file(["rover.yaml", "faults.yaml"], overrides={"sensors.roof.rate": 0}) as sim:
        samples = sim.step(4_000_000_000 // sim.step_ns)
        start_ns = samples[0].capture_ns
    for name in ("laser", "camera", "imu"):
        times = np.array([(each.capture_ns, each.available_ns) for each in samples if each.sensor == name])
        ages.plot((times[:, 0] - start_ns) / 1e9, np.diff(times) / 1e6, ".", markersize=4, label=name)
    ages.set(title="How late each message is", xlabel="stamp [s]", ylabel="published − stamp [ms]")
    ages.legend(loc=(0.75, 0.12))
    for name in ("imu", "odom"):
        own = [each for each in samples if each.sensor == name]
        stamps = [(each.capture_ns - start_ns) / 1e9 for each in own]
        rates.plot(stamps, [float(each.data.angular_velocity[0, 2]) for each in own], linewidth=1, label=f"/{name}")
    rates.set(title="The turn rate, as two sensors measure it", xlabel="stamp [s]", ylabel="rad/s")
    rates.legend()


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_files()
        for name, draw in {"tutorial_sensors.jpg": draw_sensors, "tutorial_faults.png": draw_faults}.items():
            figure = Figure((11, 3.1), dpi=94, layout="constrained")
            draw(figure)
            figure.savefig(ROOT / "docs/images" / name)


if __name__ == "__main__":
    main()
