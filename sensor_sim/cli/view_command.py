"""`sensor_sim view`, and what `--view` adds to the other commands."""

import contextlib
import gc
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sensor_sim.base.large_import import import_large
from sensor_sim.base.process import stop_signal

if TYPE_CHECKING:
    from sensor_sim.stream import Message, Stream
    from sensor_sim.viewing.browser.page import BrowserPage

_HOST = "The address on which the view listens; by default 127.0.0.1, which only this machine can reach."
_PORT = "The view's port; by default 8080. If it is taken, the next free one is used."
ShowsView = Annotated[bool, typer.Option("--view", help="Show the run in a web browser.")]
ViewHost = Annotated[str | None, typer.Option(help=_HOST, metavar="HOST")]
ViewPort = Annotated[int | None, typer.Option(help=_PORT, metavar="PORT")]


def view_command(
    bag: Annotated[Path, typer.Argument(help="The bag's folder.")],
    view_host: ViewHost = None,
    view_port: ViewPort = None,
) -> None:
    """Play a bag in a web browser, until Ctrl-C. Needs no ROS."""
    import_large("sensor_sim.stream", gc.freeze)
    from sensor_sim.viewing.browser.replay.player import open_player

    with open_player(bag.expanduser()) as player, _open_page(view_host, view_port) as page:
        page.show(player)
        _wait_for_stop_signal()


def open_view(
    is_asked: bool, host: str | None, port: int | None
) -> contextlib.AbstractContextManager["BrowserPage | None"]:
    """A host or a port asks for the view too."""
    return _open_page(host, port) if is_asked or host is not None or port is not None else contextlib.nullcontext()


def _open_page(host: str | None, port: int | None) -> "BrowserPage":
    import_large("sensor_sim.stream", gc.freeze)
    from sensor_sim.viewing.browser.access import LOOPBACK, USUAL_PORT
    from sensor_sim.viewing.browser.page import BrowserPage

    page = BrowserPage(LOOPBACK if host is None else host, USUAL_PORT if port is None else port)
    print(f"Open the view in a browser: {page.address}", flush=True)
    return page


def record_in_view(stream: "Stream", path: Path, page: "BrowserPage") -> None:
    """Record at the node's pace and under the page's controls, with no ROS."""
    from sensor_sim.recording.recorder import open_bag
    from sensor_sim.viewing.browser.live.feed import LiveFeed
    from sensor_sim.viewing.browser.live.run import LocalRun

    def deliver(messages: list["Message"]) -> None:
        bag.write(messages)
        feed.add(messages)

    stream.warm_up()
    run = LocalRun(stream, stream.simulation.config.real_time_factor, deliver)
    page.show(feed := LiveFeed(run))
    with stop_signal.deferred(), contextlib.closing(run.requests), open_bag(path, stream) as bag:
        deliver(stream.changes())
        while not (stream.is_over or stop_signal.received):
            run.before_step()
            deliver(stream.step())


@contextlib.contextmanager
def replaying(page: "BrowserPage | None", bag: Path) -> Iterator[None]:
    """In a terminal, the page plays the run's bag during the `with` block, and after it until Ctrl-C."""
    if page is None or not sys.stdout.isatty() or stop_signal.received:
        yield
        return
    from sensor_sim.viewing.browser.replay.player import open_player

    caption = "The run is over, and this is its bag. To command the robot for longer, give the demo a --duration."
    with open_player(bag, caption) as player, page:
        page.show(player)
        yield
        print(f"The view at {page.address} now plays the bag. Ctrl-C ends it.", flush=True)
        _wait_for_stop_signal()


def _wait_for_stop_signal() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        while not stop_signal.received:
            time.sleep(0.2)
