import contextlib
import re
import shutil

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sensor_sim import ConfigError, Simulation, SimulationError
from sensor_sim.config import load_config
from sensor_sim.config.names import flatten

MODEL = """<mujoco><worldbody><body name="arm"><joint name="hinge" axis="0 1 0"/><geom size="0.1" pos="0.3 0 0"/>
</body></worldbody><keyframe><key name="home" qpos="0.2"/></keyframe></mujoco>"""
CLEAN = """\
/**:
  ros__parameters:
    seed: 7
    world:
      file: arm.xml
    sensors:
      imu:
        type: imu
        link: arm
        xyz: [0.0, 0.0, 0.5]
        rate: 100.0
        delay: 0.001
        gyroscope:
          noise: 0.01
"""
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "arm.xml").write_text(MODEL)
    return tmp_path


def write(folder, content, name="robot.yaml"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def run(*files):
    with Simulation.from_file(files) as sim:
        return [
            (sample.available_ns, sample.data.angular_velocity.tolist(), sample.pose.tolist())
            for sample in sim.step(20)
        ]


AS_WRITTEN = {
    "integers": CLEAN.replace("100.0", "100").replace("0.0, 0.0,", "0, 0,"),
    "exponents": CLEAN.replace("0.001", "1e-3").replace("100.0", "1E2").replace("0.5", ".5"),
    "quoted numbers": CLEAN.replace("100.0", '"100"').replace("seed: 7", "seed: '7'"),
    "dotted": CLEAN.replace("gyroscope:\n          noise", "gyroscope.noise").replace("world:\n      f", "world.f"),
    "block list": CLEAN.replace(" [0.0, 0.0, 0.5]", "\n        - 0\n        - 0\n        - 0.5"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "accents": "# réglé à 5°\n" + CLEAN,
    "document markers": f"%YAML 1.2\n---\n{CLEAN}...\n",
    "node's name": CLEAN.replace("/**", "sensor_sim"),
    "namespaced node": CLEAN.replace("/**", "/robot1/sensor_sim"),
    "other nodes": f"amcl:\n  ros__parameters:\n    seed: 9\n    alpha: 0.2\n{CLEAN}",
    "ROS's keys": CLEAN.replace("seed: 7", "seed: 7\n    use_sim_time: true"),
    "two sections": CLEAN.replace("seed: 7", "seed: 1") + "sensor_sim:\n  ros__parameters:\n    seed: 7\n",
    "another namespace": CLEAN + "/nav/**:\n  ros__parameters: {seed: 9, max_speed: 5}\n",
    "a namespace's wildcard": CLEAN.replace("/**", "/robot1/**"),
    "tabs after values": CLEAN.replace("seed: 7", "seed:\t7\t# lucky").replace("0.001", "0.001\t").replace(", ", ",\t"),
    "empty sections": CLEAN.replace("seed: 7", "seed: 7\n    tf:\n    robots:") + "        accelerometer:\n",
    "a section left empty": CLEAN + "sensor_sim:\n  ros__parameters:\n    sensors:\n",
    "anchors": "shared: &base {type: imu, rate: 5}\n" + CLEAN.replace("type: imu", "<<: *base"),
}


@pytest.mark.parametrize("content", AS_WRITTEN.values(), ids=AS_WRITTEN)
def test_a_file_as_people_write_it_gives_the_clean_result(folder, content, caplog):
    assert content != CLEAN
    assert run(write(folder, content)) == run(write(folder, CLEAN, "clean.yaml"))
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN.replace("    sensors:", "  sensors:"), "'sensors' is ignored"),
        (CLEAN.replace("    sensors:", "sensors:"), "'sensors' is ignored"),
        (CLEAN + "sensor_sim:\n  ros_parameters: {seed: 1}", "Did you mean 'ros__parameters'?"),
        (CLEAN.replace("/**", "/a/sensor_sim") + CLEAN.replace("/**", "/b/sensor_sim"), "a and b are merged"),
    ],
)
def test_keys_that_may_be_misplaced_are_warned_of(folder, content, warning, caplog):
    load_config(write(folder, content))
    assert warning in caplog.text


@pytest.mark.parametrize(("namespace", "expected"), [("/a", (1, 7)), ("b", (2, 0)), ("/c/d", (2, 3))])
def test_a_namespace_takes_its_own_sections(folder, namespace, expected):
    sections = {"/a/sensor_sim": {"seed": 1}, "/b/sensor_sim": {"seed": 2}, "/a/*": {"threads": 7}}
    sections["/c/**"] = {"threads": 3}
    text = yaml.safe_dump({scope: {"ros__parameters": keys} for scope, keys in sections.items()})
    config = load_config(write(folder, text), namespace=namespace)
    assert (config.seed, config.threads) == expected


