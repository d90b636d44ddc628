"""Faults that overlap, abut, or start at 0 or within a sweep, on every sensor type, against the run without them."""

import pytest
from fault_kit import fault

from sensor_sim import ConfigError, Simulation, messages

SCENE = """<mujoco><option timestep="0.002"/><worldbody>
  <geom type="box" pos="3 0 0" size="0.1 9 9" rgba="1 0 0 1"/><geom type="box" pos="0 3 0" size="9 0.1 9"/>
  <body name="pad"><joint name="spin" axis="0 0 1"/><geom type="box" size=".05 .05 .01" pos="0 0 -.01"/></body>
  <body name="block" pos="0 0 .0195"><joint type="slide"/><geom size=".02" mass="1" solref=".05 1"/></body>
</worldbody><keyframe><key name="go" qvel="1 0"/></keyframe></mujoco>"""
ROVER = {"file": "package://sensor_sim/config/models/rover.urdf.xacro", "gazebo_sensors": []}
NOISY = {"noise": 1e-4, "random_walk": 1e-3}
TAXELS = {
    "rows": 3,
    "columns": 3,
    "spacing": 0.002,
    "hysteresis_tau": 0.05,
    "hysteresis_strength": 0.2,
    "publish_heatmap": True,
} | NOISY
ABOVE = {"xyz": [0, 0, 0.2]}
PICTURE = {"width": 16, "height": 12}
WORSE = {"bias": 0.01, "random_walk": 0.1}
REGION, SECTOR = {"region": [0, 0, 0.5, 1]}, {"sector_deg": [-40, 40]}
EVERY_CHANNEL = ["color", "depth", "points", "segmentation", "normals", "flow", "detections"]
# For each type: its keys, the section of its error keys, and what can be blocked.
TYPES = {
    "imu": ({"gyroscope": NOISY}, "gyroscope", None),
    "gnss": (NOISY, "", None),
    "odometry": ({"linear_velocity": NOISY}, "linear_velocity", None),
    "wheel_odometry": ({"link": "base_link", "slip_noise": 0.1}, "linear_velocity", None),
    "force_torque": ({"force": NOISY}, "force", None),
    "joint_torque": ({"position": NOISY}, "position", None),
    "contact": ({}, None, None),
    "contact_force": (NOISY, "", None),
    "lidar": (ABOVE | NOISY | {"rings": 1, "columns": 36, "labels": True, "dropout_probability": 0.1}, "", SECTOR),
    "camera": (ABOVE | PICTURE | {"channels": EVERY_CHANNEL, "depth": NOISY, "exposure_time": 0.004}, "depth", REGION),
    "range": (ABOVE | NOISY, "", SECTOR),
    "radar": (ABOVE | NOISY | {"ray_spacing_deg": 4, "fluctuation": True, "false_alarms": 2}, "", SECTOR),
    "optical_tactile": (PICTURE, "color", REGION),
    "temperature_grid": (NOISY | {"grid_size": [2, 2, 1]}, "", REGION),
    "contact_probe": (TAXELS, "", REGION),
    "contact_depth_probe": (TAXELS, "", REGION),
    "surface_distance": (TAXELS, "", REGION),
    "tactile_array": (TAXELS, "", REGION),
    "kinematic_taxel": (TAXELS, "", REGION),
    "proximity_taxel": (TAXELS, "", REGION),
    "elastomer_taxel": (TAXELS, "", REGION),
}
OUTSIDE = {3, 4, 10, 11, 12, 13}


def timeline(section, blockage):
    """Samples are captured every 20 ms. These hit all but those `OUTSIDE`."""
    values = {"xyz": [0.001, 0, 0.001]} | ({} if section is None else {section: WORSE} if section else WORSE)
    faults = {
        "knocked": fault("set", "own", 0, 0.05, values=values),
        "stuck": fault("freeze", "own", 0.09, 0.12),
        "again": fault("set", "own", 0.1, 0.17, values=values, ramp=0.03),
        "twice": fault("duplicate", "own", 0.11, 0.15),
        "held": fault("stall", "own", 0.13, 0.17),
        "gone": fault("outage", "own", 0.17, 0.2),
    }
    if section is not None:
        faults["jolt"] = fault("spike", "own", 0.03, 0.05, size=1)
    if blockage:
        faults["mud"] = fault("blocked", "own", 0.01, 0.03, **blockage)
        faults["wet"] = fault("blocked", "own", 0.15, 0.17, smear=1, **blockage)
    return faults


