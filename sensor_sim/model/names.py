"""The names of a model's links, joints and entities."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Union

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvIndices, Mask
from sensor_sim.compute.spatial import Array
from sensor_sim.model.drive import ROLLER_GROUP

if TYPE_CHECKING:
    import torch

_SCALAR_JOINTS = (mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value)


class Names:
    """Looks MuJoCo's ids up by name. An unnamed body is called `body_ID`, an unnamed joint `joint_ID`."""

    def __init__(self, model: mujoco.MjModel, people: Collection[str] = ()) -> None:
        self.links: list[str] = [model.body(body).name or f"body_{body}" for body in range(model.nbody)]
        """Link names, by body id."""
        self.joints: dict[str, int] = {
            model.joint(joint).name or f"joint_{joint}": joint
            for joint in range(model.njnt)
            if model.jnt_type[joint] in _SCALAR_JOINTS
            and model.jnt_group[joint] != ROLLER_GROUP
            and self.links[model.body_rootid[model.jnt_bodyid[joint]]] not in people
        }
        """The ids of the hinges and slides, but for rollers and those of `people`: nothing reports those."""
        self.robots: list[str] = [self.links[root] for root in model.body_rootid]
        """The name of the entity that each body is part of, whatever its kind, by body id."""
        self.namespaces: list[str] = [""] * model.nbody
        """The topic namespace of the sensors on each body, without slashes at its ends."""
        self.frame_prefixes: list[str] = [""] * model.nbody
        """What comes before the default frame of the sensors on each body."""
        self._bodies = {name: body for body, name in enumerate(self.links)}

    def body(self, link: str) -> int:
        return self.find("link", link, self._bodies)

    def joint(self, name: str) -> int:
        return self.find("joint", name, self.joints)

    def body_mask(self, links: Iterable[str]) -> Mask:
        """For each body id, whether `links` names it."""
        mask = np.zeros(len(self.links), np.bool_)
        mask[[self.body(link) for link in links]] = True
        return mask

    @staticmethod
    def find(kind: str, name: str, ids: dict[str, int]) -> int:
        if name not in ids:
            raise ConfigError(unknown_name(kind, name, ids))
        return ids[name]


Envs = Union[Sequence[int], Array, "torch.Tensor", int, None]
"""Environments by index or by a boolean mask, in a list, array or tensor; None is all of them."""


def env_indices(envs: Envs, n_envs: int) -> EnvIndices:
    if envs is None:
        return np.arange(n_envs)
    try:
        indices = np.atleast_1d(np.asarray(without_tensors(envs)))
    except ValueError:  # The lists are of unequal lengths.
        indices = np.array([None])
    if indices.dtype == np.bool_ and indices.shape == (n_envs,):
        return np.flatnonzero(indices)
    if indices.size and (
        indices.dtype.kind not in "iu" or indices.ndim > 1 or not np.isin(indices, range(n_envs)).all()
    ):
        raise ConfigError(f"envs is {envs!r}: give indices from 0 to {n_envs - 1}, or a mask of {n_envs} booleans")
    return indices.astype(np.int64)


def without_tensors(value: Any) -> Any:
    """NumPy cannot read a tensor that is on a GPU, has a gradient, or is of 16-bit floats."""
    if isinstance(value, list | tuple):
        return [without_tensors(item) for item in value]
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return (value.double() if value.is_floating_point() else value).numpy()
    return value


def per_env(label: str, value: object, count: int, shape: tuple[int, ...] = ()) -> Array:
    """A caller's value, or one for each of `count` environments, as a finite (count, *shape) array."""
    if isinstance(value, float) and math.isfinite(value) and not shape:  # This is the usual command, made cheap.
        return np.array([value] * count)
    try:
        values = np.asarray(without_tensors(value), dtype=np.float64)
    except (TypeError, ValueError):
        raise ConfigError(f"{label} is {value!r}, which is not numeric") from None
    if values.shape not in (shape, (1, *shape), (count, *shape)):
        raise ConfigError(
            f"{label} has shape {values.shape}: give {shape}, or {(count, *shape)} for one per environment"
        )
    if not np.isfinite(values).all():
        raise ConfigError(f"{label} is {value!r}, which is not finite")
    return np.broadcast_to(values, (count, *shape))
