"""A device's own beam table, as keys: from Ouster's metadata or from Velodyne's calibration file."""

import functools
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensor_sim.plugin import read_yaml

# Firmware before 2.0 does not say where the beams start, and Ouster's own library takes these [mm].
_ORIGINS_BY_PRODUCT, _FIRST_ORIGIN = {"OS-0": 27.67, "OS-1": 15.806, "OS-2": 13.762}, 12.163
_MOST_BYTES = 4_000_000


def read_beam_table(path: Path) -> dict[str, Any]:
    """Raises ValueError, which names the file."""
    try:
        status = path.stat()
        return dict(_read(path, status.st_mtime_ns, status.st_size))
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"calibration_file {path}: {error}") from None


@functools.lru_cache(16)
def _read(path: Path, _changed_ns: int, size: int) -> dict[str, Any]:
    """Kept, since options are checked anew at each live change."""
    if size > _MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {_MOST_BYTES / 1e6:g} MB")
    document = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else read_yaml(path)
    if isinstance(document, Mapping) and "lasers" in document:
        return _velodyne_keys(document)
    if isinstance(document, Mapping) and document.keys() & {"beam_intrinsics", "beam_altitude_angles"}:
        return _ouster_keys(document)
    raise ValueError("it is neither Ouster's metadata, with beam_altitude_angles, nor Velodyne's YAML, with lasers")


def _numbers(values: Any, name: str) -> list[float]:
    if values is None:
        raise ValueError(f"it has no {name}")
    try:
        numbers = [float(value) for value in values] if isinstance(values, list) else []
    except (TypeError, ValueError):
        numbers = []
    if not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} must be numbers, but is {repr(values)[:80]}")
    return numbers


def _velodyne_keys(document: Mapping[str, Any]) -> dict[str, Any]:
    """The corrections of distance and intensity undo the device's own errors, so a cloud has no trace of them."""
    lasers = document["lasers"]
    if not isinstance(lasers, list) or not lasers or not all(isinstance(laser, Mapping) for laser in lasers):
        raise ValueError("lasers must be a list with the corrections of each laser")
    if document.get("num_lasers", len(lasers)) != len(lasers):
        raise ValueError(f"num_lasers is {document['num_lasers']!r}, but it lists {len(lasers)}")

    def column(name: str, default: float | None = None) -> list[float]:
        return _numbers([laser.get(name, default) for laser in lasers], f"each laser's {name}")

    return {
        "elevation_angles_deg": list(map(math.degrees, column("vert_correction"))),
        "azimuth_offsets_deg": list(map(math.degrees, column("rot_correction"))),
        "vertical_offsets": column("vert_offset_correction", 0),
        "horizontal_offsets": column("horiz_offset_correction", 0),
        "clockwise": True,
        "quantization": _numbers([document.get("distance_resolution", 0.002)], "distance_resolution")[0],
    }


def _ouster_keys(document: Mapping[str, Any]) -> dict[str, Any]:
    """The old form has most of its values at the top, and the new one has the same values in sections."""
    values = dict(document)
    for section in ("data_format", "sensor_info", "config_params", "lidar_data_format", "beam_intrinsics"):
        if isinstance(document.get(section), Mapping):  # Old firmware puts the text of an error in some.
            values |= document[section]
    elevations, offsets = (_numbers(values.get(key), key) for key in ("beam_altitude_angles", "beam_azimuth_angles"))
    if len(elevations) != len(offsets):
        raise ValueError(f"it has {len(elevations)} beam_altitude_angles, but {len(offsets)} beam_azimuth_angles")
    beams = list(zip(elevations, offsets, strict=True))
    if beams.count((0, 0)) > 1:  # Firmware 1.13 lists the beams that a smaller model lacks as zeros.
        beams = [beam for beam in beams if beam != (0, 0)]
    if not beams:
        raise ValueError("all its beam angles are 0")
    usual = _ORIGINS_BY_PRODUCT.get(str(values.get("prod_line"))[:4], _FIRST_ORIGIN)
    origin_mm = _numbers([values.get("lidar_origin_to_beam_origin_mm", usual)], "lidar_origin_to_beam_origin_mm")
    if "beam_to_lidar_transform" in values:
        origin_mm = _numbers(values["beam_to_lidar_transform"], "beam_to_lidar_transform")[3::8]
    keys = {
        "elevation_angles_deg": [elevation for elevation, _ in beams],
        "azimuth_offsets_deg": [-offset for _, offset in beams],
        "beam_origin_offset": [length / 1000 for length in origin_mm],
        "azimuth_deg": [0.0, 360.0],
        "clockwise": True,
        "layout": "ouster",
        "quantization": 0.001,
    }
    if "DUAL" in str(values.get("udp_profile_lidar")):
        keys["returns"] = "dual"
    return keys | _ouster_mode(values)


def _ouster_mode(values: Mapping[str, Any]) -> dict[str, Any]:
    if not values.get("lidar_mode"):
        return {}
    if not (mode := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", str(values["lidar_mode"]))):
        raise ValueError(f"lidar_mode is {values['lidar_mode']!r}, which is not like '1024x10'")
    columns, rate = map(int, mode.groups())
    window = _numbers(values.get("column_window", [0, columns - 1]), "column_window")
    first, count = window[0], int(window[-1] - window[0]) % columns + 1
    if count == columns:
        return {"columns": columns, "rate": rate}
    arc = [360 * (1 - column / columns) for column in (first + count - 1, first)]
    return {"columns": count, "rate": rate, "azimuth_deg": arc}
