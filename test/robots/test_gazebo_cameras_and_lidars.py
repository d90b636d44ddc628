"""Gazebo's cameras and ray sensors, 1 m above the floor and 2 m before a wall."""

import math

import numpy as np
import pytest

from sensor_sim import Simulation, messages

WORLD = """<mujoco><option timestep="0.002"/><worldbody><light pos="0 0 3"/>
  <geom type="box" size="9 9 .5" pos="0 0 -.5"/><geom type="box" size=".5 9 9" pos="2.5 0 0"/>
</worldbody></mujoco>"""
IMAGE = "<image><width>40</width><height>30</height></image>"


def plugin(kind, inside=""):
    return f'<plugin name="driver" filename="libgazebo_ros_{kind}.so">{inside}</plugin>'


def rays(rings=1, elevations=(0, 0), limits="<min>0.1</min><max>8</max>"):
    fans = (("horizontal", 3, (-0.1, 0.1)), ("vertical", rings, elevations))
    scan = "".join(
        f"<{tag}><samples>{count}</samples><min_angle>{low}</min_angle><max_angle>{high}</max_angle></{tag}>"
        for tag, count, (low, high) in fans
    )
    return f"<update_rate>500</update_rate><ray><scan>{scan}</scan><range>{limits}</range></ray>"


@pytest.fixture
def load(tmp_path):
    def simulation(kind, inside, **overrides):
        sensor = f'<gazebo reference="head"><sensor name="it" type="{kind}">{inside}</sensor></gazebo>'
        (tmp_path / "robot.urdf").write_text(f'<robot name="r"><link name="head"/>{sensor}</robot>')
        (tmp_path / "world.xml").write_text(WORLD)
        parameters = {"world": {"file": str(tmp_path / "world.xml")}, "sensors": {"it": overrides} if overrides else {}}
        robots = {"r": {"file": str(tmp_path / "robot.urdf"), "xyz": [0, 0, 1]}}
        return Simulation.from_parameters(parameters | {"robots": robots})

    return simulation


def published(sim):
    with sim:
        encoded = [each for sample in sim.step(1) for each in sim.sensors[sample.sensor].encode(sample)]
    return {topic.name: messages.deserialize(data, topic.type) for topic, data in encoded}


def test_a_ranges_resolution_rounds_nothing(load, caplog):
    limits = "<min>0.1</min><max>8</max><resolution>5.0</resolution>"
    scan = published(load("gpu_lidar", f"<topic>scan</topic>{rays(limits=limits)}"))["scan"]
    np.testing.assert_allclose(scan.ranges, 2 / np.cos([-0.1, 0, 0.1]), atol=1e-5)
    assert not caplog.text


def test_the_scan_of_several_rings_is_the_middle_one(load):
    tags = f"<topic>scan</topic>{rays(4, (-1.2, -0.6))}"
    found = published(load("gpu_lidar", tags))
    np.testing.assert_allclose(found["scan"].ranges, 1 / math.tan(0.8), atol=1e-5)  # where ring 2 meets the floor
    assert (len(found["scan"].intensities), found["scan/points"].width) == (3, 12)
    assert published(load("gpu_lidar", tags, rings=1)).keys() == {"scan", "scan/points"}
    assert published(load("gpu_lidar", tags, pattern="non_repeating")).keys() == {"scan/points"}


def test_a_lone_rendered_ring_is_at_the_least_angle_and_a_right_angle_may_be_rounded_up(load):
    scan = published(load("gpu_lidar", f"<topic>scan</topic>{rays(1, (-0.8, 0.8))}"))["scan"]
    np.testing.assert_allclose(scan.ranges, 1 / math.tan(0.8), atol=1e-5)
    with load("gpu_lidar", rays(3, (-1.571, 1.571))) as sim:
        assert sim.sensors["it"].options.elevation_deg == (-90, 90)


@pytest.mark.parametrize(
    ("driver", "rings", "is_scan"),
    [
        (plugin("ray_sensor"), 1, False),
        (plugin("ray_sensor", "<output_type>sensor_msgs/LaserScan</output_type>"), 3, True),
        (plugin("laser"), 1, True),
        (plugin("velodyne_laser"), 1, False),
    ],
)
def test_a_classic_plugins_topic_has_the_type_that_it_publishes(load, driver, rings, is_scan):
    assert hasattr(published(load("ray", rays(rings) + driver))["driver/out"], "ranges") == is_scan


def test_velodynes_plugin_narrows_the_range_organises_the_cloud_and_adds_noise(load, caplog):
    tags = "<max_range>1.9</max_range><organize_cloud>true</organize_cloud><gaussian_noise>0.004</gaussian_noise>"
    noisy = rays(2, (-0.8, 0)).replace("</ray>", "<noise><stddev>0.003</stddev></noise></ray>")
    sim = load("ray", noisy + plugin("velodyne_laser", tags))
    assert sim.sensors["it"].options.noise == pytest.approx([0.005])
    assert np.isfinite(sim.sensors["it"].capture().data.ranges[0].numpy()).tolist() == [[True] * 3, [False] * 3]
    cloud = published(sim)["driver/out"]
    assert (cloud.width * cloud.height, caplog.text) == (6, "")


