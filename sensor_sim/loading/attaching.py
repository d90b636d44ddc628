"""Attaching one MuJoCo spec to another."""

import re

import mujoco

_CONTENT_NAME = re.compile(r"/[0-9a-f]{64}\.msh")


def attach(whole: mujoco.MjSpec, part: mujoco.MjSpec, prefix: str, frame: mujoco.MjsFrame) -> None:
    """This uses up the part, and raises MuJoCo's ValueError.

    The meshes' files in memory are kept from MuJoCo meanwhile. It would put the prefix before their names, so
    that copies of one model shared no meshes, and it warns if only one of the two specs has such files.
    """
    files: dict[str, bytes] = {}
    for spec in (whole, part):
        if all(map(_CONTENT_NAME.fullmatch, spec.assets)):
            files |= spec.assets
            spec.assets.clear()
    try:
        whole.attach(part, prefix=prefix, frame=frame)
    finally:
        whole.assets.update(files)
