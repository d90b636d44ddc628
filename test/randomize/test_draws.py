"""The oracle is a batch with no `randomize`, whose files give every environment what one of them drew."""

import numpy as np
import pytest
import torch
from random_kit import CAMERA, CRATE, IMU, color, differences, images, scene, simulate, trace
from scipy import stats

from sensor_sim import ConfigError, Simulation, Snapshot
from sensor_sim.config.names import flatten
from sensor_sim.config.saved import from_dump, ros_parameters
from sensor_sim.config.schema import config_from_parameters

SENSORS = {
    "cam": CAMERA | {"channels": ["color", "depth", "segmentation", "detections", "flow"], "truth": True},
    "lidar": {"type": "lidar", "xyz": [-1, 0, 0.15], "rate": 50},
    "imu": IMU,
    "odometry": {"type": "odometry", "link": "crate", "origin": "start", "rate": 100},
    "touch": {"type": "contact_force", "link": "crate", "rate": 100},
}
RANDOMIZE = {
    "objects.crate.xyz": {"low": [-0.2, -0.2, 0.1], "high": [0.2, 0.2, 0.101]},
    "objects.crate.rpy": {"low": [0, 0, -3], "high": [0, 0, 3]},
    "objects.crate.color": {"low": [0, 0, 0], "high": 1},
    "sensors.cam.xyz": {"mean": [-1.5, 0, 1], "sigma": 0.1},
    "sensors.cam.fx": {"low": 20, "high": 40},
    "sensors.cam.distortion": {"choice": [[0.1, 0, 0, 0], [-0.05, 0.01, 0, 0]]},
    "sensors.cam.color.noise": {"low": 1, "high": 5},
    "sensors.lidar.rpy": {"mean": [0, 0, 0], "sigma": 0.05},
    "sensors.imu.gyroscope.random_walk": {"low": 0.1, "high": 1},
    "sensors.imu.accelerometer.bias": {"mean": [0, 0, 0], "sigma": 0.1},
    "sensors.odometry.xyz": {"mean": [0, 0, 0], "sigma": 0.1},
}
PHYSICS = {"objects.crate.mass": {"low": 1, "high": 9}, "objects.crate.friction": {"low": 0.1, "high": 0.5}}


@pytest.fixture
def file(tmp_path):
    return scene(tmp_path)


@pytest.fixture
def everything(file, tmp_path):
    looks = {"geoms.floor.texture": {"choice": images(tmp_path)}, "lights.lamp.brightness": {"low": 0.5, "high": 1.5}}
    return lambda **more: simulate(file, SENSORS, randomize=RANDOMIZE | PHYSICS | looks, **more)


def test_each_environment_gives_the_messages_of_a_file_that_holds_its_draws(file):
    with simulate(file, SENSORS, randomize=RANDOMIZE) as simulation:
        simulation.step(3)
        simulation.reset()
        draws, traces = [simulation.draws(env) for env in range(3)], trace(simulation, 20)
    assert {"cam/color/camera_info", "lidar/points", "imu/data"} <= differences(traces[0], traces[1])
    for env in (0, 2):
        with simulate(file, SENSORS, values=draws[env]) as plain:
            plain.step(3)
            plain.reset()
            assert differences(traces[env], trace(plain, 20)[env]) == set()


@pytest.mark.parametrize("renderer", ["raycast", "pathtrace", "pyrender"])
def test_lights_and_textures_look_as_they_would_from_the_model_file(tmp_path, file, renderer):
    randomize = {
        "geoms.floor.texture": {"choice": images(tmp_path)},
        "lights.lamp.xyz": {"low": [-1, -1, 2], "high": [1, 1, 3]},
        "lights.lamp.direction": {"low": [-1, -1, -2], "high": [1, 1, -2]},
        "lights.lamp.color": {"low": [0.2] * 3, "high": 0.7},
        "lights.headlight.brightness": {"low": 0.5, "high": 1.5},
    }
    sensors = {"cam": CAMERA | {"renderer": renderer}}
    with simulate(file, sensors, 2, randomize=randomize) as simulation:
        seen, draws = color(simulation), simulation.draws(1)
    words = [" ".join(map(str, draws[f"lights.lamp.{key}"])) for key in ("xyz", "direction", "color")]
    written = scene(
        tmp_path,
        lamp='pos="{}" dir="{}" diffuse="{}"'.format(*words),
        ambient=0.25 * draws["lights.headlight.brightness"],
        assets=f'<texture name="t" type="2d" file="{draws["geoms.floor.texture"]}"/><material name="m" texture="t"/>',
        floor='material="m"',
    )
    with simulate(written, sensors, 2) as plain:
        assert (seen[1] - color(plain)[1]).abs().max() <= 1
    assert (seen[1] - seen[0]).abs().max() > 20


