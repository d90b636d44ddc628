import gc
import logging
import math
import weakref

import numpy as np
import pytest
from PIL import Image
from spawn_kit import BALL, PENDULUM, ROVER, advance, fingerprints, state, wall, write

from sensor_sim import ConfigError, Simulation

FLIGHT = "".join(f"{t / 10} {0.1 * t} 0 1 0 0 {math.sin(t / 20)} {math.cos(t / 20)}\n" for t in range(30))
NOISY_IMU = {"type": "imu", "rate": 100, "delay": 0.03, "jitter": 0.004, "drop_probability": 0.1, "truth": True}
NOISY_IMU |= {"gyroscope": {"noise": 0.01, "random_walk": 0.1, "bias_sigma": 0.1}, "history": 3}


def arm(**keys):
    return {"file": write("arm.xml", PENDULUM), **keys}


def test_a_spawned_ball_falls_from_then_on_in_every_environment(make):
    sim = make(n_envs=2)
    advance(sim, 0.3)
    sim.spawn("ball", {**BALL, "xyz": [1, 2, 5]})
    assert (sim.time_ns, sim.spawned) == (300_000_000, ["ball"])
    advance(sim, 0.5)
    for env in range(2):
        assert state(sim, "ball", env)[:3] == pytest.approx([1, 2, 5 - 9.81 * 0.5**2 / 2], abs=0.006)
    sim.delete("ball")
    assert sim.spawned == [] and "ball" not in sim.world.entities


def test_what_is_spawned_at_the_start_runs_as_it_would_from_the_file(make):
    objects = {"ball": {**BALL, "xyz": [0.05, 0, 1]}}
    rover = {**ROVER, "namespace": "rover", "frame_prefix": "rover/"}
    sensors = {"rover_imu": {"delay": 0.01}, "push": {"type": "contact_force", "link": "rover/base_link", "rate": 50}}
    filed, spawned = make(robots={"rover": rover}, objects=objects, sensors=sensors), make()
    spawned.spawn_robot("rover", ROVER, sensors)
    spawned.spawn("ball", objects["ball"])
    assert {name: each.topics for name, each in spawned.sensors.items()} == {
        name: each.topics for name, each in filed.sensors.items()
    }
    for sim in (filed, spawned):
        sim.drive(0.4, 0.5)
    assert fingerprints(advance(spawned, 0.6)) == fingerprints(advance(filed, 0.6))
    assert np.array_equal(spawned.world.qpos, filed.world.qpos)


def test_deleting_a_support_drops_what_lay_on_it(make):
    table = {"shape": "box", "size": [1, 1, 1], "xyz": [0, 0, 0.5], "static": True}
    sim = make(objects={"table": table, "ball": {**BALL, "xyz": [0, 0, 1.1]}})
    advance(sim, 0.2)
    sim.delete("table")
    advance(sim, 0.3)
    assert state(sim, "ball")[2] == pytest.approx(1.1 - 9.81 * 0.3**2 / 2, abs=0.005)


@pytest.mark.parametrize("n_envs", [1, 2])
def test_other_sensors_keep_their_stamps_noise_and_pending_samples(make, n_envs):
    lidar = {"type": "lidar", "link": "rig", "max_range": 8, "delay": 0.05, "noise": 0.01, "random_walk": 0.01}
    sensors = {"imu": {**NOISY_IMU, "link": "rig"}, "lidar": {**lidar, "columns": 90, "rings": 2}}
    sensors |= {"odometry": {"type": "odometry", "link": "rig", "rate": 30, "linear_velocity": {"noise": 0.1}}}
    # This IMU shares its group, and its entity comes before the rig in the model.
    sensors = {"lost": {**NOISY_IMU, "link": "arm/base"}, **sensors}
    robots = {"arm": arm(xyz=[50, 0, 0]), "rig": {"trajectory": {"file": write("flight.tum", FLIGHT)}}}
    robots["rig"]["frame_prefix"] = ""
    plain, changed = (make(n_envs, robots=robots, objects={"wall": wall(4)}, sensors=sensors) for _ in range(2))
    handle, samples = changed.sensors["imu"], []
    for change in (
        lambda: changed.spawn("ball", {**BALL, "xyz": [-40, 0, 3]}),
        lambda: changed.delete("arm"),
        lambda: changed.spawn_robot("other", arm(xyz=[60, 0, 0]), {"new": {**NOISY_IMU, "link": "other/base"}}),
        lambda: changed.delete("ball"),
    ):
        samples += advance(changed, 0.074, truth=True)
        change()
    samples += advance(changed, 0.3, truth=True)
    kept = {"imu", "lidar", "odometry"}
    assert fingerprints(samples, kept) == fingerprints(advance(plain, 0.596, truth=True), kept)
    assert handle is changed.sensors["imu"]
    assert [each.tolist() for each in handle.counts()] == [each.tolist() for each in plain.sensors["imu"].counts()]
    assert handle.read_history().data.angular_velocity.equal(plain.sensors["imu"].read_history().data.angular_velocity)


