"""A layout's `Window Geometry`: Displays on the left, the images on the right, Time below, and the 3D view between."""

import struct
from collections.abc import Mapping
from typing import Any

WIDTH, HEIGHT = 1400, 900
_LEFT, _RIGHT, _BOTTOM = 0, 1, 3
_HORIZONTAL, _VERTICAL = 1, 2
_DISPLAYS_WIDTH, _IMAGES_WIDTH, _TIME_HEIGHT = 280, 320, 60
# These bytes open the parts of what Qt's QMainWindow::saveState() writes.
_VERSION, _DOCK_AREAS, _SEQUENCE, _DOCK, _TOOL_BARS = 0xFF, 0xFD, 0xFC, 0xFB, 0xFC


def window_geometry(images: Mapping[str, bool]) -> dict[str, Any]:
    """`images` says whether each Image display is on, by its name. One whose dock is not hidden switches itself on."""
    areas: list[tuple[int, int, int, Mapping[str, bool]]] = [
        (_LEFT, _DISPLAYS_WIDTH, HEIGHT, {"Displays": True}),
        *([(_RIGHT, _IMAGES_WIDTH, HEIGHT, images)] if images else []),
        (_BOTTOM, WIDTH, _TIME_HEIGHT, {"Time": True}),
    ]
    state = struct.pack(">IiBi", _VERSION, 0, _DOCK_AREAS, len(areas))
    for side, width, height, docks in areas:
        direction = _HORIZONTAL if side == _BOTTOM else _VERTICAL
        state += struct.pack(">iiiBBi", side, width, height, _SEQUENCE, direction, len(docks))
        for name, is_shown in docks.items():
            # After the name come its position, its size, and its least and greatest size.
            state += bytes([_DOCK]) + _text(name) + struct.pack(">B4i", is_shown, 0, 100, 0, 0xFFFFFF)
    # Next are the size of the 3D view, the areas that own the window's four corners, and the one tool bar.
    state += struct.pack(">6i", WIDTH - _DISPLAYS_WIDTH - _IMAGES_WIDTH * any(images.values()), HEIGHT, 1, 2, 8, 8)
    state += struct.pack(">B3i", _TOOL_BARS, 1, 2, 1) + _text("Tools") + struct.pack(">B4i", 1, 0, -1, 0, 0)
    hidden = {"Hide Left Dock": False, "Hide Right Dock": False}
    return {"Width": WIDTH, "Height": HEIGHT, **hidden, "QMainWindow State": state.hex()}


def _text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">I", len(encoded)) + encoded
