"""Writes the manual's reference pages from the code: the Python API, the commands, and the messages and services.

A test fails while a page differs. The Python page follows each module's `__all__`, and is read from the source text,
which keeps the names of type aliases and the descriptions of attributes.
"""

import ast
import enum
import functools
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer

from sensor_sim.cli import app

ROOT = Path(__file__).parents[1]
UNDESCRIBED = "*No description.*"
_MODULES = ("", ".plugin", ".options", ".messages", ".messages.markers", ".kernel", ".spatial")
# These have no underscore because the package's own layers use them. They are not for programs, and may change.
_NOT_PUBLIC = {
    "Branch": "note_input note_output",
    "Config": "plan_robots",
    "Contacts": "copy zeros",
    "Options": "model_config",
    "Sample": "capture column discarded dropped is_duplicate is_skipped lost",
    "Sensor": "become delivery encoder frames frames_in group internal_layout join layout likeness lookback_ns"
    " model_type owner schedule",
    "Simulation": "check_running jumps listeners reconfigurations revision steps_until_due take_samples timeline"
    " world_hooks",
    "Snapshot": "arrays format tree",
    "State": "contexts detach",
    "sensor_sim": "Streams",
    "sensor_sim.kernel": "INLINE INNER gpu_variant on_gpu stack_allocator",
    "sensor_sim.options": "ItemT OptionsT ROS_KEYS existing_file paths_relative_to resolve_path",
}
_MADE_BY_PROGRAMS = ("Recording", "Simulation")  # The constructors of the other classes are not shown.
_IN_CONFIGURATION_PAGE = ("Config", "ErrorOptions", "SensorOptions")
_NOTICE = "<!-- Written by scripts/write_reference.py: edit that, or {}. -->\n"
_PYTHON_INTRODUCTION = """\
# Python reference

These are the names that a program or a plug-in may use. [Python](python.md) and [Custom sensors](custom-sensors.md)
explain how. A name or member that is not here is the package's own, and may change. A shape such as (envs, 3) names an
array's axes, and [Types](#types) explains the names in the signatures.
"""
_COMMANDS_INTRODUCTION = """\
# Command reference

`sensor_sim COMMAND --help` prints the same. [ROS interface](ros.md#starting-the-node) has the launch files, the nodes
and the exit statuses.
"""
_MESSAGES_INTRODUCTION = """\
# Message reference

These are the package's own message and service types. Each sensor's page says which topics carry them, and
[ROS interface](ros.md#services) lists the services. In a service, the request is above `---` and the reply below.
"""


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.stmt
    description: str


def pages() -> dict[Path, str]:
    return {
        ROOT / "docs" / "python-reference.md": _NOTICE.format("the docstrings") + _python_page(),
        ROOT / "docs" / "command-reference.md": _NOTICE.format("sensor_sim/cli/commands.py") + _commands_page(),
        ROOT / "docs" / "message-reference.md": _NOTICE.format("msg/ and srv/") + _messages_page(),
    }


@functools.cache
def _source(module: str) -> ast.Module:
    path = ROOT.joinpath(*module.split("."))
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8"))