def sweeping(make, **parameters):
    lidar = {"type": "lidar", "xyz": [0, 0, 1], "columns": 4, "rings": 1, "rate": 10}
    return make(sensors={"lidar": lidar}, **parameters)


def nearest_by_stamp(samples):
    return {round(each.stamp_ns / 1e9, 3): round(float(each.data.ranges.min()), 3) for each in samples}


def test_a_sweep_shows_the_entities_of_its_stamp(make):
    sim = sweeping(make, objects={"far": wall(5), "farthest": wall(-7)})
    samples = advance(sim, 0.102)
    sim.spawn("near", wall(3))
    samples += advance(sim, 0.02)
    sim.spawn("nearer", wall(2))
    samples += advance(sim, 0.08)
    sim.delete("nearer")
    sim.delete("near")
    samples += advance(sim, 0.198)
    sim.delete("far")  # This is at the very start of a sweep.
    samples += advance(sim, 0.1)
    assert nearest_by_stamp(samples) == {0.0: 5, 0.1: 5, 0.2: 2, 0.3: 5, 0.4: 7}


def test_a_snapshot_holds_the_entities_and_the_sweep_under_way(make, tmp_path):
    sim = sweeping(make, objects={"far": wall(5), "near": wall(3)})
    start = sim.snapshot()
    advance(sim, 0.12)
    sim.spawn_robot("rover", {**ROVER, "xyz": [0, 9, 0.1]}, {"rover_imu": {"delay": 0.02}})
    sim.drive(0.3, 0.2)
    advance(sim, 0.1)
    sim.delete("near")
    sim.spawn("near", wall(4))
    sim.sensors["rover_imu"].configure(delay=0.03)
    sim.snapshot().save(tmp_path / "run.npz")
    expected = advance(sim, 0.3)
    assert nearest_by_stamp(each for each in expected if each.sensor == "lidar") == {0.2: 3, 0.3: 4, 0.4: 4}
    for other in (sim, sweeping(make, objects={"far": wall(5), "near": wall(3)})):
        other.restore(type(start).load(tmp_path / "run.npz"))
        assert other.spawned == ["rover", "near"]
        assert fingerprints(advance(other, 0.3)) == fingerprints(expected)
    sim.restore(start)
    assert (sim.spawned, list(sim.sensors), nearest_by_stamp(advance(sim, 0.1))) == ([], ["lidar"], {0.0: 3})


def test_a_snapshot_of_another_simulation_spawns_nothing(make):
    one, other = make(seed=1), make(seed=2)
    one.spawn("ball", BALL)
    world = other.world
    with pytest.raises(ConfigError, match="seed is 1, not 2"):
        other.restore(one.snapshot())
    assert other.world is world and other.spawned == []
    other.step()


