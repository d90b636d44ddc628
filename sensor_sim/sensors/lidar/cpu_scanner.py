"""A LiDAR's scans on the CPU, shared among the cores by environment and by runs of columns."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.plugin.kernels import LANES, RayScene, Scene
from sensor_sim.sensors.lidar.echoes import Losses, fill_point, lose_echo
from sensor_sim.sensors.lidar.optics import BeamOptics, Echoes, measure_block
from sensor_sim.sensors.lidar.patterns import Pattern
from sensor_sim.sensors.lidar.pieces import Piece
from sensor_sim.sensors.lidar.scanner import Scanner, Setup
from sensor_sim.sensors.lidar.sweep import Beams, column_frames, sweep

_FEWEST_RAYS_A_TASK = 8192

_Run = Callable[[Scene, Beams, int, int, int], None]
"""It works on one environment, from a first column to an end."""


class CpuScanner(Scanner):
    def __init__(self, setup: Setup, workers: Workers) -> None:
        super().__init__(setup)
        self._workers, self._idle_scenes = workers, [RayScene(setup.geometry, setup.hidden)]

    def scan(self, pieces: Iterable[Piece], truth: Echoes) -> None:
        n_envs, _, rings, columns = truth.ranges.shape
        self._frames = np.empty((n_envs, columns, 4, 3))
        self._is_specular = np.zeros((n_envs, rings * self.has_optics, columns), np.bool_)
        setup = self._setup

        def cast(scene: Scene, beams: Beams, env: int, first: int, end: int) -> None:
            sweep(scene, beams, self._frames[env], first, end, *self._of(truth, env), self._is_specular[env])

        def scan_one(piece: Piece, row: int) -> None:
            own = slice(piece.first, piece.end)
            frames = self._frames[piece.envs[row], own]
            column_frames(piece.knots[row], setup.body, setup.mount, piece.times[own], frames)
            self._in_runs(cast, piece, 1, row)

        for piece in pieces:
            self._workers.parallel(partial(scan_one, piece), len(piece.envs))

    def apply_optics(self, pieces: Iterable[Piece], seeds: Array, first: Echoes, second: Echoes) -> None:
        optics = self._setup.optics
        assert optics is not None

        def measure(scene: Scene, beams: Beams, env: int, start: int, end: int) -> None:
            rays = self._frames[env], seeds[env, self._setup.sensor], start, end, self._is_specular[env]
            _measure_rays(scene, beams, optics, *rays, self._of(first, env), self._of(second, env))

        for piece in pieces:
            self._workers.parallel(partial(self._in_runs, measure, piece, len(optics.spread)), len(piece.envs))

    def _of(self, echoes: Echoes, env: int) -> Echoes:
        at = env, self._setup.sensor
        return Echoes(echoes.ranges[at], echoes.intensities[at], echoes.labels[at])

    def _in_runs(self, function: _Run, piece: Piece, rays_a_beam: int, row: int) -> None:
        """Pose the scene of one of the piece's environments, and share its columns among the cores."""
        setup, (envs, knots, times, first, end) = self._setup, piece
        try:
            ray_scene = self._idle_scenes.pop()
        except IndexError:
            ray_scene = RayScene(setup.geometry, setup.hidden)
        scene, beams = ray_scene.pose(knots[row]), setup.beams._replace(pattern=self.pattern._replace(phases=times))
        rays = (end - first) * len(self.pattern.directions) * rays_a_beam
        tasks = min(4 * self._workers.threads // len(envs), rays // _FEWEST_RAYS_A_TASK)
        # Runs start on a tile's edge, so that the packets are the same however many there are.
        starts = range(first, end, -(-(end - first) // (max(1, tasks) * LANES)) * LANES)
        edges = [*starts, end]
        self._workers.parallel(lambda run: function(scene, beams, envs[row], edges[run], edges[run + 1]), len(starts))
        self._idle_scenes.append(ray_scene)

    def lose_echoes(self, losses: Losses, seeds: Array, ranges: Array, intensities: Array) -> None:
        self._for_envs(lambda at: _lose_echoes(losses, seeds[at], ranges[at], intensities[at]))

    def fill_points(self, in_world: bool, ranges: Array, points: Array) -> None:
        self._for_envs(lambda at: _fill_points(self.pattern, self._frames[at[0]], in_world, ranges[at], points[at]))

    def _for_envs(self, function: Callable[[tuple[int, int]], None]) -> None:
        self._workers.parallel(lambda env: function((env, self._setup.sensor)), len(self._frames))


@kernel(_nrt=False)
def _measure_rays(
    scene: Scene,
    beams: Beams,
    optics: BeamOptics,
    frames: Array,
    seed: np.uint64,
    start: int,
    end: int,
    is_specular: Array,
    first: Echoes,
    second: Echoes,
) -> None:
    for column in range(start, end, LANES):
        size = len(is_specular), min(LANES, end - column)
        measure_block(scene, beams, optics, frames, seed, (0, column), size, is_specular, first, second)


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
