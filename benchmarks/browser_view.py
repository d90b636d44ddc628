"""What the view costs the node while no browser is connected. Needs ROS.

Short blocks of steps with and without the view take turns, and the CPU time of the view's own threads is added.
Nothing subscribes, so the node renders nothing and the view's share is at its largest.
"""

import os
import statistics
import threading
import time

from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.ros.node import open_node
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.view import show_in_browser
from sensor_sim.viewing.browser.live.feed import LiveFeed
from sensor_sim.viewing.browser.page import BrowserPage

PAIRS, STEPS = 1000, 20


def stepping_seconds(runner: Runner, feed: LiveFeed | None) -> float:
    runner.feed, started = feed, time.thread_time()
    runner.step(STEPS)
    return time.thread_time() - started


def cpu_seconds(threads: set[threading.Thread]) -> float:
    return sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) for thread in threads)


def main() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    arguments = ["--ros-args", "-p", "start_paused:=true", "-p", "real_time_factor:=0.0"]
    with open_node([SHARE_DIRECTORY / "config/demo.yaml"], arguments, None, None) as runner:
        others = set(threading.enumerate())
        with BrowserPage("127.0.0.1", 0) as page:
            show_in_browser(runner, page)
            own, feed = set(threading.enumerate()) - others, runner.feed
            stepping_seconds(runner, feed)
            before = cpu_seconds(own)
            orders = [(None, feed), (feed, None)] * (PAIRS // 2)
            pairs = [{each: stepping_seconds(runner, each) for each in order} for order in orders]
            threads_share = (cpu_seconds(own) - before) / sum(sum(pair.values()) for pair in pairs)
    stepping_share = statistics.median(pair[feed] / pair[None] for pair in pairs) - 1
    print(f"The view adds {stepping_share:.2%} to a step, and its own threads take {threads_share:.2%} more")


if __name__ == "__main__":
    main()
