"""A camera's keys."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from scipy.spatial.transform import Rotation

from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array
from sensor_sim.plugin import (
    LIVE_LENS_KEYS,
    ErrorOptions,
    LensOptions,
    NonNegative,
    OneOrMany,
    Positive,
    Probability,
    SensorOptions,
    Vector3,
    with_calibrated_mount,
)
from sensor_sim.sensors.labels import Level

Channel = Literal["color", "depth", "points", "segmentation", "normals", "detections", "flow"]
_Duration = Annotated[float, Field(ge=0, le=10)]
_FrameName = Annotated[str, Field(pattern=r"^[^/\s]\S*$")]
_RENDERERS_OF_KEY = {
    **dict.fromkeys(("samples", "aperture", "focus_distance", "denoise"), ("pathtrace",)),
    **dict.fromkeys(("readout_time", "exposure_time", "bounces"), ("raycast", "pathtrace")),
    **dict.fromkeys(("reflections", "exposure_samples", "indirect_light", "indirect_spacing"), ("raycast",)),
    "antialiasing": ("raycast", "pyrender"),
}
_CHANNELS_OF_KEY = {
    **dict.fromkeys(("color", "shadows", "debug_view", "renderer"), ("color", "points")),
    **dict.fromkeys(("antialiasing", "reflections", "exposure_time", "indirect_light"), ("color", "points")),
    **dict.fromkeys(("depth", "depth_optical_frame_id"), ("depth", "points")),
    "points_frame": ("points",),
    "normals_frame": ("normals",),
    "segmentation_level": ("segmentation",),
    "max_detections": ("detections",),
}


class ColorOptions(ErrorOptions):
    """The colour image. Its error keys are in 8-bit levels, and `noise` is the read noise."""

    encoding: Literal["rgb8", "bgr8", "mono8"] = "rgb8"
    """Of the message and of the tensor."""
    compressed: Literal["none", "jpeg", "png"] = "none"
    """Also publish `color/image_raw/compressed`, in this format."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 95
    """With `compressed: jpeg`."""
    shot_noise: NonNegative = 0.0
    """Standard deviation of photon noise in a white pixel [levels]; it grows with the square root of the level."""
    vignetting: Probability = 0.0
    """How much of the cos⁴ law darkens the image away from the axis: 1 is a simple lens, and 0 a corrected one."""
    auto_exposure: bool = False
    """Brighten or darken each frame toward a mean of `target_level`, by what the frames before it showed."""
    target_level: Annotated[float, Field(ge=1, le=254)] = 118.0
    """The mean level that `auto_exposure` aims at."""
    exposure_lag: NonNegative = 0.2
    """The time constant with which `auto_exposure` follows a change of light [s]."""
    max_gain: Annotated[float, Field(ge=1, le=1e4)] = 64.0
    """The greatest factor by which `auto_exposure` multiplies or divides the light."""
    fog_color: tuple[Probability, Probability, Probability] = (0.8, 0.8, 0.8)
    """What the distance fades to in the fog or rain of `world.weather`: red, green and blue, from 0 to 1."""

    @property
    def is_rescaled(self) -> bool:
        return bool(self.vignetting or self.auto_exposure)


