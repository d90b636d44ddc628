"""Whatever is done to a URDF, a mesh or a table, it runs or is refused with a message. A harmless change runs."""

import contextlib
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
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
ELEMENTS = [(parent.tag, element.tag) for parent in ElementTree.fromstring(URDF).iter() for element in parent]
LOOKS = [("link", "visual"), ("visual", "origin"), ("visual", "material")]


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


def refused_unless(is_harmless, *errors):
    """Lets a refusal end the example, unless the change was harmless."""
    return contextlib.nullcontext() if is_harmless else contextlib.suppress(ConfigError, *errors)


@quick(60)
@given(
    st.integers(0, len(ELEMENTS) - 1),
    st.sampled_from(["remove", "double"]) | st.tuples(st.integers(0, 5), st.sampled_from(VALUES)),
)
@example(ELEMENTS.index(("link", "visual")), "remove")
@example(ELEMENTS.index(("link", "visual")), "double")
@example(ELEMENTS.index(("visual", "material")), "remove")
def test_a_urdf(tmp_path_factory, index, change):
    (file := tmp_path_factory.getbasetemp() / "fuzzed.urdf").write_bytes(damaged(index, change))
    changes_only_looks = ELEMENTS[index] in LOOKS and change in ("remove", "double")
    with refused_unless(changes_only_looks), Simulation.from_parameters({"robots": {"rover": {"file": file}}}) as sim:
        assert np.isfinite(sim.world.qpos).all()
        assert len(sim.world.names.links) > 1
        if changes_only_looks:
            assert {each.get("name") for each in ElementTree.fromstring(URDF).iter("link")} < set(sim.world.names.links)
            assert set(sim.sensors) == {"bumper", "laser", "imu", "camera", "odom", "load"}
            offset = sim.link_state("laser")[0, :3] - sim.link_state("base_link")[0, :3]
            assert np.asarray(offset) == pytest.approx([0, 0, 0.14], abs=1e-6)


def with_remark(content, suffix, remark):
    """A mesh file with other text in a place that its format keeps for remarks."""
    if suffix == "stl":
        return remark.ljust(80) + content[80:]
    if suffix == "glb":  # its chunks have their lengths in front
        return re.sub(rb'(?<="generator":")[^"]*', lambda found: remark.ljust(len(found[0])), content)
    return content.replace(b"\n", b"\n# %s\n" % remark if suffix == "obj" else b"\n<!-- %s -->" % remark, 1)


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb"])
@quick(15)
@given(start=st.floats(0, 1), length=st.sampled_from([1, 10, 10**6]), insert=st.binary(max_size=4))
def test_a_mesh(tmp_path_factory, suffix, start, length, insert):
    mesh = tmp_path_factory.getbasetemp() / f"fuzzed.{suffix}"
    trimesh.creation.box([1, 2, 3]).export(mesh)
    clean = mesh.read_bytes()
    geometry = f'<mesh filename="{mesh.name}"/>'
    file = write_urdf(mesh.with_name("mesh.urdf"), link("a", shape(geometry) + shape(geometry, "collision")))

    def vertices(content):
        mesh.write_bytes(content)
        return make_world(robot={"file": file, "base": "floating"}).model.mesh_vert

    harmless = with_remark(clean, suffix, b"by " + insert.hex().encode())
    assert harmless != clean
    corners = vertices(harmless)
    assert np.abs(np.sort(np.abs(corners)) - [0.5, 1, 1.5]).max() < 1e-6  # MuJoCo may exchange a mesh's axes

    first = int(start * len(clean))
    try:
        outcome = np.isfinite(vertices(clean[:first] + insert + clean[first + length :])).all()
    except ConfigError as error:
        outcome = mesh.name in str(error)
    assert outcome


@quick(60)
@given(st.lists(st.tuples(st.sampled_from(CELLS), st.sampled_from(CELLS)), max_size=4))
@example([("0", "0"), ("1", "-1")])
@example([("0", "1e-300"), ("0.5", "1"), ("1", "0.5")])
def test_a_script(tmp_path_factory, rows):
    script = tmp_path_factory.getbasetemp() / "script.csv"
    script.write_text("\n".join(map(",".join, [("time", "swing"), *rows])))
    is_plain = all(time in ("0", "0.5", "1") and target in ("0", "1", "-1", "0.5", "1e-300") for time, target in rows)
    is_sound = is_plain and rows and (np.diff([float(time) for time, _ in rows]) > 0).all()
    with refused_unless(is_sound):
        world = make_world({"script": script}, arm={"file": pendulum(script.parent, axis="0 0 1")})
        positions, _ = run(world, 0.02)
        assert np.abs(positions).max() <= 3 * 0.02  # the joint's greatest speed
        if is_sound:
            assert run(world, 2)[0][-1, 0] == pytest.approx(float(rows[-1][1]), abs=1e-3)


@quick(60)
@given(st.integers(1, 9), st.integers(0, 8), st.integers(0, 7), st.sampled_from(CELLS), st.sampled_from([0, 0.3, 50]))
@example(2, 0, 1, "1e-300", 0)
@example(9, 4, 5, "1e-300", 0.3)
@example(9, 4, 7, "-1", 0)
def test_a_trajectory(tmp_path_factory, count, row, column, cell, smoothing):
    rows = [[str(time / 10), "0", str(time), "1", "0", "0", "0", "1"] for time in range(count)]
    before, rows[row % count][column] = rows[row % count][column], cell
    # A quaternion and its negative are the same rotation.
    is_same = cell == before or (before, cell) == ("0", "1e-300") or (column, cell) == (7, "-1")
    is_harmless = is_same and count > 1
    (file := tmp_path_factory.getbasetemp() / "poses.tum").write_text("\n".join(map(" ".join, rows)))
    with refused_unless(is_harmless, SimulationError):
        positions, _ = run(make_world(rig={"trajectory": {"file": file, "smoothing": smoothing}}), 0.01)
        assert np.isfinite(positions).all()
        if is_harmless:  # level, at 10 m/s along y
            assert np.abs(positions[-1]) == pytest.approx([0, 0.1, 1, 1, 0, 0, 0], abs=1e-3)
