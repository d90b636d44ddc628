"""What the node does before its clock runs, so that no delivery waits. The benchmarks measure the lateness itself."""

import os
import re
import resource
from pathlib import Path

import pytest
from stream_kit import write_rig

WIDTH, HEIGHT = 1280, 720
IMAGES = ("/camera/color/image_raw", "/camera/depth/image_raw")


@pytest.fixture
def paused(peer, tmp_path):
    """A node's process id, and the lists that its images will fill."""
    camera = {"type": "camera", "link": "rim", "width": WIDTH, "height": HEIGHT, "rate": 5, "shadows": False}
    received = [peer.collect_raw(name, "sensor_msgs/msg/Image", reliability="best_effort") for name in IMAGES]
    node = peer.start("sensor_sim.cli", "run", write_rig(tmp_path, start_paused=True, sensors={"camera": camera}))
    peer.wait_for_node(IMAGES)
    return node.pid, received


def test_the_first_images_go_out_in_memory_that_is_ready(peer, paused):
    pid, received = paused

    def stepping_threads_faults():
        return int(Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()[7])

    before = stepping_threads_faults()
    peer.trigger("resume")
    peer.wait_until(lambda: all(len(images) >= 2 for images in received))
    assert stepping_threads_faults() - before < WIDTH * HEIGHT * 3 / resource.getpagesize()


@pytest.mark.skipif(os.sched_getscheduler(0) != os.SCHED_OTHER, reason="a policy that the user chose is kept")
def test_the_stepping_thread_comes_before_those_that_render(paused):
    pid, _ = paused
    policies = {int(thread): os.sched_getscheduler(int(thread)) for thread in os.listdir(f"/proc/{pid}/task")}
    assert policies.pop(pid) & ~os.SCHED_RESET_ON_FORK == os.SCHED_OTHER
    # The camera's own thread, and at least one worker where there is a second core.
    assert list(policies.values()).count(os.SCHED_BATCH) >= min(2, len(os.sched_getaffinity(0)))
    state = Path(f"/proc/{pid}/sched")
    if state.exists() and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 12):
        assert re.search(r"se\.slice\s*:\s*300000\n", state.read_text())
