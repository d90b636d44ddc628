"""The keys of an image's size and calibration."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError, model_validator

from sensor_sim import messages
from sensor_sim.base.options import ExistingFile, Options, Positive
from sensor_sim.plugin.calibration import read_calibration
from sensor_sim.plugin.image import ImageSide
from sensor_sim.render.lens import COEFFICIENT_COUNTS, DistortionModel, Lens

_DEFAULT_SIZE, _DEFAULT_FOV_DEG = (640, 480), 60.0
_FEWEST_COEFFICIENTS = 4


class LensOptions(Options):
    """The keys of an image's size and calibration."""

    width: ImageSide | None = None
    """[pixels]; by default 640."""
    height: ImageSide | None = None
    """[pixels]; by default 480."""
    vertical_fov_deg: Annotated[float, Field(gt=0, le=360)] | None = None
    """From the top edge to the bottom edge, before distortion, in place of `fx` and `fy` [°]; by default 60."""
    fx: Positive | None = None
    """The focal length along a row [pixels]; by default `fy`."""
    fy: Positive | None = None
    """The focal length along a column [pixels]; by default `fx`."""
    cx: float | None = None
    """The principal point's column [pixels]; by default (width - 1) / 2."""
    cy: float | None = None
    """The principal point's row [pixels]; by default (height - 1) / 2."""
    distortion_model: DistortionModel = "plumb_bob"
    """As in CameraInfo; `equidistant` is a fisheye."""
    distortion: tuple[float, ...] = ()
    """CameraInfo's D: k1, k2, p1, p2, k3; then k4, k5, k6 if rational; k1 to k4 for a fisheye."""
    cutoff_angle_deg: Annotated[float, Field(gt=0, le=180)] = 180.0
    """The rim of the image circle: the lens has no ray further than this from its axis [°]."""
    rectification_matrix: Annotated[tuple[float, ...], Field(min_length=9, max_length=9)] | None = None
    """CameraInfo's R, row by row; by default the identity, or derived from a stereo pair's mounts."""
    projection_matrix: Annotated[tuple[float, ...], Field(min_length=12, max_length=12)] | None = None
    """CameraInfo's P, row by row; by default [K | 0], or derived from a stereo pair's mounts."""
    calibration_file: ExistingFile | None = None
    """A `camera_calibration` YAML file or a Kalibr camchain, which gives the keys above that are not set. A camchain
    also gives a camera its `xyz`, `rpy` and `clock_offset`."""
    calibration_camera: str | None = None
    """Which of a camchain's cameras this is, such as `cam1`; needed if it has several."""

    def lens(self) -> Lens:
        """With the defaults filled in: its `width`, `height`, `matrix`, `model` and `distortion`."""
        width, height = self.width or _DEFAULT_SIZE[0], self.height or _DEFAULT_SIZE[1]
        half_angle = math.radians(self.vertical_fov_deg or _DEFAULT_FOV_DEG) / 2
        reach = half_angle if self.distortion_model == "equidistant" else math.tan(half_angle)
        fx = self.fx or self.fy or height / (2 * reach)
        cx, cy = (width - 1) / 2 if self.cx is None else self.cx, (height - 1) / 2 if self.cy is None else self.cy
        padding = (0.0,) * (COEFFICIENT_COUNTS[self.distortion_model] - len(self.distortion))
        distortion = self.distortion_model, self.distortion + padding
        return Lens(width, height, fx, self.fy or fx, cx, cy, *distortion, math.radians(self.cutoff_angle_deg))

    def camera_info(self, header: messages.Message) -> messages.Message:
        """The sensor_msgs/CameraInfo of a camera that is not one of a stereo pair."""
        lens = self.lens()
        return messages.build(
            "sensor_msgs/msg/CameraInfo",
            header=header,
            height=lens.height,
            width=lens.width,
            distortion_model=lens.model,
            d=lens.distortion,
            k=lens.matrix,
            r=self.rectification_matrix or np.eye(3),
            p=self.projection_matrix or lens.matrix @ np.eye(3, 4),
        )

    @model_validator(mode="before")
    @classmethod
    def _load_calibration(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("calibration_file") is None:
            return values
        try:
            path = TypeAdapter(ExistingFile).validate_python(values["calibration_file"])
        except ValidationError:
            return values  # the field's own check reports it
        saved = read_calibration(path, values.get("calibration_camera"))
        given = {key: value for key, value in values.items() if value is not None}
        for side in ("width", "height"):
            if given.get(side, saved[side]) != saved[side]:
                raise ValueError(f"{side} is {given[side]!r}, but {path} is a calibration for {saved[side]}")
        if "vertical_fov_deg" in given:
            del saved["fx"], saved["fy"]
        return saved | given

    @model_validator(mode="after")
    def _check_lens(self) -> Self:
        model, count = self.distortion_model, len(self.distortion)
        if self.calibration_camera and not self.calibration_file:
            raise ValueError("calibration_camera does nothing without a calibration_file")
        if self.vertical_fov_deg and (self.fx or self.fy):
            raise ValueError("vertical_fov_deg says the same as fx and fy: give one or the other")
        if (self.vertical_fov_deg or 0) >= 180 and model != "equidistant":
            raise ValueError(f"vertical_fov_deg is {self.vertical_fov_deg}: from 180 on, use the model equidistant")
        if count and not _FEWEST_COEFFICIENTS <= count <= COEFFICIENT_COUNTS[model]:
            counts = ", ".join(f"{name} {size}" for name, size in COEFFICIENT_COUNTS.items())
            raise ValueError(
                f"distortion has {count} coefficients, and distortion_model is {model}; expected: {counts}"
            )
        return self


LIVE_LENS_KEYS = frozenset(
    ("vertical_fov_deg", "fx", "fy", "cx", "cy", "distortion", "rectification_matrix", "projection_matrix")
)
"""The keys of `LensOptions` that leave the size of an image as it is, for a type's `live_keys`."""
