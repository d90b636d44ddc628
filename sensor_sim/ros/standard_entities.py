"""The services of `simulation_interfaces` that are about entities. Each method fills a response, or refuses."""

import re
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from rclpy.time import Time
from simulation_interfaces import msg

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import Pose
from sensor_sim.model.entities import Entity
from sensor_sim.ros import entity_search
from sensor_sim.ros.entity_resources import ResourceSpawner, SpawnOrder, StandardRefusalError
from sensor_sim.ros.services import filled, place, pose_message, xyz_of
from sensor_sim.simulation import Simulation

_UNSUPPORTED = "RESULT_FEATURE_UNSUPPORTED"
_POSIX_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z", "space": " "}


def result_of_refusal(error: ConfigError, response: Any) -> Any:
    """A service's own codes are constants of its response."""
    name = error.code if isinstance(error, StandardRefusalError) else "RESULT_OPERATION_FAILED"
    return msg.Result(
        result=getattr(msg.Result if name.startswith("RESULT_") else response, name), error_message=str(error)
    )


def _values_of(pose: Any) -> Pose:
    return np.array([*xyz_of(pose.position), *xyz_of(pose.orientation), pose.orientation.w])


class StandardEntities:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.spawner = ResourceSpawner(simulation)

    def spawn(self, request: Any, response: Any) -> None:
        resource = getattr(request, "entity_resource", request)  # Before Lyrical its fields are the request's own.
        frame, values = request.initial_pose.header.frame_id, _values_of(request.initial_pose.pose)
        model = resource.uri, resource.resource_string
        order = SpawnOrder(request.name, request.allow_renaming, *model, request.entity_namespace, frame, values)
        response.entity_name = self.spawner.spawn(order)

    def spawn_several(self, request: Any, response: Any) -> None:
        response.results = [
            msg.SpawnResult(result=msg.Result(result=msg.Result.RESULT_OK)) for _ in request.spawn_requests
        ]
        failures = 0
        for each, outcome in zip(request.spawn_requests, response.results, strict=True):
            try:
                self.spawn(each, outcome)
            except ConfigError as error:
                outcome.result, failures = result_of_refusal(error, outcome), failures + 1
        if failures:
            raise StandardRefusalError("ENTITIES_SPAWN_FAILED", f"{failures} of {len(response.results)} were refused")

    def list_spawnables(self, request: Any, response: Any) -> None:
        if request.sources:
            raise StandardRefusalError(_UNSUPPORTED, "only world.model_paths is searched: give no sources")
        response.spawnables = [msg.Spawnable() for _ in self.spawner.spawnables()]
        for spawnable, address in zip(response.spawnables, self.spawner.spawnables(), strict=True):
            getattr(spawnable, "entity_resource", spawnable).uri = address

    def delete(self, request: Any, _response: Any) -> None:
        self._simulation.delete(self._entity(request.entity).name)

    def list_names(self, request: Any, response: Any) -> None:
        response.entities = [entity.name for entity in self._filtered(request.filters)]

    def list_states(self, request: Any, response: Any) -> None:
        self.list_names(request, response)
        response.states = [self._state(self._link(name)) for name in response.entities]

    def get_info(self, request: Any, response: Any) -> None:
        entity = self._entity(request.entity)
        response.info.category.category, response.info.tags = self._category(entity), entity_search.tags_of(entity)

    def get_bounds(self, request: Any, response: Any) -> None:
        lowest, highest = entity_search.box_of(self._simulation.world, self._entity(request.entity))[1].tolist()
        response.bounds = msg.Bounds(
            type=msg.Bounds.TYPE_BOX, points=[filled(Vector3, highest), filled(Vector3, lowest)]
        )

    def get_state(self, request: Any, response: Any) -> None:
        response.state = self._state(self._link(request.entity))

    def set_state(self, request: Any, _response: Any) -> None:
        """From Lyrical on, flags say which parts of the state count."""
        link, state = self._link(request.entity), request.state
        if state.header.frame_id not in ("", "world"):
            raise StandardRefusalError(_UNSUPPORTED, "a state must be given in the frame `world`")
        if getattr(request, "set_acceleration", False):
            raise StandardRefusalError(_UNSUPPORTED, "an acceleration cannot be set")
        sets_pose, sets_twist = getattr(request, "set_pose", True), getattr(request, "set_twist", True)
        if sets_pose:
            if not (np.isfinite(pose := _values_of(state.pose)).all() and pose[3:].any()):
                raise StandardRefusalError(
                    "INVALID_POSE", "the pose must be finite, with a quaternion that is not zero"
                )
            place(self._simulation, link, state.pose, state.twist if sets_twist else self._state(link).twist)
        elif sets_twist:
            self._simulation.set_velocity(link, xyz_of(state.twist.linear), xyz_of(state.twist.angular))

    def _state(self, link: str) -> Any:
        values, state = self._simulation.world.link_state(link)[0].tolist(), msg.EntityState()
        state.header.frame_id, state.header.stamp = "world", Time(nanoseconds=self._simulation.time_ns).to_msg()
        state.pose = pose_message(values)
        state.twist = Twist(linear=filled(Vector3, values[7:10]), angular=filled(Vector3, values[10:]))
        return state

    def _filtered(self, filters: Any) -> list[Entity]:
        expression = re.sub(r"\[:(\w+):\]", lambda found: _POSIX_CLASSES.get(found[1], found[0]), filters.filter)
        try:
            pattern = re.compile(expression)
        except re.error as error:
            raise ConfigError(f"the filter is no regular expression: {error}") from None
        categories, tags = {each.category for each in filters.categories}, filters.tags
        has_enough = all if tags.filter_mode == tags.FILTER_MODE_ALL else any
        return [
            entity
            for entity in self._simulation.world.entities.values()
            if pattern.search(entity.name)
            and (not categories or self._category(entity) in categories)
            and (not tags.tags or has_enough(tag in entity_search.tags_of(entity) for tag in tags.tags))
            and self._is_within(entity, filters.bounds)
        ]

    def _is_within(self, entity: Entity, bounds: Any) -> bool:
        if bounds.type == bounds.TYPE_EMPTY:
            return True
        if bounds.type not in (bounds.TYPE_BOX, bounds.TYPE_SPHERE):
            raise StandardRefusalError(_UNSUPPORTED, "bounds must be a box or a sphere")
        if len(bounds.points) != 2:
            raise ConfigError(f"a box or a sphere takes 2 points, not {len(bounds.points)}")
        world, points = self._simulation.world, np.array([xyz_of(point) for point in bounds.points])
        if bounds.type == bounds.TYPE_BOX:
            return entity_search.meets_box(world, entity, points)
        return entity_search.meets_sphere(world, entity, points[0], points[1, 0])

    def _category(self, entity: Entity) -> int:
        return getattr(msg.EntityCategory, f"CATEGORY_{entity_search.category_of(self._simulation.world, entity)}")

    def _entity(self, name: str) -> Entity:
        if name not in (entities := self._simulation.world.entities):
            raise StandardRefusalError("RESULT_NOT_FOUND", unknown_name("entity", name, entities))
        return entities[name]

    def _link(self, name: str) -> str:
        """A link's name stands for that link, and an entity's for its top link."""
        links = self._simulation.world.names.links
        return name if name in links else links[self._entity(name).root]
