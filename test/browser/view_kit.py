"""A stand-in for a browser that draws nothing, and ways to look at what a page has been sent."""

import contextlib
import io
import os
import re
import subprocess
import sys
import threading
import time

import msgspec
import numpy as np
import trimesh
import viser
import zstandard
from rosbags.rosbag2 import Writer
from scipy.spatial.transform import Rotation
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from sensor_sim import messages
from sensor_sim.recording.reading import open_reader

PATIENCE = 240.0  # s; only a failing test waits that long
CAMERA = {"wxyz": (1, 0, 0, 0), "position": (3, 0, 1), "look_at": (0, 0, 0), "up_direction": (0, 0, 1)}
CAMERA |= {"fov": 1.0, "near": 0.01, "far": 100.0, "image_height": 300, "image_width": 400}


def wait_for(read, what, meanwhile=lambda: time.sleep(0.1)):
    """The first true value of `read()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := read()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        meanwhile()
    return value


def open_socket(address, **options):
    return connect(address.replace("http", "ws"), subprotocols=[f"viser-v{viser.__version__}"], proxy=None, **options)


class Visitor:
    """It speaks viser's protocol. Unless it is stalled, it reads all that comes, and answers when it has done so."""

    def __init__(self, address, is_stalled=False):
        self._socket = open_socket(address, max_size=None, max_queue=1, ping_interval=None, close_timeout=0.1)
        self.received = []
        self.send("ViewerCameraMessage", **CAMERA)
        if not is_stalled:
            threading.Thread(target=self._read, daemon=True).start()

    def send(self, kind, **fields):
        self._socket.send(msgspec.msgpack.encode({"type": kind, **fields}))

    def set(self, handle, value=True):
        """Change a field, or press a button."""
        self.send("GuiUpdateMessage", uuid=handle._impl.uuid, updates={"value": value})

    def set_labelled(self, label, value=True):
        """The same, for a page that another process serves."""
        (field, *_) = wait_for(lambda: [e for e in self.received if e.get("props", {}).get("label") == label], label)
        self.send("GuiUpdateMessage", uuid=field["uuid"], updates={"value": value})

    def refusals(self):
        return [each["props"]["body"] for each in self.received if each["type"] == "NotificationShowMessage"]

    def _read(self):
        with contextlib.suppress(ConnectionClosed):
            for data in self._socket:
                packed = zstandard.decompress(data[16 : 16 + int.from_bytes(data[8:16], "little")])
                for message in msgspec.msgpack.decode(packed)["messages"]:
                    self.received.append(message)
                    if message["type"] == "LocalStorageGetItemRequestMessage":
                        answer = {"value": None, "error": None, "request_uuid": message["request_uuid"]}
                        self.send("LocalStorageGetItemResponseMessage", **answer)

    def close(self):
        self._socket.close()


def shown(page, topic, part, is_truth=False):
    """What the page has of a topic, if that is visible."""
    displays = [
        each for offered, all_of in list(page._gallery._displays.items()) for each in all_of if offered.name == topic
    ]
    handles = [each._handles.get((part, is_truth)) for each in displays]
    return next((handle for handle in handles if handle is not None and handle.visible), None)


def in_world(node, points):
    return Rotation.from_quat(np.roll(node.wxyz, -1)).apply(np.array(points, float)) + node.position


def meshes(node):
    """Those of a node's glTF file, as another library reads it."""
    return trimesh.load_scene(io.BytesIO(node.glb_data), "glb").dump()


def link_node(page, link):
    return dict(page._stage._moving).get(link)


def clock_text(page):
    return page._controls._clock.content if page._controls else ""


def contents(bag):
    with open_reader(bag) as reader:
        return [(time_ns, connection.topic, bytes(data)) for connection, time_ns, data in reader.messages()]


def write_bag(path, rows):
    """As another recorder would, with each row's message at 1 s and at 2 s."""
    with Writer(path, version=9) as writer:
        for name, kind, data in rows:
            connection = writer.add_connection(name, kind, typestore=messages.typestore())
            for time_ns in (10**9, 2 * 10**9):
                writer.write(connection, time_ns, data)
    return path


def row(name, kind, stamp_ns=10**9, **fields):
    return name, kind, messages.serialize(messages.build(kind, header=messages.header(stamp_ns, "base"), **fields))


@contextlib.contextmanager
def program(name, *arguments):
    """`sensor_sim` with a view on a free port. Gives the process, and the address that it printed."""
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    environment.setdefault("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    command = [sys.executable, "-m", "sensor_sim", name, "--view-port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process, re.fullmatch(r"Open the view in a browser: (\S+)\n", process.stdout.readline())[1]
        finally:
            process.kill()
