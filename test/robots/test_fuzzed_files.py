"""Whatever is done to a URDF, a mesh or a table, it runs or is refused with a message."""

import contextlib
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from robot_kit import ROVER, link, make_world, pendulum, run, shape, write_urdf

from sensor_sim import Simulation
from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.loading.urdf.description import read_description

EXTRAS = """
<link name="finger"><collision><geometry><capsule radius="0.01" length="0.05"/></geometry></collision></link>
<joint name="slide" type="prismatic"><parent link="camera_link"/><child link="finger"/><axis xyz="0 0 1"/>
  <limit lower="0" upper="0.1" effort="5" velocity="1"/><dynamics damping="0.1" friction="0.1"/>
  <mimic joint="camera_tilt" multiplier="0.1" offset="0.01"/></joint>
<ros2_control><joint name="camera_tilt"><command_interface name="position"/>
  <state_interface name="position"><param name="initial_value">0.1</param></state_interface></joint></ros2_control>
<gazebo reference="camera_tilt"><sensor name="load" type="force_torque"><pose>0 0 0 0 0 0 1</pose>
  <plugin name="wrench" filename="libgazebo_ros_ft_sensor.so"><gaussian_noise>0.1</gaussian_noise>
  <ros><namespace>arm</namespace><remapping>wrench:=load</remapping></ros></plugin></sensor></gazebo></robot>"""
URDF = re.sub("<mesh [^>]*>", '<sphere radius="0.05"/>', read_description(ROVER, {})).replace("</robot>", EXTRAS)
VALUES = ["", "0", "-1", "nan", "1e300", "1e-300", "0 0 0", "1e300 0 1", "base_link", "world", "floating", "é/ #"]
CELLS = ["0", "1", "-1", "0.5", "1e-300", "1e300", "1e9", "1,5", "x", ""]


def damaged(index, change):
    """The URDF with one element removed or doubled, or with one of its values replaced."""
    robot = ElementTree.fromstring(URDF)
    parent, element = [(parent, element) for parent in robot.iter() for element in parent][index]
    if change == "remove":
        parent.remove(element)
    elif change == "double":
        parent.append(element)
    elif element.attrib:
        element.set(list(element.attrib)[change[0] % len(element.attrib)], change[1])
    else:
        element.text = change[1]
    return ElementTree.tostring(robot)


def quick(examples):
    return settings(max_examples=examples, deadline=None, derandomize=True)


@quick(60)
@given(
    st.integers(0, len(ElementTree.fromstring(URDF).findall(".//*")) - 1),
    st.sampled_from(["remove", "double"]) | st.tuples(st.integers(0, 5), st.sampled_from(VALUES)),
)
def test_a_urdf(tmp_path_factory, index, change):
    (file := tmp_path_factory.getbasetemp() / "fuzzed.urdf").write_bytes(damaged(index, change))
    with contextlib.suppress(ConfigError), Simulation.from_parameters({"robots": {"rover": {"file": file}}}) as sim:
        assert np.isfinite(sim.world.qpos).all()
        assert len(sim.world.names.links) > 1


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb"])
@quick(15)
@given(start=st.floats(0, 1), length=st.sampled_from([1, 10, 10**6]), insert=st.binary(max_size=4))
def test_a_mesh(tmp_path_factory, suffix, start, length, insert):
    mesh = tmp_path_factory.getbasetemp() / f"fuzzed.{suffix}"
    trimesh.creation.box().export(mesh)
    content = bytearray(mesh.read_bytes())
    content[int(start * len(content)) : int(start * len(content)) + length] = insert
    mesh.write_bytes(content)
    geometry = f'<mesh filename="{mesh.name}"/>'
    file = write_urdf(mesh.with_name("mesh.urdf"), link("a", shape(geometry) + shape(geometry, "collision")))
    try:
        outcome = np.isfinite(make_world(robot={"file": file, "base": "floating"}).model.mesh_vert).all()
    except ConfigError as error:
        outcome = mesh.name in str(error)
    assert outcome


@quick(60)
@given(st.lists(st.tuples(st.sampled_from(CELLS), st.sampled_from(CELLS)), max_size=4))
def test_a_script(tmp_path_factory, rows):
    script = tmp_path_factory.getbasetemp() / "script.csv"
    script.write_text("\n".join(map(",".join, [("time", "swing"), *rows])))
    with contextlib.suppress(ConfigError):
        positions, _ = run(make_world({"script": script}, arm={"file": pendulum(script.parent)}), 0.02)
        assert np.abs(positions).max() <= 3 * 0.02  # the joint's greatest speed


@quick(60)
@given(st.integers(1, 9), st.integers(0, 8), st.integers(0, 7), st.sampled_from(CELLS), st.sampled_from([0, 0.3, 50]))
def test_a_trajectory(tmp_path_factory, count, row, column, cell, smoothing):
    rows = [[str(time / 10), "0", str(time), "1", "0", "0", "0", "1"] for time in range(count)]
    rows[row % count][column] = cell
    (file := tmp_path_factory.getbasetemp() / "poses.tum").write_text("\n".join(map(" ".join, rows)))
    with contextlib.suppress(ConfigError, SimulationError):
        positions, _ = run(make_world(rig={"trajectory": {"file": file, "smoothing": smoothing}}), 0.01)
        assert np.isfinite(positions).all()
