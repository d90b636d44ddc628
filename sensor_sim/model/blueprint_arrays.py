"""The arrays of a blueprint: their types, and how they are taken from MuJoCo's model."""

from typing import Annotated, Any

import mujoco
import numpy as np

Numbers = Annotated[np.ndarray[tuple[int], np.dtype[np.floating]], "(count,)"]
Rows = Annotated[np.ndarray[tuple[int, int], np.dtype[np.floating]], "(count, columns)"]
Colors = Annotated[np.ndarray[tuple[int, int], np.dtype[np.float32]], "(count, 3 or 4): red, green, blue, opacity"]
Rotations = Annotated[np.ndarray[tuple[int, int, int], np.dtype[np.float64]], "(count, 3, 3): the axes are columns"]
Triples = Annotated[np.ndarray[tuple[int, int], np.dtype[np.int32]], "(faces, 3): an index for each corner"]
Pixels = Annotated[np.ndarray[tuple[int, int, int], np.dtype[np.uint8]], "(height, width, channels)"]


def viewed(array: Any) -> Any:
    """A read-only view, for what is too large to copy."""
    view = array.view()
    view.flags.writeable = False
    return view


def copied(array: Any, dtype: Any = None) -> Any:
    """A read-only copy, which later edits of the model do not reach."""
    return viewed(np.array(array, dtype))


def copied_ids(array: Any) -> Any:
    return copied(array, np.int64)


def copied_poses(positions: Any, quaternions_wxyz: Any) -> Any:
    return viewed(np.hstack([positions, np.roll(quaternions_wxyz, -1, axis=1)]))


def read_names(model: mujoco.MjModel, starts: Any) -> tuple[str, ...]:
    """The names that begin at these places in the model's one string of names."""
    text = model.names
    return tuple(text[start : text.index(0, start)].decode() for start in starts.tolist())
