"""KITTI's odometry benchmark and, where the bag has 3D boxes, its object benchmark."""

import logging
import shutil
from pathlib import Path

import numpy as np

from sensor_sim.analysis.export.cameras import RecordedCamera, find_cameras, info_listeners, undistorted
from sensor_sim.analysis.export.detections import BOXES, BOXES_3D, companion
from sensor_sim.analysis.export.files import numbers, prepared, seconds, write_lines, write_png
from sensor_sim.analysis.export.kitti_objects import Labeller
from sensor_sim.analysis.export.poses import PoseHistory, inverse, is_known
from sensor_sim.analysis.export.source import ExportedBag, nearest
from sensor_sim.analysis.export.warping import Rectifier
from sensor_sim.analysis.report.lidar_map import timed_points
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import cloud_points

_log = logging.getLogger(__name__)

_CLOUD_TYPES = ("sensor_msgs/msg/PointCloud2",)
_PAIRED_WITHIN_NS = 2_000_000
_LEAST_SIDEWAYS = 0.7  # This is the cosine between the baseline and each camera's rows.
_SWEEP_POSES = 256  # Each point is moved by the nearest of so many poses over its sweep.


def write_kitti(source: ExportedBag, output: Path) -> str:
    lidar = source.one("lidar", _CLOUD_TYPES, lambda topic: _has_intensity(source.first(topic)))
    if lidar and not _has_intensity(source.first(lidar)):
        raise ConfigError(f"--lidar: the points of {lidar} have no field `intensity`")
    cameras = find_cameras(source, 2, is_needed=not lidar)
    topics = [*(camera.topic for camera in cameras), *filter(None, [lidar])]
    solids = companion(source, topics[0], BOXES_3D, "detections/boxes_3d") if cameras else None
    outlines = companion(source, topics[0], BOXES, "detections/whole_boxes") if solids and source.parameters else None
    if source.choices.label and not solids:
        raise ConfigError("--label needs 3D boxes: record the left camera with `detections` among its channels")
    poses, frame = PoseHistory(source, topics[0], map(source.frame, topics)), source.frame(topics[0])
    source.survey([*topics, *filter(None, [solids, outlines])], poses.listeners, info_listeners(cameras))
    has_truth = poses.expect_truth(frame)
    times_ns, stamps = _frames(source, cameras, lidar, poses if has_truth else None)
    # With no camera, the poses are those of one that would sit at the LiDAR and look along its x.
    origin = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    rectifiers, baseline = list[Rectifier](), 0.0
    if cameras:
        origin, rectifiers, baseline = _rectify(cameras, poses, times_ns)
    left = (rectifiers[0].pinhole.matrix if cameras else np.eye(3)) @ np.eye(3, 4)
    right = left.copy()
    right[0, 3] = -left[0, 0] * baseline
    projections = [f"P{number}: {numbers(matrix)}" for number, matrix in enumerate([left, right] * 2)]
    from_lidar = inverse(origin) @ (poses.fixed(frame, source.frame(lidar), times_ns) if lidar else np.eye(4))
    sequence = output / "sequences/00"
    write_lines(sequence / "calib.txt", [*projections, f"Tr: {numbers(from_lidar[:3].round(12))}"])
    write_lines(sequence / "times.txt", map(seconds, times_ns - times_ns[0]))
    if has_truth:
        track = poses.truth(frame, times_ns) @ origin
        write_lines(output / "poses/00.txt", (numbers(pose[:3].round(12)) for pose in inverse(track[0]) @ track))
    elif lidar:
        _log.warning("with no ground truth, the scans of %s are not corrected for its motion", lidar)
    for topic in filter(None, [solids, outlines]):
        stamps[topic] = stamps[topics[0]]
    indices = {topic: {stamp: index for index, stamp in enumerate(each.tolist())} for topic, each in stamps.items()}
    labels: dict[int, dict[str, Message]] = {}
    labeller = Labeller(rectifiers[0], source.choices.label, bool(source.parameters)) if solids else None
    for topic, stamp, message in source.messages(stamps):
        if (index := indices[topic].get(stamp)) is None:
            continue
        if topic == lidar:
            points = _scan(source, topic, stamp, message, poses if has_truth else None, times_ns[index])
            points.tofile(prepared(sequence / f"velodyne/{index:06d}.bin"))
        elif topic in topics:
            side = topics.index(topic)
            image = rectifiers[side].image(cameras[side].image(message))
            write_png(sequence / f"image_{side}/{index:06d}.png", image, "L")
            if image.ndim == 3 or solids:
                write_png(sequence / f"image_{side + 2}/{index:06d}.png", image, "RGB")
        elif labeller and solids:
            labels.setdefault(index, {})[topic] = message
            if len(labels[index]) == 1 + bool(outlines):
                both = labels.pop(index)
                lines = labeller.lines(both[solids], both.get(str(outlines)), inverse(origin))
                write_lines(output / f"training/label_2/{index:06d}.txt", lines)
    summary = f"{len(times_ns)} frames of {', '.join(topics)}" + ", ground truth" * has_truth
    if labeller:
        labeller.finish()
        summary += f", objects in {_complete_objects(output, projections, from_lidar)} of the frames"
    return summary


