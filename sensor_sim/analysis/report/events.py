"""An event camera's packets: how many events come, and where."""

import numpy as np

from sensor_sim.analysis.pictures import colored_events
from sensor_sim.analysis.report.cameras import Filmstrip
from sensor_sim.analysis.report.panel import Card, Panel, figure_address, new_figure, shade_faults
from sensor_sim.messages import Message
from sensor_sim.messages.events import packet_events

_COLORS = {"brighter": "#d9480f", "darker": "#1c6fd6"}


class EventPlots(Panel):
    heading, most_messages = Filmstrip.heading, 500

    def __init__(self, topic: str, start_ns: int) -> None:
        super().__init__(topic, start_ns)
        self._rows: list[tuple[float, int, int]] = []
        self._most = -1

    def add(self, message: Message) -> None:
        events = packet_events(message)
        brighter = int((events.polarities > 0).sum())
        self._rows.append((self.seconds(message), brighter, len(events.times) - brighter))
        if len(events.times) > self._most:
            self._most, self._fullest = len(events.times), message

    def card(self) -> Card:
        (times, *counts), packet = np.array(self._rows).T, self._fullest
        figure = new_figure(3.2)
        image, history = figure.subplots(1, 2, width_ratios=(2, 3))
        image.imshow(colored_events(packet), interpolation="antialiased")
        image.set(title=f"the fullest packet, at {self.seconds(packet):.3f} s", xticks=[], yticks=[])
        image.spines[:].set_visible(True)
        for values, (label, color) in zip(counts, _COLORS.items(), strict=True):
            history.plot(times, values, color=color, label=label)
        history.set(xlabel="capture time [s]", ylabel="events in a packet", ylim=(0, None))
        history.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
        shade_faults(history, self.faults)
        caption = f"{packet.width} × {packet.height}; {np.add(*counts).mean():.0f} events each in {len(times)} packets"
        return Card(self.topic, caption, [figure_address(figure)])
