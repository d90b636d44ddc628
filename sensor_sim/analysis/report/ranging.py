"""A range finder's readings against time, and a radar's detections."""

import numpy as np
from matplotlib import colormaps

from sensor_sim.analysis.report.panel import Card, Panel, figure_address, new_figure, plot_curves, shade_faults
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import cloud_points

RANGE = "sensor_msgs/msg/Range"
DOPPLER_COLORS = colormaps["turbo_r"]
"""From red, for what approaches, through green, to blue."""
_LEAST_FULL_DOPPLER = 0.5  # m/s


def full_doppler(velocities: Array) -> float:
    """The speed at either end of the colours. Noise does not look like motion, and a false alarm does not set it."""
    return max(float(np.percentile(np.abs(velocities), 95)) if len(velocities) else 0, _LEAST_FULL_DOPPLER)


class RangePlot(Panel):
    heading, most_messages = "Range and radar", 50_000

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._rows: list[tuple[float, float, float, float]] = []

    def add(self, message: Message) -> None:
        self._rows.append((self.seconds(message), message.range, message.min_range, message.max_range))
        kind = "infrared" if message.radiation_type else "ultrasound"
        self._beam = f"{kind}, {np.degrees(message.field_of_view):.3g}° wide, in the frame {message.header.frame_id}"

    def card(self) -> Card:
        times, ranges, least, most = np.array(self._rows).T
        figure = new_figure(2.2)
        axes = figure.add_subplot()
        plot_curves(axes, times, [np.where((least <= ranges) & (ranges <= most), ranges, np.nan)], "range [m]")
        axes.lines[0].set(marker=".", markersize=2)  # A lone echo has no line.
        # These marks stand at the chart's edges, so that a distant limit does not flatten the curve.
        for is_beyond, height, mark, label in (
            (ranges > most, 0.97, "^", "no echo"),
            (ranges < least, 0.03, "v", "too near"),
        ):
            if is_beyond.any():
                places = times[is_beyond], np.full(is_beyond.sum(), height)
                axes.plot(*places, mark, markersize=3, label=label, transform=axes.get_xaxis_transform())
                axes.legend(handles=axes.lines[1:], loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
        axes.margins(y=0.15)
        shade_faults(axes, self.faults)
        return Card(self.topic, f"{len(times)} samples; {self._beam}", [figure_address(figure)])


class RadarPlots(Panel):
    heading, most_messages = RangePlot.heading, 200

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._scans: list[Array] = []

    def add(self, message: Message) -> None:
        points, self._frame = cloud_points(message), message.header.frame_id
        fields = [points[name] for name in ("x", "y", "z", "range_rate", "rcs")]
        rows = np.column_stack([np.full(len(points), self.seconds(message)), *fields])
        self._scans.append(rows[np.isfinite(rows).all(axis=1)])

    def card(self) -> Card:
        rows, fullest = np.concatenate(self._scans), max(self._scans, key=len)
        fastest = full_doppler(rows[:, 4])
        style = {"cmap": DOPPLER_COLORS, "vmin": -fastest, "vmax": fastest, "linewidths": 0}
        figure = new_figure(3.4)
        above, doppler, history = figure.subplots(1, 3)
        _, x, y, _, velocities, strengths = fullest.T
        sizes = np.interp(strengths, (-20, 20), (6, 60))
        above.scatter(x, y, sizes, velocities, **style)
        above.plot(0, 0, "k>", markersize=5)
        above.set_aspect("equal", "datalim")
        above.set(xlabel="x [m]", ylabel="y [m]", title="from above", axisbelow=True)
        doppler.scatter(np.degrees(np.arctan2(y, x)), velocities, sizes, velocities, **style)
        doppler.set(xlabel="azimuth [°]", ylabel="Doppler velocity [m/s]", title="the same scan", axisbelow=True)
        dots = history.scatter(rows[:, 0], np.linalg.norm(rows[:, 1:4], axis=1), 3, rows[:, 4], **style)
        history.set(xlabel="capture time [s]", ylabel="range [m]", title=f"{len(self._scans)} scans", axisbelow=True)
        shade_faults(history, self.faults)
        figure.colorbar(dots, ax=history, label="Doppler velocity, away [m/s]")
        caption = f"{len(rows) / len(self._scans):.1f} detections a scan, in the frame {self._frame}."
        if len(fullest):
            caption += f" The fullest scan, at {fullest[0, 0]:.3f} s, has larger dots for larger cross-sections."
        return Card(self.topic, caption, [figure_address(figure)])