def test_a_spawned_robot_drives_and_its_sensors_join_the_schedule(make):
    sim = make(robots={"first": ROVER})
    advance(sim, 0.254)
    drive = {"timeout": 0, "max_acceleration": 3.0}
    sim.spawn_robot("second", {**ROVER, "rpy": [0, 0, math.pi / 2], "xyz": [0, 2, 0.06], "drive": drive})
    assert sim.sensors["second_odom"].topics["odom"].absolute_name == "/second/odom"
    assert sim.sensors["odom"].topics["odom"].absolute_name == "/odom"
    sim.drive(0.5, robot="second")
    samples = advance(sim, 1.5)
    stamps = {name: [each.stamp_ns for each in samples if each.sensor == name] for name in ("imu", "second_imu")}
    assert stamps["second_imu"] == stamps["imu"]
    travelled = state(sim, sim.world.names.links[sim.world.entities["second"].root])[1] - 2
    assert travelled == pytest.approx(0.5 * 1.5 - 0.5**2 / 6, abs=0.03)
    assert float(sim.sensors["second_odom"].read().data.position[0, 0]) == pytest.approx(travelled, abs=0.02)
    counts = sim.sensors["second_imu"].counts()
    assert counts.scheduled == counts.delivered + counts.pending + counts.skipped and counts.skipped > 0

    handle = sim.sensors["second_imu"]
    sim.delete("second")
    assert {each.sensor for each in advance(sim, 0.1)} == set(sim.sensors) == {"imu", "odom"}
    with pytest.raises(ConfigError, match="'second_imu' has been deleted"):
        handle.read()


def test_commands_scripts_and_trajectories_go_on(make):
    robots = {name: arm(xyz=[0, y, 0]) for y, name in enumerate(["gone", "scripted", "held", "led"])}
    world = {"script": write("script.csv", "time,gone/swing,scripted/swing\n0,0,0\n1,1,-1\n")}
    plain, changed = (make(robots=robots, world=world) for _ in range(2))
    for sim in (plain, changed):
        sim.command(position={"held/swing": 0.7})
        sim.follow(["gone/swing", "led/swing"], [1.0], [[0.3, -0.6]])
        advance(sim, 0.1)
    changed.delete("gone")
    changed.spawn_robot("new", arm(xyz=[0, -1, 0]))
    for sim in (plain, changed):
        advance(sim, 0.6)
    for joint in ("scripted/swing", "held/swing", "led/swing"):
        assert abs(plain.joint_state(joint)[0, 0]) > 0.25
        assert changed.joint_state(joint).numpy() == pytest.approx(plain.joint_state(joint).numpy(), abs=1e-12)


def test_a_spawned_path_starts_at_the_spawn_and_others_go_on(make):
    path = {"file": write("path.csv", "time,x,y\n0,0,0\n4,4,0\n")}
    sim = make(objects={"first": {"shape": "person", "path": path}})
    advance(sim, 1.0)
    sim.spawn("second", {"shape": "person", "path": path, "xyz": [0, 3, 0]})
    advance(sim, 1.0)
    assert [state(sim, name)[0] for name in ("first", "second")] == pytest.approx([2, 1], abs=0.02)


