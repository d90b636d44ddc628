"""Makes the pictures of docs/lidar.md, from scans of the demo's room."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sensor_sim import Simulation
from sensor_sim.sensors.lidar.patterns import PatternOptions, make_pattern

ROOT = Path(__file__).resolve().parents[2]
WORLD = {"file": str(ROOT / "config/models/demo.xml")}
RING = {"rings": 1, "columns": 1500, "xyz": [0, 0, 0.15], "max_range": 8}
PANORAMA = {"rings": 128, "columns": 1024, "elevation_deg": [-22.5, 22.5], "xyz": [0, 0, 0.15]}
PATTERNS = {
    "spherical": {"rings": 16, "columns": 60},
    "non_repeating": {"elevation_deg": [-7, 52], "rings": 1, "columns": 4000},
    "grid": {"size": [0.8, 0.6], "spacing": 0.04},
    "camera": {"rings": 24, "columns": 32},
}


def scans(sensors, turn_rate=0.0):
    """The first scan of each sensor, with the robot spun about its axis."""
    sensors = {name: {"type": "lidar", "link": "lidar_mount"} | keys for name, keys in sensors.items()}
    with Simulation.from_parameters({"world": WORLD, "sensors": sensors}) as sim:
        sim.before_step(lambda sim: sim.set_velocity("base_link", (0, 0, 0), (0, 0, turn_rate)))
        samples = sim.step(100_000_000 // sim.step_ns)
    return [next(sample.data.numpy() for sample in samples if sample.sensor == name) for name in sensors]


def draw_sweep(figure):
    sensors = {"rolling": RING, "placed": RING | {"points_frame": "world"}, "instant": RING | {"rolling": False}}
    titles = "As published, turning at 4 rad/s", "points_frame: world", "rolling: false"
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, title, scan in zip(panels, titles, scans(sensors, turn_rate=4.0), strict=True):
        dots = axes.scatter(*scan.points[0, 0, :, :2].T, 2, 1e3 * scan.times[0], vmin=0, vmax=100)
        axes.set(title=title, aspect="equal", xlabel="x [m]")
    panels[0].set_ylabel("y [m]")
    figure.colorbar(dots, ax=panels, label="time after the stamp [ms]", shrink=0.8)


def draw_patterns(figure):
    for axes, (name, keys) in zip(figure.subplots(1, 4), PATTERNS.items(), strict=True):
        for scan in range(3 if name == "non_repeating" else 1):
            rays = make_pattern(PatternOptions(pattern=name, **keys), scan)
            x, y, z = (rays.origins if name == "grid" else rays.directions).reshape(-1, 3).T
            angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
            axes.scatter(*((x, y) if name == "grid" else angles), 1.5 if name == "non_repeating" else 4, linewidths=0)
        labels = ("x [m]", "y [m]") if name == "grid" else ("azimuth [°]", "elevation [°]")
        axes.set(title=name + ", three scans" * (name == "non_repeating"), xlabel=labels[0], ylabel=labels[1])


def draw_returns(figure):
    errors = {"noise": 0.05, "dropout_probability": 0.02, "range_at_10_percent": 2.5}
    textured = PANORAMA | {"texel_intensity": True}
    clean, noisy = scans({"clean": textured, "noisy": textured | errors})
    images = [
        ("Range, 0 to 6 m", clean.ranges, "viridis", 6),
        ("Intensity, 0 to 100%", clean.intensities, "gray", 100),
        (", ".join(f"{key}: {value}" for key, value in errors.items()), noisy.ranges, "viridis", 6),
    ]
    for axes, (title, values, colors, top) in zip(figure.subplots(3), images, strict=True):
        axes.imshow(values[0, ::-1, ::-1], colors, vmin=0, vmax=top, interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()


def draw_optics(figure):
    def box(size, xyz, **keys):
        return {"shape": "box", "size": [*size, 2], "xyz": [*xyz, 1], "static": True} | keys

    walls = {f"wall_{side}": box((0.1, 8), (4 * sign, 0)) for side, sign in enumerate((1, -1))}
    walls |= {f"side_{side}": box((8, 0.1), (0, 3 * sign)) for side, sign in enumerate((1, -1))}
    pane, mirror = (
        box((0.02, 3), (2, 0), material="glass"),
        box((2, 0.02), (-1.5, 2.5), material="mirror", rpy=[0, 0, 0.4]),
    )
    posts = {f"post_{place}": box((0.3, 0.3), (x, -2.1)) for place, x in enumerate((-2, 0, 2))}
    cases = {
        "Glass and a mirror": ({"pane": pane, "mirror": mirror}, {}, {}),
        "beam_divergence: 0.02": (posts, {}, {"beam_divergence": 0.02}),
        "visibility: 8": ({}, {"visibility": 8}, {"range_at_10_percent": 8}),
    }
    panels = figure.subplots(1, 3, width_ratios=(0.6, 1, 1))
    for axes, (title, (things, weather, keys)) in zip(panels, cases.items(), strict=True):
        sensors = {"lidar": {"type": "lidar", **RING, "max_range": 20, **keys}}
        with Simulation.from_parameters(
            {"world": {"weather": weather}, "objects": walls | things, "sensors": sensors}
        ) as sim:
            for name, color, size in (("truth", "0.8", 16), ("measured", "C3", 2)):
                points = sim.sensors["lidar"].capture(truth=name == "truth").data.numpy().points
                axes.scatter(*points[0, 0, :, :2].T, size, color, linewidths=0, label=name)
        axes.plot(0, 0, "k+")
        axes.set(title=title, aspect="equal", xlabel="x [m]")
    panels[0].set_ylabel("y [m]")
    panels[1].legend(markerscale=2, loc="upper center", borderaxespad=2)


def main():
    pictures = {"sweep": (draw_sweep, 3.4), "patterns": (draw_patterns, 2.7), "returns": (draw_returns, 4.9)}
    pictures["optics"] = draw_optics, 3.5
    for name, (draw, height) in pictures.items():
        figure = Figure((11, height), dpi=94, layout="constrained")
        draw(figure)
        figure.savefig(ROOT / f"docs/images/lidar_{name}.png")


if __name__ == "__main__":
    main()
