"""Noticing what a program has changed in MuJoCo's model."""

import functools
import logging
import zlib
from typing import Any

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array

_log = logging.getLogger(__name__)

_LARGEST_QUICK_FIELD = 1 << 18  # A field of more bytes than this is a mesh or a texture.
_MOST_FIELDS_NAMED = 6


class Edits:
    """Compares the model's arrays and options with checksums of them as the simulation last took them up."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._arrays = model_arrays(model)
        self.accept()

    def accept(self) -> None:
        self._checksums, self._named = self._present_checksums(thorough=True), set[str]()

    def fields(self, thorough: bool = True) -> list[str]:
        """The names of the edited fields. Only a `thorough` look covers large meshes and textures."""
        return [name for name, value in self._present_checksums(thorough).items() if value != self._checksums[name]]

    def warn(self, thorough: bool) -> None:
        """Name each edited field once."""
        if fields := [name for name in self.fields(thorough) if name not in self._named]:
            self._named.update(fields)
            listed = ", ".join(fields[:_MOST_FIELDS_NAMED])
            _log.warning("sim.world.model was edited (%s), but that takes effect only with sim.refresh()", listed)

    def _present_checksums(self, thorough: bool) -> dict[str, int]:
        options: dict[str, Any] = {
            f"opt.{name}": np.array(getattr(self._model.opt, name)) for name in field_names(mujoco.MjOption)
        }
        return {
            name: zlib.crc32(array.data)
            for name, array in (self._arrays | options).items()
            if thorough or array.nbytes <= _LARGEST_QUICK_FIELD
        }


def work_out_edits(model: mujoco.MjModel) -> None:
    """Bring up to date what MuJoCo derives from the other fields."""
    try:
        mujoco.mj_setConst(model, mujoco.MjData(model))
    except mujoco.FatalError as error:
        raise ConfigError(f"MuJoCo refuses the edited model: {error}") from None


def model_arrays(model: mujoco.MjModel) -> dict[str, Array]:
    """The model's arrays that are not empty, by name."""
    arrays = {name: getattr(model, name) for name in field_names(mujoco.MjModel)}
    return {name: array for name, array in arrays.items() if isinstance(array, np.ndarray) and array.size}


@functools.cache
def field_names(structure: type) -> list[str]:
    return [name for name, member in vars(structure).items() if isinstance(member, property) and name[0] != "_"]
