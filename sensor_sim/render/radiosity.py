"""The light that bounces between fixed surfaces, by radiosity (Goral et al., 1984) with form factors from rays.

A patch is all the surface near one node of a grid that faces along one half axis. Patches are found by the rays of
other patches, starting from open space, so the insides of walls never count and no mesh need be closed or well wound.
Each patch sends the same number of rays by Lambert's cosine law, and remembers which patches they hit.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.keyed_random import derive, uniform
from sensor_sim.compute.lane_memory import save_where
from sensor_sim.compute.lanes import LANES, Vectors, lane_bits, splat, where
from sensor_sim.compute.spatial import Array, add, scale
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.render.bounce_grid import LEAST_FACING, BounceGrid, packed_grid
from sensor_sim.render.lighting import Response, lit_color
from sensor_sim.render.lights import Lighting
from sensor_sim.render.materials import Appearance
from sensor_sim.render.rays import Rays, cast_rays, load_vectors
from sensor_sim.render.renderer import Parallel
from sensor_sim.render.shader import BLACK, modulate, shader, unit
from sensor_sim.render.surfaces import NO_GEOM, find_surfaces

_VISITS = 8  # to each patch, with a packet of rays each
_RAYS = _VISITS * LANES
_PATCHES_AT_ONCE, _PATCHES_A_TASK = 2048, 128
_MOST_NODES = 400_000
_RIM = 4  # nodes around the scenery
_SEED_STRIDE, _OPEN = (
    4,
    3.0,
)  # in nodes: between the points that are tried as open space, and how far half of it is clear
_MOST_PANES = 4
_BLUR = 0.1  # rad: a ray needs only a texture's mean colour
_BELOW_WHITE = 0.95  # the share of the scenery that is kept from burning out
_OUTSIDE = -1  # in place of a patch, for a ray that leaves the grid

# A packet's rows. It is given a point and a direction for each ray, and is left with the point hit and the rest.
_POINT, _DIRECTION, _RADIANCE, _ALBEDO, _GLOW, _DISTANCE, _ROWS = 0, 3, 6, 9, 12, 15, 16

_PATCH = np.dtype(
    [
        ("node", "i4"),
        ("hits", "i4"),
        ("visits", "i4"),
        ("spots", "f4", (LANES, 6)),  # a fair sample of the points hit, with their normals, where its own rays start
        ("radiance", "f4", 3),  # summed over the hits: the direct light that it scatters
        ("glow", "f4", 3),  # summed over the hits
        ("albedo", "f4", 3),  # summed over the hits
        ("from_outside", "f4", 3),  # summed over its rays
        ("links", "i4", _RAYS),
    ]
)


class Scenery(NamedTuple):
    """The fixed scenery, in its fixed lights, which are linear."""

    scene: Scene
    appearance: Appearance
    lighting: Lighting
    first_flex: int  # Rays pass through the geoms from this one on, which move.


class Recipe(NamedTuple):
    spacing: float  # m between nodes, unless that would make too many
    bounces: int
    ambient: Array  # As in `pathtrace`, it is the least that the sky gives, and stands in for the bounces left out.


class Bounces(NamedTuple):
    grid: BounceGrid
    dimming: float  # the factor, already in the grid, by which all lights must be dimmed lest the scenery burn out


class _Grid(NamedTuple):
    origin: Array
    spacing: float
    patch_at: Array  # (6, x, y, z) int32


def bounce_light(scenery: Scenery, bounds: Array, recipe: Recipe, parallel: Parallel) -> Bounces:
    """Between the (2, 3) corners `bounds`."""
    spacing, bounces, ambient = recipe
    while np.prod(counts := np.ceil((bounds[1] - bounds[0]) / spacing) + 2 * _RIM + 1) > _MOST_NODES:
        spacing *= 1.05
    grid = _Grid(bounds[0] - _RIM * spacing, spacing, np.full((6, *counts.astype(int)), _OUTSIDE, np.int32))
    patches = _explore(scenery, grid, ambient, parallel)
    falling = np.tile(ambient, (len(patches), 1))
    radiance, glow, albedo = (patches[name] / patches["hits"][:, None] for name in ("radiance", "glow", "albedo"))
    for _ in range(bounces):
        _gather(patches, glow + radiance + albedo * falling, falling)
    weights, sums = np.zeros(grid.patch_at.shape, np.float32), np.zeros((*grid.patch_at.shape, 3), np.float32)
    areas = np.minimum(patches["hits"], _RAYS)  # A sliver is seldom hit, and counts less.
    dimming = _dimming((radiance + albedo * falling).max(axis=1), areas)
    weights.reshape(-1)[patches["node"]], sums.reshape(-1, 3)[patches["node"]] = areas, falling * areas[:, None]
    light, is_measured = _spread(sums, weights, ambient), weights > 0
    _lend_to_other_axes(patches, light.reshape(-1, 3), is_measured.reshape(-1))
    return Bounces(packed_grid(dimming * light, is_measured, grid.origin, spacing), dimming)


def _dimming(brightness: Array, areas: Array) -> float:
    """What keeps most of the patches' area below white. `np.quantile` takes no weights in the NumPy of ROS, 1.26."""
    order = brightness.argsort()
    darker_area = areas[order].cumsum() - areas[order]
    return 1 / brightness[order][darker_area < _BELOW_WHITE * areas.sum()].max(initial=1.0)