def _has_intensity(cloud: Message) -> bool:
    """A depth camera's cloud has none."""
    return any(field.name == "intensity" for field in cloud.fields)


def _frames(
    source: ExportedBag, cameras: list[RecordedCamera], lidar: str | None, poses: PoseHistory | None
) -> tuple[Array, dict[str, Array]]:
    """The true time of each frame, and its stamp on each topic. A scan goes with the image nearest to its middle."""
    topic = cameras[0].topic if cameras else str(lidar)
    times_ns, stamps = source.true_ns(topic), {topic: source.stamps[topic]}
    is_kept, expected = np.ones(len(times_ns), bool), len(times_ns)
    for camera in cameras[1:]:
        partners = nearest(other_ns := source.true_ns(camera.topic), times_ns)
        is_kept &= np.abs(other_ns[partners] - times_ns) <= _PAIRED_WITHIN_NS
        stamps[camera.topic] = source.stamps[camera.topic][partners]
    if lidar:
        offsets = np.append(timed_points(source.first(lidar))[0], 0)
        middles_ns = source.true_ns(lidar) + round((offsets.min() + offsets.max()) / 2 * 1e9)
        if cameras:
            partners, expected = nearest(middles_ns, times_ns), min(expected, len(middles_ns))
            is_kept &= nearest(times_ns, middles_ns)[partners] == np.arange(len(times_ns))
            is_kept &= np.abs(middles_ns[partners] - times_ns) <= 1e9 / (source.rate(lidar) or 1)
            stamps[lidar] = source.stamps[lidar][partners]
        else:
            times_ns = middles_ns
    if not is_kept.any():
        raise ConfigError(f"{' and '.join(stamps)} are never captured together, as the parts of a frame must be")
    if poses is not None:
        is_kept &= is_known(poses.truth(source.frame(topic), times_ns))
        if lidar:
            for end in (offsets.min(), offsets.max()):
                ends_ns = source.clock(lidar).true_ns(stamps[lidar]) + round(end * 1e9)
                is_kept &= is_known(poses.truth(source.frame(lidar), ends_ns))
        if not is_kept.any():
            raise ConfigError(f"the ground truth covers none of the stamps of {topic}: are they on one clock?")
    if missing := expected - is_kept.sum():
        _log.warning("%d of %d frames are left out, since an image, scan or true pose is missing", missing, expected)
    return times_ns[is_kept], {topic: each[is_kept] for topic, each in stamps.items()}


