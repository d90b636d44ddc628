"""Sets the radar and the event camera beside recordings, for docs/real-devices.md, and prints the figures.

The arguments are two folders: `decoder_ground_truth/ars548` of tier4/nebula, and `test/test_data_evt3_trigger` of
ros-event-camera/event_camera_codecs.
"""

import sys
from pathlib import Path

import numpy as np
import yaml
from matplotlib.figure import Figure
from rosbags.highlevel import AnyReader

from sensor_sim import Simulation, messages
from sensor_sim.messages.events import EVENT_PACKET, packet_events

ROOT = Path(__file__).resolve().parents[2]
GROUND = {"file": str(ROOT / "config/models/ground.xml")}
COLORS = {"recorded": "#1c6fd6", "simulated": "#d9480f"}
ARS548 = {
    "field_of_view_deg": [110, 28],
    "max_range": 300,
    "reference_range": 180,
    "ray_spacing_deg": 0.2,
    "range_resolution": 1.0,
    "azimuth_resolution_deg": 4,
    "elevation_resolution_deg": 28,
    "max_detections": 800,
    "fluctuation": True,
}


def recorded_scan(folder):
    """Ranges, azimuths, elevations, Doppler velocities and cross-sections."""
    detections = yaml.safe_load(next(folder.glob("*_detection.yaml")).read_text())["detections"]
    fields = "range", "azimuth_angle", "elevation_angle", "range_rate", "rcs"
    return np.array([[each[field] for each in detections] for field in fields], float)


def simulated_scan(speed):
    """The recording's street is not known, so this is one with a rail, houses, poles and parked cars."""
    boxes = [([80, 0.1, 0.6], [43, -2.6, 0.3])]
    boxes += [([18, 10, 8], [x, side * 22, 4]) for x in range(30, 300, 45) for side in (-1, 1)]
    boxes += [([0.25, 0.25, 6], [x, 9, 3]) for x in range(12, 300, 25)]
    boxes += [([4.4, 1.8, 1.4], [x, 6, 0.7]) for x in range(20, 160, 35)]
    objects = {
        f"part_{index}": {"shape": "box", "size": size, "xyz": xyz, "static": True}
        for index, (size, xyz) in enumerate(boxes)
    }
    objects["car"] = {"shape": "sphere", "radius": 0.01, "mass": 1, "xyz": [0, 0, 0.64]}
    radar = {"type": "radar", "link": "car", "xyz": [0.02, 0, 0]} | ARS548
    with Simulation.from_parameters({"world": GROUND, "objects": objects, "sensors": {"radar": radar}}) as sim:
        sim.set_velocity("car", [speed, 0, 0])
        scan = sim.sensors["radar"].capture().data.numpy()
    return np.array(
        [each[scan.valid] for each in (scan.ranges, scan.azimuths, scan.elevations, scan.velocities, scan.rcs)]
    )


def own_speed(scan):
    """The speed that the still targets give, and every detection's Doppler velocity less what that speed explains."""
    _, azimuths, elevations, velocities, _ = scan
    along, is_still = -(np.cos(elevations) * [np.cos(azimuths), np.sin(azimuths)]).T, np.isfinite(velocities)
    for limit in (5, 2, 1, 0.5, 0.3):
        motion = np.linalg.lstsq(along[is_still], velocities[is_still])[0]
        is_still = np.abs(velocities - along @ motion) < limit
    return np.linalg.norm(motion), velocities - along @ motion


def pixel_counts(packets):
    """Each pixel's events, the share of them that are for brighter, and the seconds that they took."""
    events, counts = list(map(packet_events, packets)), np.zeros((packets[0].height, packets[0].width), int)
    for each in events:
        np.add.at(counts, (each.y, each.x), 1)
    seconds = sum(each.times.max(initial=0) for each in events)
    return counts, np.mean(np.concatenate([each.polarities for each in events]) > 0), seconds


def recorded_packets(folder):
    with AnyReader([folder], default_typestore=messages.typestore()) as reader:
        return [reader.deserialize(data, EVENT_PACKET) for _, _, data in reader.messages()]


def simulated_packets(shape, noise_rate, seconds):
    eye = {"type": "event_camera", "xyz": [0, 0, 1], "height": shape[0], "width": shape[1], "noise_rate": noise_rate}
    eye |= {"rate": 2 / seconds, "renderings": 1, "noise_rate_sigma": 2.25}
    with Simulation.from_parameters({"world": GROUND, "sensors": {"eye": eye}}) as sim:
        samples = sim.step(round(seconds * 1e9 / sim.step_ns) + 1)
        encoded = [data for each in samples for _, data in sim.sensors["eye"].encode(each, ["events"])]
    return [messages.deserialize(data, EVENT_PACKET) for data in encoded]


def main(radar_folder, events_folder):
    figure = Figure((11, 3.1), 100, layout="constrained")
    doppler, strength, noise = figure.subplots(1, 3)
    real = recorded_scan(radar_folder)
    for (name, color), scan in zip(COLORS.items(), (real, simulated_scan(own_speed(real)[0])), strict=True):
        (speed, rest), (ranges, azimuths, _, velocities, strengths) = own_speed(scan), scan
        print(f"{name}: {len(ranges)} detections at {speed:.2f} m/s, scatter {1.48 * np.median(np.abs(rest)):.3f} m/s,")
        print(
            f"  {np.mean(np.abs(rest) > 0.3):.1%} off the curve, dBsm {np.percentile(strengths, [5, 50, 95]).round()}"
        )
        doppler.scatter(np.degrees(azimuths), velocities, 6, color, alpha=0.6, linewidths=0, label=name)
        strength.scatter(ranges, strengths, 6, color, alpha=0.6, linewidths=0)
    doppler.set(title="Radar: Doppler", xlabel="azimuth [°]", ylabel="velocity [m/s]", ylim=(-7, -3))
    strength.set(title="Radar: strength", xlabel="range [m]", ylabel="cross-section [dBsm]", xscale="log")
    doppler.legend(frameon=False, markerscale=2)

    counts, _, seconds = real = pixel_counts(recorded_packets(events_folder))
    ours = pixel_counts(simulated_packets(counts.shape, counts.mean() / seconds, seconds))
    for (name, color), (counts, brighter, seconds) in zip(COLORS.items(), (real, ours), strict=True):
        print(f"{name}: {counts.mean() / seconds:.3f} Hz over {seconds:.2f} s, {brighter:.1%} brighter,")
        print(f"  {(counts > 5).sum()} pixels with over 5 events, at most {counts.max()}")
        noise.loglog(np.arange(1, counts.max() + 1), np.bincount(counts.ravel())[1:], ".", color=color)
    noise.set(title="Event camera at rest", xlabel="events in a pixel", ylabel="pixels")
    figure.savefig(ROOT / "docs/images/real_radar_and_events.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