def _explore(scenery: Scenery, grid: _Grid, ambient: Array, parallel: Parallel) -> Array:
    """The patches, with all their rays sent. Rays are cast on any thread, and noted in order."""
    places = itertools.product(*(np.arange(0.37, count - 1, _SEED_STRIDE) for count in grid.patch_at.shape[1:]))
    seeds = grid.origin + grid.spacing * np.array(list(places))
    packets = np.zeros((len(seeds), _ROWS, LANES), np.float32)
    packets[:, _POINT : _POINT + 3], packets[:, _DIRECTION : _DIRECTION + 3] = seeds[..., None], _all_around().T
    _cast(scenery, packets, parallel)
    packets = packets[np.median(packets[:, _DISTANCE], axis=1) > _OPEN * grid.spacing]
    patches, count, senders = np.zeros(0, _PATCH), 0, np.full(len(packets), _OUTSIDE)
    waiting = senders[:0]
    while True:
        if len(patches) < count + LANES * len(packets):
            patches, earlier = np.zeros(2 * count + LANES * len(packets), _PATCH), patches
            patches[:count] = earlier[:count]
        count = _note_hits(packets, senders, ambient, grid, patches, count)
        if not len(waiting) and not len(waiting := np.flatnonzero(patches["visits"][:count] < _VISITS)):
            return patches[:count]
        senders, waiting = waiting[:_PATCHES_AT_ONCE], waiting[_PATCHES_AT_ONCE:]
        packets = np.empty((len(senders), _ROWS, LANES), np.float32)
        _aim(patches, senders, packets)
        _cast(scenery, packets, parallel)


def _all_around() -> Array:
    """A packet's directions, evenly spread."""
    z, turn = (2 * np.arange(LANES) + 1) / LANES - 1, np.pi * (3 - 5**0.5) * np.arange(LANES)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


