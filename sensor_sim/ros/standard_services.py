"""The services of `simulation_interfaces`, for ROS installations that have that package."""

import functools
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from simulation_interfaces import srv
from simulation_interfaces.action import SimulateSteps
from simulation_interfaces.msg import Result, SimulationState, SimulatorFeatures

from sensor_sim.base.errors import ConfigError
from sensor_sim.ros.entity_resources import FORMATS, StandardRefusalError
from sensor_sim.ros.executor_thread import result_of
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.services import SERVICE_QOS
from sensor_sim.ros.standard_entities import StandardEntities, result_of_refusal

_FEATURES = (
    "DELETING",
    "ENTITY_BOUNDS",
    "ENTITY_BOUNDS_BOX",
    "ENTITY_CATEGORIES",
    "ENTITY_INFO_GETTING",
    "ENTITY_STATE_GETTING",
    "ENTITY_STATE_SETTING",
    "ENTITY_TAGS",
    "SIMULATION_RESET",
    "SIMULATION_RESET_SPAWNED",
    "SIMULATION_RESET_STATE",
    "SIMULATION_STATE_GETTING",
    "SIMULATION_STATE_PAUSE",
    "SIMULATION_STATE_SETTING",
    "SPAWNABLES",
    "SPAWNING",
    "SPAWNING_ENTITIES",
    "SPAWNING_RESOURCE_STRING",
    "STEP_SIMULATION_ACTION",
    "STEP_SIMULATION_MULTIPLE",
    "STEP_SIMULATION_SINGLE",
    "WORLD_INFO_GETTING",
)


class StandardServices:
    """Each release of the package has added services. Those that the installed one has are served."""

    def __init__(self, node: Node, runner: Runner) -> None:
        self._node, self._runner, self._simulation = node, runner, runner.simulation
        # This is the simulation's revision when it stopped. Any step or change since makes the stop a mere pause.
        self._stopped_at: int | None = None
        self._entities = entities = StandardEntities(runner.simulation)
        node.create_service(srv.GetSimulatorFeatures, "get_simulator_features", _features)
        for name, action in (
            ("get_simulation_state", self._get_state),
            ("set_simulation_state", self._set_state),
            ("step_simulation", lambda request, _: runner.step(request.steps)),
            ("reset_simulation", self._reset),
            ("get_current_world", self._get_world),
            ("spawn_entity", entities.spawn),
            ("spawn_entities", entities.spawn_several),
            ("get_spawnables", entities.list_spawnables),
            ("delete_entity", entities.delete),
            ("get_entities", entities.list_names),
            ("get_entities_states", entities.list_states),
            ("get_entity_info", entities.get_info),
            ("get_entity_bounds", entities.get_bounds),
            ("get_entity_state", entities.get_state),
            ("set_entity_state", entities.set_state),
        ):
            if service_type := getattr(srv, name.title().replace("_", ""), None):
                answer = functools.partial(self._answer, action)
                group = runner.interruptions.group if name == "set_simulation_state" else None
                node.create_service(service_type, name, answer, qos_profile=SERVICE_QOS, callback_group=group)
        self._stepper = ActionServer(
            node, SimulateSteps, "simulate_steps", self._simulate_steps, cancel_callback=lambda _: CancelResponse.ACCEPT
        )

    def close(self) -> None:
        self._stepper.destroy()
        self._entities.spawner.close()

    def _answer(self, action: Callable[[Any, Any], None], request: Any, response: Any) -> Any:
        try:
            self._runner.requests.ask(lambda: action(request, response))
            response.result = Result(result=Result.RESULT_OK)
        except ConfigError as error:
            response.result = result_of_refusal(error, response)
        return response

    async def _simulate_steps(self, goal: Any) -> Any:
        done, count, outcome = 0, goal.request.steps, SimulateSteps.Result(result=Result(result=Result.RESULT_OK))
        try:
            while done < count and not goal.is_cancel_requested:
                await result_of(self._node, self._runner.requests.tell(functools.partial(self._runner.step, 1)))
                done += 1
                goal.publish_feedback(SimulateSteps.Feedback(completed_steps=done, remaining_steps=count - done))
        except ConfigError as error:
            outcome.result = result_of_refusal(error, outcome)
            goal.abort()
        else:
            (goal.succeed if done == count else goal.canceled)()
        return outcome

    def _state(self) -> int:
        if not self._runner.is_paused:
            return SimulationState.STATE_PLAYING
        is_stopped = self._stopped_at == self._simulation.revision and not self._simulation.world.steps
        return SimulationState.STATE_STOPPED if is_stopped else SimulationState.STATE_PAUSED

    def _get_state(self, _request: Any, response: Any) -> None:
        response.state.state = self._state()

    def _set_state(self, request: Any, response: Any) -> None:
        present, target = self._state(), request.state.state
        if target == present:
            raise StandardRefusalError("ALREADY_IN_TARGET_STATE", "the simulation is already in that state")
        is_pausing_a_stop = (present, target) == (SimulationState.STATE_STOPPED, SimulationState.STATE_PAUSED)
        if is_pausing_a_stop or target > SimulationState.STATE_QUITTING:
            raise StandardRefusalError("INCORRECT_TRANSITION", f"there is no way from state {present} to {target}")
        if target == SimulationState.STATE_STOPPED:
            self._runner.reset(rewind=True)
            self._stopped_at = self._simulation.revision
        self._runner.is_paused = target != SimulationState.STATE_PLAYING
        self._runner.is_quitting = target == SimulationState.STATE_QUITTING

    def _reset(self, request: Any, _response: Any) -> None:
        scope = request.scope or request.SCOPE_ALL
        if scope & request.SCOPE_STATE:
            self._runner.reset(bool(scope & request.SCOPE_TIME), keep_entities=not scope & request.SCOPE_SPAWNED)
        elif scope & request.SCOPE_TIME:
            raise StandardRefusalError("RESULT_FEATURE_UNSUPPORTED", "the time can be reset only with the state")
        else:
            for name in reversed(self._simulation.spawned):
                self._simulation.delete(name)

    def _get_world(self, _request: Any, response: Any) -> None:
        file, world = self._simulation.config.world.file.absolute(), response.world
        world.name = file.name.partition(".")[0]
        (getattr(world, "world_resource", None) or world.level_resource).uri = file.as_uri()


def _features(_request: Any, response: Any) -> Any:
    known = [getattr(SimulatorFeatures, name) for name in _FEATURES if hasattr(SimulatorFeatures, name)]
    response.features.features, response.features.spawn_formats = known, list(FORMATS)
    return response
