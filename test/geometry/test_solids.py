"""Signed distances and probe rays, against closed forms and MuJoCo's own queries."""

import mujoco
import numpy as np
import pytest
import trimesh

from sensor_sim.geometry.distance.solids import ALONG_NORMAL, SIGNED, UNSIGNED, Nearest, build_solids, find_nearest
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.model.blueprint import Blueprint

SIZES = {"sphere": ".3", "capsule": ".2 .3", "ellipsoid": ".2 .3 .5", "cylinder": ".3 .2", "box": ".2 .3 .4"}
MAJOR, MINOR = 0.4, 0.15
TORUS = trimesh.creation.torus(MAJOR, MINOR, major_sections=96, minor_sections=48)


def scene(geom, mesh=None, placed=True):
    asset = ""
    if mesh is not None:
        vertices, faces = (" ".join(map(str, values.ravel())) for values in (mesh.vertices, mesh.faces))
        asset = f'<asset><mesh name="shape" vertex="{vertices}" face="{faces}"/></asset>'
    pose = 'pos=".1 -.05 .02" euler="20 30 40"' if placed else ""
    xml = f"<mujoco>{asset}<worldbody><body {pose}><geom {geom} {pose}/></body></worldbody></mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def query(model, data, points, metric=SIGNED, directions=0.0, reach=10.0):
    bodies = np.zeros((1, model.nbody, 13))
    bodies[0, :, :7] = np.hstack([data.xpos, np.roll(data.xquat, -1, axis=1)])
    probes = np.zeros((1, len(points), 7))
    probes[0, :, :3], probes[0, :, 3:6], probes[0, :, 6] = points, directions, reach
    nearest, bounds = Nearest.empty(1, 1, len(points)), np.array([[[0.0] * 3, [20.0] * 3]])
    solids, tracked = build_solids(Blueprint(model), np.arange(model.ngeom)), np.ones((1, model.ngeom), bool)
    find_nearest(solids, bodies, bodies[:, :1].copy(), tracked, probes, bounds, np.array([metric]), nearest)
    return nearest.distance[0, 0], nearest.normal[0, 0]


def scattered(count=400):
    return np.random.default_rng(1).uniform(-0.6, 0.6, (count, 3))


@pytest.mark.parametrize("kind", SIZES)
def test_a_primitive_agrees_with_a_fine_mesh_of_itself(kind):
    model, data = scene(f'type="{kind}" size="{SIZES[kind]}"')
    mesh = scene('type="mesh" mesh="shape"', tessellate(Blueprint(model), 0, segments=96))
    distance, normal = query(model, data, scattered())
    assert distance.min() < -0.05 and distance.max() > 0.3
    np.testing.assert_allclose(query(*mesh, scattered())[0], distance, atol=6e-4)
    np.testing.assert_allclose(query(model, data, scattered() - distance[:, None] * normal)[0], 0, atol=1e-9)


def test_an_ellipsoid_is_exact_at_its_centre_and_on_its_axes():
    model, data = scene('type="ellipsoid" size=".2 .3 .5"', placed=False)
    on_long_axis = 0.2 * np.sqrt(1 - 0.1**2 / (0.5**2 - 0.2**2))
    distance, _ = query(model, data, [(0, 0, 0), (0, 0, 0.1), (0, 0, 0.7), (0.1, 0, 0)])
    np.testing.assert_allclose(distance, [-0.2, -on_long_axis, 0.2, -0.1], atol=1e-9)


def test_a_concave_mesh_is_not_its_hull():
    points = scattered(2000)
    exact = np.hypot(np.hypot(points[:, 0], points[:, 1]) - MAJOR, points[:, 2]) - MINOR
    torus = scene('type="mesh" mesh="shape"', TORUS, placed=False)
    np.testing.assert_allclose(query(*torus, points)[0], exact, atol=7e-4)
    np.testing.assert_allclose(query(*torus, points, UNSIGNED)[0], np.abs(exact), atol=7e-4)
    np.testing.assert_allclose(query(*torus, points, reach=0.01)[0], np.minimum(exact, 0.01), atol=7e-4)


def test_the_sign_is_right_around_sharp_edges_and_corners():
    spike = trimesh.convex.convex_hull([(0, 0, 0.6), (0.1, 0, -0.4), (-0.2, 0.1, -0.4), (-0.1, -0.3, -0.4)])
    points = scattered(4000) * (0.5, 0.5, 1.3)
    heights = np.einsum("pfx,fx->pf", points[:, None] - spike.triangles[:, 0], spike.face_normals)
    distance, _ = query(*scene('type="mesh" mesh="shape"', spike, placed=False), points)
    np.testing.assert_array_equal(distance < 0, heights.max(axis=1) < 0)


@pytest.mark.parametrize("kind", [*SIZES, "plane", "mesh"])
def test_rays_agree_with_mujoco_from_outside_and_inside(kind):
    shape = 'mesh="shape"' if kind == "mesh" else f'size="{SIZES.get(kind, "0 0 1")}"'
    model, data = scene(f'type="{kind}" {shape}', TORUS if kind == "mesh" else None)
    points, directions = scattered(), np.random.default_rng(2).normal(size=(400, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    senses = np.sign(query(model, data, points)[0])
    if kind == "plane":  # MuJoCo's rays do not see a plane from below
        points, directions, senses = points[senses > 0], directions[senses > 0], senses[senses > 0]
    rays = zip(points, directions * senses[:, None], strict=True)
    lengths = np.array([mujoco.mj_ray(model, data, *ray, None, 1, -1, np.zeros(1, np.int32)) for ray in rays])
    expected = np.where(lengths < 0, 10.0, np.minimum(senses * lengths, 10.0))
    assert (expected < 10).sum() > 40
    np.testing.assert_allclose(query(model, data, points, ALONG_NORMAL, directions)[0], expected, atol=1e-6)
