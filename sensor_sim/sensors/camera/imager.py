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
from sensor_sim.render.runs import look_up_ids
from sensor_sim.sensors.camera.detections import Detector
from sensor_sim.sensors.camera.flow import FlowFinder
from sensor_sim.sensors.camera.options import CameraOptions
from sensor_sim.sensors.camera.overlay import draw_markers

_RENDERERS: dict[str, type[Renderer]] = {
    "raycast": RaycastRenderer,
    "pyrender": PyrenderRenderer,
    "pathtrace": PathtraceRenderer,
}
_LEAST_JUMP = 1e-5  # m or rad; nothing moves so far in a nanosecond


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
        unseen: Array | tuple[()] = (),
        geoms: Array | None = None,
    ) -> None:
        """It sees through the geoms in `unseen`, as it does through its housing.

        `geoms`, of shape (envs, height, width), is given 1 + the geom that each pixel of a frame shows, or 0.
        """
        world, self._unseen = context.world, unseen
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
        if options.needs_geoms and geoms is None:
            geoms = np.empty((world.n_envs, *self.lens.shape), np.int32)  # Reused, since new memory is slow.
        self._geoms = geoms
        if geoms is not None:  # The renderer then tells all geoms apart, and the segmentation is made from that.
            self._ids_of_geoms = np.concatenate([[0], labels], dtype=np.int32, casting="unsafe")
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
        if len(self._unseen):
            hidden = geometry.hide(np.array([*hidden.geoms, *self._unseen]), np.array([*hidden.triangles], int))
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
        """Fill the (envs, ...) arrays, which are named after their fields, or `color_depth` for the colour lens's."""
        targets, options = Targets._make(map(out.get, Targets._fields)), self.options
        size = len(state.mounts), *self.lens.shape
        readout_ns = 0 if self._flow else state.span_ns  # The span of a frame with flow is the wait for the next.
        if options.depth.is_separate and targets.depth is not None:
            self.render_depth(state, sensor, targets.depth)
            targets = targets._replace(depth=None)
        if "color_depth" in out:
            targets = targets._replace(depth=out["color_depth"])
        if (options.debug_view or self._flow) and targets.depth is None:
            targets = targets._replace(depth=np.empty(size, np.float32))
        if self._geoms is not None:
            targets = targets._replace(segmentation=self._geoms)
        if any(target is not None for target in targets):
            self._expose(state, sensor, self.lens, self.frame_in_link, targets, readout_ns)
        if self._geoms is not None:
            self._label(state, targets, readout_ns, out)
        if options.debug_view:
            for env, frame in enumerate(composed(self.link_frames(state), self.frame_in_link)):
                images = targets.color[env], targets.depth[env]
                draw_markers(state.markers[env], self.lens, frame, options.near, *images, options.color.encoding)

    def render_depth(self, state: State, sensor: int, depth: Any, ids: Any = None, chosen: Array | None = None) -> None:
        """The depth camera's view alone: its depths, and the labels of what it shows. Either may be None."""
        readout_ns = state.span_ns if self.options.readout_time and not self.options.depth.is_separate else 0
        targets = Targets(depth=depth, segmentation=ids)
        self._expose(state, sensor, self.depth_lens, self.depth_frame_in_link, targets, readout_ns, chosen)

    def _label(self, state: State, images: Targets, readout_ns: int, out: dict[str, Any]) -> None:
        """Work out the channels that follow from the geoms in `images.segmentation`."""

        def with_frames(bodies: Array) -> tuple[Array, Array]:
            return composed(frames_of(bodies[:, :, self._body]), self.frame_in_link), bodies

        geoms = images.segmentation
        if detector := self._tools().detector:
            sides, first_rows = self._knots(state, self.lens, 0, readout_ns)
            detector.detect(state, geoms, [with_frames(bodies) for bodies in sides], first_rows, out)
        if self._flow and state.span_ns:
            self._flow.fill(state, geoms, images.depth, *with_frames(state.bodies_at([0, state.span_ns])), out["flow"])
        elif self._flow:  # A capture on demand has no next frame.
            out["flow"][:] = np.nan
        if "segmentation" in out:
            ids, table = out["segmentation"], self._ids_of_geoms
            state.parallel(lambda env: look_up_ids(table, geoms[env].reshape(-1), ids[env].reshape(-1)), len(geoms))

    def _expose(
        self,
        state: State,
        sensor: int,
        lens: Lens,
        frame: Array,
        out: Targets,
        readout_ns: int,
        chosen: Array | None = None,
    ) -> None:
        # A readout's rows are posed between the exposure's knots, so two renderings of its depth must both have those.
        exposure_ns = round(self.options.exposure_time * 1e9) if out.color is not None or readout_ns else 0
        seeds = state.random.seeds("paths")[:, sensor].copy()

        def draw(bodies: Array, targets: Targets) -> None:
            frames = composed(frames_of(bodies[:, :, self._body]), frame)
            shot = Shot(lens, frames, bodies, readout_ns, exposure_ns, seeds, chosen)
            self._tools().renderer.render(shot, targets, state.parallel)

        sides, first_rows = self._knots(state, lens, exposure_ns, readout_ns)
        draw(sides[0], out)
        if first_rows:
            later = Targets(*(None if target is None else target + 0 for target in out))
            draw(sides[1], later)
            for env, first_row in first_rows.items():
                for target, source in zip(out, later, strict=True):
                    if target is not None:
                        target[env, first_row:] = source[env, first_row:]

    def _knots(self, state: State, lens: Lens, exposure_ns: int, readout_ns: int) -> tuple[list[Array], dict[int, int]]:
        """The (envs, knots, bodies, 13) states, evenly spread from the start of the exposure to the last row.

        If the state was set during the readout, there are two of them, for the rows on each side of that, in which the
        other side holds still. The dict then has the first row of the later side, for each environment that was set.
        """
        intervals = min(-(-(exposure_ns + readout_ns) // self._step_ns), MOST_KNOTS - 1)
        offsets_ns = np.linspace(-exposure_ns, readout_ns, intervals + 1).round()
        bodies, jumps_ns = state.bodies_at(offsets_ns), state.jump_ns - state.time_ns
        if exposure_ns and jumps_ns.max() > 0:
            self._hold_before_jumps(state, offsets_ns, bodies, int(jumps_ns.max()) % self._step_ns)
        jumped = np.flatnonzero((jumps_ns > 0) & (jumps_ns <= readout_ns)).tolist()
        if not jumped:
            return [bodies], {}
        before, after = bodies, bodies.copy()
        for env in jumped:
            is_after = offsets_ns >= jumps_ns[env]
            before[env, is_after], after[env, ~is_after] = state.bodies_at([jumps_ns[env] - 1, jumps_ns[env]])[env]
        return [before, after], {env: -(-int(jumps_ns[env]) * (lens.height - 1) // readout_ns) for env in jumped}

    def _hold_before_jumps(self, state: State, offsets_ns: Array, bodies: Array, phase_ns: int) -> None:
        """The state knows only its last jump, so once it is set again, one in the exposure must be found by its poses.

        `phase_ns` is the offset of a boundary between two steps.
        """
        for offset_ns in reversed(range(-(-phase_ns % self._step_ns), int(offsets_ns[0]), -self._step_ns)):
            around = state.bodies_at([offset_ns - 1, offset_ns])
            moves = np.ptp(frames_of(around), axis=1).max(axis=(1, 2, 3))
            for env in np.flatnonzero(moves > _LEAST_JUMP):
                bodies[env, offsets_ns < offset_ns] = around[env, 1]
