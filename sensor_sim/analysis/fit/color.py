"""A colour camera's read noise and shot noise."""

import numpy as np

from sensor_sim.analysis.fit.findings import SIGNIFICANT, Curve, Findings, Runs
from sensor_sim.analysis.fit.frame_noise import FRAMES, NoiseByLevel, fit_runs, measure_run, pooled
from sensor_sim.analysis.fit.scatter import clipped_variance, differences, root_and_sigma
from sensor_sim.compute.spatial import Array

_EDGES = np.arange(16.0, 241, 16)  # Beyond these levels the noise is cut off at black or white.
_MOST_MOTION = 1.1
_MOST_SIDE = 320  # Of a larger image, every so many pixels serve.


class ColorFit:
    def __init__(self) -> None:
        self._runs = Runs(FRAMES.length)
        self._noise: list[NoiseByLevel] = []

    def add(self, number: int, image: Array) -> None:
        stride = max(image.shape) // _MOST_SIDE + 1
        for frames in self._runs.add(number, image[::stride, ::stride, 1].astype(np.float32)):
            # A texture that passes by looks like noise, so here the scene must stand still.
            near, far = (clipped_variance(differences(frames[::gap], 1).ravel(), 1) for gap in (1, 3))
            if far <= _MOST_MOTION * near and (measured := measure_run(frames, _EDGES, lambda _: 1.0)):
                self._noise.append(measured[0])

    def fit(self, found: Findings) -> None:
        keys = "color.noise, shot_noise"
        if not self._noise:
            found.untold[keys] = "no four frames in a row show a scene that stands still, between black and white"
            return
        levels, variances, _ = pooled(self._noise, _EDGES)
        found.curves["Colour noise"] = Curve(levels, np.sqrt(variances), "green or gray level", "σ [levels]")
        if variances.max() < 0.2:
            found.untold[keys] = "the levels change by no more than their rounding"
            return
        powers = [0, 1] if np.ptp(levels) > 40 else [0]
        fitted = fit_runs(self._noise, lambda each: (each[:, None] / 255) ** powers, lambda each: 0 * each + 1 / 12)
        source = f"from frame to frame, at levels of {levels[0]:.0f} to {levels[-1]:.0f}"
        for key, weight, sigma in zip(("noise", "shot_noise"), *fitted, strict=False):
            sigma = max(sigma, 0.01 * variances.mean())
            if weight > SIGNIFICANT * sigma:
                found.estimate(f"color.{key}", *root_and_sigma(weight, sigma), "levels", source)
            else:
                most = (weight + SIGNIFICANT * sigma) ** 0.5
                found.untold[f"color.{key}"] = f"the images show only that it is below {most:.2g} levels"
        if len(powers) == 1:
            found.untold["color.shot_noise"] = "the scene has too few levels to tell it from `noise`"
