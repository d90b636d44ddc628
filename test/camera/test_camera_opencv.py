"""OpenCV takes the published images and calibrations as a driver's."""

import cv2
import numpy as np
import pytest
from camera_kit import BALL, OPTICAL_AXES, WALL, picture, pixels, published
from PIL import Image
from scipy.spatial.transform import Rotation

SQUARE, CORNERS = 0.1, (9, 6)
LENSES = {
    "plumb_bob": [-0.28, 0.07, 0.002, -0.001, 0.01],
    "rational_polynomial": [0.5, -0.1, 0.002, -0.001, 0.02, 0.8, -0.05, 0.03],
    "equidistant": [-0.03, 0.02, -0.01, 0.002],
}


def calibration(info):
    return info.k.reshape(3, 3), info.d, info.r.reshape(3, 3), info.p.reshape(3, 4)


def chessboard():
    squares = (
        f'<geom type="plane" size=".05 .05 1" pos="{SQUARE * (column - 4.5)} {SQUARE * (row - 3)} 0" rgba="0 0 0 1"/>'
        for column, row in np.ndindex(10, 7)
        if (column + row) % 2
    )
    backing = '<geom type="box" size=".7 .55 .01" pos="0 0 -.01001" rgba="1 1 1 1"/>'
    return f'<body name="board" pos="1 0 0" mocap="true">{backing}{"".join(squares)}</body>'


def test_calibrating_on_chessboards_recovers_the_lens(studio):
    fx, fy, cx, cy, distortion = 458.654, 457.296, 317.215, 248.375, (-0.28, 0.074, 0.002, -0.001)
    lens = {"width": 640, "height": 480, "fx": fx, "fy": fy, "cx": cx, "cy": cy, "distortion": distortion}
    sim, random, found = studio(chessboard(), antialiasing=True, channels="color", **lens), np.random.default_rng(0), []
    for left, up in [(0, 0), *((0.4 * y, 0.3 * z) for y in (-1, 0, 1) for z in (-1, 0, 1))] * 2:
        turn = Rotation.from_rotvec(random.uniform(-0.5, 0.5, 3)) * Rotation.from_euler("xz", (90, -90), degrees=True)
        sim.set_pose("board", (random.uniform(1.2, 1.5), left, up), turn.as_quat())
        grey = cv2.cvtColor(picture(sim).color, cv2.COLOR_RGB2GRAY)
        is_found, corners = cv2.findChessboardCorners(grey, CORNERS)
        if is_found:
            found.append(cv2.cornerSubPix(grey, corners, (5, 5), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0)))
    assert len(found) >= 15
    board = np.array([(SQUARE * column, SQUARE * row, 0) for row, column in np.ndindex(CORNERS[::-1])], np.float32)
    error, k, d, *_ = cv2.calibrateCamera([board] * len(found), found, (640, 480), None, None, flags=cv2.CALIB_FIX_K3)
    assert error < 0.15
    assert k.diagonal()[:2] == pytest.approx((fx, fy), rel=0.005)
    assert k[:2, 2] == pytest.approx((cx, cy), abs=0.5)
    assert d.ravel()[:2] == pytest.approx(distortion[:2], abs=0.003)
    assert d.ravel()[2:4] == pytest.approx(distortion[2:], abs=3e-4)


