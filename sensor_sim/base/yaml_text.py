"""YAML as ROS reads it, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from sensor_sim.base.errors import ConfigError

_MOST_BYTES, _MOST_LEVELS, _MOST_NODES = 1_000_000, 32, 100_000
_MERGE = "tag:yaml.org,2002:merge"
_TEXT = "tag:yaml.org,2002:str"
_XACRO_ARGUMENT = re.compile(r"(^|\.)robots\.[^.]+\.arguments\.")
_SAVED_CONFIG = b"# sensor_sim "
_LAST_SEPARATOR = re.compile(rb"^---\s*\Z", re.MULTILINE)  # ROS takes this, and `ros2 topic echo` ends `~/config` so.
_NO_BREAK_SPACE = re.compile("\N{NO-BREAK SPACE}".encode())


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and keys, dates and `1:30` as text, as ROS does and PyYAML does not."""

    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own attribute)
        first: [
            (tag, pattern) for tag, pattern in resolvers if not tag.endswith((":timestamp", ":int", ":float", ":value"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    _level = 0

    def scan_to_next_token(self) -> None:
        """A tab may stand wherever it cannot be indentation."""
        super().scan_to_next_token()
        while self.peek() == "\t" and (self.flow_level or not self.allow_simple_key):
            self.forward()
            super().scan_to_next_token()

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._level += 1
        if self._level > _MOST_LEVELS:  # Deeper nesting would exhaust Python's stack.
            raise ConfigError(f"it is nested more than {_MOST_LEVELS} levels deep")
        node = super().compose_node(parent, index)
        self._level -= 1
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:int", re.compile(r"[-+]?(0|[1-9]\d{0,29}|0x[\da-fA-F]+)$"), "-+0123456789"
)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?$|[-+]?\.(inf|Inf|INF)$|\.(nan|NaN|NAN)$"),
    "-+.0123456789",
)
# So ROS's launch writes the lists of a node's parameters.
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.yaml_constructors["tag:yaml.org,2002:seq"])


def read_yaml(path: Path, merges_repeats: bool = False, most_bytes: int = _MOST_BYTES) -> Any:
    """Errors do not name the file; the caller does. A key that is given twice is refused, or merged as ROS does it."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}") from None
    if len(content) > most_bytes:
        raise ConfigError(f"it is larger than the limit of {most_bytes / 1e6:g} MB")
    content = content.replace(b"%YAML:1.0", b"", 1)  # OpenCV's first line, which is not YAML
    if merges_repeats or content.startswith(_SAVED_CONFIG):
        content = _LAST_SEPARATOR.sub(b"", content)
    return parse_yaml(content, merges_repeats=merges_repeats)


def is_kept_as_text(name: str) -> bool:
    """Whether the key of this dotted name is a xacro argument, to which `1.10` is not `1.1`, nor `on` `true`."""
    return _XACRO_ARGUMENT.search(name) is not None


def parse_yaml(content: bytes | str, name: str = "", merges_repeats: bool = False) -> Any:
    """`name` is the dotted name of the key whose values these are, if they are no whole file."""
    try:
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            return None
        _check(root, name, merges_repeats)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = f"{error.context}, {error.problem}" if str(error.problem).startswith("but ") else error.problem
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        if (space := _NO_BREAK_SPACE.search(content.encode() if isinstance(content, str) else content)) is not None:
            hint += f"; line {len(space.string[: space.end()].splitlines())} has a no-break space, as web pages do"
        raise ConfigError(f"{line}not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"byte {error.position} is not UTF-8 text: {error.reason}") from None
    except ConfigError:
        raise
    # PyYAML raises these for a value that does not fit its explicit tag.
    except (ValueError, KeyError, AttributeError, IndexError) as error:
        raise ConfigError(f"not valid YAML: {error}") from None


def _check(root: yaml.Node, root_name: str, merges_repeats: bool) -> None:
    """Walk the document as it is once aliases are expanded, and mark what is text whatever it looks like."""
    stack, visited = [(root, 1, root_name)], 0
    while stack:
        node, level, name = stack.pop()
        visited += 1
        if visited + len(stack) > _MOST_NODES or level > _MOST_LEVELS:
            raise ConfigError(f"with its aliases expanded it exceeds {_MOST_NODES} nodes or {_MOST_LEVELS} levels")
        if isinstance(node, yaml.SequenceNode):
            if node is root and is_kept_as_text(name):  # each item is one value of that key
                node.value = list(map(_as_text, node.value))
            stack += [(item, level + 1, name) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            if merges_repeats:
                node.value = _merged(node.value)
            for index, (key, value) in enumerate(node.value):
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):
                    raise ConfigError(f"line {line}: a key must be a plain name")
                if key.value in seen:
                    raise ConfigError(f"line {line}: the key {key.value!r} is given twice")
                seen.add(key.value)
                if key.tag != _MERGE:
                    key.tag = _TEXT
                inner_name = name if key.tag == _MERGE else f"{name}.{key.value}"
                if is_kept_as_text(inner_name):
                    node.value[index] = key, _as_text(value)
                stack.append((value, level + 1, inner_name))


def _merged(pairs: list[tuple[yaml.Node, yaml.Node]]) -> list[tuple[yaml.Node, yaml.Node]]:
    """Sections of one name become one, and of other values the last counts."""
    merged: dict[Any, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in pairs:
        name = key.value if isinstance(key, yaml.ScalarNode) else key
        earlier = merged.get(name, (None, None))[1]
        if isinstance(earlier, yaml.MappingNode) and isinstance(value, yaml.MappingNode):
            value = yaml.MappingNode(value.tag, earlier.value + value.value)
        merged[name] = key, value
    return list(merged.values())


def _as_text(node: yaml.Node) -> yaml.Node:
    """A new node, since an alias may use the same one as a number elsewhere."""
    return yaml.ScalarNode(_TEXT, node.value) if isinstance(node, yaml.ScalarNode) else node
