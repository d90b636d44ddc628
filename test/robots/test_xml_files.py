"""XML that ROS and Gazebo read is read whole, and XML that has lost something is refused."""

import re

import pytest
import trimesh
import xacro
from xacro import substitution_args

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.xml_files import parse_xml
from sensor_sim.loading.meshes.files import read_mesh
from sensor_sim.loading.urdf.description import is_description, parse_description, read_description
from sensor_sim.loading.urdf.xacro_hooks import hooked_xacro

XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
LENIENT = {
    "a raw bracket": (b'<robot><link name="<a>"/><link name="z"/></robot>', "<a>"),
    "a bare ampersand": (b'<robot><link name="R&D &amp; &copy;"/>a & b<link name="z"/></robot>', "R&D & &copy;"),
    "dashes in a comment": (b'<robot><!-- -- <link/> ---><link name="a"/><link name="z"/></robot>', "a"),
    "a late declaration": (
        b'\n<!-- c -->text<?xml version="1.0"?><robot><link name="a"/><link name="z"/></robot>',
        "a",
    ),
    "undeclared prefixes": (b'<robot><link name="a" gz:b="1"/><old:link name="b"/><link name="z"/></robot>', "a"),
    "touching attributes": (b'<robot><link b="1"name="a"/><link b=\'1\'name="z"/></robot>', "a"),
    "a space before a tag's name": (b'<robot>< link name="a"/><\nlink name="z"/></robot>', "a"),
    "another encoding in a comment": (b'<robot><!-- 90\xb0 --><link name="\xc3\xa9"/><link name="z"/></robot>', "é"),
    "an unknown encoding": (
        b'<?xml version="1.0" encoding="ansi"?><robot><link name="a"/><link name="z"/></robot>',
        "a",
    ),
    "control characters": (b'<robot>\x0c\x01&#27;<link name="a"/><link name="z"/></robot>\0\0', "a"),
    "broken comments": (b'<robot><!- old --><link name="a"/><! old ><link name="z"/></robot>', "a"),
    "an empty namespace": (b'<robot xmlns:xi=""><link name="a"/><link name="z"/></robot>', "a"),
    "text at the end": (b'\xef\xbb\xbf<robot><link name="a"/><link name="z"/></robot>`', "a"),
    "its own entity": (b'<!DOCTYPE robot [<!ENTITY n "a">]><robot><link name="&n;"/><link name="z"/></robot>', "a"),
    "UTF-16": ('<robot><link name="é<"/><link name="z"/></robot>'.encode("utf-16"), "é<"),
}


@pytest.mark.parametrize("name", ["robot.urdf", "robot.xacro", "robot.xml"])
@pytest.mark.parametrize(("content", "first"), LENIENT.values(), ids=LENIENT)
def test_what_ros_accepts_is_read_whole(tmp_path, caplog, name, content, first):
    (file := tmp_path / name).write_bytes(content)
    assert is_description(file)
    links = parse_description(read_description(file, {})).findall("link")
    assert [link.get("name") for link in links] == [first, "z"] and not caplog.text


@pytest.mark.parametrize("content", [content for content, _ in LENIENT.values()], ids=LENIENT)
def test_a_file_cut_short_anywhere_is_refused(content):
    for length in range(content.rindex(b">")):
        with pytest.raises(ConfigError, match="not well-formed"):
            parse_xml(content[:length])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<robot>\n<link>\n</robot>\n<!-- -->", "mismatch on line 3"),
        ('<robot>\n<link name="a" name="b"/></robot>', "duplicate attribute: line 2"),
        ("<robot><link name=a/></robot>", "attribute on line 1"),
        ("<robot><link/>", "cut short"),
        ("<a>" * 70 + "</a>" * 70, "nested more than"),
    ],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_xml(text)


def test_an_end_tag_too_many_is_passed_over():
    assert [each.get("name") for each in parse_xml('<robot><link name="a"/></robot>\n</robot>')] == ["a"]


def test_a_second_top_element_is_named(caplog):
    assert len(parse_xml('<robot><link name="a"/></robot><link name="late"/>')) == 1
    assert "late" in caplog.text


@pytest.mark.parametrize("name", ["robot.urdf", "robot.xacro"])
def test_an_external_entity_is_refused_and_not_read(tmp_path, name):
    (other := tmp_path / "other.xml").write_text('<link name="outside"/>')
    (file := tmp_path / name).write_text(f'<!DOCTYPE robot [<!ENTITY e SYSTEM "{other.as_uri()}">]><robot>&e;</robot>')
    with pytest.raises(ConfigError, match="undefined entity"):
        read_description(file, {})


def test_included_files_are_read_alike(tmp_path):
    (part := tmp_path / "part.xacro").write_text(
        '<robot><!-- -- --><xacro:if value="${1 < 2}"><link/></xacro:if></robot>'
    )
    (file := tmp_path / "robot.urdf").write_text(
        '<robot><xacro:include filename="part.xacro"/><xacro:include filename="no.xacro" optional="true"/></robot>'
    )
    assert [element.tag for element in parse_description(read_description(file, {}))] == ["link"]
    part.write_text("<robot><link/>")
    with pytest.raises(ConfigError, match=r"part\.xacro.*cut short"):
        read_description(file, {})


def test_a_collada_node_may_be_named_with_raw_brackets(tmp_path):
    text = trimesh.creation.box().export(file_type="dae").decode()
    (file := tmp_path / "a.dae").write_text(re.sub("<node [^>]*>", '<node id="<STL_BINARY>">', text))
    assert len(read_mesh(file)[0].triangles) == 12


def test_xacro_still_has_the_names_that_are_replaced(tmp_path):
    def originals():
        return xacro.parse, substitution_args._eval_find, substitution_args._eval_dict["find"]

    try:
        before = originals()
    except (AttributeError, KeyError) as error:
        pytest.fail(f"this xacro lacks {error}: adapt sensor_sim/world/urdf/xacro_hooks.py to it")
    (package := tmp_path / "parts").mkdir()
    (file := package / "robot.xacro").write_text(f"""<robot {XACRO} a="$(find parts)"><link name="a"/></robot>""")
    assert parse_description(read_description(file, {})).attrib == {"a": str(package)}
    with hooked_xacro(str.upper):
        assert substitution_args.resolve_args("$(eval find('parts'))") == "PARTS"
    assert originals() == before
