import math

import numpy as np
import pytest
from sdf_kit import GROUND, box, fixture, include, joint, read, solid, write_model, write_sdf, write_world

from sensor_sim import ConfigError
from sensor_sim.compute.spatial import compose
from sensor_sim.loading.sdf import read_world
from sensor_sim.model.options import WorldOptions

HALF = math.sqrt(0.5)
QUARTER_TURN = f"0 0 {math.pi / 2}"


def places(document):
    return {
        f"{model.name}::{link.name}": pytest.approx(compose(model.pose, link.pose)[:3].tolist(), abs=1e-9)
        for model in document.models
        for link in model.links
    }


@pytest.mark.parametrize(
    "pose",
    [
        f"<pose>0 0 2 {QUARTER_TURN}</pose>",
        f"<pose frame=''>\n0 0 2\t{QUARTER_TURN} </pose>",
        '<pose degrees="true">0 0 2 0 0 90</pose>',
        '<pose rotation_format="quat_xyzw">0 0 2 0 0 1 1</pose>',
    ],
)
def test_a_nested_include_is_placed_by_any_spelling_of_its_pose(tmp_path, pose):
    write_model(tmp_path / "models/crate", '<pose>9 9 9 0 0 0</pose><link name="a"><pose>1 0 0 0 0 0</pose></link>')
    document = read(tmp_path, f'<model name="outer">{include("model://crate", pose + "<static>1</static>")}</model>')
    [link] = document.models[0].links
    assert (link.name, document.models[0].static) == ("crate::a", True)
    np.testing.assert_allclose(link.pose, [0, 1, 2, 0, 0, HALF, HALF], atol=1e-12)


def test_frames_placement_and_merging(tmp_path):
    write_model(
        tmp_path / "arm",
        f'<link name="a"><pose>0 0 1 0 0 0</pose></link><frame name="tip" attached_to="a">'
        f"<pose>1 0 0 {QUARTER_TURN}</pose></frame>",
    )
    on_table = '<placement_frame>tip</placement_frame><pose relative_to="table"/>'
    document = read(
        tmp_path,
        f"""<frame name="table"><pose>5 0 0 0 0 0</pose></frame>{include("arm", on_table)}
        <model name="whole">{include("arm", "<pose>0 3 0 0 0 0</pose>", 'merge="true"')}
        <link name="tool"><pose relative_to="tip">2 0 0 0 0 0</pose></link>{joint("j", "fixed", "tip", "tool")}</model>
        <model name="next"><pose relative_to="arm::tip">0 0 7 0 0 0</pose><link name="l"/></model>""",
    )
    assert places(document) == {
        "arm::a": [5, 1, 0],
        "whole::tool": [1, 5, 1],
        "whole::a": [0, 3, 1],
        "next::l": [5, 0, 7],
    }
    assert document.models[1].joints[0].parent == "a"


@pytest.mark.parametrize(
    ("version", "axis", "expected"),
    [
        ("1.4", "<xyz>1 0 0</xyz>", [0, -1, 0]),
        ("1.6", "<xyz>1 0 0</xyz>", [1, 0, 0]),
        ("1.6", "<xyz>1 0 0</xyz><use_parent_model_frame>1</use_parent_model_frame>", [0, -1, 0]),
        ("1.7", '<xyz expressed_in="__model__">1 0 0</xyz>', [0, -1, 0]),
    ],
)
def test_the_frame_of_an_axis_depends_on_the_version(tmp_path, version, axis, expected):
    hinge = joint("j", "revolute", "world", "a", f"<axis>{axis}</axis>")
    model = f'<model name="m"><link name="a"><pose>0 0 0 {QUARTER_TURN}</pose></link>{hinge}</model>'
    np.testing.assert_allclose(read(tmp_path, model, version).models[0].joints[0].axes[0], expected, atol=1e-12)


