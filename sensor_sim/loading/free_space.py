"""Finding a place in a world where a robot can stand."""

import mujoco
import numpy as np

from sensor_sim.compute.spatial import Array, Vector
from sensor_sim.loading.arena import compile_with_room
from sensor_sim.loading.assembly import load_model
from sensor_sim.loading.floor_probe import floor_probe
from sensor_sim.loading.maps.files import FREE, OccupancyMap, read_map
from sensor_sim.loading.mujoco_log import warnings_logged
from sensor_sim.loading.objects.steering import steered_geoms
from sensor_sim.loading.robot_plan import plan_robots
from sensor_sim.model.map_options import MAP_SUFFIXES
from sensor_sim.model.options import WorldOptions

_PLACES_ACROSS = 81
_SPACING = 0.25  # m between the places that are tried first
_STEP = 0.03  # m by which a floor may rise or fall under the robot
_FIRST_RAY_HEIGHT = 0.5  # m; below the roof of a building that stands on z = 0
_FOOTPRINT = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
_GROUNDS = (mujoco.mjtGeom.mjGEOM_PLANE.value, mujoco.mjtGeom.mjGEOM_HFIELD.value)


@warnings_logged()
def free_place(world: WorldOptions, radius: float, height: float) -> Vector | None:
    """The point of level floor nearest to the origin on which an upright cylinder of this size touches nothing."""
    search = _Search(world, radius, height)
    steps = np.arange(_PLACES_ACROSS) - _PLACES_ACROSS // 2
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    grid = grid[np.argsort(np.linalg.norm(grid, axis=1), kind="stable")]
    center, half_side, top = search.bounds()
    searches = [
        (grid * _SPACING, _FIRST_RAY_HEIGHT),
        (center + grid * half_side / steps[-1], _FIRST_RAY_HEIGHT),
        (center + grid * half_side / steps[-1], top),
    ]
    if world.file.suffix.lower() in MAP_SUFFIXES:  # The ground goes on beyond the rooms that were mapped.
        searches = [(_free_cells(read_map(world.file)), _FIRST_RAY_HEIGHT)]
    with floor_probe(search.model, search.data, search.collides) as floor_below:
        for places, start in searches:
            # The usual height is the floor's, and not that of a pallet on it.
            heights = np.array([floor_below(place, start) for place in places[:2000:10]])
            usual = np.nanmedian(heights) if start != top and not np.isnan(heights).all() else None
            for place in places:
                floor = floor_below(place, start)
                if np.isnan(floor) or (usual is not None and abs(floor - usual) > _STEP):
                    continue
                around = np.array([floor_below(each, start) for each in place + radius * _FOOTPRINT])
                if np.ptp(around) < _STEP and search.is_free(place, around.max()):
                    return float(place[0]), float(place[1]), float(around.max())
    return None


def _free_cells(occupancy: OccupancyMap) -> Array:
    """The x and y of some of them, nearest to the origin first."""
    stride = max(1, int(_SPACING / occupancy.resolution))
    columns_and_rows = np.argwhere(occupancy.cells[::stride, ::stride] == FREE)[:, ::-1] * stride + 0.5
    places = columns_and_rows * occupancy.resolution @ occupancy.rotation.T + occupancy.origin[:2]
    return places[np.argsort(np.linalg.norm(places, axis=1), kind="stable")[: _PLACES_ACROSS**2]]


class _Search:
    def __init__(self, world: WorldOptions, radius: float, height: float) -> None:
        spec = load_model(world, plan_robots(world, {})).spec
        probe = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=(radius, height / 2, 0))
        self.model = model = compile_with_room(spec)
        self.data, self._probe, self._height = mujoco.MjData(model), probe.id, height
        mujoco.mj_kinematics(model, self.data)
        self.collides = collides = ((model.geom_contype | model.geom_conaffinity) != 0) & ~steered_geoms(model)
        collides[self._probe] = False
        self._solids = np.flatnonzero(collides & (model.geom_type != _GROUNDS[0]))
        self._obstacles = np.flatnonzero(collides & ~np.isin(model.geom_type, _GROUNDS))

    def bounds(self) -> tuple[Array, float, float]:
        """The centre and the half side of a square around all solids, and a height above them."""
        centers, radii = self.data.geom_xpos[self._solids], self.model.geom_rbound[self._solids, None]
        if not len(centers):
            return np.zeros(2), 1.0, 1e3
        low, high = (centers - radii).min(0), (centers + radii).max(0)
        return (low + high)[:2] / 2, float((high - low)[:2].max() / 2), float(high[2] + 1)

    def is_free(self, place: Array, floor: float) -> bool:
        model, data = self.model, self.data
        data.geom_xpos[self._probe] = center = np.array([*place, floor + _STEP + self._height / 2])
        gaps = np.linalg.norm(data.geom_xpos[self._obstacles] - center, axis=1) - model.geom_rbound[self._obstacles]
        near = self._obstacles[gaps < model.geom_rbound[self._probe]].tolist()
        return all(mujoco.mj_geomDistance(model, data, self._probe, geom, _STEP, None) > 0 for geom in near)
