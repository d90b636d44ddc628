"""The thermal masses of one sensor: the cells of its link, and the other links as lumps or reservoirs."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import Blueprint, GeomKind, NonNegative, Options, Positive, Probability
from sensor_sim.sensors.touch.heat_contacts import ThermalLinks
from sensor_sim.sensors.touch.heat_network import STEFAN_BOLTZMANN, ZERO_CELSIUS, Masses
from sensor_sim.sensors.touch.surface_points import link_triangles

Celsius = Annotated[float, Field(gt=-ZERO_CELSIUS, le=1e5)]


class ThermalProperties(Options):
    base_temperature: Celsius = 21.0
    """At the start [°C]."""
    conductivity: NonNegative = 50.0
    """[W/m K]"""
    density: Positive = 1000.0
    """[kg/m³]"""
    specific_heat: Positive = 1.0
    """[J/kg K]"""
    emissivity: Probability = 0.9
    """From 0 for a mirror to 1 for a black body."""


class HeatLayout(NamedTuple):
    links: ThermalLinks
    masses: Masses
    pairs: Array  # of neighbouring cells
    conductances: Array  # W/K between those
    initial: Array  # °C of each mass
    centres: Array  # of the cells, in the link's frame


def link_box(blueprint: Blueprint, body: int) -> Array | None:
    """The lowest and highest corners of a link's colliding geoms, or else of its others; None if it has no volume."""
    geoms = np.flatnonzero(blueprint.geoms.body == body)
    geoms = colliding if len(colliding := geoms[blueprint.geoms.collides[geoms]]) else geoms
    if not len(geoms) or GeomKind.PLANE in blueprint.geoms.kind[geoms]:
        return None
    corners = link_triangles(blueprint, geoms).reshape(-1, 3)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def lay_out(
    blueprint: Blueprint,
    body: int,
    box: Array,
    cells: tuple[int, int, int],
    properties: Mapping[int, ThermalProperties],
    lumped: Sequence[int],
    fluxes: Array,
    convection: float,
    depth_weight: float,
) -> HeatLayout:
    """`properties` are by body id, and `lumped` are the other bodies whose temperatures change."""
    size, indices = (box[1] - box[0]) / cells, np.array(list(itertools.product(*map(range, cells))))
    sizes, own = np.zeros((len(blueprint.bodies), 3)), properties[body]
    for other in lumped:
        if other and (other_box := link_box(blueprint, other)) is not None:
            sizes[other] = other_box[1] - other_box[0]
    face_areas, open_faces = size.prod() / size, (indices == 0) * 1 + (indices == np.subtract(cells, 1))
    volumes = np.concatenate([sizes.prod(axis=1), np.full(len(indices), size.prod())])
    areas = np.concatenate([2 * np.sum(sizes * np.roll(sizes, 1, axis=1), axis=1), open_faces @ face_areas])
    sizes[body] = size

    ignored = ThermalProperties(conductivity=0)
    by_mass = [properties.get(link, ignored) for link in range(len(blueprint.bodies))] + [own] * len(indices)
    initial, conductivity, density, specific_heat, emissivity = (
        np.array([getattr(each, key) for each in by_mass]) for key in ThermalProperties.model_fields
    )
    power = np.concatenate([np.zeros(len(blueprint.bodies)), fluxes * face_areas[2]])
    masses = Masses(volumes * density * specific_heat, convection * areas, STEFAN_BOLTZMANN * emissivity * areas, power)

    numbers, pairs, conductances = len(blueprint.bodies) + np.arange(len(indices)).reshape(cells), [], []
    for axis in range(3):
        layers = np.moveaxis(numbers, axis, 0)
        pairs.append(np.column_stack([layers[:-1].ravel(), layers[1:].ravel()]))
        conductances.append(np.full(len(pairs[-1]), own.conductivity * face_areas[axis] / size[axis]))

    is_round = np.isin(blueprint.geoms.kind, (GeomKind.SPHERE, GeomKind.CAPSULE, GeomKind.CYLINDER))
    radii = np.where(is_round, blueprint.geoms.size[:, 0], blueprint.geoms.radius)
    radii[blueprint.geoms.kind == GeomKind.PLANE] = math.inf
    links = ThermalLinks(conductivity[: len(blueprint.bodies)], sizes, radii, body, tuple(box[0]), cells, depth_weight)
    centres = box[0] + (indices + 0.5) * size
    return HeatLayout(links, masses, np.concatenate(pairs), np.concatenate(conductances), initial, centres)
