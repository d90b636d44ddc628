"""The base of all validated settings, and the field types they share."""

import contextlib
import contextvars
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args
from urllib.parse import unquote

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from sensor_sim.base.descriptions import describe_keys
from sensor_sim.base.errors import ConfigError, did_you_mean, unknown_name
from sensor_sim.base.share import SHARE_DIRECTORY

_LONGEST_VALUE_SHOWN = 120
_base_directory: contextvars.ContextVar[Path | None] = contextvars.ContextVar("base_directory", default=Path())


class Options(pydantic.BaseModel):
    """Settings that are checked when made and never change. A field's docstring is its description."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        super().__pydantic_init_subclass__(**keywords)
        describe_keys(cls)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key, value in values.items():
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("key", key, cls.model_fields))
                if _holds_boolean(value) and not _admits_boolean(cls.model_fields[key].annotation):
                    raise ValueError(f"{key} is {value!r}, but it is not a switch")
            # A section whose keys are all commented out is empty, which YAML reads as no value at all.
            return {key: value for key, value in values.items() if value is not None or not cls._is_section(key)}
        return values

    @classmethod
    def _is_section(cls, key: str) -> bool:
        return isinstance(cls.model_fields[key].get_default(call_default_factory=True), Options | dict)


def _holds_boolean(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, list | tuple) and any(map(_holds_boolean, value)))


def _admits_boolean(annotation: Any) -> bool:
    return annotation in (bool, Any) or isinstance(annotation, bool) or any(map(_admits_boolean, get_args(annotation)))


OptionsT = TypeVar("OptionsT", bound=Options)


def validate(options_type: type[OptionsT], values: Any, where: str = "") -> OptionsT:
    """Make options from plain values, or raise a ConfigError that names the key under `where` and its value."""
    try:
        return options_type.model_validate(values)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        # Pydantic also puts a union's members, such as `list[float]`, in the location.
        keys = [where, *(str(part) for part in problem["loc"] if re.fullmatch(r"[\w/~]+", str(part)))]
        if problem["type"] == "value_error":
            reason = str(problem["ctx"]["error"])
        elif problem["type"] == "missing" and isinstance(problem["input"], list | tuple):
            keys, reason = keys[:-1], f"{list(problem['input'])} has too few values"
        elif problem["type"] == "tuple_type" and isinstance(problem["input"], str):
            reason = f"{problem['input'][:_LONGEST_VALUE_SHOWN]!r} is text: write a list, as [0, 0, 0.5]"
        elif problem["type"] == "missing":
            reason = "this value is required"
        else:
            reason = f"{problem['msg']}; got {repr(problem['input'])[:_LONGEST_VALUE_SHOWN]}"
        raise ConfigError(": ".join(filter(None, [".".join(filter(None, keys)), reason]))) from None


@contextlib.contextmanager
def paths_relative_to(directory: Path | None) -> Iterator[None]:
    """Resolve the relative paths of options made within against `directory`; with None, refuse them."""
    token = _base_directory.set(directory)
    try:
        yield
    finally:
        _base_directory.reset(token)


class TextOfFile(str):
    """A value from a parameter file outside the base directory. If it turns out to be a path, it starts at `folder`."""

    folder: Path

    @classmethod
    def at(cls, text: str, folder: Path) -> Self:
        value = cls(text)
        value.folder = folder
        return value


def resolve_path(name: str | Path, base_directory: Path | None) -> Path:
    """The absolute path of a relative or absolute name, or of a `file://` or `package://` address."""
    text = str(name)
    if text.startswith("package://"):
        package, _, inside = text.removeprefix("package://").partition("/")
        return _package_directory(package, base_directory) / inside
    path = Path(unquote(text.removeprefix("file://")) if text.startswith("file://") else os.path.expanduser(text))
    if path.is_absolute():
        return path
    if base_directory is None:
        raise ConfigError(f"{text!r} is a relative path: make it absolute, or set base_directory")
    return (base_directory / path).absolute()


def _package_directory(package: str, base_directory: Path | None) -> Path:
    if package == "sensor_sim":
        return SHARE_DIRECTORY
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    candidates = [Path(prefix, "share", package) for prefix in prefixes]
    if base_directory is not None:
        start = base_directory.absolute()
        candidates += [parent / package for parent in (start, *start.parents)]
    for candidate in candidates:
        if os.path.isdir(candidate):
            return candidate
    raise ConfigError(f"package {package!r} is neither in AMENT_PREFIX_PATH nor a folder beside or above the file")


def existing_file(name: Any, shipped: Iterable[str] = ()) -> Path:
    """The absolute path of a file named in options. `shipped` are other names that the key takes, to suggest."""
    if name is None or name == "":
        raise ConfigError("it is empty: name a file, or leave the key out")
    path = resolve_path(name, _base_directory.get())
    if isinstance(name, TextOfFile):  # The base directory serves only for what is not beside that file.
        beside = resolve_path(name, name.folder)
        path = path if os.path.isfile(path) and not os.path.isfile(beside) else beside
    if not os.path.isfile(path):
        neighbors = glob.glob("*", root_dir=path.parent) if os.path.isdir(path.parent) else []
        nearest = did_you_mean(path.name, {*neighbors, *shipped} - {path.name})
        raise ConfigError(f"there is no file {str(path)!r}{nearest and '.'}{nearest}")
    return path


def _existing_folder(name: Any) -> Path:
    path = resolve_path(name, name.folder if isinstance(name, TextOfFile) else _base_directory.get())
    if name in (None, "") or not os.path.isdir(path):
        raise ConfigError(f"there is no folder {str(name and path)!r}")
    return path


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"(~/|/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or len(name) > 200:
        raise ValueError(f"ROS forbids the name {name!r}: use letters, digits and underscores, and no digit first")
    return name


def _as_tuple(value: Any) -> Any:
    return (value,) if isinstance(value, int | float | str | Path) else value


NonNegative = Annotated[float, Field(ge=0)]
"""A number from 0."""
Positive = Annotated[float, Field(gt=0)]
"""A number above 0."""
Probability = Annotated[float, Field(ge=0, le=1)]
"""A number from 0 to 1."""
Seconds = Annotated[float, Field(ge=0, le=2e9)]
"""A duration from 0 to 2e9 s, which is about where a ROS stamp ends."""
Vector3 = tuple[float, float, float]
"""Three numbers."""
ExistingFile = Annotated[Path, BeforeValidator(lambda name: existing_file(name))]
"""The path of a file that must exist. It may be given relative to the parameter file, or as `package://`."""
ExistingFolder = Annotated[Path, BeforeValidator(_existing_folder)]
"""The path of a folder that must exist, given as a file's is."""
TopicName = Annotated[str, AfterValidator(_ros_name)]
"""A name that ROS allows for a topic."""

ItemT = TypeVar("ItemT")
OneOrMany = Annotated[tuple[ItemT, ...], BeforeValidator(_as_tuple)]
"""A list that may also be written as its only item."""
