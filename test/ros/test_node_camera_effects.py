"""A camera's errors, exposure and fog, and a gel's own background, through the node."""

import cv2
import numpy as np
from PIL import Image
from stream_kit import TURNTABLE, write_parameters

IMAGE = "sensor_msgs/msg/Image"
EYE = {
    "preset": "d435",
    "xyz": [0, 5, 1],
    "rpy": [0, 0, -0.5],
    "width": 64,
    "height": 48,
    "depth_optical_frame_id": "camera_depth_optical_frame",
    "color": {"auto_exposure": True, "target_level": 90, "fog_color": [0.8, 0.8, 0.8]},
    "depth": {"width": 106, "height": 60, "compressed": "png"},
}
GEL = {"preset": "digit", "xyz": [0, 0, 9], "background_image": "my gel.png", "color": {"noise": 0}}


def test_the_node_publishes_them_and_changes_them_while_it_runs(peer, tmp_path):
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter

    Image.new("RGB", (24, 32), (10, 120, 200)).save(tmp_path / "my gel.png")
    (tmp_path / "scene.xml").write_text(TURNTABLE)
    world = {"file": "scene.xml", "weather": {"visibility": 30}}
    sensors = {"eye": EYE, "gel": GEL, "plain": {"preset": "gelsight_mini", "xyz": [0, 0, 9]}}
    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, start_paused=True, world=world, sensors=sensors))
    topics = {
        "/eye/color/image_raw": IMAGE,
        "/eye/depth/image_raw": IMAGE,
        "/eye/depth/image_raw/compressedDepth": "sensor_msgs/msg/CompressedImage",
        "/gel/color/image_raw": IMAGE,
    }
    colors, depths, packed, gels = (peer.collect(*each) for each in topics.items())
    transforms = peer.collect("/tf_static", "tf2_msgs/msg/TFMessage", durability="transient_local")
    peer.wait_for_node(list(topics))
    peer.step(16)
    peer.wait_until(lambda: colors and depths and packed and gels and transforms)

    assert depths[0].header.frame_id == packed[0].header.frame_id == "camera_depth_optical_frame"
    assert depths[0].header.frame_id in {each.child_frame_id for sent in transforms for each in sent.transforms}
    codes = cv2.imdecode(np.array(packed[0].data[12:]), cv2.IMREAD_UNCHANGED)
    assert codes.tobytes() == depths[0].data.tobytes() and (codes > 0).mean() > 0.2
    assert (np.reshape(gels[0].data, (320, 240, 3)) == (10, 120, 200)).all()
    color = np.reshape(colors[0].data, (48, 64, 3))
    assert abs(color.mean() - 90) < 1 and color[..., 2].min() > 20, "the fog lends the red wall some blue"

    changes = {"depth.hole_probability": 1, "depth.signal_range": 5, "color.fog_color": [1.0, 0.0, 0.0]}
    parameters = [Parameter(f"sensors.eye.{key}", value=value).to_parameter_msg() for key, value in changes.items()]
    results = peer.call("/sensor_sim/set_parameters", SetParameters, parameters=parameters).results
    assert [each.reason for each in results if not each.successful] == []
    peer.step(17)
    peer.wait_until(lambda: len(colors) == len(depths) == 2)
    assert not any(depths[1].data) and np.reshape(colors[1].data, (-1, 3))[:, 2].max() < 10
    assert peer.stop(peer.program) == 0 and "Traceback" not in peer.output
