"""The TUM RGB-D benchmark's folder, and trajectories in its format."""

import itertools
import logging
from pathlib import Path

import numpy as np

from sensor_sim.analysis.export.cameras import RecordedCamera, find_cameras, find_depth, info_listeners
from sensor_sim.analysis.export.files import numbers, seconds, write_lines, write_png, write_yaml
from sensor_sim.analysis.export.poses import POSE_TYPES, PoseHistory, Track, inverse, quaternions
from sensor_sim.analysis.export.source import NONE, ExportedBag, nearest
from sensor_sim.analysis.export.warping import registered
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_LEVELS_PER_METRE, _HIGHEST_LEVEL = 5000, 65535
_ASSOCIATED_WITHIN_NS = 20_000_000  # This is the default of the benchmark's own tool.


def write_tum(source: ExportedBag, output: Path) -> str:
    color = next(iter(find_cameras(source, 1, is_needed=source.choices.depth not in (None, NONE))), None)
    cameras = [color, *filter(None, [find_depth(source, color)])] if color else []
    tracks = {topic: Track(source.frame(topic)) for topic in source.topics(*POSE_TYPES)}
    children = {topic: getattr(source.first(topic), "child_frame_id", "").lstrip("/") for topic in tracks}
    if not cameras and not tracks:
        raise ConfigError("it has no images and no poses: record a camera, or a topic of Odometry or PoseStamped")
    trees = {topic: PoseHistory(source, topic, [child]) for topic, child in children.items() if child}
    if color:
        trees[color.topic] = PoseHistory(source, color.topic, [camera.frame for camera in cameras])
    listeners = [tree.listeners for tree in trees.values()]
    own = {topic: track.add for topic, track in tracks.items()}
    source.survey([camera.topic for camera in cameras], *listeners, own, info_listeners(cameras))
    for topic, track in tracks.items():
        name = topic.strip("/").replace("/", ".")
        _write_poses(output / f"trajectories/{name}.txt", *track.samples)
        if topic in trees and trees[topic].has_truth(children[topic]):
            times_ns, poses = trees[topic].trajectory(children[topic], source.clock(topic).true_ns(track.samples[0]))
            stamps = source.clock(topic).stamps_ns(times_ns)
            _write_poses(output / f"trajectories/truth/{name}.txt", stamps, _rows(poses))
    written = [f"{len(source.stamps[camera.topic])} images of {camera.topic}" for camera in cameras]
    if color:
        if trees[color.topic].expect_truth(color.frame):
            times_ns, poses = trees[color.topic].trajectory(color.frame, source.true_ns(color.topic))
            stamps = source.clock(color.topic).stamps_ns(times_ns)
            _write_poses(output / "groundtruth.txt", stamps, _rows(poses @ color.offset))
            written.append("ground truth")
        _write_images(source, cameras, trees[color.topic], output)
    elif source.choices.truth and trees:
        topic = next((each for each in trees if trees[each].has_truth(children[each])), next(iter(trees)))
        trees[topic].expect_truth(children[topic])
    return ", ".join([*written, *(f"the trajectory of {topic}" for topic in tracks)])


def _write_images(source: ExportedBag, cameras: list[RecordedCamera], poses: PoseHistory, output: Path) -> None:
    color, depth = cameras[0], cameras[-1]
    _write_calibration(output / "camera.yaml", color)
    entries = {}
    for camera, folder in zip(cameras, ("rgb", "depth"), strict=False):
        entries[folder] = [f"{time} {folder}/{time}.png" for time in map(seconds, source.stamps[camera.topic])]
        heading = [f"# {camera.topic}", f"# bag: {source.folder.name!r}", "# timestamp filename"]
        write_lines(output / f"{folder}.txt", [*heading, *entries[folder]])  # ORB-SLAM skips just three lines.
    if depth is color and not source.choices.depth:
        _log.warning("%s has no depth images beside it. Record them, or name them with --depth", color.topic)
    if depth is not color:
        stamps, depth_stamps = source.stamps[color.topic], source.stamps[depth.topic]
        partners = nearest(depth_stamps, stamps)
        is_mutual = nearest(stamps, depth_stamps)[partners] == np.arange(len(stamps))
        paired = np.flatnonzero(is_mutual & (np.abs(depth_stamps[partners] - stamps) < _ASSOCIATED_WITHIN_NS))
        write_lines(
            output / "associations.txt", (f"{entries['rgb'][i]} {entries['depth'][partners[i]]}" for i in paired)
        )
    mount = inverse(color.offset) @ depth.pose_in(color.frame, poses, source.true_ns(depth.topic))
    is_registered, has_far_depths = depth.lens == color.lens and np.allclose(mount, np.eye(4)), False
    for topic, stamp, message in source.messages(camera.topic for camera in cameras):
        if topic == color.topic:
            write_png(output / f"rgb/{seconds(stamp)}.png", color.image(message), "RGB")
            continue
        metres = depth.image(message)
        levels = np.rint(
            _LEVELS_PER_METRE * (metres if is_registered else registered(metres, depth.lens, color.lens, mount))
        )
        has_far_depths |= bool((np.isfinite(levels) & (levels > _HIGHEST_LEVEL)).any())
        levels = np.where((levels > 0) & (levels <= _HIGHEST_LEVEL), levels, 0)
        write_png(output / f"depth/{seconds(stamp)}.png", levels.astype(np.uint16))
    if has_far_depths:
        _log.warning(
            "depths beyond %.1f m do not fit TUM's images, and are 0 there", _HIGHEST_LEVEL / _LEVELS_PER_METRE
        )


def _write_calibration(path: Path, camera: RecordedCamera) -> None:
    """The benchmark has no such file, so this is the one of ROS's camera_calibration."""
    lens = camera.lens
    matrices = {
        "camera_matrix": lens.matrix,
        "distortion_coefficients": np.array([lens.distortion]),
        "rectification_matrix": np.eye(3),
        "projection_matrix": lens.matrix @ np.eye(3, 4),
    }
    keys = {
        "image_width": lens.width,
        "image_height": lens.height,
        "camera_name": "rgb",
        "distortion_model": lens.model,
    }
    tables = {key: {"rows": len(m), "cols": m.shape[1], "data": m.ravel().tolist()} for key, m in matrices.items()}
    write_yaml(path, keys | tables)


def _rows(poses: Array) -> Array:
    return np.hstack([poses[:, :3, 3], quaternions(poses)])


def _write_poses(path: Path, stamps_ns: Array, rows: Array) -> None:
    lines = (f"{seconds(stamp)} {numbers(row)}" for stamp, row in zip(stamps_ns, rows, strict=True))
    write_lines(path, itertools.chain(["# timestamp tx ty tz qx qy qz qw"], lines))
