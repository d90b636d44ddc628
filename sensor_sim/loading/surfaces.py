"""Each shape's `material` and `reflectivity`, from its file, the `materials` section and its object's own keys."""

import collections
from collections.abc import Mapping

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.loading.assembly import LoadedModel
from sensor_sim.loading.meshes.assets import given_name
from sensor_sim.loading.surface_notes import SurfaceNote, read_note
from sensor_sim.model.blueprint_arrays import read_names
from sensor_sim.model.blueprint_surfaces import SurfaceKind, SurfaceTable, surfaces_of
from sensor_sim.model.spec_elements import compiled_bodies, compiled_geoms
from sensor_sim.model.surface_options import SurfaceOptions


def find_surfaces(loaded: LoadedModel, materials: Mapping[str, SurfaceOptions]) -> SurfaceTable:
    """The more particular statement wins: a file's, then by material, by link and by geom, and last an object's."""
    model = loaded.model
    kinds, reflectivities = np.zeros(model.ngeom + model.nflex, np.int64), np.full(model.ngeom + model.nflex, np.nan)

    def give(rows: list[int], surface: SurfaceOptions | SurfaceNote) -> None:
        if surface.material:
            kinds[rows], reflectivities[rows] = SurfaceKind[surface.material.upper()], np.nan
        if surface.reflectivity is not None:
            reflectivities[rows] = surface.reflectivity

    noted = collections.defaultdict(list)
    for geom in compiled_geoms(loaded.spec, model, compiled_bodies(loaded.spec, model)):
        noted[geom.info].append(geom.id)
    notes = [(read_note(info), rows) for info, rows in noted.items()]
    for note, rows in notes:
        give(rows, note)
    if materials:
        tables = _rows_by_name(loaded, notes)
        known = {name for table in tables for name in table if name}
        # A later world may lack what has been deleted.
        if not loaded.is_revised and (unknown := materials.keys() - known):
            raise ConfigError(f"materials: {unknown_name('link, geom or material', min(unknown), sorted(known))}")
        for table in tables:
            for name, surface in materials.items():
                give(table.get(name, []), surface)
    for plan in loaded.objects:
        if plan.options.material or plan.options.reflectivity is not None:
            # An SDF model's unjointed links are entities of their own, named after it.
            own = [each for name, each in loaded.entities.items() if f"{name}/".startswith(f"{plan.name}/")]
            is_own = np.isin(model.geom_bodyid, [body for entity in own for body in entity.bodies])
            give(np.flatnonzero(is_own).tolist(), plan.options)
    return surfaces_of(kinds, reflectivities)


def _rows_by_name(loaded: LoadedModel, notes: list[tuple[SurfaceNote, list[int]]]) -> list[dict[str, list[int]]]:
    """Of materials, of links, and of geoms and flexes."""
    model = loaded.model
    by_material, by_link, by_shape = (collections.defaultdict[str, list[int]](list) for _ in range(3))
    material_names = (*map(given_name, read_names(model, model.name_matadr)), "")
    for row, material in enumerate([*model.geom_matid, *model.flex_matid[model.flex_elemadr]]):
        by_material[material_names[material]].append(row)
    for note, rows in notes:
        by_material[note.name] += rows
    for row, body in enumerate(model.geom_bodyid):
        by_link[loaded.names.links[body]].append(row)
    for row, name in enumerate(read_names(model, np.concatenate([model.name_geomadr, model.name_flexadr]))):
        by_shape[name].append(row)
    return [by_material, by_link, by_shape]
