def test_flow_and_labelled_points_are_shown_and_detections_are_passed_over(simulate, watch):
    camera = {"type": "camera", "xyz": [0, 0, 1], "width": 32, "height": 24, "channels": ["detections", "flow"]}
    sensors = {"eye": camera, "lidar": {"type": "lidar", "xyz": [0, 0, 1], "rings": 2, "columns": 90, "labels": True}}
    watched = watch(simulate('<mujoco><worldbody><geom type="plane" size="9 9 1"/></worldbody></mujoco>', sensors))
    watched.step(0.2)
    gallery = watched.page._gallery
    assert {"/eye/flow/image_raw", "/lidar/points"} <= gallery._heard_ns.keys() and gallery.warnings == []
    assert "/eye/detections/boxes" not in gallery.is_on
