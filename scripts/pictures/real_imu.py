"""Draws the Allan deviation of a real Xsens IMU beside that of the twin which `sensor_sim fit` makes of it.

The argument is the folder with `xsens_acc.mat` and `xsens_gyro.mat`, which is `bin/test_data` in imu_tk.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rosbags.rosbag2 import Writer

from sensor_sim import Simulation, messages
from sensor_sim.analysis.fit import fit_bag
from sensor_sim.analysis.fit.survey import survey_bag
from sensor_sim.recording.recorder import record
from sensor_sim.stream import Stream

ROOT = Path(__file__).resolve().parents[2]
ZERO, COUNTS_PER_RADIAN, GRAVITY = 32768, 6258, 9.81744  # as imu_tk's example gives them
TWIN_SECONDS = 120


def write_bag(folder, bag):
    """The files have raw counts. The accelerometer's scale is that at which gravity has its size in all attitudes."""
    forces, turns = (np.loadtxt(folder / f"xsens_{name}.mat") for name in ("acc", "gyro"))
    times_ns, forces, turns = np.rint(forces[:, 0] * 1e9).astype(int), forces[:, 1:] - ZERO, turns[:, 1:] - ZERO
    still = forces[np.abs(turns - turns[:1000].mean(axis=0)).max(axis=1) < 100]
    *centre, rest = np.linalg.lstsq(np.c_[2 * still, np.ones(len(still))], np.square(still).sum(axis=1))[0]
    scale = GRAVITY / np.sqrt(rest + np.square(centre).sum())
    with Writer(bag, version=9) as writer:
        connection = writer.add_connection("/imu/data", "sensor_msgs/msg/Imu", typestore=messages.typestore())
        for time_ns, force, turn in zip(times_ns.tolist(), scale * forces, turns / COUNTS_PER_RADIAN, strict=True):
            vectors = {"linear_acceleration": messages.vector(force), "angular_velocity": messages.vector(turn)}
            message = messages.build(connection.msgtype, header=messages.header(time_ns, "imu"), **vectors)
            writer.write(connection, time_ns, messages.serialize(message))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        real, twin, rig = (Path(scratch, name) for name in ("real", "twin", "rig.yaml"))
        write_bag(Path(sys.argv[1]), real)
        fit_bag(real, rig)
        print(rig.read_text(encoding="utf-8"))
        with Simulation.from_file(rig) as simulation:
            record(Stream(simulation, TWIN_SECONDS), twin)
        sides = {"Xsens": survey_bag(real).sensors[0].found, "fitted twin": survey_bag(twin).sensors[0].found}
    figure = Figure((9, 3.2), dpi=94, layout="constrained")
    for axes, title in zip(figure.subplots(1, 2), ("Gyroscope", "Accelerometer"), strict=True):
        for (label, found), style in zip(sides.items(), ("o-", "s--"), strict=True):
            curve = found.curves[title]
            axes.loglog(curve.x, curve.y, style, label=label, markersize=4)
            print(title, label, ", ".join(f"{x:.2f} s: {y:.3g}" for x, y in zip(curve.x, curve.y, strict=True)))
            axes.set(title=title, xlabel=curve.x_label, ylabel=curve.y_label)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(ROOT / "docs/images/real_imu.png")


if __name__ == "__main__":
    main()
