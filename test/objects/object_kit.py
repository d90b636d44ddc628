"""Small files for objects, and ways to watch them."""

from pathlib import Path

import numpy as np
import trimesh

CRATE = {"shape": "box", "size": [0.4, 0.3, 0.2], "mass": 2.0}
SQUARE = "time,x,y\n0,0,0\n2,2.4,0\n4,2.4,2.4\n6,0,2.4\n8,0,0\n"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def path(text, name="path.csv", **keys):
    return {"file": write(name, text), **keys}


def write_bowl(name="bowl.stl", sections=16, rings=1):
    """Its inner floor is 10 mm above its base, and its rim 60 mm."""
    outer, inner = np.linspace((0.05, 0), (0.1, 0.06), rings + 1), np.linspace((0.09, 0.06), (0.045, 0.01), rings + 1)
    trimesh.creation.revolve([(0, 0), *outer, *inner, (0, 0.01)], sections=sections).export(name)
    return name


def state(sim, link, env=0):
    return sim.link_state(link)[env].numpy()


def advance(sim, seconds):
    return sim.step(round(seconds * 1e9 / sim.step_ns))


def track(sim, links, seconds, interval=None):
    """(times, links, 13), after each interval, which is by default a step."""
    interval = interval or sim.step_ns / 1e9
    states = []
    for _ in range(round(seconds / interval)):
        advance(sim, interval)
        states.append([state(sim, link) for link in links])
    return np.array(states)


def yaw(states):
    return 2 * np.arctan2(states[..., 5], states[..., 6])


def turn_between(first, second):
    return np.abs((first - second + np.pi) % (2 * np.pi) - np.pi)
