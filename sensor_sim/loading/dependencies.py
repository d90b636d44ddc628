"""The files that MuJoCo itself opens for a model, which Python does not see it read."""

import os

import mujoco


def files_named_by(mjcf_path: str) -> set[str]:
    """The absolute paths of an MJCF file's includes, meshes and textures. XML of another kind names none."""
    try:
        return set(map(os.path.abspath, mujoco.mju_getXMLDependencies(mjcf_path)))
    except mujoco.FatalError:
        return set()
