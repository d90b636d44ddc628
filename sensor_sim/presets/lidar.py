"""A LiDAR preset's figures, fitted to the keys that the user gives beside it."""

from collections.abc import Mapping
from typing import Any

_RING_COUNT_KEYS = ("rings", "elevation_angles_deg", "elevation_resolution_deg")


def fitted_lidar(figures: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that hold only for the device's own beams, for its driver's layout, or for a rolling sweep."""
    unfit = set[str]()
    if any(given.get(key) not in (None, figures.get(key)) for key in _RING_COUNT_KEYS):
        unfit |= {"azimuth_offsets_deg", "vertical_offsets"}
    if given.get("pattern", "spherical") != "spherical":
        unfit |= {"azimuth_offsets_deg", "vertical_offsets", "beam_origin_offset", "scan_intensities"}
    if "layout" in figures and given.get("layout", figures["layout"]) != figures["layout"]:
        unfit |= {"organized", "stamp", "no_echo"}
    if given.get("rolling") is False or given.get("rate") == 0:
        unfit.add("stamp")
    return {key: value for key, value in figures.items() if key not in unfit}
