"""The world of a bag, from its scene's markers and its frames."""

import collections
import struct

from sensor_sim.messages.shapes import unpack
from sensor_sim.viewing.browser.poses import WORLD, PoseTree
from sensor_sim.viewing.browser.world.from_markers import shapes_of_markers
from sensor_sim.viewing.browser.world.look import WorldLook


def look_of_bag(scene: bytes | None, frames: PoseTree) -> tuple[WorldLook, tuple[str, ...]]:
    """`frames` has the bag's TF messages from about the time of the scene. Also returns what is not as it should be."""
    try:
        shapes, left_out = shapes_of_markers(unpack(scene) if scene else (), frames)
        warnings = [f"{left_out} of the scene's markers cannot be drawn."] if left_out else []
    except (struct.error, ValueError, OSError) as error:
        shapes, warnings = [], [f"The scene is not shown, since it cannot be read: {error}"]
    carriers = {shape.frame for shape in shapes}
    if unknown := sorted(frame for frame in carriers if frames.pose(frame) is None):
        warnings.append(f"The bag's TF lacks {len(unknown)} of the links, such as {unknown[0]!r}. They are not shown.")
    # A robot whose links are not shown still has clouds, which would lie beside the scenery.
    placed = carriers.difference(unknown).union(frames.frames) if shapes else ()
    if loose := sorted({frames.ancestors(frame)[-1] for frame in placed} - {WORLD}):
        warnings.append(
            f"The bag does not say where {loose[0]!r} is in the world, so it is drawn at the origin. The robot and its"
            " clouds may be out of place."
        )
    # A top link hangs from the world or from a frame such as `odom`. A robot's has the most frames and shapes below it.
    weights, moving = collections.Counter[str](), set[str]()
    for frame in (*frames.frames, *carriers):
        line = frames.ancestors(frame)
        top = line[-1] if line[-1] in carriers - {WORLD} or len(line) == 1 else line[-2]
        weights[top] += 1
        if frames.carrier(frame)[0] != WORLD:
            moving.add(top)
    subjects = [top for top, _ in weights.most_common() if top in moving and top not in unknown]
    roaming = frozenset(top for top in subjects[:1] if frames.carrier(top)[0] != WORLD)
    return WorldLook(lambda: shapes, subjects, roaming=roaming), tuple(warnings)
