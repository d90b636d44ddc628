"""A world with many fixed bodies is stepped as a merged copy. MuJoCo on the whole model gives the right answers."""

import subprocess
import sys

import mujoco
import numpy as np
import pytest
from robot_kit import ROVER

from sensor_sim import Simulation, Snapshot
from sensor_sim.physics import merging

GRAVITY = 9.81
YARD = """
<body name="building" pos="0 0 0.2" euler="0 0 30">
  <geom name="slab" type="box" size="1 1 0.1" mass="50"/>
  <geom type="box" size="0.1 0.1 0.1" pos="0 0 3" contype="0" conaffinity="0" mass="0"/>
  <body name="table" pos="0.2 0 0.4" euler="0 0 -70">
    <geom name="top" type="box" size="0.4 0.4 0.05" mass="4"/>
  </body>
  <body name="frame" pos="0 -0.8 1" euler="20 0 0">
    <geom size="0.02" mass="1"/>
    <body name="door"><joint name="hinge" axis="0 1 0" damping="0.05"/><geom size="0.05" pos="0.3 0 0" mass="2"/></body>
  </body>
</body>
<body name="post" pos="-3 0 1"><geom type="box" size="0.3 0.3 0.1"/><site name="hook"/></body>
<body name="ghost" pos="-3 0 1.5"><freejoint/><geom size="0.1"/></body>
<body name="lift" mocap="true" pos="-5 0 0.5"><geom type="box" size="0.3 0.3 0.1"/></body>
<body name="parcel" pos="-5 0 0.7"><freejoint/><geom size="0.1"/></body>
<body name="ball" pos="0.25 0.1 0.8"><freejoint/><geom name="ball" size="0.1" mass="3"/></body>
"""
TETHER = """<tendon><fixed name="tether"><joint joint="hinge" coef="1"/></fixed></tendon>
<equality><tendon tendon1="tether"/></equality>"""
WEDGE = """<asset><mesh name="wedge" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/></asset>
<worldbody><body pos="-9 0 0"><geom type="mesh" mesh="wedge" shellinertia="false"/></body></worldbody>"""
PUSHER = """<worldbody><body pos="-9 0 1"><site name="mark"/></body><body pos="-9 2 1"><camera name="eye"/></body>
  <body pos="-9 4 1"><joint type="slide"/><geom size="0.1"/><site name="handle"/></body></worldbody>
<actuator><position site="handle" refsite="mark" gear="0 0 1 0 0 0" kp="100"/></actuator>
<sensor><framepos objtype="camera" objname="eye"/></sensor>"""
SENSORS = {
    "scale": {"type": "force_torque", "link": "table"},
    "footing": {"type": "force_torque", "link": "building"},
    "touch": {"type": "contact", "link": "table"},
    "still": {"type": "imu", "link": "frame", "xyz": [0.1, 0, 0]},
    "swinging": {"type": "imu", "link": "door", "rate": 130},
}


def write_yard(folder, count=150, option=""):
    crates = "".join(
        f'<body pos="{3 + index % 50} {index // 50} 0.2"><geom type="box" size="0.2 0.2 0.2"/></body>'
        for index in range(count)
    )
    (path := folder / "yard.xml").write_text(
        f"""<mujoco>{option}<worldbody><geom type="plane" size="0 0 1"/>{crates}{YARD}</worldbody>
        <contact><exclude body1="post" body2="ghost"/></contact></mujoco>"""
    )
    return path


def open_yard(folder, n_envs=1, sensors=SENSORS, **settings):
    return Simulation.from_parameters({"world": {"file": write_yard(folder, **settings)}, "sensors": sensors}, n_envs)


def is_merged(sim):
    return sim.world.physics.stepped.is_merged


@pytest.mark.parametrize(
    ("n_envs", "option"),
    [
        (1, ""),
        (2, ""),
        (1, '<option integrator="RK4"/>'),
        (1, '<option><flag island="disable"/></option>'),
        (1, '<option integrator="discrete"><flag island="disable"/></option>'),
        (1, '<compiler inertiafromgeom="true"/>'),
        (1, TETHER),
        (1, '<default><geom shellinertia="true"/></default>' + WEDGE),
        (1, PUSHER),
    ],
)
def test_every_body_moves_as_in_the_whole_model(tmp_path, n_envs, option):
    with open_yard(tmp_path, n_envs, option=option) as sim:
        assert is_merged(sim)
        data = mujoco.MjData(model := sim.world.model)
        for _ in range(2):  # The second round follows a reset.
            mujoco.mj_resetData(model, data)
            for height in (0.5, 0.55):
                sim.set_pose("lift", data.mocap_pos[0] * [1, 1, 0] + [0, 0, height])
                data.mocap_pos[0, 2] = height
                sim.step(200)
                mujoco.mj_step(model, data, 200)
            mujoco.mj_kinematics(model, data)
            states = sim.world.motion.bodies_at_instant(sim.time_ns)[-1]
            assert states[:, :3] == pytest.approx(data.xpos, abs=1e-7)
            assert states[:, [6, 3, 4, 5]] == pytest.approx(data.xquat, abs=1e-7)
            assert sim.link_state("ghost")[0, 2] < 0.2 and sim.link_state("ball")[0, 2] > 0.7
            sim.reset()


