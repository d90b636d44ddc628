"""CameraInfo's R and P for a stereo pair, from the two mounts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array, rotation_matrices
from sensor_sim.plugin import ConfigError, ReadOnlyWorld, SensorOptions, unknown_name
from sensor_sim.sensors.camera.options import CameraOptions

_LEAST_SIDEWAYS = 0.7  # the cosine between the baseline and each camera's rows


class Rectification(NamedTuple):
    rotation: Array
    projection: Array


class StereoPairs:
    """Reads the sensors' options anew each time, since a partner may be added or moved later."""

    def __init__(self, world: ReadOnlyWorld, options_by_sensor: Mapping[str, SensorOptions]) -> None:
        self._options_by_sensor, self._names = options_by_sensor, world.names
        rest = world.blueprint.bodies.rest
        self._carriers = world.blueprint.bodies.carrier
        self._positions, self._rotations = rest.positions, rest.rotations

    def rectification(self, name: str, options: CameraOptions) -> Rectification | None:
        """That of the camera `name` if it is in a pair."""
        sensors = {**self._options_by_sensor, name: options}
        cameras = {other: values for other, values in sensors.items() if isinstance(values, CameraOptions)}
        left_name = options.stereo_left or name
        rights = [other for other, camera in cameras.items() if camera.stereo_left == left_name]
        if not rights:
            return None
        where = f"sensors.{rights[-1]}.stereo_left"
        if left_name not in cameras:
            raise ConfigError(f"{where}: {unknown_name('camera', left_name, cameras.keys() - rights)}")
        if len(rights) > 1 or cameras[left_name].stereo_left:
            raise ConfigError(f"{where}: {left_name!r} is in another pair; a pair is two different cameras")
        return self._rectify(cameras[left_name], cameras[rights[0]], where)[name != left_name]

    def _rectify(self, left: CameraOptions, right: CameraOptions, where: str) -> tuple[Rectification, Rectification]:
        """Both turn to face the same way, with their rows along the baseline, and take the left one's intrinsics."""
        lens, right_lens = left.lens(), right.lens()
        for camera in (left, right):
            if (camera.rectification_matrix or camera.projection_matrix) and not camera.calibration_file:
                raise ConfigError(f"{where} derives R and P: give no rectification_matrix or projection_matrix")
        if (lens.width, lens.height) != (right_lens.width, right_lens.height):
            raise ConfigError(f"{where}: the two cameras must have the same width and height")
        if self._carriers[self._names.body(left.link)] != self._carriers[self._names.body(right.link)]:
            raise ConfigError(f"{where}: the links {left.link!r} and {right.link!r} must be fixed to each other")
        (left_origin, left_axes), (right_origin, right_axes) = self._optical_frame(left), self._optical_frame(right)
        baseline = float(np.linalg.norm(right_origin - left_origin))
        across = (right_origin - left_origin) / (baseline or 1.0)
        if min(across @ left_axes[:, 0], across @ right_axes[:, 0]) < _LEAST_SIDEWAYS:
            raise ConfigError(f"{where}: this camera must be on the right of that one (-y in a mount), facing its way")
        down = np.cross(left_axes[:, 2] + right_axes[:, 2], across)
        down /= np.linalg.norm(down)
        rectified = np.array([across, down, np.cross(across, down)])
        return (
            Rectification((rectified @ left_axes).round(12), np.column_stack([lens.matrix, (0, 0, 0)])),
            Rectification(
                (rectified @ right_axes).round(12), np.column_stack([lens.matrix, (-lens.fx * baseline, 0, 0)])
            ),
        )

    def _optical_frame(self, options: CameraOptions) -> tuple[Array, Array]:
        body, mount = self._names.body(options.link), options.mount()
        axes = self._rotations[body] @ rotation_matrices(mount[3:]) @ rotation_matrices(OPTICAL_IN_MOUNT[3:])
        return self._positions[body] + self._rotations[body] @ mount[:3], axes
