"""What real bags hold, and ours do not."""

import dataclasses
import pickle
import re

import numpy as np
import pytest
from fit_kit import START_NS, at_rest, fit, frames, imu_rows, of, record, tf_row, write
from typer.testing import CliRunner

from sensor_sim.analysis.fit.comparison import write_comparison
from sensor_sim.analysis.fit.findings import Excerpts
from sensor_sim.analysis.fit.survey import survey_bag
from sensor_sim.base.errors import ConfigError
from sensor_sim.cli import app
from sensor_sim.messages.point_cloud import cloud_points, point_cloud

UP, OPTICAL = (0, 0, 0.2, 0, 0, 0, 1), (0.1, 0, 0, -0.5, 0.5, -0.5, 0.5)
IMU = imu_rows(at_rest(300))


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    camera = {"type": "camera", "width": 48, "height": 36, "fx": 40.0, "rate": 20, "optical_frame_id": "cam_optical"}
    camera |= {"color": {"compressed": "jpeg"}, "depth": {"encoding": "both", "compressed": "png", "noise": 0.01}}
    lidar = {"type": "lidar", "rings": 4, "columns": 400, "noise": 0.01}
    return record(tmp_path_factory.mktemp("rig"), {"cam": camera, "lidar": lidar}, 0.65)


def changed(rows, topic, **fields):
    return [
        (name, ns, dataclasses.replace(message, **fields) if name == topic else message) for name, ns, message in rows
    ]


def test_compressed_images_alone_keep_their_topics(rows, tmp_path):
    kept = [row for row in of(rows, "/cam", "/tf") if not row[0].endswith(("image_raw", "image"))]
    twin = fit(write(tmp_path / "bag", kept))
    assert (twin["cam_color"]["width"], twin["cam_color"]["color.compressed"]) == (48, "jpeg")
    assert "Not told: color.noise: JPEG has smoothed it" in twin.comments
    assert twin["cam_depth"]["depth.noise"] == pytest.approx(0.01, rel=0.1)
    assert frames(kept).items() <= frames(twin.rerun()).items()


def test_both_depth_encodings_are_one_camera_and_processed_images_none(rows, tmp_path):
    rectified = [("/cam/color/image_rect", ns, image) for topic, ns, image in rows if topic == "/cam/color/image_raw"]
    twin = fit(write(tmp_path / "bag", of(rows, "/cam", "/tf") + rectified))
    assert twin["cam_depth"]["depth.encoding"] == "both" and twin["cam_depth"]["rate"] == twin["cam_color"]["rate"]
    assert "Left out: /cam/color/image_rect: it is made from /cam/color/image_raw" in twin.comments
    assert frames(twin.rerun()) == frames(of(rows, "/cam"))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [(None, "the bag has no CameraInfo"), ({"k": np.zeros(9)}, "no focal length"), ({"width": 96}, "for another size")],
)
def test_a_lens_that_is_not_told_is_not_guessed(rows, tmp_path, fields, reason):
    kept = (
        changed(of(rows, "/cam/color"), "/cam/color/camera_info", **fields) if fields else of(rows, "/cam/color/image")
    )
    twin = fit(write(tmp_path / "bag", changed(kept, "/cam/color/image_raw", encoding="bayer_rggb8")))
    assert twin["cam_color"]["height"] == 36 and not {"fx", "cx", "color.encoding"} & {*twin["cam_color"]}
    assert reason in twin.comments and "the images say 'bayer_rggb8'" in twin.comments
    assert frames(twin.rerun())["/cam/color/image_raw"] == "cam_optical"


def test_a_camera_that_tf_lacks_does_not_take_the_base_for_its_frame(rows, tmp_path):
    twin = fit(write(tmp_path / "bag", of(rows, "/cam/color")))
    assert twin["cam_color"]["frame_id"] == "cam_color" and "TF does not link cam_optical" in twin.comments


def test_depth_that_is_called_mono16_is_no_colour_camera(rows, tmp_path):
    kept = changed([row for row in rows if row[0] == "/cam/depth/image_raw"], "/cam/depth/image_raw", encoding="mono16")
    twin = fit(write(tmp_path / "bag", kept))
    assert twin["cam_depth"]["channels"] == ["depth"] and "taken as depth in millimetres" in twin.comments
    assert twin["cam_depth"]["depth.noise"] == pytest.approx(0.01, rel=0.1)


def test_a_right_camera_that_names_the_left_ones_frame_is_placed_by_its_projection(rows, tmp_path):
    left = [row for row in of(rows, "/cam/color") if "compressed" not in row[0]]
    right = [(topic.replace("/cam/color", "/right"), ns, message) for topic, ns, message in left]
    right = changed(right, "/right/camera_info", p=np.array([40, 0, 23.5, -4, 0, 40, 17.5, 0, 0, 0, 1, 0.0]))
    twin = fit(write(tmp_path / "bag", [*left, *right, tf_row("/tf_static", ("base_link", "cam_optical", OPTICAL))]))
    assert (twin["cam_color"]["xyz"], twin["right"]["xyz"]) == ([0.1, 0, 0], [0.1, -0.1, 0])
    assert of(twin.rerun(), "/right/camera_info")[0][2].p[3] == -4


