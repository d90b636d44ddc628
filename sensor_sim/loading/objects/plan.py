"""What is known of an object before any model is built."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.sdf import SdfDocument
from sensor_sim.model.object_options import ObjectOptions


class ActorScript(NamedTuple):
    times: Array
    """(waypoints,) seconds, rising from 0."""
    poses: Array
    """(waypoints, 7) in the world."""
    loops: bool


@dataclasses.dataclass(frozen=True)
class ObjectPlan:
    name: str
    options: ObjectOptions
    base_directory: Path | None = None
    """Where the search for a `model://` address starts."""
    is_actor: bool = False
    script: ActorScript | None = None
    """What an actor follows, in place of `options.path`."""
    links: SdfDocument | None = None
    """What an actor with no skin consists of, in place of `options.file`."""

    @property
    def is_on_path(self) -> bool:
        return self.options.path is not None or self.script is not None

    def blamed(self) -> contextlib.AbstractContextManager[None]:
        """Say which object a ConfigError is about."""
        return errors_about(f"world.file: actor {self.name!r}" if self.is_actor else f"objects.{self.name}")


def can_name_frame(name: str) -> bool:
    return re.fullmatch(r"[^/\s]\S*", name) is not None


def plan_objects(objects: Mapping[str, ObjectOptions], base_directory: Path | None = None) -> list[ObjectPlan]:
    if unfit := [name for name in objects if not can_name_frame(name)]:
        raise ConfigError(f"objects: {unfit[0]!r} cannot name a frame: use no spaces, and no slash first")
    return [ObjectPlan(name, options, base_directory) for name, options in objects.items()]