@pytest.mark.parametrize(
    ("kind", "clip", "driver", "least", "most"),
    [
        ("rgbd_camera", "<near>1.1</near><far>1.7</far>", "", 1.1, 1.7),
        ("rgbd_camera", "<far>1.7</far>", "", 0, 1.7),
        ("depth", "", plugin("camera", "<min_depth>1.1</min_depth><max_depth>1.7</max_depth>"), 1.1, 1.7),
        ("depth", "", plugin("camera", "<max_depth>inf</max_depth>"), 0.4, np.inf),
        ("depth", "", plugin("openni_kinect", "<pointCloudCutoffMax>1.7</pointCloudCutoffMax>"), 0.4, 1.7),
    ],
)
def test_depth_limits_blank_the_depth_and_leave_the_colour(load, caplog, kind, clip, driver, least, most):
    clip = clip and f"<depth_camera><clip>{clip}</clip></depth_camera>"
    with load(kind, f"<camera><horizontal_fov>2.7</horizontal_fov>{IMAGE}{clip}</camera>{driver}") as sim:
        frame = sim.sensors["it"].capture().data.numpy()
    down = (np.arange(15, 30) - 14.5) * math.tan(1.35) / 20
    exact = np.minimum(1 / down, 2)
    expected = np.select([exact < least, exact > most], [-np.inf, np.inf], exact)
    np.testing.assert_allclose(frame.depth[0, 15:, 20], expected, atol=1e-5)
    assert np.isinf(expected).any()
    assert frame.color[0, 15:, 20].all()
    assert not caplog.text


def test_a_limit_that_is_no_number_is_warned_of_and_the_camera_kept(load, caplog):
    with load(
        "depth", f"<camera>{IMAGE}</camera>{plugin('camera', '<max_depth>far</max_depth><min_depth>1</min_depth>')}"
    ) as sim:
        assert sim.sensors["it"].options.depth.max_range is None
    assert "max_depth" in caplog.text


CUSTOM = "<type>custom</type><custom_function><c1>1.05</c1><c2>4</c2><f>3</f><fun>tan</fun></custom_function>"


@pytest.mark.parametrize(
    ("lens", "angle_at"),
    [
        ("", lambda radius: 2 * np.arctan(radius * math.tan(0.65))),
        ("<type>gnomonical</type>", lambda radius: np.arctan(radius * math.tan(1.3))),
        ("<type>equidistant</type>", lambda radius: 1.3 * radius),
        ("<type>equisolid_angle</type>", lambda radius: 2 * np.arcsin(radius * math.sin(0.65))),
        ("<type>orthographic</type>", lambda radius: np.arcsin((radius * math.sin(1.3)).clip(max=1))),
        (f"{CUSTOM}<scale_to_hfov>false</scale_to_hfov>", lambda radius: 4 * np.arctan(radius / 3.15)),
    ],
)
def test_a_wide_angle_camera_has_its_mapping_within_its_cutoff(load, caplog, lens, angle_at):
    tags = f"<horizontal_fov>2.6</horizontal_fov>{IMAGE}<lens>{lens}<cutoff_angle>1.2</cutoff_angle></lens>"
    sim = load("wideanglecamera", f"<topic>eye/image</topic><camera>{tags}</camera>", channels=["color", "points"])
    points = sim.sensors["it"].capture().data.points[0].numpy()
    rows, columns = np.mgrid[:30, :40]
    expected = angle_at(np.hypot(rows - 14.5, columns - 19.5) / 20)
    angles = np.arctan2(np.hypot(points[..., 0], points[..., 1]), points[..., 2])
    np.testing.assert_allclose(angles, np.where(expected < 1.2, expected, np.nan), atol=1e-3)
    assert published(sim).keys() >= {"eye/image", "eye/camera_info"}
    assert not caplog.text


@pytest.mark.parametrize(
    ("lens", "cause"),
    [
        ("<type>fishy</type>", "unknown lens type 'fishy'"),
        ("<type>gnomonical</type>", "cannot be 3.5 rad wide"),
        ("<cutoff_angle>0</cutoff_angle>", "reach 0 rad"),
        ("<type>custom</type><custom_function><c3>1</c3></custom_function>", "a c3 of 0"),
    ],
)
def test_a_lens_that_cannot_be_costs_only_its_camera(load, caplog, lens, cause):
    with load("wideanglecamera", f"<camera><horizontal_fov>3.5</horizontal_fov><lens>{lens}</lens></camera>") as sim:
        assert not sim.sensors
    assert cause in caplog.text


def test_a_segmentation_camera_has_gazebos_topics_and_says_whose_ids_they_are(load, caplog):
    tags = f"<topic>seg</topic><camera><segmentation_type>semantic</segmentation_type>{IMAGE}</camera>"
    found = published(load("segmentation", tags))
    assert (found["seg/labels_map"].encoding, found["seg/colored_map"].encoding) == ("16UC1", "rgb8")
    assert found["seg/camera_info"].width == 40
    assert "gives each link an id" in caplog.text
