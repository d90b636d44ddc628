"""An event camera, whose pixels each report when their log brightness has changed by a threshold."""

import logging
import math
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim import messages
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.keyed_random import derive, normal, uniform
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array, rotation_matrices
from sensor_sim.messages import markers
from sensor_sim.messages.events import EVENT_PACKET, LONGEST_SIDE, Events, event_packet, event_picture
from sensor_sim.plugin import (
    LIVE_LENS_KEYS,
    Branch,
    Change,
    ErrorOptions,
    NonNegative,
    Outgoing,
    Random,
    SceneCamera,
    SceneCameraOptions,
    SensorModel,
    State,
    image_message,
)

_log = logging.getLogger(__name__)

_OPTICAL = "_optical"
_GAMMA = 2.2  # A rendered level is the light to the power of one over this.
_LEAST_THRESHOLD = 0.01
_MOST_BRIGHTNESS = 20.0  # Errors cannot take the log brightness further from 0, which bounds a pixel's events.
_FRUSTUM_LENGTH = 0.2  # m
_USABLE_ERROR_KEYS = ("noise", "bias", "limit", "quantization")
# What a pixel remembers: its last log brightness, the one that it compares with, and when it next wakes up [s].
_LEVEL, _REFERENCE, _WAKES = range(3)
_AWAKE = -1.0


class EventCameraOptions(SceneCameraOptions):
    """The error keys are those of each rendering's log brightness."""

    live_keys: ClassVar[frozenset[str]] = LIVE_LENS_KEYS | {
        *("contrast_threshold", "threshold_sigma", "refractory_period", "noise_rate", "noise_rate_sigma")
    }

    contrast_threshold: Annotated[float, Field(ge=_LEAST_THRESHOLD)] = 0.2
    """The change of the natural logarithm of brightness that makes an event."""
    threshold_sigma: NonNegative = 0.0
    """Standard deviation of that threshold between pixels and polarities, drawn at each reset."""
    refractory_period: Annotated[float, Field(ge=0, le=10)] = 0.0
    """How long a pixel is blind after an event [s]. It then compares with the brightness at which it wakes."""
    noise_rate: Annotated[float, Field(ge=0, le=1000)] = 0.0
    """Events that come at random, in the mean pixel [Hz]."""
    noise_rate_sigma: Annotated[float, Field(ge=0, le=3)] = 0.0
    """Standard deviation of that rate's natural logarithm between pixels, drawn at each reset. It makes hot pixels."""
    dark_level: Annotated[float, Field(ge=1e-6, le=1)] = 0.01
    """What a pixel sees in the dark, as a share of white. It is added before the logarithm."""
    renderings: Annotated[int, Field(ge=1, le=1000)] = 4
    """How often the scene is drawn for each packet. Between two renderings the log brightness changes evenly."""
    max_events: Annotated[int, Field(ge=1, le=2**26)] | None = None
    """The most in a packet; by default four for each pixel. Beyond it they are thinned evenly, with a warning."""

    @model_validator(mode="after")
    def _check_events(self) -> Self:
        if self.rate == 0:
            raise ValueError("events happen between two times, and with `rate: 0` there are none: give a rate")
        if max(self.lens().shape) > LONGEST_SIDE:
            raise ValueError(f"width and height must be at most {LONGEST_SIDE}, which is all that a packet can address")
        for key, field in ErrorOptions.model_fields.items():
            if key not in _USABLE_ERROR_KEYS and getattr(self, key) != field.default:
                raise ValueError(f"{key} has no meaning for events: use noise, noise_rate or threshold_sigma")
        return self


class _Circuit(NamedTuple):
    threshold: float
    threshold_sigma: float
    pixel_seed: np.uint64
    """Of what sets each pixel apart for an episode."""
    refractory_period: float
    noise_rate: float
    noise_rate_sigma: float
    noise_seed: np.uint64


