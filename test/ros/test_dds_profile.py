"""The shared memory that Fast DDS is given, on machines with little of it."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from sensor_sim.ros.dds_profile import dds_profile

MIB = 1 << 20
VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
NODE = """
from pathlib import Path
from rclpy.node import Node
from sensor_sim.ros.session import ros_session
with ros_session([]):
    node = Node("node")
    print(max(file.stat().st_size for file in Path("/dev/shm").iterdir()))
"""


def profiles():
    return [os.environ[name] for name in VARIABLES if name in os.environ]


def test_with_dockers_64_mb_fast_dds_makes_a_segment_that_holds_images(rclpy):
    script = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"'
    contained = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*contained, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system does not let a user make a mount namespace")
    done = subprocess.run([*contained, sys.executable, "-c", NODE], capture_output=True, text=True, check=True)
    assert 16 * MIB <= int(done.stdout) <= 32 * MIB and done.stderr == ""


@pytest.mark.parametrize(("free", "segment", "warns"), [(8000, 64, False), (48, 16, False), (20, 6, True)])
def test_a_segment_leaves_room_for_other_nodes_and_a_small_one_is_warned_of(monkeypatch, caplog, free, segment, warns):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=free * MIB))
    with dds_profile():
        (file,) = profiles()
        assert ElementTree.parse(file).findtext(".//{*}segment_size") == str(segment * MIB)
    assert ("--shm-size" in caplog.text) == warns and not profiles() and not Path(file).exists()


@pytest.mark.parametrize("variable", VARIABLES)
def test_a_users_own_profile_stays(monkeypatch, variable):
    monkeypatch.setenv(variable, "mine.xml")
    with dds_profile():
        assert profiles() == ["mine.xml"]
