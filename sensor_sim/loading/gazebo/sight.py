"""The tags that limit what Gazebo's cameras and ray sensors see."""

import math

from sensor_sim.loading.gazebo.tags import Tags


def range_limit(tags: Tags, *paths: str, default: float) -> float:
    """A distance, which may be `inf`. Any other text stays unread, so that it is warned of and the sensor is kept."""
    try:
        limit = float(tags.section(*paths).element.text or "")
    except ValueError:
        return default
    if math.isnan(limit):
        return default
    tags.accept(*paths)
    return limit


def accept_full_visibility(settings: Tags) -> None:
    settings.accept_if("visibility_mask", "4294967295", "0xffffffff")
