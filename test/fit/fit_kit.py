"""Recording bags, copying them as other recorders would have written them, and fitting them."""

import dataclasses

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from sensor_sim import Simulation, messages
from sensor_sim.analysis.fit import fit_bag
from sensor_sim.config.names import flatten
from sensor_sim.recording import recorder
from sensor_sim.recording.reading import open_reader
from sensor_sim.stream import Stream

START_NS = 1_700_000_000 * 10**9
# A hall with a pillar and a slanted wall. The far end is 14 m away.
HALL = """<mujoco><option timestep="{timestep}"/><worldbody>
  <light directional="true" dir="1 0.3 -1" castshadow="false"/>
  <geom type="plane" size="0 0 1" rgba="0.3 0.3 0.3 1"/>
  <geom type="box" pos="0 0 3.1" size="20 20 0.1"/>
  <geom type="box" pos="3 0 2" size="0.1 9 2" euler="0 0 35" rgba="0.9 0.9 0.9 1"/>
  <geom type="box" pos="-14 0 2" size="0.1 9 2"/>
  <geom type="box" pos="0 3 2" size="20 0.1 2" rgba="0.5 0.5 0.5 1"/>
  <geom type="box" pos="0 -4 2" size="20 0.1 2"/>
  <geom type="box" pos="1.2 -0.4 2" size="0.1 0.1 2" rgba="0.1 0.2 0.1 1"/>
</worldbody></mujoco>"""


def record(*arguments, **parameters):
    return read(record_bag(*arguments, **parameters))


def record_bag(folder, sensors, duration, path=None, timestep=0.005, **parameters):
    """A rig in the hall. `path` gives its x, y, z, roll, pitch and yaw at a time."""
    (folder / "hall.xml").write_text(HALL.format(timestep=timestep))
    times = np.arange(0, duration + 1, 0.05) if path else np.linspace(0, duration, 3)
    rows = [[time, *(path(time) if path else (0, 0, 1, 0, 0, 0))] for time in times]
    np.savetxt(folder / "path.csv", rows, delimiter=",", header="time,x,y,z,roll,pitch,yaw", comments="")
    parameters |= {"world": {"file": str(folder / "hall.xml")}, "start_time": START_NS / 1e9, "tf": {"rate": 0.01}}
    parameters |= {"robots": {"base_link": {"trajectory": {"file": str(folder / "path.csv")}}}}
    parameters |= {"sensors": {name: {"link": "base_link"} | keys for name, keys in sensors.items()}}
    with Simulation.from_parameters(parameters | {"joint_states": {"enabled": False}}) as simulation:
        recorder.record(Stream(simulation, duration), folder / "ours")
    return folder / "ours"


def read(bag):
    """Topics, log times and messages, with nothing that tells of the simulator's configuration."""
    with open_reader(bag) as reader:
        chosen = [each for each in reader.connections if not each.topic.startswith(("/sensor_sim", "/clock"))]
        return [
            (each.topic, ns, messages.deserialize(data, each.msgtype)) for each, ns, data in reader.messages(chosen)
        ]


def write(path, rows, storage="MCAP"):
    """By the rosbags library. A path that ends in .bag gives a ROS 1 bag, whose `storage` is its compression."""
    store, connections, is_ros1 = messages.typestore(), {}, path.suffix == ".bag"
    if is_ros1:
        writer, ros1_store = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        ros1_store.register({"tf2_msgs/msg/TFMessage": store.fielddefs["tf2_msgs/msg/TFMessage"]})
        if storage != "MCAP":
            writer.set_compression(rosbag1.Writer.CompressionFormat[storage])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    with writer:
        for topic, logged_ns, message in sorted(rows, key=lambda row: row[1]):
            kind, data = message.__msgtype__, messages.serialize(message)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=ros1_store if is_ros1 else store)
            writer.write(connections[topic], int(logged_ns), store.cdr_to_ros1(data, kind) if is_ros1 else data)
    return path


@dataclasses.dataclass
class Fitted:
    path: object
    summary: str

    @property
    def text(self):
        return self.path.read_text()

    @property
    def comments(self):
        """As one line."""
        return " ".join(" ".join(line.partition("#")[2] for line in self.text.splitlines()).split())

    def __getitem__(self, name):
        return flatten(yaml.safe_load(self.text)["/**"]["ros__parameters"]["sensors"][name])

    def rerun(self, duration=0.3):
        """The messages of the file, run as it is."""
        with Simulation.from_file(self.path) as simulation:
            recorder.record(Stream(simulation, duration), self.path.with_suffix(""))
        return read(self.path.with_suffix(""))


def fit(bag, only=()):
    output = bag.with_name(f"{bag.stem}_twin.yaml")
    return Fitted(output, fit_bag(bag, output, only))


def of(rows, *starts):
    return [row for row in rows if row[0].startswith(starts)]


def frames(rows):
    return {topic: message.header.frame_id for topic, _, message in rows if hasattr(message, "header")}


def imu_rows(values, rate=100, stamps_ns=None, logged_ns=None, topic="/imu/data", frame="imu_link"):
    """`values` are turn rates, then accelerations."""
    times_ns = START_NS + np.rint(np.arange(len(values)) * 1e9 / rate).astype(int)
    stamps_ns, logged_ns = (times_ns if each is None else each for each in (stamps_ns, logged_ns))
    rows = []
    for row, stamp, logged in zip(values, stamps_ns, logged_ns, strict=True):
        vectors = {"angular_velocity": messages.vector(row[:3]), "linear_acceleration": messages.vector(row[3:])}
        header = messages.header(int(stamp), frame)
        rows.append((topic, logged, messages.build("sensor_msgs/msg/Imu", header=header, **vectors)))
    return rows


def at_rest(count, seed=0):
    """With a σ of 0.002 rad/s and 0.02 m/s²."""
    return np.random.default_rng(seed).normal([0, 0, 0, 0, 0, 9.81], np.repeat([0.002, 0.02], 3), (count, 6))


def tf_row(topic, *joints, time_ns=START_NS):
    """Each joint is a parent, a child, and a position with a quaternion."""
    transforms = [
        messages.build(
            "geometry_msgs/msg/TransformStamped",
            header=messages.header(time_ns, parent),
            child_frame_id=child,
            transform=messages.transform(np.array(pose, float)),
        )
        for parent, child, pose in joints
    ]
    return topic, time_ns, messages.build("tf2_msgs/msg/TFMessage", transforms=transforms)
