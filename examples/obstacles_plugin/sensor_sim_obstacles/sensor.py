"""The detector itself."""

from typing import Any, ClassVar

import numpy as np
import torch

from sensor_sim import messages
from sensor_sim.messages import markers
from sensor_sim.messages.point_cloud import point_cloud
from sensor_sim.plugin import Outgoing, SceneQuery, SensorModel, State
from sensor_sim_obstacles.options import ObstaclesOptions

POINT = np.dtype([(name, "f4") for name in ("x", "y", "z", "range_rate")])


class Obstacles(SensorModel[ObstaclesOptions], name="obstacles"):
    """For each ray that hits something: where that is in the mount's frame, and how fast it moves away."""

    dtype: ClassVar[Any] = {"count": torch.int32}
    length_fields: ClassVar[dict[str, str]] = {"position": "count", "range_rate": "count"}
    error_sections: ClassVar[dict[str, str]] = {"position": "position", "range_rate": "range_rate"}
    default_rate = 20.0
    threaded = True

    @classmethod
    def shape(cls, options: ObstaclesOptions) -> dict[str, tuple[int, ...]]:
        return {"position": (options.rays, 3), "range_rate": (options.rays,), "count": ()}

    def build(self) -> None:
        # The sensors of one model have the same shape, and so as many rays, but their fans may differ in width.
        angles = np.radians([np.linspace(-0.5, 0.5, options.rays) * options.fov_deg for options in self.options])
        self.directions = torch.tensor(np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=-1))
        self.query = SceneQuery(self, self.directions)

    def measure(self, state: State, out: Any) -> None:
        hits = self.query.cast_rays(state)  # each field is (envs, sensors, rays, ...)
        in_world = self.directions @ state.rotation.double().mT
        range_rate = ((hits.velocity - state.linear_velocity[:, :, None]) * in_world).sum(dim=-1)

        # The rays that hit come first, in the order of the fan. What lies beyond `count` is discarded.
        is_hit = hits.distance.isfinite()
        order = (~is_hit).argsort(dim=-1, stable=True)
        out.count[...] = is_hit.sum(dim=-1)
        out.position[...] = (hits.distance[..., None] * self.directions).take_along_dim(order[..., None], dim=2)
        out.range_rate[...] = range_rate.take_along_dim(order, dim=2)

    @classmethod
    def topics(cls, options: ObstaclesOptions) -> dict[str, str]:
        return {"points": "sensor_msgs/msg/PointCloud2"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        rows = np.column_stack([sample.data.position, sample.data.range_rate])  # only the rows in use arrive here
        return point_cloud(sample.header(), rows.view(POINT)[:, 0], is_dense=bool(np.isfinite(rows).all()))

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        return markers.frame() + markers.spheres(sample.data.position, 0.03, markers.RED)