def test_a_reset_goes_back_to_the_files_entities(make):
    sensors = {"a": {**NOISY_IMU, "link": "arm/base"}, "b": {**NOISY_IMU, "link": "other/base"}}
    parameters = {"robots": {"arm": arm(), "other": arm(xyz=[0, 1, 0])}, "sensors": sensors}
    parameters["objects"] = {"ball": {**BALL, "xyz": [3, 0, 1]}}
    plain, sim = make(2, **parameters), make(2, **parameters)
    first_run, handle = fingerprints(advance(plain, 0.2)), sim.sensors["a"]
    config = sim.config

    def change():
        advance(sim, 0.1)
        sim.delete("arm")
        sim.delete("ball")
        sim.spawn("ball", {**BALL, "xyz": [9, 0, 9]})
        sim.spawn_robot("arm", arm(xyz=[0, 5, 0]))
        advance(sim, 0.1)

    change()
    assert sim.config == config
    sim.reset(envs=[1])
    assert state(sim, "ball", 1)[:3].tolist() == [9, 0, 9] and state(sim, "ball", 0)[2] < 9
    sim.reset(keep_entities=True)
    assert sim.spawned == ["ball", "arm"]
    sim.reset(rewind=True)
    assert (sim.spawned, list(sim.sensors), sim.sensors["a"]) == ([], ["a", "b"], handle)
    assert fingerprints(advance(sim, 0.2)) == first_run

    change()
    advance(plain, 0.2)
    for each in (sim, plain):
        each.reset()
    assert state(sim, "ball")[:3].tolist() == [3, 0, 1]
    assert fingerprints(advance(sim, 0.2)) == fingerprints(advance(plain, 0.2))
    sim.restore(sim.snapshot())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda sim: sim.spawn("ball", BALL), "already an entity or a link 'ball'"),
        (lambda sim: sim.spawn("base_link", BALL), "already an entity or a link"),
        (lambda sim: sim.spawn("a b", BALL), "cannot name an entity"),
        (lambda sim: sim.spawn(3, BALL), "cannot name an entity"),
        (lambda sim: sim.spawn("box", {"shape": "box"}), "needs size"),
        (lambda sim: sim.spawn("box", "box"), "objects.box"),
        (lambda sim: sim.spawn("box", {"file": "nowhere.stl"}), "nowhere.stl"),
        (lambda sim: sim.spawn("box", {"file": write("bad.xml", "<mujoco><body")}), "bad.xml"),
        (lambda sim: sim.spawn("box", {**BALL, "path": {"file": write("bad.csv", "time\n")}}), "bad.csv"),
        (lambda sim: sim.spawn_robot("twin", {}), "give one of file"),
        (lambda sim: sim.spawn_robot("twin", {**ROVER, "namespace": ""}), "different values of namespace"),
        (lambda sim: sim.spawn_robot("twin", {**ROVER, "frame_prefix": ""}), "already a sensor 'imu'"),
        (lambda sim: sim.spawn_robot("twin", ROVER, {"x": {"type": "imu", "link": "nose"}}), "unknown link 'nose'"),
        (lambda sim: sim.spawn_robot("twin", ROVER, {"twin_imu": {"topics": {"data": "/odom"}}}), "'/odom' is taken"),
        (lambda sim: sim.delete("bal"), "Did you mean 'ball'"),
        (lambda sim: sim.delete("ball"), "cannot delete 'ball': sensors.touch: .*unknown link 'ball'"),
    ],
)
def test_a_refused_change_changes_nothing(make, change, reason):
    sensors = {"imu": {"delay": 0.02}, "touch": {"type": "contact", "link": "base_link", "exclude_links": ["ball"]}}
    sim = make(robots={"rover": ROVER}, objects={"ball": {**BALL, "xyz": [2, 0, 1]}}, sensors=sensors)
    advance(sim, 0.05)
    saved, world = sim.snapshot(), sim.world
    with pytest.raises(ConfigError, match=reason):
        change(sim)
    assert sim.world is world and sim.spawned == []
    after_refusal = fingerprints(advance(sim, 0.05))
    sim.restore(saved)
    assert after_refusal == fingerprints(advance(sim, 0.05))


def test_labels_keep_their_ids(make):
    camera = {"type": "camera", "xyz": [0, 0, 1], "width": 16, "height": 12, "channels": ["segmentation"], "rate": 0}
    sim = make(objects={"first": wall(-9), "second": wall(5)}, sensors={"camera": camera})

    def seen():
        label = int(sim.sensors["camera"].capture().data.segmentation[0, 6, 8])
        return label, sim.sensors["camera"].model.label_names("camera")[label]

    label, name = seen()
    assert name == "second"
    sim.delete("first")
    assert seen() == (label, "second")
    sim.spawn("third", wall(2))
    assert seen() == (label + 1, "third")
    saved = sim.snapshot()
    sim.reset()
    sim.spawn("fourth", wall(2))
    assert seen() == (label + 1, "fourth")
    sim.restore(saved)
    assert seen() == (label + 1, "third")


