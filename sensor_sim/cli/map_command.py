"""`sensor_sim map`: a world's true occupancy map, for nav2."""

import contextlib
import logging
import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sensor_sim.base.errors import ConfigError

if TYPE_CHECKING:
    from sensor_sim.compute.spatial import Array
    from sensor_sim.loading.maps.files import OccupancyMap
    from sensor_sim.world import World

_log = logging.getLogger(__name__)

_RESOLUTION = 0.05  # m
_MARGIN = 1.0  # m


def map_command(
    files: Annotated[list[Path], typer.Argument(help="Parameter files; a later one overrides an earlier.")],
    output: Annotated[Path, typer.Option(help="A new .yaml file. Its .pgm image goes beside it.")] = Path("map.yaml"),
    height: Annotated[float, typer.Option(help="The z at which to cut the world [m]: your LiDAR's.")] = 0.2,
    resolution: Annotated[
        float | None, typer.Option(help="A cell's side [m]; by default 0.05, or that of a world that is a map.")
    ] = None,
    objects: Annotated[bool, typer.Option(help="Draw loose objects too, where they start.")] = True,
    collision: Annotated[bool, typer.Option(help="Draw the shapes that collide, not those that are seen.")] = False,
) -> None:
    """Write the true occupancy map of a world, without its robots, for nav2."""
    if not math.isfinite(height):
        raise ConfigError(f"--height is {height}: give a z in metres")
    if resolution is not None and not 0 < resolution < math.inf:
        raise ConfigError(f"--resolution is {resolution}: give a cell's side in metres, above 0")
    from sensor_sim.config.files import blame_files, load_config
    from sensor_sim.loading.maps.files import write_map
    from sensor_sim.model.map_options import MAP_SUFFIXES
    from sensor_sim.recording.reading import new_file
    from sensor_sim.simulation import Simulation

    output = output.expanduser()
    if output.suffix.lower() not in MAP_SUFFIXES:
        output = output.parent / f"{output.name.removesuffix('.pgm')}.yaml"
    image = output.with_suffix(".pgm")
    with contextlib.ExitStack() as undo:
        with new_file(output, output) as partial_description:
            with new_file(image, image) as partial_image:
                config = load_config(files)
                with blame_files(files):
                    simulation = Simulation(config)
                with simulation:
                    occupancy = _true_map(simulation.world, config.robots, height, resolution, objects, collision)
                write_map(occupancy, partial_description, partial_image, image.name)
            undo.callback(image.unlink)
        undo.pop_all()
    rows, columns = occupancy.cells.shape
    print(f"Wrote {output} and {image}: {columns} x {rows} cells of {occupancy.resolution:g} m, at z = {height:g} m.")


def _true_map(
    world: "World", own_robots: Collection[str], height: float, resolution: float | None, objects: bool, collision: bool
) -> "OccupancyMap":
    import numpy as np

    from sensor_sim.geometry.occupancy import occupied_cells, outlines
    from sensor_sim.geometry.selection import select_geoms
    from sensor_sim.loading.maps.files import FREE, OCCUPIED, read_map
    from sensor_sim.model.map_options import MAP_SUFFIXES

    blueprint, bodies = world.blueprint, world.blueprint.body_poses_at(world.qpos[0])
    is_drawn = np.ones(len(blueprint.bodies), bool)
    for entity in world.entities.values():
        links = list(entity.bodies)
        if blueprint.bodies.is_placed[entity.root] or entity.name in world.actuation.paths:
            is_drawn[links] = False
        elif entity.kind == "robot":  # In the world's file, even a wall with a camera on it is a robot.
            is_drawn[links] = (blueprint.bodies.assembly[links] == 0) & (entity.name not in own_robots)
        else:
            is_drawn[links] = entity.kind == "scenery" or objects
    geoms = select_geoms(blueprint, "collision" if collision else "visual")
    edges = outlines(blueprint, geoms[is_drawn[blueprint.geoms.body[geoms]]], bodies, height)
    if not len(edges):
        raise ConfigError(f"the world has nothing to draw at z = {height:g} m: give another --height")

    robots = [entity for entity in world.entities.values() if entity.kind == "robot"]
    starts = bodies.positions[[robot.root for robot in robots], :2]
    source = read_map(world.options.file) if world.options.file.suffix.lower() in MAP_SUFFIXES else None
    if source is not None and resolution in (None, source.resolution):
        occupancy = source
        occupancy.cells[occupancy.cells == OCCUPIED] = FREE
    else:
        occupancy = _free_map(np.vstack([edges.reshape(-1, 2), starts]), resolution or _RESOLUTION)
    cells = occupancy.cells
    ends = occupancy.in_cells(edges).reshape(-1, 2)
    if (ends < -1).any() or (ends > np.add(cells.shape[::-1], 1)).any():
        _log.warning("what lies beyond the edge of the world's own map is left out")
    cells[occupied_cells(occupancy.in_cells(edges), occupancy.resolution, cells.shape)] = OCCUPIED
    for robot, (column, row) in zip(robots, np.floor(occupancy.in_cells(starts)).astype(int), strict=True):
        if (
            robot.drive
            and 0 <= row < cells.shape[0]
            and 0 <= column < cells.shape[1]
            and cells[row, column] == OCCUPIED
        ):
            _log.warning("the robot %r starts in an occupied cell: is z = %g m within the floor?", robot.name, height)
    return occupancy


def _free_map(points: "Array", resolution: float) -> "OccupancyMap":
    """One that holds the points with a margin. Its cells lie at whole multiples of their side."""
    import numpy as np

    from sensor_sim.loading.maps.files import FREE, MOST_CELLS, OccupancyMap

    first = np.floor((points.min(axis=0) - _MARGIN) / resolution)
    columns, rows = np.ceil((points.max(axis=0) + _MARGIN) / resolution) - first
    if not columns * rows <= MOST_CELLS:
        raise ConfigError(
            f"the map would have {columns:.0f} x {rows:.0f} cells, and the limit is {MOST_CELLS}: "
            "give a larger --resolution"
        )
    x, y = (first * resolution).round(9).tolist()
    return OccupancyMap(np.full((int(rows), int(columns)), FREE, np.uint8), resolution, (x, y, 0.0))