def _cast(scenery: Scenery, packets: Array, parallel: Parallel) -> None:
    def cast_some(task: int) -> None:
        _cast_packets(scenery, packets[task * _PATCHES_A_TASK :][:_PATCHES_A_TASK])

    parallel(cast_some, -(-len(packets) // _PATCHES_A_TASK))


def _spread(sums: Array, weights: Array, ambient: Array) -> Array:
    """The weighted mean around each node, over the least distance that holds any patch. Moving things go by these."""
    from scipy import ndimage  # It is slow to import, and only this needs it.

    light, is_known = np.empty_like(sums), np.zeros(weights.shape, bool)
    light[:] = ambient
    both = np.concatenate([sums, weights[..., None]], axis=-1)
    for axis in (1, 2, 3):
        both = ndimage.correlate1d(both, (0.2, 0.6, 0.2), axis, mode="nearest")
    for width in (1, 5, 15, 45, 135):
        both = ndimage.uniform_filter(both, (1, width, width, width, 1), mode="nearest")
        is_new = ~is_known & (both[..., 3] > 1e-3)
        light[is_new] = both[is_new, :3] / both[is_new, 3:]
        if (is_known := is_known | is_new).all():
            break
    return light


def _lend_to_other_axes(patches: Array, light: Array, is_measured: Array) -> None:
    """A slanted surface is lit by up to three half axes. A guess for one may come from the far side of a wall."""
    normals, per_axis = patches["spots"][..., 3:], len(light) // 6
    shares = np.stack([(sign * normals).clip(0) ** 2 for sign in (1, -1)], axis=-1).sum(axis=1).reshape(-1, 6)
    nodes = patches["node"][:, None] % per_axis + per_axis * np.arange(6)
    lenders, axes = np.nonzero((shares > LEAST_FACING) & ~is_measured[nodes])
    filled, places = np.unique(nodes[lenders, axes], return_inverse=True)
    weights, lent = shares[lenders, axes], light[patches["node"][lenders]]
    for channel in range(3):
        light[filled, channel] = np.bincount(places, weights * lent[:, channel]) / np.bincount(places, weights)
    is_measured[filled] = True


@kernel(_nrt=False)
def _aim(patches: Array, senders: Array, packets: Array) -> None:
    """A patch's rays form a lattice over a sphere that rests on it, shifted by chance for each patch."""
    for index in range(len(senders)):
        patch, packet = patches[senders[index]], packets[index]
        seed = derive(np.uint64(1), patch.node + 0)
        for slot in range(LANES):
            ray, spot = slot * _VISITS + patch.visits, patch.spots[(slot + 5 * patch.visits) % min(patch.hits, LANES)]
            z = 2.0 * (ray + uniform(seed, 0)) / _RAYS - 1.0
            radius, turn = math.sqrt(max(1.0 - z * z, 0.0)), math.tau * (0.381966 * ray + uniform(seed, 1))
            for axis, chance in enumerate((radius * math.cos(turn), radius * math.sin(turn), z)):
                packet[_POINT + axis, slot], packet[_DIRECTION + axis, slot] = spot[axis], spot[3 + axis] + chance


@kernel(_nrt=False)
def _cast_packets(scenery: Scenery, packets: Array) -> None:
    scene, appearance, lighting, first_flex = scenery
    for index in range(len(packets)):
        packet = packets[index]
        origin, direction = load_vectors(packet[_POINT:]), unit(load_vectors(packet[_DIRECTION:]))
        far, travelled = splat(math.inf), splat(0.0)
        for pane in range(_MOST_PANES + 1):
            rays = Rays(origin, direction, splat(0.0), far, splat(0.0))
            hits = cast_rays(scene, rays, False)
            travelled = travelled + hits.distance
            surfaces = find_surfaces(scene, appearance, rays, hits, _BLUR * travelled)
            is_miss, is_active = surfaces.geom == NO_GEOM, far > 0.0
            albedo = where(is_miss, BLACK, modulate(surfaces.color, surfaces.color))
            matte = Response(albedo, splat(1.0), splat(0.0), splat(1.0), splat(BLACK))
            radiance = lit_color(scene, lighting, rays, surfaces, matte, None)
            _save_vectors(packet, _POINT, is_active, add(surfaces.point, surfaces.lift))
            _save_vectors(packet, _DIRECTION, is_active, unit(surfaces.lift))
            _save_vectors(packet, _RADIANCE, is_active, radiance)
            _save_vectors(packet, _GLOW, is_active, modulate(surfaces.glow, surfaces.glow))
            _save_vectors(packet, _ALBEDO, is_active, albedo)
            save_where(packet[_DISTANCE], is_active, where(is_miss, math.inf, travelled))
            passes = (surfaces.finish.opacity < 0.5) | (surfaces.geom >= first_flex)
            if pane == _MOST_PANES or not lane_bits(passes):
                break
            origin, far = add(surfaces.point, scale(surfaces.lift, -1.0)), where(passes, far, 0.0)


@shader
def _save_vectors(packet: Array, row: int, is_wanted: Any, vectors: Vectors) -> None:
    save_where(packet[row], is_wanted, vectors[0])
    save_where(packet[row + 1], is_wanted, vectors[1])
    save_where(packet[row + 2], is_wanted, vectors[2])


@kernel(_nrt=False)
def _note_hits(packets: Array, senders: Array, ambient: Array, grid: _Grid, patches: Array, count: int) -> int:
    """Link the senders to the patches that they hit, of which some are new. Return how many there are then."""
    patch_at = grid.patch_at.reshape(-1)
    for index in range(len(packets)):
        packet = packets[index]
        for slot in range(LANES):
            ray, node = packet[:, slot], _node_of(packet[:, slot], grid)
            if node != _OUTSIDE and patch_at[node] == _OUTSIDE:
                patch_at[node], patches[count].node, count = count, node, count + 1
            target = _OUTSIDE if node == _OUTSIDE else patch_at[node]
            if target != _OUTSIDE:
                _note_hit(patches[target], ray)
            if senders[index] != _OUTSIDE:
                sender = patches[senders[index]]
                sender.links[sender.visits * LANES + slot] = target
                for channel in range(3 if target == _OUTSIDE else 0):
                    seen = ray[_GLOW + channel] + ray[_RADIANCE + channel] + ray[_ALBEDO + channel] * ambient[channel]
                    sender.from_outside[channel] += seen if ray[_DISTANCE] < math.inf else max(seen, ambient[channel])
        if senders[index] != _OUTSIDE:
            patches[senders[index]].visits += 1
    return count


@shader
def _node_of(ray: Array, grid: _Grid) -> int:
    axis = 0
    for other in (1, 2):
        axis = other if abs(ray[_DIRECTION + other]) > abs(ray[_DIRECTION + axis]) else axis
    node = 2 * axis + (ray[_DIRECTION + axis] < 0.0)
    for axis in range(3):
        place, count = (ray[_POINT + axis] - grid.origin[axis]) / grid.spacing + 0.5, grid.patch_at.shape[1 + axis]
        if not (0.0 <= place < count and ray[_DISTANCE] < math.inf):
            return _OUTSIDE
        node = node * count + int(place)
    return node


@shader
def _note_hit(patch: Any, ray: Array) -> None:
    patch.hits += 1
    chance = uniform(derive(np.uint64(2), patch.node + 0), patch.hits + 0)
    spot = patch.hits - 1 if patch.hits <= LANES else int(chance * patch.hits)
    for channel in range(3):
        patch.radiance[channel] += ray[_RADIANCE + channel]
        patch.glow[channel] += ray[_GLOW + channel]
        patch.albedo[channel] += ray[_ALBEDO + channel]
        if spot < LANES:
            patch.spots[spot, channel], patch.spots[spot, 3 + channel] = (
                ray[_POINT + channel],
                ray[_DIRECTION + channel],
            )


@kernel(_nrt=False)
def _gather(patches: Array, leaving: Array, falling: Array) -> None:
    """One bounce: each patch gets the mean of the radiance that leaves those which it sees."""
    for index in range(len(patches)):
        patch = patches[index]
        total = patch.from_outside[0] * 1.0, patch.from_outside[1] * 1.0, patch.from_outside[2] * 1.0
        for link in patch.links:
            if link != _OUTSIDE:
                total = add(total, (leaving[link, 0], leaving[link, 1], leaving[link, 2]))
        falling[index, 0], falling[index, 1], falling[index, 2] = scale(total, 1.0 / _RAYS)
