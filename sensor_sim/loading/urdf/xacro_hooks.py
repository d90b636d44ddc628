"""The one place that reaches into xacro, which has no hook for finding a package or for reading a file.

pyproject.toml bounds xacro's version for the sake of the names that are replaced here.
"""

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import xacro
from xacro import substitution_args

from sensor_sim.base.xml_files import well_formed


@contextlib.contextmanager
def hooked_xacro(find: Callable[[str], str]) -> Iterator[None]:
    """Meanwhile xacro asks `find` for a package's folder, and reads its files as all other XML is read."""
    strict_parse = xacro.parse

    def parse(source: Any, filename: str | None = None) -> Any:
        if source is None and filename and os.path.isfile(filename):  # xacro itself deals with a missing file
            try:
                source = io.BytesIO(well_formed(Path(filename).read_bytes()))
            except ValueError as error:
                raise xacro.XacroException(f"{filename}: {error}") from None
        return strict_parse(source, filename)

    hooks = [
        (vars(xacro), "parse", parse),
        (vars(substitution_args), "_eval_find", find),  # for $(find …)
        (substitution_args._eval_dict, "find", find),  # for $(eval find(…))
    ]
    originals = [(names, name, names[name]) for names, name, _ in hooks]
    try:
        for names, name, hook in hooks:
            names[name] = hook
        yield
    finally:
        for names, name, original in originals:
            names[name] = original