def published(sim):
    """For each sensor, truth or not, and number: when the sample came and the bytes of its messages."""
    found = {}
    for sample in sim.step(141, truth=True):
        encoded = [(topic.name, bytes(data)) for topic, data in sim.sensors[sample.sensor].encode(sample)]
        found.setdefault((sample.sensor, sample.is_truth, sample.index), []).append((sample.available_ns, encoded))
    return found


@pytest.mark.parametrize(
    "kind, envs_differ",
    [*((kind, False) for kind in TYPES), *((kind, True) for kind in ("odometry", "lidar", "camera"))],
)
def test_only_the_messages_within_a_fault_change(simulate, kind, envs_differ):
    keys, section, blockage = TYPES[kind]
    sensor = {"type": kind, "link": "pad", "rate": 50, "truth": True, "draw_debug": True} | keys

    def run(faults):
        sensors = {"own": sensor, "twin": sensor}
        if kind != "wheel_odometry":
            sim = simulate(SCENE, sensors, 2, {"keyframe": "go"}, faults=faults)
            if envs_differ:
                sim.sensors["own"].configure(rpy=[0, 0, 0.1], envs=[0])
            return published(sim)
        parameters = {"world": {"file": "room"}, "robots": {"rover": ROVER}, "sensors": sensors, "faults": faults}
        with Simulation.from_parameters(parameters) as sim:
            sim.drive(0.5, 0.5)
            return published(sim)

    usual, found = run({}), run(timeline(section, blockage))
    changed = {key for key in usual | found if usual.get(key) != found.get(key)}
    assert {key[:2] for key in changed} == {("own", False)} and ("own", False, 13) in usual
    numbers = {number for *_, number in changed}
    # A switch that stays closed shows only a blockage, and the faults in its delivery.
    assert numbers == {"contact": {6, 7, 8, 9}, "contact_probe": {1, 6, 7, 8, 9}}.get(kind, set(range(14)) - OUTSIDE)


def test_a_blocked_column_of_taxels_is_nan_and_leaves_the_heat_map_of_the_others(simulate):
    probes = {"type": "contact_depth_probe", "link": "pad", "rows": 3, "columns": 3, "spacing": 0.002}
    sensors = dict.fromkeys(("own", "twin"), probes | {"rate": 50, "publish_heatmap": True})
    sim = simulate(SCENE, sensors, faults={"mud": fault("blocked", "own", 0, None, region=[0, 0, 0.4, 1])})
    own, twin = sim.step(10)[-2:]
    assert own.data.depth[0].isnan().tolist() == [[True, False, False]] * 3

    def heat_map(sample):
        ((topic, data),) = sim.sensors[sample.sensor].encode(sample, ["heatmap"])
        return messages.deserialize(data, topic.type).data.reshape(3, 3, 3)

    assert (heat_map(own)[:, 1:] == heat_map(twin)[:, 1:]).all()
    assert heat_map(own)[:, 0].sum(-1).max() < heat_map(own)[1, 1].sum()
    with pytest.raises(ConfigError, match=r"faults\.thin: .* holds the centre of no pixel or taxel of own"):
        sim.add_fault("thin", fault("blocked", "own", region=[0, 0, 0.1, 1]))


def test_a_set_replaces_an_environments_own_value_also_with_the_files(simulate):
    imu = {"type": "imu", "link": "pad", "rate": 50}
    sim = simulate(SCENE, {"imu": imu}, 2, faults={"calm": fault("set", values={"gyroscope.bias": 0})})
    sim.sensors["imu"].configure(gyroscope={"bias": 0.5}, accelerometer={"bias": 0.25}, envs=[1])
    samples = sim.step(60)
    assert [each.data.angular_velocity[:, 0].tolist() for each in samples[2:6]] == [[0, 0.5], [0, 0], [0, 0], [0, 0.5]]
    assert all(each.data.linear_acceleration[:, 0].tolist() == [0, 0.25] for each in samples)