def _definitions(module: str, body: list[ast.stmt], prefix: str = "") -> Iterator[Definition]:
    """The classes, functions and variables that statements define. With `self.` as prefix, only the attributes."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not prefix:
            yield Definition(module, node.name, node, ast.get_docstring(node) or "")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            is_described = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for text in map(ast.unparse, target.elts if isinstance(target, ast.Tuple) else [target]):
                    if text.startswith(prefix) and (name := text.removeprefix(prefix)).isidentifier():
                        yield Definition(module, name, node, following.value.value if is_described else "")
        elif isinstance(node, ast.If | ast.Try | ast.With):
            yield from _definitions(module, node.body, prefix)


@functools.cache
def _find(module: str, name: str) -> Definition | None:
    """Where one of a module's names is defined, if that is in the package."""
    for definition in _definitions(module, _source(module).body):
        if definition.name == name:
            return definition
    for node in ast.walk(_source(module)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sensor_sim."):
            for alias in node.names:
                if alias.name == "*" and (found := _find(node.module, name)):
                    return found
                if name == (alias.asname or alias.name):
                    return _find(node.module, alias.name)
    return None


def _is_public(owner: str, name: str) -> bool:
    if name == "__init__":
        return owner in _MADE_BY_PROGRAMS
    return not name.startswith("_") and name not in _NOT_PUBLIC.get(owner, "").split()


def _members(owner: Definition) -> list[Definition]:
    """A class's public members. Of those with one name, such as a property and its setter, the described one."""
    found = list(_definitions(owner.module, owner.node.body))
    methods = [each.node for each in found if isinstance(each.node, ast.FunctionDef)]
    found += [each for method in methods for each in _definitions(owner.module, method.body, "self.")]
    members: dict[str, Definition] = {}
    for member in found:
        earlier = members.get(member.name)
        if _is_public(owner.name, member.name) and (not earlier or (member.description and not earlier.description)):
            members[member.name] = member
    return sorted(members.values(), key=lambda member: (member.name != "__init__", _is_called(member.node)))


def _is_called(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and "property" not in _decorators(node)


def _decorators(node: ast.stmt) -> str:
    return " ".join(map(ast.unparse, getattr(node, "decorator_list", [])))


def _signature(definition: Definition) -> str:
    node, name = definition.node, definition.name
    if not isinstance(node, ast.FunctionDef):
        return f"{name}: {ast.unparse(node.annotation)}" if isinstance(node, ast.AnnAssign) else name
    returns = ast.unparse(node.returns).replace("'", "")
    if not _is_called(node):
        return f"{name}: {returns}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", arguments)
    return f"({arguments})" if name == "__init__" else f"{name}({arguments}) -> {returns}"


def _alias_parts(definition: Definition) -> tuple[str, str]:
    """What an alias stands for, and the text that it is annotated with, which gives an array's shape."""
    value = definition.node.value
    if ast.unparse(value).startswith("Annotated["):
        value, *notes = value.slice.elts
        shape = " ".join(note.value for note in notes if isinstance(note, ast.Constant))
    else:
        shape = ""
    return re.sub(r"np\.ndarray\[tuple\[.*?\], np\.dtype\[(.*?)\]\]", r"NDArray[\1]", ast.unparse(value)), shape


def _is_alias(definition: Definition | None) -> bool:
    node = definition and definition.node
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript | ast.BinOp)


def _aliases_in(module: str, text: str) -> Iterator[Definition]:
    """The aliases that a signature names, and those that they name in turn."""
    for name in re.findall(r"(?<![\w.])[A-Z]\w*[a-z]\w*", text):
        if _is_alias(alias := _find(module, name)):
            yield alias
            yield from _aliases_in(alias.module, _alias_parts(alias)[0])


def _line(text: str) -> str:
    return re.sub(r"(?<![`\w])<\w+>", r"`\g<0>`", " ".join(text.split()))


def _table(titles: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(_line(cell).replace("|", "\\|") for cell in row) for row in [titles, *rows]]
    lines.insert(1, " | ".join(["---"] * len(titles)))
    return "".join(f"| {line} |\n" for line in lines)


def _class_section(definition: Definition, value: type, shown: list[Definition]) -> Iterator[str]:
    yield f"### `{definition.name}`\n"
    yield (definition.description or UNDESCRIBED) + "\n"
    if bases := [ast.unparse(base) for base in definition.node.bases if "Generic" not in ast.unparse(base)]:
        yield f"Derives from {', '.join(f'`{base}`' for base in bases)}.\n"
    members = _members(definition)
    if definition.name in _IN_CONFIGURATION_PAGE:
        yield "Its fields are keys of a parameter file, which [Configuration](configuration.md) lists.\n"
        members = [member for member in members if member.name not in value.model_fields]
    if issubclass(value, enum.Enum) and not any(member.description for member in members):
        yield f"Its values are {', '.join(f'`{member.name}`' for member in members)}.\n"
        return
    rows = []
    for member in members:
        signature, description = _signature(member), member.description
        if member.name == "__init__":
            signature = definition.name + signature
        elif re.search("classmethod|staticmethod", _decorators(member.node)):
            signature = f"{definition.name}.{signature}"
        rows.append([f"`{signature}`", description or _inherited(definition, member.name) or UNDESCRIBED])
    shown += members
    if rows:
        yield _table(["Member", "Description"], rows)


