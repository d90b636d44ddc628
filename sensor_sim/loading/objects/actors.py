"""An SDF world's <actor>s, as objects that follow their scripts."""

from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import errors_about
from sensor_sim.base.options import validate
from sensor_sim.compute.spatial import Array, compose, rotation_matrices
from sensor_sim.loading.objects.plan import ActorScript, ObjectPlan
from sensor_sim.loading.sdf import SdfDocument, SdfPart
from sensor_sim.loading.sdf.reading import resolve
from sensor_sim.loading.sdf.values import is_true, numbers_of, text_of, written_pose
from sensor_sim.model.object_options import ObjectOptions

_LEAST_INTERVAL = 1e-3  # s; Gazebo keeps a waypoint's time in whole milliseconds
_HIPS_ON_THE_GROUND = (0.5, 1.3)  # m; heights at which an actor's origin is taken for the hips of one who stands on 0
_HIPS_ABOVE_SOLES = 1.0  # m, in Gazebo's own skins


def plan_actors(document: SdfDocument) -> list[ObjectPlan]:
    plans = []
    for actor in document.actors:
        with errors_about(f"world.file: actor {actor.name!r}"):
            plans.append(_plan(document, actor))
    document.report()
    return plans


def _plan(document: SdfDocument, actor: SdfPart) -> ObjectPlan:
    element, (times, poses) = actor.element, _waypoints(actor)
    if element.find("plugin") is not None:
        document.note_no_effect("an actor's <plugin>")
    if not is_true(text_of(element, "script/auto_start") or "true"):
        document.note_no_effect("an actor's <auto_start>")
    links = None
    if element.find("skin") is None and element.find("link") is not None:
        top, model = Element("sdf"), Element("model", name=actor.name)
        model.extend([*element.iterfind("link"), *element.iterfind("joint")])
        document.files.adopt(top, element)
        top.append(model)
        links, keys = resolve(top, document.files), {"file": f"model://{actor.name}"}
    else:
        if element.find("skin") is not None or element.find("animation") is not None:
            document.note_no_effect("an actor's <skin> and <animation> (it is shown as our own person)")
        poses, keys = _on_its_feet(poses), {"shape": "person", "label": "person"}
    if len(times) > 1:
        script = ActorScript(times, poses, is_true(text_of(element, "script/loop") or "true"))
        return ObjectPlan(actor.name, validate(ObjectOptions, keys), is_actor=True, script=script, links=links)
    rpy = Rotation.from_quat(poses[0, 3:]).as_euler("xyz")
    options = validate(ObjectOptions, keys | {"xyz": poses[0, :3].tolist(), "rpy": rpy.tolist(), "static": bool(links)})
    return ObjectPlan(actor.name, options, is_actor=True, links=links)


def _waypoints(actor: SdfPart) -> tuple[Array, Array]:
    """As in Gazebo, the trajectories follow one another, and their poses are relative to the actor's own."""
    (delay,) = numbers_of(actor.element, "script/delay_start", 0.0)
    times: list[float] = []
    poses: list[Array] = []
    for trajectory in actor.element.iterfind("script/trajectory"):
        points = {numbers_of(each, "time", 0.0)[0]: written_pose(each)[1] for each in trajectory.iterfind("waypoint")}
        start = (times[-1] if times else max(delay, 0.0)) - min(points, default=0.0)
        for time in sorted(points):
            pose = compose(actor.pose, points[time])
            # A trajectory may start somewhere else than the last one ended, or facing another way.
            if not times or start + time > times[-1] + _LEAST_INTERVAL / 2 or not np.allclose(pose, poses[-1]):
                times.append(max(start + time, times[-1]) if times else start + time)
                poses.append(pose)
    if len(times) > 1 and times[0] > _LEAST_INTERVAL:
        times, poses = [0.0, *times], [poses[0], *poses]
    return np.array(times) - (times[0] if times else 0.0), np.array(poses or [actor.pose])


def _on_its_feet(poses: Array) -> Array:
    """Upright, and lowered from the hips to the soles. Worlds for Gazebo Classic give the soles' height already."""
    lowest, (least, most) = poses[:, 2].min(), _HIPS_ON_THE_GROUND
    drop = 0.0 if lowest < least else lowest if lowest <= most else _HIPS_ABOVE_SOLES
    forward = rotation_matrices(poses[:, 3:])[:, :, 0]
    turns = Rotation.from_rotvec(np.outer(np.arctan2(forward[:, 1], forward[:, 0]), (0, 0, 1)))
    return np.hstack([poses[:, :3] - (0, 0, drop), turns.as_quat()])
