"""A tactile pad's heat maps, and its reading over time."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from sensor_sim.analysis.report.panel import Card, Panel, figure_address, new_figure, plot_curves, shade_faults
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message

_MAPS, _MOST_KEPT = 5, 64
_COLORS = "inferno"


class _Quantity(NamedTuple):
    map_label: str
    per_taxel: Callable[[Message], Array]
    curve_label: str
    curves: Callable[[Message], Array]
    """One value, or x, y and z."""


def _vectors(values: Array) -> Array:
    return values.reshape(-1, 3)


PADS = {
    "sensor_sim/msg/TactileArray": _Quantity(
        "press on a taxel [N]",
        lambda pad: -np.einsum("ti,ti->t", _vectors(pad.forces), _vectors(pad.normals)),
        "total force [N]",
        lambda pad: _vectors(pad.forces).sum(0),
    ),
    "sensor_sim/msg/MarkerDisplacements": _Quantity(
        "displacement [mm]",
        lambda pad: 1000 * np.linalg.norm(_vectors(pad.displacements), axis=1),
        "mean displacement [mm]",
        lambda pad: 1000 * _vectors(pad.displacements).mean(0),
    ),
    "sensor_sim/msg/ProbeDepths": _Quantity(
        "depth [mm]", lambda pad: 1000 * pad.depths, "greatest depth [mm]", lambda pad: 1000 * pad.depths.max()
    ),
}


def taxel_values(message: Message) -> Array:
    return PADS[message.__msgtype__].per_taxel(message)


def draw_heat_map(axes: Axes, message: Message, scale: Normalize) -> None:
    """As seen from outside the pad, in millimetres."""
    positions, values = 1000 * _vectors(message.positions), taxel_values(message)
    if min(message.rows, message.columns) > 1:
        grids = (each.reshape(message.rows, -1) for each in (positions[:, 0], positions[:, 1], values))
        axes.pcolormesh(*grids, norm=scale, cmap=_COLORS, shading="nearest")
    else:  # A free list of probes is drawn along the two axes that it spreads over most.
        across, up = np.sort(np.argsort(np.ptp(positions, axis=0))[1:])
        axes.scatter(positions[:, across], positions[:, up], c=values, norm=scale, cmap=_COLORS, s=40)
    axes.set_aspect("equal")
    axes.grid(False)


class HeatMaps(Panel):
    heading, most_messages = "Touch", 20_000

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._rows: list[Array] = []
        self._span = 1
        self._strongest: dict[int, tuple[float, Message]] = {}
        """For each run of `_span` messages, the greatest load and its message, so that no brief touch is missed."""

    def add(self, message: Message) -> None:
        self._keep(len(self._rows) // self._span, (float(np.nansum(taxel_values(message))), message))
        self._rows.append(np.r_[self.seconds(message), PADS[message.__msgtype__].curves(message)])
        if len(self._strongest) > _MOST_KEPT:
            kept, self._strongest, self._span = self._strongest, {}, 2 * self._span
            for run, entry in kept.items():
                self._keep(run // 2, entry)

    def _keep(self, run: int, entry: tuple[float, Message]) -> None:
        self._strongest[run] = max(self._strongest.get(run, entry), entry, key=operator.itemgetter(0))

    def shown(self) -> list[Message]:
        """A few messages, spread over the times at which the pad is loaded."""
        peak = max(load for load, _ in self._strongest.values())
        loaded = [entry for entry in self._strongest.values() if entry[0] >= min(0.1 * peak, peak)]
        parts = np.array_split(np.arange(len(loaded)), min(_MAPS, len(loaded)))
        return [max((loaded[index] for index in part), key=operator.itemgetter(0))[1] for part in parts]

    def card(self) -> Card:
        shown = self.shown()
        pad, quantity = shown[0], PADS[shown[0].__msgtype__]
        highest = max(np.nanmax(taxel_values(message), initial=1e-9) for message in shown)
        figure, scale = new_figure(4.8), Normalize(0, highest)
        above, below = figure.subfigures(2, 1, height_ratios=(5, 4), squeeze=False).flat
        maps = above.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, message in zip(maps, shown, strict=True):
            draw_heat_map(axes, message, scale)
            axes.set(title=f"{self.seconds(message):.2f} s", xlabel="mm")
        above.colorbar(ScalarMappable(scale, _COLORS), ax=maps, label=quantity.map_label, shrink=0.8)
        times, *curves = np.transpose(self._rows)
        plot_curves(below.add_subplot(), times, curves, quantity.curve_label)
        shade_faults(below.axes[-1], self.faults)
        caption = f"{pad.rows} × {pad.columns} taxels, in the frame {pad.header.frame_id}"
        return Card(self.topic, caption, [figure_address(figure)])
