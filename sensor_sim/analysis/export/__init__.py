"""A bag as a data set in another project's format.

Each format reads the bag twice: a survey finds the stamps and poses, then each image or scan is written as it comes.
"""

import contextlib
import dataclasses
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sensor_sim.analysis.export.coco import write_coco
from sensor_sim.analysis.export.euroc import write_euroc
from sensor_sim.analysis.export.kalibr import write_kalibr
from sensor_sim.analysis.export.kitti import write_kitti
from sensor_sim.analysis.export.source import Choices, ExportedBag
from sensor_sim.analysis.export.tum import write_tum
from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.recording.bag_files import METADATA_FILE
from sensor_sim.recording.reading import bag_folder, open_reader

__all__ = ["Choices", "export_bag"]

_TRUTH = ("truth", "truth_frame")
_OPTIONS = {
    "euroc": ("camera", "imu", *_TRUTH),
    "tum": ("camera", "depth", *_TRUTH),
    "kitti": ("camera", "lidar", "label", *_TRUTH),
    "coco": ("camera", "label"),
    "kalibr": ("camera", "imu"),
}
_WRITERS: dict[str, Callable[[ExportedBag, Path], str]] = {
    "euroc": write_euroc,
    "tum": write_tum,
    "kitti": write_kitti,
    "kalibr": write_kalibr,
}


def export_bag(bag: Path, format_name: str, output: Path, choices: Choices) -> str:
    """Make the new folder `output`, and return a summary of what it holds. For COCO, `bag` may be a folder of bags."""
    if format_name not in _OPTIONS:
        raise ConfigError(f"--format: {unknown_name('format', format_name, _OPTIONS)}")
    for option, value in dataclasses.asdict(choices).items():
        if value and option not in _OPTIONS[format_name]:
            raise ConfigError(f"--{option.replace('_', '-')} does nothing with --format {format_name}")
    bag = bag_folder(bag)
    inner = [] if (bag / METADATA_FILE).exists() else sorted(path.parent for path in bag.glob(f"*/{METADATA_FILE}"))
    if inner and format_name != "coco":
        raise ConfigError(f"{bag} holds several bags, and this format is of one: give one such as {inner[0]}")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    @contextlib.contextmanager
    def opened(folder: Path) -> Iterator[ExportedBag]:
        with open_reader(folder) as reader, errors_about(str(folder)):
            yield ExportedBag(folder, reader, choices, progress)

    with _new_folder(output) as partial, progress:
        if format_name == "coco":
            return write_coco(inner or [bag], opened, choices.label, partial)
        with opened(bag) as source:
            return _WRITERS[format_name](source, partial)


@contextlib.contextmanager
def _new_folder(final: Path) -> Iterator[Path]:
    """A folder to write in, which takes its final name only once it is whole."""
    if os.path.lexists(final):
        raise ConfigError(f"{final} exists already, and is never overwritten: choose a new folder")
    partial = final.with_name(f"{final.name}.partial_{uuid.uuid4().hex[:8]}")
    try:
        partial.mkdir(parents=True)
        yield partial
        partial.rename(final)  # This fails if anything but an empty folder has appeared there meanwhile.
    except OSError as error:
        raise ConfigError(f"cannot write {final}: {error.strerror}. Choose another place with --output") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
