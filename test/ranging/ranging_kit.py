import numpy as np

from sensor_sim import messages


def scene(*parts):
    """With no gravity, so that a free body keeps the velocity that it is given."""
    return f'<mujoco><option timestep="0.002" gravity="0 0 0"/><worldbody>{"".join(parts)}</worldbody></mujoco>'


def wall(distance, name="wall"):
    """Its face is at that x."""
    return f'<geom name="{name}" type="box" size="0.05 90 90" pos="{distance + 0.05} 0 0"/>'


def free(name, xyz, geom=""):
    inertial = '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>'
    return f'<body name="{name}" pos="{" ".join(map(str, xyz))}"><freejoint/>{inertial}{geom}</body>'


def ball(name, distance, azimuth_deg=0.0, radius=0.3):
    """Its nearest point is at that distance."""
    azimuth = np.radians(azimuth_deg)
    centre = (distance + radius) * np.array([np.cos(azimuth), np.sin(azimuth), 0])
    return free(name, centre, f'<geom size="{radius}" contype="0" conaffinity="0"/>')


def sent(sim, sample, env=0):
    """A sample's messages, by the last part of their topics' names."""
    encoded = sim.sensors[sample.sensor].encode(sample, env=env)
    return {topic.name.rpartition("/")[2]: messages.deserialize(data, topic.type) for topic, data in encoded}
