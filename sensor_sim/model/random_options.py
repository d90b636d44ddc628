"""The `randomize` section of a parameter file."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field

from sensor_sim.base.options import NonNegative, Options, existing_file
from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.spatial import Array

_MOST_SIGMAS = 4.0
_Numbers = float | Annotated[tuple[float, ...], Field(min_length=1)]


def _plain(value: Any) -> Any:
    """In the types of a parameter file, so that a draw can be recorded."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


class Distribution(Options):
    """Uniform between `low` and `high`, normal about `mean`, or one of `choice`. A list's items are drawn apart."""

    low: _Numbers | None = None
    """The least value, of a uniform or a normal distribution."""
    high: _Numbers | None = None
    """The greatest value."""
    mean: _Numbers | None = None
    """The middle of a normal distribution."""
    sigma: NonNegative | Annotated[tuple[NonNegative, ...], Field(min_length=1)] | None = None
    """Its standard deviation. No draw lies further than 4 of these from the mean."""
    choice: Annotated[tuple[Any, ...], BeforeValidator(_plain), Field(min_length=1)] | None = None
    """Whole values, all equally likely."""

    @pydantic.model_validator(mode="after")
    def _check_combination(self) -> Self:
        given = {key: value for key, value in self if value is not None}
        if set(given) not in ({"choice"}, {"low", "high"}) and set(given) - {"low", "high"} != {"mean", "sigma"}:
            raise ValueError("give low and high, or mean and sigma, or choice")
        if self.choice is None:
            if len({len(value) for value in given.values() if isinstance(value, tuple)}) > 1:
                raise ValueError(f"the lists of {' and '.join(given)} are of different lengths")
            if self.low is not None and self.high is not None and np.greater(self.low, self.high).any():
                raise ValueError("low is above high")
        return self

    @property
    def _shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(np.shape(value) for _, value in self))

    def _numbers(self, draws: Array) -> list[Any]:
        """From standard normal draws, or from those between 0 and 1."""
        if self.mean is None:
            values = self.low + draws * (np.asarray(self.high) - self.low)
        else:
            values = self.mean + draws.clip(-_MOST_SIGMAS, _MOST_SIGMAS) * np.asarray(self.sigma)
        low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
        return list(values.clip(low, high).tolist())

    def extremes(self) -> list[Any]:
        """The values to try, to know that the key takes all that can be drawn."""
        if self.choice is not None:
            return list(self.choice)
        ends = (0.0, 1.0) if self.mean is None else (-_MOST_SIGMAS, _MOST_SIGMAS)
        return self._numbers(np.array([np.full(self._shape, end) for end in ends]))

    def draw(self, seed: int, key: str, envs: EnvIndices, episodes: Array) -> list[Any]:
        """A plain value for each of these environments, in its episode."""
        seeds = keyed_random.env_seeds(seed, [f"randomize {key}"], int(envs.max()) + 1)[envs]
        seeds = keyed_random.derive_all(seeds, keyed_random.text_seed("episode"), episodes)
        if self.choice is not None:
            return [self.choice[int(each * len(self.choice))] for each in keyed_random.draw(seeds, 1, False).flat]
        draws = keyed_random.draw(seeds, int(np.prod(self._shape)), self.mean is not None)
        return self._numbers(draws.reshape(len(envs), *self._shape))


def _by_dotted_key(section: Any) -> Any:
    return dict(_entries(section, "")) if isinstance(section, Mapping) else section


def _entries(section: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Parameters arrive nested at every dot. A distribution is the innermost section."""
    for name, value in section.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and any(isinstance(inner, Mapping) for inner in value.values()):
            yield from _entries(value, f"{key}.")
        elif isinstance(value, Distribution):
            yield key, value
        elif not isinstance(value, Mapping) or (value and not value.keys() & Distribution.model_fields.keys()):
            raise ValueError(f"{key} is {value!r}: give low and high, or mean and sigma, or choice")
        elif key.endswith(".texture") and isinstance(value.get("choice"), list | tuple):
            yield key, {**value, "choice": [str(existing_file(file)) for file in value["choice"]]}
        else:
            yield key, value


Distributions = Annotated[dict[str, Distribution], BeforeValidator(_by_dotted_key)]
"""By the dotted name of what is drawn."""
