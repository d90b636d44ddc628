"""A layer of elastomer whose markers stick to what presses them, up to the friction limit."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, add, norm, scale, store, subtract, to_local, to_parent
from sensor_sim.plugin import NonNegative, Probability, SensorModel, State
from sensor_sim.plugin.kernels import Nearest, row_at
from sensor_sim.sensors.touch.elastomer_field import BULGE, DEPTH, DRAG, LOAD_CHANNELS, Material, field_for
from sensor_sim.sensors.touch.probes import Probes, check_thresholds, refuse_unused
from sensor_sim.sensors.touch.tracking import Search, ShapeTrackingOptions, across

Falloff = Annotated[float, Field(ge=1e-3, le=1e12)]
_SETTINGS = np.dtype(
    [(name, "f8") for name in ("contact_threshold", "release_threshold", "exponent", "width", "spacing")]
)
_FREE = -1


class ElastomerOptions(ShapeTrackingOptions):
    lambda_d: Falloff = 700.0
    """How quickly a press's effect falls off, as exp(−λr²) [1/m²]."""
    lambda_s: Falloff = 300.0
    """The same for a drag [1/m²]."""
    dilate_scale: NonNegative = 1.0
    """A factor on the displacement from presses."""
    shear_scale: NonNegative = 1.0
    """A factor on the displacement from drags."""
    normal_exponent: Annotated[float, Field(ge=1, le=10)] = 2.0
    """The power of the depth by which the surface bulges."""
    compressibility: Probability = 1.0
    """From 1, where a press moves only the markers nearby, to 0, where the displaced volume flows far."""
    elastomer_thickness: NonNegative = 0.0
    """Of the layer, which is bonded to its backing [m]; it shapes that flow. 0 leaves it unstated."""
    contact_threshold: NonNegative = 1e-5
    """The depth beyond which a marker sticks to an object [m]."""
    release_threshold: float = -1e-4
    """The depth below which it lets go [m]; a negative depth is a gap."""
    friction: NonNegative | None = None
    """A marker is dragged at most this many times its depth; by default the object's or the link's, if greater."""

    @model_validator(mode="after")
    def _check_elastomer(self) -> Self:
        check_thresholds(self.contact_threshold, self.release_threshold)
        if self.compressibility == 1:
            refuse_unused(self, "elastomer_thickness", "compressibility is 1")
        return self

    def material(self) -> Material:
        shape = self.lambda_d, self.lambda_s, self.compressibility, self.elastomer_thickness
        return Material(*shape, self.dilate_scale, self.shear_scale)


class Elastomer:
    """The markers of one model's sensors, whose options are ElastomerOptions. It keeps its state in that model."""

    def __init__(self, owner: SensorModel[Any], layouts: Sequence[Probes], metrics: list[int]) -> None:
        pairs, geoms = list(zip(owner.options, layouts, strict=True)), owner.world.blueprint.geoms
        positions, normals = (
            np.array([getattr(probes, name) for probes in layouts]) for name in ("positions", "normals")
        )
        reach = np.array(
            [np.where(probes.radii > 0, max(-each.release_threshold, 0.0), -np.inf) for each, probes in pairs]
        )
        self._search = Search(owner.world, owner.options, positions, normals, reach, metrics)
        self._fields = [field_for(options.material(), probes) for options, probes in pairs]
        settings = [
            (
                each.contact_threshold,
                each.release_threshold,
                each.normal_exponent,
                each.material().width,
                max(probes.spacing),
            )
            for each, probes in pairs
        ]
        frictions = [
            np.maximum(geoms.friction, geoms.friction[geoms.body == body].max(initial=0))
            if options.friction is None
            else np.full(len(geoms), options.friction)
            for options, body in zip(owner.options, owner.bodies, strict=True)
        ]
        self._markers = np.array(settings, _SETTINGS), positions, normals, np.array(frictions), self._search.geom_bodies
        count = positions.shape[1]
        self._holders = owner.memory_array("holders", (count,), _FREE, np.int32, bodies="ids")
        self._anchors = owner.memory_array("anchors", (count, 3))
        self._has_jumped = owner.memory_array("has jumped", (), False, np.bool_)
        self._loads = np.zeros((owner.n_envs, len(layouts), LOAD_CHANNELS, count))

    def note_jump(self, envs: Array) -> None:
        """Poses were set. Moving an object a little that way drags the markers; putting it elsewhere does not."""
        self._has_jumped[envs] = True

    def displace(self, state: State, out: Array) -> None:
        """Fill the (envs, sensors, markers, 3) displacements."""
        if self._search.update(state):
            held = self._holders, self._anchors, self._has_jumped
            _load_markers(*self._markers, self._search.nearest, state.bodies, state.mounts, *held, self._loads)
            for sensor, field in enumerate(self._fields):
                field.displace(self._loads, sensor, out)
        else:
            self._holders.fill(_FREE)
            out.fill(0)
        self._has_jumped.fill(False)


@kernel(_nrt=False)
def _load_markers(
    settings: Array,
    positions: Array,
    normals: Array,
    frictions: Array,
    geom_bodies: Array,
    nearest: Nearest,
    bodies: Array,
    mounts: Array,
    holders: Array,
    anchors: Array,
    has_jumped: Array,
    loads: Array,
) -> None:
    """A held marker has an anchor: a point fixed in its holder's frame, which it follows sideways."""
    for env in range(loads.shape[0]):
        for sensor in range(loads.shape[1]):
            layer, mount, own = settings[sensor], mounts[env, sensor], loads[env, sensor]
            for marker in range(loads.shape[3]):
                at = (env, sensor, marker)
                geom, depth, drag = nearest.geom[at], -nearest.distance[at], (0.0, 0.0, 0.0)
                is_held = geom >= 0 and holders[at] == geom_bodies[geom] and depth >= layer.release_threshold
                if is_held or (geom >= 0 and depth > layer.contact_threshold):
                    holder, position = bodies[env, geom_bodies[geom]], row_at(positions[sensor], marker)
                    if is_held:
                        anchor = to_local(mount, to_parent(holder, row_at(anchors[env, sensor], marker)))
                        drag = across(subtract(anchor, position), row_at(normals[sensor], marker))
                        length, limit = norm(drag), frictions[sensor, geom] * max(depth, 0.0)
                        if has_jumped[env, sensor] and length > limit + layer.spacing:
                            drag = (0.0, 0.0, 0.0)
                        elif length > limit:
                            drag = scale(drag, limit / length)
                    holders[at] = geom_bodies[geom]
                    store(anchors[at], 0, to_local(holder, to_parent(mount, add(position, drag))))
                else:
                    holders[at] = _FREE
                depth = max(depth, 0.0) if geom >= 0 else 0.0
                relative = depth / layer.width
                own[DEPTH, marker] = depth
                own[BULGE, marker] = depth * (
                    relative if layer.exponent == 2.0 else math.pow(relative, layer.exponent - 1)
                )
                for axis in range(3):
                    own[DRAG + axis, marker] = depth * drag[axis]
