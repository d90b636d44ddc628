"""A small model, and a stream's messages by topic."""

import collections

import yaml

from sensor_sim import messages

MS = 1_000_000
# The turntable spins at 1 rad/s from the keyframe, with nothing to slow it.
TURNTABLE = """
<mujoco>
  <option timestep="0.002" gravity="0 0 0"/>
  <worldbody>
    <geom type="box" pos="3 0 0" size="0.1 5 5" rgba="1 0 0 1"/>
    <body name="base" pos="0 0 1">
      <geom size="0.01" contype="0"/>
      <body name="table" pos="0 0 0.5">
        <joint name="spin" axis="0 0 1"/>
        <geom type="capsule" size="0.05 0.02"/>
        <body name="rim" pos="0.3 0 0"/>
      </body>
    </body>
    <body name="ball" pos="0 2 0"><freejoint/><geom size="0.1"/></body>
  </worldbody>
  <keyframe><key name="spinning" qvel="1 0 0 0 0 0 0"/></keyframe>
</mujoco>
"""
ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro"}


def write_parameters(folder, model=TURNTABLE, **parameters):
    """A parameter file for the turntable, or for another model."""
    (folder / "model.xml").write_text(model)
    world = {"file": "model.xml"} | ({"keyframe": "spinning"} if model is TURNTABLE else {})
    (folder / "rig.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": {"world": world, **parameters}}}))
    return folder / "rig.yaml"


def run_out(stream):
    sent = stream.changes()
    while not stream.is_over:
        sent += stream.step()
    return sent


def by_topic(sent):
    """Lists of (availability time, message)."""
    found = collections.defaultdict(list)
    for time_ns, topic, data in sent:
        found[topic.name].append((time_ns, messages.deserialize(data, topic.type)))
    return found


def read_bag(bag):
    """(log time, topic, bytes), read with a library that the writer does not use."""
    from mcap.reader import make_reader

    with next(bag.glob("*.mcap")).open("rb") as file:
        found = make_reader(file).iter_messages(log_time_order=False)
        return [(message.log_time, channel.topic, message.data) for _, channel, message in found]


def ns(time):
    return time.sec * 10**9 + time.nanosec


def stamp_ns(message):
    return ns(message.header.stamp)
