"""What the node does before its clock runs, so that no delivery waits. The benchmarks measure the lateness itself."""

import contextlib
import os
import re
import resource
from pathlib import Path

import pytest
from stream_kit import write_parameters

WIDTH, HEIGHT = 1280, 720
IMAGES = ("/camera/color/image_raw", "/camera/depth/image_raw")


@pytest.fixture
def paused(peer, tmp_path):
    """A node's process id, and the lists that its images will fill."""
    camera = {"type": "camera", "link": "rim", "width": WIDTH, "height": HEIGHT, "rate": 5, "shadows": False}
    received = [peer.collect_raw(name, "sensor_msgs/msg/Image", reliability="best_effort") for name in IMAGES]
    node = peer.start(
        "sensor_sim.cli", "run", write_parameters(tmp_path, start_paused=True, sensors={"camera": camera})
    )
    peer.wait_for_node(IMAGES)
    return node.pid, received


def test_the_first_images_go_out_in_memory_that_is_ready(peer, paused):
    pid, received = paused

    def stepping_threads_faults():
        return int(Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()[7])

    before = stepping_threads_faults()
    peer.step(110)  # exactly two frames, however late this process gets to look
    faults = stepping_threads_faults() - before
    peer.wait_until(lambda: all(len(images) == 2 for images in received))
    assert faults < WIDTH * HEIGHT * 3 / resource.getpagesize()


@pytest.mark.skipif(os.sched_getscheduler(0) != os.SCHED_OTHER, reason="a policy that the user chose is kept")
def test_the_stepping_thread_comes_before_those_that_render(peer, paused):
    pid, _ = paused

    def background_threads():
        count = 0
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(ProcessLookupError):  # it has ended meanwhile
                count += os.sched_getscheduler(int(thread)) == os.SCHED_BATCH
        return count

    assert os.sched_getscheduler(pid) & ~os.SCHED_RESET_ON_FORK == os.SCHED_OTHER
    # The camera's own thread, and a worker where there is a second core. Each sets its policy once it runs.
    peer.wait_until(lambda: background_threads() >= min(2, len(os.sched_getaffinity(0))))
    state = Path(f"/proc/{pid}/sched")
    if state.exists() and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12):
        assert re.search(r"se\.slice\s*:\s*300000\n", state.read_text())
