"""A spinning table in a round room, and runs as plain rows to compare."""

from typing import Any, NamedTuple

import numpy as np

MS = 1_000_000
TABLE = """<mujoco><option timestep="0.002" gravity="0 0 0"/><worldbody>
  <geom type="box" pos="3 0 0" size="0.1 9 9" rgba="1 0 0 1"/><geom type="box" pos="-3 0 0" size="0.1 9 9"/>
  <geom type="box" pos="0 3 0" size="9 0.1 9" rgba="0 1 0 1"/><geom type="box" pos="0 -3 0" size="9 0.1 9"/>
  <body name="table"><joint name="spin" axis="0 0 1"/><geom size="0.01"/></body>
</worldbody><keyframe><key name="go" qvel="1"/></keyframe></mujoco>"""
IMU = {"type": "imu", "link": "table", "rate": 100, "delay": 0.004, "truth": True, "gyroscope": {"noise": 0.01}}
LIDAR = {"type": "lidar", "link": "table", "xyz": [0, 0, 0.2], "rings": 1, "columns": 36, "rate": 50, "truth": True}
CAMERA = {"type": "camera", "link": "table", "xyz": [0, 0, 0.2], "rpy": [0, 0, 0.7], "width": 20, "height": 10}
CAMERA |= {"rate": 50, "channels": ["color", "depth", "points"], "truth": True}


class Row(NamedTuple):
    sensor: str
    is_truth: bool
    number: int
    stamp_ns: int
    available_ns: int
    valid: tuple
    values: bytes
    data: Any = None

    def __eq__(self, other):
        return self[:-1] == other[:-1]

    def __ne__(self, other):
        return not self == other


def rows(samples):
    def row(sample):
        fields = sample.data._asdict().values() if hasattr(sample.data, "_asdict") else [sample.data]
        values = b"".join(np.ascontiguousarray(field).tobytes() for field in fields)
        times = sample.index, sample.stamp_ns, sample.available_ns
        return Row(sample.sensor, sample.is_truth, *times, tuple(sample.valid.tolist()), values, sample.data)

    return [row(sample) for sample in samples]


def run(sim, steps=100):
    return rows(sim.step(steps, truth=True))


def measured(found, sensor="imu"):
    return [row for row in found if row.sensor == sensor and not row.is_truth]


def fault(kind, sensor="imu", start=0.05, end=0.1, **keys):
    return {"sensor": sensor, "type": kind, "start": start, "end": end, **keys}
