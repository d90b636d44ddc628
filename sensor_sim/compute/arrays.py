"""Names for the arrays that pass between layers, with their dtypes and shapes.

A type checker holds code to the dtype and the number of axes. The text names the axes, and the API reference shows it.
"""

from typing import Annotated

import numpy as np

from sensor_sim.compute.tensors import torch

Pose = Annotated[np.ndarray[tuple[int], np.dtype[np.float64]], "(7,): x, y, z, qx, qy, qz, qw"]
Poses = Annotated[np.ndarray[tuple[int, int], np.dtype[np.float64]], "(count, 7)"]
Points = Annotated[np.ndarray[tuple[int, int], np.dtype[np.float64]], "(count, 3)"]
BodyStates = Annotated[np.ndarray[tuple[int, int, int], np.dtype[np.float64]], "(envs, bodies or sensors, 13)"]
BodyStatesInTime = Annotated[np.ndarray[tuple[int, int, int, int], np.dtype[np.float64]], "(envs, times, bodies, 13)"]
Coordinates = Annotated[np.ndarray[tuple[int, int], np.dtype[np.float64]], "(envs, coordinates)"]
Ids = Annotated[np.ndarray[tuple[int], np.dtype[np.int64]], "(count,) of bodies, geoms or joints"]
Mask = Annotated[np.ndarray[tuple[int], np.dtype[np.bool_]], "(count,)"]
EnvIndices = Annotated[np.ndarray[tuple[int], np.dtype[np.int64]], "(chosen envs,)"]
EnvMask = Annotated[np.ndarray[tuple[int], np.dtype[np.bool_]], "(envs,)"]
EnvTimes = Annotated[np.ndarray[tuple[int], np.dtype[np.int64]], "(envs,) [ns]"]
Seeds = Annotated[np.ndarray[tuple[int, int], np.dtype[np.uint64]], "(envs, sensors)"]

MountVectors = Annotated["torch.Tensor", "(envs, sensors, 3) float"]
MountQuaternions = Annotated["torch.Tensor", "(envs, sensors, 4) float: x, y, z, w"]
MountRotations = Annotated["torch.Tensor", "(envs, sensors, 3, 3) float"]
ValidTensor = Annotated["torch.Tensor", "(envs,) or (envs, history) bool"]
TimesTensor = Annotated["torch.Tensor", "(envs,) or (envs, history) int64 [ns]"]
PoseTensor = Annotated["torch.Tensor", "(envs, 7) or (envs, history, 7) float64"]
CountTensor = Annotated["torch.Tensor", "(envs,) int64"]
