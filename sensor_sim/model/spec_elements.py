"""A compiled spec's bodies and geoms. MuJoCo lists them in a time that grows with the square of their number.

So they are looked up by their names where they all have one. `model` was compiled from the spec, or from its original.
"""

from collections.abc import Iterable

import mujoco

from sensor_sim.model.blueprint_arrays import read_names


def compiled_bodies(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[mujoco.MjsBody]:
    """In the order of their ids."""
    names = read_names(model, model.name_bodyadr)
    return [spec.body(name) for name in names] if all(names) else sorted(spec.bodies, key=lambda body: body.id)


def compiled_geoms(
    spec: mujoco.MjSpec, model: mujoco.MjModel, bodies: Iterable[mujoco.MjsBody]
) -> Iterable[mujoco.MjsGeom]:
    """Those of these bodies."""
    names, starts, counts = read_names(model, model.name_geomadr), model.body_geomadr, model.body_geomnum
    for body in bodies:
        own = names[starts[body.id] : starts[body.id] + counts[body.id]]
        yield from map(spec.geom, own) if all(own) else body.geoms
