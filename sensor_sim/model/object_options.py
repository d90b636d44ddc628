"""The `objects` section of a parameter file."""

import os
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from sensor_sim.base.options import ExistingFile, ExistingFolder, Options, Probability, existing_file
from sensor_sim.model.surface_options import SurfaceOptions

MESH_SUFFIXES = (".dae", ".glb", ".gltf", ".obj", ".ply", ".stl")
MODEL_SCHEMES = ("model://", "https://", "http://")

_Length = Annotated[float, Field(ge=1e-4, le=1e5)]
_Scale = Annotated[float, Field(ge=1e-6, le=1e6)]
_Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
_DIMENSIONS = {
    "box": {"size"},
    "ellipsoid": {"size"},
    "sphere": {"radius"},
    "cylinder": {"radius", "length"},
    "capsule": {"radius", "length"},
}
_KEYS_OF_ANY_OBJECT = {"shape", "file", "xyz", "rpy", "static", "path", "label", "material", "reflectivity"}


def _file_or_address(name: Any) -> str:
    """Gazebo's addresses stay as they are, since finding them takes `world.model_paths`."""
    if isinstance(name, str) and name.startswith(MODEL_SCHEMES):
        return str(name)
    try:
        folder = pydantic.TypeAdapter(ExistingFolder).validate_python(name)
    except ValueError:
        return str(existing_file(name))
    return str(folder)


def _opaque_unless_given(color: Any) -> Any:
    return (*color, 1.0) if isinstance(color, list | tuple) and len(color) == 3 else color


class PathOptions(Options):
    file: ExistingFile
    """A CSV file with the columns `time`, `x`, `y` and, if wanted, `z` and `yaw`; or a rig's trajectory file."""
    loop: bool = False
    """Whether it starts over at the last row's time, and does not stay there."""


class ObjectOptions(SurfaceOptions):
    shape: Literal["box", "sphere", "cylinder", "capsule", "ellipsoid", "person"] | None = None
    """A primitive, about its centre, or a person who stands on `xyz`."""
    file: Annotated[str, BeforeValidator(_file_or_address)] | None = None
    """In place of `shape`: a mesh, URDF, xacro, MJCF or SDF file, a Gazebo model's folder, or a `model://` or Fuel
    address."""
    size: tuple[_Length, _Length, _Length] | None = None
    """The whole edges of a box, or the whole axes of an ellipsoid [m]."""
    radius: _Length | None = None
    """Of a sphere, a cylinder or a capsule [m]."""
    length: _Length | None = None
    """Of a cylinder, or of a capsule without its caps, along z [m]."""
    scale: _Scale | None = None
    """What a mesh's coordinates are multiplied by, as 0.001 for millimetres; by default 1."""
    mass: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    """Of a primitive or a mesh [kg]; by default 500 kg for each cubic metre."""
    color: (
        Annotated[tuple[Probability, Probability, Probability, Probability], BeforeValidator(_opaque_unless_given)]
        | None
    ) = None
    """Red, green, blue and, if wanted, opacity: of a primitive, of a whole mesh, or of a person's shirt."""
    xyz: tuple[_Coordinate, _Coordinate, _Coordinate] = (0.0, 0.0, 0.0)
    """Where it starts [m]. It is added to a path's positions."""
    rpy: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """How it starts turned [rad]. On a path, this turn comes before the path's own."""
    static: bool | None = None
    """Whether it is fixed to the world; by default only if its model file says so."""
    path: PathOptions | None = None
    """Positions over time, which it follows whatever it meets."""
    label: Annotated[str, Field(min_length=1)] | None = None
    """Its class; by default its name without a trailing number."""

    @property
    def is_mesh(self) -> bool:
        return os.path.splitext(self.file or "")[1].lower() in MESH_SUFFIXES

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        if (self.shape is None) == (self.file is None):
            raise ValueError("give one of shape and file")
        given = {key for key, value in self if value is not None} - _KEYS_OF_ANY_OBJECT
        needed = _DIMENSIONS.get(self.shape or "", set())
        if self.shape:
            what, allowed = f"the shape {self.shape}", {"color", *(("mass", *needed) if needed else ())}
        else:
            what, allowed = ("a mesh", {"scale", "mass", "color"}) if self.is_mesh else ("a model", set())
        if misplaced := given - allowed:
            valid = ", ".join(sorted(allowed | _KEYS_OF_ANY_OBJECT - {"shape", "file"}))
            raise ValueError(f"{min(misplaced)} does not apply to {what}, which takes {valid}")
        if missing := needed - given:
            raise ValueError(f"{what} needs {' and '.join(sorted(missing))}")
        if self.static and self.path:
            raise ValueError("it is static, and so cannot follow a path")
        return self