class EventCamera(SensorModel[EventCameraOptions], name="event_camera"):
    """A sample is a packet: the events of one period, in the order of their `times` after its stamp."""

    dtype: ClassVar[Any] = {"polarities": np.int8, **dict.fromkeys(("x", "y", "count", "lost"), np.int32)}
    length_fields: ClassVar[dict[str, str]] = dict.fromkeys(Events._fields, "count")
    default_rate = 50.0
    threaded = True
    concerns = Change.POSE
    checks_every_capture = False
    uses_numpy = True

    @classmethod
    def shape(cls, options: EventCameraOptions) -> dict[str, tuple[int, ...]]:
        most = options.max_events or 4 * math.prod(options.lens().shape)
        return {**dict.fromkeys(Events._fields, (most,)), "count": (), "lost": ()}

    @classmethod
    def internal_shape(cls, options: EventCameraOptions) -> dict[str, tuple[int, ...]]:
        return {"brightness": (*options.lens().shape, options.renderings)}

    @classmethod
    def span(cls, options: EventCameraOptions, period: float) -> float:
        return period

    @classmethod
    def working_bytes(cls, options: EventCameraOptions, n_envs: int) -> int:
        return math.prod(options.lens().shape) * (16 + n_envs * (48 + 8 * options.renderings))

    def build(self) -> None:
        shape = (*self.options[0].lens().shape, 3)
        self._pixels = {
            is_truth: self.memory_array(name, shape, np.nan) for name, is_truth in (("true", True), ("own", False))
        }
        self._pixel_seeds = self.memory_array("thresholds", dtype=np.uint64)
        self._cameras: dict[int, tuple[object, SceneCamera]] = {}
        self.reconfigure()

    def reconfigure(self) -> None:
        for sensor, options in enumerate(self.options):
            view = options.lens(), options.xyz, options.rpy
            if sensor not in self._cameras or self._cameras[sensor][0] != view:
                self._cameras[sensor] = view, SceneCamera(self, sensor)

    def reset(self, envs: Array, random: Random) -> None:
        self._pixel_seeds[envs] = random.seeds("thresholds")[envs]

    def measure(self, state: State, out: Any) -> None:
        state.extras = {"number": np.full(state.mounts.shape[:2], state.index or 0)}
        for sensor, options in enumerate(self.options):
            camera = self._cameras[sensor][1]
            logarithms = np.log((np.arange(256) / 255) ** _GAMMA + options.dark_level).astype(np.float32)
            if (is_new := np.isnan(self._pixels[True][:, sensor, 0, 0, _LEVEL])).any():
                first = logarithms[camera.render(state, grey=True)][is_new]
                for pixels in self._pixels.values():
                    pixels[is_new, sensor] = np.stack([first, first, np.full_like(first, _AWAKE)], axis=-1)
            for index in range(options.renderings):
                offset_ns = state.span_ns * (index + 1) // options.renderings
                out.brightness[:, sensor, :, :, index] = logarithms.take(camera.render(state, offset_ns, grey=True))

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        noise_seeds, has_errors = state.random.seeds("noise events"), float(not branch.is_truth)

        def fire(task: int) -> None:
            place = divmod(task, len(self.options))
            options, pixels = self.options[place[1]], self._pixels[branch.is_truth][place]
            circuit = _Circuit(
                threshold=options.contrast_threshold,
                threshold_sigma=options.threshold_sigma * has_errors,
                pixel_seed=self._pixel_seeds[place],
                refractory_period=options.refractory_period,
                noise_rate=options.noise_rate * has_errors,
                noise_rate_sigma=options.noise_rate_sigma,
                noise_seed=noise_seeds[place],
            )
            events = Events(*(getattr(out, name)[place] for name in Events._fields))
            made = _packet(value.brightness[place], state.span_ns / 1e9, circuit, pixels, events)
            out.count[place] = min(made, len(events.times))
            out.lost[place] = min(made - int(out.count[place]), np.iinfo(np.int32).max)

        state.parallel(fire, out.count.size)
        for sensor in np.flatnonzero(out.lost.any(axis=0)):
            self.world.warn_once(
                _log,
                f"sensor {self.names[sensor]!r} makes more than {out.times.shape[2]} events in a packet, so they are"
                " thinned: raise its max_events or its rate",
            )

    @classmethod
    def frames(cls, options: EventCameraOptions) -> dict[str, Array]:
        return {_OPTICAL: OPTICAL_IN_MOUNT}

    @classmethod
    def topics(cls, options: EventCameraOptions) -> dict[str, str]:
        return {
            "events": EVENT_PACKET,
            "image_raw": "sensor_msgs/msg/Image",
            "camera_info": "sensor_msgs/msg/CameraInfo",
        }

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        header, options = sample.header(_OPTICAL), sample.options
        if output == "camera_info":
            return options.camera_info(header)
        events, shape = Events(*(getattr(sample.data, name) for name in Events._fields)), options.lens().shape
        if output == "image_raw":
            return image_message(header, event_picture(shape, events), "mono8")
        pace = 1 if sample.is_truth else 1 + options.clock_drift
        events = events._replace(times=events.times * pace)
        return event_packet(header, shape, int(sample.extras.get("number", 0)), round(sample.span_ns * pace), events)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        corners = sample.options.lens().corner_directions() @ rotation_matrices(OPTICAL_IN_MOUNT[3:]).T
        return markers.frustum(_FRUSTUM_LENGTH * corners[np.isfinite(corners).all(axis=1)])


