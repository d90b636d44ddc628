"""The truth or the measured side of a sensor's stages, with its earlier values."""

from typing import Any

import numpy as np

from sensor_sim.compute.tensors import torch
from sensor_sim.plugin.layout import Fields, Layout
from sensor_sim.plugin.memory import Memory

_INPUT, _OUTPUT = 0, 1


class Branch:
    """Until enough captures have passed since a reset, earlier values repeat the first input."""

    def __init__(self, is_truth: bool, layout: Layout, memory: Memory, timeline_length: int) -> None:
        self.is_truth = is_truth
        """Whether this is the truth, and not the measured value."""
        self._layout, self._length = layout, timeline_length
        self._timelines: Fields = {}
        if timeline_length:
            prefix = "truth" if is_truth else "measured"
            self._is_first = memory.array(f"{prefix} is first", (), True, np.bool_)
            for name, shape, dtype in layout.fields:  # the last row holds the capture under way
                self._timelines[name] = memory.array(f"{prefix} {name}", (2, timeline_length + 1, *shape), 0, dtype)

    @property
    def is_first(self) -> "torch.Tensor":
        """(envs, sensors): whether this is the first capture since the start or a reset."""
        self._check(1)
        return torch.from_numpy(self._is_first.copy())

    def previous(self, captures_ago: int = 1) -> Any:
        """What `respond` made of an earlier capture, free of readout errors."""
        return self._earlier(_OUTPUT, captures_ago)

    def previous_input(self, captures_ago: int = 1) -> Any:
        """What `respond` was given in an earlier capture."""
        return self._earlier(_INPUT, captures_ago)

    def _earlier(self, side: int, captures_ago: int) -> Any:
        self._check(captures_ago)
        return self._layout.tensors(self._timelines, lambda timeline: timeline[:, :, side, captures_ago - 1].copy())

    def _check(self, captures_ago: int) -> None:
        if not 1 <= captures_ago <= self._length:
            raise IndexError(f"asked for {captures_ago} captures ago, but timeline_length is {self._length}")

    def note_input(self, inputs: Fields) -> None:
        """The pipeline calls this before `respond`."""
        for name, timeline in self._timelines.items():
            timeline[:, :, _INPUT, -1] = inputs[name]
            if self._is_first.any():
                timeline[self._is_first] = inputs[name][self._is_first][:, None, None]

    def note_output(self, outputs: Fields) -> None:
        """The pipeline calls this after `respond`."""
        for name, timeline in self._timelines.items():
            timeline[:, :, _OUTPUT, -1] = outputs[name]
            timeline[:, :, :, 1:-1] = timeline[:, :, :, :-2]
            timeline[:, :, :, 0] = timeline[:, :, :, -1]
            self._is_first[:] = False
