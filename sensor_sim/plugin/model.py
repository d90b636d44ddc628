"""The base class of every sensor type, built in or not."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sensor_sim import messages
from sensor_sim.compute.arrays import EnvIndices, Ids, Pose
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import TensorDtype, numpy_dtype, torch
from sensor_sim.compute.workers import Workers
from sensor_sim.messages import markers
from sensor_sim.plugin import registry
from sensor_sim.plugin.branch import Branch
from sensor_sim.plugin.context import Context, ContextT
from sensor_sim.plugin.layout import Shape
from sensor_sim.plugin.memory import BodyUse, Memory
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.outgoing import Outgoing, OutgoingStack, generic_array, stack_of_one
from sensor_sim.plugin.readout import Readout
from sensor_sim.plugin.state import Random, State
from sensor_sim.plugin.world import ReadOnlyWorld

OptionsT = TypeVar("OptionsT", bound=SensorOptions)


class Change(enum.Flag):
    """What was set between two steps."""

    POSE = enum.auto()
    """A link's pose or a joint's position."""
    VELOCITY = enum.auto()
    """A link's or a joint's velocity."""


class SensorModel(Generic[OptionsT]):
    """Subclass as `class Beacon(SensorModel[BeaconOptions], name="beacon")`, with `shape` and `measure`.

    One object serves all sensors of its type that share capture times and a shape. Every value that a hook sees is
    (envs, sensors, *shape), and is written in place. For each capture:

        measure -+-------------> respond ------------> project -> truth
                 +-> disturb --> respond -> readout -> project -> measured
    """

    type_name: ClassVar[str]
    """The class's registered name, or else `module:Class`. It is filled in when the class is defined."""
    options_type: ClassVar[type[SensorOptions]]
    """The class of its options, which is taken from the brackets after `SensorModel`."""

    dtype: ClassVar[Any] = TensorDtype(np.float32)
    """Of the returned tensors: one dtype, or a dict or NamedTuple of them by field, float32 where not named.
    A dtype is torch's or NumPy's."""
    internal_dtype: ClassVar[Any] = None
    """Of the values before `project`, if not `dtype`."""
    error_sections: ClassVar[Mapping[str, str] | None] = None
    """For each internal field that takes error keys, the options' section that holds them, or "" for the sensor's
    own keys. By default every floating-point field takes the sensor's own."""
    length_fields: ClassVar[Mapping[str, str]] = {}
    """For each field whose length varies, the integer field of shape () that says how many of its rows are in use.
    Its `shape` gives the most. Only those rows need be written and are encoded, and tensors are zero beyond them."""
    default_rate: ClassVar[float | None] = None
    """[Hz]; None is every step."""
    timeline_length: ClassVar[int] = 1
    """How many earlier captures `respond` can see through its branch."""
    needs_forces: ClassVar[bool] = False
    """Whether it reads `state.contacts`."""
    needs_wrenches: ClassVar[bool] = False
    """Whether it reads `state.wrenches` or `state.efforts`."""
    threaded: ClassVar[bool] = False
    """Whether the stages run on a thread of the model's own, one capture after another, while physics goes on."""
    skippable: ClassVar[bool] = False
    """Whether captures that nobody reads may be left out: true only if no stage remembers anything."""
    concerns: ClassVar[Change] = Change.POSE | Change.VELOCITY
    """The changes of state that make its last capture stale."""
    checks_every_capture: ClassVar[bool] = True
    """Whether to check that the hooks wrote their output at every capture, or only at the first."""
    uses_numpy: ClassVar[bool] = False
    """Whether the stages are handed NumPy arrays in place of tensors, which saves microseconds before a kernel."""
    stacks_captures: ClassVar[bool] = False
    """Whether the stages can take several captures at once, after physics has passed them. The first axis then has the
    environments of one capture after those of the capture before. A subclass does not inherit this."""
    shows_markers: bool = False
    """Set in `build` by a debug view, to be given `state.markers`."""

    def __init_subclass__(cls, name: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.stacks_captures = vars(cls).get("stacks_captures", False)  # Its own hooks may know nothing of stacks.
        registry.admit(cls, SensorModel, name)

    def __init__(
        self,
        names: list[str],
        options: list[OptionsT],
        bodies: Ids,
        period: float,
        world: ReadOnlyWorld,
        workers: Workers,
        errors: Readout,
        memory: Memory,
        context: Callable[[type[Context]], Any],
        options_by_sensor: Mapping[str, SensorOptions],
    ) -> None:
        """The pipeline makes a model. A type prepares itself in `build`."""
        self.names = names
        """The name of each of its sensors."""
        self.options = options
        """The options of each of its sensors."""
        self.bodies = bodies
        """The id of each sensor's link: its row in `state.bodies` and in the blueprint."""
        self.period = period
        """Seconds between captures; one step for a sensor that samples on demand."""
        self.world = world
        """What it may read of the world."""
        self.n_envs = world.n_envs
        """The number of environments."""
        self.workers = workers
        """The simulation's threads."""
        self.errors = errors
        """What applies the error keys, and knows each field's bias and covariance."""
        self.gpu = errors.gpu
        """Under `device: cuda`, for a model that `suits_gpu`: the GPU on which its hooks' tensors are."""
        self.options_by_sensor = options_by_sensor
        """The options of every sensor in the simulation."""
        # The two underscores keep these from clashing with a subclass's own attributes.
        self.__memory, self.__context, self.__errors = memory, context, errors

    @classmethod
    def shape(cls, options: OptionsT) -> Any:
        """One sensor's returned shape. A NamedTuple of shapes gives that NamedTuple of tensors, a dict a Record."""
        raise TypeError("the class must define this classmethod")

    @classmethod
    def internal_shape(cls, options: OptionsT) -> Any:
        """The shape before `project`, if not `shape`."""
        return cls.shape(options)

    @classmethod
    def resolve(cls, options: OptionsT, world: ReadOnlyWorld) -> OptionsT:
        """The options, with whatever depends on the robot filled in before `shape` is asked."""
        return options

    @classmethod
    def span(cls, options: OptionsT, period: float) -> float:
        """How long a capture lasts after its capture time [s]; delivery waits for its end."""
        return 0.0

    @classmethod
    def lookback(cls, options: OptionsT, period: float) -> float:
        """How far before the capture time the stages look [s]."""
        return 0.0

    @classmethod
    def working_bytes(cls, options: OptionsT, n_envs: int) -> int:
        """What one sensor needs beside its samples, such as tables and `memory`; it counts against `memory_limit`."""
        return 0

    @classmethod
    def stamps_at_end(cls, options: OptionsT) -> bool:
        """Whether messages are stamped at the end of the span."""
        return False

    @classmethod
    def suits_gpu(cls, options: OptionsT) -> bool:
        """Whether `device: cuda` gives its hooks CUDA tensors. Such a model has no `respond`."""
        return False

    def build(self) -> None:
        """Prepare, once, from `self.options`. Raise ConfigError for options that do not suit the world."""

    def reconfigure(self) -> None:
        """`self.options` changed while running. If this raises, they are put back and it is called again."""

    def reset(self, envs: EnvIndices, random: Random) -> None:
        """These environments start, or start over; their `memory` is already back at its initial values."""

    def invalidate(self, envs: EnvIndices, change: Change) -> None:
        """The state of these environments was set, in a way that `concerns` this type."""

    def close(self) -> None:
        """Release what `build` took. A threaded model is closed on its own thread."""

    def memory(
        self, name: str, shape: Shape = (), initial: ArrayLike = 0.0, dtype: Any = np.float64, bodies: BodyUse = None
    ) -> torch.Tensor:
        """An (envs, sensors, *shape) tensor to change in place, which resets and snapshots look after.

        Whatever a model carries between captures belongs in one. A spawn or a deletion renumbers the bodies, so say
        `bodies="rows"` if `shape` starts with a row for each body, or `bodies="ids"` if the values are bodies' ids.
        A deleted body's id becomes -1.
        """
        return torch.from_numpy(self.memory_array(name, shape, initial, dtype, bodies))

    def memory_array(
        self, name: str, shape: Shape = (), initial: ArrayLike = 0.0, dtype: Any = np.float64, bodies: BodyUse = None
    ) -> Array:
        """The same as `memory`, as a NumPy array."""
        return self.__memory.array(f"model {name}", shape, initial, numpy_dtype(dtype), bodies)

    def context(self, context_type: type[ContextT]) -> ContextT:
        """The simulation's one context of this class. Ask for it in `build`."""
        return self.__context(context_type)

    def skips(self, stage: str) -> bool:
        """Whether, with the present options, this type's own "disturb", "respond" or "readout" would do nothing."""
        return False

    def measure(self, state: State, out: Any) -> None:
        """Write the raw physical value, once for both branches."""
        raise NotImplementedError("the class must define `measure` or `measure_both`")

    def measure_both(self, state: State, truth: Any, measured: Any) -> None:
        """In place of `measure`, for a model whose noise is part of its physics."""
        raise NotImplementedError

    def disturb(self, state: State, value: Any) -> None:
        """Add the fluctuation of the phenomenon itself, on the measured branch."""

    def respond(self, state: State, value: Any, branch: Branch) -> None:
        """Apply axis alignment and filters, on each branch."""

    def readout(self, state: State, value: Any) -> None:
        """Apply the error keys, on the measured branch. A subclass that adds to them calls this too."""
        self.__errors.apply(state, value)

    def project(self, state: State, value: Any, out: Any, branch: Branch) -> None:
        """Turn the internal value into the returned one, on each branch.

        A class with this hook declares `internal_shape` or `internal_dtype`. A record's field that has the same name,
        shape and dtype in both is one tensor, and passes through. If the branches are equal and the model has no
        `memory`, one call serves both.
        """

    def ray_directions(self, sensor_index: int, fields: Mapping[str, Any]) -> ArrayLike:
        """Define it to let a `blocked` fault cover a sector: the rays of the field `ranges`, in the mount's frame.

        They are (*shape, 3) or (envs, *shape, 3). `fields` are that sensor's values before `project`, (envs, ...):
        tensors, or NumPy arrays with `uses_numpy`.
        """
        raise NotImplementedError

    def possible_directions(self, sensor_index: int) -> ArrayLike | None:
        """The (..., 3) directions that its rays can ever have, if known: a `blocked` sector with none is refused."""
        return None

    @classmethod
    def topics(cls, options: OptionsT) -> dict[str, str]:
        """The message type of each output, by its name under `/NAME/`."""
        return {"data": "sensor_sim/msg/Array"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message | bytes | None:
        """The message of one of `topics`: from `messages.build`, or as CDR bytes; None to publish nothing."""
        if registry.overrides(type(self), SensorModel, "encode_stack"):
            return self.encode_stack(output, stack_of_one(sample))[0]
        return generic_array(sample)

    def encode_stack(self, output: str, samples: OutgoingStack) -> Sequence[bytes]:
        """In place of `encode`, and faster for small messages: the CDR bytes of each of several samples."""
        raise NotImplementedError

    def latched(self, sensor_index: int) -> dict[str, messages.Message]:
        """Messages to publish once and keep for late subscribers, by their names under `/NAME/`."""
        return {}

    @classmethod
    def frames(cls, options: OptionsT) -> dict[str, Pose]:
        """Further TF frames: poses in the mount's frame, by what their names add to its name."""
        return {}

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """What `draw_debug` shows of a sample, in the mount's frame."""
        return markers.frame()
