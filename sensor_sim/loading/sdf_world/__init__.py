"""A resolved SDF world, or one model of it, as a MuJoCo spec."""

from sensor_sim.loading.sdf_world.world import sdf_timestep, sdf_world

__all__ = ["sdf_timestep", "sdf_world"]