SHAPES = {
    "mesh": 'type="mesh" mesh="wedge"',
    "fitted": 'type="box" mesh="wedge"',
    "terrain": 'type="hfield" hfield="bumps" pos="2 0 0"',
    "rail": 'type="capsule" fromto="2 -1 0 2 1 0" size="0.1"',
    "cushion": 'type="box" size="0.3 0.3 0.1" pos="2 0 0" margin="0.05" user="1 2"',
    "icy": 'type="box" size="0.3 0.3 0.1" pos="2 0 0" condim="1" priority="1"',
    "picky": 'type="box" size="0.3 0.3 0.1" pos="2 0 0" contype="2" conaffinity="2"',
    "paired": 'type="box" size="0.3 0.3 0.1" pos="2 0 0" contype="0" conaffinity="0"',
    "watched": 'type="ellipsoid" size="0.3 0.2 0.1" pos="2 0 0"',
    "wrapped": 'size="0.1" pos="2 0 0"',
}
USES_OF_SHAPES = """
<asset><mesh name="wedge" vertex="1.5 -.5 0  2.5 -.5 0  2.5 .5 0  1.5 .5 0  2.5 0 .2"/>
  <hfield name="bumps" nrow="2" ncol="2" size=".5 .5 .1 .1" elevation="0 1 1 0"/></asset>
<contact><pair geom1="paired" geom2="on_paired"/></contact>
<sensor><distance geom1="watched" geom2="on_watched" cutoff="1"/></sensor>
<tendon><spatial stiffness="5"><site site="on_wrapped"/><geom geom="wrapped"/><site site="on_icy"/></spatial></tendon>
<keyframe><key/><key name="later" time="1"/></keyframe>"""


def test_fixed_shapes_of_every_kind_act_as_in_the_whole_model(tmp_path):
    bodies = "".join(
        f"""<frame pos="-30 {3 * row} 1" euler="4 3 0">
        <body user="1 2 3"><body name="{name}"><geom name="{name}" {shape}/></body></body>
        <body pos="2 0 0.4"><freejoint/><geom name="on_{name}" size="0.1"/><site name="on_{name}"/></body></frame>"""
        for row, (name, shape) in enumerate(SHAPES.items())
    )
    with open_yard(tmp_path, sensors={}, option=f"<worldbody>{bodies}</worldbody>{USES_OF_SHAPES}") as sim:
        model, stepped = sim.world.model, sim.world.physics.stepped
        assert all(stepped.columns[model.body(name).id] < 0 for name in SHAPES)
        data, touched = mujoco.MjData(model), set()
        for _ in range(200):
            mujoco.mj_step(model, data)
            touched |= {model.geom(geom).name for geom in data.contact.geom.flat}
        sim.step(200)
        assert SHAPES.keys() - touched == {"picky"}
        assert sim.world.qpos[0] == pytest.approx(data.qpos, abs=1e-6)


def test_sensors_on_fixed_links_read_as_without_merging(tmp_path, monkeypatch):
    def readings(merges):
        with open_yard(tmp_path, n_envs=2) as sim:
            assert is_merged(sim) == merges
            return np.array([sim.step(20) and sim.read_all().data.numpy() for _ in range(20)])

    merged = readings(True)
    monkeypatch.setattr(merging, "FEWEST_MERGED_BODIES", 10**6)
    assert merged == pytest.approx(readings(False), abs=1e-4)


def test_a_merged_table_bears_its_own_weight_and_a_ball_and_names_the_contact(tmp_path):
    with open_yard(tmp_path) as sim:
        sim.step(500)
        assert sim.sensors["scale"].read().data.force[0].tolist() == pytest.approx([0, 0, -7 * GRAVITY], abs=1e-3)
        contacts, model = sim.world.forces_at(sim.time_ns).contacts, sim.world.model
        touching = [{model.geom(geom).name for geom in pair} for pair in contacts.geoms[0, : contacts.count[0]]]
        bodies = contacts.bodies[0, touching.index({"ball", "top"})]
        assert {sim.world.names.links[body] for body in bodies} == {"ball", "table"}


