"""Sets the LiDAR presets beside recordings of their devices, for docs/real-devices.md, and prints the figures.

Give it the folder `decoder_ground_truth/vlp16` of TIER IV's nebula, and the folder `tests/pcaps` of Ouster's SDK.
"""

import sqlite3
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sensor_sim import Simulation
from sensor_sim.sensors.lidar.options import LidarOptions
from sensor_sim.sensors.lidar.patterns import make_pattern

ROOT = Path(__file__).resolve().parents[2]
OS1_METADATA = "OS-1-128_767798045_1024x10_20230712_120049.json"
BLOCK = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("echoes", [("range", "<u2"), ("intensity", "u1")], (2, 16))])
PACKET = np.dtype([("stamp", "<u8"), ("blocks", BLOCK, (6, 2)), ("rest", "V8")])
FIRST_PACKET = 32  # bytes of a VelodyneScan in the frame `velodyne`


def recorded_vlp16(folder):
    """The (rings, firings) ranges of the strongest echo, and of the other one where that differs; NaN for none."""
    with sqlite3.connect(next(Path(folder).rglob("*.db3"))) as bag:
        scans = [np.frombuffer(data[FIRST_PACKET:], PACKET) for (data,) in bag.execute("select data from messages")]
    echoes = np.concatenate(scans)["blocks"]["echoes"]["range"]
    last, strongest = (0.002 * echoes[:, :, which].reshape(-1, 16).T for which in (0, 1))
    return np.where(strongest > 0, strongest, np.nan), np.where((last > 0) & (last != strongest), last, np.nan)


def simulated_vlp16():
    lidar = {"preset": "vlp16", "xyz": [0, 0, 1], "returns": "dual", "beam_divergence": 0.003, "echo_separation": 1.2}
    with Simulation.from_parameters({"world": {"file": "warehouse"}, "sensors": {"lidar": lidar}}) as sim:
        scans = [sample.data.numpy() for sample in sim.step(400_000_000 // sim.step_ns)]
    ranges = np.hstack([[scan.ranges[0], scan.second_ranges[0]] for scan in scans]).reshape(2, len(scans), 16, -1)
    return [np.hstack(np.where(np.isfinite(each), each, np.nan)) for each in ranges]


def roughness_mm(ranges):
    """Each range less the mean of its two neighbours in the ring, scaled to be the noise if that is white."""
    errors = 1e3 * np.diff(ranges, 2, axis=1).ravel() / np.sqrt(6)
    return errors[abs(errors) < 40]


def turn_errors_mm(ranges):
    """The same from the change of each range over a turn, which the recorded head makes in 1809 firings or so."""
    changes = (1e3 * (ranges[:, turn:] - ranges[:, :-turn]).ravel() / np.sqrt(2) for turn in range(1805, 1812))
    errors = min(changes, key=lambda each: np.nanmean(abs(each)))
    return errors[abs(errors) < 40]


def beam_angles(**keys):
    x, y, z = make_pattern(LidarOptions(**keys)).directions[:, 0].T
    return np.degrees([np.arctan2(y, x), np.arcsin(z)])


def main(velodyne_folder, ouster_folder):
    figure = Figure((11, 3.3), dpi=94, layout="constrained")
    noise, gaps, beams = figure.subplots(1, 3)
    for name, (first, second) in (("recorded", recorded_vlp16(velodyne_folder)), ("simulated", simulated_vlp16())):
        errors, apart = roughness_mm(first), abs(second - first)[np.isfinite(second - first)]
        noise.hist(
            errors, (np.arange(-24, 25, 2) + 0.5) * 2 / np.sqrt(6) * 2, density=True, histtype="step", label=name
        )
        gaps.hist(apart, np.arange(0, 10, 0.4), density=True, histtype="step", label=name)
        print(f"{name}: noise {turn_errors_mm(first).std():.1f} mm by turns, {errors.std():.1f} mm along a ring")
        share = len(apart) / np.isfinite(first).sum()
        print(f"{name}: {share:.1%} have two echoes, from {apart.min():.2f} m apart")
    real, ours = beam_angles(calibration_file=Path(ouster_folder, OS1_METADATA)), beam_angles(preset="os1_128")
    print("OS1-128, largest errors in azimuth and elevation [°]:", abs(real - ours).max(axis=1).round(2))
    beams.plot(*real, "o", fillstyle="none", markersize=5, label="recorded")
    beams.plot(*ours, ".", markersize=4, label="simulated")
    noise.set(title="VLP-16: noise along a ring", xlabel="range error [mm]", yticks=[])
    gaps.set(title="VLP-16: two echoes of one beam", xlabel="distance between them [m]", yticks=[])
    beams.set(title="OS1-128: one column's beams", xlabel="azimuth [°]", ylabel="elevation [°]")
    gaps.legend()
    figure.savefig(ROOT / "docs/images/real_lidars.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
