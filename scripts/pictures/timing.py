"""Makes the picture of docs/timing.md, from the times that a simulation gives its samples."""

from pathlib import Path

from matplotlib.figure import Figure

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]
DURATION_MS = 340
SENSORS = {
    "late": {"type": "imu", "rate": 20, "capture_offset": 0.01, "delay": 0.02},
    "uneven": {"type": "imu", "rate": 20, "delay": 0.06, "jitter": 0.03},
    "lossy": {"type": "imu", "rate": 20, "delay": 0.01, "drop_probability": 0.3},
    "rolling": {"type": "lidar", "rate": 10, "delay": 0.02, "rolling": True},
}
TIMING_KEYS = ("rate", "capture_offset", "delay", "jitter", "drop_probability", "rolling")


def main():
    sensors = SENSORS | {"rolling": SENSORS["rolling"] | {"rings": 1, "columns": 360, "xyz": [0, 0, 1]}}
    with Simulation.from_parameters({"sensors": sensors}) as sim:
        samples = sim.step(DURATION_MS * 1_000_000 // sim.step_ns)

    figure = Figure((9, 5), dpi=94, layout="constrained")
    panels = figure.subplots(len(SENSORS), sharex=True)
    for axes, (name, keys) in zip(panels, SENSORS.items(), strict=True):
        for sample in samples:
            if sample.sensor == name:
                captured_ms = ended_ms = sample.capture_ns / 1e6
                if keys.get("rolling"):
                    ended_ms += 1e3 * float(sample.data.times.max())
                    axes.barh(1, ended_ms - captured_ms, 0.3, captured_ms, color="lightblue", edgecolor="white")
                    axes.text((captured_ms + ended_ms) / 2, 1, "one scan", ha="center", va="center", fontsize=8)
                axes.plot([ended_ms, sample.available_ns / 1e6], [1, 0], color="gray", linewidth=1)
                axes.plot(captured_ms, 1, "o", color="C0")
                axes.plot(sample.available_ns / 1e6, 0, "s", color="C1")
        settings = ", ".join(f"{key}: {str(keys[key]).lower()}" for key in TIMING_KEYS if key in keys)
        axes.set_title(f"{keys['type']} with {settings}", loc="left", fontsize=10)
        axes.set(yticks=[0, 1], yticklabels=["published", "captured (stamp)"], ylim=(-0.3, 1.3))
        axes.grid(axis="x", alpha=0.3)
    panels[-1].set(xlabel="simulated time [ms]", xlim=(-10, DURATION_MS))
    figure.savefig(ROOT / "docs/images/timing.png")


if __name__ == "__main__":
    main()