def test_pictures_are_those_of_a_file_with_the_same_textured_entities(make):
    def poster(name, x, color):
        assets = f'<texture name="t" type="cube" builtin="checker" rgb1="{color}" width="32" height="32"/>'
        body = '<body><geom type="box" size=".1 .2 .2" material="m"/></body>'
        xml = f'<mujoco><asset>{assets}<material name="m" texture="t"/></asset><worldbody>{body}</worldbody></mujoco>'
        return {"file": write(f"{name}.xml", xml), "xyz": [1, x, 1]}

    def picture(sim):
        return sim.sensors["camera"].capture().data.color.numpy()

    camera = {"type": "camera", "xyz": [0, 0, 1], "width": 32, "height": 24, "channels": ["color"]}
    parameters = {"world": {"file": "room"}, "sensors": {"camera": camera}}
    red, green, blue = poster("red", 0.3, "1 0 0"), poster("green", 0, "0 1 0"), poster("blue", -0.3, "0 0 1")
    sim = make(objects={"poster": red}, **parameters)
    first = picture(sim)
    sim.spawn("green", green)
    assert np.array_equal(picture(sim), picture(make(objects={"poster": red, "green": green}, **parameters)))
    for name in ("green", "poster"):
        sim.delete(name)
    sim.spawn("poster", blue)  # Its assets have the names of those that the first one left.
    assert np.array_equal(picture(sim), picture(make(objects={"poster": blue}, **parameters)))
    assert not np.array_equal(picture(sim), first)
    sim.reset()
    assert np.array_equal(picture(sim), first)


GRIP = """<mujoco><worldbody>
  <body name="bystander" pos="5 0 0"><geom size=".1"/></body>
  <body name="pad"><geom type="box" size=".05 .05 .01" pos="0 0 -.01"/></body>
  <body name="block" pos="0 0 .0195"><joint name="across" type="slide" axis="1 0 0"/><joint type="slide"/>
    <geom size=".02" mass="1" solref=".05 1"/></body>
</worldbody></mujoco>"""


def test_sensors_that_remember_bodies_follow_their_new_ids(make):
    warmth = {"type": "temperature_grid", "link": "pad", "rate": 50, "grid_size": [2, 2, 1]}
    warmth["properties_dict"] = {"pad": {"conductivity": 200.0}, "block": {"base_temperature": 90.0}}
    gel = {"type": "elastomer_taxel", "link": "pad", "rate": 50, "rows": 3, "columns": 3, "spacing": 0.002}
    world = {"file": write("grip.xml", GRIP)}
    plain, changed = (make(world=world, sensors={"warmth": warmth, "gel": gel}) for _ in range(2))
    for sim in (plain, changed):
        sim.command(effort={"across": 5.0})
        advance(sim, 0.2)
    changed.delete("bystander")
    changed.spawn("ball", {**BALL, "xyz": [3, 0, 0], "static": True})
    changed.spawn("other", {**BALL, "xyz": [4, 0, 0], "static": True})
    assert fingerprints(advance(changed, 0.1)) == fingerprints(advance(plain, 0.1))
    assert plain.sensors["warmth"].read().data.temperature.max() > 22.001


def test_edits_keyframes_and_unnamed_links_outlast_a_change(make):
    xml = """<mujoco><worldbody>
      <body name="first" pos="0 0 9"><freejoint/><geom size=".1"/></body>
      <body pos="1 0 9"><freejoint/><geom size=".1"/></body></worldbody>
      <keyframe><key name="up" qpos="0 0 9 1 0 0 0 1 0 20 1 0 0 0" qvel="0 0 0 0 0 0 2 0 0 0 0 0"/></keyframe>
    </mujoco>"""
    sim = make(world={"file": write("world.xml", xml), "keyframe": "up"})
    sim.world.model.opt.gravity[2] = -1.0
    sim.world.model.body_mass[2] = 7.0
    sim.refresh()
    sim.delete("first")
    sim.spawn("ball", {**BALL, "xyz": [5, 0, 3]})
    sim.reset(keep_entities=True)
    advance(sim, 1.0)
    assert state(sim, "body_2")[:3] == pytest.approx([3, 0, 19.5], abs=0.002)
    assert state(sim, "ball")[:3] == pytest.approx([5, 0, 2.5], abs=0.002)
    assert sim.world.model.body("body_2").mass == 7.0
    sim.world.model.body("body_2").mass = 8.0
    sim.reset()
    assert sim.world.model.body_mass[2] == 8.0

    sim.world.model.geom_bodyid[0] = 2
    with pytest.raises(ConfigError, match="geom_bodyid was edited"):
        sim.spawn("ball", BALL)
    sim.world.model.geom_bodyid[0] = 1