@pytest.mark.parametrize(("n_envs", "posts"), [(1, 0), (3, 0), (2, 120)], ids=["alone", "batch", "merged bodies"])
def test_a_crate_weighs_its_drawn_mass_and_slides_by_its_drawn_friction(tmp_path, n_envs, posts):
    bodies = "".join(f'<body pos="{post} 9 0"><geom size="0.1"/></body>' for post in range(posts))
    slope, sensors = scene(tmp_path, gravity="6 0 -10", bodies=bodies), {"touch": SENSORS["touch"] | {"rate": None}}
    with simulate(slope, sensors, n_envs, {"objects.crate.size": [1, 1, 0.2]}, randomize=PHYSICS) as simulation:
        for _ in range(2):
            pressing = torch.stack([sample.data[:, 2] for sample in simulation.step(500)]).mean(dim=0)
            for env in range(n_envs):
                mass, friction = simulation.draws(env).values()
                assert pressing[env] == pytest.approx(10 * mass, rel=0.03)
                assert simulation.link_state("crate")[env, 7] == pytest.approx(6 - 10 * friction, rel=0.04)
            simulation.reset()


def test_a_link_swings_as_one_of_its_drawn_mass_would(tmp_path):
    arm = '<body name="arm" pos="2 0 2"><joint axis="0 1 0" damping="1"/><geom size=".1" pos="1 0 0" mass="{}"/></body>'
    sensors = {"wrist": {"type": "force_torque", "link": "arm"}}
    randomize = {"links.arm.mass": {"low": 2, "high": 9}}
    with simulate(scene(tmp_path, bodies=arm.format(1)), sensors, randomize=randomize) as simulation:
        drawn, mass = simulation.step(200)[-1].data, simulation.draws(2)["links.arm.mass"]
    with simulate(scene(tmp_path, bodies=arm.format(mass)), sensors) as plain:
        expected = plain.step(200)[-1].data
    torch.testing.assert_close(drawn.force[2], expected.force[2])
    torch.testing.assert_close(drawn.torque[2], expected.torque[2])


def test_draws_follow_their_distributions_and_depend_only_on_seed_key_environment_and_episode(file):
    randomize = {
        "objects.crate.mass": {"low": 1, "high": 3},
        "objects.crate.rpy": {"mean": [0, 0, 1], "sigma": [0, 0.1, 0.2], "high": [0, 0, 9]},
        "objects.crate.friction": {"choice": [0.1, 0.2, 0.3]},
    }
    with simulate(file, {}, 600, randomize=randomize) as simulation:
        mass, rpy, friction = map(np.array, zip(*(simulation.draws(env).values() for env in range(600)), strict=True))
    assert stats.kstest(mass, stats.uniform(1, 2).cdf).pvalue > 0.01
    assert stats.kstest(rpy[:, 2], stats.norm(1, 0.2).cdf).pvalue > 0.01
    assert stats.chisquare(np.unique(friction, return_counts=True)[1], [200] * 3).pvalue > 0.01
    assert not rpy[:, 0].any() and rpy[:, 1].max() == 0 and abs(np.corrcoef(mass, friction)[0, 1]) < 0.15
    for seed in (5, 6):
        with simulate(file, {}, 2, seed=seed, randomize={"objects.crate.mass": {"low": 1, "high": 3}}) as fewer:
            assert (fewer.draws(1)["objects.crate.mass"] == mass[1]) == (seed == 5)