def _packet(brightness: Array, span: float, circuit: _Circuit, pixels: Array, out: Events) -> int:
    """Fill `out` in the order of time, and move `pixels` on. Returns how many events there were before any thinning."""
    if not span:  # A capture on demand is an instant.
        return 0
    before, room = pixels.copy(), len(out.times)
    if (made := _fire(brightness, span, circuit, pixels, out, 1, 1)) > room:
        _fire(brightness, span, circuit, before, out, room, made)
    # The bits of a positive float sort as it does. With the row below them, this is a stable sort, but a faster one.
    bits = out.times[: min(made, room)].view(np.int32).astype(np.int64)
    order = np.sort(bits << 32 | np.arange(len(bits))) & 0xFFFFFFFF
    for field in out:
        field[: len(order)] = field[order]
    return made


@kernel(_nrt=False)
def _fire(brightness: Array, span: float, circuit: _Circuit, pixels: Array, out: Events, kept: int, among: int) -> int:
    """Write `kept` of every `among` events, as far as there is room, and count them all."""
    height, width, renderings = brightness.shape
    interval, made = span / renderings, 0
    for y in range(height):
        for x in range(width):
            level, reference, wakes = pixels[y, x, _LEVEL], pixels[y, x, _REFERENCE], pixels[y, x, _WAKES]
            rise, fall = _threshold(circuit, 2 * (y * width + x)), _threshold(circuit, 2 * (y * width + x) + 1)
            for index in range(renderings):
                new = float(brightness[y, x, index])
                new = level if math.isnan(new) else min(max(new, -_MOST_BRIGHTNESS), _MOST_BRIGHTNESS)
                start, change = index * interval, new - level
                while wakes < start + interval:
                    if wakes != _AWAKE:
                        reference, wakes = level + change * max(wakes - start, 0.0) / interval, _AWAKE
                    if -fall < new - reference < rise:
                        break
                    is_brighter = new > reference
                    crossed = reference + rise if is_brighter else reference - fall
                    # A threshold that was lowered while running may have been crossed already.
                    is_ahead = level < crossed if is_brighter else level > crossed
                    time = start + (interval * (crossed - level) / change if is_ahead else 0.0)
                    made = _emit(out, made, kept, among, time, x, y, is_brighter)
                    wakes = time + circuit.refractory_period
                level = new
            pixels[y, x, _LEVEL], pixels[y, x, _REFERENCE] = level, reference
            pixels[y, x, _WAKES] = wakes if wakes == _AWAKE else max(wakes - span, 0.0)
            if circuit.noise_rate and not math.isnan(brightness[y, x, 0]):
                rate = _noise_rate(circuit, 2 * height * width + y * width + x)
                seed, time, draw = derive(circuit.noise_seed, y * width + x), 0.0, 0
                while (time := time - math.log1p(-uniform(seed, draw)) / rate) < span:  # It is a Poisson process.
                    made = _emit(out, made, kept, among, time, x, y, uniform(seed, draw + 1) < 0.5)
                    draw += 2
    return made


@kernel(forceinline=True)
def _noise_rate(circuit: _Circuit, index: int) -> float:
    """Log-normal between pixels, with `noise_rate` as its mean."""
    sigma = circuit.noise_rate_sigma
    return circuit.noise_rate * (math.exp(sigma * (normal(circuit.pixel_seed, index) - sigma / 2)) if sigma else 1.0)


@kernel(forceinline=True)
def _threshold(circuit: _Circuit, index: int) -> float:
    if not circuit.threshold_sigma:
        return circuit.threshold
    return max(circuit.threshold + circuit.threshold_sigma * normal(circuit.pixel_seed, index), _LEAST_THRESHOLD)


@kernel(forceinline=True, _nrt=False)
def _emit(out: Events, made: int, kept: int, among: int, time: float, x: int, y: int, is_brighter: bool) -> int:
    row = made * kept // among  # Of those that share a row, the last stays.
    if row < len(out.times):
        out.times[row], out.x[row], out.y[row], out.polarities[row] = time, x, y, 1 if is_brighter else -1
    return made + 1
