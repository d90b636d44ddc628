"""The solids that one sensor sees, which are those of the rays' geometry less what is hidden from it."""

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.bvh import build_bvh, join_trees
from sensor_sim.geometry.distance.meshes import mesh_facets
from sensor_sim.geometry.distance.solids import Solids, build_solids
from sensor_sim.geometry.rays.scene import GEOM
from sensor_sim.geometry.rays.scene_geometry import SceneGeometry
from sensor_sim.geometry.selection import Hidden
from sensor_sim.geometry.tessellation import tessellate
from sensor_sim.model.blueprint import Blueprint


def seen_solids(blueprint: Blueprint, geometry: SceneGeometry, hidden: Hidden) -> list[tuple[Solids, Array]]:
    """Sets of solids, each with the mask of the geoms to search in it. Together they hold each seen surface once.

    The first set has the geoms that are seen whole, and is shared by all sensors. Each of the others has what is left
    of one mesh that holds a part of the sensor's housing.
    """
    all_geoms = np.arange(len(blueprint.geoms))
    triangles = np.fromiter(hidden.triangles, np.int32)
    is_in_set = np.isin(all_geoms, geometry.primitives[:, GEOM])
    cut_geoms = np.unique(geometry.primitives[triangles, GEOM]).tolist()
    whole = geometry.shared(_whole_solids, None, blueprint, all_geoms[is_in_set])
    sets = [(whole, is_in_set & ~np.isin(all_geoms, [*hidden.geoms, *cut_geoms]))]
    for geom in cut_geoms:
        mesh = tessellate(blueprint, geom)
        facets = mesh_facets(mesh.vertices, mesh.faces[~np.isin(geometry.primitives_of([geom]), triangles)])
        if len(facets):
            forest, (root,) = join_trees([build_bvh(facets[:, :3].min(axis=1), facets[:, :3].max(axis=1))])
            table = whole.geoms.copy()
            table["root"][geom] = root
            sets.append((Solids(table, forest, facets), all_geoms == geom))
    return sets


def _whole_solids(geometry: SceneGeometry, blueprint: Blueprint, geoms: Array) -> Solids:
    return build_solids(blueprint, geoms)