def test_an_entity_may_have_the_name_of_anothers_joint(make):
    sim = make(robots={"arm": arm()})
    sim.set_joint_state(position={"swing": 1.0})
    sim.command(position={"swing": 1.0})
    sim.spawn("swing", {**BALL, "xyz": [5, 0, 1]})
    sim.delete("swing")
    assert sim.joint_state("swing")[0, 0] == 1.0
    assert sim.world.actuation.position_targets(0, ["swing"]) == [1.0]


def test_a_spawned_entitys_material_keeps_its_edit_and_its_texture_warns(make, caplog):
    sim = make()
    sim.spawn("ball", {**BALL, "color": [1, 1, 0]})
    sim.spawn_robot("arm", arm())
    sim.world.model.material("arm/grid").rgba = [0, 1, 0, 1]
    sim.world.model.tex_data[-1] += 1
    sim.delete("ball")
    assert sim.world.model.material("arm/grid").rgba.tolist() == [0, 1, 0, 1]
    assert "tex_data was edited: spawned entities lose such edits" in caplog.text


EYE = {"type": "camera", "xyz": [0, 0, 1], "width": 16, "height": 8, "channels": ["color"], "rate": 0}


def painted_half(name, side, colour, size=200):
    """An object that fills one half of the `EYE`'s picture, with a plain image."""
    Image.new("RGB", (size, size), colour).save(f"{name}.png")
    write(f"{name}.mtl", f"newmtl paint\nKd 1 1 1\nmap_Kd {name}.png\n")
    corners = f"v 2 0 -9\nv 2 {9 * side} 0\nv 2 0 9\nv 3 0 0\nvt 0 0\nvt 1 0\nvt 0 1\n"
    write(f"{name}.obj", f"mtllib {name}.mtl\nusemtl paint\n{corners}f 1/1 2/2 3/3\nf 1/1 4/2 3/3\n")
    return {"file": f"{name}.obj", "static": True}


def test_a_spawned_image_of_one_black_texel_is_not_taken_for_a_large_one_of_the_world(make):
    left, right = painted_half("left", 1, (200, 0, 0)), painted_half("right", -1, (0, 0, 0), size=1)
    changed, whole = (make(objects={"left": left} | more, sensors={"eye": EYE}) for more in ({}, {"right": right}))
    changed.spawn("right", right)
    seen, expected = (sim.sensors["eye"].capture().data.color[0, 2, [2, 13]].int() for sim in (changed, whole))
    assert seen.tolist() == expected.tolist()


def test_a_worlds_large_images_outlast_changes_and_a_refresh_and_are_edited_before_them(make):
    objects = {"left": painted_half("left", 1, (200, 0, 0)), "right": painted_half("right", -1, (0, 0, 200))}
    sim = make(objects=objects, sensors={"eye": EYE})

    def halves():
        return sim.sensors["eye"].capture().data.color[0, 2, [2, 13]].tolist()

    before, texels = halves(), sim.world.model.ntexdata
    assert np.argmax(before, axis=1).tolist() == [0, 2]
    sim.spawn("ball", {**BALL, "xyz": [-3, 0, 1]})
    sim.spawn_robot("arm", arm(xyz=[-3, 3, 0]))
    assert sim.world.model.ntexdata < texels - 3 * 200 * 200 and halves() == before
    sim.world.model.mesh_normal[-1] *= -1
    sim.refresh()
    sim.delete("ball")
    assert halves() == before
    sim.world.model.tex_data[-1] += 1
    with pytest.raises(ConfigError, match=r"tex_data was edited.*before the first change"):
        sim.refresh()
    sim.world.model.tex_data[-1] -= 1
    sim.reset()
    sim.world.model.tex_data[:] = 200
    sim.spawn("ball", {**BALL, "xyz": [-3, 0, 1]})
    assert np.min(halves()) > 100  # Both are grey now.


