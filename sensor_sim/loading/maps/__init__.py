"""nav2's occupancy maps: their files, and the walls that they stand for."""

from sensor_sim.loading.maps.walls import add_map_world

__all__ = ["add_map_world"]