def _inherited(owner: Definition, name: str) -> str:
    """The description of the member that one overrides."""
    for base in filter(None, (_find(owner.module, ast.unparse(each).partition("[")[0]) for each in owner.node.bases)):
        own = next((member.description for member in _members(base) if member.name == name), "")
        if description := own or _inherited(base, name):
            return description
    return ""


def _python_page() -> str:
    parts, shown = [_PYTHON_INTRODUCTION], list[Definition]()
    modules = [importlib.import_module(f"sensor_sim{suffix}") for suffix in _MODULES]
    exports = {
        module: [_find(module.__name__, name) for name in module.__all__ if _is_public(module.__name__, name)]
        for module in modules
        if hasattr(module, "__all__")
    }
    # What several modules export is described under the last of them, which is the most specific.
    homes = {definition: module for module, definitions in exports.items() for definition in definitions}
    homes |= {definition: modules[0] for definition in exports[modules[0]] if definition.name.endswith("Error")}
    for module, definitions in exports.items():
        classes, rows, repeated = [], [], []
        for definition in sorted(definitions, key=lambda each: each.name != "Simulation"):
            name = definition.name
            if homes[definition] is not module:
                repeated.append(f"`{name}`")
            elif isinstance(definition.node, ast.ClassDef):
                classes += _class_section(definition, getattr(module, name), shown)
            else:
                shown.append(definition)
                description = definition.description or (_alias_parts(definition)[1] if _is_alias(definition) else "")
                is_in_preface = f"`{name}`" in module.__doc__
                rows.append(
                    [f"`{_signature(definition)}`", description or ("See above." if is_in_preface else UNDESCRIBED)]
                )
        parts += [f"## `{module.__name__}`\n", module.__doc__.strip() + "\n"]
        parts += [f"It also has {', '.join(repeated)}, which this page describes under another module.\n"] * bool(
            repeated
        )
        parts += [_table(["Name", "Description"], rows)] * bool(rows) + classes
    return "\n".join([*parts, "## Types\n", _types_table(shown)])


def _types_table(shown: list[Definition]) -> str:
    aliases = {alias for each in shown for alias in _aliases_in(each.module, _signature(each))}
    rows = []
    for alias in sorted(aliases, key=lambda alias: (alias.name, alias.module)):
        meaning, shape = _alias_parts(alias)
        rows.append([f"`{alias.name}`", f"`{meaning}`", " ".join([shape, alias.description])])
    return _table(["Name", "Stands for", "Shape or meaning"], rows)


def _commands_page() -> str:
    parts = [_COMMANDS_INTRODUCTION]
    for name, command in typer.main.get_command(app).commands.items():
        usage = " ".join(["sensor_sim", name, *map(_usage, command.params)])
        rows = [[f"`{_spelling(each)}`", _default(each), each.help or UNDESCRIBED] for each in command.params]
        parts += [f"## `{name}`\n", f"{command.help or UNDESCRIBED}\n", f"```text\n{usage}\n```\n"]
        parts.append(_table(["Argument", "Default", "Description"], rows))
    return "\n".join(parts)


def _spelling(parameter: Any) -> str:
    return parameter.opts[0] if parameter.param_type_name == "option" else parameter.name.upper()


def _usage(parameter: Any) -> str:
    text = _spelling(parameter)
    if parameter.param_type_name == "option" and not parameter.is_flag:
        text += f" {parameter.metavar or parameter.name.upper()}"
    text = text if parameter.required else f"[{text}]"
    return text + "..." * (parameter.multiple or parameter.nargs < 0)


def _default(parameter: Any) -> str:
    return "required" if parameter.required else "" if parameter.default in (None, "") else f"`{parameter.default}`"


def _messages_page() -> str:
    parts = [_MESSAGES_INTRODUCTION]
    for path in [*sorted(ROOT.glob("msg/*.msg")), *sorted(ROOT.glob("srv/*.srv"))]:
        comment, fields = re.fullmatch(r"((?:#.*\n)*)\s*([\s\S]*)", path.read_text(encoding="utf-8")).groups()
        description = re.sub(r"^# ?", "", comment, flags=re.MULTILINE).replace("*", "\\*") or f"{UNDESCRIBED}\n"
        parts += [f"## `sensor_sim/{path.parent.name}/{path.stem}`\n", description, f"```text\n{fields}```\n"]
    return "\n".join(parts)


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
