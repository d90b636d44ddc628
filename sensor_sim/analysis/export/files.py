"""The kinds of file that the formats share. Each function makes the folder that it needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from PIL import Image

from sensor_sim.compute.spatial import Array


class _Dumper(yaml.SafeDumper):
    """Indents a list under its key, without which OpenCV cannot read it, and uses no aliases."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        """A key to a line, as people expect of a file that they are to fill in."""
        return super().represent_mapping(tag, mapping, flow_style=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def prepared(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    text = yaml.dump(dict(values), Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=1000)
    prepared(path).write_text(text, encoding="utf-8")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with prepared(path).open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_png(path: Path, image: Array, mode: str | None = None) -> None:
    """`mode` is Pillow's: L for gray, or RGB. A higher compression would take several times as long."""
    picture = Image.fromarray(image)
    (picture.convert(mode) if mode else picture).save(prepared(path), compress_level=1)


def numbers(values: Array, separator: str = " ") -> str:
    """With all their digits."""
    return separator.join(map(repr, (values.ravel() + 0.0).tolist()))


def seconds(time_ns: int) -> str:
    """Exact, which a float of a date would not be."""
    whole, rest = divmod(abs(int(time_ns)), 10**9)
    return f"{'-' * (int(time_ns) < 0)}{whole}.{rest:09d}"
