"""The lines of KITTI's object labels."""

import collections
import itertools
import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.analysis.export.detections import best_guess, check_labels, pixel_box
from sensor_sim.analysis.export.warping import Rectifier
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.render.lens import Lens

_log = logging.getLogger(__name__)

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_ENDLESS = 1000.0  # A box with a longer edge [m] is that of a plane.
_NEAREST = 0.05  # [m]
_UNHIDDEN, _PARTLY_HIDDEN = 0.95, 0.5  # These are the least visible shares for KITTI's levels 0 and 1.
_MOST_GROWTH = 1.25


class Labeller:
    def __init__(self, rectifier: Rectifier, wanted: Sequence[str], is_simulated: bool) -> None:
        self._rectifier, self._wanted, self._is_simulated = rectifier, wanted, is_simulated
        self._seen, self._grown = set[str](), collections.Counter[str]()

    def lines(self, solids: Message, outlines: Message | None, to_rectified: Array) -> Iterator[str]:
        """From a Detection3DArray, and the Detection2DArray of the whole outlines if there is one."""
        outline_by_id = {each.id: pixel_box(each) for each in outlines.detections} if outlines else {}
        for detection in solids.detections:
            guess, size = best_guess(detection), detection.bbox.size
            self._seen.add(guess.class_id)
            edges = np.array([size.x, size.y, size.z])
            if (self._wanted and guess.class_id not in self._wanted) or edges.max() > _ENDLESS:
                continue
            middle, turn = detection.bbox.center.position, detection.bbox.center.orientation
            axes = to_rectified[:3, :3] @ Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
            centre = to_rectified[:3] @ (middle.x, middle.y, middle.z, 1)
            box, truncation = _projected(centre + _CORNERS * edges @ axes.T, self._rectifier.pinhole)
            if detection.id in outline_by_id:
                box = self._rectifier.box(outline_by_id[detection.id])
            if (box[2:] < box[:2]).any() or truncation == 1:  # The rectified image does not show it.
                continue
            # KITTI's box turns only about the camera's y, so this is the upright one that holds the true box.
            heading = math.atan2(-axes[2, 0], axes[0, 0])
            length, height, width = np.abs(Rotation.from_euler("y", -heading).as_matrix() @ axes) @ edges
            if length * height * width > _MOST_GROWTH * edges.prod():
                self._grown[guess.class_id] += 1
            alpha = math.remainder(heading - math.atan2(centre[0], centre[2]), math.tau)
            occlusion = (guess.score < _UNHIDDEN) + (guess.score < _PARTLY_HIDDEN) if self._is_simulated else 3
            values = (alpha, *box, height, width, length, centre[0], centre[1] + height / 2, centre[2], heading)
            name = "_".join(guess.class_id.split()) or "Misc"
            yield f"{name} {truncation:.2f} {occlusion} {' '.join(f'{value:.4f}' for value in values)}"

    def finish(self) -> None:
        check_labels(self._wanted, self._seen)
        if self._grown:
            _log.warning(
                "%d boxes, of %s, are tilted against the camera. Upright, as in KITTI, they are over %.0f%% too large",
                self._grown.total(),
                ", ".join(name for name, _ in self._grown.most_common(5)),
                100 * (_MOST_GROWTH - 1),
            )


def _projected(corners: Array, lens: Lens) -> tuple[Array, float]:
    """The rectangle around a box's image, cut to the image, and the share of its area that was cut off."""
    starts, ends = corners[_EDGES.T]
    crosses = (starts[:, 2] < _NEAREST) != (ends[:, 2] < _NEAREST)
    starts, spans = starts[crosses], (ends - starts)[crosses]
    points = np.vstack([corners[corners[:, 2] >= _NEAREST], starts + spans * (_NEAREST - starts[:, 2:]) / spans[:, 2:]])
    if not len(points):
        return np.zeros(4), 1.0
    seen = (points / points[:, 2:] @ lens.matrix.T)[:, :2]
    whole = np.array([seen.min(axis=0), seen.max(axis=0)])
    cut = whole.clip(0, (lens.width - 1, lens.height - 1))
    return cut.ravel(), 1 - float(np.prod(cut[1] - cut[0]) / max(np.prod(whole[1] - whole[0]), 1e-12))
