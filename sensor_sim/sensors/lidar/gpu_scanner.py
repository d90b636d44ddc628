"""A LiDAR's scans on the GPU: a thread for each ray of each environment."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import torch
from sensor_sim.plugin.kernels import GpuScenes, Scene, new_packet, scene_of
from sensor_sim.sensors.lidar.echoes import Losses, fill_point, lose_echo
from sensor_sim.sensors.lidar.optics import BeamOptics, Echoes, measure_block
from sensor_sim.sensors.lidar.patterns import Pattern
from sensor_sim.sensors.lidar.pieces import Piece
from sensor_sim.sensors.lidar.scanner import Scanner, Setup
from sensor_sim.sensors.lidar.sweep import Beams, cast_tile, column_frame

_BAND = 4  # rings: the 32 threads of a warp take a patch of 4 by 8 rays, which mostly go the same way


class GpuScanner(Scanner):
    def __init__(self, setup: Setup, gpu: Gpu) -> None:
        self._gpu, self._scenes = gpu, GpuScenes(gpu, setup.geometry, setup.hidden)
        self._mount, self._beams = gpu.upload(setup.mount), gpu.upload(setup.beams)
        self._optics = setup.optics and gpu.upload(setup.optics)
        super().__init__(setup)

    def aim(self, pattern: Pattern) -> None:
        super().aim(pattern)
        self._beams = self._beams._replace(pattern=self._gpu.upload(pattern))

    def scan(self, pieces: Iterable[Piece], truth: Echoes) -> None:
        gpu, setup, (n_envs, _, rings, columns) = self._gpu, self._setup, truth.ranges.shape
        self._frames = gpu.empty((n_envs, columns, 4, 3), np.float32)
        self._is_specular = gpu.empty((n_envs, rings, columns), np.uint8).zero_()
        for piece in pieces:
            envs, knots, times, first, end = gpu.upload(piece)
            where, count = (envs, first, end - first), len(piece.envs) * (end - first)
            gpu.launch(_place_column, count, *where, knots, setup.body, self._mount, times, self._frames)
            scenes = self._scenes.pose(piece.knots, knots)
            beams = self._beams._replace(pattern=self._beams.pattern._replace(phases=times))
            rays = scenes, beams, self._frames, setup.sensor, *truth, self._is_specular
            gpu.launch(_cast_ray, count * -(-rings // _BAND) * _BAND, *where, *rays)

    def apply_optics(self, pieces: Iterable[Piece], seeds: Array, first: Echoes, second: Echoes) -> None:
        gpu, rings = self._gpu, first.ranges.shape[2]
        for piece in pieces:
            envs, knots, times, start, end = gpu.upload(piece)
            beams = self._beams._replace(pattern=self._beams.pattern._replace(phases=times))
            rays = self._scenes.pose(piece.knots, knots), beams, self._optics, self._frames, seeds, self._setup.sensor
            count = len(piece.envs) * (end - start) * rings
            gpu.launch(_measure_ray, count, envs, start, end - start, *rays, self._is_specular, first, second)

    def lose_echoes(self, losses: Losses, seeds: Array, ranges: torch.Tensor, intensities: torch.Tensor) -> None:
        self._gpu.launch(_lose_echo, ranges[:, 0].numel(), losses, seeds, self._setup.sensor, ranges, intensities)

    def fill_points(self, in_world: bool, ranges: torch.Tensor, points: torch.Tensor) -> None:
        arguments = self._beams.pattern, self._frames, in_world, self._setup.sensor, ranges, points
        self._gpu.launch(_fill_point, ranges[:, 0].numel(), *arguments)


@kernel(**INLINE)
def _place_column(
    index: int, envs: Array, first: int, count: int, knots: Array, body: int, mount: Array, times: Array, frames: Array
) -> None:
    row, column = index // count, first + index % count
    column_frame(knots[row], body, mount, times[column], frames[envs[row], column])


@kernel(**INLINE)
def _cast_ray(
    index: int,
    envs: Array,
    first: int,
    count: int,
    scenes: Scene,
    beams: Beams,
    frames: Array,
    sensor: int,
    ranges: Array,
    intensities: Array,
    labels: Array,
    is_specular: Array,
) -> None:
    rings = ranges.shape[2]
    band, column = divmod(index // _BAND, count)
    row, band = divmod(band, (rings + _BAND - 1) // _BAND)
    env, ray = envs[row], (band * _BAND + index % _BAND, first + column)
    if ray[0] < rings:
        outputs = ranges[env, sensor], intensities[env, sensor], labels[env, sensor], is_specular[env]
        cast_tile(scene_of(scenes, row), new_packet(), beams, frames[env], ray, (1, 1), *outputs)


@kernel(**INLINE)
def _measure_ray(
    index: int,
    envs: Array,
    start: int,
    count: int,
    scenes: Scene,
    beams: Beams,
    optics: BeamOptics,
    frames: Array,
    seeds: Array,
    sensor: int,
    is_specular: Array,
    first: Echoes,
    second: Echoes,
) -> None:
    rings = is_specular.shape[1]
    row, column = divmod(index // rings, count)
    env, ray = envs[row], (index % rings, start + column)
    at = env, sensor
    own_first = Echoes(first.ranges[at], first.intensities[at], first.labels[at])
    own_second = Echoes(second.ranges[at], second.intensities[at], second.labels[at])
    scene, seed = scene_of(scenes, row), seeds[at]
    measure_block(scene, beams, optics, frames[env], seed, ray, (1, 1), is_specular[env], own_first, own_second)


@kernel(**INLINE)
def _lose_echo(index: int, losses: Losses, seeds: Array, sensor: int, ranges: Array, intensities: Array) -> None:
    env, ring, column = _ray_at(index, ranges)
    lose_echo(losses, seeds[env, sensor], ranges[env, sensor], intensities[env, sensor], ring, column)


@kernel(**INLINE)
def _fill_point(
    index: int, pattern: Pattern, frames: Array, in_world: bool, sensor: int, ranges: Array, points: Array
) -> None:
    env, ring, column = _ray_at(index, ranges)
    fill_point(pattern, frames[env], in_world, ranges[env, sensor], points[env, sensor], ring, column)


@kernel(**INLINE)
def _ray_at(index: int, ranges: Array) -> tuple[int, int, int]:
    row, column = divmod(index, ranges.shape[3])
    return row // ranges.shape[2], row % ranges.shape[2], column
