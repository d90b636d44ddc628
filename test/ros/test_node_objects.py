"""Objects and people, from a second process."""

import pytest
from stream_kit import write_parameters


def test_a_walker_moves_on_tf_and_a_crate_is_placed_by_its_name(peer, tmp_path):
    from geometry_msgs.msg import Point, Pose

    from sensor_sim.srv import SetPose, Step

    (tmp_path / "walk.csv").write_text("time,x,y\n0,0,0\n10,10,0\n")
    objects = {
        "crate": {"shape": "box", "size": [1, 0.5, 0.2]},
        "walker": {"shape": "person", "path": {"file": "walk.csv"}},
    }
    peer.start("sensor_sim.cli", "run", write_parameters(tmp_path, objects=objects, start_paused=True))
    sent = peer.collect("/tf", "tf2_msgs/msg/TFMessage")
    pose = Pose(position=Point(y=4.0))
    assert peer.call("/sensor_sim/set_pose", SetPose, body="crate", pose=pose).success
    assert "follows a path" in peer.call("/sensor_sim/set_pose", SetPose, body="walker", pose=pose).message
    assert peer.call("/sensor_sim/step", Step, steps=100).success
    peer.wait_until(lambda: sent and sent[-1].transforms[0].header.stamp.nanosec == 200_000_000)
    positions = {each.child_frame_id: each.transform.translation for each in sent[-1].transforms}
    assert (positions["crate"].y, positions["walker"].x) == pytest.approx((4.0, 0.2))
