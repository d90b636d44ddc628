"""The errors that users see, and the wording they share."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

_MOST_CHOICES_LISTED = 60
_MISSPELT_FROM = 0.8  # By difflib's measure, `wrold` is this near `world`, and `world_frame` less near.


class ConfigError(ValueError):
    """Bad input: a file, option or command that was refused before it changed anything."""


class SimulationError(RuntimeError):
    """A run that cannot go on."""

    def __init__(self, *message: object, envs: Iterable[int] = ()) -> None:
        super().__init__(*message)
        self.envs: list[int] = list(envs)
        """The environments whose physics has failed, if that is the cause. A reset of them lets the run go on."""


@contextlib.contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Start the message of any ConfigError with what it is about."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{subject}: {error}") from None


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, after a space; empty if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def is_misspelling(name: str, choices: Iterable[str]) -> bool:
    """Whether `name` is so near one of the choices that it can hardly be meant as another word."""
    word, words = name.lower(), [choice.lower() for choice in choices]
    return bool(difflib.get_close_matches(word, words, cutoff=_MISSPELT_FROM)) or sorted(word) in map(sorted, words)


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is no valid `kind`, with the nearest valid name and the others."""
    valid = sorted(choices)
    listed = ", ".join(valid[:_MOST_CHOICES_LISTED]) or "none"
    if len(valid) > _MOST_CHOICES_LISTED:
        listed += f" and {len(valid) - _MOST_CHOICES_LISTED} more"
    return f"unknown {kind} {name!r}.{did_you_mean(name, valid)} Valid choices: {listed}"
