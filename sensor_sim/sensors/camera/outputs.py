"""A camera's topics and messages."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.compressed_depth import compressed_depth
from sensor_sim.messages.detections import DETECTIONS_2D, DETECTIONS_3D, detection_array
from sensor_sim.messages.point_cloud import point_cloud
from sensor_sim.plugin import Outgoing, image_message
from sensor_sim.sensors.camera.cloud import FARTHEST_MILLIMETRES
from sensor_sim.sensors.camera.options import CameraOptions, ColorOptions
from sensor_sim.sensors.camera.stereo import Rectification
from sensor_sim.sensors.labels import Labels

COLOR_FRAME, DEPTH_FRAME = "_optical", "_depth_optical"
_IMAGE, _INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
_COMPRESSED, _COLORED = "color/image_raw/compressed", "segmentation/image_color"
_COMPRESSED_DEPTH = "depth/image_raw/compressedDepth"
_METRIC_DEPTH = "depth/image"  # depth_image_proc's name for metres, beside millimetres on `depth/image_raw`
_DETECTION_TYPES = {
    "boxes": DETECTIONS_2D,
    "whole_boxes": DETECTIONS_2D,
    "boxes_3d": DETECTIONS_3D,
    "camera_info": _INFO,
}
# As depth_image_proc and PCL have it: the float `rgb` holds the bytes blue, green and red.
_POINT = np.dtype({"names": ["x", "y", "z", "rgb"], "formats": ["f4"] * 4, "offsets": [0, 4, 8, 16], "itemsize": 32})


def topic_types(options: CameraOptions) -> dict[str, str]:
    types: dict[str, str] = {}
    for channel in options.channels:
        if channel == "points":
            types[channel] = "sensor_msgs/msg/PointCloud2"
        elif channel == "detections":
            types |= {f"{channel}/{name}": message_type for name, message_type in _DETECTION_TYPES.items()}
        else:
            types |= {f"{channel}/image_raw": _IMAGE, f"{channel}/camera_info": _INFO}
    if "color" in options.channels and options.color.compressed != "none":
        types[_COMPRESSED] = "sensor_msgs/msg/CompressedImage"
    if options.depth.compressed != "none":
        types[_COMPRESSED_DEPTH] = "sensor_msgs/msg/CompressedImage"
    if options.depth.encoding == "both":
        types[_METRIC_DEPTH] = _IMAGE
    return types | ({_COLORED: _IMAGE} if "segmentation" in options.channels else {})


def _header(output: str, sample: Outgoing) -> messages.Message:
    if output == "points" and sample.options.points_frame == "world":
        return messages.header(sample.stamp_ns, "world")
    is_in_depth_frame = output.startswith(("depth", "points")) and sample.options.has_depth_frame
    return sample.header(DEPTH_FRAME if is_in_depth_frame else COLOR_FRAME)


def camera_info(output: str, sample: Outgoing, pair: Rectification | None) -> messages.Message:
    is_of_depth = output.startswith("depth") and sample.options.depth.is_separate
    calibration = sample.options.depth_calibration if is_of_depth else sample.options
    lens = calibration.lens()
    if pair is None or is_of_depth:
        pair = Rectification(
            np.array(calibration.rectification_matrix or np.eye(3)),
            np.array(calibration.projection_matrix or lens.matrix @ np.eye(3, 4)),
        )
    size = {"height": lens.height, "width": lens.width}
    matrices = {"d": lens.distortion, "k": lens.matrix, "r": pair.rotation, "p": pair.projection}
    return messages.build(_INFO, header=_header(output, sample), distortion_model=lens.model, **size, **matrices)


def data_message(output: str, sample: Outgoing, labels: Labels) -> messages.Message | bytes:
    header, options, data = _header(output, sample), sample.options, sample.data
    if output == "points":
        return _cloud(header, data.points, data.point_colors)
    if output == _COMPRESSED:
        return _compressed(header, data.color, options.color)
    if output == _COLORED:
        return image_message(header, labels.colors.take(data.segmentation, axis=0), "rgb8")
    if output.startswith("segmentation"):
        return image_message(header, data.segmentation.astype(np.uint16), "16UC1")
    if output.startswith("normals"):
        return image_message(header, data.normals, "32FC3")
    if output.startswith("flow"):
        return image_message(header, data.flow, "32FC2")
    if output.startswith("color"):
        return image_message(header, data.color, options.color.encoding)
    is_metric = output == _METRIC_DEPTH or options.depth.encoding == "32FC1"
    depth = data.depth if is_metric else _millimetres(data.depth)
    if output == _COMPRESSED_DEPTH:
        return compressed_depth(header, depth)
    return image_message(header, depth, "32FC1" if is_metric else "16UC1")


def _millimetres(metres: Array) -> Array:
    millimetres = np.rint(metres * np.float32(1000))
    is_valid = (millimetres > 0) & (millimetres <= FARTHEST_MILLIMETRES)
    return np.where(is_valid, millimetres, 0).astype(np.uint16)


def detections(output: str, sample: Outgoing, entities: Sequence[str], labels: Sequence[str]) -> bytes:
    """`entities` and `labels` are the names by id at those two levels."""
    data, used = sample.data, slice(int(sample.data.detection_count))
    boxes = getattr(data, output.replace("detections/", "detection_"))[used]
    if output != "detections/boxes_3d":
        first, last = boxes[:, :2], boxes[:, 2:]
        boxes = np.hstack([(first + last) / 2, np.zeros((len(boxes), 1)), last - first])
    return detection_array(
        sample.stamp_ns,
        _header(output, sample).frame_id,
        [entities[each] for each in data.detection_ids[used].tolist()],
        [labels[each] for each in data.detection_labels[used].tolist()],
        data.detection_visible_shares[used],
        data.detection_poses[used],
        boxes,
    )


def _cloud(header: messages.Message, points: Array, colors: Array) -> messages.Message:
    cloud = np.zeros(points.shape[:2], _POINT)
    floats, octets = (cloud.view(dtype).reshape(*cloud.shape, -1) for dtype in (np.float32, np.uint8))
    for axis in range(3):
        floats[..., axis], octets[..., _POINT.fields["rgb"][1] + axis] = points[..., axis], colors[..., 2 - axis]  # type: ignore[index]
    return point_cloud(header, cloud, is_dense=False)


def _compressed(header: messages.Message, pixels: Array, options: ColorOptions) -> messages.Message:
    """The format names the raw encoding and the one that OpenCV decodes to, as compressed_image_transport's does."""
    file = io.BytesIO()
    image = Image.fromarray(pixels[..., ::-1] if options.encoding == "bgr8" else pixels)
    image.save(file, options.compressed, quality=options.jpeg_quality, compress_level=1)
    decoded = "mono8" if options.encoding == "mono8" else "bgr8"
    return messages.build(
        "sensor_msgs/msg/CompressedImage",
        header=header,
        format=f"{options.encoding}; {options.compressed} compressed {decoded}",
        data=np.frombuffer(file.getbuffer(), np.uint8),
    )