class DepthOptions(LensOptions, ErrorOptions):
    """The depth image. Any lens key gives it a calibration of its own, in which nothing is the colour camera's."""

    encoding: Literal["32FC1", "16UC1", "both"] = "32FC1"
    """Of `depth/image_raw`: metres, or millimetres with 0 for every invalid value. `both` puts millimetres there and
    metres on `depth/image`. The tensor is always in metres."""
    compressed: Literal["none", "png"] = "none"
    """Also publish `depth/image_raw/compressedDepth`, in this format."""
    xyz: Vector3 = (0.0, 0.0, 0.0)
    """The depth camera's position in the mount's frame [m]."""
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """Its roll, pitch and yaw in the mount's frame [rad]."""
    baseline: NonNegative = 0.0
    """To the second imager of a stereo depth camera, on the right [m]. What that cannot see is NaN."""
    disparity_noise: NonNegative = 0.0
    """Standard deviation of the disparity [pixels]; that of the depth is z² times this over fx · baseline."""
    disparity_step: NonNegative = 0.0
    """The step that the disparity is rounded to [pixels]; 0 for none."""
    min_range: NonNegative = 0.0
    """The least depth that is measured [m]; what is nearer reads -inf."""
    max_range: Positive | None = None
    """The greatest depth that is measured [m]; what is further reads +inf. By default only `far` limits it."""
    max_incidence_deg: Annotated[float, Field(gt=0, le=90)] = 90.0
    """A surface whose normal is further than this from the ray reads NaN [°]."""
    noise_window: Annotated[float, Field(ge=1, le=128)] = 1.0
    """The width over which noise, holes and edges spread [pixels]. The noise of pixels that are half of it apart
    correlates 0.5. With 1 each pixel has its own."""
    flying_pixels: Probability = 0.0
    """The share of the pixels at a jump in depth, of those that are not lost, that lie between its two surfaces."""
    edge_holes: Probability = 0.0
    """The share of the pixels at a jump in depth that read NaN; with a `baseline`, only at a jump of over 3 pixels
    of disparity."""
    hole_probability: Probability = 0.0
    """The share of all pixels that read NaN, whatever they show."""
    glass_holes: Probability = 0.5
    """The share of the pixels on `material: glass` that read NaN. The others measure what is behind it."""
    signal_range: Positive | None = None
    """Up to where a white, matte surface that faces the camera has no holes [m]. One that is dark, shiny or slanted
    gets them sooner. By default the light always suffices."""

    def optical_pose(self) -> Array:
        """Of its optical frame, in the mount's frame."""
        turn = Rotation.from_euler("xyz", self.rpy) * Rotation.from_quat(OPTICAL_IN_MOUNT[3:])
        return np.array([*self.xyz, *turn.as_quat()])

    @property
    def has_own_lens(self) -> bool:
        return any(_is_changed(self, key) for key in LensOptions.model_fields)

    @property
    def is_separate(self) -> bool:
        """Whether it is not aligned with the colour image."""
        return self.has_own_lens or any(self.xyz) or any(self.rpy)

    @property
    def has_smooth_noise(self) -> bool:
        return self.noise_window > 1 and any(self.noise + self.noise_density)

    @property
    def has_stereo_errors(self) -> bool:
        """Whether it has errors beside those of the readout and of the surfaces."""
        has_limits = self.min_range or self.max_range or self.max_incidence_deg < 90
        has_losses = self.flying_pixels or self.edge_holes or self.hole_probability
        return bool(self.baseline or has_limits or has_losses or self.has_smooth_noise)

    def for_readout(self) -> Self:
        if not self.has_smooth_noise:
            return self
        return self.model_copy(update={key: (0.0,) * len(getattr(self, key)) for key in ("noise", "noise_density")})

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if (self.disparity_noise or self.disparity_step) and not self.baseline:
            raise ValueError("disparity_noise and disparity_step need a baseline")
        return self


