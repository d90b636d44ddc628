from types import SimpleNamespace

import pytest
from robot_kit import ROVER, link, make_world, shape, write_urdf

from sensor_sim import ConfigError, Simulation, messages
from sensor_sim.stream import Stream
from sensor_sim.stream.commands import apply_robot_command

HOUSE = """<mujoco><worldbody><geom type="plane" size="0 0 1"/>
  <body name="door_2" pos="2 0 1"><joint name="hinge"/><geom size="0.1"/></body>
  <body name="crate1" pos="3 0 0.1"><freejoint/><geom size="0.1"/></body>
  <body name="marker" mocap="true"/>
  <body name="shelf-07" pos="4 0 1"><geom size="0.1"/><body name="board"/></body>
  {}</worldbody>{}</mujoco>"""
ARM = '<body name="arm" pos="5 0 1"><body><joint name="elbow"/><geom size="0.1"/></body></body>'
MOTOR = '<actuator><position joint="elbow"/></actuator>'
TENDON = (
    '<tendon><fixed name="t"><joint joint="elbow" coef="1"/></fixed></tendon><actuator><motor tendon="t"/></actuator>'
)
BARE_ROVER = {"file": ROVER, "gazebo_sensors": False}
WHEELS_AND_TILT = ["left_wheel", "right_wheel", "camera_tilt"]


def house(folder, bodies="", actuators="", **entities):
    (folder / "house.xml").write_text(HOUSE.format(bodies, actuators))
    return {"file": folder / "house.xml", "entities": entities}


def joint_states(world, **robots):
    with Simulation.from_parameters({"world": world, "robots": robots}) as sim:
        sent = [(topic, data) for _, topic, data in Stream(sim).step() if topic.name.endswith("joint_states")]
    return {topic.name: messages.deserialize(data, topic.type).name for topic, data in sent}


@pytest.mark.parametrize("actuators", [MOTOR, TENDON])
def test_each_tree_gets_a_kind_and_a_label(tmp_path, actuators):
    world = make_world(house(tmp_path, ARM, actuators, crate1={"label": "goods"}), rover=BARE_ROVER)
    assert {name: (entity.kind, entity.label) for name, entity in world.entities.items()} == {
        "rover": ("robot", "rover"),
        "door_2": ("object", "door"),
        "crate1": ("object", "goods"),
        "marker": ("object", "marker"),
        "shelf-07": ("scenery", "shelf"),
        "arm": ("robot", "arm"),
    }


def test_a_door_leaves_the_plain_joint_states_only_to_a_robot(tmp_path):
    apart = {"/world_objects/joint_states": ["hinge"]}
    assert joint_states(house(tmp_path), rover=BARE_ROVER) == {"/joint_states": WHEELS_AND_TILT, **apart}
    assert joint_states(house(tmp_path, ARM, MOTOR)) == {"/joint_states": ["elbow"], **apart}
    assert joint_states(house(tmp_path)) == {"/joint_states": ["hinge"]}
    assert joint_states(house(tmp_path), a=BARE_ROVER, b=BARE_ROVER | {"xyz": [0, 1, 0.1]})["/joint_states"] == [
        "hinge"
    ]


def test_the_user_overrides_a_kind(tmp_path):
    swapped = house(tmp_path, ARM, MOTOR, arm={"kind": "object"}, door_2={"kind": "robot"})
    assert joint_states(swapped) == {"/joint_states": ["hinge"], "/world_objects/joint_states": ["elbow"]}
    with pytest.raises(ConfigError, match=r"world\.entities\.crate1\.kind: it can move"):
        make_world(house(tmp_path, crate1={"kind": "scenery"}))
    with pytest.raises(ConfigError, match=r"world\.entities: .*'door'.*door_2"):
        make_world(house(tmp_path, door={"label": "gate"}))


def test_a_prop_does_not_rename_the_robot(tmp_path):
    prop = {
        "file": write_urdf(tmp_path / "bin.urdf", link("base_link", shape('<box size="1 1 1"/>'))),
        "xyz": [3, 0, 0],
    }
    world = make_world({"entities": {"bin": {"kind": "scenery"}}}, rover=BARE_ROVER, bin=prop)
    assert (world.entities["rover"].namespace, world.entities["rover"].frame_prefix) == ("", "")
    assert {"base_link", "bin/base_link"} <= set(world.names.links)
    assert make_world(rover=BARE_ROVER, bin=prop).entities["rover"].namespace == "/rover"


def test_a_door_keeps_its_frame_and_sensors_and_takes_no_command_of_the_rovers(tmp_path):
    sensors = {"knob": {"type": "imu", "link": "door_2"}}
    parameters = {"world": house(tmp_path), "robots": {"rover": BARE_ROVER}, "sensors": sensors}
    push = messages.build("sensor_msgs/msg/JointState", name=["hinge"], effort=[0.1])
    with Simulation.from_parameters(parameters) as sim:
        stream = Stream(sim)
        transforms = next(
            messages.deserialize(data, each.type) for _, each, data in stream.step() if each.name == "/tf"
        )
        assert "door_2" in [transform.child_frame_id for transform in transforms.transforms]
        assert "/knob/data" in [topic.name for topic in stream.topics] and sim.sensors["knob"].robot == "door_2"
        with pytest.raises(ConfigError, match="hinge"):
            stream.commands[0].joints(push)
        for robot in ("", "rover", "door_2"):
            sim.reset()
            apply_robot_command(stream.commands, SimpleNamespace(robot=robot, joints=push, cmd_vel=[]))
            sim.step(10)
            assert sim.joint_state("hinge")[0, 1] > 0
