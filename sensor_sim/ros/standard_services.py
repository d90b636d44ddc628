"""The services of `simulation_interfaces`, for ROS installations that have that package."""

import functools
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion, Twist, Vector3
from rclpy.node import Node
from rclpy.time import Time
from simulation_interfaces import srv
from simulation_interfaces.msg import Result, SimulationState, SimulatorFeatures

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.services import SERVICE_QOS, place

_FEATURES = (
    "ENTITY_STATE_GETTING",
    "ENTITY_STATE_SETTING",
    "SIMULATION_RESET",
    "SIMULATION_RESET_STATE",
    "SIMULATION_STATE_GETTING",
    "SIMULATION_STATE_SETTING",
    "SIMULATION_STATE_PAUSE",
    "STEP_SIMULATION_SINGLE",
    "STEP_SIMULATION_MULTIPLE",
)


class _RefusalError(ConfigError):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class StandardServices:
    """An entity is a link, by its name."""

    def __init__(self, node: Node, runner: Runner) -> None:
        self._runner, self._simulation = runner, runner.simulation
        # This is the simulation's revision when it stopped. Any step or change since makes the stop a mere pause.
        self._stopped_at: int | None = None
        node.create_service(srv.GetSimulatorFeatures, "get_simulator_features", _features)
        for name, service_type, action in (
            ("get_simulation_state", srv.GetSimulationState, self._get_state),
            ("set_simulation_state", srv.SetSimulationState, self._set_state),
            ("step_simulation", srv.StepSimulation, lambda request, _: runner.step(request.steps)),
            ("reset_simulation", srv.ResetSimulation, self._reset),
            ("get_entity_state", srv.GetEntityState, self._get_entity),
            ("set_entity_state", srv.SetEntityState, self._set_entity),
        ):
            answer = functools.partial(self._answer, action)
            group = runner.interruptions.group if name == "set_simulation_state" else None
            node.create_service(service_type, name, answer, qos_profile=SERVICE_QOS, callback_group=group)

    def _answer(self, action: Callable[[Any, Any], None], request: Any, response: Any) -> Any:
        try:
            self._runner.requests.ask(lambda: action(request, response))
            response.result = Result(result=Result.RESULT_OK)
        except ConfigError as error:
            code = error.code if isinstance(error, _RefusalError) else Result.RESULT_OPERATION_FAILED
            response.result = Result(result=code, error_message=str(error))
        return response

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
            raise _RefusalError(response.ALREADY_IN_TARGET_STATE, "the simulation is already in that state")
        is_pausing_a_stop = (present, target) == (SimulationState.STATE_STOPPED, SimulationState.STATE_PAUSED)
        if is_pausing_a_stop or target > SimulationState.STATE_QUITTING:
            raise _RefusalError(response.INCORRECT_TRANSITION, f"there is no way from state {present} to {target}")
        if target == SimulationState.STATE_STOPPED:
            self._runner.reset(rewind=True)
            self._stopped_at = self._simulation.revision
        self._runner.is_paused = target != SimulationState.STATE_PLAYING
        self._runner.is_quitting = target == SimulationState.STATE_QUITTING

    def _reset(self, request: Any, _response: Any) -> None:
        scope = request.scope or request.SCOPE_ALL
        if not scope & request.SCOPE_STATE:
            raise _RefusalError(Result.RESULT_FEATURE_UNSUPPORTED, "the scope must include the state")
        self._runner.reset(rewind=bool(scope & request.SCOPE_TIME))

    def _get_entity(self, request: Any, response: Any) -> None:
        values = self._simulation.link_state(self._link(request.entity))[0].tolist()
        state = response.state
        state.header.frame_id, state.header.stamp = "world", Time(nanoseconds=self._simulation.time_ns).to_msg()
        state.pose = Pose(position=_filled(Point, values[:3]), orientation=_filled(Quaternion, values[3:7]))
        state.twist = Twist(linear=_filled(Vector3, values[7:10]), angular=_filled(Vector3, values[10:]))

    def _set_entity(self, request: Any, _response: Any) -> None:
        if request.state.header.frame_id not in ("", "world"):
            raise _RefusalError(Result.RESULT_FEATURE_UNSUPPORTED, "a state must be given in the frame `world`")
        place(self._simulation, self._link(request.entity), request.state.pose, request.state.twist)

    def _link(self, entity: str) -> str:
        if entity not in (links := self._simulation.world.names.links):
            raise _RefusalError(Result.RESULT_NOT_FOUND, unknown_name("link", entity, links))
        return entity


def _features(_request: Any, response: Any) -> Any:
    response.features.features = [getattr(SimulatorFeatures, name) for name in _FEATURES]
    return response


def _filled(message_type: Any, values: list[float]) -> Any:
    return message_type(**dict(zip("xyzw", values, strict=False)))