def test_several_files_in_folders_with_spaces_and_accents(folder):
    elsewhere = folder / "mes modèles"
    elsewhere.mkdir()
    shutil.copy(folder / "arm.xml", elsewhere / "bras é.xml")
    first = write(folder, CLEAN.replace("seed: 7", "seed: 1").replace("arm.xml", "missing.xml"))
    second = write(elsewhere, "/**:\n  ros__parameters: {seed: 7, world.file: bras é.xml}", "réglages 2.yaml")
    clean = run(write(folder, CLEAN, "clean.yaml"))
    assert run(first, second) == clean != run(write(folder, CLEAN.replace("seed: 7", "seed: 1")))


def test_the_resolved_parameters_give_the_same_run(folder):
    resolved = yaml.safe_dump({"/**": {"ros__parameters": load_config(write(folder, CLEAN)).parameters()}})
    assert run(write(folder, resolved, "resolved.yaml")) == run(folder / "robot.yaml")


SECOND = "      other: {type: imu, %s}\n"
REFUSED = [
    (CLEAN.replace("delay", "dealy"), "sensors.imu: unknown key 'dealy'. Did you mean 'delay'?"),
    (CLEAN.replace("sensors", "senors"), "Did you mean 'sensors'?"),
    (CLEAN.replace("link: arm", "link: Arm"), "unknown link 'Arm'. Did you mean 'arm'?"),
    (CLEAN.replace("type: imu", "typ: imu"), "Did you mean 'type' by 'typ'?"),
    (CLEAN + "---\n", "expected a single document in the stream, but found another"),
    (CLEAN.replace("type: imu", "type: IMU"), "Did you mean 'imu'?"),
    (CLEAN.replace("type: imu", "preset: bmi88"), "Did you mean 'bmi088'?"),
    (CLEAN.replace("arm.xml", "arm.xml\n      keyframe: hom"), "Did you mean 'home'?"),
    (CLEAN + "      joints: {type: joint_torque, joints: hing}", "Did you mean 'hinge'?"),
    (CLEAN.replace("arm.xml", "arms.xml"), "arms.xml'. Did you mean 'arm.xml'?"),
    (CLEAN.replace("arm.xml", "no/such.xml"), "world.file: there is no file"),
    (CLEAN.replace("arm.xml", "Room"), "Did you mean 'room'?"),
    (CLEAN.replace("arm.xml", ""), "world.file: it is empty"),
    (CLEAN.replace("seed: ", "seed:\N{NO-BREAK SPACE}"), "line 3 has a no-break space"),
    (CLEAN.replace("delay", "rate"), "line 12: the key 'rate' is given twice"),
    (CLEAN + "    sensors.imu.rate: 50", "sensors.imu.rate is given twice"),
    (CLEAN + SECOND % "topics: {data: /imu/data}", "the topic '/imu/data' is taken by the sensor 'imu'"),
    (CLEAN + SECOND % "frame_id: imu", "the frame 'imu' is taken"),
    (CLEAN + SECOND % "topics: {data: my-imu}", "ROS forbids the name 'my-imu'"),
    (CLEAN + SECOND % "topics: {dta: /a}", "Did you mean 'data'?"),
    (CLEAN.replace("  imu:", "  3d imu:"), "ROS forbids the name '3d imu'"),
    (CLEAN.replace("0.001", "0,001"), "sensors.imu.delay: Input should be a valid number"),
    (CLEAN.replace("0.001", "1 ms"), "got '1 ms'"),
    (CLEAN.replace("0.001", "-0.001"), "sensors.imu.delay: Input should be greater than or equal to 0; got -0.001"),
    (CLEAN.replace("0.001", ".nan"), "finite number"),
    (CLEAN.replace("0.5]", "1e300]"), "sensors.imu.xyz: 1e+300 is too large to compute with"),
    (CLEAN.replace("0.001", "true"), "delay is True, but it is not a switch"),
    (CLEAN.replace("[0.0, 0.0, 0.5]", "0 0 0.5"), "sensors.imu.xyz: '0 0 0.5' is text: write a list, as [0, 0, 0.5]"),
    (CLEAN.replace("[0.0, 0.0, 0.5]", "[0, 0]"), "sensors.imu.xyz: [0, 0] has too few values"),
    (CLEAN.replace("100.0", "1000"), "above the physics rate of 500 Hz"),
    (CLEAN.replace("gyroscope:\n          ", ""), "sensors.imu.noise: put it under accelerometer or gyroscope"),
    (CLEAN.replace("    seed", "\tseed"), "indent with spaces, not tabs"),
    (("# réglé\n" + CLEAN).encode("cp1252"), "is not UTF-8 text"),
    (CLEAN.replace("ros__parameters", "ros_parameters"), "no `ros__parameters` under `/**` or `sensor_sim`"),
    ("", "no `ros__parameters`"),
    (CLEAN + "#" * 1_000_000, "larger than the limit of 1 MB"),
    ("a: " + "[" * 5000, "more than 32 levels"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "exceeds 100000 nodes"),
    ("a: &a [*a]", "exceeds 100000 nodes or 32 levels"),
    (CLEAN + "".join(f"      s{n}: {{type: imu}}\n" for n in range(1024)), "1025 are more than 1024"),
    (CLEAN + SECOND % "history: 100000000", "above the memory_limit of 8 GB. sensors.other needs most"),
    (CLEAN + SECOND % "delay: 1e6", "above the memory_limit"),
    (CLEAN + SECOND % "rate: 1e-5", "above the memory_limit"),
]


