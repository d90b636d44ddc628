"""Kalibr's camchain and IMU files."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from sensor_sim.analysis.export.cameras import RecordedCamera, find_cameras, four_coefficients, info_listeners
from sensor_sim.analysis.export.files import write_yaml
from sensor_sim.analysis.export.inertial import IMU_TYPES, NO_IMU, noise_figures
from sensor_sim.analysis.export.poses import PoseHistory, inverse
from sensor_sim.analysis.export.source import ExportedBag
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)


def write_kalibr(source: ExportedBag, output: Path) -> str:
    imu, cameras = source.one("imu", IMU_TYPES), find_cameras(source, is_needed=False)
    if not (topics := [*filter(None, [imu]), *(camera.topic for camera in cameras)]):
        raise ConfigError(f"{NO_IMU}, or a camera's image_raw and camera_info")
    poses = PoseHistory(source, topics[0], map(source.frame, topics))
    source.survey(topics, poses.listeners, info_listeners(cameras))
    mounts = [camera.pose_in(source.frame(topics[0]), poses, source.true_ns(camera.topic)) for camera in cameras]
    chain = {}
    for number, (camera, mount) in enumerate(zip(cameras, mounts, strict=True)):
        entry = chain[f"cam{number}"] = _lens_entry(camera)
        overlaps = [
            _share_a_view(camera, other, inverse(mount) @ pose) for other, pose in zip(cameras, mounts, strict=True)
        ]
        entry["cam_overlaps"] = [other for other, is_shared in enumerate(overlaps) if is_shared and other != number]
        if number:
            entry["T_cn_cnm1"] = _rows(inverse(mount) @ mounts[number - 1])
        if imu:
            entry |= {"T_cam_imu": _rows(inverse(mount)), "timeshift_cam_imu": _time_shift(source, camera.topic, imu)}
    if chain:
        write_yaml(output / ("camchain-imucam.yaml" if imu else "camchain.yaml"), chain)
    if imu:
        figures = {"rostopic": imu, "update_rate": source.rate(imu), **noise_figures(source, imu)}
        write_yaml(output / "imu.yaml", figures)
        result = {"T_i_b": _rows(np.eye(4)), "model": "calibrated", "time_offset": 0.0}
        write_yaml(output / "imu-chain.yaml", {"imu0": figures | result})
    return ", ".join(
        [*(f"{name} ({entry['rostopic']})" for name, entry in chain.items()), *[f"imu0 ({imu})"] * bool(imu)]
    )


def _lens_entry(camera: RecordedCamera) -> dict[str, Any]:
    lens = camera.lens
    if (coefficients := four_coefficients(lens)) is None:
        raise ConfigError(
            f"{camera.topic} has a distortion beyond k1, k2, p1 and p2, which Kalibr lacks: "
            "choose another with --camera, or use --format euroc, which undistorts it"
        )
    return {
        "rostopic": camera.topic,
        "resolution": [lens.width, lens.height],
        "camera_model": "pinhole",
        "intrinsics": [lens.fx, lens.fy, lens.cx, lens.cy],
        "distortion_model": "equidistant" if lens.model == "equidistant" else "radtan",
        "distortion_coeffs": list(coefficients),
    }


def _share_a_view(camera: RecordedCamera, other: RecordedCamera, pose: Array) -> bool:
    """Whether their axes are closer together than half their horizontal fields of view add up to."""
    tangents = [(each.lens.width / 2 / each.lens.fx, each.lens.model == "equidistant") for each in (camera, other)]
    return bool(
        np.arccos(pose[2, 2].clip(-1, 1)) < sum(half if is_angle else np.arctan(half) for half, is_angle in tangents)
    )


def _time_shift(source: ExportedBag, topic: str, imu: str) -> float:
    """t_imu = t_cam + shift [s], at the camera's first image."""
    if source.clock(topic).drift != source.clock(imu).drift:
        _log.warning("the clock of %s drifts against the IMU's, so its time shift holds only at the start", topic)
    return float(source.clock(imu).stamps_ns(source.true_ns(topic)[:1])[0] - source.stamps[topic][0]) / 1e9


def _rows(pose: Array) -> list[list[float]]:
    return list((pose.round(15) + 0.0).tolist())
