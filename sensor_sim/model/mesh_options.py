"""The `world.mesh` section of a parameter file."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sensor_sim.base.options import ExistingFile, NonNegative, Options, Positive, Probability, Vector3


def _has_length(direction: Vector3) -> Vector3:
    if math.hypot(*direction) < 1e-9:
        raise ValueError(f"{list(direction)} points nowhere")
    return direction


class MeshLightOptions(Options):
    type: Literal["point", "spot", "directional"] = "point"
    """A bulb, a cone, or parallel rays like the sun's."""
    xyz: Vector3 = (0.0, 0.0, 2.0)
    """Where it is in the world [m]."""
    direction: Annotated[Vector3, AfterValidator(_has_length)] = (0.0, 0.0, -1.0)
    """Where a spot or a directional light shines, along the world's axes."""
    color: tuple[Probability, Probability, Probability] = (1.0, 1.0, 1.0)
    """Red, green and blue, from 0 to 1."""
    brightness: NonNegative = 1.0
    """At 1, a surface that faces it from close by shows its full colour."""
    reach: Annotated[float, Field(ge=1e-3)] = 2.0
    """The distance at which a point or a spot is half as bright [m]."""
    half_angle: Annotated[float, Field(gt=0, le=math.pi / 2)] = 0.8
    """Of a spot's cone [rad]."""
    shadows: bool = False
    """Whether it casts shadows. Without them it shines through walls."""


class MeshWorldOptions(Options):
    scale: Positive = 1.0
    """Metres per unit of the file."""
    xyz: Vector3 = (0.0, 0.0, 0.0)
    """Where the mesh's origin goes [m]."""
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """How it is turned [rad]; a roll of 1.5708 stands a y-up file upright."""
    ground_height: float | None = None
    """The z of the open ground [m]; by default 0, or that of the mesh's lowest floor if it is lower."""
    collision_file: ExistingFile | None = None
    """A simpler mesh to collide with; by default the one that is seen."""
    nodes: bool = False
    """Make each named node or object of the file a piece of scenery, which segmentation and contacts name."""
    lights: dict[str, MeshLightOptions] | None = None
    """Lamps to add, by name."""
    file_lights: bool = False
    """Switch on a glTF file's own lights."""
    daylight: NonNegative = 1.0
    """Scales the sun and the ambient light; at 0 only the lamps shine."""
