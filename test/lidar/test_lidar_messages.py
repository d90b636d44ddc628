"""A LiDAR's messages, against the drivers' layouts and as outside readers decode them."""

import importlib

import numpy as np
import pytest

U8, U16, U32, F32, F64 = 2, 4, 6, 7, 8
XYZ = [("x", 0, F32), ("y", 4, F32), ("z", 8, F32)]
DRIVERS = {
    "velodyne": (22, [*XYZ, ("intensity", 12, F32), ("ring", 16, U16), ("time", 18, F32)]),
    "ouster": (
        48,
        [
            *XYZ,
            *(("intensity", 16, F32), ("t", 20, U32), ("reflectivity", 24, U16)),
            *(("ring", 26, U16), ("ambient", 28, U16), ("range", 32, U32)),
        ],
    ),
    "livox": (26, [*XYZ, ("intensity", 12, F32), ("tag", 16, U8), ("line", 17, U8), ("timestamp", 18, F64)]),
}
# The end walls, 4 m away, are out of range: of the four columns, the second and the last come back.
KEYS = {"rings": 2, "columns": 4, "elevation_deg": [0, 30], "max_range": 3.9, "settings": {"start_time": 100}}
TOP_Z = 3 * np.tan(np.pi / 6)


def read_points(cloud):
    return importlib.import_module("kiss_icp.tools.point_cloud2").read_points(cloud)


def xyz(points):
    return np.column_stack([points["x"], points["y"], points["z"]])


@pytest.mark.parametrize("layout", DRIVERS)
def test_fields_are_the_drivers(room, published, layout):
    cloud = published(room(layout=layout, organized=False, **KEYS))
    assert (cloud.point_step, [(field.name, field.offset, field.datatype) for field in cloud.fields]) == DRIVERS[layout]
    assert (cloud.height, cloud.width, cloud.row_step, cloud.is_dense) == (1, 4, 4 * cloud.point_step, True)
    assert (cloud.header.stamp.sec, cloud.header.stamp.nanosec, cloud.header.frame_id) == (100, 0, "lidar")


def test_the_default_cloud_is_dense_and_in_time_order(room, published):
    points = read_points(published(room(**KEYS)))
    np.testing.assert_allclose(xyz(points), [(0, -3, 0), (0, -3, TOP_Z), (0, 3, 0), (0, 3, TOP_Z)], atol=1e-5)
    np.testing.assert_allclose(points["time"], [0.025, 0.025, 0.075, 0.075])
    np.testing.assert_allclose(points["intensity"], [80, 80 * np.cos(np.pi / 6)] * 2, rtol=1e-5)
    assert points["ring"].tolist() == [0, 1, 0, 1]


def test_an_organised_velodyne_cloud_stamped_at_the_end(room, published):
    cloud = published(room(organized=True, stamp="end", **KEYS))
    points = read_points(cloud)
    assert (cloud.height, cloud.width, cloud.is_dense, cloud.header.stamp.nanosec) == (4, 2, False, 100_000_000)
    assert np.isnan(points["x"]).tolist() == [True, True, False, False] * 2
    np.testing.assert_allclose(points["time"], np.repeat([-0.1, -0.075, -0.05, -0.025], 2))


def test_an_ouster_cloud_is_an_image_with_the_top_beam_first(room, published):
    cloud = published(room(layout="ouster", **KEYS))
    points = read_points(cloud).reshape(cloud.height, cloud.width)
    assert points["ring"].tolist() == [[0] * 4, [1] * 4]
    assert points["range"].tolist() == [[0, 3464, 0, 3464], [0, 3000, 0, 3000]]
    assert points["reflectivity"].tolist() == [[0, 69, 0, 69], [0, 80, 0, 80]]
    assert points["t"].tolist() == [[0, 25_000_000, 50_000_000, 75_000_000]] * 2
    np.testing.assert_allclose(points["z"], [[np.nan, TOP_Z] * 2, [np.nan, 0] * 2], atol=1e-5)


@pytest.mark.parametrize("stamp", ["start", "end"])
def test_livox_points_carry_absolute_nanoseconds(room, published, stamp):
    points = read_points(published(room(layout="livox", stamp=stamp, **KEYS)))
    assert points["timestamp"].tolist() == [100.025e9, 100.025e9, 100.075e9, 100.075e9]
    assert points["line"].tolist() == [0, 1, 0, 1]


def test_a_scan_with_no_echo_is_an_empty_cloud(room, published):
    cloud = published(room(max_range=1))
    assert (cloud.width, len(cloud.data)) == (0, 0)


@pytest.mark.parametrize(
    ("spin", "sign"), [({}, 1), ({"clockwise": True}, 1), ({"clockwise": True, "scan_order": "time"}, -1)]
)
def test_a_laser_scan_places_and_times_each_ray(room, published, spin, sign):
    keys = {"rings": 1, "columns": 4, "azimuth_deg": [-90, 180], "xyz": [0.01, 0.02, 0], "max_range": 4}
    scan = published(room(**spin, **keys), "scan")
    angles = scan.angle_min + scan.angle_increment * np.arange(4)
    np.testing.assert_allclose(angles, np.radians([-90, 0, 90, 180])[::sign], atol=1e-6)
    np.testing.assert_allclose(scan.ranges, [3.02, 3.99, 2.98, np.inf][::sign], atol=1e-5)
    assert (scan.angle_max, scan.time_increment, scan.scan_time) == pytest.approx((angles[-1], 0.025, 0.1), abs=1e-6)
    assert "scan" not in room(rings=2).sensors["lidar"].topics


def test_a_clockwise_scanner_at_rest_sends_the_same_laser_scan_as_any_other(room, published):
    keys = {"rings": 1, "columns": 9, "azimuth_deg": [-100, 60], "xyz": [0.3, 0.2, 0]}
    clockwise, other = (published(room(clockwise=each, **keys), "scan") for each in (True, False))
    assert other.intensities[0] != other.intensities[-1] and other.ranges[0] != other.ranges[-1]
    for field in ("angle_min", "angle_max", "angle_increment", "time_increment", "ranges", "intensities"):
        np.testing.assert_allclose(getattr(clockwise, field), getattr(other, field), rtol=1e-5, err_msg=field)
    assert clockwise.header == other.header


@pytest.mark.parametrize("layout", DRIVERS)
def test_sensor_msgs_py_reads_each_layout(room, layout):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="it comes only with a full ROS install")
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import PointCloud2

    sim = room(layout=layout, **KEYS)
    ((_, payload),) = sim.sensors["lidar"].encode(sim.step(50)[0])
    points = point_cloud2.read_points(deserialize_message(payload, PointCloud2), skip_nans=True)
    assert points.dtype.names == tuple(name for name, _, _ in DRIVERS[layout][1])
    expected = [(0, -3, 0), (0, -3, TOP_Z), (0, 3, 0), (0, 3, TOP_Z)]
    np.testing.assert_allclose(sorted(xyz(points).round(4).tolist()), expected, atol=1e-4)


def test_a_laser_scan_of_a_lowered_ring_has_the_walls_where_they_are(room, published):
    scan = published(room(rings=1, columns=4, elevation_deg=[-20, -20]), "scan")
    np.testing.assert_allclose(scan.ranges, [4, 3, 4, 3], atol=1e-5)


@pytest.mark.parametrize("pattern", ["spherical", "grid"])
def test_a_middle_ring_is_published_or_warned_of(room, caplog, pattern):
    topics = room(pattern=pattern, middle_ring_scan=True).sensors["lidar"].topics
    assert ("scan" in topics) == ("middle_ring_scan" not in caplog.text) == (pattern == "spherical")
