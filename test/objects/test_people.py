import numpy as np
import pytest
from object_kit import CRATE, SQUARE, advance, path, state, track, turn_between, yaw

from sensor_sim import ConfigError


def surface_heights(sim):
    """Of all vertices of all meshes."""
    model, data = sim.world.model, sim.world.physics.data(0)
    heights = []
    for geom in np.flatnonzero(model.geom_dataid >= 0):
        mesh = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        heights += [vertices @ data.geom_xmat[geom, 6:] + data.geom_xpos[geom, 2]]
    return np.concatenate(heights)


def test_a_person_with_no_path_stands_on_z_and_can_be_moved(place):
    sim = place({"guard": {"shape": "person", "xyz": [0, 0, 0.5]}})
    advance(sim, 0.1)
    assert np.quantile(surface_heights(sim), [0, 1]) == pytest.approx((0.5, 2.25), abs=1e-5)
    sim.set_pose("guard", (1, 2, 0))
    assert state(sim, "guard/torso")[:2].tolist() == [1, 2]


@pytest.mark.parametrize("speed", [0.4, 1.3])
def test_a_walker_has_a_foot_planted_on_the_floor_and_limbs_with_true_velocities(place, speed):
    sim = place({"walker": {"shape": "person", "path": path(f"time,x,y\n0,0,0\n10,0,{10 * speed}\n")}})
    links = ["walker", "walker/left_foot", "walker/right_foot", "walker/left_forearm"]
    states = track(sim, links, 1.5)
    np.testing.assert_allclose(yaw(states[:, 0]), np.pi / 2, atol=1e-6)
    differences = (states[2:, :, :3] - states[:-2, :, :3]) / 0.004
    np.testing.assert_allclose(states[1:-1, :, 7:10], differences, atol=0.01)
    # The foot that bears the weight hardly moves, while the other overtakes the body.
    assert np.median(np.abs(states[:, 1:3, 8]).min(axis=1)) < 0.15 * speed
    assert states[:, 1, 8].max() > 2 * speed
    ahead = states[:, :, 1] - states[:, :1, 1]
    assert np.corrcoef(ahead[:, 1], ahead[:, 3])[0, 1] < -0.7  # An arm swings against the leg below it.
    for _ in range(20):
        advance(sim, 0.06)
        assert abs(surface_heights(sim).min()) < 0.012


def test_a_walker_faces_along_a_loop_and_each_lap_is_the_same(place):
    sim = place({"walker": {"shape": "person", "path": path(SQUARE, loop=True)}}, world={"timestep": 0.01})
    states = track(sim, ["walker", "walker/left_foot"], 9)
    assert turn_between(yaw(states[99:800:200, 0]), np.pi / 2 * np.arange(4)).max() < 1e-3
    np.testing.assert_allclose(states[199:800:200, 0, :2], [(2.4, 0), (2.4, 2.4), (0, 2.4), (0, 0)], atol=1e-3)
    np.testing.assert_allclose(states[800:, :, :3], states[:100, :, :3], atol=1e-6)
    assert np.linalg.norm(np.diff(states[:, 1, :3], axis=0), axis=1).max() < 0.06


def test_a_walker_who_stops_stands_upright_and_faces_as_before(place):
    walk = path("time,x,y\n0,0,0\n1,-1,0\n3,-1,0\n4,-1,1\n")
    sim = place({"walker": {"shape": "person", "path": walk}}, world={"timestep": 0.01})
    for seconds, heading in ((2, np.pi), (5, np.pi / 2)):
        advance(sim, seconds)
        assert turn_between(yaw(state(sim, "walker")), heading) < 1e-3
        assert np.quantile(surface_heights(sim), [0, 1]) == pytest.approx((0, 1.75), abs=1e-3)


def test_a_walker_is_seen_but_pushes_nothing_and_has_no_joints_to_report(place):
    rays = {"type": "lidar", "link": "world", "rings": 1, "columns": 8, "xyz": [3, 0, 1.25], "rolling": False}
    sim = place(
        {
            "walker": {"shape": "person", "path": path("time,x,y\n0,0,0\n2,2,0\n")},
            "crate": CRATE | {"size": [0.1, 0.5, 1.0], "xyz": [0.5, 0, 0.5]},
        },
        sensors={"lidar": rays},
    )
    advance(sim, 1.0)
    assert state(sim, "crate")[:2] == pytest.approx((0.5, 0), abs=1e-9)
    scan = sim.sensors["lidar"].capture()
    ranges = scan.data.ranges.numpy()
    assert ranges[np.isfinite(ranges) & (ranges > 0)].tolist() == pytest.approx([3 - 1 - 0.125], abs=0.01)
    assert sim.world.entities["walker"].joints == () and not sim.world.robots
    with pytest.raises(ConfigError):
        sim.command(effort={"walker/torso": 1.0})


def test_a_camera_sees_a_walker_come_nearer(place):
    eye = {"type": "camera", "xyz": [3, 0, 1.25], "look_at": [0, 0, 1.25], "width": 9, "height": 9, "rate": 0}
    walker = {"shape": "person", "path": path("time,x,y\n0,0,0\n2,2,0\n")}
    sim = place({"walker": walker}, sensors={"eye": eye | {"channels": ["depth"]}})
    for distance in (2.5, 2):
        advance(sim, 0.5)
        depth = sim.sensors["eye"].capture(truth=True).data.depth
        assert float(depth[0, 4, 4]) == pytest.approx(distance - 0.125, abs=0.01)
