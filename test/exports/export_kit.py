"""A rig whose motion has a closed form, in a room of known walls, and ways to record and export it."""

import dataclasses

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation, messages
from sensor_sim.analysis.export import Choices, export_bag
from sensor_sim.recording import recorder
from sensor_sim.recording.bag_files import BagFiles, BagTopic
from sensor_sim.recording.reading import open_reader
from sensor_sim.stream import Stream

START, WALL_X, BALL = 1_700_000_000, 4.0, np.array([2.5, 0.6, 1.2])
"""A date, since a float of one loses nanoseconds; the face of the far wall; and the middle of a small white ball."""
ROOM = f"""<mujoco><visual><headlight active="0"/></visual><worldbody>
  <light specular="0 0 0" dir="1 0 0" directional="true" castshadow="false" diffuse="1 1 1" ambient="1 1 1"/>
  <geom name="floor" type="plane" size="0 0 1" rgba="0.1 0.1 0.1 1"/>
  <geom name="wall" type="box" pos="{WALL_X + 0.5} 0 5" size="0.5 20 5" rgba="0.2 0.05 0.05 1"/>
  <geom name="ball" pos="{" ".join(map(str, BALL))}" size="0.12" rgba="1 1 1 1"/>
</worldbody></mujoco>"""
OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
CAMERA = {"type": "camera", "link": "rig", "rate": 10, "width": 160, "height": 120, "fx": 120.0, "channels": ["color"]}


def pose(xyz=(0, 0, 0), rpy=(0, 0, 0), **_):
    return np.block([[Rotation.from_euler("xyz", rpy).as_matrix(), np.c_[list(xyz)]], [np.zeros(3), 1]])


def rig_pose(time):
    return pose((0.8 * time, 0.3 * np.sin(2 * time), 1 + 0.2 * time**2), (0.1 * time, -0.05 * time, 0.4 * time - 0.1))


def pose_of(position, quaternion):
    return pose(position, Rotation.from_quat(quaternion).as_euler("xyz"))


def record(folder, sensors, duration=0.5, is_moving=True, **parameters):
    (folder / "room.xml").write_text(ROOM)
    poses = {time: rig_pose(time) if is_moving else pose((0, 0, 1)) for time in np.arange(0, 2, 0.02)}
    rows = [[time, *each[:3, 3], *Rotation.from_matrix(each[:3, :3]).as_quat()] for time, each in poses.items()]
    np.savetxt(folder / "path.tum", rows)
    parameters |= {"world": {"file": str(folder / "room.xml")}, "start_time": float(START), "sensors": sensors}
    parameters["robots"] = {"rig": {"trajectory": {"file": str(folder / "path.tum")}}}
    with Simulation.from_parameters(parameters) as simulation:
        recorder.record(Stream(simulation, duration), folder / "bag")
    return folder / "bag"


def export(bag, format_name, output, **choices):
    export_bag(bag, format_name, output, Choices(**choices))
    return output


def read(bag, topic):
    with open_reader(bag) as reader:
        found = reader.messages([each for each in reader.connections if each.topic == topic])
        return [reader.deserialize(data, connection.msgtype) for connection, _, data in found]


def foreign(bag, folder, change=lambda topic, message: [(topic, message)]):
    """A copy with no word of the simulator in its metadata. `change` gives what stands in for each message."""
    files, channels, store = BagFiles(folder, {}), {}, messages.typestore()
    with open_reader(bag) as reader:
        for connection, time_ns, data in reader.messages():
            for topic, message in change(connection.topic, messages.deserialize(data, connection.msgtype)):
                if topic not in channels:
                    kind = message.__msgtype__
                    definition = store.generate_msgdef(kind, ros_version=2)[0].encode()
                    channels[topic] = files.add_topic(BagTopic(topic, kind, definition, store.hash_rihs01(kind), []))
                files.write(channels[topic], time_ns, messages.serialize(message))
    files.close()
    return folder


def without(*words):
    return lambda topic, message: [] if any(word in topic for word in words) else [(topic, message)]


def in_frame(message, frame):
    return dataclasses.replace(message, header=dataclasses.replace(message.header, frame_id=frame))


def bright_spot(image):
    """The column and row of the ball."""
    gray = np.asarray(image.convert("L"), float)
    return np.argwhere(gray > (gray.max() + np.median(gray)) / 2).mean(axis=0)[::-1]