@pytest.mark.parametrize(("content", "reason"), REFUSED, ids=[reason[:50] for _, reason in REFUSED])
def test_bad_input_gets_a_message_with_the_file_and_the_cause(folder, content, reason):
    with pytest.raises(ConfigError, match=rf"robot\.yaml: .*{re.escape(reason)}"):
        run(write(folder, content))


@settings(seeded, max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 6), st.text("&*!<>|[]{}:,-?#'\"\\%\n .a0é\0", max_size=5))
    )
)
def test_any_edited_text_loads_or_is_refused(folder, edits):
    lines = CLEAN.splitlines()
    for start, _, inserted in edits:  # as comments, the same characters are harmless
        lines[start % len(lines)] += " # " + re.sub("[\n\0]", "", inserted)
    assert load_config(write(folder, "\n".join(lines))) == load_config(write(folder, CLEAN))

    text = CLEAN
    for start, removed, inserted in edits:
        text = text[:start] + inserted + text[start + removed :]
    with contextlib.suppress(ConfigError):
        load_config(write(folder, text))


ODD_SCALARS = [
    None,
    True,
    0,
    -1,
    1,
    3,
    1e-300,
    0.5,
    1e300,
    2**70,
    float("inf"),
    "",
    "a",
    "arm",
    "\0",
    "/",
    "~",
    "x" * 5000,
]
ODD_VALUES = (
    st.sampled_from(ODD_SCALARS) | st.sampled_from([{}, {"a": 1}]) | st.lists(st.sampled_from(ODD_SCALARS), max_size=3)
)
SMALL = {
    "imu": {"type": "imu"},
    "contact": {"type": "contact"},
    "force": {"type": "contact_force"},
    "wrench": {"type": "force_torque"},
    "joints": {"type": "joint_torque"},
    "gnss": {"type": "gnss"},
    "odometry": {"type": "odometry"},
    "lidar": {"type": "lidar", "rings": 2, "columns": 8, "rate": 500},
    "camera": {"type": "camera", "width": 8, "height": 6},
    "gel": {"type": "optical_tactile", "width": 8, "height": 6},
    "warmth": {"type": "temperature_grid"},
    **{
        name: {"type": name, "rows": 2, "columns": 2}
        for name in (
            *("tactile_array", "contact_probe", "contact_depth_probe", "surface_distance"),
            *("kinematic_taxel", "proximity_taxel", "elastomer_taxel"),
        )
    },
}


@pytest.mark.parametrize("name", SMALL)
@settings(seeded, max_examples=30)
@given(data=st.data())
def test_any_value_of_any_key_runs_or_is_refused(folder, name, data):
    parameters = {"world": {"file": str(folder / "arm.xml")}, "sensors": {name: SMALL[name] | {"link": "arm"}}}
    with Simulation.from_parameters(parameters) as sim:
        keys = sorted(flatten(sim.config.model_dump(mode="json")))
    changed = flatten(parameters) | {data.draw(st.sampled_from(keys)): data.draw(ODD_VALUES)}
    try:
        with Simulation.from_parameters(changed) as sim:
            for sample in sim.step(2):
                list(sim.sensors[sample.sensor].encode(sample))
    except ConfigError:
        pass
    except SimulationError as error:
        assert "diverged" in str(error)
