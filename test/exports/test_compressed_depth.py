"""`compressedDepth`, against OpenCV and the arithmetic of ROS's transport, and through all that reads a bag."""

import dataclasses
import struct

import av
import cv2
import numpy as np
import pytest
from export_kit import CAMERA, export, foreign, read, record

from sensor_sim import ConfigError, messages
from sensor_sim.analysis.pictures import pixels
from sensor_sim.analysis.report import write_report
from sensor_sim.analysis.video import write_video
from sensor_sim.messages.compressed_depth import compressed_depth

HEADER = messages.header(0, "camera")
RAW = "/{}/depth/image_raw"
PACKED = RAW + "/compressedDepth"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    def camera(encoding):
        depth = {"encoding": encoding, "compressed": "png", "hole_probability": 0.1, "max_range": 9}
        return CAMERA | {"channels": ["color", "depth"], "depth": depth}

    return record(tmp_path_factory.mktemp("rig"), {"mm": camera("16UC1"), "m": camera("32FC1")}, 0.3)


def unpacked(message):
    """The header's three numbers, and the PNG's codes."""
    return *struct.unpack("<iff", message.data[:12]), cv2.imdecode(message.data[12:], cv2.IMREAD_UNCHANGED)


def test_millimetres_come_back_exactly(bag):
    for raw, packed in zip(read(bag, RAW.format("mm")), read(bag, PACKED.format("mm")), strict=True):
        kind, _, _, codes = unpacked(packed)
        assert (packed.format, kind, packed.header.frame_id) == ("16UC1; compressedDepth png", 0, "mm_optical")
        assert codes.dtype == np.uint16 and codes.tobytes() == raw.data.tobytes() and 0.1 < (codes > 0).mean() < 0.95
        np.testing.assert_array_equal(pixels(packed), pixels(raw))


def test_metres_get_the_codes_of_the_transports_defaults(bag):
    raw, packed = pixels(read(bag, RAW.format("m"))[0]), read(bag, PACKED.format("m"))[0]
    kind, scale, offset, codes = unpacked(packed)
    assert (packed.format, kind, scale, offset) == ("32FC1; compressedDepth png", 0, 10100, -1009)
    np.testing.assert_array_equal(codes, np.floor(np.where(raw < 10, np.float32(10100) / raw - 1009, 0)))
    np.testing.assert_allclose(1 / pixels(packed), 1 / np.where(raw < 10, raw, np.nan), atol=1 / 10100)


@pytest.mark.parametrize("depths", [(0.02, 1), (1, 80), (0.05, 10, 100), ()])
def test_depths_beyond_those_defaults_are_kept(depths):
    image = np.array([[*depths, np.nan, np.inf, -np.inf, 0, -1]], np.float32)
    _, scale, offset, codes = unpacked(compressed_depth(HEADER, image))
    assert not codes[0, len(depths) :].any() and codes[0, : len(depths)].all()
    np.testing.assert_allclose((codes[0, : len(depths)] - offset) / scale, np.divide(1, depths), atol=1.01 / scale)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": "16UC1; compressedDepth rvl"}, "format set to png"),
        ({"data": np.zeros(5, np.uint8)}, "cannot decode"),
        ({"data": np.zeros(50, np.uint8)}, "cannot decode"),
    ],
)
def test_what_cannot_be_decoded_is_named(change, words):
    with pytest.raises(ConfigError, match=words):
        pixels(dataclasses.replace(compressed_depth(HEADER, np.ones((2, 2), np.uint16)), **change))


def test_a_bag_with_only_compressed_depth_gives_the_same_export_video_and_report(bag, tmp_path):
    packed = foreign(bag, tmp_path / "bag", lambda topic, message: [(topic, message)] * (topic != RAW.format("mm")))

    def depth_files(source, name):
        root = export(source, "tum", tmp_path / name, camera=["/mm/color/image_raw"])
        return [path.read_bytes() for path in sorted(root.glob("depth/*.png"))]

    def frames(source, topic, name):
        with av.open(str(write_video(source, topic.format("mm"), tmp_path / name))) as video:
            return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()])

    assert depth_files(packed, "packed") == depth_files(bag, "raw") != []
    # WebM's encoder gives the same frames the same levels every time, which MP4's does not.
    assert np.array_equal(frames(packed, PACKED, "packed.webm"), frames(bag, RAW, "raw.webm"))
    assert "160 × 120, 16UC1; compressedDepth png; red is" in write_report(packed, tmp_path / "page.html").read_text()
