"""The docstrings of keys. Pydantic's own way to read them parses a module again for each class, and slows a start."""

import ast
import functools
import inspect
import itertools
import re
import sys

import pydantic

_CLASS_OR_KEY = re.compile(r'\nclass (\w+)|\n    (\w+):.*(?:\n    [ )\]}].*)*\n    """((?s:.*?))"""')


def describe_keys(options: type[pydantic.BaseModel]) -> None:
    """Make the docstring below each of the class's own fields its description, unless it has one."""
    read = _own_docstrings if options.__module__.startswith("sensor_sim.") else _any_docstrings
    for key in inspect.get_annotations(options).keys() & options.model_fields.keys():
        field, text = options.model_fields[key], read(options.__module__).get((options.__name__, key))
        if text and field.description is None:
            field.description = inspect.cleandoc(text)


def _source(module: str) -> str:
    try:
        return inspect.getsource(sys.modules[module])
    except (KeyError, OSError, TypeError):  # A class that was typed at a prompt has no source.
        return ""


@functools.cache
def _own_docstrings(module: str) -> dict[tuple[str, str], str]:
    """Our own files have one layout, which a pattern reads many times faster than the parser."""
    docstrings, owner = {}, ""
    for name, key, text in _CLASS_OR_KEY.findall(_source(module)):
        owner = name or owner
        docstrings[owner, key] = text
    return docstrings


@functools.cache
def _any_docstrings(module: str) -> dict[tuple[str, str], str]:
    docstrings = {}
    for owner in (node for node in ast.walk(ast.parse(_source(module))) if isinstance(node, ast.ClassDef)):
        for pair in itertools.pairwise(owner.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    docstrings[owner.name, key] = text
    return docstrings
