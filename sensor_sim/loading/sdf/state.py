"""The <state> of a saved world, which says where its models had been moved to and how they had been stretched."""

import copy
import dataclasses
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from sensor_sim.compute.spatial import Array, relative_pose
from sensor_sim.loading.sdf.document import SdfLink, SdfModel, SdfPart
from sensor_sim.loading.sdf.files import SdfFiles
from sensor_sim.loading.sdf.links import words
from sensor_sim.loading.sdf.values import numbers_of, text_of, written_pose


def saved_states(state: Element, tag: str) -> dict[str, Element]:
    """By name. SDF 1.12 renamed `model` to `model_state`, and the others alike."""
    return {each.get("name", ""): each for each in state if each.tag in (tag, f"{tag}_state")}


def saved_pose(saved: Element | None, default: Array) -> Array:
    return written_pose(saved)[1] if saved is not None and text_of(saved, "pose") else default


def model_as_saved(model: SdfModel, saved: Element, files: SdfFiles) -> SdfModel:
    pose, links = saved_pose(saved, model.pose), list(model.links)
    scale = np.array(numbers_of(saved, "scale", 1, 1, 1))
    if not np.allclose(scale, 1):
        links = [_stretched(link, scale, files) for link in links]
    if not model.joints:  # Joints start at 0, so the links that they hold keep their places in the model.
        poses = dict(_saved_link_poses(saved, "", files))
        links = [
            dataclasses.replace(link, pose=relative_pose(pose, poses[link.name])) if link.name in poses else link
            for link in links
        ]
    elif not model.static:
        files.note_no_effect("the positions of joints in <state>")
    return dataclasses.replace(model, pose=pose, links=tuple(links))


def _saved_link_poses(saved: Element, prefix: str, files: SdfFiles) -> Iterator[tuple[str, Array]]:
    """In the world, with those of nested models."""
    links = {name: each for name, each in saved_states(saved, "link").items() if text_of(each, "pose")}
    yield from ((prefix + name, written_pose(each)[1]) for name, each in links.items())
    nested = saved_states(saved, "model")
    if prefix and not (links or nested) and text_of(saved, "pose"):
        files.note_no_effect("the <state> of a nested model that gives none of its links' poses")
    if prefix and not np.allclose(numbers_of(saved, "scale", 1, 1, 1), 1):
        files.note_no_effect("the <scale> of a nested model in <state>")
    for name, inner in nested.items():
        yield from _saved_link_poses(inner, f"{prefix}{name}::", files)


def _stretched(link: SdfLink, scale: Array, files: SdfFiles) -> SdfLink:
    """As in Gazebo Classic, each shape is stretched along its own axes, and keeps its place."""
    factors: dict[str, dict[str, Array]] = {
        "box": {"size": scale},
        "mesh": {"scale": scale},
        "sphere": {"radius": scale.max(keepdims=True)},
        "cylinder": {"radius": scale[:2].max(keepdims=True), "length": scale[2:]},
    }

    def stretch(part: SdfPart) -> SdfPart:
        files.adopt(element := copy.deepcopy(part.element), part.element)
        for shape in element.iterfind("geometry/*"):
            if shape.tag not in factors:
                files.note_no_effect(f"the <scale> of a <{shape.tag}> in <state>")
            for tag, factor in factors.get(shape.tag, {}).items():
                text = words(np.multiply(numbers_of(shape, tag, *[1] * len(factor)), factor))
                (SubElement(shape, tag) if (old := shape.find(tag)) is None else old).text = text
        return dataclasses.replace(part, element=element)

    visuals, collisions = (tuple(map(stretch, parts)) for parts in (link.visuals, link.collisions))
    return dataclasses.replace(link, visuals=visuals, collisions=collisions)
