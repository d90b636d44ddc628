"""A LiDAR's scans on the CPU, shared among the cores by environment and by runs of columns."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.plugin.kernels import LANES, RayScene
from sensor_sim.sensors.lidar.echoes import Losses, fill_point, lose_echo
from sensor_sim.sensors.lidar.patterns import Pattern
from sensor_sim.sensors.lidar.pieces import Piece
from sensor_sim.sensors.lidar.scanner import Scanner, Setup
from sensor_sim.sensors.lidar.sweep import column_frames, sweep

_FEWEST_RAYS_A_TASK = 8192


class CpuScanner(Scanner):
    def __init__(self, setup: Setup, workers: Workers) -> None:
        super().__init__(setup)
        self._workers, self._idle_scenes = workers, [RayScene(setup.geometry, setup.hidden)]

    def scan(self, pieces: Iterable[Piece], ranges: Array, intensities: Array, labels: Array) -> None:
        self._frames = np.empty((len(ranges), ranges.shape[-1], 4, 3))
        for piece in pieces:
            self._workers.parallel(partial(self._scan_one, piece, (ranges, intensities, labels)), len(piece.envs))

    def _scan_one(self, piece: Piece, values: tuple[Array, ...], row: int) -> None:
        setup, (envs, knots, times, first, end) = self._setup, piece
        try:
            ray_scene = self._idle_scenes.pop()
        except IndexError:
            ray_scene = RayScene(setup.geometry, setup.hidden)
        frames = self._frames[envs[row]]
        column_frames(knots[row], setup.body, setup.mount, times[first:end], frames[first:end])
        rays = ray_scene.pose(knots[row]), setup.beams._replace(pattern=self.pattern._replace(phases=times)), frames
        outputs = [each[envs[row], setup.sensor] for each in values]
        tasks = min(4 * self._workers.threads // len(envs), (end - first) * len(outputs[0]) // _FEWEST_RAYS_A_TASK)
        # Runs start on a tile's edge, so that the packets are the same however many there are.
        starts = range(first, end, -(-(end - first) // (max(1, tasks) * LANES)) * LANES)
        edges = [*starts, end]
        self._workers.parallel(lambda run: sweep(*rays, edges[run], edges[run + 1], *outputs), len(starts))
        self._idle_scenes.append(ray_scene)

    def lose_echoes(self, losses: Losses, seeds: Array, ranges: Array, intensities: Array) -> None:
        self._for_envs(lambda at: _lose_echoes(losses, seeds[at], ranges[at], intensities[at]))

    def fill_points(self, in_world: bool, ranges: Array, points: Array) -> None:
        self._for_envs(lambda at: _fill_points(self.pattern, self._frames[at[0]], in_world, ranges[at], points[at]))

    def _for_envs(self, function: Callable[[tuple[int, int]], None]) -> None:
        self._workers.parallel(lambda env: function((env, self._setup.sensor)), len(self._frames))


@kernel(_nrt=False)
def _lose_echoes(losses: Losses, seed: np.uint64, ranges: Array, intensities: Array) -> None:
    for ring in range(ranges.shape[0]):
        for column in range(ranges.shape[1]):
            lose_echo(losses, seed, ranges, intensities, ring, column)


@kernel(_nrt=False)
def _fill_points(pattern: Pattern, frames: Array, in_world: bool, ranges: Array, points: Array) -> None:
    for ring in range(ranges.shape[0]):
        for column in range(ranges.shape[1]):
            fill_point(pattern, frames, in_world, ranges, points, ring, column)
