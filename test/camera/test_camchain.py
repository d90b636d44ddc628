"""Kalibr's camchain as a `calibration_file`."""

import copy
import itertools

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from sensor_sim.base.errors import ConfigError
from sensor_sim.config.schema import config_from_parameters


def matrix(rotation_vector, shift):
    return np.block([[Rotation.from_rotvec(rotation_vector).as_matrix(), np.c_[shift]], [np.zeros(3), 1]])


OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
FIRST_FROM_IMU = matrix([0.02, -0.03, -1.5], [0.06, -0.02, -0.01])
SECOND_FROM_FIRST = matrix([0.01, 0.02, 0.0], [-0.11, 0.001, 0.002])
LENS = {"camera_model": "pinhole", "intrinsics": [50.0, 51.0, 31.0, 25.0], "resolution": [64, 48]}
CHAIN = {
    "cam0": LENS
    | {"distortion_model": "radtan", "distortion_coeffs": [-0.2, 0.05, 1e-05, 2e-3]}
    | {"T_cam_imu": FIRST_FROM_IMU.tolist(), "timeshift_cam_imu": 0.004},
    "cam1": LENS
    | {"distortion_model": "equidistant", "distortion_coeffs": [0.01, 0.02, 0.0, 0.0]}
    | {"T_cn_cnm1": SECOND_FROM_FIRST.tolist(), "T_cam_imu": (SECOND_FROM_FIRST @ FIRST_FROM_IMU).tolist()},
}


@pytest.fixture
def configure(tmp_path):
    def make(chain=CHAIN, text=lambda text: text, **keys):
        (tmp_path / "chain.yaml").write_bytes(text(yaml.safe_dump(chain)).encode())
        camera = {"type": "camera", "calibration_file": "chain.yaml", "calibration_camera": "cam0"} | keys
        return config_from_parameters({"sensors": {"camera": camera}}, tmp_path)

    return make


def optical_pose(config):
    camera = config.sensors["camera"]
    return matrix(Rotation.from_euler("xyz", camera.rpy).as_rotvec(), list(camera.xyz)) @ OPTICAL


def changed(name, **keys):
    chain = copy.deepcopy(CHAIN)
    chain[name] = {key: value for key, value in (chain[name] | keys).items() if value is not None}
    return chain


@pytest.mark.parametrize("text", [str, lambda text: "\ufeff%YAML:1.0 # OpenCV\r\n" + text.replace("\n", "\r\n")])
def test_a_camchain_gives_the_lens_the_mount_and_the_clock(configure, text):
    config = configure(text=text)
    camera = config.sensors["camera"]
    assert (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy) == (64, 48, 50, 51, 31, 25)
    assert (camera.distortion_model, camera.distortion) == ("plumb_bob", (-0.2, 0.05, 1e-05, 2e-3))
    assert camera.clock_offset == -0.004
    assert np.allclose(FIRST_FROM_IMU @ optical_pose(config), np.eye(4), atol=1e-12)
    assert config_from_parameters(config.parameters()).parameters() == config.parameters()


def test_every_way_to_place_a_camera_agrees(configure):
    expected = np.linalg.inv(SECOND_FROM_FIRST @ FIRST_FROM_IMU)
    inverse = changed("cam1", T_cam_imu=None, T_cn_cnm1=None, T_imu_cam=expected.tolist())
    for chain in (CHAIN, changed("cam1", T_cam_imu=None), inverse):
        config = configure(chain, calibration_camera="cam1")
        assert np.allclose(optical_pose(config), expected, atol=1e-12)
        assert config.sensors["camera"].distortion_model == "equidistant"


def test_a_camera_may_look_along_any_axis_of_the_imu(configure):
    for angles in itertools.product([0, 90, 180, 270], [0, 90, 180, 270], [0, 90]):
        from_imu = matrix(Rotation.from_euler("xyz", angles, degrees=True).as_rotvec(), [0.1, 0, 0])
        config = configure(changed("cam0", T_cam_imu=from_imu.tolist()))
        assert np.allclose(from_imu @ optical_pose(config), np.eye(4), atol=1e-12)


def test_a_chain_with_no_imu_starts_at_its_origin_and_own_keys_come_first(configure):
    chain = changed("cam0", T_cam_imu=None) | {"cam1": changed("cam1", T_cam_imu=None)["cam1"]}
    config = configure(chain, calibration_camera="cam1", calibration_xyz=[1, 2, 3], calibration_rpy=[0, 0, 0.5])
    expected = matrix([0, 0, 0.5], [1, 2, 3]) @ OPTICAL @ np.linalg.inv(SECOND_FROM_FIRST)
    assert np.allclose(optical_pose(config), expected, atol=1e-12)
    camera = configure(xyz=[0, 0, 1], look_at=[1, 0, 1], clock_offset=0.0, preset="euroc_camera").sensors["camera"]
    assert (camera.xyz, camera.rpy, camera.clock_offset, camera.width) == ((0, 0, 1), (0, 0, 0), 0, 64)


@pytest.mark.parametrize(
    ("chain", "keys", "message"),
    [
        (CHAIN, {"calibration_camera": None}, "set calibration_camera to one of cam0, cam1"),
        (CHAIN, {"calibration_camera": "cam2"}, "unknown calibration_camera 'cam2'"),
        (CHAIN, {"calibration_file": None}, "calibration_camera does nothing"),
        (CHAIN, {"calibration_file": None, "calibration_xyz": [1, 0, 0]}, "calibration_rpy do nothing"),
        ({"cam0": None}, {}, "cam0 has no keys"),
        (changed("cam0", camera_model="omni"), {}, "cam0 has the camera_model 'omni'"),
        (changed("cam0", distortion_model="fov"), {}, "unknown distortion_model 'fov'"),
        (changed("cam0", intrinsics=[1, 2, "x"]), {}, "cam0.intrinsics must be 4 numbers"),
        (changed("cam0", T_cam_imu=FIRST_FROM_IMU.T.tolist()), {}, "T_cam_imu is not a rotation"),
        (changed("cam1", T_cam_imu=None, T_cn_cnm1=None), {"calibration_camera": "cam1"}, "nothing places cam1"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(configure, chain, keys, message):
    with pytest.raises(ConfigError, match=message):
        configure(chain, **keys)