def test_a_loose_cloth_goes_whole(make):
    cloth = '<flexcomp name="cloth" type="grid" count="3 3 1" spacing=".1 .1 .1" dim="2" pos="0 0 1">'
    cloth += '<edge equality="true"/>'
    xml = f'<mujoco><worldbody>{cloth}</flexcomp><body name="post"><geom size=".1"/></body></worldbody></mujoco>'
    sim = make(world={"file": write("cloth.xml", xml)})
    sim.delete("cloth_4")
    assert list(sim.world.entities) == ["post"]


def test_a_handle_does_not_become_a_sensor_of_another_type(make):
    sim = make()
    sim.spawn_robot("arm", arm(), {"probe": {"type": "imu", "link": "arm/base"}})
    handle = sim.sensors["probe"]
    sim.delete("arm")
    sim.spawn_robot("arm", arm(), {"probe": {"type": "gnss", "link": "arm/base"}})
    assert handle.is_deleted and sim.sensors["probe"] is not handle


def test_replaced_worlds_do_not_pile_up(make):
    sim, worlds = sweeping(make), []
    gc.disable()
    try:
        for _ in range(25):
            sim.spawn("ball", BALL)
            worlds.append(weakref.ref(sim.world))
            sim.delete("ball")
        assert [world() for world in worlds] == [None] * 25
    finally:
        gc.enable()


def test_closed_worlds_do_not_pile_up():
    worlds = []
    gc.disable()
    try:
        for _ in range(40):
            with Simulation.from_parameters({}) as sim:
                worlds.append(weakref.ref(sim.world))
        assert [world() for world in worlds[:20]] == [None] * 20
    finally:
        gc.enable()


def test_a_world_whose_fixed_bodies_are_merged_takes_changes(make):
    posts = {f"post_{k}": {**BALL, "xyz": [k, 0, 1], "static": True} for k in range(120)}
    sim = make(objects=posts | {"tile": {"shape": "box", "size": [0.5, 0.5, 0.1], "xyz": [3, 0, 1.15]}})
    advance(sim, 0.1)
    sim.spawn("slab", {"shape": "box", "size": [0.5, 0.5, 0.1], "xyz": [7, 0, 1.15]})
    sim.delete("post_3")
    assert sim.world.physics.stepped.is_merged
    advance(sim, 0.8)
    assert [state(sim, name)[2] for name in ("tile", "slab")] == pytest.approx([0.05, 1.15], abs=0.01)


def test_a_callback_may_spawn_and_warnings_are_not_repeated(make, caplog):
    sensors = {"wrench": {"type": "force_torque", "link": "rig"}}
    xml = '<mujoco><worldbody><body name="rig"/></worldbody></mujoco>'
    with caplog.at_level(logging.WARNING):
        sim = make(world={"file": write("bare.xml", xml)}, sensors=sensors)
        sim.before_step(lambda sim: sim.spawn("ball", BALL) if sim.world.steps == 3 else None)
        sim.step(103)
    assert state(sim, "ball")[9] == pytest.approx(-9.81 * 100 * sim.step_ns / 1e9)
    assert caplog.text.count("will always read 0") == 1


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_changes_leaves_the_others_as_they_were(make, seed):
    random = np.random.default_rng(seed)
    sim = make(robots={"arm_0": arm(frame_prefix="arm_0/")})
    for _ in range(12):
        advance(sim, 0.01)
        name = f"{random.choice(['arm', 'ball'])}_{random.integers(2)}"
        before = {link: state(sim, link) for link in sim.world.names.links if not link.startswith(name)}
        if name in sim.world.entities:
            sim.delete(name)
        elif name.startswith("arm"):
            sim.spawn_robot(name, arm(xyz=[0, 2 + int(name[-1]), 0]))
        else:
            sim.spawn(name, {**BALL, "xyz": [4 + int(name[-1]), 0, 5]})
        for link in before.keys() & set(sim.world.names.links):
            assert np.array_equal(state(sim, link), before[link])
