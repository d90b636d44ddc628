import contextlib

import pytest
from view_kit import Visitor, clock_text, wait_for

from sensor_sim import BrowserView


class Watched:
    """A simulation with a view, and a visitor on its page. The test's own thread steps it."""

    def __init__(self, sim, view, visitor):
        self.sim, self.view, self.visitor, self.page = sim, view, visitor, view._page
        self.until(lambda: clock_text(self.page) and sim.listeners, "the first frame")

    def until(self, read, what):
        """Serve the page meanwhile, with no step."""
        return wait_for(read, what, self.view._follower.idle)

    def settle(self):
        """Until a whole frame has been drawn from the present."""
        for _ in range(2):
            report = self.view._follower.feed.report
            self.until(lambda report=report: self.page._controls._report is not report, "another frame")
        self.until(lambda: f"{self.sim.time_ns / 1e9:.3f} s" in clock_text(self.page), "the present")
        assert self.page._source is not None, self.page._notes.content

    def step(self, seconds):
        self.sim.step(round(seconds * 1e9 / self.sim.step_ns))
        self.settle()


@pytest.fixture
def watch(simulate):
    """Takes a simulation. It depends on `simulate`, so that the view is closed first."""
    with contextlib.ExitStack() as stack:

        def make(sim, **options):
            view = stack.enter_context(BrowserView(sim, port=0, **options))
            return Watched(sim, view, stack.enter_context(contextlib.closing(Visitor(view.address))))

        yield make