def test_a_partial_reset_draws_anew_there_alone_and_a_rewind_repeats(everything):
    with everything() as simulation:
        first = simulation.draws(1)
        _, untouched = trace(simulation, 7), trace(simulation, 20)
        simulation.reset(rewind=True)
        simulation.step(7)
        simulation.reset([1])
        assert simulation.episodes.tolist() == [0, 1, 0] and simulation.draws(1) != first
        assert simulation.link_state("crate")[1, :3].tolist() == simulation.draws(1)["objects.crate.xyz"]
        assert simulation.sensors["cam"].options_in(1).fx == simulation.draws(1)["sensors.cam.fx"]
        later = trace(simulation, 20)
        assert differences(later[0], untouched[0]) == differences(later[2], untouched[2]) == set()
        simulation.reset(rewind=True)
        simulation.step(7)
        assert simulation.draws(1) == first and differences(trace(simulation, 20)[1], untouched[1]) == set()


def test_a_snapshot_carries_the_draws_and_the_lenses_of_pending_frames(everything, file, tmp_path):
    with everything(values={"sensors.cam.delay": 0.015}) as simulation:
        simulation.reset([2])
        simulation.step(7)
        simulation.sensors["cam"].configure(fx=50, envs=[1])
        simulation.snapshot().save(tmp_path / "saved.npz")
        expected = trace(simulation, 20), simulation.draws(2)
    with everything(values={"sensors.cam.delay": 0.015}) as other:
        other.restore(Snapshot.load(tmp_path / "saved.npz"))
        assert (trace(other, 20), other.draws(2)) == expected
    with simulate(file, SENSORS) as plain, pytest.raises(ConfigError, match="randomize section differs"):
        plain.restore(Snapshot.load(tmp_path / "saved.npz"))


def test_draws_outlast_a_spawn_a_deletion_and_a_refresh(everything):
    with everything() as simulation:
        simulation.step(7)
        expected = trace(simulation, 3), trace(simulation, 20)
        simulation.reset(rewind=True)
        simulation.step(7)
        simulation.spawn("far", CRATE | {"xyz": [500, 0, -50], "static": True})
        simulation.delete("far")
        assert trace(simulation, 3) == expected[0]  # The sweep that was under way ends here.
        simulation.world.model.light_bulbradius[0] = 0.1
        simulation.refresh()
        assert trace(simulation, 20) == expected[1]


def test_an_entity_that_takes_a_deleted_one_s_name_gets_none_of_its_draws(file):
    randomize = {key: RANDOMIZE[key] for key in ("objects.crate.xyz", "objects.crate.color")}
    with simulate(file, {"cam": CAMERA}, randomize=randomize) as simulation, simulate(file, {"cam": CAMERA}) as plain:
        simulation.delete("crate")
        simulation.spawn("crate", CRATE)
        simulation.reset(keep_entities=True)
        assert torch.equal(color(simulation), color(plain))
        simulation.reset()
        assert simulation.link_state("crate")[1, :3].tolist() == simulation.draws(1)["objects.crate.xyz"]
        assert not torch.equal(color(simulation), color(plain))


def test_faults_act_on_environments_that_differ_as_on_any(file):
    faults = {
        "spike": {"sensor": "imu", "type": "spike", "probability": 0.5, "size": 3},
        "mud": {"sensor": "cam", "type": "blocked", "region": [0, 0, 0.5, 0.5]},
        "zoom": {"sensor": "cam", "type": "set", "start": 0.01, "end": 0.02, "values": {"fx": 90}},
    }
    sensors = {"imu": IMU, "cam": CAMERA}
    randomize = {key: RANDOMIZE[key] for key in ("sensors.cam.fx", "sensors.imu.gyroscope.random_walk")}
    with simulate(file, sensors, randomize=randomize, faults=faults) as simulation:
        drawn, draws = trace(simulation, 20), simulation.draws(2)
    with simulate(file, sensors, values=draws, faults=faults) as plain:
        assert differences(drawn[2], trace(plain, 20)[2]) == set()


