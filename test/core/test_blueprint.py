"""The blueprint against a model whose every figure can be read off its text."""

import dataclasses
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

import sensor_sim
from sensor_sim.model.blueprint import Blueprint, GeomKind, JointKind

CRANE = """
<mujoco>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="8" height="4"/>
    <material name="paint" texture="tiles" rgba="1 0 0 1"/>
    <mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/>
  </asset>
  <worldbody>
    <light type="directional"/><light active="false"/>
    <body name="base" pos="1 0 0" euler="0 0 90">
      <geom name="post" type="cylinder" size=".1 .5" material="paint"/>
      <geom name="guard" size=".3" group="3"/>
      <body name="jib" pos="2 0 0"><joint name="swing" axis="1 0 0" range="-90 90"/>
        <geom name="load" type="mesh" mesh="wedge" contype="0" conaffinity="0"/>
        <body name="arm" pos="0 0 1"><body name="tip"><geom name="hook" size=".1" group="3"/></body></body>
      </body>
    </body>
    <body name="rig" mocap="true"/>
  </worldbody>
  <actuator><motor joint="swing"/></actuator>
</mujoco>"""


@pytest.fixture
def model():
    return mujoco.MjModel.from_xml_string(CRANE)


def test_bodies_and_joints(model):
    blueprint = Blueprint(model)
    bodies, joints = blueprint.bodies, blueprint.joints
    assert bodies.carrier.tolist() == [0, 0, 2, 2, 2, 5] and bodies.root.tolist() == [0, 1, 1, 1, 1, 5]
    assert [bodies.subtree(top) for top in (2, 5)] == [slice(2, 5), slice(5, 6)]
    np.testing.assert_allclose(bodies.rest.poses[3], (1, 2, 1, 0, 0, 0.5**0.5, 0.5**0.5), atol=1e-12)
    np.testing.assert_allclose(bodies.rest.rotations[3] @ (1, 0, 0), (0, 1, 0), atol=1e-12)
    assert (joints.names, joints.kind[0], joints.is_limited[0], joints.is_actuated[0]) == (
        ("swing",),
        JointKind.HINGE,
        True,
        True,
    )
    np.testing.assert_allclose([joints.rest_anchor[0], joints.rest_axis[0]], [(1, 2, 0), (0, 1, 0)], atol=1e-12)
    np.testing.assert_allclose(blueprint.body_poses_at(np.array([np.pi / 2])).positions[3], (2, 2, 0), atol=1e-12)


def test_geoms_and_their_looks(model):
    blueprint = Blueprint(model)
    geoms = blueprint.geoms
    assert geoms.names == ("post", "guard", "load", "hook")
    assert geoms.kind.tolist() == [GeomKind.CYLINDER, GeomKind.SPHERE, GeomKind.MESH, GeomKind.SPHERE]
    assert geoms.size[:2].tolist() == [[0.1, 0.1, 0.5], [0.3, 0.3, 0.3]]
    assert geoms.is_seen.tolist() == [True, False, True, True] and geoms.collides.tolist() == [True, True, False, True]
    assert geoms.color[0].tolist() == [1, 0, 0, 1] and len(blueprint.meshes[geoms.asset[2]].faces) == 4
    assert blueprint.textures[blueprint.materials.texture[geoms.material[0]]].pixels.shape == (4, 8, 3)
    assert [light.kind for light in blueprint.lights] == ["directional"]


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple) or dataclasses.is_dataclass(value):
        for member in value if isinstance(value, tuple) else vars(value).values():
            yield from arrays_in(member)


def test_it_is_read_only_and_shares_only_meshes_and_textures_with_the_model(model):
    members = vars(Blueprint(model))
    own = [value for name in dir(model) if isinstance(value := getattr(model, name), np.ndarray)]
    shares = {
        name
        for name, member in members.items()
        if any(np.may_share_memory(array, each) for array in arrays_in(member) for each in own)
    }
    assert shares == {"meshes", "textures"}
    assert not any(array.flags.writeable for array in arrays_in(tuple(members.values())))


def test_an_edit_shows_only_in_the_next_revision(simulate):
    sim = simulate(CRANE)
    before = sim.world.blueprint
    sim.world.model.geom("guard").size[0] = 0.4
    sim.refresh()
    after = sim.world.blueprint
    assert (before.geoms.size[1, 0], after.geoms.size[1, 0], after.revision - before.revision) == (0.3, 0.4, 1)


def test_the_layers_outside_the_world_know_the_model_only_by_its_blueprint():
    package = Path(sensor_sim.__file__).parent
    own_layers = {"model", "loading", "physics", "control", "world.py", "spawning"}
    reaches_in = re.compile(r"^\s*(import|from) mujoco|\bworld\.model\b(?!`)", re.MULTILINE)
    reaching = [path for path in package.rglob("*.py") if reaches_in.search(path.read_text(encoding="utf-8"))]
    assert reaching and [path for path in reaching if path.relative_to(package).parts[0] not in own_layers] == []
