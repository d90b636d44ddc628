"""`sensor_sim export`."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _topic(help_text: str) -> Any:
    return typer.Option(help=help_text, metavar="TOPIC")


def export_command(
    bag: Annotated[Path, typer.Argument(help="The bag's folder. For coco, it may also be a folder of bags.")],
    format_name: Annotated[str, typer.Option("--format", help="euroc, tum, kitti, coco or kalibr.", metavar="NAME")],
    output: Annotated[Path, typer.Option(help="A new folder.", metavar="DIR")],
    camera: Annotated[
        list[str] | None, _topic("Images; give it once for each camera, left first. By default all.")
    ] = None,
    depth: Annotated[str | None, _topic("Depth images (tum); by default those beside the camera's.")] = None,
    imu: Annotated[str | None, _topic("The IMU (euroc, kalibr), if the bag has several.")] = None,
    lidar: Annotated[str | None, _topic("The LiDAR's clouds (kitti), if the bag has several.")] = None,
    truth: Annotated[
        str | None, typer.Option(help="A topic of true poses, or a fixed TF frame; by default the frame world.")
    ] = None,
    truth_frame: Annotated[
        str | None, typer.Option(help="The TF frame whose poses that topic has; by default its child_frame_id.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="A class to keep (coco, kitti); give it once for each. By default all.")
    ] = None,
) -> None:
    """Write a bag as a data set, with its ground truth and calibration. A TOPIC of `none` leaves that kind out."""
    from sensor_sim.analysis.export import Choices, export_bag

    choices = Choices(camera or (), depth, imu, lidar, truth, truth_frame, label or ())
    print(f"Wrote {output}: {export_bag(bag.expanduser(), format_name, output.expanduser(), choices)}.")
