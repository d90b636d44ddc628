"""Gazebo's side of `worlds.py`. It subscribes to every sensor, and counts only the server's CPU time and memory."""

import functools
import math
import os
import time
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path
from typing import Any

import harness
import world_rig as rig
from gazebo_server import plugin, running, usage
from gz.msgs.image_pb2 import Image
from gz.msgs.imu_pb2 import IMU
from gz.msgs.pointcloud_packed_pb2 import PointCloudPacked
from gz.transport import Node

_LONGEST_SILENCE = 300  # s
_ELEVATION = math.radians(harness.LIDAR_FOV_Y_DEG) / 2
_IMAGES = ("image", "depth_image")
_TOPICS = {
    "color": ("/camera/image", Image),
    "depth": ("/camera/depth_image", Image),
    "imu": ("/imu", IMU),
    "lidar": ("/lidar/points", PointCloudPacked),
}
_IMU = f'<sensor name="imu" type="imu"><topic>/imu</topic><update_rate>{rig.IMU_HZ}</update_rate></sensor>'
_LIDAR = f"""
<sensor name="lidar" type="gpu_lidar"><topic>/lidar</topic><update_rate>{harness.LIDAR_HZ}</update_rate><lidar><scan>
  <horizontal><samples>{rig.COLUMNS}</samples><min_angle>{-math.pi}</min_angle>
    <max_angle>{math.pi * (1 - 2 / rig.COLUMNS)}</max_angle></horizontal>
  <vertical><samples>{rig.RINGS}</samples><min_angle>{-_ELEVATION}</min_angle><max_angle>{_ELEVATION}</max_angle></vertical>
</scan><range><min>{rig.NEAR}</min><max>{rig.FAR}</max></range></lidar></sensor>"""


def camera(name: str, pose: list[float]) -> str:
    return f"""<sensor name="{name}" type="rgbd_camera"><pose>{" ".join(map(str, pose))}</pose><topic>/{name}</topic>
    <update_rate>{harness.CAMERA_HZ}</update_rate><camera><horizontal_fov>{rig.horizontal_fov()}</horizontal_fov>
    <image><width>{rig.WIDTH}</width><height>{rig.HEIGHT}</height></image>
    <clip><near>{rig.NEAR}</near><far>{rig.FAR}</far></clip></camera></sensor>"""


def with_sensors(job: rig.Job) -> str:
    """Writes the world again, with its sensors and only the systems that they need, and returns that file."""
    added = plugin("physics", "Physics") + plugin("imu", "Imu") * ("imu" in job.rates)
    added += plugin("sensors", "Sensors", "<render_engine>ogre2</render_engine>") * ("color" in job.rates)
    if job.views:
        cameras = "".join(camera(f"view_{number}", pose) for number, pose in enumerate(job.views))
        added += f'<model name="rig"><static>true</static><link name="rig">{cameras}</link></model>'
    else:
        turning = f"<initial_angular>0 0 {math.tau / job.seconds}</initial_angular>"
        sensors = {"color": camera("camera", [0] * 6), "imu": _IMU, "lidar": _LIDAR}
        added += f"""<model name="rig"><pose>{" ".join(map(str, job.xyz))} 0 0 0</pose><link name="rig">
        <gravity>false</gravity>{"".join(sensors.get(kind, "") for kind in job.rates)}</link>
        {plugin("velocity-control", "VelocityControl", turning)}</model>"""
    tree = ET.parse(job.world)
    tree.getroot().findall("world")[0].extend(ET.fromstring(f"<added>{added}</added>"))
    tree.write(file := Path(job.world).with_suffix(".gazebo.sdf"))
    return str(file)


def main() -> None:
    job, node, counts = rig.Job.given(), Node(), Counter[str]()
    os.environ["GZ_SIM_RESOURCE_PATH"] = os.pathsep.join(job.model_paths)
    timed, warm_up, turn = job.timing
    views = {f"/view_{number}/{image}": number for number in range(len(job.views)) for image in _IMAGES}
    marks: list[tuple[float, float, float, Counter[str]]] = []  # the stamp, CPU time, memory and counts

    def receive(kind: str, message: Any) -> None:
        counts[kind] += 1
        stamp = message.header.stamp.sec + 1e-9 * message.header.stamp.nsec
        if kind == timed and counts[kind] in (warm_up, warm_up + turn):
            marks.append((stamp, *usage(server.pid), counts.copy()))
        if kind in views and counts[kind] == 3:  # Its first frames are black.
            if kind.endswith("depth_image"):
                job.depth_file("gazebo", views[kind]).write_bytes(message.data)
            else:
                job.save("gazebo", views[kind], message.data)
        elif kind == "color" and len(marks) == 1 and (number := job.picture_at(stamp)) is not None:
            job.save("gazebo", number, message.data)

    topics = {view: (view, Image) for view in views} or {kind: _TOPICS[kind] for kind in job.rates}
    with running(with_sensors(job)) as server:
        for kind, (topic, message_type) in topics.items():
            node.subscribe(message_type, topic, functools.partial(receive, kind))
        heard, deadline = 0, time.monotonic() + _LONGEST_SILENCE
        while not (all(counts[view] > 3 for view in views) if views else len(marks) == 2):
            if (fewest := min(counts[kind] for kind in topics)) > heard:
                heard, deadline = fewest, time.monotonic() + _LONGEST_SILENCE
            if server.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"gz sim has ended or stalled; its messages so far: {dict(counts)}")
            time.sleep(0.05)
    if views:
        harness.emit(peer="gazebo")
    else:
        (start, cpu_before, _, before), (end, cpu, memory, after) = marks
        rates = {kind: count / (end - start) for kind, count in (after - before).items()}
        harness.emit(peer="gazebo", cores=(cpu - cpu_before) / (end - start), peak_rss_mb=memory, rates=rates)


if __name__ == "__main__":
    main()
