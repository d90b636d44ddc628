"""The descriptions of keys, read from the source when they are wanted. Pydantic would read them all at import."""

import ast
import functools
import inspect
import itertools
import sys

import pydantic


def key_description(options: type[pydantic.BaseModel], key: str) -> str:
    """The docstring below the key's field, in the nearest class that has one."""
    owners = (owner for owner in options.__mro__ if key in inspect.get_annotations(owner))
    found = (_docstrings(owner.__module__).get((owner.__name__, key)) for owner in owners)
    return options.model_fields[key].description or next(filter(None, found), "")


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # A class that was typed at a prompt has no source.
        return {}
    docstrings = {}
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for pair in itertools.pairwise(owner.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    docstrings[owner.name, key] = inspect.cleandoc(text)
    return docstrings