def test_refresh_moves_a_merged_body_for_physics_too(tmp_path):
    with open_yard(tmp_path) as sim:
        sim.world.model.body("table").pos[:] = (-20, 30, 2)
        sim.world.model.body("table").mass[:] = 10
        sim.world.model.geom("top").size[2] = 0.08
        sim.refresh()
        assert is_merged(sim)
        top = sim.link_state("table")[0, :3].numpy()
        sim.set_pose("ball", top + np.array([0, 0, 0.25]))
        sim.step(500)
        assert sim.link_state("ball")[0, 2] == pytest.approx(2.38, abs=2e-3)
        assert sim.sensors["scale"].read().data.force[0, 2] == pytest.approx(-13 * GRAVITY, abs=1e-2)


def test_an_edit_that_the_copy_cannot_follow_ends_the_merging(tmp_path, caplog):
    with open_yard(tmp_path) as sim:
        sim.step(100)
        sim.world.model.geom("top").contype[:] = sim.world.model.geom("top").conaffinity[:] = 0
        sim.refresh()
        sim.world.model.opt.gravity[2] = -5
        sim.refresh()
        sim.step(600)
        assert sim.link_state("ball")[0, 2] == pytest.approx(0.4, abs=2e-3)
    assert "contype was edited" in caplog.text


def test_an_exclude_of_the_world_does_not_reach_the_fixed_bodies(tmp_path, caplog):
    with open_yard(tmp_path, option='<contact><exclude body1="world" body2="ball"/></contact>') as sim:
        sim.step(400)
        assert sim.link_state("ball")[0, 2] > 0.7
    assert "names the world" in caplog.text


def test_a_snapshot_repeats_and_fits_with_or_without_merging(tmp_path, monkeypatch):
    with open_yard(tmp_path) as sim:
        sim.step(60)
        sim.snapshot().save(tmp_path / "saved.npz")
        sim.step(100)
        expected = sim.read_all().data.numpy()
        sim.restore(Snapshot.load(tmp_path / "saved.npz"))
        sim.step(100)
        assert np.array_equal(sim.read_all().data.numpy(), expected)
    monkeypatch.setattr(merging, "FEWEST_MERGED_BODIES", 10**6)
    with open_yard(tmp_path) as sim:
        sim.restore(Snapshot.load(tmp_path / "saved.npz"))
        sim.step(100)
        assert sim.read_all().data.numpy() == pytest.approx(expected, abs=1e-4)


def test_a_urdf_stands_and_drives_among_merged_bodies(tmp_path, monkeypatch):
    def path(merges):
        robots = {"rover": {"file": ROVER, "gazebo_sensors": False, "xyz": [2.0, 0.0, 0.06]}}
        with Simulation.from_parameters({"world": {"file": write_yard(tmp_path)}, "robots": robots}) as sim:
            assert is_merged(sim) == merges
            for _ in range(8):
                sim.drive(0.5)
                sim.step(200)
            return sim.link_state(sim.world.names.links[sim.world.robots["rover"].root])[0, :3].numpy()

    merged = path(True)
    assert 2.4 < merged[0] < 2.8  # The first crate has stopped it.
    monkeypatch.setattr(merging, "FEWEST_MERGED_BODIES", 10**6)
    assert merged == pytest.approx(path(False), abs=5e-3)


def test_thousands_of_bodies_fit_in_the_arena(tmp_path):
    with open_yard(tmp_path, sensors={}, count=2500) as sim:
        sim.step(5)
        data = mujoco.MjData(sim.world.model)
        mujoco.mj_step(sim.world.model, data, 5)
        assert sim.world.qpos[0] == pytest.approx(data.qpos)
        assert sim.world.physics.stepped.model.nbody == 7


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the process's memory")
def test_thousands_of_loose_bodies_load_where_mujocos_guess_at_the_arena_does_not_fit():
    program = """
import mujoco, resource
from sensor_sim.loading.arena import compile_with_room
balls = "".join(f'<body pos="{x} 0 0.1"><freejoint/><geom size="0.1"/></body>' for x in range(2000))
spec = mujoco.MjSpec.from_string(f'<mujoco><worldbody><geom type="plane" size="0 0 1"/>{balls}</worldbody></mujoco>')
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (5 << 30),) * 2)  # The guess is 6 GB.
data = mujoco.MjData(model := compile_with_room(spec))
mujoco.mj_step(model, data, 20)
assert data.ncon == 2000 and abs(data.xpos[1:, 2] - 0.1).max() < 1e-3
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_mujocos_log_file_is_off_only_while_a_world_lives():
    program = """
import gc, mujoco
from sensor_sim.model.options import WorldOptions
from sensor_sim.world import World
def is_on():
    gc.collect()
    return bool(mujoco.MjLogConfig.get().logto_file)
assert is_on()
first, second = World(WorldOptions()), World(WorldOptions())
del first
assert not is_on() and mujoco.get_mju_user_warning() is None
del second
assert is_on()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
