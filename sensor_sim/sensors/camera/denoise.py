"""Taking the grain out of a path-traced image, with Intel's Open Image Denoise."""

import importlib
from typing import Any

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import ConfigError


class Denoiser:
    def __init__(self) -> None:
        try:
            self._library: Any = importlib.import_module("pyoidn")
        except (ImportError, OSError) as error:
            advice = "pip install 'sensor_sim[denoise]', on x86-64"
            raise ConfigError(f"denoise: it needs pyoidn, which does not load ({error}): {advice}") from None

    def clean(self, images: Any, is_bgr: bool) -> None:
        """Change each environment's image in place. One on a GPU is cleaned on the host."""
        for image in images:
            if isinstance(image, np.ndarray):
                image[:] = self._cleaned(image, is_bgr)
            else:
                image[:] = image.new_tensor(self._cleaned(image.cpu().numpy(), is_bgr))

    def _cleaned(self, levels: Array, is_bgr: bool) -> Array:
        """Of a (height, width, 3) or grey (height, width) image of 8 bits."""
        order = slice(None, None, -1 if is_bgr else 1)
        rgb = np.broadcast_to(np.atleast_3d(levels), (*levels.shape[:2], 3))[..., order]
        # The grain has a mean of zero in the light, which is the square of the levels.
        light = self._library.denoise(np.square(rgb / np.float32(255)))[..., order]
        light = light if levels.ndim == 3 else light.mean(axis=2)
        return np.rint(255 * np.sqrt(light.clip(0, 1))).astype(np.uint8)
