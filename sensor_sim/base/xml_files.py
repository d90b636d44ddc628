"""All XML is read here, as leniently as tinyxml2 reads it for ROS and Gazebo.

A file that keeps to the standard goes straight to Python's parser, which knows its entities and encodings. Any other
is first rewritten by pugixml, which takes a raw `<` or `&` as the character that it is, and refuses unclosed tags.
"""

import logging
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pugixml import pugi

from sensor_sim.base.errors import ConfigError

_log = logging.getLogger(__name__)

_MOST_LEVELS = 64
_PARSER_ERRORS = (ElementTree.ParseError, LookupError, ValueError)
_UNDECLARED = "undeclared:"
_KNOWN_PREFIXES = {"xacro": "http://www.ros.org/wiki/xacro"}
_USED_PREFIX = re.compile(r'<([\w.-]+):|\s([\w.-]+):[\w.-]+="')
_UNKNOWN_MARKUP = re.compile(rb"<!(?!--|\[CDATA\[|DOCTYPE)[^>]*>")  # such as a comment with a dash too few
_DOUBLE_COLON = re.compile(r"(</?[\w.-]+:):")  # as in <gz::system_priority>, which is no name in XML
_EMPTY_DECLARATION = re.compile(r' xmlns:[\w.-]+=""')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:0?[0-8]|1[124-9]|2\d|3[01]);")


def parse_xml(source: str | bytes, most_levels: int = _MOST_LEVELS) -> Element:
    """The top element, with tags that carry no namespace. A tag whose prefix is declared nowhere matches no name."""
    top = _parse(source.strip())[0]
    level = [top]
    for _ in range(most_levels):
        level = [inner for element in level for inner in element]
    if level:
        raise ConfigError(f"its tags are nested more than {most_levels} deep")
    for element in top.iter():
        if not element.tag.startswith("{" + _UNDECLARED):
            element.tag = element.tag.rpartition("}")[2]
    return top


def well_formed(source: bytes) -> bytes:
    """The document as a strict parser accepts it, for libraries that have their own."""
    return _parse(source)[1] or source


def top_tag(path: Path) -> str:
    """The name of a file's first element, even if the rest is damaged; empty if it is no XML."""
    document = pugi.XMLDocument()
    with path.open("rb") as file:
        start = file.read(2**20)
    document.load_buffer(start, len(start))
    try:
        return document.document_element().name()
    except UnicodeDecodeError:
        return ""


def _parse(source: str | bytes) -> tuple[Element, bytes | None]:
    """The top element, and the rewritten document if it needed rewriting."""
    try:
        return ElementTree.fromstring(source), None
    except _PARSER_ERRORS as error:
        first_error = error
    content = source.encode(errors="backslashreplace") if isinstance(source, str) else source
    if b"<!ENTITY" in content:  # pugixml expands no entity, so what one stands for would be lost.
        raise ConfigError(f"not well-formed XML: {first_error}")
    rewritten = _rewritten(content, pugi.ENCODING_UTF8 if isinstance(source, str) else pugi.ENCODING_AUTO)
    try:
        return ElementTree.fromstring(rewritten), rewritten
    except _PARSER_ERRORS as error:
        same_fault = getattr(error, "code", 0) == getattr(first_error, "code", None)
        # Only the first error has the line numbers of the user's file.
        cause = first_error if same_fault else str(error).partition(": line")[0]
        raise ConfigError(f"not well-formed XML: {cause}") from None


def _rewritten(content: bytes, encoding: pugi.XMLEncoding) -> bytes:
    document = pugi.XMLDocument()
    while not (result := document.load_buffer(content, len(content), encoding=encoding)):
        before, after = content[: result.offset], content[result.offset :]
        # tinyxml2 also lets an attribute touch the one before it, and a space follow a tag's `<`.
        if result.status == pugi.STATUS_BAD_ATTRIBUTE and before.endswith((b'"', b"'")) and after[:1].isalpha():
            content = before + b" " + after
        elif result.status == pugi.STATUS_UNRECOGNIZED_TAG and before.endswith(b"<") and after[:1].isspace():
            content = before + after.lstrip()
        elif (start := before.rfind(b"<")) >= 0 and _UNKNOWN_MARKUP.match(content, start):
            content = content[:start] + _UNKNOWN_MARKUP.sub(b"", content[start:], count=1)
        elif content[start:].startswith(b"</") and document.load_buffer(before[:start], start, encoding=encoding):
            content = before[:start]  # an end tag after the top element has ended
        else:
            line = before.count(b"\n") + 1
            hint = "" if b">" in after[1:] else "; is the file cut short?"
            raise ConfigError(f"not well-formed XML: {result.description().lower()} on line {line}{hint}")
    top, *others = (_text_of(node) for node in document.children() if node.type() == pugi.NODE_ELEMENT)
    if others:
        _log.warning("XML after the end of the top element is left out, as ROS leaves it out: %.80s", others[0])
    top = _DOUBLE_COLON.sub(r"\1", _CONTROL_CHARACTER.sub(" ", top))
    return _with_prefixes_declared(_EMPTY_DECLARATION.sub("", top)).encode()


def _text_of(node: pugi.XMLNode) -> str:
    node.print(writer := pugi.BytesWriter(), flags=pugi.FORMAT_RAW, encoding=pugi.ENCODING_UTF8)
    return writer.getvalue().decode(errors="backslashreplace")


def _with_prefixes_declared(text: str) -> str:
    """Declares on the top element each prefix that it lacks. A declaration further in still comes first."""
    end = re.search(r'(?:[^">]|"[^"]*")*?(?=/?>)', text).end()  # type: ignore[union-attr]
    prefixes = {tag or attribute for tag, attribute in _USED_PREFIX.findall(text)} - {"xml", "xmlns"}
    declarations = "".join(
        f' xmlns:{prefix}="{_KNOWN_PREFIXES.get(prefix, _UNDECLARED + prefix)}"'
        for prefix in sorted(prefixes)
        if f" xmlns:{prefix}=" not in text[:end] and not prefix[0].isdigit()
    )
    return text[:end] + declarations + text[end:]
