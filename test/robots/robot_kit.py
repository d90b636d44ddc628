"""Small URDFs, and worlds made of them."""

import numpy as np

from sensor_sim.base.options import validate
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.loading.robot_plan import plan_robots
from sensor_sim.model.options import RobotOptions, WorldOptions
from sensor_sim.world import World

ROVER = SHARE_DIRECTORY / "config/models/rover.urdf.xacro"
FIRST = np.array([0])


def inertial(mass=1.0, xyz="0 0 0", moments=(0.01, 0.01, 0.01)):
    xx, yy, zz = moments
    return (
        f'<inertial><origin xyz="{xyz}"/><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
    )


def link(name, inside=""):
    return f'<link name="{name}">{inside}</link>'


def shape(geometry, role="visual", inside=""):
    return f"<{role}><geometry>{geometry}</geometry>{inside}</{role}>"


def joint(name, parent, child, kind="fixed", inside=""):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


def write_urdf(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="test">{"".join(parts)}</robot>')
    return path


def pendulum(folder, axis="0 1 0", effort=50, velocity=3, mass=2.0, reach=0.5, moment=0.01):
    """A mass at the end of a level arm, on the joint `swing`."""
    limit = f'<axis xyz="{axis}"/><limit lower="-3" upper="3" effort="{effort}" velocity="{velocity}"/>'
    arm = link("arm", inertial(mass, f"{reach} 0 0", [moment] * 3))
    return write_urdf(folder / "pendulum.urdf", link("base"), arm, joint("swing", "base", "arm", "revolute", limit))


def make_world(world=None, n_envs=1, **robots):
    options = validate(WorldOptions, world or {})
    plans = plan_robots(options, {name: validate(RobotOptions, robot) for name, robot in robots.items()})
    return World(options, n_envs, plans=plans)


def run(world, seconds):
    """Step, and return environment 0's positions and velocities after each step."""
    states = []
    for _ in range(round(seconds * 1e9 / world.step_ns)):
        world.step()
        states.append((world.qpos[0].copy(), world.qvel[0].copy()))
    return tuple(np.array(each) for each in zip(*states, strict=True))


def position_of(world, name, env=0):
    return world.physics.data(env).body(name).xpos.copy()


def mesh_points(world, name):
    """The vertices of a mesh geom, in the world."""
    model, placed = world.model, world.physics.data(0).geom(name)
    mesh = model.mesh(model.geom(name).dataid[0])
    return model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] @ placed.xmat.reshape(3, 3).T + placed.xpos