def _rectify(
    cameras: list[RecordedCamera], poses: PoseHistory, times_ns: Array
) -> tuple[Array, list[Rectifier], float]:
    """The rectified left camera's pose in the left one's TF frame, a rectifier for each, and the baseline [m]."""
    mounts = [camera.pose_in(cameras[0].frame, poses, times_ns) for camera in cameras]
    origin, baseline = mounts[0].copy(), float(np.linalg.norm(mounts[-1][:3, 3] - mounts[0][:3, 3]))
    if len(cameras) > 1:
        across = (mounts[1][:3, 3] - mounts[0][:3, 3]) / (baseline or 1.0)
        if min(across @ mount[:3, 0] for mount in mounts) < _LEAST_SIDEWAYS:
            raise ConfigError(
                f"{cameras[1].topic} is not on the right of {cameras[0].topic}, facing its way: "
                "give --camera once, or twice with the left one first"
            )
        down = np.cross(mounts[0][:3, 2] + mounts[1][:3, 2], across)
        down /= np.linalg.norm(down)
        origin[:3, :3] = np.column_stack([across, down, np.cross(across, down)])
    pinhole, turns = undistorted(cameras[0].lens), [origin[:3, :3].T @ mount[:3, :3] for mount in mounts]
    return origin, [Rectifier(each.lens, pinhole, turn) for each, turn in zip(cameras, turns, strict=True)], baseline


def _scan(
    source: ExportedBag, topic: str, stamp: int, cloud: Message, poses: PoseHistory | None, frame_ns: int
) -> Array:
    """x, y, z and reflectance, as the LiDAR would have seen the points from where it was at the frame's time."""
    (offsets, points), records = timed_points(cloud), cloud_points(cloud)
    is_valid = np.isfinite(points).all(axis=1) & points.any(axis=1)
    offsets, points = offsets[is_valid], points[is_valid]
    if poses is not None and len(points):
        instants = np.linspace(offsets.min(), offsets.max(), _SWEEP_POSES)
        times_ns = source.clock(topic).true_ns(np.array(stamp)) + np.rint(instants * 1e9).astype(np.int64)
        track = poses.truth(source.frame(topic), np.append(times_ns, frame_ns))
        if not len(known := np.flatnonzero(is_known(track[:-1]))):
            raise ConfigError(f"the ground truth does not cover the times of the points of {topic}")
        moves = (inverse(track[-1]) @ track)[
            known[nearest(times_ns[known] - times_ns[0], (offsets - instants[0]) * 1e9)]
        ]
        points = np.einsum("nij,nj->ni", moves[:, :3, :3], points) + moves[:, :3, 3]
    # Drivers give a white surface 100, but a bag that was made from KITTI's own files has shares already.
    field = "reflectivity" if "reflectivity" in (records.dtype.names or ()) else "intensity"
    is_share = not source.parameters and np.nanmax(cloud_points(source.first(topic))[field], initial=0) <= 1
    reflectance = (records[field][is_valid] / (1 if is_share else 100)).clip(0, 1)
    return np.column_stack([points, reflectance]).astype("<f4")


def _complete_objects(output: Path, projections: list[str], from_lidar: Array) -> int:
    """Give each labelled frame its calibration, images and scan, and return the number of those frames."""
    names = sorted(path.stem for path in output.glob("training/label_2/*.txt"))
    others = {"R0_rect": np.eye(3), "Tr_velo_to_cam": from_lidar[:3].round(12), "Tr_imu_to_velo": np.eye(3, 4)}
    calibration = [*projections, *(f"{key}: {numbers(matrix)}" for key, matrix in others.items())]
    for name in names:
        write_lines(output / f"training/calib/{name}.txt", calibration)
        for file in (f"image_2/{name}.png", f"image_3/{name}.png", f"velodyne/{name}.bin"):
            if (output / "sequences/00" / file).exists():
                shutil.copyfile(output / "sequences/00" / file, prepared(output / "training" / file))
    write_lines(output / "ImageSets/train.txt", names)
    return len(names)
