"""The keys that every sensor takes."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from sensor_sim.base.options import NonNegative, OneOrMany, Options, Positive, Probability, Seconds, TopicName, Vector3
from sensor_sim.compute.arrays import Pose
from sensor_sim.compute.spatial import pose_from_rpy
from sensor_sim.presets import with_preset

_LARGEST = 1e15  # its square still fits a float32


class ErrorOptions(Options):
    """Readout errors, in the order they are applied. Each is one number, or a list with one for each channel."""

    random_walk: OneOrMany[NonNegative] = (0.0,)
    """Growth of a wandering bias [unit/√s]."""
    bias_instability: OneOrMany[NonNegative] = (0.0,)
    """Standard deviation of a bias that wanders within bounds, as a first-order Gauss-Markov process [unit]."""
    bias_correlation_time: OneOrMany[NonNegative] = (0.0,)
    """The time in which that bias forgets all but 1/e of its past [s]."""
    noise: OneOrMany[NonNegative] = (0.0,)
    """Standard deviation of white noise in each sample [unit]."""
    noise_density: OneOrMany[NonNegative] = (0.0,)
    """White noise [unit/√Hz], in place of `noise`."""
    bias: OneOrMany[float] = (0.0,)
    """A constant offset [unit]."""
    bias_sigma: OneOrMany[NonNegative] = (0.0,)
    """Standard deviation of a further offset, drawn at each reset [unit]."""
    limit: OneOrMany[Positive] | None = None
    """The magnitude at which the reading saturates [unit]."""
    quantization: OneOrMany[NonNegative] = (0.0,)
    """The step that readings are rounded to [unit]; 0 for none."""

    @field_validator("*")
    @classmethod
    def _within_range(cls, value: Any) -> Any:
        for number in value if isinstance(value, tuple) else (value,):
            if isinstance(number, float) and abs(number) > _LARGEST:
                raise ValueError(f"{number:g} is too large to compute with: the limit is {_LARGEST:g}")
        return value

    @model_validator(mode="after")
    def _one_kind_of_noise(self) -> Self:
        if any(self.noise) and any(self.noise_density):
            raise ValueError("noise and noise_density say the same thing: set one of them to 0")
        return self

    @model_validator(mode="after")
    def _instability_has_a_time(self) -> Self:
        channels = zip(itertools.cycle(self.bias_instability), itertools.cycle(self.bias_correlation_time))
        count = max(len(self.bias_instability), len(self.bias_correlation_time))
        if any(deviation and not time for deviation, time in itertools.islice(channels, count)):
            raise ValueError("bias_instability needs a bias_correlation_time above 0")
        return self

    def for_readout(self) -> Self:
        """The errors that the `readout` stage applies. A type that draws some of them itself leaves those out."""
        return self


ERROR_KEYS = tuple(ErrorOptions.model_fields)


class SensorOptions(ErrorOptions):
    """Subclass this to give a sensor type keys of its own."""

    live_keys: ClassVar[frozenset[str]] = frozenset()
    """A type's own keys that may change while running, beside the mount, the error keys, delay, loss and clock."""

    type: str | None = None
    """A registered name, or `module:Class`. In Python the options' class is enough."""
    preset: Annotated[str | None, Field(exclude=True)] = None  # a saved configuration holds the figures instead
    """Fills in `type` and the keys not given: a device that `sensor_sim presets` lists, or a Kalibr IMU file."""
    link: str = "world"
    """The body or URDF link that carries the sensor."""
    xyz: Vector3 = (0.0, 0.0, 0.0)
    """The mount's position in the link's frame [m]."""
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """The mount's roll, pitch and yaw, as in a URDF `<origin>` [rad]."""
    rate: NonNegative | None = None
    """Samples a second [Hz]; 0 samples only on demand. By default 30 for a camera, 10 for a LiDAR, else every step."""
    capture_offset: Seconds = 0.0
    """When the first sample is captured, after the start [s]."""
    delay: Seconds = 0.0
    """From the end of a capture to its delivery [s]; may exceed the period."""
    jitter: Seconds = 0.0
    """The most by which a delivery is later still, drawn uniformly [s]."""
    drop_probability: Probability = 0.0
    """The chance that a sample is lost."""
    clock_offset: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0
    """How far ahead the sensor's own clock is at the start [s]. It shifts stamps and nothing else."""
    clock_drift: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    """How much the sensor's own clock gains [s/s]; 50 ppm is 5e-5."""
    history: Annotated[int, Field(ge=0)] = 0
    """How many delivered samples to keep for `read_history()` and `read_all()`."""
    no_hit_value: float | None = None
    """In Python's tensors, what stands for +inf and NaN, which mean that nothing was measured; -inf, for what is too
    near, is then 0. Messages keep ROS's own values."""
    frame_id: Annotated[str, Field(pattern=r"^[^/\s]\S*$")] | None = None
    """The mount's TF frame; by default the sensor's name."""
    topics: dict[str, TopicName] = {}  # noqa: RUF012 (pydantic copies it)
    """Other names for outputs, such as `{scan: /scan}`."""
    truth: bool = False
    """Also publish the error-free sample, with no delay, under `/NAME/truth/`."""
    timing: bool = False
    """Publish each sample's number, times and pose on `/NAME/timing`."""
    draw_debug: bool = False
    """Publish debug markers on `/NAME/markers`, and show them to debug cameras."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        return with_preset(values, cls.model_fields) if isinstance(values, Mapping) and values.get("preset") else values

    def idle_keys(self) -> dict[str, str]:
        """The keys that do nothing beside the values of the others, each with the reason. Giving one gets a warning."""
        return {}

    def mount(self) -> Pose:
        """The mount's pose in the link's frame."""
        return pose_from_rpy(self.xyz, self.rpy)

    def frame_name(self, frame_id: str, suffix: str) -> str:
        """The name of one of the model's further `frames`."""
        return frame_id + suffix
