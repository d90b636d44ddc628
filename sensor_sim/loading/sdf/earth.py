"""Where on Earth an SDF world is, as the keys of the sensors that measure it."""

from typing import Any

from sensor_sim.loading.sdf.document import SdfDocument
from sensor_sim.loading.sdf.values import numbers_of, text_of

_GNSS_KEYS = {
    "latitude_deg": "latitude_deg",
    "longitude_deg": "longitude_deg",
    "elevation": "altitude",
    "heading_deg": "heading_deg",
}


def sensor_defaults(document: SdfDocument) -> dict[str, dict[str, Any]]:
    """By sensor type."""
    defaults: dict[str, dict[str, Any]] = {}
    if (place := document.world.find("spherical_coordinates")) is not None:
        defaults["gnss"] = {key: numbers_of(place, tag, 0)[0] for tag, key in _GNSS_KEYS.items()}
        for tag, usual in (("surface_model", "EARTH_WGS84"), ("world_frame_orientation", "ENU")):
            if text_of(place, tag) not in ("", usual):
                document.note_no_effect(f"<{tag}> {text_of(place, tag)}")
    for path in ("physics/magnetic_field", "magnetic_field"):  # SDF 1.6 moved it.
        if text_of(document.world, path):
            defaults["imu"] = {"magnetic_field": numbers_of(document.world, path, 0, 0, 0)}
    document.report()
    return defaults
