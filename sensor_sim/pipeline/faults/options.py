"""The keys of a fault. `delay_relay` shares them, so this loads neither torch nor MuJoCo."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sensor_sim.base.options import Options, Probability, Seconds

Share = Annotated[float, Field(ge=0, le=1)]
Degrees = Annotated[float, Field(ge=-360, le=360)]

# For each type, the keys that it needs and those that it may have, beside `start` and `end`.
_KEYS = {
    "outage": ((), ()),
    "freeze": ((), ()),
    "stall": (("end",), ()),
    "duplicate": ((), ("probability",)),
    "reorder": ((), ("probability",)),
    "spike": (("size",), ("probability", "field")),
    "blocked": ((), ("sector_deg", "region", "smear")),
    "set": (("values",), ("ramp",)),
}
_SHORTEST = 1e-9  # s


class FaultSchedule(Options):
    """What a fault has that needs no knowledge of a sensor."""

    type: Literal["outage", "freeze", "stall", "duplicate", "reorder", "spike", "blocked", "set"]
    """What goes wrong."""
    start: Seconds | None = None
    """It acts on the samples captured from this time on [s after `start_time`]. By default from when it is added."""
    end: Seconds | None = None
    """It acts on those captured before this time [s after `start_time`]. By default it lasts."""
    probability: Probability | None = None
    """For `duplicate`, `reorder` and `spike`: the chance for each sample; by default 1."""

    @property
    def chance(self) -> float:
        return 1.0 if self.probability is None else self.probability

    @model_validator(mode="after")
    def _check_for_type(self) -> Self:
        if self.end is not None and self.end - (self.start or 0) < _SHORTEST / 2:
            raise ValueError(f"it ends at {self.end:g} s, which is not after its start at {self.start or 0:g} s")
        needed, allowed = _KEYS[self.type]
        given = {key for key, value in self if value is not None}
        if missing := set(needed) - given:
            raise ValueError(f"a fault of type {self.type} needs `{min(missing)}`")
        if idle := given - {"sensor", "type", "start", "end", *needed, *allowed}:
            owners = [name for name, (needs, may_have) in _KEYS.items() if min(idle) in needs + may_have]
            raise ValueError(f"`{min(idle)}` does nothing for the type {self.type}: it is for {', '.join(owners)}")
        return self


class FaultOptions(FaultSchedule):
    """One fault of one sensor."""

    sensor: str
    """The sensor's name."""
    size: Annotated[float, Field(ge=-1e15, le=1e15)] | None = None
    """For `spike`: what is added to every value of the sample, in the field's unit."""
    field: str | None = None
    """For `spike`: the one field that it hits; by default all that take error keys."""
    sector_deg: tuple[Degrees, Degrees] | None = None
    """For a `blocked` LiDAR: the azimuths from the first anticlockwise to the second."""
    region: tuple[Share, Share, Share, Share] | None = None
    """For a `blocked` image: the left, top, right and bottom edges, as shares of its width and height."""
    smear: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For `blocked`: blur over this many pixels or columns to each side. Without it nothing is measured there."""
    values: dict[str, Any] | None = None
    """For `set`: live keys of the sensor, and the values that they take."""
    ramp: Seconds | None = None
    """For `set`: how long the keys take to reach their values [s]; by default they jump."""

    @field_validator("values")
    @classmethod
    def _fit_to_save(cls, values: Any) -> Any:
        """A program may give tuples, arrays and tensors."""
        return json.loads(
            json.dumps(values, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each))
        )

    @model_validator(mode="after")
    def _check_extent(self) -> Self:
        if self.type == "blocked" and (self.sector_deg is None) == (self.region is None):
            raise ValueError("a fault of type blocked needs either `sector_deg`, for a LiDAR, or `region`, for images")
        if self.region and not (self.region[0] < self.region[2] and self.region[1] < self.region[3]):
            raise ValueError(f"region {list(self.region)} is empty: give left, top, right and bottom")
        if self.sector_deg and self.sector_deg[0] == self.sector_deg[1]:
            raise ValueError(f"sector_deg {list(self.sector_deg)} is empty")
        if self.values == {}:
            raise ValueError("`values` is empty")
        return self
