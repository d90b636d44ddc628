"""What is published and recorded of a randomised world."""

import json

import numpy as np
from stream_kit import read_bag, write_parameters

from sensor_sim import Recording, Simulation, messages
from sensor_sim.messages import shapes

PARAMETERS = {
    "objects": {"crate": {"shape": "box", "size": [0.3, 0.3, 0.3], "xyz": [1, 0, 0]}},
    "sensors": {"cam": {"type": "camera", "width": 16, "height": 12, "rate": 100, "capture_offset": 0.01}},
    "randomize": {
        "objects.crate.color": {"low": [0, 0, 0], "high": 1},
        "sensors.cam.xyz": {"mean": [0, 0, 0], "sigma": 0.1},
        "sensors.cam.fx": {"low": 10, "high": 20},
    },
}
STRING, INFO, TF = "std_msgs/msg/String", "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"


def check_truth(drawn, info, static, scene):
    """The last three are as CDR."""
    assert messages.deserialize(info, INFO).k[0] == drawn["sensors.cam.fx"]
    (mount,) = (each for each in messages.deserialize(static, TF).transforms if each.child_frame_id == "cam")
    assert [getattr(mount.transform.translation, axis) for axis in "xyz"] == drawn["sensors.cam.xyz"]
    (crate,) = (shape for shape in shapes.unpack(scene) if shape.namespace == "crate")
    np.testing.assert_allclose(crate.color[:3], drawn["objects.crate.color"], atol=1e-6)


def test_each_environment_s_bag_has_its_draws_and_tells_the_truth_of_them(tmp_path):
    simulation = Simulation.from_file(write_parameters(tmp_path, **PARAMETERS), 2)
    with simulation, Recording(simulation, tmp_path / "bags"):
        expected = [simulation.draws(1)]
        simulation.step(5)
        simulation.reset([1])
        expected.append(simulation.draws(1))
        simulation.step(5)
    first, second = (read_bag(tmp_path / "bags" / f"env_{env}") for env in (0, 1))
    assert [topic for _, topic, _ in first].count("/sensor_sim/draws") == 1
    topics = "/sensor_sim/draws", "/cam/color/camera_info", "/tf_static", "/sensor_sim/scene"
    episodes = list(zip(*([data for _, topic, data in second if topic == each] for each in topics), strict=True))
    assert len(episodes) == 2 and expected[0] != expected[1]
    for episode, (draws, *others) in enumerate(episodes):
        told = json.loads(messages.deserialize(draws, STRING).data)
        assert told == {"seed": 0, "env": 1, "episode": episode, "values": expected[episode]}
        check_truth(told["values"], *others)


def test_the_node_draws_anew_at_a_reset(peer, tmp_path):
    from sensor_sim.srv import Reset

    file = write_parameters(tmp_path, start_paused=True, **PARAMETERS)
    latched = {"durability": "transient_local"}
    draws = peer.collect("/sensor_sim/draws", STRING, **latched)
    infos = peer.collect_raw("/cam/color/camera_info", INFO)
    statics = peer.collect_raw("/tf_static", TF, **latched)
    scenes = peer.collect_raw("/sensor_sim/scene", shapes.MARKER_ARRAY, **latched)
    peer.start("sensor_sim.cli", "run", file)
    peer.wait_for_node(["/cam/color/camera_info"])
    peer.wait_until(lambda: draws and statics and scenes)
    assert peer.call("/sensor_sim/reset", Reset).success
    peer.step(5)
    peer.wait_until(lambda: infos and len(draws) == len(statics) == len(scenes) == 2)
    before, after = (json.loads(each.data) for each in draws)
    assert (before["episode"], after["episode"]) == (0, 1) and before["values"] != after["values"]
    check_truth(after["values"], infos[0][0], statics[1][0], scenes[1][0])