class CameraOptions(LensOptions, SensorOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset(
        {*LIVE_LENS_KEYS, "look_at", "near", "far", "aperture", "focus_distance", "color.shot_noise"}
        | {f"depth.{key}" for key in LIVE_LENS_KEYS}
        | {"depth.disparity_noise", "depth.disparity_step", "depth.max_incidence_deg"}
        | {"depth.min_range", "depth.max_range", "depth.noise_window", "depth.signal_range"}
        | {"depth.flying_pixels", "depth.edge_holes", "depth.hole_probability", "depth.glass_holes"}
        | {"color.vignetting", "color.target_level", "color.exposure_lag", "color.max_gain", "color.fog_color"}
    )

    look_at: Vector3 | None = None
    """A point in the link's frame to aim at, in place of `rpy` [m]. The link's z is up."""
    calibration_xyz: Vector3 = (0.0, 0.0, 0.0)
    """Where a camchain's IMU is in the link's frame or, if it has no IMU, the mount of its `cam0` [m]."""
    calibration_rpy: Vector3 = (0.0, 0.0, 0.0)
    """The roll, pitch and yaw of that IMU or mount [rad]."""
    optical_frame_id: _FrameName | None = None
    """The frame of the messages; by default `frame_id` with `_optical` added. It may be a link that is at that pose."""
    depth_optical_frame_id: _FrameName | None = None
    """The same for the depth image and the cloud; by default `frame_id` with `_depth_optical` added if the depth camera
    has a lens or a mount of its own, and else the colour camera's."""
    near: Positive = 0.05
    """The least depth that is seen [m]. Nearer surfaces read -inf in depth, and the other channels see past them."""
    far: Annotated[float, Field(gt=0, le=1e6)] = 100.0
    """The greatest depth that is seen [m]."""
    channels: OneOrMany[Channel] = ("color", "depth")
    """Any of color, depth, points, segmentation, normals, detections and flow."""
    color: ColorOptions = ColorOptions()
    """The colour image's encoding and errors."""
    depth: DepthOptions = DepthOptions()
    """The depth image's encoding and errors, and its own calibration and mount if it has them."""
    points_frame: Literal["optical", "world"] = "optical"
    """The frame of the cloud."""
    normals_frame: Literal["optical", "world"] = "optical"
    """The frame of the normals."""
    segmentation_level: Level = "link"
    """What gets an id of its own. `entity` gives the masks of detections, and `label` one id to each class."""
    max_detections: Annotated[int, Field(ge=1, le=65536)] = 256
    """The most detections in a frame. Beyond it those with the fewest pixels are left out, with a warning."""
    stereo_left: str | None = None
    """The name of the camera on this one's left, which makes the two a stereo pair."""
    ignore_links: OneOrMany[str] = ()
    """Links that the camera sees through."""
    debug_view: bool = False
    """Draw the markers of all sensors with `draw_debug` into the colour image."""
    renderer: Literal["raycast", "pyrender", "pathtrace"] = "raycast"
    """What draws the colour image."""
    shadows: bool = True
    """Whether the model's lights cast shadows."""
    reflections: bool = True
    """Whether materials with `reflectance` mirror the scene (raycast)."""
    indirect_light: bool = False
    """Add the light that bounces between fixed surfaces, which is worked out at the first frame (raycast)."""
    indirect_spacing: Annotated[float, Field(ge=0.001, le=1000)] = 0.25
    """Between the places where `indirect_light` is worked out [m]. A large world gets more."""
    antialiasing: bool = False
    """Smooth the edges in the colour image (raycast, pyrender); pathtrace always does."""
    readout_time: _Duration = 0.0
    """From the first row to the last, for a rolling shutter [s]."""
    exposure_time: _Duration = 0.0
    """How long each row gathers light before its own time, which blurs what moves [s]."""
    exposure_samples: Annotated[int, Field(ge=2, le=256)] = 9
    """The instants that are averaged over the exposure (raycast)."""
    samples: Annotated[int, Field(ge=1, le=65536)] = 16
    """Paths for each pixel (pathtrace)."""
    bounces: Annotated[int, Field(ge=0, le=64)] = 3
    """How often light may scatter (pathtrace, and raycast with `indirect_light`)."""
    aperture: NonNegative = 0.0
    """The diameter of a thin lens [m]; 0 keeps all in focus (pathtrace)."""
    focus_distance: Positive = 1.0
    """The depth that is sharp with an `aperture` [m] (pathtrace)."""
    denoise: bool = False
    """Take the grain out with Open Image Denoise, which needs the `denoise` extra (pathtrace)."""

    def mount(self) -> Pose:
        if self.look_at is None:
            return super().mount()
        x, y, z = np.subtract(self.look_at, self.xyz)
        aim = Rotation.from_euler("xyz", (0.0, -np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)))
        return np.array([*self.xyz, *aim.as_quat()])

    def idle_keys(self) -> dict[str, str]:
        return super().idle_keys() | ({} if self.aperture else {"focus_distance": "aperture is 0, so all is in focus"})

    def frame_name(self, frame_id: str, suffix: str) -> str:
        given = {"_optical": self.optical_frame_id, "_depth_optical": self.depth_optical_frame_id}
        return given.get(suffix) or super().frame_name(frame_id, suffix)

    @property
    def has_depth(self) -> bool:
        """Whether a depth image is made, for itself or for the cloud."""
        return "depth" in self.channels or "points" in self.channels

    @property
    def has_depth_frame(self) -> bool:
        return self.depth.is_separate or self.depth_optical_frame_id not in (None, self.optical_frame_id)

    @property
    def depth_calibration(self) -> LensOptions:
        return self.depth if self.depth.has_own_lens else self

    @property
    def needs_geoms(self) -> bool:
        """Whether a channel is worked out from an image of the geoms that are seen."""
        return "detections" in self.channels or "flow" in self.channels

    @model_validator(mode="before")
    @classmethod
    def _load_mount(cls, values: Any) -> Any:
        return with_calibrated_mount(values)

    @field_validator("channels")
    @classmethod
    def _check_channels(cls, channels: tuple[str, ...]) -> tuple[str, ...]:
        if not channels or len(set(channels)) < len(channels):
            raise ValueError(f"{list(channels)} must name at least one channel, and none twice")
        return channels

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if self.near >= self.far:
            raise ValueError(f"near ({self.near}) must be less than far ({self.far})")
        if self.look_at is not None and any(self.rpy):
            raise ValueError("look_at and rpy both aim the camera: give one of them")
        if self.depth.is_separate and self.optical_frame_id and self.optical_frame_id == self.depth_optical_frame_id:
            raise ValueError("depth has a lens or a mount of its own, so its frame cannot be optical_frame_id too")
        if self.look_at == self.xyz:
            raise ValueError(f"look_at is {list(self.xyz)}, the camera's own position")
        return self

    @model_validator(mode="after")
    def _check_flow(self) -> Self:
        if "flow" in self.channels and self.rate == 0:
            raise ValueError("flow leads to the next frame, and with `rate: 0` there is none: give a rate")
        if "flow" in self.channels and self.readout_time:
            raise ValueError("flow needs a global shutter: set readout_time to 0")
        return self

    @model_validator(mode="after")
    def _refuse_idle_keys(self) -> Self:
        for key, renderers in _RENDERERS_OF_KEY.items():
            if _is_changed(self, key) and self.renderer not in renderers:
                raise ValueError(f"{key} does nothing with the renderer {self.renderer}: use {' or '.join(renderers)}")
        for key, channels in _CHANNELS_OF_KEY.items():
            if _is_changed(self, key) and not set(channels) & set(self.channels):
                raise ValueError(f"{key} does nothing unless channels has {' or '.join(channels)}")
        for key in ("bounces", "indirect_spacing"):
            if _is_changed(self, key) and self.renderer == "raycast" and not self.indirect_light:
                raise ValueError(f"{key} does nothing with the renderer raycast unless indirect_light is true")
        if _is_changed(self, "exposure_samples") and not self.exposure_time:
            raise ValueError("exposure_samples does nothing without an exposure_time")
        for channel in ("color", "depth"):
            if _is_changed(getattr(self, channel), "compressed") and channel not in self.channels:
                raise ValueError(f"{channel}.compressed does nothing unless channels has {channel}")
        for key in ("target_level", "exposure_lag", "max_gain"):
            if _is_changed(self.color, key) and not self.color.auto_exposure:
                raise ValueError(f"color.{key} does nothing without color.auto_exposure")
        if self.depth.encoding == "both" and "depth" not in self.channels:
            raise ValueError("depth.encoding: both does nothing unless channels has depth")
        if _is_changed(self.color, "jpeg_quality") and self.color.compressed != "jpeg":
            raise ValueError("color.jpeg_quality does nothing unless color.compressed is jpeg")
        return self


def _is_changed(options: Any, key: str) -> bool:
    return bool(getattr(options, key) != type(options).model_fields[key].default)