def test_a_driven_wheels_vertical_axis_in_sdf_1_4_is_read_as_later_versions_read_it(tmp_path, caplog):
    turned = f"<pose>0 0 0 -{np.pi / 2} 0 0</pose><axis><xyz>0 0 1</xyz></axis>"
    parts = "".join(f'<link name="{name}"/>' + joint(f"{name}_j", "revolute", "base", name, turned) for name in "ab")
    drive = '<plugin filename="libgazebo_ros_diff_drive.so"><left_joint>a_j</left_joint></plugin>'
    [model] = read(tmp_path, f'<model name="m"><link name="base"/>{parts}{drive}</model>', "1.4").models
    np.testing.assert_allclose([each.axes[0] for each in model.joints], [(0, 0, 1), (0, -1, 0)], atol=1e-12)
    assert "a wheel about the vertical" in caplog.text


@pytest.mark.parametrize(
    ("kind", "roll", "axis", "expected"),
    [
        ("revolute", -90, "0 1 0", (0, 0, 1)),
        ("revolute", 0, "0 0 1", (0, 0, 1)),
        ("revolute2", -90, "0 0 1", (0, -1, 0)),  # Its first axis steers.
    ],
)
def test_any_other_driven_wheel_in_sdf_1_4_keeps_its_axis_with_no_warning(tmp_path, caplog, kind, roll, axis, expected):
    hub = joint("j", kind, "base", "a", f"<pose>0 0 0 {np.radians(roll)} 0 0</pose><axis><xyz>{axis}</xyz></axis>")
    drive = '<plugin filename="libgazebo_ros_diff_drive.so"><left_joint>j</left_joint></plugin>'
    [model] = read(tmp_path, f'<model name="m"><link name="base"/><link name="a"/>{hub}{drive}</model>', "1.4").models
    np.testing.assert_allclose(model.joints[0].axes[0], expected, atol=1e-12)
    assert not caplog.text


def test_a_saved_state_moves_stretches_and_deletes(tmp_path):
    crates = "".join(fixture(name, "0 0 0 0 0 0", solid(box("1 1 1"))) for name in "abc")
    state = """<state><model name="a"><pose>1 2 3 0 0 0</pose><scale>2 1 3</scale></model>
      <model name="b"><pose>4 0 0 0 0 0</pose><link name="link"><pose>4 0 1 0 0 0</pose></link></model>
      <deletions><name>c</name></deletions></state>"""
    document = read(tmp_path, crates + state)
    assert places(document) == {"a::link": [1, 2, 3], "b::link": [4, 0, 1]}
    assert document.models[0].links[0].collisions[0].element.findtext("geometry/box/size") == "2.0 1.0 3.0"


def test_a_saved_state_moves_the_links_of_nested_models(tmp_path):
    inner = "".join(fixture(name, "0 0 0 0 0 0", "") for name in ("moved", "left"))
    state = """<state><model name="outer"><pose>1 0 0 0 0 0</pose><model name="moved"><pose>3 0 1 0 0 0</pose>
      <link name="link"><pose>3 0 2 0 0 0</pose></link></model></model></state>"""
    document = read(tmp_path, f'<model name="outer"><static>true</static>{inner}</model>{state}')
    assert places(document) == {"outer::moved::link": [3, 0, 2], "outer::left::link": [1, 0, 0]}


@pytest.mark.parametrize(
    ("within", "saved", "words"),
    [
        ("", '<model name="inner"><pose>3 0 0 0 0 0</pose></model>', "none of its links' poses"),
        ("", '<model name="inner"><scale>2 2 2</scale></model>', "<scale> of a nested model"),
        ('<model_state name="outer"/>', "", "<model_state>"),
    ],
)
def test_a_state_that_is_not_followed_is_named(tmp_path, caplog, within, saved, words):
    outer = f'<model name="outer">{fixture("inner", "0 0 0 0 0 0", "")}{within}</model>'
    read(tmp_path, f'{outer}<state><model name="outer">{saved}</model></state>')
    assert words in caplog.text