def test_the_stereo_matcher_recovers_depth_from_a_distorted_pair_that_is_not_parallel(studio, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save(tmp_path / "grain.png")
    assets = """<texture name="grain" type="2d" file="grain.png"/>
    <material name="grain" texture="grain" texuniform="true"/>"""
    scene = """<geom type="plane" size="9 9 1" pos="3 0 0" zaxis="-1 0 0" material="grain"/>
    <geom type="plane" size=".3 .3 1" pos="1.5 0 0" zaxis="-1 0 0" material="grain"/>"""
    lens = {"width": 320, "height": 240, "fx": 300, "distortion": [-0.2, 0.05, 0, 0], "color": {"encoding": "mono8"}}
    right = {"type": "camera", "link": "rig", "xyz": [0, -0.12, 0], "rpy": [0.02, 0, 0], "stereo_left": "camera"}
    topics = published(studio(scene, assets, others={"right": right | lens | {"cx": 165}}, **lens))
    rectified = []
    for name in ("camera", "right"):
        k, d, r, p = calibration(topics[f"{name}/color/camera_info"])
        maps = cv2.initUndistortRectifyMap(k, d, r, p, (320, 240), cv2.CV_32FC1)
        rectified.append(cv2.remap(pixels(topics[f"{name}/color/image_raw"]), *maps, cv2.INTER_LINEAR))
    assert (topics["camera/color/camera_info"].p[3], p[0, 3]) == pytest.approx((0, -300 * 0.12))
    depth = -p[0, 3] / (cv2.StereoSGBM.create(0, 32, 9).compute(*rectified) / 16).clip(1e-9)
    np.testing.assert_allclose(depth[80:160, 120:200], 1.5, rtol=0.02)
    np.testing.assert_allclose(depth[10:45, 50:300], 3, rtol=0.03)


@pytest.mark.parametrize("model", LENSES)
@pytest.mark.parametrize("encoding", ["32FC1", "16UC1"])
def test_the_cloud_is_the_depth_image_back_projected_through_camera_info(studio, model, encoding):
    lens = {"distortion_model": model, "distortion": LENSES[model], "fx": 70, "fy": 66, "cx": 41.2, "cy": 28.1}
    depth_keys = {"encoding": encoding, "noise": 0.001}
    topics = published(studio(WALL + BALL, channels=["color", "depth", "points"], depth=depth_keys, **lens))
    info, image, cloud = (topics[f"camera/{name}"] for name in ("depth/camera_info", "depth/image_raw", "points"))
    assert info.header == image.header == cloud.header and info.header.frame_id == "camera_optical"
    assert (info.distortion_model, image.encoding, cloud.height, cloud.width) == (model, encoding, 60, 80)
    k, d, r, p = calibration(info)
    assert np.array_equal(r, np.eye(3)) and np.array_equal(p, k @ np.eye(3, 4))
    grid = np.indices((60, 80), float)[::-1].reshape(2, -1).T[:, None].copy()
    iterative = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # its name in OpenCV 4
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else iterative
    rays = undistort(grid, k, d, R=np.eye(3), P=np.eye(3), criteria=(cv2.TERM_CRITERIA_COUNT, 100, 0)).reshape(
        60, 80, 2
    )
    z = pixels(image, np.float32) if encoding == "32FC1" else pixels(image, np.uint16) / 1000
    points = cloud.data.view(np.float32).reshape(60, 80, -1)[..., :3]
    np.testing.assert_allclose(points, np.dstack([rays, np.ones((60, 80))]) * z[..., None], atol=1e-5)
    from_ball = np.abs(np.linalg.norm(points @ OPTICAL_AXES - (2, 0, 0), axis=2) - 0.25)
    assert np.minimum(from_ball, np.abs(z - 4)).max() < 0.006 and (from_ball < 0.006).sum() > 200
    blue_green_red = cloud.data.reshape(60, 80, -1)[..., cloud.fields[3].offset :][..., :3]
    assert np.array_equal(blue_green_red[..., ::-1], pixels(topics["camera/color/image_raw"]))


@pytest.mark.parametrize(("encoding", "compressed"), [("rgb8", "png"), ("bgr8", "jpeg"), ("mono8", "png")])
def test_a_compressed_image_decodes_to_the_raw_one(studio, encoding, compressed):
    topics = published(studio(WALL + BALL, color={"encoding": encoding, "compressed": compressed}))
    raw, message = pixels(topics["camera/color/image_raw"]), topics["camera/color/image_raw/compressed"]
    decoded = cv2.imdecode(message.data, cv2.IMREAD_UNCHANGED).astype(int)
    assert np.abs(decoded - (raw[..., ::-1] if encoding == "rgb8" else raw)).mean() <= 2 * (compressed == "jpeg")
    assert message.format.startswith(f"{encoding}; {compressed} compressed")
