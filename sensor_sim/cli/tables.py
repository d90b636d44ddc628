"""What the command line shows of a stream: its contents, and its progress while it runs."""

import contextlib
import time
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from sensor_sim.stream import Stream, Topic

_REFRESHES_PER_SECOND = 2


def contents(stream: Stream) -> RenderableType:
    names = stream.simulation.world.names
    table = _table(Column("type", overflow="fold"))
    for topic in stream.topics:
        table.add_row(*_cells(topic), topic.type.replace("/msg/", "/"))
    return Group(_listed("Links", names.links), _listed("Joints", names.joints), table)


@contextlib.contextmanager
def live_status(stream: Stream) -> Iterator[None]:
    """A table that redraws itself while its `with` block runs. The real-time factor is that of the whole run."""
    simulation, started = stream.simulation, time.monotonic()

    def draw() -> RenderableType:
        elapsed = (simulation.time_ns - simulation.world.start_ns) / 1e9
        factor = elapsed / (time.monotonic() - started)
        table = _table(Column("count", justify="right"))
        for topic in stream.topics:
            if topic.rate or stream.counts[topic]:
                table.add_row(*_cells(topic), str(stream.counts[topic]))
        if not stream.is_complete:
            table.caption = "A topic is computed only while it has a subscriber."
        return Group(table, Text(f"Simulated {elapsed:.2f} s at a real-time factor of {factor:.2f}"))

    live = Live(get_renderable=draw, refresh_per_second=_REFRESHES_PER_SECOND, transient=True)
    try:
        with live:
            yield
    finally:
        live.console.print(draw())  # In a pipe, Live's own last frame would lack its newline.


def _table(last: Column) -> Table:
    numbers = (Column(title, justify="right") for title in ("rate (Hz)", "delay (ms)"))
    return Table(Column("topic", overflow="fold"), *numbers, last, box=box.SIMPLE_HEAD, pad_edge=False)


def _cells(topic: Topic) -> tuple[str, str, str]:
    return (topic.name, f"{topic.rate:g}", f"{topic.delay * 1e3:g}") if topic.rate else (topic.name, "", "")


def _listed(title: str, names: Iterable[str]) -> Text:
    return Text.assemble((f"{title}: ", "bold"), ", ".join(names) or "none")