def test_the_saved_settings_and_a_dump_give_the_same_draws(everything):
    with everything() as simulation:
        config, draws = simulation.config, simulation.draws(1)
    dump = from_dump({name: value for name, value, _ in ros_parameters(config, {})})
    for parameters in (config.parameters(), flatten(config.parameters()), dump):
        with Simulation(config_from_parameters(parameters), 2) as again:
            assert again.draws(1) == draws


RANGE = {"low": 1, "high": 2}


@pytest.mark.parametrize(
    ("key", "distribution", "cause"),
    [
        ("object.crate.mass", RANGE, "objects"),
        ("objects.crat.mass", RANGE, "crate"),
        ("objects.crate.size", RANGE, "KEY is one of"),
        ("objects.crate.mass", 3, "give low and high"),
        ("objects.crate.mass", {"low": 1}, "give low and high"),
        ("objects.crate.mass", {"low": 1, "hihg": 2}, "hihg"),
        ("objects.crate.mass", {"low": 2, "high": 1}, "low is above high"),
        ("objects.crate.mass", {"mean": 1, "sigma": 0.5}, "greater than.*-1.0"),
        ("objects.crate.xyz", RANGE, "xyz"),
        ("objects.crate.xyz", {"low": [0, 0], "high": [1, 1, 1]}, "different lengths"),
        ("objects.crate.color", {"choice": [[255, 0, 0]]}, "255"),
        ("objects.crate.texture", {"choice": ["none.png"]}, "there is no file"),
        ("objects.crate.texture", {"choice": [__file__]}, "cannot read the image"),
        ("objects.post.xyz", {"choice": [[0, 0, 1]]}, "fixed to the world"),
        ("objects.post.mass", RANGE, "no mass that moves"),
        ("geoms.flor.friction", RANGE, "floor"),
        ("lights.headlight.xyz", {"choice": [[0, 0, 1]]}, "no xyz of its own"),
        ("sensors.cm.fx", RANGE, "cam"),
        ("sensors.cam.width", {"choice": [8]}, "cannot change while running"),
        ("sensors.cam.delay", RANGE, "cannot differ between environments"),
    ],
)
def test_a_key_that_cannot_be_drawn_is_refused_by_name(file, key, distribution, cause):
    objects = {"crate": CRATE, "post": CRATE | {"static": True, "xyz": [2, 2, 0]}}
    with pytest.raises(ConfigError, match=f"randomize.*{cause}"):
        simulate(file, {"cam": CAMERA}, objects=objects, randomize={key: distribution})


def test_draws_that_do_not_go_together_refuse_the_reset_and_change_nothing(file):
    randomize = {"sensors.cam.near": {"choice": [0.1, 0.1, 5]}, "sensors.cam.far": {"choice": [9, 9, 4]}}
    with simulate(file, {"cam": CAMERA}, 1, randomize=randomize) as simulation:
        with pytest.raises(ConfigError, match=r"a draw was refused.*far"):
            for _ in range(200):
                before = simulation.draws(), simulation.episodes.tolist(), simulation.sensors["cam"].options_in(0)
                simulation.reset()
        assert (simulation.draws(), simulation.episodes.tolist(), simulation.sensors["cam"].options_in(0)) == before


def test_a_robot_starts_where_it_was_drawn_and_drives_from_there():
    rover = {"file": "package://sensor_sim/config/models/rover.urdf.xacro"}
    randomize = {
        "robots.rover.xyz": {"low": [-5, -5, 0.2], "high": [5, 5, 0.2]},
        "robots.rover.rpy": {"low": [0, 0, -3], "high": [0, 0, 3]},
        "robots.rover.mass": {"low": 5, "high": 15},
    }
    with simulate("ground", {}, 2, objects={}, robots={"rover": rover}, randomize=randomize) as simulation:
        for _ in range(4):
            simulation.drive(0.5)
            simulation.step(250_000_000 // simulation.step_ns)
        states = simulation.link_state(simulation.world.names.links[simulation.world.entities["rover"].root])
        for env, state in enumerate(states.numpy()):
            start, (_, _, yaw), _ = simulation.draws(env).values()
            way = state[:2] - start[:2]
            assert 0.2 < np.linalg.norm(way) < 0.55 and np.arctan2(way[1], way[0]) == pytest.approx(yaw, abs=0.05)