def test_a_saved_state_inserts_models_and_moves_lights(tmp_path):
    state = f"""<state><insertions>{fixture("new", "7 0 0 0 0 0", "")}</insertions>
      <light name="lamp"><pose>1 2 3 0 0 0</pose></light></state>"""
    document = read(tmp_path, f'<light name="lamp" type="point"/>{state}')
    assert places(document) == {"new::link": [7, 0, 0]}
    assert document.lights[0].pose[:3].tolist() == [1, 2, 3]


def test_an_include_by_a_file_address_takes_a_name_and_a_plugin(tmp_path):
    write_model(tmp_path / "far away/crate")
    write_model(tmp_path / "here/near")
    more = '<name>box</name><plugin filename="added.so"/>'
    models = read(tmp_path / "here", include(f"file://{tmp_path}/far away/crate", more) + include("file://near")).models
    found = {model.name: [plugin.get("filename") for _, plugin in model.plugins] for model in models}
    assert found == {"box": ["added.so"], "near": []}


def population(inside):
    return (
        f'<population name="p"><model name="m"><link name="l"/></model><pose>10 0 0 0 0 0</pose>{inside}</population>'
    )


def test_populations(tmp_path):
    grid = "<distribution><type>grid</type><rows>2</rows><cols>3</cols><step>1 2 0</step></distribution>"
    expected = [[x, y, 0] for y in (-1, 1) for x in (9, 10, 11)]
    assert places(read(tmp_path, population(grid))) == {f"m_clone_{n}::l": each for n, each in enumerate(expected)}
    for kind in ("random", "uniform"):
        inside = f"<model_count>50</model_count>{box('2 4 0.1')}<distribution><type>{kind}</type></distribution>"
        spread = np.array([model.pose[:3] for model in read(tmp_path, population(inside)).models]) - (10, 0, 0)
        assert (np.abs(spread) <= (1, 2, 0.05)).all()
        assert (np.ptp(spread[:, :2], axis=0) > (1.5, 3)).all()


def test_unnamed_includes_of_one_model_get_names_of_their_own(tmp_path):
    write_model(tmp_path / "m")
    assert [model.name for model in read(tmp_path, include("m") * 4).models] == ["m", "m_0", "m_1", "m_2"]


@pytest.mark.parametrize("way", ["model_paths", "GZ_SIM_RESOURCE_PATH", "GAZEBO_MODEL_PATH", "export", "package"])
def test_a_model_is_found_far_away(tmp_path, monkeypatch, way):
    store = tmp_path / "prefix/share/props/store"
    write_model(store / "crate")
    if way == "export":
        export = '<gazebo_ros gazebo_model_path="${prefix}/store"/>'
        (store.parent / "package.xml").write_text(f"<package><export>{export}</export></package>")
    if way.isupper():
        monkeypatch.setenv(way, f"/nowhere:{store}")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "prefix"))
    address = "package://props/store/crate" if way == "package" else "model://crate"
    assert (
        read(tmp_path / "a", include(address), model_paths=[store] * (way == "model_paths")).models[0].name == "crate"
    )


def test_model_config_chooses_the_newest_file_and_case_is_forgiven(tmp_path, caplog):
    for version in ("1.4", "1.10", "1.7"):
        write_sdf(tmp_path / f"models/Crate/{version}.sdf", f'<model name="v{version}"><link name="l"/></model>')
    offered = "".join(f'<sdf version="{version}">{version}.sdf</sdf>' for version in ("1.4", "1.10", "1.7"))
    (tmp_path / "models/Crate/model.config").write_text(f"<model><name>A & B</name>{offered}</model>")
    assert read(tmp_path / "worlds", include("model://crate")).models[0].name == "v1.10"
    assert "differs in case" in caplog.text


