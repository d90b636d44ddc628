"""The rig that both simulators carry in `worlds.py`, and the job that each is given (standard library only)."""

import json
import math
import sys
from pathlib import Path
from typing import NamedTuple

import harness

WIDTH, HEIGHT, NEAR, FAR = 640, 480, 0.1, 30.0
RINGS, COLUMNS, IMU_HZ = 64, 1024, 200.0
WARM_UP = 0.2  # s
PICTURES_IN_A_TURN = 4


class Job(NamedTuple):
    world: str
    model_paths: list[str]
    workload: str
    xyz: list[float]
    seconds: float
    """Of one turn of the rig, which is what is measured."""
    views: list[list[float]]
    """Poses of still cameras, as x, y, z, roll, pitch and yaw. With any, there is no rig, and no time is measured."""
    pictures: str
    """The folder for them."""

    @classmethod
    def given(cls) -> "Job":
        return cls(**json.loads(sys.argv[1]))

    @property
    def has_shadows(self) -> bool:
        return self.workload == "rig"

    @property
    def rates(self) -> dict[str, float]:
        """Of each kind of message [Hz]. The first is the one by which the turn is timed."""
        camera = {"color": harness.CAMERA_HZ, "depth": harness.CAMERA_HZ}
        whole_rig = camera | {"imu": IMU_HZ, "lidar": harness.LIDAR_HZ}
        return {"camera": camera, "rig": whole_rig, "physics": {"imu": IMU_HZ}}[self.workload]

    @property
    def timing(self) -> tuple[str, int, int]:
        """That first kind of message, and how many come during the warm-up and during the turn."""
        kind, rate = next(iter(self.rates.items()))
        return kind, round(WARM_UP * rate), round(self.seconds * rate)

    def picture_at(self, time: float) -> int | None:
        """The number of the picture that the frame at this time gives, if it is the nearest to a quarter turn."""
        quarters = time / self.seconds * PICTURES_IN_A_TURN
        is_nearest = abs(quarters - round(quarters)) <= 0.55 * PICTURES_IN_A_TURN / self.seconds / harness.CAMERA_HZ
        return round(quarters) % PICTURES_IN_A_TURN if is_nearest else None

    def save(self, peer: str, number: int, rgb: bytes) -> None:
        Path(self.pictures, f"{peer}_{number}.ppm").write_bytes(f"P6 {WIDTH} {HEIGHT} 255\n".encode() + rgb)

    def depth_file(self, peer: str, view: int) -> Path:
        """It holds a float32 for each pixel [m]."""
        return Path(self.pictures, f"{peer}_{view}.depth")


def horizontal_fov() -> float:
    return 2 * math.atan(math.tan(math.radians(harness.CAMERA_FOV_Y_DEG) / 2) * WIDTH / HEIGHT)
