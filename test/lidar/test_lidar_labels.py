import logging

import numpy as np
import pytest

from sensor_sim.messages.point_cloud import cloud_points

BALLS = """<body name="ball_1" pos="2 0 .3"><geom size=".4"/></body>
<body name="ball_2" pos="0 -2 0"><geom size=".4"/></body>
<body name="near" pos="-.4 0 0"><geom size=".1"/></body>"""


@pytest.mark.parametrize("organized", [False, True])
@pytest.mark.parametrize("layout", ["velodyne", "ouster", "livox"])
def test_each_point_has_the_id_of_what_it_lies_on(room, published, layout, organized):
    keys = {"layout": layout, "organized": organized, "min_range": 0.5, "max_range": 4.5, "dropout_probability": 0.2}
    sim = room(BALLS, labels=True, **keys)
    cloud, plain = published(sim), published(room(BALLS, **keys))
    points, names = cloud_points(cloud), np.array(sim.sensors["lidar"].model.label_names("lidar"))
    xyz = np.column_stack([points[axis] for axis in "xyz"])
    expected = np.where(np.isnan(xyz[:, 0]), "background", "world/room")
    for name, centre in {"ball_1": (2, 0, 0.3), "ball_2": (0, -2, 0)}.items():
        expected[np.linalg.norm(xyz - centre, axis=1) < 0.401] = name
    assert np.array_equal(names[points["label"]], expected) and len(set(expected)) == 3 + organized
    assert (cloud.height, cloud.width) == (plain.height, plain.width)
    assert cloud.data.reshape(len(points), -1)[:, :-4].tobytes() == plain.data.tobytes()


def test_the_truth_keeps_the_labels_of_lost_echoes_and_classes_share_an_id(room):
    sim = room(BALLS, 2, labels=True, segmentation_level="label", dropout_probability=0.5)
    lidar = sim.sensors["lidar"]
    measured, truth = (lidar.capture(truth=truth).data.numpy() for truth in (False, True))
    assert lidar.model.label_names("lidar") == ["background", "room", "rig", "ball", "near"]
    assert set(truth.labels.flat) == {1, 3, 4} and lidar.topics["labels"].latched
    assert np.array_equal(measured.labels, truth.labels * np.isfinite(measured.ranges)) and not measured.labels.all()


def test_a_level_without_labels_is_warned_of(room, caplog):
    with caplog.at_level(logging.WARNING):
        sim = room(segmentation_level="link")
    assert "segmentation_level does nothing" in caplog.text and "labels" not in sim.sensors["lidar"].topics


def test_labels_follow_what_moves_during_a_sweep_in_each_environment(room):
    sim = room('<body name="ball" pos="2 0 0"><freejoint/><geom size=".3"/></body>', 2, labels=True, rolling=True)
    sim.set_velocity("ball", [[0, 9, 0], [0, -9, 0]])
    data = sim.step(100_000_000 // sim.world.step_ns)[-1].data.numpy()
    is_ball = data.labels == sim.sensors["lidar"].model.label_names("lidar").index("ball")
    sides = [np.nonzero(each)[1].mean() - (each.shape[1] - 1) / 2 for each in is_ball]
    assert sides[0] * sides[1] < 0 and np.array_equal(is_ball, data.ranges < 2.2)


def test_a_blocked_ray_has_no_label(room, published):
    faults = {"mud": {"sensor": "lidar", "type": "blocked", "start": 0, "sector_deg": [0, 90]}}
    points = cloud_points(published(room(settings={"faults": faults}, preset="vlp16", columns=40, labels=True)))
    assert np.isnan(points["x"]).sum() == 11 * 16
    assert np.array_equal(points["label"] == 0, np.isnan(points["x"]))
