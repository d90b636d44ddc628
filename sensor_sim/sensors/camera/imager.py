"""Rendering one camera's frames: its lenses, its poses over a capture, and its renderer."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.spatial import OPTICAL_IN_MOUNT, Array
from sensor_sim.plugin import ConfigError, State
from sensor_sim.plugin.kernels import MOST_KNOTS, MOST_RAYS_TRIED, RayContext, Sight
from sensor_sim.render.frames import composed, frames_of
from sensor_sim.render.lens import Lens
from sensor_sim.render.opengl.renderer import PyrenderRenderer
from sensor_sim.render.pathtrace import PathtraceRenderer
from sensor_sim.render.raycast import RaycastRenderer
from sensor_sim.render.renderer import Renderer, Settings, Shot, Targets
from sensor_sim.render.runs import replace_ids
from sensor_sim.sensors.camera.detections import Detector
from sensor_sim.sensors.camera.flow import FlowFinder
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.camera.overlay import draw_markers

_RENDERERS: dict[str, type[Renderer]] = {
    "raycast": RaycastRenderer,
    "pyrender": PyrenderRenderer,
    "pathtrace": PathtraceRenderer,
}
_MOST_DETECTION_KNOTS = 9


class _Tools(NamedTuple):
    renderer: Renderer
    detector: Detector | None


class Imager:
    """Errors name a key of the camera."""

    def __init__(
        self,
        name: str,
        options: CameraOptions,
        context: RayContext,
        labels: Array,
        period: float,
        gpu: Gpu | None,
    ) -> None:
        world = context.world
        self.options, self._step_ns, self._body = options, world.step_ns, world.names.body(options.link)
        self.lens, self.depth_lens = options.lens(), options.depth_calibration.lens()
        mount = frames_of(options.mount())
        self.frame_in_link = composed(mount, frames_of(OPTICAL_IN_MOUNT))
        self.depth_frame_in_link = composed(mount, frames_of(options.depth.optical_pose()))
        for key in ("readout_time", "exposure_time"):
            if options.rate != 0 and getattr(options, key) > period + 1e-9:
                raise ConfigError(f"{key}: {getattr(options, key)} s is longer than the period, {period:.6g} s")
        if options.rate == 0 and options.readout_time:
            raise ConfigError("readout_time: with `rate: 0` every frame is taken in an instant")
        self._flow = FlowFinder(world.blueprint, self.lens) if "flow" in options.channels else None
        if options.needs_geoms:  # The renderer then tells all geoms apart, and the segmentation is made from that.
            self._ids_of_geoms = np.concatenate([[0], labels], dtype=np.int32, casting="unsafe")
            self._geoms = np.empty((world.n_envs, *self.lens.shape), np.int32)  # Reused, since new memory is slow.
            labels = np.arange(1, len(labels) + 1, dtype=np.int32)
        make = functools.partial(self._make_tools, name, context, labels, gpu)
        self._tools = context.prepared(name, options.ignore_links, make)

    def _make_tools(self, name: str, context: RayContext, labels: Array, gpu: Gpu | None) -> _Tools:
        options = self.options
        sights = [self._sight(self.lens, self.frame_in_link)]
        if options.depth.is_separate:
            sights.append(self._sight(self.depth_lens, self.depth_frame_in_link))
        geometry, sights = context.geometry(), [sight for sight in sights if len(sight.directions)]
        hidden = context.hidden(name, geometry, sights, options.ignore_links, options.far)
        shared = {key: value for key, value in options if key in Settings.__dataclass_fields__}
        is_bgr, in_world = options.color.encoding == "bgr8", options.normals_frame == "world"
        settings = Settings(gpu=gpu, labels=labels, is_bgr=is_bgr, normals_in_world=in_world, **shared)
        renderer = _RENDERERS[options.renderer](context.world.blueprint, geometry, hidden, settings)
        detects = "detections" in options.channels
        return _Tools(renderer, Detector(name, options, context.world, geometry, hidden) if detects else None)

    def _sight(self, lens: Lens, frame_in_link: Array) -> Sight:
        optical = lens.spread_directions(math.isqrt(MOST_RAYS_TRIED))
        slants = np.ones(len(optical)) if lens.model == "equidistant" else 1 / optical[:, 2]
        return Sight(self._body, frame_in_link[3], optical @ frame_in_link[:3], self.options.near * slants)

    def link_frames(self, state: State) -> Array:
        """(envs, 4, 3): the link in the world at the capture time."""
        return frames_of(state.bodies[:, self._body])

    def render(self, state: State, sensor: int, out: dict[str, Any]) -> None:
        """Fill the (envs, ...) arrays, which are named after their fields."""
        targets, options = Targets._make(map(out.get, Targets._fields)), self.options
        size = len(state.mounts), *self.lens.shape
        readout_ns = 0 if self._flow else state.span_ns  # The span of a frame with flow is the wait for the next.
        if options.depth.is_separate and targets.depth is not None:
            self._expose(state, sensor, self.depth_lens, self.depth_frame_in_link, Targets(depth=targets.depth), 0)
            targets = targets._replace(depth=None)
        if (options.debug_view or self._flow) and targets.depth is None:
            targets = targets._replace(depth=np.empty(size, np.float32))
        if options.needs_geoms and targets.segmentation is None:
            targets = targets._replace(segmentation=self._geoms)
        if any(target is not None for target in targets):
            self._expose(state, sensor, self.lens, self.frame_in_link, targets, readout_ns)
        if options.needs_geoms:
            self._label(state, targets, readout_ns, out)
        if options.debug_view:
            for env, frame in enumerate(composed(self.link_frames(state), self.frame_in_link)):
                images = targets.color[env], targets.depth[env]
                draw_markers(state.markers[env], self.lens, frame, options.near, *images, options.color.encoding)

    def _label(self, state: State, images: Targets, readout_ns: int, out: dict[str, Any]) -> None:
        """Work out the channels that follow from the geoms in `images.segmentation`, and then put its own ids there."""

        def poses_at(offsets_ns: Any) -> tuple[Array, Array]:
            bodies = state.bodies_at(offsets_ns)
            return composed(frames_of(bodies[:, :, self._body]), self.frame_in_link), bodies

        geoms = images.segmentation
        if detector := self._tools().detector:
            knots = min(1 - (-readout_ns // self._step_ns), _MOST_DETECTION_KNOTS)
            detector.detect(state, geoms, *poses_at(np.arange(knots) * readout_ns // max(1, knots - 1)), out)
        if self._flow and state.span_ns:
            self._flow.fill(state, geoms, images.depth, *poses_at([0, state.span_ns]), out["flow"])
        elif self._flow:  # A capture on demand has no next frame.
            out["flow"][:] = np.nan
        if "segmentation" in out:
            state.parallel(lambda env: replace_ids(self._ids_of_geoms, geoms[env].reshape(-1)), len(geoms))

    def _expose(self, state: State, sensor: int, lens: Lens, frame: Array, out: Targets, readout_ns: int) -> None:
        exposure_ns = 0 if out.color is None else round(self.options.exposure_time * 1e9)
        intervals = min(-(-(exposure_ns + readout_ns) // self._step_ns), MOST_KNOTS - 1)
        offsets_ns = np.linspace(-exposure_ns, readout_ns, intervals + 1).round()
        seeds = state.random.seeds("paths")[:, sensor].copy()

        def shot(bodies: Array) -> Shot:
            frames = composed(frames_of(bodies[:, :, self._body]), frame)
            return Shot(lens, frames, bodies, readout_ns, exposure_ns, seeds)

        bodies, jumps_ns = state.bodies_at(offsets_ns), state.jump_ns - state.time_ns
        jumped = np.flatnonzero((jumps_ns > 0) & (jumps_ns <= readout_ns))
        if not len(jumped):
            self._tools().renderer.render(shot(bodies), out, state.parallel)
            return
        # The state was set during the readout. The rows on each side of that are drawn as if the other side held still.
        before, after = bodies, bodies.copy()
        for env in jumped:
            is_after = offsets_ns >= jumps_ns[env]
            before[env, is_after], after[env, ~is_after] = state.bodies_at([jumps_ns[env] - 1, jumps_ns[env]])[env]
        later = Targets(*(None if target is None else target + 0 for target in out))
        self._tools().renderer.render(shot(before), out, state.parallel)
        self._tools().renderer.render(shot(after), later, state.parallel)
        for env in jumped:
            first_row = -(-int(jumps_ns[env]) * (lens.height - 1) // readout_ns)
            for target, source in zip(out, later, strict=True):
                if target is not None:
                    target[env, first_row:] = source[env, first_row:]