def test_mounts_pass_through_static_frames_and_stop_at_a_moving_joint(tmp_path):
    static = tf_row(
        "/tf_static", ("base_footprint", "base_link", UP), ("base_link", "mast", UP), ("head", "imu_link", UP)
    )
    moving = [
        tf_row(
            "/tf", ("odom", "base_footprint", UP), ("/mast", "/old", UP), ("mast", "head", (turn, *UP[1:])), time_ns=ns
        )
        for turn, ns in ((0.1, START_NS), (0.2, START_NS + 1))
    ]
    others = [row for frame in ("old", "lost") for row in imu_rows(at_rest(20), topic=f"/{frame}/data", frame=frame)]
    twin = fit(write(tmp_path / "bag.bag", [static, *moving, *IMU, *others]))
    assert (twin["imu"]["link"], twin["imu"]["xyz"]) == ("head", [0, 0, 0.2]) and "moves against mast" in twin.comments
    assert (twin["old"]["link"], twin["old"]["xyz"]) == ("base_link", [0, 0, 0.4])
    assert "xyz" not in twin["lost"] and "TF does not link lost to base_footprint" in twin.comments
    again = twin.rerun()
    tree = {each.child_frame_id: each.header.frame_id for row in of(again, "/tf") for each in row[2].transforms}
    assert (tree["base_footprint"], tree["head"], tree["imu_link"]) == ("world", "mast", "head")
    assert frames(IMU + others).items() <= frames(again).items()


def test_of_a_fleet_one_robot_is_fitted_with_its_own_tf_topics(tmp_path):
    fleet = []
    for name, height in (("one", 0.2), ("two", 0.4)):
        fleet += imu_rows(at_rest(20), topic=f"/{name}/imu/data")
        fleet.append(tf_row(f"/{name}/tf_static", ("base_link", "imu_link", (0, 0, height, 0, 0, 0, 1))))
    with pytest.raises(ConfigError, match="a TF tree in each of /one, /two: choose one robot's topics with --only"):
        fit(bag := write(tmp_path / "bag", fleet))
    with pytest.raises(ConfigError, match="--only: unknown topic or namespace '/tw'"):
        fit(bag, ["tw"])
    twin = fit(bag, ["two"])
    assert twin["two_imu"]["xyz"] == [0, 0, 0.4]
    again = twin.rerun()
    assert frames(again)["/two/imu/data"] == "imu_link" and of(again, "/two/tf_static")


def with_points(rows, change):
    return [
        (topic, ns, point_cloud(cloud.header, change(cloud_points(cloud)), True))
        for topic, ns, cloud in of(rows, "/lidar")
    ]


def test_a_cloud_of_bare_points_tells_its_rings(rows, tmp_path):
    bare = with_points(rows, lambda points: points[["x", "y", "z"]].astype([(axis, "f4") for axis in "xyz"]))
    twin = fit(write(tmp_path / "bag", bare))
    assert [twin["lidar"][key] for key in ("rings", "columns", "elevation_deg")] == [4, 400, [-15, 15]]
    assert twin["lidar"]["noise"] == pytest.approx(0.01, rel=0.1)
    assert (
        not {"layout", "rolling"} & {*twin["lidar"]} and "no simulated layout has the fields x, y, z" in twin.comments
    )


def test_a_cloud_that_is_not_in_its_sensors_frame_is_left_out(rows, tmp_path):
    def tilted(points):
        points = points.copy()
        points["z"] += 0.3 * points["x"]
        return points

    twin = fit(write(tmp_path / "bag", with_points(rows, tilted) + IMU))
    assert "Left out: /lidar/points: its points lie on no rings" in twin.summary


def test_names_from_a_bag_stay_text(tmp_path):
    odd = 'a"<b>&:#{{1}}${1+1}$(cwd)'
    bag = [*imu_rows(at_rest(20), topic="/9 x\n: y", frame=odd), *imu_rows(at_rest(20), topic="/on", frame="")]
    bag = write(tmp_path / "<i>", [*bag, tf_row("/tf_static", ("base_link", odd, UP))])
    twin = fit(bag)
    assert "ROS 2 forbids the name" in twin.comments and "which TF cannot have" in twin.comments
    assert {odd, "on"} == {*frames(twin.rerun()).values()}
    assert "<i>" not in write_comparison(bag, bag, tmp_path / "page.html").read_text()


