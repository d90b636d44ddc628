"""An SDF world or model as a document, which is kept for as long as its files stay the same."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

from sensor_sim.base.collector import collector_paused
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array, compose, relative_pose
from sensor_sim.loading.sdf.addresses import search_environment
from sensor_sim.loading.sdf.document import SdfDocument, SdfJoint, SdfModel
from sensor_sim.loading.sdf.files import SdfFiles
from sensor_sim.loading.sdf.scopes import Scope, Scopes, free_name
from sensor_sim.loading.sdf.state import model_as_saved, saved_pose, saved_states
from sensor_sim.loading.sdf.values import NO_OFFSET
from sensor_sim.model.options import WorldOptions

_MOST_KEPT = 16
_kept: dict[object, SdfDocument] = {}


def read_world(options: WorldOptions) -> SdfDocument:
    """The world's file. One that holds only a model is a world with that model in it."""
    return _read(str(options.file), options, options.file.parent, {})


def read_model(
    address: str | Path, world: WorldOptions, base_directory: Path | None, arguments: Mapping[str, str] | None = None
) -> SdfDocument:
    """A document of exactly one model, from a file, a model's folder or any address that an <include> takes."""
    document = _read(str(address), world, base_directory, arguments or {})
    if len(document.models) != 1:
        raise ConfigError(f"{address} must hold one <model>, but holds {len(document.models)}")
    return document


def _read(address: str, options: WorldOptions, directory: Path | None, arguments: Mapping[str, str]) -> SdfDocument:
    request = (address, directory, options.model_paths, options.skip_missing, *arguments.items(), search_environment())
    document = _kept.pop(request, None)
    if document is None or not document.files.are_unchanged():
        files = SdfFiles(address, options.model_paths, directory)
        path = files.find(address, directory)
        with collector_paused():
            top = files.read(path, arguments) if path else files.included(address, directory)
            document = resolve(Element("sdf") if top is None else top, files)
        files.check_missing(options.skip_missing and top is not None)
        files.report()
    _kept[request] = document
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return document


def resolve(top: Element, files: SdfFiles) -> SdfDocument:
    """The document of an <sdf> element. What is missing is left out, and noted in `files`."""
    worlds = top.findall("world")
    if len(worlds) > 1:
        files.note_no_effect("every <world> but the first")
    world = worlds[0] if worlds else Element("world")
    if not worlds:
        world.extend(top)
    scopes = Scopes(files)
    scope = scopes.of(world)
    models: dict[str, SdfModel] = {}
    loose = list(scope.loose)
    _gather(scope, NO_OFFSET, models)
    for member in scope.members.values():
        pose = scope.member_pose(member)
        loose += [dataclasses.replace(each, pose=compose(pose, each.pose)) for each in member.scope.loose]
    for joint in scope.joints:
        _add_world_joint(joint, models, files)
    for state in world.iterfind("state"):
        for name, saved in saved_states(state, "model").items():
            if name in models:
                models[name] = model_as_saved(models[name], saved, files)
        moved = saved_states(state, "light")
        loose = [dataclasses.replace(each, pose=saved_pose(moved.get(each.name), each.pose)) for each in loose]
        deleted = {(name.text or "").strip() for name in state.iterfind("deletions/name")}
        models = {name: model for name, model in models.items() if name not in deleted}
        loose = [each for each in loose if each.name not in deleted]
    lights, actors = (tuple(each for each in loose if each.element.tag == tag) for tag in ("light", "actor"))
    return SdfDocument(world, tuple(model for model in models.values() if model.links), lights, actors, files)


def _add_world_joint(joint: SdfJoint, models: dict[str, SdfModel], files: SdfFiles) -> None:
    """A joint outside any model, which holds one to the world, becomes that model's."""
    name, _, link = joint.child.partition("::")
    if joint.parent != "world" or name not in models:
        files.note_no_effect(f"joint {joint.name!r} between two models")
        return
    own = dataclasses.replace(joint, child=link, pose=relative_pose(models[name].pose, joint.pose))
    models[name] = dataclasses.replace(models[name], joints=(*models[name].joints, own))


def _gather(scope: Scope, pose: Array, models: dict[str, SdfModel]) -> None:
    """Add the top models of a world, or of a model that is merged into it."""
    for member in scope.members.values():
        if member.is_merged and member.scope.element.find("link") is None:
            _gather(member.scope, compose(pose, scope.member_pose(member)), models)
        else:
            model, name = scope.model(member), free_name(member.name, models)
            models[name] = dataclasses.replace(model, name=name, pose=compose(pose, model.pose))
