"""Where the shipped parameter files, models and launch files are."""

from pathlib import Path


def _find_share_directory() -> Path:
    """The checkout, or share/sensor_sim under the prefix that pip or colcon installed this module in."""
    package = Path(__file__).resolve().parents[1]
    for candidate in (package.parent, *(prefix / "share" / "sensor_sim" for prefix in package.parents)):
        if (candidate / "package.xml").is_file():
            return candidate
    raise FileNotFoundError(f"no share/sensor_sim above {package}: the installation is incomplete")


SHARE_DIRECTORY = _find_share_directory()