def test_a_lone_file_and_the_parts_of_a_ros_1_bag_are_read(tmp_path):
    whole = fit(write(tmp_path / "whole", IMU))["imu"]
    (tmp_path / "parts").mkdir()
    write(tmp_path / "parts/run_9.bag", IMU[:100], "BZ2"), write(tmp_path / "parts/run_10.bag", IMU[100:])
    assert fit(tmp_path / "parts")["imu"] == whole
    assert fit(next((tmp_path / "whole").glob("*.mcap")).rename(tmp_path / "lone.mcap"))["imu"] == whole


def test_an_early_ros_1_bag_whose_index_overstates_its_size_is_read(tmp_path):
    good = write(tmp_path / "good.bag", IMU)
    before, found, after = good.read_bytes().rpartition((12 * len(IMU)).to_bytes(4, "little"))
    assert found and b"op=\x04" in before[-60:]
    (tmp_path / "early.bag").write_bytes(before + (20 * len(IMU)).to_bytes(4, "little") + after)
    assert fit(tmp_path / "early.bag")["imu"] == fit(good)["imu"]


def test_bad_input_is_named_and_nothing_is_written_or_replaced(tmp_path):
    good = write(tmp_path / "good.bag", IMU)
    (tmp_path / "cut.bag").write_bytes(good.read_bytes()[:-3000])
    (tmp_path / "text.bag").write_text("hello")
    (tmp_path / "text.mcap").write_text("hello")
    write(tmp_path / "only_tf", [tf_row("/tf_static", ("a", "b", UP))])
    for name, cause in (
        ("cut.bag", "was cut short"),
        ("text.bag", "is no ROS 1 bag"),
        ("text.mcap", "cannot read the bag"),
        ("only_tf", "has no IMU, LiDAR"),
        ("nothing", "is not a bag"),
    ):
        with pytest.raises(ConfigError, match=cause):
            fit(tmp_path / name)
    assert not [*tmp_path.glob("*.yaml"), *tmp_path.glob(".*")]
    fit(good).path.write_text("edited")
    with pytest.raises(ConfigError, match="exists already"):
        fit(good)


@pytest.mark.parametrize("name", ["bag", "bag.bag"])
def test_what_is_kept_does_not_grow_with_the_bag(rows, tmp_path, monkeypatch, name):
    """The bounds are made small, so that a short bag reaches them."""
    monkeypatch.setattr("sensor_sim.analysis.fit.imu._MOST_WINDOWS", 4)
    for bounded in ("timing.TimingFit", "cameras.ImageFit"):
        monkeypatch.setattr(f"sensor_sim.analysis.fit.{bounded}.excerpts", Excerpts(4, 3))
    image, kept = of(rows, "/cam/depth/image_raw")[0], []
    for count in (200, 1600):
        imu = imu_rows(at_rest(count))
        bag = write(tmp_path / f"{len(kept)}{name}", imu + [(image[0], ns, image[2]) for _, ns, _ in imu])
        survey = survey_bag(bag)
        kept.append(
            len(
                pickle.dumps(
                    [
                        (each.timing, each.fit._windows if each.type == "imu" else each.fit._noise)
                        for each in survey.sensors
                    ]
                )
            )
        )
    assert kept[1] < 1.3 * kept[0]


def test_the_commands_fit_a_bag_and_compare_it_with_another(tmp_path, monkeypatch):
    def run(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).output

    monkeypatch.chdir(tmp_path)
    times_ns = START_NS + np.arange(1000) * 10**7
    write(tmp_path / "real", imu_rows(at_rest(1000), logged_ns=times_ns + 5 * 10**6))
    louder = at_rest(1000, seed=1) * [2, 2, 2, 1, 1, 1]
    write(tmp_path / "twin", imu_rows(louder, logged_ns=times_ns + 5 * 10**6, topic="/other/data"))
    assert "imu: imu at 100 Hz, from /imu/data" in run("fit", "real") and (tmp_path / "rig.yaml").is_file()
    assert run("compare", "real", "twin").strip().endswith("/compare.html")
    page = (tmp_path / "compare.html").read_text()
    with pytest.raises(ConfigError, match="exists already"):
        run("compare", "twin", "real")
    assert (tmp_path / "compare.html").read_text() == page
    table = {
        row[1]: (row[0], re.sub("<.*?>", " ", row[2]).split())
        for row in re.findall(r"<tr([^>]*)><td>(.*?)</td>(.*?)</tr>", page, re.DOTALL)
    }
    assert [key for key, (marked, _) in table.items() if marked] == ["gyroscope.noise_density"]
    assert float(table["gyroscope.noise_density"][1][-1].rstrip("%")) == pytest.approx(100, abs=10)
    assert table["delay"][1].count("0.005") == 2 and "/imu/data beside /other/data" in page
    assert page.count('src="data:image/png') == 1 and "http" not in re.sub(r'"data:.*?"|http-equiv', "", page)