def test_fuel_addresses_lead_to_the_cache_or_to_what_is_built_in(tmp_path):
    for version in (2, 10):
        write_model(tmp_path / f"cache/fuel.ignitionrobotics.org/someone/models/big box/{version}", name=f"v{version}")
    fuel = "https://fuel.gazebosim.org/1.0/SomeOne/models/"
    document = read(
        tmp_path, "".join(include(fuel + each) for each in ("Big Box", "Big%20Box/2", "Ground Plane", "Sun"))
    )
    assert [model.name for model in document.models] == ["v10", "v2", "ground_plane"]
    assert [light.name for light in document.lights] == ["sun"]


def test_all_that_is_missing_is_named_at_once_or_left_out(tmp_path, caplog):
    lost = fixture("f", "0 0 0 0 0 0", solid("<mesh><uri>lost.stl</uri></mesh>") + solid(box("1 1 1"), name="kept"))
    inside = GROUND + include("model://absent") * 2 + lost
    with pytest.raises(ConfigError, match=r"(?s)found:\n  model://absent\n  lost.stl\nWe looked in .*skip_missing"):
        read(tmp_path, inside)
    for _ in range(2):
        document = read(tmp_path, inside, skip_missing=True)
    assert [part.name for part in document.models[1].links[0].visuals] == ["kept"]
    assert caplog.text.count("model://absent") == 1
    write_model(tmp_path / "absent")
    assert len(read(tmp_path, inside, skip_missing=True).models) == 4


def test_a_document_is_kept_until_an_included_file_changes(tmp_path):
    write_model(tmp_path / "m", '<link name="a"/>')
    first = read(tmp_path, include("m"))
    assert read(tmp_path, include("m")) is first
    write_model(tmp_path / "m", '<link name="b"/>')
    assert read(tmp_path, include("m")).models[0].links[0].name == "b"


def test_xacro_and_gazebos_odd_tags_are_read(tmp_path):
    (path := tmp_path / "w.sdf.xacro").write_text(
        """<sdf version="1.6" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="x" default="3"/><world>
        <plugin><gz::system_priority>1</gz::system_priority></plugin>
        <model name="m"><pose>${2 * $(arg x)} 0 0 0 0 0</pose><link name="l"/></model></world></sdf>"""
    )
    assert places(read_world(WorldOptions(file=path))) == {"m::l": [6, 0, 0]}


def test_cycles_and_floods_are_refused(tmp_path):
    write_model(tmp_path / "a", include("model://b"))
    write_model(tmp_path / "b", include("model://a"))
    for level in range(40):
        write_model(tmp_path / f"deep{level}", include(f"model://deep{level + 1}"))
    write_model(tmp_path / "wide0")
    for level in range(9):
        write_model(tmp_path / f"wide{level + 1}", include(f"model://wide{level}") * 10)
    chain = "".join(f'<frame name="f{number}" attached_to="f{number + 1}"/>' for number in range(300))
    circle = '<frame name="p" attached_to="q"/><frame name="q" attached_to="p"/>'
    for inside, message in (
        (include("model://a"), r"includes itself: \S+a/model.sdf includes \S+b/model.sdf includes"),
        (include("model://deep0"), "more than 32 deep"),
        (include("model://wide9"), "more than 20000 models"),
        (population("<model_count>1e12</model_count>"), "more than 20000 models"),
        (f'<model name="m">{circle}<link name="l"><pose relative_to="p"/></link></model>', "never lead to"),
        (f'<model name="m">{chain}<link name="l"><pose relative_to="f0"/></link></model>', "more than 200 frames"),
        ('<model name="m"><link name="l"><pose relative_to="ll"/></link></model>', "Did you mean 'l'"),
        ('<model name="m"><link name="l"><pose>1,2,3</pose></link></model>', "link 'l' is '1,2,3'"),
    ):
        with pytest.raises(ConfigError, match=message):
            read_world(WorldOptions(file=write_world(tmp_path / "w.sdf", inside)))
